"""The log-likelihood of the presample rows, with which AIC and BIC cover the same rows for any number of lags.

A model with p lags takes a row as given unless p complete rows precede it, so its likelihood has fewer terms for a
larger p. Here a row with only j < p such rows is scored too, by a regression on j lags in each state. That regression
is estimated from all the rows under the fitted model's posteriors, so it adds no free parameter.
"""

import numpy as np

from markova.engine import inference
from markova.engine.trellis import Rows, Statistics
from markova.engine.underflow import rescale
from markova.engine.workspace import Workspace
from markova.hmm.emissions.base import Emissions
from markova.hmm.emissions.regression import Regression
from markova.hmm.learning.em import Estimate
from markova.hmm.learning.excerpt import excerpt
from markova.hmm.learning.observation_count import count_observations
from markova.hmm.rules import Rules

BACKOFF_STEP_COUNT = 3
"""EM steps for the regressions on fewer lags. The first has no evidence from the rows that they score."""


class _BackoffEmitter:
    """Scores each row by the regression with the most lags that the row has. `backoffs[j]` has j lags."""

    def __init__(self, regression: Regression, backoffs: list[Emissions], is_estimated: bool) -> None:
        self.regression = regression
        self.backoffs = backoffs
        self.is_estimated = is_estimated

    def select_columns(self, values: np.ndarray, lag_count: int) -> np.ndarray:
        """Return the observations, the covariates and the first `lag_count` lags, of rows or of tiles."""
        column_count = self.regression.n_columns * (1 + lag_count) + len(self.regression.covariates)
        return np.ascontiguousarray(values[:, :column_count])

    def log_evidence(self, tiles: np.ndarray, out: np.ndarray, work: Workspace) -> None:
        self.regression.log_evidence(tiles, out, work.inner(0))
        log_emissions = work.tiled("backoff", *out.shape[:2])
        for lag_count, backoff in enumerate(self.backoffs if self.is_estimated else ()):
            lacks_next_lag = np.isnan(self.select_columns(tiles, lag_count + 1)).any(1, keepdims=True)
            backoff.log_evidence(self.select_columns(tiles, lag_count), log_emissions, work.inner(1))
            np.add(out, log_emissions, out=out, where=lacks_next_lag)  # zero for a row with fewer lags still

    def scaled_evidence(self, tiles: np.ndarray, out: np.ndarray, shifts: np.ndarray, work: Workspace) -> None:
        self.log_evidence(tiles, out, work)
        rescale(out, shifts, True)

    def tiled_statistics(self, tiles: np.ndarray, posterior: np.ndarray, work: Workspace) -> Statistics:
        return tuple(
            backoff.tiled_statistics(self.select_columns(tiles, lag_count), posterior, work.inner(1))
            for lag_count, backoff in enumerate(self.backoffs)
        )


def score_presample(estimate: Estimate, rows: Rows) -> tuple[float, float]:
    """Return what the rows that lack a lag add to the log-likelihood, and their number."""
    chain, regression = estimate
    if not isinstance(regression, Regression) or not regression.lags:
        return 0.0, 0.0
    backoffs = [regression.truncate_lags(lag_count) for lag_count in range(regression.lags)]
    emitter = _BackoffEmitter(regression, backoffs, is_estimated=False)
    subsample = excerpt(rows, regression)
    rules = Rules(survey=regression.survey(subsample.values))
    for _ in range(BACKOFF_STEP_COUNT):
        statistics = inference.expect(chain, emitter, subsample).emitted
        backoffs = [backoff.maximise(sums, rules) for backoff, sums in zip(backoffs, statistics, strict=True)]
        emitter = _BackoffEmitter(regression, backoffs, is_estimated=True)
    rows_without_lags = rows._replace(values=emitter.select_columns(rows.values, 0))
    log_likelihood = inference.log_likelihood(chain, emitter, rows) - inference.log_likelihood(chain, regression, rows)
    row_count = count_observations(rows_without_lags, backoffs[0]) - count_observations(rows, regression)
    return log_likelihood, row_count
