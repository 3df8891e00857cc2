"""Each state emits positive numbers from a gamma distribution, independently in each column."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from markova.engine.trellis import Statistics
from markova.engine.workspace import Workspace
from markova.hmm.emissions.base import Domain
from markova.hmm.emissions.columnwise import Continuous, linear_density, linear_sums
from markova.hmm.emissions.log_normal import LogNormal, tiled_logs
from markova.hmm.emissions.marginal import Marginal
from markova.hmm.emissions.numbers import ABOVE_ZERO
from markova.hmm.rules import Rules


class Gamma(Continuous):
    """Column d has the mean `means[k, d]` in state k, and the variance mean² / `shapes[k, d]`."""

    family = "gamma"
    domains: Mapping[str, Domain] = {"means": Domain.POSITIVE, "shapes": Domain.POSITIVE}
    support, spread = ABOVE_ZERO, ("shapes", -1.0)
    rescaled = staticmethod(LogNormal.rescaled)
    means: np.ndarray
    shapes: np.ndarray

    def __init__(self, means: Any, shapes: Any) -> None:
        self._hold(means=means, shapes=shapes)

    @property
    def ceilings(self) -> dict[str, float]:
        return {"shapes": 1e8}  # beyond which the density is a difference of large numbers

    def sample(self, states: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return np.maximum(random.gamma(self.shapes[states], (self.means / self.shapes)[states]), self.support.low)

    def marginal(self, column: int, values: np.ndarray) -> Marginal:
        return Marginal.of("gamma", self.shapes[:, column], 0, (self.means / self.shapes)[:, column])

    @cached_property
    def _coefficients(self) -> np.ndarray:
        rates = self.shapes / self.means
        return np.array([self.shapes * np.log(rates) - scipy.special.gammaln(self.shapes), -rates, self.shapes - 1])

    def log_evidence(self, tiles: np.ndarray, out: np.ndarray, work: Workspace) -> None:
        linear_density(tiles, tiled_logs(tiles, work), self._coefficients, out)

    def tiled_statistics(self, tiles: np.ndarray, posterior: np.ndarray, work: Workspace) -> Statistics:
        return linear_sums(tiles, tiled_logs(tiles, work), posterior)

    def estimates(self, statistics: Statistics, rules: Rules) -> dict[str, np.ndarray]:
        """The shape solves ln a - ψ(a) = gap, by Newton's method on 1 / a (Minka, 2002)."""
        counts, sums, _ = statistics
        means = rules.kept("means", np.maximum(sums / counts, self.support.low), counts, self.means)
        gap = np.maximum(_deviance(statistics, means) / counts, 1e-9)
        shapes = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
        for _ in range(3):
            excess = np.log(shapes) - scipy.special.digamma(shapes) - gap
            shapes = 1 / (1 / shapes + excess / (shapes - shapes**2 * scipy.special.zeta(2, shapes)))
        return {"means": means, "shapes": self.floored(shapes, counts, rules)}

    def gradient(self, statistics: Statistics) -> dict[str, np.ndarray]:
        (counts, sums, _), means, shapes = statistics, self.means, self.shapes
        by_shape = counts * (np.log(shapes) - scipy.special.digamma(shapes)) - _deviance(statistics, means)
        return {"means": shapes * (sums / means - counts) / means, "shapes": by_shape}


def _deviance(statistics: Statistics, means: np.ndarray) -> np.ndarray:
    """Σ w (x / mean - 1 - ln(x / mean))."""
    counts, sums, logs = statistics
    return sums / means - counts + counts * np.log(means) - logs
