"""Seeded generated input: the reader gives the right table or an InputError, and nothing else."""

import csv
import io
import os
import random
from contextlib import suppress

import pytest

from crossgrain import InputError
from crossgrain.io import write_table
from crossgrain.io.records import records

SEEDS = range(int(os.environ.get("CROSSGRAIN_FUZZ", "3")))
NUMBERS = [*"0123456789" * 3, *".,,-+eE%$€() '", "000", "inf", " kg", "９", "٣", "²", "9" * 20]
DATES = [
    *("31/01/2024", "1/2/24", "2024-02-29", "29.02.00", "Jan-90", "Sept 2024", "2024M01", "9999"),
    *("12:30", "47:00:00", "1 day, 2:00:00", "Thu, Feb 1st 2024 1:05 PM", "01feb2024", "20240131"),
    *("2024-01-31T01:00:00.5+02:00", "9999-12-31 23:59:60", "0001-01-01", "18.00.00", "02/2024"),
]
WORDS = ["", "", "a", "b", "name", "Total", "1", "2020", "2.5", "NA", '"', "# x", "kg", "é", "-"]


def mutated(draw, text):
    at = draw.randrange(len(text) + 1)
    return text[:at] + draw.choice([*"0139-/.: ,TZ٣", ""]) + text[at + draw.randrange(2) :]


@pytest.mark.parametrize("seed", SEEDS)
def test_numbers_and_dates(column, seed):
    draw = random.Random(seed)
    for _ in range(60):
        number = "".join(draw.choices(NUMBERS, k=draw.randint(1, 6)))
        usual = draw.choices([number] if draw.random() < 0.4 else DATES, k=draw.randint(1, 2))
        cells = [mutated(draw, c) if draw.random() < 0.4 else c for c in draw.choices(usual, k=6)]
        flagged = draw.choice([None, "number", "missing", "text"])
        with suppress(InputError):
            name = draw.choice(["value", "date", "dob"])
            assert len(column(cells, draw.choice(",;"), name, flagged=flagged)) == len(cells)


@pytest.mark.parametrize("seed", SEEDS)
def test_headers(read, tmp_path, seed):
    draw = random.Random(seed)
    for _ in range(60):
        width, separator = draw.randint(1, 5), draw.choice(",;\t ")
        top = [draw.choices(WORDS, k=draw.randint(1, width)) for _ in range(draw.randint(0, 4))]
        pools = [draw.sample(WORDS, 2) for _ in range(width)]
        body = [list(map(draw.choice, pools)) for _ in range(draw.choice([0, 2, 30]))]
        text = draw.choice(["\n", "\r\n", "\r"]).join(map(separator.join, top + body))
        with suppress(InputError):
            reading = read(text, header=draw.choice([None, None, "none", "2", "1-3"]))
            assert 0 < reading.frame.height <= len(top + body)
            write_table(reading, tmp_path / "out.csv")


@pytest.mark.parametrize("seed", SEEDS)
def test_well_formed_text_splits_as_it_was_written(seed):
    draw = random.Random(seed)
    pieces = ["a", "b c", ",", '"', "\n", "\r\n", ";"]
    for _ in range(200):
        rows = [["".join(draw.choices(pieces, k=draw.randrange(4))) for _ in "abc"] for _ in "1234"]
        quoting = draw.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        csv.writer(text := io.StringIO(), quoting=quoting).writerows(rows)
        assert [record.cells for record in records(text.getvalue().encode(), ",")] == rows
