"""The M-step for transitions that depend on covariates: a Newton step on each state's multinomial logit.

Along a step that changes the logits of no row by more than R against each other, the curvature grows by at most e^R.
So the fraction ln(1 + R) / R of Newton's step always gains (after Bach, "Self-concordant analysis for logistic
regression", 2010), with no further pass over the data.
"""

from functools import cache, cached_property

import numpy as np

from markova.engine.driven import Driven
from markova.engine.inference import Expectations
from markova.hmm.emissions.regression import damped_solve
from markova.hmm.rules import Rules

RAREST = 1e-190  # a move that is possible stays so


class Reach:
    """The typical and the largest size of each term: the constant, then the (T, C) centred covariates."""

    def __init__(self, covariates: np.ndarray) -> None:
        self._covariates = covariates
        self.typical = np.append(1.0, np.sqrt(np.square(covariates[:: len(covariates) // 4096 + 1]).mean(0)))

    @cached_property
    def largest(self) -> np.ndarray:
        return np.array([1.0, *(max(z.max(), -z.min()) for z in self._covariates.T)])


def maximise_driven(chain: Driven, start: np.ndarray, expected: Expectations, rules: Rules) -> Driven:
    """A bold step is held back by typical covariates and move by move, and not by the worst of them all."""
    (gradient, couplings), matrix = expected.driving, chain.matrix
    n_states, _, n_terms = gradient.shape
    pairs, products, apart = _layout(n_states, n_terms)
    if n_states == 1:
        return chain
    coupled = couplings[:, pairs][..., products] * apart[..., None, None]  # [i, j, l, p, q]
    if rules.smoothing or "transitions" in rules.priors:  # imaginary moves, made at the centres
        extra, gradient = rules.counted("transitions", np.zeros(matrix.shape), matrix), gradient.copy()
        due = extra.sum(1, keepdims=True) * matrix
        gradient[..., 0] += extra - due
        coupled[..., 0, 0] += due[:, :, None] * matrix[:, None] * apart
    curvature = -coupled
    curvature[:, range(n_states), range(n_states)] = coupled.sum(2)
    curvature = curvature.swapaxes(2, 3).reshape(n_states, n_states * n_terms, -1)
    is_free = (matrix > 0) & apart & ~rules.fixed.get("transitions", np.False_)
    step = damped_solve(curvature, gradient.reshape(n_states, -1), is_free.repeat(n_terms, 1)).reshape(gradient.shape)
    if rules.is_bold:
        change = np.abs(step) @ rules.reach.typical
    else:
        change = (np.abs(step[:, :, None] - step[:, None]) @ rules.reach.largest).max((1, 2))[:, None]
    step *= (np.log1p(change) / np.maximum(change, 1e-300))[..., None]
    odds = matrix * np.exp(step[..., 0] - step[..., 0].max(1, keepdims=True))
    moved = np.maximum(odds / odds.sum(1, keepdims=True), RAREST * (matrix > 0))
    return Driven(start, np.where(is_free.any(1, keepdims=True), moved, matrix), chain.slopes + step[..., 1:])


@cache
def _layout(n_states: int, n_terms: int) -> tuple[np.ndarray, ...]:
    """Where the engine's sums hold each pair of states and each product of terms; and which states differ."""
    pairs, products = np.zeros((n_states, n_states), np.intp), np.zeros((n_terms, n_terms), np.intp)
    for table, places in (pairs, np.tril_indices(n_states, -1)), (products, np.triu_indices(n_terms)):
        table[places] = table.T[places] = np.arange(len(places[0]))
    return pairs, products, ~np.eye(n_states, dtype=bool)
