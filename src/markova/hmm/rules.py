"""What EM must respect: fixed parameters, priors and floors."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from markova.chain import regularization
from markova.chain.regularization import PSEUDOCOUNT

NO_EVIDENCE = 1e-200  # an expected count below this is an echo of rounding, and teaches nothing
MIN_RETAINED_FRACTION = 1e-12  # of an expected count that a negative prior count would otherwise cancel


class Prior(NamedTuple):
    """Imaginary observations: an estimate of the form sum / count becomes (sum + total) / (count + weight).

    For probabilities, `total` is the count added to each entry.
    """

    total: Any = 0.0
    weight: Any = 0.0


_FLAT = Prior()


@dataclass(frozen=True)
class Rules:
    """`fixed` and `priors` go by the names of parameters; a mask in `fixed` is true where a value must stay."""

    fixed: Mapping[str, Any] = field(default_factory=dict)
    priors: Mapping[str, Prior] = field(default_factory=dict)
    smoothing: float = 0.0  # added to the count behind each probability that is not a structural zero
    min_variance: float | np.ndarray | None = None  # None leaves the floor to the data's own scale
    tied_states: int | None = None  # how many consecutive states share a tied parameter; None for all
    scores_last_step: bool = True
    is_stationary: bool = False  # whether the start is the stationary law of the transitions
    is_bold: bool = False  # whether the M-step may take a Newton step that is not sure to gain
    survey: Any = None  # whatever the family's `survey` found in the data
    reach: Any = None  # the sizes of the transitions' covariates: a `logit.Reach`

    def cautious(self, smoothing: float) -> Rules:
        """For a part of the data: what it never shows must stay possible."""
        priors = {"rates": Prior(smoothing), **self.priors}
        return replace(self, smoothing=max(self.smoothing, smoothing), priors=priors)

    def prior(self, name: str) -> Prior:
        return self.priors.get(name, _FLAT)

    def ratio(self, name: str, total: np.ndarray, count: np.ndarray, previous: np.ndarray) -> np.ndarray:
        """total / count, keeping the previous value where it is fixed or where nothing was seen."""
        free = count > NO_EVIDENCE
        if name in self.fixed:
            free = free & ~self.fixed[name]
        elif np.count_nonzero(free) == free.size:
            return total / count
        return np.divide(total, count, out=np.array(previous), where=free)

    def kept(self, name: str, new: np.ndarray, count: np.ndarray, previous: np.ndarray) -> np.ndarray:
        """`new`, but the previous value where it is fixed or where nothing was seen."""
        return np.where((count > NO_EVIDENCE) & ~self.fixed.get(name, np.False_), new, previous)

    def chances(self, name: str, hits: np.ndarray, misses: np.ndarray, previous: np.ndarray) -> np.ndarray:
        """The chance of one of two outcomes. A chance of 0 or 1 stays."""
        prior, is_open = self.prior(name), (previous > 0) & (previous < 1)
        total, count = hits + self.smoothing + prior.total, hits + misses + 2 * self.smoothing + prior.weight
        return np.clip(self.ratio(name, total, count * is_open, previous), 0, 1)

    def counted(self, name: str, counts: np.ndarray, previous: np.ndarray) -> np.ndarray:
        """The counts behind some probabilities, with the imaginary ones."""
        if self.smoothing or name in self.priors:
            # An exact zero could make the training data impossible.
            totals = np.maximum(counts + self.smoothing + self.prior(name).total, MIN_RETAINED_FRACTION * counts)
            return np.where(previous > 0, totals, 0)
        return counts

    def distributions(self, name: str, counts: np.ndarray, previous: np.ndarray) -> np.ndarray:
        """Counts as probabilities along the last axis. A zero stays zero; free entries share what fixed ones leave."""
        counts = self.counted(name, counts, previous)
        if name not in self.fixed:
            return self.ratio(name, counts, np.add.reduce(counts, -1, keepdims=True), previous)
        counts = np.where(self.fixed[name], 0, counts)
        room = np.where(self.fixed[name], 0, previous).sum(-1, keepdims=True)
        return self.ratio(name, counts * room, counts.sum(-1, keepdims=True), previous)

    def floor_distributions(
        self, name: str, probabilities: np.ndarray, total_counts: np.ndarray, pseudocount: float = PSEUDOCOUNT
    ) -> np.ndarray:
        """Apply the probability floor to distributions along the last axis that have no pseudocounts of their own."""
        if self._has_pseudocounts(name):
            return probabilities
        is_free = np.broadcast_to(~self.fixed.get(name, np.False_), probabilities.shape)
        return regularization.floor_distributions(probabilities, total_counts, is_free, pseudocount)

    def floor_binary_probabilities(self, name: str, probabilities: np.ndarray, total_counts: np.ndarray) -> np.ndarray:
        """Apply the probability floor to both p and 1 - p."""
        if self._has_pseudocounts(name):
            return probabilities
        floor = regularization.compute_probability_floor(total_counts, 2)
        return np.where(self.fixed.get(name, False), probabilities, np.clip(probabilities, floor, 1 - floor))

    def floor_rates(self, name: str, rates: np.ndarray, row_counts: np.ndarray) -> np.ndarray:
        """Raise each rate to at least PSEUDOCOUNT events in `row_counts` rows."""
        floor = PSEUDOCOUNT / np.maximum(row_counts + self.prior(name).weight, 1.0)
        return np.where(self.fixed.get(name, False), rates, np.maximum(rates, floor))

    def _has_pseudocounts(self, name: str) -> bool:
        return bool(self.smoothing or (name in self.priors and np.min(self.priors[name].total) > 0))
