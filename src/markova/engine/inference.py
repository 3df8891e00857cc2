"""The questions that the engine answers. Each costs O(T · arcs) time, and memory for its answer alone."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from markova.engine.bridges import summing_job
from markova.engine.posteriors import likeliest
from markova.engine.seams import Job
from markova.engine.semirings import MAX_PLUS, SUM_PRODUCT
from markova.engine.transitions import Transitions
from markova.engine.trellis import NEGLIGIBLE, Emitter, Rows, Statistics, Trellis


class Expectations(NamedTuple):
    """The E-step's sums, each weighted by its sequence's weight."""

    log_likelihood: float
    firsts: np.ndarray  # (K,) sequences that begin in each state
    moves: np.ndarray  # moves from state to state, laid out like the transitions' weights
    lasts: np.ndarray  # (K,) sequences that end in each state
    emitted: Statistics  # the family's own
    driving: Statistics = ()  # the gradient and couplings of `driven.DrivenBlock.count`


def log_likelihood(transitions: Transitions, emitter: Emitter, rows: Rows) -> float:
    """log P(rows), which is minus infinity for impossible ones."""
    if rows.whole:
        return rows.whole.log_likelihood(transitions, emitter)
    return summing_job(transitions, emitter, rows, lambda _: None, looks_ahead=False).run(allow_impossible=True)[0]


def sequence_log_likelihoods(transitions: Transitions, emitter: Emitter, rows: Rows) -> np.ndarray:
    """log P(sequence) for each sequence."""
    parts: dict[int, tuple[int, np.ndarray]] = {}  # by block, so that a block that is run again replaces its part

    def query(trellis: Trellis) -> None:
        start, stop = trellis.block.start, trellis.block.stop
        first, last = int(rows.offsets.searchsorted(start, "right")) - 1, rows.offsets.searchsorted(stop)
        parts[start] = first, np.add.reduceat(trellis.row_scores(), np.maximum(rows.offsets[first:last] - start, 0))

    summing_job(transitions, emitter, rows, query, looks_ahead=False).run(allow_impossible=True)
    result = np.zeros(len(rows.offsets) - 1)
    for _, (first, sums) in sorted(parts.items()):
        result[first : first + len(sums)] += sums
    return result


def filtered(transitions: Transitions, emitter: Emitter, rows: Rows) -> np.ndarray:
    """(T, K) P(state | the sequence's rows so far). Whether a sequence ends at a row is not yet known there."""
    if transitions.end is not None:
        transitions = Transitions(transitions.start, transitions.matrix)
    return _beliefs(Trellis.filter, False, transitions, emitter, rows)[1]


def smoothed(transitions: Transitions, emitter: Emitter, rows: Rows) -> tuple[float, np.ndarray]:
    """log P(rows), and (T, K) P(state | the whole sequence)."""
    return _beliefs(Trellis.smooth, True, transitions, emitter, rows)


def foreseen(transitions: Transitions, emitter: Emitter, rows: Rows, looks_ahead: bool = False) -> np.ndarray:
    """(T, K) P(state | the sequence's earlier rows) or, if it `looks_ahead`, P(state | all its other rows)."""
    return _beliefs(lambda trellis: trellis.foresee(looks_ahead), looks_ahead, transitions, emitter, rows)[1]


def _beliefs(
    infer: Callable[[Trellis], None], looks_ahead: bool, transitions: Transitions, emitter: Emitter, rows: Rows
) -> tuple[float, np.ndarray]:
    result = np.empty((len(rows.values), transitions.n_states))

    def query(trellis: Trellis) -> None:
        infer(trellis)
        trellis.write(trellis.evidence, result[trellis.block.start : trellis.block.stop], NEGLIGIBLE)

    return summing_job(transitions, emitter, rows, query, looks_ahead).run()[0], result


def viterbi(transitions: Transitions, emitter: Emitter, rows: Rows) -> tuple[float, np.ndarray]:
    """log P(best path, rows), and the (T,) best path."""
    path = np.empty(len(rows.values), np.int64)

    def query(trellis: Trellis) -> None:
        trellis.write(trellis.trace(), path[trellis.block.start : trellis.block.stop])

    return Job(MAX_PLUS, transitions, emitter, rows, query).run()[0], path


def likeliest_states(transitions: Transitions, emitter: Emitter, rows: Rows) -> tuple[float, np.ndarray]:
    """log P(path, rows), and the (T,) path of each row's likeliest state. It may take a move that is impossible."""
    path = np.empty(len(rows.values), np.int64)

    def query(trellis: Trellis) -> None:
        trellis.smooth()
        likeliest(trellis.evidence, tiled := trellis.work.tiled("path", trellis.steps))
        trellis.write(tiled, path[trellis.block.start : trellis.block.stop])

    summing_job(transitions, emitter, rows, query).run()
    return log_likelihood(transitions, emitter, rows._replace(known=path)), path


def sampled_paths(transitions: Transitions, emitter: Emitter, rows: Rows, keys: Sequence[int]) -> np.ndarray:
    """(n, T) paths drawn from P(path | rows), one for each random key."""
    paths = np.empty((len(keys), len(rows.values)), np.int64)

    def query(key: int, path: np.ndarray, trellis: Trellis) -> None:
        trellis.perturb(key)
        trellis.write(trellis.trace(), path[trellis.block.start : trellis.block.stop])

    for key, path in zip(keys, paths, strict=True):
        Job(SUM_PRODUCT, transitions, emitter, rows, partial(query, key, path)).run()
    return paths


def expect(transitions: Transitions, emitter: Emitter, rows: Rows) -> Expectations:
    """The E-step of Baum-Welch."""
    if rows.whole:
        return rows.whole.expect(transitions, emitter)
    score, sums = summing_job(transitions, emitter, rows, Trellis.expect).run()
    return Expectations(score, *sums)
