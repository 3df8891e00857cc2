"""Columns out, as CSV, TSV or Parquet."""

import glob
import re
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from itertools import compress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from markova.data.columns import Column, Symbols
from markova.data.files import PathLike, atomic_path, format_suffix, opener_of
from markova.data.spelling import FORMULA_STARTS
from markova.data.sql import Database, connect, literal, scratch_path
from markova.data.table import Table, distinct_names
from markova.errors import InputError

NUMERIC_TYPES = "BIGINT", "DOUBLE"
_FORMULA_CODES = ", ".join(str(ord(start)) for start in FORMULA_STARTS)


class _OutputColumn(NamedTuple):
    sql: str
    is_text: bool = False
    is_escaped: bool = False
    """Whether it is CSV text, in which a leading apostrophe already escapes a formula."""
    needs_quotes: bool = False
    """Whether a value could pass for padding or for an empty line."""


def write_table(columns: Mapping[str, Column], path: PathLike | None = None) -> None:
    """Write columns of equal length: TSV or Parquet by suffix, else CSV. None or "-" is standard output."""
    database = connect()
    expressions = _register(database, list(columns.values()))
    _copy(database, list(columns), expressions, "arrays", path)


def write_appended(table: Table, extra: Mapping[str, Column], path: PathLike | None = None) -> None:
    """Write the table's rows with `extra` columns. One whose name is taken gets a suffix, as in state_2.

    In Parquet, a CSV column that the model read as numbers is written as those numbers. Any other stays text, unless
    a numeric type reproduces the text of all its cells.
    """
    _write_rows(table, extra, path, infers_types=True)


def _write_rows(table: Table, extra: Mapping[str, Column], path: PathLike | None, *, infers_types: bool) -> list[str]:
    """Return the output names of the CSV columns whose type is open, unless it `infers_types` itself."""
    added = list(extra.values())
    if table.database is None:
        database, own = connect(), {name: field.source_values for name, field in table.fields.items()}
        if table.lengths is not None:
            numbers = np.repeat(np.arange(len(table.lengths), dtype=np.int32), table.lengths)
            own = {"sequence": numbers + 1 if table.names is None else Symbols(numbers, table.names), **own}
        _copy(database, [*own, *extra], _register(database, [*own.values(), *added]), "arrays", path)
        return []
    if any(len(column) != table.row_count for column in added):
        raise InputError(f"extra: each column needs a value for each of the {table.row_count} rows")
    cells = [
        _OutputColumn(f"c{index}", str(kind) == "VARCHAR", index >= table.typed_column_count)
        for index, kind in enumerate(table.database.table("cells").types)
    ]
    parsed: dict[int, np.ndarray] = {}
    untyped: list[int] = []
    for index, (name, field) in enumerate(table.fields.items()):
        if not cells[index].is_escaped or format_suffix(path) != ".parquet":
            continue
        modelled = table.modelled_columns.get(name)
        if isinstance(modelled, Symbols) and any(map(_is_spelled_differently_in_csv, map(str, modelled.names))):
            text = f"coalesce(c{index}, '')" if "" in modelled.names else f"c{index}"
            cells[index] = _OutputColumn(f"CASE WHEN {_looks_escaped(text)} THEN {text}[2:] ELSE {text} END")
        elif isinstance(modelled, np.ndarray) and not _has_rounded_integers(modelled):
            parsed[index] = np.asarray(field.values)
        else:
            untyped.append(index)
    expressions = _register(table.database, [*added, *parsed.values()])
    for (index, values), column in zip(parsed.items(), expressions[len(added) :], strict=True):
        is_integral = not ((values > np.floor(values)) | np.isinf(values)).any()
        cells[index] = _OutputColumn(f"TRY_CAST({column.sql} AS BIGINT)") if is_integral else column
    if infers_types:
        casts = _infer_lossless_casts(table.database, "cells", [cells[index].sql for index in untyped])
        cells = [_OutputColumn(casts[column.sql]) if column.sql in casts else column for column in cells]
    names = [*table.fields, *extra]
    _copy(table.database, names, cells + expressions[: len(added)], "cells POSITIONAL JOIN arrays", path)
    output_names = distinct_names(names, str.casefold)
    return [] if infers_types else [output_names[index] for index in untyped]


def _is_spelled_differently_in_csv(symbol: str) -> bool:
    return not symbol or symbol.lstrip("'").startswith(FORMULA_STARTS)


def _has_rounded_integers(values: np.ndarray) -> bool:
    return bool((np.abs(values) >= 2**53).any() and not (values > np.floor(values)).any())


def _infer_lossless_casts(database: Database, source: str, columns: Sequence[str]) -> dict[str, str]:
    """Return a numeric cast for each text column all of whose values print as the same text after it.

    So 7 and 1.5 are numbers, and 007, +7, 1.10, 12E3 and NA are not. The first rows rule out most candidates.
    """
    candidates = [(column, kind) for column in columns for kind in NUMERIC_TYPES]
    for rows in f"(FROM {source} LIMIT 100)", source:
        checks = [f"bool_and({c} IS NOT DISTINCT FROM TRY_CAST({c} AS {kind})::VARCHAR)" for c, kind in candidates]
        [results] = database.execute(f"SELECT {', '.join(checks)} FROM {rows}").fetchall() if checks else [()]
        candidates = list(compress(candidates, results))
    return {column: f"{column}::{kind}" for column, kind in reversed(candidates)}


def _quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _register(database: Database, columns: Sequence[Column]) -> list[_OutputColumn]:
    """Offer the columns as the view `arrays`."""
    if len({len(column) for column in columns}) != 1:
        raise InputError(f"columns: got lengths {[len(column) for column in columns]}; they must be equal")
    arrays, expressions = {}, []
    for position, column in enumerate(columns):
        name = f"a{position}"
        if not isinstance(column, Symbols) and np.asarray(column).dtype.kind not in "biuf":
            names, codes = np.unique(np.asarray(column, str), return_inverse=True)
            column = Symbols(codes, tuple(names.tolist()))
        if isinstance(column, Symbols):
            # Rows point at shared strings. A list of names in the SQL would be copied for each block of rows.
            texts = list(map(str, column.names))
            arrays[name] = np.array([*texts, None], object)[column.codes]
            needs_quotes = any(text != text.strip() for text in texts)
            expressions.append(_OutputColumn(f"{name}::VARCHAR", is_text=True, needs_quotes=needs_quotes))
        else:
            arrays[name] = np.ascontiguousarray(column)
            expressions.append(_OutputColumn(name))
    database.register("arrays", arrays)
    return expressions


def _looks_escaped(text: str) -> str:
    """Return SQL for whether `spelling.unescaped` would remove an apostrophe from `text`."""
    return f"(starts_with({text}, '''') AND ascii(ltrim({text}, '''')) IN ({_FORMULA_CODES}))"


def _defused(column: _OutputColumn) -> str:
    """SQL that puts an apostrophe before what a spreadsheet would run, and before text that looks so escaped.

    Lone signs, numbers and telephone numbers are harmless.
    """
    text = column.sql
    harmless = literal(r".|[-+][-\d.,' ()]*([eE][-+]?\d+)?%?")
    is_formula = f"ascii({text}) IN ({_FORMULA_CODES}) AND NOT regexp_full_match({text}, {harmless})"
    if not column.is_escaped:
        is_formula += f" OR {_looks_escaped(text)}"
    return f"CASE WHEN {is_formula} THEN '''' || {text} ELSE {text} END"


def _copy(
    database: Database, names: list[str], expressions: list[_OutputColumn], source: str, path: PathLike | None
) -> None:
    import duckdb

    if format_suffix(path) == ".parquet":
        options, values = "FORMAT parquet", [column.sql for column in expressions]
    else:
        separator = "\t" if format_suffix(path) == ".tsv" else ","
        options = f"FORMAT csv, HEADER, DELIMITER {literal(separator)}"
        options += ", NULLSTR 'NA'" if len(names) == 1 else ""  # readers skip an empty line
        values = [_defused(column) if column.is_text else column.sql for column in expressions]
        names = ["'" + name if name.startswith(FORMULA_STARTS) else name for name in names]
    aliases = list(map(_quote_identifier, distinct_names(names, str.casefold)))
    quoted = [alias for alias, column in zip(aliases, expressions, strict=True) if column.needs_quotes]
    if quoted and format_suffix(path) != ".parquet":
        options += f", FORCE_QUOTE ({', '.join(quoted)})"
    query = f"SELECT {', '.join(f'{sql} AS {alias}' for sql, alias in zip(values, aliases, strict=True))} FROM {source}"
    # Without PRESERVE_ORDER, DuckDB 2.0 shuffles blocks of rows when a query repeats a subexpression.
    options += ", PRESERVE_ORDER true, USE_TMP_FILE false"
    to_stdout = path is None or str(path) == "-"
    with scratch_path() if to_stdout else atomic_path(str(path)) as target:
        try:
            database.execute(f"COPY ({query}) TO {literal(target.absolute())} ({options})")
        except duckdb.IOException as error:
            raise InputError(f"{path or 'standard output'}: cannot be written ({str(error).splitlines()[0]})") from None
        if to_stdout:
            with target.open("rb") as written:
                _to_stdout(written)


def _to_stdout(written: BinaryIO) -> None:
    sys.stdout.flush()
    if sys.stdout.isatty():  # where control codes would be obeyed
        sys.stdout.buffer.writelines(re.sub(rb"[\0-\x08\x0b-\x1f]|\xc2[\x80-\x9f]", b"?", line) for line in written)
    else:
        shutil.copyfileobj(written, sys.stdout.buffer)
    sys.stdout.flush()


def write_in_turn(parts: Iterable[tuple[Table, Mapping[str, Column]]], path: PathLike | None = None) -> None:
    """`write_appended` for one table after another, of which only one is held at a time."""
    if format_suffix(path) == ".parquet":
        _write_parquet_in_turn(parts, str(path))
        return
    with ExitStack() as stack:
        piece, out, first = stack.enter_context(scratch_path()).with_suffix(format_suffix(path)), None, None
        if path is not None and str(path) != "-":
            out = stack.enter_context(opener_of(path)(stack.enter_context(atomic_path(path)), "wb"))
        for table, extra in parts:
            write_appended(table, extra, piece)
            with piece.open("rb") as written:
                header = written.readline()
                while header.count(b'"') % 2:
                    header += written.readline()
                header = header.lower().replace(b'"', b"")  # a name is quoted if its column is
                if first is None:
                    first, _ = header, written.seek(0)
                elif header != first:
                    raise InputError(f"{table.source}: its columns are not those of the first file, in the same order")
                shutil.copyfileobj(written, out) if out else _to_stdout(written)


def _write_parquet_in_turn(parts: Iterable[tuple[Table, Mapping[str, Column]]], path: str) -> None:
    import duckdb

    with scratch_path() as stem, atomic_path(path) as target:
        pieces: list[Path] = []
        untyped: set[str] = set()
        for table, extra in parts:
            pieces.append(stem.with_name(f"{len(pieces)}.parquet"))
            untyped.update(_write_rows(table, extra, pieces[-1], infers_types=False))
        try:
            database = connect()
            _prevent_lossy_promotion(database, pieces)
            rows = database.sql(f"FROM {(source := _scan_pieces(pieces))}")
            texts = {name for name, kind in zip(rows.columns, rows.types, strict=True) if str(kind) == "VARCHAR"}
            casts = _infer_lossless_casts(database, source, list(map(_quote_identifier, sorted(untyped & texts))))
            columns = ", ".join(f"{casts.get(name, name)} AS {name}" for name in map(_quote_identifier, rows.columns))
            # One thread keeps the order without holding rows back.
            database.execute(
                f"SET threads = 1; COPY (SELECT {columns} FROM {source}) TO {literal(target.absolute())} "
                "(FORMAT parquet, PRESERVE_ORDER true, USE_TMP_FILE false)"
            )
        except duckdb.Error as error:
            raise InputError(f"{path}: cannot be written ({str(error).splitlines()[0]})") from None


def _scan_pieces(pieces: Sequence[Path]) -> str:
    paths = ", ".join(literal(glob.escape(str(piece))) for piece in pieces)
    return f"read_parquet([{paths}], union_by_name = true, hive_partitioning = false)"


def _prevent_lossy_promotion(database: Database, pieces: Sequence[Path]) -> None:
    """Rewrite as text each column that the pieces' common type would alter, as DOUBLE does an integer above 2⁵³."""
    union = database.sql(f"FROM {_scan_pieces(pieces)}")
    common_types = {name.casefold(): str(kind) for name, kind in zip(union.columns, union.types, strict=True)}
    for piece in pieces:
        rows = database.sql(f"FROM {(source := _scan_pieces([piece]))}")
        casts = []
        for name, kind in zip(rows.columns, map(str, rows.types), strict=True):
            column, common_type = _quote_identifier(name), common_types.get(name.casefold(), kind)
            is_altered = f"{column} IS DISTINCT FROM TRY_CAST(TRY_CAST({column} AS {common_type}) AS {kind})"
            if common_type not in (kind, "VARCHAR") and rows.filter(is_altered).limit(1).fetchall():
                casts.append(f"{column}::VARCHAR AS {column}")
        if casts:
            with atomic_path(piece) as target:
                query = f"SELECT * REPLACE ({', '.join(casts)}) FROM {source}"
                database.execute(f"COPY ({query}) TO {literal(target)} (PRESERVE_ORDER true, USE_TMP_FILE false)")
