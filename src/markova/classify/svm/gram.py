"""Values of a kernel between one point and many, a vector of them at a time. No Gram matrix is kept.

A *point* is a row's numbers and then its codes, all as doubles. *Tiles* are points laid out as (tiles, columns, lanes).
Points that are mostly zeros stay a SciPy matrix, tiled or not, whose products give the values in blocks.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from markova.classify.conditions import starts_of
from markova.classify.inputs import is_sparse
from markova.classify.kernels import Kernel
from markova.classify.rows import spans
from markova.engine.compiling import inline, kernel
from markova.engine.elementary import exp, exp_within_range
from markova.engine.threads import run_in_order
from markova.engine.vector import LANES, Vector, load, maximum, splat, store, where
from markova.errors import InputError

DOT, RBF, CONSTANT, SUM, PRODUCT, EXP = range(6)
OPERATIONS = {"linear": DOT, "polynomial": DOT, "rbf": RBF, "constant": CONSTANT, "+": SUM, "*": PRODUCT, "exp": EXP}
GROUP = 4  # tiles worked on together, to keep the processor's pipelines full
PANEL_DOUBLES = 3072  # of tiles that stay in the first-level cache while the points pass by
TASK_PRODUCTS, SPARSE_BLOCK = 20_000_000, 1_000_000


class Program(NamedTuple):
    """A kernel in postfix order. Step s reads the `columns` in span 2s of `starts` as numbers, the next as codes."""

    operation: np.ndarray
    gamma: np.ndarray
    constant: np.ndarray
    degree: np.ndarray
    starts: np.ndarray
    columns: np.ndarray


class Terms(NamedTuple):
    """Point p adds `weight[e]` times its kernel values to the sum `target[e]`, for e from `starts[p]` to the next."""

    starts: np.ndarray
    target: np.ndarray
    weight: np.ndarray


def settled(given: Kernel, points: Any, n_numbers: int) -> Kernel:
    """With each gamma filled in as scikit-learn's "scale" would be for indicator columns."""
    if given.parts or given.gamma or given.name not in ("rbf", "polynomial"):
        return replace(given, parts=tuple(settled(part, points, n_numbers) for part in given.parts))
    n, (of_numbers, of_codes) = points.shape[0], _columns_of(given, points, n_numbers)
    if is_sparse(points):  # its zeros count as those of indicators do
        chosen = _in_columns(points, of_numbers) if len(of_numbers) else points
        numbers, codes, width = chosen.data, np.empty((n, 0)), chosen.shape[1]
    else:
        numbers, codes, width = points[:, of_numbers], points[:, of_codes], len(of_numbers)
    cells = n * (width + sum(np.count_nonzero(np.bincount(column.astype(int) + 2)) for column in codes.T))
    with np.errstate(all="ignore"):
        mean = (numbers.sum() + codes.size) / cells
        gamma = n / (((numbers - mean) ** 2).sum() + codes.size * (1 - 2 * mean) + (cells - numbers.size) * mean**2)
    return replace(given, gamma=float(gamma) if 0 < gamma < np.inf else 1.0)


def compiled(given: Kernel, points: Any, n_numbers: int) -> Program:
    def postfix(node: Kernel) -> list[Kernel]:
        return [*(step for part in node.parts for step in postfix(part)), node]

    steps = postfix(given)
    groups = [own for step in steps for own in _columns_of(step, points, n_numbers)]
    return Program(
        np.array([OPERATIONS[step.name] for step in steps]),
        np.array([step.gamma or 1.0 for step in steps]),
        np.array([step.constant for step in steps]),
        np.array([step.degree for step in steps]),
        starts_of(map(len, groups)),
        np.concatenate(groups),
    )


def _columns_of(step: Kernel, points: Any, n_numbers: int) -> tuple[np.ndarray, np.ndarray]:
    """Those of numbers and those of codes. For sparse points, which may be very wide, none stands for all."""
    width = points.shape[1]
    if not all(isinstance(column, int) and 0 <= column < width for column in step.columns or ()):
        raise InputError(f"kernel: got the columns {step.columns}; give positions below {width}")
    columns = np.array(step.columns, np.int64) if step.columns else np.arange(0 if is_sparse(points) else width)
    return columns[columns < n_numbers], columns[columns >= n_numbers]


def _in_columns(matrix: Any, columns: np.ndarray) -> Any:
    """`matrix[:, columns]`, without SciPy's table of every column."""
    from scipy.sparse import csr_array

    distinct, order = np.unique(columns, return_inverse=True)
    places = distinct.searchsorted(matrix.indices)
    is_kept = np.append(distinct, -1)[places] == matrix.indices
    starts = np.append(0, is_kept.cumsum())[matrix.indptr]
    return csr_array((matrix.data[is_kept], places[is_kept], starts), (matrix.shape[0], len(distinct)))[:, order]


def aligned(*shape: int) -> np.ndarray:
    """An array of (*shape, LANES) whose vectors do not straddle cache lines."""
    memory = np.empty(math.prod(shape) * LANES + 8)
    return memory[-memory.ctypes.data % 64 // 8 :][: len(memory) - 8].reshape(*shape, LANES)


def n_tiles(n_points: int) -> int:
    return -(-n_points // (GROUP * LANES)) * GROUP


def tiled(points: Any) -> Any:
    """These points, and copies of the last to fill whole groups of tiles."""
    if is_sparse(points):
        return points
    tiles = aligned(n_tiles(len(points)), points.shape[1])
    _lay_out(points, tiles)
    return tiles


def single_terms(weights: np.ndarray, targets: Sequence[int] | None = None) -> Terms:
    """One term for each point."""
    own = np.zeros(len(weights), np.int32) if targets is None else np.array(targets, np.int32)
    return Terms(np.arange(len(weights) + 1), own, weights)


def expansions(program: Program, tiles: Any, points: Any, terms: Terms, n_sums: int) -> np.ndarray:
    """(tiled points, sums): Σ weight · K(point, tiled point) for each target."""
    if is_sparse(points):
        return _sparse_expansions(program, tiles, points, terms, n_sums)
    width = tiles.shape[1]
    panel = GROUP * max(1, PANEL_DOUBLES // (GROUP * LANES * max(width, n_sums // 8, 8)))
    out, work = np.zeros((len(tiles), n_sums, LANES)), panel * LANES * (width + 10) * max(len(points), 1)

    def add(span: tuple[int, int]) -> None:
        stack = aligned(len(program.operation), panel)
        _expand(program, tiles[slice(*span)], points, terms, stack, out[slice(*span)])

    run_in_order(add, spans(len(tiles), panel * max(1, TASK_PRODUCTS // work)), bool)
    return out.transpose(0, 2, 1).reshape(-1, n_sums)


def _sparse_expansions(program: Program, others: Any, points: Any, terms: Terms, n_sums: int) -> np.ndarray:
    from scipy.sparse import csc_array

    weights = csc_array((terms.weight, terms.target, terms.starts), (n_sums, points.shape[0]))
    out = np.empty((others.shape[0], n_sums))

    def fill(span: tuple[int, int]) -> None:
        out[slice(*span)] = (weights @ sparse_gram(program, points, others[slice(*span)])).T

    run_in_order(fill, spans(len(out), SPARSE_BLOCK // (points.shape[0] + 1) + 64), bool)
    return out


@np.errstate(over="ignore", invalid="ignore")
def sparse_gram(program: Program, left: Any, right: Any) -> np.ndarray:
    """K(u, v) for each row u of one sparse matrix and v of another."""
    stack: list[Any] = []
    for step, (operation, gamma, constant, degree) in enumerate(zip(*program[:4], strict=True)):
        if operation < CONSTANT:
            columns = program.columns[program.starts[2 * step] : program.starts[2 * step + 1]]
            if not len(columns) and left.shape[1] > 16 * (left.nnz + right.nnz):  # transposing costs the width
                columns = np.union1d(left.indices, right.indices)
            u, v = (_in_columns(side, columns) if len(columns) else side for side in (left, right))
            x = (u @ v.T).toarray()
        if operation == RBF:
            x -= (u * u).sum(1)[:, None] / 2
            x -= (v * v).sum(1) / 2
            np.exp(np.multiply(x, 2 * gamma, out=x).clip(-600.0, 0.0, out=x), out=x)
        elif operation == DOT:
            x = (gamma * x + constant) ** int(degree)
        elif operation == CONSTANT:
            x = np.broadcast_to(constant, (left.shape[0], right.shape[0]))
        elif operation == EXP:
            x = np.exp(stack.pop())
        else:
            x = stack.pop() + stack.pop() if operation == SUM else stack.pop() * stack.pop()
        stack.append(x)
    return stack[0]


@kernel
def _lay_out(points: np.ndarray, tiles: np.ndarray) -> None:
    for i in range(len(tiles) * LANES):
        point = points[min(i, len(points) - 1)]
        for column in range(len(point)):
            tiles[i // LANES, column, i % LANES] = point[column]


@inline
def _square(x: Vector, total: Vector) -> Vector:
    return x * x + total


@inline
def _compare(program: Program, step: int, tiles: np.ndarray, point: np.ndarray, out: np.ndarray) -> None:
    """Dot products, or squared distances. Two indicators differ where categories do, and one agrees where they do."""
    first, middle, last = program.starts[2 * step], program.starts[2 * step + 1], program.starts[2 * step + 2]
    is_distance = program.operation[step] == RBF
    agreement = -2.0 if is_distance else 1.0
    for t in range(0, len(tiles), GROUP):
        a = b = c = d = splat(2.0 * (last - middle) * is_distance)
        for j in program.columns[middle:last]:
            x = point[j]
            a, b = (
                a + where(load(tiles, t, j) == x, agreement, 0.0),
                b + where(load(tiles, t + 1, j) == x, agreement, 0.0),
            )
            c += where(load(tiles, t + 2, j) == x, agreement, 0.0)
            d += where(load(tiles, t + 3, j) == x, agreement, 0.0)
        if is_distance:
            for j in program.columns[first:middle]:
                x = point[j]
                a, b = _square(load(tiles, t, j) - x, a), _square(load(tiles, t + 1, j) - x, b)
                c, d = _square(load(tiles, t + 2, j) - x, c), _square(load(tiles, t + 3, j) - x, d)
        else:
            for j in program.columns[first:middle]:
                x = point[j]
                a, b = load(tiles, t, j) * x + a, load(tiles, t + 1, j) * x + b
                c, d = load(tiles, t + 2, j) * x + c, load(tiles, t + 3, j) * x + d
        store(a, out, t)
        store(b, out, t + 1)
        store(c, out, t + 2)
        store(d, out, t + 3)


@kernel
def evaluate(program: Program, tiles: np.ndarray, point: np.ndarray, stack: np.ndarray) -> None:
    """Leaves K(point, each tiled point) in `stack[0]`."""
    top = -1
    for step, operation in enumerate(program.operation):
        top += 1 if operation <= CONSTANT else -1 if operation < EXP else 0
        out, gamma, constant = stack[top], program.gamma[step], program.constant[step]
        if operation < CONSTANT:
            _compare(program, step, tiles, point, out)
        if operation == RBF:
            for t in range(len(tiles)):  # e^-600 times a multiplier is still a normal number, and so is quick
                store(exp_within_range(maximum(load(out, t) * -gamma, -600.0)), out, t)
            continue
        for t in range(len(tiles)):
            x = splat(constant) if operation == CONSTANT else load(out, t)
            if operation == DOT:
                x = base = x * gamma + constant
                for _ in range(program.degree[step] - 1):
                    x *= base
            elif operation == EXP:
                x = where(x < 709.0, exp(x), np.inf)
            elif operation != CONSTANT:
                x = x + load(stack, top + 1, t) if operation == SUM else x * load(stack, top + 1, t)
            store(x, out, t)


@kernel
def _expand(
    program: Program, tiles: np.ndarray, points: np.ndarray, terms: Terms, stack: np.ndarray, out: np.ndarray
) -> None:
    for first in range(0, len(tiles), stack.shape[1]):
        panel = tiles[first : first + stack.shape[1]]
        for p in range(len(points)):
            evaluate(program, panel, points[p], stack)
            for term in range(terms.starts[p], terms.starts[p + 1]):
                target, weight = terms.target[term], terms.weight[term]
                for t in range(len(panel)):
                    store(load(stack, 0, t) * weight + load(out, first + t, target), out, first + t, target)
