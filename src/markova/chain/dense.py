"""Eliminating states from a dense chain without a subtraction (Grassmann, Taksar and Heyman 1985).

A state's chance of moving on is the sum of its other arcs, never 1 minus its loop. So every answer has a small relative
error, however nearly the chain falls apart. Diagonals are ignored, and rows need not sum to one.
"""

import numpy as np

from markova.errors import InputError

BLOCK = 96  # states eliminated between matrix products
TINY = 1e-290
OUT_OF_RANGE = "transitions: parts of the chain are joined by chances too small for floating point to weigh"


def stationary(matrix: np.ndarray) -> np.ndarray:
    """Of an irreducible chain."""
    n = len(matrix)
    table, shift = matrix.copy(), 0
    leaving = _eliminate(table, n - 1, n)
    if len(leaving) < n - 1:  # one state outweighs all later ones beyond the range of a float, so it must come last
        shift = len(leaving) + 1
        table = np.roll(matrix, -shift, (0, 1))
        if len(leaving := _eliminate(table, n - 1, n)) < n - 1:
            raise InputError(OUT_OF_RANGE)
    weights = np.zeros(n)
    weights[-1] = 1.0
    for k in range(n - 2, -1, -1):
        weights[k] = weight = weights.dot(table[:, k]) / leaving[k]
        if weight > 1e9:
            weights /= weight
    weights /= weights.sum()
    return np.roll(weights, shift) if shift else weights


def accumulated(matrix: np.ndarray, leak: np.ndarray, right: np.ndarray) -> np.ndarray:
    """(n, m) x = right + matrix @ x, in a chain that is left for good with chance `leak` from each state."""
    n = len(matrix)
    table = np.concatenate([matrix, leak[:, None], right], axis=1)
    if len(_eliminate(table, n, n + 1)) < n:
        raise InputError(OUT_OF_RANGE)
    x = np.zeros(right.shape)
    for k in range(n - 1, -1, -1):
        x[k] = table[k, :n].dot(x) + table[k, n + 1 :]
    return x


def _eliminate(table: np.ndarray, count: int, n_places: int) -> list[float]:
    """Take out the first `count` states in place, and return each one's chance of moving to a later place.

    Right of the diagonal, row k becomes where state k goes when it does so. Below it, column k becomes the chance of
    entering k. Columns past `n_places` are carried along. It stops early at a state that seems to have no way on.
    """
    if count <= BLOCK:
        return _one_by_one(table, count, n_places)
    leaving: list[float] = []
    for first in range(0, count, BLOCK):
        last = min(first + BLOCK, count)
        done, block, rest = slice(first), slice(first, last), slice(last, None)
        table[block, first:] += table[block, done] @ table[done, first:]
        table[rest, block] += table[rest, done] @ table[done, block]
        corner = np.c_[table[block, block], table[block, last:n_places].sum(1)]
        leaving += _one_by_one(corner, last - first, last - first + 1)
        if len(leaving) < last:
            break
        table[block, block] = corner = corner[:, :-1]
        # Solving with an upper triangle of these signs exchanges no rows, and only adds. So the lower is reversed.
        lower = np.diag(leaving[first:]) - np.tril(corner, -1)
        table[block, rest] = np.linalg.solve(lower[::-1, ::-1], table[block, rest][::-1])[::-1]
        table[rest, block] = table[rest, block] @ np.linalg.inv(np.eye(last - first) - np.triu(corner, 1))
    return leaving


def _one_by_one(table: np.ndarray, count: int, n_places: int) -> list[float]:
    leaving, onward = [], np.zeros((1, table.shape[1]))  # padded with zeros, since whole rows are added faster
    for k in range(1, count + 1):
        row, rest = table[k - 1, k:], table[k:]
        if (total := sum(row[: n_places - k].tolist())) < TINY:
            break
        leaving.append(total)
        row /= total
        onward[0, k - 1], onward[0, k:] = 0.0, row
        rest += rest[:, k - 1 : k].dot(onward)
    return leaving
