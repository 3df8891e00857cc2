"""The graph of the transitions that were observed, and its communicating classes."""

from typing import Any, NamedTuple

import numpy as np

from markova.chain import structure


class CountGraph(NamedTuple):
    sources: np.ndarray
    targets: np.ndarray
    arc_counts: np.ndarray
    total_counts: np.ndarray  # (K,) transitions from each state
    successor_counts: np.ndarray  # (K,) arcs from each state
    labels: np.ndarray  # (K,) the communicating class of each state
    is_closed: np.ndarray  # (C,)
    entry_counts: np.ndarray  # (C,) transitions into each class from another


def build_count_graph(counts: Any) -> CountGraph:
    """Build the graph of (K, K) `counts`, a NumPy or CSR array."""
    state_count = counts.shape[0]
    if isinstance(counts, np.ndarray):
        cells = np.flatnonzero(counts != 0)
        offsets = cells.searchsorted(np.arange(state_count + 1) * state_count)
        targets, arc_counts = cells % state_count, counts.take(cells)
    else:
        offsets, targets, arc_counts = counts.indptr, counts.indices, counts.data
    successor_counts, arc_counts = np.diff(offsets), arc_counts.astype(np.float64)
    sources = np.arange(state_count).repeat(successor_counts)
    if state_count <= structure.MOST_SQUARED:
        labels = structure.class_numbers(counts.astype(np.float64))
    else:
        from scipy.sparse import csr_array

        labels = structure.class_numbers(csr_array((arc_counts, targets, offsets), shape=counts.shape))
    is_closed, entry_counts = np.ones(labels.max() + 1, bool), np.zeros(1)
    if len(is_closed) > 1:
        is_exit = labels[sources] != labels[targets]
        is_closed[labels[sources[is_exit]]] = False
        entry_counts = np.bincount(labels[targets[is_exit]], arc_counts[is_exit], len(is_closed))
    total_counts = np.bincount(sources, arc_counts, state_count)
    return CountGraph(sources, targets, arc_counts, total_counts, successor_counts, labels, is_closed, entry_counts)
