"""Estimators with Gaussian states, and with mixtures of them."""

from typing import Any

import numpy as np

from markova.data import checks
from markova.data.observations import Data
from markova.engine.transitions import logarithm
from markova.errors import InputError
from markova.hmm.emissions.base import Emissions
from markova.hmm.emissions.gaussian import Gaussian
from markova.hmm.emissions.mixture import Mixture
from markova.hmm.estimators import covars
from markova.hmm.estimators.base import Estimator, broadcast
from markova.hmm.estimators.likelihood import CHAIN, BaseHMM, is_number
from markova.hmm.model import HMM
from markova.hmm.rules import Prior

GAUSSIAN = CHAIN | {"m": ("means_", "means"), "c": ("_covars_", "covariances")}


class GaussianStates(Estimator):
    """`means_` and `covars_`, for the likelihood and the variational estimator alike."""

    _attributes = GAUSSIAN
    covariance_type: str
    means_: Any

    @property
    def covars_(self) -> np.ndarray:
        """(n_components, n_features, n_features) matrices, of whatever kind. It may be set in the kind's own shape."""
        width = self._get_array("means_").shape[-1] if hasattr(self, "means_") else np.shape(self._covars_)[-1]
        if self.covariance_type == "full" and isinstance(self._covars_, np.ndarray):
            return self._covars_
        return np.array(covars.as_matrices(self._covariances(width), self.covariance_type))

    @covars_.setter
    def covars_(self, value: Any) -> None:
        self._covars_ = np.array(value, np.float64)

    def _covariances(self, width: int) -> np.ndarray:
        return covars.from_attribute(self._covars_, self.covariance_type, (self.n_components,), width)

    def _create_emissions(self) -> Emissions:
        means = checks.finite_array("means_", self.means_, [2], "a row for each state")
        if len(means) != self.n_components:
            raise InputError(f"means_: has {len(means)} rows, but n_components is {self.n_components!r}")
        return Gaussian(means, self._covariances(means.shape[1]), self.covariance_type)

    def _get_shape_settings(self) -> tuple:
        return self.n_components, self.covariance_type

    def _set_parameters(self, model: HMM) -> None:
        super()._set_parameters(model)
        parameters = model.emissions.parameters
        self.means_, self.n_features = parameters["means"].copy(), model.emissions.n_columns
        self._covars_ = covars.compacted(parameters["covariances"], self.covariance_type)


def _means_prior(mean: Any, weight: Any, states: tuple[int, ...], width: int) -> dict[str, Prior]:
    if is_number(weight, 0):
        return {}
    shape = *states, width
    weight = broadcast("means_weight", weight, shape if np.ndim(weight) > len(states) else states).reshape(*states, -1)
    return {"means": Prior(weight * broadcast("means_prior", mean, shape), weight)}


class GaussianHMM(GaussianStates, BaseHMM):
    """Gaussian states. `means_` is (n_components, n_features).

    `min_covar` is a floor on the variances, and by default follows the data's scale. There is no prior by default.
    """

    __module__ = "markova.hmm"
    _family = Gaussian
    means_prior: Any
    means_weight: Any
    covars_prior: Any
    covars_weight: Any

    def __init__(
        self,
        n_components: int = 1,
        covariance_type: str = "diag",
        min_covar: float | None = None,
        startprob_prior: Any = 1.0,
        transmat_prior: Any = 1.0,
        means_prior: Any = 0,
        means_weight: Any = 0,
        covars_prior: Any = 0,
        covars_weight: Any = 1,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int | None = None,
        tol: float | None = None,
        verbose: bool = False,
        params: str = "stmc",
        init_params: str = "stmc",
        implementation: str = "log",
    ) -> None:
        self._store_arguments(locals())

    @classmethod
    def _infer_arguments(cls, model: HMM) -> dict[str, Any]:
        return {"covariance_type": model.emissions.arguments()["covariance"]}

    def _create_template(self, data: Data, given: dict[str, Any]) -> Emissions:
        return Gaussian.blank(data, covars.checked_kind(self.covariance_type))

    def _get_starting_value(self, attribute: str, template: Emissions) -> Any:
        return self._covariances(template.n_columns or 1) if attribute == "_covars_" else self._get_array(attribute)

    def _create_priors(self, template: Emissions) -> dict[str, Prior]:
        kind, states, width = self.covariance_type, (self.n_components,), template.n_columns or 1
        priors = super()._create_priors(template) | _means_prior(self.means_prior, self.means_weight, states, width)
        if is_number(self.covars_prior, 0) and is_number(self.covars_weight, 1):
            return priors
        is_matrix, shape = kind in ("full", "tied"), covars.compact_shape(kind, states, width)
        if isinstance(self.covars_prior, float | int) and isinstance(self.covars_weight, float | int):
            return priors | {
                "covariances": Prior(self.covars_prior, max(self.covars_weight - (width if is_matrix else 1), 0))
            }
        if kind == "spherical" and np.shape(self.covars_prior) != states:
            total = broadcast("covars_prior", self.covars_prior, (*states, width)).mean(1)
        else:
            total = broadcast("covars_prior", self.covars_prior, shape)
        weight = np.maximum(broadcast("covars_weight", self.covars_weight, states) - (width if is_matrix else 1), 0)
        weight = weight.reshape(-1, *[1] * (1 + is_matrix))
        return priors | {"covariances": Prior(covars.expanded(total, kind, states, width), weight)}


class _LaggingGaussian(Gaussian):
    """hmmlearn's mixtures measure the spread about the means from before the step. EM still climbs, more slowly."""

    @staticmethod
    def spread_centre(shift: np.ndarray) -> np.ndarray:
        return np.zeros_like(shift)


class GMMHMM(BaseHMM):
    """Each state mixes `n_mix` Gaussians. `weights_` is (n_components, n_mix), and `means_` has a third axis.

    A "tied" covariance is shared within each state. There is no prior by default.
    """

    __module__ = "markova.hmm"
    _family = Mixture
    _attributes = GAUSSIAN | {"c": ("covars_", "covariances"), "w": ("weights_", "weights")}
    n_mix: int
    covariance_type: str
    means_prior: Any
    means_weight: Any
    covars_prior: Any
    covars_weight: Any

    def __init__(
        self,
        n_components: int = 1,
        n_mix: int = 1,
        min_covar: float | None = None,
        startprob_prior: Any = 1.0,
        transmat_prior: Any = 1.0,
        weights_prior: Any = 1.0,
        means_prior: Any = 0.0,
        means_weight: Any = 0.0,
        covars_prior: Any = None,
        covars_weight: Any = None,
        algorithm: str = "viterbi",
        covariance_type: str = "diag",
        random_state: Any = None,
        n_iter: int | None = None,
        tol: float | None = None,
        verbose: bool = False,
        params: str = "stmcw",
        init_params: str = "stmcw",
        implementation: str = "log",
    ) -> None:
        self._store_arguments(locals())

    @property
    def _mixture_shape(self) -> tuple[int, int]:
        return self.n_components, checks.whole_number("n_mix", self.n_mix, 1)

    def _create_emissions(self, component: type[Gaussian] = Gaussian) -> Emissions:
        means = checks.finite_array("means_", self.means_, [3], "shape (n_components, n_mix, n_features)")
        if means.shape[:2] != self._mixture_shape:
            raise InputError(f"means_: got shape {means.shape}; give one that begins {self._mixture_shape}")
        spread = covars.from_attribute(self.covars_, self.covariance_type, self._mixture_shape, means.shape[2])
        flat = means.reshape(-1, means.shape[2]), spread.reshape(-1, *spread.shape[2:])
        weights = checks.finite_array("weights_", self.weights_, [2], f"shape {self._mixture_shape}")
        if weights.shape != self._mixture_shape:
            raise InputError(f"weights_: got shape {weights.shape}; give (n_components, n_mix) = {self._mixture_shape}")
        return Mixture(weights, component(*flat, self.covariance_type))

    def _compute_log_weighted_gaussian_densities(self, X: Any, i_comp: int) -> np.ndarray:
        """Return (T, n_mix) log(weight · density) for the components of state `i_comp`, as hmmlearn does."""
        weights, components = self._get_emissions().arguments().values()
        indices = np.arange(weights.size).reshape(weights.shape)[i_comp]
        return self._compute_log_emissions(X, components.take(indices)) + logarithm(weights[i_comp])

    def _get_shape_settings(self) -> tuple:
        return self.n_components, self.n_mix, self.covariance_type

    @classmethod
    def _infer_arguments(cls, model: HMM) -> dict[str, Any]:
        weights, components = model.emissions.arguments().values()
        if not isinstance(components, Gaussian):
            raise InputError("model: GMMHMM takes a mixture of Gaussians")
        return {"n_mix": weights.shape[1], "covariance_type": components.covariance}

    def _create_template(self, data: Data, given: dict[str, Any]) -> Emissions:
        return Mixture.of(Gaussian.blank(data, covars.checked_kind(self.covariance_type)), self._mixture_shape[1])

    def _get_starting_value(self, attribute: str, template: Emissions) -> Any:
        if attribute == "covars_":
            return covars.from_attribute(
                self.covars_, self.covariance_type, self._mixture_shape, template.n_columns or 1
            )
        return self._get_array(attribute)

    def _create_training_model(self) -> HMM:
        return self._create_model(self._create_emissions(_LaggingGaussian))

    def _create_priors(self, template: Emissions) -> dict[str, Prior]:
        kind, states, width = self.covariance_type, self._mixture_shape, template.n_columns or 1
        priors = super()._create_priors(template) | self._create_dirichlet_prior("weights", states)
        priors |= _means_prior(self.means_prior, self.means_weight, states, width)
        if self.covars_prior is None and self.covars_weight is None:
            return priors
        shape = covars.compact_shape(kind, states, width)

        def read(name: str, shape: tuple[int, ...], rows: float, factor: float) -> np.ndarray:
            """Imaginary rows or scatter: `factor` times the setting, plus `rows`. No setting adds nothing."""
            value = getattr(self, name)
            return np.zeros(shape) if value is None else factor * broadcast(name, value, shape) + rows

        if kind in ("full", "tied"):  # the mode of a normal inverse Wishart
            total = read("covars_prior", shape, 0, 1)
            weight = read("covars_weight", shape[:-2], (self.n_mix if kind == "tied" else 1) + width + 1, 1)
            weight = weight[..., None, None] + np.zeros(shape)
        else:  # of a normal inverse gamma, whose shape is the prior and whose scale is the weight
            share = width if kind == "spherical" else 1
            total, weight = (
                read("covars_weight", shape, 0, 2 / share),
                read("covars_prior", shape, 1 + 2 / share, 2 / share),
            )
        pair = (covars.expanded(array, kind, states, width) for array in (total, weight))
        return priors | {"covariances": Prior(*pair)}

    def _set_parameters(self, model: HMM) -> None:
        super()._set_parameters(model)
        parameters = model.emissions.parameters
        self.weights_, self.means_ = parameters["weights"].copy(), parameters["means"].copy()
        self.covars_ = covars.compacted(parameters["covariances"], self.covariance_type)
        self.n_features = model.emissions.n_columns
