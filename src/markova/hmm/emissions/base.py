"""What every family supplies: log-densities, statistics that add up, an update, and samples."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from functools import cached_property
from typing import Any, ClassVar, Self, SupportsIndex

import numpy as np

from markova.data.checks import Immutable, Names, finite_array, in_order
from markova.data.observations import Data
from markova.engine.trellis import Statistics
from markova.engine.underflow import rescale
from markova.engine.vector import LANES
from markova.engine.workspace import Workspace
from markova.errors import InputError
from markova.hmm.emissions.marginal import Marginal
from markova.hmm.emissions.scale import ROUNDING
from markova.hmm.rules import Rules
from markova.pickling import FORMAT_VERSION, restore_model


class Domain(Enum):
    """Where a parameter's values may lie."""

    REAL = "real"
    ANGLE = "angle"
    POSITIVE = "positive"
    CHANCE = "chance"  # each entry from 0 to 1
    PROBABILITIES = "probabilities"  # along the last axis
    COVARIANCES = "covariances"  # variances or matrices
    UNKNOWN = "unknown"


class Emissions(Immutable, ABC):
    """How each state generates observations. Instances cannot be changed."""

    family: ClassVar[str]
    """The name in `markova.fit(family=...)` and in saved models."""
    domains: Mapping[str, Domain]
    """The attributes that are learned. Each is an array whose first axis is the state."""
    settings: ClassVar[tuple[str, ...]] = ()
    """The other attributes that the constructor takes."""
    states: Names | None = None
    """The states' names, if the parameters were given by name."""
    covariates: tuple[str, ...] = ()
    """The covariates that the observations depend on."""
    lags: int = 0
    """How many earlier rows they depend on."""
    has_state_columns: ClassVar[bool] = False
    """Whether a row has a column for each state."""
    component_count: int = 1
    """The number of mixture components in each state."""
    has_density: ClassVar[bool] = False
    """Whether values are continuous, so that no single one has a chance of its own."""

    # The model's view.

    @property
    def parameters(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in self.domains}

    @cached_property
    def n_states(self) -> int:
        return len(next(iter(self.parameters.values())))

    @property
    @abstractmethod
    def n_columns(self) -> int | None:
        """How many columns a row has, if the family knows."""

    @property
    def alphabets(self) -> dict[int, Names]:
        """The symbols of each column that holds symbols."""
        return {}

    @abstractmethod
    def encode(self, data: Data) -> np.ndarray:
        """The observations as checked (T, D) numbers."""

    @abstractmethod
    def sample(self, states: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """An observation from each of `states`, in the form that users give."""

    def check_whole(self) -> None:
        """Refuse what would do as the components of a mixture, but not as a model's states."""
        return

    def arguments(self) -> dict[str, Any]:
        """What the constructor needs to make this again."""
        return {**{name: getattr(self, name) for name in self.settings}, **self.parameters}

    def replaced(self, **parameters: np.ndarray) -> Self:
        """A copy with other parameters, which are trusted."""
        return self.trusting(**{name: getattr(self, name) for name in (*self.settings, *self.domains)} | parameters)

    def with_parameters(self, **parameters: Any) -> Self:
        """The same for parameters that a user gives, which are checked."""
        arrays = {}
        for name, given in parameters.items():
            shape = self.parameters[name].shape
            arrays[name] = finite_array(name, given, range(6), f"shape {shape}")
            if arrays[name].shape != shape[: arrays[name].ndim] or arrays[name].size != np.prod(shape):
                raise InputError(f"{name}: got shape {arrays[name].shape}; give {shape}")
        return self.replaced(**{name: a.reshape(self.parameters[name].shape) for name, a in arrays.items()}).rebuild()

    def rebuild(self, edit_arguments: Callable[[dict[str, Any]], dict[str, Any]] = dict) -> Self:
        """Call the constructor again, with its checks, for this family and each family nested in it."""

        def rebuild_argument(value: Any) -> Any:
            if isinstance(value, Emissions):
                return value.rebuild(edit_arguments)
            return list(map(rebuild_argument, value)) if isinstance(value, list) else value

        arguments = {name: rebuild_argument(value) for name, value in self.arguments().items()}
        return type(self)(**edit_arguments(arguments))

    @classmethod
    def trusting(cls, **attributes: Any) -> Self:
        """An instance with these attributes, which skips the constructor and its checks."""
        for value in attributes.values():
            if isinstance(value, np.ndarray):
                value.setflags(write=False)
        copy = object.__new__(cls)
        vars(copy).update(attributes)
        return copy

    def take(self, states: Sequence[int] | np.ndarray) -> Self:
        """A copy whose state k is this one's `states[k]`."""
        return self.replaced(**{name: array[states] for name, array in self.parameters.items()})

    def ordered_as(self, states: Names | None) -> Self:
        """If the parameters were given by name, a copy with them in the order of `states`."""
        if self.states is None:
            return self
        return self.take(in_order("emissions", {name: k for k, name in enumerate(self.states)}, states))

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """A built-in family pickles as its saved form, and any other as Python objects do."""
        from markova.hmm.emissions.families import BUILT_IN

        if type(self) not in BUILT_IN:
            return super().__reduce_ex__(protocol)
        content = {"family": self.family, "states": self.states, **self.arguments()}
        return restore_model, ("emissions", FORMAT_VERSION, content)

    @classmethod
    def _deserialize(cls, content: dict[str, Any]) -> Emissions:
        """Skip the constructor's checks, since EM's intermediate estimates go to workers this way."""
        from markova.hmm.emissions.families import BUILT_IN

        attributes = dict(content)
        name = attributes.pop("family")
        if "parts" in attributes:
            attributes["parts"] = tuple(attributes["parts"])
        return next(family for family in BUILT_IN if family.family == name).trusting(**attributes)

    def __repr__(self) -> str:
        shown = (
            f"{name}={np.array2string(value, precision=4, separator=', ', threshold=60)}"
            if isinstance(value, np.ndarray)
            else f"{name}={value!r}"
            for name, value in self.arguments().items()
        )
        return f"{type(self).__name__}({' '.join(', '.join(shown).split())})"

    # The engine's view: see `engine.trellis.Emitter`.

    @abstractmethod
    def log_evidence(self, tiles: np.ndarray, out: np.ndarray, work: Workspace) -> None: ...

    def scaled_evidence(self, tiles: np.ndarray, out: np.ndarray, shifts: np.ndarray, work: Workspace) -> None:
        self.log_evidence(tiles, out, work)
        rescale(out, shifts, True)

    @abstractmethod
    def tiled_statistics(self, tiles: np.ndarray, posterior: np.ndarray, work: Workspace) -> Statistics: ...

    # The learner's view. `values` are encoded observations.

    @classmethod
    @abstractmethod
    def blank(cls, data: Data) -> Self:
        """One state of the right shape, under which no row of the data is impossible."""

    @abstractmethod
    def maximise(self, statistics: Statistics, rules: Rules) -> Self:
        """The M-step, from statistics that were collected under these parameters."""

    def regularize(self, statistics: Statistics, rules: Rules) -> Self:
        """Return a copy with the floors of `rules` applied to the probabilities and rates of unseen events."""
        return self

    def start_statistics(self, values: np.ndarray, weights: np.ndarray, random: np.random.Generator) -> Statistics:
        """The statistics for a starting point, if row t belongs to state k by `weights[t, k]`."""

        def tiled(rows: np.ndarray, padding: float) -> np.ndarray:  # sums do not care which lane a row is in
            padded = np.concatenate([rows, np.full((-len(rows) % LANES, rows.shape[1]), padding)], dtype=np.float64)
            return padded.reshape(-1, LANES, rows.shape[1]).mT.copy()

        return self.tiled_statistics(tiled(values, np.nan), tiled(weights, 0.0), Workspace())

    def missing_rows(self, values: np.ndarray) -> np.ndarray:
        """The indices of the rows that hold nothing."""
        rows = np.isnan(values[:, 0]).nonzero()[0] if values.dtype.kind == "f" else np.empty(0, np.intp)
        return rows[np.isnan(values[rows]).all(1)] if len(rows) else rows

    def survey(self, values: np.ndarray) -> Any:
        """Facts about the whole data that the M-step will find in `rules.survey`."""
        return None

    def features(self, values: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """(T, F) numbers that are close for rows which one state might emit. Starting points cluster them."""
        return standardised(values)

    def sort_keys(self) -> np.ndarray:
        """(K, any) numbers by which fitted states are put in order, the first column first."""
        return next(iter(self.parameters.values())).reshape(self.n_states, -1)

    def order(self) -> np.ndarray:
        """The states in their canonical order. Keys that differ only by rounding count as equal."""
        return np.lexsort(np.round(self.sort_keys(), 6).T[::-1])

    def tidied(self) -> Self:
        """The same distributions, with whatever has no order of its own within a state put in one."""
        return self

    def count_parameters(self, fixed: Mapping[str, Any]) -> int:
        """The free parameters, for AIC and BIC."""
        return sum(count_free(array, self.domains[name], fixed.get(name)) for name, array in self.parameters.items())

    def collapsed(self, occupancy: np.ndarray, rules: Rules) -> np.ndarray:
        """(K,) whether each state has shrunk onto too few points for its likelihood to mean anything."""
        return np.zeros(len(occupancy), bool)

    def widened(self, states: np.ndarray, rules: Rules) -> Self:
        """A copy in which the collapsed `states`, a mask, have an ordinary width."""
        return self

    def remarks(self, rules: Rules, columns: Names) -> list[str]:
        """What a user should know about the data."""
        return []

    @property
    def can_be_bold(self) -> bool:
        """Whether `maximise` heeds `rules.is_bold`."""
        return False

    @property
    def ceilings(self) -> dict[str, float]:
        """The largest fitted value of each parameter whose likelihood can rise for ever."""
        return {}

    # The analyst's view.

    def marginal(self, column: int, values: np.ndarray) -> Marginal | None:
        """One column's distribution in each state, if that is known. Only a regression looks at the rows' `values`."""
        return None

    def gradient(self, statistics: Statistics) -> dict[str, np.ndarray] | None:
        """The log-likelihood's derivative by each entry of each parameter, from statistics collected here.

        By Fisher's identity it is that of the sum which the M-step maximises. None has it found by differences.
        """
        return None

    def ties(self) -> dict[str, np.ndarray]:
        """For a parameter with entries that must be equal, whole numbers of its shape which are equal there."""
        return {}


def per(counts: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The derivative of counts · log(values), which is zero for a value that is."""
    return counts / np.where(values > 1e-280, values, np.inf)


def count_free(array: np.ndarray, domain: Domain, fixed: np.ndarray | None = None) -> int:
    """`fixed` is a mask of the array's shape."""
    if domain is not Domain.PROBABILITIES:
        return array.size - (0 if fixed is None else int(np.count_nonzero(fixed)))
    if fixed is None or not np.count_nonzero(fixed):
        return array.size - array.size // array.shape[-1]
    return int(np.maximum((~fixed).sum(-1) - 1, 0).sum())


def standardised(values: np.ndarray) -> np.ndarray:
    """Columns with mean zero and deviation one. A missing value becomes zero, as does a constant column."""
    columns = np.array(values.T, np.float64, order="C")  # NumPy sums slowly down a narrow table
    absent, size = np.isnan(columns), np.abs(np.fmax.reduce(columns, 1, keepdims=True))
    count = np.maximum(len(values) - np.count_nonzero(absent, 1, keepdims=True), 1)
    columns -= columns[np.arange(len(columns)), absent.argmin(1), None]
    columns[absent] = 0.0
    columns -= columns.sum(1, keepdims=True) / count
    columns[absent] = 0.0
    deviation = np.sqrt(np.square(columns).sum(1, keepdims=True) / count)
    return (columns / np.where(deviation > ROUNDING * size, deviation, np.inf)).T
