"""A column of cells in DuckDB, read as numbers, symbols or dates."""

import re
import unicodedata
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from markova.data.columns import Column, Symbols
from markova.data.spelling import NO_NUMBER, NO_SYMBOL, are_dates, are_numbers, date_sql, number_sql, unescaped
from markova.data.sql import Database, fetch_columns, floats, literal
from markova.data.symbols import get_column_symbols
from markova.data.table import Field, NoRowsError, Table, distinct_names
from markova.errors import InputError

SAMPLE_SIZE = 500
BATCH = 128
NUMERIC_TYPE = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(.*\)")


def _is_present(text: str) -> str:
    # NOT IN would become a join, which looks at every row and not only at those that failed as numbers.
    return f"NOT list_contains(string_split({literal('|'.join(NO_NUMBER))}, '|'), lower(trim({text})))"


@dataclass
class Batch:
    """Some columns of the table `cells`, which are fetched together, since a query costs as the table is wide."""

    database: Database
    types: dict[str, str]
    decimals: str = ".,"
    """The decimal marks that the file may use, the likelier first."""

    @cached_property
    def samples(self) -> dict[str, list[str]]:
        """The first cells that hold something, in each column that is not typed as numbers."""
        texts = {name: f"{name}::VARCHAR" for name, kind in self.types.items() if not NUMERIC_TYPE.fullmatch(kind)}
        select_list = ", ".join(f"trim({text})" for text in texts.values())
        query = f"SELECT {select_list} FROM cells WHERE rowid < {2 * SAMPLE_SIZE} ORDER BY rowid"
        rows, samples = self.database.execute(query).fetchall() if texts else [], {}
        for n, (name, text) in enumerate(texts.items()):
            present = (row[n] for row in rows if row[n] and row[n].lower() not in NO_NUMBER)
            samples[name] = list(islice(present, SAMPLE_SIZE))
            if len(samples[name]) < SAMPLE_SIZE and len(rows) == 2 * SAMPLE_SIZE:
                query = f"SELECT trim({text}) FROM cells WHERE {_is_present(text)} ORDER BY rowid LIMIT {SAMPLE_SIZE}"
                samples[name] = [cell for (cell,) in self.database.execute(query).fetchall()]
        return samples

    @cached_property
    def numbers(self) -> dict[str, np.ndarray]:
        """The columns that are meant as numbers. A cell that is neither `plain` nor missing is infinite."""
        readings = {name: name for name in self.types if name not in self.samples}
        for name, sample in self.samples.items():
            are_codes = all(map(str.isdigit, sample)) and any(re.match(r"0\d", cell) for cell in sample)
            if not are_codes and are_numbers(sample) and not are_dates(sample):
                text = f"{name}::VARCHAR"
                readings[name] = f"coalesce({self.plain(text)}, CASE WHEN {_is_present(text)} THEN 'inf'::DOUBLE END)"
        return dict(zip(readings, floats(self.database, list(readings.values())), strict=True))

    def plain(self, text: str) -> str:
        """SQL for a number with the likelier decimal mark and no other."""
        if self.decimals[0] == ",":
            text = f"replace(replace({text}, '.', '?'), ',', '.')"
        return f"TRY_CAST({text} AS DOUBLE)"


@dataclass
class Cells(Field):
    """One column of a batch. Its first cells decide its kind; all are held to that."""

    batch: Batch
    column: str
    name: str
    place: Callable[[int], str]
    known: Collection[Hashable] = ()
    """A model's symbols, which are never missing values."""
    is_typed: bool = False
    """Whether the source has types and nulls, so that its text is neither padded nor escaped."""

    @cached_property
    def values(self) -> Column:
        return self.labels if self.numbers is None else self.numbers

    @cached_property
    def numbers(self) -> np.ndarray | None:
        if self.is_typed and self.batch.samples.get(self.column) == [] and self.labels.names:
            return None  # only text such as "-", "." and " ", which would be missing among numbers
        numbers = self.batch.numbers.get(self.column)
        if numbers is None or not self._sample or not np.isinf(numbers).any():
            return numbers
        return self._local_numbers() if self._first_unread(self.batch.plain(self._text)) else numbers

    @cached_property
    def labels(self) -> Symbols:
        database, kind = self.batch.database, f"{self.column}_symbols"
        distinct = f"SELECT DISTINCT {self._text} AS cell FROM cells WHERE cell IS NOT NULL"
        database.execute(f"CREATE OR REPLACE TYPE {kind} AS ENUM ({distinct})")
        cells = f"enum_range(NULL::{kind})"
        query = f"SELECT {cells}, list_transform({cells}, lambda cell: nfc_normalize(trim(cell)))"
        [(texts, normalized_texts)] = database.execute(query).fetchall()
        symbols = self._parse_symbols(texts, normalized_texts)
        symbols.append("" if "" in self.known and not self.is_typed else None)  # for NULL, an empty cell in CSV
        [indices] = fetch_columns(database, [f"coalesce(enum_code({self._text}::{kind})::INTEGER, -1)"])
        if symbols[-1] is not None and indices.min() >= 0:
            symbols[-1] = None
        names = tuple(sorted({symbol for symbol in symbols if symbol is not None}))
        codes = {None: -1} | dict(zip(names, range(len(names)), strict=True))
        return Symbols(np.array(list(map(codes.get, symbols)), np.int32)[indices], names)

    def _parse_symbols(self, texts: list[str], normalized_texts: list[str]) -> list[str | None]:
        """Return the symbol for each distinct cell, or None for a missing value. An exact match comes first."""
        known, symbols = set(self.known), list[str | None]()
        missing = {mark for mark in NO_SYMBOL if mark not in known}
        for text, normalized in zip(texts, normalized_texts, strict=True):
            if not self.is_typed and "'" in text:
                text, normalized = unescaped(text), unescaped(normalized)
            if (
                self.is_typed
                and text != text.strip()
                and not (known and (normalized in known or normalized in missing))
            ):
                normalized = unicodedata.normalize("NFC", text)  # as in a frame, spaces are part of the symbol
            symbols.append(text if text in known else None if normalized in missing else normalized)
        return symbols

    @cached_property
    def dates(self) -> tuple[np.ndarray, ...]:
        if self.batch.types[self.column].startswith(("DATE", "TIME")):
            return tuple(floats(self.batch.database, [f"epoch({self.column})"]))
        if not are_dates(self._sample):
            return ()
        readings = date_sql(self._text, self._sample)
        if len(readings) == 1 and not np.isnan(times := floats(self.batch.database, readings)[0]).any():
            return (times,)  # which saves a pass in search of faults
        faults = {reading: self._first_unread(reading) for reading in readings}
        if all(faults.values()):
            row, cell = max(filter(None, faults.values()))
            raise self._error(row, cell, "is not a date like the others; write dates as 2024-01-31")
        return tuple(floats(self.batch.database, [reading for reading, fault in faults.items() if not fault]))

    def _local_numbers(self) -> np.ndarray:
        """Numbers with a decimal comma or thousands separators: the mark that reads every cell is the one."""
        readings = [number_sql(self._text, decimal) for decimal in self.batch.decimals]
        faults = [self._first_unread(reading) for reading in readings]
        if all(faults):
            row, cell = max(filter(None, faults))
            raise self._error(row, cell, "is not a number; correct it, write NA, or make the column categorical")
        if len(readings) == 2 and not any(faults):
            doubt = f"{readings[0]} != {readings[1]}"
            # Semicolons separate cells because commas are decimal, so there only a point is in doubt.
            doubt += "" if self.batch.decimals[0] == "." else f" AND contains({self._text}, '.')"
            if found := self._first(doubt):
                raise self._error(*found, "may hold decimals or thousands; give --decimal . or --decimal ,")
        return floats(self.batch.database, [readings[faults.index(None)]])[0]

    @property
    def _text(self) -> str:
        return f"{self.column}::VARCHAR"

    @property
    def _sample(self) -> list[str]:
        return self.batch.samples.get(self.column, [])

    def _first(self, condition: str) -> tuple[int, str] | None:
        query = f"SELECT rowid, {self._text} FROM cells WHERE {condition} ORDER BY rowid LIMIT 1"
        return next(iter(self.batch.database.execute(query).fetchall()), None)

    def _first_unread(self, reading: str) -> tuple[int, str] | None:
        return self._first(f"CASE WHEN {reading} IS NULL THEN {_is_present(self._text)} END")

    def _error(self, row: int, cell: str, problem: str) -> InputError:
        return InputError(f"{self.place(row)}: {cell.strip()[:60]!r} in column {self.name!r} {problem}")


def table_from_cells(
    database: Database,
    source: str,
    names: Sequence[str],
    place: Callable[[int], str],
    notes: Sequence[str] = (),
    decimals: str = ".,",
    known: Collection[Hashable] = (),
    typed_column_count: int = 0,
) -> Table:
    """The table `cells`, whose columns c0, c1, ... are called `names`."""
    [(row_count,)] = database.execute("SELECT count(*) FROM cells").fetchall()
    if row_count == 0:
        raise NoRowsError(source)
    types = [(f"c{position}", str(kind)) for position, kind in enumerate(database.table("cells").types)]
    batches = [Batch(database, dict(types[first : first + BATCH]), decimals) for first in range(0, len(types), BATCH)]
    fields: dict[str, Field] = {
        name: Cells(batches[n // BATCH], f"c{n}", name, place, get_column_symbols(known, name), n < typed_column_count)
        for n, name in enumerate(distinct_names(map(unescaped, names)))
    }
    return Table(
        source, fields, row_count, place, tuple(notes), database=database, typed_column_count=typed_column_count
    )
