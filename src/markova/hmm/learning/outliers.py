"""Finding the rows that a model explains worst, where a rare regime may lie that no state covers."""

from typing import NamedTuple

import numpy as np

from markova.engine import inference
from markova.engine.transitions import Transitions
from markova.engine.trellis import Rows
from markova.hmm.emissions.base import Emissions
from markova.hmm.learning.em import Estimate

SEGMENT_LENGTH = 64
CHUNK_LENGTH = 2**14 * SEGMENT_LENGTH  # rows scored at a time, which bounds the memory
ADDED_SEGMENT_COUNT = 64  # the worst segments of large data, which join its subsample


class SegmentScores(NamedTuple):
    """For each segment of SEGMENT_LENGTH consecutive rows, scored as a sequence of its own."""

    log_likelihoods: np.ndarray
    row_counts: np.ndarray  # without the wholly missing rows

    def rank_worst(self, count: int) -> np.ndarray:
        """Return the indices of the segments that fall furthest below the median log-likelihood per row."""
        observed = np.flatnonzero(self.row_counts)
        log_likelihoods = np.maximum(self.log_likelihoods[observed], -1e300)
        row_counts = self.row_counts[observed]
        deficits = np.median(log_likelihoods / row_counts) * row_counts - log_likelihoods
        return observed[np.argsort(-deficits, kind="stable")[:count]]


def score_segments(estimate: Estimate, rows: Rows) -> SegmentScores:
    """Score all the rows, in memory or in partitions. Segments ignore sequences, so every transition is allowed."""
    state_count = estimate.chain.n_states
    matrix = estimate.chain.dense + 0.01 / state_count
    chain = Transitions(np.full(state_count, 1 / state_count), matrix / matrix.sum(1, keepdims=True))
    if rows.whole:
        return rows.whole.score_segments(chain, estimate.emissions)
    scores = score_values(chain, estimate.emissions, rows.values)
    if rows.weights is not None:
        sequences = rows.offsets.searchsorted(np.arange(0, len(rows.values), SEGMENT_LENGTH), "right") - 1
        if (has_weight := rows.weights[sequences] * scores.row_counts > 0).any():
            scores.row_counts[~has_weight] = 0
    return scores


def score_values(chain: Transitions, emissions: Emissions, values: np.ndarray) -> SegmentScores:
    chunk_scores = []
    for first_row in range(0, len(values), CHUNK_LENGTH):
        chunk = values[first_row : first_row + CHUNK_LENGTH]
        offsets = np.append(np.arange(0, len(chunk), SEGMENT_LENGTH), len(chunk))
        missing_counts = np.bincount(emissions.missing_rows(chunk) // SEGMENT_LENGTH, minlength=len(offsets) - 1)
        log_likelihoods = inference.sequence_log_likelihoods(chain, emissions, Rows(chunk, offsets))
        chunk_scores.append(SegmentScores(log_likelihoods, np.diff(offsets) - missing_counts))
    return concatenate_scores(chunk_scores)


def concatenate_scores(scores: list[SegmentScores]) -> SegmentScores:
    return SegmentScores(*map(np.concatenate, zip(*scores, strict=True)))


def extend_subsample(subsample: Rows, rows: Rows, estimate: Estimate) -> Rows:
    """Return a stratified sample: the worst segments of `rows` with their neighbors, then `subsample`.

    The subsample is weighted to stand for all the rows, so the sample's log-likelihood estimates theirs.
    """
    scores = score_segments(estimate, rows)
    worst_segments = scores.rank_worst(ADDED_SEGMENT_COUNT)
    indices = np.unique(worst_segments[:, None] * SEGMENT_LENGTH + np.arange(-SEGMENT_LENGTH, 2 * SEGMENT_LENGTH))
    row_count = rows.whole.offsets[-1] if rows.whole else rows.offsets[-1]
    indices = indices[(indices >= 0) & (indices < row_count)]
    added = rows.whole.select_rows(indices, estimate.emissions) if rows.whole else rows.picked(indices)
    subsample_row_count = len(subsample.values) - len(estimate.emissions.missing_rows(subsample.values))
    subsample_weight = scores.row_counts.sum() / max(subsample_row_count, 1)
    return Rows(
        values=np.concatenate([added.values, subsample.values]),
        offsets=np.concatenate([added.offsets[:-1], subsample.offsets + len(indices)]),
        weights=np.concatenate([_get_weights(added), _get_weights(subsample) * subsample_weight]),
        known=None if subsample.known is None else np.concatenate([added.known, subsample.known]),
        covariates=None if subsample.covariates is None else np.concatenate([added.covariates, subsample.covariates]),
    )


def _get_weights(rows: Rows) -> np.ndarray:
    return np.ones(len(rows.offsets) - 1) if rows.weights is None else rows.weights
