"""Which columns count time, and which way it runs."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from markova.data.table import Field
from markova.errors import InputError

CALENDAR_NAME = re.compile(r"year|yr|date|datetime|timestamp", re.IGNORECASE)
TIME_NAME = re.compile(
    rf"({CALENDAR_NAME.pattern}|\w*(time|date|_at)|t|when|day|week|month|quarter|period|step|frame|trial|unix|epoch"
    r"|pos|position)([_ ]\(?m?s\)?)?",
    re.IGNORECASE,
)
COMPACT_DATE = r"(19|20)\d\d(0[1-9]|1[012])[0-3]\d(\.0)?"


class Timing(NamedTuple):
    rows: np.ndarray | None  # the table's row for each observation, oldest first; None if they are in that order
    clock: str | None  # the column that decided
    columns: set[str]  # all that count time
    notes: list[str]


def arrange(
    fields: dict[str, Field], rows: np.ndarray | None, sizes: np.ndarray, place: Callable[[int], str]
) -> Timing:
    """Put each sequence oldest first. `rows` has them end to end, with `sizes` rows each."""
    starts, order = np.cumsum(sizes) - sizes, slice(None) if rows is None else rows
    times = times_of(fields, order, starts)
    clock, backwards = find_backwards(times, starts, place)
    columns, notes = set(times), []
    if clock:
        others = {name: as_time(name, field) for name, field in fields.items() if name != clock}
        finer = {name: ticks[order] for name, ticks in others.items() if ticks is not None}
        positions, helper = oldest_first(times[clock][0], backwards, finer, sizes)
        columns.add(helper or clock)
        if (positions[1:] < positions[:-1]).any():
            rows, culprit = positions if rows is None else rows[positions], clock if backwards.any() else helper
            notes.append(f"Column {culprit} runs backwards, so the rows are modelled in reverse, oldest first.")
    unread = [name for name, field in fields.items() if name not in columns and is_unread_date(name, field)]
    notes += [f"Column {name} is in no known form of date, so check that the rows run oldest first." for name in unread]
    return Timing(rows, clock or None, columns | set(unread), notes)


def times_of(fields: dict[str, Field], rows: np.ndarray | slice, starts: np.ndarray) -> dict[str, list[np.ndarray]]:
    """The readings of each column that counts time. A counter may only number lines, so the calendar comes first."""
    times = {name: found for name, field in fields.items() if (found := read_times(name, field, rows, starts))}
    return dict(sorted(times.items(), key=lambda item: not (fields[item[0]].dates or is_calendar(item[0]))))


def landmarks(times: np.ndarray) -> np.ndarray:
    """A few rows that show which ways the times run: the first and last known, and one rise and one fall, if any."""
    known = np.flatnonzero(np.isfinite(times))
    if len(known) < 2:
        return known
    changes = np.diff(times[known])
    rise, fall = int(changes.argmax()), int(changes.argmin())
    return known[[0, rise, rise + 1, fall, fall + 1, -1]]


def is_calendar(name: str) -> bool:
    return bool(CALENDAR_NAME.fullmatch(name.strip()))


def steps(values: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The change at each row from the last known value of its sequence, and those rows."""
    is_known = np.isfinite(values)
    known = np.flatnonzero(is_known)
    is_inner = np.ones(len(known) + 1, bool)
    is_inner[np.searchsorted(known, starts)] = False
    return np.diff(values[is_known])[is_inner[1:-1]], known[1:][is_inner[1:-1]]


def is_running_index(numbers: np.ndarray, starts: np.ndarray) -> bool:
    """Whole numbers that go up, or down, by one stride, but for a few gaps or restarts."""
    if (numbers > np.floor(numbers)).any():
        return False
    changes, _ = steps(numbers, starts)
    stride = np.median(changes[:1000]) if len(changes) else 0
    least = max(2 if abs(stride) == 1 else 5, 0.75 * len(changes))
    return bool(stride and np.count_nonzero(changes == stride) >= least)


def read_times(name: str, field: Field, rows: np.ndarray | slice, starts: np.ndarray) -> list[np.ndarray]:
    """The column's readings as times, in the order `rows`; none if it does not count time."""
    if field.dates:
        return [times[rows] for times in field.dates]
    try:
        if field.numbers is None:
            return []
    except InputError:
        if is_calendar(name):
            raise
        return []  # whoever models this column will hear of its fault
    numbers = field.numbers[rows]
    if is_calendar(name):
        return [numbers]
    if TIME_NAME.fullmatch(name.strip()) or re.fullmatch(COMPACT_DATE, str(numbers[0])):
        # "time" may be a measured duration and "month" starts again, so these count only while they run one way.
        rises, falls = _directions(numbers, starts)
        return [numbers] if (rises ^ falls).any() and not (rises & falls).any() else []
    are_years = 1500 <= numbers[0] <= 2200 and is_running_index(numbers, starts)
    return [numbers] if are_years else []


def as_time(name: str, field: Field) -> np.ndarray | None:
    """A column of dates or clock times, or of numbers with a name such as "month", whatever their order."""
    with suppress(InputError):
        return field.dates[0] if field.dates else field.numbers if TIME_NAME.fullmatch(name.strip()) else None
    return None


def is_unread_date(name: str, field: Field) -> bool:
    """Whether a column of text is named as dates are, but holds none that we know."""
    with suppress(InputError):
        return bool(re.fullmatch(r"(?i)\w*date|date_?time|timestamp", name.strip())) and field.numbers is None
    return False


def find_backwards(
    times: dict[str, list[np.ndarray]], starts: np.ndarray, place: Callable[[int], str]
) -> tuple[str, np.ndarray]:
    """The first column of `times` that is in order, and the sequences in which it runs backwards."""
    disorder = None
    for name, readings in times.items():
        directions = [_directions(reading, starts) for reading in readings]
        ordered = [(rises, falls) for rises, falls in directions if not (rises & falls).any()]
        if not ordered:
            disorder = disorder or (name, max(_first_turn(reading, starts) for reading in readings))
            continue
        rises, falls = ordered[0]
        if any(not np.array_equal(falls, other) for _, other in ordered):
            raise InputError(
                f"{place(0)}: the dates in column {name!r} run forwards or backwards, depending on whether "
                "the day or the month comes first; write them as 2024-01-31"
            )
        if (rises | falls).any():
            return name, falls
    if disorder:
        name, row = disorder
        raise InputError(
            f"{place(row)}: column {name!r} is out of order here; sort the rows, "
            "name the column that separates sequences with --by, or exclude this one"
        )
    return "", np.zeros(len(starts), bool)


def oldest_first(
    clock: np.ndarray, backwards: np.ndarray, finer: dict[str, np.ndarray], sizes: np.ndarray
) -> tuple[np.ndarray, str | None]:
    """The order of the rows, given the sequences in which `clock` runs backwards, and the column that helped.

    Rows of one date go by the first of `finer` that runs one way within every date, and else as the dates do.
    """
    is_new = np.r_[True, clock[1:] != clock[:-1]]
    is_new[np.cumsum(sizes) - sizes] = True
    direction = within = np.repeat(np.where(backwards, -1, 1), sizes)
    helper = None
    for name, times in finer.items() if not is_new.all() else ():
        rises, falls = _directions(times, np.flatnonzero(is_new))
        if rises.any() != falls.any():
            within, helper = np.full(len(clock), -1 if falls.any() else 1), name
            break
    if direction.min() > 0 and within.min() > 0:
        return np.arange(len(clock)), helper
    sequence = np.repeat(np.arange(len(sizes)), sizes)
    return np.lexsort((within * np.arange(len(clock)), direction * np.cumsum(is_new), sequence)), helper


def _directions(times: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each sequence, whether time ever rises and whether it ever falls."""
    changes, rows = steps(times, starts)
    signs = np.zeros(len(times), np.int8)
    signs[rows] = np.sign(changes)
    return np.maximum.reduceat(signs, starts) > 0, np.minimum.reduceat(signs, starts) < 0


def _first_turn(times: np.ndarray, starts: np.ndarray) -> int:
    """The first row that goes against the usual direction of its sequence."""
    sequence = np.argmax(np.logical_and(*_directions(times, starts)))
    changes, rows = steps(times, starts)
    signs = np.sign(changes) * (np.searchsorted(starts, rows, "right") - 1 == sequence)
    return int(rows[np.argmax(signs < 0 if signs.sum() >= 0 else signs > 0)])
