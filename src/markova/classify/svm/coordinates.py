"""The same dual for a linear kernel, by coordinate descent (Hsieh et al., 2008). Keeping w makes a pass linear.

The constraint Σ β = 0 is kept by the method of multipliers, whose multiplier is the bias. So, unlike a constant
feature's weight, the bias is not shrunk, and the optimum is the one that the kernel solver finds.
It slows with a large C or ill-scaled columns, so a problem of few features goes to Newton's method, at once or in time.
"""

from typing import NamedTuple

import numpy as np

from markova.classify.svm.design import BETA, MEMBER, NO_SLACK, RESIDUAL, SIGN, SQUARE, Design, add, dot, span_of
from markova.classify.svm.gram import aligned
from markova.classify.svm.newton import newton
from markova.classify.svm.smo import Solution
from markova.engine.compiling import inline, kernel, plain_int
from markova.engine.vector import load, store

CALL_ROWS = 1_000_000
FEW_WEIGHTS, MOST_WEIGHTS, MOST_NEWTON_STEPS = 256, 1000, 1000
BIAS, IMBALANCE, HIGHEST, LOWEST, GOAL, ACTIVE, STEPS = range(7)


class _State(NamedTuple):
    records: np.ndarray
    weights: np.ndarray
    scalars: np.ndarray
    cost: float
    stiffness: float


def solve_linear(
    design: Design, members: np.ndarray, y: np.ndarray, cost: float, tol: float, max_steps: int
) -> tuple[Solution, np.ndarray]:
    """The solution for the rows `members`, and w. It stops when the primal is within `tol` of the dual, relatively."""
    n, weights = len(y), np.zeros(design.n_weights)
    records = design.records.take(members, 0, aligned(n), "clip")
    records[:, MEMBER], records[:, SIGN], records[:, RESIDUAL] = np.arange(n), y, y
    stiffness = max(float(records[:, SQUARE].sum()) / (16 * n), 1 / (cost * n))
    scalars = np.array([0, 0, np.inf, -np.inf, 1, n, 0])
    state = _State(records, weights, scalars, cost, stiffness)
    converged, patience = False, min(_patience(len(weights), n), max_steps)
    while not converged and scalars[STEPS] < patience:
        converged = _passes(design, state, float(patience)) and _is_close(design, state, tol)
    if not converged and scalars[STEPS] < max_steps:
        most = min(int(max_steps - scalars[STEPS]) // n + 1, MOST_NEWTON_STEPS)
        alpha, line, steps, converged = newton(design, records, np.append(weights, scalars[BIAS]), cost, tol, most)
        scalars[STEPS] += steps * n
        records[:, BETA], weights[:], scalars[BIAS] = alpha * records[:, SIGN], line[:-1], line[-1]
        _is_close(design, state, tol)  # for the residuals
    beta, residual, order = np.empty(n), np.empty(n), records[:, MEMBER].astype(np.intp)
    of_numbers, of_items = weights[: len(design.centre)], weights[design.numbers[0].size :]
    offset = of_numbers @ design.centre
    beta[order], residual[order] = records[:, BETA], records[:, RESIDUAL] - offset
    bias, square = float(scalars[BIAS] - offset), float(np.einsum("i,i", weights, weights))
    return Solution(beta, residual, converged, int(scalars[STEPS]), bias, square), np.concatenate(
        [of_items, of_numbers]
    )


def _patience(n_weights: int, n_rows: int) -> float:
    """The steps of coordinate descent before Newton's method, each of whose own costs the cube of the weights."""
    if n_weights > MOST_WEIGHTS:
        return np.inf
    return 0 if n_weights <= FEW_WEIGHTS and n_weights**2 <= 32 * n_rows else 500 * max(n_rows, 200)


@inline
def _swap(records: np.ndarray, a: int, b: int | np.int64) -> None:
    held = load(records, a)
    store(load(records, b), records, a)
    store(held, records, b)


@inline
def _pass(design: Design, state: _State) -> float:
    """Over the active rows in random order, dropping those that rest firmly on a bound. Returns the worst violation."""
    records, scalars, cost, stiffness = state.records, state.scalars, state.cost, state.stiffness
    n_active, random = int(scalars[ACTIVE]), np.uint64(scalars[STEPS])
    for place in range(n_active - 1, 0, -1):
        random = random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        _swap(records, place, np.int64((random >> np.uint64(32)) * np.uint64(place + 1) >> np.uint64(32)))
    bias, imbalance, highest, lowest, kept = scalars[BIAS], scalars[IMBALANCE], 0.0, 0.0, plain_int(0)
    for place in range(n_active):
        y, old = records[place, SIGN], records[place, BETA]
        alpha, slope = old * y, y * (dot(design, records, place, state.weights) + bias + stiffness * imbalance) - 1
        is_resting = ((alpha == 0) & (slope > scalars[HIGHEST])) | ((alpha == cost) & (slope < scalars[LOWEST]))
        if ((slope < 0) & (alpha < cost)) | ((slope > 0) & (alpha > 0)):
            highest, lowest = max(highest, slope), min(lowest, slope)
            beta = y * min(max(alpha - slope / (records[place, SQUARE] + stiffness), 0.0), cost)
            r, first, last = span_of(records, place)
            add(design, r, design.numbers.shape[1], first, last, beta - old, state.weights)
            imbalance, records[place, BETA] = imbalance + (beta - old), beta
        _swap(records, place, kept)
        kept += not is_resting
    scalars[BIAS], scalars[IMBALANCE], scalars[ACTIVE] = bias + stiffness * imbalance, imbalance, kept
    scalars[HIGHEST], scalars[LOWEST] = highest if highest else np.inf, lowest if lowest else -np.inf
    scalars[STEPS] += n_active + 1
    return max(highest - lowest, abs(stiffness * imbalance))


@kernel
def _is_close(design: Design, state: _State, tol: float) -> bool:
    """Notes every residual, wakes the rows that may move, and says whether the duality gap is within `tol`."""
    records, scalars, bias = state.records, state.scalars, state.scalars[BIAS]
    square, slack, alphas, kept = 0.0, 0.0, 0.0, plain_int(0)
    for place in range(len(records)):
        y, score = records[place, SIGN], dot(design, records, place, state.weights)
        alpha, slope, records[place, RESIDUAL] = records[place, BETA] * y, y * (score + bias) - 1, y - score
        square, slack, alphas = square + alpha * y * score, slack - slope * (slope < -NO_SLACK), alphas + alpha
        _swap(records, place, kept)
        kept += not (((alpha == 0) & (slope > scalars[GOAL])) | ((alpha == state.cost) & (slope < -scalars[GOAL])))
    scalars[ACTIVE] = kept
    scalars[STEPS] += len(records)
    primal = square / 2 + state.cost * slack
    return abs(primal - (alphas - square / 2)) + max(abs(bias), 1.0) * abs(scalars[IMBALANCE]) <= tol * primal


@kernel
def _passes(design: Design, state: _State, max_steps: float) -> bool:
    """Works for a while, and says whether it is time to measure the gap."""
    scalars = state.scalars
    pause = scalars[STEPS] + CALL_ROWS
    while scalars[STEPS] < pause:
        if _pass(design, state) <= scalars[GOAL]:
            scalars[GOAL] /= 2
            return True
        if scalars[STEPS] >= max_steps:
            return True
    return False
