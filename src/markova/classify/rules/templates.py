"""Templates, which say what a transformation may look at, and the rows as those looks see them."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from markova.classify.conditions import ABOVE, AT_MOST, EQUAL, LABEL, SET, Test, binned, starts_of
from markova.classify.rows import Rows
from markova.classify.rules.ledger import CURRENT, Looks
from markova.classify.rules.transformation_list import MOST_REACH, Condition
from markova.data.checks import brief
from markova.errors import InputError

Template = Sequence[tuple[int, int | Sequence[int]]]
"""Pairs of a column and an offset, or several of which any one will do.

A column is CURRENT, or is counted through the codes and then the numbers. All sparse features are column 0.
"""

MOST_BINS = 16
USUAL_KEYS, MOST_KEYS = 12_000_000, 100_000_000  # in all rows together: of the default templates, and of any


class Templates:
    def __init__(self, rows: Rows, n_classes: int, given: Sequence[Template] | None) -> None:
        self._layout = layout = rows.layout
        self._cuts: list[np.ndarray] = []
        columns = [(np.diff(rows.starts), rows.features)] if layout.n_sparse else []
        columns += [(codes >= 0, codes[codes >= 0]) for codes in rows.codes.T]
        for cuts, bins in (binned(numbers, MOST_BINS) for numbers in rows.numbers.T):
            each = np.arange(len(cuts), dtype=np.int32)  # cut j gives the value 2j at or below it, and 2j + 1 above
            columns.append(((bins >= 0) * len(cuts), (2 * each + (bins[bins >= 0, None] > each)).ravel()))
            self._cuts.append(cuts)
        lengths = np.array([own for own, _ in columns], np.int64).reshape(len(columns), rows.n_rows)
        self.values = np.concatenate([np.empty(0, np.int32), *(own for _, own in columns)], dtype=np.int32)
        ends = lengths.cumsum().reshape(lengths.shape)
        self.starts = np.hstack([ends[:, :1] - lengths[:, :1], ends])
        usual, widest = [*lengths.mean(1).tolist(), 1], [*lengths.max(1).tolist(), 1]  # the last is CURRENT's
        given = _singles_and_pairs(usual[:-1], USUAL_KEYS / rows.n_rows) if given is None else given
        self.listed = [_checked(template, len(columns)) for template in given]
        if (total := rows.n_rows * self._count_keys(usual)) > MOST_KEYS:
            problem = f"would score {total:,.0f} rules, and the limit is {MOST_KEYS:,}"
            raise InputError(f"templates: {problem}; give fewer or shorter ones, or fewer columns")
        self.most_keys = int(self._count_keys([max(width, 1) for width in widest]))
        sizes = [
            *[layout.n_sparse] * bool(layout.n_sparse),
            *layout.sizes,
            *(2 * len(c) for c in self._cuts),
            n_classes,
        ]
        spans = [math.prod(sizes[column] for column, _ in template) for template in self.listed]
        if (sum(spans) + 1) * n_classes**2 >= 2**63:
            raise InputError("templates: one joins too many columns of many values; give shorter ones")
        looks = [look for template in self.listed for look in template]
        self.looks = Looks(
            starts_of(map(len, self.listed)),
            starts_of(spans)[:-1] + 1,
            np.array([column for column, _ in looks], np.int64),
            np.array([sizes[column] for column, _ in looks], np.int64),
            starts_of(len(offsets) for _, offsets in looks),
            np.array([offset for _, offsets in looks for offset in offsets], np.int64),
        )
        self.most_seen = max([widest[column] * len(offsets) for column, offsets in looks], default=0)
        self.label_offsets = sorted({0, *(o for column, offsets in looks if column == CURRENT for o in offsets)})

    def unpacked(self, key: int) -> tuple[int, list[int]]:
        """The template and the values of a key without its two labels."""
        template = int(self.looks.first_key.searchsorted(key, "right")) - 1
        key, values = key - int(self.looks.first_key[template]), []
        for size in self.looks.n_values[self.looks.starts[template] : self.looks.starts[template + 1]][::-1].tolist():
            key, value = divmod(key, size)
            values.append(value)
        return template, values[::-1]

    def conditions(self, template: int, values: list[int]) -> tuple[Condition, ...]:
        looks = zip(self.listed[template], values, strict=True)
        return tuple(Condition(self._test(column, value), offsets) for (column, offsets), value in looks)

    def _test(self, column: int, value: int) -> Test:
        if column == CURRENT:
            return Test(LABEL, 0, value)
        if self._layout.n_sparse:
            return Test(SET, value)
        if (number := column - len(self._layout.sizes)) < 0:
            return Test(EQUAL, column, value)
        return Test(ABOVE if value % 2 else AT_MOST, number, float(self._cuts[number][value // 2]))

    def _count_keys(self, widths: list[float]) -> float:
        return sum(math.prod(widths[column] * len(offsets) for column, offsets in own) for own in self.listed)


def _singles_and_pairs(widths: list[float], budget: float) -> list[Template]:
    """Each column alone, and as many pairs as the keys of one row allow, the cheapest first."""
    templates: list[Template] = [[(column, 0)] for column in range(len(widths))]
    budget -= sum(widths)
    cheapest = sorted(range(len(widths)), key=widths.__getitem__)[:200]
    for a, b in sorted(combinations(sorted(cheapest), 2), key=lambda pair: widths[pair[0]] * widths[pair[1]]):
        if (budget := budget - widths[a] * widths[b]) >= 0:
            templates.append([(a, 0), (b, 0)])
    return templates


def _checked(template: Template, n_columns: int) -> list[tuple[int, tuple[int, ...]]]:
    try:
        looks = [(column.__index__(), tuple(sorted({o.__index__() for o in np.ravel(at)}))) for column, at in template]
    except TypeError, ValueError, AttributeError:
        raise InputError(f"templates: got {brief(template)}; give pairs of a column and its offsets") from None
    for column, offsets in looks:
        if not CURRENT <= column < n_columns or not offsets or max(map(abs, offsets)) > MOST_REACH:
            wanted = f"a column below {n_columns} and offsets of at most {MOST_REACH} either way"
            raise InputError(f"templates: got {(column, offsets)}; give {wanted}")
    return looks
