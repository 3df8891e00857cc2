"""One step along the arcs, for dense, sparse and varying transitions. Each lane is another stretch of the data."""

from typing import Any, NamedTuple

import numpy as np

from markova.engine.compiling import by_type, inline
from markova.engine.semirings import Semiring, plus, times
from markova.engine.vector import LANES, Vector, gather, gather_pair, load, splat, store, where


class Dense(NamedTuple):
    """`weights[j, i]` carries state i into state j."""

    weights: np.ndarray


class Sparse(NamedTuple):
    """For n from `offsets[j]` up to `offsets[j + 1]`, `weights[n]` carries state `sources[n]` into state j."""

    offsets: np.ndarray
    sources: np.ndarray
    weights: np.ndarray


class Varying(NamedTuple):
    """`weights[n, i, j]` is tiled, and carries state i into state j across gap n. A step crosses `gap`."""

    weights: np.ndarray
    backward: bool
    gap: int


Arcs = Dense | Sparse | Varying


@by_type
def across(arcs: Any, gap: Any) -> Any:
    """The arcs that hold in one gap between rows."""
    if arcs.instance_class is Varying:
        return lambda arcs, gap: Varying(arcs.weights, arcs.backward, gap)
    return lambda arcs, gap: arcs


def _step_dense(ring: Semiring, arcs: Dense, source: np.ndarray, target: np.ndarray) -> None:
    weights = arcs.weights
    n_targets, n_sources = weights.shape
    grouped = n_targets & ~3
    for j in range(0, grouped, 4):  # four sums at a time fill the registers and hide the latency
        a = b = c = d = splat(ring.zero)
        for i in range(n_sources):
            x = load(source, i)
            a = plus(ring, a, times(ring, x, weights[np.uintp(j), i]))
            b = plus(ring, b, times(ring, x, weights[np.uintp(j + 1), i]))
            c = plus(ring, c, times(ring, x, weights[np.uintp(j + 2), i]))
            d = plus(ring, d, times(ring, x, weights[np.uintp(j + 3), i]))
        store(a, target, j)
        store(b, target, j + 1)
        store(c, target, j + 2)
        store(d, target, j + 3)
    for j in range(grouped, n_targets):
        a = splat(ring.zero)
        for i in range(n_sources):
            a = plus(ring, a, times(ring, load(source, i), weights[np.uintp(j), i]))
        store(a, target, j)


def _step_sparse(ring: Semiring, arcs: Sparse, source: np.ndarray, target: np.ndarray) -> None:
    for j in range(len(arcs.offsets) - 1):
        total = splat(ring.zero)
        for n in range(arcs.offsets[j], arcs.offsets[j + 1]):
            term = times(ring, load(source, arcs.sources[np.uintp(n)]), arcs.weights[np.uintp(n)])
            total = term if n == arcs.offsets[j] else plus(ring, total, term)  # a sum of logarithms is dear
        store(total, target, j)


def _step_varying(ring: Semiring, arcs: Varying, source: np.ndarray, target: np.ndarray) -> None:
    n_states = arcs.weights.shape[1]
    for j in range(n_states):
        total = splat(ring.zero)
        for i in range(n_states):
            weight = load(arcs.weights, arcs.gap, j, i) if arcs.backward else load(arcs.weights, arcs.gap, i, j)
            total = plus(ring, total, times(ring, load(source, i), weight))
        store(total, target, j)


@by_type
def step(ring: Any, arcs: Any, source: Any, target: Any) -> Any:
    """target[j] = Σ_i source[i] · weight(i → j), in the semiring."""
    return {Dense: _step_dense, Sparse: _step_sparse, Varying: _step_varying}[arcs.instance_class]


def _into_dense(arcs: Dense, states: Vector, out: np.ndarray) -> None:
    weights = arcs.weights
    if len(weights) == 2:  # the walk back waits on this, and a choice is quicker than a gather
        store(where(states > 0.0, weights[1, 0], weights[0, 0]), out, 0)
        store(where(states > 0.0, weights[1, 1], weights[0, 1]), out, 1)
        return
    for i in range(len(weights) % 2, len(weights), 2):
        first, second = gather_pair(weights, states, i)
        store(first, out, i)
        store(second, out, i + 1)
    if len(weights) % 2:
        store(gather(weights, states, 0), out, 0)


@inline
def _scatter_arcs(arcs: Sparse, j: int, lane: int, out: np.ndarray) -> None:
    for n in range(arcs.offsets[j], arcs.offsets[j + 1]):
        out[arcs.sources[n], lane] = arcs.weights[n]


def _into_sparse(arcs: Sparse, states: Vector, out: np.ndarray) -> None:
    n_states = len(arcs.offsets) - 1
    for i in range(n_states):
        store(-np.inf, out, i)
    store(states, out, n_states)
    for lane in range(LANES):
        _scatter_arcs(arcs, int(out[n_states, lane]), lane, out)


def _into_varying(arcs: Varying, states: Vector, out: np.ndarray) -> None:
    n_states = arcs.weights.shape[1]
    for i in range(n_states):
        weight = load(arcs.weights, arcs.gap, i, 0)
        for j in range(1, n_states):
            weight = where(states == j, load(arcs.weights, arcs.gap, i, j), weight)
        store(weight, out, i)


@by_type
def log_weights_into(arcs: Any, states: Any, out: Any) -> Any:
    """out[i] = log weight(i → states[lane]). `out` has one spare row."""
    return {Dense: _into_dense, Sparse: _into_sparse, Varying: _into_varying}[arcs.instance_class]
