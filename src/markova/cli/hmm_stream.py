"""`markova hmm filter --stream`: a line in, a line out.

The table reader needs a whole file to settle its layout. Here the first line alone must do.
"""

import csv
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from markova.cli.options import Reading, listed
from markova.cli.terminal import print_json
from markova.data.delimited import QUOTED_CELL
from markova.data.files import read_lines, source_name
from markova.data.spelling import NO_NUMBER, NO_SYMBOL, unescaped
from markova.data.symbols import code_book
from markova.data.text import printable
from markova.errors import InputError, RowError
from markova.hmm.model import HMM
from markova.hmm.stream import Stream

MAY_BE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")


def follow(model: HMM, data: str, reading: Reading, json: bool) -> None:
    """Each value of the --by column has a filter of its own."""
    model.check_plain("a stream")
    streams: defaultdict[str | None, Stream] = defaultdict(model.stream)
    layout, writer = None, csv.writer(sys.stdout, lineterminator="\n")
    symbols = {str(symbol) for names in model.emissions.alphabets.values() for symbol in names}
    for number, line in _read_records(data, reading.encoding, any({"\n", "\r"} & set(name) for name in symbols)):
        separators = layout.separator if layout else None if model.emissions.alphabets else ",;|"
        has_symbol = any(cell in symbols for cell in line.split(separators if layout and separators else "\n") if cell)
        if not has_symbol and not line.strip().strip(separators):  # a blank line, or a row of empty cells
            continue
        try:
            if layout is None:
                layout = _Layout(model, line, reading, f"{source_name(data)}, line {number}")
                if not json:
                    writer.writerow(f"p_{printable(state)}" for state in model.states)
                if layout.is_header:
                    continue
            sequence, observation = layout.read(line)
            belief = streams[sequence].update(observation)
        except RowError as error:
            raise InputError(f"{source_name(data)}, line {number}: {error.problem}") from None
        if json:
            print_json({"probabilities": belief, "log_likelihood": streams[sequence].log_likelihood})
        else:
            writer.writerow(belief.tolist())
        sys.stdout.flush()


def _read_records(path: str, encoding: str | None, has_line_breaks: bool) -> Iterator[tuple[int, str]]:
    """Yield each line's number and text. If symbols have line breaks, a quoted cell may span several lines."""
    pending, number = "", 0
    for number, line in enumerate(read_lines(path, encoding), 1):
        pending += line
        if not (has_line_breaks and re.search(r'(?<![^\t,;|])"', re.sub(QUOTED_CELL, "cell", pending))):
            yield number, pending.rstrip("\r\n")
            pending = ""
    if pending:
        raise InputError(f"{source_name(path)}, line {number}: the input ends inside a quoted cell")


class _Layout:
    """What the first line says about the rest. It is a header if it has no digit, symbol or missing value."""

    def __init__(self, model: HMM, line: str, reading: Reading, place: str) -> None:
        self.books = {d: code_book(symbols) for d, symbols in model.emissions.alphabets.items()}
        marks = "" if self._match_lone_symbol(line) is not None else "\t;|" if reading.decimal == "," else "\t;|,"
        self.separator = next((mark for mark in marks if mark in line), None)
        self.decimal: str | None = reading.decimal
        cells = self._cells(line)
        self.width, self.is_header = len(cells), not any(map(self._may_be_data, cells))
        header = list(map(str.strip, cells)) if self.is_header else [f"column{n}" for n in range(1, len(cells) + 1)]
        places = {name.casefold(): n for n, name in enumerate(header)}
        columns = reading.columns_for(model, header, place)
        if unknown := [name for name in [*(columns or ()), *listed(reading.by)] if name.casefold() not in places]:
            raise RowError(0, f"there is no column {unknown[0]!r} among {', '.join(header)}")
        self.group = places.get(by.casefold()) if (by := reading.by or model.by) else None
        excluded = [*listed(reading.exclude), *["state"] * (len(cells) > 1)]  # as `sample` and `decode` write
        unused = {self.group, *(places.get(name.casefold()) for name in excluded)}
        self.places = (
            [places[name.casefold()] for name in columns] if columns else sorted(set(range(len(cells))) - unused)
        )
        if model.emissions.n_columns not in (None, len(self.places)):
            raise RowError(0, f"the model reads {model.emissions.n_columns} of {', '.join(header)}; give --columns")

    def _may_be_data(self, cell: str) -> bool:
        is_number = any(map(str.isdigit, cell.lstrip("+-−.(")[:1])) or cell.lower().lstrip("+-") == "inf"
        is_keyword = bool(cell) and cell.lower() in {*NO_NUMBER, "true", "false"}
        return is_number or is_keyword or any(cell in book for book in self.books.values())

    def _match_lone_symbol(self, line: str) -> str | None:
        return next((text for text in (line, line.strip()) if text and text in self.books.get(0, ())), None)

    def _cells(self, line: str) -> list[str]:
        """Return the cells without padding, except those that are exactly one of the model's symbols."""
        if not self.separator and (symbol := self._match_lone_symbol(line)) is not None:  # even a lone quote
            return [symbol]
        try:
            cells = next(csv.reader([line], delimiter=self.separator or "\t", skipinitialspace=True))
            padded_cells = next(csv.reader([line], delimiter=self.separator or "\t")) if self.books else cells
        except csv.Error as error:
            raise RowError(0, f"not valid CSV ({error})") from None
        exact_cells = map(unescaped, padded_cells if len(padded_cells) == len(cells) else cells)
        return [
            exact if any(exact in book for book in self.books.values()) else unescaped(cell.strip())
            for exact, cell in zip(exact_cells, cells, strict=True)
        ]

    def read(self, line: str) -> tuple[str | None, Any]:
        """The name of the line's sequence, and its observation."""
        cells = self._cells(line)
        if len(cells) != self.width:
            raise RowError(0, f"expected {self.width} cells, found {len(cells)}")
        row = [self._value(d, cells[place]) for d, place in enumerate(self.places)]
        return None if self.group is None else cells[self.group].strip(), row[0] if len(row) == 1 else row

    def _value(self, column: int, cell: str) -> Any:
        if cell in self.books.get(column, ()):
            return cell
        cell = cell.strip()
        if column in self.books:
            return None if cell in NO_SYMBOL and cell not in self.books[column] else cell
        if cell.lower() in NO_NUMBER:
            return None
        try:
            number = float(cell.replace(",", ".").replace("−", "-").replace("_", " "))
        except ValueError:
            return cell  # the model names the fault
        if mark := "," if "," in cell else "." * ("." in cell):
            self._settle_decimal(mark, cell)
        return number

    def _settle_decimal(self, mark: str, cell: str) -> None:
        """The first number with a mark says which one the stream has, unless it could be grouping thousands."""
        if not self.decimal and mark != ("," if self.separator == ";" else ".") and MAY_BE_THOUSANDS.fullmatch(cell):
            raise RowError(0, f"{cell!r} may hold decimals or thousands; give --decimal . or --decimal ,")
        self.decimal = self.decimal or mark
        if mark != self.decimal:
            raise RowError(0, f"got {cell!r}; write decimals with {self.decimal!r}, and thousands with no mark")
