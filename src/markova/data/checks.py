"""Turning the parameters that users give, as arrays or as mappings by name, into checked read-only arrays."""

import inspect
import math
import reprlib
from annotationlib import Format
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from markova.errors import InputError

Names = tuple[Hashable, ...]
SUM_TOLERANCE = 1e-5  # lets through single precision and tables printed to six places

brief = reprlib.repr


class Immutable:
    """Attributes are set once, through `vars(self)`, so that what is derived from them can be cached."""

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a {type(self).__name__} cannot be changed; make a new one with another {name}")


def get_signature(function: Callable[..., Any]) -> inspect.Signature:
    """Return the signature without evaluating annotations, which may name types imported only for type checkers."""
    return inspect.signature(function, annotation_format=Format.STRING)


def listing(names: Iterable[Hashable], most: int = 12) -> str:
    """Names for a message."""
    names = list(names)
    return ", ".join(map(brief, names[:most])) + (f" and {len(names) - most} more" if len(names) > most else "")


def whole_number(argument: str, value: Any, least: int) -> int:
    if not (type(value) is int or isinstance(value, np.integer)) or int(value) < least:
        raise InputError(f"{argument}: got {brief(value)}; give a whole number from {least} up")
    return int(value)


def from_zero(argument: str, number: Any) -> float:
    if not (hasattr(number, "__float__") and 0 <= number < math.inf):
        raise InputError(f"{argument}: got {brief(number)}; give a number from 0 up")
    return float(number)


def log_ratio(argument: str, ratio: Any) -> float:
    if not (hasattr(ratio, "__float__") and ratio >= 1):
        raise InputError(f"{argument}: got {brief(ratio)}; give a ratio of weights from 1 up, such as 1000")
    return math.log(ratio)


def distinct_names(argument: str, given: Any, count: int | None = None) -> Names:
    """A tuple of plain Python names, one for each of `count` things."""
    try:
        names = tuple(name.item() if isinstance(name, np.generic) else name for name in given)
        is_distinct = len(set(names)) == len(names)
    except TypeError:
        raise InputError(f"{argument}: got {brief(given)}; give a list of names") from None
    if not is_distinct:
        repeated = [name for name, times in Counter(names).items() if times > 1]
        raise InputError(f"{argument}: {listing(repeated)} appears more than once; give distinct names")
    if count is not None and len(names) != count:
        raise InputError(f"{argument}: got {len(names)} names for {count} {argument}")
    return names


def _as_mapping(given: Any) -> Mapping | None:
    """A mapping as it is, and a pandas series or frame whose rows have names as one."""
    if type(given) is np.ndarray:
        return None
    if hasattr(given, "to_dict") and all(isinstance(name, str) for name in getattr(given, "index", [0])):
        return given.to_dict("index") if hasattr(given, "columns") else given.to_dict()
    return given if isinstance(given, Mapping) else None


def in_order(argument: str, given: Any, names: Names | None, default: Any = None) -> Any:
    """The values of a mapping in the order of `names`; anything else as it is. `default` fills gaps."""
    if names is None or (mapping := _as_mapping(given)) is None:
        return given
    given = mapping
    if unknown := given.keys() - set(names):
        raise InputError(f"{argument}: {listing(sorted(unknown, key=str))} is not among {listing(names)}")
    if default is None and (absent := [name for name in names if name not in given]):
        raise InputError(f"{argument}: nothing is given for {listing(absent)}")
    return [given.get(name, default) for name in names]


def table_in_order(argument: str, given: Any, rows: Names | None, columns: Names | None) -> Any:
    """The same for a table, whose rows may be mappings too. An entry that is left out is zero."""
    table = in_order(argument, given, rows)
    if isinstance(table, list | tuple):
        labels = rows if rows and len(rows) == len(table) else range(len(table))
        return [in_order(f"{argument}, row {r!r}", row, columns, 0.0) for r, row in zip(labels, table, strict=True)]
    return table


def keys_of(given: Any) -> Names | None:
    return tuple(_as_mapping(given) or ()) or None


def finite_array(argument: str, given: Any, dimensions: Sequence[int], expected: str) -> np.ndarray:
    """A read-only copy in float64. `expected` describes the shape in words."""
    try:
        array = np.array(given, np.float64, order="C")
    except TypeError, ValueError, OverflowError:
        raise InputError(f"{argument}: got {brief(given)}; give numbers, {expected}") from None
    if array.ndim not in dimensions or not array.size:
        raise InputError(f"{argument}: got shape {array.shape}; give {expected}")
    if np.count_nonzero(is_finite := np.isfinite(array)) < array.size:
        refuse(argument, array, ~is_finite, "finite numbers")
    array.setflags(write=False)
    return array


def by_state(array: np.ndarray, n_axes: int) -> np.ndarray:
    """With axes added at the end, so that its first one broadcasts over the states."""
    return array.reshape(array.shape + (1,) * (n_axes - array.ndim))


def refuse(argument: str, array: np.ndarray, bad: np.ndarray, wanted: str, rows: Names | None = None) -> None:
    """Raise an error about the first entry of `array` that is `bad`."""
    if np.count_nonzero(bad):
        index = tuple(int(i) for i in np.argwhere(bad)[0])
        place = f", {'row' if array.ndim > 1 else 'entry'} {rows[index[0]] if rows else index[0]!r}" if index else ""
        raise InputError(f"{argument}{place}: got {array[index]:g}; give {wanted}")


def check_sums(argument: str, sums: np.ndarray, rows: Names | None = None) -> None:
    bad = abs(sums - 1) > SUM_TOLERANCE
    if np.count_nonzero(bad):
        row = int(bad.argmax())
        place = f", row {rows[row] if rows else row!r}" if sums.ndim else ""
        raise InputError(f"{argument}{place}: the probabilities sum to {sums.flat[row]:.9g}; they must sum to 1")


def check_distributions(argument: str, array: np.ndarray, rows: Names | None = None) -> None:
    """The last axis holds probabilities that sum to one."""
    refuse(argument, array, array < 0, "probabilities from 0 to 1", rows)
    check_sums(argument, array.sum(-1), rows if array.ndim > 1 else None)
