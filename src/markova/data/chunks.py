"""A data set as chunks, each of which can be read alone and fits in memory."""

import glob
import os
import re
from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import repeat, takewhile
from pathlib import Path
from typing import Any, ClassVar, NamedTuple
from urllib.parse import unquote

import numpy as np

from markova.data.checks import brief
from markova.data.columns import Column
from markova.data.files import PathLike, format_suffix
from markova.data.observations import is_dask_frame
from markova.data.reading import FASTA_SUFFIXES, count_parquet, read_parquet, read_table
from markova.data.table import Field, NoRowsError, Table
from markova.errors import InputError

CHUNK_ROWS, CHUNK_CELLS = 1 << 20, 1 << 22
_SUFFIXES = ".parquet", ".csv", ".tsv", *FASTA_SUFFIXES  # of the files that are taken from a folder


class Chunk(NamedTuple):
    load: Any
    """A function that gives its `Table`, or None if it is empty; or a future of Dask's that holds a data frame."""
    source: str
    begins: bool | None = None
    """Whether a sequence begins with it. If None, that is so where the column of names changes."""

    def table(self) -> Table | None:
        return table_of(self.load if callable(self.load) else self.load.result(), self.source)


@dataclass(frozen=True)
class Dataset:
    """Files that are read a chunk at a time, to be given in place of `x`. They are one table, end to end.

    Args:
        source: a file, a folder, a pattern such as "data/*.parquet", a list of those, or a Dask data frame.
        by_file: whether each file is a sequence of its own, or several.
        exclude: columns neither to model nor to order the rows by.
        reading: `encoding`, `decimal` or `tokens`, as for the command line.
    """

    in_parts: ClassVar = True
    source: Any
    by_file: bool = False
    exclude: Sequence[str] = ()
    reading: dict[str, Any] = field(default_factory=dict)

    def chunks(self, client: Any = None) -> list[Chunk]:
        """`client` is Dask's, if the work is to run on it."""
        if is_dask_frame(self.source):
            parts = self.source.to_delayed()
            names = [f"x, partition {n}" for n in range(len(parts))]
            loads = client.compute(parts) if client else map(partial, repeat(_of_partition), parts, names)
            return list(map(Chunk, loads, names, repeat(self.by_file or None)))
        files, root = files_of(self.source), _root(self.source)
        shapes = count_parquet([path for path in files if path.suffix.lower() == ".parquet"])
        return [chunk for path in files for chunk in self._of_file(path, _keys(path, root), shapes.get(path))]

    def with_symbols(self, symbols: Collection[Hashable] | None) -> Dataset:
        """Return a copy whose readers keep a model's `symbols`, such as " " and "NA", as symbols."""
        return replace(self, reading={"symbols": symbols, **self.reading})

    def as_one_chunk(self) -> list[Chunk]:
        """A data set of one Parquet file, for rows that must be reordered. Otherwise nothing."""
        files = [] if is_dask_frame(self.source) else files_of(self.source)
        if len(files) != 1 or files[0].suffix.lower() != ".parquet":
            return []
        keys = _keys(files[0], _root(self.source))
        load = partial(read_parquet, files[0].absolute(), str(files[0]), None, keys, self.reading.get("symbols"))
        return [Chunk(load, str(files[0]), self.by_file or None)]

    def check_apart(self, output: PathLike | None) -> None:
        """Refuse an output that is one of the inputs, or would be read as one the next time."""
        if output is None:
            return
        target = Path(output).resolve()
        if is_dask_frame(self.source):  # which does not say what files it reads
            if target.is_file():
                raise InputError(f"{output}: exists, and may be what the Dask frame reads; delete it, or give another")
            return
        if target.is_file() and any(map(target.samefile, files_of(self.source))):
            raise InputError(f"{output}: is an input, which would be lost; give another name")
        for given in map(Path, _names(self.source)):
            holders = (path for path in (target, *target.parents) if _is_named(path, given))
            if format_suffix(target) in _SUFFIXES and any(_is_shown(target.relative_to(path)) for path in holders):
                raise InputError(f"{output}: would become a part of the data in {given}; write it elsewhere")

    def _of_file(self, path: Path, keys: dict[str, str], shape: tuple[int, int] | None) -> Iterator[Chunk]:
        begins = self.by_file or None
        if format_suffix(path) in FASTA_SUFFIXES:  # a byte a row, so even a genome is held whole
            yield from sliced(read_table(path, **self.reading))
        elif shape is None:
            yield Chunk(partial(_of_text, path.absolute(), str(path), self.reading), str(path), begins)
        else:
            n_rows, width = shape
            size = min(CHUNK_ROWS, max(CHUNK_CELLS // width, 1 << 14))
            for first in range(0, n_rows, size):
                rows = range(first, first + size)
                load = partial(read_parquet, path.absolute(), str(path), rows, keys, self.reading.get("symbols"))
                yield Chunk(load, str(path), None if first else begins)


def _root(source: Any) -> Path:
    """The folder that holds all that `source` names. Those above it say nothing about the data."""
    folders = []
    for given in map(Path, _names(source)):
        fixed = given if given.exists() else Path(*takewhile(lambda part: glob.escape(part) == part, given.parts))
        folders.append(fixed.absolute() if fixed.is_dir() else fixed.absolute().parent)
    shared = takewhile(lambda parts: len(set(parts)) == 1, zip(*(own.parts for own in folders), strict=False))
    return Path(*(parts[0] for parts in shared))


def _keys(path: Path, root: Path) -> dict[str, str]:
    """The columns that folders such as id=7 stand for."""
    pairs = (folder.partition("=") for folder in path.absolute().parts[len(root.parts) : -1])
    return {name: unquote(value) for name, sign, value in pairs if name and sign}


def _of_text(path: Path, source: str, reading: dict[str, Any]) -> Table | None:
    with suppress(NoRowsError):
        return read_table(path, **reading, source=source)
    return None


def _of_partition(partition: Any, source: str) -> Table | None:
    return table_of(partition.compute(), source)


def table_of(load: Any, source: str) -> Table | None:
    """From a chunk's `load`, which Dask turns into the frame if it is a future."""
    from markova.data.frames import table_from_frame

    if callable(load):
        return load()
    return replace(table_from_frame(load), source=source, place=partial(_row_of, source)) if len(load) else None


def _row_of(source: str, row: int) -> str:
    return f"{source}, row {row}"


def _names(source: Any) -> Sequence[PathLike]:
    names = source if isinstance(source, list | tuple) else [source]
    if not all(isinstance(name, str | os.PathLike) for name in names):
        raise InputError(f"source: got {brief(source)}; give files, a folder, a pattern or a Dask data frame")
    return names


def files_of(source: Any) -> list[Path]:
    """A list keeps its order. Within a folder or pattern, numbers in names go by value, so part-2 is before part-10."""
    files: list[Path] = []
    for given in _names(source):
        found = [Path(given)] if Path(given).exists() else _matching(str(given))
        if not (found := [file for path in found for file in (_within(path) if path.is_dir() else [path])]):
            raise InputError(f"{given}: cannot be read, since there is no such file, or no data file in it")
        files += found
    if not files or len({path.resolve() for path in files}) < len(files):
        raise InputError(f"source: got {brief(source)}; give one or more files, each once")
    return files


def _is_shown(relative: Path) -> bool:
    """Writers keep their own records in files and folders whose names begin with _ or a point."""
    return not any(part[0] in "_." for part in relative.parts)


def _is_named(path: Path, given: Path) -> bool:
    """Whether a folder or a pattern stands for this path."""
    return path == given.resolve() if given.exists() else path.match(str(given.resolve())) and path.name[:1] != "_"


def _matching(pattern: str) -> list[Path]:
    found = map(Path, glob.glob(pattern, recursive=True))  # noqa: PTH207
    return _in_order(path for path in found if path.name[:1] != "_" or Path(pattern).name[:1] == "_")


def _within(folder: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot be read ({error.strerror})")

    paths = [Path(root, name) for root, _, names in os.walk(folder, onerror=refuse) for name in names]
    shown = (path for path in paths if _is_shown(path.relative_to(folder)))
    return _in_order(path for path in shown if format_suffix(path) in _SUFFIXES)


def _in_order(paths: Any) -> list[Path]:
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(30), str(path)))


def is_chunked(path: Path) -> bool:
    return path.suffix.lower() == ".parquet" or format_suffix(path) in FASTA_SUFFIXES


def is_many(path: PathLike) -> bool:
    """Whether a name stands for a folder or a pattern."""
    return Path(path).is_dir() or (not Path(path).exists() and glob.escape(str(path)) != str(path))


def sliced(table: Table, least: int = 1) -> Iterator[Chunk]:
    """A table without cells, which marks its own sequences, as chunks: at least so many, if it is large."""
    assert table.lengths is not None
    offsets = np.append(0, np.cumsum(table.lengths))
    size = min(max(-(-table.row_count // least), 4096), CHUNK_ROWS)
    for first in range(0, table.row_count, size):
        stop = min(first + size, table.row_count)
        low, high = int(offsets.searchsorted(first, "right")) - 1, int(offsets.searchsorted(stop))
        columns = {name: own.values[first:stop] for name, own in table.fields.items()}
        lengths, names = np.diff(offsets[low : high + 1].clip(first, stop)), table.names and table.names[low:high]
        load = partial(_of_columns, table.source, first, columns, lengths, names, table.notes)
        yield Chunk(load, table.source, bool(offsets[low] == first))


def _of_columns(source: str, first: int, columns: dict[str, Column], lengths: Any, names: Any, notes: Any) -> Table:
    fields = {name: Field(partial(lambda column: column, column)) for name, column in columns.items()}
    return Table(
        source, fields, int(lengths.sum()), lambda row: _row_of(source, first + row + 1), notes, lengths, names
    )
