"""Baum-Welch for an HMM in a cascade: the arcs of its automaton are products of the HMM's probabilities."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from markova.engine.transitions import logarithm
from markova.fst.arc_hmm import ArcHMM, create_arc_hmm
from markova.fst.machine import Fst
from markova.fst.sums import log_sums
from markova.hmm.model import HMM


@dataclass(eq=False)
class HMMParameters:
    machine: Fst
    initial_parameters: np.ndarray
    distributions: np.ndarray
    """(P,) the index of the distribution that each parameter belongs to."""
    factors: np.ndarray
    """(factors, arcs) the parameters whose product is an arc's weight. Index P stands for the constant 1."""
    model_factory: Callable[[np.ndarray], ArcHMM | HMM]

    def compute_arc_weights(self, parameters: np.ndarray) -> np.ndarray:
        return np.append(parameters, 0.0)[self.factors].sum(0)

    def estimate_counts(self, arc_counts: np.ndarray, smoothing: float) -> np.ndarray:
        counts = np.bincount(self.factors.ravel(), np.tile(arc_counts, len(self.factors)), len(self.distributions) + 1)
        return counts[:-1] + smoothing * (self.initial_parameters > -np.inf)

    def normalize_parameters(self, log_values: np.ndarray, fallback: np.ndarray | None = None) -> np.ndarray:
        log_totals = log_sums(self.distributions, log_values, int(self.distributions.max()) + 1)[self.distributions]
        is_empty = log_totals == -np.inf
        normalized = log_values - np.where(is_empty, 0.0, log_totals)
        return normalized if fallback is None else np.where(is_empty, fallback, normalized)

    def create_model(self, parameters: np.ndarray) -> ArcHMM | HMM:
        return self.model_factory(parameters)


def parameterize_hmm(model: ArcHMM | HMM) -> HMMParameters:
    return _parameterize_arc_hmm(model) if isinstance(model, ArcHMM) else _parameterize_state_hmm(model)


def _parameterize_arc_hmm(model: ArcHMM) -> HMMParameters:
    """The parameters are P(target, symbol | source) for each arc, then the start and end probabilities above 0."""
    moves, starts = model.moves, np.flatnonzero(model.start)
    finals = np.flatnonzero((moves.graph.stops > -np.inf) & model.has_end)
    bounds = np.cumsum([moves.n_arcs, len(starts), len(finals)])
    arc_indices, start_indices, end_indices, _ = np.split(np.arange(bounds[-1]), bounds)

    def create_moves(arc_values: np.ndarray, end_values: np.ndarray) -> Fst:
        stops = moves.graph.stops.copy()
        stops[finals] = end_values
        return moves.reweighted(arc_values, stops)

    def create_model(parameters: np.ndarray) -> ArcHMM:
        start = np.bincount(starts, np.exp(parameters[start_indices]), moves.n_states)
        return create_arc_hmm(start, create_moves(parameters[arc_indices], parameters[end_indices]), model.has_end)

    # The automaton is built with parameter indices as its weights, which shows where each parameter goes.
    indexed = create_arc_hmm(model.start, create_moves(arc_indices.astype(float), end_indices), model.has_end)
    machine = indexed.expand_moves().entered_by(starts, start_indices)
    machine = machine.with_one_exit() if model.has_end else machine
    initial_parameters = np.r_[moves.graph.weights, np.log(model.start[starts]), moves.graph.stops[finals]]
    distributions = np.r_[moves.sources, np.full(len(starts), moves.n_states), finals]
    factors = machine.graph.weights.astype(np.intp)
    machine = machine.reweighted(initial_parameters[factors])
    return HMMParameters(machine, initial_parameters, distributions, factors[None], create_model)


def _parameterize_state_hmm(model: HMM) -> HMMParameters:
    """The parameters are the entries of a sparse table of transitions, and then the emission probabilities.

    Row K of that table is the start distribution, and column K + 1 the end probabilities, as in the automaton.
    """
    from scipy.sparse import csr_array

    machine, state_count = ArcHMM.from_hmm(model).moves.replaced(start=model.n_states), model.n_states
    emissions: Any = model.emissions
    sources, targets, probabilities = model.chain.entries
    end = np.zeros(state_count) if model.end is None else model.end
    states = np.arange(state_count)
    width = state_count + 2
    keys = np.r_[sources * width + targets, state_count * width + states, states * width + width - 1]
    keys, order = np.unique(keys, return_index=True)
    values = np.r_[np.r_[probabilities, model.start, end][order], emissions.probabilities.ravel()]
    rows, columns = divmod(keys, width)
    symbol_count = len(emissions.symbols)

    machine = machine if model.end is None else machine.with_one_exit()
    arc_targets, columns_by_code = machine.graph.targets.astype(np.intp), np.zeros(len(machine.input_symbols), np.intp)
    columns_by_code[machine.input_symbols.encode(emissions.symbols)] = np.arange(symbol_count)
    emission_indices = len(keys) + arc_targets * symbol_count + columns_by_code[machine.inputs]
    transition_indices = keys.searchsorted(machine.sources.astype(np.intp) * width + arc_targets)
    factors = np.stack([transition_indices, np.where(arc_targets < state_count, emission_indices, len(values))])

    def create_model(parameters: np.ndarray) -> HMM:
        table = csr_array((np.exp(parameters[: len(keys)]), (rows, columns)), shape=(width, width))
        transitions = table[:state_count, :state_count]
        return HMM(
            table[[state_count], :state_count].toarray()[0],
            transitions.toarray() if isinstance(model.transitions, np.ndarray) else transitions,
            emissions.with_parameters(probabilities=np.exp(parameters[len(keys) :]).reshape(state_count, -1)),
            model.states,
            end=None if model.end is None else table[:state_count, [width - 1]].toarray()[:, 0],
            columns=model.columns,
            by=model.by,
        )

    distributions = np.r_[rows, state_count + 1 + states.repeat(symbol_count)]
    return HMMParameters(machine, logarithm(values), distributions, factors, create_model)
