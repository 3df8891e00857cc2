"""What users pass as `x`, in the one form that models read."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import count, repeat
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from markova.data.checks import brief
from markova.data.columns import Column, Symbols
from markova.errors import InputError, RowError

if TYPE_CHECKING:
    from markova.data.series import Series

Data = np.ndarray | Sequence[Column]
"""A (T, D) array of numbers, or D columns of which some may be symbols."""
_PLAIN = np.ndarray, str, list, tuple


class Observations(NamedTuple):
    data: Data
    offsets: np.ndarray  # sequence n is rows offsets[n] to offsets[n + 1]
    series: Series | None = None  # the table that the rows came from, if any

    def located(self, error: RowError) -> RowError:
        """The error with its row named as the source names it."""
        if self.series is None:
            return error
        row = error.row if self.series.rows is None else int(self.series.rows[error.row])
        column = list(self.series.columns)[error.column] if isinstance(error.column, int) else error.column
        return type(error)(row, error.problem, self.series.place(error.row), column)

    def in_source_order(self, result: np.ndarray) -> np.ndarray:
        """Undo the grouping and sorting of a table's rows."""
        if self.series is None or self.series.rows is None:
            return result
        restored = np.empty_like(result)
        restored[self.series.rows] = result
        return restored


def is_dask_frame(x: Any) -> bool:
    return type(x).__module__.startswith("dask") and hasattr(type(x), "index")


def is_spread(x: Any, executor: Any) -> bool:
    """Whether the work is on parts that are kept outside this process's memory. It imports nothing."""
    return executor is not None or (not isinstance(x, _PLAIN) and (hasattr(type(x), "in_parts") or is_dask_frame(x)))


def observe(
    x: Any,
    lengths: Any = None,
    by: Any = None,
    columns: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    usual_by: str | None = None,
    text_columns: Collection[int] = (),
) -> Observations:
    """`columns` and `exclude` choose among the columns of a table, and mean nothing for other input.

    A table that has the column `usual_by` is split by it, unless `lengths` or `by` says otherwise.
    The chosen columns at the indices `text_columns` are read as symbols, even if their text spells numbers.
    """
    is_plain = isinstance(x, _PLAIN)
    series = None if is_plain else _series(x, by, columns, exclude, usual_by if lengths is None else None, text_columns)
    if series is None:
        if by is not None:
            raise InputError("by: needs x to be a data frame; for an array give lengths=")
        data = as_data("x", x)
    else:
        data = list(series.columns.values())
        if series.lengths is not None and lengths is not None:
            raise InputError("lengths: x is already split into sequences; give either lengths= or by=")
        if series.rows is not None and lengths is not None:
            raise InputError("lengths: the rows of x are not in date order; name the sequences with by= instead")
        lengths = series.lengths if lengths is None else lengths
    n_rows = len(data if isinstance(data, np.ndarray) else data[0])
    if not n_rows:
        raise InputError("x: is empty; give at least one observation")
    return Observations(data, _offsets(lengths, n_rows), series)


def _series(
    x: Any,
    by: Any,
    columns: Sequence[str] | None,
    exclude: Sequence[str],
    usual_by: str | None,
    text_columns: Collection[int],
) -> Series | None:
    from markova.data.frames import is_frame, table_from_frame
    from markova.data.series import Series, select
    from markova.data.table import Table

    if isinstance(x, Series):
        return x
    if is_spread(x, None):
        raise InputError("x: data in parts can be fitted, scored, decoded, filtered and smoothed; for more, load it")
    if not (isinstance(x, Table) or is_frame(x)):
        return None
    table = x if isinstance(x, Table) else table_from_frame(x)
    is_one_column = not isinstance(x, Table) and len(x.shape) == 1  # whatever its name
    by = table.match(usual_by) if by is None else by
    return select(table, None if is_one_column else columns, by, exclude, text_columns=text_columns)


def _offsets(lengths: Any, n_rows: int) -> np.ndarray:
    if lengths is None:
        return np.array((0, n_rows), np.int64)
    given = None
    with suppress(ValueError):  # lists within the list
        given = np.asarray(lengths)
    if given is None or given.ndim != 1 or not len(given) or given.dtype.kind not in "iuf":
        raise InputError(f"lengths: got {brief(lengths)}; give a list with the number of rows in each sequence")
    bad = (given < 1) | (given > n_rows)
    if given.dtype.kind == "f":
        bad |= given != np.floor(given)
    if bad.any():
        entry = int(bad.argmax())
        raise InputError(f"lengths, entry {entry}: got {given[entry]}; give a whole number from 1 to {n_rows}")
    offsets = np.zeros(len(given) + 1, np.int64)
    np.cumsum(given, dtype=np.int64, out=offsets[1:])
    if offsets[-1] != n_rows:
        raise InputError(f"lengths: they sum to {offsets[-1]}, but x has {n_rows} rows")
    return offsets


def as_data(argument: str, x: Any) -> Data:
    """A string is a sequence of characters. None and NaN are missing values."""
    if isinstance(x, str):
        return [_characters(x)]
    if type(x) is list and x and type(x[0]) is str:  # words, which NumPy would only pad to one width
        return [_column(argument, x)]
    if hasattr(x, "fill_value") and isinstance(x, np.ma.MaskedArray):
        x = np.where(np.ma.getmaskarray(x), np.nan if x.dtype.kind in "biuf" else None, x.data)  # type: ignore[arg-type]
    try:
        array = np.asarray(x)
    except ValueError:
        raise InputError(f"{argument}: its rows differ in length; join sequences end to end, with lengths=") from None
    if array.ndim != 1 and (array.ndim != 2 or not array.shape[1]):
        came = f"shape {array.shape}" if array.ndim else brief(x)
        raise InputError(f"{argument}: got {came}; give one row for each step, and many sequences with lengths=")
    if array.dtype.kind in "biuf":
        return array[:, None] if array.ndim == 1 else array
    if array.dtype.kind not in "OUT":
        raise InputError(f"{argument}: got values of type {array.dtype}; give real numbers or text")
    cells = np.asarray(x, object)  # from the original, since NumPy turns numbers among text into text
    return [_column(argument, column.tolist()) for column in (cells[None] if cells.ndim == 1 else cells.T)]


def _characters(text: str) -> Symbols:
    points = np.frombuffer(text.encode(), np.uint8) if text.isascii() else np.array([text]).view(np.uint32)
    present = np.zeros(int(points.max(initial=0)) + 1, bool)
    present[points] = True
    names = tuple(map(chr, np.flatnonzero(present).tolist()))
    return Symbols((present.cumsum() - 1).astype(code_type(len(names)))[points], names)


def _column(argument: str, cells: list[Any]) -> Column:
    seen: dict[Any, int] = defaultdict(count().__next__)  # numbered as they first appear, in one pass
    try:
        places = np.fromiter(map(seen.__getitem__, cells), np.intp, len(cells))
    except TypeError:
        raise InputError(f"{argument}: holds lists; join sequences end to end, with lengths=") from None
    names = tuple(cell for cell in seen if not _is_missing(cell))
    codes = {name: code for code, name in enumerate(names)}
    column = np.fromiter(map(codes.get, seen, repeat(-1)), code_type(len(names)), len(seen)).take(places)
    if all(isinstance(name, Real) for name in names):
        return np.array(
            [*(min(max(name, -1e308), 1e308) if isinstance(name, int) else name for name in names), np.nan], np.float64
        )[column]
    return Symbols(column, tuple(name.item() if isinstance(name, np.generic) else name for name in names))


def _is_missing(cell: Any) -> bool:
    return cell is None or type(cell).__name__ == "NAType" or cell != cell


def code_type(n_symbols: int) -> np.dtype:
    """The narrowest integers that hold a code for each symbol, and -1."""
    return np.min_scalar_type(-max(n_symbols, 1))


def columns_of(data: Data) -> Sequence[Column]:
    return list(data.T) if isinstance(data, np.ndarray) else data


def width_of(data: Data) -> int:
    return data.shape[1] if isinstance(data, np.ndarray) else len(data)
