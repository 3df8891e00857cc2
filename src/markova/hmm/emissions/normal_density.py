"""The normal density and its statistics on tiled rows, for independent columns and for correlated ones."""

import math

import numpy as np

from markova.engine.blas import single_threaded_blas
from markova.engine.compiling import inline, kernel
from markova.engine.products import PANEL, add_products
from markova.engine.semirings import SumProduct
from markova.engine.steps import Dense, step
from markova.engine.trellis import Statistics
from markova.engine.vector import Vector, any_lane, is_nan, load, splat, store, where
from markova.engine.workspace import Workspace
from markova.hmm.emissions.moments import column_moments
from markova.hmm.emissions.partial_rows import count_missing, partial_density, partial_scatter

LOG_TAU = math.log(math.tau)


class IndependentNormal:
    """(K, D) means and variances. A missing value simply drops out."""

    def __init__(self, means: np.ndarray, variances: np.ndarray) -> None:
        self.means = means
        self.curvatures = -0.5 / variances
        self.peaks = np.log(variances * math.tau) * -0.5
        self.joint_peaks = self.peaks.sum(1)

    def lower(self, penalties: np.ndarray) -> None:
        """Subtract a number from each state's log-density of a whole row."""
        self.peaks -= penalties[:, None] / self.peaks.shape[1]
        self.joint_peaks -= penalties

    def log_density(self, tiles: np.ndarray, out: np.ndarray, work: Workspace) -> None:
        _independent_density(tiles, self.means, self.curvatures, self.peaks, self.joint_peaks, out)

    def statistics(self, tiles: np.ndarray, posterior: np.ndarray, work: Workspace) -> Statistics:
        return column_moments(tiles, posterior, self.means)


@inline
def _bend(x: Vector, mean: float, curvature: float) -> Vector:
    return (x - mean) * curvature * (x - mean)


@kernel
def _independent_density(
    tiles: np.ndarray,
    means: np.ndarray,
    curvatures: np.ndarray,
    peaks: np.ndarray,
    joint_peaks: np.ndarray,
    out: np.ndarray,
) -> None:
    n_states, n_columns = means.shape
    for t in range(0, len(tiles), 2):  # two steps at a time share the fetching of parameters
        u = min(t + 1, len(tiles) - 1)
        if any_lane(count_missing(tiles, t) + count_missing(tiles, u) > 0.0):
            for row in range(t, u + 1):
                for k in range(n_states):
                    total = splat(0.0)
                    for d in range(n_columns):
                        x = load(tiles, row, d)
                        total += where(is_nan(x), 0.0, peaks[k, d] + _bend(x, means[k, d], curvatures[k, d]))
                    store(total, out, row, k)
            continue
        for k in range(n_states):
            first = second = splat(joint_peaks[k])
            for d in range(n_columns):
                first += _bend(load(tiles, t, d), means[k, d], curvatures[k, d])
                second += _bend(load(tiles, u, d), means[k, d], curvatures[k, d])
            store(first, out, t, k)
            store(second, out, u, k)


class CorrelatedNormal:
    """(K, D) means and (K, D, D) covariances."""

    @single_threaded_blas
    def __init__(self, means: np.ndarray, covariances: np.ndarray) -> None:
        self.means = means
        deviations = np.sqrt(np.einsum("kdd->kd", covariances))[:, None, :]
        roots = np.linalg.cholesky(covariances / deviations / deviations.mT)  # of correlations: units cost no digits
        self.whiteners = np.linalg.inv(roots) / deviations  # W with W' W the inverse of the covariance
        self.peaks = np.log(np.einsum("kdd->kd", self.whiteners)).sum(1) - means.shape[1] * LOG_TAU / 2

    def lower(self, penalties: np.ndarray) -> None:
        """Subtract a number from each state's log-density."""
        self.peaks -= penalties

    def log_density(self, tiles: np.ndarray, out: np.ndarray, work: Workspace) -> None:
        if whole_density(tiles, self.means, self.whiteners, self.peaks, out, work):
            partial_density(tiles, self.means, self.whiteners, self.peaks, out, work)

    def statistics(self, tiles: np.ndarray, posterior: np.ndarray, work: Workspace) -> Statistics:
        """Σ w, Σ w (x - mean) and Σ w (x - mean)(x - mean)', with what is missing replaced by its expectation."""
        sums, has_gaps = whole_scatter(tiles, posterior, self.means, work)
        if has_gaps:
            sums += partial_scatter(tiles, posterior, self.means, self.whiteners, work)
        return sums[:, -1, -1:], sums[:, -1, :-1], sums[:, :-1, :-1]


def whole_density(
    tiles: np.ndarray, means: np.ndarray, whiteners: np.ndarray, peaks: np.ndarray, out: np.ndarray, work: Workspace
) -> bool:
    """peak - |whitener (x - mean)|² / 2 for whole rows, else zero. Returns whether any is only partly missing."""
    scratch = work.tiled("centred", tiles.shape[1]), work.tiled("whitened", tiles.shape[1])
    return _correlated_density(SumProduct(), tiles, means, whiteners, peaks, *scratch, out)


def whole_scatter(
    tiles: np.ndarray, posterior: np.ndarray, means: np.ndarray, work: Workspace, slopes: np.ndarray | None = None
) -> tuple[np.ndarray, bool]:
    """Σ w g g' over the whole rows, with g = (x - mean, 1); and whether any row is only partly missing.

    With (K, D, P) `slopes`, the first D entries of g are their residuals on the next P.
    """
    n_states, size = len(means), means.shape[1] + 1
    sums = np.zeros((n_states, size, size))
    panels = work.tiled("gaps", size, PANEL + 1), work.tiled("weighted gaps", size, PANEL + 1)
    slopes = np.empty((n_states, 0, 0)) if slopes is None else np.array(slopes, order="C")
    return sums, _add_scatter(tiles, posterior, means, slopes, *panels, work.tiled("whole", PANEL), sums)


@kernel
def _correlated_density(
    ring: SumProduct,
    tiles: np.ndarray,
    means: np.ndarray,
    whiteners: np.ndarray,
    peaks: np.ndarray,
    centred: np.ndarray,
    whitened: np.ndarray,
    out: np.ndarray,
) -> bool:
    n_states, n_columns = means.shape
    has_gaps = False
    for t in range(len(tiles)):
        missing = count_missing(tiles, t)
        has_gaps |= any_lane((missing > 0.0) & (missing < n_columns))
        for k in range(n_states):
            for d in range(n_columns):
                store(load(tiles, t, d) - means[k, d], centred, d)
            step(ring, Dense(whiteners[k]), centred, whitened)
            distance = splat(0.0)
            for d in range(whiteners.shape[1]):
                distance += load(whitened, d) * load(whitened, d)
            store(where(missing > 0.0, 0.0, peaks[k] - 0.5 * distance), out, t, k)
    return has_gaps


@kernel
def _add_scatter(
    tiles: np.ndarray,
    posterior: np.ndarray,
    means: np.ndarray,
    slopes: np.ndarray,
    gaps: np.ndarray,
    weighted: np.ndarray,
    missing: np.ndarray,
    sums: np.ndarray,
) -> bool:
    n_states, n_columns = means.shape
    has_gaps = False
    for first in range(0, len(tiles), PANEL):
        length = min(PANEL, len(tiles) - first)
        for t in range(length):
            store(count_missing(tiles, first + t), missing, t)
            has_gaps |= any_lane((load(missing, t) > 0.0) & (load(missing, t) < n_columns))
        for k in range(n_states):
            for t in range(length):
                whole, weight = load(missing, t) == 0.0, load(posterior, first + t, k)
                for d in range(n_columns + 1):
                    gap = where(whole, load(tiles, first + t, d) - means[k, d] if d < n_columns else splat(1.0), 0.0)
                    store(gap, gaps, d, t)
                    store(gap * weight, weighted, d, t)
            for d in range(slopes.shape[1]):
                for t in range(length):
                    gap = load(gaps, d, t)
                    for p in range(slopes.shape[2]):
                        gap -= slopes[k, d, p] * load(gaps, slopes.shape[1] + p, t)
                    store(gap, gaps, d, t)
                    store(gap * load(posterior, first + t, k), weighted, d, t)
            add_products(weighted, gaps, length, True, sums[k])
    for k in range(n_states):
        for d in range(n_columns + 1):
            for e in range(d):
                sums[k, e, d] = sums[k, d, e]
    return has_gaps
