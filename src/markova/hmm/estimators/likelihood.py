"""The estimators that maximize the likelihood, or the posterior where there are priors."""

import string
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from markova.data.observations import Data, observe
from markova.errors import InputError
from markova.hmm.emissions.base import Emissions
from markova.hmm.estimators import hooks
from markova.hmm.estimators.base import Estimator, TrainingResult, broadcast
from markova.hmm.estimators.messages import PRIOR_NAMES
from markova.hmm.learning.fitting import fit
from markova.hmm.learning.log_prior import compute_log_prior
from markova.hmm.learning.result import Fit
from markova.hmm.model import HMM
from markova.hmm.rules import Prior

CHAIN = {"s": ("startprob_", "start"), "t": ("transmat_", "transitions")}


class BaseHMM(Estimator):
    """The base class of the five maximum-likelihood estimators. For a new family, see `markova.Family`."""

    __module__ = "markova.hmm"
    _attributes = CHAIN
    _family: ClassVar[type[Emissions]]
    min_covar: float | None = None

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: Any = 1.0,
        transmat_prior: Any = 1.0,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int | None = None,
        tol: float | None = None,
        verbose: bool = False,
        params: str = string.ascii_letters,
        init_params: str = string.ascii_letters,
        implementation: str = "log",
    ) -> None:
        self._store_arguments(locals())

    def _create_template(self, data: Data, given: dict[str, Any]) -> Emissions:
        """Return one state of the family, shaped for the data."""
        raise InputError(f"{type(self).__name__} has no emission family; {hooks.ADVICE}")

    def _get_starting_value(self, attribute: str, template: Emissions) -> Any:
        """Return an attribute in the shape that the model has for it."""
        return self._get_array(attribute)

    def _create_priors(self, template: Emissions) -> dict[str, Prior]:
        n = self.n_components
        return self._create_dirichlet_prior("start", (n,)) | self._create_dirichlet_prior("transitions", (n, n))

    def _create_dirichlet_prior(self, name: str, shape: tuple[int, ...]) -> dict[str, Prior]:
        """The mode of a Dirichlet posterior adds one less than the prior's parameter to each count."""
        value = getattr(self, PRIOR_NAMES[name])
        return {} if is_number(value, 1) else {name: Prior(broadcast(PRIOR_NAMES[name], value, shape) - 1)}

    def _create_training_model(self) -> HMM:
        """Return the model whose EM steps are hmmlearn's."""
        return self._create_model(self._create_emissions())

    def _run_training(self, X: Any, lengths: Any, init_params: str, tol: float, n_iter: int) -> TrainingResult:
        attributes = self._attributes
        fixed = [name for letter, (_, name) in attributes.items() if letter not in self.params]
        given = {
            name: attribute
            for letter, (attribute, name) in attributes.items()
            if self._is_starting_value(letter, attribute, init_params)
        }
        model = self._create_training_model() if len(given) == len(attributes) else None
        template = model.emissions if model else self._create_template(observe(X).data, given)
        priors = self._create_priors(template)
        run_fit = partial(fit, X, lengths=lengths, fixed=fixed, priors=priors, min_variance=self.min_covar)
        if model:
            result = self._run_em(partial(run_fit, smoothing=0, tol=0, rescore=False), model, priors, tol, n_iter)
        else:
            init = {name: self._get_starting_value(attribute, template) for name, attribute in given.items()}
            options = {"family": template, "init": dict.fromkeys(fixed) | init, "seed": self._draw_seed()}
            result = run_fit(self.n_components, max_iter=n_iter, tol=tol, **options)
        self._set_parameters(result.model)
        fitted = [attribute for attribute, name in attributes.values() if name not in given or name not in fixed]
        return TrainingResult(fitted, result.notes, () if model else result.history, result.converged)

    def _run_em(
        self, run_fit: Callable[..., Fit], model: HMM, priors: dict[str, Prior], tol: float, n_iter: int
    ) -> Fit:
        """Take EM steps from `model` until the monitor stops them.

        With a prior the log-likelihood may fall, so convergence is judged on the log-posterior. That needs the
        parameters after each step, so each step is one call of `run_fit`.
        """
        if not (priors and tol and n_iter):

            def report_step(history: Sequence[float]) -> bool:
                return self._report_step(history[-2], False if priors else None)

            return run_fit(init=model, max_iter=n_iter, until=report_step)
        expected_score = np.nan  # the log-likelihood at which the last step would have left the objective unchanged
        for _ in range(n_iter):
            result = run_fit(init=model, max_iter=1)
            score = result.history[0]
            if self._report_step(score, bool(abs(score - expected_score) < tol)):
                break
            rate_weights = result.shares[:, None]
            expected_score = score + compute_log_prior(model.chain, model.emissions, priors, rate_weights)
            model = result.model
            expected_score -= compute_log_prior(model.chain, model.emissions, priors, rate_weights)
        return result

    @classmethod
    def from_model(cls, model: HMM, **settings: Any) -> Self:
        """An estimator with a `markova.HMM`'s parameters, from which fitting goes on. Names become numbers."""
        if not isinstance(model.emissions, cls._family) or model.end is not None:
            raise InputError(f"model: {cls.__name__} takes one of the {cls._family.family} family with no `end`")
        model.check_plain(cls.__name__)
        arguments = {"n_components": model.n_states, "init_params": "", **cls._infer_arguments(model), **settings}
        estimator = cls(**arguments)
        estimator._set_parameters(model)
        return estimator

    @classmethod
    def _infer_arguments(cls, model: HMM) -> dict[str, Any]:
        """Return the constructor's arguments that the model's family implies."""
        return {}


def is_number(value: Any, number: float) -> bool:
    return isinstance(value, int | float) and value == number
