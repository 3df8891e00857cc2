"""CSV and its relatives. The first lines show where the table is, and DuckDB reads it."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from markova.data.cells import table_from_cells
from markova.data.spelling import NO_NUMBER, is_value
from markova.data.sql import Database, connect, create_cells, literal, scratch_path
from markova.data.table import NoRowsError, Table
from markova.errors import InputError

HEAD_ROWS = 60
TITLE_ROWS = 20
MOST_COLUMNS = 25_000
BLOCK = 1 << 18
HEAD_SIZE = 1 << 18  # characters, past which the head ends once most of its rows are alike
QUOTED_CELL = r'(?<![^\r\n\t,;|])"(?:[^"]|"")*+"'


class Record(NamedTuple):
    line: int
    offset: int
    cells: list[str]

    @property
    def filled_width(self) -> int:
        return next((width for width in range(len(self.cells), 0, -1) if self.cells[width - 1]), 0)


def read_delimited(text: str, source: str, decimal: str | None = None, symbols: Collection[Hashable] = ()) -> Table:
    """A table from `text`, which has "\\n" after every line. A model's `symbols` are never a header."""
    import duckdb

    separator = find_separator(text) or ","
    texts = {symbol for symbol in symbols if isinstance(symbol, str)}
    has_line_breaks = any("\n" in symbol for symbol in texts)
    # In a tagged corpus a lone quotation mark is a word, unless it may open a symbol that has a tab or line break.
    if separator == "\t" and '"' in text and not has_line_breaks and not any("\t" in symbol for symbol in texts):
        text = re.sub(r'(?<![^\t\n])"(?=[\t\n])', '""""', text)
    if blank_symbols := {symbol for symbol in texts if symbol.isspace()}:
        text = _quote_blank_symbols(text, separator, blank_symbols)
    head = head_of(text, separator)
    if not head:
        raise InputError(f"{source}: has no data, only empty rows")
    stripped_symbols = {symbol.strip() for symbol in texts}  # as the cells of a `Record` are
    title_rows = count_title_rows(head, stripped_symbols)
    first, *rest = head[title_rows:]
    if len(first.cells) > MOST_COLUMNS:
        advice = f"the limit is {MOST_COLUMNS:,}, and each step takes a row of its own"
        raise InputError(f"{source}, line {first.line}: has {len(first.cells):,} columns; {advice}")
    notes = [f"Skipped the title above line {first.line}."] if title_rows else []
    if has_header := not all(cell in stripped_symbols for cell in first.cells) and _is_header(
        first.cells, [record.cells for record in rest]
    ):
        if not rest:
            raise NoRowsError(source)
        names, start = first.cells[: first.filled_width], rest[0].offset
    else:
        names, start = [""] * len(first.cells), first.offset
        notes.append(f"Line {first.line} is data, not a header, so columns are named by position.")

    def data_records() -> Iterator[Record]:
        return islice(records(text, separator), title_rows + has_header, None)

    def place(row: int) -> str:
        return f"{source}, line {next(islice(data_records(), row, None), first).line}"

    empty_row = _empty_row(separator)
    end = len(text)
    while text[end - 1] == "\n":  # rstrip would be one more copy of a large text
        end -= 1
    pattern = rf'\n(?=[\s"{separator}]){empty_row}(?=\n|\Z)'
    if has_line_breaks:  # an empty line in a quoted cell may be part of a symbol
        body = re.sub(rf"({QUOTED_CELL})|{pattern}", r"\1", text[start:end])
        skipped = text.count("\n", start, end) - body.count("\n")
    else:
        body, skipped = re.subn(pattern, "", text[start:end])
    if skipped:
        notes.append(f"Skipped empty rows ({skipped}); write NA where a step is missing.")
    total = re.match(r'"?((?:grand )?(?:total|sum))"?\s*[,;|\t].*\d', body[body.rfind("\n") + 1 :], re.I)
    if len(names) > 1 and total and total[1] not in texts:
        raise InputError(f"{source}: the last row is a total, not an observation; remove it")
    try:
        database = load_cells(body, separator, len(names))
    except duckdb.Error as error:
        for record in data_records():
            if len(record.cells) < len(names) or record.filled_width > len(names):
                problem = f"expected {len(names)} cells, found {len(record.cells)}; is the row cut short or misquoted?"
                raise InputError(f"{source}, line {record.line}: {problem}") from None
        found = re.search(r"on Line: (\d+)", str(error))
        where = place(int(found[1]) - 1) if found else source
        raise InputError(f"{where}: not valid CSV; look for an unclosed quote or a line over 2 MB") from None
    return table_from_cells(
        database, source, names, place, notes, decimal or (",." if separator == ";" else ".,"), symbols
    )


def _quote_blank_symbols(text: str, separator: str, blank_symbols: set[str]) -> str:
    """Quote the cells that equal one of a model's whitespace symbols, in the lines that would pass for empty."""

    def quote_line(match: re.Match[str]) -> str:
        cells = (f'"{cell}"' if cell in blank_symbols else cell for cell in match[0].split(separator))
        return match[1] or separator.join(cells)

    return re.sub(rf"(?m)({QUOTED_CELL})|^[ \t{separator}]+$", quote_line, text)


def load_cells(body: str, separator: str, width: int) -> Database:
    """A database whose table `cells` holds these rows as text."""
    database = connect()
    columns = ", ".join(f"c{position}: 'VARCHAR'" for position in range(width))
    with scratch_path() as path:
        with path.open("wb") as file:  # in blocks, which stay in the cache
            file.writelines(body[first : first + BLOCK].encode() for first in range(0, len(body), BLOCK))
        return create_cells(
            database,
            f"FROM read_csv({literal(path)}, auto_detect = false, header = false, new_line = '\\n', "
            f"""delim = {literal(separator)}, quote = '"', escape = '"', columns = {{{columns}}})""",
        )


def records(text: str, separator: str) -> Iterator[Record]:
    """The rows that are not empty, slowly: for the head of a file, and for naming a line in a message."""
    empty_row = re.compile(_empty_row(separator) + "\n")
    starts: list[tuple[int, int]] = []

    def lines() -> Iterator[str]:
        for number, line in enumerate(re.finditer(".*\n", text), 1):
            if not empty_row.fullmatch(line[0]):
                starts.append((number, line.start()))
                yield line[0]

    try:
        for cells in csv.reader(lines(), delimiter=separator, skipinitialspace=True):
            yield Record(*starts[0], [cell.strip() for cell in cells])
            starts.clear()
    except csv.Error:  # a cell of more than 128 kB, most likely from an unclosed quote
        yield Record(*starts[0], [""])


def head_of(text: str, separator: str) -> list[Record]:
    """The first rows, and only a few if they are very long."""
    head: list[Record] = []
    for record in islice(records(text, separator), HEAD_ROWS):
        head.append(record)
        if record.offset > HEAD_SIZE and sum(len(own.cells) == len(record.cells) for own in head) > len(head) / 2 > 1:
            break
    return head


def find_separator(text: str) -> str | None:
    """The character that splits most of the first rows into the same number of cells."""
    votes: dict[str, int] = {}
    for separator in "\t;|,":
        rows = [record.cells for record in head_of(text, separator)]
        if separator == "," and len(rows) > 1 and len(rows[0]) == 1 and _are_decimal_commas(rows[1:]):
            return max(votes, key=votes.__getitem__, default=";")
        if (width := _commonest(map(len, rows))) > 1:
            votes[separator] = sum(len(row) == width for row in rows)
    return max(votes, key=votes.__getitem__, default=None)


def _are_decimal_commas(rows: list[list[str]]) -> bool:
    """Whether rows under a single name are one number each, though commas split them."""
    split = [",".join(row) for row in rows if len(row) > 1]
    return bool(split) and all(re.fullmatch(r"-?[\d.]+,\d+([eE][-+]?\d+)?", number) for number in split)


def _empty_row(separator: str) -> str:
    # A lone "" is how a one-column file spells a missing value, so it is no empty row.
    return rf'(?:[ \t{separator}]|""(?={re.escape(separator)})|(?<={re.escape(separator)})"")*+'


def _commonest(widths: Iterable[int]) -> int:
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def count_title_rows(head: list[Record], symbols: Collection[str] = ()) -> int:
    """Rows above the table: those narrower than it, marked as remarks, or set off by an empty row."""
    width = _commonest(record.filled_width for record in head)
    count = 0
    for index, (record, following) in enumerate(pairwise(head[:TITLE_ROWS])):
        if is_value(record.cells[0]) or record.cells[0] in symbols:
            break
        is_narrow = index == count and record.filled_width < width
        is_remark = record.cells[0].startswith(("#", "sep=")) or record.filled_width == 0
        is_set_off = (is_remark or following.line > record.line + 1) and not any(map(is_value, following.cells))
        heads_values = any(is_value(cell) for below in head[index + 2 : index + 3] for cell in below.cells)
        if is_narrow or (is_set_off and (heads_values or (index == 0 and " " in record.cells[0]))):
            count = index + 1
    return count


def _is_header(first: list[str], rows: list[list[str]]) -> bool:
    """A row is data if it has values wherever the rows below do or, among words only, if its words recur."""
    if first[:2] == ["", "0"]:  # pandas writes this above an index and unnamed columns
        return True
    if all(is_value(cell) or cell.lower() in NO_NUMBER for cell in first) and any(map(is_value, first)):
        return False
    columns = list(zip(first, zip(*rows, strict=False), strict=False))
    above_values = [cell for cell, below in columns if sum(map(is_value, below)) > len(below) / 2]
    if above_values:
        return not all(map(is_value, above_values))
    return not columns or not all(cell in below for cell, below in columns)
