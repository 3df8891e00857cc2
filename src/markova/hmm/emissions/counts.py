"""The log-probability of a row of counts, as the Poisson and multinomial families share it."""

import math

import numpy as np

from markova.engine.compiling import inline, kernel
from markova.engine.elementary import log
from markova.engine.vector import Vector, any_lane, gather, load, maximum, minimum, splat, store, where

LOG_FACTORIALS = np.array([[math.lgamma(n + 1)] for n in range(256)])
HALF_LOG_TAU = math.log(math.tau) / 2


def log_mass(tiles: np.ndarray, log_rates: np.ndarray, rates: np.ndarray | None, out: np.ndarray) -> None:
    """Σ (x ln rate - ln x!) over the counts that are present, less Σ rate or, without `rates`, plus ln (Σ x)!."""
    _log_mass(tiles, log_rates, np.array(log_rates if rates is None else rates), rates is None, LOG_FACTORIALS, out)


@inline
def log_factorial(x: Vector, table: np.ndarray) -> Vector:
    """From the table, and past its end by Stirling's series."""
    small = gather(table, minimum(x, len(table) - 1), 0)
    if not any_lane(x >= len(table)):
        return small
    series = (1 / 12 - 1 / (360 * x * x)) / x
    return where(x >= len(table), (x + 0.5) * log(x) - x + HALF_LOG_TAU + series, small)


@kernel
def _log_mass(
    tiles: np.ndarray, log_rates: np.ndarray, rates: np.ndarray, given_total: bool, table: np.ndarray, out: np.ndarray
) -> None:
    n_states, n_columns = rates.shape
    for t in range(len(tiles)):
        shared = total = splat(0.0)
        for d in range(n_columns):
            count = maximum(load(tiles, t, d), 0.0)  # zero where it is missing
            shared, total = shared - log_factorial(count, table), total + count
        if given_total:
            shared += log_factorial(total, table)
        for k in range(n_states):
            mass = shared
            for d in range(n_columns):
                x = load(tiles, t, d)
                mass += where(x > 0.0, x * log_rates[k, d], 0.0)
                if not given_total:
                    mass -= where(x >= 0.0, rates[k, d], 0.0)
            store(mass, out, t, k)
