"""The library's operations, with the conventions by which Carmel's results differ."""

import numpy as np

from markova import fst
from markova.cli.carmel.flags import Flags
from markova.engine.graphs.graph import INDEX
from markova.engine.graphs.product import MOST_ARCS
from markova.fst.composition import composed, of_arcs
from markova.fst.epsilons import parallel_arcs
from markova.fst.formats.carmel_writer import state_spellings
from markova.fst.machine import FREE, LOCKED, Fst, assembled
from markova.fst.normalisation import Normalisation, Rivals
from markova.fst.pruning import restricted, thinned
from markova.fst.sampling import walks

NEXT_TO_NOTHING = -1e12  # stands in for the logarithm of zero, since Carmel lists paths of weight zero last


def is_empty(machine: Fst) -> bool:
    return not (machine.graph.stops > -np.inf).any()


def compose(left: Fst, right: Fst, flags: Flags) -> Fst:
    """Epsilons are paired off, and several final states lead to a new one."""
    operands = (left.inverted.numbered.inverted, right.numbered) if flags.has("a") else (left, right)
    machine, found = composed(*operands, MOST_ARCS, pairs=True, trim=not flags.has("d"))
    if flags.has("m"):
        lefts, rights, (ps, qs, filters) = state_spellings(left), state_spellings(right), found.pairs
        machine = machine.replaced(
            names=[f"{lefts[p]}|{f}|{rights[q]}" for p, q, f in zip(ps, qs, filters, strict=True)]
        )
    if flags.has("a"):
        machine = _unmerged(machine, left, right)
    return machine.with_one_exit(LOCKED) if np.count_nonzero(machine.graph.stops > -np.inf) > 1 else machine


def _unmerged(numbered: Fst, left: Fst, right: Fst) -> Fst:
    """An arc for each operand's arc, with a new state between two that were taken together."""
    a, b, sources, targets = numbered.inputs, numbered.outputs, numbered.sources, numbered.graph.targets
    is_pair, names = (a > 0) & (b > 0), numbered.names
    between = numbered.n_states + np.cumsum(is_pair) - 1
    if names is not None:
        names = [*names, *(f"{names[p]}|{n}" for n, p in enumerate(sources[is_pair]))]
    kept = np.append(a > 0, b > 0)
    return assembled(
        np.append(sources, np.where(is_pair, between, sources))[kept],
        np.append(np.where(is_pair, between, targets), targets)[kept],
        (np.append(of_arcs(left.inputs, a), 0 * b)[kept], np.append(0 * a, of_arcs(right.outputs, b))[kept]),
        np.append(of_arcs(left.graph.weights, a), of_arcs(right.graph.weights, b))[kept],
        np.append(numbered.graph.stops, np.full(np.count_nonzero(is_pair), -np.inf)),
        like=numbered,
        ties=np.append(of_arcs(left.marks, a), of_arcs(right.marks, b))[kept],
        names=names,
    )


def uses_in_composition(machines: list[Fst]) -> list[np.ndarray]:
    """For each arc of each machine, how many arcs of the composed cascade it is part of."""
    whole, uses = machines[0], [np.arange(1, machines[0].n_arcs + 1)]
    for machine in machines[1:]:
        numbered = composed(whole.inverted.numbered.inverted, machine.numbered, MOST_ARCS, pairs=True)[0]
        uses = [*(of_arcs(used, numbered.inputs) for used in uses), numbered.outputs]
        whole = numbered.replaced(outputs=of_arcs(machine.outputs, numbered.outputs))
    return [np.bincount(used, minlength=m.n_arcs + 1)[1:] for used, m in zip(uses, machines, strict=True)]


def reduce(machine: Fst, flags: Flags) -> Fst:
    machine = machine if flags.has("d") else fst.trim(machine)
    if not flags.has("C"):
        return machine
    merged = fst.merge_arcs(machine, best=flags.has("consolidate-max"))
    if flags.has("consolidate-max", "consolidate-unclamped"):
        return merged
    firsts, is_first = parallel_arcs(machine)
    weights, is_sum = merged.graph.weights, np.bincount(firsts, minlength=len(firsts))[is_first] > 1
    return merged.reweighted(np.where(is_sum, np.minimum(weights, 0.0), weights))


def prune(machine: Fst, flags: Flags) -> Fst:
    if not flags.has("p", "w", "z"):
        return machine
    beam, most = (max(flags.get(name), 1) if flags.has(name) else None for name in "wz")
    machine = thinned(machine, beam, max(flags.get("p", 0), 0), most)
    return machine if flags.has("d") else fst.trim(machine)


def grouping(flags: Flags) -> Normalisation:
    return "joint" if flags.has("j") else "conditional"


def normalise(machine: Fst, flags: Flags) -> Fst:
    """The final state has no weight to share in."""
    if flags.has("u"):
        return machine
    return machine.reweighted(Rivals(machine, grouping(flags)).share_out(machine.graph.weights))


def marked(machine: Fst, first: int) -> Fst:
    ties = np.arange(first, first + machine.n_arcs) % 2**31 if first > 0 else np.full(machine.n_arcs, max(first, FREE))
    return machine.replaced(ties=ties.astype(INDEX))


def powered(machine: Fst, exponent: float) -> Fst:
    weights = machine.graph.weights
    if exponent == 1:
        return machine
    return machine.reweighted(np.multiply(weights, exponent, out=weights.copy(), where=weights > -np.inf))


def projected(machine: Fst, flags: Flags) -> Fst:
    if not flags.has("project-left", "project-right"):
        return machine
    acceptor = fst.project(machine, "input" if flags.has("project-left") else "output")
    if flags.has("project-identity-fsa"):
        return acceptor
    return acceptor.replaced(**{"outputs" if flags.has("project-left") else "inputs": np.zeros_like(machine.inputs)})


def without_zeros(machine: Fst) -> Fst:
    weights = machine.graph.weights
    return machine.reweighted(np.maximum(weights, NEXT_TO_NOTHING)) if (weights == -np.inf).any() else machine


def ending_at_once(machine: Fst) -> Fst:
    """A random walk ends when it first comes to the final state."""
    return restricted(machine, (machine.graph.stops == -np.inf)[machine.sources])


def random_paths(machine: Fst, n: int, flags: Flags) -> list[fst.Path]:
    """Under -g a walk draws an input evenly, and then an arc."""
    if is_empty(machine) or n < 1:
        return []
    guide, longest = machine, None
    if flags.has("g"):
        guide, longest = fst.normalise(machine.replaced(ties=None), "conditional"), flags.get("L", 1000)
    return walks(machine, guide, n, abs(flags.get("R")) if flags.has("R") else None, longest)
