"""The data's own yardstick, so that floors and warnings mean the same in any unit."""

import math
from typing import NamedTuple

import numpy as np

SAMPLE = 4096  # pairs of neighbouring rows looked at
ROUNDING = 2e-14  # a relative change this small is no change
MOST_LEVELS = 12  # a column with no more values than this is a lattice
MIN_CLUSTER_SIZE = 8  # distinct values that can be a state of their own
MIN_RESOLUTION = 1e-9  # of a typical change: values that are closer differ by the rounding of some computation
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


class Scale(NamedTuple):
    """Each field has an entry for each column."""

    step: np.ndarray  # a smallish change from one row to the next; zero for a column that never changes
    floor: np.ndarray  # the least variance
    can_collapse: np.ndarray  # whether a state at the floor has an inflated likelihood


def measure(values: np.ndarray) -> Scale:
    """Changes between neighbours see the spread within states that last, however far apart the states lie.

    Where states seldom last, the spread shows in the clusters of the sorted values instead.
    """
    after, changes = _neighbours(values)
    fields = []
    for d, count in enumerate((changes > 0).sum(1).tolist()):
        column, seen, own, n_present = values[:, d], after[d], changes[d, :count], len(values)
        if count < 32 < len(values) // 2:  # the sample can miss rare changes, and gaps can part all neighbours
            low, high = float(np.fmin.reduce(column)), float(np.fmax.reduce(column))
            if high - low > ROUNDING * max(-low, high):
                column = column[column == column]
                (seen,), (own,) = _neighbours(column[np.r_[True, column[1:] != column[:-1]], None])
                own, n_present = own[own > 0], len(column)
        fields.append(_scale_of(seen, own, n_present))
    step, floor, can_collapse = zip(*fields, strict=True)
    return Scale(np.array(step), np.array(floor), np.array(can_collapse))


def _neighbours(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(D, n) sampled values, and their distances from the rows before: sorted, with NaN last for no change."""
    if (stride := len(values) // SAMPLE) > 1:  # one row from each stride, at offsets that no period can follow
        strides = np.arange(SAMPLE - 1)
        rows = strides * stride + (strides * GOLDEN_RATIO % 1 * stride).astype(np.intp)
        before, after = values[rows], values[rows + 1]
    else:
        before, after = values[:-1], values[1:]
    after = np.ascontiguousarray(after.T, np.float64)
    changes = np.abs(after - before.T, dtype=np.float64)
    changes[changes <= ROUNDING * np.abs(after)] = np.nan
    changes.sort()
    return after, changes


def _scale_of(seen: np.ndarray, changes: np.ndarray, n_present: int) -> tuple[float, float, bool]:
    if not len(changes):  # at this variance the density's peak is one, so the column adds nothing to the likelihood
        return 0.0, 1 / math.tau, False
    step = max(float(changes[len(changes) // 4]), 1e-150)  # so that its square is not zero
    if len(set(changes[:: len(changes) // 40 + 1].tolist())) <= 2 * MOST_LEVELS:
        levels = np.unique(seen[seen == seen])
        if len(levels) <= min(MOST_LEVELS, n_present // 4):  # rounded values: the variance of that rounding
            gaps = np.diff(levels)
            grain = gaps.min(initial=changes[0], where=gaps > ROUNDING * np.abs(levels[1:]))
            return step, max(float(grain) ** 2 / 12, 1e-300), False
    min_deviation = float(changes[len(changes) // 50]) / 100
    distinct = _sort_distinct(seen, MIN_RESOLUTION * step)
    if len(distinct) >= MIN_CLUSTER_SIZE:
        min_deviation = min(min_deviation, _compute_shortest_range(distinct, MIN_CLUSTER_SIZE) / 10)
        shortest_quarter = _compute_shortest_range(distinct, max(len(distinct) // 4, MIN_CLUSTER_SIZE))
        step = max(min(step, 10 * shortest_quarter), 1e-150)
    return step, max(min_deviation**2, 1e-300), True


def _sort_distinct(values: np.ndarray, resolution: float) -> np.ndarray:
    """Return the sorted values, without NaN and without those within `resolution` or rounding of the one before."""
    values = np.sort(values)
    gaps = values[1:] - values[:-1]
    return values[1:][gaps > np.maximum(resolution, ROUNDING * np.abs(values[1:]))]


def _compute_shortest_range(sorted_values: np.ndarray, count: int) -> float:
    """Return the width of the shortest interval that holds `count` of the values."""
    return float((sorted_values[count - 1 :] - sorted_values[: len(sorted_values) - count + 1]).min())


def typical(values: np.ndarray) -> np.ndarray:
    """A value near the middle of each column."""
    sample = np.sort(np.vstack([values[:: max(len(values) // SAMPLE, 1)], np.fmin.reduce(values)]), axis=0)
    return np.nan_to_num(sample[(sample == sample).sum(0) // 2, np.arange(values.shape[1])])
