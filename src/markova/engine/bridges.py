"""Long sequences under a chain that never forgets, such as a left-to-right one.

No guess is ever made good there, so each piece would wait for the one before. Instead all pieces are swept once from
each state, side by side. The K results are a *bridge* over which any message crosses the piece in one step, in either
direction, and so every piece learns its true messages. All is in logarithms, since the shares drift apart for ever.
"""

from typing import NamedTuple

import numpy as np

from markova.engine.blocks import Block
from markova.engine.driven import Driven
from markova.engine.seams import Job, Query
from markova.engine.semirings import LOG_SUM, SUM_PRODUCT
from markova.engine.threads import run_in_order
from markova.engine.transitions import Transitions, logarithm
from markova.engine.trellis import Emitter, Entries, Outcome, Rows, Trellis
from markova.engine.vector import LANES
from markova.engine.workspace import borrow, release

MOST_STATES = 32  # with more, a sweep from each state costs as much as the waiting
_sum = np.logaddexp.reduce


def summing_job(transitions: Transitions, emitter: Emitter, rows: Rows, query: Query, looks_ahead: bool = True) -> Job:
    """The quicker job for a query that sums over paths."""
    job = Job(SUM_PRODUCT, transitions, emitter, rows, query, looks_ahead)
    if len(job.blocks) < 2 or rows.share or transitions.n_states > MOST_STATES or isinstance(transitions, Driven):
        return job
    if not _never_forgets(transitions.dense > 0):
        return job
    lengths = np.diff(rows.offsets).astype(np.float64)
    waits = np.square(lengths).sum() / lengths.sum() / job.blocks[0].steps  # the pieces of a typical row's sequence
    return _BridgedJob(transitions, emitter, rows, query, looks_ahead) if 2 * waits > transitions.n_states else job


def _never_forgets(reached: np.ndarray) -> bool:
    """Whether the states in which the chain can be after 1,024 moves depend on the first one.

    By Wielandt's bound, (K - 1)² + 1 moves would do.
    """
    for _ in range(0 if reached.all() else 10):
        reached = reached @ reached
    return bool((reached != np.outer(reached.any(1), reached.any(0))).any())


class _Bridge(NamedTuple):
    """What a piece says for each state i of its first row. A sequence that ends inside it `is_broken`."""

    heads: np.ndarray  # [i] P(the rows before the last, or before the break | i)
    tails: np.ndarray  # [i, j] P(state j at the last row | i and the rows before it)
    evidence: np.ndarray  # [j] of the last row
    begins: bool  # whether a sequence begins with the first row
    is_broken: bool


class _BridgedJob(Job):
    """A block's first row is the last of the block before, so that it can count the move out of it."""

    def __init__(self, transitions: Transitions, emitter: Emitter, rows: Rows, query: Query, looks_ahead: bool) -> None:
        super().__init__(LOG_SUM, transitions, emitter, rows, query, looks_ahead)
        size, n_rows = self.blocks[0].steps * LANES, len(rows.values)
        bounds = ((first, min(first + size, n_rows)) for first in range(0, n_rows - 1, size - 1))
        self.blocks = [Block(first, first + (first > 0), stop, stop) for first, stop in bounds]
        self.rings = [LOG_SUM] * len(self.blocks)
        bridges: list[_Bridge] = []
        run_in_order(self._bridges, self.blocks, bridges.extend)
        moves = logarithm(transitions.dense)
        forward = _forward(bridges, transitions.log_start, moves)
        backward = _backward(bridges, moves) if self.looks_ahead else forward
        self.entries = [
            Entries(forward[n : n + LANES].T, backward[n : n + LANES].T) for n in range(0, len(bridges), LANES)
        ]

    def _bridges(self, block: Block) -> list[_Bridge]:
        work, n_states = borrow(), self.transitions.n_states
        try:
            trellis = Trellis(LOG_SUM, self.transitions, self.emitter, self.rows, block, Entries(), work)
            begins, trellis.edges[0] = trellis.edges[0].copy(), False
            is_past_break = np.logical_or.accumulate(trellis.edges[:-1])
            heads, tails = np.empty((LANES, n_states)), np.empty((LANES, n_states, n_states))
            for state, entry in enumerate(logarithm(np.eye(n_states))):
                trellis.sweep_forward(np.repeat(entry[:, None], LANES, 1))
                heads[:, state] = np.where(is_past_break[:-1], 0.0, trellis.totals[:-1]).T.copy().sum(1)
                tails[:, state] = trellis.forward[-2].T
            return list(map(_Bridge, heads, tails, trellis.evidence[-1].T.copy(), begins, is_past_break[-1]))
        finally:
            release(work)

    def _mend(self, outcomes: list[Outcome]) -> bool:
        return False  # nothing was guessed


def _normalised(message: np.ndarray) -> np.ndarray:
    return message - max(_sum(message), -1e308)


def _forward(bridges: list[_Bridge], start: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """For each piece, P(state at its first row | earlier rows)."""
    entries, message = [], start
    for n, (heads, tails, evidence, begins, is_broken) in enumerate(bridges, 1):
        entries.append(message := start if begins else message)
        message = tails[0] if is_broken else _sum(_normalised(message + heads)[:, None] + tails)
        if n % LANES:  # else the next piece begins with this same row
            message = _sum(_normalised(message + evidence)[:, None] + moves)
    return np.array(entries)


def _backward(bridges: list[_Bridge], moves: np.ndarray) -> np.ndarray:
    """For each piece, P(later rows | state at its last row), up to a factor."""
    entries, onward, is_last = [], np.zeros(len(moves)), True  # P(a piece's rows and later ones | its first state)
    for n, (heads, tails, evidence, begins, is_broken) in reversed(list(enumerate(bridges, 1))):
        if is_last:
            message = np.zeros(len(moves))
        elif n % LANES:
            message = _sum(moves + onward, 1)
        else:
            message = onward - np.where(evidence > -np.inf, evidence, 0.0)
        entries.append(message)
        onward = _normalised(heads if is_broken else heads + _sum(tails + (evidence + message), 1))
        is_last = begins and (n - 1) % LANES > 0
    return np.array(entries[::-1])
