"""Where a chain ends up and how long that takes, for a dense or a sparse matrix. Sets of states are masks."""

from importlib import import_module
from typing import Any

import numpy as np

from markova.chain import dense, structure
from markova.errors import InputError

MOST_ENTRIES = 2 * 10**8  # of a dense answer


def stationary_within(matrix: Any, numbers: np.ndarray, is_closed: np.ndarray) -> np.ndarray:
    """(K,) each closed class's own stationary law, side by side."""
    if len(is_closed) == 1:
        return _stationary(matrix)
    shares, sizes = is_closed[numbers].astype(np.float64), np.bincount(numbers)
    order, ends = np.argsort(numbers, kind="stable"), sizes.cumsum()
    grouped = matrix[order][:, order]
    for number in np.flatnonzero(is_closed & (sizes > 1)):
        span = slice(ends[number] - sizes[number], ends[number])
        shares[order[span]] = _stationary(grouped[span, span])
    return shares


def _stationary(matrix: Any) -> np.ndarray:
    """Of an irreducible chain. Beyond a share that underflows, a region that is slow to leave could have been lost."""
    law = _method(matrix).stationary(matrix)
    if not law[law.argmin()] > dense.TINY:
        others = np.arange(len(law)) != law.argmax()
        if not accumulated(matrix, others, np.ones((len(law) - 1, 1))).max() < 1e-15 / dense.TINY:
            raise InputError(dense.OUT_OF_RANGE)
    return law


def accumulated(matrix: Any, within: np.ndarray, right: np.ndarray) -> np.ndarray:
    """From each state `within`, the expected sum of the rows of `right` over the visits until the chain leaves."""
    if not len(right):
        return right
    rows = matrix[within]
    inner = rows.compress(within, 1) if isinstance(rows, np.ndarray) else rows[:, within]
    with np.errstate(all="ignore"):
        x = _method(matrix).accumulated(inner, rows @ (1.0 - within), right)
    if not x.max() < np.inf:
        raise InputError(dense.OUT_OF_RANGE)
    return x


def hitting_probabilities(matrix: Any, targets: np.ndarray) -> np.ndarray:
    never, sure = structure.fates(matrix, targets)
    chances, unsure = sure.astype(np.float64), ~(never | sure)
    chances[unsure] = accumulated(matrix, unsure, (matrix @ chances)[unsure, None])[:, 0]
    return chances


def hitting_times(matrix: Any, targets: np.ndarray) -> np.ndarray:
    waiting = structure.fates(matrix, targets)[1] & ~targets
    times = np.where(targets, 0.0, np.inf)
    times[waiting] = accumulated(matrix, waiting, np.ones((np.count_nonzero(waiting), 1)))[:, 0]
    return times


def absorption(matrix: Any, numbers: np.ndarray, is_closed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(K, closed classes) the chance of ending in each, and (K,) the expected steps until one is entered."""
    check_size("the chances of ending in each closed class", len(numbers), int(is_closed.sum()))
    chances = (numbers[:, None] == np.flatnonzero(is_closed)).astype(np.float64)
    transient, steps = ~is_closed[numbers], np.zeros(len(numbers))
    x = accumulated(matrix, transient, np.c_[matrix[transient] @ chances, np.ones(transient.sum())])
    chances[transient], steps[transient] = x[:, :-1], x[:, -1]
    return chances, steps


def check_size(what: str, n_rows: int, n_columns: int) -> None:
    if n_rows * n_columns > MOST_ENTRIES:
        raise InputError(f"{what} would fill {n_rows:,} by {n_columns:,} entries; the limit is {MOST_ENTRIES:,}")


def _method(matrix: Any) -> Any:
    return dense if isinstance(matrix, np.ndarray) else import_module("markova.chain.sparse")
