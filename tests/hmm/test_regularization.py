"""A default fit gives unseen events a small probability, and is otherwise the maximum-likelihood fit."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy import sparse

import markova
from markova.chain.regularization import compute_probability_floor, floor_distributions

CYCLE_STATES = np.arange(600) // 50 % 3  # so 0 → 2, 1 → 0 and 2 → 1 never occur
CYCLE = np.random.default_rng(0).normal(10.0 * CYCLE_STATES)


@given(st.lists(st.tuples(st.integers(0, 50), st.booleans()), min_size=1, max_size=150))
def test_floor_keeps_the_sum_the_order_and_the_fixed_entries(entries):
    counts, is_free = map(np.array, zip(*entries, strict=True))
    counts[0] += 1
    probabilities = counts / counts.sum()
    floored = floor_distributions(probabilities, counts.sum(), is_free)
    floor = probabilities[is_free].sum() * compute_probability_floor(counts.sum(), is_free.sum())
    assert floored.sum() == approx(1)
    assert_array_equal(floored[~is_free], probabilities[~is_free])
    assert (floored[is_free] >= floor * (1 - 1e-12)).all()
    assert (np.diff(floored[is_free][probabilities[is_free].argsort()]) >= -1e-15).all()


def test_labelled_counts_get_the_documented_floors():
    model = markova.fit(list("xyxzyx"), labels=list("ABABBA")).model
    assert_allclose(model.start, [0.75, 0.25])
    assert_allclose(model.transitions, [[0.01 / 2.02, 2.01 / 2.02], [2 / 3, 1 / 3]])
    assert_allclose(model.emissions.probabilities[0], [3.01 / 3.03, 0.01 / 3.03, 0.01 / 3.03])


@pytest.mark.parametrize("start", [None, "stationary"])
def test_new_data_may_begin_anywhere_and_take_unseen_transitions(start):
    model = markova.fit(CYCLE, 3, start=start).model
    for first_state in range(3):
        states = (first_state - np.arange(60) // 5) % 3
        assert_array_equal(model.decode(10.0 * states).states, states)


def test_criteria_are_those_of_the_maximum():
    default, exact = markova.fit(CYCLE, 3), markova.fit(CYCLE, 3, smoothing=0)
    assert (default.log_likelihood, default.aic, default.bic) == (exact.log_likelihood, exact.aic, exact.bic)
    assert exact.model.log_likelihood(CYCLE) == approx(exact.log_likelihood, abs=1e-9)
    assert_array_equal(default.unregularized_model.transitions, exact.model.transitions)
    assert_array_equal(default.model.emissions.means, exact.model.emissions.means)
    assert exact.model.transitions[0, 2] < 1e-12
    assert default.model.transitions[0, 2] == approx(0.01 / 200.03)


@pytest.mark.parametrize(
    ("family", "training_rows", "new_row"),
    [
        ("poisson", [[0, 2], [0, 9]], [1, 2]),
        ("negative-binomial", [[0, 2], [0, 9]], [1, 2]),
        ("bernoulli", [[0, 1, 1], [0, 1, 0]], [1, 0, 1]),
        ("multinomial", [[0, 4, 1], [0, 1, 4]], [1, 3, 1]),
        ("zero-inflated-gamma", [[1.0], [30.0]], [0]),
        ("zero-inflated-poisson", [[0], [0]], [2]),
        (["poisson", "categorical"], [[0, "a"], [9, "b"]], [9, "a"]),
    ],
)
@pytest.mark.parametrize("mixtures", [1, 2])
def test_an_unseen_emission_is_possible(family, training_rows, new_row, mixtures):
    x = [row for row in training_rows for _ in range(50)]
    model = markova.fit(x, 2, family=family, mixtures=mixtures).model
    assert model.log_likelihood([new_row]) > -30


def test_floor_shrinks_with_the_amount_of_data():
    rates = [markova.fit(np.zeros(count), 1, family="poisson").model.emissions.rates[0, 0] for count in (100, 10_000)]
    assert rates == approx([1e-4, 1e-6])


def test_a_rare_outcome_of_many_trials_keeps_its_estimate():
    model = markova.fit([[999_999, 1]] * 10, 1, family="multinomial").model
    assert model.emissions.probabilities[0, 1] == approx(1e-6)


@pytest.mark.parametrize("as_matrix", [np.array, sparse.csr_array])
@pytest.mark.parametrize("end", [None, [0.1, 0, 0.1]])
def test_structural_zeros_and_fixed_values_stay(as_matrix, end):
    transitions = np.array([[0.8, 0.1, 0.1], [0, 0.9, 0.1], [0.1, 0.1, 0.8]]) * (1 - np.array(end or [0] * 3))[:, None]
    init = markova.HMM([0.5, 0.5, 0], as_matrix(transitions), markova.Gaussian([0, 10, 20], 1), end=end)
    model = markova.fit(CYCLE, init=init).model
    fitted = sparse.csr_array(model.transitions).toarray()
    assert (model.start[2], fitted[1, 0]) == (0, 0)
    assert model.start[1] == approx(0.25)
    assert fitted[0, 2] == approx(0.01 / 200, rel=1e-3)
    assert end is None or (model.end[1] == 0 and model.end[0] == approx(0.01 / 200, rel=1e-3))
    fixed_start = [1 - 1e-30, 1e-30, 0]
    assert_array_equal(markova.fit(CYCLE, 3, init={"start": fixed_start}, fixed="start").model.start, fixed_start)


def test_zero_rates_and_certain_outcomes_of_init_stay():
    emissions = markova.Independent([markova.Poisson([0, 5]), markova.Bernoulli([1, 0.5])])
    init = markova.HMM([0.5, 0.5], np.full((2, 2), 0.5), emissions)
    parameters = markova.fit([[0, 1]] * 30 + [[6, 0]] * 30, init=init).model.emissions.parameters
    assert (parameters["0.rates"][0, 0], parameters["1.probabilities"][0, 0]) == (0, 1)
    assert parameters["1.probabilities"][1, 0] == approx(0.01 / 30.02)


def test_an_unseen_transition_with_covariates_is_possible_at_any_value():
    covariate = np.random.default_rng(1).normal(size=600)
    fit = markova.fit(CYCLE, 3, covariates=covariate)
    probabilities = fit.model.transitions_at([-3, 0, 3])[:, 0, 2]
    assert ((probabilities > 1e-6) & (probabilities < 1e-4)).all()
    assert fit.model.log_likelihood(CYCLE, covariates=covariate) == approx(fit.log_likelihood, abs=1)


@pytest.mark.parametrize("options", [{"max_iter": 30, "tol": 0}, {"max_iter": 1}])
def test_counted_em_steps_are_not_regularized(two, gm, options):
    fit = markova.fit(two, init=gm, **options)
    assert fit.model.log_likelihood(two) == approx(fit.log_likelihood, abs=1e-9)


def test_a_refit_returns_the_same_model():
    fit = markova.fit(CYCLE, 3)
    refit = markova.fit(CYCLE, init=fit.model)
    assert (refit.log_likelihood, refit.n_parameters) == approx((fit.log_likelihood, fit.n_parameters))
    assert_allclose(refit.model.transitions, fit.model.transitions, rtol=1e-6)
    assert_allclose(refit.model.start, fit.model.start)


@pytest.mark.parametrize("final_row_count", [1, 2, 5])
@pytest.mark.parametrize("is_labelled", [False, True])
def test_a_state_in_the_last_rows_does_not_take_the_stationary_distribution(two, final_row_count, is_labelled):
    x = np.r_[two, np.random.default_rng(0).normal(100, 1, final_row_count)]
    labels = np.r_[np.arange(400) // 50 % 2, [2] * final_row_count] if is_labelled else None
    stationary = markova.fit(x, 3, labels=labels, min_variance=0.5).model.markov_chain.stationary()
    assert stationary[2] < 3 * (final_row_count + 1) / 400


def test_states_that_are_never_left_share_the_stationary_distribution_by_their_rows():
    x = np.random.default_rng(1).normal(np.repeat([0, 9], [100, 300]))
    assert_allclose(markova.fit(x, 2, lengths=[100, 300]).model.markov_chain.stationary(), [0.25, 0.75], atol=0.01)


def test_standard_errors_are_those_of_the_maximum():
    default, exact = markova.fit(CYCLE, 3, errors=True), markova.fit(CYCLE, 3, errors=True, smoothing=0)
    for uncertainty in default.uncertainty, default.model.uncertainty(CYCLE):
        assert uncertainty.notes == exact.uncertainty.notes
        assert_allclose(uncertainty.estimates["transitions"], default.model.transitions)
        for name, errors in exact.uncertainty.standard_errors.items():
            assert_allclose(uncertainty.standard_errors[name], errors, rtol=1e-4)


def test_a_saved_model_knows_its_fixed_parameters(two, gm, tmp_path):
    fit = markova.fit(two, init=gm, fixed={"means": [True, False], "transitions": True}, errors=True)
    fit.model.save(tmp_path / "model.json")
    uncertainty = markova.load(tmp_path / "model.json").uncertainty(two)
    assert uncertainty.status["means"].ravel().tolist() == ["fixed", ""]
    for name, errors in fit.uncertainty.standard_errors.items():
        assert_allclose(uncertainty.standard_errors[name], errors, rtol=1e-4)


@pytest.mark.parametrize("options", [{"labels": np.arange(400) // 50 % 2}, {"weights": [3]}])
def test_errors_of_a_model_fitted_with_labels_or_weights_are_rejected(two, options):
    with pytest.raises(markova.InputError, match=r"fit\.uncertainty"):
        markova.fit(two, 2, **options).model.uncertainty(two)


def test_published_transitions_keep_their_digits(series):
    model = markova.fit(pd.read_csv(series / "earthquakes.csv"), 3, family="poisson").model
    assert_allclose(model.emissions.rates[:, 0], [13.134, 19.713, 29.710], atol=1e-3)
    expected = [[0.9393, 0.0321, 0.0286], [0.0404, 0.9064, 0.0532], [0, 0.1903, 0.8097]]
    assert_allclose(model.transitions, expected, atol=1e-3)


def test_a_prior_below_one_leaves_the_training_data_possible():
    x = (np.random.default_rng(0).random(200) < 0.3).astype(int)
    x[120] = 2
    fit = markova.fit(x, 2, family="categorical", priors={"probabilities": markova.Prior(-0.9)})
    assert np.isfinite([fit.log_likelihood, fit.model.log_likelihood(x)]).all()
