"""The four kinds of covariance: their shapes, their checks and their floor."""

from typing import Any

import numpy as np

from markova.data import checks
from markova.data.checks import Names
from markova.engine.blas import single_threaded_blas
from markova.errors import InputError

KINDS = ("full", "diag", "tied", "spherical")
WORST_CONDITION = 1e-11  # the least eigenvalue of a fitted correlation matrix


def shaped(given: Any, kind: str | None, n_states: int, n_columns: int) -> tuple[np.ndarray, str]:
    """(K, D) variances for "diag" and "spherical" or (K, D, D) matrices for "full" and "tied", and the kind."""
    if kind is not None and kind not in KINDS:
        raise InputError(f"covariance: got {checks.brief(kind)}; give one of {checks.listing(KINDS)}")
    variances, matrices = (n_states, n_columns), (n_states, n_columns, n_columns)
    expected = f"shape {variances} for variances or {matrices} for matrices, to match the means"
    array = checks.finite_array("covariances", given, [0, 1, 2, 3], expected)
    kind = kind or ("full" if array.ndim == 3 else "diag" if array.ndim == 2 or n_columns == 1 else "spherical")
    shape = variances if kind in ("diag", "spherical") else matrices
    if kind == "tied" and array.shape == matrices[1:]:
        array = array[None]
    elif array.shape == (n_states,) and (n_columns == 1 or len(shape) == 2):
        array = array.reshape(-1, *[1] * (len(shape) - 1))
    elif array.shape != shape and not (array.ndim == 0 and (n_columns == 1 or len(shape) == 2)):
        raise InputError(f"covariances: got shape {array.shape} for covariance={kind!r}; give {expected}")
    if array.shape != shape:
        array = np.broadcast_to(array, shape).copy()
    array.setflags(write=False)
    return array, kind


@single_threaded_blas
def check_covariances(array: np.ndarray, kind: str, states: Names | None) -> None:
    variances = array if array.ndim == 2 else np.einsum("kdd->kd", array)
    checks.refuse("covariances", variances, variances < 1e-300, "variances above 0", states)
    if kind == "spherical":
        checks.refuse("covariances", array, array != array[:, :1], "one variance for all of a state's columns", states)
    if array.ndim == 3:
        deviations = np.sqrt(variances)
        correlations = array / outer(deviations, deviations)
        checks.refuse("covariances", array, np.abs(correlations - correlations.mT) > 1e-6, "a symmetric matrix", states)
        if (bad := np.linalg.eigvalsh(correlations)[:, 0] < 1e-15 * array.shape[1]).any():
            row = states[bad.argmax()] if states else int(bad.argmax())
            raise InputError(f"covariances, row {row!r}: the matrix is not positive definite; give one that is")


def outer(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return x[..., :, None] * y[..., None, :]


def at_least(matrices: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """The likeliest matrices that exceed diag(floor): in units of the floor, eigenvalues below one are raised to it.

    The floor rises where a matrix would otherwise be too near singular to factorise.
    """
    variances = np.einsum("kdd->kd", matrices)
    deviations = np.sqrt(np.maximum(variances, floor))
    bound = outer(deviations, deviations) * (1 + 1e-15)
    matrices = np.minimum(np.maximum(matrices, -bound), bound)  # beside an outlier, rounding can break even this
    floors = np.maximum(floor, WORST_CONDITION * variances)
    units = outer(np.sqrt(floors), np.sqrt(floors))
    values, vectors = np.linalg.eigh(matrices / units)
    if values.min() >= 1:
        return matrices
    lift = (vectors * np.maximum(1 - values, 0)[:, None, :]) @ vectors.mT
    return matrices + (lift + lift.mT) / 2 * units
