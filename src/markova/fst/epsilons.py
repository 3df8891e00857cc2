"""Removing the arcs that read and write nothing, and merging parallel arcs."""

import numpy as np

from markova.engine.graphs.graph import INDEX, Graph, gathered, offsets_of, owners
from markova.engine.graphs.product import MOST_ARCS, Side, product
from markova.engine.semirings import MAX_PLUS
from markova.errors import InputError
from markova.fst.composition import arc_limit
from markova.fst.machine import Fst, assembled
from markova.fst.pruning import possible, restricted, trim
from markova.fst.sums import Ring, convergent, from_the_start, log_sums, ring_for

MOST_TABULATED = 5000


def is_silent(machine: Fst) -> np.ndarray:
    return (machine.inputs | machine.outputs) == 0


def _combined(ring: Ring, groups: np.ndarray, logs: np.ndarray, n_groups: int) -> np.ndarray:
    if ring is not MAX_PLUS:
        return log_sums(groups, logs, n_groups)
    peaks = np.full(n_groups, -np.inf)
    np.maximum.at(peaks, groups, logs)
    return peaks


def silent_paths(
    ring: Ring, machine: Fst, sources: np.ndarray, max_arcs: int = MOST_ARCS
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(p, q, log weight of the silent paths from p to q) for each of `sources` p and each q that it reaches so.

    The product with a machine that has many states and no arcs is a copy of the silent arcs for each p.
    """
    n, nothing = machine.n_states, np.zeros(0, INDEX)
    idle = Side(Graph(np.zeros(n + 1, INDEX), nothing, np.zeros(0), np.zeros(n)), nothing, nothing)
    silent = restricted(machine, is_silent(machine)).by_input
    copies = product(idle, silent, (nothing, nothing), (sources, sources), most_arcs=max_arcs)
    weights = from_the_start(ring, copies.graph, copies.roots)
    return *copies.pairs[:2], convergent(ring, weights)


def remove_epsilons(machine: Fst, *, best: bool = False, max_arcs: int = MOST_ARCS) -> Fst:
    """An equivalent machine with no silent arc. With `best`, a pair of strings keeps its best weight, not its sum."""
    machine, ring = possible(machine), ring_for(best)
    if not is_silent(machine).any():
        return machine
    loud = restricted(machine, ~is_silent(machine))
    entered = np.flatnonzero(np.bincount(np.append(loud.graph.targets, machine.start)))
    sources, bridges, weights = silent_paths(ring, machine, entered, arc_limit(max_arcs))
    if np.diff(loud.graph.offsets)[bridges].sum(dtype=np.int64) > max_arcs:
        raise InputError(f"without epsilons the machine has more than {max_arcs:,} arcs, which is the limit (max_arcs)")
    offsets, arcs = gathered(loud.graph.offsets, bridges)
    bridge = owners(offsets)
    direct = assembled(
        sources[bridge],
        loud.graph.targets[arcs],
        (loud.inputs[arcs], loud.outputs[arcs]),
        weights[bridge] + loud.graph.weights[arcs],
        _combined(ring, sources, weights + machine.graph.stops[bridges], machine.n_states),
        like=machine,
    )
    return merge_arcs(trim(direct), best=best)


def parallel_arcs(machine: Fst) -> tuple[np.ndarray, np.ndarray]:
    """For each arc, the first one with the same ends and symbols; and whether it is that first one."""
    ends = machine.sources.astype(np.int64) << 32 | machine.graph.targets
    labels = machine.inputs.astype(np.int64) << 32 | machine.outputs
    order = np.lexsort((labels, ends))
    is_first = np.diff(ends[order], prepend=-1).astype(bool) | np.diff(labels[order], prepend=-1).astype(bool)
    firsts = np.empty(machine.n_arcs, INDEX)
    firsts[order] = order[is_first][offsets_of(is_first)[1:] - 1]
    return firsts, firsts == np.arange(machine.n_arcs)


def merge_arcs(machine: Fst, *, best: bool = False) -> Fst:
    """One arc for all that have the same ends and symbols, with the sum of their weights or the best."""
    firsts, is_first = parallel_arcs(machine)
    return restricted(
        machine.reweighted(_combined(ring_for(best), firsts, machine.graph.weights, len(firsts))), is_first
    )


def silent_table(machine: Fst, *, best: bool = True) -> np.ndarray:
    """(states, states) the weight of the best silent path from each state to each, or of all silent paths."""
    if machine.n_states > MOST_TABULATED:
        raise InputError(f"a table of {machine.n_states:,} states is too large; the limit is {MOST_TABULATED:,}")
    table = np.zeros((machine.n_states, machine.n_states))
    sources, targets, weights = silent_paths(ring_for(best), machine, np.arange(machine.n_states))
    table[sources, targets] = np.exp(weights)
    return table
