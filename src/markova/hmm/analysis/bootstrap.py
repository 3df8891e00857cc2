"""The parametric bootstrap: fit the model again to data simulated from itself."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from markova.data.observations import as_data
from markova.engine.sampling import walk
from markova.engine.threads import run_in_order, thread_count
from markova.engine.trellis import Rows
from markova.errors import InputError
from markova.hmm.emissions.regression import Regression
from markova.hmm.learning.em import Estimate
from markova.hmm.learning.search import Search, silently
from markova.hmm.simulation import simulate

MOST_REPLICATES = 100_000
WORTH_PROCESSES = 3.0  # seconds of work, beside which starting an interpreter on each core is cheap
Refit = tuple[Estimate, bool]


def refits(estimate: Estimate, search: Search, count: int, random: np.random.Generator) -> list[Refit]:
    """Each replicate's estimate, and whether it converged. Starting from the truth keeps each state its meaning."""
    rows = search.rows
    if rows.weights is not None or (rows.known is not None and estimate.chain.end is not None):
        raise InputError("bootstrap: cannot simulate weights, or labels with end probabilities; leave it out")
    seeds, work = random.spawn(count), partial(_refit, estimate, replace(search, progress=silently))
    results: list[Refit] = []

    def collect(result: Refit) -> None:
        results.append(result)
        search.progress("bootstrap", len(results), count)

    collect(work(seeds[0]))  # which may have to compile
    began = time.perf_counter()
    collect(work(seeds[1]))
    if len(rows.values) * estimate.chain.n_states > 10**5:
        run_in_order(work, seeds[2:], collect)
    elif thread_count() > 1 and (time.perf_counter() - began) * count > WORTH_PROCESSES:
        # On short series the time goes to the interpreter, which threads would share.
        from joblib import Parallel, delayed  # type: ignore[import-untyped, unused-ignore]

        for result in Parallel(thread_count(), return_as="generator")(map(delayed(work), seeds[2:])):
            collect(result)
    else:
        for seed in seeds[2:]:
            collect(work(seed))
    return results


def _refit(estimate: Estimate, search: Search, random: np.random.Generator) -> Refit:
    climb = replace(search, rows=_simulated(estimate, search.rows, random)).climb(estimate, leaping=True)
    return climb.estimate, climb.converged


def _simulated(estimate: Estimate, rows: Rows, random: np.random.Generator) -> Rows:
    """With the same sequences, covariates, gaps and labelled rows; with end probabilities, about as many rows."""
    chain, emissions = estimate
    if chain.end is not None:
        if isinstance(emissions, Regression):
            raise InputError("bootstrap: cannot simulate a regression with end probabilities; leave it out")
        states, lengths = walk(chain, len(rows.values), random)
        return Rows(emissions.encode(as_data("x", emissions.sample(states, random))), np.r_[0, lengths.cumsum()])
    drawn, states = simulate(chain, emissions, rows, random)
    values = emissions.encode(as_data("x", drawn)).astype(np.float64)
    width = values.shape[1]
    values[_gaps(rows.values[:, :width], list(emissions.alphabets))] = np.nan
    if isinstance(emissions, Regression):
        values = emissions.with_regressors(values, rows.offsets, rows.values[:, width:][:, : len(emissions.covariates)])
    return rows._replace(values=values, known=None if rows.known is None else np.where(rows.known < 0, -1, states))


def _gaps(values: np.ndarray, symbolic: Sequence[int]) -> np.ndarray:
    gaps = np.isnan(values)
    gaps[:, symbolic] |= values[:, symbolic] < 0
    return gaps
