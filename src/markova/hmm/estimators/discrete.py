"""Estimators for symbols and counts."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from markova.data import checks
from markova.data.observations import Data
from markova.engine.trellis import Statistics
from markova.errors import ImpossibleSequenceError, InputError, RowError
from markova.hmm.emissions.base import Emissions
from markova.hmm.emissions.categorical import Categorical
from markova.hmm.emissions.multinomial import Multinomial
from markova.hmm.emissions.numbers import Support, check_width, checked
from markova.hmm.emissions.poisson import Poisson
from markova.hmm.estimators.base import Estimator, broadcast, logger
from markova.hmm.estimators.likelihood import CHAIN, BaseHMM, is_number
from markova.hmm.model import HMM
from markova.hmm.rules import Prior, Rules

MOST_SYMBOLS = 10**7


def numbered_symbols(data: Data, n_features: Any) -> Categorical:
    """One state over the symbols 0, 1, ..., as many as `n_features` says or else as the data show."""
    if n_features is None:
        check_width(data, 1)
        values = checked(data, Support(0.0, MOST_SYMBOLS, True, f"a symbol's number, from 0 to {MOST_SYMBOLS:,}"))
        n_features = int(np.fmax.reduce(values, None, initial=0)) + 1
    count = checks.whole_number("n_features", n_features, 1)
    return Categorical(np.full((1, count), 1 / count))


def _get_shape(X: Any) -> tuple[int, ...]:
    """Return the shape of an array or a nested list, or () if its rows differ in length."""
    try:
        return np.shape(X)
    except ValueError:
        return ()


class SymbolStates(Estimator):
    """`emissionprob_` over numbered symbols, for the likelihood and the variational estimator alike."""

    _attributes = CHAIN | {"e": ("emissionprob_", "probabilities")}
    n_features: int | None

    @contextmanager
    def _read_observations(self, X: Any, lengths: Any, *, is_training: bool = False) -> Iterator[tuple[Any, Any]]:
        """As in hmmlearn, the rows of a wide `X` are concatenated, so one row is one sequence."""
        with super()._read_observations(X, lengths) as (X, lengths):
            if len(shape := _get_shape(X)) == 2 and shape[1] > 1:
                X = np.asanyarray(X).reshape(-1, 1)
                if lengths is not None and lengths.dtype.kind in "iuf" and lengths.sum() == shape[0]:
                    lengths = lengths * shape[1]
                if shape[0] > 1 and (lengths is None or len(lengths) < shape[0]):
                    logger.warning(
                        "X has shape %s, but %s takes one symbol in each row, so the rows are concatenated; "
                        "if each row is a sequence, give X.reshape(-1, 1) and lengths=[%d] * %d",
                        *(shape, type(self).__name__, shape[1], shape[0]),
                    )
            try:
                yield X, lengths
            except ImpossibleSequenceError:
                raise
            except RowError as error:
                raise RowError(error.row, self._describe_invalid_symbol(np.ravel(X).item(error.row))) from None

    def _describe_invalid_symbol(self, symbol: Any) -> str:
        problem = f"{symbol!r} is not one of the model's symbols, the integers from 0 to n_features - 1"
        if isinstance(symbol, Real) and 0 <= float(symbol) < MOST_SYMBOLS and not float(symbol) % 1:
            return f"{problem}; fit with n_features={float(symbol) + 1:.0f} or more"
        return f"{problem}; number the symbols, as scikit-learn's LabelEncoder does"

    def _create_emissions(self) -> Emissions:
        emissions = Categorical(np.atleast_2d(self._get_array("emissionprob_")))
        if self.n_features not in (None, width := len(emissions.symbols)):
            raise InputError(f"emissionprob_: has {width} columns, but n_features is {self.n_features!r}")
        return emissions

    def _get_shape_settings(self) -> tuple:
        return self.n_components, self.n_features

    def _set_parameters(self, model: HMM) -> None:
        super()._set_parameters(model)
        self.emissionprob_ = model.emissions.parameters["probabilities"].copy()
        self.n_features = self.emissionprob_.shape[1]


class CategoricalHMM(SymbolStates, BaseHMM):
    """Each row is one symbol, numbered from 0. `emissionprob_` is (n_components, n_features)."""

    __module__ = "markova.hmm"
    _family = Categorical

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: Any = 1.0,
        transmat_prior: Any = 1.0,
        *,
        emissionprob_prior: Any = 1.0,
        n_features: int | None = None,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int | None = None,
        tol: float | None = None,
        verbose: bool = False,
        params: str = "ste",
        init_params: str = "ste",
        implementation: str = "log",
    ) -> None:
        self._store_arguments(locals())

    def _create_template(self, data: Data, given: dict[str, Any]) -> Emissions:
        if "probabilities" in given and self.n_features is None:
            return numbered_symbols(data, np.atleast_1d(self._get_array("emissionprob_")).shape[-1])
        return numbered_symbols(data, self.n_features)

    def _create_priors(self, template: Emissions) -> dict[str, Prior]:
        shape = self.n_components, len(template.alphabets[0])
        return super()._create_priors(template) | self._create_dirichlet_prior("probabilities", shape)


class MultinomialHMM(BaseHMM):
    """Each row counts the trials that fell in each column. `emissionprob_` is (n_components, n_features)."""

    __module__ = "markova.hmm"
    _family = Multinomial
    _attributes = CHAIN | {"e": ("emissionprob_", "probabilities")}
    _fitted_n_trials: int | None = None
    n_trials: Any

    def __init__(
        self,
        n_components: int = 1,
        n_trials: Any = None,
        startprob_prior: Any = 1.0,
        transmat_prior: Any = 1.0,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int | None = None,
        tol: float | None = None,
        verbose: bool = False,
        params: str = "ste",
        init_params: str = "ste",
        implementation: str = "log",
    ) -> None:
        self._store_arguments(locals())

    def _get_trial_count(self) -> int | None:
        if self.n_trials is None or isinstance(self.n_trials, Integral):
            return self._fitted_n_trials if self.n_trials is None else int(self.n_trials)
        totals = np.unique(checks.finite_array("n_trials", self.n_trials, range(3), "a total, or one for each row"))
        return int(totals[0]) if len(totals) == 1 else None

    def _create_emissions(self) -> Emissions:
        return Multinomial(np.atleast_2d(self._get_array("emissionprob_")), self._get_trial_count())

    def _get_shape_settings(self) -> tuple:
        return self.n_components, self._get_trial_count()

    @contextmanager
    def _read_observations(self, X: Any, lengths: Any, *, is_training: bool = False) -> Iterator[tuple[Any, Any]]:
        with super()._read_observations(X, lengths) as (X, lengths):
            if self._looks_like_symbols(X, is_training):
                raise InputError(
                    f"X: has shape {np.shape(X)} and looks like a sequence of symbols; for those use CategoricalHMM, "
                    "which was called MultinomialHMM before hmmlearn 0.2.8. "
                    "MultinomialHMM takes rows of n_features counts that sum to n_trials"
                )
            yield X, lengths

    def _looks_like_symbols(self, X: Any, is_training: bool) -> bool:
        """Return whether `X` is one column, or one row that is not plausibly a single observation."""
        shape = _get_shape(X)
        if len(shape) != 2 or 1 not in shape or shape[1] == 1:
            return len(shape) == 1 or shape[1:] == (1,)
        if "emissionprob_" not in vars(self) or (is_training and "e" in self.init_params):
            return self.n_components > 1
        if shape[1:] != np.shape(self.emissionprob_)[-1:]:
            return True
        has_trials = self.n_trials is not None or self._fitted_n_trials is not None or hasattr(self, "notes_")
        return not has_trials and bool(np.max(X) < shape[1])  # hmmlearn rejects any data for such a model

    def _create_template(self, data: Data, given: dict[str, Any]) -> Emissions:
        return Multinomial.blank(data)

    def _sample_model(self, model: HMM, n_samples: int, random_state: Any) -> tuple[np.ndarray, np.ndarray]:
        if self._get_trial_count() is None:
            raise InputError("n_trials: sampling needs a single total for all rows; for symbols use CategoricalHMM")
        return super()._sample_model(model, n_samples, random_state)

    def _set_parameters(self, model: HMM) -> None:
        super()._set_parameters(model)
        self.emissionprob_ = model.emissions.parameters["probabilities"].copy()
        self.n_features, self._fitted_n_trials = self.emissionprob_.shape[1], model.emissions.arguments()["trials"]


class _SharedPriorPoisson(Poisson):
    """hmmlearn weighs each state's prior against all the rows, which is to give it the state's share of the prior."""

    def maximise(self, statistics: Statistics, rules: Rules) -> Self:
        share, prior = statistics[0] / np.maximum(statistics[0].sum(0), 1e-300), rules.prior("rates")
        shared = Prior(prior.total * share, prior.weight * share)
        return super().maximise(statistics, replace(rules, priors={"rates": shared}))


class PoissonHMM(BaseHMM):
    """Each row holds independent counts. `lambdas_` is (n_components, n_features)."""

    __module__ = "markova.hmm"
    _family = Poisson
    _attributes = CHAIN | {"l": ("lambdas_", "rates")}
    lambdas_prior: Any
    lambdas_weight: Any

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: Any = 1.0,
        transmat_prior: Any = 1.0,
        lambdas_prior: Any = 0.0,
        lambdas_weight: Any = 0.0,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int | None = None,
        tol: float | None = None,
        verbose: bool = False,
        params: str = "stl",
        init_params: str = "stl",
        implementation: str = "log",
    ) -> None:
        self._store_arguments(locals())

    def _create_emissions(self, family: type[Poisson] = Poisson) -> Emissions:
        rates = self._get_array("lambdas_")
        return family(np.atleast_2d(rates) if self.n_components == 1 else rates)

    def _create_template(self, data: Data, given: dict[str, Any]) -> Emissions:
        return _SharedPriorPoisson.blank(data)

    def _create_training_model(self) -> HMM:
        return self._create_model(self._create_emissions(_SharedPriorPoisson))

    def _create_priors(self, template: Emissions) -> dict[str, Prior]:
        if all(value is None or is_number(value, 0) for value in (self.lambdas_prior, self.lambdas_weight)):
            return super()._create_priors(template)
        shape = self.n_components, template.n_columns or 1
        gamma = (broadcast(name, getattr(self, name), shape) for name in ("lambdas_prior", "lambdas_weight"))
        return super()._create_priors(template) | {"rates": Prior(*gamma)}

    def _set_parameters(self, model: HMM) -> None:
        super()._set_parameters(model)
        self.lambdas_ = model.emissions.parameters["rates"].copy()
        self.n_features = self.lambdas_.shape[1]
