"""x = right + matrix @ x for a non-negative matrix: the total weight of all paths.

A rough solver is corrected by residuals in double-double arithmetic until the answer stands still. The rough solver is
iteration where that converges quickly, as on a random graph, and else elimination, as on a path, a ring or a grid.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import splu

from markova.chain.csr import get_arc_sources, remove_loops
from markova.chain.double_double import add_step, compute_residual, sum_rows

MOST_DENSE = 300  # states, up to which a sparse matrix is solved as a dense one
MOST_ROUNDS = 60
Rough = Callable[[np.ndarray], np.ndarray]


def solve(matrix: Any, right: np.ndarray) -> np.ndarray:
    """`right` is (n,) or (n, m). The answer is NaN if the spectral radius is 1 or more, or within rounding of 1."""
    arcs, right = sparse.csr_array(matrix, dtype=np.float64), np.asarray(right, np.float64)
    if not right.size:
        return right.copy()
    with np.errstate(all="ignore"):
        diagonal = sum_rows(np.arange(len(right) + 1), -arcs.diagonal(), np.ones(len(right)))
        x = solve_balance(remove_loops(arcs), diagonal, right)
        columns = zip(right.reshape(len(x), -1).T, x.reshape(len(x), -1).T, strict=True)
        if not np.isfinite(x).all() or any(b.min() >= 0 and _diverges(arcs, b, sums) for b, sums in columns):
            x.fill(np.nan)
    return x


def solve_balance(
    arcs: Any, diagonal: np.ndarray, right: np.ndarray, trusts: Callable[[Rough], bool] | None = None
) -> np.ndarray:
    """diagonal * x = right + arcs @ x, for CSR `arcs` without loops and an (n, 2) double-double `diagonal`.

    The result is NaN if no solver that one `trusts` converges.
    """
    if (diagonal[:, 0] > 0).all():
        entries = arcs.indptr.astype(np.uint64), arcs.indices.astype(np.uint32), arcs.data
        for rough in filter(trusts, _rough_solvers(arcs, diagonal[:, 0].copy())):
            columns = [_refined(rough, entries, diagonal, column.copy()) for column in right.reshape(len(right), -1).T]
            if np.isfinite(columns).all():
                return np.stack(columns, 1).reshape(right.shape)
    return np.full(right.shape, np.nan)


def _rough_solvers(arcs: Any, diagonal: np.ndarray) -> Iterator[Rough]:
    """In the order in which to try them."""
    n = len(diagonal)
    if n <= MOST_DENSE or arcs.nnz > n * n / 20:
        factors, pivots, _ = linalg.lapack.dgetrf(np.diag(diagonal) - arcs.toarray())
        yield lambda residual: linalg.lapack.dgetrs(factors, pivots, residual)[0]
        return
    width, has_hubs = _width(arcs)
    if width > 100:
        from markova.chain.iteration import iterative_solver

        fills_in = width > 4.2 * n**0.5  # a mesh in the plane is at most 4√n wide
        yield iterative_solver(arcs, diagonal, patience=200 if fills_in else 6)
        if fills_in and width > 2000 and n > 10_000:
            return
    try:  # an M-matrix needs no pivoting; minimum degree gives the least fill, but is quadratic in a hub's degree
        system, ordering = (sparse.diags_array(diagonal) - arcs).tocsc(), "COLAMD" if has_hubs else "MMD_AT_PLUS_A"
        yield splu(system, ordering, 0.0, panel_size=8 if width > 100 else 1, options={"SymmetricMode": True}).solve
    except RuntimeError:  # singular
        return


def _refined(rough: Rough, arcs: Any, diagonal: np.ndarray, right: np.ndarray) -> np.ndarray:
    x, residual, last_change, last_size = np.zeros((len(right), 2)), right.copy(), 0.0, np.inf
    for _ in range(MOST_ROUNDS):
        if not (scale := np.abs(residual).max()):
            return x[:, 0]
        step = rough(residual / scale) * scale
        if not (size := np.abs(step).max()) < max(last_size / 2, 1e-13 * np.abs(x[:, 0]).max()):
            break
        add_step(x, step)
        change = float((np.abs(step) / (np.abs(x[:, 0]) + 1e-300)).max())
        if change * change <= 1e-15 * min(last_change, 1.0):  # what the next round would change, at this rate
            return x[:, 0]
        last_change, last_size = change, size
        compute_residual(arcs, diagonal, right, x, residual)
    return np.full(len(right), np.nan)


def _width(arcs: Any) -> tuple[int, bool]:
    """The most states at one distance from a corner of the graph, without its hubs; and whether it has hubs."""
    graph = arcs + arcs.T
    is_hub = np.diff(graph.indptr) > 10 * arcs.shape[0] ** 0.5
    if is_hub.any():
        graph = graph[~is_hub][:, ~is_hub]
    parts = csgraph.connected_components(graph, connection="strong")[1]
    corner = csgraph.breadth_first_order(graph, int((parts == np.bincount(parts).argmax()).argmax()), True, False)[-1]
    order, parents = csgraph.breadth_first_order(graph, corner)
    places = np.empty(len(parts), np.int64)
    places[order] = np.arange(len(order))
    return int((places[order[1:]] - places[parents[order[1:]]]).max(initial=1)), bool(is_hub.any())


def _diverges(arcs: Any, right: np.ndarray, x: np.ndarray) -> bool:
    """Whether some sum is negative, or some strong component takes in no more than the rounding of what it holds."""
    parts, sources = csgraph.connected_components(arcs, connection="strong")[1], get_arc_sources(arcs)
    across = np.where(parts[sources] == parts[arcs.indices], 0.0, arcs.data * x[arcs.indices])
    shares = np.where(x > 1e-290, (right + np.bincount(sources, across, len(x))) / x, 1.0)
    return bool(x.min() < -1e-290 or (np.bincount(parts, shares) < 1e-15 * np.bincount(parts)).any())
