"""What a block's messages say about its rows: likelihoods, state probabilities and expected counts.

The arrays are those of `recursions`, and `weights[t]` is how much row t counts: zero in margins and padding.
"""

from typing import Any

import numpy as np

from markova.engine.compiling import by_type, kernel
from markova.engine.elementary import log
from markova.engine.products import PANEL, add_products
from markova.engine.semirings import (
    LogSum,
    Semiring,
    SumProduct,
    as_probability,
    from_probability,
    inverse,
    plus,
    times,
)
from markova.engine.steps import Dense, Sparse
from markova.engine.underflow import FAINT
from markova.engine.vector import any_lane, every_lane, load, minimum, shift_down, splat, store, sum_lanes, where


@by_type
def _logarithm(ring: Any, product: Any, shift: Any) -> Any:
    if ring.instance_class is SumProduct:
        return lambda ring, product, shift: log(product) + shift
    if ring.instance_class is LogSum:
        return lambda ring, product, shift: product + shift
    return lambda ring, product, shift: product


@kernel
def total_score(ring: Semiring, totals: np.ndarray, shifts: np.ndarray, weights: np.ndarray) -> float:
    """Σ weight · log P(row | earlier rows). One logarithm serves a run of rows of equal weight, until it is small."""
    result = weight = shift = splat(0.0)
    product = splat(ring.one)
    for t in range(len(totals) + 1):
        is_small = ring.zero == 0.0 and any_lane(product < 1e-60)
        if t == len(totals) or is_small or t % 64 == 0 or not every_lane(load(weights, t) == weight):
            result += where(weight > 0.0, weight * _logarithm(ring, product, shift), 0.0)
            if t == len(totals):
                break
            product, shift, weight = splat(ring.one), splat(0.0), load(weights, t)
        product, shift = times(ring, product, load(totals, t)), shift + load(shifts, t)
    return sum_lanes(result)


@kernel
def filter_rows(ring: Semiring, forward: np.ndarray, totals: np.ndarray, evidence: np.ndarray) -> None:
    """Replace the evidence by P(state | rows so far)."""
    steps, n_states, _ = evidence.shape
    for t in range(steps):
        rescale = inverse(ring, load(totals, t))
        for k in range(n_states):
            share = times(ring, load(forward, t, k), load(evidence, t, k))
            store(as_probability(ring, times(ring, share, rescale)), evidence, t, k)


@kernel
def smooth_rows(
    ring: Semiring,
    forward: np.ndarray,
    backward: np.ndarray,
    totals: np.ndarray,
    edges: np.ndarray,
    weights: np.ndarray,
    evidence: np.ndarray,
    for_counts: bool,
) -> bool:
    """Replace the evidence by weight · P(state | all rows). Returns whether that came near to underflow.

    With `for_counts` the messages are replaced too, so that the expected count of the move i → j out of row t is
    forward[t, i] · weight(i → j) · backward[t + 1, j].
    """
    steps, n_states, _ = evidence.shape
    least = splat(1.0)
    for t in range(steps):
        joint = splat(ring.zero)
        for k in range(n_states):
            ahead = times(ring, load(evidence, t, k), load(backward, t + 1, k))
            joint = plus(ring, joint, times(ring, load(forward, t, k), ahead))
        weight = load(weights, t)
        least = minimum(least, where(weight > 0.0, joint, 1.0))
        normalise = times(ring, inverse(ring, joint), from_probability(ring, weight))
        rescale = inverse(ring, load(totals, t))
        for k in range(n_states):
            message, likelihood = load(forward, t, k), load(evidence, t, k)
            ahead = times(ring, times(ring, likelihood, load(backward, t + 1, k)), normalise)
            store(as_probability(ring, times(ring, message, ahead)), evidence, t, k)
            if for_counts:
                store(times(ring, times(ring, message, likelihood), rescale), forward, t, k)
                store(where(load(edges, t), ring.zero, ahead), backward, t, k)
    if for_counts:
        for k in range(n_states):
            store(shift_down(load(backward, 0, k), ring.zero), backward, steps, k)
    return any_lane(least < FAINT)


@kernel
def count_ends(posterior: np.ndarray, edges: np.ndarray, firsts: np.ndarray, lasts: np.ndarray) -> None:
    """Add up the state probabilities of the first rows of sequences, and of their last rows."""
    steps, n_states, _ = posterior.shape
    for t in range(steps):
        first, last = load(edges, t), load(edges, t + 1)
        if any_lane(first | last):
            for k in range(n_states):
                firsts[k] += sum_lanes(where(first, load(posterior, t, k), 0.0))
                lasts[k] += sum_lanes(where(last, load(posterior, t, k), 0.0))


@kernel
def count_dense(
    arcs: Dense, forward: np.ndarray, backward: np.ndarray, left: np.ndarray, right: np.ndarray, counts: np.ndarray
) -> None:
    """Expected moves from what `smooth_rows` left, as a matrix product. `arcs` are the backward ones."""
    steps, n_states = len(forward) - 1, len(counts)
    for first in range(0, steps, PANEL):
        length = min(PANEL, steps - first)
        for t in range(length):
            for k in range(n_states):
                store(load(forward, first + t, k), left, k, t)
                store(load(backward, first + t + 1, k), right, k, t)
        add_products(left, right, length, False, counts)
    for i in range(n_states):
        for j in range(n_states):
            counts[i, j] *= arcs.weights[i, j]


@kernel
def count_sparse(ring: Semiring, arcs: Sparse, forward: np.ndarray, backward: np.ndarray, counts: np.ndarray) -> None:
    """The same, for each backward arc in turn."""
    steps = len(forward) - 1
    for first in range(0, steps, 8):
        for i in range(len(arcs.offsets) - 1):
            for n in range(arcs.offsets[i], arcs.offsets[i + 1]):
                j, weight, count = arcs.sources[n], arcs.weights[n], splat(0.0)
                for t in range(first, min(first + 8, steps)):
                    move = times(ring, load(forward, t, i), times(ring, load(backward, t + 1, j), weight))
                    count += as_probability(ring, move)
                counts[n] += sum_lanes(count)


@kernel
def likeliest(posterior: np.ndarray, path: np.ndarray) -> None:
    """Each row's likeliest state. Of states tied to within rounding, the lowest wins."""
    steps, n_states, _ = posterior.shape
    for t in range(steps):
        state = best = splat(0.0)
        for k in range(n_states):
            is_better = load(posterior, t, k) > best + 1e-12
            state, best = where(is_better, k, state), where(is_better, load(posterior, t, k), best)
        store(state, path, t)
