"""Residuals of a sparse system in double-double arithmetic (Dekker 1971; Ogita, Rump and Oishi 2005).

A number is the unevaluated sum of two float64 values, which gives about 32 digits on every platform. A vector is an
(n, 2) array of high and low parts.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from markova.engine.compiling import inline, kernel

NOISE_LEVEL = 2.0**-80  # of a row's terms; a smaller residual is set to 0


@intrinsic
def _multiply_add(context: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c with one rounding."""
    return types.float64(*[types.float64] * 3), lambda context, builder, signature, values: builder.fma(*values)


@inline
def _add_exactly(a: float, b: float) -> tuple[float, float]:
    """Return a + b and its rounding error."""
    total = a + b
    rounded_b = total - a
    return total, (a - (total - rounded_b)) + (b - rounded_b)


@kernel
def _accumulate_rows(offsets: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(sums)):
        high, low = sums[row, 0], 0.0
        for entry in range(offsets[row], offsets[row + 1]):
            high, error = _add_exactly(high, weights[entry])
            low += error
        sums[row, 0], sums[row, 1] = _add_exactly(high, low)


def sum_rows(offsets: np.ndarray, weights: np.ndarray, initial_values: np.ndarray) -> np.ndarray:
    """Return the (n, 2) sums of `initial_values[i]` and `weights[offsets[i]:offsets[i + 1]]`."""
    sums = np.zeros((len(initial_values), 2))
    sums[:, 0] = initial_values
    _accumulate_rows(offsets.astype(np.int64), weights, sums)
    return sums


@kernel
def add_step(x: np.ndarray, step: np.ndarray) -> None:
    """Add the (n,) `step` to the (n, 2) `x` in place."""
    for row in range(len(x)):
        high, error = _add_exactly(x[row, 0], step[row])
        x[row, 0], x[row, 1] = _add_exactly(high, error + x[row, 1])


@kernel
def compute_residual(arcs: Any, diagonal: np.ndarray, right: np.ndarray, x: np.ndarray, residual: np.ndarray) -> None:
    """Set `residual` to right + arcs @ x - diagonal * x. `arcs` holds CSR offsets, columns and weights."""
    offsets, columns, weights = arcs
    for row in range(len(x)):
        outflow = diagonal[row, 0] * x[row, 0]
        high, low = _add_exactly(right[row], -outflow)
        low -= _multiply_add(diagonal[row, 0], x[row, 0], -outflow)
        low -= diagonal[row, 0] * x[row, 1] + diagonal[row, 1] * x[row, 0]
        for entry in range(offsets[row], offsets[row + 1]):
            weight, column = weights[entry], columns[entry]
            product = weight * x[column, 0]
            high, error = _add_exactly(high, product)
            low += error + (_multiply_add(weight, x[column, 0], -product) + weight * x[column, 1])
        # Rounding noise in the large entries would hide the remaining error of the small ones.
        residual[row] = 0.0 if abs(high + low) < NOISE_LEVEL * abs(outflow) + 1e-305 else high + low
