"""Which closed classes of the observed transitions are absorbing, and which only lack an exit by chance.

The null hypothesis is that a closed class is an ordinary state, with the rates of exits and of sequence ends that the
other states have. It is rejected if the class ends too many sequences, or is not left for too many rows.
"""

from math import lgamma, log, log1p
from typing import NamedTuple

import numpy as np

from markova.chain.count_graph import CountGraph

SIGNIFICANCE_LEVEL = 0.01  # after a Bonferroni correction for the number of states
MIN_ENTRY_COUNT = 3  # sequences that enter a class; the last rows of one or two are never sufficient evidence


class AbsorbingClasses(NamedTuple):
    labels: np.ndarray
    """(S,) a number that the symbols of one absorbing class share, or -1 for a symbol in none."""
    is_rejected: np.ndarray
    """(S,) whether a symbol is in a closed class that was entered, but is not taken as absorbing."""


def find_absorbing_classes(graph: CountGraph, visit_counts: np.ndarray, unleft: str | None) -> AbsorbingClasses:
    """Test each closed class of the `graph` of successive symbols, which were seen `visit_counts` (S,) times."""
    labels, is_closed, entry_counts = graph.labels, graph.is_closed, graph.entry_counts
    if len(is_closed) == 1:
        return AbsorbingClasses(np.full(len(labels), -1), np.zeros(len(labels), bool))
    transition_counts = np.bincount(labels, graph.total_counts)
    is_singleton = is_closed & (np.bincount(labels) == 1)
    is_candidate = is_closed & (entry_counts > 0)
    if unleft == "restart":
        is_candidate &= transition_counts > 0
    end_counts = np.bincount(labels, visit_counts) - transition_counts
    is_ordinary = ~is_singleton[labels]
    ordinary_total = graph.total_counts[is_ordinary].sum()
    ordinary_visits = visit_counts[is_ordinary].sum()
    # Both rates follow Laplace's rule, which keeps them strictly between 0 and 1.
    end_rate = (ordinary_visits - ordinary_total + 1) / (ordinary_visits + 2)
    exit_rate = (graph.arc_counts[graph.sources != graph.targets].sum() + 1) / (ordinary_total + 2)

    def is_significant(classes: np.ndarray) -> bool:
        end_count, stay_count = end_counts[classes].sum(), transition_counts[classes].sum()
        log_p_ends = _bound_log_binomial_tail(end_count, stay_count, end_rate)
        log_p_value = min(log_p_ends, stay_count * log1p(-exit_rate))
        is_entered_often = entry_counts[classes].sum() >= max(MIN_ENTRY_COUNT, len(classes) + 1)
        return is_entered_often and (
            log_p_value + _compute_log_binomial(len(labels), len(classes)) <= log(SIGNIFICANCE_LEVEL)
        )

    is_absorbing = np.zeros(len(is_closed), bool)
    for label in np.flatnonzero(is_candidate & (entry_counts >= MIN_ENTRY_COUNT)):
        is_absorbing[label] = is_significant(np.array([label]))
    # If every sequence ends in a state that is never left, those states are tested as one, so a rare outcome is kept.
    terminals = np.flatnonzero(is_candidate & is_singleton)
    if not end_counts[~is_singleton].any() and is_significant(terminals):
        is_absorbing[terminals] = True
    if unleft == "stay":
        is_absorbing |= is_singleton
    if np.count_nonzero(is_absorbing) == 1:  # a sole class of several states is the recurrent part of an ordinary chain
        is_absorbing &= is_singleton
    return AbsorbingClasses(np.where(is_absorbing[labels], labels, -1), (is_candidate & ~is_absorbing)[labels])


def _bound_log_binomial_tail(success_count: float, failure_count: float, rate: float) -> float:
    """Return Chernoff's bound on log P(at least `success_count` successes), which is exact with no failures."""
    trial_count = success_count + failure_count
    if success_count <= rate * trial_count:
        return 0.0
    outcomes = (success_count, rate), (failure_count, 1 - rate)
    return sum(count * log(probability * trial_count / count) for count, probability in outcomes if count)


def _compute_log_binomial(n: float, k: float) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)
