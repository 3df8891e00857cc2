"""The one form in which every learner sees its input: numbers and category codes, or sparse features.

An *item* is a category of some column, or a sparse feature. Column c's code v is item `offsets[c] + v`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from markova.engine.compiling import inline, kernel
from markova.errors import InputError

GAP, UNSEEN = -1, -2  # codes of a missing value, and of a category that training never met
MOST_CELLS = 250_000_000  # of any one table that a learner makes
ROUNDING = 4e-16  # of a column's mean: one that deviates by no more varies only in its last bits, and is a constant
TASK_ROWS = 16_384  # rows in one kernel call: short enough for Ctrl-C, long enough to be worth a thread


@dataclass(frozen=True)
class Layout:
    """How many columns of numbers there are, how many categories in each other column, and how many sparse features."""

    n_numbers: int = 0
    sizes: tuple[int, ...] = ()
    n_sparse: int = 0

    @cached_property
    def offsets(self) -> np.ndarray:
        return np.cumsum([0, *self.sizes], dtype=np.int64)

    @property
    def n_items(self) -> int:
        return sum(self.sizes) + self.n_sparse


class Rows(NamedTuple):
    """Make them with `dense_rows` or `sparse_rows`, which check what the kernels rely on."""

    numbers: np.ndarray
    """(rows, columns) float64, with NaN for a gap."""
    codes: np.ndarray
    """(rows, columns) int32, or GAP, or UNSEEN."""
    offsets: np.ndarray
    starts: np.ndarray
    """Row r holds `features[starts[r]:starts[r + 1]]`, in rising order, in those `amounts`."""
    features: np.ndarray
    amounts: np.ndarray
    n_sparse: int

    @property
    def n_rows(self) -> int:
        return len(self.codes)

    @property
    def layout(self) -> Layout:
        bounds = self.offsets.tolist()
        return Layout(self.numbers.shape[1], tuple(map(int.__sub__, bounds[1:], bounds)), self.n_sparse)

    def take(self, which: np.ndarray) -> Rows:
        if self.n_sparse:
            return sparse_rows(self.matrix()[which], allow_nan=True)
        return self._replace(numbers=self.numbers[which], codes=self.codes[which], starts=_no_starts(len(which)))

    def filled(self, values: np.ndarray) -> Rows:
        """With each column's value in place of the gaps among its numbers."""
        gaps = np.isnan(self.numbers)
        return self._replace(numbers=np.where(gaps, values, self.numbers)) if gaps.any() else self

    def matrix(self) -> Any:
        """The sparse features as SciPy holds them."""
        from scipy.sparse import csr_array

        return csr_array((self.amounts, self.features, self.starts), (self.n_rows, self.n_sparse))


class Row(NamedTuple):
    codes: np.ndarray
    numbers: np.ndarray
    features: np.ndarray


def plain(array: Any, dtype: Any) -> np.ndarray:
    """Contiguous and writeable, since Numba would compile each kernel again for any other kind of array."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.writeable else array.copy()


def _no_starts(n_rows: int) -> np.ndarray:
    return np.zeros(n_rows + 1, np.int64)


def dense_rows(codes: Any = None, sizes: Sequence[int] = (), numbers: Any = None) -> Rows:
    """Rows of category codes, each below its column's size or negative for none, and of numbers."""
    n_rows = len(numbers if codes is None else codes)
    codes = plain(np.empty((n_rows, 0)) if codes is None else codes, np.int32)
    numbers = plain(np.empty((n_rows, 0)) if numbers is None else numbers, np.float64)
    if codes.shape != (n_rows, len(sizes)) or numbers.ndim != 2 or len(numbers) != n_rows:
        raise InputError(f"codes: got shape {codes.shape}; give a row for each row of numbers, a column for each size")
    offsets = np.array([0, *sizes], np.int64).cumsum()
    if codes.size and not _are_in_range(codes, offsets):
        raise InputError("codes: one is out of range; give -1 or a code below its column's size")
    return trusted_rows(codes, offsets, numbers)


def trusted_rows(codes: np.ndarray, offsets: np.ndarray, numbers: np.ndarray) -> Rows:
    """For a caller that has itself made plain arrays with every code in range."""
    return Rows(numbers, codes, offsets, _no_starts(len(codes)), np.empty(0, np.int32), np.empty(0), 0)


def sparse_rows(matrix: Any, allow_nan: bool = False) -> Rows:
    """Rows from any SciPy sparse matrix. With `allow_nan`, NaN is a missing value, which only naive Bayes accepts."""
    matrix = matrix.tocsr()
    if not matrix.has_canonical_format or not matrix.data.all():
        matrix = matrix.astype(np.float64)  # a copy
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    if np.isinf(matrix.data).any() if allow_nan else not np.isfinite(matrix.data).all():
        raise InputError("x: a sparse matrix holds NaN or inf; give finite numbers")
    n_rows, width = matrix.shape
    check_size("x", width, "sparse features")
    parts = plain(matrix.indptr, np.int64), plain(matrix.indices, np.int32), plain(matrix.data, np.float64)
    return Rows(np.empty((n_rows, 0)), np.empty((n_rows, 0), np.int32), np.zeros(1, np.int64), *parts, int(width))


def check_size(argument: str, cells: int, what: str, advice: str = "give fewer") -> None:
    if cells > MOST_CELLS:
        raise InputError(f"{argument}: {what} would need {cells:,} cells, and the limit is {MOST_CELLS:,}; {advice}")


def check_squares(squares: np.ndarray, numbers: np.ndarray) -> None:
    """Each column's sum of squares must not have overflowed, nor have vanished for its smallness alone."""
    sizes = np.fmax.reduce(abs(numbers[:, squares < 1e-300]), initial=0)
    if (is_large := not np.isfinite(squares).all()) or ((sizes > 0) & (sizes < 1e-140)).any():
        raise InputError(f"x: holds numbers too {'large' if is_large else 'small'} to square; rescale them")


def checked_labels(labels: Any, n_rows: int, n_classes: int, argument: str = "labels") -> np.ndarray:
    labels = plain(labels, np.int32)
    if labels.shape != (n_rows,) or not n_rows or labels.min() < 0 or labels.max() >= n_classes:
        raise InputError(f"{argument}: give a class from 0 to {n_classes - 1} for each of one or more rows")
    return labels


def check_layout(rows: Rows, layout: Layout) -> None:
    if rows.layout != layout:
        raise InputError(f"rows: got {rows.layout}; the model reads {layout}")


def spans(n_rows: int, length: int = TASK_ROWS) -> list[tuple[int, int]]:
    return [(first, min(first + length, n_rows)) for first in range(0, n_rows, length)]


@kernel
def _are_in_range(codes: np.ndarray, offsets: np.ndarray) -> bool:
    are_sound = True
    for r in range(len(codes)):
        for c in range(codes.shape[1]):
            are_sound &= (codes[r, c] >= UNSEEN) & (codes[r, c] < offsets[c + 1] - offsets[c])
    return are_sound


@inline
def row_of(rows: Rows, r: int) -> Row:
    return Row(rows.codes[r], rows.numbers[r], rows.features[rows.starts[r] : rows.starts[r + 1]])


@inline
def n_places(row: Row) -> int:
    return len(row.codes) + len(row.features)


@inline
def item_at(row: Row, offsets: np.ndarray, place: int) -> int:
    """The item in one of the row's `n_places`, or -1."""
    if place >= len(row.codes):
        return row.features[place - len(row.codes)]
    return offsets[place] + row.codes[place] if row.codes[place] >= 0 else -1
