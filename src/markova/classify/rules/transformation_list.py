"""A transformation list: every row starts with a label, and each rule in turn relabels all the rows that it matches.

A rule first finds its rows and then changes them, so it never sees its own work. Each test and each label is a row of
bits over a block of rows, which makes a rule a few shifts and ANDs for 64 rows at a time.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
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
from markova.classify.content import Reader, content_of, require
from markova.classify.rows import Layout, Rows, check_layout, check_size, checked_labels, item_at, n_places, row_of
from markova.engine.compiling import inline, kernel
from markova.engine.threads import run_in_order
from markova.errors import InputError

ANY = -1  # as the label that a rule changes
MOST_REACH = 63
BLOCK_ROWS = 4096


class Condition(NamedTuple):
    """Holds if the test does for a row of the same sequence at any of these offsets."""

    test: Test
    offsets: tuple[int, ...] = (0,)


class Transformation(NamedTuple):
    source: int
    target: int
    conditions: tuple[Condition, ...]
    fixed: int = 0
    """How many training rows it put right."""
    broken: int = 0


class _Program(NamedTuple):
    source: np.ndarray
    target: np.ndarray
    starts: np.ndarray
    line: np.ndarray
    """Each condition's row of bits: a class, or the number of classes plus a distinct test. The last is all rows."""
    offset_starts: np.ndarray
    offsets: np.ndarray
    tests: Tests
    by_item: Index
    n_classes: int
    reach: int


@dataclass(frozen=True, eq=False)
class Transformations:
    layout: Layout
    n_classes: int
    start: int
    """The label that rows begin with, unless others are given."""
    rules: tuple[Transformation, ...]

    @property
    def n_rules(self) -> int:
        return len(self.rules)

    def predict(self, rows: Rows, initial: Any = None, lengths: Any = None) -> np.ndarray:
        """`lengths` cuts the rows into sequences; without it they are one."""
        return self._run(rows, initial, lengths, np.empty((0, 0), bool))

    def fired(self, rows: Rows, initial: Any = None, lengths: Any = None) -> np.ndarray:
        """(rows, rules): whether the rule changed the row's label."""
        check_size("rows", rows.n_rows * self.n_rules, "the table of rules that fired")
        trace = np.zeros((rows.n_rows, self.n_rules), bool)
        self._run(rows, initial, lengths, trace)
        return trace

    def content(self) -> dict[str, Any]:
        program, conditions = self._program, [condition for rule in self.rules for condition in rule.conditions]
        fields = {name: getattr(program, name) for name in ("source", "target", "starts", "offset_starts", "offsets")}
        fields |= {name: np.array([getattr(rule, name) for rule in self.rules], int) for name in ("fixed", "broken")}
        tests = tests_content(packed(condition.test for condition in conditions))
        return content_of(self.layout, self.n_classes, start=self.start, **fields, **tests)

    @classmethod
    def restore(cls, content: dict[str, Any]) -> Transformations:
        reader = Reader(content)
        tests, start = read_tests(reader, *range(LABEL + 1)).listed(), reader.value("start", int)
        require(0 <= start < reader.n_classes, "start", "a class")
        sources = reader.indices("source", None, reader.n_classes, ANY).tolist()
        targets = reader.indices("target", len(sources), reader.n_classes).tolist()
        offsets = reader.indices("offsets", None, MOST_REACH + 1, -MOST_REACH).tolist()
        bounds = pairwise(reader.starts("offset_starts", len(tests), len(offsets)).tolist())
        conditions = [Condition(test, tuple(offsets[a:b])) for test, (a, b) in zip(tests, bounds, strict=True)]
        groups = (tuple(conditions[a:b]) for a, b in pairwise(reader.starts("starts", len(sources), len(tests))))
        scores = (reader.indices(name, len(sources), 2**31 - 1).tolist() for name in ("fixed", "broken"))
        return cls(
            reader.layout, reader.n_classes, start, tuple(map(Transformation, sources, targets, groups, *scores))
        )

    @cached_property
    def _program(self) -> _Program:
        conditions = [condition for rule in self.rules for condition in rule.conditions]
        distinct = dict.fromkeys(test for test, _ in conditions if test.kind != LABEL)
        lines, tests = {test: self.n_classes + place for place, test in enumerate(distinct)}, packed(distinct)
        offsets = np.array([offset for condition in conditions for offset in condition.offsets], np.int64)
        return _Program(
            np.array([rule.source for rule in self.rules], np.int64),
            np.array([rule.target for rule in self.rules], np.int64),
            starts_of(len(rule.conditions) for rule in self.rules),
            np.array([lines.get(test, test.value) for test, _ in conditions], np.int64),
            starts_of(len(condition.offsets) for condition in conditions),
            offsets,
            tests,
            indexed(tests.item_numbers(self.layout), self.layout),
            self.n_classes,
            int(abs(offsets).max(initial=0)),
        )

    def _run(self, rows: Rows, initial: Any, lengths: Any, trace: np.ndarray) -> np.ndarray:
        check_layout(rows, self.layout)
        program, n = self._program, rows.n_rows
        labels, sequence = first_labels(initial, self.start, n, self.n_classes), sequence_numbers(lengths, n)
        cuts = np.arange(0, n, BLOCK_ROWS)
        if program.reach:  # then a block holds whole sequences, with blanks between them
            cuts = np.unique(sequence.searchsorted(sequence[cuts]))
        places = np.arange(n) + program.reach * sequence

        def work(span: tuple[int, int]) -> None:
            first, last = span
            own = places[first:last] - (places[first] - 64)
            shape = self.n_classes + len(program.tests.kind) + 3, int(own[-1]) // 64 + 2
            check_size("lengths", shape[0] * shape[1], "one sequence", "give shorter sequences")
            bits, row_at = np.zeros(shape, np.uint64), np.empty(own[-1] + 1, np.int64)
            _transform(program, rows, first, own, row_at, bits, labels, trace)

        run_in_order(work, list(pairwise([*cuts.tolist(), n])), bool)
        return labels


def first_labels(initial: Any, start: int, n_rows: int, n_classes: int) -> np.ndarray:
    if initial is None or not n_rows:
        return np.full(n_rows, start, np.int32)
    return checked_labels(initial, n_rows, n_classes, "initial").copy()


def sequence_numbers(lengths: Sequence[int] | None, n_rows: int) -> np.ndarray:
    given = np.asarray([n_rows] if lengths is None else lengths)
    if given.ndim != 1 or (given.size and given.dtype.kind not in "iu") or (given < 0).any() or given.sum() != n_rows:
        raise InputError(f"lengths: give whole numbers that add up to the {n_rows} rows")
    return np.repeat(np.arange(len(given)), given.astype(np.int64))


@inline
def _flip(bits: np.ndarray, line: int, place: int) -> None:
    bits[line, place >> 6] ^= np.uint64(1) << np.uint64(place & 63)


@inline
def _add_shifted(line: np.ndarray, offset: int, out: np.ndarray) -> None:
    """Bit p of `out` gains bit p + offset of `line`, whose first and last words are blank."""
    low, shift = line[np.int64(offset >= 0) :], np.uint64(offset & 63)
    for word in range(len(out) - 2):
        out[word + 1] |= low[word] >> shift | low[word + 1] << np.uint64(1) << (np.uint64(63) - shift)


@kernel
def _transform(
    program: _Program,
    rows: Rows,
    first: int,
    places: np.ndarray,
    row_at: np.ndarray,
    bits: np.ndarray,
    labels: np.ndarray,
    trace: np.ndarray,
) -> None:
    index, matches, passes = program.by_item, bits[-2], bits[-3]
    for i, place in enumerate(places):
        row, row_at[place] = row_of(rows, first + i), first + i
        _flip(bits, ANY, place)
        _flip(bits, labels[first + i], place)
        for p in range(n_places(row)):
            item = item_at(row, index.offsets, p)
            if item >= 0:
                for test in index.entries[index.starts[item] : index.starts[item + 1]]:
                    _flip(bits, program.n_classes + test, place)
        for test in index.entries[index.starts[-2] :]:
            if holds(program.tests, test, row):
                _flip(bits, program.n_classes + test, place)
    for rule, target in enumerate(program.target):
        for word in range(len(matches)):
            matches[word] = bits[program.source[rule], word] & ~bits[target, word]
        for condition in range(program.starts[rule], program.starts[rule + 1]):
            passes[:] = 0
            for offset in program.offsets[program.offset_starts[condition] : program.offset_starts[condition + 1]]:
                _add_shifted(bits[program.line[condition]], offset, passes)
            for word in range(len(matches)):
                matches[word] &= passes[word]
        for word in range(len(matches)):
            left, place = matches[word], 64 * word
            while left:
                if left & np.uint64(1):
                    r = row_at[place]
                    _flip(bits, labels[r], place)
                    _flip(bits, target, place)
                    labels[r] = target
                    if len(trace):
                        trace[r, rule] = True
                left, place = left >> np.uint64(1), place + 1
