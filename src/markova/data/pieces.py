"""The modelled columns of each chunk, and the outline that joins it to the others."""

import hashlib
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from markova.data.checks import brief
from markova.data.chunks import table_of
from markova.data.columns import Column, Symbols
from markova.data.observations import code_type
from markova.data.order import as_time, landmarks
from markova.data.series import Series, reason_to_leave_out, select
from markova.data.table import Field, Table
from markova.errors import InputError

MOST_DISTINCT = 1 << 16  # whole numbers that are listed, in case they are symbols


class UnjoinableError(InputError):
    """The chunks, one at a time, cannot give the answer of one table."""


@dataclass(frozen=True)
class Choice:
    """What was chosen in the first rows, and so holds in all."""

    columns: tuple[str, ...]
    as_symbols: tuple[str, ...]
    by: str | None
    exclude: tuple[str, ...]
    clock: str | None
    idle: tuple[str, ...]

    @classmethod
    def like(cls, series: Series, exclude: Sequence[str]) -> Choice:
        as_symbols = (name for name, column in series.columns.items() if isinstance(column, Symbols))
        return cls(tuple(series.columns), tuple(as_symbols), series.by, tuple(exclude), series.clock, series.idle)

    def of(self, table: Table) -> Series:
        exclude = [name for name in self.exclude if table.match(name)]
        series = select(table, self.columns, self.by, exclude, as_symbols=self.as_symbols)
        for name, column in zip(self.columns, series.columns.values(), strict=True):
            if isinstance(column, Symbols) and column.names and name not in self.as_symbols:
                problem = f"holds text such as {brief(column.names[0])}, but began with numbers"
                raise InputError(f"{table.source}: column {name!r} {problem}; correct it, or make it categorical")
        return replace(series, clock=series.clock or table.match(self.clock))

    def check_idle(self, series: Series) -> None:
        """A column that told nothing in the first rows must tell nothing here."""
        for name in filter(series.table.match, self.idle if series.table.row_count >= 10 else ()):
            if not reason_to_leave_out(series.take(name), np.zeros(1, int)):
                problem = "varies here, but was constant or empty at first; name the columns to model with --columns"
                raise UnjoinableError(f"{series.table.source}: column {name!r} {problem}")


class Ticks(Field):
    """Some rows of a column that may count time, which unlike the column can be sent between processes."""

    def __init__(self, field: Field, rows: np.ndarray) -> None:
        self.dates = tuple(times[rows] for times in field.dates)
        self.values = self.dates[0] if self.dates else field.values[rows]


class Course(NamedTuple):
    """How time runs in a chunk's share of one sequence."""

    source: str
    ticks: dict[str, Ticks]  # the `landmarks` of all its columns of time
    reversed_by: str | None  # the clock, if the chunk on its own has put these rows in another order


def _course(series: Series, exclude: Sequence[str], span: slice) -> Course:
    modelled = np.arange(series.table.row_count)[span] if series.rows is None else series.rows[span]
    rows = modelled if series.rows is None else np.sort(modelled)
    set_aside = {series.by, *series.columns, *map(series.table.match, exclude)}
    fields = {
        name.lower(): field
        for name, field in series.table.fields.items()
        if name not in set_aside and (name == series.clock or as_time(name, field) is not None)
    }
    readings = (times for own in fields.values() for times in own.dates or [own.numbers] if times is not None)
    marks = rows[np.unique(np.concatenate([[0], *(landmarks(times[rows]) for times in readings)]))]
    ticks = {name: Ticks(field, marks) for name, field in fields.items()}
    return Course(series.table.source, ticks, None if np.array_equal(rows, modelled) else series.clock)


class Outline(NamedTuple):
    """The little that is needed of a chunk to join it to the others."""

    lengths: np.ndarray
    keys: np.ndarray | None  # a hash of each sequence's name, if a column names them
    is_reordered: bool
    is_marked: bool  # whether the format itself marks the sequences
    courses: tuple[Course, Course]  # of the first sequence, and of the last
    head: list[Column]
    tail: list[Column]
    variety: list[Column]  # each column's symbols, or its least and greatest numbers


class Piece(NamedTuple):
    columns: list[Column]
    outline: Outline


def read_piece(load: Any, source: str, choice: Choice, edge: int) -> Piece | None:
    """Its outline has `edge` rows from either end."""
    if (table := table_of(load, source)) is None:
        return None
    choice.check_idle(series := choice.of(table))
    columns = [
        np.full(len(own), np.nan) if isinstance(own, Symbols) and name not in choice.as_symbols else own
        for name, own in zip(choice.columns, series.columns.values(), strict=True)
    ]
    lengths = np.array([table.row_count]) if series.lengths is None else series.lengths
    first = _course(series, choice.exclude, slice(lengths[0]))
    last = first if len(lengths) == 1 else _course(series, choice.exclude, slice(-lengths[-1], None))
    keys = np.fromiter(map(_key, series.names or ()), np.int64) if series.by else None
    head, tail = rows_of(columns, slice(edge)), rows_of(columns, slice(-edge, None))
    is_reordered, is_marked = series.rows is not None, series.lengths is not None and not series.by
    variety = list(map(_variety, columns))
    return Piece(columns, Outline(lengths, keys, is_reordered, is_marked, (first, last), head, tail, variety))


def outline_of(piece: Piece | None) -> Outline | None:
    return piece and piece.outline


def _key(name: Hashable) -> int:
    return int.from_bytes(hashlib.blake2b(str(name).encode(errors="replace"), digest_size=8).digest(), signed=True)


def _variety(column: Column) -> Column:
    if isinstance(column, Symbols):
        present = np.zeros(len(column.names) + 1, bool)
        present[column.codes] = True
        return Symbols(np.flatnonzero(present[:-1]), column.names)
    ends = np.array([np.fmin.reduce(column), np.fmax.reduce(column)], float)
    if 0 < ends[1] - ends[0] < MOST_DISTINCT and not (column[:100] % 1 > 0).any() and not (column % 1 > 0).any():
        return ends[0] + np.flatnonzero(np.bincount((column[column == column] - ends[0]).astype(np.int64)))
    return ends


def distinct(column: Column) -> Column:
    """Each value once, and a gap if there is none."""
    if isinstance(column, Symbols):
        return Symbols(np.unique(column.codes) if len(column) else np.array([-1]), column.names)
    return np.unique(column)


def rows_of(columns: Sequence[Column], rows: Any) -> list[Column]:
    """A copy, so that it does not keep the rest alive."""
    return [
        Symbols(own.codes[rows].copy(), own.names) if isinstance(own, Symbols) else own[rows].copy() for own in columns
    ]


def stacked(groups: Iterable[Sequence[Column]]) -> list[Column]:
    """The groups' rows end to end."""
    return list(map(joined, zip(*groups, strict=True)))


def joined(parts: Sequence[Any]) -> Column:
    if not isinstance(parts[0], Symbols):
        return np.concatenate(parts)
    book = {name: code for code, name in enumerate(dict.fromkeys(chain.from_iterable(own.names for own in parts)))}
    codes = (np.array([*map(book.get, own.names), -1], code_type(len(book)))[own.codes] for own in parts)
    return Symbols(np.concatenate(list(codes)), tuple(book))
