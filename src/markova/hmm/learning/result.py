"""What fitting returns."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from markova.hmm.display import Displayed
from markova.hmm.model import HMM

if TYPE_CHECKING:
    from markova.hmm.analysis.uncertainty import Uncertainty


@dataclass(frozen=True, eq=False)
class Fit(Displayed):
    """A fitted model and how it came about."""

    model: HMM
    """The fitted model, in which an event that training never saw has a small probability, unless `smoothing=0`."""
    unregularized_model: HMM = field(repr=False)
    """The same model before that regularization: the maximum that EM reached."""
    log_likelihood: float
    """log P(x) under `unregularized_model`; with labels, log P(x and the labels)."""
    n_parameters: int
    """The free parameters: fixed ones and structural zeros do not count."""
    n_observations: float
    """The rows that are not wholly missing, each counted by its sequence's weight."""
    converged: bool
    stop_reason: str
    history: tuple[float, ...] = field(repr=False)
    """The log-likelihood at the starting point and after each step."""
    shares: np.ndarray = field(repr=False)
    """(K,) the expected share of the rows in each state."""
    collapsed: tuple = ()
    """The states that shrank onto a few points, which makes the likelihood too high."""
    notes: tuple[str, ...] = ()
    """What a user should know about the data and the fit."""
    candidates: tuple[Fit, ...] = field(default=(), repr=False)
    """The best fit for each number of states that was tried, in that order."""
    held_out: float | None = None
    """With `held_out=`, the log-likelihood of rows that were left out of a fit like this one."""
    uncertainty: Uncertainty | None = field(default=None, repr=False)
    """With `errors=True` or `bootstrap=`, the standard errors and intervals."""

    presample_log_likelihood: float = field(default=0.0, repr=False)
    """With lags, the log-likelihood of the rows that serve only as lags. AIC and BIC include them."""
    presample_count: float = field(default=0.0, repr=False)
    """The number of those rows."""
    has_transitions: bool = field(default=True, repr=False)
    """False if every sequence has one row, so that no transition was estimated."""

    @property
    def iterations(self) -> int:
        return len(self.history) - 1

    @property
    def aic(self) -> float:
        return compute_aic(self.log_likelihood + self.presample_log_likelihood, self.n_parameters)

    @property
    def bic(self) -> float:
        row_count = self.n_observations + self.presample_count
        return compute_bic(self.log_likelihood + self.presample_log_likelihood, self.n_parameters, row_count)


def compute_aic(log_likelihood: float, parameter_count: int) -> float:
    return 2 * parameter_count - 2 * log_likelihood


def compute_bic(log_likelihood: float, parameter_count: int, row_count: float) -> float:
    return math.log(max(row_count, 2)) * parameter_count - 2 * log_likelihood
