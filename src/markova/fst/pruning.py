"""Dropping states and arcs."""

import math
from itertools import compress

import numpy as np

from markova.data.checks import from_zero, log_ratio, whole_number
from markova.engine.graphs.components import components
from markova.engine.graphs.graph import INDEX, Graph, offsets_of
from markova.engine.semirings import MAX_PLUS
from markova.fst.machine import Fst
from markova.fst.sums import from_the_start, to_the_end

SLACK = 1e-12  # so that a weight at a threshold is kept whichever way its logarithm was rounded


def restricted(machine: Fst, arcs: np.ndarray | bool = True, states: np.ndarray | None = None) -> Fst:
    """With only these arcs and states, in the same order. The start state stays, if need be with no way in or out."""
    graph, wanted = machine.graph, np.ones(machine.n_states, bool) if states is None else states
    arcs, kept = arcs & wanted[machine.sources] & wanted[graph.targets], wanted.copy()
    if arcs.all() and kept.all():
        return machine
    kept[machine.start] = True
    numbers, offsets = np.cumsum(kept, dtype=INDEX) - INDEX(1), offsets_of(arcs)[graph.offsets[np.append(kept, True)]]
    stops = np.where(wanted, graph.stops, -np.inf)[kept]
    return machine.replaced(
        graph=Graph(offsets, numbers[graph.targets[arcs]], graph.weights[arcs], stops),
        inputs=machine.inputs[arcs],
        outputs=machine.outputs[arcs],
        start=int(numbers[machine.start]),
        ties=None if machine.ties is None else machine.ties[arcs],
        names=None if machine.names is None else tuple(compress(machine.names, kept.tolist())),
    )


def trim(machine: Fst) -> Fst:
    """Without the states that lie on no path from the start to a final state."""
    return restricted(machine, states=components(machine.graph, [machine.start]).useful)


def possible(machine: Fst) -> Fst:
    """Trimmed, and without arcs of weight zero."""
    return trim(restricted(machine, machine.graph.weights > -np.inf))


def prune(
    machine: Fst, *, beam: float | None = None, min_weight: float | None = None, max_states: int | None = None
) -> Fst:
    """Drop what is unlikely, and trim.

    Args:
        beam: drop the arcs whose best path is more than this many times worse than the best of all.
        min_weight: drop the arcs that weigh less.
        max_states: keep this many states, those with the best paths through them.
    """
    return trim(thinned(machine, beam, min_weight, max_states))


def thinned(machine: Fst, beam: float | None, min_weight: float | None, max_states: int | None) -> Fst:
    if min_weight is not None and from_zero("min_weight", min_weight):
        machine = restricted(machine, machine.graph.weights >= math.log(min_weight) - SLACK)
    if beam is None and max_states is None:
        return machine
    width, machine = math.inf if beam is None else log_ratio("beam", beam), possible(machine)
    graph, start = machine.graph, machine.start
    after = to_the_end(MAX_PLUS, graph, [start]).values
    if (best := after[start]) == -np.inf:
        return machine
    before = from_the_start(MAX_PLUS, graph, [start])
    floor, kept = best - width - SLACK * (1 + abs(best)), np.zeros(machine.n_states, bool)
    ranked = np.argsort(np.round((best - before - after) / (SLACK * (1 + abs(best)))), kind="stable")
    kept[ranked[: None if max_states is None else whole_number("max_states", max_states, 1)]] = True
    machine = machine.reweighted(graph.weights, np.where(before + graph.stops >= floor, graph.stops, -np.inf))
    return restricted(machine, before[graph.sources] + graph.weights + after[graph.targets] >= floor, kept)
