"""Each state emits counts that vary more than a Poisson's, independently in each column."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy

from markova.data.observations import Data, width_of
from markova.engine.compiling import kernel
from markova.engine.elementary import log
from markova.engine.products import PANEL
from markova.engine.transitions import logarithm
from markova.engine.trellis import Statistics
from markova.engine.vector import any_lane, gather, gather_pair, load, maximum, minimum, splat, store, sum_lanes, where
from markova.engine.workspace import Workspace
from markova.hmm.emissions.base import Domain, per, standardised
from markova.hmm.emissions.columnwise import Columnwise
from markova.hmm.emissions.counts import HALF_LOG_TAU, LOG_FACTORIALS, log_factorial
from markova.hmm.emissions.marginal import Marginal
from markova.hmm.emissions.numbers import COUNTS, drawn_counts
from markova.hmm.rules import Rules

TABLED = 128  # counts below this are looked up, and for larger ones Stirling's series is exact to rounding
MOST_SIZE = 1e6


class NegativeBinomial(Columnwise):
    """Column d has the mean `means[k, d]` in state k, and the variance mean + mean² / `sizes[k, d]`."""

    family = "negative-binomial"
    domains: Mapping[str, Domain] = {"means": Domain.POSITIVE, "sizes": Domain.POSITIVE}
    support = COUNTS
    may_be_zero = ("means",)
    means: np.ndarray
    sizes: np.ndarray

    def __init__(self, means: Any, sizes: Any) -> None:
        self._hold(means=means, sizes=sizes)

    @classmethod
    def blank(cls, data: Data) -> Self:
        return cls(np.ones((1, width_of(data))), np.full((1, width_of(data)), 10.0))

    @property
    def can_be_bold(self) -> bool:
        return True

    @property
    def ceilings(self) -> dict[str, float]:
        return {"sizes": MOST_SIZE}

    def sample(self, states: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return drawn_counts(random.gamma(self.sizes[states], (self.means / self.sizes)[states]), random)

    def marginal(self, column: int, values: np.ndarray) -> Marginal:
        return Marginal.of("nbinom", self.sizes[:, column], (self.sizes / (self.sizes + self.means))[:, column])

    def features(self, values: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return standardised(np.sqrt(values, dtype=float) if random.random() < 0.5 else np.log1p(values, dtype=float))

    @cached_property
    def _tables(self) -> tuple[np.ndarray, np.ndarray]:
        """(K, D, TABLED, 3) ln Γ(x + r) - ln Γ(r) and its two derivatives by r; and (6, K, D) other constants."""
        r, special = self.sizes, scipy.special
        factors, table = r[..., None] + np.arange(TABLED - 1), np.zeros((*r.shape, TABLED, 3))
        np.cumsum(np.stack([np.log(factors), 1 / factors, -(factors**-2.0)], -1), axis=2, out=table[:, :, 1:])
        at_zero, per_count = -r * np.log1p(self.means / r), logarithm(self.means / (self.means + r))
        return table, np.array([r, special.gammaln(r), special.digamma(r), special.zeta(2, r), at_zero, per_count])

    def log_evidence(self, tiles: np.ndarray, out: np.ndarray, work: Workspace) -> None:
        _log_mass(tiles, *self._tables, LOG_FACTORIALS, out)

    def tiled_statistics(self, tiles: np.ndarray, posterior: np.ndarray, work: Workspace) -> Statistics:
        """Σ w, Σ w x, and the weighted sums of the table's two derivatives."""
        _add_sums(tiles, posterior, *self._tables, sums := np.zeros((4, *self.sizes.shape)))
        return tuple(sums)

    def estimates(self, statistics: Statistics, rules: Rules) -> dict[str, np.ndarray]:
        """The size takes a Newton step in 1 / r if bold. Otherwise it maximises a lower bound that touches here."""
        (counts, sums, slopes, bends), r = statistics, self.sizes
        means = rules.kept("means", np.maximum(sums / counts, 1e-100 * (self.means > 0)), counts, self.means)
        cost = counts * np.log1p(means / r) + (sums - counts * means) / (r + means)
        sizes = r * slopes / cost
        if rules.is_bold:
            slope, bend = slopes - cost, bends + counts * means / (r * (r + means))
            concavity = -r * bend - 2 * slope
            sizes = r / np.clip(1 - slope / np.maximum(concavity, 1e-300), 1 / 8, 3)
        sizes = np.clip(np.where(sums > 1e-100, sizes, r), np.minimum(r, 1e-6), np.maximum(r, MOST_SIZE))
        return {"means": means, "sizes": rules.kept("sizes", sizes, counts, r)}

    def regularize(self, statistics: Statistics, rules: Rules) -> Self:
        return self.replaced(means=rules.floor_rates("means", self.means, statistics[0]))

    def gradient(self, statistics: Statistics) -> dict[str, np.ndarray]:
        (counts, sums, slopes, _), means, r = statistics, self.means, self.sizes
        pull = (sums - counts * means) / (r + means)
        return {"means": per(r * pull, means), "sizes": slopes - counts * np.log1p(means / r) - pull}


@kernel
def _log_mass(
    tiles: np.ndarray, table: np.ndarray, constants: np.ndarray, factorials: np.ndarray, out: np.ndarray
) -> None:
    _, n_states, n_columns = constants.shape
    for t in range(len(tiles)):
        for d in range(n_columns):
            is_seen, x = load(tiles, t, d) >= 0.0, maximum(load(tiles, t, d), 0.0)
            shared, row, is_large = log_factorial(x, factorials), minimum(x, TABLED - 1), x >= TABLED
            for k in range(n_states):
                rising = gather(table[k, d], row, 0)
                if any_lane(is_large):
                    y = x + constants[0, k, d]
                    inverse = 1.0 / y
                    series = (y - 0.5) * log(y) - y + HALF_LOG_TAU + inverse * (1 / 12 - inverse * inverse / 360)
                    rising = where(is_large, series - constants[1, k, d], rising)
                mass = rising - shared + constants[4, k, d] + where(x > 0.0, x * constants[5, k, d], 0.0)
                store(where(is_seen, mass, 0.0) + (load(out, t, k) if d else splat(0.0)), out, t, k)


@kernel
def _add_sums(
    tiles: np.ndarray, posterior: np.ndarray, table: np.ndarray, constants: np.ndarray, sums: np.ndarray
) -> None:
    _, n_states, n_columns = constants.shape
    for first in range(0, len(tiles), PANEL):
        for k in range(n_states):
            for d in range(n_columns):
                count = total = slopes = bends = splat(0.0)
                for t in range(first, min(first + PANEL, len(tiles))):
                    weight = where(load(tiles, t, d) >= 0.0, load(posterior, t, k), 0.0)
                    x = maximum(load(tiles, t, d), 0.0)
                    slope, bend = gather_pair(table[k, d], minimum(x, TABLED - 1), 1)
                    if any_lane(x >= TABLED):
                        y = x + constants[0, k, d]
                        u = 1.0 / y
                        digamma = log(y) - u * (0.5 + u * (1 / 12 - u * u / 120))
                        trigamma = u * (1.0 + u * (0.5 + u * (1 / 6 - u * u / 30)))
                        slope = where(x >= TABLED, digamma - constants[2, k, d], slope)
                        bend = where(x >= TABLED, trigamma - constants[3, k, d], bend)
                    count, total = count + weight, total + weight * x
                    slopes, bends = slopes + weight * slope, bends + weight * bend
                sums[0, k, d] += sum_lanes(count)
                sums[1, k, d] += sum_lanes(total)
                sums[2, k, d] += sum_lanes(slopes)
                sums[3, k, d] += sum_lanes(bends)
