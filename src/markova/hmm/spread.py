"""Observations that are not in this process's memory: read once, kept in parts, and asked where they lie."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np

from markova.data import joining, pieces
from markova.data.chunks import Chunk, Dataset, sliced
from markova.data.columns import Column
from markova.data.observations import Observations, columns_of, is_spread
from markova.data.pieces import Choice, Outline, Piece, rows_of, stacked
from markova.data.series import Series, select
from markova.data.symbols import ModelSymbols
from markova.data.table import Field, Table
from markova.engine import inference
from markova.engine.parts import HALO, Part, SpreadJob, encoded, own_blocks
from markova.engine.pools import Pool
from markova.engine.transitions import Transitions
from markova.engine.trellis import Rows, Statistics
from markova.errors import InputError, RowError
from markova.hmm.emissions.base import Emissions
from markova.hmm.emissions.numbers import LARGEST, as_matrix
from markova.hmm.learning import excerpt
from markova.hmm.learning.outliers import SEGMENT_LENGTH, SegmentScores, concatenate_scores, score_values
from markova.messages import Topic, remove_notes

Choose = Callable[[Table], Series]


def spread_of(
    x: Any, executor: Any, lengths: Any, observe: Callable[[Any], Observations], symbols: ModelSymbols | None = None
) -> Spread:
    """`observe` chooses the columns and sequences of a table, or of `x` itself if that is in memory."""
    if isinstance(x, Spread):
        return x
    if not is_spread(x, None):
        return Spread.of_memory(observe(x), Pool(executor))
    if lengths is not None:
        raise InputError("lengths: data in parts is split by a column, with by=, or by file")
    dataset = (x if isinstance(x, Dataset) else Dataset(x)).with_symbols(symbols)
    return Spread.of(dataset, executor, lambda table: _series(observe(_without(table, dataset.exclude))))


def _without(table: Table, names: Sequence[str]) -> Table:
    unwanted = set(map(table.find, [names] if isinstance(names, str) else names))
    return replace(table, fields={name: own for name, own in table.fields.items() if name not in unwanted})


def _series(observed: Observations) -> Series:
    assert observed.series is not None
    return observed.series


def _with_halos(piece: Piece, before: list[Column], after: list[Column], offsets: np.ndarray, first: int) -> Part:
    return Part(stacked([before, piece.columns, after]), offsets, first)


def _edge(ends: Iterable[list[Column]], nothing: list[Column]) -> list[list[Column]]:
    """As many of these chunks' ends as make a halo."""
    taken, size = [nothing], 0
    for columns in ends:
        taken.append(columns)
        if (size := size + len(columns[0])) >= HALO:
            break
    return taken


class Spread:
    """It answers as `Observations` and `Rows` do, by way of the pool."""

    in_parts = True
    dataset: Dataset | None = None
    series: Series | None
    """Of the first rows."""

    def __init__(self, chunks: list[Chunk], choose: Choose, exclude: Sequence[str], pool: Pool) -> None:
        self._pool, self.series = pool, choose(joining.opening(chunks))
        self._original: Observations | None = None
        self.choice = Choice.like(self.series, [exclude] if isinstance(exclude, str) else exclude)
        held = pool.hold(pieces.read_piece, ((chunk.load, chunk.source, self.choice, HALO) for chunk in chunks))
        found = zip(chunks, held, pool.map(pieces.outline_of, zip(held)), strict=True)
        self.chunks, kept, outlines = zip(*(own for own in found if own[2]), strict=True)
        self.offsets = joining.sequence_offsets(self.chunks, outlines)
        self.bounds = np.cumsum([0, *(own.lengths.sum() for own in outlines)]).tolist()
        self._reordered = [n for n, own in enumerate(outlines) if own.is_reordered]
        self._glimpse, blocks = _glimpse(outlines), own_blocks(self.bounds, self.offsets)
        self._blocks, self._parts = list(blocks.values()), []
        for batch in (list(blocks)[n : n + 64] for n in range(0, len(blocks), 64)):  # few are ever held twice
            self._parts += pool.hold(_with_halos, ((kept[n], *self._halos(n, outlines)) for n in batch))
            pool.drop(kept[n] for n in batch)
        if len(self.chunks) > 1:
            self.series = replace(self.series, notes=self._notes(self.series))

    @classmethod
    def of(cls, dataset: Dataset, executor: Any, choose: Choose) -> Spread:
        pool = Pool(executor)
        try:
            spread = cls(dataset.chunks(executor if pool.is_dask else None), choose, dataset.exclude, pool)
        except pieces.UnjoinableError:
            if not (whole := dataset.as_one_chunk()):
                raise
            spread = cls(whole, choose, dataset.exclude, pool)
        spread.dataset = dataset
        return spread

    @classmethod
    def of_memory(cls, observed: Observations, pool: Pool) -> Spread:
        fields = {str(d): Field(lambda own=own: own) for d, own in enumerate(columns_of(observed.data))}  # type: ignore[misc]
        table = Table("x", fields, int(observed.offsets[-1]), str, lengths=np.diff(observed.offsets))
        spread = cls(list(sliced(table, 16)), lambda first: select(first, list(fields)), (), pool)
        spread._original, spread.series = observed, observed.series
        return spread

    def _halos(self, n: int, outlines: Sequence[Outline]) -> tuple[list[Column], list[Column], np.ndarray, int]:
        nothing = rows_of(outlines[n].head, slice(0))
        before = stacked(_edge((outlines[m].tail for m in range(n - 1, -1, -1)), nothing)[::-1])
        after = stacked(_edge((outlines[m].head for m in range(n + 1, len(outlines))), nothing))
        first, last = self.bounds[n] - len(before[0]), self.bounds[n + 1] + len(after[0])
        inner = self.offsets[self.offsets.searchsorted(first, "right") : self.offsets.searchsorted(last)]
        return before, after, np.r_[first, inner, last] - first, first

    def _notes(self, series: Series) -> tuple[str, ...]:
        n_files, n_sequences = len({chunk.source for chunk in self.chunks}), len(self.offsets) - 1
        sequences = f"{n_sequences:,} sequences" if n_sequences > 1 else "one sequence"
        parts = (
            f"{n_files:,} parts, from {self.chunks[0].source} to {self.chunks[-1].source}," if n_files > 1 else "parts"
        )
        kept = remove_notes(series.notes, Topic.SEQUENCES, Topic.MODELED_COLUMNS)
        return *kept, f"Read {self.bounds[-1]:,} rows of {', '.join(series.columns)} in {parts} as {sequences}."

    def located(self, error: RowError) -> RowError:
        """The error with its row named as the source names it."""
        if self._original:
            return self._original.located(error)
        n = int(np.searchsorted(self.bounds, error.row, "right")) - 1
        own = type(error)(error.row - self.bounds[n], error.problem, column=error.column)
        return Observations((), self.offsets, self.series_of(n)).located(own)

    def in_source_order(self, result: np.ndarray) -> np.ndarray:
        if self._original:
            return self._original.in_source_order(result)
        for n in self._reordered:
            rows = slice(*self.bounds[n : n + 2])
            result[rows] = Observations((), self.offsets, self.series_of(n)).in_source_order(result[rows])
        return result

    def series_of(self, n: int) -> Series:
        """Chunk n, read again. Nameless sequences are numbered through all the chunks."""
        table = self.chunks[n].table()
        if table is None or table.row_count != self.bounds[n + 1] - self.bounds[n]:
            raise InputError(f"{self.chunks[n].source}: has changed since it was first read")
        if table.names is None:
            first, last = self.offsets.searchsorted([self.bounds[n], self.bounds[n + 1] - 1], "right")
            table = replace(table, names=tuple(range(first, last + 1)))
        return self.choice.of(table)

    def _job(self, question: Any, chain: Transitions, emissions: Any, sums: Any = None) -> SpreadJob:
        looks_ahead = question not in (inference.log_likelihood, inference.sequence_log_likelihoods, inference.filtered)
        return SpreadJob(self._pool, self._parts, self._blocks, (question, chain, emissions), looks_ahead, sums)

    def log_likelihood(self, chain: Transitions, emissions: Any) -> float:
        return self._job(inference.log_likelihood, chain, emissions).run(allow_impossible=True)[0]

    def expect(self, chain: Transitions, emissions: Any) -> inference.Expectations:
        score, sums = self._job(inference.expect, chain, emissions, _statistics).run()
        return inference.Expectations(score, *sums)

    def by_chunk(self, question: Any, chain: Transitions, emissions: Emissions) -> tuple[float, Iterator[np.ndarray]]:
        """The score, and each chunk's rows of a path or of probabilities. A first pass finds where the parts meet."""
        job = self._job(question, chain, emissions)
        return job.run()[0], _recut(job.answers(_own_rows), np.diff(self.bounds).tolist())

    def ask(self, question: Any, chain: Transitions, emissions: Emissions) -> Any:
        """What the question gives for rows in memory."""
        if question is inference.log_likelihood:
            return self.log_likelihood(chain, emissions)
        if question is inference.sequence_log_likelihoods:
            (job := self._job(question, chain, emissions)).run(allow_impossible=True)
            result = np.zeros(len(self.offsets) - 1)
            for block, sums in zip(self._blocks, job.answers(_own_sequences), strict=True):
                result[self.offsets.searchsorted(block.start, "right") - 1 :][: len(sums)] += sums
            return result
        if question not in (inference.viterbi, inference.filtered, inference.smoothed):
            raise InputError("x: data in parts can be scored, decoded by Viterbi, filtered and smoothed, and no more")
        score, answers = self.by_chunk(question, chain, emissions)
        result = np.concatenate(list(answers))
        return result if question is inference.filtered else (score, result)

    # For a fit.

    def _picked(self, rows: np.ndarray) -> list[Column]:
        groups = (rows[slice(*rows.searchsorted([block.start, block.stop]))] for block in self._blocks)
        return stacked(
            self._pool.map(_rows_at, (call for call in zip(self._parts, groups, strict=True) if len(call[1])))
        )

    @property
    def is_small(self) -> bool:
        return self.bounds[-1] <= excerpt.WINDOWS * excerpt.WINDOW

    def specimen(self) -> Observations:
        """All the rows if they are few. Otherwise some rows, and each column's symbols or extremes."""
        columns = self._picked(np.arange(self.bounds[-1])) if self.is_small else self._glimpse
        with np.errstate(invalid="ignore"):  # a number that no family takes is found later, where it has a place
            tame = [
                np.where(abs(own) <= LARGEST, own, np.nan) if isinstance(own, np.ndarray) else own for own in columns
            ]
        return _Specimen(tame, self.offsets, self.series)

    def standing_in(self, blank: Emissions, is_searched: bool) -> tuple[Rows, float, np.ndarray]:
        """The excerpt that a fit in memory would take, which points here; how many rows hold something; and a sample.

        A search on few rows needs no more than the excerpt, which is all of them.
        """
        n_rows, calls = self.bounds[-1], zip(self._parts, self._blocks, repeat(blank))
        worth = np.diff(np.append(np.arange(0, n_rows, excerpt.WINDOW), n_rows)).astype(float)
        for block, missing in zip(self._blocks, self._pool.map(_missing_by_window, calls), strict=True):
            worth[block.start // excerpt.WINDOW :][: len(missing)] -= missing
        if not worth.any():
            raise InputError("x: every value is missing; give at least one")
        picked = np.arange(n_rows) if self.is_small else excerpt.stretches(worth, self.offsets)
        rows = self.select_rows(picked, blank)
        sample = rows.values if self.is_small else np.vstack([rows.values, blank.encode(self._glimpse)])
        return rows._replace(whole=None if self.is_small and is_searched else self), worth.sum(), sample

    def select_rows(self, indices: np.ndarray, emissions: Emissions) -> Rows:
        """Return the rows with these ascending indices, encoded and in memory."""
        layout = Rows(np.broadcast_to(0.0, (self.bounds[-1], 1)), self.offsets).picked(indices)
        return layout._replace(values=emissions.encode(self._picked(indices)))

    def score_segments(self, chain: Transitions, emissions: Emissions) -> SegmentScores:
        calls = zip(self._parts, self._blocks, repeat(chain), repeat(emissions))
        return concatenate_scores([scores for scores in self._pool.map(_score_segments, calls) if scores is not None])

    def sum_columns(self) -> np.ndarray:
        """Return the sum of each column over all the rows, without missing values."""
        return np.sum(list(self._pool.map(_sum_columns, zip(self._parts, self._blocks, strict=True))), axis=0)


class _Specimen(Observations):
    def located(self, error: RowError) -> RowError:
        """Its rows are from here and there."""
        column = (
            list(self.series.columns)[error.column] if self.series and isinstance(error.column, int) else error.column
        )
        return type(error)(error.row, error.problem, "x", column)


def _glimpse(outlines: Sequence[Outline]) -> list[Column]:
    variety = [pieces.distinct(column) for column in stacked(own.variety for own in outlines)]
    even = [column[np.arange(max(map(len, variety))) % len(column)] for column in variety]
    return stacked([*(own.head for own in outlines[:: len(outlines) // 32 + 1]), even])


def _recut(arrays: Iterator[np.ndarray], sizes: list[int]) -> Iterator[np.ndarray]:
    """The same rows, in arrays of these sizes."""
    held = next(arrays)
    for size in sizes:
        while len(held) < size:
            held = np.concatenate([held, next(arrays)])
        yield held[:size]
        held = held[size:].copy()


# What runs where the parts are.


def _statistics(expected: inference.Expectations, rows: Rows) -> Statistics:
    return tuple(expected[1:])


def _own_rows(answer: Any, rows: Rows) -> np.ndarray:
    assert rows.share
    return (answer[1] if isinstance(answer, tuple) else answer)[rows.share.block.start : rows.share.block.stop]


def _own_sequences(sums: np.ndarray, rows: Rows) -> np.ndarray:
    assert rows.share
    block = rows.share.block
    return sums[rows.offsets.searchsorted(block.start, "right") - 1 : rows.offsets.searchsorted(block.stop)]


def _rows_at(part: Part, rows: np.ndarray) -> list[Column]:
    return rows_of(part.data, rows - part.first)


def _score_segments(part: Part, block: Any, chain: Transitions, emissions: Emissions) -> SegmentScores | None:
    """Score the segments that begin in `block`. The last one ends in the halo."""
    start, stop = (row + -row % SEGMENT_LENGTH - part.first for row in (block.start, block.stop))
    values = encoded(part, emissions)[start:stop]
    return score_values(chain, emissions, values) if len(values) else None


def _sum_columns(part: Part, block: Any) -> np.ndarray:
    return np.nansum(as_matrix(part.data)[block.start - part.first : block.stop - part.first], axis=0)


def _missing_by_window(part: Part, block: Any, emissions: Emissions) -> np.ndarray:
    missing = emissions.missing_rows(encoded(part, emissions)[block.start - part.first : block.stop - part.first])
    return np.bincount((missing + block.start % excerpt.WINDOW) // excerpt.WINDOW)
