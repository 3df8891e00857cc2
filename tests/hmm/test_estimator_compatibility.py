"""Code written for hmmlearn: private methods, subclasses, input shapes, priors, messages and pickles."""

import copy
import functools
import inspect
import io
import pickle
from pathlib import Path

import joblib
import numpy as np
import pytest
from hmmlearn import base as hmmlearn_base
from hmmlearn import hmm as hmmlearn_hmm
from hmmlearn import vhmm as hmmlearn_vhmm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from markova import InputError, hmm
from markova.hmm.estimators import hooks
from markova.hmm.learning.log_prior import compute_log_prior

RANDOM = np.random.default_rng(0)
STATES = np.arange(200) // 20 % 2
NUMBERS = RANDOM.normal(size=(200, 2)) + 2.5 * STATES[:, None]
SYMBOLS = (STATES + RANDOM.integers(2, size=200))[:, None]
COUNTS = RANDOM.poisson(2 + 4 * STATES[:, None], (200, 2))
TRIALS = RANDOM.multinomial(5, np.array([[0.6, 0.3, 0.1], [0.1, 0.3, 0.6]])[STATES])
DATA = {
    "GaussianHMM": NUMBERS,
    "GMMHMM": NUMBERS,
    "CategoricalHMM": SYMBOLS,
    "MultinomialHMM": TRIALS,
    "PoissonHMM": COUNTS,
    "VariationalCategoricalHMM": SYMBOLS,
    "VariationalGaussianHMM": NUMBERS,
}
CATEGORICAL_NAMES = "CategoricalHMM", "VariationalCategoricalHMM"
INFERENCE_METHODS = "score", "score_samples", "predict", "predict_proba", "decode", "aic", "bic"
EMISSIONS = [[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]]
PICKLES = Path(__file__).parent / "pickles"


def create_estimator(name, cls=None, **settings):
    defaults = {"n_components": 2, "random_state": 0} | ({"n_mix": 2} if name == "GMMHMM" else {})
    return (cls or getattr(hmm, name))(**defaults | settings)


@functools.cache
def fit_once(name):
    return create_estimator(name, n_iter=30).fit(DATA[name])


def get_fitted(name):
    return copy.deepcopy(fit_once(name))


def set_attributes(estimator, **attributes):
    chain = {"startprob_": [0.5, 0.5], "transmat_": [[0.7, 0.3], [0.3, 0.7]]}
    for name, value in (chain | attributes).items():
        setattr(estimator, name, np.array(value))
    return estimator


def get_hmmlearn_class(name):
    return getattr(hmmlearn_vhmm if name.startswith("Variational") else hmmlearn_hmm, name)


def convert_to_hmmlearn(estimator):
    name = type(estimator).__name__
    peer = create_estimator(name, get_hmmlearn_class(name))
    vars(peer).update({name: value for name, value in vars(estimator).items() if name.endswith(("_", "n_features"))})
    return peer


# Private methods and subclasses.


@pytest.mark.parametrize("name", DATA)
def test_private_methods_return_the_values_of_hmmlearn(name):
    estimator, x = get_fitted(name), DATA[name]
    peer = convert_to_hmmlearn(estimator)
    assert_allclose(estimator._compute_log_likelihood(x), peer._compute_log_likelihood(x), rtol=1e-9)
    assert_allclose(estimator._compute_likelihood(x[:1]), peer._compute_likelihood(x[:1]), rtol=1e-9)
    assert estimator._generate_sample_from_state(1, np.random.RandomState(0)).shape == x.shape[1:]
    if name == "GMMHMM":
        actual, expected = (model._compute_log_weighted_gaussian_densities(x, 1) for model in (estimator, peer))
        assert_allclose(actual, expected)
    if name != "VariationalGaussianHMM":  # hmmlearn counts its hyperparameters, and one state's mixture weights
        expected = peer._get_n_fit_scalars_per_param() | ({"w": 2} if name == "GMMHMM" else {})
        assert estimator._get_n_fit_scalars_per_param() == expected


def test_compute_log_likelihood_needs_only_the_emission_parameters():
    estimator = hmm.CategoricalHMM(2)
    estimator.emissionprob_ = EMISSIONS
    assert_allclose(estimator._compute_log_likelihood([[2], [0]]), np.log([[0.1, 0.6], [0.7, 0.1]]))


def test_every_private_method_of_hmmlearn_is_called_or_rejected():
    modules = {"hmmlearn.base", "hmmlearn._emissions", "hmmlearn.hmm", "hmmlearn.vhmm"}
    classes = {cls for name in DATA for cls in get_hmmlearn_class(name).__mro__ if cls.__module__ in modules}
    expected = {
        name
        for cls in classes
        for name, value in vars(cls).items()
        if inspect.isfunction(value) and name[0] == "_" and name[1] != "_"
    }
    called = {"_init", "_check", "_generate_sample_from_state", "_get_n_fit_scalars_per_param"}
    assert {*hooks.INFERENCE_HOOKS, *hooks.TRAINING_HOOKS, *called} == expected


@pytest.mark.parametrize("name", DATA)
def test_fit_rejects_overridden_hooks(name):
    for hook in (*hooks.INFERENCE_HOOKS, *hooks.TRAINING_HOOKS):
        mixin = type("Mixin", (), {hook: lambda self, *args: None})
        estimator = create_estimator(name, type("Custom", (mixin, getattr(hmm, name)), {}))
        with pytest.raises(InputError, match=rf"Custom overrides {hook}, .*markova\.Family"):
            estimator.fit(DATA[name])


@pytest.mark.parametrize("method", INFERENCE_METHODS)
def test_inference_rejects_a_hook_that_is_set_on_the_instance(method):
    estimator = get_fitted("GaussianHMM")
    estimator._compute_log_likelihood = lambda x: np.zeros((len(x), 2))
    with pytest.raises(InputError, match=r"markova\.Family"):
        getattr(estimator, method)(NUMBERS)


def test_base_class_and_unimplemented_hooks_point_to_family():
    class Custom(hmm.BaseHMM):
        @functools.wraps(hmm.BaseHMM._compute_log_likelihood)
        def _compute_log_likelihood(self, x):
            return np.zeros((len(x), 2))

    with pytest.raises(InputError, match=r"overrides _compute_log_likelihood.*markova\.Family"):
        Custom(2).fit(NUMBERS)
    with pytest.raises(NotImplementedError, match=r"_do_estep is private to hmmlearn.*markova\.Family"):
        get_fitted("GaussianHMM")._do_estep(NUMBERS, None)


class LabelledHMM(hmm.GaussianHMM):
    def __init__(self, n_components=1, label="", random_state=None):
        super().__init__(n_components, random_state=random_state)
        self.label = label

    def fit(self, X, lengths=None):
        self._seed, self._states = 1, ["low", "high"]
        return super().fit(X, lengths)

    def predict(self, X, lengths=None):
        return [self._states[state] for state in super().predict(X, lengths)]


def test_subclass_without_hooks_fits_clones_and_pickles():
    estimator = pickle.loads(pickle.dumps(clone(LabelledHMM(2, "a", 0)).fit(NUMBERS)))
    assert_array_equal(estimator.means_, hmm.GaussianHMM(2, random_state=0).fit(NUMBERS).means_)
    assert (estimator.label, estimator.predict([[0, 0], [3, 3]])) == ("a", ["low", "high"])


@pytest.mark.parametrize("name", DATA)
def test_overridden_init_sets_the_starting_point(name):
    attribute = "transmat_posterior_" if name.startswith("Variational") else "transmat_"
    transitions = np.array([[0.9, 0.1], [0.2, 0.8]])

    class Custom(getattr(hmm, name)):
        def _init(self, x, lengths=None):
            super()._init(x, lengths)
            assert_array_equal(lengths, [200])
            setattr(self, attribute, transitions)

    estimator = create_estimator(name, Custom, params="smcwel", n_iter=3, tol=-np.inf).fit(DATA[name])
    assert_array_equal(getattr(estimator, attribute), transitions)
    assert estimator.monitor_.iter == 3


def test_overridden_check_sampler_and_parameter_count_are_called():
    class Custom(hmm.CategoricalHMM):
        def _check(self):
            self.transmat_ = self.transmat_ / self.transmat_.sum(1, keepdims=True)
            super()._check()

        def _generate_sample_from_state(self, state, random_state):
            return [10 + state]

        def _get_n_fit_scalars_per_param(self):
            return {"e": 100}

    estimator = set_attributes(Custom(2, init_params=""), emissionprob_=EMISSIONS, transmat_=[[3, 1], [1, 3]])
    observations, states = copy.copy(estimator).sample(10)
    assert_array_equal(observations, 10 + states[:, None])
    assert estimator.fit(SYMBOLS).aic(SYMBOLS) == 200 - 2 * estimator.score(SYMBOLS)


def test_variational_means_follow_the_posterior():
    estimator = get_fitted("VariationalGaussianHMM")
    estimator.means_posterior_ = estimator.means_posterior_ + 7
    assert estimator.score(NUMBERS + 7) == pytest.approx(fit_once("VariationalGaussianHMM").score(NUMBERS))


# Input shapes.


@pytest.mark.parametrize("name", CATEGORICAL_NAMES)
def test_categorical_estimators_take_one_sequence_as_a_row(name):
    estimator = get_fitted(name)
    for method in (*INFERENCE_METHODS, "_compute_log_likelihood"):
        np.testing.assert_equal(getattr(estimator, method)(SYMBOLS.T.tolist()), getattr(estimator, method)(SYMBOLS))
    assert estimator.score(SYMBOLS.T, [1]) == estimator.score(SYMBOLS)
    assert estimator.score(SYMBOLS.T, [50, 150]) == estimator.score(SYMBOLS, [50, 150])
    assert_array_equal(clone(estimator).fit(SYMBOLS.T).emissionprob_, estimator.emissionprob_)


@pytest.mark.filterwarnings("ignore:Inputs of shape other than")
def test_rows_of_symbols_are_concatenated_as_in_hmmlearn(caplog):
    estimator, rows = get_fitted("CategoricalHMM"), SYMBOLS.reshape(4, 50)
    for lengths in [1, 3], None:
        assert estimator.score(rows, lengths) == pytest.approx(convert_to_hmmlearn(estimator).score(rows, lengths))
    assert "lengths=[50] * 4" in caplog.text


@pytest.mark.parametrize("method", [*INFERENCE_METHODS, "fit", "_compute_log_likelihood"])
@pytest.mark.parametrize("init_params", ["", "ste"])
@pytest.mark.parametrize("x", [SYMBOLS, SYMBOLS.T, SYMBOLS[:, 0], [[0, 2, 1]]], ids=["column", "row", "1d", "short"])
def test_multinomial_error_for_symbols_names_categorical_hmm(method, init_params, x):
    estimator = set_attributes(hmm.MultinomialHMM(2, init_params=init_params), emissionprob_=EMISSIONS)
    with pytest.raises(InputError, match="use CategoricalHMM"):
        getattr(estimator, method)(x)


def test_multinomial_scores_one_row_of_counts():
    estimator = set_attributes(hmm.MultinomialHMM(2, n_trials=3), emissionprob_=EMISSIONS)
    assert estimator.score([[0, 2, 1]]) == pytest.approx(np.log(3 * (0.2**2 * 0.1 + 0.3**2 * 0.6) / 2))


def test_bic_does_not_count_missing_rows():
    estimator = get_fitted("GaussianHMM")
    assert estimator.bic(np.r_[NUMBERS, np.full((500, 2), np.nan)]) == pytest.approx(estimator.bic(NUMBERS))


# Priors and convergence.


@pytest.mark.parametrize("n_iter", [1, None])
def test_prior_below_one_leaves_the_training_data_possible(n_iter):
    x = SYMBOLS % 2
    x[120] = 2
    estimator = hmm.CategoricalHMM(2, emissionprob_prior=0.4, init_params="", n_iter=n_iter)
    set_attributes(estimator, emissionprob_=[[0.6, 0.3, 0.1], [0.5, 0.4, 0.1]])
    assert np.isfinite(estimator.fit(x).score(x))


def test_prior_below_one_is_not_blamed_for_an_impossible_starting_point():
    estimator = hmm.CategoricalHMM(2, transmat_prior=0.5, init_params="")
    with pytest.raises(InputError, match=r"X, row \d+: no path"):
        set_attributes(estimator, emissionprob_=[[0.5, 0.5, 0], [0.5, 0.5, 0]]).fit(SYMBOLS)


def generate_prior_cases():
    sticky = {"transmat_prior": 1 + 300 * np.eye(2), "startprob_prior": 2.0}
    means, priors = [[0.0, 0], [2.5, 2.5]], {"means_prior": 1.0, "means_weight": 30.0, "covars_weight": 20}
    covariances = {"diag": np.ones((2, 2)), "spherical": np.ones(2), "full": [np.eye(2)] * 2, "tied": np.eye(2)}
    for kind, covars in covariances.items():
        scatter = 60 * np.eye(2) if kind in ("full", "tied") else 60.0
        settings = priors | {"covariance_type": kind, "covars_prior": scatter}
        yield "GaussianHMM", {"means_": means, "covars_": covars}, settings
        mixture = {"means_": np.add(np.array(means)[:, None], [[-1], [1]]), "covars_": [covars] * 2}
        yield "GMMHMM", mixture | {"weights_": np.full((2, 2), 0.5)}, settings | {"weights_prior": 9.0}
    yield "CategoricalHMM", {"emissionprob_": EMISSIONS}, {"emissionprob_prior": 20.0}
    yield "MultinomialHMM", {"emissionprob_": EMISSIONS}, sticky | {"n_trials": 5}
    yield "PoissonHMM", {"lambdas_": [[2.0, 2], [6, 6]]}, {"lambdas_prior": 400.0, "lambdas_weight": 50.0}


@pytest.mark.parametrize(("name", "attributes", "settings"), list(generate_prior_cases()))
def test_fit_with_a_prior_converges_on_the_log_posterior(name, attributes, settings):
    def create(cls=None, **limits):
        return set_attributes(create_estimator(name, cls, init_params="", **settings, **limits), **attributes)

    x = DATA[name]
    estimator, expected = create(tol=1e-5).fit(x), create(n_iter=400, tol=-np.inf).fit(x)
    assert estimator.monitor_.converged
    assert not expected.monitor_.converged
    assert estimator.score(x) == pytest.approx(expected.score(x), abs=0.1)
    peer = create(get_hmmlearn_class(name), n_iter=5, tol=-np.inf).fit(x)
    assert_allclose(list(estimator.monitor_.history)[:5], peer.monitor_.history)

    if name != "PoissonHMM":  # whose prior changes with the state proportions
        stepped, objective = create(n_iter=1), []
        for _ in range(estimator.monitor_.iter):
            model = stepped.to_model()
            priors = stepped._create_priors(model.emissions)
            objective.append(stepped.score(x) + compute_log_prior(model.chain, model.emissions, priors))
            stepped.fit(x)
        gains = np.diff(objective)
        assert gains[:-1].min() >= 1e-5 > abs(gains[-1])


@pytest.mark.parametrize("name", DATA)
def test_one_state_converges(name):
    monitor = create_estimator(name, n_components=1).fit(DATA[name]).monitor_
    assert monitor.converged
    assert monitor.history[-1] == pytest.approx(monitor.history[-2])


@pytest.mark.parametrize("base", [hmm.ConvergenceMonitor, hmmlearn_base.ConvergenceMonitor])
@pytest.mark.parametrize("name", DATA)
def test_custom_stopping_rule_stops_em_and_is_named_after_a_search(name, base, caplog):
    estimator = create_estimator(name, n_iter=10)
    estimator.monitor_ = type("Custom", (base,), {"converged": property(lambda self: self.iter == 3)})(0, 100, False)
    estimator.fit(DATA[name])
    assert "Custom.converged did not stop this fit" in caplog.text
    assert estimator.set_params(init_params="").fit(DATA[name]).monitor_.iter == 3


def test_monitor_settings_follow_the_estimator_until_they_are_edited():
    estimator = get_fitted("PoissonHMM").set_params(init_params="", tol=-np.inf, n_iter=7)
    assert estimator.fit(COUNTS).monitor_.iter == 7
    estimator.monitor_.n_iter = 4
    assert estimator.fit(COUNTS).monitor_.iter == 4
    estimator.monitor_ = hmm.ConvergenceMonitor(1e9, 50, False)
    assert estimator.fit(COUNTS).monitor_.iter == 2


def test_given_parameters_keep_unseen_events_at_zero():
    estimator = set_attributes(hmm.CategoricalHMM(2, init_params=""), emissionprob_=EMISSIONS)
    assert_array_equal(estimator.fit(SYMBOLS % 2).emissionprob_[:, 2], 0)


@pytest.mark.parametrize("symbol_count", [4, 3000])
def test_variational_fit_gives_unseen_events_a_probability(symbol_count):
    x = np.repeat([0, 1, symbol_count - 2], [100, 100, 1])[:, None]
    estimator = hmm.VariationalCategoricalHMM(2, n_features=symbol_count, random_state=0).fit(x)
    assert min(estimator.startprob_.min(), estimator.transmat_.min()) > 1e-3
    assert estimator.emissionprob_.min() > 1e-3 / symbol_count
    states = estimator.predict(x)
    assert_array_equal(estimator.predict([[1], [1], [0], [0], [symbol_count - 1]])[:4], states[[100, 100, 0, 0]])


def test_variational_gaussian_fit_labels_unseen_starts_and_transitions():
    x = RANDOM.normal(np.repeat([0.0, 10, 20], 300))[:, None]
    estimator = hmm.VariationalGaussianHMM(3, random_state=0).fit(x)
    assert_array_equal(estimator.predict([[20], [0], [20], [10], [0]]), [2, 0, 2, 1, 0])


# Messages.


@pytest.mark.parametrize("name", DATA)
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_components": 0}, "n_components: "),
        ({"n_iter": -1}, "n_iter: "),
        ({"tol": "small"}, "tol: "),
        ({"random_state": -1}, "random_state: "),
        ({"random_state": "a"}, "random_state: "),
        ({"transmat_prior": np.ones(5)}, "transmat_prior: "),
    ],
)
def test_errors_name_the_constructor_argument(name, settings, message):
    with pytest.raises(InputError, match=f"^{message}"):
        create_estimator(name, **settings).fit(DATA[name])


@pytest.mark.parametrize(
    ("name", "attribute", "value", "message"),
    [
        ("GaussianHMM", "transmat_", [[0.5, 0.6], [0.5, 0.5]], "transmat_, row 0: "),
        ("GaussianHMM", "startprob_", [1.0], "startprob_: "),
        ("GaussianHMM", "means_", np.zeros((3, 2)), "means_: has 3 rows, but n_components is 2"),
        ("GaussianHMM", "covars_", -np.ones((2, 2)), "covars_, row 0: "),
        ("GMMHMM", "weights_", np.ones((2, 2)), "weights_, row 0: "),
        ("GMMHMM", "weights_", np.ones((2, 1)), "weights_: "),
        ("CategoricalHMM", "emissionprob_", np.ones((2, 3)), "emissionprob_, row 0: "),
        ("CategoricalHMM", "emissionprob_", np.eye(2), "emissionprob_: has 2 columns, but n_features is 3"),
        ("CategoricalHMM", "emissionprob_", np.eye(3), "emissionprob_: has 3 rows, but n_components is 2"),
        ("MultinomialHMM", "n_trials", -1, "n_trials: "),
        ("PoissonHMM", "lambdas_", -np.ones((2, 2)), "lambdas_, row 0: "),
    ],
)
@pytest.mark.parametrize("method", ["score", "fit"])
def test_errors_name_the_attribute(name, attribute, value, message, method):
    estimator = get_fitted(name).set_params(init_params="")
    setattr(estimator, attribute, value)
    with pytest.raises(InputError, match=f"^{message}"):
        getattr(estimator, method)(DATA[name])


@pytest.mark.parametrize("name", DATA)
def test_errors_name_the_method_argument(name):
    estimator, x = get_fitted(name), DATA[name].astype(float)
    with pytest.raises(InputError, match=r"^lengths: .* but X has 200 rows"):
        estimator.score(x, [5])
    with pytest.raises(InputError, match=r"^n_samples: "):
        estimator.sample(0)
    x[3] = np.inf
    for method in (*INFERENCE_METHODS, "fit"):
        with pytest.raises(InputError, match=r"^X, row 3"):
            getattr(estimator, method)(x)


def test_messages_name_min_covar_n_trials_and_n_features():
    with pytest.raises(InputError, match=r"^min_covar: "):
        hmm.GaussianHMM(2, min_covar=-1).fit(NUMBERS)
    with pytest.raises(InputError, match=r"^n_components: .* the 3 rows of X"):
        hmm.GaussianHMM(5).fit(NUMBERS[:3])
    with pytest.raises(InputError, match=r"^n_trials: "):
        set_attributes(hmm.MultinomialHMM(2), emissionprob_=EMISSIONS).sample(3)
    for name in CATEGORICAL_NAMES:
        with pytest.raises(InputError, match=r"^X, row 1: 7 is not one .* fit with n_features=8 or more"):
            get_fitted(name).predict([[0], [7]])
    notes = " ".join(hmm.GaussianHMM(3, random_state=0).fit(np.r_[NUMBERS[:, 0], 40][:, None]).notes_)
    assert "min_variance" not in notes


# Pickles.


@pytest.mark.parametrize("suffix", ["pickle", "joblib"])
def test_pickles_of_commit_10b1632_give_the_same_results(suffix):
    """Each record holds an estimator that the commit fitted, its data and its results."""
    path = PICKLES / f"estimators_10b1632.{suffix}"
    records = pickle.loads(path.read_bytes()) if suffix == "pickle" else joblib.load(path)
    assert {type(record["estimator"]).__name__ for record in records} == DATA.keys()
    for record in records:
        estimator, x = record["estimator"], record["X"]
        assert estimator.score(x) == pytest.approx(record["score"], rel=1e-12)
        assert estimator.predict(x).tolist() == record["states"]
        assert list(estimator.monitor_.history) == record["history"]
        assert estimator.monitor_.converged == record["converged"]
        assert estimator.sample(3)[0].shape == (3, x.shape[1])
        assert estimator.set_params(init_params="", n_iter=9, tol=-np.inf).fit(x).monitor_.iter == 9


@pytest.mark.parametrize("name", DATA)
def test_pickle_holds_only_public_names_and_plain_data(name, caplog):
    estimator, x, imported_names = get_fitted(name), DATA[name], set()
    expected = estimator.score(x)

    class RecordingUnpickler(pickle.Unpickler):
        def find_class(self, module, name):
            imported_names.add(f"{module}.{name}")
            return super().find_class(module, name)

    loaded = RecordingUnpickler(io.BytesIO(pickle.dumps(estimator))).load()
    imported_names = {name for name in imported_names if not name.startswith("numpy")}
    assert imported_names == {f"markova.hmm.{name}", "markova.hmm.ConvergenceMonitor", "collections.deque"}
    assert not [key for key in (*estimator.__getstate__(), *vars(estimator.monitor_)) if key.startswith("_")]
    assert (loaded.score(x), loaded.monitor_.converged) == (expected, estimator.monitor_.converged)
    assert loaded.fit(x).score(x) == expected
    assert "overwritten" not in caplog.text


def test_pickle_of_a_later_version_is_rejected():
    state = get_fitted("PoissonHMM").__getstate__()
    state["markova_state"]["version"] += 1
    with pytest.raises(InputError, match="upgrade Markova"):
        hmm.PoissonHMM().__setstate__(state)
