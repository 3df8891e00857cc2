"""Weighted sums of each column and of its squares."""

import numpy as np

from markova.engine.compiling import kernel
from markova.engine.products import PANEL
from markova.engine.vector import is_nan, load, splat, sum_lanes, where


def column_moments(tiles: np.ndarray, posterior: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, ...]:
    """Σ w, Σ w (x - centre) and Σ w (x - centre)², each (K, D), over the values that are not missing.

    Sums about a centre near the mean lose no digits to a large offset.
    """
    sums = np.zeros((3, *centres.shape))
    _add_moments(tiles, posterior, np.array(centres), sums)
    return sums[0], sums[1], sums[2]


@kernel
def _add_moments(tiles: np.ndarray, posterior: np.ndarray, centres: np.ndarray, sums: np.ndarray) -> None:
    n_states, n_columns = centres.shape
    for first in range(0, len(tiles), PANEL):
        for k in range(n_states):
            for d in range(n_columns):
                count = total = squares = splat(0.0)
                for t in range(first, min(first + PANEL, len(tiles))):
                    x = load(tiles, t, d)
                    weight = where(is_nan(x), 0.0, load(posterior, t, k))
                    gap = where(is_nan(x), 0.0, x - centres[k, d])
                    count += weight
                    total += weight * gap
                    squares += weight * gap * gap
                sums[0, k, d] += sum_lanes(count)
                sums[1, k, d] += sum_lanes(total)
                sums[2, k, d] += sum_lanes(squares)
