"""Scaled probabilities, and the test of whether scaling has cost anything.

Rounding to the edge of the range changes a weighted message by at most FLOOR. That is harmless if every state is
then carried at least FAINT, twenty digits more. A block with a step that both rounds and carries less is run
again in logarithms. Evidence is raised to FLOOR rather than lost, so that a zero always means "impossible".
"""

import math

import numpy as np

from markova.engine.compiling import kernel
from markova.engine.elementary import exp_within_range
from markova.engine.vector import any_lane, every_lane, load, maximum, minimum, splat, store, where

FLOOR = 1e-260
FAINT = 1e-240
LOG_FLOOR = math.log(FLOOR)


@kernel
def rescale(evidence: np.ndarray, shifts: np.ndarray, exponentiate: bool) -> None:
    """Move each row's largest log-likelihood to `shifts`, and leave the rest as logarithms or as likelihoods."""
    steps, n_states, _ = evidence.shape
    for t in range(steps):
        top, bottom = splat(-np.inf), splat(np.inf)
        for k in range(n_states):
            top, bottom = maximum(top, load(evidence, t, k)), minimum(bottom, load(evidence, t, k))
        store(top, shifts, t)
        top = maximum(top, -1e308)
        if exponentiate and every_lane(bottom - top > LOG_FLOOR):  # the usual case, with nothing to guard
            for k in range(n_states):
                store(exp_within_range(load(evidence, t, k) - top), evidence, t, k)
            continue
        for k in range(n_states):
            x = load(evidence, t, k) - top
            store(
                where(x > -np.inf, exp_within_range(maximum(x, LOG_FLOOR)), 0.0) if exponentiate else x, evidence, t, k
            )


def scaled(logs: np.ndarray) -> np.ndarray:
    """Probabilities from logarithms that are at most zero, by the same rule."""
    return np.where(logs > -np.inf, np.exp(np.maximum(logs, LOG_FLOOR)), 0.0)


@kernel
def lost_a_share(
    backward: bool, least_arc: float, evidence: np.ndarray, edges: np.ndarray, messages: np.ndarray, totals: np.ndarray
) -> bool:
    """Whether a sweep that carried faint shares also rounded one. If it did not, they are exact (zero, mostly)."""
    steps, n_states, _ = evidence.shape
    for t in range(steps):
        before, after = (t + 1, t) if backward else (t, t + 1)
        least_share = least_carried = splat(1.0)
        for k in range(n_states):
            message, likelihood = load(messages, before, k), load(evidence, t, k)
            least_share = minimum(least_share, where((message > 0.0) & (likelihood > 0.0), message * likelihood, 1.0))
            least_carried = minimum(least_carried, load(messages, after, k))
        least_carried = where(load(edges, after), 1.0, least_carried) * load(totals, t)
        if any_lane((least_share * least_arc < FAINT) & (least_carried < FAINT)):
            return True
    return False
