"""Each state emits counts, independently in each column."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from markova.engine.transitions import logarithm
from markova.engine.trellis import Statistics
from markova.engine.workspace import Workspace
from markova.hmm.emissions.base import Domain, per, standardised
from markova.hmm.emissions.columnwise import Columnwise
from markova.hmm.emissions.counts import log_mass
from markova.hmm.emissions.marginal import Marginal
from markova.hmm.emissions.moments import column_moments
from markova.hmm.emissions.numbers import COUNTS, drawn_counts
from markova.hmm.rules import Rules


class Poisson(Columnwise):
    """`rates[k, d]` is the mean count of column d in state k. For one column, a rate for each state will do."""

    family = "poisson"
    domains: Mapping[str, Domain] = {"rates": Domain.POSITIVE}
    support, may_be_zero, takes_priors = COUNTS, ("rates",), True
    rates: np.ndarray

    def __init__(self, rates: Any) -> None:
        self._hold(rates=rates)

    def sample(self, states: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return drawn_counts(self.rates[states], random)

    @cached_property
    def _log_rates(self) -> np.ndarray:
        return logarithm(self.rates)

    def log_evidence(self, tiles: np.ndarray, out: np.ndarray, work: Workspace) -> None:
        log_mass(tiles, self._log_rates, self.rates, out)

    def tiled_statistics(self, tiles: np.ndarray, posterior: np.ndarray, work: Workspace) -> Statistics:
        return column_moments(tiles, posterior, np.zeros(self.rates.shape))[:2]

    def estimates(self, statistics: Statistics, rules: Rules) -> dict[str, np.ndarray]:
        (counts, sums), prior = statistics, rules.prior("rates")
        return {"rates": rules.ratio("rates", sums + prior.total, counts + prior.weight, self.rates)}

    def regularize(self, statistics: Statistics, rules: Rules) -> Self:
        return self.replaced(rates=rules.floor_rates("rates", self.rates, statistics[0]))

    def features(self, values: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return standardised(np.sqrt(values, dtype=float))  # the root of a count has about the same spread at any rate

    def marginal(self, column: int, values: np.ndarray) -> Marginal:
        return Marginal.of("poisson", self.rates[:, column])

    def gradient(self, statistics: Statistics) -> dict[str, np.ndarray]:
        return {"rates": per(statistics[1], self.rates) - statistics[0]}
