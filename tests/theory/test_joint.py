from collections import Counter
from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from markova import InputError
from markova.theory import JointTable, read_joint

counts = st.lists(st.integers(0, 3), min_size=12, max_size=12).filter(any).map(lambda n: np.reshape(n, (2, 3, 2)))


def table_of(array):
    return JointTable.from_counts("ABC", dict(np.ndenumerate(array)))


@given(counts)
def test_sums_and_verdicts_are_those_of_the_counts(array):
    joint = table_of(array)
    for a, c in product(range(2), range(2)):
        assert joint.marginal("A")[a] == Fraction(int(array[a].sum()), int(array.sum()))
        if total := int(array[..., c].sum()):
            assert joint.probability({"A": a}, {"C": c}) == Fraction(int(array[a, :, c].sum()), total)
            assert joint.conditional("A", "C")[a, c] == joint.conditional("A", {"C": c})[a]
    assert bool(joint.independence("A", "B")) == (np.linalg.matrix_rank(array.sum(2)) == 1)
    assert bool(joint.independence("A", ["B", "C"])) == (np.linalg.matrix_rank(array.reshape(2, 6)) == 1)
    assert bool(joint.independence("A", "B", "C")) == (max(np.linalg.matrix_rank(array.T)) == 1)


def test_no_gap_is_too_small():
    array = np.einsum("ac,bc->abc", [[1, 2], [3, 5]], [[7, 1], [2, 2], [1, 9]]) * 10**16
    assert table_of(array).independence("A", "B", given="C")
    array[1, 2, 1] += 1
    result = table_of(array).independence("A", "B", given="C")
    assert result.breaking.given == (1,)
    assert result.breaking.together != result.breaking.product
    assert table_of(array).independence("A", "B", given={"C": 0})


@pytest.mark.parametrize(
    "text",
    [
        "A,B,probability\n0,x,0.1\n1,x,0.3\n1,y,0.6\n",
        "A table\n\nP(A,B);A;B\n1/10;0;x\n0,3;1;x\n60%;1;y\n",
        "A\tB\tCount\n0\tx\t2\n1\tx\t6\n1\ty\t5\n1\ty\t7\n",
        "A,B,share\n0,x,0.1\n1,x,0.3\n1,y,0.6\n",
        "A,B\n0,x\n" + "1,x\n" * 3 + "1,y\n" * 6,
    ],
)
def test_the_ways_that_people_write_one_table(text, tmp_path):
    (tmp_path / "joint.csv").write_text(text)
    rows = Counter({("0", "x"): 1, ("1", "x"): 3, ("1", "y"): 6})
    assert read_joint(tmp_path / "joint.csv").cells == JointTable.from_counts("AB", rows).cells


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: JointTable("A", {0: 0.5, 1: 0.4}), "sum to 0.9"),
        (lambda _: JointTable("A", {0: 1.5, 1: -0.5}), "got -0.5"),
        (lambda _: JointTable("AB", {0: 1}), "a value for each of A, B"),
        (lambda joint: joint.marginal("D"), "got 'D'"),
        (lambda joint: joint.independence("A", "B", "A"), "'A' appears more than once"),
        (lambda joint: joint.conditional("A", {"B": 1}), "B=1 has probability zero"),
        (lambda joint: joint.conditional("A", {"B": 2}), "B: has no value 2"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call(JointTable("AB", {(0, 0): "1/3", (1, 0): 2 / 3, (1, 1): 0}))


@pytest.mark.parametrize("text", ["A,B,people\nm,y,10\nm,n,21\nf,y,5\nf,n,10", "A,B,n\nm,y,1\nm,n,1\nf,y,0\nf,n,1"])
def test_a_column_that_may_be_counts_is_not_guessed_at(text, tmp_path):
    (path := tmp_path / "joint.csv").write_text(text)
    with pytest.raises(InputError, match="may hold counts or be a variable"):
        read_joint(path)
    assert not read_joint(path, weights=text.split()[0][4:]).independence("A", "B", given=None)
    assert len(read_joint(path, weights="none").variables) == 3


def test_a_frames_counts_and_bad_events():
    joint = JointTable.from_counts(["a", "b"], pd.DataFrame({"a": [1, 1, 2], "b": [1, 2, 2]}).value_counts())
    assert joint.probability({"b": 2}, given={"a": 1}) * 2 == 1
    for event, message in ("a", "give a mapping"), ({"a": [1, 2]}, "has no value"):
        with pytest.raises(InputError, match=message):
            joint.probability(event)


@pytest.mark.parametrize(
    ("text", "variables"),
    [
        ("A\\B,y,n\n0,1,\n1,3,6\n", "AB"),
        ("A / B;y;n;Total\n0;0,1;0;0,1\n1;0,3;0,6;0,9\nTotal;0,4;0,6;1\n", "AB"),
        (",B=y,B=n,sum\nA=0,1/10,0,1/10\nA=1,3/10,3/5,9/10\n", "AB"),
        ("A,y,n\n0,10%,0\n1,30%,60%\n", ("A", "column")),
        (",y,n,All\n0,1,0,1\n1,3,6,9\nAll,4,6,10\n", ("row", "column")),
        ("A\\B,y,n,Grand Total\n0,1,0,1\n1,3,6,9\nColumn total,4,6,10\n", "AB"),
        ("A\\B,Total,y,n\nAll,10,4,6\n0,1,1,0\n1,9,3,6\n", "AB"),
    ],
)
def test_a_two_way_table_is_read(text, variables, tmp_path):
    (path := tmp_path / "joint.csv").write_text(text)
    joint = read_joint(path)
    assert joint.variables == tuple(variables)
    assert {key: 10 * p for key, p in joint.cells.items()} == {("0", "y"): 1, ("1", "y"): 3, ("1", "n"): 6}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A,yes,no\nm,10,21\nf,5,10\n", "name both variables in its corner"),
        ("A\\B,0,1\n0,0.5,0.5\n1,0.2,0.8\n", "sum to 2"),
        ("A,0,1\n0,1,2\n1,3,x\n", "line 3: got 'x'"),
        ("A,0,0\n0,1,2\n1,3,4\n", "'0' appears more than once"),
        ("Yes/No,B,n\ny,0,3\nn,1,4\n", "or be two-way"),
        (",A,B\n0,0,1\n1,1,1\n2,0,0\n", "drop an index"),
    ],
)
def test_a_fault_in_a_two_way_table_is_named(text, message, tmp_path):
    (path := tmp_path / "joint.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_joint(path)


@pytest.mark.parametrize(
    "text",
    ["X,Y,p\n1,-1,1/3\n2,0,1/3\n3,1,1/3\n", "A,B,p\na,0,.5\nb,0,.5\n", "Pass/Fail,Sex,p\npass,m,.5\nfail,f,.5\n"],
)
def test_a_row_for_each_combination_is_not_taken_for_two_way(text, tmp_path):
    (path := tmp_path / "joint.csv").write_text(text)
    assert read_joint(path).variables == tuple(text.split(",")[:2])
