"""Parquet as pandas saves it, durations and errors in workbooks, and SPSS, Stata and SAS."""

import io
import sys
from datetime import UTC, date, datetime, time, timedelta, timezone
from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest

from crossgrain import InputError
from crossgrain.io import read_file, write_result, write_table

INDIA = timezone(timedelta(hours=5, minutes=30))
MOMENT = datetime(2024, 1, 31, 9, tzinfo=INDIA)


def period(text, frequency):
    return pd.array([text, None], dtype=f"period[{frequency}]")


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (pd.to_datetime([MOMENT, None]), MOMENT),
        (pd.to_datetime([MOMENT, None]).tz_convert("-03:00"), MOMENT),
        (pd.to_datetime([MOMENT, None]).tz_convert("Europe/Rome"), MOMENT),
        (period("1965-02", "M"), date(1965, 2, 1)),
        (period("2024Q1", "Q-MAR"), date(2023, 4, 1)),
        (period("2024", "Y"), date(2024, 1, 1)),
        (period("2024-01-31", "W"), date(2024, 1, 29)),
        (period("2024-01-31 09:00", "h"), datetime(2024, 1, 31, 9)),
        (pd.Categorical(["mid", None], ["low", "mid", "high"], ordered=True), "mid"),
        (pd.Categorical(["b", None], ["b", "a"]), "b"),
        (pd.to_timedelta(["47h", None]), timedelta(hours=47)),
        (pd.array([3, None], dtype="UInt8"), 3),
        ([{"a": {"b": 1.5}}, None], 1.5),
    ],
)
def test_parquet_from_pandas_is_read_and_filled_in_its_types(read, tmp_path, cells, first):
    table = pd.DataFrame({"x": cells, "tags": [["a"], None]}, pd.Index(["p", "q"], name="key"))
    reading = read(table.to_parquet(), "in.parquet")
    column = reading.frame.to_series()
    assert column.to_list() == [first, None]
    filled = reading.frame.fill_null(strategy="forward")
    write_table(reading, out := tmp_path / "out.parquet", filled=filled, appended={"p": [1, 2]})
    expected = table.assign(x=table["x"].array[[0, 0]], p=[1, 2])
    pd.testing.assert_frame_equal(pd.read_parquet(out), expected)


def test_parquet_keeps_the_hour_of_an_offset_and_the_order_of_labels(read):
    levels = pd.Categorical(["mid"], ["low", "mid", "high"], ordered=True)
    table = pd.DataFrame({"at": [MOMENT], "level": levels, "deep": [[MOMENT]]})
    frame = read(table.to_parquet(), "in.parquet").frame
    assert frame["at"].dt.hour()[0] == 9
    assert frame["level"].dtype == pl.Enum(["low", "mid", "high"])
    assert frame["deep"][0][0] == MOMENT.astimezone(UTC)


def sheet(cells, number_format="General"):
    book = openpyxl.Workbook()
    book.active.append(["key", "x"])
    for row, cell in enumerate(cells, 2):
        book.active.append([f"row {row}x", cell])
        book.active.cell(row, 2).number_format = number_format
        if str(cell).startswith("#"):
            book.active.cell(row, 2).data_type = "e"
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("hours", "form"),
    [([1, 2.5], "[h]:mm"), ([2000, -3], "[h]:mm:ss"), ([0.25, 0.5], "[mm]:ss"), ([6, 30], "h:mm")],
)
def test_durations_in_a_sheet(read, tmp_path, hours, form):
    lengths = [timedelta(hours=h) for h in hours]
    reading = read(sheet([*(h / 24 for h in hours), None], form), "in.xlsx")
    assert reading.frame["x"].to_list() == [*lengths, None]
    write_table(reading, out := tmp_path / "out.xlsx", filled={"x": lengths[:1] * 3})
    assert read_file(out).frame["x"].to_list() == [*lengths, lengths[0]]


def test_times_and_early_dates_in_a_sheet_are_no_durations(read):
    assert read(sheet([0.25, 0.5], "h:mm")).frame["x"].to_list() == [time(6), time(12)]
    days = [date(1903, 1, 5), date(1950, 2, 1)]
    assert read(sheet(days, "yyyy-mm-dd")).frame["x"].to_list() == days


@pytest.mark.parametrize("error", ["#DIV/0!", "#SPILL!", "#GETTING_DATA"])
def test_an_error_cell_is_missing(read, error):
    assert read(sheet([1.5, error, 2])).frame["x"].to_list() == [1.5, None, 2]


SURVEY = pd.DataFrame(
    {
        "agree": [3, 1, 2, 1.0],
        "scale": [1, 2, 4, 5.0],
        "pay": [1.5, None, 2.5, 99],
        "town": ["Łódź", "", "b", "c"],
    }
)
LABELS = {"agree": {1: "never", 2: "often", 3: "always"}, "scale": {1: "worst", 5: "best"}}


@pytest.mark.parametrize("form", ["sav", "dta"])
def test_value_labels_keep_their_order(tmp_path, form):
    write = getattr(pyreadstat, f"write_{form}")
    write(SURVEY.assign(day=date(2024, 1, 31)), tmp_path / "t", variable_value_labels=LABELS)
    frame = read_file(tmp_path / "t").frame
    assert frame["agree"].dtype == pl.Enum(["never", "often", "always"])
    assert frame.rows()[:2] == [
        ("always", 1, 1.5, "Łódź", date(2024, 1, 31)),
        ("never", 2, None, None, date(2024, 1, 31)),
    ]


def test_declared_codes_are_missing(tmp_path):
    ranges = {"pay": [{"lo": 97, "hi": 99}], "agree": [3]}
    pyreadstat.write_sav(
        SURVEY, tmp_path / "t", variable_value_labels=LABELS, missing_ranges=ranges
    )
    reading = read_file(tmp_path / "t")
    assert reading.frame["pay"].to_list() == [1.5, None, 2.5, None]
    assert reading.frame["agree"].to_list() == [None, "never", "often", "never"]
    assert "declares as missing" in reading.notes[0]
    write_table(reading, out := tmp_path / "out.csv", filled={"agree": ["often"] * 4})
    assert out.read_text(encoding="utf-8").splitlines()[1] == "often,1,1.5,Łódź"


def test_sas_and_its_refusals(read, tmp_path, monkeypatch):
    pyreadstat.write_xport(SURVEY, path := tmp_path / "t.xpt")
    assert read_file(path).frame["pay"].to_list() == [1.5, None, 2.5, 99]
    with pytest.raises(InputError, match="damaged"):
        read(path.read_bytes()[:200])
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(InputError, match=r"crossgrain\[stats\]"):
        read_file(path)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("suffix", [".csv", ".tsv.gz", ".parquet", ".jsonl", ".xlsx"])
def test_a_full_disk_is_one_plain_error(read, tmp_path, capfd, suffix):
    (out := tmp_path / f"out{suffix}").symlink_to("/dev/full")
    reading = read("a,b\n1,2\n")
    for write, table in [(write_table, reading), (write_result, reading.frame)]:
        with pytest.raises(OSError, match=r"^\[Errno 28\] No space left on device"):
            write(table, out)
    assert capfd.readouterr().err == ""
