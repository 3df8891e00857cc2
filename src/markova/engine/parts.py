"""Rows that are too many for memory, as parts that are kept elsewhere.

A part is a block on a larger scale. It holds some of its neighbours' rows, starts from a guess, and has its seams
checked and mended by the same rule.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from markova.engine.blocks import Block
from markova.engine.pools import Pool
from markova.engine.seams import Seams
from markova.engine.trellis import Entries, Outcome, Rows, Share, Statistics
from markova.engine.vector import LANES
from markova.errors import InputError, RowError

MARGIN = 1024
HALO = MARGIN + 2 * LANES  # the rows that a part holds on either side of those that it was read with


class Part(NamedTuple):
    """Rows from `first` on, in whatever form the emitter's `encode` takes."""

    data: Any
    offsets: np.ndarray
    first: int


def own_blocks(bounds: Sequence[int], offsets: np.ndarray) -> dict[int, Block]:
    """The rows that each part answers for, if any, given where they were cut. A seam needs whole vectors before it."""

    def is_edge(row: int) -> bool:
        return bool(offsets[offsets.searchsorted(row)] == row)

    blocks, start, n_rows = {}, 0, bounds[-1]
    for number, stop in enumerate(bounds[1:]):
        if start < stop:
            stop = stop if is_edge(stop) else min(stop + (start - stop) % LANES, n_rows)
            first = start if is_edge(start) else start - min(MARGIN, start) // LANES * LANES
            blocks[number], start = (
                Block(first, start, stop, stop if is_edge(stop) else min(stop + MARGIN, n_rows)),
                stop,
            )
    return blocks


@dataclass(frozen=True)
class _Request:
    """All that goes to a worker."""

    question: Callable[..., Any]
    transitions: Any
    emitter: Any
    lanes: int
    keep: Callable[[Any, Rows], Any] | None


def encoded(part: Part, emitter: Any) -> np.ndarray:
    try:
        return emitter.encode(part.data)
    except RowError as error:
        raise type(error)(error.row + part.first, error.problem, column=error.column) from None


def _answer(part: Part, request: _Request, block: Block, entries: Entries) -> tuple[Outcome, Any]:
    if request.lanes != LANES:
        raise InputError("executor: some of its machines have AVX-512 and some not; set NUMBA_CPU_NAME=generic on all")
    share = Share(Block(*(row - part.first for row in block)), entries, [])
    rows = Rows(encoded(part, request.emitter), part.offsets, share=share)
    result, outcome = request.question(request.transitions, request.emitter, rows), share.outcomes[0]
    if outcome.impossible_row is not None:
        outcome = outcome._replace(impossible_row=outcome.impossible_row + part.first)
    return outcome, request.keep(result, rows) if request.keep else None


class SpreadJob(Seams):
    """One of `inference`'s questions, put to each part. `sums` picks out of a part's answer what adds up."""

    def __init__(
        self,
        pool: Pool,
        parts: Sequence[Any],
        blocks: Sequence[Block],
        asking: tuple[Callable[..., Any], Any, Any],
        looks_ahead: bool,
        sums: Callable[[Any, Rows], Statistics] | None = None,
    ) -> None:
        super().__init__(list(blocks), looks_ahead)
        self._pool, self._parts, self._request = pool, parts, _Request(*asking, LANES, sums)

    def _ask(self, request: _Request, indices: Sequence[int], is_large: bool = False) -> Iterator[Any]:
        calls = ((self._parts[index], request, self.blocks[index], self.entries[index]) for index in indices)
        return self._pool.map(_answer, calls, is_large)

    def _run_block(self, index: int, is_queried: bool = True) -> tuple[Outcome, Statistics | None]:
        return next(self._ask(self._request, [index]))

    def _run_each(self, collect: Callable[[tuple[Outcome, Statistics | None]], None]) -> None:
        for result in self._ask(self._request, range(len(self.blocks))):
            collect(result)

    def answers(self, keep: Callable[[Any, Rows], Any]) -> Iterator[Any]:
        """After `run` has mended the seams: what `keep` takes from each part's answer, in order."""
        results = self._ask(replace(self._request, keep=keep), range(len(self.blocks)), is_large=True)
        return (kept for _, kept in results)
