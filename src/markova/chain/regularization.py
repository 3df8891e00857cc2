"""The default regularization of estimated probabilities: a floor under the events that training never saw.

The floor is the posterior mean of an unseen event under a symmetric Dirichlet prior, a / (n + M·a), for n observations
of M possible events. The other probabilities shrink in proportion to their excess over the floor. A distribution with
no entry below its floor is unchanged.
"""

import numpy as np

PSEUDOCOUNT = 0.01
"""The prior count a of an event. The floor costs the training data about this much log-likelihood per unseen event."""


def compute_probability_floor(
    total_counts: np.ndarray, event_counts: np.ndarray | int, pseudocount: float = PSEUDOCOUNT
) -> np.ndarray:
    """Return a / (n + M·a), where a = min(pseudocount, 1 / M), so that the prior weighs at most one observation."""
    total_pseudocount = np.minimum(pseudocount * event_counts, 1.0)
    prior_share = total_pseudocount / (np.maximum(total_counts, 1.0) + total_pseudocount)
    return prior_share / np.maximum(event_counts, 1)


def floor_distributions(
    probabilities: np.ndarray, total_counts: np.ndarray, is_free: np.ndarray, pseudocount: float = PSEUDOCOUNT
) -> np.ndarray:
    """Raise the free entries of each distribution to its floor, and rescale its other free entries to compensate.

    Args:
        probabilities: (..., M) distributions along the last axis.
        total_counts: (...) the number of observations behind each distribution.
        is_free: (..., M) False for fixed values and structural zeros, which are returned unchanged.
        pseudocount: the prior count of an event, before the cap of 1 / M.
    """
    free_probabilities = np.where(is_free, probabilities, 0.0)
    free_mass = free_probabilities.sum(-1, keepdims=True)
    event_counts = is_free.sum(-1, keepdims=True)
    floor = free_mass * compute_probability_floor(np.asarray(total_counts)[..., None], event_counts, pseudocount)
    is_floored = is_free & (probabilities < floor)
    if not is_floored.any():
        return probabilities
    deficit = np.where(is_floored, floor - probabilities, 0.0).sum(-1, keepdims=True)
    surplus = np.where(is_free, np.maximum(probabilities - floor, 0.0), 0.0)
    total_surplus = np.maximum(surplus.sum(-1, keepdims=True), np.finfo(float).tiny)
    return np.where(is_floored, floor, probabilities - surplus * (deficit / total_surplus))
