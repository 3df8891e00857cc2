"""One block of rows with its evidence and messages: the thin layer between the queries and the kernels."""

from functools import cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from markova.engine import posteriors
from markova.engine.blocks import Block, flattened, mark, tile, untile
from markova.engine.compiling import kernel
from markova.engine.driven import Driven, DrivenBlock
from markova.engine.products import PANEL
from markova.engine.recursions import sweep, trace
from markova.engine.semirings import MAX_PLUS, SUM_PRODUCT, Semiring
from markova.engine.steps import Dense
from markova.engine.transitions import Transitions, logarithm
from markova.engine.underflow import lost_a_share, rescale, scaled
from markova.engine.vector import LANES, load, store, where
from markova.engine.workspace import Workspace

NEGLIGIBLE = 1e-200  # a reported probability below this may be an echo of underflow.FLOOR, and becomes zero
_NONE = np.empty(0)

Statistics = tuple[Any, ...]
"""Arrays that add up over rows, or tuples of them."""


class Emitter(Protocol):
    """All that the engine knows of a family. `tiles` is (steps, columns, LANES), with NaN for a missing value."""

    def log_evidence(self, tiles: np.ndarray, out: np.ndarray, work: Workspace) -> None:
        """out[t, k] = log P(row t | state k)."""

    def scaled_evidence(self, tiles: np.ndarray, out: np.ndarray, shifts: np.ndarray, work: Workspace) -> None:
        """The same as `log_evidence` followed by `underflow.rescale`."""

    def tiled_statistics(self, tiles: np.ndarray, posterior: np.ndarray, work: Workspace) -> Statistics:
        """Sums over the rows, weighted by posterior[t, k]. `work` is as the evidence for these tiles left it."""


class Entries(NamedTuple):
    """The messages across a block's borders, as logarithms, or a state for a path. None calls for a guess.

    A (K, LANES) array gives each piece its own.
    """

    forward: np.ndarray | None = None
    backward: np.ndarray | None = None


class Outcome(NamedTuple):
    log_likelihood: float
    impossible_row: int | None
    forward_seams: Any  # the messages at the block's start and at its stop, or None if it meets no other
    backward_seams: Any


class Share(NamedTuple):
    """Which rows a part of a data set answers for. A job on it leaves its outcome in the list."""

    block: Block
    entries: Entries
    outcomes: list[Outcome]


class Rows(NamedTuple):
    """Sequences end to end: sequence n is `values[offsets[n]:offsets[n + 1]]`, and none is empty."""

    values: np.ndarray  # (T, D) numbers
    offsets: np.ndarray
    weights: np.ndarray | None = None  # one for each sequence
    known: np.ndarray | None = None  # (T,) the state of each row, or -1
    covariates: np.ndarray | None = None  # (T, C) what drives the move into each row
    share: Share | None = None  # if they are a part of a data set
    whole: Any = None  # if they only stand for a data set: what answers `expect` and `log_likelihood` for it

    def picked(self, rows: np.ndarray) -> Rows:
        """The rows with these ascending indices. Where one does not follow the last, a sequence begins."""
        sequence = self.offsets.searchsorted(rows, "right") - 1
        begins = np.flatnonzero((np.diff(sequence, prepend=-1) != 0) | (np.diff(rows, prepend=0) != 1))
        weights = None if self.weights is None else self.weights[sequence[begins]]
        known, covariates = (None if array is None else array[rows] for array in (self.known, self.covariates))
        return Rows(self.values[rows], np.append(begins, len(rows)), weights, known, covariates)


class Underflow(Exception):
    """Scaled probabilities cannot give this block's answer."""


class Trellis:
    """Every query follows `sweep_forward`. That raises Underflow, as does `smooth`, only in SUM_PRODUCT."""

    def __init__(
        self,
        ring: Semiring,
        transitions: Transitions,
        emitter: Emitter,
        rows: Rows,
        block: Block,
        entries: Entries,
        work: Workspace,
    ) -> None:
        self.ring, self.transitions, self.emitter = ring, transitions, emitter
        self.block, self.entries, self.work = block, entries, work
        self.steps, self.n_states = steps, n_states = block.steps, transitions.n_states
        if work.shape != (shape := (steps, n_states, rows.values.shape[1])):
            work.shape, work.arrays = shape, _allocate(work, *shape)
        self.edges, self.weights, self.tiles, self.evidence, self.shifts, self.forward, self.totals = work.arrays[:7]
        flat_tiles, self.weighted, self.carried = work.arrays[7:]
        mark(*block, rows.offsets, _NONE if rows.weights is None else rows.weights, self.edges, self.weights)
        tile(flattened(rows.values[block.first : block.last]), flat_tiles)
        self._weigh_evidence(rows.known)
        self.moves: Transitions | DrivenBlock = transitions
        if isinstance(transitions, Driven):
            if rows.covariates is None:
                raise TypeError("transitions that depend on covariates need rows that have them")
            self.moves = DrivenBlock(transitions, rows.covariates, block, work)
        self._has_seams = block.first < block.start or block.stop < block.last or entries.backward is not None
        self.backward_seams: np.ndarray | None = None

    def sweep_forward(self, entry: np.ndarray | None) -> None:
        start = self.transitions.start if self.ring is SUM_PRODUCT else self.transitions.log_start
        self._sweep(False, start, entry, self.forward, self.totals)

    def score(self) -> float:
        return posteriors.total_score(self.ring, self.totals, self.shifts, self.weights)

    def _weigh_evidence(self, known: np.ndarray | None) -> None:
        end = self.transitions.end
        if self.ring is SUM_PRODUCT and end is None and known is None:
            self.emitter.scaled_evidence(self.tiles, self.evidence, self.shifts, self.work)
            return
        self.emitter.log_evidence(self.tiles, self.evidence, self.work)
        if end is not None:
            t, lane = np.nonzero(self.edges[1:])
            self.evidence[t, :, lane] += logarithm(end)
        if known is not None:
            tile(flattened(known[self.block.first : self.block.last]), states := self.work.tiled("known", self.steps))
            _rule_out(states, self.evidence)
        if self.ring is not MAX_PLUS:
            rescale(self.evidence, self.shifts, self.ring is SUM_PRODUCT)

    def _sweep(
        self, backward: bool, restart: np.ndarray, entry: np.ndarray | None, messages: np.ndarray, totals: np.ndarray
    ) -> None:
        ring, evidence, edges = self.ring, self.evidence, self.edges
        if entry is None:
            entry = _constant(self.n_states, ring.one)
        elif entry.ndim == 2:
            messages[-1 if backward else 0], entry = entry, _NONE
        elif ring is SUM_PRODUCT:
            entry = scaled(entry)
        arcs = self.moves.arcs(ring, backward)
        faint = sweep(
            ring, arcs, backward, restart, entry, evidence, edges, messages, totals, self.weighted, self.carried
        )
        if not faint or ring is not SUM_PRODUCT:
            return
        if lost_a_share(backward, self.moves.least_arc, evidence, edges, messages, totals):
            raise Underflow

    def _place(self, row: int) -> tuple[int, int]:
        """Where the gap before `row` lies in the messages."""
        lane = min((row - self.block.first) // self.steps, LANES - 1)
        return row - self.block.first - lane * self.steps, lane

    def _messages_at(self, messages: np.ndarray, *rows: int) -> np.ndarray:
        """The messages in the gaps before `rows`, as logarithms of which each one's largest is zero."""
        found = np.array([messages[n, :, lane] for n, lane in map(self._place, rows)])
        logs = self._as_logs(found)
        return logs - logs.max(1, keepdims=True, initial=-1e300)

    def forward_seams(self) -> np.ndarray | None:
        """They lie LANES rows before the block's start and stop: the move into a row needs the row before it."""
        first, start, stop, _ = self.block
        return self._messages_at(self.forward, max(start - LANES, first), stop - LANES) if self._has_seams else None

    def filter(self) -> None:
        """Replace the evidence by P(state | rows so far)."""
        posteriors.filter_rows(self.ring, self.forward, self.totals, self.evidence)

    def smooth(self, for_counts: bool = False) -> None:
        """Replace the evidence by P(state | all rows), times each row's weight."""
        ring, block = self.ring, self.block
        self.backward = self.work.tiled("backward", self.steps + 1, self.n_states)
        totals = self.work.tiled("backward totals", self.steps)
        self._sweep(True, _constant(self.n_states, ring.one), self.entries.backward, self.backward, totals)
        if self._has_seams:
            self.backward_seams = self._messages_at(self.backward, block.start, block.stop)
        arrays = self.forward, self.backward, self.totals, self.edges, self.weights, self.evidence
        if posteriors.smooth_rows(ring, *arrays, for_counts) and ring is SUM_PRODUCT:
            raise Underflow

    def expect(self) -> Statistics:
        """Expected first states, moves and last states, the family's statistics, and any for the moves' covariates."""
        self.smooth(for_counts=True)
        firsts, lasts = np.zeros(self.n_states), np.zeros(self.n_states)
        posteriors.count_ends(self.evidence, self.edges, firsts, lasts)
        moves, *driving = self._count_moves()
        emitted = self.emitter.tiled_statistics(self.tiles, self.evidence, self.work)
        return firsts, moves, lasts, emitted, tuple(driving)

    def _count_moves(self) -> tuple[np.ndarray, ...]:
        if isinstance(self.moves, DrivenBlock):
            return self.moves.count(self.ring, self.forward, self.backward)
        n_states, arcs = self.n_states, self.moves.arcs(self.ring, backward=True)
        moves = np.zeros(arcs.weights.shape)
        if isinstance(arcs, Dense):
            panels = self.work.tiled("left", n_states, PANEL + 1), self.work.tiled("right", n_states, PANEL + 1)
            posteriors.count_dense(arcs, self.forward, self.backward, *panels, moves)
        else:
            posteriors.count_sparse(self.ring, arcs, self.forward, self.backward, moves)
            moves = self.transitions.spread(moves)
        return (moves,)

    def foresee(self, looks_ahead: bool) -> None:
        """Replace the evidence by P(state | earlier rows) or, if it `looks_ahead`, P(state | all other rows)."""
        messages = self.forward[:-1]
        if looks_ahead:
            self.smooth()
            messages = self._as_logs(messages) + self._as_logs(self.backward[1:])
        if looks_ahead or self.ring is not SUM_PRODUCT:
            messages = np.exp(messages - messages.max(1, keepdims=True, initial=-1e300))
        np.divide(messages, np.maximum(messages.sum(1, keepdims=True), 1e-300), out=self.evidence)

    def _as_logs(self, weights: np.ndarray) -> np.ndarray:
        return logarithm(weights) if self.ring is SUM_PRODUCT else weights

    def row_scores(self) -> np.ndarray:
        """log P(row | earlier rows) for the block's own rows."""
        scores = np.empty(self.block.stop - self.block.start)
        self.write(self._as_logs(self.totals) + self.shifts, scores)
        return scores

    def perturb(self, key: int) -> None:
        """Add Gumbel noise, so that `trace` draws each state given the one after it instead of taking the best.

        The noise depends on `key` and the row alone, so that blocks which overlap see the same.
        """
        if self.ring is SUM_PRODUCT:
            self.forward[:], self.evidence[:] = logarithm(self.forward), logarithm(self.evidence)
        bits = np.random.PCG64(key).advance(self.block.first * self.n_states)
        uniforms = np.random.Generator(bits).random((LANES, self.steps, self.n_states))
        self.evidence -= np.log(-np.log(uniforms + 2.0**-60)).transpose(1, 2, 0)

    def trace(self) -> np.ndarray:
        """The tiled path that is best by the forward messages and the evidence, which must be logarithms."""
        block, path = self.block, self.work.tiled("path", self.steps)
        after = -1 if self.entries.backward is None else int(self.entries.backward[0])
        trace(self.moves.arcs(MAX_PLUS), after, self.evidence, self.edges, self.forward, path, self.carried)
        if self._has_seams:
            following = path[self._place(block.stop)] if block.stop < block.last else after
            self.backward_seams = np.array([[path[self._place(block.start)]], [following]])
        return path

    def write(self, tiled: np.ndarray, out: np.ndarray, least: float = -np.inf) -> None:
        """Copy the block's own rows of a tiled array into `out`, which has a row for each of them."""
        skip = self.block.start - self.block.first
        if out.ndim == 2:
            tiled, skip, out = tiled.reshape(-1, LANES), skip * out.shape[1], out.reshape(-1)
        untile(tiled, skip, least, out)


def _allocate(work: Workspace, steps: int, n_states: int, width: int) -> tuple[np.ndarray, ...]:
    """The arrays that every query needs. On small data, finding them one by one would cost more than the kernels."""
    return (
        work.tiled("edges", steps + 1, dtype=np.bool_),
        work.tiled("weights", steps),
        tiles := work.tiled("tiles", steps, width),
        work.tiled("evidence", steps, n_states),
        work.tiled("shifts", steps),
        work.tiled("forward", steps + 1, n_states),
        work.tiled("totals", steps),
        tiles.reshape(-1, LANES),
        work.tiled("weighted", n_states),
        work.tiled("carried", n_states + 1),
    )


@kernel
def _rule_out(known: np.ndarray, log_evidence: np.ndarray) -> None:
    steps, n_states, _ = log_evidence.shape
    for t in range(steps):
        state = load(known, t)
        for k in range(n_states):
            kept = where(state == k, load(log_evidence, t, k), -np.inf)
            store(where(state >= 0.0, kept, load(log_evidence, t, k)), log_evidence, t, k)


@cache
def _constant(length: int, value: float) -> np.ndarray:
    return np.full(length, value)
