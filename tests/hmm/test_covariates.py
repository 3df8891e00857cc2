"""Transitions and means that depend on covariates: fitting them, and what each method does about them."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import markova
from markova import HMM, Effects, Gaussian, InputError, Regression

MOVES = [[0.9, 0.1], [0.2, 0.8]]
DRIVEN = HMM([0.5, 0.5], MOVES, Gaussian([0, 3], [1, 1]), effects=Effects([[0, 1.5], [-1, 0]], "heat"))
AUTO = HMM([0.5, 0.5], MOVES, Regression([0, 4], [[1, 0.5], [-1, -0.3]], [1, 0.5], covariates=["heat"], lags=1))


def frame_of(model, n=600, seed=0):
    heat = np.random.default_rng(seed).normal(size=n)
    sample = model.sample(n, seed + 1, covariates=heat)
    return pd.DataFrame({"y": sample.observations[:, 0], "heat": heat})


def test_with_known_states_the_fit_is_a_multinomial_logit_on_the_row_entered():
    random = np.random.default_rng(0)
    z, slopes = random.normal(size=(3000, 2)) + 5, random.normal(size=(3, 3, 2)) * (1 - np.eye(3))[..., None]
    truth = HMM([1, 0, 0], np.eye(3) * 0.4 + 0.2, Gaussian([0, 1, 2], 1), effects=Effects(slopes, centres=[5, 5]))
    x, states = truth.sample(3000, 0, covariates=z)
    fit = markova.fit(x, labels=states, covariates=z, tol=1e-10, errors=True)
    leaves = np.flatnonzero(states[:-1] == 0)
    peer, found = sm.MNLogit(states[leaves + 1], sm.add_constant(z[leaves + 1])).fit(disp=0), fit.uncertainty
    for own, theirs in (found.estimates, peer.params), (found.standard_errors, peer.bse):
        assert_allclose(np.c_[own["logits"][0, 1:], own["effects"][0, 1:]], theirs.T, rtol=1e-4)
    assert_allclose(fit.model.effects.slopes, slopes, atol=0.3)
    assert fit.n_parameters == fit.model.n_parameters == 2 + 6 * 3 + 6


@settings(max_examples=25)
@given(seed=st.integers(0, 2**32), n_states=st.integers(2, 3), tails=st.sampled_from([1, 30]), slope=st.floats(-30, 30))
def test_the_likelihood_never_falls(seed, n_states, tails, slope):
    """From a bad start, with wild covariates, by the bold steps and by the safe ones alone."""
    random = np.random.default_rng(seed)
    z, x = random.standard_t(tails, 120), random.normal(size=120) + 3 * random.integers(n_states, size=120)
    effects = Effects(slope * random.normal(size=(n_states, n_states)) * (1 - np.eye(n_states)))
    moves, emissions = random.dirichlet(np.ones(n_states), n_states), Gaussian(3 * np.arange(n_states), 4)
    model = HMM(np.ones(n_states) / n_states, moves, emissions, effects=effects)
    for rescore in True, False:
        history = markova.fit(x, covariates=z, init=model, max_iter=15, tol=0, rescore=rescore).history[:-1]
        assert np.diff(history).min() > -1e-9


@pytest.mark.parametrize("options", [{"transitions_on": "heat"}, {"means_on": "heat", "lags": 1}])
def test_a_fit_recovers_the_truth_in_any_unit(options):
    truth = AUTO if "lags" in options else DRIVEN
    frame = frame_of(truth, 3000)
    fit = markova.fit(frame, 2, errors=True, **options)
    name, slopes = ("slopes", truth.emissions.slopes) if truth is AUTO else ("effects", truth.effects.slopes)
    assert fit.model.columns == ("y",)
    assert_allclose(fit.uncertainty.estimates[name], slopes, rtol=0.2, atol=0.05)
    other = markova.fit(frame.assign(heat=frame.heat * 1e3 + 1e9), 2, errors=True, **options)
    assert other.log_likelihood == pytest.approx(fit.log_likelihood, abs=1e-4)
    errors = (found.uncertainty.standard_errors[name][..., 0] for found in (fit, other))
    assert_allclose(next(errors), next(errors) * 1e3, rtol=1e-3)


@pytest.mark.parametrize("covariance", ["full", "diag"])
def test_one_state_is_least_squares(covariance):
    random = np.random.default_rng(1)
    z, x = random.normal(size=200), random.normal(size=(200, 2)) @ [[1, 0.5], [0, 1]]
    x[50, 1] = np.nan
    fit = markova.fit(x, 1, lengths=[120, 80], covariates=z, means_on=0, lags=2, covariance=covariance, errors=True)
    rows = np.setdiff1d(np.arange(200), [0, 1, 120, 121, 50, 51, 52])
    peer = sm.OLS(x[rows, 1], sm.add_constant(np.c_[z[rows], x[rows - 1], x[rows - 2]])).fit()
    own, errors = fit.uncertainty.estimates, fit.uncertainty.standard_errors
    assert fit.n_observations == len(rows)
    assert_allclose([own["intercepts"][0, 1], *own["slopes"][0, 1]], peer.params, atol=1e-9)
    assert_allclose([errors["intercepts"][0, 1], *errors["slopes"][0, 1]], peer.bse * np.sqrt(187 / 193), rtol=1e-5)


def test_a_regressions_density_is_scipys():
    frame = frame_of(AUTO, 50)
    y, heat = frame.y.to_numpy(), frame.heat.to_numpy()
    means = np.array([0, 4]) + np.outer(heat, [1, -1]) + np.outer(np.roll(y, 1), [0.5, -0.3])
    logs = stats.norm.logpdf(y[:, None], means, np.sqrt([1, 0.5]))
    logs[0] = 0
    plain = AUTO.with_emissions(markova.Precomputed(2))
    assert_allclose(AUTO.smooth(frame), plain.smooth(logs), atol=1e-12)
    assert AUTO.decode(frame, k=2)[1].log_prob == pytest.approx(plain.decode(logs, k=2)[1].log_prob)


@pytest.mark.parametrize("model", [DRIVEN, AUTO])
def test_covariates_follow_their_rows_and_survive_saving(model, tmp_path):
    frame = frame_of(model, 80)
    model.save(tmp_path / "model.json")
    copy, beliefs = markova.load(tmp_path / "model.json"), model.smooth(frame)
    backwards = frame.assign(date=pd.date_range("2020-01-01", periods=80))[::-1]
    assert_array_equal(copy.smooth(backwards), beliefs[::-1])
    assert_array_equal(copy.smooth(backwards[["date", "y"]], covariates=backwards.heat), beliefs[::-1])
    assert_array_equal(copy.smooth(frame.y.to_numpy(), covariates=frame), beliefs)
    assert stats.kstest(model.residuals(frame_of(model, 2000))[1:, 0], "norm").pvalue > 0.01


def test_fixed_rows_and_zeros_stay():
    frame = frame_of(DRIVEN)
    fit = markova.fit(frame, init=DRIVEN, fixed={"transitions": [True, False]}, errors=True)
    assert_array_equal(fit.model.transitions[0], MOVES[0])
    assert fit.model.effects.slopes[0, 1, 0] == 1.5 != -fit.model.effects.slopes[1, 0, 0]
    assert fit.uncertainty.status["effects"][..., 0].tolist() == [["fixed", "fixed"], ["", "fixed"]]
    one_way = markova.fit(frame, 2, transitions_on="heat", init={"transitions": [[0.9, 0.1], [0, 1]]})
    assert one_way.model.transitions[1, 0] == one_way.model.effects.slopes[1, 0, 0] == 0


def test_large_data_give_one_answer_on_any_threads(monkeypatch):
    frame = frame_of(DRIVEN, 70_000)
    fits = []
    for threads in "13":
        monkeypatch.setenv("MARKOVA_THREADS", threads)
        fits.append(markova.fit(frame, 2, transitions_on="heat", starts=2))
    assert_array_equal(fits[0].model.effects.slopes, fits[1].model.effects.slopes)
    assert_allclose(fits[0].model.effects.slopes, DRIVEN.effects.slopes, atol=0.06)


@pytest.mark.parametrize("outlier", [1e5, 1e9, 1e12])
def test_an_outlier_among_the_lags_neither_lowers_the_likelihood_nor_hides_a_slope(outlier):
    x = np.random.default_rng(0).normal(size=300) + 3 * (np.arange(300) // 50 % 2)
    x[150] = outlier
    fit = markova.fit(x, 3, lags=1, starts=6)
    assert np.diff(fit.history).min() > -1e-6
    assert fit.converged
    apart = markova.fit(x, 2, lags=1, labels=np.isin(np.arange(300), [150, 151]) * 1).model.emissions
    ordinary = np.delete(np.c_[x[:-1], x[1:]], [149, 150], 0)
    assert_allclose([apart.slopes[0, 0, 0], apart.intercepts[0, 0]], np.polyfit(*ordinary.T, 1), rtol=1e-6)


def test_the_bootstrap_keeps_the_rows_that_are_taken_as_given():
    first, noise = np.random.default_rng(0).normal(size=(2, 300)) * [[20], [1]]
    pairs = np.c_[first, first / 2 + noise]
    found = markova.fit(pairs.ravel(), 1, lengths=[2] * 300, lags=1, bootstrap=60).uncertainty
    assert found.standard_errors["slopes"].item() == pytest.approx(stats.linregress(*pairs.T).stderr, rel=0.25)


@pytest.mark.parametrize("flags", [[False, True], ["FALSE", "TRUE"]])
def test_true_and_false_are_one_and_zero(flags):
    frame = frame_of(DRIVEN).assign(heat=lambda frame: (frame.heat > 0) * 1)
    assert DRIVEN.log_likelihood(frame.assign(heat=np.array(flags)[frame.heat])) == DRIVEN.log_likelihood(frame)


def test_future_rows_go_by_sequence_and_date():
    frame = frame_of(DRIVEN, 40).assign(id=list("ba") * 20)
    future = pd.DataFrame({"id": list("abab"), "year": [2002, 2002, 2001, 2001], "Heat": [3.0, 1.0, -2.0, -1.0]})
    alone = [
        DRIVEN.forecast(frame[frame.id == name].drop(columns="id"), 2, future=heat).states
        for name, heat in {"b": [-1, 1], "a": [-2, 3]}.items()
    ]
    assert_allclose(DRIVEN.forecast(frame[["id", "y", "heat"]], 2, by="id", future=future).states, np.vstack(alone))
    with pytest.raises(InputError, match="future: id 'a' has 1 rows; give 2"):
        DRIVEN.forecast(frame, 2, by="id", future=future[1:])


def test_a_model_of_one_column_of_an_array_takes_that_column_alone():
    y, heat = frame_of(DRIVEN).to_numpy().T
    model = markova.fit(y, 2, covariates=np.c_[heat**2, heat], transitions_on=1).model
    assert_array_equal(model.transitions_at([1, 2]), model.transitions_at([[7, 1], [7, 2]]))


Y, HEAT = frame_of(DRIVEN, 30).to_numpy().T
GAP = np.where(np.arange(30) == 7, np.nan, HEAT)
LETTERS = DRIVEN.with_emissions(markova.Categorical([[0.5, 0.5], [0.1, 0.9]]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: DRIVEN.decode(Y), "covariates: there are no values of 'heat'"),
        (lambda: AUTO.filter(Y), "no values of 'heat'"),
        (lambda: DRIVEN.sample(5), "no values of 'heat'"),
        (lambda: DRIVEN.forecast(Y, covariates=HEAT), "future: there are no values of 'heat'"),
        (lambda: DRIVEN.smooth(Y, covariates=HEAT[1:]), "has 29 rows; give 30"),
        (lambda: DRIVEN.smooth(Y, covariates=GAP), "row 7, column 'heat': the covariate is missing"),
        (lambda: AUTO.smooth(Y, covariates=GAP), "row 7, column 'heat': the covariate is missing"),
        (lambda: DRIVEN.decode(Y, covariates=HEAT, k=2), "k and beam cannot follow"),
        (DRIVEN.stream, "transitions depend on 'heat', which a stream"),
        (AUTO.stream, "means depend on 'heat', which a stream"),
        (lambda: DRIVEN.markov_chain, "a Markov chain cannot"),
        (lambda: markova.explain(AUTO, Y), "worked steps cannot"),
        (lambda: markova.fst.from_hmm(LETTERS), "an automaton cannot"),
        (lambda: markova.fit(Y, 2).model.decode(Y, covariates=HEAT), "has no covariates"),
        (lambda: markova.fit(Y, 2, covariates=np.c_[HEAT, Y, 1 - 2 * HEAT]), "'z0', 'z2' are collinear"),
        (lambda: markova.fit(Y, 2, covariates={"one": Y * 0 + 0.1}, means_on="one"), "'one' is constant"),
        (lambda: markova.fit(Y, 2, covariates={"kind": list("ab" * 15)}), "'kind' holds text"),
        (lambda: markova.fit(Y, 2, covariates=["heat"]), "names as transitions_on"),
        (lambda: markova.fit(Y, 2, covariates=HEAT, start="stationary"), "without covariates"),
        (lambda: markova.fit(Y, 2, covariates=HEAT, end=True), "no `end`"),
        (lambda: markova.fit(Y, 2, lags=10**9), "at most 200"),
        (lambda: markova.fit(Y, 2, lags=29), "only 1 rows"),
        (lambda: markova.fit(Y**2, 2, family="gamma", lags=1), "every column to be gaussian"),
        (lambda: markova.fit(pd.DataFrame({"y": Y}), 2, columns=["y"], means_on="y"), "also a column to model"),
        (lambda: markova.fit(Y, 2, covariates={"both": np.c_[HEAT, Y]}), "'both' has 2 columns"),
        (lambda: markova.fit(Y, 2, covariates=np.c_[HEAT, Y], transitions_on=2, means_on=1), "no column 2"),
        (lambda: DRIVEN.smooth(frame_of(DRIVEN), covariates={"haet": HEAT}), "no values of 'heat'"),
        (lambda: markova.fit(Y, 2, lengths=[2] * 15, lags=1, held_out="rolling", folds=1), "only gaps and lags"),
        (lambda: Regression([0], [1e308], [1], lags=1), "slopes.*within"),
        (lambda: Effects([[1, 0], [0, 0]]), "0 for staying"),
        (lambda: markova.Independent([AUTO.emissions]), "regression models all the columns"),
    ],
)
def test_what_cannot_follow_covariates_says_so(call, message):
    with pytest.raises(InputError, match=message):
        call()
