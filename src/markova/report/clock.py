"""The times that label a plot's rows."""

from collections.abc import Callable
from typing import Any

from markova.data.columns import Column, Symbols
from markova.data.frames import is_frame, table_from_frame
from markova.data.series import Series

Times = Column | Callable[[int], str] | None
"""A time for each row, or a function that looks one up."""


def times_of(series: Series | None, x: Any) -> Times:
    """Dates are looked up in the source `x` one by one: to spell out a million takes longer than all the plots."""
    if series is None or (clock := series.clock) is None:
        return None
    table, rows = series.table, series.rows
    if not table.fields[clock].dates or not (table.database or is_frame(x)):
        return series.take(clock)

    def date_at(row: int) -> str:
        row = row if rows is None else int(rows[row])
        if table.database:
            query = f"SELECT trim(c{list(table.fields).index(clock)}::VARCHAR) FROM cells WHERE rowid = {row}"
            return table.database.execute(query).fetchall()[0][0] or ""
        return time_at(table_from_frame(getattr(x, "iloc", x)[row : row + 1]).fields[clock].labels, 0)

    return date_at


def time_at(times: Times, row: int) -> str:
    """Without times, the row's number."""
    if callable(times):
        return times(row)
    if isinstance(times, Symbols):
        return str(times.names[times.codes[row]]) if times.codes[row] >= 0 else ""
    return f"{row:,}" if times is None else f"{times[row]:.15g}"
