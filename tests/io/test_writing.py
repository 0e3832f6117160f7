"""Tables written back with their cells as they were, and results that cannot run."""

import json
import zipfile
from datetime import date, datetime

import polars as pl
import pytest

from crossgrain import InputError
from crossgrain.io import read_file, write_result, write_table
from tests.io.test_formats import ARFF, parquet, workbook

GERMAN = """Kunden;;;;;;
nr;preis;anteil;tag;ok;stadt;zahl
007;1.234,50 €;12%;31.01.2024;TRUE; köln;-200
012;;NA;;;;5
100;7,00 €;3%;01.02.2024;FALSE;Köln;6
101;8,00 €;4%;02.02.2024;FALSE;Köln;7
Quelle: Amt;;;;;;
""".replace("\n", "\r\n")
FORMULAS = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", "{=1+1}", "<r><f>1</f></r>", "-5", "plain"]


def test_filled_cells_are_spelled_like_their_neighbours(read, tmp_path):
    filled = {
        "preis": [0.0, 2500.456, 0.0, 0.0],
        "anteil": [0.07] * 4,
        "tag": [datetime(2024, 3, 4)] * 4,
        "ok": [True] * 4,
        "stadt": ["Bonn"] * 4,
        "zahl": [9.0] * 4,
    }
    write_table(read(GERMAN, missing=("-200",)), out := tmp_path / "out.csv", filled=filled)
    expected = GERMAN.replace(";;NA;;;;", ";2.500,46 €;7%;04.03.2024;TRUE;Bonn;")
    assert out.read_bytes().decode() == expected.replace("-200", "9")


def test_appended_columns_follow_the_existing_cells(read, tmp_path):
    appended = {"zahl": [0.5, None, 1.0, 2.0], "=name": ["=1", "b", "c", "d"]}
    write_table(read(GERMAN), out := tmp_path / "out.csv", appended=appended)
    ends = [";;", ";zahl.1;'=name", ";0,5;'=1", ";;b", ";1,0;c", ";2,0;d", ";;"]
    lines = map(str.__add__, GERMAN.splitlines(), ends)
    assert out.read_text(encoding="utf-8").splitlines() == list(lines)


def test_a_sheet_keeps_the_types_of_its_cells(read, tmp_path):
    rows = [["a", "b", "c"], ["12", 1 / 3, date(2024, 1, 31)], ["NA", None, None], [7, 2, None]]
    out = tmp_path / "out.xlsx"
    write_table(read(workbook(data=rows), "in.xlsx"), out, filled={"b": [0.5] * 3})
    assert read_file(out).frame.rows() == [
        (12, 1 / 3, date(2024, 1, 31)),
        (None, 0.5, None),
        (7, 2.0, None),
    ]
    markup = zipfile.ZipFile(out).read("xl/worksheets/sheet1.xml").decode()
    assert '<c r="A2" t="s">' in markup
    assert '<c r="A4"><v>7</v>' in markup


def test_a_sheet_as_text_has_its_numbers_as_they_were(read, tmp_path):
    reading = read(workbook(data=[["a", "b"], [1.234, "x"], [5.678, "y"]]), "in.xlsx")
    write_table(reading, out := tmp_path / "out.csv")
    assert out.read_text() == "a,b\n1.234,x\n5.678,y\n"


def test_json_keeps_its_nesting_and_spelling(read, tmp_path):
    rows = [
        {"a": {"b": 1}, "day": "31/01/2024"},
        {"a": {"b": None}, "day": None},
        {"a": {"b": 2.5}},
    ]
    reading = read("\n".join(map(json.dumps, rows)), "in.jsonl")
    filled = {"a.b": [7.5] * 3, "day": [None, date(2024, 2, 1), None]}
    write_table(reading, out := tmp_path / "out.jsonl", filled=filled, appended={"p": [1, 2, 3]})
    assert out.read_text().splitlines() == [
        '{"a": {"b": 1}, "day": "31/01/2024", "p": 1}',
        '{"a": {"b": 7.5}, "day": "01/02/2024", "p": 2}',
        '{"a": {"b": 2.5}, "p": 3}',
    ]


def test_parquet_keeps_its_types(read, tmp_path):
    schema = {"a": pl.Int8, "b": pl.Enum(["x", "y"]), "c": pl.Decimal(5, 2), "d": pl.List(pl.Int8)}
    frame = pl.DataFrame([(1, "x", 1, [1]), (None,) * 4], schema=schema, orient="row")
    filled = {"a": [2.0] * 2, "b": ["y"] * 2, "c": [2.5] * 2}
    write_table(read(parquet(frame), "in.parquet"), out := tmp_path / "out.parquet", filled=filled)
    assert pl.read_parquet(out).schema == frame.schema
    assert pl.read_parquet(out).rows() == [(1, "x", 1, [1]), (2, "y", 2.5, None)]


def test_labels_keep_their_spelling_in_a_typed_format(read, tmp_path):
    write_table(read(GERMAN), out := tmp_path / "out.parquet")
    assert pl.read_parquet(out).row(0)[:6] == (
        "007",
        1234.5,
        0.12,
        date(2024, 1, 31),
        True,
        " köln",
    )


def test_arff_to_text(read, tmp_path):
    write_table(read(ARFF, "in.arff"), out := tmp_path / "out.csv", filled={"my size": [2.5] * 3})
    assert out.read_text().splitlines()[1:3] == ["1.5,1,it's,01/02/2024", '2.5,"a, b",?,']


def test_text_in_a_result_cannot_run(tmp_path):
    write_result({"=text": FORMULAS}, out := tmp_path / "out.csv")
    expected = [f"'{text}" for text in FORMULAS[:5]] + FORMULAS[5:]
    assert pl.read_csv(out).to_dict(as_series=False) == {"'=text": expected}


def test_text_in_a_workbook_cannot_run(read, tmp_path):
    write_result({"text": FORMULAS}, result := tmp_path / "result.xlsx")
    write_table(read("\n".join(["text", *FORMULAS]), separator=","), table := tmp_path / "t.xlsx")
    for path in (result, table):
        archive = zipfile.ZipFile(path)
        assert not any(b"<f" in archive.read(n) for n in archive.namelist() if "sheets/" in n)
        assert read_file(path).frame["text"].to_list() == [text.strip() for text in FORMULAS]


def test_refusals_leave_files_whole(read, tmp_path):
    reading = read(content := workbook(data=[["a"], [1]]), "in.xlsx")
    (old := tmp_path / "old.xlsx").write_text("old")
    for path, appended, message in [
        (tmp_path / "out.pdf", None, "which format"),
        (old, {"b": [1, 2]}, "new cells have 2"),
        (old, {"b": ["x" * 40_000]}, "more text"),
    ]:
        with pytest.raises(InputError, match=message):
            write_table(reading, path, appended=appended)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {
        "in.xlsx": content,
        "old.xlsx": b"old",
    }
