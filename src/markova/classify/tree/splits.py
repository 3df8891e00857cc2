"""The best test of each column at one node, and the choice among them.

A column is first tallied into *cells* (level, class, weight) in order of level, by a histogram or by sorting,
whichever is cheaper. Level 0 is the gap. Information is in nats times rows until it is reported in bits.
"""

import math
from typing import NamedTuple

import numpy as np

from markova.classify.rows import Rows
from markova.engine.compiling import inline, plain_int

DIGIT_BITS = 11
LOW_HALF = 2**32 - 1
MOST_SHARED = 100  # categories: a column with more gives gaps a branch, since sharing copies a row to each child
TINY = 1e-9


class Growth(NamedTuple):
    by_ratio: bool
    binary: bool
    shares_gaps: bool
    min_rows: float
    min_gain: float
    max_depth: int


class Data(NamedTuple):
    rows: Rows
    labels: np.ndarray
    levels: np.ndarray
    """(columns, rows): one more than the rank of a number or the code of a category. Numbers come first."""
    n_levels: np.ndarray
    """Of each column, and then of the sparse features, which compete as one more column."""
    is_shared: np.ndarray
    """Of each column: whether a row with a gap goes down every branch."""
    xlogx: np.ndarray


class Cases(NamedTuple):
    """The rows at one node. `label` numbers only the classes present, and `totals` holds their weights."""

    row: np.ndarray
    weight: np.ndarray
    label: np.ndarray
    totals: np.ndarray


class Candidates(NamedTuple):
    """For each column. The gain is NaN where there is no test; `low` and `high` are the levels beside its cut."""

    gain: np.ndarray
    split_information: np.ndarray
    low: np.ndarray
    high: np.ndarray


class Bench(NamedTuple):
    """Scratch arrays."""

    level: np.ndarray
    label: np.ndarray
    weight: np.ndarray
    keys: np.ndarray
    spare_keys: np.ndarray
    buckets: np.ndarray
    histogram: np.ndarray
    known: np.ndarray
    part: np.ndarray
    terms: np.ndarray


class Items(NamedTuple):
    """Scratch arrays for tests of single items. A tree without such tests gives None, which spares compiling them."""

    gain: np.ndarray
    weight: np.ndarray
    rank: np.ndarray


@inline
def _xlogx(table: np.ndarray, x: float) -> float:
    whole = np.int64(x)
    if whole == x:
        return table[np.uint64(whole)]
    return x * math.log(x) if x > TINY else 0.0


@inline
def sort_keys(keys: np.ndarray, spare: np.ndarray, buckets: np.ndarray, count: int, n_levels: int) -> None:
    """Puts the first `count` keys in order of their high halves, which are below `n_levels`."""
    if count < 16:
        for i in range(1, count):
            key = keys[i]
            while i > 0 and keys[i - 1] > key:
                keys[i] = keys[i - 1]
                i -= 1
            keys[i] = key
        return
    bits = widest = 1
    while n_levels > 1 << bits:
        bits += 1
    while widest < DIGIT_BITS and count > 1 << widest:
        widest += 1
    passes = (bits + widest - 1) // widest
    width = (bits + passes - 1) // passes
    mask = (1 << width) - 1
    for shift in range(32, 32 + bits, width):
        buckets[: mask + 1] = 0
        for key in keys[:count]:
            buckets[np.uint64(key >> shift & mask)] += 1
        total = 0
        for digit in range(mask + 1):
            buckets[digit], total = total, total + buckets[digit]
        for key in keys[:count]:
            bucket = np.uint64(key >> shift & mask)
            spare[np.uint64(buckets[bucket])] = key
            buckets[bucket] += 1
        keys, spare = spare, keys
    for i in range(count * (passes % 2)):
        spare[i] = keys[i]


@inline
def tally(data: Data, cases: Cases, column: int, bench: Bench) -> int:
    """Fills in the cells of a column, and says how many there are."""
    n_levels, n_classes, count = data.n_levels[column], len(cases.totals), plain_int(0)
    if column == len(data.levels):
        for i, r in enumerate(cases.row):
            for feature in data.rows.features[data.rows.starts[r] : data.rows.starts[r + 1]]:
                bench.keys[count] = np.int64(feature + 1) << 32 | i
                count += 1
    elif n_levels * n_classes <= min(4 * len(cases.row), len(bench.histogram)):
        levels, histogram = data.levels[column], bench.histogram
        for i in range(len(cases.row)):
            histogram[np.uint64(levels[np.uint64(cases.row[i])] * n_classes + cases.label[i])] += cases.weight[i]
        for level in range(n_levels):
            for k in range(n_classes):
                entry, at = np.uint64(level * n_classes + k), np.uint64(count)
                bench.level[at], bench.label[at], bench.weight[at] = level, k, histogram[entry]
                count += histogram[entry] > 0
                histogram[entry] = 0.0
        return count
    else:
        levels, count = data.levels[column], len(cases.row)
        for i in range(count):
            bench.keys[i] = np.int64(levels[np.uint64(cases.row[i])]) << 32 | i
    keys = bench.keys
    sort_keys(keys, bench.spare_keys, bench.buckets, count, n_levels)
    for cell in range(count):
        case = np.uint64(keys[cell] & LOW_HALF)
        bench.level[cell], bench.label[cell], bench.weight[cell] = (
            keys[cell] >> 32,
            cases.label[case],
            cases.weight[case],
        )
    return count


@inline
def _best_cut(
    table: np.ndarray, bench: Bench, first: int, count: int, n_classes: int, known: float, least: float
) -> tuple[float, float, int, int]:
    """The least information left by a threshold, the weight below it, its cell, and how many were tried."""
    inner = below = best_below = 0.0
    for label in range(n_classes):
        bench.terms[label] = _xlogx(table, bench.known[label])
        inner += bench.terms[label]
    best, best_cell, tried = np.inf, 0, 0
    for cell in range(first, count - 1):
        at = np.uint64(cell)
        k = np.uint64(bench.label[at])
        bench.part[k] += bench.weight[at]
        below += bench.weight[at]
        term = _xlogx(table, bench.part[k]) + _xlogx(table, bench.known[k] - bench.part[k])
        inner += term - bench.terms[k]
        bench.terms[k] = term
        if bench.level[at] != bench.level[np.uint64(cell + 1)] and least <= below <= known - least:
            tried += 1
            left = _xlogx(table, below) + _xlogx(table, known - below) - inner
            if left < best - TINY:
                best, best_below, best_cell = left, below, cell
    bench.part[:n_classes] = 0.0
    return best, best_below, best_cell, tried


@inline
def _category(table: np.ndarray, bench: Bench, first: int, count: int) -> tuple[int, float, float, float]:
    """Of the level at cell `first`: its end, its weight, its Σ n ln n over classes, and the change in the rest's."""
    end, weight, inside, outside = first, 0.0, 0.0, 0.0
    while end < count and bench.level[end] == bench.level[first]:
        bench.part[bench.label[end]] += bench.weight[end]
        weight += bench.weight[end]
        end += 1
    for k in bench.label[first:end]:
        inside += _xlogx(table, bench.part[k])
        outside += _xlogx(table, bench.known[k] - bench.part[k]) - _xlogx(table, bench.known[k])
        bench.part[k] = 0.0
    return end, weight, inside, outside


@inline
def rate(
    data: Data,
    growth: Growth,
    totals: np.ndarray,
    column: int,
    count: int,
    bench: Bench,
    items: Items | None,
    out: Candidates,
) -> None:
    """Notes the best test of a column, from its `count` cells."""
    table, n_classes, least = data.xlogx, len(totals), growth.min_rows - TINY
    cell, total, known = plain_int(0), 0.0, 0.0
    for k in range(n_classes):
        bench.known[k] = totals[k]
        total += totals[k]
    while cell < count and bench.level[cell] == 0 and data.is_shared[column]:
        bench.known[bench.label[cell]] -= bench.weight[cell]
        cell += 1
    before = 0.0
    for k in range(n_classes):
        known += bench.known[k]
        before -= _xlogx(table, bench.known[k])
    before += _xlogx(table, known)
    gain, parts = np.nan, 0.0
    if column < data.rows.numbers.shape[1]:
        if growth.by_ratio:  # C4.5 keeps thresholds away from the ends, and charges for the choice of one
            least = max(least, min(0.1 * known / len(bench.known), 25.0) - TINY)
        left, below, cell, tried = _best_cut(table, bench, cell, count, n_classes, known, least)
        if tried:
            gain = before - left - (math.log(tried) if growth.by_ratio else 0.0)
            gain = np.nan if growth.by_ratio and gain < TINY else gain
            parts = _xlogx(table, below) + _xlogx(table, known - below)
            out.low[column], out.high[column] = bench.level[cell], bench.level[cell + 1]
    elif items is not None:
        first_item = data.rows.offsets[column - data.rows.numbers.shape[1]]
        while cell < count:
            level = bench.level[cell]
            cell, weight, inside, outside = _category(table, bench, cell, count)
            if level > 0 and least <= weight <= known - least:
                sides = _xlogx(table, weight) + _xlogx(table, known - weight)
                own = _xlogx(table, known) - sides + inside + outside
                items.gain[first_item + level - 1], items.weight[first_item + level - 1] = own, weight
                if not own <= gain + TINY:
                    gain, parts, out.low[column] = own, sides, level
    else:
        left, large = 0.0, 0
        while cell < count:
            cell, weight, inside, _ = _category(table, bench, cell, count)
            parts += _xlogx(table, weight)
            left += _xlogx(table, weight) - inside
            large += weight >= least
        gain = before - left if large >= 2 else np.nan
    bits = total * math.log(2)
    out.gain[column] = gain / bits
    out.split_information[column] = (_xlogx(table, total) - parts - _xlogx(table, total - known)) / bits


@inline
def choose(growth: Growth, out: Candidates) -> int:
    """The column of most gain or, among those of at least average gain, of the best gain ratio. -1 if there is none."""
    total, count = 0.0, 0
    for gain in out.gain:
        if not np.isnan(gain):
            total, count = total + gain, count + 1
    least = max(total / max(count, 1) - 1e-3, growth.min_gain, TINY) if growth.by_ratio else growth.min_gain - TINY
    best, chosen = -np.inf, -1
    for column, gain in enumerate(out.gain):
        merit = gain / out.split_information[column] if growth.by_ratio else gain
        if gain >= least and merit > best + TINY:
            best, chosen = merit, column
    return chosen
