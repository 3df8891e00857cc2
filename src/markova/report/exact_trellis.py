"""The trellis of one short sequence, written as a textbook has it, in Fractions or long Decimals."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

MOST_PATHS = 9  # that are ranked
Ranked = list[tuple[Any, tuple[int, ...]]]


@dataclass(frozen=True)
class Trellis:
    """Tables are (T, K) arrays of objects. Paths are places in the model's states."""

    start: np.ndarray
    transitions: np.ndarray
    """(K, K) or, if arcs emit, a matrix for each move."""
    end: np.ndarray
    """All ones, for a model without end probabilities."""
    evidence: np.ndarray
    """P(the observation at t | the state)."""

    @property
    def _moves(self) -> np.ndarray:
        return np.broadcast_to(self.transitions, (len(self.evidence) - 1, len(self.start), len(self.start)))

    def _sweep(self, combine: Any) -> np.ndarray:
        rows = [self.start * self.evidence[0]]
        for move, emitted in zip(self._moves, self.evidence[1:], strict=True):
            rows.append(combine(rows[-1][:, None] * move, axis=0) * emitted)
        return np.array(rows)

    @cached_property
    def viterbi(self) -> np.ndarray:
        """δ: the probability of the best path to each cell, with its observations."""
        return self._sweep(np.max)

    @cached_property
    def forward(self) -> np.ndarray:
        """α: P(the observations up to t, and the state at t)."""
        return self._sweep(np.sum)

    @cached_property
    def backward(self) -> np.ndarray:
        """β: P(the observations after t | the state at t)."""
        rows = [self.end]
        for move, emitted in zip(self._moves[::-1], self.evidence[:0:-1], strict=True):
            rows.append(move @ (emitted * rows[-1]))
        return np.array(rows[::-1])

    @cached_property
    def probability(self) -> Any:
        return self.forward[-1] @ self.end

    @cached_property
    def filtered(self) -> np.ndarray:
        return self.forward / self.forward.sum(1, keepdims=True)

    @cached_property
    def smoothed(self) -> np.ndarray:
        return self.forward * self.backward / self.probability

    @cached_property
    def pointers(self) -> list[list[list[int]]]:
        """For each cell, all its best predecessors. The first row and the cells that are zero have none."""
        found: list[list[list[int]]] = [[[] for _ in self.start]]
        for before, move, row in zip(self.viterbi, self._moves, self.viterbi[1:], strict=False):
            found.append([best_places(before * move[:, k]) if cell else [] for k, cell in enumerate(row)])
        return found

    @cached_property
    def n_best_paths(self) -> int:
        counts = [1] * len(self.start)
        for row in self.pointers[1:]:
            counts = [sum(counts[r] for r in own) for own in row]
        return sum(counts[k] for k in best_places(self.viterbi[-1] * self.end))

    @cached_property
    def ranking(self) -> Ranked:
        """The likeliest paths with their probabilities. Ties go as in `HMM.decode`: by last state, and so on back."""

        def onward(cells: list[Ranked], weights: np.ndarray) -> Ranked:
            paths = [(p * weight, path) for own, weight in zip(cells, weights, strict=True) for p, path in own]
            return sorted((pair for pair in paths if pair[0]), key=lambda pair: -pair[0])[:MOST_PATHS]

        cells: list[Ranked] = [[(p, (k,))] for k, p in enumerate(self.viterbi[0])]
        for move, emitted in zip(self._moves, self.evidence[1:], strict=True):
            cells = [[(p, (*path, k)) for p, path in onward(cells, move[:, k] * own)] for k, own in enumerate(emitted)]
        return onward(cells, self.end)


def best_places(values: np.ndarray) -> list[int]:
    """Where the largest value is, unless that is zero."""
    best = values.max()
    return [k for k, value in enumerate(values) if value == best and value]
