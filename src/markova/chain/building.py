"""Chains from other things than a matrix of probabilities: edges, counts and a model that ends."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from markova.chain.model import MarkovChain
from markova.chain.probabilities import arcs_matrix, checked_matrix, with_typed_numbers
from markova.data.checks import Names, brief, distinct_names, finite_array, refuse
from markova.errors import InputError

MOST_DENSE = 2048  # states, up to which a chain made of arcs is held as an array


def from_edges(edges: Iterable[Any], *, counts: bool = False) -> MarkovChain:
    """A chain from (source, target, probability) triples, or a data frame with those three columns.

    With `counts`, the numbers are weights, and each state's are divided by their sum. States come in order of first
    appearance, and one that no edge leaves is absorbing.
    """
    try:
        frame: Any = edges if hasattr(edges, "columns") else None
        columns = zip(*edges, strict=True) if frame is None else (frame[name].to_list() for name in frame.columns)
        sources, targets, weights = columns
        states = distinct_names("states", dict.fromkeys([*sources, *targets]))
    except TypeError, ValueError:
        raise InputError(f"edges: got {brief(edges)}; give (source, target, probability) triples") from None
    places = {state: k for k, state in enumerate(states)}
    numbers = finite_array("edges", with_typed_numbers("edges", weights), [1], "one for each edge")
    refuse("edges", numbers, numbers < 0, "a number from 0 up")
    ends = (np.fromiter(map(places.__getitem__, names), np.int64, len(names)) for names in (sources, targets))
    return from_arcs(next(ends), next(ends), numbers, states, counts)


def from_arcs(
    sources: np.ndarray, targets: np.ndarray, weights: np.ndarray, states: Names, counts: bool
) -> MarkovChain:
    """The same for arrays of places in `states`."""
    unleft = np.flatnonzero(np.bincount(sources, minlength=len(states)) == 0)
    matrix = summed(np.r_[sources, unleft], np.r_[targets, unleft], np.r_[weights, np.ones(len(unleft))], len(states))
    return from_matrix(matrix, states, counts)


def from_matrix(matrix: Any, states: Names, counts: bool) -> MarkovChain:
    if counts:
        matrix = checked_matrix(matrix, states)
        sums = matrix.sum(1)
        refuse("counts", sums, sums <= 0, "a row with some count above 0", states)
        matrix = matrix / sums[:, None]
    return MarkovChain(matrix, states)


def summed(sources: np.ndarray, targets: np.ndarray, weights: np.ndarray | None, n_states: int) -> Any:
    """The total weight, or without weights the number, of the arcs between each pair of states."""
    if n_states > MOST_DENSE:
        return arcs_matrix(
            "arcs", sources, targets, np.ones(len(sources), int) if weights is None else weights, n_states
        )
    cells = np.multiply(sources, n_states, dtype=np.intp)
    cells += targets
    return np.bincount(cells, weights, n_states**2).reshape(n_states, n_states)


def with_end(start: np.ndarray, matrix: Any, end: np.ndarray | None, states: Names) -> MarkovChain:
    if end is None:
        return MarkovChain(matrix, states, start=start)
    n, (sources, targets), name = len(states), matrix.nonzero(), "end"
    while name in states:
        name += "_"
    weights = np.r_[matrix[sources, targets], end, 1.0]
    whole = summed(np.r_[sources, 0 : n + 1], np.r_[targets, np.full(n + 1, n)], weights, n + 1)
    return MarkovChain(whole, (*states, name), start=np.r_[start, 0.0])
