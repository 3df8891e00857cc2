"""The estimators against hmmlearn itself, and within scikit-learn."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from hmmlearn import hmm as their_hmm
from hmmlearn import vhmm as their_vhmm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import markova
from markova import hmm, vhmm

KINDS = "spherical", "diag", "full", "tied"
K, M, D, LENGTHS = 3, 2, 2, [150, 1, 89, 60]
RANDOM = np.random.default_rng(0)
CHAIN = {"startprob_": RANDOM.dirichlet([3] * K), "transmat_": RANDOM.dirichlet([3] * K, K)}
DIRICHLET = {"startprob_prior": RANDOM.uniform(1, 3, K), "transmat_prior": RANDOM.uniform(1, 3, (K, K))}
STATES = RANDOM.integers(K, size=sum(LENGTHS) // 5).repeat(5)
NUMBERS = RANDOM.normal(size=(len(STATES), D)) @ [[1, 0.4], [0, 1]] + 2 * STATES[:, None]
SYMBOLS = (STATES + RANDOM.integers(2, size=len(STATES)))[:, None]
COUNTS = RANDOM.poisson(2 + 4 * STATES[:, None], (len(STATES), D))
TRIALS = RANDOM.multinomial(7, RANDOM.dirichlet([1] * 4, K)[STATES])


def spread(kind, *states):
    random = np.random.default_rng(len(states))
    if kind in ("spherical", "diag"):
        return random.uniform(1, 2, states if kind == "spherical" else (*states, D))
    roots = random.normal(size=(*(states if kind == "full" else states[:-1]), D, D))
    return roots @ roots.mT + np.eye(D)


def cases():
    means, table = 2.0 * np.arange(K)[:, None] + [0.3, -0.2], RANDOM.dirichlet([3] * 4, K)
    for kind in KINDS:
        gaussian, settings = {"means_": means, "covars_": spread(kind, K)}, {"covariance_type": kind}
        yield "GaussianHMM", NUMBERS, gaussian, settings | {"covars_prior": 0}
        yield "GaussianHMM", NUMBERS, gaussian, settings | {"covars_prior": 0.01, "params": "tmc"}
        priors = {"means_prior": means + 1, "means_weight": 3.0, "covars_prior": 0.7, "covars_weight": 6}
        yield "GaussianHMM", NUMBERS, gaussian, settings | DIRICHLET | priors

        mixture = {"means_": means[:, None] + [[-0.5], [0.5]], "covars_": spread(kind, K, M)}
        mixture["weights_"], mixing = RANDOM.dirichlet([3] * M, K), settings | {"n_mix": M}
        yield "GMMHMM", NUMBERS, mixture, mixing
        priors = {"weights_prior": 2.0, "means_prior": 1.0, "means_weight": 2.0, "covars_weight": 3.0}
        priors["covars_prior"] = np.eye(D) if kind in ("full", "tied") else 1.5
        yield "GMMHMM", NUMBERS, mixture, mixing | priors

        beliefs = {"means_prior_": means * 0.5, "means_posterior_": means, "beta_prior_": np.full(K, 2.0)}
        beliefs |= {"beta_posterior_": np.full(K, 9.0), "scale_prior_": spread(kind, K)}
        dof = 3.0 if kind == "tied" else np.full(K, 3.0)
        beliefs |= {"dof_prior_": dof, "dof_posterior_": dof * 4, "scale_posterior_": spread(kind, K) * 10}
        yield "VariationalGaussianHMM", NUMBERS, beliefs, settings
    yield "CategoricalHMM", SYMBOLS, {"emissionprob_": table}, {}
    yield "CategoricalHMM", SYMBOLS, {"emissionprob_": table}, DIRICHLET | {"emissionprob_prior": 1.7, "params": "se"}
    yield "MultinomialHMM", TRIALS, {"emissionprob_": table}, DIRICHLET | {"n_trials": 7}
    yield "PoissonHMM", COUNTS, {"lambdas_": means + 3}, {}
    yield "PoissonHMM", COUNTS, {"lambdas_": means + 3}, {"lambdas_prior": 40.0, "lambdas_weight": 9.0}
    beliefs = {"emissionprob_prior_": np.full((K, 4), 0.4), "emissionprob_posterior_": table * 30}
    yield "VariationalCategoricalHMM", SYMBOLS, beliefs, {}


def prepared(modules, name, attributes, settings):
    is_variational = name.startswith("Variational")
    estimator = getattr(modules[is_variational], name)(
        K, **{"init_params": "", "n_iter": 6, "tol": -np.inf, **settings}
    )
    chain = {
        f"{stem}{part}_": array * size
        for stem, array in CHAIN.items()
        for part, size in [("prior", 2), ("posterior", 20)]
    }
    for attribute, value in ((chain if is_variational else CHAIN) | attributes).items():
        setattr(estimator, attribute, np.copy(value) if np.ndim(value) else value)
    return estimator


CASES = [
    pytest.param(*case, id=f"{case[0]}-{'-'.join(map(str, case[3]))}-{case[3].get('covariance_type')}")
    for case in cases()
]


@pytest.mark.parametrize(("name", "x", "attributes", "settings"), CASES)
def test_gives_the_numbers_of_hmmlearn(name, x, attributes, settings):
    ours = prepared((hmm, vhmm), name, attributes, settings).fit(x, LENGTHS)
    theirs = prepared((their_hmm, their_vhmm), name, attributes, settings).fit(x, LENGTHS)
    for attribute in [*CHAIN, *attributes]:
        expected = getattr(theirs, attribute)
        if attribute == "covars_" and name == "GaussianHMM" and settings["covariance_type"] == "spherical":
            expected = expected[:: len(expected) // K]  # hmmlearn repeats each state's matrix
        assert_allclose(getattr(ours, attribute), expected, rtol=1e-8, atol=1e-11, err_msg=attribute)
    assert_allclose(ours.monitor_.history, theirs.monitor_.history, rtol=1e-10)
    assert (ours.monitor_.iter, ours.n_features) == (theirs.monitor_.iter, theirs.n_features)
    for mine, expected in zip(ours.score_samples(x), theirs.score_samples(x), strict=True):
        assert_allclose(mine, expected, atol=1e-8)
    assert ours.score(x, LENGTHS) == pytest.approx(theirs.score(x, LENGTHS), rel=1e-10)
    assert ours.decode(x, LENGTHS)[0] == pytest.approx(theirs.decode(x, LENGTHS)[0], rel=1e-10)
    assert_array_equal(ours.decode(x, LENGTHS, "map")[1], theirs.decode(x, LENGTHS, "map")[1])
    assert_allclose(ours.predict_proba(x, LENGTHS), theirs.predict_proba(x, LENGTHS), atol=1e-9)
    if hasattr(theirs, "bic"):
        missed = (K - 1) * (M - 1) if name == "GMMHMM" else 0  # hmmlearn counts one state's mixture weights only
        expected = theirs.aic(x) + 2 * missed, theirs.bic(x) + np.log(len(x)) * missed
        assert (ours.aic(x), ours.bic(x)) == pytest.approx(expected)
        assert_allclose(ours.get_stationary_distribution(), theirs.get_stationary_distribution())


def test_stops_where_hmmlearn_stops():
    case = "PoissonHMM", {"lambdas_": [[2.0, 3], [5, 6], [8, 9]]}, {"n_iter": 500, "tol": 1e-2}
    ours, theirs = (prepared((module, None), *case).fit(COUNTS) for module in (hmm, their_hmm))
    assert 2 < ours.monitor_.iter == theirs.monitor_.iter < 500
    assert ours.monitor_.converged
    assert_allclose(ours.lambdas_, theirs.lambdas_)


DEFAULTS = [
    (hmm.GaussianHMM(K, "full"), NUMBERS),
    (hmm.GMMHMM(K, n_mix=2, n_iter=30), NUMBERS),
    (hmm.CategoricalHMM(K), SYMBOLS),
    (hmm.MultinomialHMM(K), TRIALS),
    (hmm.PoissonHMM(K), COUNTS),
    (hmm.VariationalCategoricalHMM(K), SYMBOLS),
    (hmm.VariationalGaussianHMM(K), NUMBERS),
]


@pytest.mark.parametrize(("estimator", "x"), DEFAULTS, ids=lambda value: type(value).__name__)
def test_finds_the_states_and_survives_cloning_and_pickling(estimator, x, tmp_path):
    with pytest.raises(NotFittedError):
        estimator.predict(x)
    fitted = clone(estimator).set_params(random_state=0).fit(x)
    overlap = pd.crosstab(fitted.predict(x), STATES).to_numpy()
    assert overlap.max(0).sum() > 0.7 * len(x)
    joblib.dump(fitted, tmp_path / "model")
    for copy in pickle.loads(pickle.dumps(fitted)), joblib.load(tmp_path / "model"), clone(fitted).fit(x):
        assert copy.score(x) == fitted.score(x)
    assert fitted.to_model().log_likelihood(x) == fitted.score(x)
    observations, states = fitted.sample(20, random_state=1, currstate=2)
    assert (observations.shape, states[0]) == ((20, x.shape[1]), 2)
    if hasattr(estimator, "from_model"):
        assert type(estimator).from_model(fitted.to_model()).score(x) == fitted.score(x)


def test_works_in_a_pipeline_on_a_frame(two):
    frame = pd.DataFrame({"value": two})
    pipeline = make_pipeline(StandardScaler(), hmm.GaussianHMM(2)).fit(frame)
    assert_array_equal(pipeline.predict(frame), np.arange(400) // 50 % 2)
    assert pipeline.predict_proba(frame).shape == (400, 2)


def test_an_edit_in_place_is_seen(gm):
    estimator = hmm.GaussianHMM.from_model(gm)
    before = estimator.score([[0.0]])
    estimator.means_[:] = 0
    assert estimator.score([[0.0]]) == pytest.approx(-np.log(2 * np.pi) / 2) != before


def test_a_left_to_right_chain_gets_its_states_in_time_order():
    x = np.tile(np.repeat([9.0, 1, 5], 20), 10) + np.random.default_rng(0).normal(size=600)
    estimator = hmm.GaussianHMM(3, init_params="mc", params="tmc", random_state=0)
    estimator.startprob_, estimator.transmat_ = [1, 0, 0], [[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]]
    estimator.fit(x[:, None], [60] * 10)
    assert_allclose(estimator.means_[:, 0], [9, 1, 5], atol=0.3)
    assert_array_equal(estimator.transmat_ == 0, [[0, 0, 1], [1, 0, 0], [1, 1, 0]])


def test_a_monitor_of_the_users_own_stops_the_fit(gm, two):
    class Impatient(hmm.ConvergenceMonitor):
        converged = property(lambda self: self.iter == 3)

    estimator = hmm.GaussianHMM.from_model(gm, tol=0)
    estimator.monitor_ = Impatient(0, 100, False)
    assert estimator.fit(two).monitor_.iter == 3


@pytest.mark.parametrize("kind", KINDS)
def test_variational_bayes_climbs_and_empties_spare_states(kind, two):
    estimator = hmm.VariationalGaussianHMM(4, kind, random_state=0).fit(two)
    assert np.diff(estimator.monitor_.history).min() > -1e-9
    assert len(set(estimator.predict(two))) == 2
    scaled = clone(estimator).fit(two / 1000 + 7)
    assert_allclose(scaled.predict_proba(two / 1000 + 7).max(1), estimator.predict_proba(two).max(1), atol=1e-4)


def test_a_second_fit_forgets_what_the_first_one_found(two):
    fresh, used = (hmm.GaussianHMM(2, params="stm", random_state=0) for _ in range(2))
    assert used.fit(two).fit(two * 10).score(two * 10) == fresh.fit(two * 10).score(two * 10)
    assert used.set_params(n_components=3).fit(two, [200, 0, 200]).covars_.shape == (3, 1, 1)


def test_variational_bayes_names_empty_states_and_constant_columns(two):
    notes = " ".join(hmm.VariationalGaussianHMM(3, random_state=0).fit(np.c_[two, np.ones(400)]).notes_)
    assert "is empty" in notes
    assert "Column 1 is constant" in notes


def test_an_estimator_does_not_drop_the_effects_of_covariates(gm):
    driven = markova.HMM(gm.start, gm.transitions, gm.emissions, effects=markova.Effects([[0, 1], [1, 0]], ["rain"]))
    with pytest.raises(markova.InputError, match="depend on 'rain', which GaussianHMM cannot follow"):
        hmm.GaussianHMM.from_model(driven)


def test_the_stationary_law_of_rare_moves_and_of_several_classes():
    estimator = hmm.GaussianHMM(2)
    estimator.transmat_ = [[1, 1e-20], [3e-20, 1]]
    assert_allclose(estimator.get_stationary_distribution(), [0.75, 0.25])
    estimator.n_components, estimator.transmat_ = 3, [[1, 0, 0], [0, 0.5, 0.5], [0, 0.5, 0.5]]
    assert_allclose(estimator.get_stationary_distribution(), [1 / 3] * 3)
