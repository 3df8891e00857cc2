"""A table: named columns, and the place that each row came from."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from markova.data.columns import Column, Symbols
from markova.errors import InputError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


class NoRowsError(InputError):
    """Among other files, one that has only a header is skipped."""

    def __init__(self, source: str) -> None:
        super().__init__("has column names but no rows of data", source)
        self.args = (source,)


class Field:
    """One column of a table. It is converted on first use, so a fault in an unused column stops nothing."""

    def __init__(self, load: Callable[[], Column]) -> None:
        self._load = load

    @cached_property
    def values(self) -> Column:
        """Numbers or symbols, whichever the column holds."""
        return self._load()

    @cached_property
    def numbers(self) -> np.ndarray | None:
        """The values, if they are numbers."""
        return None if isinstance(self.values, Symbols) else self.values

    @cached_property
    def labels(self) -> Symbols:
        """The values as symbols, even where they are numbers."""
        if isinstance(self.values, Symbols):
            return self.values
        distinct, codes = np.unique(self.values, return_inverse=True)
        names = (int(value) if value % 1 == 0 else value for value in distinct[~np.isnan(distinct)].tolist())
        return Symbols(np.where(np.isnan(self.values), -1, codes), tuple(names))

    @property
    def source_values(self) -> Column:
        """The values to copy to an output. Text is not parsed."""
        return self.values

    @cached_property
    def dates(self) -> tuple[np.ndarray, ...]:
        """For a column of dates, floats that sort as they do: an array for each way to read 01/02/2024."""
        return ()


@dataclass(frozen=True)
class Table:
    """Columns in file order. `place(row)` names a row as the user sees it, such as "prices.csv, line 17"."""

    source: str
    fields: dict[str, Field]
    row_count: int
    place: Callable[[int], str]
    notes: tuple[str, ...] = ()
    lengths: np.ndarray | None = None
    """The sequences that the format itself marks, such as the records of a FASTA file."""
    names: tuple[Hashable, ...] | None = None
    database: DuckDBPyConnection | None = None
    """Holds the cells as they were typed, as columns c0, c1, ... of the table `cells`."""
    tokens: str | None = None
    """For plain text, whether its symbols are "letters" or "words"."""
    typed_column_count: int = 0
    """How many of the first columns of `cells` have the source's types, as in Parquet. The others are CSV text."""
    modelled_columns: Mapping[str, Column] = field(default_factory=dict)
    """The columns that a model reads, as it reads them. `select` sets it."""

    def match(self, name: object) -> str | None:
        """The column that `name` means, if any: exactly, or else ignoring case and surrounding spaces."""
        if name is None or str(name) in self.fields:
            return None if name is None else str(name)
        matches = [known for known in self.fields if known.strip().casefold() == str(name).strip().casefold()]
        return matches[0] if len(matches) == 1 else None

    def find(self, name: object) -> str:
        if (found := self.match(name)) is None:
            raise InputError(f"{self.source}: no column {name!r}; the columns are {', '.join(map(repr, self.fields))}")
        return found


def distinct_names(names: Iterable[str], key: Callable[[str], str] = str) -> list[str]:
    """Name the nameless by position, and add _2, _3, ... to a name whose `key` came earlier."""
    taken: dict[str, str] = {}
    for position, name in enumerate(names, 1):
        stem = candidate = name or f"column{position}"
        copy = 1
        while key(candidate) in taken:
            copy += 1
            candidate = f"{stem}_{copy}"
        taken[key(candidate)] = candidate
    return list(taken.values())
