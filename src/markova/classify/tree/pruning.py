"""C4.5's error-based pruning: a subtree becomes a leaf if that is no worse by a pessimistic count of errors."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from markova.classify.tree.growing import Draft
from markova.engine.compiling import kernel

LEEWAY = 0.1  # estimated errors that a smaller tree may add


class Caution(NamedTuple):
    confidence: float
    z: float

    @classmethod
    def of(cls, confidence: float) -> Caution:
        confidence = max(confidence, 1e-15)
        return cls(confidence, NormalDist().inv_cdf(1 - confidence))


@kernel
def pessimistic_errors(n: float, errors: float, caution: Caution) -> float:
    """n times the upper limit of an error rate: exact for none, Wilson's with a continuity correction from one up."""
    if n <= 0:
        return 0.0
    z, counted, upper = caution.z, max(errors, 1.0) + 0.5, max(n, 1.0)
    if counted < n:
        upper = (counted + z * z / 2 + z * math.sqrt(counted * (1 - counted / n) + z * z / 4)) / (1 + z * z / n)
    if errors >= 1:
        return upper
    none = n * (1 - caution.confidence ** (1 / n))
    return none + errors * (upper - none)


def pruned(draft: Draft, caution: Caution) -> tuple[Draft, np.ndarray]:
    """The nodes that are left, as `compacted` gives them."""
    _prune(draft.first, draft.n_children, draft.weight, draft.errors, caution, np.empty(len(draft.first)))
    return compacted(draft)


@kernel
def _prune(
    first: np.ndarray,
    n_children: np.ndarray,
    weight: np.ndarray,
    errors: np.ndarray,
    caution: Caution,
    estimates: np.ndarray,
) -> None:
    """From the leaves up. A subtree that makes as many training errors as a leaf would goes too."""
    for node in range(len(estimates) - 1, -1, -1):
        estimates[node] = pessimistic_errors(weight[node], errors[node], caution)
        estimated = made = 0.0
        for child in range(first[node], first[node] + n_children[node]):
            estimated, made = estimated + estimates[child], made + errors[child]
        if n_children[node] and estimates[node] > estimated + LEEWAY and errors[node] > made + 1e-3:
            estimates[node], errors[node] = estimated, made
        else:
            n_children[node] = 0


def compacted(draft: Draft) -> tuple[Draft, np.ndarray]:
    """The nodes that the root still reaches, breadth first, and where each was."""
    order = np.empty(len(draft.first), np.int64)
    order = order[: _breadth_first(draft.first, draft.n_children, order)]
    kept = Draft(*(array[order] for array in draft))
    kept.first[:] = 1 + kept.n_children.cumsum() - kept.n_children
    return kept, order


@kernel
def _breadth_first(first: np.ndarray, n_children: np.ndarray, order: np.ndarray) -> int:
    order[0], done, count = 0, 0, 1
    while done < count:
        for child in range(n_children[order[done]]):
            order[count] = first[order[done]] + child
            count += 1
        done += 1
    return count
