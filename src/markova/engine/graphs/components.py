"""Strongly connected components (Tarjan 1972), and from them the states that lie on a whole path."""

from typing import Any, NamedTuple

import numpy as np

from markova.engine.compiling import kernel
from markova.engine.graphs.graph import INDEX, Graph

_DONE = np.iinfo(INDEX).max


class Components(NamedTuple):
    """Component c is `states[bounds[c]:bounds[c + 1]]`. Its arcs lead only to itself and to earlier ones."""

    states: np.ndarray
    bounds: np.ndarray
    cyclic: np.ndarray  # for each component
    useful: np.ndarray  # for each state: whether it is reached and can reach a stop
    left_at: np.ndarray  # for each state that is reached: when the search left it


@kernel
def _tarjan(graph: Graph, roots: np.ndarray, found: Components, low: np.ndarray, stacks: np.ndarray) -> tuple[int, int]:
    """A state's number is its place in `pending`, counted from 1. `low` is 0 until it is seen."""
    path, cursors, numbers, pending = stacks[0], stacks[1], stacks[2], stacks[3]
    n_components = n_done = n_pending = n_left = 0
    for root in roots:
        state, depth = root, 0
        while low[state] == 0 or depth > 0:
            if low[state] == 0:
                pending[n_pending], n_pending = state, n_pending + 1
                low[state] = numbers[depth] = n_pending
                path[depth], cursors[depth], depth = state, graph.offsets[state], depth + 1
            here = path[depth - 1]
            arc, last, lowest = cursors[depth - 1], graph.offsets[here + 1], low[here]
            is_useful = found.useful[here] | (graph.stops[here] > -np.inf)
            while arc < last and low[graph.targets[arc]] != 0:  # an arc is read again on the way back
                state = graph.targets[arc]
                lowest, is_useful, arc = min(lowest, low[state]), is_useful | found.useful[state], arc + 1
            cursors[depth - 1], low[here], found.useful[here] = arc, lowest, is_useful
            if arc < last:
                state = graph.targets[arc]
                continue
            state, depth, found.left_at[here], n_left = here, depth - 1, n_left, n_left + 1
            if lowest == numbers[depth]:
                is_cyclic = n_pending > lowest
                for loop in range(graph.offsets[here], last):
                    is_cyclic |= graph.targets[loop] == here
                while n_pending >= lowest:
                    member, n_pending = pending[n_pending - 1], n_pending - 1
                    low[member], found.useful[member], found.states[n_done] = _DONE, is_useful, member
                    n_done += 1
                found.cyclic[n_components], found.bounds[n_components + 1] = is_cyclic, n_done
                n_components += 1
    return n_done, n_components


def components(graph: Graph, roots: Any) -> Components:
    """Of the states that the roots reach, in O(states + arcs)."""
    n = len(graph.stops)
    found = Components(
        np.empty(n, INDEX), np.zeros(n + 1, INDEX), np.empty(n, bool), np.zeros(n, bool), np.zeros(n, INDEX)
    )
    n_done, count = _tarjan(graph, np.asarray(roots, INDEX), found, np.zeros(n, INDEX), np.empty((4, n), INDEX))
    return Components(found.states[:n_done], found.bounds[: count + 1], found.cyclic[:count], *found[3:])
