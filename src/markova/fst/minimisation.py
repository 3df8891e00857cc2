"""The smallest deterministic acceptor.

Weights are moved to where equivalent states must agree on them, and then count as part of the labels. States and
arcs refine each other's partitions in O(arcs · log states) (Valmari and Lehtinen 2008).
"""

from typing import NamedTuple

import numpy as np

from markova.engine.compiling import inline, kernel
from markova.engine.graphs.graph import INDEX, grouped
from markova.engine.semirings import MAX_PLUS
from markova.fst.determinisation import MOST_DETERMINISED, QUANTUM, determinise
from markova.fst.machine import Fst
from markova.fst.pruning import restricted
from markova.fst.sums import to_the_end


class _Partition(NamedTuple):
    """Block b is `items[firsts[b]:ends[b]]`, and begins with its `marked[b]` marked items."""

    items: np.ndarray
    places: np.ndarray
    blocks: np.ndarray
    firsts: np.ndarray
    ends: np.ndarray
    marked: np.ndarray
    touched: np.ndarray  # the blocks with marks
    sizes: np.ndarray  # how many blocks there are, and how many are touched


def _partition(*keys: np.ndarray) -> _Partition:
    n, items = len(keys[0]), np.lexsort(keys).astype(INDEX)
    is_first = np.any([np.diff(key[items], prepend=-1) for key in keys], axis=0)
    places, blocks, firsts, ends, marked, touched = np.zeros((6, n), INDEX)
    places[items], blocks[items], count = np.arange(n), np.cumsum(is_first) - 1, np.count_nonzero(is_first)
    firsts[:count] = np.flatnonzero(is_first)
    ends[:count] = np.append(firsts[1:count], n)
    return _Partition(items, places, blocks, firsts, ends, marked, touched, np.array([count, 0]))


@inline
def _mark(p: _Partition, item: int) -> None:
    block, place = p.blocks[item], p.places[item]
    front = p.firsts[block] + p.marked[block]
    p.items[place], p.places[p.items[front]] = p.items[front], place
    p.items[front], p.places[item] = item, front
    if p.marked[block] == 0:
        p.touched[p.sizes[1]], p.sizes[1] = block, p.sizes[1] + 1
    p.marked[block] += 1


@inline
def _split(p: _Partition) -> None:
    """Part the marked items from the others. The smaller part becomes the new block."""
    for block in p.touched[: p.sizes[1]]:
        cut, new, p.marked[block] = p.firsts[block] + p.marked[block], p.sizes[0], 0
        if cut == p.ends[block]:
            continue
        if cut - p.firsts[block] <= p.ends[block] - cut:
            p.firsts[new], p.ends[new], p.firsts[block] = p.firsts[block], cut, cut
        else:
            p.firsts[new], p.ends[new], p.ends[block] = cut, p.ends[block], cut
        for item in p.items[p.firsts[new] : p.ends[new]]:
            p.blocks[item] = new
        p.sizes[0] += 1
    p.sizes[1] = 0


@kernel
def _refine(
    states: _Partition, arcs: _Partition, sources: np.ndarray, offsets: np.ndarray, incoming: np.ndarray
) -> None:
    block, bundle = 1, 0
    while block < states.sizes[0] or bundle < arcs.sizes[0]:
        if block < states.sizes[0]:
            for state in states.items[states.firsts[block] : states.ends[block]]:
                for arc in incoming[offsets[state] : offsets[state + 1]]:
                    _mark(arcs, arc)
            _split(arcs)
            block += 1
        else:
            for arc in arcs.items[arcs.firsts[bundle] : arcs.ends[bundle]]:
                _mark(states, sources[arc])
            _split(states)
            bundle += 1


def _potentials(machine: Fst) -> np.ndarray:
    """The weight of the shortest string from each state, the first in the alphabet among equals (Eisner 2003).

    Unlike the total or the best weight, it is finite whatever the cycles weigh.
    """
    graph, everyone = machine.graph, np.arange(machine.n_states)
    steps = graph._replace(weights=np.full(machine.n_arcs, -1.0), stops=np.where(graph.stops > -np.inf, 0.0, -np.inf))
    nearness = to_the_end(MAX_PLUS, steps, everyone).values
    labels = np.where(nearness[graph.targets] > nearness[machine.sources], machine.inputs, np.iinfo(INDEX).max - 1)
    first = np.full(machine.n_states, np.iinfo(INDEX).max, INDEX)
    np.minimum.at(first, machine.sources, labels)
    return to_the_end(MAX_PLUS, restricted(machine, machine.inputs == first[machine.sources]).graph, everyone).values


def _classes(values: np.ndarray, tolerance: float) -> np.ndarray:
    """Numbers that differ only by rounding get one class."""
    distinct, places = np.unique(values, return_inverse=True)
    return np.append(0, np.cumsum(np.diff(distinct) > tolerance))[places]


def minimise(machine: Fst, *, best: bool = False, max_arcs: int = MOST_DETERMINISED) -> Fst:
    """The deterministic acceptor with the fewest states that gives each string the weight that `determinise` does."""
    machine = determinise(machine, best=best, max_arcs=max_arcs)
    if not machine.n_arcs:
        return machine
    graph, sources, potentials = machine.graph, machine.sources, _potentials(machine)
    pushed = graph.weights + potentials[graph.targets] - potentials[sources]
    states = _partition((graph.stops > -np.inf).astype(INDEX))  # pushed, every final weight is 1
    arcs = _partition(machine.inputs, _classes(pushed, QUANTUM + 1e-15 * abs(potentials).max()))
    _refine(states, arcs, sources, *grouped(graph.targets, machine.n_states))
    stands_for = np.unique(states.blocks, return_index=True)[1].astype(INDEX)[states.blocks]
    targets = stands_for[graph.targets]
    graph = graph._replace(targets=targets, weights=graph.weights + (potentials[graph.targets] - potentials[targets]))
    return restricted(machine.replaced(graph=graph), states=stands_for == np.arange(machine.n_states))
