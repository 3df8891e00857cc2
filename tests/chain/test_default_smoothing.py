"""The default fit gives new data a probability, and keeps the absorbing states that the data supports."""

import tracemalloc
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx

import markova
from markova import InputError, chain
from markova.chain import MarkovChain, default_smoothing

JOURNEY = MarkovChain(
    {
        "ad": {"ad": 0.2, "mail": 0.4, "conversion": 0.1, "null": 0.3},
        "mail": {"ad": 0.4, "conversion": 0.3, "null": 0.3},
        "conversion": {"conversion": 1},
        "null": {"null": 1},
    }
)


def fit_sequences(sequences, **options):
    return chain.fit([symbol for sequence in sequences for symbol in sequence], list(map(len, sequences)), **options)


def sample_journeys(count, row_count=None):
    """Return paths that end at their outcome, or else panels of `row_count` rows."""
    paths = [JOURNEY.sample(row_count or 60, seed, start="ad").tolist() for seed in range(count)]
    return paths if row_count else [path[: path.index(path[-1]) + 1] for path in paths]


def sample_uniform(row_count, seed=0):
    return np.random.default_rng(seed).integers(3, size=row_count).tolist()


@pytest.fixture(params=["dense", "implicit"])
def representation(request, monkeypatch):
    if request.param == "implicit":
        monkeypatch.setattr(default_smoothing, "MOST_DENSE", 0)
    return request.param


def test_only_rows_with_an_unseen_transition_change():
    default, exact = (chain.fit("aabacbcba", smoothing=smoothing) for smoothing in (None, 0))
    assert_array_equal(default.model.transitions[0], exact.model.transitions[0])
    floor = 0.01 / 2.03
    assert_allclose(default.model.transitions[2], [floor, 1 - 2 * floor, floor])
    assert_allclose(default.model.start, [2 / 3, 1 / 6, 1 / 6])
    assert default.standard_errors[2, 0] == approx((floor * (1 - floor) / 2) ** 0.5)
    assert exact.model.transitions[2].tolist() == [0, 1, 0]
    assert_array_equal(default.counts, exact.counts)


@given(
    st.lists(st.lists(st.sampled_from([*"aabbc", None]), min_size=1, max_size=8), max_size=3),
    st.integers(1, 3),
    st.sampled_from([None, "restart"]),
)
def test_every_path_is_possible_and_the_criteria_are_those_of_the_maximum(sequences, order, unleft):
    options = {"order": order, "states": "abcd", "unleft": unleft}
    default, exact = (fit_sequences([list("abcab"), *sequences], smoothing=value, **options) for value in (None, 0))
    assert (default.log_likelihood, default.aic, default.bic) == (exact.log_likelihood, exact.aic, exact.bic)
    assert default.n_observations == exact.n_observations
    assert default.model.start.min() > 0
    assert_allclose(default.model.transitions.sum(1), 1)
    assert min(map(default.model.path_probability, product("abcd", repeat=order + 1))) > 0


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize("unleft", [None, "stay"])
def test_the_implicit_floor_equals_the_stored_floor(monkeypatch, order, unleft):
    options = {"order": order, "states": [*JOURNEY.states, "unseen"], "unleft": unleft}
    stored = fit_sequences(sample_journeys(40), **options).model
    monkeypatch.setattr(default_smoothing, "MOST_DENSE", 0)
    implicit = fit_sequences(sample_journeys(40), **options).model
    paths = list(product(options["states"], repeat=order + 1))
    assert list(map(implicit.path_probability, paths)) == approx(list(map(stored.path_probability, paths)))


@pytest.mark.parametrize(("symbol_count", "order"), [(20_000, 1), (300, 3)])
def test_a_large_chain_scores_new_data_in_little_memory(tmp_path, symbol_count, order):
    training, new = np.random.default_rng(0).integers(symbol_count, size=(2, 30_000))
    tracemalloc.start()
    model = chain.fit(training, [30] * 1000, order=order, states=range(symbol_count)).model
    score = model.path_probability(new, log=True)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 100e6
    assert score / len(new) > -np.log(symbol_count) - 2
    assert_allclose(model.transitions.sum(1), 1)
    model.save(tmp_path / "chain.json")
    assert markova.load(tmp_path / "chain.json").path_probability(new, log=True) == score
    with pytest.raises(InputError, match="path, entry 1: -5 is not one of"):
        model.path_probability([0, -5, 1, 2])


RARE_STATE_CASES = {
    "last row": lambda x, y: [[*x, 3], y],
    "last two rows": lambda x, y: [[*x, 3, 3], y],
    "last three rows": lambda x, y: [[*x, 3, 3, 3], y],
    "last rows of the only sequence": lambda x, y: [[*x, *y, 3, 3, 3]],
    "last row of two sequences": lambda x, y: [[*x, 3], [*y, 3]],
    "before a missing value": lambda x, y: [[*x, 3, None, *y], y],
    "before many missing values": lambda x, y: [[*x, 3, None, *y, 3, None] * 5 + x],
    "first row": lambda x, y: [[3, *x], y],
    "first row before a missing value": lambda x, y: [[3, None, *x, *y]],
    "a sequence of one row": lambda x, y: [[3], x, y],
    "two states": lambda x, y: [[*x, 3], [*y, 4]],
    "a cycle of two states": lambda x, y: [[*x, 3, 4, 3, 4], y],
    "never seen": lambda x, y: [x, y],
}


@pytest.mark.parametrize("case", RARE_STATE_CASES)
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.usefixtures("representation")
def test_a_rare_state_has_a_small_stationary_probability(case, order):
    sequences = RARE_STATE_CASES[case](sample_uniform(500), sample_uniform(500, seed=1))
    model = fit_sequences(sequences, order=order, states=range(5)).model
    last_symbols = np.array(model.states).reshape(model.n_states, -1)[:, -1]
    assert model.stationary()[last_symbols >= 3].sum() < 0.01
    assert model.path_probability([3, 3, 0, 4, 4, 1]) > 0


@pytest.mark.parametrize("row_count", [None, 4, 12])
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.usefixtures("representation")
def test_outcomes_of_many_sequences_stay_absorbing(row_count, order):
    sequences = sample_journeys(300, row_count)
    default, exact = (fit_sequences(sequences, order=order, smoothing=smoothing) for smoothing in (None, 0))
    source = "ad" if order == 1 else ("ad", "mail")
    actual, expected = default.model.absorption(), exact.model.absorption()
    actual_row, expected_row = default.model.index(source), exact.model.index(source)

    def sum_conversions(absorption, row):
        return absorption.probabilities[row] @ ["conversion" in np.ravel(states)[-1] for states in absorption.classes]

    assert sum_conversions(actual, actual_row) == approx(sum_conversions(expected, expected_row), abs=2e-3)
    assert actual.steps[actual_row] == approx(expected.steps[expected_row], rel=2e-3)
    assert "'conversion', 'null' was seen, so it is taken as absorbing" in default.notes[0]
    assert default.model.path_probability(["mail", "mail", "mail", "null", "null", "null"]) > 0
    assert default.model.path_probability(["ad", "null", "ad"]) == 0


def test_a_rare_outcome_is_absorbing_if_every_sequence_ends_in_an_outcome():
    model = fit_sequences(["abn", "aban", "ban", "abbn", "abc"]).model
    assert model.absorption().classes == (("c",), ("n",))


def test_an_outcome_with_a_low_hazard_is_absorbing():
    is_dead = np.arange(10) >= np.random.default_rng(0).geometric(0.01, (1000, 1))
    assert fit_sequences(np.where(is_dead, "dead", "alive").tolist()).model.absorption().classes == (("dead",),)


def test_trailing_missing_values_do_not_hide_an_outcome():
    model = fit_sequences([[*path, None, None] for path in sample_journeys(50)]).model
    assert model.absorption().classes == (("conversion",), ("null",))


def test_an_absorbing_class_may_have_several_states():
    model = fit_sequences(["abaxyxxyy"] * 10 + ["aabz"] * 30).model
    assert model.absorption().classes == (("x", "y"), ("z",))
    assert fit_sequences(["saabab"] * 30).model.path_probability("as") > 0


@pytest.mark.usefixtures("representation")
def test_absorption_without_an_absorbing_state_names_the_remedy(tmp_path):
    result = fit_sequences(["abc", "abd"])
    assert "smoothing=0" in result.notes[0]
    result.model.save(tmp_path / "chain.json")
    for model in result.model, markova.load(tmp_path / "chain.json"):
        with pytest.raises(InputError, match=r"no absorbing states.*smoothing=0"):
            model.absorption()
    assert fit_sequences(["abc", "abd"], unleft="stay").model.absorption().classes == (("c",), ("d",))
    assert chain.fit("ababcc", unleft="stay").model.probability("c", "c") == 1


@pytest.mark.parametrize("order", [1, 2])
def test_worked_steps_show_the_unsmoothed_fractions(order):
    default, exact = (markova.explain(chain.fit("abcdeabd", order=order, smoothing=value)) for value in (None, 0))
    assert default.transitions.tolist() == exact.transitions.tolist()
    assert str(default).startswith(str(exact).rstrip())
    assert "smoothing=0" in str(default)
