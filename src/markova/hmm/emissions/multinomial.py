"""Each state deals a row's total among its columns."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from markova.data import checks
from markova.data.observations import Data
from markova.engine.transitions import logarithm
from markova.engine.trellis import Statistics
from markova.engine.workspace import Workspace
from markova.errors import InputError, RowError
from markova.hmm.emissions.base import Domain, Emissions, per, standardised
from markova.hmm.emissions.counts import log_mass
from markova.hmm.emissions.marginal import Marginal
from markova.hmm.emissions.moments import column_moments
from markova.hmm.emissions.numbers import COUNTS, LARGEST_COUNT, check_width, checked
from markova.hmm.rules import Rules


class Multinomial(Emissions):
    """`probabilities[k, d]` is the chance that one of state k's trials falls in column d.

    Each row's total is taken as given. `trials` is the total of a sampled row and of a partly missing one.
    Without it, a partly missing row is scored given the total of the counts that it has.
    """

    family = "multinomial"
    domains: Mapping[str, Domain] = {"probabilities": Domain.PROBABILITIES}
    settings = ("trials",)
    probabilities: np.ndarray
    trials: int | None

    def __init__(self, probabilities: Any, trials: int | None = None) -> None:
        states = checks.keys_of(probabilities)
        rows = checks.in_order("probabilities", probabilities, states)
        table = checks.finite_array("probabilities", rows, [2], "a row for each state and an entry for each column")
        checks.check_distributions("probabilities", table, states)
        trials = None if trials is None else checks.whole_number("trials", trials, 0)
        if trials is not None and trials > LARGEST_COUNT:
            raise InputError(f"trials: got {trials}; give at most {LARGEST_COUNT:g}")
        vars(self).update(probabilities=table, trials=trials, states=states)

    @classmethod
    def blank(cls, data: Data) -> Self:
        values = checked(data, COUNTS)
        if values.shape[1] < 2:
            raise InputError(
                "family: multinomial needs a column of counts for each outcome; for symbols use categorical"
            )
        totals = values.sum(1)
        least, most = np.fmin.reduce(totals), np.fmax.reduce(totals)
        is_constant = least == most and not (np.nansum(values[np.isnan(totals)], axis=1) > most).any()
        return cls(np.full((1, values.shape[1]), 1 / values.shape[1]), int(most) if is_constant else None)

    @property
    def n_columns(self) -> int:
        return self.probabilities.shape[1]

    def encode(self, data: Data) -> np.ndarray:
        check_width(data, self.n_columns)
        values = checked(data, COUNTS)
        if self.trials is not None and values.dtype.kind == "f":
            rows = np.flatnonzero(np.isnan(values.sum(1)))
            if len(over := rows[np.nansum(values[rows], axis=1) > self.trials]):
                raise RowError(int(over[0]), f"the counts that are present exceed the model's {self.trials} trials")
        return values

    def sample(self, states: np.ndarray, random: np.random.Generator) -> np.ndarray:
        if self.trials is None:
            raise InputError("trials: the model has none, so a sampled row has no total; give its emissions `trials`")
        return random.multinomial(self.trials, (self.probabilities / self.probabilities.sum(1)[:, None])[states])

    @cached_property
    def _logs(self) -> np.ndarray:
        return logarithm(self.probabilities)

    def log_evidence(self, tiles: np.ndarray, out: np.ndarray, work: Workspace) -> None:
        log_mass(tiles, self._logs, None, out)
        t, lane, gaps, seen = _partial_rows(tiles)
        if not len(t):
            return
        from scipy.special import gammaln, xlogy

        if self.trials is None:
            out[t, :, lane] -= seen * np.log(np.maximum(~gaps @ self.probabilities.T, 1e-300))
        else:  # the missing columns make one outcome, whose count is known
            rest = self.trials - seen
            ways = gammaln(self.trials + 1) - gammaln(seen + 1) - gammaln(rest + 1)
            out[t, :, lane] += ways + xlogy(rest, gaps @ self.probabilities.T)

    def tiled_statistics(self, tiles: np.ndarray, posterior: np.ndarray, work: Workspace) -> Statistics:
        counts = column_moments(tiles, posterior, np.zeros(self.probabilities.shape))[1]
        t, lane, gaps, seen = _partial_rows(tiles)
        known, columns = (seen, ~gaps) if self.trials is None else (self.trials - seen, gaps)
        trials = known / np.maximum(columns @ self.probabilities.T, 1e-300)  # that would have given those counts
        return (counts + (posterior[t, :, lane] * trials).T @ gaps * self.probabilities,)

    def maximise(self, statistics: Statistics, rules: Rules) -> Self:
        return self.replaced(probabilities=rules.distributions("probabilities", statistics[0], self.probabilities))

    def regularize(self, statistics: Statistics, rules: Rules) -> Self:
        total_counts = statistics[0].sum(1)
        return self.replaced(probabilities=rules.floor_distributions("probabilities", self.probabilities, total_counts))

    def features(self, values: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return standardised(np.sqrt(values / np.maximum(np.nansum(values, axis=1, keepdims=True), 1)))

    def sort_keys(self) -> np.ndarray:
        return -self.probabilities

    def marginal(self, column: int, values: np.ndarray) -> Marginal | None:
        """Given each row's total, or `trials` where that is not known."""
        totals = values.sum(1, keepdims=True, dtype=np.float64)
        if self.trials is not None:
            totals[np.isnan(totals)] = self.trials
        return Marginal.of("binom", totals, self.probabilities[:, column])

    def gradient(self, statistics: Statistics) -> dict[str, np.ndarray]:
        return {"probabilities": per(statistics[0], self.probabilities)}


def _partial_rows(tiles: np.ndarray) -> tuple[np.ndarray, ...]:
    """The places of the rows that are partly missing, their (n, D) gaps and the (n, 1) totals of the rest."""
    absent = np.isnan(tiles)
    steps = np.unique(np.flatnonzero(absent) // absent[0].size)
    step, lane = np.nonzero(absent[steps].any(1) & ~absent[steps].all(1))
    t = steps[step]
    return t, lane, absent[t, :, lane], np.nansum(tiles[t, :, lane], axis=1, keepdims=True)
