"""Learning a decision list by covering: add the surest rule of any class, set its rows aside, and go on.

The commonest class needs no rules, as in RIPPER (Cohen, 1995). A rule is grown until it is pure, and then pruned from
the end. It is kept if its tests tell more about the class than it costs to name them.
"""

import heapq
import math
from typing import Any

import numpy as np

from markova.classify import settings
from markova.classify.conditions import ABOVE, AT_MOST, EQUAL, SET, UNSET, Test, binned
from markova.classify.rows import Rows, check_size, checked_labels
from markova.classify.rules.decision_list import RuleList
from markova.classify.rules.refining import COVERED, MOST_TESTS, RIGHT, Pool, Scratch, fill, refine, take

MOST_BINS = 1024
PATIENCE = 4  # rules of one class that may come to nothing, beyond one for each that succeeds
# What a wrong row costs a rule. One of the default class is merely lost; any other is also kept from its own rules.
DEFAULT_ERROR, OTHER_ERROR = 1.5, 4.0
PRIOR_ROWS = 2.0  # of the m-estimate that ranks rules


def learn_list(
    rows: Rows, labels: Any, n_classes: int, *, progress: settings.Progress = settings.silent, **chosen: Any
) -> RuleList:
    """`classify.DecisionList` describes each setting."""
    given = settings.ListSettings(**chosen)
    penalty = settings.number("penalty", given.penalty)
    min_share = settings.number("min_share", given.min_share, most=1)
    labels, most = checked_labels(labels, rows.n_rows, n_classes), settings.limit("max_rules", given.max_rules)
    cover = _Cover(rows, labels, n_classes, settings.count("min_rows", given.min_rows))
    left = cover.pool.counts[:-1, -1]
    totals, patience, commonest = left.tolist(), [PATIENCE] * n_classes, int(left.argmax())
    # Without the cap, a handful of rows could pay for no rule at all.
    costs = [min(penalty * math.log(cover.n_items + 1), _information(own, rows.n_rows) / 8) for own in totals]
    # A class waits with the sureness that its best rule had when last grown, and is grown again when its turn comes.
    queue = [(-1.0, k) for k in range(n_classes) if k != commonest]
    rules: list[list[Test]] = []
    counts: list[np.ndarray] = []
    while queue and len(rules) < most:
        _, label = heapq.heappop(queue)
        grown, right, total = cover.grown(label), int(left[label]), int(left.sum())
        weight = OTHER_ERROR + (DEFAULT_ERROR - OTHER_ERROR) * int(left[commonest]) / max(total - right, 1)
        steps = _pruned(grown, right, total, weight, costs[label], min_share * totals[label])
        if not len(steps):
            patience[label] -= 1
            if len(grown) and patience[label]:
                cover.bar(label, grown[0])
                heapq.heappush(queue, (-1.0, label))
            continue
        sureness = (steps[-1, RIGHT] + PRIOR_ROWS * right / total) / (steps[-1, COVERED] + PRIOR_ROWS)
        if not queue or sureness >= -queue[0][0]:
            rules.append(cover.tests(steps))
            counts.append(np.zeros(n_classes))
            take(cover.pool, steps, cover.work.covered, counts[-1])
            patience[label] += 1
            progress("rules", len(rules), None)
        heapq.heappush(queue, (-sureness, label))
    rest = np.array(left if left.any() else totals, np.float64)
    while counts and counts[-1].argmax() == rest.argmax():  # the last rule would say what the default says
        rest, _ = rest + counts.pop(), rules.pop()
    return RuleList.of(rows.layout, [*rules, []], np.array([*counts, rest]))


def _information(right: int, total: int) -> float:
    """Nats needed to say which `right` of `total` rows belong to the class."""
    return sum(count * math.log(total / count) for count in (right, total - right) if count)


def _saving(right: int, total: int, p: int, t: int) -> float:
    """From knowing that a certain t of the rows hold p of the class."""
    return _information(right, total) - _information(p, t) - _information(right - p, total - t)


def _pruned(steps: np.ndarray, right: int, total: int, weight: float, cost: float, least: float) -> np.ndarray:
    """The first steps that score best, a row for each right and less `weight` for each wrong.

    They must save more nats than `cost` each, and be right for over `least` more rows than they are wrong.
    """
    best, length, covers = -math.inf, 0, steps[:, RIGHT:].tolist()
    for count, (p, t) in enumerate(covers, 1):
        if p - weight * (t - p) > best and 2 * p - t > least and _saving(right, total, p, t) > cost * count:
            best, length = p - weight * (t - p), count
    if length:  # if the whole rule is pure and still covers most of these rows, the errors were no noise
        (p, t), (whole_p, whole_t) = covers[length - 1], covers[-1]
        if whole_p == whole_t > p / 2 and _saving(p, t, whole_p, whole_t) > 2 * cost * (len(steps) - length):
            return steps
    return steps[:length]


class _Cover:
    def __init__(self, rows: Rows, labels: np.ndarray, n_classes: int, min_rows: int) -> None:
        self.layout, self.min_rows, n = rows.layout, min_rows, rows.n_rows
        columns = [binned(column, MOST_BINS) for column in rows.numbers.T]
        self.cuts = [cuts for cuts, _ in columns]
        bins = np.cumsum([self.layout.n_items, *(len(cuts) + 1 for cuts in self.cuts)])
        self.n_items = width = int(bins[-1])
        check_size("x", width * n_classes, "the counts of each feature in each class")
        starts, items = rows.starts, rows.features
        if not rows.n_sparse:
            table = np.column_stack([rows.codes, *(own for _, own in columns)])
            items = (table + np.r_[rows.offsets[:-1], bins[:-1]])[table >= 0].astype(np.int32)
            starts = np.append(0, (table >= 0).sum(1).cumsum())
        counts = np.zeros((n_classes + 1, width + 1), np.int32)
        counts[-1], counts[:-1, -1] = (
            np.append(np.bincount(items, minlength=width), n),
            np.bincount(labels, None, n_classes),
        )
        item_starts, bars = np.append(0, counts[-1, :-1].cumsum()), np.zeros((n_classes + 1, width), bool)
        holders, is_left = np.empty_like(items), np.ones(n, bool)
        self.pool = Pool(starts, items, item_starts, holders, bins, labels, is_left, counts, bars, rows.n_sparse > 0)
        fill(self.pool, item_starts.copy())
        right, total, touched = np.zeros((3, width + 1), np.int32)
        common = np.flatnonzero(counts[-1, : bins[0]] >= (1 if rows.n_sparse else min_rows)).astype(np.int32)
        self.work = Scratch(np.empty(n + 1, np.int32), right, total, touched, common, bars[-1])

    def grown(self, label: int) -> np.ndarray:
        steps = np.empty((MOST_TESTS, 5), np.int64)
        return steps[: refine(self.pool, label, self.min_rows, self.work, steps)]

    def bar(self, label: int, step: np.ndarray) -> None:
        low, high = step[:2]
        is_above = low >= self.pool.bins[0] and low not in self.pool.bins
        self.pool.is_barred[label, low - 1 if is_above else high] = True

    def tests(self, steps: np.ndarray) -> list[Test]:
        """A later threshold on the same side of the same column replaces the earlier."""
        tests, bins, offsets = {}, self.pool.bins, self.layout.offsets
        for low, high, negated in steps[:, :RIGHT].tolist():
            if self.layout.n_sparse:
                test = Test(UNSET if negated else SET, low)
            elif low < bins[0]:
                column = int(offsets.searchsorted(low, "right")) - 1
                test = Test(EQUAL, column, low - offsets[column])
            else:
                column = int(bins.searchsorted(low, "right")) - 1
                kind, cut = (AT_MOST, high) if low == bins[column] else (ABOVE, low - 1)
                test = Test(kind, column, self.cuts[column][cut - bins[column]])
            tests[test[:2]] = test
        return list(tests.values())
