"""Each state emits a zero with some chance, and otherwise as another family does."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from markova.data import checks
from markova.data.checks import Names
from markova.data.observations import Data
from markova.engine.compiling import kernel
from markova.engine.transitions import logarithm
from markova.engine.trellis import Statistics
from markova.engine.vector import LANES, is_nan, load, store, where
from markova.engine.workspace import Workspace
from markova.errors import InputError, RowError
from markova.hmm.emissions.base import Domain, Emissions, count_free, per
from markova.hmm.emissions.columnwise import linear_sums
from markova.hmm.emissions.marginal import Marginal
from markova.hmm.emissions.numbers import ABOVE_ZERO, as_matrix, check_width
from markova.hmm.rules import Rules

INFLATABLE = "poisson", "negative-binomial", "gamma", "log-normal", "gaussian", "student-t"


class ZeroInflated(Emissions):
    """One column, which is zero with the chance `zeros[k]` and else comes from `base`. Counts may be zero then too."""

    family = "zero-inflated"
    n_columns = 1
    zeros: np.ndarray
    base: Emissions

    def __init__(self, zeros: Any, base: Emissions) -> None:
        _check_base(type(base))
        states = checks.keys_of(zeros) or base.states
        chances = checks.finite_array("zeros", checks.in_order("zeros", zeros, states), [1, 2], "one for each state")
        checks.refuse("zeros", chances, (chances < 0) | (chances > 1), "probabilities from 0 to 1", states)
        if (base.n_states, base.n_columns) != (chances.size, 1):
            raise InputError(f"base: give a family of one column and {chances.size} states, one for each of the zeros")
        vars(self).update(zeros=chances.reshape(-1, 1), base=base.ordered_as(states), states=states)

    @classmethod
    def around(cls, kind: type[Emissions], data: Data) -> Self:
        """A blank with a base of this kind."""
        _check_base(kind)
        return cls([0.1], _checked_by(kind.blank, _for_base(kind, as_matrix(data))))

    @classmethod
    def blank(cls, data: Data) -> Self:
        raise InputError("family: name the family that has extra zeros, as in zero-inflated-gamma")

    @property
    def domains(self) -> dict[str, Domain]:  # type: ignore[override]
        return {**self.base.domains, "zeros": Domain.CHANCE}

    @property
    def parameters(self) -> dict[str, np.ndarray]:
        return {**self.base.parameters, "zeros": self.zeros}

    def arguments(self) -> dict[str, Any]:
        return {"zeros": self.zeros, "base": self.base}

    def replaced(self, **parameters: np.ndarray) -> Self:
        return self.trusting(zeros=parameters.pop("zeros", self.zeros), base=self.base.replaced(**parameters))

    def encode(self, data: Data) -> np.ndarray:
        check_width(data, 1)
        values = as_matrix(data)
        _checked_by(self.base.encode, values + (values == 0))
        return values

    def sample(self, states: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return np.where(random.random((len(states), 1)) < self.zeros[states], 0, self.base.sample(states, random))

    def marginal(self, column: int, values: np.ndarray) -> Marginal | None:
        inner = self.base.marginal(0, values)
        return inner and inner.inflated(self.zeros[:, 0])

    @cached_property
    def _constants(self) -> np.ndarray:
        """(3, K) log P(0), log P(the base emits), and P(the base emitted | 0)."""
        zeros, from_base = self.zeros[:, 0], np.full((1, self.n_states, LANES), -np.inf)
        if not self.base.has_density:
            self.base.log_evidence(np.zeros((1, 1, LANES)), from_base, Workspace())
        own = logarithm(1 - zeros) + from_base[0, :, 0]
        either = np.logaddexp(logarithm(zeros), own)
        return np.array([either, logarithm(1 - zeros), np.exp(own - np.maximum(either, -1e308))])

    def _base_tiles(self, tiles: np.ndarray, work: Workspace) -> np.ndarray:
        if not self.base.has_density:
            return tiles
        _hide_zeros(tiles, hidden := work.tiled("without zeros", len(tiles), 1))
        return hidden

    def log_evidence(self, tiles: np.ndarray, out: np.ndarray, work: Workspace) -> None:
        self.base.log_evidence(self._base_tiles(tiles, work), out, work.inner(0))
        _inflate(tiles, self._constants, out)

    def tiled_statistics(self, tiles: np.ndarray, posterior: np.ndarray, work: Workspace) -> Statistics:
        """The expected extra zeros, the rows from the base, and the base's own statistics."""
        shares, marks = work.tiled("shares", *posterior.shape[:2]), work.tiled("marks", 2, len(tiles), 1)
        _share_out(tiles, posterior, self._constants, shares, marks)
        _, zeros, others = linear_sums(marks[0], marks[1], posterior)
        explained = zeros * self._constants[2, :, None]
        inner = self.base.tiled_statistics(self._base_tiles(tiles, work), shares, work.inner(0))
        return zeros - explained, others + explained, inner

    def start_statistics(self, values: np.ndarray, weights: np.ndarray, random: np.random.Generator) -> Statistics:
        """All zeros count as extra ones, but for counts only half, so that neither explanation starts at nothing."""
        extra = weights * (values == 0) * (1.0 if self.base.has_density else 0.5)
        rest = (weights - extra) * (values == values)
        inner = self.base.start_statistics(_for_base(self.base, values), rest, random)
        return extra.sum(0)[:, None], rest.sum(0)[:, None], inner

    def maximise(self, statistics: Statistics, rules: Rules) -> Self:
        zeros = rules.chances("zeros", statistics[0], statistics[1], self.zeros)
        return self.trusting(zeros=zeros, base=self.base.maximise(statistics[2], rules))

    def regularize(self, statistics: Statistics, rules: Rules) -> Self:
        zeros = rules.floor_binary_probabilities("zeros", self.zeros, statistics[0] + statistics[1])
        return self.trusting(zeros=zeros, base=self.base.regularize(statistics[2], rules))

    def gradient(self, statistics: Statistics) -> dict[str, np.ndarray] | None:
        inner = self.base.gradient(statistics[2])
        return inner and {**inner, "zeros": per(statistics[0], self.zeros) - per(statistics[1], 1 - self.zeros)}

    def survey(self, values: np.ndarray) -> Any:
        return self.base.survey(_for_base(self.base, values))

    def features(self, values: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return np.hstack([self.base.features(_for_base(self.base, values), random), 2.0 * (values == 0)])

    def sort_keys(self) -> np.ndarray:
        return np.hstack([self.base.sort_keys(), -self.zeros])

    def count_parameters(self, fixed: Mapping[str, Any]) -> int:
        return self.base.count_parameters(fixed) + count_free(self.zeros, Domain.CHANCE, fixed.get("zeros"))

    def collapsed(self, occupancy: np.ndarray, rules: Rules) -> np.ndarray:
        return self.base.collapsed(occupancy * (1 - self.zeros[:, 0]), rules)

    def widened(self, states: np.ndarray, rules: Rules) -> Self:
        return self.trusting(zeros=self.zeros, base=self.base.widened(states, rules))

    def remarks(self, rules: Rules, columns: Names) -> list[str]:
        return self.base.remarks(rules, columns)

    @property
    def can_be_bold(self) -> bool:
        return self.base.can_be_bold

    @property
    def ceilings(self) -> dict[str, float]:
        return self.base.ceilings

    def ties(self) -> dict[str, np.ndarray]:
        return self.base.ties()


def _check_base(kind: type) -> None:
    name = getattr(kind, "family", kind.__name__)
    if name not in INFLATABLE or not kind.__module__.startswith("markova."):
        raise InputError(f"family: {name} cannot have extra zeros; give one of {checks.listing(INFLATABLE)}")


def _checked_by(method: Callable[[Data], Any], values: np.ndarray) -> Any:
    """The base's own error would rule out zeros."""
    try:
        return method(values)
    except RowError as error:
        raise RowError(error.row, error.problem.replace(ABOVE_ZERO.in_words, "a number from 0 up")) from None


def _for_base(base: Emissions | type[Emissions], values: np.ndarray) -> np.ndarray:
    """A continuous base never emits exactly zero, so to it those rows are missing."""
    return np.where(values == 0, np.nan, values) if base.has_density else values


@kernel
def _hide_zeros(tiles: np.ndarray, out: np.ndarray) -> None:
    for t in range(len(tiles)):
        store(where(load(tiles, t, 0) == 0.0, np.nan, load(tiles, t, 0)), out, t, 0)


@kernel
def _inflate(tiles: np.ndarray, constants: np.ndarray, out: np.ndarray) -> None:
    for t in range(len(tiles)):
        x = load(tiles, t, 0)
        for k in range(out.shape[1]):
            mass = where(x == 0.0, constants[0, k], load(out, t, k) + constants[1, k])
            store(where(is_nan(x), 0.0, mass), out, t, k)


@kernel
def _share_out(
    tiles: np.ndarray, posterior: np.ndarray, constants: np.ndarray, shares: np.ndarray, marks: np.ndarray
) -> None:
    """`shares` gets the base's part of the posterior, and `marks` the zeros and the other values."""
    for t in range(len(tiles)):
        x = load(tiles, t, 0)
        store(where(x == 0.0, 1.0, 0.0), marks, 0, t, 0)
        store(where(abs(x) > 0.0, 1.0, 0.0), marks, 1, t, 0)
        for k in range(posterior.shape[1]):
            store(load(posterior, t, k) * where(x == 0.0, constants[2, k], 1.0), shares, t, k)
