"""A rough solver for large sparse systems: BiCGSTAB (van der Vorst 1992) over Gauss-Seidel sweeps.

The sweeps follow the arcs, so that one of them crosses an acyclic graph, or goes once round a periodic one.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from markova.engine.compiling import kernel

REDUCTION = 1e-8  # of the residual, in one call


def iterative_solver(arcs: Any, diagonal: np.ndarray, patience: int) -> Callable[[np.ndarray], np.ndarray]:
    """For diagonal * x = right + arcs @ x. It gives NaN once `patience` steps pass without a tenfold gain."""
    order = _successors_first(arcs)
    scaled = (sparse.diags_array(1 / diagonal) @ arcs)[order][:, order]
    lower, upper = sparse.tril(scaled, format="csr"), sparse.triu(scaled, format="csr")
    earlier = lower.indptr.astype(np.int64), lower.indices.astype(np.uint32), lower.data

    def swept(vector: np.ndarray) -> np.ndarray:
        _substitute(*earlier, vector)
        return vector

    def rough(right: np.ndarray) -> np.ndarray:
        x = np.empty_like(right)
        x[order] = _bicgstab(lambda v: v - swept(upper @ v), swept((right / diagonal)[order]), patience)
        return x

    return rough


def _successors_first(arcs: Any) -> np.ndarray:
    """Strong components from the last to the first, each in order of the distance to one of its states."""
    n = arcs.shape[0]
    parts, entries = csgraph.connected_components(arcs, connection="strong")[1], arcs.tocoo()
    inside, roots = parts[entries.row] == parts[entries.col], np.unique(parts, return_index=True)[1]
    ends = np.r_[entries.col[inside], np.full(len(roots), n)], np.r_[entries.row[inside], roots]
    backwards = sparse.csr_array((np.ones(len(ends[0])), ends), shape=(n + 1, n + 1))
    order = csgraph.breadth_first_order(backwards, n, return_predecessors=False)[1:]
    return order[np.argsort(parts[order], kind="stable")]


@kernel
def _substitute(offsets: np.ndarray, columns: np.ndarray, weights: np.ndarray, x: np.ndarray) -> None:
    for i in range(len(x)):
        total = x[i]
        for arc in range(offsets[i], offsets[i + 1]):
            total += weights[arc] * x[columns[arc]]
        x[i] = total


def _dot(a: np.ndarray, b: np.ndarray) -> float:
    return np.einsum("i,i", a, b)  # BLAS would wake its threads for each, which on a busy machine takes far longer


def _bicgstab(apply: Callable[[np.ndarray], np.ndarray], right: np.ndarray, patience: int) -> np.ndarray:
    """SciPy's takes `right` as the shadow vector, and breaks down at once when that has few non-zero entries."""
    random = np.random.default_rng(0)
    shadow = random.random(len(right))
    x, residual, direction, rho = np.zeros_like(right), right, right, _dot(shadow, right)
    best = np.abs(right).max()
    goal, waited = REDUCTION * best, 0
    while waited < patience and np.isfinite(rho):
        image = apply(direction)
        alpha = rho / _dot(shadow, image)
        x += alpha * direction
        residual = residual - alpha * image
        if (size := np.abs(residual).max()) <= goal:
            return x
        best, waited = (size, 0) if size < best / 10 else (best, waited + 1)
        smoothed = apply(residual)
        omega = _dot(smoothed, residual) / _dot(smoothed, smoothed)
        x += omega * residual
        residual -= omega * smoothed
        if np.abs(residual).max() <= goal:
            return x
        last_rho, rho = rho, _dot(shadow, residual)
        if not (rho and omega):  # a breakdown, from which the recurrence restarts with a new shadow vector
            shadow = random.random(len(right))
            direction, rho = residual, _dot(shadow, residual)
            continue
        direction = residual + rho / last_rho * alpha / omega * (direction - omega * image)
    return np.full(len(right), np.nan)
