"""Workbooks, Parquet, JSON Lines, ARFF, gzip, the limits, and real files."""

import gzip
import io
import json
from datetime import date, datetime, time

import polars as pl
import pytest
import xlsxwriter

from crossgrain import InputError, read_table
from crossgrain.io import ReadOptions, read_file, source, write_table


def workbook(**sheets):
    """Build a workbook from lists of rows, or from functions that fill a sheet."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            if callable(rows):
                rows(sheet)
                continue
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
    return file.getvalue()


def test_a_sheet_keeps_every_digit_and_type(read):
    rows = [
        (1 / 3, 1.234, "007", True, date(2024, 1, 31), datetime(2024, 1, 31, 1, 2), time(3, 4)),
        (1e-300, 5.678, "NA", False, date(2024, 2, 1), datetime(2024, 2, 1), time(15, 0)),
    ]
    assert read(workbook(data=[list("abcdefg"), *rows]), "a.xlsx").frame.rows() == rows


def test_text_in_a_sheet_is_as_ambiguous_as_in_a_text_file(read):
    with pytest.raises(InputError, match=r"'1\.234' on row 2"):
        read(workbook(data=[["a"], ["1.234"], ["5.678"]]), "a.xlsx")


def test_the_choice_of_sheet(read):
    book = workbook(about=[["Notes"], ["More"]], first=[["a", "b"], [1, 2]], other=[["c"], [3]])
    reading = read(book, "a.xlsx")
    assert reading.frame.columns == ["a", "b"]
    assert "'other'" in reading.doubts[0]
    assert read(book, "a.xlsx", sheet="other").frame.columns == ["c"]
    assert read(book, "a.xlsx", sheet="3").frame.columns == ["c"]
    with pytest.raises(InputError, match="Did you mean 'other'"):
        read(book, "a.xlsx", sheet="othre")
    with pytest.raises(InputError, match="count from 1 to 3"):
        read(book, "a.xlsx", sheet="0")


def test_a_merged_cell_gives_its_value_to_each_row(read):
    def fill(sheet):
        sheet.write_row("C2", ["team", "size"])
        sheet.merge_range("C3:C4", "red")
        sheet.write_column("D3", [1, 2, 4])

    rows = read(workbook(data=fill), "a.xlsx").frame.rows()
    assert rows == [("red", 1), ("red", 2), (None, 4)]


def test_json_lines(read):
    lines = [
        '{"id": 12345678901234567890123, "at": {"day": "2024-01-31"}, "x": NaN, "tags": ["a"]}',
        '{"id": 1, "x": 2.5, "zip": "007"}',
    ]
    assert read("\n".join(lines), "a.jsonl").frame.to_dict(as_series=False) == {
        "id": ["12345678901234567890123", "1"],
        "at.day": [date(2024, 1, 31), None],
        "x": [None, 2.5],
        "tags": ['["a"]', None],
        "zip": [None, "007"],
    }
    assert read('[{"a": 1}, {"a": 2}]', "a.json").frame["a"].to_list() == [1, 2]
    assert read('{"a": 1}\n{"a": 9223372036854775809}', "a.jsonl").frame["a"].n_unique() == 2
    assert read('{"a": 1.5}\n{"a": "n/a"}', "a.jsonl").frame["a"].to_list() == [1.5, None]


ARFF = r"""% a comment
@RELATION 'a table'
@attribute 'my size' NUMERIC
@attribute grade { 1 , 'a, b', NA }
@attribute note string
@attribute day date "dd/MM/yyyy"
@data
1.5, 1, 'it\'s', 01/02/2024
?, 'a, b', '?', ?  % another
{1 NA, 2 x, 3 ?}
"""


def test_arff(read):
    frame = read(ARFF, "a.arff").frame
    assert frame.columns == ["my size", "grade", "note", "day"]
    assert frame["grade"].dtype == pl.Categorical
    assert frame.rows() == [
        (1.5, "1", "it's", date(2024, 2, 1)),
        (None, "a, b", "?", None),
        (0.0, "NA", "x", None),
    ]


def parquet(frame):
    frame.write_parquet(file := io.BytesIO())
    return file.getvalue()


def test_parquet_keeps_its_types_and_takes_declared_values(read):
    frame = pl.DataFrame({"a": ["1", "N/A"], "b": [5, -200], "c": [[1], [2]]})
    assert read(parquet(frame), "a.parquet").frame.equals(frame)
    assert read(parquet(frame), "a.parquet", missing=("-200",)).frame["b"].to_list() == [5, None]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (gzip.compress(b"a,b\n1,2\n" * 50)[:-9], "a.csv.gz", "cut short"),
        (workbook(data=[["a"], [1]])[:-200], "a.xlsx", "cut short"),
        (workbook(data=[]), "a.xlsx", "no table"),
        (parquet(pl.DataFrame({"a": [1]}))[:-9], "a.parquet", "cut short"),
        ('{"a": 1}\n{"a": ', "a.jsonl", "Line 2 is not valid JSON"),
        ('{"a": [1, 2], "b": [3, 4]}', "a.json", "one object"),
        ("[1, 2]\n", "a.jsonl", "object for each row"),
        (ARFF + "1, 1\n", "a.arff", "Line 11 has 2 values for 4"),
        (ARFF + "big, 1, x, ?\n", "a.arff", "Line 11 has 'big'"),
        ("@relation a\n", "a.arff", "no @data"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_damaged_files(read, content, name, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


@pytest.mark.parametrize("name", ["t[1]*.csv", "t[1]*.parquet", "t[1]*.jsonl", "T.CSV.GZ", "t"])
def test_a_name_is_only_a_name(read, tmp_path, name):
    (tmp_path / "t1.csv").write_text("a\n2\n")
    content = {"parquet": parquet(pl.DataFrame({"a": [1]})), "jsonl": b'{"a": 1}'}
    content["GZ"] = gzip.compress(b"a\n1\n")
    assert read(content.get(name.split(".")[-1], b"a\n1\n"), name).frame.rows() == [(1,)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("n_plain", [0, 100_000])
def test_signs_early_or_late_in_each_encoding(read, encoding, n_plain):
    names = ["plain"] * n_plain + ["é€§°±"] * 3
    text = "name,x\n" + "".join(f"{name},1.5\n" for name in names)
    assert read(text.encode(encoding)).frame["name"].to_list() == names


def test_a_text_file_can_be_written_over(read, tmp_path):
    write_table(read("a,b\nx,1.50\n"), tmp_path / "table.csv", appended={"c": [1]})
    assert (tmp_path / "table.csv").read_text() == "a,b,c\nx,1.50,1\n"


def test_limits_on_unpacked_size(read, monkeypatch):
    text = b"a,b\n" + b"1,2\n" * 5000
    monkeypatch.setattr(source, "_UNPACKED_ON_TRUST", 100)
    assert read(gzip.compress(text)).frame.height == 5000
    monkeypatch.setattr(source, "MAX_BYTES", 10_000)
    for content in (text, gzip.compress(text), workbook(data=[["a"], [1]])):
        with pytest.raises(InputError, match="once unpacked"):
            read(content)


def test_limits_on_cells(read, monkeypatch):
    with pytest.raises(InputError, match="1,000,001 columns"):
        read("a," * 1_000_000 + "a\n")
    with pytest.raises(InputError, match="A sheet spans 17,179,869,184 cells"):
        read(workbook(data=lambda sheet: (sheet.write("A1", 1), sheet.write("XFD1048576", 1))))
    monkeypatch.setattr(source, "MAX_CELLS", 5)
    for content in ("a,b\n1,2\n3,4\n5,7\n", parquet(pl.DataFrame({"a": range(6)}))):
        with pytest.raises(InputError, match="cells; the limit is 5"):
            read(content)


# The numbers of text, numeric and temporal columns, and the options that the file needs.
MESSY = {
    "air_quality_semicolon.csv": (0, 13, 2, {"missing": ("-200",)}),
    "worldbank_population.csv": (4, 60, 0, {}),
    "worldbank_life_expectancy_cr.csv": (4, 57, 0, {}),
    "eurostat_population.tsv": (1, 12, 0, {"flagged": "number"}),
    "destatis_population_cp1252.csv": (1, 10, 0, {}),
    "gistemp_title_row.csv": (0, 19, 0, {}),
    "census_states_title_rows.xlsx": (1, 12, 0, {}),
    "residential_building_two_headers.xlsx": (0, 109, 0, {}),
    "anneal.arff": (33, 6, 0, {}),
    "gapminder_panel.tsv": (2, 4, 0, {}),
}


@pytest.mark.parametrize("name", MESSY)
def test_real_files(data, name):
    truths = json.loads((data / "messy" / "truth.json").read_text())
    truth = next(truth for truth in truths if truth["file"] == name)
    n_text, n_numeric, n_temporal, options = MESSY[name]
    frame = read_file(data / "messy" / name, ReadOptions(**options)).frame
    assert (frame.height, frame.columns) == (truth["rows"], truth["column_names"])
    assert sum(dtype in (pl.String, pl.Categorical) for dtype in frame.dtypes) == n_text
    assert sum(dtype.is_numeric() for dtype in frame.dtypes) == n_numeric
    assert sum(dtype.is_temporal() for dtype in frame.dtypes) == n_temporal
    n_missing = sum(frame.null_count().row(0))
    if name.startswith("air_quality"):  # The stated share leaves out this column's "-200,0".
        n_missing -= 366
    missing_share = n_missing / (frame.height * frame.width)
    assert missing_share == pytest.approx(truth["missing_share"], abs=6e-5)


def test_real_files_without_their_options(data):
    with pytest.warns(UserWarning, match="damaged cell"):
        assert read_table(data / "messy" / "air_quality_semicolon.csv").shape == (9357, 15)
    with pytest.raises(InputError, match="--flagged number"):
        read_table(data / "messy" / "eurostat_population.tsv")
