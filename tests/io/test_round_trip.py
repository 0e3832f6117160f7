"""Random tables, saved in random ways by code that shares nothing with the reader."""

import csv
import gzip
import io
import random
from datetime import date, datetime, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from crossgrain import InputError
from crossgrain.io import write_table

WORDS = ["Köln", "St. John, NB", 'the "best"', "a;b", "two\nlines", "O'Neil", "None", "€ zone"]
DATE_FORMATS = {
    "%Y-%m-%d": "ymd",
    "%d/%m/%Y": "dmy",
    "%m/%d/%Y": "mdy",
    "%d.%m.%Y": "dmy",
    "%m/%d/%y": "mdy",
    "%d %b %Y": "dmy",
    "%B %d, %Y": "mdy",
}
CELL_OF_KIND = {
    "count": lambda draw: draw.randrange(10 ** draw.randint(1, 7)),
    "long": lambda draw: draw.randrange(10**17, 10**18),
    "amount": lambda draw: round(draw.gauss(0, 5000), draw.randint(1, 4)),
    "share": lambda draw: draw.randrange(1, 1000) / 1000,
    "code": lambda draw: f"{draw.randrange(1000):05}",
    "place": lambda draw: draw.choice(WORDS),
    "region": lambda draw: draw.choice(["EU", "NA", "APAC"]),
    "truth": lambda draw: draw.random() < 0.5,
    "day": lambda draw: date(1990, 1, 1) + timedelta(draw.randrange(15_000)),
    "moment": lambda draw: datetime(2020, 1, 1) + timedelta(seconds=draw.randrange(10**8)),
}


def random_table(draw):
    n_rows = draw.choice([8, 15, 60])
    columns = {}
    for kind in draw.sample(sorted(CELL_OF_KIND), draw.randint(2, 8)):
        cells = [CELL_OF_KIND[kind](draw) for _ in range(n_rows)]
        if columns and kind != "region":  # A row with no cell at all is no row.
            cells = [None if draw.random() < 0.15 else cell for cell in cells]
        columns[kind] = cells
    return pl.DataFrame(columns)


def save_as_text(table, draw):
    """Return a file's content, and the options that state how it was spelled."""
    separator = draw.choice(",;\t")
    mark = draw.choice(".,")
    grouping = draw.choice(["", "\u00a0", "," if mark == "." else "."])
    marks = str.maketrans({".": mark, ",": grouping})
    money = draw.choice(["{}", "${}", "{} €"])
    percent = draw.random() < 0.5
    day_format = draw.choice(sorted(DATE_FORMATS))
    case = draw.choice([str.lower, str.upper, str])
    missing = draw.choice(["", "NA", "N/A", "?", "NULL", "NaN", "#N/A"])
    spell = {
        "count": lambda value: f"{value:,}".translate(marks),
        "amount": lambda value: money.format(f"{value:,}".translate(marks)),
        "share": lambda value: (f"{value * 100:.1f}%" if percent else str(value)).translate(marks),
        "truth": lambda value: case(str(value)),
        "day": lambda value: value.strftime(day_format),
        "moment": lambda value: value.strftime(f"{day_format} %H:%M:%S"),
    }
    rows = [
        [
            # Among labels, NA is missing only by the evidence of other columns.
            ("" if missing == "NA" and kind in ("place", "code") else missing)
            if cell is None
            else spell.get(kind, str)(cell)
            for kind, cell in row.items()
        ]
        for row in table.iter_rows(named=True)
    ]
    if draw.random() < 0.3:
        rows.insert(draw.randrange(len(rows)), [""] * table.width)
    above = draw.choice([[], [["Survey of 2024"]], [["Survey, final"], []], [["By:", "Ann"], []]])
    below = draw.choice([[], [[], []], [["Source: the office"]]])
    padding = [""] * draw.choice([0, 0, 2])
    quoting = draw.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting).writerows(
        [*above, *(row + padding for row in [table.columns, *rows]), *below]
    )
    lines = text.getvalue().replace("\r\n", draw.choice(["\n", "\r\n", "\r"]))
    content = lines.encode(draw.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    options = {"decimal": mark, "date_order": DATE_FORMATS[day_format]}
    return gzip.compress(content) if draw.random() < 0.2 else content, options


def read_settling_ambiguity(read, content, options):
    """Read as a user would, who sets an option only when a message asks for it."""
    try:
        reading = read(content)
    except InputError as error:
        if "could be" not in str(error):
            raise
        return read(content, **options)
    if any("--encoding" in doubt and "as cp1252" not in doubt for doubt in reading.doubts):
        return read(content, encoding="cp1252", **options)
    asks = any("--decimal" in doubt for doubt in reading.doubts)
    return read(content, **options) if asks else reading


@pytest.mark.parametrize("seed", range(150))
def test_text_files(read, tmp_path, seed):
    draw = random.Random(seed)
    table = random_table(draw)
    content, options = save_as_text(table, draw)
    reading = read_settling_ambiguity(read, content, options)
    assert_frame_equal(reading.frame, table, check_exact=True)

    # Filling the gaps with other rows' values changes those cells and no others.
    filled = table.fill_null(strategy="forward").fill_null(strategy="backward")
    out = tmp_path / draw.choice(["out.csv", "out.tsv.gz", "out.parquet", "out.jsonl", "out.xlsx"])
    write_table(reading, out, filled=filled)
    if out.name in ("out.csv", "out.tsv.gz"):
        options["encoding"] = reading.origin.grid.dialect.encoding
    assert_frame_equal(read(out.read_bytes(), **options).frame, filled, check_exact=True)


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize("writer", ["write_parquet", "write_ndjson", "write_excel"])
def test_typed_files(read, writer, seed):
    table = random_table(random.Random(seed))
    if writer == "write_excel":  # A sheet has no long integers.
        table = table.drop("long", strict=False)
    getattr(table, writer)(file := io.BytesIO())
    assert_frame_equal(read(file.getvalue()).frame, table, check_exact=True)
