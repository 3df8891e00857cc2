"""Sums of outer products over the rows of tiled arrays."""

import numpy as np

from markova.engine.compiling import inline
from markova.engine.vector import load, splat, sum_lanes

PANEL = 32  # steps in a panel: short enough that a dozen of its rows stay in the first-level cache


@inline
def add_products(left: np.ndarray, right: np.ndarray, steps: int, lower_only: bool, out: np.ndarray) -> None:
    """out[i, j] += Σ left[i, t, lane] · right[j, t, lane] over the first `steps` values of t, and all lanes."""
    height, width = out.shape
    for stripe in range(0, width, 8):
        for i in range(stripe if lower_only else 0, height, 2):
            below = min(i + 1, height - 1)
            for j in range(stripe, min(stripe + 8, i + 1 if lower_only else width), 2):
                beside = min(j + 1, width - 1)
                a = b = c = d = splat(0.0)
                for t in range(steps):
                    x, y, u, v = load(left, i, t), load(left, below, t), load(right, j, t), load(right, beside, t)
                    a, b, c, d = a + x * u, b + x * v, c + y * u, d + y * v
                out[i, j] += sum_lanes(a)
                if beside > j:
                    out[i, beside] += sum_lanes(b)
                if below > i:
                    out[below, j] += sum_lanes(c)
                if below > i and beside > j:
                    out[below, beside] += sum_lanes(d)
