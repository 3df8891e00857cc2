"""Fits with standard errors beside statsmodels, and the cost of an EM step with covariates or in each family."""

import warnings
from functools import partial
from itertools import product

import numpy as np
from statsmodels.tsa.regime_switching.markov_regression import MarkovRegression

import markova
from benchmarks.measure import heading, ratio, row, seconds

MOVES = [[0.95, 0.05], [0.1, 0.9]]


def regimes(n_rows, has_regressor):
    """A simulated series, and a regressor whose slope switches too."""
    z = np.random.default_rng(1).normal(size=n_rows) if has_regressor else None
    emissions = markova.Gaussian([0, 3], [1, 2])
    if has_regressor:
        emissions = markova.Regression([0, 3], [1, -0.5], [1, 2], covariates=["z0"])
    return markova.HMM("stationary", MOVES, emissions).sample(n_rows, seed=0, covariates=z).observations[:, 0], z


def ours(x, z, starts):
    options = {} if z is None else {"covariates": z, "means_on": 0}
    fit = markova.fit(x, 2, start="stationary", starts=starts, errors=True, **options)
    return fit.log_likelihood, np.sort(fit.uncertainty.standard_errors["covariances"].ravel())


def theirs(x, z, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fit = MarkovRegression(x, 2, exog=z, switching_variance=True).fit(**options)
        return fit.llf, np.sort(fit.bse[-2:])


def timed_in_agreement(call, answer):
    """Seconds, or infinity if the peer stopped at another answer."""
    results = []
    time = seconds(lambda: results.append(call()))
    score, errors = results[0]
    return time if abs(score - answer[0]) < 0.01 and np.allclose(errors, answer[1], rtol=0.01) else np.inf


def with_errors(sizes=(200, 100_000)):
    """By default statsmodels takes one start and Markova twelve. Its search is not timed on the long series."""
    modes = {"default": {}, "no EM": {"em_iter": 0}, "L-BFGS": {"method": "lbfgs"}}
    columns = "statsmodels, ms (fastest mode)", "one start each", "our 12 starts, its 1", "12 starts each"
    heading("A fit with standard errors: times faster than statsmodels (our ms)", "Switching", "Rows", *columns)
    for has_regressor, n_rows in product((False, True), sizes):
        x, z = regimes(n_rows, has_regressor)
        answer = ours(x, z, None)
        peer = {mode: timed_in_agreement(partial(theirs, x, z, **options), answer) for mode, options in modes.items()}
        best = min(peer, key=peer.get)
        single, search = (timed_in_agreement(partial(ours, x, z, starts), answer) for starts in (1, None))
        assert np.isfinite([peer[best], single, search]).all()
        cells = [f"{ratio(peer[best] / time)} ({time * 1e3:.1f})" for time in (single, search)]
        searching = partial(theirs, x, z, search_reps=11, **modes[best])
        cells.append(ratio(timed_in_agreement(searching, answer) / search) if n_rows < 10_000 else "")
        name = "mean, slope, variance" if has_regressor else "mean, variance"
        row(name, f"{n_rows:,}", f"{peer[best] * 1e3:,.0f} ({best})", *cells)


def variants(n_states):
    """Emissions, and the effects of any covariates on the transitions."""
    k, ones = np.arange(n_states), np.ones(n_states)
    gaussian, gamma = markova.Gaussian(2 * k, ones), markova.Gamma(2.0**k, 4 * ones)
    slopes = np.random.default_rng(0).normal(0, 0.5, (n_states, n_states, 3)) * (1 - np.eye(n_states))[..., None]
    return {
        "Gaussian, ns a row": (gaussian, None),
        "transitions on 1 covariate": (gaussian, markova.Effects(slopes[..., :1])),
        "transitions on 3 covariates": (gaussian, markova.Effects(slopes)),
        "means on 1 covariate": (markova.Regression(2 * k, ones, ones, covariates=["z0"]), None),
        "means on 2 lags": (markova.Regression(k, np.outer(ones, [0.3, 0.2]), ones, lags=2), None),
        "Bernoulli": (markova.Bernoulli((k + 0.5) / n_states), None),
        "negative binomial": (markova.NegativeBinomial(3 + 10 * k, 5 * ones), None),
        "negative binomial, large counts": (markova.NegativeBinomial(1000 * (k + 1), 20 * ones), None),
        "gamma": (gamma, None),
        "log-normal": (markova.LogNormal(k, ones / 4), None),
        "Student t": (markova.StudentT(3 * k, ones, 5 * ones), None),
        "von Mises": (markova.VonMises(6 * k / n_states - 3, 4 * ones), None),
        "zero-inflated gamma": (markova.ZeroInflated(ones / 10, gamma), None),
        "zero-inflated Poisson": (markova.ZeroInflated(ones / 10, markova.Poisson(2 + 6 * k)), None),
    }


def step_seconds(emissions, effects, n_rows, steps=5):
    """Of `fit` from the truth, over its steps, so that checking the input and building the rows count too."""
    n_states = emissions.n_states
    moves = 0.9 * np.eye(n_states) + 0.1 / n_states
    model = markova.HMM(np.full(n_states, 1 / n_states), moves, emissions, effects=effects)
    z = np.random.default_rng(2).normal(size=(n_rows, len(model.covariates))) if model.covariates else None
    x = model.sample(n_rows, seed=0, covariates=z).observations
    return seconds(lambda: markova.fit(x, covariates=z, init=model, max_iter=steps, tol=0), 0.1) / steps


def steps(cases=((2, 200), (2, 1_000_000), (3, 100_000), (4, 1_000_000), (8, 300_000))):
    heading("An EM step, in Gaussian steps", "", *(f"{k} states, {n:,} rows" for k, n in cases))
    # The best of three rounds, so that a slow spell of the machine cannot fall on the Gaussian alone.
    rounds = [[[step_seconds(*variants(k)[name], n) / n for k, n in cases] for name in variants(2)] for _ in range(3)]
    (plain, *names), (base, *others) = variants(2), np.min(rounds, axis=0)
    row(plain, *(f"{time * 1e9:.1f}" for time in base))
    for name, times in zip(names, others, strict=True):
        row(name, *map(ratio, times / base))


def main():
    with_errors()
    steps()
