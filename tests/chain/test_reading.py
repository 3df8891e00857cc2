import pytest
from numpy.testing import assert_allclose

from markova import InputError, chain


def read(text, tmp_path, **options):
    (tmp_path / "chain.csv").write_bytes(text.encode())
    return chain.read(tmp_path / "chain.csv", **options)


@pytest.mark.parametrize(
    ("text", "states"),
    [
        ("from,A,B\nA,0.2,0.8\nB,0.4,0.6\n", "AB"),
        (",B,A\nA,4/5,1/5\nB,3/5,2/5", "AB"),
        ("\ufeffMy chain;;\r\n\r\nFROM;to a;to b\r\nA;0,2;0,8\r\n;;\r\nB;0,4;0,6\r\n", "AB"),
        (",1,2\n1,20%,80%\n2,40%,60%\n", "12"),
        ("A,B\n0.2,0.8\n0.4,0.6\n", "AB"),
        ("A,0.2,0.8\nB,0.4,0.6\n", "AB"),
        ("to B,to A,from\n0.8,0.2,A\n0.6,0.4,B\n", "AB"),
        ("A,,B\n0.2,A,0.8\n0.4,B,0.6\n", "AB"),
        ("1,2,state\n0.2,0.8,1\n0.4,0.6,2\n", "12"),
        ("0.2,0.8,A\n0.4,0.6,B\n", "AB"),
        (",state,A,B\n0,A,0.2,0.8\n1,B,0.4,0.6\n", "AB"),
        ("1/5 4/5\n2/5 3/5\n", (0, 1)),
        ("from,to,probability\nA,A,1/5\nA,B,0.8\nB,A,0.4\nB,B,0.6\n", "AB"),
        ("Count\tTarget\tSource\n1\tA\tA\n4\tB\tA\n2\tA\tB\n3\tB\tB\n", "AB"),
        ("A,A,1/5\nA,B,4/5\nB,A,2/5\nB,B,3/5\n", "AB"),
        ("1,1,0.2\n1,2,0.8\n2,1,0.4\n2,2,0.6\n", "12"),
        ("from,to,p\n1.0,1,0.2\n1.0,2,0.8\n2.0,1,0.4\n2.0,2,0.6\n", "12"),
        ("from,to\nA,A\n" + "A,B\n" * 4 + "B,A\n" * 2 + "B,B\n" * 3, "AB"),
    ],
)
def test_the_ways_that_people_write_one_chain(text, states, tmp_path):
    found = read(text, tmp_path)
    assert found.states == tuple(states)
    assert_allclose(found.transitions, [[0.2, 0.8], [0.4, 0.6]])


def test_counts_are_divided_only_on_request(tmp_path):
    assert read("1,4\n2,3\n", tmp_path, counts=True).probability(0, 1) == 0.8
    with pytest.raises(InputError, match="give --counts"):
        read("1,4\n2,3\n", tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (",A,B\nA,0.2,0.4\nB,0.8,0.6\n", "the columns sum to 1"),
        (",A,C\nA,0.2,0.8\nB,0.4,0.6\n", "the columns are 'A', 'C'"),
        (",A,B\nA,0.2,0.8\nB,0.4,O.6\n", "line 3: got 'O.6'"),
        (",A,B\nA,0.2,0.8\nB,0.4\n", "line 3: expected 3 cells"),
        ("0.2,0.8\n0.4,0.6\n0.5,0.5\n", "square"),
        ("0.2,0.8,0\n0.4,0.6,0\n", "square"),
        ("from,to,p\nA,B,1\nB,A,-1\n", "line 3: got '-1'"),
        ("from,to,p\nA,B,1\n,A,1\n", "line 3: a state is missing"),
    ],
)
def test_a_fault_is_named(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(text, tmp_path)


def test_names_that_differ_in_case_or_in_how_an_accent_is_typed(tmp_path):
    found = read(",0,1,End\n0,0,1,0\n1,0,0,1\nend,0,0,1\n", tmp_path)
    assert found.transitions.tolist() == [[0, 1, 0], [0, 0, 1], [0, 0, 1]]
    assert (
        read("from,to,probability\ncafe\u0301,home,1\nhome,home,1\n", tmp_path).probability("cafe\u0301", "home") == 1
    )
