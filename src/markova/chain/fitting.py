"""A chain from observed sequences, by counting."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from math import log
from numbers import Real
from typing import Any

import numpy as np

from markova.chain.absorbing_classes import find_absorbing_classes
from markova.chain.building import summed
from markova.chain.count_graph import build_count_graph
from markova.chain.default_smoothing import ChainStatistics, floor_irreducible_chain, regularize_chain
from markova.chain.model import MarkovChain
from markova.chain.prefix_terms import NO_PREFIX_TERMS, PrefixTerms, compute_prefix_terms
from markova.chain.structure import class_numbers
from markova.data import checks
from markova.data.checks import Names
from markova.data.observations import Observations, columns_of, observe
from markova.data.symbols import code_book, coded, recoded
from markova.errors import InputError, RowError

MOST_ORDER = 64
MOST_SMOOTHED = 5 * 10**7  # moves, each of which smoothing makes possible


@dataclass(frozen=True, eq=False)
class ChainFit:
    model: MarkovChain
    counts: Any
    """(K, K) how often each move was seen. It is sparse when the model's transitions are."""
    symbols: Names
    """What was observed. At order 1 these are the model's states."""
    smoothing: float | None
    notes: tuple[str, ...]
    """Sentences about what was left out or assumed."""
    prefix: PrefixTerms = NO_PREFIX_TERMS
    """The terms that `aic` and `bic` add for the symbols before a sequence's first full context."""
    maximum_likelihood_fit: ChainFit | None = field(default=None, repr=False)
    """If `smoothing` is None, the result for `smoothing=0`."""

    @cached_property
    def n_observations(self) -> int:
        """The moves that were counted."""
        return int(self.counts.sum())

    @cached_property
    def standard_errors(self) -> Any:
        """(K, K) √(p(1 - p) / n), where n moves left the row's state. NaN where n is 0."""
        chances, totals = self.model.transitions, self.counts.sum(1).astype(np.float64)
        totals[totals == 0] = np.nan
        if isinstance(chances, np.ndarray):
            return np.sqrt(chances * (1 - chances) / totals[:, None])
        errors = chances.copy()
        errors.data = np.sqrt(chances.data * (1 - chances.data) / np.repeat(totals, np.diff(chances.indptr)))
        return errors

    @cached_property
    def log_likelihood(self) -> float:
        """log P(the counted moves | the states that they leave). If `smoothing` is None, it is the maximum."""
        if self.maximum_likelihood_fit is not None:
            return self.maximum_likelihood_fit.log_likelihood
        seen = self.counts.nonzero()
        return float(self.counts[seen] @ np.log(self.model.transitions[seen]))

    @property
    def n_parameters(self) -> int:
        return len(self.symbols) ** self.model.order * (len(self.symbols) - 1)

    @property
    def aic(self) -> float:
        return self._compute_information_criterion(2.0)

    @property
    def bic(self) -> float:
        return self._compute_information_criterion(log(self.n_observations + self.prefix.observation_count))

    def _compute_information_criterion(self, penalty: float) -> float:
        """With the prefix terms, every order covers the same rows: those that follow a non-missing row."""
        parameter_count = self.n_parameters + self.prefix.parameter_count
        return penalty * parameter_count - 2 * (self.log_likelihood + self.prefix.log_likelihood)


def fit(
    x: Any,
    lengths: Any = None,
    *,
    by: str | None = None,
    columns: Sequence[str] | None = None,
    states: Sequence[Hashable] | None = None,
    order: int = 1,
    smoothing: float | None = None,
    unleft: str | None = None,
) -> ChainFit:
    """Estimate a chain. No move is counted across a missing value, or from one sequence to the next.

    Args:
        x: states, as an array, a list, a string or a data frame. Many sequences are told apart by `lengths` or `by`.
        columns: the frame's column of states, if it has others.
        states: all possible states, in order; by default those seen, sorted.
        order: how many past symbols the next depends on.
        smoothing: added to the count of every possible move; 1 is Laplace's rule, and 0 is maximum likelihood. With
            None, the maximum-likelihood probabilities of unseen transitions and starts are raised to a small floor.
        unleft: what a state does that was never seen to be left: "stay", or "restart" as a sequence does. By default
            it is absorbing only if it absorbs significantly many sequences. With `smoothing=0`, it stays if there are
            several sequences, and restarts if there is one.
    """
    if checks.whole_number("order", order, 1) > MOST_ORDER:
        raise InputError(f"order: got {order}; give at most {MOST_ORDER}")
    if smoothing is not None and not (isinstance(smoothing, float | Real) and 0 <= float(smoothing) < 1e100):
        raise InputError(f"smoothing: got {checks.brief(smoothing)}; give a number from 0 up, or None")
    if unleft not in (None, "stay", "restart"):
        raise InputError(f"unleft: got {checks.brief(unleft)}; give 'stay' or 'restart'")
    observed = observe(x, lengths, by, columns)
    column, *others = columns_of(observed.data)
    if others:
        raise InputError(f"x: has {len(others) + 1} columns; give one column of states, or name it with --columns")
    symbols, codes = coded(column) if states is None else _coded_as(observed, checks.distinct_names("states", states))
    if len(symbols) > max(len(column) / 2, 5) and states is None and float in set(map(type, symbols)):
        raise InputError(f"x: holds {len(symbols)} different measurements, not states; bin them, or fit a hidden model")

    pseudocount = float(smoothing or 0)
    names, visits = (symbols, codes) if order == 1 else _histories(codes, observed.offsets, symbols, order, pseudocount)
    sources, targets, firsts = _moves(visits, observed.offsets)
    if not len(sources):
        raise InputError(f"x: has no move to count; give a sequence with {order + 1} states in a row")
    counts = weights = summed(sources, targets, None, len(names))
    start = np.bincount(firsts, minlength=len(names)) / len(firsts)
    input_notes = tuple(observed.series.notes if observed.series else ())
    notes = list(input_notes)
    if smoothing:
        _check_smoothed(len(symbols), order)
        moves = np.arange(len(names) * len(symbols))  # move m leaves history m // S for history m % S^order
        weights = counts + summed(moves // len(symbols), moves % len(names), None, len(names)) * pseudocount
    totals = weights.sum(1)
    if np.count_nonzero(totals) < len(names):
        stuck = np.flatnonzero(totals == 0)
        stays = unleft == "stay" if unleft else len(observed.offsets) > 2
        weights = weights + _ways_on(stuck, None if stays else start, len(names))
        totals[stuck] = 1
        fate = "as absorbing" if stays else "to start the sequence again"
        notes.append(f"No move out of {checks.listing(names[k] for k in stuck)} was seen, so it is taken {fate}.")
    model = MarkovChain.trusting(weights / totals[:, None], names, start, order)
    prefix = compute_prefix_terms(codes, observed.offsets, len(symbols), order, pseudocount)
    result = ChainFit(model, counts, symbols, smoothing or 0.0, tuple(notes), prefix)
    if smoothing is not None:
        return result

    if order == 1 and isinstance(counts, np.ndarray) and not class_numbers(counts.astype(np.float64)).any():
        model, notes = floor_irreducible_chain(model, counts, len(firsts)), []
    else:
        graph = symbol_graph = build_count_graph(counts)
        known_codes = codes if codes.min() >= 0 else codes[codes >= 0]
        if order > 1 or len(known_codes) < len(codes):  # missing rows are skipped here, since they may hide an exit
            known_offsets = np.unique(np.flatnonzero(codes >= 0).searchsorted(observed.offsets))
            symbol_graph = build_count_graph(summed(*_moves(known_codes, known_offsets)[:2], None, len(symbols)))
        visit_counts = np.bincount(known_codes, minlength=len(symbols))
        absorbing = find_absorbing_classes(symbol_graph, visit_counts, unleft)
        statistics = ChainStatistics(model, counts, graph, len(firsts), symbols, visit_counts, absorbing, unleft)
        model, counts, notes = regularize_chain(statistics)
    return ChainFit(model, counts, symbols, None, (*input_notes, *notes), prefix, maximum_likelihood_fit=result)


def _coded_as(observed: Observations, states: Names) -> tuple[Names, np.ndarray]:
    try:
        return states, recoded(columns_of(observed.data)[0], code_book(states), states, "states")
    except RowError as error:
        raise observed.located(error) from None


def _moves(visits: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The two ends of each move within a sequence, and each sequence's first known state."""
    if len(offsets) == 2 and visits.min() >= 0:
        return visits[:-1], visits[1:], visits[:1]
    is_known = visits >= 0
    is_move, known = is_known[:-1] & is_known[1:], np.flatnonzero(is_known)
    is_move[offsets[1:-1] - 1] = False
    bounds = known.searchsorted(offsets)
    return visits[:-1][is_move], visits[1:][is_move], visits[known[bounds[:-1][np.diff(bounds) > 0]]]


def _histories(
    codes: np.ndarray, offsets: np.ndarray, symbols: Names, order: int, smoothing: float
) -> tuple[Names, np.ndarray]:
    """Runs of `order` symbols, all of them if smoothed and else those seen; and the one that ends at each row."""
    rows = np.arange(len(codes))
    run_starts = np.where(codes < 0, rows + 1, 0)
    run_starts[offsets[:-1]] = np.maximum(run_starts[offsets[:-1]], offsets[:-1])
    ends = np.flatnonzero(rows - np.maximum.accumulate(run_starts) >= order - 1)
    if smoothing:
        _check_smoothed(len(symbols), order)
    keys, visits = np.zeros(len(ends), np.int64), np.full(len(codes), -1)
    for lag in reversed(range(order)):
        if keys.max(initial=0) > 2**62 // len(symbols):
            keys = np.unique(keys, return_inverse=True)[1]
        keys = keys * len(symbols) + codes[ends - lag]
    if smoothing:
        visits[ends] = keys
        return tuple(product(symbols, repeat=order)), visits
    _, examples, visits[ends] = np.unique(keys, return_index=True, return_inverse=True)
    windows = codes[ends[examples, None] + np.arange(1 - order, 1)].tolist()
    return tuple(tuple(map(symbols.__getitem__, window)) for window in windows), visits


def _check_smoothed(n_symbols: int, order: int) -> None:
    if n_symbols ** (order + 1) > MOST_SMOOTHED:
        raise InputError(
            f"smoothing: {n_symbols:,} symbols at order {order} have over {MOST_SMOOTHED:,} possible moves; "
            "lower the order, or leave smoothing out"
        )


def _ways_on(stuck: np.ndarray, start: np.ndarray | None, n_states: int) -> Any:
    """Rows for the `stuck` states: a loop, or else `start`."""
    if start is None:
        return summed(stuck, stuck, None, n_states)
    firsts = np.flatnonzero(start)
    targets = np.tile(firsts, len(stuck))
    return summed(stuck.repeat(len(firsts)), targets, start[targets], n_states)
