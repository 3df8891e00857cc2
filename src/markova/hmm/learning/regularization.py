"""From the maximum-likelihood estimate to a model in which no event is impossible merely because it was not seen."""

from dataclasses import replace

import numpy as np

from markova.chain.regularization import PSEUDOCOUNT
from markova.engine.driven import Driven
from markova.engine.inference import Expectations
from markova.engine.transitions import Transitions
from markova.hmm.emissions.base import Domain
from markova.hmm.learning.em import Estimate
from markova.hmm.rules import Rules

START_PSEUDOCOUNT = 1.0
"""A sequence is a single observation of the start distribution, so that prior takes the full weight of one."""
EXIT_PSEUDOCOUNT = 0.5
"""Jeffreys' prior for leaving a state that was never left. With less, it would take the stationary distribution."""


def regularize_estimate(estimate: Estimate, expected: Expectations, initial: Estimate, rules: Rules) -> Estimate:
    """Apply the probability floor to all that is neither fixed nor a structural zero of `initial`."""
    rules = replace(rules, fixed=_find_constant_entries(initial, rules))
    chain = estimate.chain
    start = rules.floor_distributions("start", chain.start, expected.firsts.sum(), START_PSEUDOCOUNT)
    rows = _TransitionRows(chain, expected, rules)
    if not chain.is_array:
        chain = _floor_sparse_transitions(chain, start, rows, initial.chain)
    elif isinstance(chain, Driven):
        chain = _floor_logit_transitions(chain, start, rows, expected.moves)
    else:
        chain = Transitions.from_table(start, rows.floor_table(chain.table, rules.fixed["transitions"]))
    return Estimate(chain, estimate.emissions.regularize(expected.emitted, rules))


def _find_constant_entries(initial: Estimate, rules: Rules) -> dict[str, np.ndarray]:
    """Return masks of the fixed values and the structural zeros, by parameter name."""
    chain, emissions = initial
    masks = {}
    for name, values in emissions.parameters.items():
        is_certain = (values == 1) & (emissions.domains[name] is Domain.CHANCE)
        masks[name] = (values == 0) | is_certain
    masks["start"] = chain.start == 0
    if chain.is_array:
        masks["transitions"] = chain.table == 0
    return {**rules.fixed, **{name: mask | rules.fixed.get(name, False) for name, mask in masks.items()}}


class _TransitionRows:
    """The expected counts behind each row of the transitions."""

    def __init__(self, chain: Transitions, expected: Expectations, rules: Rules) -> None:
        self.rules = rules
        if chain.is_array:
            transition_counts = expected.moves.sum(1)
        else:
            transition_counts = np.bincount(chain.entries[0], expected.moves, chain.n_states)
        self.total_counts = transition_counts if chain.end is None else transition_counts + expected.lasts
        exit_counts = self.total_counts * (1 - chain.matrix.diagonal())
        is_visited = transition_counts + expected.lasts > 0.5
        self.is_never_left = is_visited & (exit_counts < EXIT_PSEUDOCOUNT)

    def floor_table(
        self, table: np.ndarray, is_constant: np.ndarray, states: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """Apply the floor to `table`, which holds a row of probabilities for each of `states`."""
        target_counts = np.maximum((~is_constant).sum(1) - 1, 1)
        exit_pseudocounts = self.is_never_left[states] * EXIT_PSEUDOCOUNT / target_counts
        pseudocounts = np.maximum(exit_pseudocounts, PSEUDOCOUNT)[:, None]
        rules = replace(self.rules, fixed={"transitions": is_constant})
        return rules.floor_distributions("transitions", table, self.total_counts[states], pseudocounts)


def _floor_sparse_transitions(
    chain: Transitions, start: np.ndarray, rows: _TransitionRows, initial: Transitions
) -> Transitions:
    """Floor the stored entries. States with the same number of them are processed as one dense table."""
    if "transitions" in rows.rules.fixed:
        return Transitions(start, chain.matrix, chain.end)
    matrix = chain.matrix.copy()
    end = np.zeros(chain.n_states) if chain.end is None else chain.end.copy()
    initial_end = np.zeros(chain.n_states) if initial.end is None else initial.end
    degrees = np.diff(matrix.indptr)
    for degree in np.unique(degrees):
        states = np.flatnonzero(degrees == degree)
        entries = matrix.indptr[states, None] + np.arange(degree)
        is_zero = np.c_[initial.matrix.data[entries], initial_end[states]] == 0
        table = rows.floor_table(np.c_[matrix.data[entries], end[states]], is_zero, states)
        matrix.data[entries] = table[:, :-1]
        end[states] = table[:, -1]
    return Transitions(start, matrix, None if chain.end is None else end)


def _floor_logit_transitions(chain: Driven, start: np.ndarray, rows: _TransitionRows, counts: np.ndarray) -> Driven:
    """Floor the unseen transitions, whose slopes are arbitrary, and give them those of the row's likeliest one.

    A transition that was seen keeps its value, however small that is at the covariates' centres.
    """
    states = np.arange(chain.n_states)
    likeliest_targets = chain.matrix.argmax(1)
    is_seen = counts >= PSEUDOCOUNT
    is_seen[states, likeliest_targets] = False  # it pays for the floor
    matrix = rows.floor_table(chain.matrix, is_seen | rows.rules.fixed["transitions"])
    is_raised = matrix > chain.matrix
    slopes = np.where(is_raised[..., None], chain.slopes[states, likeliest_targets, None], chain.slopes)
    return Driven(start, matrix, slopes - slopes[states, states, None])
