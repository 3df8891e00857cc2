"""Paths, counts and machines as Carmel prints them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from markova import fst
from markova.cli.carmel.flags import Flags
from markova.cli.carmel.operations import NEXT_TO_NOTHING, is_empty
from markova.engine.graphs.components import components
from markova.fst.formats.carmel_reader import EPSILON
from markova.fst.formats.carmel_writer import carmel_lines, state_spellings
from markova.fst.formats.weights import Notation
from markova.fst.machine import Fst, Path
from markova.fst.pruning import restricted


def notation(flags: Flags) -> Notation:
    form: Any = "log" if flags.has("B") else "ln" if flags.has("2") else "e^"
    return Notation("always" if flags.has("Z") else "never" if flags.has("D") else "extremes", form)


def machine_lines(machine: Fst, flags: Flags) -> Iterable[str]:
    if is_empty(machine):
        return []
    if flags.has("Y"):
        return [str(fst.diagram(machine))]
    return carmel_lines(machine, arc_a_line=flags.has("H"), all_fields=flags.has("J"), notation=notation(flags))


def needs_arcs(flags: Flags) -> bool:
    """Whether a printed path shows more than its strings."""
    return not (flags.has("@") or (flags.has("I", "O") and flags.has("E")))


class PathPrinter:
    def __init__(self, flags: Flags, pairs: bool = False) -> None:
        self._spell, self._needs_arcs = notation(flags), needs_arcs(flags)
        self._are_pairs, self._are_arcs = pairs or flags.has("@"), not flags.has("I", "O")
        self._unquotes, self._weighs = flags.has("Q"), not flags.has("W")
        self._tape = "output" if flags.has("O") else "input"

    def lines(self, paths: Sequence[Any], n: int, machine: Fst | None = None) -> Iterator[str]:
        """Exactly n paths, with a filler for each that is missing."""
        states = state_spellings(machine) if machine and self._are_arcs and not self._are_pairs else ()
        for path in paths:
            if self._are_pairs:
                yield f"{' '.join(path.input)}\n{' '.join(path.output)}\n"
                continue
            items = self._items(path, machine, states)
            yield " ".join([*items, self.weight(path.log_weight)] if self._weighs else items) + "\n"
        yield ("0\n" if self._weighs and not self._are_pairs else "\n") * (n - len(paths))

    def weight(self, log: float) -> str:
        return self._spell(log if log > NEXT_TO_NOTHING / 2 else -math.inf)

    def _items(self, path: Path, machine: Fst | None, states: Sequence[str]) -> Sequence[str]:
        symbols = getattr(path, self._tape)
        if machine and self._needs_arcs:
            arcs = list(machine.arcs(path.arcs))
            if self._are_arcs:
                graph = machine.graph
                columns = machine.sources[path.arcs], graph.targets[path.arcs], arcs, graph.weights[path.arcs]
                return [
                    f"({states[p]} -> {states[q]} {arc.input or EPSILON} : {arc.output or EPSILON} / {self.weight(w)})"
                    for p, q, arc, w in zip(*columns, strict=True)
                ]
            symbols = [getattr(arc, self._tape) or EPSILON for arc in arcs]
        return [word[1:-1] if word[0] == '"' else word for word in symbols] if self._unquotes else symbols


def alphabet_lines(symbols: Sequence[Any]) -> Iterator[str]:
    return (f"{word}\n" for word in dict.fromkeys([EPSILON, "*w*", *symbols[1:]]))


def count_lines(machine: Fst, flags: Flags) -> Iterator[str]:
    """The paths that are counted leave out the arcs that close a cycle in a depth-first search."""
    yield f"Number of states in result: {0 if is_empty(machine) else machine.n_states}\n"
    yield f"Number of arcs in result: {machine.n_arcs}\n"
    if not machine.n_arcs:
        yield "\n"
        return
    graph, parts = machine.graph, components(machine.graph, [machine.start])
    closes = np.isin(machine.sources, parts.states) & (parts.left_at[graph.targets] >= parts.left_at[machine.sources])
    log_count = fst.log_total(restricted(machine.reweighted(np.zeros(machine.n_arcs)), ~closes))
    count = round(math.exp(log_count)) if log_count < 30 and not flags.has("Z") else notation(flags)(log_count)
    yield f"Number of paths in result (valid for acyclic only; a cycle means infinitely many): {count}\n"
    yield f"Number of cycle-causing arcs in result: {closes.sum()}\n" if closes.any() else "result is acyclic.\n"


def perplexities(log_weight: float, **counts: int) -> str:
    """A corpus's probability, and its perplexity for each thing that is counted."""
    bits = log_weight / math.log(2)
    each = (
        f" per-{unit.replace('_', '-')}-perplexity(N={n})=2^{0.0 - bits / n:.6g}" for unit, n in counts.items() if n
    )
    return f"probability=2^{bits:.6g}{''.join(each)}"
