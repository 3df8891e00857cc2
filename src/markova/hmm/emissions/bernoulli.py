"""Each state emits 0 or 1, independently in each column."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from markova.data.columns import Column, Symbols
from markova.data.observations import Data
from markova.engine.compiling import kernel
from markova.engine.transitions import logarithm
from markova.engine.trellis import Statistics
from markova.engine.vector import load, splat, store, where
from markova.engine.workspace import Workspace
from markova.hmm.emissions.base import Domain, per
from markova.hmm.emissions.columnwise import Columnwise, linear_sums
from markova.hmm.emissions.marginal import Marginal
from markova.hmm.emissions.numbers import Support, convert_booleans
from markova.hmm.rules import Rules

PROBE_ROW_COUNT = 64  # rows checked first, which rule out most numeric columns


def count_binary_values(column: Column) -> int:
    """Return 2 for booleans, how many of 0 and 1 occur in a column of no other numbers, and 0 for any other column."""
    if isinstance(column, Symbols):
        is_named_by_digits = any(str(name).strip().isdecimal() for name in column.names[:2])  # then they are codes
        return 2 if column.names and not is_named_by_digits and convert_booleans(column) is not None else 0
    if column.dtype == bool:
        return 2
    for values in column[:PROBE_ROW_COUNT], column:
        if ((values != 0) & (values != 1) & (values == values)).any():
            return 0
    return int((column == 0).any()) + int((column == 1).any())


class Bernoulli(Columnwise):
    """`probabilities[k, d]` is the chance that column d is 1 in state k."""

    family = "bernoulli"
    domains: Mapping[str, Domain] = {"probabilities": Domain.CHANCE}
    support, takes_priors = Support(0.0, 1.0, True, "0 or 1"), True
    probabilities: np.ndarray

    def __init__(self, probabilities: Any) -> None:
        self._hold(probabilities=probabilities)

    def encode(self, data: Data) -> np.ndarray:
        if not isinstance(data, np.ndarray):
            converted = [convert_booleans(column) if isinstance(column, Symbols) else None for column in data]
            data = [column if numbers is None else numbers for column, numbers in zip(data, converted, strict=True)]
        return super().encode(data)

    def sample(self, states: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return random.binomial(1, self.probabilities[states])

    def marginal(self, column: int, values: np.ndarray) -> Marginal:
        return Marginal.of("bernoulli", self.probabilities[:, column])

    @cached_property
    def _logs(self) -> np.ndarray:
        return logarithm(np.array([1 - self.probabilities, self.probabilities]))

    def log_evidence(self, tiles: np.ndarray, out: np.ndarray, work: Workspace) -> None:
        _log_mass(tiles, self._logs, out)

    def tiled_statistics(self, tiles: np.ndarray, posterior: np.ndarray, work: Workspace) -> Statistics:
        """The expected ones and zeros."""
        return linear_sums(tiles, np.subtract(1.0, tiles, out=work.tiled("zeros", *tiles.shape[:2])), posterior)[1:]

    def estimates(self, statistics: Statistics, rules: Rules) -> dict[str, np.ndarray]:
        return {"probabilities": rules.chances("probabilities", statistics[0], statistics[1], self.probabilities)}

    def regularize(self, statistics: Statistics, rules: Rules) -> Self:
        total_counts = statistics[0] + statistics[1]
        probabilities = rules.floor_binary_probabilities("probabilities", self.probabilities, total_counts)
        return self.replaced(probabilities=probabilities)

    def gradient(self, statistics: Statistics) -> dict[str, np.ndarray]:
        return {"probabilities": per(statistics[0], self.probabilities) - per(statistics[1], 1 - self.probabilities)}


@kernel
def _log_mass(tiles: np.ndarray, logs: np.ndarray, out: np.ndarray) -> None:
    _, n_states, n_columns = logs.shape
    for t in range(len(tiles)):
        for k in range(n_states):
            total = splat(0.0)
            for d in range(n_columns):
                x = load(tiles, t, d)
                total += where(x == 1.0, logs[1, k, d], where(x == 0.0, logs[0, k, d], 0.0))
            store(total, out, t, k)
