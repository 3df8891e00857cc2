"""From a user's table to `Rows`, in the same way at prediction as in training."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from markova.classify.inputs import (
    CodeBook,
    DictionaryTable,
    as_input,
    as_table,
    categories_of,
    fold_case,
    folded,
    group_by_case,
    is_sparse,
    normalize_name,
    numbers_of,
)
from markova.classify.rows import (
    GAP,
    UNSEEN,
    Layout,
    Rows,
    check_size,
    dense_rows,
    plain,
    spans,
    sparse_rows,
    trusted_rows,
)
from markova.classify.vectorizer import Learner, Vectorizer, learn_vectorizer
from markova.data.checks import Names, brief, listing
from markova.data.columns import Symbols
from markova.data.frames import plain_names
from markova.data.spelling import NO_SYMBOL
from markova.data.table import Table
from markova.engine.compiling import kernel
from markova.engine.threads import run_in_order
from markova.errors import InputError, RowError

SMALL = 256
MAX_DENSE_KEYS, MIN_DENSITY = 100, 0.25  # dictionaries with more keys and a lower density become sparse features


@dataclass(frozen=True, eq=False)
class Encoder:
    names: tuple[str, ...] | None
    """Of the columns, if they had any."""
    categories: tuple[Names | None, ...]
    """Of each column, or None for one of numbers. Empty for sparse features."""
    n_sparse: int = 0
    vectorizer: Vectorizer | None = None
    """Makes the sparse features, if they were learned from dictionaries."""
    has_optional_keys: bool = False
    """Whether training had dictionaries with absent keys. Such keys are data, so "US" does not match "us"."""

    @classmethod
    def from_vectorizer(cls, vectorizer: Vectorizer) -> Encoder:
        names = tuple(feature.format_name() for feature in vectorizer.features)
        return cls(names, (), len(names), vectorizer)

    @property
    def width(self) -> int:
        return self.n_sparse or len(self.categories)

    @cached_property
    def numeric(self) -> list[int]:
        return [c for c, own in enumerate(self.categories) if own is None]

    @cached_property
    def categorical(self) -> list[int]:
        return [c for c, own in enumerate(self.categories) if own is not None]

    @cached_property
    def layout(self) -> Layout:
        return Layout(len(self.numeric), tuple(len(own) for own in self.categories if own is not None), self.n_sparse)

    def name(self, position: int) -> str:
        return self.names[position] if self.names else f"x{position}"

    def position(self, column: Hashable, argument: str) -> int:
        """Of a column given by name, in any case, or else by position."""
        return _position(column, self.names or (), self.width, argument)

    def encode(self, x: Any, notes: list[str] | None = None, reader: str = "the model") -> Rows:
        """`notes` gains a sentence for each column with categories that training never met."""
        if self.names and self.numeric and not self.categorical and plain_names(x) == self.names:
            x = array if (array := x.to_numpy()).dtype.kind in "iuf" else x
        x = as_input(x)
        if isinstance(x, Table) and self.vectorizer:
            return self.vectorizer.encode_table(x)
        if isinstance(x, DictionaryTable):
            x = self._select_keys(x)
        if isinstance(x, Table) and self.names:
            return self._of_table(x, [_found(x, name) for name in self.names], notes)
        if (width := len(x.fields) if isinstance(x, Table) else x.shape[1]) != self.width:
            raise InputError(f"X has {width} features, but {reader} is expecting {self.width} features as input")
        if self.n_sparse:
            from scipy.sparse import csr_array

            return sparse_rows(x if is_sparse(x) else csr_array(Encoder(None, (None,) * width).encode(x).numbers))
        if is_sparse(x):
            check_size("x", x.shape[0] * width, "sparse numbers other than 0 and 1", "give `x != 0`")
            x = x.toarray()
        if isinstance(x, np.ndarray) and x.dtype.kind in "biuf" and not self.categorical:
            return self._finite(dense_rows(numbers=x), None)
        if isinstance(x, np.ndarray) and x.dtype.kind in "iuf" and self._lookup is not None:
            numbers, codes = np.empty((len(x), len(self.numeric))), np.empty((len(x), len(self.categorical)), np.int32)
            parts = plain(x, np.float64), *self._lookup, numbers, codes
            run_in_order(lambda span: _look_up(*span, *parts), spans(len(x), 8192), bool)
            return self._finite(trusted_rows(codes, self.layout.offsets, numbers), None)
        table = x if isinstance(x, Table) else as_table(x, [self.name(c) for c in range(width)])
        return self._of_table(table, list(table.fields), notes)

    def _select_keys(self, table: DictionaryTable) -> DictionaryTable:
        if not self.names and (len(table.fields) != self.width or table.density < 1):
            raise InputError(f"x: the model has no column names, so each dictionary must have all {self.width} keys")
        names = self.names or tuple(table.fields)
        check_size("x", table.row_count * len(names), "a column for each key", "give fewer rows at a time")
        return table.select_keys(names, ignore_case=not self.has_optional_keys)

    @cached_property
    def _books(self) -> list[CodeBook]:
        return [CodeBook(own) for own in self.categories if own is not None]

    @cached_property
    def _lookup(self) -> tuple[np.ndarray, np.ndarray] | None:
        """If all categories are small whole numbers: the order of the columns, and the code of each such number."""
        table = np.full((len(self.categorical), SMALL), UNSEEN, np.int32)
        for codes, c in zip(table, self.categorical, strict=True):
            names: Any = list(self.categories[c] or ())
            if not all(type(name) is int and 0 <= name < SMALL for name in names):
                return None
            codes[names] = range(len(names))
        return np.array(self.numeric + self.categorical, np.uint64), table

    def _of_table(self, table: Table, names: list[str], notes: list[str] | None) -> Rows:
        numbers = np.empty((table.row_count, len(self.numeric)), order="F")
        codes = np.empty((table.row_count, len(self.categorical)), np.int32, order="F")
        for place, c in enumerate(self.numeric):
            values = table.fields[names[c]].values
            numbers[:, place] = numbers_of(values, table, names[c]) if isinstance(values, Symbols) else values
        for place, (c, book) in enumerate(zip(self.categorical, self._books, strict=True)):
            symbols = table.fields[names[c]].labels
            known = self.categories[c] or ()
            found = [
                GAP if name in NO_SYMBOL and name not in known else book.get(name, UNSEEN) for name in symbols.names
            ]
            codes[:, place] = np.array([*found, GAP], np.int32)[symbols.codes]
            if UNSEEN in found:
                is_unseen = codes[:, place] == UNSEEN
                unseen = [symbols.names[code] for code in np.unique(symbols.codes[is_unseen])]
                if codes[:, place].max() < 0 and not isinstance(table, DictionaryTable):
                    _refuse_other_kind(table, names[c], int(is_unseen.argmax()), unseen, known)
                if notes is not None and unseen:
                    count = f"{is_unseen.sum():,} of {table.row_count:,} rows"
                    notes.append(f"In {count}, {names[c]} has a category not met in training: {listing(unseen, 3)}.")
        return self._finite(dense_rows(codes, self.layout.sizes, numbers), table)

    def _finite(self, rows: Rows, table: Table | None) -> Rows:
        if np.isinf(rows.numbers).any():
            row, place = np.argwhere(np.isinf(rows.numbers))[0].tolist()
            problem = f"got {rows.numbers[row, place]}; give a finite number, or leave a gap"
            raise RowError(row, problem, table.place(row) if table else None, self.name(self.numeric[place]))
        return rows


def learn_encoding(
    x: Any, categorical: Any = None, *, learner: Learner = "svm", needs_columns: bool = False
) -> tuple[Encoder, Rows]:
    """Text is categories, and so are the numbers in the columns `categorical`, which may be True for all.

    The learner "rules" asks only whether a sparse feature is set, so a matrix of other amounts becomes plain numbers.
    With `needs_columns`, dictionaries become a column for each key however sparse they are.
    """
    x, is_given = as_input(x), categorical is not None and categorical is not False and np.size(categorical) > 0
    if is_sparse(x):
        if is_given:
            raise InputError("categorical: a sparse matrix has no categories; leave it out")
        rows = sparse_rows(x)
        if learner != "rules" or (rows.amounts == 1).all():
            return Encoder(None, (), rows.n_sparse), rows
    names = tuple(x.fields) if isinstance(x, Table) else None
    if names == ():
        raise InputError("x: has no columns or keys; expected at least one")
    width = len(names) if names else x.shape[1]
    listed = np.ravel(np.array(categorical, object)) if is_given and categorical is not True else ()
    forced = {_position(column, names or (), width, "categorical") for column in listed}
    forced.update(range(width) if categorical is True else ())
    has_absent_keys = isinstance(x, DictionaryTable) and x.density < 1
    if names and has_absent_keys and width > MAX_DENSE_KEYS and x.density < MIN_DENSITY and not needs_columns:
        encoder = Encoder.from_vectorizer(learn_vectorizer(x, {names[c] for c in forced}, learner))
        return encoder, encoder.encode(x)
    if has_absent_keys:
        check_size("x", x.row_count * width, "a column for each key")
    if not names and not forced and x.dtype.kind in "biuf":
        encoder = Encoder(None, (None,) * width)
        return encoder, encoder.encode(x)
    table = x if names else as_table(x, [f"x{c}" for c in range(width)])
    fields = enumerate(table.fields.items())
    categories = tuple(categories_of(field, name, c in forced) for c, (name, field) in fields)
    encoder = Encoder(names, categories, has_optional_keys=has_absent_keys)
    return encoder, encoder.encode(x if encoder._lookup and x is not table and x.dtype.kind in "iuf" else table)


@kernel
def _look_up(
    first: int, last: int, x: np.ndarray, order: np.ndarray, table: np.ndarray, numbers: np.ndarray, codes: np.ndarray
) -> None:
    for r in range(np.uint64(first), np.uint64(last)):
        for c in range(numbers.shape[1]):
            numbers[r, c] = x[r, order[c]]
        for c, column in enumerate(order[numbers.shape[1] :]):
            value = x[r, column]
            whole = np.uint32(value if 0 <= value < SMALL else 0)
            codes[r, c] = table[c, whole] if whole == value else GAP if np.isnan(value) else UNSEEN


def find_column(table: Table, name: str) -> str | None:
    """Return `table.match(name)`, but with canonically equivalent names equal."""
    if name in table.fields:
        return name
    matches = group_by_case(table.fields).get(fold_case(name), [])
    matches = [match for match in matches if normalize_name(match) == normalize_name(name)] or matches
    return matches[0] if len(matches) == 1 else None


def _found(table: Table, name: str) -> str:
    if (found := find_column(table, name)) is None:
        raise InputError(
            f"{table.source}: has no column {name!r}, which the model reads; it has {listing(table.fields)}"
        )
    return found


def _position(column: Hashable, names: Sequence[str], width: int, argument: str) -> int:
    matches = [c for c, name in enumerate(names) if name == str(column)]  # a frame may name its columns by numbers
    if not matches and isinstance(column, int | np.integer) and not isinstance(column, bool) and 0 <= column < width:
        return int(column)
    matches = matches or [c for c, name in enumerate(names) if fold_case(name) == fold_case(str(column))]
    if len(matches) != 1:
        wanted = f"one of {listing(names)}" if names else f"a position below {width}"
        raise InputError(f"{argument}: there is no column {brief(column)}; give {wanted}")
    return matches[0]


def _refuse_other_kind(table: Table, column: str, row: int, unseen: list[Hashable], known: Names) -> None:
    """A column in which no category is known is a mistake if it was words and is now numbers, or the reverse."""
    old, new = ({isinstance(folded(name), str) for name in names} for names in (known, unseen))
    if old and new and not old & new:
        problem = f"got {listing(unseen, 3)}, but in training the categories were {listing(known, 5)}; spell them so"
        raise RowError(row, problem, table.place(row), column)
