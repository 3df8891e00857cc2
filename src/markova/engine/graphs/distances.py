"""The weight of all paths from each state to a stop, summed in a semiring, one component at a time.

A sum that diverges is plus infinity, so that it matters only to the states that depend on it.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from markova.engine.compiling import by_type, inline, kernel, plain_int
from markova.engine.graphs.components import Components, components
from markova.engine.graphs.graph import INDEX, STOP, Graph, arcs_of, follow, reversed_graph
from markova.engine.graphs.heap import Heap, heap_over, lift, pop
from markova.engine.semirings import MAX_PLUS, LogSum, MaxPlus, is_idempotent, plus

MOST_ELIMINATED = 96  # states of a component that is solved in logarithms, at a cost of n³
ROUNDING = 1e-13  # a cycle this close to weight 1 has weight 1
SMALL_PIVOT = 1e-3  # 1 minus a cycle's weight, below which the rounding of earlier pivots is checked


class Distances(NamedTuple):
    values: np.ndarray
    via: np.ndarray  # in MAX_PLUS, the first arc of each state's best path, or STOP


class _Search(NamedTuple):
    """Scratch for best paths within a component."""

    incoming: Graph
    arcs: np.ndarray  # where each incoming arc is in the graph
    heap: Heap
    hops: np.ndarray


class _System(NamedTuple):
    """Scratch for sums within a component."""

    matrix: np.ndarray
    places: np.ndarray


@inline
def _gather(ring: Any, graph: Any, state: int, found: Distances) -> float:
    """stop ⊕ ⨁ arc ⊗ distance of its target. A sum is taken about its largest term, with one logarithm."""
    leaving = arcs_of(graph, state)
    best, via = leaving[-1], STOP
    for arc in range(leaving[0], leaving[1]):
        target, weight = follow(graph, leaving, arc)
        if weight + found.values[target] > best:
            best, via = weight + found.values[target], arc
    found.via[state] = via
    if is_idempotent(ring) or not math.isfinite(best):
        return best
    rest = math.exp(leaving[-1] - best) if via != STOP and leaving[-1] > -np.inf else 0.0
    for arc in range(leaving[0], leaving[1]):
        target, weight = follow(graph, leaving, arc)
        gap = weight + found.values[target] - best
        if arc != via and gap > -60.0:
            rest += math.exp(gap)
    return best + math.log(1.0 + rest) if rest > 0.0 else best


def _search(ring: Any, graph: Graph, members: np.ndarray, found: Distances, scratch: _Search) -> bool:
    """Dijkstra's method, backwards. A state may come again, which allows weights above 1.

    If states keep coming again they take turns instead, as with Bellman and Ford, which bounds the time.
    """
    size, incoming, heap, hops = plain_int(0), scratch.incoming, scratch.heap, scratch.hops
    for state in members:
        hops[state] = 1  # 0 is outside the component
        found.values[state] = _gather(ring, graph, state, found)
        heap.keys[state] = found.values[state]
        size = lift(heap, size, state)
    grows, n_turns = False, 0
    while size > 0:
        state, size, n_turns = pop(heap, size), size - 1, n_turns + 1
        grows |= hops[state] > len(members)  # a better path that repeats a state
        for arc in range(incoming.offsets[state], incoming.offsets[state + 1]):
            source, weight = incoming.targets[arc], incoming.weights[arc]
            offer = weight + found.values[state]
            margin = min(ROUNDING * (1.0 + abs(weight) + abs(offer)) / 8, 1.0)
            if not grows and hops[source] > 0 and offer - found.values[source] > margin:
                found.values[source], found.via[source], hops[source] = offer, scratch.arcs[arc], hops[state] + 1
                if n_turns <= 8 * len(members):
                    heap.keys[source] = offer
                elif heap.places[source] < 0:
                    heap.keys[source] = -1e15 - n_turns
                size = lift(heap, size, source)
    for state in members:
        hops[state] = 0
        if grows:
            found.values[state] = np.inf
    return True


def _eliminate(ring: Any, graph: Graph, members: np.ndarray, found: Distances, scratch: _System) -> bool:
    """Solve x = A x ⊕ b by Gaussian elimination, in which 1 / (1 - a) sums a loop and nothing else subtracts.

    Returns False for a large component, or if earlier pivots amplify rounding enough to hide a cycle of weight 1.
    """
    n, a, places = len(members), scratch.matrix, scratch.places
    if n > MOST_ELIMINATED:
        return False
    for i, state in enumerate(members):
        places[state] = i
        for j in range(n):
            a[i, j] = -np.inf
        a[i, n] = _gather(ring, graph, state, found)
    for i, state in enumerate(members):
        for arc in range(graph.offsets[state], graph.offsets[state + 1]):
            j = places[graph.targets[arc]]
            if j >= 0:
                a[i, j] = plus(ring, a[i, j], graph.weights[arc])
    for state in members:
        places[state] = -1
    log_amplification = 0.0
    for k in range(n):
        loops = -math.log(-math.expm1(a[k, k])) if a[k, k] < -ROUNDING else np.inf
        log_amplification += loops
        if k > 0 and a[k, k] > -SMALL_PIVOT and -math.log(ROUNDING) < log_amplification < np.inf:
            return False
        for j in range(k + 1, n + 1):
            if a[k, j] > -np.inf:
                a[k, j] += loops
                for i in range(n):
                    if i != k and a[i, k] > -np.inf:
                        a[i, j] = plus(ring, a[i, j], a[i, k] + a[k, j])
    for i, state in enumerate(members):
        found.values[state] = a[i, n]
    return True


@by_type
def _close(ring: Any, graph: Any, members: Any, found: Any, scratch: Any) -> Any:
    """Give a cyclic component its distances, or return False."""
    return _search if ring.instance_class is MaxPlus else _eliminate


@kernel
def _settle(ring: Any, graph: Graph, parts: Components, first: int, found: Distances, scratch: Any) -> int:
    """Returns the first component that is left undone."""
    for c in range(first, len(parts.cyclic)):
        members = parts.states[parts.bounds[c] : parts.bounds[c + 1]]
        if not parts.cyclic[c]:
            found.values[members[0]] = _gather(ring, graph, members[0], found)
        elif parts.useful[members[0]] and not _close(ring, graph, members, found, scratch):
            return c
    return len(parts.cyclic)


@kernel
def sweep(ring: Any, graph: Any, states: np.ndarray, found: Distances) -> None:
    for state in states:
        found.values[state] = _gather(ring, graph, state, found)


@kernel
def _runs_forward(graph: Graph) -> bool:
    is_forward = True
    for state in range(len(graph.stops)):
        for arc in range(graph.offsets[state], graph.offsets[state + 1]):
            is_forward &= graph.targets[arc] > state
    return is_forward


def unreached(n_states: int) -> Distances:
    return Distances(np.full(n_states, -np.inf), np.empty(n_states, INDEX))


def distances(
    ring: LogSum | MaxPlus, graph: Graph, roots: Any, solve: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> Distances:
    """For the states that the roots reach. They may be given as the `Components` that were found from them.

    Without cycles it costs one pass over the arcs.
    `solve(members, distances so far)` gives the sums of a component that elimination does not solve.
    """
    n, found = len(graph.stops), unreached(len(graph.stops))
    if not isinstance(roots, Components) and _runs_forward(graph):  # as the lattice of a string mostly does
        sweep(ring, graph, np.arange(n - 1, -1, -1, dtype=INDEX), found)
        return found
    parts = roots if isinstance(roots, Components) else components(graph, roots)
    if not parts.cyclic.any():
        sweep(ring, graph, parts.states, found)
        return found
    scratch: _Search | _System
    if ring is MAX_PLUS:
        scratch = _Search(*reversed_graph(graph, []), heap_over(np.empty(n)), np.zeros(n, INDEX))
    else:
        scratch = _System(np.empty((MOST_ELIMINATED, MOST_ELIMINATED + 1)), np.full(n, -1, INDEX))
    c = -1
    while (c := _settle(ring, graph, parts, c + 1, found, scratch)) < len(parts.cyclic):
        members = parts.states[parts.bounds[c] : parts.bounds[c + 1]]
        found.values[members] = solve(members, found.values)
    return found
