"""Between names and their codes, for symbols and for states. The code of a missing value is -1."""

import re
import unicodedata
from collections.abc import Collection, Hashable, Mapping, Sequence

import numpy as np

from markova.data.checks import Names, listing
from markova.data.columns import Column, Symbols
from markova.data.observations import code_type
from markova.errors import InputError, RowError

CHUNK = 2**20  # rows sorted at a time, which bounds the memory
_UNKNOWN = -2


class ModelSymbols(frozenset[Hashable]):
    """All the symbols of a model. A reader keeps a cell that equals one as it is, even " ", "" or "NA"."""

    by_column: Mapping[str, Names]
    """The alphabet of each column that the model names, by its name in lower case."""


def collect_symbols(alphabets: Mapping[int, Names], columns: Sequence[str] | None) -> ModelSymbols | None:
    """`alphabets` and `columns` are those of a model. Return None if it has no symbols."""
    symbols = ModelSymbols(symbol for names in alphabets.values() for symbol in names)
    symbols.by_column = {name.strip().casefold(): alphabets.get(d, ()) for d, name in enumerate(columns or ())}
    return symbols or None


def get_column_symbols(symbols: Collection[Hashable], column: str) -> Collection[Hashable]:
    """Return the alphabet of `column`, or all `symbols` if the model does not name that column."""
    return symbols.by_column.get(column.strip().casefold(), symbols) if isinstance(symbols, ModelSymbols) else symbols


def find_text_columns(alphabets: Mapping[int, Names]) -> list[int]:
    """Return the indices of the columns whose symbols would not survive being read as floats."""
    return [
        index
        for index, symbols in alphabets.items()
        if any(isinstance(symbol, str) or (isinstance(symbol, int) and abs(symbol) >= 2**53) for symbol in symbols)
    ]


def _plain(number: float) -> Hashable:
    return int(number) if isinstance(number, float) and number.is_integer() else number


def _natural_order(name: Hashable) -> tuple[float, str]:
    """Numbers by value, even as text, and then words."""
    if isinstance(name, int | float) or (isinstance(name, str) and name.isdecimal()):
        return float(name), str(name)
    return np.inf, str(name)


def alphabet(column: Column, argument: str = "x") -> Names:
    """The distinct values of a column, in sorted order."""
    if isinstance(column, Symbols):
        present = np.zeros(len(column.names) + 1, bool)
        present.put(column.codes, True)
        names = [name for name, is_present in zip(column.names, present, strict=False) if is_present]
        names.sort(key=_natural_order)
    else:
        parts = [np.unique(column[first : first + CHUNK]) for first in range(0, len(column), CHUNK)]
        names = [_plain(number) for number in np.unique(np.concatenate(parts)).tolist() if number == number]
    if not names:
        raise InputError(f"{argument}: every value is missing; give at least one")
    return tuple(names)


def coded(column: Column) -> tuple[Names, np.ndarray]:
    """The column's `alphabet`, and the column as codes into it."""
    if isinstance(column, Symbols):
        names = alphabet(column)
        book = dict(zip(names, range(len(names)), strict=True))
        return names, np.array([*(book.get(name, -1) for name in column.names), -1]).take(column.codes)
    if column.dtype.kind != "i":
        names = alphabet(column)
        return names, recoded(column, code_book(names), names, "symbols")
    candidates, places = _indexed(column)
    is_used = np.bincount(places) > 0
    names = tuple(candidates[is_used].tolist())
    return names, places if len(names) == len(candidates) else (is_used.cumsum() - 1)[places]


def _alias(name: Hashable) -> Hashable:
    """The number that text spells, unless it is a code such as 007; or else the text with its accents composed."""
    if not isinstance(name, str):
        return name
    return float(name) if re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?", name) else unicodedata.normalize("NFC", name)


def code_book(names: Names) -> dict[Hashable, int]:
    """Each name's code. Files cannot tell 7 from "7" or "7.0", or True from "True", so each finds the other."""
    book = {alias: code for code, name in enumerate(names) for alias in (str(name), _alias(name))}
    return book | {name: code for code, name in enumerate(names)}


def code_of(name: Hashable, book: Mapping[Hashable, int], default: int) -> int:
    return book[name] if name in book else book.get(_alias(name), default)


def recoded(
    column: Column, book: Mapping[Hashable, int], names: Names, kind: str, *, is_unknown_missing: bool = False
) -> np.ndarray:
    """A column as codes from `book`. `kind` says what the `names` are, should a value not be among them."""
    dtype = code_type(len(names) + 1)
    unknown_code = -1 if is_unknown_missing else _UNKNOWN
    if isinstance(column, Symbols):
        found = [code_of(name, book, unknown_code) for name in column.names]
        codes = np.array([*found, -1], dtype)[column.codes]
    else:
        codes = np.empty(len(column), dtype)
        for first in range(0, len(column), CHUNK):
            candidates, places = _indexed(column[first : first + CHUNK])
            found = [book.get(number, unknown_code) if number == number else -1 for number in candidates.tolist()]
            codes[first : first + CHUNK] = np.array(found, dtype).take(places)
    row = int(codes.argmin())
    if codes[row] == _UNKNOWN:
        value = column.names[column.codes[row]] if isinstance(column, Symbols) else _plain(column[row].item())
        raise RowError(row, f"{value!r} is not one of the model's {kind}, which are {listing(names)}")
    return codes


def _indexed(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sorted values that include all of `numbers`, and each one's place among them. A short range needs no sorting."""
    if numbers.dtype.kind == "i":
        low, high = int(numbers.min()), int(numbers.max())
        if high - low < min(len(numbers), 2**16):
            return np.arange(low, high + 1), np.subtract(numbers, low, dtype=np.intp)
    distinct = np.unique(numbers)
    return distinct, distinct.searchsorted(numbers)


def names_array(names: Names) -> np.ndarray:
    """An array to index with codes: of whole numbers if the names are, and else of the names themselves."""
    are_numbers = all(type(name) is int and abs(name) < 2**63 for name in names)
    return np.fromiter(names, np.int64 if are_numbers else object, len(names))
