"""A decision list: the first rule whose tests all hold decides. The last rule has none."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from markova.classify.conditions import (
    LABEL,
    Index,
    Test,
    Tests,
    holds,
    indexed,
    packed,
    read_tests,
    starts_of,
    tests_content,
)
from markova.classify.content import Reader, content_of, require, sparse_counts
from markova.classify.counted import Counted
from markova.classify.rows import Layout, Row, Rows, check_layout, item_at, n_places, row_of, spans
from markova.engine.compiling import inline, kernel
from markova.engine.threads import run_in_order


class Rules(NamedTuple):
    """Rule r has the tests from `starts[r]` to before `starts[r + 1]`, and is filed under one item that it needs."""

    tests: Tests
    starts: np.ndarray
    by_item: Index


@dataclass(frozen=True, eq=False)
class RuleList(Counted):
    layout: Layout
    rules: Rules
    counts: np.ndarray
    """(rules, classes): the training rows that each rule decided."""

    @classmethod
    def of(cls, layout: Layout, rules: Sequence[Sequence[Test]], counts: np.ndarray) -> RuleList:
        tests, starts = packed(test for rule in rules for test in rule), starts_of(map(len, rules))
        return cls(layout, _filed(layout, tests, starts), counts)

    @property
    def n_rules(self) -> int:
        return len(self.counts)

    def listed(self) -> list[list[Test]]:
        tests = self.rules.tests.listed()
        return [tests[first:last] for first, last in pairwise(self.rules.starts.tolist())]

    def smoothed(self, strength: float = 1.0) -> np.ndarray:
        """(rules, classes): shares with `strength` rows added from those of all rows, so that none is zero."""
        totals = self.counts.sum(0) + 1
        counts = self.counts + strength * totals / totals.sum()
        return counts / counts.sum(1, keepdims=True)

    def visits(self, rows: Rows) -> np.ndarray:
        """The rule that decides each row."""
        check_layout(rows, self.layout)
        out = np.empty(rows.n_rows, np.int32)
        run_in_order(lambda span: _visit(self.rules, rows, *span, out), spans(rows.n_rows), bool)
        return out

    def probabilities(self, rows: Rows) -> np.ndarray:
        return self.shares[self.visits(rows)]

    def predict(self, rows: Rows) -> np.ndarray:
        return self.labels[self.visits(rows)]

    def content(self) -> dict[str, Any]:
        fields = {**tests_content(self.rules.tests), "starts": self.rules.starts, **sparse_counts(self.counts)}
        return content_of(self.layout, self.n_classes, **fields)

    @classmethod
    def restore(cls, content: dict[str, Any]) -> RuleList:
        reader = Reader(content)
        tests = read_tests(reader, *range(LABEL))
        starts = reader.starts("starts", None, len(tests.kind))
        require(len(starts) > 1 and starts[-2] == starts[-1], "starts", "a last rule without tests")
        counts = reader.counts(len(starts) - 1)
        require(counts.any(1), "counts", "some rows for each rule")
        return cls(reader.layout, _filed(reader.layout, tests, starts), counts)


def _filed(layout: Layout, tests: Tests, starts: np.ndarray) -> Rules:
    """Each rule goes under its item from the column with the most categories, which is likely the rarest."""
    items, anchors = tests.item_numbers(layout), np.full(len(starts) - 1, -1)
    sizes = np.array([*layout.sizes, 0])[layout.offsets.searchsorted(items, "right") - 1]
    owners = np.repeat(np.arange(len(anchors)), np.diff(starts))
    order = np.argsort(sizes, kind="stable")
    order = order[items[order] >= 0]
    anchors[owners[order]] = items[order]  # the last one written stays
    return Rules(tests, starts, indexed(anchors, layout))


@inline
def _first_under(rules: Rules, item: int, row: Row, best: int) -> int:
    index = rules.by_item
    for rule in index.entries[index.starts[item] : index.starts[item + 1]]:
        if rule >= best:
            break
        test = rules.starts[rule]
        while test < rules.starts[rule + 1] and holds(rules.tests, test, row):
            test += 1
        if test == rules.starts[rule + 1]:
            return np.int64(rule)  # type: ignore[return-value]
    return best


@inline
def first_rule(rules: Rules, row: Row) -> int:
    best = len(rules.starts) - 2
    for place in range(n_places(row)):
        item = item_at(row, rules.by_item.offsets, place)
        if item >= 0:
            best = _first_under(rules, item, row, best)
    return _first_under(rules, len(rules.by_item.starts) - 2, row, best)


@inline
def rule_of_slots(rules: Rules, slots: np.ndarray) -> int:
    """For a list over categories alone: the rule that decides a row."""
    return first_rule(rules, Row(slots, rules.tests.value[:0], rules.tests.kind[:0]))


@kernel
def _visit(rules: Rules, rows: Rows, first: int, last: int, out: np.ndarray) -> None:
    for r in range(first, last):
        out[r] = first_rule(rules, row_of(rows, r))
