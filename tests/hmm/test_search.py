"""The search does not stop at a wrong answer: rare regimes, saddle points, floors and the form of the covariance."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy import sparse

import markova


def simulate_regimes(row_count, rare_lengths, seed):
    """Return two common states, and one visit to a further state for each of `rare_lengths`."""
    random = np.random.default_rng(seed)
    states = np.cumsum(random.random(row_count) < 0.002) % 2
    for state, length in enumerate(rare_lengths, 2):
        first_row = random.integers(row_count - length)
        states[first_row : first_row + length] = state
    return states, random


@pytest.mark.parametrize("row_count", [60_000, 300_000])
@pytest.mark.parametrize(("family", "means"), [("gaussian", [0, 4, 12]), ("poisson", [2, 90, 25])])
def test_a_rare_regime_is_found(family, means, row_count):
    states, random = simulate_regimes(row_count, [100], seed=1)
    x = (random.normal if family == "gaussian" else random.poisson)(np.array(means)[states])
    fitted_means = next(iter(markova.fit(x, 3, family=family).model.emissions.parameters.values()))
    assert_allclose(fitted_means[:, 0], sorted(means), rtol=0.1, atol=0.1)


def test_rare_regimes_are_found_in_partitions_as_in_memory(tmp_path):
    states, random = simulate_regimes(300_000, [200, 150], seed=3)
    x = random.normal(np.array([0, 4, 12, -9])[states]) * 1e-6
    x[random.random(len(x)) < 0.1] = np.nan
    for index, values in enumerate(np.split(x, [70_001, 70_030, 210_500])):
        pd.DataFrame({"value": values}).to_parquet(tmp_path / f"{index}.parquet")
    in_memory, partitioned = (markova.fit(data, 4, starts=4, max_iter=60) for data in (x, markova.Dataset(tmp_path)))
    assert_allclose(in_memory.model.emissions.means[:, 0] * 1e6, [-9, 0, 4, 12], atol=0.3)
    assert_allclose(partitioned.history, in_memory.history, rtol=1e-10)


def test_states_with_equal_fixed_emissions_are_told_apart_by_their_transitions():
    transitions = [[0.995, 0.005, 0], [0.02, 0.88, 0.1], [0, 0.05, 0.95]]
    truth = markova.HMM([1, 0, 0], transitions, markova.Gaussian([0, 0, 1], [0.16] * 3))
    x = truth.sample(10_000, seed=1).observations
    fit = markova.fit(x, 3, init={"means": [0, 0, 1]}, fixed="means")
    assert fit.log_likelihood > truth.log_likelihood(x)
    assert_array_equal(fit.model.emissions.means[:, 0], [0, 0, 1])


@pytest.mark.parametrize(
    ("emissions", "identical"),
    [
        (markova.Gaussian([0, 4, 8], 1), markova.Gaussian([4, 4, 4], 9)),
        (markova.Gaussian([0, 4, 8], 1), markova.Gaussian([0, 6, 6], 4)),
        (markova.Gaussian([0, 4, 8], 1), markova.Gaussian([4, 4 + 1e-7, 4 - 1e-7], 9)),
        (markova.Poisson([1, 8, 20]), markova.Poisson([5, 5, 5])),
        (markova.Categorical(0.1 + 0.7 * np.eye(3)), markova.Categorical(np.full((3, 3), 1 / 3))),
    ],
)
@pytest.mark.parametrize("as_matrix", [np.array, sparse.csr_array])
def test_identical_initial_states_are_separated(emissions, identical, as_matrix):
    uniform = np.full((3, 3), 1 / 3)
    truth = markova.HMM(uniform[0], 0.02 + 0.94 * np.eye(3), emissions)
    x = truth.sample(1000, seed=0).observations
    init = markova.HMM(uniform[0], as_matrix(uniform), identical)
    assert markova.fit(x, init=init).log_likelihood > truth.log_likelihood(x)
    parameters = {**identical.parameters, "transitions": uniform}
    assert markova.fit(x, 3, family=emissions.family, init=parameters).log_likelihood > truth.log_likelihood(x)


def test_plain_steps_stay_at_the_saddle_point(two):
    init = markova.HMM([0.5, 0.5], np.full((2, 2), 0.5), markova.Gaussian([1, 1], 1))
    assert_allclose(markova.fit(two, init=init, max_iter=20, tol=0).model.emissions.means, two.mean())


def test_separating_states_keeps_structural_zeros():
    x = np.tile(np.repeat([0, 1, 2], 20), 5)
    emissions = markova.Categorical([[0.5, 0.5, 0], [0.5, 0.5, 0], [0, 0, 1]])
    model = markova.fit(x, init=markova.HMM([0.5, 0.5, 0], np.full((3, 3), 1 / 3), emissions)).model
    assert_array_equal(model.emissions.probabilities == 0, emissions.probabilities == 0)
    assert model.start[2] == 0
    assert len(set(model.decode(x).states[[0, 20, 40]])) == 3


@pytest.mark.parametrize(("row_count", "period"), [(1200, 6), (1200, 2), (6 * 4096 + 1, 6), (100_000, 100)])
def test_variance_of_readings_between_a_constant_is_not_floored(row_count, period):
    x = np.full(row_count, 250.0)
    x[::period] = np.random.default_rng(0).normal(2, 0.4, len(x[::period]))
    assert markova.fit(x, 2).model.emissions.variances[0, 0] == approx(x[::period].var(), rel=1e-3)


@pytest.mark.parametrize("family", ["gaussian", "log-normal"])
def test_variances_of_alternating_states_are_not_floored(family):
    states = np.arange(600) % 3
    x = np.random.default_rng(0).normal(np.array([1000, 3000, 9000])[states], 0.01)
    values = x if family == "gaussian" else np.log(x)
    variances = list(markova.fit(x, 3, family=family).model.emissions.parameters.values())[1]
    assert_allclose(variances[:, 0], [values[states == state].var() for state in range(3)], rtol=1e-3)


@pytest.mark.parametrize(("row_count", "column_count"), [(100, 60), (150, 60), (200, 30), (60, 200)])
def test_few_rows_of_independent_columns_get_a_diagonal_covariance(row_count, column_count):
    states = np.arange(row_count) // 15 % 2
    training, new = np.random.default_rng(0).normal(2.0 * states[:, None], 1, (2, row_count, column_count))
    for fit in markova.fit(training, 2), markova.fit(training, labels=states), markova.fit(training, range(1, 4)):
        assert fit.model.emissions.covariance == "diag"
        assert_array_equal(fit.model.decode(new).states, states)


def test_few_rows_of_correlated_columns_keep_their_correlations():
    random = np.random.default_rng(0)
    states = np.arange(120) // 15 % 2
    x = random.normal(0, 0.3, (120, 8)) + random.normal(0, 2, (120, 1)) + np.outer(states, np.arange(8) % 2 * 3)
    model = markova.fit(x, 2).model
    assert model.emissions.covariance == "tied"
    assert len(set(model.decode(x).states ^ states)) == 1


def test_many_rows_or_an_explicit_request_give_a_full_covariance():
    x = np.random.default_rng(0).normal(3.0 * (np.arange(400) // 50 % 2)[:, None], 1, (400, 3))
    assert markova.fit(x, 2).model.emissions.covariance == "full"
    assert markova.fit(x[40:60], 2, covariance="full").model.emissions.covariance == "full"


@pytest.mark.parametrize("options", [{"mixtures": 1_000_000}, {"starts": 1_000_000_000}])
def test_a_huge_count_is_rejected_with_the_limit(two, options):
    with pytest.raises(markova.InputError, match="expected at most"):
        markova.fit(two, 2, **options)
