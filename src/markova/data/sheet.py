"""A small table as it was typed, for readers to whom 1/3 is a number and 0.1 is exact."""

import re
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice

from markova.data.delimited import Record, count_title_rows, find_separator, head_of, records
from markova.data.exact import typed
from markova.data.files import PathLike, read_text, source_name
from markova.data.spelling import unescaped
from markova.errors import InputError

PROBABILITY_NAMES = ("probability", "probabilities", "prob", "chance", "p", "pr")
COUNT_NAMES = ("count", "counts", "frequency", "freq", "weight", "n")


@dataclass(frozen=True)
class Sheet:
    source: str
    text: str
    """From the first row below any title."""
    separator: str
    skipped: int
    """The lines above `text`."""
    first: list[str]
    """The cells of the first row, which may be a header."""

    def rows(self, most: int) -> list[Record]:
        """All rows, the first included, without any empty columns at the right."""
        found = list(islice(records(self.text, self.separator), most + 2))
        if len(found) > most + 1:
            raise InputError(f"{self.source}: has more than {most:,} rows, which is the limit for such a table")
        width = min(len(self.first), max(record.filled_width for record in found))
        for record in found:
            if len(record.cells) < width or record.filled_width > width:
                raise InputError(f"{self.place(record)}: expected {width} cells, found {len(record.cells)}")
        return [record._replace(cells=list(map(unescaped, record.cells[:width]))) for record in found]

    def place(self, record: Record) -> str:
        return f"{self.source}, line {record.line + self.skipped}"

    def number(self, cell: str) -> Fraction | None:
        """A comma is a decimal mark, unless it may group thousands."""
        return None if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell) else typed(cell.replace(",", "."))

    def required_number(self, record: Record, cell: str) -> Fraction:
        if (number := self.number(cell)) is None:
            problem = f"got {cell[:40]!r}; give a number such as 0.25 or 1/3, with no thousands separator"
            raise InputError(f"{self.place(record)}: {problem}")
        return number


def read_sheet(path: PathLike, encoding: str | None = None) -> Sheet:
    return sheet_of(read_text(path, encoding), source_name(path))


def sheet_of(text: str, source: str) -> Sheet:
    """Cells are parted by commas, semicolons, tabs or bars, or else by spaces."""
    if "\0" in text:
        raise InputError(f"{source}: is not text; if it is UTF-16, give --encoding utf-16")
    text = text.replace("\r\n", "\n").replace("\r", "\n") + "\n"
    if not (separator := find_separator(text)):
        text, separator = re.sub(r"(?<=\S) +(?=\S)", "\t", text), "\t"
    head = head_of(text, separator)
    if not head:
        raise InputError(f"{source}: is empty")
    first = head[count_title_rows(head)]
    return Sheet(source, text[first.offset :], separator, first.line - 1, first.cells)
