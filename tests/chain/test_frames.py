"""A data frame's labels name the states, whatever their type."""

import io

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from markova import InputError, chain, explain
from markova.chain import MarkovChain

ROWS, SWAPPED = [[0.2, 0.8], [0.4, 0.6]], [[0.8, 0.2], [0.6, 0.4]]


@pytest.mark.parametrize(
    ("frame", "states"),
    [
        (pd.DataFrame(ROWS), (0, 1)),
        (pd.DataFrame(SWAPPED, columns=[1, 0]), (0, 1)),
        (pd.DataFrame(SWAPPED, [1, 2], [2, 1]), (1, 2)),
        (pd.DataFrame(SWAPPED, ["a", "b"], ["b", "a"]), ("a", "b")),
        (pd.DataFrame(ROWS, columns=["a", "b"]), ("a", "b")),
        (pd.DataFrame(ROWS, [5, 7]), (5, 7)),
        (pd.read_csv(io.StringIO(",2,1\n1,0.8,0.2\n2,0.6,0.4"), index_col=0), (1, 2)),
    ],
)
def test_rows_and_columns_go_by_their_labels(frame, states):
    model = MarkovChain(frame)
    assert model.states == states
    assert_allclose(model.transitions, ROWS)


def test_a_cross_table_of_numbered_states():
    model = MarkovChain(pd.crosstab(pd.Series([1, 2, 2, 3]), pd.Series([2, 2, 3, 3]), normalize="index"))
    assert_allclose(model.hitting_times(pd.Series([3])), [3, 2, 0])
    assert_allclose(model.distribution(1, pd.Series({2: 0.5, 1: 0.5})), [0, 0.75, 0.25])
    assert_allclose(model.distribution(1, (0.5, 0.5, 0)), [0, 0.75, 0.25])


def test_edges_in_a_frame():
    edges = pd.DataFrame({"from": [1, 1, 2], "to": [1, 2, 1], "count": [1, 3, 0.5]})
    assert chain.from_edges(edges, counts=True).probability(1, 2) == 0.75


def test_bad_input_is_named():
    with pytest.raises(InputError, match="'c' is not among 'a', 'b'"):
        MarkovChain(pd.DataFrame(ROWS, ["a", "b"], ["a", "c"]))
    with pytest.raises(InputError, match="give a list of states"):
        explain(MarkovChain(ROWS), "path_probability", 5)
