"""The derivations of strings in a cascade. Many strings make one graph, with a root for each.

Each string is composed with one machine after another, so the machines are never composed with each other.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from markova.engine.graphs.graph import INDEX, Graph
from markova.engine.graphs.product import Beam, Side, TooManyArcs, product, side, trimmed
from markova.engine.threads import run_in_order
from markova.errors import InputError
from markova.fst.building import chains
from markova.fst.composition import arc_limit, of_arcs
from markova.fst.machine import as_machines
from markova.fst.symbols import Coded, SymbolTable, across

BATCH_ARCS = 40_000  # large enough to hide Python's share of the work, and small enough for the cache


class Lattice(NamedTuple):
    graph: Graph
    roots: np.ndarray
    labels: np.ndarray  # what each arc writes at the far end of the cascade
    uses: list[np.ndarray]  # if traced: for each machine, the arc of it that each arc uses, from 1, or 0 for none


class Derivations:
    """Strings on the cascade's input side, on its output side, or on both. The work starts from the longer side."""

    def __init__(self, machines: Any, inputs: Any, outputs: Any, max_arcs: int) -> None:
        machines, self.max_arcs = as_machines(machines), arc_limit(max_arcs)
        tapes = ("inputs", inputs, machines[0].input_symbols), ("outputs", outputs, machines[-1].output_symbols)
        given: Any = [
            None if strings is None else table.encode_strings(name, strings) for name, strings, table in tapes
        ]
        if len({len(coded.offsets) for coded in given if coded}) != 1:
            raise InputError("give inputs, outputs, or as many of the one as of the other")
        totals = [len(coded.codes) if coded else -1 for coded in given]
        self.is_backward = bool(totals[1] > totals[0])
        self.stages = [machine.inverted for machine in machines[::-1]] if self.is_backward else machines
        self.near, self.far = given[::-1] if self.is_backward else given
        self.sizes = np.prod([np.diff(coded.offsets) + 1 for coded in given if coded], axis=0, dtype=np.int64)
        self.log_start = sum(machine.log_start for machine in machines)

    def lattice(
        self, rows: slice, log_beam: float | None = None, traced: bool = False, most_arcs: int = 2**31
    ) -> Lattice:
        """The beam acts on the last composition alone, since only that one has every machine's weights."""
        most_arcs = min(most_arcs, self.max_arcs)
        left, roots, tables = _chains(self.near.rows(rows), self.stages[0].input_symbols)
        ends, uses = np.append(roots[1:], INDEX(len(left.graph.stops))), list[np.ndarray]()
        to_go = np.repeat(ends - 1, ends - roots) - np.arange(
            len(left.graph.stops), dtype=INDEX
        )  # symbols left to read
        for number, machine in enumerate(self.stages):
            following = self.stages[number + 1] if number + 1 < len(self.stages) else None
            beam = Beam(log_beam, to_go) if log_beam is not None and following is None else None
            right, starts = (machine.numbered if traced else machine).by_input, np.full(len(roots), machine.start)
            found = product(left, right, tables, (roots, starts), beam=beam, most_arcs=most_arcs)
            is_last = following is None and self.far is None
            found = found if is_last and not traced else trimmed(found)
            roots, labels = found.roots, found.rights
            if traced:
                uses = [*(of_arcs(used, found.lefts) for used in uses), found.rights]
                labels = of_arcs(machine.outputs, found.rights)
            if is_last:
                break
            left = side(found.graph, labels, np.arange(1, len(labels) + 1, dtype=INDEX) if traced else labels)
            if following is not None:
                tables, to_go = across(machine.output_symbols, following.input_symbols), to_go[found.pairs[0]]
        if self.far is not None:
            right, starts, tables = _chains(self.far.rows(rows), self.stages[-1].output_symbols)
            found = trimmed(product(left, right, tables[::-1], (roots, starts), most_arcs=most_arcs))
            labels, uses = found.rights, [of_arcs(used, found.lefts) for used in uses]
        return Lattice(found.graph, found.roots, labels, uses[::-1] if self.is_backward else uses)

    def in_batches[Result](
        self, work: Callable[[slice, Lattice], Result], copies: int = 1, **options: Any
    ) -> list[Result]:
        """`work` on consecutive rows and their lattice, on all cores. The first few rows show how many make a batch.

        `copies` is how many times over the work holds each string.
        """
        ends, results = np.cumsum(self.sizes), list[Result]()
        if not len(ends):
            return results
        n_pilots = min(int(np.searchsorted(ends, 200)) + 1, len(ends))
        n_arcs = 0

        def attempt(rows: slice) -> list[Result]:
            """Rows that turn out to need far more room than a batch are parted."""
            nonlocal n_arcs
            size = rows.stop - rows.start
            try:
                lattice = self.lattice(rows, most_arcs=16 * BATCH_ARCS if size > 1 else self.max_arcs, **options)
            except TooManyArcs:
                if size == 1:
                    raise
                cuts = np.unique(np.linspace(rows.start, rows.stop, 9).astype(int)).tolist()
                return [result for part in map(slice, cuts, cuts[1:]) for result in attempt(part)]
            n_arcs += len(lattice.labels)
            return [work(rows, lattice)]

        results += attempt(slice(0, n_pilots))
        cost = max(n_arcs / ends[n_pilots - 1], copies, 4)
        batches = (ends[n_pilots - 1 : -1] - ends[n_pilots - 1]) * cost // BATCH_ARCS
        cuts = [*(np.flatnonzero(np.diff(batches, prepend=-1)) + n_pilots).tolist(), len(ends)]
        run_in_order(attempt, list(map(slice, cuts, cuts[1:])), results.extend)
        return results


def _chains(coded: Coded, table: SymbolTable) -> tuple[Side, np.ndarray, Any]:
    """The strings' acceptors, their roots, and the translation to the table and back, which changes nothing."""
    (graph, roots), same = chains(coded.offsets), np.arange(len(table) + 1, dtype=INDEX)
    return Side(graph, coded.codes, coded.codes), roots, (same, same)
