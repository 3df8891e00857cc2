"""Chains against exact arithmetic, enumeration and closed forms."""

from fractions import Fraction
from itertools import product
from math import gcd, prod
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as limits
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

import markova
from markova import InputError
from markova.chain import MarkovChain, from_edges

weights = st.integers(1, 6).flatmap(
    lambda n: st.lists(st.lists(st.sampled_from([0, 0, 0, 1, 2, 7]), min_size=n, max_size=n), min_size=n, max_size=n)
)


def chain_of(rows, form=np.array):
    table = np.array(rows, float)
    table += np.diag(table.sum(1) == 0)
    return MarkovChain(form(table / table.sum(1, keepdims=True)))


def floats(array):
    return np.array(array, float)


@limits(max_examples=60)
@given(weights, st.sampled_from([np.array, sparse.csr_array]))
def test_the_answers_are_those_of_exact_arithmetic(rows, form):
    chain = chain_of(rows, form)
    last = chain.n_states - 1
    assert_allclose(chain.stationary_laws(), floats(markova.explain(chain, "stationary_laws").stationary_laws))
    assert_allclose(chain.stationary(last), floats(markova.explain(chain, "stationary", last).stationary))
    assert_allclose(chain.power(5), floats(markova.explain(chain, "power", 5).power))
    hitting, absorption = markova.explain(chain, "hitting_times", 0), markova.explain(chain, "absorption")
    assert_allclose(chain.hitting_times(0), floats(hitting.hitting_times))
    assert_allclose(chain.hitting_probabilities(0), floats(hitting.hitting_probabilities))
    assert_allclose(chain.absorption().probabilities, floats(absorption.probabilities))
    assert_allclose(chain.absorption().steps, floats(absorption.steps))


@limits(max_examples=60)
@given(weights, st.sampled_from([np.array, sparse.csr_array]))
def test_classes_periods_and_limits_follow_from_the_powers(rows, form):
    chain, matrix = chain_of(rows, form), chain_of(rows).transitions
    powers = np.array([np.linalg.matrix_power(matrix, t) > 0 for t in range(20)])
    reach = powers.any(0)
    assert sorted(state for own in chain.classes() for state in own.states) == list(chain.states)
    for own in chain.classes():
        first = own.states[0]
        assert own.states == tuple(np.flatnonzero(reach[first] & reach[:, first]))
        assert own.closed == (reach[first].sum() == len(own.states))
        assert own.period == gcd(*np.flatnonzero(powers[:, first, first]).tolist())
    lazy = np.linalg.matrix_power((matrix + np.eye(len(matrix))) / 2, 2**20)
    assert_allclose(chain.stationary(0), lazy[0], atol=1e-8)
    stopped = np.vstack([np.eye(len(matrix))[0], matrix[1:]])
    assert_allclose(chain.hitting_probabilities(0), np.linalg.matrix_power(stopped, 2**20)[:, 0], atol=1e-8)
    assert_array_equal(np.isfinite(chain.hitting_times(0)), chain.hitting_probabilities(0) > 1 - 1e-9)


def test_steps_add_up_the_paths():
    chain = MarkovChain({"A": {"A": "1/3", "B": "2/3"}, "B": {"A": 0.4, "B": "60%"}})
    paths = [("B", *middle, "A") for middle in product("AB", repeat=3)]
    assert chain.probability("B", "A", steps=4) == pytest.approx(sum(map(chain.path_probability, paths)))
    assert chain.path_probability("ABBA") == pytest.approx(2 / 3 * 0.6 * 0.4)
    assert chain.path_probability("B" * 5001, log=True) == pytest.approx(5000 * np.log(0.6))
    assert_allclose(chain.distribution(10**18, "A"), [3 / 8, 5 / 8])
    assert_array_equal(chain.power(0), np.eye(2))


def test_the_gamblers_ruin():
    chain = from_edges([(k, k + step, p) for k in range(1, 5) for step, p in ((1, "1/3"), (-1, "2/3"))])
    found = chain.absorption()
    rich = found.probabilities[:, found.classes.index((5,))]
    assert_allclose(rich, [(2**k - 1) / 31 for k in chain.states])
    assert_allclose(found.steps, [3 * k - 15 * (2**k - 1) / 31 for k in chain.states], atol=1e-12)
    with pytest.raises(InputError, match="2 closed classes"):
        chain.stationary()


@pytest.mark.parametrize("link", [1e-9, 1e-17, 1e-200])
def test_a_chain_that_nearly_falls_apart_keeps_its_digits(link):
    chain = MarkovChain(
        [[0.5, 0.5, 0, 0], [0.5, 0.5 - link, link, 0], [0, 3 * link, 0.5 - 3 * link, 0.5], [0, 0, 0.5, 0.5]]
    )
    assert_allclose(chain.stationary(), [3 / 8, 3 / 8, 1 / 8, 1 / 8], rtol=1e-14)
    assert chain.hitting_times(2)[1] == pytest.approx(2 / link, rel=1e-14)


def test_rows_printed_to_six_places_are_made_whole():
    chain = MarkovChain(sparse.csr_array(np.full((3, 3), 0.333333)))
    assert markova.explain(chain, "path_probability", [0, 1, 2]).probability == prod([Fraction(1, 3)] * 2)


@pytest.mark.parametrize(("form", "n"), [(np.array, 50), (np.array, 100_003), (sparse.csr_array, 100_003)])
def test_simulated_moves_have_their_probabilities(form, n):
    exact = chain_of([[0, 5, 1, 0, 2], [1, 0, 0, 0, 0], [1, 1, 1, 1, 1], [0, 0, 9, 1, 0], [3, 0, 0, 1, 0]]).transitions
    chain = MarkovChain(form(exact))
    paths = [chain.sample(n, seed, start=2) for seed in range(1 + 20_000 // n)]
    counts = markova.chain.fit(np.concatenate(paths), [n] * len(paths)).counts
    expected = counts.sum(1, keepdims=True) * exact
    assert not counts[exact == 0].any()
    assert stats.chisquare(counts[exact > 0], expected[exact > 0], ddof=4).pvalue > 1e-3
    assert paths[0][0] == 2
    assert_array_equal(paths[0], chain.sample(n, 0, start=2))


def test_a_walk_that_never_forgets_is_mended_to_the_end():
    assert_array_equal(MarkovChain(np.roll(np.eye(7), 1, 1)).sample(70_001, 0, start=3), (np.arange(70_001) + 3) % 7)


def test_an_hmm_has_a_chain(gm):
    assert_allclose(gm.markov_chain.hitting_times(1), [10, 0])
    ending = markova.HMM([1], [[0.75]], [[1]], ["end"], end=[0.25]).markov_chain
    assert ending.states == ("end", "end_")
    assert_allclose(ending.absorption().steps, [4, 0])


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_saving_keeps_every_digit(form, tmp_path):
    chain = MarkovChain(chain_of([[1, 2], [7, 0]], form).transitions, [("a", 1), ("b", 1)], start=[0.25, 0.75], order=2)
    chain.save(tmp_path / "chain.json")
    again = markova.load(tmp_path / "chain.json")
    assert (again.states, again.order, type(again.transitions)) == (chain.states, 2, type(chain.transitions))
    assert not (again.transitions != chain.transitions).sum()
    assert_array_equal(again.start, chain.start)


def test_a_file_of_version_1_opens():
    chain = markova.load(Path(__file__).parent / "saved" / "v1_chain.json")
    assert chain.states == ("A", "B")
    assert_allclose(chain.stationary(), [1 / 3, 2 / 3])


def test_names_stay_text_in_the_diagram():
    assert r'label="\"] -> x"' in str(MarkovChain([[1]], ['"] -> x']).diagram())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: MarkovChain([[0.5, 0.4], [1, 0]]), "row 0: the probabilities sum to 0.9"),
        (lambda _: MarkovChain(np.array([[np.inf, 0], [1, 0]])), "row 0: .* inf"),
        (lambda _: MarkovChain(np.array([[np.nan, 1], [1, 0]])), "row 0: got nan"),
        (lambda _: MarkovChain([[1.5, -0.5], [1, 0]]), "got -0.5"),
        (lambda _: MarkovChain([["half", "half"], [1, 0]]), "got 'half'"),
        (lambda _: MarkovChain([[1, 0]]), "shape"),
        (lambda _: MarkovChain(3), "give a row for each state"),
        (lambda _: from_edges([("a", "b")]), "triples"),
        (lambda chain: chain.probability("A", "C"), "target: 'C' is not one of the states"),
        (lambda chain: chain.probability("A", "B", -1), "steps: got -1"),
        (lambda chain: chain.path_probability("ABC"), "path, entry 2"),
        (lambda chain: chain.hitting_times([]), "targets: is empty"),
        (lambda chain: chain.distribution(1), "start: "),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call(MarkovChain([[0.2, 0.8], [0.4, 0.6]], "AB"))
