"""`markova.fit`: published values, counting, and what it promises at its defaults."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import markova
from markova.data.reading import read_table
from markova.data.series import select

BEST_KNOWN = [
    ("earthquakes.csv", "count", None, 2, -341.87870),
    ("earthquakes.csv", "count", None, 3, -328.52748),
    ("earthquakes.csv", "count", None, 4, -326.28502),
    ("geyser.csv", "waiting", None, 2, -1092.39947),
    ("geyser.csv", "waiting", None, 3, -1050.32625),
    ("speed.csv", "rt", None, 2, -88.73058),
    ("speed.csv", "rt", "series", 2, -84.34171),
    ("hamilton_gnp.csv", "growth", None, 2, -190.31160),
    ("sp500_daily_1990s.csv", "return_pct", None, 2, -3492.98750),
    ("lambda_phage.fa", "symbol", None, 2, -66678.07128),
]


@pytest.mark.parametrize(("file", "column", "by", "states", "best"), BEST_KNOWN)
def test_defaults_reach_the_best_known_likelihood(series, file, column, by, states, best):
    x, family = select(read_table(series / file), [column], by), "poisson" if column == "count" else None
    found = np.array([markova.fit(x, states, family=family, seed=seed).log_likelihood for seed in range(20)])
    assert (np.abs(found - best) < 0.01).sum() >= (15 if states == 4 else 19)


def test_plain_steps_are_the_published_ones(series):
    init = markova.HMM([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], markova.Poisson([10, 30]))
    result = markova.fit(pd.read_csv(series / "earthquakes.csv"), init=init, max_iter=2, tol=0)
    assert_allclose(result.history, [-413.27542, -343.76023, -343.13618], atol=1e-5)


def test_labelled_rows_are_counted_with_additive_smoothing():
    words, tags = list("xyxzy"), list("ABABB")
    plain = markova.fit(words, lengths=[3, 2], labels=tags, smoothing=0).model
    assert_allclose(plain.start, [0.5, 0.5])
    assert_allclose(plain.transitions, [[0, 1], [0.5, 0.5]])
    assert_allclose(plain.emissions.probabilities, [[1, 0, 0], [0, 2 / 3, 1 / 3]])
    smoothed = markova.fit(words, lengths=[3, 2], labels=tags, smoothing=1, end=True).model
    assert smoothed.states == ("A", "B")
    assert_allclose(np.c_[smoothed.transitions, smoothed.end], [[1 / 5, 2 / 5, 2 / 5], [1 / 3, 1 / 3, 1 / 3]])
    assert_allclose(smoothed.emissions.probabilities, [[3 / 5, 1 / 5, 1 / 5], [1 / 6, 3 / 6, 2 / 6]])


def test_labelled_numbers_give_each_groups_moments(two):
    labels = np.where(np.arange(400) // 50 % 2, 1, -1)
    model = markova.fit(two + 1e9 * labels, labels=labels).model
    assert model.states == (-1, 1)
    assert_allclose(model.emissions.variances[:, 0], [two[labels == k].var() for k in (-1, 1)], rtol=1e-6)


def test_a_few_labels_name_the_states_and_are_obeyed(two):
    frame = pd.DataFrame({"value": two, "regime": None})
    frame.loc[[3, 60], "regime"] = "z low", "a high"
    result = markova.fit(frame, labels="regime")
    assert list(result.model.decode(frame).states[[0, 50, 399]]) == ["z low", "a high", "a high"]
    frame.loc[20, "regime"] = "a high"
    assert markova.fit(frame, labels="regime").log_likelihood < result.log_likelihood - 10
    assert markova.fit(frame, 3, labels="regime").model.states == ("a high", "z low", "hidden 1")


def test_bic_chooses_the_number_of_states(two):
    result = markova.fit(two, range(1, 5))
    assert result.model.n_states == 2
    assert [fit.n_parameters for fit in result.candidates] == [2, 7, 14, 23]
    assert result.bic == pytest.approx(7 * np.log(400) + 2 * 600.3437, abs=1e-3)
    assert result.history == markova.fit(two, 2).history


def test_a_seed_repeats_on_any_number_of_threads(monkeypatch, gm):
    x, histories = gm.sample(70_000, seed=0).observations, []
    for threads in "1", "3":
        monkeypatch.setenv("MARKOVA_THREADS", threads)
        histories.append(markova.fit(x, 3, seed=5, max_iter=12).history)
    assert histories[0] == histories[1]


def test_a_proper_optimum_beats_a_state_on_one_outlier(two):
    result = markova.fit(np.r_[two, 100], 2)
    assert not result.collapsed
    assert (result.model.decode(two).states == np.arange(400) // 50 % 2).mean() > 0.98
    assert "A likelier fit was set aside" in result.notes[-1]


@pytest.mark.parametrize("seed", range(3))
def test_a_proper_optimum_beats_a_state_on_a_rounded_value(series, seed):
    durations = pd.read_csv(series / "geyser.csv")["duration"]  # 53 of 299 were recorded as exactly 4
    fits = markova.fit(durations, range(3, 5), seed=seed).candidates
    assert not fits[1].collapsed
    assert fits[1].log_likelihood > fits[0].log_likelihood


def test_a_value_that_fills_much_of_the_data_is_a_state(two):
    regimes = np.arange(400) // 50 % 2
    result = markova.fit(two * regimes, range(1, 4))
    assert_array_equal(result.model.decode(two * regimes).states, regimes)


@pytest.mark.parametrize("n_states", [8, 16])
def test_many_states_are_found_without_tuning(n_states):
    random = np.random.default_rng(n_states)
    transitions = 0.9 * np.eye(n_states) + 0.1 * random.dirichlet(np.ones(n_states), n_states)
    emissions = markova.Gaussian(random.normal(size=(n_states, 3)) * 3, random.uniform(0.3, 2, (n_states, 3)))
    truth = markova.HMM(np.full(n_states, 1 / n_states), transitions, emissions)
    x = truth.sample(6000, seed=0).observations
    assert markova.fit(x, n_states, covariance="diag").log_likelihood > markova.fit(x, init=truth).log_likelihood - 10


def test_a_symbol_seen_once_in_large_data_stays_possible():
    x = np.tile(np.repeat([0, 1], 50), 2000)
    x[700] = 2
    result = markova.fit(x, 2, family="categorical")
    assert result.unregularized_model.log_likelihood(x) == pytest.approx(result.log_likelihood)


@pytest.mark.parametrize("as_matrix", [np.array, sparse.csr_array])
def test_zeros_survive_smoothing_and_do_not_count_as_parameters(two, as_matrix):
    banded = as_matrix([[0.9, 0.1, 0], [0.1, 0.8, 0.1], [0, 0.1, 0.9]])
    model = markova.HMM([1, 0, 0], banded, markova.Gaussian([0, 2, 5], 1))
    dense = markova.fit(
        two, init=markova.HMM(model.start, sparse.csr_array(banded).toarray(), model.emissions), smoothing=1
    )
    for init in model, {"start": [1, 0, 0], "transitions": banded}:
        result = markova.fit(two, 3, init=init, smoothing=1)
        assert_array_equal(sparse.csr_array(result.model.transitions).toarray() == 0, [[0, 0, 1], [0, 0, 0], [1, 0, 0]])
        assert result.n_parameters == 4 + 6
    assert markova.fit(two, init=model, smoothing=1).log_likelihood == pytest.approx(dense.log_likelihood)


def test_free_entries_share_what_fixed_ones_leave(two):
    model = markova.HMM([1, 0, 0], np.full((3, 3), 1 / 3), markova.Gaussian([0, 2, 5], 1))
    fitted = markova.fit(two, init=model, fixed={"transitions": np.eye(3, k=1, dtype=bool)}).model
    assert fitted.transitions[0, 1] == fitted.transitions[1, 2] == 1 / 3
    assert fitted.transitions[0, 0] > 0.6


def test_a_frame_gets_a_family_for_each_column_and_is_remembered(two):
    frame = pd.DataFrame({"year": np.arange(1600, 2000), "id": np.arange(400) // 200, "value": two})
    frame["kind"], frame["n"] = np.where(two > 2.5, "up", "down"), (two > 2.5) * 4 + np.arange(400) % 2
    result = markova.fit(frame, 2, by="id", family={"n": "poisson"}, columns=["value", "kind", "n"])
    assert [part.family for part in result.model.emissions.parts] == ["gaussian", "categorical", "poisson"]
    assert result.unregularized_model.log_likelihood(frame[frame.columns[::-1]]) == pytest.approx(result.log_likelihood)
    assert markova.fit(frame, 2, by="id").model.columns == ("value", "kind", "n")


def test_transitions_are_learned_from_precomputed_log_likelihoods(two, gm):
    logs = -0.5 * (two[:, None] - [0, 5]) ** 2 - np.log(2 * np.pi) / 2
    result, expected = markova.fit(logs, 2, family="precomputed"), markova.fit(two, init=gm, fixed="emissions")
    assert (result.log_likelihood, result.n_parameters) == pytest.approx((expected.log_likelihood, 3))


@pytest.mark.parametrize("x", [[1.0], [2.0] * 50, [0.0, 1.0], [np.nan, 3, np.nan, 4, 4], [0] * 99 + [1]])
@pytest.mark.parametrize("family", ["gaussian", "poisson", "categorical"])
def test_degenerate_data_still_gives_a_valid_model(x, family):
    result = markova.fit(x, min(len(x), 3), family=family)
    assert result.unregularized_model.log_likelihood(x) == pytest.approx(result.log_likelihood, abs=1e-9)
    assert result.model.log_likelihood(x) > result.log_likelihood - 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "states: give the number"),
        ({"states": 0}, "states: got 0"),
        ({"states": 2.5}, "states: got 2.5"),
        ({"states": range(1, 10**12)}, "the 400 rows of x"),
        ({"states": 2, "family": "normal"}, "family: got 'normal'"),
        ({"states": 2, "family": "poisson"}, "row 0: got 0.12573; give a count"),
        ({"states": 2, "covariance": "round"}, "covariance: got 'round'"),
        ({"states": 2, "fixed": "means"}, "fixed: needs init"),
        ({"states": 2, "init": {"mean": 1}}, "init: 'mean' is not among"),
        ({"states": 2, "init": {"means": [1, 2, 3]}}, "means: got shape (3,)"),
        ({"states": 2, "init": {"covariances": [1, -2]}}, "covariances, row 1"),
        ({"states": 2, "weights": [1, 2]}, "one for each of the 1 sequences"),
        ({"states": 2, "tol": -1}, "tol: got -1"),
        ({"states": 2, "seed": "x"}, "seed: got 'x'"),
        ({"labels": ["a"]}, "labels: got 1 rows"),
        ({"states": ["a", "b"], "labels": ["c"] * 400}, "row 0: the label 'c' is not one of"),
    ],
)
def test_bad_arguments_are_named(two, arguments, message):
    with pytest.raises(markova.InputError, match=re.escape(message)):
        markova.fit(two, **arguments)


def sticky(emissions, stay=0.9):
    n = emissions.n_states
    return markova.HMM(np.full(n, 1 / n), np.where(np.eye(n), stay, (1 - stay) / (n - 1)), emissions)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "truth",
    [
        sticky(markova.Gaussian([0, 10, 2000], [1, 1, 200**2])),
        sticky(markova.Gaussian([0, 10, 60, 2000], [1, 1, 9, 200**2])),
        sticky(markova.Gaussian([0, 0], [1, 1e-8])),
        sticky(markova.Categorical(np.random.default_rng(0).dirichlet(np.ones(20), 2)), 0.05),
        sticky(markova.Categorical(np.random.default_rng(0).dirichlet(np.ones(20), 2)), 0.2),
    ],
    ids=["one wide state", "four scales", "a quiet state", "alternating", "restless"],
)
def test_awkward_states_are_found(truth, seed):
    x = truth.sample(3000, seed=2).observations
    result = markova.fit(x, truth.n_states, family=truth.emissions.family, seed=seed)
    assert result.log_likelihood > markova.fit(x, init=truth).log_likelihood - 1
    assert not result.collapsed


@pytest.mark.parametrize(("rows", "value"), [(200, -999), (slice(150, 200), -20)])
def test_bic_keeps_a_collapsed_state_that_earns_its_place(two, rows, value):
    two[rows] = value
    result = markova.fit(two, range(1, 5))
    assert_allclose(result.model.emissions.means[:, 0], [value, 0, 5], atol=0.2)
    assert result.collapsed == (0,)


def test_bic_is_not_swayed_by_a_spike(series):
    assert not markova.fit(pd.read_csv(series / "geyser.csv")["duration"], range(2, 6)).collapsed


@pytest.mark.parametrize("extra", [np.random.default_rng(1).integers(2, size=400), np.tile([0.3, 0.1 + 0.2], 200)])
def test_a_flag_or_rounding_noise_does_not_take_over(two, extra):
    x = np.c_[two, extra]
    assert (markova.fit(x, 2).model.decode(x).states == np.arange(400) // 50 % 2).mean() > 0.99


def test_a_slowly_sampled_column_with_an_outlier_keeps_its_scale(two):
    two[::2], two[201] = np.nan, 9999
    assert_allclose(markova.fit(two, 3).model.emissions.variances[:2, 0], 1, atol=0.3)


@pytest.mark.parametrize("fill", [1e9, 1e20, 9.97e36])
def test_a_fill_value_in_several_columns_gives_a_valid_model(two, fill):
    x = np.c_[two, np.random.default_rng(1).normal(size=400)]
    x[7] = fill
    assert np.isfinite(markova.fit(x, 3).model.log_likelihood(x))
    assert np.isfinite(markova.hmm.VariationalGaussianHMM(2, random_state=0).fit(x).score(x))


def test_the_few_rows_that_say_something_are_found_in_large_data():
    x = np.random.default_rng(0).normal(size=200_000) + 4 * (np.arange(200_000) // 100 % 2)
    labels = np.full(len(x), None)
    labels[600:700], labels[700:800] = "low", "high"
    assert_allclose(markova.fit(x, labels=labels).model.emissions.means[:, 0], [4, 0], atol=0.05)
    x[:600] = x[1400:] = np.nan
    assert_allclose(markova.fit(x, 2).model.emissions.means[:, 0], [0, 4], atol=0.2)


def test_a_prior_is_imaginary_observations_by_state():
    counts, labels = [[1, 1.5], [3, 2.5], [10, 0.5]], "aab"
    prior = {"0.rates": markova.Prior([8, 0], [2, 1])}
    model = markova.fit(counts, labels=labels, family=["poisson", "gaussian"], priors=prior).model
    assert_allclose(model.emissions.parameters["0.rates"], [[3], [5]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"priors": {"mean": markova.Prior(1, 1)}}, "priors: got 'mean'"),
        ({"priors": {"means": markova.Prior([1, 2, 3], 1)}}, "priors, means: got shape (3,)"),
        ({"priors": {"transitions": markova.Prior(np.nan)}}, "priors, transitions: got nan"),
        ({"priors": {"covariances": markova.Prior(-5)}}, "give a total from 0 up"),
        ({"init": {"start": [0.5, 0.5]}, "fixed": "transitions"}, "init gives no value for 'transitions'"),
        ({"columns": [0]}, "columns: needs x to be a data frame"),
    ],
)
def test_bad_knowledge_is_refused(two, arguments, message):
    with pytest.raises(markova.InputError, match=re.escape(message)):
        markova.fit(two, 2, **arguments)
