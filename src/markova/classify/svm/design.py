"""Rows as the linear solvers read them. A weight vector has the numbers, in whole vectors, and then the items."""

from typing import NamedTuple

import numpy as np

from markova.classify.rows import Rows
from markova.classify.svm.gram import aligned
from markova.engine.compiling import inline
from markova.engine.vector import LANES, load, prefetch, splat, store, sum_lanes

NO_SLACK = 1e-9  # less is rounding, which a large C would blow up into a duality gap that never closes
AHEAD = 6  # rows between asking for one from memory and needing it
# All that is known of a row moves with it when the rows are shuffled, so that a pass reads memory in order.
ROW, FIRST, LAST, SQUARE, MEMBER, SIGN, BETA, RESIDUAL = range(8)


class Design(NamedTuple):
    numbers: np.ndarray
    """(rows, vectors, lanes), less `centre` and filled out with zeros. There are no gaps."""
    centre: np.ndarray
    """The bias makes up for it, and an offset then costs the solvers no digits."""
    items: np.ndarray
    """Their places among the weights, rising within a row."""
    amounts: np.ndarray
    """Empty if all are one."""
    records: np.ndarray
    """Each row's number, the span of its items, and its squared length."""
    n_weights: int


def design_of(rows: Rows) -> Design:
    starts, items, amounts, numbers = rows.starts, rows.features, rows.amounts, rows.numbers
    if rows.codes.size:
        is_set = rows.codes >= 0
        items, starts = (rows.codes + rows.offsets[:-1].astype(np.int32))[is_set], np.append(0, is_set.sum(1).cumsum())
    elif 5 * np.count_nonzero(is_set := numbers != 0) < numbers.size:  # sparse in all but form
        cells = np.flatnonzero(is_set)
        starts, amounts = cells.searchsorted(np.arange(rows.n_rows + 1) * numbers.shape[1]), numbers.ravel()[cells]
        items, numbers = (cells % numbers.shape[1]).astype(np.int32), numbers[:, :0]
    centre, squares = np.einsum("ij->j", numbers) / rows.n_rows, np.diff(starts)
    if (amounts == 1).all():
        amounts = amounts[:0]
    else:
        squares = np.bincount(np.repeat(np.arange(rows.n_rows), squares), amounts**2, rows.n_rows)
    vectors, records = aligned(rows.n_rows, -(-len(centre) // LANES)), np.zeros((rows.n_rows, LANES))
    vectors[:], width = 0.0, vectors[0].size
    np.subtract(numbers, centre, out=vectors.reshape(rows.n_rows, width)[:, : len(centre)])
    records[:, ROW], records[:, FIRST], records[:, LAST] = np.arange(rows.n_rows), starts[:-1], starts[1:]
    records[:, SQUARE] = squares + np.einsum("ijk,ijk->i", vectors, vectors)
    n_weights = width + rows.layout.n_items + rows.numbers.shape[1] - numbers.shape[1]
    return Design(vectors, centre, (items + width if width else items).view(np.uint32), amounts, records, n_weights)


@inline
def dot(design: Design, records: np.ndarray, place: int, weights: np.ndarray) -> float:
    ahead = min(place + AHEAD, len(records) - 1)
    first, last, r = np.uint64(records[place, FIRST]), np.uint64(records[place, LAST]), int(records[place, ROW])
    prefetch(design.numbers, int(records[ahead, ROW]), 0)
    total, other, products = 0.0, 0.0, splat(0.0)
    if len(design.amounts):
        prefetch(design.amounts, int(records[ahead, FIRST]) // LANES)
        prefetch(design.amounts, int(records[ahead, LAST]) // LANES)
    if len(design.items):
        prefetch(design.items, int(records[ahead, FIRST]) // LANES)
        prefetch(design.items, int(records[ahead, LAST]) // LANES)
        for e in range(first, last):
            total, other = other, total + weights[design.items[e]] * amount_at(design, e)
    for v in range(design.numbers.shape[1]):
        products = load(design.numbers, r, v) * load(weights, v) + products
    return total + other + sum_lanes(products)


@inline
def amount_at(design: Design, entry: int) -> float:
    return design.amounts[entry] if len(design.amounts) else 1.0


@inline
def add(design: Design, r: int, n_vectors: int, first: int, last: int, amount: float, weights: np.ndarray) -> None:
    """Adds a multiple of row r's first vectors of numbers, and of the items from `first` to before `last`."""
    for e in range(np.uint64(first), np.uint64(last)):
        weights[design.items[e]] += amount * amount_at(design, e)
    for v in range(n_vectors):
        store(load(design.numbers, r, v) * amount + load(weights, v), weights, v)


@inline
def span_of(records: np.ndarray, place: int) -> tuple[int, int, int]:
    return int(records[place, ROW]), int(records[place, FIRST]), int(records[place, LAST])
