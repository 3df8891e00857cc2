import numpy as np
import pandas as pd
import polars as pl
import pytest

from markova.data.frames import is_frame, table_from_frame
from markova.data.series import select
from markova.errors import InputError


@pytest.mark.parametrize(
    "dates",
    [
        ("2023-12-31", "2024-01-02", "2024-01-10"),
        ("2024-10-27T02:30:00+02:00", "2024-10-27T02:10:00+01:00", "2024-10-27T03:00:00+01:00"),
        ("31.12.2023", "2.1.2024", "10.1.2024"),
        ("12/31/23", "1/2/24", "1/10/24"),
        ("1/2/2024 11:00 AM", "1/2/2024 1:00 PM", "1/13/2024"),
        ("31-Dec-2023", "02-JAN-2024", "10-Mar-2024"),
        ("December 31, 2023", "March 2, 2024", "May 10, 2024"),
        ("2023.12.31", "2024.01.02", "2024.01.10"),
        ("1951Q4", "1952Q1", "1952Q2"),
        ("Q4 1951", "Q1 1952", "Q2 1952"),
        ("2023-12", "2024-01", "2024-02"),
        ("Dec 2023", "Jan 2024", "Feb 2024"),
        ("9:30", "10:00", "10:15"),
        ("1999", "2000", "2001"),
        ("20231231", "20240102", "20240110"),
    ],
)
def test_dates_are_left_out_and_set_the_order(read, lists, dates):
    lines = [f"{date};{value}\n" for date, value in zip(dates, (5, 1, 8), strict=True)]
    forwards = select(read("when;x\n" + "".join(lines)))
    assert (lists(forwards), forwards.rows) == ({"x": [5, 1, 8]}, None)
    assert "Left out when (time)." in forwards.notes
    backwards = select(read("when;x\n" + "".join(lines[::-1])), ["x"])
    assert (lists(backwards), backwards.rows.tolist()) == ({"x": [5, 1, 8]}, [2, 1, 0])
    assert "runs backwards" in backwards.notes[0]
    assert backwards.place(0).endswith("a.csv, line 4")


@pytest.mark.parametrize(
    ("dates", "message"),
    [
        ("01/02/2024 02/01/2024", "day or the month"),
        ("2024-01-02 2024-01-03 2024-01-01 2024-01-04", "line 4: column 'd' is out of order"),
        ("2024-01-02 soon 2024-01-04", "line 3: 'soon'"),
    ],
)
def test_doubtful_dates_stop(read, lists, dates, message):
    table = read("d,x\n" + "".join(f"{date},7\n" for date in dates.split()))
    with pytest.raises(InputError, match=message):
        select(table)
    assert set(lists(select(table, exclude=["d"]))["x"]) == {7}


def test_groups_are_stable_and_each_is_oldest_first(read, lists):
    series = select(read("id,year,n,x\nb,2001,1,5\na,1990,1,7\nb,2000,2,3\na,1991,2,2\na,1992,3,9\n"), by=" ID")
    assert lists(series) == {"x": [3, 5, 7, 2, 9]}
    assert (series.names, series.lengths.tolist()) == (("b", "a"), [2, 3])
    assert series.take("year").tolist() == [2000, 2001, 1990, 1991, 1992]


def test_indices_and_ids_are_left_out_but_measured_times_are_not(read):
    series = select(read("n,key,time,blank\n1,p,3,\n2,q,1,\n3,r,4,\n5,s,1,\n6,t,5,\n".replace(",\n", ",NA\n")))
    assert series.notes == (
        "Left out n (a running index), key (different in every row), blank (empty).",
        "Modelling time (numbers).",
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": ["z"]}, "no column 'z'; the columns are 'id', 'n', 'year'"),
        ({"columns": ["n", "N"]}, "each once"),
        ({"by": "id"}, "line 3: column 'id' is missing"),
        ({"exclude": ["id"]}, "no column is left.*n .a running index."),
    ],
)
def test_bad_choices(read, options, message):
    with pytest.raises(InputError, match=message):
        select(read("id,n,year\na,1,2000\n,2,2001\na,3,2002\n"), **options)


@pytest.mark.parametrize("library", [pd, pl])
def test_frames(lists, library):
    days = ["01/14/2024", "01/13/2024", "01/12/2024"]
    frame = library.DataFrame({"on": days, "x": [1, None, 7], "y": ["a", None, "a"], "z": [True, False, True]})
    series = select(table_from_frame(frame))
    assert lists(series) == {"x": [7, None, 1], "y": ["a", None, "a"], "z": [True, False, True]}
    assert series.place(0) == "x, row 2"
    assert [is_frame(x) for x in (frame, frame["x"], [1], "ab", np.ones(2))] == [True, True, False, False, False]
    with pytest.raises(InputError, match="x, row 2: 'oops'"):
        select(table_from_frame(library.DataFrame({"x": ["1.5", "2", "oops", "4"]})))
    grouped = select(table_from_frame(library.DataFrame({"g": [7, 3, 7], "x": [0.5, 1, 4]})), by="g")
    assert (grouped.names, lists(grouped)) == ((7, 3), {"x": [0.5, 4, 1]})


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("values", [[1.5, 0.5], [4, 1]])
def test_plain_numbers_are_not_copied(library, values):
    column = library.Series(values)
    assert np.shares_memory(select(table_from_frame(column)).columns["value"], column.to_numpy())


def test_what_only_pandas_has(lists):
    columns = {
        0: pd.array([1, pd.NA], "Int64"),
        1: pd.Categorical(["b", None]),
        2: np.array([2.5, None], object),
        3: np.array(["a", 1], object),
        4: pd.array([True, pd.NA], "boolean"),
    }
    table = table_from_frame(pd.DataFrame(columns, pd.to_datetime(["2024-01-02", "2024-01-01"], utc=True)))
    expected = {"0": [None, 1], "1": [None, "b"], "2": [None, 2.5], "3": [1, "a"], "4": [None, True]}
    assert lists(select(table)) == expected
    assert lists(select(table, [0])) == {"0": [None, 1]}


def test_the_calendar_overrules_a_counter(read, lists):
    assert lists(select(read("t,date,x\n1,2024-01-03,5\n2,2024-01-02,1\n3,2024-01-01,8\n"))) == {"x": [8, 1, 5]}
