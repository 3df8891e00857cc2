"""Joint tables and finite classes from files."""

import re
from collections import defaultdict
from collections.abc import Mapping
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np

from markova.data.checks import SUM_TOLERANCE, Names, distinct_names
from markova.data.delimited import Record
from markova.data.files import PathLike
from markova.data.sheet import COUNT_NAMES, PROBABILITY_NAMES, Sheet, read_sheet
from markova.data.spelling import NO_SYMBOL
from markova.errors import InputError
from markova.theory.hypotheses import FiniteClass
from markova.theory.joint import JointTable

MOST_ROWS = 2_000_000
LAYOUT = "a row for each combination of values"
OR_TWO_WAY = r"; for a two-way table, name both variables in its corner, as A\B"
TOTALS = "total", "totals", "sum"
MARGIN = re.compile(r"\b(totals?|sums?|all|margin(al)?)\b", re.IGNORECASE)
LABELS = {"+": 1, "true": 1, "yes": 1, "-": 0, "false": 0, "no": 0}
NUMBERED: dict[object, int] = {1: 1, 0: 0, -1: 0}


def read_joint(path: PathLike, encoding: str | None = None, *, weights: str | None = None) -> JointTable:
    """A header, a column for each variable, and one of probabilities or counts. Without that, each row counts once.

    The column of numbers is the one that `weights` names, or else one with a name such as probability or count.
    With `weights="none"`, every column is a variable. A two-way table, one variable down and one across, is read too.
    """
    sheet = read_sheet(path, encoding)
    header, *rows = sheet.rows(MOST_ROWS)
    if weights is None and (two_way := _two_way(sheet, header, rows)):
        return two_way
    if not rows or not all(header.cells) or any(sheet.number(cell) is not None for cell in header.cells):
        raise InputError(f"{sheet.place(header)}: give a header that names each column, and below it {LAYOUT}")
    names = [cell.casefold() for cell in header.cells]
    place = _weights_column(sheet, names, weights, [row.cells for row in rows[:1000]])
    are_counts = place is None or bool(weights) or names[place] in COUNT_NAMES
    cells: dict[Names, Fraction | int] = defaultdict(int)
    for row in rows:
        values = tuple(cell for column, cell in enumerate(row.cells) if column != place)
        if any(value in NO_SYMBOL for value in values):
            raise InputError(f"{sheet.place(row)}: a value is missing; fill it in, or remove the row")
        if values in cells and not are_counts:
            raise InputError(f"{sheet.place(row)}: {', '.join(values)} has a probability already; give each row once")
        if values and values[0].casefold() in TOTALS and row is rows[-1]:
            raise InputError(f"{sheet.place(row)}: the last row is a total; remove it")
        cells[values] += 1 if place is None else sheet.required_number(row, row.cells[place])
    variables = [cell for column, cell in enumerate(header.cells) if column != place]
    return _table(sheet, variables, cells, are_counts, f", in {LAYOUT}{OR_TWO_WAY}")


def _table(
    sheet: Sheet, variables: list[str], cells: Mapping[Names, Any], are_counts: bool, hint: str = ""
) -> JointTable:
    try:
        return JointTable.from_counts(variables, cells) if are_counts else JointTable(variables, cells)
    except InputError as error:
        raise InputError(f"{sheet.source}: {error}{hint * ('they sum to' in str(error))}") from None


def _two_way(sheet: Sheet, header: Record, rows: list[Record]) -> JointTable | None:
    """None unless the header shows that layout, or the numbers sum to 1. Counts alone might be observations."""
    (corner, *across), down = header.cells, [row.cells[0] for row in rows]
    if min(len(across), len(down)) < 2 or not all(across + down) or len(set(down)) < len(down):
        return None
    if sheet.number(corner) is not None or any(map(_is_heading_of_weights, across)):
        return None
    names = [name.strip() for name in re.split(r"[\\/]", corner, maxsplit=1)]
    first, down = _variable(down, names[0] or "row")
    second, across = _variable(across, "".join(names[1:]) or "column")
    has_words = any(sheet.number(label) is None and not MARGIN.search(label) for label in across)
    might_be_long = has_words and "\\" not in corner and across == header.cells[1:]
    if might_be_long and corner:
        found = [[sheet.number(cell or "0") for cell in row.cells[1:]] for row in rows]
        if any(number is None or number < 0 for own in found for number in own):
            return None
        if _is_one(sum(own[-1] or 0 for own in found)) and not MARGIN.search(across[-1]):
            return None
    numbers = np.array([[sheet.required_number(row, cell or "0") for cell in row.cells[1:]] for row in rows])
    kept_rows, kept_columns = _without_margins(down, numbers), _without_margins(across, numbers.T)
    distinct_names(sheet.place(header), [across[j] for j in kept_columns])
    cells: dict[Names, Fraction] = {(down[i], across[j]): numbers[i, j] for i in kept_rows for j in kept_columns}
    are_counts = not any(number % 1 for number in cells.values())
    if might_be_long and corner and second == "column" and (are_counts or not _is_one(sum(cells.values()))):
        return None
    is_indexed = not corner and first == "row" and down == list(map(str, range(len(down))))  # as pandas writes one
    if might_be_long and are_counts and (is_indexed or (corner and across[-1].casefold() in COUNT_NAMES)):
        raise InputError(
            f"{sheet.source}: may have {LAYOUT}, or be two-way; give --weights or drop an index{OR_TWO_WAY}"
        )
    return _table(sheet, [first, second], cells, are_counts)


def _is_one(total: Fraction | int) -> bool:
    return 1 - SUM_TOLERANCE <= total <= 1 + SUM_TOLERANCE


def _variable(labels: list[str], name: str) -> tuple[str, list[str]]:
    """Labels such as A=0 and A=1 name their variable."""
    pairs = [[part.strip() for part in label.split("=", 1)] for label in labels]
    own = [pair for pair in pairs if len(pair) == 2 or not MARGIN.search(pair[0])]
    if len({pair[0] for pair in own}) == 1 and all(len(pair) == 2 and pair[0].isidentifier() for pair in own):
        return own[0][0], [pair[-1] for pair in pairs]
    return name, labels


def _without_margins(labels: list[str], numbers: np.ndarray) -> list[int]:
    """The rows that are no totals. One called "Total" may be rounded, and one such as "All" must add up."""
    totals = numbers.sum(0)
    return [
        n
        for n, label in enumerate(labels)
        if label.casefold() not in TOTALS
        and not (MARGIN.search(label) and (abs(2 * numbers[n] - totals) <= totals / 100).all())
    ]


def _is_heading_of_weights(name: str) -> bool:
    name = name.casefold()
    return name.startswith("p(") or (name in PROBABILITY_NAMES + COUNT_NAMES and len(name) > 1 and name != "weight")


def _weights_column(sheet: Sheet, names: list[str], weights: str | None, rows: list[list[str]]) -> int | None:
    if weights is not None:
        if weights.casefold() == "none" and "none" not in names:
            return None
        if weights.casefold() not in names:
            raise InputError(f"weights: {sheet.source} has no column {weights!r}; it has {', '.join(sheet.first)}")
        return names.index(weights.casefold())
    for place, name in enumerate(names):
        if _is_heading_of_weights(name):
            return place
    numbers, is_named_so = [sheet.number(row[-1]) for row in rows], names[-1] in PROBABILITY_NAMES + COUNT_NAMES
    if None in numbers:
        return None
    are_bits = set(numbers) <= {0, 1} and names[-1] != "weight"
    if not are_bits and (is_named_so or any(number and number % 1 for number in numbers)):
        return len(names) - 1
    # Observations repeat each other, while a table of counts has each combination once.
    if (is_named_so or not are_bits) and len({tuple(row[:-1]) for row in rows}) == len(rows) > 1:
        problem = f"column {sheet.first[len(names) - 1]!r} may hold counts or be a variable"
        raise InputError(f"{sheet.source}: {problem}; name it with --weights, or give --weights none{OR_TWO_WAY}")
    return None


def read_class(path: PathLike, encoding: str | None = None) -> FiniteClass:
    """A header that names the points, and a row of labels for each hypothesis, perhaps after its name."""
    sheet = read_sheet(path, encoding)
    header, *rows = sheet.rows(MOST_ROWS)
    label = cache(lambda cell: LABELS.get(cell.casefold(), NUMBERED.get(sheet.number(cell))))
    has_names = sum(label(row.cells[0]) is None for row in rows) > len(rows) / 2
    if not rows or (len(header.cells) > 2 and None not in map(label, header.cells[has_names:])):
        raise InputError(f"{sheet.place(header)}: give a header that names the points, and a row for each hypothesis")
    for row in rows:
        if not row.cells[0]:
            raise InputError(f"{sheet.place(row)}: the first cell is empty; fill it in, or remove the row")
        if bad := [cell for cell in row.cells[has_names:] if label(cell) is None]:
            raise InputError(f"{sheet.place(row)}: got {bad[0][:40]!r}; give labels as 1 and 0, or + and -")
    table = [[label(cell) for cell in row.cells[has_names:]] for row in rows]
    if not has_names:
        return FiniteClass(table, header.cells)
    names = distinct_names(f"{sheet.source}, first column", [row.cells[0] for row in rows])
    return FiniteClass(dict(zip(names, table, strict=True)), header.cells[1:])
