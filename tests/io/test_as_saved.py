"""Encodings, stray quotes, further header lines, short dates and lists, each with near misses."""

import csv
import random
from datetime import date, time, timedelta

import polars as pl
import pytest

from crossgrain import InputError, read_table
from crossgrain.io import write_table

TOWNS = {
    "shift_jis": ["東京", "大阪", "さいたま"],
    "koi8-r": ["Новосибирск", "Самара", "Воронеж"],
    "cp1253": ["Αθήνα", "Πάτρα", "Λάρισα"],
    "cp1250": ["Košice", "Žilina", "Trenčín"],
    "cp1252": ["Málaga", "A Coruña", "£ zone"],
}


def towns(names):
    return "town,size\n" + "".join(f"{name},{i}\n" for i, name in enumerate(names * 20))


@pytest.mark.parametrize("encoding", TOWNS)
def test_an_encoding_is_found_named_and_kept(read, tmp_path, encoding):
    text = towns(TOWNS[encoding]) + ",99\n"
    reading = read(text.encode(encoding))
    assert reading.frame["town"].to_list()[:3] == TOWNS[encoding]
    assert "--encoding" in reading.doubts[0]
    write_table(reading, out := tmp_path / "out.csv", filled={"town": [TOWNS[encoding][0]] * 61})
    assert out.read_bytes() == text.replace("\n,99", f"\n{TOWNS[encoding][0]},99").encode(encoding)


@pytest.mark.parametrize("name", ["Łódź", "+AGEAYgBj-", "~{<:Ky2;S{#~}", "\x1b[0mé", "Ã©"])
def test_utf8_is_read_without_a_word(read, name):
    reading = read(towns([name, "b"]))
    assert (reading.frame["town"][0], reading.notes) == (name, ())


def test_a_given_encoding_decides(tmp_path, recwarn):
    (path := tmp_path / "t.csv").write_bytes(towns(["Köln", "Bonn"]).encode("cp850"))
    assert read_table(path, encoding="cp850")["town"][0] == "Köln"
    assert not recwarn
    for encoding, message in [("utf-8", "Line 2 is not valid"), ("klingon", "no encoding")]:
        with pytest.raises(InputError, match=message):
            read_table(path, encoding=encoding)


def test_text_that_the_encoding_lacks_is_written_as_utf8(read, tmp_path):
    reading = read("a,b\nKöln,1\n".encode("cp1252"), encoding="cp1252")
    write_table(reading, out := tmp_path / "out.csv", appended={"北": [1]})
    assert out.read_bytes() == "a,b,北\nKöln,1,1\n".encode("utf-8-sig")


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    "odd",
    [
        {3: '"Best ever', 700: 'monitor 24"'},
        {800: '"so', 801: '12"'},
        {5: '"never closed'},
        {600: '5" nail', 650: '3" pin'},
        {600: '"Hi" she said', 999: '"'},
    ],
)
def test_a_stray_quote_is_text(read, separator, odd):
    rows = [(i, odd.get(i, "fine"), i % 5) for i in range(1000)]
    lines = (separator.join(map(str, row)) for row in [("id", "text", "stars"), *rows])
    assert read("\n".join(lines) + "\n").frame.rows() == rows


@pytest.mark.parametrize(
    "cell",
    [
        "12 Main St, Apt 4\nSalem, OR",
        "Roy, Ann\n12, rue Cler",
        "a\n\nb,c,d\ne",
        "one, two\n" * 9 + "end",
        "x" * 200_000,
    ],
    ids=len,
)
def test_a_quoted_cell_is_one_cell(read, cell):
    limit = csv.field_size_limit()
    reading = read(f'id,text,stars\n1,"{cell}",2\n2,b,3\n3,c,4\n')
    assert (reading.frame["text"].to_list(), reading.notes) == ([cell, "b", "c"], ())
    assert csv.field_size_limit() == limit == 131_072


def answers(*header):
    draw = random.Random(0)
    rows = [
        f"{1000 + 7 * i},{draw.choice(['Yes', 'No'])},{draw.choice(['red', 'blue'])},{i % 9}"
        for i in range(80)
    ]
    return "\n".join([*header, *rows])


@pytest.mark.parametrize(
    ("header", "names"),
    [
        (["id,ok,hue,n", ",Answer,Answer,"], "id,ok,hue,n"),
        (["id,ok,hue,n", "Number,Is it fine?,Which colour?,How many?"], "id,ok,hue,n"),
        (["id,ok,hue,n", ",,,kg"], "id,ok,hue,n"),
        (["id,Q1,Q1,n", "Number,fine,hue,Count", "{a},{b},{c},{d}"], "id,Q1 fine,Q1 hue,n"),
        (["id,Car,,n", ",fine,hue,Answer"], "id,Car fine,Car hue,n"),
        (["2019,,2020,", "m,f,m,f"], "2019 m,2019 f,2020 m,2020 f"),
    ],
)
def test_further_header_lines_are_no_data_and_lose_no_name(read, header, names):
    reading = read(answers(*header))
    assert (reading.frame.columns, reading.frame.height) == (names.split(","), 80)
    assert "The header is on lines 1 to" in reading.notes[0]


@pytest.mark.parametrize("first", [",Maybe,red,", "5,Maybe,green,", ",,green,", ",Yes,blue,"])
def test_an_unusual_first_row_is_data(read, first):
    assert read(answers("id,ok,hue,n", first)).frame.height == 81


@pytest.mark.parametrize("first", ["Ann,refused,refused", "Ann,<0.5,12 b"])
def test_a_first_row_that_may_be_either_is_refused(read, first):
    with pytest.raises(InputError, match=r"[Ll]ine 2 has"):
        read(f"name,a,b\n{first}\nBo,1.5,2\nCy,2.5,3\nDi,3.5,7\n")


@pytest.mark.parametrize("form", ["%b-%Y", "%B/%Y", "%b-%y", "%m-%Y", "%Y/%m", "%YM%m", "%Y-%b"])
def test_months(column, form):
    months = [date(1995 + i // 6, 1 + 5 * i % 12, 1) for i in range(30)]
    assert column([month.strftime(form) for month in months]) == months


@pytest.mark.parametrize(
    ("name", "first", "last"),
    [
        ("dob", 1928, 1936),
        ("joined", 1931, 1990),
        ("founded", 1915, 1970),
        ("due", 2020, 2055),
        ("sold", 1985, 2030),
    ],
)
def test_two_digit_years_keep_their_run(column, name, first, last):
    days = [date(year, 3, 25) for year in range(first, last + 1)]
    assert column([f"{day:%d/%m/%y}" for day in days], name=name) == days


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "2", "3", "4", "1,3", "2,4", "1,2"],
        ["1,2", "1,3", "1,4", "2,3", "2,4", "3,4"],
        ["1", "2", "3", "2,1", "1,2", "3,1", "1,3", "2,3", "3,2"],
        ["Jan-01", "Feb-15", "Mar-31"],
    ],
)
@pytest.mark.parametrize("separator", ",;")
def test_picks_and_days_of_the_year_stay_labels(column, cells, separator):
    assert column(cells, separator) == cells


@pytest.mark.parametrize(
    "cells", [["1", "1,5", "2,5", "3,5", "5"], ["1", "1,3", "1,7", "2", "2,3", "2,7", "3"]]
)
def test_halves_and_grades_are_decimals(column, cells):
    assert column(cells, ";") == [float(cell.replace(",", ".")) for cell in cells]


def test_a_late_point_beside_decimal_commas_groups_thousands(read):
    assert read("a;b\n" + "10,25;x.y\n" * 900 + "1.234;z\n").frame["a"][-1] == 1234


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ('"a" "b"\n"1" 0.5 7\n"2" 1.5 8\n', (2, 1.5, 8)),
        ('"a" "b"\n"Fiat 128" 0.5 "x y"\n"Volvo 142E" NA "z"\n"Lotus" 2 "z"\n', ("Lotus", 2, "z")),
        ("    a  b\nx 0.5  7\ny 1.5  8\n", ("y", 1.5, 8)),
    ],
)
def test_row_names_before_blanks(read, text, last):
    frame = read(text).frame
    assert (frame.columns, frame.row(-1)) == (["Unnamed: 0", "a", "b"], last)


def test_an_empty_cell_between_blanks_keeps_its_place(read, tmp_path):
    reading = read('"a" "b"\n"1" "" 7\n"2" "x" 8\n')
    write_table(reading, out := tmp_path / "out.txt")
    assert read(out.read_bytes()).frame.rows() == [(1, None, 7), (2, "x", 8)]


def test_phrases_are_one_column(read):
    assert read("my note\nroom 4 left\nroom 5 to the right\n").frame.shape == (2, 1)


def test_durations(column):
    hours = [timedelta(hours=h) for h in (47.5, 1, -2)]
    assert column(["47:30:00", "1:00:00", "-2:00:00"]) == hours
    assert column(["1 day, 23:30:00", "0 days 01:00:00", "-1 day, 22:00:00"]) == hours
    assert column(["47:30", "1:00", "-2:00"], column_types={"value": "duration"}) == hours
    assert column(["23:30:00", "1:00:00"]) == [time(23, 30), time(1)]


@pytest.mark.parametrize("kind", ["ordinal", "multi", ["1,5", "2,5"]])
def test_kinds_of_labels_keep_the_cells(read, kind):
    frame = read("a;b\n1,5;1\n2,5;2\n", column_types={"a": kind}).frame
    assert frame["a"].cast(pl.String).to_list() == ["1,5", "2,5"]
