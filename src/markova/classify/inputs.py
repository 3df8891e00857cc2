"""What users pass as x and y, as a table, a matrix of numbers or a sparse matrix."""

import datetime
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from markova.data.cells import SAMPLE_SIZE
from markova.data.checks import Names, brief
from markova.data.columns import Column, Symbols
from markova.data.frames import is_frame, table_from_frame
from markova.data.spelling import NO_NUMBER, NO_SYMBOL, are_numbers
from markova.data.table import Field, Table
from markova.errors import InputError, RowError

DECIMAL = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")


class CellTypeError(RowError, TypeError):
    """A cell that is neither text nor a number."""


def is_sparse(x: Any) -> bool:
    return hasattr(x, "tocsr")


def as_input(x: Any) -> Any:
    """A table with names, an array of rows, or a sparse matrix. scikit-learn's checks fix some of the wording."""
    if isinstance(x, Table):
        return x
    is_sequence = isinstance(x, list | tuple) or (getattr(x, "ndim", None) == 1 and not is_sparse(x))
    if is_sequence and len(x) and all(isinstance(row, Mapping) for row in x):
        return DictionaryTable.from_rows(x)
    if type(x) is not np.ndarray and is_frame(x):
        return table_from_frame(x, with_index=False)
    array = x if is_sparse(x) else _array("x", x)
    if array.ndim == 0:
        raise InputError(
            f"x: got a {type(x).__name__}; give a data frame, an array or a list of rows. Reshape your data"
        )
    if array.ndim != 2:
        raise InputError(f"x: got shape {array.shape}; give rows of equal length. Reshape your data to (rows, columns)")
    if 0 in array.shape:
        kind = "sample" if array.shape[0] == 0 else "feature"
        raise InputError(f"x: has 0 {kind}(s) (shape={array.shape}) while a minimum of 1 is required.")
    if array.dtype.kind == "c":
        raise InputError("x: Complex data not supported; give real numbers")
    return array


def as_table(array: np.ndarray, names: Sequence[str]) -> Table:
    return _table(dict(zip(names, array.T, strict=True)), len(array))


def read_classes(y: Any, n_rows: int, table: Table | None = None, argument: str = "y") -> Symbols:
    """The class of each row, in sorted order of names. `table` is where the rows came from."""
    if y is None:
        raise InputError("y: training requires y to be passed, but the target y is None; give each row's class")
    if is_frame(y) and (len(y.shape) == 1 or y.shape[1] == 1) and len(y):
        is_plain = isinstance(getattr(y, "dtype", None), np.dtype) and y.dtype.kind != "O"
        y = y.to_numpy() if is_plain else next(iter(as_input(y).fields.values())).labels
    if not isinstance(y, Symbols):
        array = _array(argument, y)
        if array.ndim != 1 or array.dtype.kind == "c":
            raise InputError(f"{argument}: got {array.dtype} of shape {array.shape}; y should be a 1d array of classes")
        y = _symbols(array, argument)
    if len(y) != n_rows:
        raise InputError(f"{argument}: got {len(y)} classes for {n_rows} rows; give one for each")
    if (y := in_order(without(y, [""]), None, argument)).codes.min() < 0:
        row, problem = int(y.codes.argmin()), "the class is missing (empty, NA or NaN); fill it in or drop the row"
        raise RowError(row, problem, _place(argument, table, row))
    if odd := [name for name in y.names if isinstance(name, float) and not name.is_integer()]:
        wanted = "give classes as text or whole numbers"
        raise InputError(f"{argument}: Unknown label type: continuous, as in {odd[0]}; {wanted}")
    return y


def without(symbols: Symbols, marks: Collection[str]) -> Symbols:
    """With a gap in place of each of these names."""
    codes = [code for code, name in enumerate(symbols.names) if isinstance(name, str) and name in marks]
    return Symbols(np.where(np.isin(symbols.codes, codes), -1, symbols.codes), symbols.names) if codes else symbols


def in_order(symbols: Symbols, column: str | None, argument: str = "x") -> Symbols:
    """With only the names that occur: numbers by value, and then text. Canonically equivalent names are merged."""
    for code, name in enumerate(symbols.names):
        if not isinstance(name, str | int | float):
            problem = f"got {brief(name)}; the argument must be a string or a number"
            if isinstance(name, datetime.date | datetime.time | datetime.timedelta):
                problem = f"got the time {name}; turn it into numbers or text, such as its month, or leave it out"
            row = int((symbols.codes == code).argmax())
            raise CellTypeError(row, problem, _place(argument, None, row), column)
    names, is_present = symbols.names, np.zeros(len(symbols.names) + 1, bool)
    is_present[symbols.codes] = True
    present_codes, normalized = np.flatnonzero(is_present[:-1]).tolist(), list(map(normalize_name, names))
    first_codes = {normalized[code]: code for code in reversed(present_codes)}
    sort_keys: Any = names if column is None else normalized  # scikit-learn expects classes in the order of np.unique
    order = sorted(first_codes.values(), key=lambda code: (isinstance(names[code], str), sort_keys[code]))
    if order == list(range(len(names))):
        return symbols
    codes = np.full(len(names) + 1, -1, np.int32)
    codes[order] = np.arange(len(order))
    codes[present_codes] = codes[[first_codes[normalized[code]] for code in present_codes]]
    return Symbols(codes[symbols.codes], tuple(names[code] for code in order))


def categories_of(field: Field, column: str, is_forced: bool) -> Names | None:
    """What training takes for a column's categories, or None if it is numbers. `pandas.cut`'s intervals are text."""
    symbols = field.labels if is_forced else field.values
    if not isinstance(symbols, Symbols):
        return None
    names = tuple(str(name) if type(name).__name__ == "Interval" else name for name in symbols.names)
    return in_order(without(Symbols(symbols.codes, names), [""]), column).names  # Python has None, so "NA" is a word


def numbers_of(symbols: Symbols, table: Table | None, column: str) -> np.ndarray:
    """Text that has to be numbers."""
    values = np.full(len(symbols.names) + 1, np.nan)
    for code, name in enumerate(symbols.names):
        if isinstance(name, Real) or DECIMAL.fullmatch(str(name)):
            values[code] = float(name)  # type: ignore[arg-type]
        elif str(name).strip().lower() not in NO_NUMBER and (symbols.codes == code).any():
            row, kind = int((symbols.codes == code).argmax()), RowError if isinstance(name, str) else CellTypeError
            problem = f"got {brief(name)} in a column of numbers; the argument must be a string that spells a number"
            if isinstance(name, str):
                problem = f"got {brief(name)} in a column of numbers; correct it, or train with the column categorical"
            raise kind(row, problem, _place("x", table, row), column)
    return values[symbols.codes]


class CodeBook:
    """The code of each name. Files cannot tell 7 from "7.0" or "007", and people vary case, so those match too."""

    def __init__(self, names: Names) -> None:
        self._exact = {name: code for code, name in enumerate(names)}
        self._alike: dict[Hashable, int] | None = None

    @cached_property
    def _normalized(self) -> dict[Hashable, int]:
        return {normalize_name(name): code for name, code in reversed(self._exact.items())}

    def get(self, name: Hashable, default: int) -> int:
        if name in self._exact:
            return self._exact[name]
        if (code := self._normalized.get(normalize_name(name), -1)) >= 0:
            return code
        if self._alike is None:
            alike: dict[Hashable, int] = {}
            for known, code in self._exact.items():
                alike[folded(known)] = -1 if folded(known) in alike else code
            self._alike = alike
        code = self._exact.get(str(name), self._alike.get(folded(name), -1))
        return default if code < 0 else code


def normalize_name[Name](name: Name) -> Name | str:
    """Return a string in Unicode's form NFC, and any other value unchanged."""
    return unicodedata.normalize("NFC", name) if isinstance(name, str) else name


def is_missing(cell: Any) -> bool:
    return cell is None or str(cell) in ("nan", "", "<NA>", "NaT")


def folded(name: Hashable) -> Hashable:
    text = unicodedata.normalize("NFKC", str(name)).strip().casefold()
    if re.fullmatch(r"[-+]?\d{1,100}", text):
        return int(text)
    return float(text.replace(",", ".")) if DECIMAL.fullmatch(text.replace(",", ".")) else text


def _place(argument: str, table: Table | None, row: int) -> str:
    return table.place(row) if table and table.source != "x" else f"{argument}, row {row}"


def _array(argument: str, given: Any) -> np.ndarray:
    if isinstance(given, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(given), None, given.data.astype(object))  # type: ignore[call-overload]
    try:
        array = np.asarray(given)
    except ValueError:
        raise InputError(f"{argument}: its rows differ in length; give the same columns in each") from None
    is_mixed = array.dtype.kind in "US" and not isinstance(given, np.ndarray)  # NumPy would make text of numbers
    return np.asarray(given, object) if is_mixed else array


def _table(columns: Mapping[str, Any], n_rows: int) -> Table:
    fields: dict[str, Field] = {name: _ArrayField(cells, name) for name, cells in columns.items()}
    return Table("x", fields, n_rows, lambda row: f"x, row {row}")


class _ArrayField(Field):
    """Cells without a type of their own are numbers if most of them spell one, as in a file."""

    def __init__(self, cells: Any, name: str) -> None:
        self._cells, self._name = cells if isinstance(cells, np.ndarray) else np.fromiter(cells, object), name
        super().__init__(self._read)

    @cached_property
    def labels(self) -> Symbols:
        return _symbols(self._cells, self._name)

    def _read(self) -> Column:
        if self._cells.dtype.kind in "biuf":
            return self._cells.astype(np.float64)
        return numbers_of(self.labels, None, self._name) if _are_numbers(self.labels) else self.labels


Entries = tuple[list[int], list[Any]]
"""The indices of the rows that have a key, and its value in each."""


@dataclass(frozen=True, kw_only=True)
class DictionaryTable(Table):
    """Rows given as dictionaries, with a column for each key. An absent key is zero or False, and None is missing."""

    entries: dict[str, Entries]

    @classmethod
    def from_rows(cls, rows: Collection[Mapping[Any, Any]]) -> DictionaryTable:
        """Keys are converted to strings, and canonically equivalent ones are merged."""
        by_key: defaultdict[str, Entries] = defaultdict(lambda: ([], []))
        for index, row in enumerate(rows):
            for key, cell in row.items():
                indices, cells = by_key[str(key)]
                indices.append(index)
                cells.append(cell)
        groups: defaultdict[str, list[str]] = defaultdict(list)
        for key in by_key:
            groups[normalize_name(key)].append(key)
        entries = {keys[0]: _merge_entries([by_key[key] for key in keys]) for keys in groups.values()}
        return cls.from_entries(entries, len(rows))

    @classmethod
    def from_entries(cls, entries: dict[str, Entries], row_count: int) -> DictionaryTable:
        fields: dict[str, Field] = {key: _KeyField(key, *pair, row_count) for key, pair in entries.items()}
        return cls("x", fields, row_count, lambda row: f"x, row {row}", entries=entries)

    @property
    def density(self) -> float:
        """The proportion of cells whose key is present."""
        return sum(len(indices) for indices, _ in self.entries.values()) / (self.row_count * len(self.entries))

    def select_keys(self, names: Sequence[str], ignore_case: bool) -> DictionaryTable:
        """Return a table with exactly the columns `names`. In each row an exact match takes precedence."""
        exact = {normalize_name(name): name for name in names}
        by_case = group_by_case(names) if ignore_case else {}
        matches: dict[str, list[Entries]] = {name: [] for name in names}
        for key, entries in self.entries.items():
            if (name := key if key in matches else exact.get(normalize_name(key))) is not None:
                matches[name].insert(0, entries)
            elif len(candidates := by_case.get(fold_case(key), [])) == 1:
                matches[candidates[0]].append(entries)
        return self.from_entries({name: _merge_entries(group) for name, group in matches.items()}, self.row_count)


def fold_case(name: str) -> str:
    return normalize_name(name).strip().casefold()


def group_by_case(names: Collection[str]) -> dict[str, list[str]]:
    """Return the names under their `fold_case`."""
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(fold_case(name), []).append(name)
    return groups


def _merge_entries(group: list[Entries]) -> Entries:
    """A row that is in several takes its value from the first."""
    if len(group) == 1:
        return group[0]
    cells = dict(sorted({row: cell for pair in group[::-1] for row, cell in zip(*pair, strict=True)}.items()))
    return list(cells), list(cells.values())


class _KeyField(Field):
    """The column of one key. The values that are present decide whether it holds numbers or categories."""

    def __init__(self, key: str, row_indices: list[int], cells: list[Any], row_count: int) -> None:
        self._key, self._row_indices, self._cells, self._row_count = key, row_indices, cells, row_count
        super().__init__(self._read)

    @cached_property
    def labels(self) -> Symbols:
        is_numeric = any(kind is not bool and issubclass(kind, Real) for kind in set(map(type, self._cells)))
        cells = np.full(self._row_count, 0 if is_numeric else False, object)
        cells[self._row_indices] = np.fromiter(self._cells, object)
        return _symbols(cells, self._key)

    def _read(self) -> Column:
        present = self.labels[np.array(self._row_indices, np.intp)]
        return numbers_of(self.labels, None, self._key) if _are_numbers(present) else self.labels


def _are_numbers(symbols: Symbols) -> bool:
    codes = without(symbols, NO_SYMBOL).codes
    sample = [str(symbols.names[code]) for code in codes[codes >= 0][:SAMPLE_SIZE].tolist()]
    are_codes = all(map(str.isdigit, sample)) and any(re.match(r"0\d", cell) for cell in sample)
    return are_numbers(sample) and not are_codes


def _symbols(cells: np.ndarray, column: str) -> Symbols:
    if cells.dtype.kind in "iuf" and len(cells) and np.fmin.reduce(cells) >= 0 and np.fmax.reduce(cells) < 256:
        filled = np.fmax(cells, -1) if cells.dtype.kind == "f" else cells
        if ((small := filled.astype(np.int32)) == filled).all():  # these need no sorting
            return Symbols(small, tuple(range(small.max() + 1)))
    if cells.dtype.kind == "f":
        return Field(lambda: np.where(np.isinf(cells), np.nan, cells)).labels
    listed = cells.astype(str).tolist() if cells.dtype.kind == "S" else cells.tolist()
    try:
        codes = dict.fromkeys(listed, -1)
    except TypeError:
        row = next(row for row, cell in enumerate(listed) if cell.__hash__ is None or isinstance(cell, tuple))
        problem = f"got {brief(listed[row])}; the argument must be a string or a number"
        raise CellTypeError(row, problem, column=column) from None
    names = [name for name in codes if not is_missing(name)]
    codes.update(zip(names, range(len(names)), strict=True))
    plain = tuple(name.item() if isinstance(name, np.generic) else name for name in names)
    return Symbols(np.fromiter(map(codes.__getitem__, listed), np.int32, len(listed)), plain)
