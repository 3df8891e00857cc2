"""Decoding and scoring strings with a cascade of machines."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from markova.data.checks import log_ratio, whole_number
from markova.engine.graphs.graph import owners
from markova.engine.graphs.paths import best_paths, check_count
from markova.engine.graphs.product import MOST_ARCS
from markova.engine.semirings import LOG_SUM, MAX_PLUS
from markova.errors import InputError
from markova.fst.lattices import Derivations, Lattice
from markova.fst.machine import Fst, Path
from markova.fst.sums import to_the_end
from markova.fst.symbols import Coded, String

Strings = Sequence[String] | None


class _Found(NamedTuple):
    """String n of the rows has the paths from `firsts[n]` to `firsts[n + 1]`."""

    rows: slice
    firsts: np.ndarray
    log_weights: np.ndarray
    written: Coded
    arcs: Coded | None  # counted from 1


class Decodings(Sequence):
    """A list of paths for each string. They are held as codes, and spelled out when they are asked for."""

    def __init__(self, job: Derivations, batches: list[_Found]) -> None:
        self._job, self._batches = job, batches
        self._last: tuple[int, list[list[Path]]] = -1, []

    def __len__(self) -> int:
        return len(self._job.sizes)

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row, slice):
            return [self[n] for n in range(len(self))[row]]
        row = range(len(self))[row]
        batch = bisect_right(self._batches, row, key=lambda found: found.rows.stop)
        last = self._last = self._last if self._last[0] == batch else (batch, self._spelled(batch))
        return last[1][row - self._batches[batch].rows.start]

    def __iter__(self) -> Iterator[list[Path]]:
        return chain.from_iterable(map(self._spelled, range(len(self._batches))))

    def __repr__(self) -> str:
        return repr(list(self)) if len(self) <= 10 else f"Decodings({len(self):,} strings)"

    def _spelled(self, batch: int) -> list[list[Path]]:
        found, stages = self._batches[batch], self._job.stages
        given = stages[0].input_symbols.strings(self._job.near.rows(found.rows))
        tapes = map(given.__getitem__, owners(found.firsts).tolist()), stages[-1].output_symbols.strings(found.written)
        paths = list(map(Path, *(tapes[::-1] if self._job.is_backward else tapes), found.log_weights.tolist()))
        if found.arcs:
            for path, own in zip(paths, np.split(found.arcs.codes - 1, found.arcs.offsets[1:-1]), strict=False):
                path.arcs = own
        bounds = found.firsts.tolist()
        return list(map(paths.__getitem__, map(slice, bounds, bounds[1:])))


def decode(
    machines: Fst | Sequence[Fst],
    inputs: Strings = None,
    outputs: Strings = None,
    *,
    k: int = 1,
    beam: float | None = None,
    arcs: bool = False,
    max_arcs: int = MOST_ARCS,
) -> Decodings:
    """For each string, its k best derivations in a machine or a cascade: none if it has none.

    Give `inputs` to find what the cascade writes, or `outputs` to find what it read, as with a noisy channel.
    `beam` drops a partial derivation that is so many times worse than the best one of the same symbols.
    With `arcs`, each path also lists the arcs that it takes in the first machine.
    """
    if (inputs is None) == (outputs is None):
        raise InputError("give either inputs or outputs")
    k, job = check_count("k", whole_number("k", k, 1)), Derivations(machines, inputs, outputs, max_arcs)

    def search(rows: slice, lattice: Lattice) -> _Found:
        graph, roots = lattice.graph, lattice.roots
        graph = graph if job.log_start > -np.inf else graph._replace(stops=graph.stops - np.inf)
        paths = best_paths(graph, to_the_end(MAX_PLUS, graph, roots), roots, k)
        used = Coded(paths.offsets.copy(), lattice.uses[0][paths.arcs]).without_epsilons() if arcs else None
        written = Coded(
            paths.offsets.copy(), lattice.labels[paths.arcs].astype(job.stages[-1].output_symbols.narrowest)
        )
        return _Found(rows, paths.firsts, paths.weights + job.log_start, written, used)

    log_beam = None if beam is None else log_ratio("beam", beam)
    return Decodings(job, job.in_batches(search, k, log_beam=log_beam, traced=arcs))


def score(
    machines: Fst | Sequence[Fst], inputs: Strings = None, outputs: Strings = None, *, max_arcs: int = MOST_ARCS
) -> np.ndarray:
    """The logarithm of the summed weight of each pair's derivations. A side that is left out may be any string."""
    job = Derivations(machines, inputs, outputs, max_arcs)
    parts = job.in_batches(lambda _, lattice: to_the_end(LOG_SUM, lattice.graph, lattice.roots).values[lattice.roots])
    return np.concatenate([np.empty(0), *parts]) + job.log_start
