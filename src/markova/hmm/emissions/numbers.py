"""Checking numeric observations at the speed of memory."""

import math
from typing import NamedTuple

import numpy as np

from markova.data.columns import Symbols
from markova.data.observations import Data, width_of
from markova.engine.blocks import flattened
from markova.engine.compiling import kernel
from markova.engine.threads import run_in_order
from markova.errors import InputError, RowError

LARGEST = 1e150  # so that a square is finite
LARGEST_COUNT = 1e12  # the log-probability of a count this large is good to two decimals
CHUNK = 2**18  # values checked in one task
BOOLEAN_VALUES = {"false": 0.0, "true": 1.0, "0": 0.0, "1": 1.0}


class Support(NamedTuple):
    """The values that a family can emit."""

    low: float
    high: float
    is_whole: bool
    in_words: str


FINITE = Support(-LARGEST, LARGEST, False, "a finite number within ±1e150")
ABOVE_ZERO = Support(1 / LARGEST, LARGEST, False, "a number above 0 (for zeros, a zero-inflated family)")
COUNTS = Support(0.0, LARGEST_COUNT, True, "a count: a whole number from 0 to 1e12")


def check_width(data: Data, width: int) -> None:
    if width_of(data) != width:
        raise InputError(f"x: has {width_of(data)} columns, but the model has {width}; give one row for each step")


def as_matrix(data: Data) -> np.ndarray:
    """(T, D) numbers, without a copy if there is one column."""
    if isinstance(data, np.ndarray):
        return data
    columns = [_numbers_only(column) if isinstance(column, Symbols) else column for column in data]
    return columns[0][:, None] if len(columns) == 1 else np.column_stack(columns)


def _numbers_only(column: Symbols) -> np.ndarray:
    is_text = np.array([*(not isinstance(name, int | float) for name in column.names), False])[column.codes]
    if is_text.any():
        row = int(is_text.argmax())
        raise RowError(row, f"got {column.names[column.codes[row]]!r}; this family needs a number or a missing value")
    return np.array([*(name if isinstance(name, int | float) else 0 for name in column.names), np.nan])[column.codes]


def convert_booleans(column: Symbols) -> np.ndarray | None:
    """Return true and false, in any case, as 1 and 0; or None if the column holds other symbols."""
    numbers = []
    for name in column.names:
        if (number := BOOLEAN_VALUES.get(str(name).strip().casefold())) is None:
            return None
        numbers.append(number)
    return np.array([*numbers, np.nan])[column.codes]


def checked(data: Data, support: Support) -> np.ndarray:
    """(T, D) numbers, of which each is missing or lies in the support."""
    values = as_matrix(data)
    if (place := first_outside(values, *support[:3])) is None:
        return values
    column = place[1] if values.shape[1] > 1 else None
    raise RowError(place[0], f"got {values[place]:g}; give {support.in_words}, or a missing value", column=column)


def drawn_counts(rates: np.ndarray, random: np.random.Generator) -> np.ndarray:
    if not (rates <= LARGEST_COUNT).all():
        raise InputError("the model's counts would pass 1e12, so they cannot be simulated")
    return random.poisson(rates)


def first_outside(values: np.ndarray, low: float, high: float, whole: bool) -> tuple[int, int] | None:
    """The row and column of the first value that is out of range, or is not whole when it should be."""
    if values.dtype.kind != "f":  # integers are compared as integers, which is faster
        low, high, whole = float(math.ceil(max(low, -(2.0**63)))), min(high, 2.0**63 - 1024), False
    if values.size <= CHUNK:
        return _search(values, low, high, whole, 0)
    rows, faults = max(CHUNK // values.shape[1], 1), list[tuple[int, int] | None]()
    run_in_order(
        lambda row: _search(values[row : row + rows], low, high, whole, row), range(0, len(values), rows), faults.append
    )
    return next(filter(None, faults), None)


def _search(values: np.ndarray, low: float, high: float, whole: bool, first_row: int) -> tuple[int, int] | None:
    flat = flattened(values)
    if not _any_outside(flat, low, high, whole):
        return None
    row, column = divmod(
        int(((flat < low) | (flat > high) | (whole & (flat > np.floor(flat)))).argmax()), values.shape[1]
    )
    return first_row + row, column


@kernel
def _any_outside(values: np.ndarray, low: float, high: float, whole: bool) -> bool:
    least, most, count = values.dtype.type(low), values.dtype.type(high), 0
    for n in range(len(values)):  # no early exit, so that the compiler vectorises it
        count += (values[n] < least) | (values[n] > most)
    if whole:
        for n in range(len(values)):
            count += values[n] > np.floor(values[n])
    return count > 0
