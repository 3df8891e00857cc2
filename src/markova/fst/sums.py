"""Sums over the paths of a graph, forwards and backwards, however large its cycles."""

from functools import partial
from typing import Any

import numpy as np

from markova.engine.graphs.components import components
from markova.engine.graphs.distances import Distances, distances
from markova.engine.graphs.graph import INDEX, Graph, gathered, offsets_of, owners, reversed_graph
from markova.engine.semirings import LOG_SUM, MAX_PLUS, LogSum, MaxPlus
from markova.engine.transitions import logarithm
from markova.errors import InputError

MOST_NEWTON_STEPS = 60
MAX_FINAL_STEP = 2.0  # of a logarithm; steps stay near 1 for many iterations if the spectral radius is near 1
UNIT_ROUNDOFF = 2.0**-53
MAX_RELATIVE_ERROR = 0.25  # a sum with a larger error bound cannot be distinguished from a divergent one
Ring = LogSum | MaxPlus


def ring_for(best: bool) -> Ring:
    return MAX_PLUS if best else LOG_SUM


def log_sums(groups: np.ndarray, logs: np.ndarray, n_groups: int) -> np.ndarray:
    """The logarithm of each group's sum."""
    peaks = np.full(n_groups, -np.finfo(float).max)
    np.maximum.at(peaks, groups, logs)
    return peaks + logarithm(np.bincount(groups, np.exp(logs - peaks[groups]), n_groups))


def convergent(ring: Ring, log_weights: np.ndarray) -> np.ndarray:
    if not (log_weights == np.inf).any():
        return log_weights
    if ring is MAX_PLUS:
        raise InputError("a cycle has a weight above 1, so each round of it makes a better path and none is best")
    raise InputError(
        "the cycles through a state weigh 1 or more in all, within rounding error, so the sum over paths is infinite"
    )


def path_sums(ring: Ring, graph: Graph, roots: Any) -> Distances:
    return distances(ring, graph, roots, partial(_solved, graph))


def to_the_end(ring: Ring, graph: Graph, roots: Any) -> Distances:
    """The weight of the paths from each state that the roots reach."""
    found = path_sums(ring, graph, roots)
    convergent(ring, found.values[roots])
    return found


def from_the_start(ring: Ring, graph: Graph, roots: Any) -> np.ndarray:
    """The weight of the paths from the roots to each state."""
    return path_sums(ring, reversed_graph(graph, roots)[0], np.arange(len(graph.stops))).values


def _inside(graph: Graph, members: np.ndarray, values: np.ndarray) -> Graph:
    """A component as a graph of its own, in which to leave it is to stop."""
    (offsets, arcs), order = gathered(graph.offsets, members), np.argsort(members).astype(INDEX)
    sources, targets, weights = owners(offsets), graph.targets[arcs], graph.weights[arcs]
    places, stops = order[np.searchsorted(members[order], targets) % len(members)], graph.stops[members]
    is_inner, is_possible = members[places] == targets, weights > -np.inf
    stays, leaves = is_inner & is_possible, ~is_inner & is_possible
    np.logaddexp.at(stops, sources[leaves], weights[leaves] + values[targets[leaves]])
    return Graph(offsets_of(stays)[offsets], places[stays], weights[stays], stops)


def _solved(whole: Graph, members: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Sums in a large or ill-conditioned component, by Newton's method on their logarithms, from the best paths.

    The Jacobian is each arc's share of its state's sum. So a step is a sparse solve in which nothing overflows.
    Once the steps are small, the logarithms scale the linear system, which gives the result.
    """
    from scipy.sparse import csr_array

    from markova.chain.linear import solve

    graph, n = _inside(whole, members, values), len(members)
    parts, sources = components(graph, np.arange(n)), graph.sources
    if len(parts.cyclic) > 1:  # it hung together by arcs of weight zero
        return path_sums(LOG_SUM, graph, parts).values
    if not np.isfinite(logs := path_sums(MAX_PLUS, graph, parts).values).all():
        return np.full(n, logs.max())
    for _ in range(MOST_NEWTON_STEPS):
        terms = graph.weights + (logs[graph.targets] - logs[sources])
        residuals = np.logaddexp(log_sums(sources, terms, n), graph.stops - logs)
        step = solve(csr_array((np.exp(terms - residuals[sources]), (sources, graph.targets)), shape=(n, n)), residuals)
        if not np.isfinite(step).all():
            break
        logs += step
        if abs(step).max() < MAX_FINAL_STEP:
            return logs + _solve_scaled(graph, logs)
    return np.full(n, np.inf)


def _solve_scaled(graph: Graph, logs: np.ndarray) -> np.ndarray:
    """Return log(sums) - logs by a linear solve, or infinity if the sums diverge within the rounding of the weights.

    Newton's method cannot finish where the spectral radius is near 1: the rounding of its residuals, amplified by the
    mean length of a path, exceeds any fixed tolerance.
    """
    from scipy.sparse import csr_array

    from markova.chain.linear import solve

    n, sources = len(logs), graph.sources
    weights = np.exp(graph.weights + (logs[graph.targets] - logs[sources]))
    matrix = csr_array((weights, (sources, graph.targets)), shape=(n, n))
    sums = solve(matrix, np.exp(graph.stops - logs))
    if (sums > 0).all():
        rounding_errors = UNIT_ROUNDOFF * (1 + abs(graph.weights)) * weights * sums[graph.targets]
        error_bounds = solve(matrix, np.bincount(sources, rounding_errors, n))  # to first order
        if (error_bounds < MAX_RELATIVE_ERROR * sums).all():
            return np.log(sums)
    return np.full(n, np.inf)
