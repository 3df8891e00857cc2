"""Union, concatenation and closure, which join machines by epsilon arcs; inversion and projection."""

from collections.abc import Sequence

import numpy as np

from markova.engine.graphs.graph import offsets_of
from markova.fst.machine import Fst, Tape, as_machines, assembled, tape_of
from markova.fst.symbols import merged


def _side_by_side(machines: Sequence[Fst]) -> tuple[Fst, np.ndarray]:
    """All the machines' states and arcs in one, and the number of each machine's first state."""
    machines = as_machines(machines)
    firsts = offsets_of([m.n_states for m in machines])[:-1]
    reads = merged([m.input_symbols for m in machines])
    writes = merged([m.output_symbols for m in machines])
    whole = assembled(
        np.concatenate([m.sources + first for m, first in zip(machines, firsts, strict=True)]),
        np.concatenate([m.graph.targets + first for m, first in zip(machines, firsts, strict=True)]),
        (
            np.concatenate([reads.encode(m.input_symbols.names)[m.inputs] for m in machines]),
            np.concatenate([writes.encode(m.output_symbols.names)[m.outputs] for m in machines]),
        ),
        np.concatenate([m.graph.weights for m in machines]),
        np.concatenate([m.graph.stops for m in machines]),
        ties=np.concatenate([m.marks for m in machines]),
        input_symbols=reads,
        output_symbols=writes,
    )
    return whole, firsts


def union(*machines: Fst) -> Fst:
    """The paths of all the machines."""
    whole, firsts = _side_by_side(machines)
    return whole.entered_by(firsts + [m.start for m in machines], [m.log_start for m in machines])


def concatenate(*machines: Fst) -> Fst:
    """A path of each machine in turn."""
    whole, firsts = _side_by_side(machines)
    stops = whole.graph.stops.copy()
    joints = np.flatnonzero(stops[: firsts[-1]] > -np.inf)
    following = np.searchsorted(firsts, joints, "right")
    starts, log_starts = firsts + [m.start for m in machines], np.array([m.log_start for m in machines])
    weights, stops[joints] = stops[joints] + log_starts[following], -np.inf
    joined = whole.with_epsilons(joints, starts[following], weights, stops)
    return joined.replaced(start=machines[0].start, log_start=machines[0].log_start)


def closure(machine: Fst, *, at_least_once: bool = False) -> Fst:
    """Any number of the machine's paths in turn."""
    stops = machine.graph.stops
    finals = np.flatnonzero(stops > -np.inf)
    looped = machine.with_epsilons(finals, machine.start, stops[finals] + machine.log_start, stops)
    if at_least_once:
        return looped
    entered = looped.entered_by(machine.start, machine.log_start)
    return entered.reweighted(entered.graph.weights, np.append(stops, 0.0))


def invert(machine: Fst) -> Fst:
    """Input and output change places."""
    return machine.inverted


def project(machine: Fst, tape: Tape = "input") -> Fst:
    """The acceptor of what the machine reads, or of what it writes."""
    turned = tape_of("tape", machine, tape)
    return turned.replaced(outputs=turned.inputs, output_symbols=turned.input_symbols)
