"""One suite for every family. Add a new family to FAMILIES."""

import pickle
from dataclasses import dataclass
from itertools import permutations, product

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import markova
from markova import (
    Bernoulli,
    Categorical,
    Gamma,
    Gaussian,
    Independent,
    LogNormal,
    Mixture,
    Multinomial,
    NegativeBinomial,
    Poisson,
    StudentT,
    VonMises,
    ZeroInflated,
)


@dataclass
class Exponential(markova.Family):
    rates: np.ndarray

    @classmethod
    def initial(cls, x):
        return cls(1 / np.nanmean(x, 0)[None])

    def log_density(self, x):
        return np.nansum(np.log(self.rates) - x[:, None] * self.rates, 2)

    def statistics(self, x, weights):
        return weights.T @ (x == x), weights.T @ np.nan_to_num(x)

    def update(self, counts, sums):
        return Exponential(counts / sums)

    def sample(self, states, random):
        return random.exponential(1 / self.rates[states])

    def distribution(self, column):
        return stats.expon(scale=1 / self.rates[:, column])


MEANS, MATRICES = [[0, 1, 2], [2, -1, 3]], np.array([np.eye(3) + 0.5, np.diag([1, 2, 0.7]) - 0.2])
TABLE = [[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]]
FAMILIES = {
    "categorical": (Categorical(TABLE, "abc"), {}),
    "one column": (Gaussian([0, 2], [1, 2]), {}),
    "full": (Gaussian(MEANS, MATRICES), {}),
    "tied": (Gaussian(MEANS, MATRICES[0], "tied"), {"covariance": "tied"}),
    "diag": (Gaussian(MEANS, [[1, 2, 0.5], [2, 1, 1]]), {"covariance": "diag"}),
    "spherical": (Gaussian(MEANS, [1, 2]), {"covariance": "spherical"}),
    "poisson": (Poisson([[0.5, 300], [3, 280]]), {"family": "poisson"}),
    "multinomial": (Multinomial(TABLE, 4), {"family": "multinomial"}),
    "mixture": (Mixture([[0.3, 0.7], [0.6, 0.4]], Gaussian([0, 8, 4, 12], [1, 1, 0.5, 1])), {"mixtures": 2}),
    "full mixture": (
        Mixture([[0.4, 0.6]] * 2, Gaussian(np.outer([0, 4, 8, 12], [1, 1, 0]), [*MATRICES] * 2)),
        {"mixtures": 2},
    ),
    "poisson mixture": (
        Mixture([[0.5, 0.5], [0.3, 0.7]], Poisson([1, 12, 40, 90])),
        {"family": "poisson", "mixtures": 2},
    ),
    "independent": (
        Independent(
            [Gaussian(np.array(MEANS)[:, :2], MATRICES[:, :2, :2]), Categorical(TABLE, "abc"), Poisson([1, 4])],
            [[0, 2], [1], [3]],
        ),
        {"family": ["gaussian", "categorical", "gaussian", "poisson"]},
    ),
    "bernoulli": (Bernoulli([[0.1, 0.7, 0.2], [0.8, 0.2, 0.6]]), {"family": "bernoulli"}),
    "negative binomial": (NegativeBinomial([[2, 400], [9, 100]], [[1.5, 4], [3, 2]]), {"family": "negative-binomial"}),
    "gamma": (Gamma([[0.5, 30], [3, 10]], [[0.7, 5], [3, 2]]), {"family": "gamma"}),
    "log-normal": (LogNormal([[-1, 3], [1, 2]], [[0.5, 0.2], [1, 0.4]]), {"family": "lognormal"}),
    "student t": (StudentT([[0, 5], [4, 2]], [[1, 0.5], [2, 1]], [[2, 3], [2.5, 1.5]]), {"family": "Student t"}),
    "von mises": (VonMises([[-2.9, 1], [0.3, 2]], [[1.5, 8], [4, 1]]), {"family": "von_mises"}),
    "zeros and gamma": (ZeroInflated([0.35, 0.15], Gamma([0.5, 4], [2, 3])), {"family": "zero-inflated-gamma"}),
    "zeros and counts": (ZeroInflated([0.4, 0.1], Poisson([2, 9])), {"family": "zero-inflated-poisson"}),
    "user's own": (Exponential(np.array([[0.5, 4], [3, 1.0]])), {"family": Exponential}),
}
pytestmark = pytest.mark.parametrize("name", FAMILIES)


def model_of(name):
    return markova.HMM([0.3, 0.7], [[0.95, 0.05], [0.1, 0.9]], FAMILIES[name][0])


def with_gaps(x, share=0.25):
    x = x.astype(object if x.dtype == object else float)
    x[np.random.default_rng(1).random(x.shape) < share] = np.nan
    return x


COLUMNWISE = {
    Poisson: stats.poisson.pmf,
    Bernoulli: stats.bernoulli.pmf,
    NegativeBinomial: lambda x, mean, size: stats.nbinom.pmf(x, size, size / (size + mean)),
    Gamma: lambda x, mean, shape: stats.gamma.pdf(x, shape, scale=mean / shape),
    LogNormal: lambda x, mean, variance: stats.lognorm.pdf(x, np.sqrt(variance), scale=np.exp(mean)),
    StudentT: lambda x, location, scale, degrees: stats.t.pdf(x, degrees, location, scale),
    VonMises: lambda x, direction, concentration: stats.vonmises.pdf(x, concentration, direction),
    Exponential: lambda x, rate: stats.expon.pdf(x, scale=1 / rate),
}


def density(emissions, k, row):
    """P(the values that are present | state k), from SciPy."""
    seen = np.array([value == value for value in row])
    if not seen.any():
        return 1.0
    if isinstance(emissions, Independent):
        return np.prod(
            [density(part, k, row[group]) for part, group in zip(emissions.parts, emissions.columns, strict=True)]
        )
    if isinstance(emissions, Mixture):
        return sum(w * density(emissions.components, 2 * k + m, row) for m, w in enumerate(emissions.weights[k]))
    if isinstance(emissions, Categorical):
        return emissions.probabilities[k, emissions.symbols.index(row[0])]
    row = row.astype(float)
    if isinstance(emissions, Gaussian):
        matrix = emissions.covariances[k] if emissions.covariances.ndim == 3 else np.diag(emissions.covariances[k])
        return stats.multivariate_normal.pdf(row[seen], emissions.means[k, seen], matrix[np.ix_(seen, seen)])
    if isinstance(emissions, Multinomial):
        fillings = [full for full in product(range(5), repeat=3) if sum(full) == 4 and (row == full)[seen].all()]
        return stats.multinomial.pmf(fillings, 4, emissions.probabilities[k]).sum()
    if isinstance(emissions, ZeroInflated):
        chance, is_zero = emissions.zeros[k, 0], row[0] == 0
        is_excluded = is_zero and isinstance(emissions.base, Gamma)
        return chance * is_zero + (0 if is_excluded else (1 - chance) * density(emissions.base, k, row))
    return COLUMNWISE[type(emissions)](row[seen], *(array[k, seen] for array in emissions.parameters.values())).prod()


def test_densities_are_scipys_and_missing_values_are_marginalised(name):
    model = model_of(name)
    x = with_gaps(model.sample(60, seed=0).observations)
    logs = np.log([[density(model.emissions, k, row) for k in range(2)] for row in x.reshape(60, -1)])
    plain = model.with_emissions(markova.Precomputed(2))
    assert model.log_likelihood(x) == pytest.approx(plain.log_likelihood(logs), rel=1e-11)
    assert model.decode(x).log_prob == pytest.approx(plain.decode(logs).log_prob, rel=1e-11)
    assert_allclose(model.smooth(x), plain.smooth(logs), atol=1e-10)


@pytest.mark.parametrize("gaps", [0, 0.25])
def test_em_never_loses_likelihood(name, gaps):
    x = with_gaps(model_of(name).sample(600, seed=1).observations, gaps)
    rough = markova.fit(x, 2, max_iter=0, **FAMILIES[name][1]).model
    history = markova.fit(x, lengths=[100, 1, 499], weights=[2, 1, 0.5], init=rough, max_iter=25, tol=0).history
    assert np.diff(history).min() > -1e-9
    assert history[-1] > history[0] + 1
    assert np.diff(markova.fit(x, 2, **FAMILIES[name][1]).history).min() > -1e-9


@pytest.mark.parametrize("gaps", [0, 0.15])
def test_parameters_are_recovered(name, gaps):
    truth = model_of(name)
    x = with_gaps(truth.sample(8000, seed=2).observations, gaps)

    def is_close(model):
        def matches(order):
            found = model.emissions.take(order).parameters
            pairs = [(found[key], value) for key, value in truth.emissions.parameters.items()]
            return all(
                np.allclose(*pair, rtol=0.1, atol=0.15 if np.max(pair[1]) > 1 else 0.04) for pair in pairs
            ) and np.allclose(model.transitions[np.ix_(order, order)], truth.transitions, atol=0.025)

        return any(matches(list(order)) for order in permutations(range(2)))

    result = markova.fit(x, 2, **FAMILIES[name][1])
    assert result.log_likelihood > truth.log_likelihood(x)
    assert is_close(result.model)
    assert not is_close(markova.fit(x, 2, max_iter=0, **FAMILIES[name][1]).model)


def test_a_fit_with_gaps_is_a_maximum(name):
    """No small step in any parameter gains likelihood, so the M-step treats missing values exactly."""
    truth, random = model_of(name), np.random.default_rng(3)
    x = with_gaps(truth.sample(300, seed=3).observations)
    best = markova.fit(x, init=truth, tol=1e-11, max_iter=5000)
    other = markova.fit(x[: random.integers(150, 200)], init=truth, max_iter=1).model.emissions.parameters
    for key, value in best.model.emissions.parameters.items():
        for step in 1e-3, -1e-3:
            moved = best.model.emissions.replaced(**{key: value + step * (other[key] - value)})
            assert best.model.with_emissions(moved).log_likelihood(x) < best.log_likelihood + 1e-8


def test_saving_and_pickling_change_nothing(name, tmp_path):
    x = model_of(name).sample(200, seed=4).observations
    model = markova.fit(x, init=model_of(name), max_iter=2).model
    model.save(tmp_path / "model.json")
    for copy in markova.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        assert repr(copy) == repr(model)
        assert_array_equal(copy.smooth(x), model.smooth(x))
        assert_array_equal(copy.sample(20, seed=0).observations, model.sample(20, seed=0).observations)


def test_a_stream_is_the_filter(name):
    model = model_of(name)
    x = with_gaps(model.sample(40, seed=5).observations)
    stream = model.stream()
    assert_allclose([stream.update(row) for row in x], model.filter(x), atol=1e-12)
    assert stream.log_likelihood == pytest.approx(model.log_likelihood(x))


def test_fixed_parameters_survive(name):
    model = model_of(name)
    x = model.sample(200, seed=6).observations
    first = next(iter(model.emissions.parameters))
    fitted = markova.fit(x, init=model, fixed={first: [True, False], "transitions": True}, max_iter=5).model
    assert_array_equal(fitted.transitions, model.transitions)
    assert_array_equal(fitted.emissions.parameters[first][0], model.emissions.parameters[first][0])
    assert (fitted.emissions.parameters[first][1] != model.emissions.parameters[first][1]).any()


def test_a_weight_is_a_repeat(name, small_blocks):
    model = model_of(name)
    x = model.sample(500, seed=7).observations
    weighted = markova.fit(x, lengths=[200, 250, 50], weights=[2, 1, 0], init=model, max_iter=3, tol=0)
    repeated = markova.fit(np.concatenate([x[:200], x[:450]]), lengths=[200, 200, 250], init=model, max_iter=3, tol=0)
    assert_allclose(weighted.history, repeated.history, rtol=1e-11)
    assert weighted.bic == pytest.approx(repeated.bic)


def test_standard_errors_are_those_of_the_likelihoods_own_curvature(name):
    """Along any line, the variance is the inverse of the second difference. The lines here mix all the parameters."""
    truth = model_of(name)
    x = with_gaps(truth.sample(1500, seed=8).observations, 0.1)
    fit = markova.fit(x, init=truth, start="stationary", tol=1e-10, max_iter=3000, errors=True)
    found, model = fit.uncertainty, fit.model
    assert found.notes == ()
    for key in model.emissions.parameters:
        line = {
            other: found.covariance(other, key).reshape(*a.shape, -1)[..., 0] for other, a in found.estimates.items()
        }
        error = found.standard_errors[key].flat[0]

        def height(step, line=line):
            moved = {other: a + step * line[other] for other, a in model.emissions.parameters.items()}
            moves = model.transitions + step * line["transitions"]
            return markova.HMM("stationary", moves, model.emissions.replaced(**moved)).log_likelihood(x)

        assert reference.bend(height, 0.02 / error) == pytest.approx(-(error**2), rel=2e-3)
        assert (found.lower[key] < found.estimates[key]).all()
        assert (found.upper[key] > found.estimates[key]).all()


def test_residuals_are_standard_normal_under_the_model_alone(name):
    model = model_of(name)
    x = with_gaps(model.sample(2000, seed=9).observations, 0.1)
    residuals = model.residuals(x)
    assert_array_equal(np.isnan(residuals), (x != x).reshape(residuals.shape))
    for column in residuals.T:
        assert stats.kstest(column, "norm", nan_policy="omit").pvalue > 1e-3
    wrong = markova.HMM([0, 1], [[0.5, 0.5], [0, 1]], model.emissions).residuals(x)
    assert stats.kstest(wrong[:, 0], "norm", nan_policy="omit").pvalue < 1e-6


def test_a_forecast_far_ahead_describes_a_long_sample(name):
    model = model_of(name)
    x = model.sample(40_000, seed=10).observations.reshape(40_000, -1)
    found = model.forecast(x[:20], 150, level=0.8)
    assert_allclose(found.states[-1], [2 / 3, 1 / 3])
    for d, column in enumerate(x.T):
        if symbols := model.emissions.alphabets.get(d):
            assert_allclose(found.symbols[d][-1], [np.mean(column == symbol) for symbol in symbols], atol=0.02)
            continue
        column, mean = column.astype(float), found.mean[-1, d]
        if name == "von mises":
            assert np.sin(column - mean).mean() == pytest.approx(0, abs=0.02)
            column = mean + np.angle(np.exp(1j * (column - mean)))
        elif name != "student t":  # whose averages settle too slowly
            assert column.mean() == pytest.approx(mean, abs=0.05 * column.std())
        for end, chance in (found.lower, 0.1), (found.median, 0.5), (found.upper, 0.9):
            assert np.mean(column < end[-1, d]) - 0.025 < chance < np.mean(column <= end[-1, d]) + 0.025
