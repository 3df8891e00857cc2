"""The linear machine by Newton's method on an augmented Lagrangian (Yan and Li, 2020), for few features.

A row's *shortfall* is 1 - y (w·x + b), and its multiplier α is anchor + σ · shortfall, clipped to [0, C]. That rounds
off the hinge, and leaves a piecewise quadratic in w and b whose gradient is (w, 0) - Σ αy (x, 1). Near its minimum the
anchors move to α and σ grows. Ten to thirty steps are usual, and a large C or unit adds only its logarithm.
"""

import math
from typing import NamedTuple

import numpy as np

from markova.classify.svm.design import BETA, NO_SLACK, RESIDUAL, SIGN, SQUARE, Design, add, amount_at, dot, span_of
from markova.classify.svm.gram import aligned
from markova.engine.compiling import inline, kernel
from markova.engine.vector import LANES, load, maximum, minimum, splat, store, sum_lanes, where

CALL_CELLS = 10_000_000
SIGMA, DECREMENT, SINCE_MOVE, IS_DONE, LEAST_PRIMAL = range(5)


class _State(NamedTuple):
    anchor: np.ndarray
    alpha: np.ndarray
    shortfall: np.ndarray
    best_alpha: np.ndarray
    rate: np.ndarray
    """How fast each shortfall falls along `step`. These five are filled out to whole vectors with rows at rest."""
    line: np.ndarray
    """w and then b."""
    best_line: np.ndarray
    """That of the least primal so far, or the one that converged."""
    step: np.ndarray
    system: np.ndarray
    """The lower triangle of the Hessian, and then a row for the descent."""
    scalars: np.ndarray
    cost: float


def newton(
    design: Design, records: np.ndarray, start: np.ndarray, cost: float, tol: float, most: int
) -> tuple[np.ndarray, np.ndarray, int, bool]:
    """α, w followed by b, the steps taken, and whether they reached `tol` before `most`.

    It starts from the line `start`, whose β and residuals are in the records.
    """
    n, size, steps = len(records), design.n_weights + 1, 0
    by_row, by_weight = (
        aligned(5, -(-n // LANES)).reshape(5, -1),
        aligned(size + 4, size // LANES + 1).reshape(size + 4, -1),
    )
    by_row[:], by_weight[:3] = 0.0, 0.0
    sigma = min(cost / 2, 1e4 / (records[:, SQUARE].mean() + 1))  # with more, the Hessian might lose its identity
    scalars = np.array([sigma, np.inf, 0, 0, np.inf])
    state = _State(*by_row, *by_weight[:3, :size], by_weight[3:], scalars, cost)  # type: ignore[call-arg]
    state.line[:] = start
    while steps < most and not state.scalars[IS_DONE]:
        steps += _steps(design, records, state, tol, min(CALL_CELLS // (n * size) + 1, most - steps))
    return state.best_alpha[:n], state.best_line, steps, bool(state.scalars[IS_DONE])


@inline
def _inner(a: np.ndarray, b: np.ndarray, count: int) -> float:
    total, products = 0.0, splat(0.0)
    for v in range(count // LANES):
        products = load(a, v) * load(b, v) + products
    for i in range(count - count % LANES, count):
        total += a[i] * b[i]
    return total + sum_lanes(products)


@inline
def _clip(state: _State, length: float) -> tuple[float, float, float, float]:
    """Sets α as it is after a step of this length. Returns Σ α·rate, its fall, the cost of slack, and Σ α·shortfall."""
    sigma = state.scalars[SIGMA]
    pull = fall = slack = paid = splat(0.0)
    for t in range(len(state.alpha) // LANES):
        rate = load(state.rate, t)
        shortfall = load(state.shortfall, t) - rate * length
        alpha = minimum(maximum(shortfall * sigma + load(state.anchor, t), 0.0), state.cost)
        store(alpha, state.alpha, t)
        pull, fall = alpha * rate + pull, where((alpha > 0.0) & (alpha < state.cost), rate, 0.0) * rate + fall
        slack, paid = slack + where(shortfall > NO_SLACK, shortfall, 0.0), alpha * shortfall + paid
    return sum_lanes(pull), sigma * sum_lanes(fall), state.cost * sum_lanes(slack), sum_lanes(paid)


@inline
def _fill_system(design: Design, records: np.ndarray, state: _State) -> None:
    """The Hessian is the identity for w, plus σ Σ (x, 1)(x, 1)ᵀ over the rows whose α is not clipped."""
    system, b, sigma, n_vectors = state.system, design.n_weights, state.scalars[SIGMA], design.numbers.shape[1]
    for j in range(len(system)):
        for v in range(min(j, b) // LANES + 1):
            store(0.0, system[j], v)
    for j in range(b):
        system[j, j], system[-1, j] = 1.0, -state.line[j]
    for place in range(len(records)):
        if state.alpha[place] > 0:
            (r, first, last), beta = span_of(records, place), state.alpha[place] * records[place, SIGN]
            add(design, r, n_vectors, first, last, beta, system[b + 1])
            system[b + 1, b] += beta
            if state.alpha[place] < state.cost:
                for j in range(np.uint64(len(design.centre))):
                    x = design.numbers[r, j // LANES, j % LANES]
                    add(design, r, j // LANES + 1, first, first, sigma * x, system[j])
                for e in range(first, last):
                    add(design, r, n_vectors, first, e + 1, sigma * amount_at(design, e), system[design.items[e]])
                add(design, r, n_vectors, first, last, sigma, system[b])
                system[b, b] += sigma
    system[b, b] = max(system[b, b], 1e-6 * sigma)  # only if all are clipped, or it holds back a bias with far to go


@inline
def _solve(system: np.ndarray, step: np.ndarray) -> float:
    """By Cholesky's method, which takes the descent through the first substitution too. Returns descent · step."""
    size = len(step)
    for i in range(size + 1):
        for j in range(min(i + 1, size)):
            rest = system[i, j] - _inner(system[i], system[j], j)
            system[i, j] = rest / system[j, j] if j < i else math.sqrt(max(rest, 1e-14 * system[i, i]))
    decrement = _inner(system[size], system[size], size)
    for i in range(size - 1, -1, -1):
        step[i] = system[size, i] / system[i, i]
        for j in range(i):
            system[size, j] -= step[i] * system[i, j]
    return decrement


@inline
def _search(state: _State, decrement: float) -> tuple[float, float]:
    """Moves to where the slope along the step has all but vanished. Returns the last two sums of `_clip` there."""
    b, low, high, length, slack, paid = len(state.step) - 1, 0.0, np.inf, 1.0, 0.0, 0.0
    along, square = _inner(state.line, state.step, b), _inner(state.step, state.step, b)
    for tries_left in range(200, -1, -1):  # ill-scaled columns can need far less than 1e-12 of the step
        pull, fall, slack, paid = _clip(state, length)
        slope = along + length * square - pull
        if abs(slope) <= 0.01 * decrement or not tries_left:
            break
        low, high = (length, high) if slope < 0 else (low, length)
        length -= slope / (square + fall)
        if not low < length < high:
            length = (low + high) / 2 if high < np.inf else 2 * low
    for t in range(len(state.rate) // LANES):
        store(load(state.shortfall, t) - load(state.rate, t) * length, state.shortfall, t)
    for j in range(b + 1):
        state.line[j] += length * state.step[j]
    return slack, paid


@kernel
def _steps(design: Design, records: np.ndarray, state: _State, tol: float, most: int) -> int:
    """At the minimum of the quadratic α is feasible, and the duality gap is the cost of slack less Σ α·shortfall."""
    scalars, b = state.scalars, design.n_weights
    if not scalars[SINCE_MOVE]:  # only before the first step
        for place in range(len(records)):
            state.anchor[place] = abs(records[place, BETA])
            state.shortfall[place] = records[place, SIGN] * (records[place, RESIDUAL] - state.line[b])
    _, _, slack, paid = _clip(state, 0.0)
    for taken in range(most):
        half_square = _inner(state.line, state.line, b) / 2
        primal, gap = slack + half_square, abs(slack - paid)
        goal = tol / 2 * primal
        if gap > goal and scalars[DECREMENT] < min(gap / 5, (half_square + abs(paid)) / 20):
            for t in range(len(state.alpha) // LANES):
                store(load(state.alpha, t), state.anchor, t)
            if scalars[SINCE_MOVE] <= 4 and gap > 1e-9 * primal:  # too large a σ lets only one row come or go a step
                scalars[SIGMA] *= 3
            scalars[SINCE_MOVE] = 0
            _, _, slack, paid = _clip(state, 0.0)
        _fill_system(design, records, state)
        is_feasible = abs(_inner(state.line, state.system[b + 1], b + 1)) <= max(tol / 10, 1e-8) * primal
        scalars[DECREMENT], scalars[SINCE_MOVE] = _solve(state.system, state.step), scalars[SINCE_MOVE] + 1
        is_done = abs(slack - paid) <= goal and is_feasible and scalars[DECREMENT] <= max(1e-6 * tol, 1e-16) * primal
        if is_done or primal < scalars[LEAST_PRIMAL]:
            scalars[IS_DONE], scalars[LEAST_PRIMAL] = is_done, primal
            for t in range(len(state.alpha) // LANES):
                store(load(state.alpha, t), state.best_alpha, t)
            for j in range(b + 1):
                state.best_line[j] = state.line[j]
        if is_done:
            return taken + 1
        for place in range(len(records)):
            state.rate[place] = records[place, SIGN] * (dot(design, records, place, state.step) + state.step[b])
        slack, paid = _search(state, scalars[DECREMENT])
    return most
