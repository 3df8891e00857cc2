"""Each state emits numbers with heavy tails, from Student's t distribution, independently in each column."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy

from markova.data.observations import Data
from markova.engine.compiling import kernel
from markova.engine.elementary import log
from markova.engine.products import PANEL
from markova.engine.trellis import Statistics
from markova.engine.vector import is_nan, load, minimum, splat, store, sum_lanes, where
from markova.engine.workspace import Workspace
from markova.hmm.emissions.base import Domain
from markova.hmm.emissions.columnwise import Continuous
from markova.hmm.emissions.gaussian import Gaussian
from markova.hmm.emissions.marginal import Marginal
from markova.hmm.emissions.numbers import FINITE
from markova.hmm.rules import Rules

FEWEST_DEGREES, MOST_DEGREES = 0.5, 1000.0  # of a fit: with fewer, a state gains by sitting on a few values


class StudentT(Continuous):
    """(x - `locations[k, d]`) / `scales[k, d]` has the t distribution with `degrees[k, d]` of freedom."""

    family = "student-t"
    domains: Mapping[str, Domain] = {"locations": Domain.REAL, "scales": Domain.POSITIVE, "degrees": Domain.POSITIVE}
    support, spread = FINITE, ("scales", 2.0)
    locations: np.ndarray
    scales: np.ndarray
    degrees: np.ndarray

    def __init__(self, locations: Any, scales: Any, degrees: Any) -> None:
        self._hold(locations=locations, scales=scales, degrees=degrees)

    @classmethod
    def blank(cls, data: Data) -> Self:
        normal = Gaussian.blank(data, "diag")
        return cls(normal.means, 10 * np.sqrt(normal.variances), np.full(normal.means.shape, 8.0))

    @property
    def can_be_bold(self) -> bool:
        return True

    @property
    def ceilings(self) -> dict[str, float]:
        return {"degrees": MOST_DEGREES}

    def sample(self, states: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return self.locations[states] + self.scales[states] * random.standard_t(self.degrees[states])

    def marginal(self, column: int, values: np.ndarray) -> Marginal:
        return Marginal.of("t", self.degrees[:, column], self.locations[:, column], self.scales[:, column])

    @cached_property
    def _constants(self) -> np.ndarray:
        """The location, the factor that takes x - location to z, and the peak and power of (1 + z²)^-power."""
        widths = self.scales * np.sqrt(self.degrees)
        peaks = -scipy.special.betaln(self.degrees / 2, 0.5) - np.log(widths)
        return np.array([self.locations, 1 / widths, peaks, (self.degrees + 1) / 2])

    def log_evidence(self, tiles: np.ndarray, out: np.ndarray, work: Workspace) -> None:
        _log_density(tiles, self._constants, out)

    def tiled_statistics(self, tiles: np.ndarray, posterior: np.ndarray, work: Workspace) -> Statistics:
        """With u = 1 / (1 + z²): Σ w, Σ w u, Σ w u z and Σ w ln(1 + z²)."""
        _add_sums(tiles, posterior, self._constants, sums := np.zeros((4, *self.scales.shape)))
        return tuple(sums)

    def start_statistics(self, values: np.ndarray, weights: np.ndarray, random: np.random.Generator) -> Statistics:
        """Those of a normal distribution, since the present location would take a far state's rows for outliers."""
        normal = Gaussian.trusting(means=self.locations, covariances=self.scales**2, covariance="diag")
        return normal.start_statistics(values, weights, random)

    def estimates(self, statistics: Statistics, rules: Rules) -> dict[str, np.ndarray]:
        """A t is a normal whose precision is gamma distributed, and EM fills that in (Liu and Rubin, 1995)."""
        nu, counts = self.degrees, statistics[0]
        if len(statistics) == 3:
            (weights, sums, squares), degrees = statistics, nu
        else:
            widths, gain = self.scales * np.sqrt(nu), (nu + 1) / nu
            weights, sums = gain * statistics[1], gain * widths * statistics[2]
            squares, degrees = gain * widths**2 * (counts - statistics[1]), self._degrees(statistics, rules.is_bold)
        shift = rules.kept("locations", sums / weights, counts, np.zeros(counts.shape))
        scales = np.sqrt((squares - shift * (2 * sums - weights * shift)) / counts)
        return {
            "locations": self.locations + shift,
            "scales": self.floored(scales, counts, rules),
            "degrees": rules.kept("degrees", degrees, counts, nu),
        }

    def _degrees(self, statistics: Statistics, is_bold: bool) -> np.ndarray:
        """A step in 1 / ν: Fisher's scoring if bold, and else under a bound on the curvature of EM's own sum."""
        nu, slope = self.degrees, self.gradient(statistics)["degrees"] / statistics[0]
        if is_bold:
            trigammas = scipy.special.zeta(2, nu / 2) - scipy.special.zeta(2, (nu + 1) / 2)
            curvature = trigammas / 4 - (nu + 5) / (2 * nu * (nu + 1) * (nu + 3))
        else:
            curvature = 1 / nu**2
        degrees = nu / np.clip(1 - slope / (curvature * nu), 0.25, 2)
        return np.clip(degrees, np.minimum(nu, FEWEST_DEGREES), np.maximum(nu, MOST_DEGREES))

    def gradient(self, statistics: Statistics) -> dict[str, np.ndarray]:
        (counts, weights, sums, logs), nu = statistics, self.degrees
        excess = (nu + 1) * (counts - weights) - counts
        digammas = scipy.special.digamma((nu + 1) / 2) - scipy.special.digamma(nu / 2)
        return {
            "locations": (nu + 1) * sums * self._constants[1],
            "scales": excess / self.scales,
            "degrees": (counts * digammas - logs + excess / nu) / 2,
        }


@kernel
def _log_density(tiles: np.ndarray, constants: np.ndarray, out: np.ndarray) -> None:
    _, n_states, n_columns = constants.shape
    for t in range(len(tiles)):
        for k in range(n_states):
            total = splat(0.0)
            for d in range(n_columns):
                z = (load(tiles, t, d) - constants[0, k, d]) * constants[1, k, d]
                term = constants[2, k, d] - constants[3, k, d] * log(minimum(1.0 + z * z, 1e308))
                total += where(is_nan(z), 0.0, term)
            store(total, out, t, k)


@kernel
def _add_sums(tiles: np.ndarray, posterior: np.ndarray, constants: np.ndarray, sums: np.ndarray) -> None:
    _, n_states, n_columns = constants.shape
    for first in range(0, len(tiles), PANEL):
        for k in range(n_states):
            for d in range(n_columns):
                count = weights = gaps = logs = splat(0.0)
                for t in range(first, min(first + PANEL, len(tiles))):
                    z = (load(tiles, t, d) - constants[0, k, d]) * constants[1, k, d]
                    weight, z = where(is_nan(z), 0.0, load(posterior, t, k)), where(is_nan(z), 0.0, z)
                    base = minimum(1.0 + z * z, 1e308)
                    share = weight / base
                    count, weights, gaps = count + weight, weights + share, gaps + share * z
                    logs += weight * log(base)
                sums[0, k, d] += sum_lanes(count)
                sums[1, k, d] += sum_lanes(weights)
                sums[2, k, d] += sum_lanes(gaps)
                sums[3, k, d] += sum_lanes(logs)
