"""The estimators that learn a posterior by variational Bayes. They score and decode with its mean."""

from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from markova.data import checks
from markova.data.observations import Data, observe
from markova.engine.blas import single_threaded_blas
from markova.engine.sampling import generator
from markova.engine.trellis import Rows
from markova.errors import InputError
from markova.hmm.emissions.base import Emissions
from markova.hmm.emissions.covariances import check_covariances
from markova.hmm.emissions.gaussian import Gaussian
from markova.hmm.estimators import covars
from markova.hmm.estimators.base import Estimator, TrainingResult, broadcast
from markova.hmm.estimators.discrete import SymbolStates, numbered_symbols
from markova.hmm.estimators.gaussian import GAUSSIAN, GaussianStates
from markova.hmm.learning.search import Search
from markova.hmm.learning.starts import Given, treat_states_alike, uniform
from markova.hmm.learning.summary import EMPTY
from markova.hmm.learning.variational import VariationalClimb
from markova.hmm.model import HMM
from markova.hmm.rules import Rules


class _Part(NamedTuple):
    """A part of a belief. Its attributes are `stem` with "_prior_" and "_posterior_"."""

    letter: str
    stem: str
    name: str


CHAIN_PARTS = _Part("s", "startprob", "start"), _Part("t", "transmat", "transitions")


class VariationalEstimator(Estimator):
    _parts: ClassVar[tuple[_Part, ...]]

    def _create_template(self, data: Data) -> Emissions:
        raise NotImplementedError

    def _default_priors(self, template: Emissions, values: np.ndarray) -> dict[str, np.ndarray]:
        """Each in the shape of its attribute."""
        n = self.n_components
        return {"start": np.full(n, 1 / n), "transitions": np.full((n, n), 1 / n)}

    def _expanded(self, attribute: str, name: str, array: np.ndarray, width: int) -> np.ndarray:
        """An attribute, checked and in the shape that a belief has for it."""
        checks.refuse(attribute, array, array <= 0, "numbers above 0")
        return array

    def _compacted(self, name: str, array: np.ndarray) -> Any:
        return array.copy()

    def _read(self, attribute: str, shape: tuple[int, ...]) -> np.ndarray:
        array = checks.finite_array(attribute, getattr(self, attribute), range(5), f"shape {shape}")
        if array.shape != shape:
            raise InputError(f"{attribute}: got shape {array.shape}; give {shape}")
        return array

    def _beliefs(
        self, template: Emissions, values: np.ndarray, init_params: str
    ) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """The prior, and as much of the posterior as fitting starts from."""
        defaults, prior, given = self._default_priors(template, values), {}, {}
        for letter, stem, name in self._parts:
            shape, setting = defaults[name].shape, getattr(self, f"{stem}_prior")
            if f"{stem}_prior_" in vars(self) and (letter not in init_params or letter not in self.params):
                array = self._read(f"{stem}_prior_", shape)
            else:
                array = defaults[name] if setting is None else broadcast(f"{stem}_prior", setting, shape)
            prior[name] = self._expanded(f"{stem}_prior", name, array, values.shape[1])
            if self._is_starting_value(letter, attribute := f"{stem}_posterior_", init_params):
                given[name] = self._expanded(attribute, name, self._read(attribute, shape), values.shape[1])
        return prior, given

    @single_threaded_blas
    def _run_training(self, X: Any, lengths: Any, init_params: str, tol: float, n_iter: int) -> TrainingResult:
        """Continue from the posteriors if `init_params` spares them all, and else search for the best bound."""
        observed = observe(X, lengths)
        template = self._create_template(observed.data)
        rows = Rows(template.encode(observed.data), observed.offsets)
        prior, given = self._beliefs(template, rows.values, init_params)
        fixed = [part.name for part in self._parts if part.letter not in self.params]
        # hmmlearn's bound leaves out the normal density's constant.
        offset = np.count_nonzero(rows.values == rows.values) * np.log(2 * np.pi) / 2 if "means" in prior else 0.0
        begin = partial(VariationalClimb, prior, given, fixed)
        rules = Rules(survey=template.survey(rows.values), scores_last_step=given.keys() != prior.keys())
        if given.keys() == prior.keys():
            search = Search(rows, rules, n_iter, 0, begin=begin)
            climb = search.climb(
                uniform(template, self.n_components, False),
                until=lambda history: self._report_step(float(history[-2] + offset)),
            )
        else:
            search = Search(rows, rules, n_iter, tol, begin=begin)
            starts = 1 if given.keys() & {"means", "probabilities"} else None
            climb = search.best(
                Given(uniform(template, self.n_components, False)), starts, generator(self._draw_seed())
            )[0]
        assert isinstance(climb, VariationalClimb)
        estimate = climb.point_estimate()
        order = (
            estimate.emissions.order()
            if not given and treat_states_alike(prior.items())
            else np.arange(self.n_components)
        )
        for _, stem, name in self._parts:
            for suffix, belief in ("prior", prior), ("posterior", climb.posterior):
                array = belief[name][order]
                array = array[:, order] if name == "transitions" else array
                setattr(self, f"{stem}_{suffix}_", self._compacted(name, array))
        chain, emissions = estimate.reordered(order)
        self._set_parameters(HMM(chain.start, chain.matrix, emissions))
        found = [f"{p.stem}_posterior_" for p in self._parts if p.name not in given or p.name not in fixed]
        notes = [*map(EMPTY.format, np.flatnonzero(climb.occupancy[order] < 0.01).tolist())]
        notes += emissions.remarks(rules, tuple(range(rows.values.shape[1])))
        history = [] if given.keys() == prior.keys() else np.add(climb.history, offset).tolist()
        return TrainingResult(found, notes, history, climb.converged)


class VariationalCategoricalHMM(SymbolStates, VariationalEstimator):
    """Symbols numbered from 0, with Dirichlet priors. By default each prior's counts sum to one along a row."""

    __module__ = "markova.hmm"
    _parts = *CHAIN_PARTS, _Part("e", "emissionprob", "probabilities")

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: Any = None,
        transmat_prior: Any = None,
        emissionprob_prior: Any = None,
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

    def _create_template(self, data: Data) -> Emissions:
        return numbered_symbols(data, self.n_features)

    def _default_priors(self, template: Emissions, values: np.ndarray) -> dict[str, np.ndarray]:
        return super()._default_priors(template, values) | template.take([0] * self.n_components).parameters


class VariationalGaussianHMM(GaussianStates, VariationalEstimator):
    """Gaussian states with normal inverse Wishart priors, which by default follow the data's level and scale."""

    __module__ = "markova.hmm"
    _attributes = GAUSSIAN | {"m": ("means_posterior_", "means")}
    _parts = (
        *CHAIN_PARTS,
        *(_Part(letter, name, name) for letter, name in zip("mmcc", ("means", "beta", "dof", "scale"), strict=True)),
    )

    def __init__(
        self,
        n_components: int = 1,
        covariance_type: str = "full",
        startprob_prior: Any = None,
        transmat_prior: Any = None,
        means_prior: Any = None,
        beta_prior: Any = None,
        dof_prior: Any = None,
        scale_prior: Any = None,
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

    @property
    def means_(self) -> Any:
        """An alias of `means_posterior_`."""
        return self.means_posterior_

    @means_.setter
    def means_(self, value: Any) -> None:
        self.means_posterior_ = value

    def _create_template(self, data: Data) -> Emissions:
        return Gaussian.blank(data, covars.checked_kind(self.covariance_type))

    def _default_priors(self, template: Emissions, values: np.ndarray) -> dict[str, np.ndarray]:
        """Centred on the data, with a variance of a hundredth of a typical step's square."""
        n, width, kind = self.n_components, values.shape[1], self.covariance_type
        excerpt = values[:: len(values) // 8192 + 1]
        level = np.nansum(excerpt, 0) / np.maximum((excerpt == excerpt).sum(0), 1)
        scale = covars.compacted(template.take([0] * n).parameters["covariances"], kind) * width / 100
        dof = np.full(() if kind == "tied" else n, float(width))
        gaussian = {"means": np.tile(level, (n, 1)), "beta": np.ones(n), "dof": dof, "scale": scale}
        return super()._default_priors(template, values) | gaussian

    def _expanded(self, attribute: str, name: str, array: np.ndarray, width: int) -> np.ndarray:
        if name == "scale":
            array = covars.expanded(array, self.covariance_type, (self.n_components,), width)
            try:
                check_covariances(array, self.covariance_type, None)
            except InputError as error:
                raise InputError(str(error).replace("covariances", attribute, 1)) from None
        elif name == "dof":
            array = np.broadcast_to(array, self.n_components)
            checks.refuse(attribute, array, array <= width - 1, f"degrees of freedom above {width - 1}")
        return array if name in ("scale", "means") else super()._expanded(attribute, name, array, width)

    def _compacted(self, name: str, array: np.ndarray) -> Any:
        if name == "dof" and self.covariance_type == "tied":
            return float(array[0])
        return covars.compacted(array, self.covariance_type) if name == "scale" else array.copy()
