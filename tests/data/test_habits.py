"""Layouts that could be misread in silence."""

import numpy as np
import pytest

from markova.data.reading import read_table
from markova.data.series import select


@pytest.fixture
def read(tmp_path):
    def chosen(text, name="data.csv", **options):
        (tmp_path / name).write_text(text)
        return select(read_table(tmp_path / name), **options)

    return chosen


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [2, 3, 0, 1], [3, 2, 1, 0], [1, 0, 3, 2]])
@pytest.mark.parametrize(
    ("header", "times"),
    [
        ("date,time", ["2024-01-01,09:00", "2024-01-01,10:00", "2024-01-02,09:00", "2024-01-02,10:00"]),
        ("year,month", ["2023,11", "2023,12", "2024,1", "2024,2"]),
    ],
)
def test_two_columns_of_time_order_the_rows_together(read, header, times, order):
    series = read(f"{header},x\n" + "".join(f"{times[n]},{n}.5\n" for n in order))
    assert {name: list(column) for name, column in series.columns.items()} == {"x": [0.5, 1.5, 2.5, 3.5]}


def test_dates_that_cannot_be_read_are_mentioned(read):
    series = read("date,x\n03DEC2024,1.5\n02DEC2024,7\n01DEC2024,2\n", columns=["x"])
    assert any("check that the rows run oldest first" in note for note in series.notes)


def test_strides_and_names_of_sequences_are_not_observations(read):
    rows = (f"{n * 1000},{1_700_000_000 + n**2},{n // 20},{np.sin(n)}\n" for n in range(60))
    series = read("offset,open_time,animal,x\n" + "".join(rows))
    assert list(series.columns) == ["x"]
    assert "give it as --by" in series.notes[0]


@pytest.mark.parametrize("header", ["", "a b\n", "# a b\n"])
def test_numbers_in_columns_with_spaces_are_a_table(read, header):
    series = read(header + "1.5e+00  7\n2.5 -8\n 0.5 9.5\n4 NA\n", "data.dat")
    np.testing.assert_array_equal(list(series.columns.values()), [[1.5, 2.5, 0.5, 4], [7, -8, 9.5, np.nan]])


def test_long_runs_of_digits_are_symbols(read):
    series = read("31511624644664424531\n13216311641521336251\n", "rolls.txt")
    assert (series.columns["symbol"].names, list(series.lengths)) == (tuple("123456"), [20, 20])


def test_a_lone_quotation_mark_in_a_tab_file_is_a_word(read):
    words = read('word\ttag\n"\tP\nhi\tN\n"\tP\nsum\tN\n', "tags.tsv", columns=["word"]).columns["word"]
    assert [words.names[code] for code in words.codes] == ['"', "hi", '"', "sum"]
