"""Matrices of Fractions, as NumPy arrays of objects, on which `@` is exact."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from markova.data.exact import exact
from markova.errors import InputError


def fractions_of(array: Any, meant: Callable[[Any], Fraction] = exact) -> np.ndarray:
    """The numbers that were meant by a dense or sparse array of floats."""
    return np.vectorize(meant, [object])(array.toarray() if hasattr(array, "toarray") else array)


def identity(n: int) -> np.ndarray:
    return np.eye(n, dtype=object) * Fraction(1)


def solve(matrix: np.ndarray, right: np.ndarray, guess: np.ndarray | None = None) -> np.ndarray:
    """x with matrix @ x = right, for a vector or a matrix `right`, by Gauss-Jordan elimination.

    With `guess`, an unknown that the equations leave open takes its value there, and the caller checks the answer.
    """
    n, solved = len(matrix), list[int]()
    rows = np.column_stack([matrix, right]) * Fraction(1)
    for k in range(n):
        if (pivot := next((i for i in range(len(solved), n) if rows[i, k]), None)) is None:
            if guess is None:
                raise InputError("these equations have no single solution")
            rows[:, n] -= rows[:, k] * guess[k]
            continue
        rows[[len(solved), pivot]] = rows[[pivot, len(solved)]]
        unit = rows[len(solved)] / rows[len(solved), k]
        rows -= np.outer(rows[:, k], unit)
        rows[len(solved)] = unit
        solved.append(k)
    x = (right if guess is None else guess).astype(object)
    x[solved] = rows[: len(solved), n:].reshape(x[solved].shape)
    return x
