"""Sparse features from dictionaries with many keys, in memory proportional to the number of entries.

An absent key, zero and False set no feature.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import filterfalse, repeat
from typing import Any, Literal, NamedTuple

import numpy as np

from markova.classify.conditions import cuts_between
from markova.classify.inputs import (
    DECIMAL,
    CellTypeError,
    CodeBook,
    DictionaryTable,
    is_missing,
    normalize_name,
)
from markova.classify.rows import Rows, sparse_rows
from markova.data.checks import brief
from markova.data.columns import Symbols
from markova.data.spelling import NO_NUMBER
from markova.data.table import Table
from markova.errors import RowError

MAX_THRESHOLDS = 16  # of one key
MAX_NAN_FEATURES = 100  # of one missing value; for a key with more categories it sets none, to keep rows sparse
Operator = Literal["value", "=", ">", "<=", "is missing"]
Learner = Literal["rules", "bayes", "svm"]
"""Trees and lists ("rules") test only whether a feature is set. Naive Bayes takes no negative values."""


class Feature(NamedTuple):
    """The key's number under the operator "value", and otherwise the indicator of `key operator operand`."""

    key: str
    operator: Operator
    operand: Any = None
    """Under "value", the number that replaces a missing one."""

    def format_name(self) -> str:
        if self.operator == "value":
            return self.key
        return f"{self.key} {self.operator}" + ("" if self.operand is None else f" {self.operand}")


@dataclass(frozen=True, eq=False)
class Vectorizer:
    features: tuple[Feature, ...]
    keeps_missing: bool
    """Whether a missing value gives NaN in all the key's features, which only naive Bayes accepts."""

    def encode_table(self, table: Table) -> Rows:
        """Keys or columns of `table` that have no features are ignored."""
        from scipy.sparse import coo_array

        row_indices, feature_indices, amounts = list[int](), list[int](), list[float]()
        for key in table.fields:
            if (encoder := self._key_encoders.get(normalize_name(key))) is None:
                continue
            encoded: dict[Hashable, list[tuple[int, float]]] = {}
            for row, cell in zip(*_list_entries(table, key), strict=True):
                if _validate_cell(cell, row, key) not in encoded:
                    encoded[cell] = encoder.encode_cell(cell, row)
                for feature_index, amount in encoded[cell]:
                    row_indices.append(row)
                    feature_indices.append(feature_index)
                    amounts.append(amount)
        indices = np.array(row_indices, np.int64), np.array(feature_indices, np.int64)
        matrix = coo_array((np.array(amounts), indices), (table.row_count, len(self.features)))
        return sparse_rows(matrix, allow_nan=self.keeps_missing)

    @cached_property
    def _key_encoders(self) -> dict[str, _KeyEncoder]:
        groups: defaultdict[str, dict[int, Feature]] = defaultdict(dict)
        for index, feature in enumerate(self.features):
            groups[normalize_name(feature.key)][index] = feature
        return {key: _KeyEncoder(key, features, self.keeps_missing) for key, features in groups.items()}


class _KeyEncoder:
    def __init__(self, key: str, features: dict[int, Feature], keeps_missing: bool) -> None:
        self._key, self._features, self._keeps_missing = key, features, keeps_missing
        self._category_indices = [index for index, feature in features.items() if feature.operator == "="]
        self._categories = CodeBook(tuple(features[index].operand for index in self._category_indices))

    def encode_cell(self, cell: Any, row: int) -> list[tuple[int, float]]:
        """Return the index and the amount of each feature that `cell` sets."""
        if self._category_indices and not is_missing(cell):
            code = self._categories.get(cell, -1)
            return [] if code < 0 else [(self._category_indices[code], 1.0)]
        number = self._parse_number(cell, row)
        if math.isnan(number) and self._keeps_missing and len(self._features) <= MAX_NAN_FEATURES:
            return [(index, math.nan) for index in self._features]
        amounts = ((index, _compute_amount(feature, number)) for index, feature in self._features.items())
        return [(index, amount) for index, amount in amounts if amount]

    def _parse_number(self, cell: Any, row: int) -> float:
        text = cell.strip().lower() if isinstance(cell, str) else None
        if is_missing(cell) or text in NO_NUMBER:
            return math.nan
        if text in ("true", "false"):  # as a file spells them
            return float(text == "true")
        if (text is None or DECIMAL.fullmatch(text)) and math.isfinite(float(cell)):
            return float(cell)
        raise RowError(row, f"expected a finite number or None, got {brief(cell)}", f"x, row {row}", self._key)


def learn_vectorizer(table: DictionaryTable, categorical_keys: Collection[str], learner: Learner) -> Vectorizer:
    """A key is categorical if it is in `categorical_keys` or any of its values is a string."""
    features: list[Feature] = []
    for key in table.fields:
        rows, cells = table.entries[key]
        present = list(filterfalse(is_missing, map(_validate_cell, cells, rows, repeat(key))))
        values = [cell.item() if isinstance(cell, np.generic) else cell for cell in dict.fromkeys(present)]
        if key in categorical_keys or any(isinstance(value, str) for value in values):
            categories = {normalize_name(value): value for value in reversed(values) if value}
            order = sorted(categories, key=lambda name: (isinstance(name, str), name))
            features += [Feature(key, "=", categories[name]) for name in order]
        else:
            known_count = table.row_count - len(cells) + len(present)
            fill_value = sum(map(float, present)) / max(known_count, 1) if learner == "svm" else 0.0
            features += _create_numeric_features(key, {0.0, *map(float, values)}, fill_value, learner)
        if learner == "rules" and len(present) < len(cells):
            features.append(Feature(key, "is missing"))
    return Vectorizer(tuple(features), learner == "bayes")


def _create_numeric_features(key: str, values: set[float], fill_value: float, learner: Learner) -> Iterator[Feature]:
    needs_thresholds = not values <= {0, 1} if learner == "rules" else learner == "bayes" and min(values) < 0
    if not needs_thresholds:
        yield Feature(key, "value", fill_value)
        return
    for threshold in _choose_thresholds(tuple(sorted(values))):
        yield Feature(key, ">" if threshold >= 0 else "<=", threshold)  # zero satisfies neither


@lru_cache(256)  # word counts have few distinct sets of values
def _choose_thresholds(sorted_values: tuple[float, ...]) -> list[float]:
    """Return at most MAX_THRESHOLDS thresholds, evenly spaced by rank, including those on both sides of zero."""
    values, zero_index = np.array(sorted_values), sorted_values.index(0)
    indices = np.arange(len(values) - 1)
    if len(indices) > MAX_THRESHOLDS:
        evenly_spaced = np.linspace(0, indices[-1], MAX_THRESHOLDS)[1:-1].astype(np.int64)
        indices = np.intersect1d(indices, [*evenly_spaced, zero_index - 1, zero_index])
    return cuts_between(values[indices], values[indices + 1]).tolist()


def _compute_amount(feature: Feature, number: float) -> float:
    match feature.operator:
        case "value":
            return feature.operand if math.isnan(number) else number
        case ">":
            return float(number > feature.operand)
        case "<=":
            return float(number <= feature.operand)
    return float(feature.operator == "is missing" and math.isnan(number))


def _list_entries(table: Table, key: str) -> tuple[Sequence[int], Sequence[Any]]:
    """Return the row indices and the cells of one key or column."""
    if isinstance(table, DictionaryTable):
        return table.entries[key]
    column = table.fields[key].values
    cells = np.array([*column.names, None], object)[column.codes] if isinstance(column, Symbols) else column
    return range(table.row_count), cells.tolist()


def _validate_cell(cell: Any, row: int, key: str) -> Any:
    if isinstance(cell, str | int | float) or (hasattr(cell, "__float__") and cell.__hash__) or is_missing(cell):
        return cell
    raise CellTypeError(row, f"expected a string, a number or None, got {brief(cell)}", f"x, row {row}", key)
