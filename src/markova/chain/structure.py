"""Which states lead to which: communicating classes and their periods. Small dense chains need no SciPy."""

from typing import Any

import numpy as np

MOST_SQUARED = 64  # states, up to which squaring the matrix is quicker than a search


def class_numbers(matrix: Any) -> np.ndarray:
    """(K,) each state's communicating class. Classes are numbered in the order of their first states."""
    n = matrix.shape[0]
    if isinstance(matrix, np.ndarray) and np.count_nonzero(matrix) == n * n:
        return np.zeros(n, np.intp)
    if isinstance(matrix, np.ndarray) and n <= MOST_SQUARED:
        paths = np.sign(matrix)
        paths.flat[:: n + 1] = 1.0
        for _ in range((n - 1).bit_length()):
            paths = paths.dot(paths)  # at most 64^64
        if np.count_nonzero(paths) == n * n:
            return np.zeros(n, np.intp)
        firsts = np.logical_and(paths, paths.T).argmax(1)
    else:
        from scipy.sparse import csgraph, csr_array

        labels = csgraph.connected_components(csr_array(matrix), connection="strong")[1]
        firsts = np.unique(labels, return_index=True)[1][labels]
    return ((firsts == np.arange(n)).cumsum() - 1)[firsts]


def closed_classes(matrix: Any, numbers: np.ndarray) -> np.ndarray:
    """(classes,) whether no arc leaves each."""
    is_closed = np.bincount(numbers) > 0
    if len(is_closed) > 1:
        sources, targets = (numbers[ends] for ends in matrix.nonzero())
        is_closed[sources[sources != targets]] = False
    return is_closed


def members(numbers: np.ndarray) -> list[np.ndarray]:
    """The states of each class."""
    return np.split(np.argsort(numbers, kind="stable"), np.bincount(numbers).cumsum()[:-1])


def periods(matrix: Any, numbers: np.ndarray) -> np.ndarray:
    """(classes,) the gcd of depth(i) + 1 - depth(j) over each class's arcs i → j; 0 for a state that cannot recur."""
    from scipy.sparse import csgraph, csr_array

    sources, targets = matrix.nonzero()
    inside = numbers[sources] == numbers[targets]
    sources, targets, roots = sources[inside], targets[inside], np.unique(numbers, return_index=True)[1]
    graph = csr_array((np.ones(len(sources)), (sources, targets)), shape=matrix.shape)
    depths = csgraph.dijkstra(graph, indices=roots, min_only=True).astype(np.int64)
    found = np.zeros(len(roots), np.int64)
    np.gcd.at(found, numbers[sources], depths[sources] + 1 - depths[targets])
    return found


def leading_to(matrix: Any, targets: np.ndarray, through: np.ndarray) -> np.ndarray:
    """A mask of the `targets`, and of the states with a path to one along states in `through`."""
    if isinstance(matrix, np.ndarray):
        found, newest, waiting = targets.copy(), targets, through & ~targets
        while np.count_nonzero(newest) and np.count_nonzero(waiting):
            newest = waiting & matrix.compress(newest, 1).any(1)
            found |= newest
            waiting ^= newest
        return found
    from scipy.sparse import csgraph, csr_array

    n, (sources, ends), seeds = len(targets), matrix.nonzero(), np.flatnonzero(targets)
    arcs = np.r_[ends[through[sources]], np.full(len(seeds), n)], np.r_[sources[through[sources]], seeds]
    backwards = csr_array((np.ones(len(arcs[0])), arcs), shape=(n + 1, n + 1))
    return np.bincount(csgraph.breadth_first_order(backwards, n, return_predecessors=False))[:n] > 0


def fates(matrix: Any, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the states from which the targets are never reached, and of those from which they surely are."""
    never = ~leading_to(matrix, targets, ~targets)
    return never, ~leading_to(matrix, never, ~targets) if np.count_nonzero(never) else ~never
