"""What all the estimators share: their attributes as a model, inference, and the outline of a fit."""

import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

from markova.chain.model import MarkovChain
from markova.data import checks
from markova.data.observations import observe
from markova.errors import InputError
from markova.hmm.emissions.base import Emissions
from markova.hmm.estimators import hooks
from markova.hmm.estimators.messages import translate_errors, translate_message
from markova.hmm.estimators.monitor import ConvergenceMonitor
from markova.hmm.estimators.serialization import MONITOR_SETTINGS, deserialize_attributes, serialize_attributes
from markova.hmm.learning.fitting import MAX_ITER, default_tol
from markova.hmm.model import HMM

logger = logging.getLogger("markova.hmm")


class TrainingResult(NamedTuple):
    fitted_attributes: Iterable[str]
    """Those that training initialized or changed."""
    notes: Sequence[str] = ()
    history: Sequence[float] = ()
    """The objective at the start and after each step, unless each was reported to the monitor."""
    converged: bool = False


@hooks.add_hook_stubs
class Estimator(BaseEstimator):
    """Subclasses take hmmlearn's arguments, and define how their attributes make a family."""

    _attributes: ClassVar[dict[str, tuple[str, str]]]
    """For each letter of `params`: the attribute, and the model's name for that parameter."""

    n_components: int
    startprob_prior: Any
    transmat_prior: Any
    algorithm: str
    random_state: Any
    n_iter: int | None
    tol: float | None
    verbose: bool
    params: str
    init_params: str
    implementation: str
    startprob_: Any
    transmat_: Any

    def _store_arguments(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments unchanged, as scikit-learn's `clone` requires."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def __sklearn_is_fitted__(self) -> bool:
        return all(attribute in vars(self) for attribute, _ in self._attributes.values())

    def __getstate__(self) -> dict[str, Any]:
        return serialize_attributes(super().__getstate__())

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(deserialize_attributes(state, self._attributes.get("c", ["covars_"])[0]))

    # Between the attributes and the model.

    def _create_emissions(self) -> Emissions:
        raise InputError(f"{type(self).__name__} has no emission family; {hooks.ADVICE}")

    def _set_parameters(self, model: HMM) -> None:
        self.startprob_ = model.start.copy()
        self.transmat_ = model.chain.dense.copy()

    def to_model(self) -> HMM:
        """The parameters as a `markova.HMM`."""
        hooks.reject_overridden_hooks(self, hooks.INFERENCE_HOOKS)
        if hooks.is_overridden(self, "_check"):
            self._check()
        return self._get_model()

    def _get_model(self) -> HMM:
        self._require_attributes(self._attributes)
        # Users edit the arrays in place, so only their contents show whether the last model still holds.
        arrays = (self._get_array(attribute) for attribute, _ in self._attributes.values())
        key = [self._get_shape_settings(), *((array.shape, array.tobytes()) for array in arrays)]
        cached = vars(self).get("_cached_model")
        if cached is None or cached[0] != key:
            with translate_errors():
                cached = self._cached_model = key, self._create_model(self._create_emissions())
        return cached[1]

    def _require_attributes(self, letters: Iterable[str]) -> None:
        if absent := [name for letter in letters if (name := self._attributes[letter][0]) not in vars(self)]:
            names = ", ".join(attribute.lstrip("_") for attribute in absent)
            raise NotFittedError(f"this {type(self).__name__} has no {names}; call fit, or set them")

    def _create_model(self, emissions: Emissions) -> HMM:
        state_count = checks.whole_number("n_components", self.n_components, 1)
        if emissions.n_states != state_count:
            name = next(attribute for letter, (attribute, _) in self._attributes.items() if letter not in "st")
            raise InputError(f"{name}: has {emissions.n_states} rows, but n_components is {state_count}")
        self.__dict__.setdefault("n_features", emissions.n_columns)
        return HMM(self._get_array("startprob_"), self._get_array("transmat_"), emissions, range(state_count))

    def _get_shape_settings(self) -> tuple:
        """Return the settings that shape the model, besides the arrays."""
        return (self.n_components,)

    def _get_array(self, attribute: str) -> np.ndarray:
        try:
            return np.asarray(getattr(self, attribute), np.float64)
        except TypeError, ValueError:
            raise InputError(f"{attribute}: got {checks.brief(getattr(self, attribute))}; give an array") from None

    @contextmanager
    def _read_observations(self, X: Any, lengths: Any, *, is_training: bool = False) -> Iterator[tuple[Any, Any]]:
        """Yield `X` and `lengths` as `markova.HMM` takes them. Errors in the block get the estimator's names.

        As in hmmlearn, all of a frame's columns count, by position, and a sequence may be empty.
        """
        if lengths is not None and (lengths := np.atleast_1d(lengths)).ndim == 1:
            lengths = lengths[lengths != 0]
        with translate_errors():
            yield X if isinstance(X, np.ndarray | list | tuple) else np.asarray(X), lengths

    # Inference.

    def score(self, X: Any, lengths: Any = None) -> float:
        """The log-likelihood."""
        model = self.to_model()
        with self._read_observations(X, lengths) as observations:
            return model.log_likelihood(*observations)

    def score_samples(self, X: Any, lengths: Any = None) -> tuple[float, np.ndarray]:
        """The log-likelihood, and (T, K) state probabilities given the whole sequence."""
        model = self.to_model()
        with self._read_observations(X, lengths) as observations:
            return model.score_and_smooth(*observations)

    def predict_proba(self, X: Any, lengths: Any = None) -> np.ndarray:
        """(T, K) state probabilities given the whole sequence."""
        return self.score_samples(X, lengths)[1]

    def decode(self, X: Any, lengths: Any = None, algorithm: str | None = None) -> tuple[float, np.ndarray]:
        """log P(path, X) and the path: the likeliest by "viterbi", or each row's likeliest state by "map"."""
        method = {"viterbi": "viterbi", "map": "posterior"}.get(algorithm or self.algorithm)
        if method is None:
            raise InputError(f"algorithm: got {algorithm or self.algorithm!r}; give 'viterbi' or 'map'")
        model = self.to_model()
        with self._read_observations(X, lengths) as observations:
            path = model.decode(*observations, method=method)
        return path.log_prob, path.indices

    def predict(self, X: Any, lengths: Any = None) -> np.ndarray:
        """A state for each row."""
        return self.decode(X, lengths)[1]

    def sample(
        self, n_samples: int = 1, random_state: Any = None, currstate: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """(n_samples, D) observations and their states, of which the first is `currstate` if that is given."""
        model = self.to_model()
        if currstate is not None:
            if currstate not in range(model.n_states):
                raise InputError(f"currstate: got {currstate!r}; give a state from 0 to {model.n_states - 1}")
            model = HMM(np.arange(model.n_states) == currstate, model.transitions, model.emissions)
        observations, states = self._sample_model(model, n_samples, random_state)
        if hooks.is_overridden(self, "_generate_sample_from_state"):
            source = check_random_state(self.random_state if random_state is None else random_state)
            rows = [self._generate_sample_from_state(state, random_state=source) for state in states]
            observations = np.atleast_2d(rows)
        return observations, states

    def _sample_model(self, model: HMM, n_samples: int, random_state: Any) -> tuple[np.ndarray, np.ndarray]:
        with translate_errors():
            drawn = model.sample(n_samples, self._draw_seed(random_state))
        return drawn.observations.reshape(n_samples, -1), drawn.states

    def _draw_seed(self, random_state: Any = None) -> Any:
        source = self.random_state if random_state is None else random_state
        if isinstance(source, int | np.integer | np.random.Generator):
            return source
        if not (source is None or source is np.random or isinstance(source, np.random.RandomState)):
            raise InputError(f"random_state: expected an integer, a NumPy generator or None, got {source!r}")
        return check_random_state(source).randint(2**31, size=4)

    def aic(self, X: Any, lengths: Any = None) -> float:
        """Akaike's information criterion. Lower is better."""
        return -2 * self.score(X, lengths) + 2 * sum(self._get_n_fit_scalars_per_param().values())

    def bic(self, X: Any, lengths: Any = None) -> float:
        """The Bayesian information criterion, over the rows that are not entirely missing. Lower is better."""
        emissions = self.to_model().emissions
        values = self._encode_observations(X, emissions)
        penalty = math.log(max(len(values) - len(emissions.missing_rows(values)), 1))
        return -2 * self.score(X, lengths) + penalty * sum(self._get_n_fit_scalars_per_param().values())

    def _encode_observations(self, X: Any, emissions: Emissions) -> np.ndarray:
        with self._read_observations(X, None) as observations:
            return emissions.encode(observe(*observations).data)

    def get_stationary_distribution(self) -> np.ndarray:
        """The long-run share of each state. Of several such laws, the one of least norm."""
        self._require_attributes("t")
        with translate_errors():
            laws = MarkovChain(self._get_array("transmat_"), range(self.n_components)).stationary_laws()
        weights = 1 / np.square(laws).sum(1)  # the laws share no state
        return weights @ laws / weights.sum()

    # Private methods of hmmlearn that user code calls.

    def _check(self) -> None:
        """Raise an error if the attributes are not a valid model."""
        self._get_model()

    def _init(self, X: Any, lengths: Any = None) -> None:
        """Initialize, from one starting point, the attributes that `init_params` names or that are not set."""
        with self._read_observations(X, lengths, is_training=True) as (X, lengths):
            self._record_fitted_values(self._run_training(X, lengths, self.init_params, 0.0, 0).fitted_attributes)

    def _get_emissions(self) -> Emissions:
        """Return the emissions, for which `startprob_` and `transmat_` need not be set."""
        if self.__sklearn_is_fitted__():
            return self._get_model().emissions
        self._require_attributes(letter for letter in self._attributes if letter not in "st")
        with translate_errors():
            return self._create_emissions()

    def _compute_log_likelihood(self, X: Any) -> np.ndarray:
        """Return the (T, K) log-density of each row under each state."""
        return self._compute_log_emissions(X, self._get_emissions())

    def _compute_likelihood(self, X: Any) -> np.ndarray:
        return np.exp(self._compute_log_emissions(X, self._get_emissions()))

    def _compute_log_emissions(self, X: Any, emissions: Emissions) -> np.ndarray:
        from markova.engine.graphs.layers import _log_evidence

        return _log_evidence(emissions, self._encode_observations(X, emissions), emissions.n_states)

    def _generate_sample_from_state(self, state: int, random_state: Any = None) -> np.ndarray:
        model = self._get_model()
        model = HMM(np.arange(model.n_states) == state, model.transitions, model.emissions)
        return self._sample_model(model, 1, np.random if random_state is None else random_state)[0][0]

    def _get_n_fit_scalars_per_param(self) -> dict[str, int]:
        """Return the number of free parameters for each letter of `params`."""
        state_count, emissions = self.n_components, self._get_emissions()
        counts = {"s": state_count - 1, "t": state_count * (state_count - 1)}
        total = emissions.count_parameters({})
        for letter, (_, name) in self._attributes.items():
            if letter not in counts:
                is_fixed = np.ones(emissions.parameters[name].shape, bool)
                counts[letter] = total - emissions.count_parameters({name: is_fixed})
        return counts

    # Training.

    def fit(self, X: Any, lengths: Any = None) -> Self:
        """Take EM steps from the attributes if `init_params` spares them all, and else search for the best fit."""
        hooks.reject_overridden_hooks(self, hooks.INFERENCE_HOOKS + hooks.TRAINING_HOOKS)
        with self._read_observations(X, lengths, is_training=True) as (X, lengths):
            row_count = len(X) if getattr(X, "ndim", 1) else 0
            tol, n_iter = self._begin_fit(row_count)
            init_params = self.init_params
            if hooks.is_overridden(self, "_init"):
                self._init(np.asarray(X), np.array([row_count]) if lengths is None else lengths)
                init_params = ""
            has_custom_check = hooks.is_overridden(self, "_check")
            if has_custom_check and self.__sklearn_is_fitted__() and not self._attributes.keys() & set(init_params):
                self._check()
            return self._end_fit(self._run_training(X, lengths, init_params, tol, n_iter))

    def _run_training(self, X: Any, lengths: Any, init_params: str, tol: float, n_iter: int) -> TrainingResult:
        """Set the attributes. Those that are set and that `init_params` spares are the starting point."""
        raise NotImplementedError

    @cached_property
    def monitor_(self) -> ConvergenceMonitor:
        """The progress of the last fit. It may be edited, or replaced by a subclass, before fitting."""
        self._monitor_settings = self._get_monitor_settings(0)
        return ConvergenceMonitor(**self._monitor_settings)

    def _get_monitor_settings(self, row_count: int) -> dict[str, Any]:
        tol = default_tol(row_count) if self.tol is None else self.tol
        return {"tol": tol, "n_iter": MAX_ITER if self.n_iter is None else self.n_iter, "verbose": self.verbose}

    def _begin_fit(self, row_count: int) -> tuple[float, int]:
        """Check the shared settings and reset the monitor. Return the tolerance and the iteration limit."""
        checks.whole_number("n_components", self.n_components, 1)
        if self.implementation not in ("log", "scaling"):
            raise InputError(
                f"implementation: got {self.implementation!r}; give 'log' or 'scaling', which are the same"
            )
        monitor, settings = self.monitor_, self._get_monitor_settings(row_count)
        previous = vars(self).get("_monitor_settings", {})
        # A setting of the monitor follows the estimator's until the user gives it another value.
        inherited = [name for name in previous if getattr(monitor, name, None) == previous[name]]
        self._monitor_settings = {name: settings[name] for name in MONITOR_SETTINGS if name in inherited}
        vars(monitor).update(self._monitor_settings)
        if not isinstance(tol := getattr(monitor, "tol", settings["tol"]), Real):
            raise InputError(f"tol: expected a number, got {checks.brief(tol)}")
        limits = [getattr(monitor, "n_iter", settings["n_iter"]), *([] if self.n_iter is None else [self.n_iter])]
        monitor._reset()
        return max(float(tol), 0.0), min(checks.whole_number("n_iter", limit, 0) for limit in limits)

    def _is_starting_value(self, letter: str, attribute: str, init_params: str) -> bool:
        """Return whether training starts from this attribute. One that is not to be trained is never replaced."""
        if attribute not in vars(self) or letter not in init_params:
            return attribute in vars(self)
        if np.array_equal(vars(self)[attribute], vars(self).get("_fitted_values", {}).get(attribute, np.nan)):
            return False  # the last fit set it, not the user
        if letter in self.params:
            logger.warning("%s is set, but will be overwritten since init_params has %r", attribute.lstrip("_"), letter)
        return letter not in self.params

    def _report_step(self, value: float, has_objective_converged: bool | None = None) -> bool:
        """Report the `value` from before the step that was just taken, as hmmlearn does. Return whether to stop."""
        self.monitor_.report(value)
        self.monitor_.has_objective_converged = has_objective_converged
        return self.monitor_.converged

    def _record_fitted_values(self, attributes: Iterable[str]) -> None:
        self._fitted_values = {attribute: np.array(vars(self)[attribute]) for attribute in attributes}

    def _end_fit(self, result: TrainingResult) -> Self:
        # A run that converges in one step reports its start too, so that the last gain can be read off.
        for value in result.history[0 if result.converged and len(result.history) == 2 else 1 :]:
            self.monitor_.report(value)
        if result.history:
            self.monitor_.has_objective_converged = bool(result.converged)
            if _has_custom_stopping_rule(self.monitor_):
                logger.warning(
                    "%s.converged did not stop this fit, since a search of many starts stops by tol and n_iter; "
                    "for a single EM run, set all the parameters and init_params=''",
                    type(self.monitor_).__name__,
                )
        self._record_fitted_values(result.fitted_attributes)
        self.notes_ = tuple(map(translate_message, result.notes))
        for note in self.notes_:
            logger.warning("%s", note)
        if hooks.is_overridden(self, "_check"):
            self._check()
        return self


def _has_custom_stopping_rule(monitor: object) -> bool:
    """Return whether `converged` is neither Markova's nor that of hmmlearn's own monitor."""
    owner = next(cls for cls in type(monitor).__mro__ if "converged" in vars(cls) or cls is object)
    return owner.__module__ not in ("markova.hmm", "hmmlearn.base")


def broadcast(argument: str, value: Any, shape: tuple[int, ...]) -> np.ndarray:
    """A prior as an array of `shape`. One with too few axes gives a value for each state, unless it fits as it is."""
    if isinstance(value, float | int) and math.isfinite(value):
        return np.full(shape, float(value))
    array = checks.finite_array(argument, value, range(len(shape) + 1), f"a number, or shape {shape}")
    for candidate in array, checks.by_state(array, len(shape)):
        if all(have in (1, want) for have, want in zip(candidate.shape[::-1], shape[::-1], strict=False)):
            return np.broadcast_to(candidate, shape)
    raise InputError(f"{argument}: got shape {array.shape}; give a number, or shape {shape}")
