"""Running the blocks side by side, with the answer of running them one after another.

A block inside a sequence starts from a guess some way before its own rows, and ends on one some way after them.
If its messages have by then met those of its neighbours, the guesses have left no trace. Where they have not,
the block is run again from its neighbour's message.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import repeat
from typing import Any

import numpy as np

from markova.engine.blocks import Block, cut
from markova.engine.semirings import AGREEMENT, LOG_SUM, Semiring
from markova.engine.threads import run_in_order
from markova.engine.transitions import Transitions
from markova.engine.trellis import Emitter, Entries, Outcome, Rows, Statistics, Trellis, Underflow
from markova.engine.vector import LANES
from markova.engine.workspace import borrow, release
from markova.errors import ImpossibleSequenceError

Query = Callable[[Trellis], Statistics | None]
"""Writes a block's answers in place, or returns statistics that add up over blocks."""
_GUESSES = Entries()


class Seams(ABC):
    """Blocks, and what enters each. The query `looks_ahead` if a row's answer depends on later rows."""

    def __init__(self, blocks: list[Block], looks_ahead: bool) -> None:
        self.blocks, self.entries, self.looks_ahead = blocks, [_GUESSES] * len(blocks), looks_ahead

    @abstractmethod
    def _run_block(self, index: int, is_queried: bool = True) -> tuple[Outcome, Statistics | None]: ...

    def _run_each(self, collect: Callable[[tuple[Outcome, Statistics | None]], None]) -> None:
        run_in_order(self._run_block, range(len(self.blocks)), collect)

    def run(self, allow_impossible: bool = False) -> tuple[float, Statistics]:
        """The log-likelihood and the summed statistics."""
        if len(self.blocks) == 1:
            outcome, statistics = self._run_block(0)
            outcomes = [outcome]
        else:
            outcomes, statistics = self._run_all()
            if self._mend(outcomes) and statistics:
                outcomes, statistics = self._run_all()
        log_likelihood, self._outcomes = 0.0, outcomes
        for outcome in outcomes:
            if outcome.impossible_row is not None and not allow_impossible:
                raise ImpossibleSequenceError(outcome.impossible_row)
            log_likelihood += outcome.log_likelihood
        return log_likelihood, statistics or ()

    def _run_all(self) -> tuple[list[Outcome], Statistics]:
        outcomes: list[Outcome] = []
        sums: Statistics = ()

        def collect(result: tuple[Outcome, Statistics | None]) -> None:
            nonlocal sums
            outcomes.append(result[0])
            if statistics := result[1]:
                sums = _added(sums or None, statistics)

        self._run_each(collect)
        return outcomes, sums

    def _mend(self, outcomes: list[Outcome]) -> bool:
        """Rerun the blocks whose guesses left a trace: forward seams first to last, then backward seams in reverse."""
        blocks, entries, mended = self.blocks, self.entries, set[int]()
        for index, block in enumerate(blocks):
            true, used = outcomes[index - 1].forward_seams, outcomes[index].forward_seams
            if index and block.first < block.start and not _agree(true, used):
                blocks[index], entries[index] = (
                    block._replace(first=block.start - LANES),
                    entries[index]._replace(forward=true[1]),
                )
                outcomes[index] = self._run_block(index, is_queried=not self.looks_ahead)[0]
                mended.add(index)
        for index, block in reversed(list(enumerate(blocks)) if self.looks_ahead else []):
            is_stale = index in mended
            if index + 1 < len(blocks) and block.stop < block.last:
                true, used = outcomes[index + 1].backward_seams, outcomes[index].backward_seams
                if is_stale := is_stale or not _agree(used, true):
                    blocks[index], entries[index] = (
                        block._replace(last=block.stop),
                        entries[index]._replace(backward=true[0]),
                    )
            if is_stale:
                outcomes[index] = self._run_block(index)[0]
                mended.add(index)
        return bool(mended)


class Job(Seams):
    """A query on rows that are in memory."""

    def __init__(
        self,
        ring: Semiring,
        transitions: Transitions,
        emitter: Emitter,
        rows: Rows,
        query: Query,
        looks_ahead: bool = True,
    ) -> None:
        self.transitions, self.emitter, self.rows, self.query = transitions, emitter, rows, query
        width, share = max(transitions.width, rows.values.shape[1]), rows.share
        super().__init__(cut(rows.offsets, width, looks_ahead, share.block if share else None), looks_ahead)
        self.rings = [ring] * len(self.blocks)
        if share:
            self.entries[0] = Entries(share.entries.forward)
            self.entries[-1] = self.entries[-1]._replace(backward=share.entries.backward)

    def run(self, allow_impossible: bool = False) -> tuple[float, Statistics]:
        if (share := self.rows.share) is None:
            return super().run(allow_impossible)
        score, statistics = super().run(allow_impossible=True)  # which may yet be a guess's fault
        outcomes = self._outcomes
        impossible_row = next((own.impossible_row for own in outcomes if own.impossible_row is not None), None)
        seams = (_outer(outcomes[0][field], outcomes[-1][field]) for field in (2, 3))
        share.outcomes.append(Outcome(score, impossible_row, *seams))
        return score, statistics

    def _run_block(self, index: int, is_queried: bool = True) -> tuple[Outcome, Statistics | None]:
        block, work = self.blocks[index], borrow()
        try:
            trellis = Trellis(
                self.rings[index], self.transitions, self.emitter, self.rows, block, self.entries[index], work
            )
            trellis.sweep_forward(trellis.entries.forward)
            score, seams = trellis.score(), trellis.forward_seams()
            impossible_row = _first_impossible(trellis) if score == -np.inf else None
            statistics = self.query(trellis) if is_queried else None
            return Outcome(score, impossible_row, seams, trellis.backward_seams), statistics
        except Underflow:
            self.rings[index] = LOG_SUM
        finally:
            release(work)
        return self._run_block(index, is_queried)


def _outer(first: Any, last: Any) -> np.ndarray | None:
    """The seams of a run of blocks. Where an end meets no other block, the other end's seam fills its place."""
    known = [seams for seams in (first, last) if seams is not None]
    return np.array([known[0][0], known[-1][1]]) if known else None


def _added(total: Any, part: Any) -> Any:
    """In place, since a large vocabulary's counts take longer to allocate than to collect. None is zero."""
    if isinstance(part, tuple):
        return tuple(map(_added, total or repeat(None), part))
    return np.array(part, np.float64) if total is None else np.add(total, part, out=total)


def _agree(earlier: np.ndarray, later: np.ndarray) -> bool:
    """Whether two blocks' seams match where they meet. They already differ by what is allowed between lanes."""
    left, right = earlier[1], later[0]
    if left.tobytes() == right.tobytes():  # as most do, to the last bit
        return True
    with np.errstate(invalid="ignore"):
        gap = np.abs(left - right) - 4e-15 * np.minimum(np.abs(left), np.abs(right))
    return bool(((left == right) | (gap <= 4 * AGREEMENT)).all())


def _first_impossible(trellis: Trellis) -> int:
    impossible = (trellis.totals == trellis.ring.zero) & (trellis.weights > 0)
    return trellis.block.first + int(impossible.T.argmax())
