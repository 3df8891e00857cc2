"""An acceptor, or an HMM whose arcs emit, in Fractions. Its silent paths are folded into the moves of a trellis."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from itertools import pairwise, product
from math import exp

import numpy as np

from markova.data.exact import recovered
from markova.errors import InputError
from markova.fst.arc_hmm import ArcHMM
from markova.fst.machine import Fst
from markova.report.exact_trellis import Trellis
from markova.report.rational import fractions_of, identity, solve

Route = list[tuple[Hashable, int]]
"""What each move emits, with None for nothing, and the state that it enters."""


def _weight(log: float) -> Fraction:
    if 700 < abs(log) < np.inf:
        raise InputError(f"the weight e^{log:.6g} would be too long to write; the limit is e^±700")
    return recovered(exp(log))


def times(left: np.ndarray, right: np.ndarray, best: bool) -> np.ndarray:
    """The matrix product, which with `best` takes a maximum in place of each sum."""
    return (left[..., None] * right).max(-2) if best else left @ right


class ExactArcs:
    def __init__(self, model: ArcHMM | Fst) -> None:
        self.machine = machine = model if isinstance(model, Fst) else model.moves
        if isinstance(model, Fst):
            self.start, self.has_end = identity(machine.n_states)[machine.start] * _weight(machine.log_start), True
        else:
            self.start, self.has_end = fractions_of(model.start), model.has_end
        self.end = np.array(list(map(_weight, machine.graph.stops)))
        symbols = (machine.input_symbols[code] for code in machine.inputs)
        ends = machine.sources.tolist(), machine.graph.targets.tolist()
        self.arcs = list(zip(*ends, symbols, map(_weight, machine.graph.weights), strict=True))

    def emitting(self, symbol: Hashable, best: bool) -> np.ndarray:
        """(K, K) the weight of the arcs with this symbol."""
        matrix = identity(len(self.start)) * 0
        for i, j, own, weight in self.arcs:
            if own == symbol:
                matrix[i, j] = max(matrix[i, j], weight) if best else matrix[i, j] + weight
        return matrix

    @cached_property
    def is_idle(self) -> np.ndarray:
        """(K,) the states whose silent arcs are on no whole path. Their cycles may sum to anything, so they are cut."""
        reach, goes_on = np.eye(len(self.start), dtype=bool), (self.end != 0) & self.has_end
        for i, j, symbol, weight in self.arcs:
            reach[i, j] |= weight > 0
            goes_on[i] |= weight > 0 and symbol is not None and not self.has_end
        reach = np.linalg.matrix_power(reach, len(reach))
        return ~((self.start != 0) @ reach & reach @ goes_on) & (self.emitting(None, False) != 0).any(1)

    def silent(self, best: bool) -> np.ndarray:
        return self.emitting(None, best) * ~self.is_idle[:, None]

    @cached_property
    def _best_silent(self) -> tuple[np.ndarray, dict[tuple[int, int], Route]]:
        """Floyd and Warshall's algorithm, with a product for a path and a maximum over paths."""
        places = range(len(self.start))
        cost = np.maximum(self.silent(True), identity(len(places)))
        routes: dict[tuple[int, int], Route] = {(i, j): [(None, j)] * (i != j) for i, j in product(places, places)}
        for k, i, j in product(places, repeat=3):
            if cost[i, k] * cost[k, j] > cost[i, j]:
                cost[i, j], routes[i, j] = cost[i, k] * cost[k, j], routes[i, k] + routes[k, j]
            if cost[i, i] > 1:
                raise InputError(f"a silent cycle through {self.machine.states[i]!r} weighs over 1, so no path is best")
        return cost, routes

    @cached_property
    def _summed_silent(self) -> np.ndarray:
        """I + e + e² + … converges just if I - e has an inverse with no negative entry, and that is its sum."""
        unit = identity(len(self.start))
        with suppress(InputError):
            if ((summed := solve(unit - self.silent(False), unit)) >= 0).all():
                return summed
        raise InputError("the silent cycles weigh 1 or more, so the sum over their paths diverges")

    def closure(self, best: bool) -> np.ndarray:
        """(K, K) the best silent path from each state to each, or the sum over them all."""
        return self._best_silent[0] if best else self._summed_silent

    def closures(self, length: int, best: bool) -> list[np.ndarray]:
        """What follows the start and each symbol. Without end probabilities, nothing follows the last."""
        return [self.closure(best)] * length + [self.closure(best) if self.has_end else identity(len(self.start))]

    def trellis(self, string: Sequence[Hashable], best: bool) -> Trellis:
        """Its first row comes before any symbol."""
        first, *others = self.closures(len(string), best)
        moves = [times(self.emitting(symbol, best), after, best) for symbol, after in zip(string, others, strict=True)]
        shape = len(string), len(first), len(first)
        ones = np.ones((len(string) + 1, len(first)), object)
        return Trellis(times(self.start, first, best), np.array(moves, object).reshape(shape), self.end, ones)

    def route(self, string: Sequence[Hashable], path: Sequence[int]) -> tuple[int, Route]:
        """The first state and every move behind a path through the best trellis."""
        closures, routes = self.closures(len(string), True), self._best_silent[1]
        first = int((self.start * closures[0][:, path[0]]).argmax())
        moves = [*routes[first, path[0]]]
        for symbol, after, (i, j) in zip(string, closures[1:], pairwise(path), strict=True):
            k = int((self.emitting(symbol, True)[i] * after[:, j]).argmax())
            moves += [(symbol, k), *routes[k, j]]
        return first, moves

    def silent_route(self, i: int, j: int) -> Route:
        return self._best_silent[1][i, j]
