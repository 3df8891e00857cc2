"""Each state emits angles from a von Mises distribution, independently in each column."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from markova.engine.compiling import kernel
from markova.engine.trellis import Statistics
from markova.engine.vector import load, splat, store
from markova.engine.workspace import Workspace
from markova.hmm.emissions.base import Domain
from markova.hmm.emissions.columnwise import Continuous, linear_density, linear_sums
from markova.hmm.emissions.marginal import CircularMarginal, Marginal
from markova.hmm.emissions.numbers import Support
from markova.hmm.rules import Rules

# Taylor's series in x² of cos x and of sin x / x, highest power first. Within ±π/2 the next term is below rounding.
COSINE, SINE = (tuple((-1) ** n / math.factorial(2 * n + odd) for n in range(10, -1, -1)) for odd in (0, 1))


class VonMises(Continuous):
    """Angles in radians gather about `directions[k, d]`, as closely as `concentrations[k, d]` says; 0 is uniform."""

    family = "von-mises"
    domains: Mapping[str, Domain] = {"directions": Domain.ANGLE, "concentrations": Domain.POSITIVE}
    support = Support(-6.3, 6.3, False, "an angle in radians, from -2π to 2π")
    spread, may_be_zero = ("concentrations", -1.0), ("concentrations",)
    directions: np.ndarray
    concentrations: np.ndarray

    def __init__(self, directions: Any, concentrations: Any) -> None:
        self._hold(directions=directions, concentrations=concentrations)

    @property
    def ceilings(self) -> dict[str, float]:
        return {"concentrations": 1e7}

    def sample(self, states: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return random.vonmises(self.directions[states], self.concentrations[states])

    def marginal(self, column: int, values: np.ndarray) -> Marginal:
        return CircularMarginal.of("vonmises", self.concentrations[:, column], self.directions[:, column])

    def features(self, values: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return np.nan_to_num(np.hstack([np.cos(values, dtype=float), np.sin(values, dtype=float)]))

    @cached_property
    def _coefficients(self) -> np.ndarray:
        angle, kappa = self.directions, self.concentrations
        constant = -np.log(math.tau * scipy.special.i0e(kappa)) - kappa
        return np.array([constant, kappa * np.cos(angle), kappa * np.sin(angle)])

    def log_evidence(self, tiles: np.ndarray, out: np.ndarray, work: Workspace) -> None:
        linear_density(*_arrows(tiles, work), self._coefficients, out)

    def tiled_statistics(self, tiles: np.ndarray, posterior: np.ndarray, work: Workspace) -> Statistics:
        return linear_sums(*_arrows(tiles, work), posterior)

    def estimates(self, statistics: Statistics, rules: Rules) -> dict[str, np.ndarray]:
        """κ solves I₁(κ) / I₀(κ) = the mean cosine, by Newton's method from the guess of Banerjee et al. (2005)."""
        counts, cosines, sines = statistics
        angle = rules.kept("directions", np.arctan2(sines, cosines), counts, self.directions)
        length = np.clip((cosines * np.cos(angle) + sines * np.sin(angle)) / counts, 1e-12, 1 - 1e-8)
        kappa = length * (2 - length**2) / (1 - length**2)
        for _ in range(3):
            found = _mean_cosine(kappa)
            slope = np.where(kappa < 1e4, 1 - found**2 - found / kappa, 0.5 / kappa**2)
            kappa = kappa - (found - length) / slope
        return {"directions": angle, "concentrations": self.floored(kappa, counts, rules)}

    def gradient(self, statistics: Statistics) -> dict[str, np.ndarray]:
        (counts, cosines, sines), cos, sin = statistics, np.cos(self.directions), np.sin(self.directions)
        return {
            "directions": self.concentrations * (sines * cos - cosines * sin),
            "concentrations": cosines * cos + sines * sin - counts * _mean_cosine(self.concentrations),
        }


def _mean_cosine(kappa: np.ndarray) -> np.ndarray:
    return scipy.special.i1e(kappa) / scipy.special.i0e(kappa)


def _arrows(tiles: np.ndarray, work: Workspace) -> tuple[np.ndarray, np.ndarray]:
    cosines, sines = work.tiled("cosines", *tiles.shape[:2]), work.tiled("sines", *tiles.shape[:2])
    _cosines_and_sines(tiles, cosines, sines)
    return cosines, sines


@kernel
def _cosines_and_sines(tiles: np.ndarray, cosines: np.ndarray, sines: np.ndarray) -> None:
    """Of a quarter of the angle, which is then doubled twice."""
    for t in range(len(tiles)):
        for d in range(tiles.shape[1]):
            x = load(tiles, t, d) * 0.25
            square, cos, sin = x * x, splat(COSINE[0]), splat(SINE[0])
            for n in range(1, len(COSINE)):
                cos, sin = cos * square + COSINE[n], sin * square + SINE[n]
            sin = sin * x
            for _ in range(2):
                cos, sin = 1.0 - 2.0 * sin * sin, 2.0 * sin * cos
            store(cos, cosines, t, d)
            store(sin, sines, t, d)
