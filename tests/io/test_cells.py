"""Numbers, dates, truth values, labels and missing cells, as people spell them."""

from datetime import UTC, date, datetime, time
from math import inf

import pytest

from crossgrain import InputError, read_table

JAN_31, FEB_1 = date(2024, 1, 31), date(2024, 2, 1)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "-2", "+3", " 4 "], [1, -2, 3, 4]),
        (["-.31", "1e-300", "5.", "inf"], [-0.31, 1e-300, 5.0, inf]),
        (["1,5", "-0,25", "3"], [1.5, -0.25, 3.0]),
        (["1,5E-3", "2,5e2"], [0.0015, 250.0]),
        (["1,234.5", "12,345,678", "7"], [1234.5, 12345678.0, 7.0]),
        (["1.234,5", "12.345.678", "7"], [1234.5, 12345678.0, 7.0]),
        (["1.234.567", "1.200", "12"], [1234567, 1200, 12]),
        (["1\u202f234,5", "12 345"], [1234.5, 12345.0]),
        (["1'234.50", "1’000"], [1234.5, 1000.0]),
        (["12,34,567", "1,000"], [1234567, 1000]),
        (["12%", "7.1%", "0", "-3%"], [0.12, 0.071, 0.0, -0.03]),
        (["12,5 %", "1 %"], [0.125, 0.01]),
        (["$1,200.50", "-$3", "$-4", "($5.00)", " $ -   ", "6"], [1200.5, -3, -4, -5, 0, 6]),
        (["1.200,50 €", "-3 €"], [1200.5, -3.0]),
        (["USD 12", "USD 13.5"], [12.0, 13.5]),
        (["12 kg", "13.5 kg"], [12.0, 13.5]),
        (["(1.5)", "2.5-", "−3.5", "１２"], [-1.5, -2.5, -3.5, 12.0]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["1", "NA", "n/a", "?", "-", ".", "NULL", "None", "#N/A", "NaN", ""], [1, *[None] * 10]),
        (["TRUE", "false", "True", "NA"], [True, False, True, None]),
        (["2024-01-31", "2024-2-1", "0000-00-00"], [JAN_31, FEB_1, None]),
        (["31/01/2024", "01/02/2024"], [JAN_31, FEB_1]),
        (["1/31/2024", "2/1/2024"], [JAN_31, FEB_1]),
        (["1/31/24", "2/1/55"], [JAN_31, date(1955, 2, 1)]),
        (["31/01/2024", "01/02/24", "2024-02-01"], [JAN_31, FEB_1, FEB_1]),
        (["2024-01-31", "01/02/2024", "31/01/2024"], [JAN_31, FEB_1, JAN_31]),
        (["01.02.2024", "03.04.2024"], [FEB_1, date(2024, 4, 3)]),
        (["31.01.24", "01.02.24"], [JAN_31, FEB_1]),
        (["2024-02", "Feb 2024", "2/2024", "2011-12"], [FEB_1] * 3 + [date(2011, 12, 1)]),
        (["1 day", "2 days", "3 days"], [1, 2, 3]),
        (["0", "0", "5%"], [0, 0, 0.05]),
        (["2024/01/31", "2024.02.01"], [JAN_31, FEB_1]),
        (["31 Jan 2024", "1 February 2024", "31-JAN-24", "01feb2024"], [JAN_31, FEB_1] * 2),
        (["January 31st, 2024", "Thu, Feb 1 2024"], [JAN_31, FEB_1]),
        (["2024-01-31", "2024-02-01T03:04"], [datetime(2024, 1, 31), datetime(2024, 2, 1, 3, 4)]),
        (["2024-01-31 01:02:03.25"], [datetime(2024, 1, 31, 1, 2, 3, 250000)]),
        (["1/31/2024 1:05 PM"], [datetime(2024, 1, 31, 13, 5)]),
        (
            ["2024-01-31T01:00:00Z", "2024-01-31T03:00:00+02:00", "2024-01-31 01:00:00 UTC"],
            [datetime(2024, 1, 31, 1, tzinfo=UTC)] * 3,
        ),
        (["18:30", "9:05", "11:00:01"], [time(18, 30), time(9, 5), time(11, 0, 1)]),
        (["18.00.00", "10.10.10"], [time(18), time(10, 10, 10)]),
        (["male", "Male", " male", "FEMALE"], ["male", "male", "male", "FEMALE"]),
        (["d'Ivoire", "d’Ivoire", "d'Ivoire.", "ｄ'Ivoire", "d'Ivoire"], ["d'Ivoire"] * 5),
        (["yes", "YES", "yes", "no", "NA"], ["yes", "yes", "yes", "no", None]),
        (["Zoe\u0308", "Zoë", "a\u00a0b"], ["Zoë", "Zoë", "a b"]),
        (["red", "N/A", "?", "NULL", "blue"], ["red", None, None, None, "blue"]),
    ],
)
def test_spellings(column, cells, values):
    assert column(cells) == values


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "12", "100"],
        ["008.45", "250.01"],
        ["12345678901234567890123", "12345678901234567890124"],
        ["EU", "NA", "AS"],
        ["None", "Mild", "Severe"],
        ["+", "-", "+"],
        ["AA", "Aa", "aa"],
        ["LaMesa", "Lamesa"],
        ["2", "3", "4", "5more"] * 5,
        [*map(str, range(1, 23)), "X", "Y"] * 3,
        [*map(str, range(1000, 1100)), "C1200"],
        [*map(str, range(100, 200)), "207a", "c168"],
        ["1.2.10", "1.3.11", "2.0.1"],
        ["10.0.0.1", "192.168.100.200", "172.16.0.4"],
        ["2009-10", "2010-11", "2011-12", "2012-13"],
        ["0-9", "10-19", "20-29"],
        ["1st", "2nd", "3rd"],
        ["(1)", "(2)", "(3)"],
        ["555-123-4567", "555-987-6543"],
        ["1,2", "3", "1,2,3", "2,3"],
        ["12:30", "45:10", "59:59"],
        ["1 year", "2 years", "3 years", "10+ years"] * 4,
        ["12 Elm", "14 Oak", "7 Ash"],
    ],
)
def test_labels_survive(column, cells):
    assert column(cells) == cells


@pytest.mark.parametrize("filler", ["12", "-12"])
def test_a_late_leading_zero_survives_in_a_large_file(read, filler):
    frame = read("a,b\n" + f"{filler},5\n" * 60_000 + "007,6\n").frame
    assert frame.row(-1) == ("007", 6)


def test_late_cells_change_a_type_that_the_first_rows_suggest(read):
    frame = read("a,b,c\n" + "1,2.5,\n" * 60_000 + "1.5,NA,7\n").frame
    assert frame.row(-1) == (1.5, None, 7)


def test_a_word_is_missing_among_labels_where_it_is_among_numbers(read):
    text = "size,colour,region\n1,red,EU\nNA,NA,NA\n3,blue,APAC\n"
    assert read(text).frame.row(1) == (None, None, "NA")
    assert read(text, missing=("NA",)).frame.row(1) == (None, None, None)
    kept = read("size,colour\n1,red\n2,NA\n3,blue\n")
    assert kept.frame.row(1) == (2, "NA")
    assert "--missing NA" in kept.doubts[0]


def test_not_missing_keeps_a_label(column):
    assert column(["red", "N/A"], not_missing=("N/A",)) == ["red", "N/A"]


def test_declared_values_match_by_number_and_by_column(read):
    text = "a;b;c\n1,5;0;tbd\n-200,0;-200;x\n0;3;y\n"
    frame = read(text, missing=("-200", "b=0", "tbd")).frame
    assert frame.rows() == [(1.5, None, None), (None, None, "x"), (0.0, 3, "y")]


@pytest.mark.parametrize(
    ("cells", "message", "options", "values"),
    [
        (["1,234", "12,500"], "'1,234' on line 2.*--decimal ,", {"decimal": ","}, [1.234, 12.5]),
        (["7", "1.234"], "'1.234' on line 3.*--decimal", {"decimal": ","}, [7, 1234]),
        (["01/02/2024"], "line 2.*--date-order mdy", {"date_order": "dmy"}, [FEB_1]),
        (["24-01-31"], "--date-order ymd", {"date_order": "ymd"}, [JAN_31]),
        (["12 b", "13", "14", ":"], "line 2 has '12 b'", {"flagged": "number"}, [12, 13, 14, None]),
        (["1.5", "2.5", "about 3"], "line 4", {"flagged": "missing"}, [1.5, 2.5, None]),
        (["1.5", "2.5", "<0.5"], "--flagged", {"flagged": "text"}, ["1.5", "2.5", "<0.5"]),
        (["1.5%", "2.5%", "3%*"], "--flagged", {"flagged": "number"}, [0.015, 0.025, 0.03]),
        (["$1.50", "$2.50", "£3.00"], "£", {"flagged": "missing"}, [1.5, 2.5, None]),
        (
            ["1/31/2024", "1/31/2024", "31/1/2024"],
            "line 4",
            {"flagged": "missing"},
            [JAN_31, JAN_31, None],
        ),
    ],
)
def test_ambiguity_names_its_cause_and_the_option(column, cells, message, options, values):
    with pytest.raises(InputError, match=f"'value'.*{message}"):
        column(cells, separator=";")
    assert column(cells, separator=";", **options) == values


def test_other_columns_settle_marks_and_orders(read):
    reading = read("a;b;c;d\n1.234;0,5;01/02/2024;31/01/2024\n")
    assert reading.frame.row(0) == (1234, 0.5, FEB_1, JAN_31)
    assert len(reading.notes) == 2


def test_a_comma_separated_file_implies_a_decimal_point(column):
    assert column(["1.234", "5.678"]) == [1.234, 5.678]
    assert column(["1,234", "5,678"]) == [1234, 5678]


def test_a_rare_damaged_cell_is_missing_and_pointed_out(read):
    reading = read("a;b\n" + "x;5,25\n" * 2000 + "y;5,NaN\n")
    assert reading.frame.row(-1) == ("y", None)
    assert "'5,NaN' on line 2002" in reading.doubts[0]


def test_numbers_are_dates_only_in_a_column_named_or_typed_as_one(column):
    assert column(["45322", "45323"], name="order_date") == [JAN_31, FEB_1]
    assert column(["45322", "45323"], name="Joined") == [JAN_31, FEB_1]
    assert column(["20240131", "20240201"], name="Date") == [JAN_31, FEB_1]
    assert column(["45322.5"], column_types={"value": "date"}) == [datetime(2024, 1, 31, 12)]
    assert column(["45322", "45323"], name="sales to date") == [45322, 45323]


def test_column_types_overrule_the_cells(column):
    assert column(["007", "012"], column_types={"value": "number"}) == [7, 12]
    assert column(["1.10", "1.1"], column_types={"value": "category"}) == ["1.10", "1.1"]
    assert column(["01/02/2024"], column_types={"value": "ignore"}) == ["01/02/2024"]
    with pytest.raises(InputError, match="Did you mean 'value'"):
        column(["1"], column_types={"valeu": "text"})


def test_a_code_is_a_number_until_it_is_declared(tmp_path):
    path = tmp_path / "ages.csv"
    path.write_text("age\n" + "\n".join(map(str, [*range(20, 60), 999])))
    assert read_table(path)["age"][-1] == 999
    assert read_table(path, missing=999)["age"][-1] is None
