"""The E-step: how often a corpus is expected to use each arc of a cascade."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from markova.engine.compiling import kernel
from markova.engine.graphs.components import Components, components
from markova.engine.graphs.graph import Graph, reversed_graph
from markova.engine.graphs.product import MOST_ARCS
from markova.engine.semirings import LOG_SUM
from markova.engine.threads import run_in_order
from markova.errors import InputError
from markova.fst.lattices import Derivations, Lattice
from markova.fst.machine import Fst
from markova.fst.sums import path_sums

MOST_KEPT = 30_000_000  # arcs of derivations that are kept between iterations, at about 40 bytes each


class _Batch(NamedTuple):
    """A lattice, ready to be weighed and walked both ways."""

    forward: Graph
    backward: Graph
    places: np.ndarray  # of each backward arc among the forward ones
    orders: tuple[Components, Components]
    roots: np.ndarray
    uses: np.ndarray  # (arcs, machines) indices into all the weights


@kernel
def _weigh(batch: _Batch, weights: np.ndarray) -> None:
    for arc in range(len(batch.uses)):
        total = 0.0
        for machine in range(batch.uses.shape[1]):
            total += weights[batch.uses[arc, machine]]
        batch.forward.weights[arc] = total
    for arc, place in enumerate(batch.places):
        batch.backward.weights[arc] = batch.forward.weights[place]


@kernel
def _share(graph: Graph, before: np.ndarray, after: np.ndarray, shares: np.ndarray) -> None:
    for state in range(len(before)):
        for arc in range(graph.offsets[state], graph.offsets[state + 1]):
            log_share = before[state] + graph.weights[arc] + after[graph.targets[arc]]
            shares[arc] = math.exp(log_share) if log_share > -700.0 else 0.0


@kernel
def _count(uses: np.ndarray, shares: np.ndarray, counts: np.ndarray) -> None:
    for arc in range(len(uses)):
        for machine in range(uses.shape[1]):
            counts[uses[arc, machine]] += shares[arc]


class Corpus:
    """Examples and their derivations, which are found once, since weights do not change which there are."""

    def __init__(self, machines: Sequence[Fst], inputs: Any, outputs: Any, counts: Any, max_arcs: int = MOST_ARCS):
        self._job = job = Derivations(machines, inputs, outputs, max_arcs)
        self.counts = _checked_counts(counts, len(job.sizes))
        self._firsts = np.cumsum([0, *(machine.n_arcs + 1 for machine in machines)])  # each begins with "no arc"
        kept: list[int] = []

        def keep(rows: slice, lattice: Lattice) -> tuple[slice, _Batch | None]:
            kept.append(len(lattice.labels))
            return rows, self._prepared(lattice) if sum(kept) <= MOST_KEPT else None

        self._batches = job.in_batches(keep, traced=True)

    def _prepared(self, lattice: Lattice) -> _Batch:
        graph, roots = lattice.graph, lattice.roots
        backward, places = reversed_graph(graph, roots)
        orders = components(graph, roots), components(backward, np.arange(len(graph.stops)))
        uses = np.column_stack([used + int(first) for used, first in zip(lattice.uses, self._firsts, strict=False)])
        return _Batch(graph, backward, places, orders, roots, uses)

    def expect(self, log_weights: Sequence[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
        """The logarithm of each example's weight, and for each machine the expected uses of its arcs."""
        weights = np.concatenate([np.append(0.0, part) for part in log_weights])
        scores, totals = np.empty(len(self.counts)), np.zeros(len(weights))

        def work(item: tuple[slice, _Batch | None]) -> tuple[np.ndarray, np.ndarray]:
            rows, batch = item[0], item[1] or self._prepared(self._job.lattice(item[0], traced=True))
            _weigh(batch, weights)
            after = path_sums(LOG_SUM, batch.forward, batch.orders[0]).values
            scores[rows] = found = after[batch.roots]
            if (found == np.inf).any():
                raise InputError(
                    "an example's derivations sum to infinity, since a cycle that reads none of it weighs 1 or more; "
                    "if conditional normalisation made it so, normalise jointly"
                )
            with np.errstate(divide="ignore", invalid="ignore"):
                batch.backward.stops[batch.roots] = np.where(
                    found > -np.inf, np.log(self.counts[rows]) - found, -np.inf
                )
            shares = np.empty(len(batch.uses))  # by the lattice's arcs, so that a large machine costs a batch nothing
            _share(batch.forward, path_sums(LOG_SUM, batch.backward, batch.orders[1]).values, after, shares)
            return batch.uses, shares

        run_in_order(work, self._batches, lambda found: _count(*found, totals))
        if not (scores > -np.inf)[self.counts > 0].any():
            raise InputError("no example has a derivation; check that the machines and the strings spell symbols alike")
        return scores + self._job.log_start, [part[1:] for part in np.split(totals, self._firsts[1:-1])]


def _checked_counts(counts: Any, n: int) -> np.ndarray:
    try:
        array = np.ones(n) if counts is None else np.array(counts, float)
        if array.shape == (n,) and ((array >= 0) & (array < np.inf)).all():
            return array
    except TypeError, ValueError:
        pass
    raise InputError(f"counts: give a number from 0 up for each of the {n} examples")
