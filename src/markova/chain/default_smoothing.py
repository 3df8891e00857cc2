"""The model that `fit` returns for `smoothing=None`: maximum likelihood, regularized so that new data is possible.

A state with no observed transition continues by the frequencies of the symbols. A closed class that is not absorbing
gets one such transition as a pseudo-observation, so that its stationary probability stays near its frequency. Then
unseen transitions are raised to the floor of `regularization.py`, except those that leave an absorbing class.
"""

from itertools import product
from typing import Any, NamedTuple

import numpy as np

from markova.chain.absorbing_classes import AbsorbingClasses
from markova.chain.building import MOST_DENSE, summed
from markova.chain.count_graph import CountGraph
from markova.chain.implicit_floor import ImplicitFloor, compute_floors_and_scales
from markova.chain.model import MarkovChain
from markova.chain.regularization import floor_distributions
from markova.data.checks import Names, listing

START_PSEUDOCOUNT = 1.0
BLOCK_SIZE = 2**15  # entries that are floored in one call, so that its temporary arrays stay in the cache


class ChainStatistics(NamedTuple):
    """What the sequences show about the K states of the maximum-likelihood model, and about the S symbols."""

    model: MarkovChain
    counts: Any  # (K, K)
    graph: CountGraph  # of `counts`
    sequence_count: int
    symbols: Names
    visit_counts: np.ndarray  # (S,)
    absorbing: AbsorbingClasses
    unleft: str | None


def floor_start(start: np.ndarray, sequence_count: int) -> np.ndarray:
    floor, scale = compute_floors_and_scales(
        np.asarray(sequence_count), len(start), np.count_nonzero(start), START_PSEUDOCOUNT
    )
    return floor + np.maximum(start - floor, 0.0) * scale


def floor_irreducible_chain(model: MarkovChain, counts: np.ndarray, sequence_count: int) -> MarkovChain:
    """Return the default model of a dense chain of order 1 with one communicating class, which needs only the floor."""
    transitions = model.transitions
    if np.count_nonzero(counts) < counts.size:
        floors, scales = compute_floors_and_scales(counts.sum(1), len(counts), np.count_nonzero(counts, axis=1))
        transitions = transitions * scales[:, None]
        transitions += (floors * (1 - scales))[:, None]
        np.maximum(transitions, floors[:, None], out=transitions)
    return MarkovChain.trusting(transitions, model.states, floor_start(model.law(), sequence_count), 1)


def regularize_chain(statistics: ChainStatistics) -> tuple[MarkovChain, Any, list[str]]:
    """Return the default model, the counts in the order of its states, and notes on what was assumed."""
    model, symbols = statistics.model, statistics.symbols
    code_map = {symbol: code for code, symbol in enumerate(symbols)}
    contexts: Any = model.states
    context_codes = (
        np.arange(len(symbols))[:, None]
        if model.order == 1
        else np.fromiter((code_map[symbol] for context in contexts for symbol in context), np.intp)
    ).reshape(-1, model.order)
    is_absorbing = statistics.absorbing.labels[context_codes[:, -1]] >= 0
    exit_probabilities, restart_state = _compute_exit_probabilities(statistics, is_absorbing)
    is_dense = len(symbols) ** model.order <= MOST_DENSE
    if is_dense:
        regularized, counts = _regularize_dense(statistics, context_codes, exit_probabilities)
    else:
        regularized = _regularize_sparse(statistics, is_absorbing, exit_probabilities, restart_state)
        counts = statistics.counts
    return regularized, counts, _format_notes(statistics, is_absorbing, is_dense)


def _compute_exit_probabilities(statistics: ChainStatistics, is_absorbing: np.ndarray) -> tuple[np.ndarray, int]:
    """Return (K,) the weight of the pseudo-observation in each row, and the main state of the largest class."""
    graph, labels, total_counts = statistics.graph, statistics.graph.labels, statistics.graph.total_counts
    class_totals = np.bincount(labels, total_counts)[labels]
    main_state = int(np.lexsort((total_counts, statistics.model.law(), class_totals, ~is_absorbing))[-1])
    needs_exit = (graph.is_closed & (graph.entry_counts > 0))[labels] & (labels != labels[main_state]) & ~is_absorbing
    needs_exit &= graph.successor_counts < len(statistics.symbols)
    return np.where(total_counts == 0, 1.0, needs_exit / (class_totals + 1)), main_state


def _regularize_dense(
    statistics: ChainStatistics, context_codes: np.ndarray, exit_probabilities: np.ndarray
) -> tuple[MarkovChain, np.ndarray]:
    """Return a model over all S^order contexts, seen or not, and its counts."""
    model, symbol_count, labels = statistics.model, len(statistics.symbols), statistics.absorbing.labels
    state_count = symbol_count**model.order
    seen_states = context_codes @ symbol_count ** np.arange(model.order)[::-1]
    states, counts, graph = model.states, statistics.counts, statistics.graph
    cells = seen_states[graph.sources] * state_count + seen_states[graph.targets]
    if model.order > 1:
        states, counts = tuple(product(statistics.symbols, repeat=model.order)), np.zeros((state_count,) * 2, np.intp)
        counts.put(cells, graph.arc_counts.astype(np.intp))
    start, exits, total_counts = np.zeros(state_count), np.ones(state_count), np.zeros(state_count)
    start[seen_states], exits[seen_states] = model.start, exit_probabilities
    total_counts[seen_states], frequencies = graph.total_counts, statistics.visit_counts / statistics.visit_counts.sum()
    indices, transitions = np.arange(state_count), np.zeros((state_count, state_count))
    last_codes, suffixes = indices % symbol_count, indices % (state_count // symbol_count)
    shape = state_count, -1, symbol_count  # context c is followed by the S contexts at [c, suffixes[c]]
    floors, scales = compute_floors_and_scales(graph.total_counts, symbol_count, graph.successor_counts)
    transitions.reshape(shape)[seen_states, suffixes[seen_states]] = floors[:, None]
    divisors, intercepts = np.maximum(graph.total_counts, 1) / scales, floors * (1 - scales)
    transitions.put(cells, graph.arc_counts / divisors[graph.sources] + intercepts[graph.sources])

    # Rows with a pseudo-observation or with structural zeros are not ratios of counts over all symbols.
    remaining_rows, block_rows = np.flatnonzero((exits > 0) | (labels[last_codes] >= 0)), BLOCK_SIZE // symbol_count
    for first in range(0, len(remaining_rows), block_rows):
        rows = remaining_rows[first : first + block_rows]
        row_labels, row_exits = labels[last_codes[rows], None], exits[rows, None]
        is_free = (row_labels < 0) | (row_labels == labels)
        estimates = counts.reshape(shape)[rows, suffixes[rows]] / np.maximum(total_counts[rows, None], 1)
        fallback = np.where(row_labels < 0, frequencies, is_free / is_free.sum(1, keepdims=True))
        estimates = (1 - row_exits) * estimates + row_exits * fallback
        transitions.reshape(shape)[rows, suffixes[rows]] = floor_distributions(estimates, total_counts[rows], is_free)

    # A context that ends in a terminal symbol is absorbing at once, as with smoothing=0, and not after more repeats.
    is_terminal = (labels >= 0) & (np.bincount(last_codes, total_counts) == 0)
    is_self_loop, unleft_states = is_terminal[last_codes], seen_states[total_counts[seen_states] == 0]
    if statistics.unleft == "stay":
        is_self_loop[unleft_states] = True
    elif statistics.unleft == "restart":
        rows = unleft_states[labels[last_codes[unleft_states]] < 0]
        is_free = (transitions[rows] > 0) | (start > 0)
        transitions[rows] = floor_distributions(np.tile(start, (len(rows), 1)), total_counts[rows], is_free)
    transitions[is_self_loop] = 0.0
    transitions[is_self_loop, is_self_loop] = 1.0
    return _create_model(statistics, transitions, states, start), counts


def _regularize_sparse(
    statistics: ChainStatistics, is_absorbing: np.ndarray, exit_probabilities: np.ndarray, restart_state: int
) -> MarkovChain:
    """Return a model over the seen contexts with an implicit floor. Each exit is one arc, to `restart_state`."""
    from scipy.sparse import diags_array

    model, total_counts = statistics.model, statistics.graph.total_counts.copy()
    is_explicit = (
        (total_counts == 0) & ~is_absorbing & (statistics.unleft is not None)
    )  # as the maximum-likelihood model has it
    exits = np.where(is_explicit, 0.0, exit_probabilities)
    rows = np.flatnonzero(exits)
    exit_arcs = summed(rows, np.where(is_absorbing[rows], rows, restart_state), exits[rows], model.n_states)
    transitions = diags_array(1 - exits) @ model.transitions + exit_arcs
    if statistics.unleft == "stay" or model.order == 1:
        total_counts[is_explicit] = np.inf if statistics.unleft == "stay" else 1.0
    frequencies = statistics.visit_counts / statistics.visit_counts.sum()
    fallback = floor_distributions(frequencies, np.array(0), np.ones(len(frequencies), bool))
    floor = ImplicitFloor(statistics.symbols, fallback, statistics.absorbing.labels, total_counts)
    return _create_model(statistics, transitions, model.states, model.law(), floor)


def _create_model(
    statistics: ChainStatistics, transitions: Any, states: Names, start: np.ndarray, floor: ImplicitFloor | None = None
) -> MarkovChain:
    labels, is_rejected = statistics.absorbing
    start = floor_start(start, statistics.sequence_count)
    is_absorption_removed = bool(is_rejected.any() and labels.max() < 0)
    model = MarkovChain.trusting(transitions, states, start, statistics.model.order)
    return model.with_regularization(floor, is_absorption_removed)


def _format_notes(statistics: ChainStatistics, is_absorbing: np.ndarray, is_dense: bool) -> list[str]:
    def format_names(names: Names, mask: np.ndarray) -> str:
        return listing(names[index] for index in np.flatnonzero(mask).tolist())

    (labels, is_rejected), symbols, notes = statistics.absorbing, statistics.symbols, []
    if labels.max() >= 0:
        notes.append(
            f"No transition out of {format_names(symbols, labels >= 0)} was seen, so it is taken as absorbing."
        )
    if is_rejected.any():
        notes.append(
            f"No transition out of {format_names(symbols, is_rejected)} was seen, but the evidence is insufficient "
            "to take it as absorbing. If it is, fit with unleft='stay' or smoothing=0."
        )
    is_unleft = (statistics.graph.total_counts == 0) & ~is_absorbing
    if statistics.model.order == 1:
        is_unleft &= ~is_rejected
    if is_unleft.any():
        default = "to continue by the frequencies of the symbols" if is_dense else "to continue at a frequent state"
        outcome = {"stay": "as absorbing", "restart": "to start the sequence again", None: default}[statistics.unleft]
        names = format_names(statistics.model.states, is_unleft)
        notes.append(f"No transition out of {names} was seen, so it is taken {outcome}.")
    if not is_dense:
        notes.append(
            f"The chain has over {MOST_DENSE:,} possible states, so unseen transitions stay 0 in its matrix, "
            "and get their minimum probability only when a path is scored."
        )
    return notes
