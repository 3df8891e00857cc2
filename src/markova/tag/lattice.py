"""A beam search over the taggings of sentences. The engine's graph routines can rank and sum the lattice it leaves."""

from typing import Any, NamedTuple

import numpy as np

from markova.engine.compiling import by_type, kernel
from markova.engine.graphs.distances import Distances, sweep, unreached
from markova.engine.graphs.graph import INDEX, Graph, reversed_graph, with_room
from markova.engine.graphs.paths import best_paths
from markova.engine.graphs.product import MOST_ARCS
from markova.engine.semirings import LOG_SUM, MAX_PLUS
from markova.errors import InputError


@by_type
def _offer(scorer: Any, row: Any, state: Any, tags: Any, weights: Any) -> Any:
    """Write the tags that may come at this row, with their log weights, and return how many there are.

    The scorer is a named tuple whose class has this function as `offer`. `state` is the context, the last
    tag and the one before it.
    """
    return scorer.instance_class.offer


@by_type
def _end(scorer: Any, context: Any) -> Any:
    """The log weight of ending the sentence, if the scorer's class has a function `end` for it."""
    return getattr(scorer.instance_class, "end", lambda scorer, context: 0.0)


class Pairs(NamedTuple):
    """`contexts[a, b]` numbers the pairs of tags, with one number for pairs whose futures weigh the same.

    Its last row and column stand for the start of a sentence.
    """

    contexts: np.ndarray
    n_contexts: int


# The columns of a state. The last two are those of the best way to it.
_CONTEXT, _TAG, _ROW, _BEFORE, _SOURCE = range(5)


@kernel
def _grow(
    scorer: Any,
    contexts: np.ndarray,
    offsets: np.ndarray,
    width: float,
    graph: Graph | None,
    states: np.ndarray,
    scores: np.ndarray,
    of_context: np.ndarray,
    tags: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> int:
    """Write the best tags to `out`, and any graph. Returns the number of states, or 0 for want of room.

    `of_context` has the latest state with each context, and may begin as anything (Briggs and Torczon's sparse set).
    A score that is NaN is never below a floor, so each row has a state, whatever the weights.
    """
    edge, n, n_arcs = len(contexts) - 1, 0, 0
    for sentence in range(len(offsets) - 1):
        first = 0 if graph is None else n
        scores[first], states[first, _ROW], floor, n = 0.0, offsets[sentence], -np.inf, first + 1
        states[first, _CONTEXT], states[first, _TAG], states[first, _BEFORE] = contexts[edge, edge], edge, edge
        for row in range(offsets[sentence], offsets[sentence + 1]):
            last, next_floor = n, -np.inf
            for state in range(first, last):
                if not scores[state] < floor:
                    if n + edge >= len(scores) or n_arcs + edge >= len(scores):
                        return 0
                    history = states[state, _CONTEXT], states[state, _TAG], states[state, _BEFORE]
                    for i in range(_offer(scorer, row, history, tags, weights)):
                        score = scores[state] + weights[i]
                        if score < next_floor:
                            continue
                        if score - width > next_floor:
                            next_floor = score - width
                        context = contexts[history[1], tags[i]]
                        target = of_context[context]
                        is_new = not (last <= target < n and states[target, _CONTEXT] == context)
                        if is_new:
                            states[n, _CONTEXT], states[n, _TAG], states[n, _ROW] = context, tags[i], row
                            target, of_context[context], n = n, n, n + 1
                        if is_new or score > scores[target]:
                            scores[target], states[target, _BEFORE], states[target, _SOURCE] = score, history[1], state
                        if graph is not None:
                            graph.targets[n_arcs], graph.weights[n_arcs], n_arcs = target, weights[i], n_arcs + 1
                if graph is not None:
                    graph.offsets[state + 1], graph.stops[state] = n_arcs, -np.inf
            first, floor = last, next_floor
        best, top = first, -np.inf
        for state in range(first, n):
            stop = _end(scorer, states[state, _CONTEXT])
            if scores[state] + stop > top:
                best, top = state, scores[state] + stop
            if graph is not None:
                graph.offsets[state + 1], graph.stops[state] = n_arcs, stop
        for row in range(offsets[sentence + 1] - 1, offsets[sentence] - 1, -1):
            out[row], best = states[best, _TAG], states[best, _SOURCE]
    return n


def _search(scorer: Any, pairs: Pairs, offsets: np.ndarray, width: float, keeps_arcs: bool) -> tuple[Any, ...]:
    """The best tags, the states, and if asked the graph."""
    (contexts, n_contexts), out = pairs, np.empty(offsets[-1], np.int64)
    scratch = np.empty(n_contexts, INDEX), np.empty(len(contexts), INDEX), np.empty(len(contexts))

    def attempt(room: int) -> Any:
        states, graph = np.empty((room, 5), INDEX), None
        if keeps_arcs:
            graph = Graph(np.zeros(room + 1, INDEX), np.empty(room, INDEX), np.empty(room), np.empty(room))
        n = _grow(scorer, contexts, offsets, width, graph, states, np.empty(room), *scratch, out)
        return (out, states[:n], graph) if n else None

    if (found := with_room(attempt, 24 * len(out) + len(contexts), MOST_ARCS)) is None:
        raise InputError(f"beam: these words have more than {MOST_ARCS:,} ways from tag to tag; give a smaller one")
    return found


def best_tags(scorer: Any, pairs: Pairs, offsets: np.ndarray, width: float) -> np.ndarray:
    """A partial tagging is dropped once its log weight is `width` below the best."""
    return _search(scorer, pairs, offsets, width, False)[0]


class Lattice:
    """All the taggings that the search meets."""

    def __init__(self, scorer: Any, pairs: Pairs, offsets: np.ndarray, width: float) -> None:
        _, states, (firsts, targets, weights, stops) = _search(scorer, pairs, offsets, width, True)
        self._tags, self._rows, n = states[:, _TAG], states[:, _ROW], len(states)
        self._roots = np.flatnonzero(self._tags == len(pairs.contexts) - 1)
        self._graph = Graph(firsts[: n + 1], targets[: firsts[n]], weights[: firsts[n]], stops[:n])

    def _to_the_end(self, ring: Any) -> Distances:
        sweep(
            ring, self._graph, np.arange(len(self._tags) - 1, -1, -1, dtype=INDEX), found := unreached(len(self._tags))
        )
        return found

    def ranked(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """For one sentence: (taggings, words) the best tags, and the logarithm of each tagging's share."""
        paths = best_paths(self._graph, self._to_the_end(MAX_PLUS), self._roots, k)
        tags = self._tags[self._graph.targets.take(paths.arcs)].reshape(len(paths.weights), -1)
        return tags, paths.weights - self._to_the_end(LOG_SUM).values[0]

    def shares(self, tags: np.ndarray) -> np.ndarray:
        """For each word, the share of its sentence's weight that is on paths that give it this tag."""
        states, before = np.arange(len(self._tags), dtype=INDEX), unreached(len(self._tags))
        sweep(LOG_SUM, reversed_graph(self._graph, self._roots)[0], states, before)
        after, own = self._to_the_end(LOG_SUM).values, states[self._tags == tags[self._rows]]
        roots = self._roots[self._roots.searchsorted(own) - 1]
        return np.bincount(self._rows[own], np.exp(before.values[own] + after[own] - after[roots]), len(tags))
