"""Inputs on which HMM libraries are reported to fail, through `markova.fit` and through the estimators."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import markova
from markova import hmm

KINDS = "spherical", "diag", "full", "tied"
BEST_SCORE = -600.3437 + np.log(0.75)  # of `two`: the maximum, with the first state's regularized start probability
REGIMES = np.arange(400) // 50 % 2


@pytest.fixture(params=["native", "estimator"])
def fit(request):
    """Fits Gaussian states one way or the other, and returns the model and the notes."""

    def native(x, states, kind="diag", seed=0, mixtures=1, floor=None):
        result = markova.fit(x, states, covariance=kind, seed=seed, mixtures=mixtures, min_variance=floor)
        return result.model, result.notes

    def estimator(x, states, kind="diag", seed=0, mixtures=1, floor=None):
        settings = {"covariance_type": kind, "random_state": seed, "min_covar": floor}
        result = hmm.GMMHMM(states, mixtures, **settings) if mixtures > 1 else hmm.GaussianHMM(states, **settings)
        return result.fit(x).to_model(), result.notes_

    return native if request.param == "native" else estimator


@pytest.mark.parametrize("seed", range(5))
def test_local_optimum_and_shuffled_labels(fit, seed):
    truth = np.arange(600) // 50 % 4
    x = np.random.default_rng(0).normal(size=600) + 6 * truth
    assert_array_equal(fit(x, 4, seed=seed)[0].decode(x).states, truth)


@pytest.mark.parametrize("kind", KINDS)
def test_state_never_left(fit, two, kind):
    x = np.r_[two, 100]
    assert np.isfinite(fit(x, 3, kind)[0].log_likelihood(x))


@pytest.mark.parametrize("kind", KINDS)
def test_starved_state(two, kind):
    init = markova.HMM([1 / 3] * 3, np.full((3, 3), 1 / 3), markova.Gaussian([0, 5, 1000], [1, 1, 1], kind))
    result, estimator = markova.fit(two, init=init), hmm.GaussianHMM.from_model(init).fit(two)
    for means, notes in (result.model.emissions.means, result.notes), (estimator.means_, estimator.notes_):
        assert_allclose(means[:, 0], [0, 5, 1000], atol=0.15)
        assert any("State 2 is empty" in note for note in notes)


@pytest.mark.parametrize(
    ("emissions", "x"),
    [
        (markova.Poisson([2, 9, 1e6]), [1, 3, 2, 8, 11, 9] * 20),
        (markova.Categorical([[0.7, 0.3, 0], [0.2, 0.8, 0], [0, 0, 1]]), [0, 0, 0, 1, 1, 1] * 20),
        (markova.Multinomial([[0.7, 0.3, 0], [0.2, 0.8, 0], [0, 0, 1]]), [[4, 1, 0], [1, 4, 0]] * 20),
        (markova.Mixture([[0.5, 0.5]] * 3, markova.Gaussian([0, 1, 5, 6, 900, 1000], 1)), np.linspace(0, 6, 99)),
    ],
)
def test_starved_state_in_other_families(emissions, x):
    result = markova.fit(x, init=markova.HMM([1 / 3] * 3, np.full((3, 3), 1 / 3), emissions))
    assert np.isfinite(result.log_likelihood)
    assert any("State 2 is empty" in note for note in result.notes)


@pytest.mark.parametrize("kind", ["full", "tied"])
def test_singular_covariance(fit, kind):
    x = np.random.default_rng(0).normal(size=(30, 10))
    scores = [
        fit(x * unit, 3, kind, mixtures=2)[0].log_likelihood(x * unit) + x.size * np.log(unit) for unit in (1, 2**-20)
    ]
    assert scores[0] == pytest.approx(scores[1], rel=1e-6)


def test_collinear_columns(fit, two):
    x = np.c_[two, 3 - 2 * two]
    assert_array_equal(fit(x, 2, "full")[0].decode(x).states, REGIMES)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("constant", [1, 0.1, 1e9])
def test_constant_column(fit, two, kind, constant):
    x = np.c_[np.full(400, constant), two]
    model, notes = fit(x, 2, kind)
    assert (model.decode(x).states == REGIMES).mean() > 0.99
    assert any("Column 0 is constant" in note for note in notes)
    if kind in ("diag", "full"):
        assert model.log_likelihood(x) == pytest.approx(BEST_SCORE, abs=1e-4)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("mixtures", [1, 2])
def test_floor_is_kept(fit, two, kind, mixtures):
    emissions = fit(np.r_[two, [2.5] * 30], 3, kind, mixtures=mixtures, floor=0.1)[0].emissions
    assert emissions.parameters["covariances"].min() >= 0.1 - 1e-15


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e-3, 0), (1e-60, 0), (1e40, 0), (1, 1e8), (-1, -1e9)])
def test_units_and_offsets(fit, two, unit, offset):
    x = two * unit + offset
    model, _ = fit(x, 2)
    assert model.log_likelihood(x) + 400 * np.log(abs(unit)) == pytest.approx(BEST_SCORE, abs=1e-4)
    assert_allclose(model.emissions.variances[:: int(np.sign(unit)), 0] / unit**2, [1.026, 0.953], atol=1e-3)


def test_states_far_apart_keep_their_own_spread(fit, two):
    assert_allclose(fit(two + 1e9 * REGIMES, 2)[0].emissions.variances[:, 0], [1.026, 0.953], atol=2e-3)


@pytest.mark.parametrize(
    ("x", "expected"),
    [([0, np.nan, 5], -4.245788721672628), ([0, None, 5], -4.245788721672628), ([0, 60], -1517.3335758)],
)
def test_missing_value_and_outlier(gm, x, expected):
    assert gm.log_likelihood(x) == pytest.approx(expected, abs=1e-7)
    assert hmm.GaussianHMM.from_model(gm, implementation="scaling").score(x) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("symbol", [3, -1, 0.5, np.inf])
def test_unknown_symbol(symbol):
    model = markova.HMM([1], [[1]], [[0.2, 0.3, 0.5]])
    for score in model.log_likelihood, hmm.CategoricalHMM.from_model(model).score:
        with pytest.raises(ValueError, match=f"row 1: {symbol} is not one of the model's symbols"):
            score([[0], [symbol]])


def test_impossible_data():
    model = markova.HMM([0.5, 0.5], np.full((2, 2), 0.5), [[0.5, 0.5, 0], [0.1, 0.9, 0]])
    estimator, x = hmm.CategoricalHMM.from_model(model), [[0], [2], [1]]
    assert model.log_likelihood(x) == estimator.score(x) == -np.inf
    for ask in model.decode, model.filter, model.smooth, estimator.predict, estimator.predict_proba, estimator.fit:
        with pytest.raises(ValueError, match="row 1: no path"):
            ask(x)


def test_invalid_model(gm):
    estimator = hmm.GaussianHMM.from_model(gm)
    estimator.transmat_ = [[0.5, 0.5], [1.2, -0.2]]
    with pytest.raises(ValueError, match=r"transmat_, row 1: got -0\.2"):
        estimator.score([[0]])


def test_wrong_shape(gm):
    for score in gm.log_likelihood, hmm.GaussianHMM.from_model(gm).score:
        with pytest.raises(ValueError, match="has 2 columns, but the model has 1"):
            score(np.zeros((5, 2)))


def test_parameters_that_are_not_trained_are_kept(two):
    estimator = hmm.GaussianHMM(2, params="mc")
    estimator.transmat_ = matrix = np.array([[0.7, 0.3], [0.1, 0.9]])
    assert_array_equal(estimator.fit(two).transmat_, matrix)
    assert_allclose(np.sort(estimator.means_[:, 0]), [0, 5], atol=0.15)


@pytest.mark.parametrize("kind", KINDS)
def test_covariances_make_the_round_trip(two, kind):
    x = np.c_[two, two[::-1]]
    estimator = hmm.GaussianHMM(2, kind).fit(x)
    score = estimator.score(x)
    estimator.covars_ = estimator.covars_
    assert (estimator.covars_.shape, estimator.score(x)) == ((2, 2, 2), score)


def test_false_convergence(two):
    result = markova.fit(two, 2, max_iter=2)
    assert not result.converged
    assert result.stop_reason.startswith("ran out of iterations")
    assert not hmm.GaussianHMM(2, n_iter=2, random_state=0).fit(two).monitor_.converged


def test_filtering_does_not_look_ahead(gm):
    x = [0, 2.6, 5, 5]
    assert (gm.filter(x)[1, 0], gm.smooth(x)[1, 0]) == pytest.approx((0.845168, 0.377534), abs=1e-6)


def test_posterior_decoding_scores_its_path(gm):
    assert gm.decode([0, 5, 5], method="posterior").log_prob == pytest.approx(-5.857908, abs=1e-6)
    assert hmm.GaussianHMM.from_model(gm).decode([0, 5, 5], algorithm="map")[0] == pytest.approx(-5.857908, abs=1e-6)


def test_memory_does_not_grow_with_the_data():
    random, peaks = np.random.default_rng(0), []
    model = markova.HMM(np.full(8, 1 / 8), random.dirichlet([1] * 8, 8), random.dirichlet([1] * 5, 8))
    for n_rows in 500_000, 500_000, 4_000_000:  # the first run compiles and allocates the scratch arrays
        x = random.integers(5, size=(n_rows, 1))
        tracemalloc.start()
        hmm.CategoricalHMM.from_model(model, n_iter=1).fit(x)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 2**21
