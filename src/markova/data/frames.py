"""Data frames and series of pandas and polars as tables."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from numbers import Number
from typing import Any

import numpy as np

from markova.data.cells import SAMPLE_SIZE, Batch, Cells
from markova.data.columns import Column, Symbols
from markova.data.spelling import NO_NUMBER, NUMBER, are_dates, are_numbers
from markova.data.sql import connect, create_cells, text_list
from markova.data.table import Field, Table, distinct_names
from markova.errors import InputError, RowError


def is_frame(x: object) -> bool:
    """Whether `x` is a data frame or a series. Imports nothing."""
    return any(
        kind.__name__ in ("DataFrame", "Series") and kind.__module__.partition(".")[0] in ("pandas", "polars")
        for kind in type(x).__mro__
    )


def plain_names(x: Any) -> tuple[str, ...] | None:
    """Those of a pandas frame that has rows and whose columns have distinct names in text."""
    if type(x) is np.ndarray or not hasattr(x, "iloc") or x.ndim != 2 or not x.size:
        return None
    names = tuple(x.columns.tolist())
    return names if set(map(type, names)) == {str} and len(set(names) - {""}) == len(names) else None


def table_from_frame(frame: Any, *, with_index: bool = True) -> Table:
    """A table that shares the memory of plain numeric columns. A pandas index of dates is its first column."""
    if names := plain_names(frame):
        loads = {name: partial(frame.__getitem__, name) for name in names}
    else:
        loads = _columns(frame)
    if with_index and hasattr(frame, "iloc") and (index := frame.index).inferred_type in ("datetime64", "period"):
        dates = index.to_timestamp() if index.inferred_type == "period" else index
        loads = {distinct_names([*loads, str(index.name or "index")])[-1]: dates.to_series, **loads}
    return Table("x", {name: FrameField(load, name) for name, load in loads.items()}, len(frame), _place)


def _columns(frame: Any) -> dict[str, Any]:
    """By name, a function that gives each column as its own library holds it."""
    import narwhals as nw

    try:
        wrapped = nw.from_native(frame, eager_only=True, allow_series=True)
    except nw.exceptions.DuplicateError:
        raise InputError("x: two columns have the same name; rename one") from None
    if 0 in wrapped.shape:
        raise InputError(f"x: is empty, with shape {wrapped.shape}")
    columns = [wrapped] if isinstance(wrapped, nw.Series) else list(wrapped.iter_columns())
    names = distinct_names("value" if column.name in (None, "") else str(column.name) for column in columns)
    return {name: column.to_native for name, column in zip(names, columns, strict=True)}


def _place(row: int) -> str:
    return f"x, row {row}"


class FrameField(Field):
    """A series. Its type is trusted, but text may hold dates, or numbers with decimals, gaps or a stray word.

    The usual types of pandas are read without narwhals, whose cost for each column would be most of a prediction's.
    """

    def __init__(self, load: Callable[[], Any], name: str) -> None:
        self._load, self._name = load, name

    @cached_property
    def values(self) -> Column:
        if self._kind == "numbers":
            numbers = (self._native if isinstance(self._native.dtype, np.dtype) else self._series).to_numpy()
            return numbers if numbers.dtype in (np.float64, np.int64) else numbers.astype(np.float64)
        symbols = self.labels
        if self._kind == "categories":
            return symbols
        if all(isinstance(name, Number) and not isinstance(name, bool | complex) for name in symbols.names):
            return np.array([*symbols.names, np.nan], np.float64)[symbols.codes]
        has_numbers = any(NUMBER.fullmatch(str(name).strip()) for name in symbols.names[:SAMPLE_SIZE])
        return self._spelled(symbols) if has_numbers and are_numbers(self._sample) and not self.dates else symbols

    @cached_property
    def labels(self) -> Symbols:
        if self._kind == "numbers":
            return super().labels
        return self._factorize_symbols()

    @property
    def source_values(self) -> Column:
        if self._kind != "numbers":
            is_numeric = self._kind == "other" and {type(name) for name in self.labels.names} == {float}
            return self.values if is_numeric else self.labels
        if isinstance(self._native.dtype, np.dtype):
            return self._native.to_numpy() if self._native.dtype.kind in "iu" else self.values
        values = np.asarray(self.values)
        is_rounded = values.dtype.kind == "f" and self._series.dtype.is_integer() and (np.abs(values) >= 2**53).any()
        return self._factorize_symbols() if is_rounded or self._series.dtype.is_decimal() else values

    def _factorize_symbols(self) -> Symbols:
        try:
            codes, names = self._factorized()
        except TypeError:
            raise InputError(f"x: column {self._name!r} holds lists or the like; give numbers or symbols") from None
        order = sorted(range(len(names)), key=lambda code: str(names[code]))
        ranks = np.full(len(names) + 1, -1, np.int32)
        ranks[order] = range(len(names))
        return Symbols(ranks.take(codes), tuple(names[code] for code in order))

    @cached_property
    def dates(self) -> tuple[np.ndarray, ...]:
        if self._series.dtype.base_type().__name__ in ("Date", "Datetime"):
            return (np.asarray(self._series.dt.timestamp("us").to_numpy(), np.float64),)
        if self._kind == "numbers" or not are_dates(self._sample):
            return ()
        codes = self.labels.codes
        database = create_cells(connect(), f"SELECT unnest({text_list(self.labels.names)}) AS c0")
        batch = Batch(database, {"c0": "VARCHAR"})
        names = Cells(batch, "c0", self._name, lambda code: _place(int(np.argmax(codes == code))))
        return tuple(np.append(times, np.nan)[codes] for times in names.dates)

    def _spelled(self, symbols: Symbols) -> Column:
        """Text that spells numbers. Whole ones without a mark for a gap stay symbols, as `astype(str)` intends."""
        texts = ["nan" if (text := str(name).strip()).lower() in NO_NUMBER else text for name in symbols.names]
        for code, text in enumerate(texts):
            if text != "nan" and not NUMBER.fullmatch(text):
                word = str(symbols.names[code])
                problem = f"{word!r} in column {self._name!r} is not a number; correct it, or make it categorical"
                raise RowError(int(np.argmax(symbols.codes == code)), problem)
        if not all(text.lstrip("+-").isdigit() for text in texts):
            with suppress(ValueError):  # as for 5% or 1,5
                return np.array([*map(float, texts), np.nan])[symbols.codes]
        return symbols

    def _factorized(self) -> tuple[np.ndarray, list[Any]]:
        """Each row's place among the distinct values, or -1, and those values in any order."""
        if hasattr(self._native, "iloc"):
            codes, distinct = self._native.array.factorize()
            return codes, [name.item() if isinstance(name, np.generic) else name for name in distinct.tolist()]
        import narwhals as nw

        present = self._series.drop_nulls()
        names, codes = present.unique().to_list(), np.full(len(self._series), -1, np.int32)
        if dict.fromkeys(names):  # which lists cannot be keys of
            known = present.replace_strict(names, range(len(names)), return_dtype=nw.Int32)
            codes[~self._series.is_null().to_numpy()] = known.to_numpy()
        return codes, names

    @cached_property
    def _native(self) -> Any:
        return self._load()

    @cached_property
    def _series(self) -> Any:
        import narwhals as nw

        return nw.from_native(self._native, series_only=True)

    @cached_property
    def _kind(self) -> str:
        dtype = self._native.dtype
        if isinstance(dtype, np.dtype):
            return "numbers" if dtype.kind in "iuf" else "other"
        name = getattr(dtype, "name", None)
        if name in ("str", "string"):
            return "other"
        if name == "category" or self._series.dtype.base_type().__name__ in ("Categorical", "Enum"):
            return "categories"
        return "numbers" if self._series.dtype.is_numeric() else "other"

    @cached_property
    def _sample(self) -> list[str]:
        codes = self.labels.codes
        cells = (
            str(cell).strip() for cell in map(self.labels.names.__getitem__, codes[codes >= 0][:SAMPLE_SIZE].tolist())
        )
        return [cell for cell in cells if cell.lower() not in NO_NUMBER]
