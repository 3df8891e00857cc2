"""The dual of one two-class machine, by sequential minimal optimisation (Platt, 1998; Fan, Chen and Lin, 2005).

With β = αy, it maximises Σ βy - ½ βᵀKβ where Σ β = 0 and each β lies between 0 and Cy. The *residual* of a row is
y - Σ βK, the bias that would put it on the margin. At the optimum no row whose β may rise has a residual above that
of a row whose β may fall.

A large problem is solved a working set at a time. The residuals of the other rows are then brought up to date in
one pass, which is nearly all the work and runs on all cores. So no kernel values are cached between sets.
"""

from typing import Any, NamedTuple

import numpy as np

from markova.classify.inputs import is_sparse
from markova.classify.settings import Progress
from markova.classify.svm.gram import (
    GROUP,
    RBF,
    Program,
    aligned,
    evaluate,
    expansions,
    n_tiles,
    single_terms,
    sparse_gram,
    tiled,
)
from markova.engine import workspace
from markova.engine.compiling import inline, kernel, plain_int
from markova.engine.vector import LANES, load, maximum, minimum, splat, store, where
from markova.errors import InputError

WHOLE, WORKING = 2048, 1024  # rows: the most that are solved at once, and the size of a working set beyond that
CALL_STEPS = 20_000
LEAST_CURVATURE = 1e-12


class Solution(NamedTuple):
    beta: np.ndarray
    residual: np.ndarray
    converged: bool
    steps: int
    bias: float | None = None
    square: float | None = None
    """b and w·w, from a solver that keeps its own. Short of the optimum, its w may not be Σ βx."""


class _Set(NamedTuple):
    """The first five are (tiles, lanes). Padding has no room to move."""

    beta: np.ndarray
    low: np.ndarray
    high: np.ndarray
    residual: np.ndarray
    diagonal: np.ndarray
    lanes: np.ndarray
    points: np.ndarray
    tiles: np.ndarray
    columns: np.ndarray
    """Those of the Gram matrix that have been needed, each followed by room for `evaluate`."""
    column_of: np.ndarray
    """Each row's place among them, or -1, and last how many there are."""


def solve(
    program: Program, points: Any, y: np.ndarray, cost: float, tol: float, max_steps: int, progress: Progress
) -> Solution:
    low, high = np.minimum(cost * y, 0), np.maximum(cost * y, 0)
    beta, residual, steps = np.zeros(len(y)), y.copy(), 0
    if len(y) <= WHOLE:
        steps = _improve(program, points, beta, low, high, residual, tol, max_steps)
        return Solution(beta, residual, steps < max_steps, steps)
    tiles, chosen = tiled(points), np.empty(0, np.int64)
    while steps < max_steps:
        rising, falling = np.where(beta < high, residual, -np.inf), np.where(beta > low, residual, np.inf)
        if (gap := rising.max() - falling.min()) < tol:
            return Solution(beta, residual, True, steps)
        chosen = _working_set(rising, falling, chosen)
        own, goal = beta[chosen], max(tol / 2, gap / 10)
        bounds = low[chosen], high[chosen]
        steps += _improve(program, points[chosen], own, *bounds, residual[chosen], goal, CALL_STEPS) + len(y) // 10
        moved = np.flatnonzero(own != beta[chosen])
        terms = single_terms(own[moved] - beta[chosen[moved]])
        residual -= expansions(program, tiles, points[chosen[moved]], terms, 1)[: len(y), 0]
        _check_finite(residual)
        beta[chosen] = own
        chosen = chosen[(bounds[0] < own) & (own < bounds[1])]
        progress("steps", steps, None)
    return Solution(beta, residual, False, steps)


def _working_set(rising: np.ndarray, falling: np.ndarray, free: np.ndarray) -> np.ndarray:
    """The free rows of the last set, which keeps the search from zigzagging, and the worst rows on either side."""
    free = free[-(WORKING * 3 // 4) :]
    rising[free], falling[free], count = -np.inf, np.inf, (WORKING - len(free)) // 2
    return np.concatenate([free, np.union1d(*(_least(side, count) for side in (-rising, falling)))])


def _least(values: np.ndarray, count: int) -> np.ndarray:
    finite = np.flatnonzero(values < np.inf)
    return finite if len(finite) <= count else finite[np.argpartition(values[finite], count)[:count]]


def _check_finite(values: np.ndarray) -> None:
    if not np.isfinite(values).all():
        raise InputError("kernel: its values overflow on this data; standardise the numbers or scale the kernel down")


def _improve(
    program: Program,
    points: Any,
    beta: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    residual: np.ndarray,
    tol: float,
    max_steps: int,
) -> int:
    """Changes `beta` and `residual`, and says in how many steps."""
    n, work, steps = len(beta), workspace.borrow(), 0
    state = aligned(6, n_tiles(n))
    flat = state.reshape(6, -1)
    flat[:], flat[:4, :n], flat[5] = 0.0, (beta, low, high, residual), np.arange(flat.shape[1])
    columns = work.tiled("gram", n + len(program.operation), n_tiles(n))
    if is_sparse(points):  # all columns at once, so that no point is needed
        gram = columns[:n].reshape(n, -1)
        gram[:, :n], gram[:, n:] = sparse_gram(program, points, points), 0.0
        flat[4, :n] = gram.diagonal()
        rows = _Set(*state, np.empty((0, 0)), np.empty((0, 0, LANES)), columns, np.arange(n + 1))  # type: ignore[call-arg]
    else:
        rows = _Set(*state, points, tiled(points), columns, np.append(np.full(n, -1), 0))  # type: ignore[call-arg]
        _fill_diagonal(program, rows)
    _check_finite(rows.diagonal)
    while steps < max_steps:
        allowed = min(CALL_STEPS, max_steps - steps)
        taken = _steps(program, rows, tol, allowed)
        steps += taken
        if taken < allowed:
            break
    workspace.release(work)
    beta[:], residual[:] = flat[0, :n], flat[3, :n]
    _check_finite(residual)
    return steps


@kernel
def _fill_diagonal(program: Program, rows: _Set) -> None:
    is_one = len(program.operation) == 1 and program.operation[0] == RBF
    for i in range(len(rows.points)):
        tile, first = i // LANES, i // LANES // GROUP * GROUP
        if not is_one:
            evaluate(program, rows.tiles[first : first + GROUP], rows.points[i], rows.columns)
        rows.diagonal[tile, i % LANES] = 1.0 if is_one else rows.columns[0, tile - first, i % LANES]


@inline
def _column(program: Program, rows: _Set, i: int) -> int:
    if rows.column_of[i] < 0:
        rows.column_of[i] = rows.column_of[-1]
        rows.column_of[-1] += 1
        evaluate(program, rows.tiles, rows.points[i], rows.columns[rows.column_of[i] :])
    return rows.column_of[i]


@inline
def _best_lane(merit: object, index: object, scratch: np.ndarray) -> tuple[float, int]:
    """The greatest merit, and the least index among the lanes that have it."""
    store(merit, scratch, 0)
    store(index, scratch, 1)
    best, chosen = -np.inf, 0.0
    for lane in range(LANES):
        if (scratch[0, lane], -scratch[1, lane]) > (best, -chosen):
            best, chosen = scratch[0, lane], scratch[1, lane]
    return best, int(chosen)


@kernel
def _steps(program: Program, rows: _Set, tol: float, most: int) -> int:
    """Raises the β of the worst row and lowers that of the partner that gains most, until no pair differs by `tol`."""
    scratch, amount, up, down = rows.columns[-1], 0.0, _column(program, rows, plain_int(0)), 0
    for step in range(most):
        merit, index = splat(-np.inf), splat(0.0)
        for t in range(len(rows.beta)):
            residual = load(rows.residual, t) - (load(rows.columns, up, t) - load(rows.columns, down, t)) * amount
            store(residual, rows.residual, t)
            residual = where(load(rows.beta, t) < load(rows.high, t), residual, -np.inf)
            index, merit = where(residual > merit, load(rows.lanes, t), index), maximum(residual, merit)
        highest, i = _best_lane(merit, index, scratch)
        up, own, lowest = _column(program, rows, i), rows.diagonal[i // LANES, i % LANES], splat(0.0)
        merit = splat(0.0)
        for t in range(len(rows.beta)):
            drop = where(load(rows.beta, t) > load(rows.low, t), minimum(load(rows.residual, t) - highest, 0.0), 0.0)
            gain = (
                drop * drop / maximum(load(rows.diagonal, t) + own - 2.0 * load(rows.columns, up, t), LEAST_CURVATURE)
            )
            index, merit = where(gain > merit, load(rows.lanes, t), index), maximum(gain, merit)
            lowest = minimum(drop, lowest)
        best, j = _best_lane(merit, index, scratch)
        if not (best > 0 and _best_lane(0.0 - lowest, index, scratch)[0] >= tol):
            return step
        down, at_i, at_j = _column(program, rows, j), divmod(i, LANES), divmod(j, LANES)
        curvature = max(own + rows.diagonal[at_j] - 2 * rows.columns[up][at_j], LEAST_CURVATURE)
        rise, fall = rows.high[at_i] - rows.beta[at_i], rows.beta[at_j] - rows.low[at_j]
        amount = min((highest - rows.residual[at_j]) / curvature, rise, fall)
        rows.beta[at_i] = rows.high[at_i] if amount >= rise * (1 - 1e-12) else rows.beta[at_i] + amount
        rows.beta[at_j] = rows.low[at_j] if amount >= fall * (1 - 1e-12) else rows.beta[at_j] - amount
    for t in range(len(rows.beta)):
        change = (load(rows.columns, up, t) - load(rows.columns, down, t)) * amount
        store(load(rows.residual, t) - change, rows.residual, t)
    return most
