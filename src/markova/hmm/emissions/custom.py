"""A user's own family, in plain NumPy."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np

from markova.data.checks import get_signature
from markova.data.observations import Data
from markova.engine.trellis import Statistics
from markova.engine.vector import LANES
from markova.engine.workspace import Workspace
from markova.errors import InputError
from markova.hmm.emissions.base import Domain, Emissions
from markova.hmm.emissions.marginal import Marginal
from markova.hmm.emissions.numbers import Support, checked
from markova.hmm.rules import Rules

DEFINED: dict[str, type[Family]] = {}
"""The subclasses that this program has defined, by name. Loading a model imports nothing."""


class Family(Emissions):
    """Subclass this, and write `log_density`. To fit, add `statistics`, `update` and `initial`; to draw, `sample`.
    Forecasts and residuals need `distribution`.

    The constructor's arguments are the parameters: arrays whose first axis is the state, each kept in the attribute
    of its name. List any other argument in `settings`. In every method `x` is (n, D) rows, in no particular order.
    Rows that are wholly missing never arrive; a partly missing one holds NaN. Methods may run in several threads.
    """

    n_columns = None

    def __setattr__(self, name: str, value: object) -> None:
        vars(self)[name] = value

    def __init_subclass__(cls) -> None:
        cls.family = vars(cls).get("family", cls.__name__).lower()
        DEFINED[cls.family] = cls

    @abstractmethod
    def log_density(self, x: np.ndarray) -> np.ndarray:
        """(n, K) log P(row | state)."""

    def statistics(self, x: np.ndarray, weights: np.ndarray) -> Statistics:
        """Arrays that add up over batches of rows. `weights` is (n, K) P(state | all the data)."""
        raise self._lacks("statistics", "fitting")

    def update(self, *statistics: np.ndarray) -> Self:
        """The family that the summed statistics call for. A value that comes out NaN or infinite stays as it was."""
        raise self._lacks("update", "fitting")

    @classmethod
    def initial(cls, x: np.ndarray) -> Self:
        """One state under which no row is impossible."""
        raise cls._lacks("initial", "fitting without init=")

    def sample(self, states: np.ndarray, random: np.random.Generator) -> np.ndarray:
        raise self._lacks("sample", "sampling")

    def distribution(self, column: int) -> Any:
        """A frozen distribution of `scipy.stats` whose parameters have an entry for each state."""
        return None

    def marginal(self, column: int, values: np.ndarray) -> Marginal | None:
        return None if (law := self.distribution(column)) is None else Marginal(law)

    @classmethod
    def _lacks(cls, method: str, purpose: str) -> InputError:
        return InputError(f"family: {cls.__name__} has no method `{method}`, which {purpose} needs")

    @property
    def domains(self) -> dict[str, Domain]:  # type: ignore[override]
        names = get_signature(type(self)).parameters
        return {name: Domain.UNKNOWN for name in names if name not in self.settings}

    @property
    def parameters(self) -> dict[str, np.ndarray]:
        return {name: np.asarray(getattr(self, name), np.float64) for name in self.domains}

    def replaced(self, **parameters: np.ndarray) -> Self:
        return type(self)(**self.arguments() | parameters)

    @classmethod
    def blank(cls, data: Data) -> Self:
        values = _numbers(data)
        return cls.initial(values[~np.isnan(values).all(1)].astype(float))

    def encode(self, data: Data) -> np.ndarray:
        return _numbers(data)

    def log_evidence(self, tiles: np.ndarray, out: np.ndarray, work: Workspace) -> None:
        x, present = _rows(tiles)
        logs = np.zeros((len(present), out.shape[1]))
        if len(x):
            given = np.asarray(self.log_density(x), np.float64)
            if given.shape != (len(x), out.shape[1]):
                raise InputError(f"log_density: returned shape {given.shape}; return {(len(x), out.shape[1])}")
            if not given.max() < np.inf:
                row = x[np.argmin((given < np.inf).all(1))].tolist()
                raise InputError(f"log_density: returned NaN or infinity for the row {row}; return a number or -inf")
            logs[present] = given
        out[...] = logs.reshape(len(tiles), LANES, -1).mT

    def tiled_statistics(self, tiles: np.ndarray, posterior: np.ndarray, work: Workspace) -> Statistics:
        x, present = _rows(tiles)
        return tuple(map(np.asarray, self.statistics(x, posterior.mT.reshape(len(present), -1)[present])))

    def maximise(self, statistics: Statistics, rules: Rules) -> Self:
        with np.errstate(divide="ignore", invalid="ignore"):  # an empty state gives 0 / 0
            updated = self.update(*statistics).parameters
        kept: dict[str, Any] = {name: ~np.isfinite(new) | rules.fixed.get(name, False) for name, new in updated.items()}
        return self.replaced(
            **{name: np.where(kept[name], old, updated[name]) for name, old in self.parameters.items()}
        )


def _numbers(data: Data) -> np.ndarray:
    largest = float(np.finfo(float).max)
    return checked(data, Support(-largest, largest, False, "a finite number"))


def _rows(tiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows = tiles.mT.reshape(-1, tiles.shape[1])
    present = ~np.isnan(rows).all(1)
    return rows[present], present
