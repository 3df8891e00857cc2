"""Between the model's covariances and hmmlearn's, whose shape depends on their kind."""

from typing import Any

import numpy as np

from markova.data import checks
from markova.errors import InputError
from markova.hmm.emissions.covariances import KINDS


def checked_kind(kind: Any) -> str:
    if kind not in KINDS:
        raise InputError(f"covariance_type: got {kind!r}; give one of {checks.listing(KINDS)}")
    return kind


def compact_shape(kind: str, states: tuple[int, ...], width: int) -> tuple[int, ...]:
    """`states` is (K,), or (K, M) for mixtures. The last of them is what a tied matrix is shared over."""
    shapes = {"spherical": states, "diag": (*states, width), "full": (*states, width, width)}
    return shapes.get(checked_kind(kind), (*states[:-1], width, width))


def expanded(compact: np.ndarray, kind: str, states: tuple[int, ...], width: int) -> np.ndarray:
    """From hmmlearn's shape to the model's: (*states, D) variances or (*states, D, D) matrices."""
    if kind == "spherical":
        return np.broadcast_to(compact[..., None], (*states, width))
    return np.broadcast_to(compact[..., None, :, :], (*states, width, width)) if kind == "tied" else compact


def compacted(covariances: np.ndarray, kind: str) -> np.ndarray:
    """The reverse of `expanded`."""
    if kind == "tied":
        return covariances[..., 0, :, :].copy()
    return (covariances[..., 0] if kind == "spherical" else covariances).copy()


def as_matrices(covariances: np.ndarray, kind: str) -> np.ndarray:
    return covariances if kind in ("full", "tied") else covariances[..., None] * np.eye(covariances.shape[-1])


def from_attribute(value: Any, kind: str, states: tuple[int, ...], width: int) -> np.ndarray:
    """`covars_` in the model's shape, from hmmlearn's or from whole matrices that are of the right kind."""
    shape, whole = compact_shape(kind, states, width), (*states, width, width)
    array = checks.finite_array("covars_", value, range(6), f"shape {shape}")
    if array.shape == shape or (array.size == np.prod(shape) and (width == 1 or kind == "spherical")):
        return expanded(array.reshape(shape), kind, states, width)
    if array.shape == (*states, width) and kind == "spherical":
        return array
    if array.shape == whole:
        parts = array if kind in ("full", "tied") else np.einsum("...dd->...d", array)
        if np.array_equal(as_matrices(expanded(compacted(parts, kind), kind, states, width), kind), array):
            return parts
    raise InputError(f"covars_: got shape {array.shape}; give {shape}, or {whole} matrices that are {kind}")
