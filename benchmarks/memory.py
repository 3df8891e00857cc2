"""The peak of resident memory above the data, each job in a process of its own."""

import multiprocessing
import time

import numpy as np

import markova
from benchmarks.measure import heading, peak_growth, row
from benchmarks.problems import as_hmmlearn

STATES, ROWS = 8, 20_000_000
JOBS = {
    "score": lambda model, x: model.log_likelihood(x),
    "one EM step": lambda model, x: markova.fit(x, init=model, max_iter=1),
    "a whole default fit": lambda model, x: markova.fit(x, STATES, family=model.emissions.family),
    "hmmlearn: score": lambda model, x: as_hmmlearn(model).score(x),
    "hmmlearn: one EM step": lambda model, x: as_hmmlearn(model).fit(x),
}


def measure(family, job):
    table = 0.6 * np.eye(STATES) + 0.4 / STATES
    emissions = markova.Gaussian(3 * np.arange(STATES), 1) if family == "gaussian" else markova.Categorical(table)
    model = markova.HMM(np.full(STATES, 1 / STATES), 0.9 * np.eye(STATES) + 0.1 / STATES, emissions)
    x = model.sample(ROWS, 0).observations.reshape(ROWS, 1)
    JOBS[job](model, x[:300])  # loads the compiled code
    began = time.perf_counter()
    return f"{peak_growth(lambda: JOBS[job](model, x)):,.0f} MB, {time.perf_counter() - began:.1f} s"


def main():
    families = "gaussian", "categorical"
    heading(f"Memory above the data: {ROWS:,} rows, {STATES} states", "Job", *families)
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for job in JOBS:
            row(job, *(pool.apply(measure, (family, job)) for family in families))
