import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from markova.data.columns import Symbols
from markova.data.reading import read_table
from markova.data.series import select
from markova.data.writing import write_appended, write_table
from markova.errors import InputError


def test_text_never_becomes_a_formula(capsys):
    write_table({'=a"': ["=1+1", "-2.5", "-", "@it's", "-a"], "x": np.array([-1.5, np.nan, 0, 1, 2])})
    assert capsys.readouterr().out == "\"'=a\"\"\",x\n'=1+1,-1.5\n-2.5,\n-,0.0\n'@it's,1.0\n'-a,2.0\n"


def test_appended_rows_keep_their_order_and_spelling(read, capsys):
    table = read("Year;State;x\n2001;007;1,50\n2000;=A1;NA\n")
    series = select(table, ["x"])
    write_appended(table, {"state": Symbols(np.argsort(series.rows), ("old", "new"))})
    assert capsys.readouterr().out == 'Year,State,x,state_2\n2001,007,"1,50",new\n2000,\'=A1,NA,old\n'


def test_appended_fasta_names_its_records(read, capsys):
    write_appended(read(">a\nAN\n>b\nC\n", "a.fa"), {"p": np.array([0.5, 1, 0])}, "-")
    assert capsys.readouterr().out == "sequence,symbol,p\na,A,0.5\na,,1.0\nb,C,0.0\n"


def test_parquet_gets_types(read, tmp_path):
    write_appended(read("x,y\n1.5,=a\n"), {"state": np.array([2])}, tmp_path / "it's.parquet")
    assert pl.read_parquet(tmp_path / "it's.parquet").rows() == [(1.5, "=a", 2)]


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_name_for_each_row_and_a_column_of_gaps(tmp_path, name):
    names = tuple(f"é{number}" for number in range(50_000))
    codes = np.arange(len(names))[::-1] - 1
    write_table({"name": Symbols(codes, names), "none": Symbols(np.full(len(names), -1), ("a",))}, tmp_path / name)
    written = (pl.read_csv if name == "a.csv" else pl.read_parquet)(tmp_path / name)
    assert written.rows() == [(own, None) for own in [*names[-2::-1], None]]


def test_a_missing_folder_is_one_error(tmp_path):
    with pytest.raises(InputError, match="cannot be written"):
        write_table({"x": [1]}, tmp_path / "absent" / "a.csv")


@settings(derandomize=True, max_examples=15, deadline=None)
@given(
    st.lists(st.floats(allow_infinity=False), min_size=1),
    st.sampled_from(["a.csv", "a.tsv", "a.csv.gz", "a.parquet"]),
)
def test_numbers_come_back_exactly(tmp_path_factory, numbers, name):
    path = tmp_path_factory.mktemp("written") / name
    write_table({"x": [np.nan, *numbers]}, path)
    np.testing.assert_array_equal(select(read_table(path)).columns["x"], [np.nan, *numbers])


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_many_blocks_of_rows_stay_in_order(tmp_path, name):
    count = 300_000
    numbers = np.arange(count)
    halves = Symbols(numbers % 7, tuple(f"{whole},5" for whole in range(7)))
    write_table({"n": numbers, "half": halves}, tmp_path / name)
    write_appended(read_table(tmp_path / name), {"state": Symbols(numbers % 3, ("a", "b", "c"))}, tmp_path / name)
    fields = read_table(tmp_path / name).fields
    np.testing.assert_array_equal(fields["n"].values, numbers)
    np.testing.assert_array_equal(fields["half"].values, numbers % 7 + 0.5)
    np.testing.assert_array_equal(fields["state"].values.codes, numbers % 3)
