"""Where a chain is after a number of steps."""

from typing import Any

import numpy as np

from markova.errors import InputError

MOST_WORK = 3 * 10**10  # arcs followed one step at a time
MOST_SQUARED = 5000  # states


def advanced(laws: np.ndarray, matrix: Any, steps: int) -> np.ndarray:
    """laws @ matrix^steps for (m, K) laws, step by step or by squaring, whichever is less work."""
    n = matrix.shape[0]
    stepping = steps * (len(laws) * matrix.size + 5000)  # a call costs as much as some thousands of arcs
    squaring = steps.bit_length() * (n**3 // 20 + 10_000)  # a matrix product does many entries for the price of one
    if stepping <= squaring or n > MOST_SQUARED:
        if stepping > MOST_WORK and n > MOST_SQUARED:
            most = steps * MOST_WORK // stepping
            raise InputError(f"steps: got {steps:,}; give at most {most:,} for a chain of this size")
        for _ in range(steps):
            laws = laws @ matrix
        return laws
    square = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
    while True:
        steps, is_odd = divmod(steps, 2)
        laws = laws @ square if is_odd else laws
        if not steps:
            return laws
        square = square @ square
        square /= square.sum(1, keepdims=True)  # or else each squaring would double the rounding error
