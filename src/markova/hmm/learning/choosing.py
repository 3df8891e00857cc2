"""Fitting each number of states, choosing among them, and keeping the best so far if that is cut short."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from markova.data.checks import Names
from markova.data.files import PathLike
from markova.data.observations import Observations
from markova.errors import Interrupted
from markova.hmm.analysis.held_out import held_out_likelihood
from markova.hmm.learning import covariance_choice
from markova.hmm.learning.em import Climb
from markova.hmm.learning.problem import Problem
from markova.hmm.learning.result import Fit
from markova.hmm.learning.search import Search
from markova.hmm.learning.starts import Given
from markova.hmm.learning.summary import summarise

if TYPE_CHECKING:
    from markova.hmm.learning.checkpoint import Checkpoint

TOP_OF_RANGE = "The most states tried fit best, so more may fit better still; try a wider range of states."


class _Candidate(NamedTuple):
    fit: Fit
    problem: Problem
    loss: float


def select_fit(
    problem: Problem,
    choices: list[Names],
    observed: Observations,
    n_observations: float,
    scheme: Any,
    folds: int,
    checkpoint_path: PathLike | None,
) -> tuple[Fit, Problem]:
    """Return the fit with the lowest BIC or, under a `scheme`, the highest held-out likelihood; and its problem."""
    checkpoint = None
    if checkpoint_path is not None:
        from markova.hmm.learning.checkpoint import Checkpoint

        checkpoint = Checkpoint(checkpoint_path, list(map(len, choices)))
    selection = _Selection(observed, n_observations, scheme, folds, compares_state_counts=len(choices) > 1)
    is_done = False
    try:
        for names in choices:
            selection.add_state_count(problem, names, checkpoint)
        is_done = True
    except KeyboardInterrupt:
        if checkpoint and checkpoint.is_ahead:  # what has been tried so far is worse than what it holds
            raise
        selection.add_interrupted_run()
        if not selection.candidates:
            raise
        raise Interrupted(selection.get_best()[0]) from None
    finally:
        if checkpoint:
            checkpoint.close(is_done)
    fit, problem = selection.get_best()
    if len(choices) > 1 and fit.model.n_states == max(map(len, choices)):
        fit = replace(fit, notes=(*fit.notes, TOP_OF_RANGE))
    return fit, problem


class _Selection:
    """The best candidate for each number of states that has been fitted."""

    def __init__(
        self, observed: Observations, n_observations: float, scheme: Any, folds: int, compares_state_counts: bool
    ) -> None:
        self.observed = observed
        self.n_observations = n_observations
        self.scheme = scheme
        self.folds = folds
        self.compares_state_counts = compares_state_counts
        self.candidates: dict[int, _Candidate] = {}
        self._stages: list[list[Climb]] = []  # the runs of each stage of the fit in progress
        self._current: tuple[Problem, Names, Given, Search] | None = None

    def get_best(self) -> tuple[Fit, Problem]:
        best = min(self.candidates.values(), key=lambda candidate: candidate.loss)
        return replace(best.fit, candidates=tuple(other.fit for other in self.candidates.values())), best.problem

    def add_state_count(self, problem: Problem, names: Names, checkpoint: Checkpoint | None) -> None:
        """Fit these states. Where the rows are too few for the default full covariance, compare simpler ones."""
        if not problem.chooses_covariance:
            self._add_candidate(problem, names, checkpoint, self.compares_state_counts)
            return
        first_kind, *other_kinds = covariance_choice.list_kinds(problem.blank, len(names), self.n_observations)
        runs = self._add_candidate(problem.with_covariance(first_kind), names, checkpoint, True)
        if first_kind == "full" and covariance_choice.has_enough_rows(problem.blank, runs, self.n_observations):
            return
        for kind in other_kinds:
            self._add_candidate(problem.with_covariance(kind), names, None, True)

    def _add_candidate(
        self, problem: Problem, names: Names, checkpoint: Checkpoint | None, is_compared: bool
    ) -> list[Climb]:
        given, search = problem.posed(names)
        self._current = problem, names, given, search
        score = None if self.scheme is None else held_out_likelihood(problem, given, search, self.scheme, self.folds)
        runs = problem.solve(given, replace(search, checkpoint=checkpoint, under_way=self._stages))
        fit = summarise(runs, given, names, self.observed, self.n_observations, problem)
        if score is not None:
            self._keep_better(_Candidate(replace(fit, held_out=score), problem, -score))
        else:
            self._keep_better(_Candidate(fit, problem, fit.bic + 2 * runs[0].inflation() if is_compared else 0.0))
        self._stages.clear()
        return runs

    def _keep_better(self, candidate: _Candidate) -> None:
        rival = self.candidates.get(candidate.fit.model.n_states)
        if rival is None or candidate.loss < rival.loss:
            self.candidates[candidate.fit.model.n_states] = candidate

    def add_interrupted_run(self) -> None:
        runs = next(filter(None, self._stages[::-1]), [])
        if not runs or self._current is None:
            return
        problem, names, given, search = self._current
        leader = max(runs, key=lambda run: (-run.collapsed().sum(), run.history[-1]))
        fit = summarise([leader], given, names, self.observed, self.n_observations, problem)
        is_scored = leader.rows is search.rows  # and not on a subsample
        loss = fit.bic if is_scored and self.scheme is None else np.inf
        log_likelihood = fit.log_likelihood if is_scored else np.nan
        reason = f"interrupted after step {fit.iterations}"
        fit = replace(fit, converged=False, stop_reason=reason, log_likelihood=log_likelihood)
        self._keep_better(_Candidate(fit, problem, loss))
