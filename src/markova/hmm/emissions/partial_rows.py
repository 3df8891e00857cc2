"""Correlated normal columns, of which a row lacks some. Whole rows and wholly missing ones are left alone.

With g = x - mean and the precision Λ, the missing part m given the rest s is normal about -Λ_mm⁻¹ Λ_ms g_s, with the
covariance Λ_mm⁻¹. A step solves for the columns that any of its lanes lacks, so a rare gap costs little.
"""

import math

import numpy as np

from markova.engine.blas import single_threaded_blas
from markova.engine.compiling import inline, kernel
from markova.engine.elementary import log
from markova.engine.vector import Vector, any_lane, is_nan, load, splat, store, where
from markova.engine.workspace import Workspace


@single_threaded_blas
def partial_density(
    tiles: np.ndarray, means: np.ndarray, whiteners: np.ndarray, peaks: np.ndarray, out: np.ndarray, work: Workspace
) -> None:
    """p(seen) = p(seen, the rest at their conditional mean) / p(the rest at that mean | seen), as logarithms."""
    _density(tiles, means, whiteners, peaks, whiteners.mT @ whiteners, *_scratch(tiles.shape[1], work), out)


@single_threaded_blas
def partial_scatter(
    tiles: np.ndarray, posterior: np.ndarray, means: np.ndarray, whiteners: np.ndarray, work: Workspace
) -> np.ndarray:
    """Σ w E[g g'] with g = (x - mean, 1), for each state."""
    size, sums = tiles.shape[1] + 1, []
    for k, precision in enumerate(whiteners.mT @ whiteners):
        (lower := work.tiled("partial sums", size, size)).fill(0.0)
        _scatter(tiles, posterior, k, means[k], precision, *_scratch(size - 1, work), lower)
        sums.append(lower.sum(2))
    return np.array(sums) + np.tril(sums, -1).mT


def _scratch(width: int, work: Workspace) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return np.empty(width, np.int64), work.tiled("filled", width + 1), work.tiled("spread", width, width + 1)


@inline
def count_missing(tiles: np.ndarray, t: int) -> Vector:
    count = splat(0.0)
    for d in range(tiles.shape[1]):
        count += where(is_nan(load(tiles, t, d)), 1.0, 0.0)
    return count


@inline
def _find_gaps(row: np.ndarray, missing: Vector, columns: np.ndarray) -> int:
    """List the columns that some partly missing lane lacks, and return how many they are."""
    count = 0
    for d in range(len(row)):
        if any_lane(is_nan(load(row, d)) & (missing < len(row))):
            columns[count] = d
            count += 1
    return count


@inline
def _complete(
    row: np.ndarray,
    columns: np.ndarray,
    mean: np.ndarray,
    precision: np.ndarray,
    filled: np.ndarray,
    spread: np.ndarray,
) -> Vector:
    """`filled` gets g with its gaps at their conditional mean, and `spread` their covariance. Returns log det Λ_mm.

    In a lane that has one of the `columns`, that column's equation is the identity's.
    """
    n, log_det = len(columns), splat(0.0)
    for d in range(len(row)):
        store(where(is_nan(load(row, d)), 0.0, load(row, d) - mean[d]), filled, d)
    for a in range(n):
        lacks, pull = is_nan(load(row, columns[a])), splat(0.0)
        for d in range(len(row)):
            pull -= precision[columns[a], d] * load(filled, d)
        store(where(lacks, pull, 0.0), spread, a, n)
        for b in range(n):
            lacks_both = lacks & is_nan(load(row, columns[b]))
            store(where(lacks_both, precision[columns[a], columns[b]], 1.0 * (a == b)), spread, a, b)
    for a in range(n):  # Gauss and Jordan, in place
        log_det += log(load(spread, a, a))
        factor = 1.0 / load(spread, a, a)
        store(1.0, spread, a, a)
        for b in range(n + 1):
            store(load(spread, a, b) * factor, spread, a, b)
        for other in range(n):
            factor = load(spread, other, a)
            if other != a and any_lane(abs(factor) > 0.0):  # among many columns, few lanes lack both
                store(0.0, spread, other, a)
                for b in range(n + 1):
                    store(load(spread, other, b) - factor * load(spread, a, b), spread, other, b)
    for a in range(n):
        store(load(filled, columns[a]) + load(spread, a, n), filled, columns[a])
    return log_det


@kernel
def _density(
    tiles: np.ndarray,
    means: np.ndarray,
    whiteners: np.ndarray,
    peaks: np.ndarray,
    precisions: np.ndarray,
    columns: np.ndarray,
    filled: np.ndarray,
    spread: np.ndarray,
    out: np.ndarray,
) -> None:
    n_states, width = means.shape
    for t in range(len(tiles)):
        missing = count_missing(tiles, t)
        count = _find_gaps(tiles[t], missing, columns)
        for k in range(n_states if count else 0):
            deviance = _complete(tiles[t], columns[:count], means[k], precisions[k], filled, spread)
            for d in range(width):
                whitened = splat(0.0)
                for e in range(d + 1):
                    whitened += whiteners[k, d, e] * load(filled, e)
                deviance += whitened * whitened
            density = peaks[k] + 0.5 * (missing * math.log(math.tau) - deviance)
            store(where((missing > 0.0) & (missing < width), density, load(out, t, k)), out, t, k)


@kernel
def _scatter(
    tiles: np.ndarray,
    posterior: np.ndarray,
    k: int,
    mean: np.ndarray,
    precision: np.ndarray,
    columns: np.ndarray,
    filled: np.ndarray,
    spread: np.ndarray,
    lower: np.ndarray,
) -> None:
    width = len(mean)
    store(1.0, filled, width)
    for t in range(len(tiles)):
        missing = count_missing(tiles, t)
        count = _find_gaps(tiles[t], missing, columns)
        if count:
            _complete(tiles[t], columns[:count], mean, precision, filled, spread)
            weight = where((missing > 0.0) & (missing < width), load(posterior, t, k), 0.0)
            for d in range(width + 1):
                weighted = weight * load(filled, d)
                for e in range(d + 1):
                    store(load(lower, d, e) + weighted * load(filled, e), lower, d, e)
            for a in range(count):
                own = where(is_nan(load(tiles, t, columns[a])), weight, 0.0)
                for b in range(a + 1):
                    store(load(lower, columns[a], columns[b]) + own * load(spread, a, b), lower, columns[a], columns[b])
