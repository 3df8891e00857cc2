"""A small linear SVM in Fractions, from the solver's verdict on which multipliers are 0, free or C."""

from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from markova.report.rational import solve

NEAR = 1e-7  # of the largest multiplier: one that near 0 or C is taken to be there


class Optimum(NamedTuple):
    """Arrays have an entry for each row. The numbers are all Fractions, or all floats."""

    y: np.ndarray
    cost: Any
    multipliers: np.ndarray
    residuals: np.ndarray
    """y - w·x."""
    bias_range: tuple[Any, Any]
    square: Any
    """|w|²."""

    @property
    def is_exact(self) -> bool:
        return isinstance(self.cost, Fraction)

    @property
    def bias(self) -> Any:
        return sum(self.bias_range) / 2

    @property
    def margins(self) -> np.ndarray:
        """y·(w·x + b)."""
        return self.y * (self.y - self.residuals + self.bias)

    @property
    def slacks(self) -> np.ndarray:
        return np.maximum(1 - self.margins, 0 * self.cost)


def exact_optimum(points: np.ndarray, y: np.ndarray, cost: Fraction, found: np.ndarray) -> Optimum | None:
    """None unless primal and dual agree exactly, which proves both optimal."""
    gram, near = points @ points.T, NEAR * found.max()
    alpha, free = (
        (found > float(cost) - near).astype(object) * cost,
        (near < found) & (found <= float(cost) - near),
    )
    if n := np.count_nonzero(free):
        # Unknowns: b, and αy of each free row. Equations: Σ αy = 0, and w·x + b = y for each free row.
        matrix = np.ones((n + 1, n + 1), object)
        matrix[0, 0], matrix[1:, 1:] = 0, gram[np.ix_(free, free)]
        guess = np.array([0, *(Fraction(a).limit_denominator(10**4) for a in found[free])] * np.r_[1, y[free]])
        alpha[free] = solve(matrix, np.r_[-alpha @ y, (y - gram @ (alpha * y))[free]], guess)[1:] * y[free]
    if alpha @ y or alpha.min() < 0 or alpha.max() > cost:
        return None
    residuals = y - gram @ (alpha * y)
    # b is at least the residual of a row whose αy could rise, and at most that of one whose αy could fall.
    may_rise, may_fall = np.where(y > 0, alpha < cost, alpha > 0), np.where(y > 0, alpha > 0, alpha < cost)
    low, high = residuals[may_rise].max(), residuals[may_fall].min()
    optimum = Optimum(y, cost, alpha, residuals, (low, high), (alpha * y) @ (y - residuals))
    return optimum if optimum.square + cost * optimum.slacks.sum() == alpha.sum() else None
