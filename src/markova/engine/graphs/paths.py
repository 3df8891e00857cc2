"""The k best paths, through cycles too.

Every path is an earlier one up to some state, then another arc, then the best way on (Hoffman and Pavley 1959).
So each path found offers its detours, and only the best k offers are ever kept.
"""

from typing import Any, NamedTuple

import numpy as np

from markova.engine.compiling import inline, kernel, plain_int
from markova.engine.graphs.distances import Distances
from markova.engine.graphs.graph import INDEX, STOP, Graph, Layers, arcs_of, follow, with_room
from markova.engine.graphs.heap import Heap, heap_over, lift, pop
from markova.errors import InputError

MOST_PATHS = 10_000_000
MOST_STEPS = 100_000_000  # of all the paths that one call lists
_PARENT, _DEPTH, _ARC, _STATE = range(4)  # the columns of an offer


class Paths(NamedTuple):
    """Root r has paths `firsts[r]` to `firsts[r + 1]`, best first. Path p is `arcs[offsets[p]:offsets[p + 1]]`."""

    firsts: np.ndarray
    offsets: np.ndarray
    arcs: np.ndarray
    weights: np.ndarray


@inline
def _keep_best(heap: Heap, size: int, offers: np.ndarray, wanted: int) -> int:
    """Move the best offers to the front, by way of the last third. In falling order they are a heap."""
    kept, spare = min(size, wanted), len(offers) // 3 * 2
    for i in range(kept):
        top = pop(heap, size - i)
        heap.keys[spare + i] = heap.keys[top]
        for column in range(4):
            offers[spare + i, column] = offers[top, column]
    for i in range(kept):
        heap.keys[i], heap.items[i], heap.places[i] = heap.keys[spare + i], i, i
        for column in range(4):
            offers[i, column] = offers[spare + i, column]
    return kept


@kernel
def _list(graph: Any, best: Distances, roots: np.ndarray, k: int, out: Paths, heap: Heap, offers: np.ndarray) -> bool:
    n_paths = n_arcs = 0
    for r, root in enumerate(roots):
        size, used, floor = plain_int(0), plain_int(0), -np.inf
        weight, state, end = best.values[root], np.int64(root), n_paths + k
        while weight > -np.inf:
            wanted = end - n_paths - 1
            while state != STOP:
                leaving, via = arcs_of(graph, state), best.via[state]
                for arc in range(leaving[0] - 1, leaving[1] if wanted else 0):  # the first stands for stopping
                    target, rest = np.int64(STOP), leaving[-1]
                    if arc >= leaving[0]:
                        target, rest = follow(graph, leaving, arc)
                        rest += best.values[target]
                    offer = weight + min(rest - best.values[state], 0.0) if rest > -np.inf else -np.inf
                    if offer > floor and (arc if arc >= leaving[0] else STOP) != via:
                        if used == len(offers) // 3 * 2:
                            size = used = _keep_best(heap, size, offers, wanted)
                            floor = heap.keys[size - 1] if size == wanted else floor
                        offers[used, _PARENT], offers[used, _DEPTH] = n_paths, n_arcs - out.offsets[n_paths]
                        offers[used, _ARC], offers[used, _STATE] = arc, target
                        heap.keys[used], heap.places[used] = offer, -1
                        size, used = lift(heap, size, INDEX(used)), used + 1
                if via == STOP:
                    break
                if n_arcs == len(out.arcs):
                    return False
                out.arcs[n_arcs], n_arcs, state = via, n_arcs + 1, follow(graph, leaving, via)[0]
            out.weights[n_paths], out.offsets[n_paths + 1], n_paths = weight, n_arcs, n_paths + 1
            if size == 0 or n_paths == end:
                break
            top, size = pop(heap, size), size - 1
            weight, state, shared = heap.keys[top], offers[top, _STATE], out.offsets[offers[top, _PARENT]]
            if n_arcs + offers[top, _DEPTH] >= len(out.arcs):
                return False
            for step in range(shared, shared + offers[top, _DEPTH]):
                out.arcs[n_arcs], n_arcs = out.arcs[step], n_arcs + 1
            if state != STOP:
                out.arcs[n_arcs], n_arcs = offers[top, _ARC], n_arcs + 1
        out.firsts[r + 1] = n_paths
    return True


def check_count(argument: str, count: int) -> int:
    """A number of paths to list. Call it before any other work, so that a refusal is quick."""
    if count > MOST_PATHS:
        raise InputError(f"{argument}: got {count:,}; the limit is {MOST_PATHS:,}")
    return count


def best_paths(graph: Graph | Layers, best: Distances, roots: Any, k: int) -> Paths:
    """Up to `k` paths of weight above zero from each root. `best` is in MAX_PLUS, and has not diverged."""
    roots, slots = np.asarray(roots, INDEX), 3 * max(check_count("k", k), 16)

    def attempt(room: int) -> Paths | None:
        most = min(k * len(roots), room + len(roots))  # a root has only one path of no arcs
        out = Paths(np.zeros(len(roots) + 1, INDEX), np.zeros(most + 1, INDEX), np.empty(room, INDEX), np.empty(most))
        if not _list(graph, best, roots, k, out, heap_over(np.empty(slots)), np.empty((slots, 4), np.int64)):
            return None
        n = out.firsts[-1]
        return Paths(out.firsts, out.offsets[: n + 1], out.arcs[: out.offsets[n]], out.weights[:n])

    if (paths := with_room(attempt, 64 * k * len(roots) + len(best.via), MOST_STEPS)) is None:
        raise InputError(f"k: these {k:,} paths have more than {MOST_STEPS:,} steps in all; ask for fewer")
    return paths
