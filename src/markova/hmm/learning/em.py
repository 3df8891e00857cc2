"""Baum-Welch: expectation-maximisation from one starting point."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from markova.engine import inference
from markova.engine.driven import Driven
from markova.engine.inference import Expectations
from markova.engine.transitions import Transitions
from markova.engine.trellis import Rows
from markova.errors import ImpossibleSequenceError
from markova.hmm.emissions.base import Domain, Emissions
from markova.hmm.learning.log_prior import compute_log_prior
from markova.hmm.learning.logit import maximise_driven
from markova.hmm.learning.stationary import Stationary, maximise_stationary
from markova.hmm.rules import Rules


class Estimate(NamedTuple):
    """A model without names or checks, which would cost more than a step on small data."""

    chain: Transitions
    emissions: Emissions

    def expect(self, rows: Rows) -> Expectations:
        return inference.expect(self.chain, self.emissions, rows)

    def reordered(self, order: np.ndarray) -> Estimate:
        """The same model, with dense transitions, whose state k is this one's `order[k]`."""
        start, matrix, end = self.chain.start, self.chain.matrix, self.chain.end
        chain = Transitions(start[order], matrix[order][:, order], None if end is None else end[order])
        if isinstance(self.chain, Driven):
            chain = Driven(chain.start, chain.matrix, self.chain.slopes[order][:, order])
        return Estimate(chain, self.emissions.take(order).tidied())


def conformed(estimate: Estimate, rows: Rows, rules: Rules) -> Estimate:
    """With the kind of transitions that is being fitted. Covariates begin with no effect."""
    chain = estimate.chain
    if rules.is_stationary:
        return estimate._replace(chain=Stationary(chain.matrix))
    if rows.covariates is not None and not isinstance(chain, Driven):
        slopes = np.zeros((*chain.matrix.shape, rows.covariates.shape[1]))
        return estimate._replace(chain=Driven(chain.start, chain.matrix, slopes))
    return estimate


def maximise(estimate: Estimate, expected: Expectations, rules: Rules) -> Estimate:
    """The M-step."""
    return Estimate(_moves(estimate.chain, expected, rules), estimate.emissions.maximise(expected.emitted, rules))


def _moves(chain: Transitions, expected: Expectations, rules: Rules) -> Transitions:
    if isinstance(chain, Stationary):
        return maximise_stationary(chain, expected, rules)
    start = rules.distributions("start", expected.firsts, chain.start)
    if isinstance(chain, Driven):
        return maximise_driven(chain, start, expected, rules)
    if not chain.is_array:
        return Transitions(start, *_sparse_moves(chain, expected, rules))
    counts = expected.moves if chain.end is None else np.c_[expected.moves, expected.lasts]
    return Transitions.from_table(start, rules.distributions("transitions", counts, chain.table))


def _sparse_moves(chain: Transitions, expected: Expectations, rules: Rules) -> tuple[Any, np.ndarray | None]:
    if "transitions" in rules.fixed:
        return chain.matrix, chain.end
    sources, _, previous = chain.entries
    moves = expected.moves + rules.smoothing * (previous > 0)
    lasts = 0.0 if chain.end is None else expected.lasts + rules.smoothing * (chain.end > 0)
    totals = np.bincount(sources, moves, chain.n_states) + lasts
    matrix = chain.matrix.copy()
    matrix.data = rules.ratio("transitions", moves, totals[sources], previous)
    return matrix, None if chain.end is None else rules.ratio("transitions", np.asarray(lasts), totals, chain.end)


class Climb:
    """EM under way. `history[n]` is the log-likelihood after n steps, and `estimate` goes with its last entry."""

    _collapsed: np.ndarray | None
    prior_gain = 0.0
    """The change in the log-density of the priors in the last step. Convergence is judged on the log-posterior."""

    def __init__(self, estimate: Estimate, rows: Rows, rules: Rules, max_iter: int, tol: float) -> None:
        self.rows, self.rules, self.max_iter, self.tol = rows, rules, max_iter, tol
        self.history: list[float] = []
        self.converged = False
        self.reach, estimate = 4.0, conformed(estimate, rows, rules)
        can_be_bold = rows.covariates is not None or estimate.emissions.can_be_bold
        self._bold_rules = replace(rules, is_bold=True) if can_be_bold and rules.scores_last_step else rules
        self._arrive(estimate, estimate.expect(rows))

    @property
    def finished(self) -> bool:
        return self.converged or len(self.history) > self.max_iter

    @property
    def occupancy(self) -> np.ndarray:
        """(K,) the expected number of rows in each state. Each row is followed by a move or by an end."""
        chain, expected = self.estimate.chain, self.expected
        if chain.is_array:
            return expected.moves.sum(1) + expected.lasts
        return np.bincount(chain.entries[0], expected.moves, chain.n_states) + expected.lasts

    def collapsed(self) -> np.ndarray:
        """(K,) whether each state has shrunk onto a few points."""
        if self._collapsed is None:
            self._collapsed = self.estimate.emissions.collapsed(self.occupancy, self.rules)
        return self._collapsed

    def inflation(self) -> float:
        """How much of the log-likelihood is owed to the narrowness of collapsed states."""
        if not self.collapsed().any():
            return 0.0
        widened = self.estimate.emissions.widened(self.collapsed(), self.rules)
        return self.history[-1] - inference.log_likelihood(self.estimate.chain, widened, self.rows)

    def _arrive(self, estimate: Estimate, expected: Expectations) -> None:
        self.estimate, self.expected, self._collapsed = estimate, expected, None
        self.history.append(self._objective(expected.log_likelihood))

    def _objective(self, log_likelihood: float) -> float:
        return log_likelihood

    def _maximise(self) -> Estimate:
        return maximise(self.estimate, self.expected, self._bold_rules)

    def step(self) -> None:
        self._settle(self._maximise())

    def _settle(self, estimate: Estimate) -> None:
        """A bold step that loses likelihood gives way to one that cannot."""
        expected, least = self._assess(estimate), self.history[-1] - 1e-14 * abs(self.history[-1])  # to rounding
        if self._bold_rules is not self.rules and not expected.log_likelihood >= least:
            expected = self._assess(estimate := maximise(self.estimate, self.expected, self.rules))
        self.prior_gain = 0.0
        if priors := self.rules.priors:
            self.prior_gain = compute_log_prior(*estimate, priors) - compute_log_prior(*self.estimate, priors)
        self._arrive(estimate, expected)
        self.converged = abs(self.history[-1] - self.history[-2] + self.prior_gain) < self.tol

    def _assess(self, estimate: Estimate) -> Expectations:
        """If no step follows, the forward pass alone will do."""
        if len(self.history) < self.max_iter:
            return estimate.expect(self.rows)
        score = inference.log_likelihood(*estimate, self.rows) if self.rules.scores_last_step else np.nan
        return self.expected._replace(log_likelihood=score)

    def leap(self) -> None:
        """Up to three steps, of which the second extrapolates the curve that EM is following.

        This is SQUAREM (Varadhan and Roland, 2008). The length of the leap is read off the transitions, which have
        no unit. A leap that would lose likelihood gives way to a plain step.
        """
        origin = self.estimate
        self.step()
        if self.finished or not origin.chain.is_array:
            return
        first, expected, second = self.estimate, self.expected, self._maximise()
        velocity = first.chain.matrix - origin.chain.matrix
        bend = second.chain.matrix - first.chain.matrix - velocity
        length = min(float(np.sqrt(np.vdot(velocity, velocity) / (np.vdot(bend, bend) + 1e-300))), self.reach)
        if length > 1.2 and len(self.history) < self.max_iter and self._try(origin, first, second, length):
            self.reach *= 4 if length == self.reach else 1
            self.step()
            if self.converged or self.history[-1] >= self.history[-2] or self.rules.smoothing or self.rules.priors:
                return
            del self.history[-2:]  # the leap gained by going under a floor
            self.estimate, self.expected = first, expected
        self.reach = max(min(self.reach, length) / 2, 2.0)
        self._settle(second)

    def _try(self, origin: Estimate, first: Estimate, second: Estimate, length: float) -> bool:
        def along(name: str, domain: Domain, a: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
            if domain in (Domain.UNKNOWN, Domain.ANGLE) or name in self.rules.fixed:
                return c
            value = a + 2 * length * (b - a) + length**2 * (c - 2 * b + a)
            if domain is Domain.REAL:
                return value
            if domain is Domain.COVARIANCES:  # variances stay positive, and the density refuses any other bad matrix
                return np.where(c > 0, np.maximum(value, c / 100), value)
            value = np.maximum(value, c / 100)
            if domain is Domain.PROBABILITIES:
                return value / value.sum(-1, keepdims=True)
            if domain is Domain.CHANCE:
                return np.minimum(value, 1 - (1 - c) / 100)
            return np.minimum(value, np.maximum(c, ceilings[name])) if name in ceilings else value

        trail, ceilings = (origin, first, second), second.emissions.ceilings
        chains: list[Any] = [point.chain for point in trail]
        table = along("transitions", Domain.PROBABILITIES, *(chain.table for chain in chains))
        if self.rules.is_stationary:
            chain: Transitions = Stationary(table)
        else:
            chain = Transitions.from_table(along("start", Domain.PROBABILITIES, *(own.start for own in chains)), table)
        if self.rows.covariates is not None:
            chain = Driven(chain.start, table, along("transitions", Domain.REAL, *(own.slopes for own in chains)))
        parameters = {
            name: along(name, domain, *(point.emissions.parameters[name] for point in trail))
            for name, domain in second.emissions.domains.items()
        }
        estimate = Estimate(chain, second.emissions.replaced(**parameters))
        try:
            expected = estimate.expect(self.rows)
        except np.linalg.LinAlgError, ImpossibleSequenceError:
            return False
        if not expected.log_likelihood >= self.history[-1]:
            return False
        self._arrive(estimate, expected)
        return True
