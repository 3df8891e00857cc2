"""The observed information: the exact gradient, differenced once along each free direction."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from markova.hmm.analysis.coordinates import Coordinates, Direction
from markova.hmm.learning.em import Estimate

FLAT = 1e-7  # an eigenvalue of the information, in units of its diagonal, that differences cannot tell from zero


class Spread(NamedTuple):
    """Of N reported quantities."""

    factor: np.ndarray  # (N, any) F, with F F' their covariance
    is_open: np.ndarray  # (N,) whether the data leave each undetermined
    shortfall: float  # how much log-likelihood a Newton step would still gain


def observed_spread(coordinates: Coordinates, report: Callable[[Estimate], np.ndarray]) -> Spread:
    """The inverse of the information, carried to the quantities that `report` lists by the delta method."""
    directions, n_reported = coordinates.directions, len(report(coordinates.surface.estimate))
    if not directions:
        return Spread(np.zeros((n_reported, 0)), np.zeros(n_reported, bool), 0.0)
    basis, bends, changes = map(np.array, zip(*(_differences(coordinates, d, report) for d in directions), strict=True))
    information = -bends @ basis.T  # in units of the steps, so that no scale of the data can overflow it
    is_bent = information.diagonal() > 1e-20
    units = np.where(is_bent, information.diagonal(), 1.0) ** -0.5
    values, vectors = np.linalg.eigh((information + information.T) / 2 * np.outer(units * is_bent, units * is_bent))
    jacobian, is_curved = changes.T * units, values > FLAT
    loadings = jacobian @ vectors
    is_open = np.abs(loadings[:, ~is_curved]).sum(1) > 1e-3 * np.abs(jacobian).sum(1)
    is_open |= changes[~is_bent].any(0)
    rises = (basis @ coordinates.gradient * units) @ vectors[:, is_curved]
    return Spread(loadings[:, is_curved] / np.sqrt(values[is_curved]), is_open, rises**2 @ (0.5 / values[is_curved]))


def _differences(
    coordinates: Coordinates, direction: Direction, report: Callable[[Estimate], np.ndarray]
) -> tuple[np.ndarray, ...]:
    """Across a short span along one direction: the changes in the parameters, the gradient and what is reported."""
    surface, step = coordinates.surface, 1e-4 * direction.room if direction.room else _step(coordinates, direction)
    points = direction.moved(surface.point, step), direction.moved(surface.point, -step)
    above, below = map(surface.at, points)
    return points[0] - points[1], surface.gradient(above) - surface.gradient(below), report(above) - report(below)


def _step(coordinates: Coordinates, direction: Direction) -> float:
    """A parameter with no edge has no scale of its own, so its step is a small part of its standard error.

    That is probed from below, since too long a step would leave a state with no rows, and so seem flat.
    """
    surface, place = coordinates.surface, direction.rising[0]
    value = surface.point[place]
    step = 1e-10 * (abs(value) or 1.0)
    for _ in range(6):
        change = surface.gradient(surface.at(direction.moved(surface.point, step))) - coordinates.gradient
        if (in_errors := np.sqrt(abs(step * change[place]))) > 1e-11:
            return max(step * 3e-3 / in_errors, 4 * abs(float(np.spacing(value))))
        step *= 1e5
    return step
