"""Stationary starts, forecasts, residuals, held-out likelihood and uncertainty."""

from itertools import product

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse, special, stats

import markova
from markova import HMM, Gaussian, InputError, Poisson
from markova.hmm.analysis import bootstrap

MOVES = np.array([[0.9, 0.1], [0.2, 0.8]])
MODEL = HMM("stationary", MOVES, Gaussian([0, 3], [1, 2]))
X = MODEL.sample(300, seed=0).observations[:, 0]


@pytest.mark.parametrize("lengths", [None, [2] * 150])
def test_a_stationary_start_is_maximised_exactly(lengths, tmp_path):
    fit = markova.fit(X, 2, lengths=lengths, start="stationary", tol=1e-11)

    def loss(logits):
        up, down = special.expit(logits)
        moves, start = [[1 - up, up], [down, 1 - down]], np.array([down, up]) / (up + down)
        return -HMM(start, moves, fit.model.emissions).log_likelihood(X, lengths)

    assert -optimize.minimize(loss, [0, 0]).fun == pytest.approx(fit.log_likelihood, abs=1e-7)
    assert np.diff(fit.history).min() > -1e-10
    assert fit.n_parameters == fit.model.n_parameters == 6
    fit.model.save(tmp_path / "model.json")
    again = markova.fit(X, init=markova.load(tmp_path / "model.json")).model
    assert_allclose(again.start @ again.transitions, again.start)
    assert not markova.fit(X, init=again, start="free").model.is_stationary


def test_a_forecast_of_each_sequence_uses_its_own_past_alone():
    found = HMM(MODEL.start, sparse.csr_array(MOVES), MODEL.emissions).forecast(X, 3, [100, 200], level=0.9)
    laws = [MODEL.filter(part)[-1] @ np.linalg.matrix_power(MOVES, h) for part in (X[:100], X[100:]) for h in (1, 2, 3)]
    assert_allclose(found.states, laws)
    assert_allclose(found.mean[:, 0], found.states @ [0, 3])
    for end, chance in (found.lower, 0.05), (found.upper, 0.95):
        assert_allclose((found.states * stats.norm.cdf(end, [0, 3], np.sqrt([1, 2]))).sum(1), chance)


def test_a_forecast_with_lags_and_covariates_mixes_over_all_paths():
    means, lags, pushes = np.array([0, 2]), np.array([[0.5, 0.2], [-0.4, 0.1]]), np.array([1, -1])
    emissions = markova.Regression(means, np.c_[pushes, lags], [1, 1], covariates="z", lags=2)
    model = HMM([0.5, 0.5], MOVES, emissions, effects=markova.Effects([[0, 2], [1, 0]], "z"))
    past, future, expected = np.cos(np.arange(300)), [1.0, -1.0, 0.5], np.zeros(3)
    law, moves = model.filter(X, covariates=past)[-1], model.transitions_at(future)
    for path in product(range(2), repeat=4):
        values = list(X[-2:])
        for k, z in zip(path[1:], future, strict=True):
            values.append(means[k] + pushes[k] * z + lags[k] @ values[:-3:-1])
        expected += law[path[0]] * moves[range(3), path[:-1], path[1:]].prod() * np.array(values[2:])
    found = model.forecast(X, 3, covariates=past, future=future)
    assert_allclose(found.states[-1], law @ moves[0] @ moves[1] @ moves[2])
    assert found.mean[0, 0] == pytest.approx(expected[0])
    assert_allclose(found.mean[:, 0], expected, atol=0.04)


@pytest.mark.parametrize("end", [None, [0.2, 0.2]])
def test_a_forecast_with_lags_crosses_a_gap_at_the_end(end):
    emissions = markova.Regression([1, 1], [[0.5, 0.3]] * 2, [1, 1], lags=2)
    model = HMM([0.5, 0.5], np.array(MOVES) * (0.8 if end else 1), emissions, end=end)
    found = model.forecast([9, 4, 2, np.nan, 4, 2], 1, [4, 2])
    gap = 1 + 0.5 * 2 + 0.3 * 4
    assert_allclose(found.mean[:, 0], [1 + 0.5 * gap + 0.3 * 2, gap], atol=0.04)
    assert_allclose((found.upper - found.lower)[:, 0], 2 * 1.96 * np.sqrt([1.25, 1]), rtol=0.03)
    with pytest.raises(InputError, match="row 5: a forecast needs a whole row for each lag"):
        model.forecast([1, 2, 3, 1, np.nan, 2], 1, [3, 3])
    with pytest.raises(InputError, match="row 3: a forecast needs"):  # the 8 tells of the gap before it
        model.forecast([4, 2, np.nan, 8], 1)


@pytest.mark.parametrize("threshold", [0.7, -0.7])
def test_a_move_that_a_covariate_foretells_without_fail_is_undetermined(threshold):
    random, states = np.random.default_rng(0), [0]
    z = random.normal(size=300)
    for value in z[1:]:
        states.append(int(random.random() < 0.7 if states[-1] else value > threshold))
    x = 10 * np.array(states) + random.normal(size=300)
    found = markova.fit(x, labels=states, covariates=z, errors=True).uncertainty
    assert found.status["effects"][..., 0].tolist() == [["fixed", "undetermined"], ["", "fixed"]]
    assert np.isnan([found.standard_errors[name][0] for name in ("logits", "transitions")]).all()
    leaves = np.flatnonzero(states[:-1]) + 1
    peer = sm.Logit(1 - np.array(states)[leaves], sm.add_constant(z[leaves])).fit(disp=0)
    assert found.standard_errors["effects"][1, 0, 0] == pytest.approx(peer.bse[1], rel=1e-3)


def test_residuals_are_the_quantiles_of_a_row_left_out():
    x, laws = np.r_[X[:30], 40, -30], stats.norm([0, 3], np.sqrt([1, 2]))
    for given, infer in ("past", MODEL.filter), ("others", MODEL.smooth):
        beliefs = np.array([infer(np.where(np.arange(32) == t, np.nan, x))[t] for t in range(32)])
        below, above = ((beliefs * tail(x[:, None])).sum(1) for tail in (laws.cdf, laws.sf))
        truth = np.where(below < 0.5, stats.norm.ppf(below), stats.norm.isf(above))
        assert_allclose(MODEL.residuals(x, given=given)[:, 0], truth, rtol=1e-9)


@pytest.mark.parametrize("scheme", ["sequences", "rolling"])
def test_held_out_likelihood_scores_unseen_rows(scheme):
    fit = markova.fit(X, range(1, 3), lengths=[100] * 3, held_out=scheme, folds=2)
    parts = X.reshape(3, 100)
    folds = [(parts[1], parts[::2]), (parts[::2], parts[1])]
    folds = folds if scheme == "sequences" else [(parts[:, :n], parts[:, n : n + 25]) for n in (50, 75)]
    single = sum(stats.norm.logpdf(new, known.mean(), known.std()).sum() for known, new in folds)
    assert fit.candidates[0].held_out == pytest.approx(single)
    assert fit.model.n_states == 2
    assert fit.held_out == max(candidate.held_out for candidate in fit.candidates)


@pytest.mark.filterwarnings("ignore")
def test_likelihood_and_errors_with_covariates_in_both_places_are_statsmodels():
    z = np.random.default_rng(0).normal(size=(400, 2)) + 1
    emissions = markova.Regression([0, 3], [1, -1], [1, 2], covariates="z1")
    truth = HMM([0.5, 0.5], MOVES, emissions, effects=markova.Effects([[0, 1], [-1, 0]]))
    x = truth.sample(400, 0, covariates=z).observations[:, 0]
    peer = sm.tsa.MarkovRegression(x, 2, exog=z[:, 1], exog_tvtp=sm.add_constant(z[:, 0]), switching_variance=True)
    peer.initialize_known([0.5, 0.5])  # it holds two moves before the first row; a missing row stands for them
    x, z = np.r_[np.nan, np.nan, x], np.r_[z[:1], z[:1], z]
    fit = markova.fit(x, covariates=z, init=truth, fixed="start", tol=1e-10, errors=True)

    def in_their_order(own, sign):
        moves = [own[name].reshape(2, 2)[[0, 1], [1, 0]] * [sign, 1] for name in ("logits", "effects")]
        return np.concatenate([*moves, *(own[name].ravel() for name in ("intercepts", "slopes", "covariances"))])

    theirs = peer.smooth(in_their_order(fit.uncertainty.estimates, -1), cov_type="approx")
    assert theirs.llf == pytest.approx(fit.log_likelihood, abs=1e-8)
    assert_allclose(in_their_order(fit.uncertainty.standard_errors, 1), theirs.bse, rtol=1e-4)


def test_intervals_cover_the_truth_as_often_as_they_say():
    truth = {"means": [[0], [3]], "covariances": [[1], [2]], "transitions": MOVES}
    hits = []
    for seed in range(200):
        found = markova.fit(MODEL.sample(500, seed).observations, init=MODEL, errors=True).uncertainty
        hits.append(np.concatenate([((found.lower[n] < v) & (v < found.upper[n])).ravel() for n, v in truth.items()]))
    assert 0.93 < np.mean(hits) < 0.97
    assert np.mean(hits, axis=0).min() > 0.9


def test_what_is_not_an_ordinary_estimate_is_named():
    counts = np.r_[np.zeros(40), np.random.default_rng(0).poisson(9, 40)]
    found = markova.fit(counts, 2, family="poisson", errors=True).uncertainty
    assert found.status["rates"].tolist() == [["boundary"], [""]]
    assert found.status["transitions"].tolist() == [["", ""], ["boundary", "boundary"]]
    assert found.standard_errors["rates"][1, 0] == pytest.approx(np.sqrt(counts[40:].mean() / 40), rel=1e-3)
    assert 0 < found.lower["transitions"][0, 1] < 1 / 40
    assert np.isnan(found.standard_errors["start"]).all()
    assert "entries of rates, transitions, start" in found.notes[0]

    def status(x, name, **options):
        return markova.fit(x, errors=True, **options).uncertainty.status[name].ravel().tolist()

    assert status(X, "means", init=MODEL, fixed={"means": [True, False]}) == ["fixed", ""]
    assert status(X, "covariances", init=MODEL, min_variance=1.15) == ["boundary", ""]
    assert status(X, "means", init=MODEL.with_emissions(Gaussian([0, 1e4], 1)), start="free") == ["", "undetermined"]
    assert status(np.linspace(0, 1, 99), "degrees", states=1, family="student-t") == ["boundary"]
    assert status(np.arange(99) % 3 + 5, "sizes", states=1, family="negative-binomial") == ["boundary"]
    twins = MODEL.with_emissions(Poisson([4, 4]))
    assert set(status(counts[40:], "transitions", init=twins, max_iter=5, tol=0)) <= {"undetermined", "boundary"}
    assert "short of a maximum" in MODEL.uncertainty(X + 0.5).notes[0]


@pytest.mark.parametrize(("unit", "offset"), [(1e-100, 0), (1e100, 0), (1, 1e9)])
@pytest.mark.parametrize(("family", "name"), [("gaussian", "means"), ("student-t", "locations")])
def test_errors_do_not_depend_on_the_unit(unit, offset, family, name):
    plain, other = (markova.fit(x, 2, family=family, errors=True).uncertainty for x in (X, X * unit + offset))
    assert_allclose(other.standard_errors[name], plain.standard_errors[name] * unit, rtol=0.01)
    assert other.notes == plain.notes


def test_residuals_are_normal_for_data_simulated_with_the_same_seed():
    coins = np.random.default_rng(0).random(2000) < 0.5
    assert stats.kstest(HMM([1], [[1]], markova.Bernoulli([0.5])).residuals(coins)[:, 0], "norm").pvalue > 0.01


def test_a_cauchy_forecast_has_quantiles_but_no_mean():
    found = HMM([1], [[1]], markova.StudentT([0], [1], [1])).forecast([0.0], level=0.5)
    assert_allclose([found.mean.item(), found.upper.item()], [np.nan, 1])


def test_a_negative_value_is_not_blamed_on_zeros():
    for family in "zero-inflated-gamma", "zero-inflated-log-normal":
        with pytest.raises(InputError, match="row 2: got -1; give a number from 0 up"):
            markova.fit([1, 0, -1, 2], 1, family=family)


def test_values_whose_squares_underflow_are_fitted_without_warnings():
    assert np.isfinite(markova.fit(X * 1e-200, 2, starts=2).log_likelihood)


def test_a_leap_under_a_floor_is_taken_back():
    x = np.ceil(np.abs(np.random.default_rng(0).normal(size=300) + 4 * (np.arange(300) // 30 % 2)) + 0.1)
    assert np.diff(markova.fit(x, 3, family="student-t", starts=6).history).min() > -1e-9


def test_end_probabilities_have_the_errors_of_a_proportion():
    found = markova.fit(X, 1, lengths=[10] * 30, end=True, errors=True).uncertainty
    assert found.standard_errors["end"][0] == pytest.approx(np.sqrt(0.1 * 0.9 / 300), rel=1e-4)
    model = HMM([0.5, 0.5], sparse.csr_array(MOVES * 0.9), MODEL.emissions, end=[0.1, 0.1])
    held = markova.fit(X, lengths=[10] * 30, init=model, fixed="transitions", errors=True).uncertainty
    assert held.status["end"].tolist() == ["fixed", "fixed"]


def test_the_bootstrap_agrees_with_the_information_on_any_number_of_cores(monkeypatch):
    x = np.where(np.arange(1200) % 3 == 0, np.nan, MODEL.sample(1200, 1).observations[:, 0])
    model = markova.fit(x, init=MODEL).model
    monkeypatch.setenv("MARKOVA_THREADS", "1")
    exact, drawn, few = (model.uncertainty(x, bootstrap=count) for count in (0, 150, 20))
    for name, errors in exact.standard_errors.items():
        assert_allclose(drawn.standard_errors[name], errors, rtol=0.25)
        assert (np.abs(drawn.lower[name] - exact.lower[name]) < errors).all()
    monkeypatch.setenv("MARKOVA_THREADS", "2")
    monkeypatch.setattr(bootstrap, "WORTH_PROCESSES", 0)
    assert_array_equal(model.uncertainty(x, bootstrap=20).upper["means"], few.upper["means"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MODEL.forecast(X, 10**9), "horizon: got 1,000,000,000; give at most 5,000,000"),
        (lambda: MODEL.forecast(X, level=95), "level: got 95"),
        (lambda: MODEL.residuals(X, given="future"), "given: got 'future'"),
        (lambda: MODEL.uncertainty(X, bootstrap=3), "bootstrap: got 3"),
        (lambda: markova.fit(X, 2, held_out="sequences"), "only one sequence"),
        (lambda: markova.fit(X, 2, held_out="rolling", folds=10**9), "at most 150"),
        (lambda: markova.fit(X, 2, start=[0.5, 0.5]), "probabilities in init"),
        (lambda: markova.fit(X, 2, start="stationary", end=True), "a chain that ends"),
        (lambda: HMM("stationary", np.eye(2), MODEL.emissions), "2 closed classes"),
        (lambda: markova.fit([1, 0, 2], 1, family="gamma"), "row 1: got 0; give a number above 0"),
        (lambda: markova.fit([1, 0, -2], 1, family="zero-inflated-log-normal"), "row 2: got -2"),
        (lambda: markova.fit([1, 180], 1, family="von-mises"), "row 1: got 180; give an angle in radians"),
        (lambda: markova.fit([1, 2], 1, family="bernoulli"), "row 1: got 2; give 0 or 1"),
        (lambda: markova.fit([1, 0], 1, family="zero-inflated-bernoulli"), "cannot have extra zeros"),
        (lambda: markova.fit([1, 2], 1, family="gamma", priors={"means": markova.Prior(1, 1)}), "takes none"),
        (lambda: markova.StudentT([0, 1], [1, 0], [3, 3]), "scales, entry 1: got 0"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("emissions", [markova.Poisson([1e30]), markova.NegativeBinomial([1e30], [5])])
def test_counts_too_large_to_simulate_are_refused(emissions):
    with pytest.raises(markova.InputError, match="cannot be simulated"):
        markova.HMM([1], [[1]], emissions).sample(5)
