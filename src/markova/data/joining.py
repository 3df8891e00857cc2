"""How chunks make one table: the rows that choose its columns, its sequences, and the order of its time."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from markova.data.chunks import Chunk
from markova.data.columns import Column, Symbols
from markova.data.order import find_backwards, times_of
from markova.data.pieces import Course, Outline, UnjoinableError, joined
from markova.data.table import Field, Table
from markova.errors import InputError

DECIDING_ROWS, DECIDING_CHUNKS = 10_000, 100


def opening(chunks: Sequence[Chunk]) -> Table:
    """Enough of the first rows to choose the columns by. Of files that are each on their own, the longest."""
    taken: list[Table] = []
    for table in filter(None, (chunk.table() for chunk in chunks)):
        taken.append(table)
        if len(taken) == DECIDING_CHUNKS or sum(own.row_count for own in taken) >= DECIDING_ROWS:
            break
    if not taken:
        raise InputError(f"{chunks[0].source if chunks else 'x'}: has no rows of data; give at least one observation")
    first, bounds = taken[0], np.cumsum([0, *(own.row_count for own in taken)])
    if len(taken) == 1 or not all(own.match(name) for own in taken for name in first.fields):
        return first
    if chunks[0].begins or first.lengths is not None:
        return max(taken, key=lambda own: own.row_count)

    def place(row: int) -> str:
        n = int(bounds.searchsorted(row, "right")) - 1
        return taken[n].place(row - int(bounds[n]))

    fields: dict[str, Field] = {name: _Joined([own.fields[own.find(name)] for own in taken]) for name in first.fields}
    return Table(first.source, fields, int(bounds[-1]), place, first.notes)


class _Joined(Field):
    """The first of the fields that holds anything decides between numbers and symbols."""

    def __init__(self, fields: list[Field]) -> None:
        super().__init__(partial(_values, fields))
        self._fields = fields

    @cached_property
    def labels(self) -> Symbols:
        return joined([own.labels for own in self._fields])  # type: ignore[return-value]

    @cached_property
    def dates(self) -> tuple[np.ndarray, ...]:
        """For each way to read a date such as 01/02/2024. A field that allows a single way keeps it."""
        by_field = [own.dates for own in self._fields]
        n_ways = max(map(len, by_field)) if all(by_field) else 0
        return tuple(np.concatenate([own[min(way, len(own) - 1)] for own in by_field]) for way in range(n_ways))


def _values(fields: list[Field]) -> Column:
    filled = (own for own in fields if (own.labels.codes >= 0).any())
    if next(filled, fields[0]).numbers is None:
        return joined([own.labels for own in fields])
    return joined([np.full(len(own.values), np.nan) if own.numbers is None else own.numbers for own in fields])


def sequence_offsets(chunks: Sequence[Chunk], outlines: Sequence[Outline]) -> np.ndarray:
    """Where each sequence begins among all the rows, and where the last one ends."""
    starts, keys, first, n_files = [], [], 0, 0
    spans: list[list[Course]] = []  # sequences, by the chunks that they run through
    for number, (chunk, own) in enumerate(zip(chunks, outlines, strict=True)):
        before = outlines[number - 1]
        is_renamed = own.keys is not None and before.keys is not None and own.keys[0] != before.keys[-1]
        goes_on = bool(number) and not is_renamed and not (own.is_marked if chunk.begins is None else chunk.begins)
        if goes_on:
            spans[-1].append(own.courses[0])
        if not goes_on or len(own.lengths) > 1:
            spans.append([own.courses[1]])
        starts.append((first + np.cumsum(own.lengths) - own.lengths)[goes_on:])
        first += int(own.lengths.sum())
        if own.keys is not None:  # a name may come again in another file only if each file is on its own
            n_files += bool(chunk.begins)
            keys.append(own.keys[goes_on:] + n_files)
    _check_unbroken(chunks, keys)
    for span in spans:
        if len(span) > 1:
            _check_oldest_first(span)
    return np.append(np.concatenate(starts), first)


def _check_unbroken(chunks: Sequence[Chunk], keys: list[np.ndarray]) -> None:
    if not keys:
        return
    order = np.argsort(every := np.concatenate(keys), kind="stable")
    if len(repeats := order[1:][every[order[1:]] == every[order[:-1]]]):
        source = chunks[int(np.cumsum(list(map(len, keys))).searchsorted(repeats.min(), "right"))].source
        raise UnjoinableError(
            f"{source}: goes on with a sequence that broke off earlier; sort the rows by sequence first"
        )


def _check_oldest_first(span: list[Course]) -> None:
    """A sequence that runs through several chunks cannot be put in another order."""
    for course in span:
        if course.reversed_by:
            raise _going_back(course.reversed_by, course.source)
    names = [name for name in span[0].ticks if all(name in own.ticks for own in span)]
    fields: dict[str, Field] = {name: _Joined([own.ticks[name] for own in span]) for name in names}
    sources = [own.source for name in names[:1] for own in span for _ in range(len(own.ticks[name].values))]
    start = np.zeros(1, int)
    try:
        clock, is_backwards = find_backwards(times_of(fields, slice(None), start), start, sources.__getitem__)
    except InputError as error:
        raise UnjoinableError(f"{error}; if each file is a sequence, give --by-file") from None
    if is_backwards.any():
        raise _going_back(clock, f"{span[0].source} to {span[-1].source}")


def _going_back(name: str, source: str) -> UnjoinableError:
    advice = "give the rows oldest first, part the sequences with --by or --by-file, or --exclude it"
    return UnjoinableError(f"{source}: column {name!r} goes back, or the rows of one date do; {advice}")
