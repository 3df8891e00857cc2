"""From a table to what a model reads: which columns, which sequences, in which order."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from markova.data.columns import Column, Symbols
from markova.data.order import arrange, is_running_index
from markova.data.table import Field, Table
from markova.errors import InputError
from markova.messages import Message, Topic

CONSTANT, EMPTY = "the same in every row", "empty"
IN_RUNS = "one run for each value; if it names sequences, give it as --by"


@dataclass(frozen=True)
class Series:
    """Observations in modelling order: sequence after sequence, oldest first."""

    table: Table
    columns: dict[str, Column]
    lengths: np.ndarray | None
    names: tuple[Hashable, ...] | None
    """A label for each sequence."""
    rows: np.ndarray | None
    """The table's row for each observation, or None when the order is the same."""
    notes: tuple[str, ...]
    """Sentences to print: what was chosen, left out and reordered."""
    by: str | None = None
    clock: str | None = None
    """The column that counts time, if there is one."""
    idle: tuple[str, ...] = ()
    """The columns that were left out as constant or empty."""

    def take(self, name: str, *, as_symbols: bool = False) -> Column:
        """Any column of the table, in modelling order."""
        return _take(self.table.fields[self.table.find(name)], self.rows, as_symbols)

    def place(self, row: int) -> str:
        """Where observation `row` is in the source."""
        return self.table.place(int(row if self.rows is None else self.rows[row]))


def select(
    table: Table,
    columns: Sequence[str] | None = None,
    by: str | None = None,
    exclude: Sequence[str] = (),
    *,
    as_symbols: bool | Sequence[str] = False,
    text_columns: Collection[int] = (),
) -> Series:
    """Choose `columns`, or else all that look like observations, and split the rows into sequences `by` a column.

    Columns in `exclude` are neither chosen nor used for ordering. `as_symbols` takes numbers as labels too,
    in all columns or in those that it names. `text_columns` does the same by index among the chosen columns.
    """
    wanted = None if columns is None else [table.find(name) for name in _listed(columns)]
    if wanted is not None and not 0 < len(wanted) == len(set(wanted)):
        raise InputError(f"columns: got {list(wanted)}; name one or more columns, each once")
    by = None if by is None else table.find(by)
    rows, lengths, names = (None, table.lengths, table.names) if by is None else _group(table, by)
    textual = table.fields if as_symbols is True else [table.find(name) for name in as_symbols or ()]
    sizes = np.array([table.row_count]) if lengths is None else lengths
    notes = [
        *table.notes,
        *([Message(f"Split the rows by {by} into {len(sizes)} sequences.", Topic.SEQUENCES)] if by else []),
    ]

    set_aside = {by, *map(table.find, _listed(exclude)), *(wanted or ())}
    others = {name: field for name, field in table.fields.items() if name not in set_aside}
    if wanted is None and len(others) == 1 and not any(field.dates for field in others.values()):
        wanted, others = list(others), {}  # the only column is the data, whatever it looks like
    timing = arrange(others, rows, sizes, Series(table, {}, lengths, names, rows, ()).place)
    reasons: dict[str, str | None] = {}
    if wanted is None:
        starts = np.cumsum(sizes) - sizes
        reasons = {
            name: "time" if name in timing.columns else reason_to_leave_out(_take(field, rows, name in textual), starts)
            for name, field in others.items()
        }
        wanted = _choose(reasons, table.source, notes)
    rows, clock = timing.rows, timing.clock
    notes += timing.notes
    chosen = {
        name: _take(table.fields[name], rows, name in textual or d in text_columns) for d, name in enumerate(wanted)
    }
    kinds = (f"{name} ({_describe(column)})" for name, column in chosen.items())
    notes.append(Message(f"Modelling {', '.join(kinds)}.", Topic.MODELED_COLUMNS))
    idle = tuple(name for name, reason in reasons.items() if reason in (CONSTANT, EMPTY))
    if table.database:
        table = replace(table, modelled_columns=chosen)
    return Series(table, chosen, lengths, names, rows, tuple(notes), by, clock, idle)


def _choose(reasons: dict[str, str | None], source: str, notes: list[str]) -> list[str]:
    """The columns with no reason to be left out. The others go into `notes`."""
    wanted = [name for name, reason in reasons.items() if not reason]
    wanted = wanted or [name for name, reason in reasons.items() if reason == IN_RUNS]  # the data after all
    left_out = ", ".join(f"{name} ({reason})" for name, reason in reasons.items() if name not in wanted)
    if not wanted:
        detail = f" after leaving out {left_out}" if left_out else ""
        raise InputError(f"{source}: no column is left to model{detail}; name one with --columns")
    notes += [Message(f"Left out {left_out}.", Topic.EXCLUDED_COLUMNS)] if left_out else []
    return wanted


def _listed(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else list(names)


def _take(field: Field, rows: np.ndarray | None, as_symbols: bool) -> Column:
    column = field.labels if as_symbols else field.values
    return column if rows is None else column[rows]


def _group(table: Table, by: str) -> tuple[np.ndarray | None, np.ndarray, tuple[Hashable, ...]]:
    """Rows, lengths and names of the sequences, in order of first appearance."""
    labels = table.fields[by].labels
    if labels.codes.min() < 0:
        place = table.place(int(labels.codes.argmin()))
        raise InputError(f"{place}: column {by!r} is missing, so the row belongs to no sequence; fill it in")
    first_rows = np.full(len(labels.names), table.row_count)
    np.minimum.at(first_rows, labels.codes, np.arange(table.row_count))
    codes, keys = np.argsort(first_rows), first_rows[labels.codes]
    rows = None if np.all(keys[1:] >= keys[:-1]) else np.argsort(keys, kind="stable")
    return rows, np.bincount(labels.codes)[codes].astype(np.int64), tuple(labels.names[code] for code in codes)


def _describe(column: Column) -> str:
    kind, gaps = ("symbols", column.codes < 0) if isinstance(column, Symbols) else ("numbers", np.isnan(column))
    return f"{kind}, {missing} missing" if (missing := np.count_nonzero(gaps)) else kind


def reason_to_leave_out(column: Column, starts: np.ndarray) -> str | None:
    entries = column.codes if isinstance(column, Symbols) else column
    if len(entries) >= 10 and np.all(entries == entries[0]):  # in fewer rows it may well be chance
        return CONSTANT
    is_new = np.r_[True, entries[1:] != entries[:-1]]
    n_runs = np.count_nonzero(is_new)
    if len(starts) == 1 and 1 < n_runs <= len(entries) / 10 and len(np.unique(entries[is_new])) == n_runs:
        return IN_RUNS
    if isinstance(column, Symbols):
        return "different in every row" if len(column.names) == len(column) > 2 else None
    if np.isnan(column).all():
        return EMPTY
    return "a running index" if is_running_index(column, starts) else None
