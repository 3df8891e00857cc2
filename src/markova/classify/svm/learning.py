"""Training the machines of an SVM, each on its own thread."""

from typing import Any

import numpy as np

from markova.classify import settings
from markova.classify.kernels import Kernel, as_kernel
from markova.classify.rows import MOST_CELLS, ROUNDING, Rows, check_size, check_squares, checked_labels
from markova.classify.svm.coordinates import solve_linear
from markova.classify.svm.design import NO_SLACK, design_of
from markova.classify.svm.gram import compiled, settled
from markova.classify.svm.model import REST, Machine, Machines, Scaling, contests, points_of
from markova.classify.svm.smo import Solution, solve
from markova.engine.threads import run_in_order
from markova.errors import InputError

FEW_ROWS = 64  # so few cost nothing to solve to the last digits
USUAL_PASSES, LEAST_STEPS = 1000, 200_000


def learn_svm(
    rows: Rows, labels: Any, n_classes: int, *, progress: settings.Progress = settings.silent, **chosen: Any
) -> Machines:
    """A kernel's columns are counted through the numbers and then the codes. `classify.SVM` describes each setting."""
    layout, labels = rows.layout, checked_labels(labels, rows.n_rows, n_classes)
    given = settings.SVMSettings(**chosen)
    kernel = as_kernel(("linear" if layout.n_sparse else "rbf") if given.kernel is None else given.kernel)
    cost, tol = (
        settings.number("C", given.C, positive=True, most=1e100),
        settings.number("tol", given.tol, positive=True),
    )
    multiclass = ("rest" if layout.n_sparse else "pairs") if given.multiclass is None else given.multiclass
    sides = contests(n_classes, settings.choice("multiclass", multiclass, "pairs", "rest") == "pairs")
    passes = None if given.max_iter is None else settings.count("max_iter", given.max_iter)
    scaling = scaling_of(rows, given.standardise)
    rows, n_numbers = scaling.of(rows), layout.n_numbers + layout.n_sparse
    if is_linear := kernel == Kernel("linear"):
        check_size("x", (layout.n_items + layout.n_numbers) * len(sides), "the weights", "give multiclass='rest'")
        design, basis = design_of(rows), np.zeros((layout.n_items + layout.n_numbers, len(sides)))
        if not np.isfinite(design.records).all():
            raise InputError("x: holds numbers too large to square; rescale them")
    else:
        is_thin = min(20 * len(rows.amounts), MOST_CELLS) < rows.n_rows * rows.n_sparse  # else quicker written out
        points = rows.matrix() if is_thin else points_of(rows)
        kernel = settled(kernel, points, n_numbers)
        program = compiled(kernel, points, n_numbers)
    by_class = []  # only where a machine has some of the rows
    if n_classes > 2 and sides[0][1] != REST:
        by_class = np.split(np.argsort(labels, kind="stable"), np.bincount(labels, minlength=n_classes).cumsum())

    def train(number: int) -> Machine:
        positive, negative = sides[number]
        members = np.arange(rows.n_rows) if not by_class else np.sort(np.r_[by_class[positive], by_class[negative]])
        y, n = np.where(labels[members] == positive, 1.0, -1.0), len(members)
        steps, goal = passes * n if passes else max(USUAL_PASSES * n, LEAST_STEPS), 1e-12 if n <= FEW_ROWS else tol
        if abs(y.sum()) == n:  # a class without rows
            solution = Solution(np.zeros(n), y, True, 0)
        elif is_linear:
            solution, basis[:, number] = solve_linear(design, members, y, cost, min(goal, tol), steps)
        else:
            report = progress if len(sides) == 1 else settings.silent
            solution = solve(program, points[members], y, cost, min(goal, tol), steps, report)
        return _machine(sides[number], members, y, cost, solution)

    machines: list[Machine] = []

    def collect(machine: Machine) -> None:
        machines.append(machine)
        progress("machines", len(machines), len(sides))

    run_in_order(train, range(len(sides)), collect)
    if not is_linear:
        basis = points[np.unique(np.concatenate([np.empty(0, np.int64), *(machine.support for machine in machines)]))]
    return Machines(layout, n_classes, kernel, cost, scaling, tuple(machines), basis)


def scaling_of(rows: Rows, standardise: bool) -> Scaling:
    gaps = np.isnan(rows.numbers)
    counts = np.maximum(rows.n_rows - gaps.sum(0), 1) if gaps.any() else rows.n_rows
    with np.errstate(over="ignore", invalid="ignore"):
        mean = np.einsum("ij->j", np.where(gaps, 0, rows.numbers) if gaps.any() else rows.numbers) / counts
        if not standardise:
            return Scaling(mean, np.zeros_like(mean), np.ones_like(mean))
        deviations = rows.numbers - mean
        deviations[gaps] = 0
        drift = np.einsum("ij->j", deviations) / counts  # what rounding left out of the mean
        mean, variance = mean + drift, np.maximum(np.einsum("ij,ij->j", deviations, deviations) / counts - drift**2, 0)
    check_squares(variance, rows.numbers)
    unit = np.sqrt(variance)
    return Scaling(mean, mean, np.where(unit > ROUNDING * abs(mean), unit, np.maximum(abs(mean), 1.0)))


def _machine(sides: tuple[int, int], members: np.ndarray, y: np.ndarray, cost: float, solution: Solution) -> Machine:
    """The bias is the solver's, or the mean over free support vectors. With none, it is midway in what others allow."""
    alpha, residual = abs(solution.beta), solution.residual
    support = np.flatnonzero(alpha > 0)
    free = support[alpha[support] < cost]
    if solution.bias is not None and (len(free) or not solution.converged):
        low = high = solution.bias
    elif len(free):
        low = high = float(residual[free].mean())
    else:
        may_rise = (alpha == 0) == (y > 0)
        ends = [pick(side) for pick, side in ((np.max, residual[may_rise]), (np.min, residual[~may_rise])) if len(side)]
        low, high = float(min(ends, default=0)), float(max(ends, default=0))
    bias, square = (low + high) / 2, float((solution.beta * (y - residual)).sum())
    slacks = y * (residual - bias)
    primal = (square if solution.square is None else solution.square) / 2 + cost * slacks[slacks > NO_SLACK].sum()
    dual = alpha.sum() - square / 2
    parts = members[support], y[support], alpha[support], residual[support]
    return Machine(
        *sides,
        *parts,
        bias,
        (low, high),
        float(primal),
        float(dual),
        solution.converged,
        solution.steps // max(len(y), 1) + 1,
    )
