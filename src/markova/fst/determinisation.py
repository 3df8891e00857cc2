"""Determinising an acceptor by the weighted subset construction (Mohri 1997).

A new state is a set of old ones, each with the weight that is still owed to it.
"""

from typing import Any, NamedTuple

import numpy as np

from markova.engine.compiling import inline, kernel, plain_int
from markova.engine.graphs.graph import INDEX, Graph, with_room
from markova.engine.semirings import plus
from markova.errors import InputError
from markova.fst.composition import arc_limit
from markova.fst.epsilons import remove_epsilons
from markova.fst.machine import Fst
from markova.fst.sums import ring_for

MOST_DETERMINISED = 20_000_000  # arcs of the result, and members of all its sets
QUANTUM = 1e-10  # owed log weights that round to the same multiple of this are equal


class _Sets(NamedTuple):
    bounds: np.ndarray
    members: np.ndarray
    owed: np.ndarray
    slots: np.ndarray  # a hash table of set numbers, counted from 1


class _Scratch(NamedTuple):
    lists: np.ndarray  # for each label, the last arc with it that leaves the present set, or -1
    links: np.ndarray  # for each arc, the one before it in its list
    offers: np.ndarray  # for each arc, its weight times what its source is owed
    labels: np.ndarray  # those whose lists are not empty
    reached: np.ndarray  # for each state, its weight in the set being made


@inline
def _number_of(sets: _Sets, n_sets: int, reached: np.ndarray) -> int:
    """The set after the last, which `reached` also holds, if it is new, or else the one that it repeats."""
    first, last, code = sets.bounds[n_sets], sets.bounds[n_sets + 1], 0
    for i in range(first, last):  # a sum, since the members are in no order
        mixed = (sets.members[i] + 1 + 0x1F123BB5 * np.int64(max(np.rint(sets.owed[i] / QUANTUM), -1e18))) * 0x2545F491
        code += (mixed ^ (mixed >> 27)) * 0x2545F4914F6CDD1D
    slot = (code >> 32) & (len(sets.slots) - 1)
    while sets.slots[slot] != 0:
        other = sets.slots[slot] - 1
        is_same = sets.bounds[other + 1] - sets.bounds[other] == last - first
        for i in range(sets.bounds[other], sets.bounds[other + 1] if is_same else 0):
            is_same &= abs(reached[sets.members[i]] - sets.owed[i]) <= QUANTUM
        if is_same:
            return other
        slot = (slot + 1) & (len(sets.slots) - 1)
    sets.slots[slot] = n_sets + 1
    return n_sets


@kernel
def _subsets(ring: Any, old: Graph, labels: Any, new: Graph, new_labels: Any, sets: _Sets, scratch: _Scratch) -> int:
    """The first set is given. Returns how many there are, or 0 for want of room."""
    n_sets, n_arcs, state, reached = plain_int(1), 0, 0, scratch.reached
    _number_of(sets, plain_int(0), reached)
    while state < n_sets:
        n_labels, stop = 0, -np.inf
        for i in range(sets.bounds[state], sets.bounds[state + 1]):
            stop = plus(ring, stop, sets.owed[i] + old.stops[sets.members[i]])
            for arc in range(old.offsets[sets.members[i]], old.offsets[sets.members[i] + 1]):
                if scratch.lists[labels[arc]] < 0:
                    scratch.labels[n_labels], n_labels = labels[arc], n_labels + 1
                scratch.links[arc], scratch.lists[labels[arc]] = scratch.lists[labels[arc]], arc
                scratch.offers[arc] = sets.owed[i] + old.weights[arc]
        for label in scratch.labels[:n_labels]:
            first = last = sets.bounds[n_sets]
            arc, scratch.lists[label], weight = scratch.lists[label], -1, -np.inf
            while arc >= 0:
                target = old.targets[arc]
                if reached[target] == -np.inf:
                    if last == len(sets.members) or n_arcs == len(new_labels):
                        return 0
                    sets.members[last], last = target, last + 1
                reached[target] = plus(ring, reached[target], scratch.offers[arc])
                weight, arc = plus(ring, weight, scratch.offers[arc]), scratch.links[arc]
            for i in range(first, last):
                sets.owed[i] = reached[sets.members[i]] = reached[sets.members[i]] - weight
            sets.bounds[n_sets + 1] = last
            new.targets[n_arcs] = _number_of(sets, n_sets, reached)
            new.weights[n_arcs], new_labels[n_arcs] = weight, label
            n_sets, n_arcs = max(n_sets, new.targets[n_arcs] + 1), n_arcs + 1
            for i in range(first, last):
                reached[sets.members[i]] = -np.inf
        new.stops[state], new.offsets[state + 1], state = stop, n_arcs, state + 1
    return n_sets


def determinise(machine: Fst, *, best: bool = False, max_arcs: int = MOST_DETERMINISED) -> Fst:
    """An acceptor with one path for each string, whose weight is the sum of that string's paths or the best of them."""
    if not machine.is_acceptor:
        raise InputError("only an acceptor can be determinised; project the transducer on one of its tapes first")
    machine = remove_epsilons(machine, best=best)
    old, table = machine.graph, machine.input_symbols

    def attempt(room: int) -> Fst | None:
        labels, slots = np.empty(room, INDEX), np.zeros(2 << room.bit_length(), INDEX)
        new = Graph(np.zeros(room + 2, INDEX), np.empty(room, INDEX), np.empty(room), np.empty(room + 1))
        sets = _Sets(np.zeros(room + 3, INDEX), np.empty(room + 1, INDEX), np.empty(room + 1), slots)
        sets.bounds[1], sets.members[0], sets.owed[0] = 1, machine.start, 0.0
        lists, reached = np.full(len(table), -1, INDEX), np.full(machine.n_states, -np.inf)
        scratch = _Scratch(lists, np.empty_like(old.targets), np.empty_like(old.weights), lists.copy(), reached)
        if not (n := _subsets(ring_for(best), old, machine.inputs, new, labels, sets, scratch)):
            return None
        m = new.offsets[n]
        graph = Graph(new.offsets[: n + 1], new.targets[:m], new.weights[:m], new.stops[:n])
        fields = {"inputs": labels[:m], "outputs": labels[:m], "output_symbols": table, "ties": None, "names": None}
        return machine.replaced(graph=graph, start=0, **fields)

    if (result := with_room(attempt, 4 * machine.n_arcs + 4096, arc_limit(max_arcs))) is None:
        raise InputError(
            f"determinising passed {max_arcs:,} arcs or members of subsets, which is the limit (max_arcs); "
            "if two cycles read the same string at different weights, there may be no deterministic form"
        )
    return result
