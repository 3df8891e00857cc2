"""A chain from a table that someone typed or exported: a matrix, or a list of edges."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from itertools import islice
from math import isfinite

import numpy as np

from markova.chain.building import from_arcs, from_matrix
from markova.chain.model import MarkovChain
from markova.data.checks import distinct_names, listing
from markova.data.columns import Symbols
from markova.data.delimited import Record, read_delimited, records
from markova.data.files import PathLike
from markova.data.sheet import COUNT_NAMES, PROBABILITY_NAMES, Sheet, read_sheet
from markova.data.table import Field, Table
from markova.errors import InputError

MOST_MATRIX_ROWS = 10_000
SOURCES, TARGETS = ("from", "source", "src"), ("to", "target", "dst", "next")


def read(path: PathLike, encoding: str | None = None, *, counts: bool = False) -> MarkovChain:
    """Read a matrix, with or without the states' names around it, or rows of source, target and probability.

    With `counts`, or under a heading such as count or weight, each state's numbers are divided by their sum.
    """
    return from_sheet(read_sheet(path, encoding), counts)


def from_sheet(sheet: Sheet, counts: bool) -> MarkovChain:
    first = [cell.casefold() for cell in sheet.first]
    while len(first) > 1 and not first[-1]:
        first.pop()
    if set(first) & set(SOURCES) and set(first) & set(TARGETS):
        return _edges(sheet, first, counts)
    if len(first) != 3:
        return _matrix(sheet, counts)
    if first[2] in COUNT_NAMES + PROBABILITY_NAMES and len(first[2]) > 1:
        return _edges(sheet, first, counts)
    if sheet.number(first[2]) is not None and first[1] and sheet.number(first[1]) is None:
        return _edges(sheet, None, counts)
    if first[0].isdigit() and first[1].isdigit():  # or else three rows of a matrix, perhaps under three numbered names
        n_rows = len(list(islice(records(sheet.text, sheet.separator), 5)))
        if n_rows != 3 and not (n_rows == 4 and first[2].isdigit() and len(set(first)) == 3):
            return _edges(sheet, None, counts)
    return _matrix(sheet, counts)


@contextmanager
def _blaming(sheet: Sheet) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        hint = " (for counts, give --counts)" if "must sum to 1" in str(error) else ""
        raise InputError(f"{sheet.source}: {error}{hint}") from None


def _matrix(sheet: Sheet, counts: bool) -> MarkovChain:
    rows = _names_first(sheet, sheet.rows(MOST_MATRIX_ROWS))
    top, height, width = rows[0].cells, len(rows), len(rows[0].cells)
    has_corner = height == width > 1 and sheet.number(top[0]) is None
    has_header, has_names = has_corner or height == width + 1, has_corner or width == height + 1
    # With names along one side only, they must not be chances, and the other side must begin with a number.
    left = [record.cells[0] for record in rows]
    labels, other = (top, left) if has_header else (left, top)
    if height != width and (
        abs(height - width) > 1
        or sheet.number(other[1] or "0") is None
        or any((sheet.number(c) or 0) % 1 for c in labels)
    ):
        raise InputError(
            f"{sheet.source}: has {height} rows and {width} columns; give a square matrix with no totals or remarks, "
            "or edges under the header from,to,probability"
        )
    body, columns = rows[has_header:], top[has_names:]
    matrix = np.array([_numbers(sheet, record, record.cells[has_names:]) for record in body])
    with _blaming(sheet):
        names = [record.cells[0] for record in body] if has_names else columns if has_header else range(height)
        states = distinct_names("states", names)
        if has_corner:  # columns go by their names, in any order and case
            fold = str if set(columns) == set(states) else _folded
            places = {fold(name): k for k, name in enumerate(columns)}
            if len(places) < len(states) or places.keys() != set(map(fold, states)):
                raise InputError(f"the rows are {listing(states)}, but the columns are {listing(columns)}")
            matrix = matrix[:, [places[fold(state)] for state in states]]
        if not counts and np.allclose(matrix.sum(0), 1) and not np.allclose(matrix.sum(1), 1):
            raise InputError("the columns sum to 1 and the rows do not; give a row for each state that is left")
        return from_matrix(matrix, states, counts)


def _folded(name: object) -> str:
    return str(name).casefold().removeprefix("to ")


def _names_first(sheet: Sheet, rows: list[Record]) -> list[Record]:
    """With the column of names at the left, in place of any that only numbers the rows."""
    top, body = rows[0].cells, [record.cells for record in rows[1:]]

    def are_names(c: int) -> bool:
        """Whether all are words, or are what heads the other columns."""
        if all(cells[c] and sheet.number(cells[c]) is None for cells in body):
            return True
        if sheet.number(top[c]) is not None or len(top) != len(rows):
            return False
        others = set(map(_folded, top[:c] + top[c + 1 :]))
        return all(_folded(cells[c]) in others for cells in body)

    if not (place := next(filter(are_names, range(len(top))), 0)):
        return rows
    counted, left = list(map(str, range(len(rows)))), [cells[0] for cells in body]
    is_numbered = len(top) > len(rows) and sheet.number(top[0]) is None and left in (counted[:-1], counted[1:])
    order = [place, *range(is_numbered, place), *range(place + 1, len(top))]
    return [record._replace(cells=[record.cells[c] for c in order]) for record in rows]


def _numbers(sheet: Sheet, record: Record, cells: list[str]) -> list[float]:
    with suppress(ValueError):
        if isfinite(sum(numbers := list(map(float, cells)))):
            return numbers
    return [_float(sheet.required_number(record, cell or "0")) for cell in cells]


def _float(number: Fraction | None) -> float:
    return np.nan if number is None else float(number) if abs(number) < 1e308 else np.inf


def _weights(sheet: Sheet, table: Table, field: Field) -> np.ndarray:
    with suppress(InputError):  # plain numbers, which the table reads many times faster
        if field.numbers is not None and (field.numbers >= 0).all():
            return field.numbers
    cells = field.labels
    weights = np.array([*(_float(sheet.number(str(cell))) for cell in cells.names), np.nan])[cells.codes]
    if not (is_good := weights >= 0).all():
        code = cells.codes[row := int(is_good.argmin())]
        came = "nothing" if code < 0 else repr(cells.names[code])
        raise InputError(f"{table.place(row)}: got {came}; give a number from 0 up, such as 0.25 or 1/3")
    return weights


def _states(field: Field) -> Symbols:
    with suppress(InputError):  # whole numbers, which are told apart many times faster than text
        if (numbers := field.numbers) is not None and abs(numbers).max() < 2**53 and not (numbers % 1).any():
            return Field(lambda: numbers).labels
    return field.labels


def _name(label: object) -> str:
    """A column that has been through floating point spells state 7 as 7.0, though the other column may not."""
    text = str(label)
    is_whole = (
        not text.isdigit() and re.fullmatch(r"-?\d{1,15}(\.0+|(\.\d+)?[eE]\+0\d)", text) and float(text).is_integer()
    )
    return str(int(float(text))) if is_whole else text


def _edges(sheet: Sheet, header: list[str] | None, counts: bool) -> MarkovChain:
    """The columns are known by their names, or else come in order. Edges with no numbers count once each."""
    table = read_delimited("\n" * sheet.skipped + sheet.text, sheet.source, None, () if header else sheet.first)
    named = {name.casefold(): field for name, field in table.fields.items()}
    ends = [next((name for name in known if name in named), None) for known in (SOURCES, TARGETS)]
    source, target = ends if all(ends) else list(named)[:2]
    others = [name for name in named if name not in (source, target)]
    weight = next((name for name in PROBABILITY_NAMES + COUNT_NAMES if name in others), others[0] if others else None)
    weights = np.ones(table.row_count) if weight is None else _weights(sheet, table, named[weight])
    places: dict[object, int] = {}
    arcs = []
    for column in _states(named[str(source)]), _states(named[str(target)]):
        if column.codes.min() < 0:
            raise InputError(
                f"{table.place(int(column.codes.argmin()))}: a state is missing; give both ends of an edge"
            )
        seen, firsts = np.unique(column.codes, return_index=True)
        codes, seen = np.empty(len(column.names), np.int64), seen[firsts.argsort()]
        codes[seen] = [places.setdefault(_name(column.names[code]), len(places)) for code in seen.tolist()]
        arcs.append(codes[column.codes])
    with _blaming(sheet):
        return from_arcs(arcs[0], arcs[1], weights, tuple(places), counts or weight in (None, *COUNT_NAMES))
