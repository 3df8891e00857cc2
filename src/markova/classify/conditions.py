"""The tests that trees, lists and transformations put to a row."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from markova.classify.content import Reader, require
from markova.classify.rows import Layout, Row
from markova.engine.compiling import inline, plain_int

EQUAL, AT_MOST, ABOVE, NO_NUMBER, SET, UNSET = range(6)
"""A code equals the value (-1 for a gap); a number is at most or above it, or missing; a feature is set or not."""
LABEL, VALUES, LEAF = range(6, 9)
"""In transformations only: the current label equals the value. In trees only: a branch a category, and no test."""


class Test(NamedTuple):
    kind: int
    column: int
    """Counted among the columns of its kind: codes, numbers or sparse features."""
    value: float = 0.0


class Tests(NamedTuple):
    kind: np.ndarray
    column: np.ndarray
    value: np.ndarray

    def listed(self) -> list[Test]:
        return list(map(Test, self.kind.tolist(), self.column.tolist(), self.value.tolist()))

    def item_numbers(self, layout: Layout) -> np.ndarray:
        """The item that a row must have to pass each test, or -1 if there is none."""
        items = np.where(self.kind == SET, self.column, -1).astype(np.int64)
        equal = (self.kind == EQUAL) & (self.value >= 0)
        items[equal] = layout.offsets[self.column[equal]] + self.value[equal].astype(np.int64)
        return items


class Index(NamedTuple):
    """`entries[starts[item]:starts[item + 1]]` are filed under an item, in rising order."""

    offsets: np.ndarray
    starts: np.ndarray
    entries: np.ndarray


def packed(tests: Iterable[Test]) -> Tests:
    table = np.array(list(tests), np.float64).reshape(-1, 3)
    return Tests(table[:, 0].astype(np.int32), table[:, 1].astype(np.int32), table[:, 2].copy())


def starts_of(lengths: Iterable[int]) -> np.ndarray:
    return np.array([0, *lengths], np.int64).cumsum()


def indexed(items: np.ndarray, layout: Layout) -> Index:
    """Entry e under `items[e]`. Those with -1 come last, under the item `layout.n_items`."""
    items = np.where(items < 0, layout.n_items, items)
    starts = np.zeros(layout.n_items + 2, np.int32)
    np.cumsum(np.bincount(items, minlength=layout.n_items + 1), out=starts[1:])
    return Index(layout.offsets, starts, np.argsort(items, kind="stable").astype(np.int32))


def read_tests(reader: Reader, *kinds: int) -> Tests:
    """`kinds` are those allowed."""
    layout, kind = reader.layout, reader.array("test", np.int32, None)
    require(np.isin(kind, kinds), "test", "known kinds of test")
    n_codes = len(layout.sizes)
    widths = np.array([n_codes, *[layout.n_numbers] * 3, layout.n_sparse, layout.n_sparse, 1, n_codes, 1])
    column, value = reader.indices("column", len(kind), widths[kind]), reader.array("value", np.float64, len(kind))
    require(np.isfinite(value), "value", "finite numbers")
    codes, labels = value[kind == EQUAL], value[kind == LABEL]
    sizes = np.array(layout.sizes, np.int64)[column[kind == EQUAL]]
    require((codes >= -1) & (codes < sizes) & (codes % 1 == 0), "value", "codes of categories")
    require((labels >= 0) & (labels < reader.n_classes) & (labels % 1 == 0), "value", "codes of classes")
    return Tests(kind, column, value)


def tests_content(tests: Tests) -> dict[str, np.ndarray]:
    return {"test": tests.kind, "column": tests.column, "value": tests.value}


@inline
def holds(tests: Tests, t: int, row: Row) -> bool:
    kind, column, value = tests.kind[t], tests.column[t], tests.value[t]
    if kind == EQUAL:
        return row.codes[column] == value
    if kind == AT_MOST:
        return row.numbers[column] <= value
    if kind == ABOVE:
        return row.numbers[column] > value
    if kind == NO_NUMBER:
        return row.numbers[column] != row.numbers[column]
    place = first_at_least(row.features, plain_int(0), len(row.features), column)
    return (place < len(row.features) and row.features[place] == column) == (kind == SET)


@inline
def first_at_least(rising: np.ndarray, low: int, high: int, value: int) -> int:
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if rising[middle] < value else (low, middle)
    return low


def cuts_between(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Thresholds t with low <= t < high: near the middle, and short to write."""
    with np.errstate(all="ignore"):
        middle, digits = low / 2 + high / 2, np.ceil(-np.log10(high - low) + 0.5)
        unit = 10.0 ** np.abs(digits)
        short = np.where(digits > 0, np.round(middle * unit) / unit, np.round(middle / unit) * unit)
    return np.where((low <= short) & (short < high), short, low)


def ranked(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rising values that include all of a column's, and each row's place among them, or -1 for a gap."""
    low, high = column.min(), column.max()
    if high - low < 64 and (np.floor(column) == column).all():  # small whole numbers need no sorting
        return low + np.arange(int(high - low) + 1), (column - low).astype(np.int32)
    values, ranks = np.unique(column, return_inverse=True)
    if np.isnan(values[-1]):
        return values[:-1], np.where(ranks == len(values) - 1, -1, ranks)
    return values, ranks


def binned(column: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Fewer than `most` thresholds that cut a column evenly, and how many lie below each row, or -1 for a gap."""
    values, ranks = ranked(column)
    after = np.arange(max(len(values) - 1, 0))
    if len(values) > most:
        below = np.bincount(ranks[ranks >= 0]).cumsum()
        even = np.r_[  # half by rows and half by values, so that a long thin tail is cut too
            below.searchsorted(np.linspace(0, below[-1], most // 2 + 1)[1:-1]),
            np.linspace(0, len(values), most // 2 + 1)[1:-1].astype(np.int64),
        ]
        after = np.unique(np.minimum(even, len(values) - 2))
    bins = np.append(after.searchsorted(np.arange(len(values))), -1)[ranks]
    return cuts_between(values[after], values[after + 1]), bins
