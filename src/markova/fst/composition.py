"""Composition: the second machine reads what the first one writes."""

from functools import reduce

import numpy as np

from markova.data.checks import whole_number
from markova.engine.graphs.product import MOST_ARCS, Product, product, trimmed
from markova.errors import InputError
from markova.fst.machine import Fst, as_machines
from markova.fst.symbols import across


def compose(*machines: Fst, max_arcs: int = MOST_ARCS) -> Fst:
    """One path for each choice of a path in every machine that agree on the strings between them. It is trimmed."""
    return reduce(lambda left, right: composed(left, right, max_arcs)[0], as_machines(machines))


def composed(left: Fst, right: Fst, max_arcs: int, pairs: bool = False, trim: bool = True) -> tuple[Fst, Product]:
    """The composition of two, and the product behind it, which tells the origin of its states."""
    tables, starts = across(left.output_symbols, right.input_symbols), ([left.start], [right.start])
    found = product(left.inverted.by_input, right.by_input, tables, starts, pairs=pairs, most_arcs=arc_limit(max_arcs))
    found = trimmed(found) if trim else found
    machine = Fst.trusting(
        graph=found.graph,
        inputs=found.lefts,
        outputs=found.rights,
        input_symbols=left.input_symbols,
        output_symbols=right.output_symbols,
        log_start=left.log_start + right.log_start,
    )
    return machine, found


def of_arcs(values: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """The values of the arcs that `Fst.numbered` wrote, and 0 where it did not move."""
    return np.where(numbers > 0, values.take(numbers - 1), 0) if len(values) else np.zeros(len(numbers), values.dtype)


def arc_limit(max_arcs: int) -> int:
    if whole_number("max_arcs", max_arcs, 1) > 10**9:
        raise InputError(f"max_arcs: got {max_arcs:,}; a machine holds at most 1,000,000,000 arcs")
    return max_arcs
