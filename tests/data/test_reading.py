import gzip
import io
import subprocess
import sys

import polars as pl
import pytest

from markova.data.reading import read_table
from markova.data.series import select
from markova.errors import InputError


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1.5,a\n2000,b\n-3,a",
        "\ufeffx,y\r\n1.5,a\r\n2000,b\r-3,a\n\n",
        "x\ty\n1.5\ta\n2e3\tb\n-3\ta\n",
        "x;y\n1,5;a\n2.000;b\n−3;a\n",
        "x;y\n1,5;a\n2\xa0000,0;b\n-3;a\n",
        'x,y\n1.5,a\n"2,000",b\n-3,a\n',
        ' x , y \n 1.5 , a\n  \n2000, "b"\n,\n"",""\n-3,a \n,,,\n',
        "My title,\n,\nx,y\n1.5,a\n2000,b\n-3,a\n",
        "Source,lab\nBy,me\n\nx,y\n1.5,a\n2000,b\n-3,a\n",
        "sep=;\nx;y;\n1.5;a;\n2000;b;\n-3;a;\n",
    ],
)
def test_tables_as_people_save_them(read, lists, text):
    assert lists(select(read(text))) == {"x": [1.5, 2000, -3], "y": ["a", "b", "a"]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("5,1.5\n3,2\n", {"column1": [5, 3], "column2": [1.5, 2]}),
        ("a,1.5\na,2\n", {"column1": ["a", "a"], "column2": [1.5, 2]}),
        ("H\nT\nH\n", {"column1": ["H", "T", "H"]}),
        ('My title\n""\nx\n1\n', {"x": [1]}),
        ("# by me\n# today\nx\n1\n", {"x": [1]}),
        ("x,y\n" + "1,ok\n5,ok\n" * 5, {"x": [1, 5] * 5}),
        ("x\n1,5\n2\nNA\n", {"x": [1.5, 2, None]}),
        ('x\n1\n\n""\n4\n', {"x": [1, None, 4]}),
        ("x\n1\nna\nNULL\n#N/A\n-\n.\nnan\n", {"x": [1, *[None] * 6]}),
        ("x\nNa\n-\nNA\nnone\nK\n", {"x": ["Na", "-", None, "none", "K"]}),
        ("x,y,z\nyes,T,007\nno,true,12\n", {"x": ["yes", "no"], "y": ["T", "true"], "z": ["007", "12"]}),
        ("x\ncafé\n cafe\u0301\ntea\n", {"x": ["café", "café", "tea"]}),
        ("x\n1.5\ninf\nNA\n", {"x": [1.5, float("inf"), None]}),
        ("x\n" + "NA\n" * 1100 + "a\nb\n", {"x": [None] * 1100 + ["a", "b"]}),
        ("x\n0\n0\n0\n1-5\n6+\n", {"x": ["0", "0", "0", "1-5", "6+"]}),
        ('x,x,"\'); --"""\n1,2,3\n', {"x": [1], "x_2": [2], "'); --\"": [3]}),
    ],
)
def test_cells(read, lists, text, expected):
    assert lists(select(read(text))) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("x,y\n", "no rows"),
        ("x,y\n1,2\n\n3", "line 4: expected 2 cells, found 1"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "line 3: expected 2 cells, found 3"),
        ('x,y\n1,2\n3,"4', "line 3: not valid CSV"),
        ('Title\n\nx,y\n1,"a\nb"\n\n5,a\noops,a\n9,a\n', "line 8: 'oops' in column 'x' is not a number"),
        ("x\n" + "0\n1\n" * 400 + "l\n", "line 802: 'l'"),
        ("x\n1.5-\n2.5-\n3 kg\n", "line 2: '1.5-'"),
        ("x\n0\n0\noops\n0\n", "line 4: 'oops'"),
        pytest.param("1.5," * 30_000 + "2\n", "line 1: has 30,001 columns", id="wide"),
        ("x\n5%\n7%\n", "line 2: '5%'"),
        ('x,y\n7,a\n"1,234",a\n', "line 3: '1,234'.*--decimal"),
        ("x;y\n1.234;a\n7;a\n", "line 2: '1.234'.*--decimal"),
        ("x,y\na,1\nb,2\nTotal,3\n", "total"),
    ],
)
def test_faults_name_their_place(read, text, message):
    with pytest.raises(InputError, match=message):
        select(read(text))


@pytest.mark.parametrize(("separator", "mark"), [",.", ";,"])
def test_a_wide_table(read, lists, separator, mark):
    columns = {f"g{n}": [n + 0.5, None, -n - 0.25] for n in range(140)}
    rows = [columns, *zip(*columns.values(), strict=True)]
    text = "".join(separator.join(map(str, row)).replace(".", mark) + "\n" for row in rows)
    assert lists(select(read(text))) == columns


def test_decimal_settles_the_doubt(read, lists):
    assert lists(select(read("x;y\n1.234;1\n", decimal=","), ["x"])) == {"x": [1234]}
    assert lists(select(read("x;y\n1.234;1\n", decimal="."), ["x"])) == {"x": [1.234]}


def test_a_stray_word_matters_only_in_numbers_that_are_used(read, lists):
    table = read("x,y\n1,7\n5,4\noops,9\n")
    assert lists(select(table, ["y"])) == {"y": [7, 4, 9]}
    assert lists(select(table, ["x"], as_symbols=True)) == {"x": ["1", "5", "oops"]}


def test_a_file_name_is_no_pattern(read, lists):
    read("x\n9\n", "ab'.csv")
    assert lists(select(read("x\n1\n", "a*'.csv"))) == {"x": [1]}


def test_gzip(read, lists):
    assert lists(select(read(gzip.compress(b"x\n1\n"), "a.csv.gz"))) == {"x": [1]}


def test_parquet(read, lists):
    buffer = io.BytesIO()
    days = pl.Series(["2024-01-02", "2024-01-01"]).str.to_date()
    pl.DataFrame({"when": days, "x": [1, None], "y": [True, False]}).write_parquet(buffer)
    assert lists(select(read(buffer.getvalue(), "a.parquet"))) == {"x": [None, 1], "y": ["false", "true"]}
    with pytest.raises(InputError, match="not a complete Parquet"):
        read(buffer.getvalue()[:-9], "a.parquet")


def test_fasta(read, lists):
    series = select(read("\ufeff>one a>b\r\nACg \r\n\r\ntN\r\n>two\r\nGA", "a.fa"))
    assert lists(series) == {"symbol": [*"ACGT", None, *"GA"]}
    assert (series.names, series.lengths.tolist()) == (("one", "two"), [5, 2])
    assert series.place(5).endswith("record two, position 1")
    assert lists(select(read(">p\nMKNL\n", "protein"))) == {"symbol": [*"MKNL"]}
    with pytest.raises(InputError, match="record a, position 4: '7'"):
        read(">a\nAC\nG7\n", "a.fa")
    with pytest.raises(InputError, match="record b: has a header but no sequence"):
        read(">a\nAC\n>b", "a.fa")


@pytest.mark.parametrize(
    ("text", "options", "values", "lengths"),
    [
        ("ωαγτ ητ γαω", {}, [*"ωαγτητγαω"], [4, 2, 3]),
        ("the cat\nsat, too\n", {}, ["the", "cat", "sat,", "too"], [2, 2]),
        ("the cat", {"tokens": "words"}, ["the", "cat"], [2]),
        ("the cat", {"symbols": ["cat", "the"]}, ["the", "cat"], [2]),
        ("sun\nsun\nfog\nsun\n", {}, ["sun", "sun", "fog", "sun"], None),
        ("H T T", {}, [*"HTT"], [3]),
        ("316 6", {"symbols": "123456"}, [*"3166"], [3, 1]),
        ("1 5.5\nNA -2\n", {}, [1, 5.5, None, -2], None),
        ("flow\n3\n1\n", {}, [3, 1], None),
        ("t\tx\n1\t3\n2\t1\n", {}, [3, 1], None),
    ],
)
def test_plain_text(read, lists, text, options, values, lengths):
    series = select(read(text, "a.txt", **options))
    assert list(lists(series).values()) == [values]
    assert (series.lengths if lengths is None else series.lengths.tolist()) == lengths


@pytest.mark.parametrize(
    ("text", "expected"),
    [(b"x,y\n1,a\n", {"x": [1], "y": ["a"]}), (b"sky\nsun\nsun\n", {"sky": ["sun"] * 2}), (b"4 2", {"value": [4, 2]})],
)
def test_standard_input(monkeypatch, lists, text, expected):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text)))
    assert lists(select(read_table("-"))) == expected


def test_reading_and_writing_load_nothing_heavy(tmp_path):
    (tmp_path / "a.csv").write_text("day,x,y\n31/01/2024,1,a\n01/02/2024,5,a\n")
    script = (
        "import sys; from markova.data import frames, reading, series, writing; frames.is_frame([]);"
        "assert 'duckdb' not in sys.modules; table = reading.read_table('a.csv');"
        "writing.write_appended(table, series.select(table).columns, 'b.csv');"
        "print([name for name in ('pandas', 'pyarrow', 'narwhals', 'numba') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "[]\n"
