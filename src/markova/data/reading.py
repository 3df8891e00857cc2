"""Read a file of observations in whichever format it has."""

import glob
import re
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from markova.data.cells import table_from_cells
from markova.data.delimited import HEAD_ROWS, QUOTED_CELL, find_separator, head_of, read_delimited
from markova.data.fasta import FASTA_START, read_fasta
from markova.data.files import PathLike, decode, format_suffix, read_bytes, source_name
from markova.data.plain import Tokens, read_plain
from markova.data.spelling import NO_NUMBER, are_numbers, is_value
from markova.data.sql import connect, create_cells, literal, scratch_path
from markova.data.table import Table
from markova.errors import InputError

FASTA_SUFFIXES = ".fa", ".fasta", ".fna", ".faa"


def read_table(
    path: PathLike,
    encoding: str | None = None,
    *,
    tokens: Tokens | None = None,
    symbols: Collection[Hashable] | None = None,
    decimal: Literal[".", ","] | None = None,
    source: str | None = None,
) -> Table:
    """Read CSV, TSV, Parquet, FASTA or plain text, gzipped or not. "-" is standard input.

    `tokens` says whether the symbols of plain text are letters or words; a model's `symbols` imply it.
    `decimal` names the decimal mark, for numbers such as 1,234 that leave it open.
    `source` is what messages call the file, if not `path`.
    """
    if tokens not in (None, "letters", "words"):
        raise InputError(f"tokens: got {tokens!r}; give 'letters' or 'words'")
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal: got {decimal!r}; give '.' or ','")
    source, suffix = source or source_name(path), format_suffix(path)
    data = read_bytes(path, source)
    if not data:
        raise InputError(f"{source}: is empty")
    if suffix == ".parquet" or data.startswith(b"PAR1\x15"):
        with scratch_path() as copy:
            copy.write_bytes(data)
            return read_parquet(copy, source, symbols=symbols)
    is_delimited = suffix in (".csv", ".tsv")
    if suffix in FASTA_SUFFIXES or (not is_delimited and not tokens and FASTA_START.match(data)):
        return read_fasta(decode(data, source, encoding).encode() if encoding else data, source)
    text = decode(data, source, encoding)
    del data  # a large file is in memory often enough already
    if "\0" in text:
        raise InputError(f"{source}: is not text; if it is UTF-16, give --encoding utf-16")
    if not text or text.isspace():
        raise InputError(f"{source}: is empty")
    if "\r" in text and any("\r" in str(symbol) for symbol in symbols or ()):
        text = re.sub(rf"({QUOTED_CELL})|\r\n?", lambda match: match[1] or "\n", text)
    elif "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if not text.endswith("\n"):
        text += "\n"
    if not is_delimited and not tokens and not _is_made_of(text, symbols or ()):
        text = _with_tabs_between_columns(text)
        is_delimited = _is_table(text, suffix == ".txt")
    if is_delimited:
        return read_delimited(text, source, decimal, symbols if isinstance(symbols, frozenset) else set(symbols or ()))
    return read_plain(text, source, tokens, symbols, decimal)


def _is_made_of(text: str, symbols: Collection[Hashable]) -> bool:
    """Whether the text begins with words, or letters, that are a model's symbols."""
    if re.match(r"\S+,(true_)?state\n", text[:2000]):  # the header that `hmm sample` writes
        return False
    known, words = set(map(str, symbols)), text[:2000].split()[:20]
    return all(word in known for word in words) or all(letter in known for word in words for letter in word)


def _with_tabs_between_columns(text: str) -> str:
    """Numbers in columns with spaces between, as NumPy and R write them, become a table. Other text is unchanged."""
    lines = [line.split() for line in text[:100_000].split("\n")[:-1] if line.strip()][:HEAD_ROWS]
    if len(lines) < 4 or "\t" in text[:100_000] or len(set(map(len, lines[1:]))) > 1 or len(lines[1]) < 2:
        return text
    cells = [cell for line in lines[1:] for cell in line]
    if any(cell[-1] in ",;|" for cell in cells) or not all(
        is_value(cell) or cell.lower() in NO_NUMBER for cell in cells
    ):
        return text
    return re.sub(" +", "\t", re.sub(r"(?m)^(# )? *| +$", "", text))


def _is_table(text: str, is_txt: bool) -> bool:
    """Whether text that is not named as a table is one. Prose has commas too, so .txt needs numbers or tabs."""
    separator = find_separator(text)
    rows = [record.cells for record in head_of(text, separator or ",")]
    if len(rows) < 2:
        return False
    if separator:
        return not is_txt or separator == "\t" or any(map(is_value, rows[-1]))
    name, *cells = (row[0] for row in rows)
    if is_value(name) or name in cells or any(" " in cell for cell in cells):
        return False
    return are_numbers(cells) or (not is_txt and len(name) > 1 and len(set(cells)) < len(cells))


def _scan(path: Path) -> str:
    return f"read_parquet({literal(glob.escape(str(path.absolute())))}, hive_partitioning = false)"


@contextmanager
def _as_parquet(path: Path, source: str) -> Iterator[None]:
    import duckdb

    try:
        path.open("rb").close()
        yield
    except OSError as error:
        raise InputError(f"{source}: cannot be read ({error.strerror})") from None
    except duckdb.Error, UnicodeDecodeError:
        raise InputError(f"{source}: not a complete Parquet file; is it cut short?") from None


def count_parquet(paths: Sequence[Path]) -> dict[Path, tuple[int, int]]:
    """Each one's rows and columns, from the footer alone. Opening a database takes longer than ten footers."""
    if not paths:
        return {}
    database, shapes = connect(), {}
    for path in paths:
        with _as_parquet(path, str(path)):
            shapes[path] = database.sql(f"FROM {_scan(path)}").shape
    return shapes


def read_parquet(
    path: Path,
    source: str,
    rows: range | None = None,
    constants: Mapping[str, str] = {},
    symbols: Collection[Hashable] | None = None,
) -> Table:
    """`constants` are further columns, such as the folders of a partitioned data set stand for."""
    database = connect()
    with _as_parquet(path, source):
        names = database.sql(f"FROM {_scan(path)}").columns
        added = {name: literal(value) for name, value in constants.items() if name not in names}
        cells = [*(f"#{position + 1}" for position in range(len(names))), *added.values()]
        where = f"WHERE file_row_number BETWEEN {rows[0]} AND {rows[-1]}" if rows else ""
        listed = ", ".join(f"{cell} AS c{position}" for position, cell in enumerate(cells))
        create_cells(database, f"SELECT {listed} FROM {_scan(path)} {where}")
    first = rows[0] + 1 if rows else 1
    return table_from_cells(
        database,
        source,
        [*names, *added],
        lambda row: f"{source}, row {first + row}",
        known=symbols or (),
        typed_column_count=len(names),
    )
