"""Separators, quotes, headers, and the rows around the data."""

import pytest

from crossgrain import InputError

ROWS = "Ann,31,1.5\nBob,42,2.25\nCy,27,0.5\nDee,58,4.75\n"
CLEAN = "name,age,score\n" + ROWS
TABLE = {
    "name": ["Ann", "Bob", "Cy", "Dee"],
    "age": [31, 42, 27, 58],
    "score": [1.5, 2.25, 0.5, 4.75],
}


def table(reading):
    return reading.frame.to_dict(as_series=False)


@pytest.mark.parametrize(
    "text",
    [
        "Staff\n" + CLEAN,
        "Staff, by age,,\n,,\n" + CLEAN,
        "Staff, by age\n" + CLEAN,
        'The "best staff\n' + CLEAN,
        "Exported:,2024-01-31\nRows,4\n\n" + CLEAN,
        "# made by a, b, c and d\n# version 2\n" + CLEAN,
        ",Measures,\n" + CLEAN,
        "Who,Measures,Measures\n" + CLEAN,
        "name,age,score\n,-,-\n" + ROWS,
        CLEAN.encode("utf-16-le"),
        CLEAN + "\x1a",
        "sep=,\n" + CLEAN,
        "\n\n" + CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", "\r\r\n"),
        CLEAN.replace("\n", "\r", 2),
        CLEAN.replace("\n", ",,\n"),
        "name,age,score\n" + ROWS.replace("\n", ",\n"),
        "".join(f",{line}\n" for line in CLEAN.splitlines()),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ", ").replace("42", '"42"'),
        CLEAN.replace("Cy", "name,age,score\nCy"),
        CLEAN + ",,\n  \n",
        CLEAN + "Total,158,9\n",
        CLEAN + "Average,39.5,2.25\n",
        CLEAN.replace(",", "  "),
        CLEAN + "Source: the office\nAll rights reserved\n",
        CLEAN + "\nTotal,158,9\n\nSource:,the office,\n",
        CLEAN + "Scores are averages over the whole year,,\n",
        CLEAN + "(4 rows)\n",
        "```csv\n" + CLEAN + "```\n",
    ],
)
def test_the_table_is_found(read, text):
    assert table(read(text)) == TABLE


def test_what_is_skipped_is_noted(read):
    reading = read("Staff\n\n" + CLEAN + "Total,158,9\nSource: the office\n")
    assert reading.notes[0] == "Skipped line 1, above the table: 'Staff'."
    assert reading.doubts == (
        "Skipped 1 row below the table, from line 9: 'Source: the office'.",
        "Skipped line 8, which sums up the rows above.",
    )


@pytest.mark.parametrize(
    ("last", "row"),
    [
        ("Eve,,", ("Eve", None, None)),
        ("Eve", ("Eve", None, None)),
        ("\nEve,,", ("Eve", None, None)),
        (",,3.5", (None, None, 3.5)),
        ("Total,44,3.5", ("Total", 44, 3.5)),
    ],
)
def test_a_sparse_or_odd_last_row_is_data(read, last, row):
    assert read(CLEAN + last).frame.row(-1) == row


@pytest.mark.parametrize(
    ("text", "names", "first"),
    [
        (",a\n0,5\n1,7\n", ["Unnamed: 0", "a"], (0, 5)),
        ("a,,a\n1,2,3\n4,5,7\n", ["a", "Unnamed: 1", "a.1"], (1, 2, 3)),
        ("a,b,\nx,y,z\nu,v,w\n", ["a", "b", "Unnamed: 2"], ("x", "y", "z")),
        ("land,2019,2020\nA,5,6\nB,7,9\n", ["land", "2019", "2020"], ("A", 5, 6)),
        ("0,1,2\n0.5,3,1\n7,2.5,4\n", ["0", "1", "2"], (0.5, 3, 1)),
        ("a,b\nx,1999\ny,5\nz,7\n", ["a", "b"], ("x", 1999)),
        ("a,b,c,d\n1,2,3,4\n4,1,1,7\n", list("abcd"), (1, 2, 3, 4)),
        ("a,b\np,X\nq,1\nr,2\ns,X\nt,2\nu,1\n", ["a", "b"], ("p", "X")),
        ("#,a\n1,x\n2,y\n", ["#", "a"], (1, "x")),
        ("x^2,y\n1,2\n", ["x^2", "y"], (1, 2)),
        ("x,y\n1,2\n", ["x", "y"], (1, 2)),
        ("x\n1\n2\n", ["x"], (1,)),
        ("PAR1,b\n1,2\n", ["PAR1", "b"], (1, 2)),
        ('"a\nb",c\n1,2\n', ["a b", "c"], (1, 2)),
        ('"a","b"\n"1",5,6\n"2",7,8\n', ["Unnamed: 0", "a", "b"], (1, 5, 6)),
        ("a,b,c\nAnn,,\nBob,1,2\nCy,3,4\n", ["a", "b", "c"], ("Ann", None, None)),
        ("a,b\n\nAnn,x\nBob,y\n", ["a", "b"], ("Ann", "x")),
        ("Name:,Age:\nAnn,3\nBob,4\n", ["Name:", "Age:"], ("Ann", 3)),
        ("a,b;c\n1,5;2,5\n3,5;4,5\n", ["a,b", "c"], (1.5, 2.5)),
        ("a,b\n1,x|y\n2,z|w\n", ["a", "b"], (1, "x|y")),
        ("price\n1,5\n2,25\n", ["price"], (1.5,)),
        ("tags\na;b\nc\nd;e\nf\n", ["tags"], ("a;b",)),
        ('a,b\n5" nail,1\n3" pin,2\n', ["a", "b"], ('5" nail', 1)),
        ('a,b\n"say \\"hi\\", Bo",1\nx,2\n', ["a", "b"], ('say "hi", Bo', 1)),
        ('a\tb\n"Hi" she said\t1\n"so\t2\n', ["a", "b"], ('"Hi" she said', 1)),
        ('a, b\n1, "x, y"\n', ["a", "b"], (1, "x, y")),
        ("Key,Value\nRows,2\n\nname,age\nAnn,3\nBob,4\nCy,6\n", ["name", "age"], ("Ann", 3)),
    ],
)
def test_unusual_but_sound_files(read, text, names, first):
    frame = read(text).frame
    assert (frame.columns, frame.row(0)) == (names, first)


def test_free_text_with_no_label_is_no_footnote(read):
    review = "one of the better films that I have seen this year"
    assert read(f"text,label\n{review},1\nbad,0\nNote: dull,\n").frame.height == 3


def test_an_empty_line_in_a_single_column_is_a_missing_cell(read):
    assert table(read("a\n1\n\n3\n\n")) == {"a": [1, None, 3]}


@pytest.mark.parametrize("rows", [ROWS, "a,x,p\nb,y,p\na,y,q\nb,x,q\n"])
def test_a_file_without_names_needs_the_option(read, rows):
    with pytest.raises(InputError, match=r"Line 1 looks like data.*--header none"):
        read(rows)
    frame = read(rows, header="none").frame
    assert (frame.columns, frame.height) == (["x0", "x1", "x2"], 4)


def test_a_row_of_units_is_part_of_the_header(read):
    text = "name,age,score\n,years,points\n" + ROWS
    assert table(read(text)) == TABLE
    assert "--header 1" in read(text).doubts[0]
    assert not read(text, header="1-2").doubts


def test_a_short_line_is_pointed_out(read):
    reading = read(CLEAN + "Eve,3")
    assert reading.frame.row(-1) == ("Eve", 3, None)
    assert "line 6" in reading.doubts[0]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "no table"),
        (",,\n,,\n", {}, "no table"),
        ("a,b\n", {}, "no rows"),
        ("a,b\n,\n", {}, "no rows"),
        (CLEAN + "Lee, Jo,3,4.5\n", {}, "Line 6 has 4 cells, but the header has 3"),
        (CLEAN + ROWS * 200 + "Lee, Jo,3,4.5\n", {}, "Line 806 has 4 cells"),
        ("name,price\napple,1,5\npear,2,5\n", {}, "Line 2 has 3 cells"),
        ('a,b\n"x\ny",1.5\nz,2.5\nw,oops\n', {}, "line 5 has 'oops'"),
        (CLEAN + "\ncity,rank,area\nRome,1,2.5\n", {}, "line 7"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\x81\x8d", {}, "not a workbook, Parquet, or text"),
        ("Title\n1,2,7\n4,6,9\n", {}, "Line 2 looks like data"),
        (CLEAN, {"missing": ("aeg=0",)}, "Did you mean 'age'"),
        (CLEAN, {"header": "0"}, "counted from 1"),
        (CLEAN, {"header": "9"}, "no column names on line 9"),
        (CLEAN, {"separator": ";;"}, "one character"),
        (CLEAN, {"decimal": "x"}, "decimal must be"),
    ],
)
def test_refusals_name_the_cause(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **options)
