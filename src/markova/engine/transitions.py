"""A model's start, transition and end weights, in each form that the recursions ask for."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from markova.engine.semirings import LOG_SUM, SUM_PRODUCT, Semiring
from markova.engine.steps import Dense, Sparse


def logarithm(probabilities: np.ndarray) -> np.ndarray:
    """np.log, with zero taken to minus infinity in silence."""
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


class Transitions:
    """`matrix[i, j]` weighs the move i → j. It is an array or a SciPy CSR array; rows may sum to less than one."""

    def __init__(self, start: np.ndarray, matrix: Any, end: np.ndarray | None = None) -> None:
        self.start, self.matrix, self.end = start.copy(), matrix, end
        self.n_states = self.width = len(start)  # the width is how many numbers a block holds for each row
        self.is_array = isinstance(matrix, np.ndarray)
        # An arc in a list costs about four times as much as an entry of a matrix.
        self._is_dense = self.is_array and (self.n_states < 8 or 4 * np.count_nonzero(matrix) > matrix.size)
        self._arcs: dict[tuple[type, bool], Dense | Sparse] = {}

    @property
    def dense(self) -> np.ndarray:
        return self.matrix if self.is_array else self.matrix.toarray()

    @property
    def table(self) -> np.ndarray:
        """Dense transitions with the end weights, if any, as a last column: ending is one more place to move to."""
        return self.matrix if self.end is None else np.c_[self.matrix, self.end]

    @classmethod
    def from_table(cls, start: np.ndarray, table: np.ndarray) -> Self:
        return cls(start, table) if table.shape[1] == len(start) else cls(start, table[:, :-1], table[:, -1])

    @cached_property
    def log_start(self) -> np.ndarray:
        return logarithm(self.start)

    @cached_property
    def entries(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Source, target and weight of each arc, by source."""
        if self.is_array:
            sources, targets = np.nonzero(self.matrix)
            return sources, targets, self.matrix[sources, targets]
        sources = np.repeat(np.arange(self.n_states), np.diff(self.matrix.indptr))
        return sources, self.matrix.indices.astype(np.int64), self.matrix.data

    @cached_property
    def least_arc(self) -> float:
        weights = self.entries[2]
        return float(weights.min(initial=1.0, where=weights > 0))

    def arcs(self, ring: Semiring, backward: bool = False) -> Dense | Sparse:
        """The arcs, reversed for a backward sweep."""
        key = type(ring), backward
        if key not in self._arcs:
            if self._is_dense and ring is not LOG_SUM:
                weights = (self.matrix if backward else self.matrix.T).copy()
                self._arcs[key] = Dense(weights if ring is SUM_PRODUCT else logarithm(weights))
            else:
                sources, targets, weights = self.entries
                if backward:
                    sources, targets = targets, sources
                order = np.argsort(targets, kind="stable")
                offsets = np.searchsorted(targets[order], np.arange(self.n_states + 1))
                self._arcs[key] = Sparse(
                    offsets, sources[order], weights[order] if ring is SUM_PRODUCT else logarithm(weights[order])
                )
        return self._arcs[key]

    def spread(self, values: np.ndarray) -> np.ndarray:
        """A value for each arc, laid out as the matrix lays out its weights."""
        if not self.is_array:
            return values
        result = np.zeros(self.matrix.shape)
        result[self.entries[:2]] = values
        return result
