"""The product of two labelled graphs, which is the composition of transducers.

A state is (left state, right state, filter). Where both sides can move on epsilon, the filter admits one order of
their moves, so that each pair of paths gives one path (Mohri, Pereira and Riley 1996).
"""

from typing import Any, NamedTuple

import numpy as np

from markova.engine.compiling import inline, kernel, plain_int
from markova.engine.graphs.components import components
from markova.engine.graphs.graph import INDEX, Graph, grouped, offsets_of
from markova.errors import InputError

MOST_ARCS = 50_000_000  # at 20 bytes each, and 50 for a state
MATCHED, LEFT_ALONE, RIGHT_ALONE = range(3)  # the filter: what the last move was
_STATES, _ARCS, _DONE, _QUEUED, _LATER, _SCORED, _ROOTS = range(7)  # the counters
_TOGETHER, _LEFT, _RIGHT = -3, -2, -1  # the steps on epsilon, which come before those on the leading side's arcs
_STAY = -1  # in place of an arc, for the side that does not move


class TooManyArcs(InputError):
    pass


class Side(NamedTuple):
    """A graph whose states' arcs are sorted by the label to match. Label 0 is epsilon."""

    graph: Graph
    labels: np.ndarray
    payloads: np.ndarray  # copied to the product's arcs, which get 0 from a side that stays


class Product(NamedTuple):
    graph: Graph
    lefts: np.ndarray  # each arc's payloads
    rights: np.ndarray
    keys: np.ndarray  # for each state; see `pairs`
    roots: np.ndarray  # rising: the states from one root up to the next were first reached from it

    @property
    def pairs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each state's left state, right state and filter."""
        return self.keys >> 33, (self.keys >> 2) & (2**31 - 1), self.keys & 3


class Beam(NamedTuple):
    """On reading a symbol, drop what is `width` below the best that has read it. A left arc reads at most one."""

    width: float
    to_go: np.ndarray  # for each left state


class _Work(NamedTuple):
    counters: np.ndarray
    slots: np.ndarray  # a hash table of state numbers, counted from 1
    keys: np.ndarray
    queue: np.ndarray  # the states in the order in which they get their arcs
    offsets: np.ndarray  # in that order
    later: np.ndarray  # with a beam: the states that have read the next symbol
    scores: np.ndarray  # with a beam: the best weight so far of reaching each state
    turns: np.ndarray  # with a beam: each state's place in the queue, or -1
    targets: np.ndarray
    weights: np.ndarray
    lefts: np.ndarray
    rights: np.ndarray


def side(graph: Graph, labels: np.ndarray, payloads: np.ndarray) -> Side:
    falls = np.zeros(len(labels) + 1, bool)
    np.less(labels[1:], labels[:-1], out=falls[1:-1])
    falls[graph.offsets] = False
    if not falls.any():
        return Side(graph, labels, payloads)
    order = grouped(labels, int(labels.max()) + 1)[1]
    order = order[grouped(graph.sources[order], len(graph.stops))[1]]
    graph = graph._replace(targets=graph.targets[order], weights=graph.weights[order])
    return Side(graph, labels[order], payloads[order])


@inline
def _slot(work: _Work, key: int) -> int:
    mask = len(work.slots) - 1
    slot = (((key ^ (key >> 29)) * 0x2545F4914F6CDD1D) >> 32) & mask
    while work.slots[slot] != 0 and work.keys[work.slots[slot] - 1] != key:
        slot = (slot + 1) & mask
    return slot


@kernel
def _rehash(work: _Work) -> None:
    for state in range(work.counters[_STATES]):
        work.slots[_slot(work, work.keys[state])] = state + 1


@inline
def _run_of(labels: np.ndarray, first: int, last: int, label: int) -> tuple[int, int]:
    """The arcs between `first` and `last` that have this label, by a binary search without branches."""
    size, guess = last - first, first + label - labels[first]
    if first < guess < last and labels[guess - 1] < label <= labels[guess]:  # as where a state has every label once
        first, size = guess, 1
    while size > 1:
        first, size = first + (size >> 1) * (labels[first + (size >> 1) - 1] < label), size - (size >> 1)
    end = first
    while end < last and labels[end] == label:
        end += 1
    return first, end


@inline
def _enqueue(beam: Beam | None, work: _Work, state: int) -> None:
    if beam is not None:
        work.turns[state] = work.counters[_QUEUED]
    work.queue[work.counters[_QUEUED]] = state
    work.counters[_QUEUED] += 1


@inline
def _admit(beam: Beam, work: _Work) -> None:
    """All that has read so many symbols is built. Score it, and queue those within the beam that have read one more."""
    counters, later = work.counters, work.later[: work.counters[_LATER]]
    for _ in range(counters[_DONE] - counters[_SCORED]):
        is_stale = False  # whether an epsilon arc has raised a score that was already passed on
        for turn in range(counters[_SCORED], counters[_DONE]):
            for arc in range(work.offsets[turn], work.offsets[turn + 1]):
                target, score = work.targets[arc], work.scores[work.queue[turn]] + work.weights[arc]
                if score > work.scores[target]:
                    work.scores[target], is_stale = score, is_stale or 0 <= work.turns[target] <= turn
        if not is_stale:
            break
    floor = -np.inf
    for state in later:
        if beam.to_go[work.keys[state] >> 33] > 0:  # at the end, any state may be the one that can stop
            floor = max(floor, work.scores[state] - beam.width)
    for state in later:
        if work.scores[state] >= floor:
            _enqueue(beam, work, plain_int(state))
    counters[_SCORED], counters[_LATER] = counters[_DONE], 0


@inline
def _expand(left: Side, right: Side, across: Any, pairs: bool, beam: Beam | None, work: _Work, state: int) -> bool:
    """Add a state's arcs, or return False for want of room."""
    key, counters = work.keys[state], work.counters
    p, q, last_move = key >> 33, (key >> 2) & (2**31 - 1), key & 3
    p_first, p_last = left.graph.offsets[p] + 0, left.graph.offsets[p + 1] + 0  # adding makes them 64-bit
    q_first, q_last = right.graph.offsets[q] + 0, right.graph.offsets[q + 1] + 0
    p_real, q_real = p_first, q_first
    while p_real < p_last and left.labels[p_real] == 0:
        p_real += 1
    while q_real < q_last and right.labels[q_real] == 0:
        q_real += 1
    n_arcs, leads = counters[_ARCS], p_last - p_real <= q_last - q_real  # the side with fewer arcs leads
    for step in range(_TOGETHER if p_real > p_first or q_real > q_first else 0, min(p_last - p_real, q_last - q_real)):
        lefts, rights, move = (0, 0), (0, 0), MATCHED
        if step >= 0 and leads:
            lefts = p_real + step, p_real + step + 1
            rights = _run_of(right.labels, q_real, q_last, across[0][left.labels[p_real + step]])
        elif step >= 0:
            lefts = _run_of(left.labels, p_real, p_last, across[1][right.labels[q_real + step]])
            rights = q_real + step, q_real + step + 1
        elif step == _TOGETHER and pairs and last_move == MATCHED:
            lefts, rights = (p_first, p_real), (q_first, q_real)
        elif step == _LEFT and last_move != RIGHT_ALONE:
            lefts, rights, move = (p_first, p_real), (_STAY, 0), LEFT_ALONE if pairs else MATCHED
        elif step == _RIGHT and last_move != LEFT_ALONE:
            lefts, rights, move = (_STAY, 0), (q_first, q_real), RIGHT_ALONE if pairs or p_real > p_first else MATCHED
        for a in range(lefts[0], lefts[1]):
            for b in range(rights[0], rights[1]):
                p_next, q_next, weight, ours, theirs = p, q, 0.0, INDEX(0), INDEX(0)
                if a != _STAY:
                    p_next, weight, ours = left.graph.targets[a], left.graph.weights[a], left.payloads[a]
                if b != _STAY:
                    q_next, weight, theirs = right.graph.targets[b], weight + right.graph.weights[b], right.payloads[b]
                key = p_next << 33 | q_next << 2 | move
                slot = _slot(work, key)
                target, is_new = work.slots[slot] - 1, work.slots[slot] == 0
                if n_arcs == len(work.targets) or (is_new and counters[_STATES] == len(work.keys)):
                    return False
                if is_new:
                    target, counters[_STATES] = counters[_STATES], counters[_STATES] + 1
                    work.slots[slot], work.keys[target] = target + 1, key
                if beam is not None and is_new:
                    work.scores[target], work.turns[target] = -np.inf, -1
                if beam is not None and beam.to_go[p_next] < beam.to_go[p]:
                    work.later[counters[_LATER]], counters[_LATER] = target, counters[_LATER] + is_new
                elif is_new or (beam is not None and work.turns[target] < 0):
                    _enqueue(beam, work, target)
                work.targets[n_arcs], work.weights[n_arcs] = target, weight
                work.lefts[n_arcs], work.rights[n_arcs], n_arcs = ours, theirs, n_arcs + 1
    counters[_ARCS] = n_arcs
    return True


@kernel
def _explore(left: Side, right: Side, across: Any, pairs: bool, beam: Beam | None, work: _Work, roots: Any) -> bool:
    """Breadth first from each root's key, which becomes its state. After False, it goes on where it left off.

    Where `beam` is None, Numba compiles none of the branches that need it.
    """
    counters = work.counters
    while True:
        if counters[_DONE] < counters[_QUEUED]:
            if not _expand(left, right, across, pairs, beam, work, work.queue[counters[_DONE]]):
                return False
            counters[_DONE] += 1
            work.offsets[counters[_DONE]] = counters[_ARCS]
        elif beam is not None and counters[_LATER] > 0:
            _admit(beam, work)
        elif counters[_ROOTS] == len(roots) or counters[_STATES] == len(work.keys):
            return counters[_ROOTS] == len(roots)
        else:
            state, key = counters[_STATES], roots[counters[_ROOTS]]
            work.slots[_slot(work, key)], work.keys[state], counters[_STATES] = state + 1, key, state + 1
            roots[counters[_ROOTS]] = counters[_SCORED] = counters[_QUEUED]
            counters[_ROOTS] += 1
            _enqueue(beam, work, state)
            if beam is not None:
                work.scores[state] = 0.0


def _enlarge(arrays: dict[str, np.ndarray], names: str, used: int, size: int) -> None:
    for name in names.split():  # one at a time, so that only one is held twice
        old, arrays[name] = arrays[name], np.empty(size, arrays[name].dtype)
        arrays[name][:used] = old[:used]


def product(
    left: Side,
    right: Side,
    across: tuple[np.ndarray, np.ndarray],
    roots: tuple[Any, Any],
    *,
    pairs: bool = False,
    beam: Beam | None = None,
    most_arcs: int = MOST_ARCS,
) -> Product:
    """What is reached from the pairs of states in `roots`, none of which may reach another.

    `across` translates left labels to right ones and back, with -1 for none. Between matches the left side's
    epsilon moves come first; with `pairs` the two sides move together for as long as both can.
    """
    keys = np.asarray(roots[0], np.int64) << 33 | np.asarray(roots[1], np.int64) << 2
    kinds = {"counters": np.int64, "keys": np.int64, "scores": float, "weights": float}
    arrays = {name: np.zeros(7, kinds.get(name, INDEX)) for name in _Work._fields}
    counters, n_left = arrays["counters"], len(left.labels) + len(keys)
    # Under 4 MB an array at first: NumPy puts a larger one on huge pages, where unused room does take memory.
    n_states, n_arcs = 1 << min((8 * n_left).bit_length(), 16), min(most_arcs, 64 * n_left, 1 << 17)
    while True:
        if len(arrays["targets"]) != n_arcs:
            _enlarge(arrays, "weights targets lefts rights", counters[_ARCS], n_arcs)
        if len(arrays["keys"]) != n_states:
            _enlarge(arrays, "keys queue later scores turns" if beam else "keys queue", counters[_STATES], n_states)
            _enlarge(arrays, "offsets", counters[_DONE] + 1, n_states + 2)
            arrays["slots"] = np.zeros(2 * n_states, INDEX)
            if counters[_STATES]:
                _rehash(_Work(**arrays))
        if _explore(left, right, across, pairs, beam, _Work(**arrays), keys):
            break
        if counters[_STATES] == n_states:
            n_states *= 2
        elif n_arcs < most_arcs:
            n_arcs = min(8 * n_arcs, most_arcs)
        else:
            raise TooManyArcs(f"the composition has more than {most_arcs:,} arcs, which is the limit (max_arcs)")
    return _finished(left, right, _Work(**arrays), keys.astype(INDEX), beam is not None)


def _finished(left: Side, right: Side, work: _Work, roots: np.ndarray, is_pruned: bool) -> Product:
    n_states, n_arcs, n_done = work.counters[[_STATES, _ARCS, _DONE]]
    for array in work.targets, work.weights, work.lefts, work.rights:
        array.resize(n_arcs, refcheck=False)
    keys, offsets, queue = work.keys[:n_states], work.offsets[: n_done + 1], work.queue[:n_done]
    if is_pruned:  # number the states by their turns, and merge those that had none
        work.targets[:] = work.turns[work.targets] % (n_done + 1)
        keys, offsets = np.append(keys[queue], 0), np.append(offsets, offsets[-1])
    stops = left.graph.stops[keys >> 33] + right.graph.stops[(keys >> 2) & (2**31 - 1)]
    stops[n_done:] = -np.inf
    return Product(Graph(offsets, work.targets, work.weights, stops), work.lefts, work.rights, keys, roots)


@kernel
def _compact(found: Product, numbers: np.ndarray, degrees: np.ndarray) -> None:
    graph, kept = found.graph, 0
    for state in range(len(numbers)):
        for arc in range(graph.offsets[state], graph.offsets[state + 1]):
            if numbers[graph.targets[arc]] >= 0:
                graph.targets[kept], graph.weights[kept] = numbers[graph.targets[arc]], graph.weights[arc]
                found.lefts[kept], found.rights[kept], kept = found.lefts[arc], found.rights[arc], kept + 1
                degrees[state] += 1


def trimmed(found: Product) -> Product:
    """Without the states that reach no stop, but for roots. It reuses the arrays of `found`."""
    useful = components(found.graph, found.roots).useful
    if useful.all():
        return found
    kept = useful.copy()
    kept[found.roots] = True
    numbers, degrees = np.cumsum(kept, dtype=INDEX) - INDEX(1), np.zeros(len(kept), INDEX)
    _compact(found, np.where(useful, numbers, INDEX(-1)), degrees)
    offsets, arrays = offsets_of(degrees[kept]), (found.graph.targets, found.graph.weights, found.lefts, found.rights)
    for array in arrays:
        array.resize(offsets[-1], refcheck=False)
    graph = Graph(offsets, *arrays[:2], found.graph.stops[kept])
    return Product(graph, *arrays[2:], found.keys[kept], numbers[found.roots])
