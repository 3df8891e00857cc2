"""Growing one rule for one class, a test at a time, by FOIL's gain (Quinlan, 1990).

Numbers are cut into bins, and each bin is one more item. So every test asks whether a row has an item in some range.
"""

import math
from typing import NamedTuple

import numpy as np

from markova.engine.compiling import inline, kernel, plain_int

MOST_TESTS = 32  # in one rule
LOW, HIGH, NEGATED, RIGHT, COVERED = range(5)
"""What is noted of a step: its range of items, whether a row must lack them, and the rows that pass so far."""


class Pool(NamedTuple):
    """The rows that no rule has taken yet."""

    starts: np.ndarray
    items: np.ndarray
    item_starts: np.ndarray
    holders: np.ndarray
    """The rows that have each item."""
    bins: np.ndarray
    """The first item of each column of numbers, after all categories, and the end of the last."""
    labels: np.ndarray
    is_left: np.ndarray
    counts: np.ndarray
    """(classes + 1, items + 1). The last row is for all classes, and the last column for all rows."""
    is_barred: np.ndarray
    """(classes, items): a rule that began here came to nothing."""
    may_negate: bool


class Scratch(NamedTuple):
    covered: np.ndarray
    right: np.ndarray
    total: np.ndarray
    touched: np.ndarray
    every_item: np.ndarray
    no_bars: np.ndarray


@kernel
def fill(pool: Pool, cursor: np.ndarray) -> None:
    for r, k in enumerate(pool.labels):
        for item in pool.items[pool.starts[r] : pool.starts[r + 1]]:
            pool.holders[cursor[item]] = r
            cursor[item] += 1
            pool.counts[k, item] += 1


@inline
def _gain(right: int, total: int, precision: float, least: int, best: float) -> float:
    """right · ln(new precision / old), or zero if that cannot beat `best`, as ln x <= x - 1 shows."""
    if right < least or right * (right - total * precision) <= best * total * precision:
        return 0.0
    return right * math.log(right / (total * precision))


@inline
def _best_test(
    pool: Pool, right: np.ndarray, total: np.ndarray, items: np.ndarray, bars: np.ndarray, least: int, step: np.ndarray
) -> bool:
    """Notes the best test in `step`, if any gains. The last of `right` and of `total` count all the covered rows."""
    best, precision = 1e-9, right[-1] / total[-1]
    # Some absence always gains a little, by shedding a few rows, and each such step costs a pass over the rest.
    least_gains = 0.0, min(math.log(len(total)), right[-1] / 4)
    for item in items:
        for negated in range(1 + pool.may_negate):
            p, t = (right[-1] - right[item], total[-1] - total[item]) if negated else (right[item] + 0, total[item] + 0)
            gain = _gain(p, t, precision, least, max(best, least_gains[negated]))
            if gain > max(best, least_gains[negated]) and not bars[item]:
                best, step[LOW], step[HIGH], step[NEGATED], step[RIGHT], step[COVERED] = gain, item, item, negated, p, t
    for column in range(len(pool.bins) - 1):
        low, high = pool.bins[column], pool.bins[column + 1] - 1
        known_right, known = right[low : high + 1].sum(), total[low : high + 1].sum()
        p = t = plain_int(0)
        previous = low
        for item in range(low, high + 1):
            if total[item]:
                cut = (previous + item - 1) // 2  # the middle of any empty bins
                if t and not bars[cut]:
                    gain = _gain(p, t, precision, least, best)
                    if gain > best:
                        best, step[LOW], step[HIGH], step[NEGATED], step[RIGHT], step[COVERED] = gain, low, cut, 0, p, t
                    gain = _gain(known_right - p, known - t, precision, least, best)
                    if gain > best:
                        best, step[LOW], step[HIGH], step[NEGATED] = gain, cut + 1, high, 0
                        step[RIGHT], step[COVERED] = known_right - p, known - t
                p, t, previous = p + right[item], t + total[item], item
    return best > 1e-9


@inline
def _narrow(pool: Pool, step: np.ndarray, covered: np.ndarray, count: int) -> int:
    """Keeps the rows of `covered[:count]` that pass a test, and says how many. A count of -1 stands for all left."""
    low, high, kept = step[LOW], step[HIGH], 0
    if count < 0 and not step[NEGATED]:
        for r in pool.holders[pool.item_starts[low] : pool.item_starts[high + 1]]:
            covered[kept] = r
            kept += pool.is_left[r]
        return kept
    for i in range(len(pool.labels) if count < 0 else count):
        r, has = i if count < 0 else covered[i], False
        for item in pool.items[pool.starts[r] : pool.starts[r + 1]]:
            has |= (low <= item) & (item <= high)
        covered[kept] = r
        kept += pool.is_left[r] & (has != step[NEGATED])
    return kept


@kernel
def refine(pool: Pool, label: int, least: int, work: Scratch, steps: np.ndarray) -> int:
    """Adds tests, noted in `steps`, until the rule covers one class or no test gains. Says how many."""
    right, total, items, bars = pool.counts[label], pool.counts[-1], work.every_item, pool.is_barred[label]
    length, count = 0, plain_int(-1)
    while length < len(steps) and 0 < right[-1] < total[-1]:
        is_found = _best_test(pool, right, total, items, bars, least, steps[length])
        if length:
            for item in items:
                right[item] = total[item] = 0
            right[pool.bins[0] :], total[pool.bins[0] :] = 0, 0
        length += is_found
        if not is_found or length == len(steps) or steps[length - 1, RIGHT] == steps[length - 1, COVERED]:
            break
        count = _narrow(pool, steps[length - 1], work.covered, count)
        right, total, bars, n_touched = work.right, work.total, work.no_bars, 0
        for r in work.covered[:count]:
            is_right = pool.labels[r] == label
            for item in pool.items[pool.starts[r] : pool.starts[r + 1]]:
                at = np.uint64(item)
                work.touched[np.uint64(n_touched)] = item
                n_touched += (total[at] == 0) & (item < pool.bins[0])
                total[at] += 1
                right[at] += is_right
        right[-1], total[-1], items = steps[length - 1, RIGHT], count, work.touched[:n_touched]
    return length


@kernel
def take(pool: Pool, steps: np.ndarray, covered: np.ndarray, class_counts: np.ndarray) -> None:
    """Removes the rows that a rule covers, and counts their classes."""
    count = plain_int(-1)
    for step in range(len(steps)):
        count = _narrow(pool, steps[step], covered, count)
    for r in covered[:count]:
        pool.is_left[r], k = False, pool.labels[r]
        class_counts[k] += 1
        pool.counts[k, -1] -= 1
        pool.counts[-1, -1] -= 1
        for item in pool.items[pool.starts[r] : pool.starts[r + 1]]:
            pool.counts[k, item] -= 1
            pool.counts[-1, item] -= 1
