"""k-means with greedy k-means++ seeding (Arthur and Vassilvitskii, 2007), small enough to run for every start."""

import math

import numpy as np

from markova.engine.compiling import kernel

POINTS_A_CLUSTER = 200  # the centres are found on a sample of this size


def cluster(points: np.ndarray, count: int, random: np.random.Generator, rounds: int) -> np.ndarray:
    """A label for each row of `points`, after `rounds` of Lloyd's algorithm. With none, seeding is not greedy."""
    points = np.ascontiguousarray(points)
    sample = points[:: max(len(points) // (POINTS_A_CLUSTER * count), 1)].copy()
    centres = _seeds(sample, count, random, tries=2 + int(math.log(count)) if rounds else 1)
    for _ in range(rounds):
        centres = _assign(sample, centres)[2]
    return _assign(points, centres)[0]


def _seeds(points: np.ndarray, count: int, random: np.random.Generator, tries: int) -> np.ndarray:
    chosen = [int(random.integers(len(points)))]
    distances = _assign(points, points[chosen])[1]
    for _ in range(count - 1):
        ladder = np.cumsum(distances)
        options = np.minimum(ladder.searchsorted(random.random(tries) * ladder[-1]), len(points) - 1)
        outcomes = [np.minimum(distances, _assign(points, points[[option]])[1]) for option in options]
        best = int(np.argmin(np.sum(outcomes, axis=1)))
        chosen.append(options[best])
        distances = outcomes[best]
    return points[chosen]


def _assign(points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each point's nearest centre and squared distance to it, and each cluster's mean."""
    labels, distances = np.empty(len(points), np.int64), np.empty(len(points))
    sums, sizes = centres * 1e-9, np.full((len(centres), 1), 1e-9)  # an empty cluster stays where it is
    _nearest(points, centres, labels, distances, sums, sizes)
    return labels, distances, sums / sizes


@kernel
def _nearest(
    points: np.ndarray,
    centres: np.ndarray,
    labels: np.ndarray,
    distances: np.ndarray,
    sums: np.ndarray,
    sizes: np.ndarray,
) -> None:
    for n in range(len(points)):
        label, least = 0, np.inf
        for k in range(len(centres)):
            distance = 0.0
            for d in range(points.shape[1]):
                distance += (points[n, d] - centres[k, d]) * (points[n, d] - centres[k, d])
            # A tie, common in whole numbers, must not be settled by rounding: that changes with the data's unit.
            label, least = (k, distance) if distance < least * (1 - 1e-6) else (label, least)
        labels[n], distances[n] = label, least
        sizes[label, 0] += 1
        for d in range(points.shape[1]):
            sums[label, d] += points[n, d]
