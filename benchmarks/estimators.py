"""Each estimator beside hmmlearn's, from the same parameters: an EM step on large data, and every call on 100 rows."""

import numpy as np
from hmmlearn import hmm as their_hmm
from hmmlearn import vhmm as their_vhmm

import markova
from benchmarks.measure import heading, ratio, row, seconds
from markova import hmm

STATES, MIXED, ROWS = 4, 3, 500_000
CALLS = "score", "decode", "predict_proba"


def gaussian(random, shape, width, kind):
    means = random.normal(size=(*shape, width)) * 3 / width**0.5
    if kind == "diag":
        return means, random.uniform(0.5, 2, means.shape)
    roots = random.normal(size=(*shape, width, width)) / width**0.5
    return means, roots @ roots.mT + np.eye(width)


def cases():
    """A title, the class's name, its settings, its attributes, and the family that they describe."""
    random = np.random.default_rng(0)
    table, rates = random.dirichlet(np.ones(10), STATES), random.uniform(1, 20, (STATES, 2))
    yield "10 symbols", "CategoricalHMM", {}, {"emissionprob_": table}, markova.Categorical(table)
    yield "10 columns", "MultinomialHMM", {"n_trials": 20}, {"emissionprob_": table}, markova.Multinomial(table, 20)
    yield "2 columns", "PoissonHMM", {}, {"lambdas_": rates}, markova.Poisson(rates)
    beliefs = {"emissionprob_prior_": np.ones(table.shape), "emissionprob_posterior_": table * 100}
    yield "10 symbols", "VariationalCategoricalHMM", {}, beliefs, markova.Categorical(table)
    for kind, width in ("diag", 1), ("diag", 5), ("full", 20):
        title, settings = f"{kind}, {width} column{'s' * (width > 1)}", {"covariance_type": kind}
        means, spread = gaussian(random, (STATES,), width, kind)
        family = markova.Gaussian(means, spread)
        yield title, "GaussianHMM", settings | {"covars_prior": 0.01}, {"means_": means, "covars_": spread}, family
        beliefs = {"means_prior_": 0 * means, "means_posterior_": means, "scale_prior_": spread}
        beliefs |= {"scale_posterior_": 50 * spread, "dof_prior_": np.full(STATES, width + 1.0)}
        beliefs |= {"beta_prior_": np.ones(STATES)} | dict.fromkeys(
            ["beta_posterior_", "dof_posterior_"], np.full(STATES, 50.0)
        )
        yield title, "VariationalGaussianHMM", settings, beliefs, family
        means, spread = gaussian(random, (STATES, MIXED), width, kind)
        weights = random.dirichlet(np.full(MIXED, 9), STATES)
        family = markova.Mixture(weights, markova.Gaussian(np.concatenate(means), np.concatenate(spread)))
        settings |= {"n_mix": MIXED} | ({} if kind == "diag" else {"covars_prior": np.eye(width), "covars_weight": 1.0})
        yield (
            f"{MIXED} × {title}",
            "GMMHMM",
            settings,
            {"means_": means, "covars_": spread, "weights_": weights},
            family,
        )


def compare(name, settings, attributes, family):
    start, moves = np.full(STATES, 1 / STATES), 0.8 * np.eye(STATES) + 0.2 / STATES
    n_rows = (
        ROWS // 5 if family.n_columns == 20 or name == "VariationalGaussianHMM" else ROWS
    )  # or hmmlearn takes minutes
    x = markova.HMM(start, moves, family).sample(n_rows, 0).observations.reshape(n_rows, -1)
    chain, is_variational = {"startprob_": start, "transmat_": moves}, name.startswith("Variational")
    if is_variational:
        chain = {f"{stem}{part}_": 9 * array for stem, array in chain.items() for part in ("prior", "posterior")}
    classes = getattr(hmm, name), getattr(their_vhmm if is_variational else their_hmm, name)

    def fitted(kind, x, steps):
        estimator = kind(STATES, init_params="", n_iter=steps, tol=-np.inf, implementation="scaling", **settings)
        for attribute, value in (chain | attributes).items():
            setattr(estimator, attribute, value.copy())
        if name == "GMMHMM" and kind is classes[1]:  # else it runs k-means at every fit, and discards the result
            estimator._init = lambda x, lengths=None: (
                estimator._check_and_set_n_features(x),
                estimator._init_covar_priors(),
                estimator._fix_priors_shape(),
            )
        return estimator.fit(x)

    pair = [fitted(kind, x, 1) for kind in classes]
    np.testing.assert_allclose(pair[0].transmat_, pair[1].transmat_, rtol=1e-7)
    np.testing.assert_allclose(pair[0].score(x[:100]), pair[1].score(x[:100]), rtol=1e-8)
    tasks = [
        lambda n: fitted(classes[n], x, 1),
        lambda n: fitted(classes[n], x[:100], 1),
        lambda n: fitted(classes[n], x[:100], 10),
    ]
    tasks += [lambda n, call=call: getattr(pair[n], call)(x[:100]) for call in CALLS] + [lambda n: pair[n].sample(100)]
    for task in tasks:
        task(0)
    return [ratio(seconds(lambda t=task: t(1), 0.2) / seconds(lambda t=task: t(0), 0.2)) for task in tasks]


def main():
    small = "1 step", "10 steps", *CALLS, "sample"
    heading("The estimators", "Class", "Data", "1 step, large data", *(f"{task}, 100 rows" for task in small))
    for title, name, *case in cases():
        row(name, title, *compare(name, *case))
