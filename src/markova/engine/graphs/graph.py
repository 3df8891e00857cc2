"""The two ways to hold a graph, and regrouping its arcs."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from markova.engine.compiling import by_type, kernel

INDEX = np.int32  # of states, arcs and labels
STOP = -1  # in place of an arc: the path ends here


class Graph(NamedTuple):
    """The arcs that leave state s are `offsets[s]` to `offsets[s + 1]`. A path may end in s at weight `stops[s]`."""

    offsets: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    stops: np.ndarray

    @property
    def sources(self) -> np.ndarray:
        return owners(self.offsets)


class Layers(NamedTuple):
    """A trellis, whose T·K² arcs are not stored. State t·K + k is row t in state k, and state T·K is the root."""

    moves: Graph  # K states and then one whose arcs begin a sequence; its stops end one
    evidence: np.ndarray  # (T, K)
    begins: np.ndarray  # (T + 1,) whether a sequence begins at each row; the last is true


def _arcs_of_layers(graph: Any, state: int) -> Any:
    (n_rows, width), offsets = graph.evidence.shape, graph.moves.offsets
    row, k = divmod(state, width)
    if row == n_rows:
        return offsets[width], offsets[width + 1], 0, 0.0, -np.inf
    if row == n_rows - 1:
        return offsets[0], offsets[0], 0, 0.0, graph.moves.stops[k]
    if graph.begins[row + 1]:
        return offsets[width], offsets[width + 1], row + 1, graph.moves.stops[k], -np.inf
    return offsets[k], offsets[k + 1], row + 1, 0.0, -np.inf


def _follow_layers(graph: Any, leaving: Any, arc: int) -> Any:
    row, k = leaving[2], graph.moves.targets[arc]
    return row * graph.evidence.shape[1] + k, leaving[3] + graph.moves.weights[arc] + graph.evidence[row, k]


@by_type
def arcs_of(graph: Any, state: Any) -> Any:
    """A tuple that begins with the state's first arc and the one past its last, and ends with its stop weight."""
    if graph.instance_class is Layers:
        return _arcs_of_layers
    return lambda graph, state: (graph.offsets[state], graph.offsets[state + 1], graph.stops[state])


@by_type
def follow(graph: Any, leaving: Any, arc: Any) -> Any:
    """The target and weight of one of the arcs that `arcs_of` gave."""
    if graph.instance_class is Layers:
        return _follow_layers
    return lambda graph, leaving, arc: (np.int64(graph.targets[arc]), graph.weights[arc])


def owners(offsets: np.ndarray) -> np.ndarray:
    """For each item of consecutive ranges, the number of its range."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=INDEX), np.diff(offsets))


def offsets_of(sizes: Any) -> np.ndarray:
    """Where ranges of these sizes begin, and where the last one ends."""
    offsets = np.zeros(len(sizes) + 1, INDEX)
    np.asarray(sizes).cumsum(out=offsets[1:])  # np.cumsum takes several times as long on a short list
    return offsets


def gathered(offsets: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The chosen ranges laid end to end: their new offsets, and where each item was."""
    sizes = offsets[chosen + 1] - offsets[chosen]
    new = offsets_of(sizes)
    return new, np.repeat(offsets[chosen] - new[:-1], sizes) + np.arange(new[-1], dtype=INDEX)


@kernel
def _counting_sort(keys: np.ndarray, offsets: np.ndarray, order: np.ndarray) -> None:
    for key in keys:
        offsets[key + 2] += 1
    for key in range(2, len(offsets)):
        offsets[key] += offsets[key - 1]
    for item, key in enumerate(keys):
        order[offsets[key + 1]] = item
        offsets[key + 1] += 1


def grouped(keys: np.ndarray, n_keys: int) -> tuple[np.ndarray, np.ndarray]:
    """A stable sort in linear time: the items with key k are `order[offsets[k]:offsets[k + 1]]`."""
    offsets, order = np.zeros(n_keys + 2, INDEX), np.empty(len(keys), INDEX)
    _counting_sort(np.ascontiguousarray(keys, INDEX), offsets, order)
    return offsets[:-1], order


def reversed_graph(graph: Graph, roots: Any) -> tuple[Graph, np.ndarray]:
    """The graph whose paths run backwards and stop at `roots`, and where each of its arcs was."""
    offsets, order = grouped(graph.targets, len(graph.stops))
    stops = np.full(len(graph.stops), -np.inf)
    stops[roots] = 0.0
    return Graph(offsets, graph.sources[order], graph.weights[order], stops), order


def with_room[Result](attempt: Callable[[int], Result | None], guess: int, most: int) -> Result | None:
    """Try with ever more room until it is enough, or `most` is not. Room that is not written to takes no memory."""
    room = min(guess, most)
    while (result := attempt(room)) is None and room < most:
        room = min(8 * room, most)
    return result
