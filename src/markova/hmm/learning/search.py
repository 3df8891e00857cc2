"""Finding the best optimum: many starts take a few steps each, and the leaders keep climbing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from markova.engine import inference
from markova.engine.threads import run_in_order
from markova.engine.trellis import Rows
from markova.hmm.learning.em import Climb, Estimate
from markova.hmm.learning.excerpt import excerpt
from markova.hmm.learning.outliers import SEGMENT_LENGTH, extend_subsample, score_segments
from markova.hmm.learning.starts import Given, Starts, uniform
from markova.hmm.learning.symmetry import create_perturbations, group_identical_states
from markova.hmm.rules import Rules

if TYPE_CHECKING:
    from markova.hmm.learning.checkpoint import Checkpoint

Progress = Callable[[str, int, int | None], None]
"""Told the task in hand, how much of it is done, and of how much if that is known."""
Until = Callable[[Sequence[float]], bool]
"""Told the history after each step, and says whether to stop."""

MIN_GAIN = 1.0  # in log-likelihood, by which a move must improve on the winner
MIN_ROWS_FOR_SEEDING = 16 * SEGMENT_LENGTH  # with fewer, the starts' clustering sees every row
SEED_SEGMENT_COUNT = 3


def silently(task: str, done: int, total: int | None) -> None:
    pass


@dataclass(frozen=True)
class Search:
    rows: Rows
    rules: Rules
    max_iter: int
    tol: float
    progress: Progress = silently
    begin: Callable[[Estimate, Rows, Rules, int, float], Climb] = Climb
    checkpoint: Checkpoint | None = None
    under_way: list[list[Climb]] | None = None  # gains the climbs of each stage as it begins

    def set_out(self, estimate: Estimate) -> Climb:
        return self.begin(estimate, self.rows, self.rules, self.max_iter, self.tol)

    def climb(self, estimate: Estimate, leaping: bool = False, until: Until | None = None) -> Climb:
        """EM on all the rows, until it stops."""
        climb, checkpoint = self.set_out(estimate), self.checkpoint
        if checkpoint:
            climb = checkpoint.resumed(climb, self.set_out, (leaping, self.tol))
        self._show([climb])
        while not climb.finished:
            climb.leap() if leaping else climb.step()
            climb.converged |= bool(until and until(climb.history))
            if checkpoint and not climb.finished:
                checkpoint.note(climb)
            self.progress(f"{estimate.chain.n_states} states: EM steps", len(climb.history) - 1, None)
        return climb

    def _show(self, climbs: list[Climb]) -> None:
        if self.under_way is not None:
            self.under_way.append(climbs)

    def best(self, given: Given, n_starts: int | None, random: np.random.Generator) -> list[Climb]:
        """All climbs, the winner first."""
        rows = excerpt(self.rows, given.estimate.emissions)
        race = self._create_race(given, rows, random)
        self._show(race.climbs)
        race.enter(race.starts.draw, n_starts or race.default_starts())
        race.run()
        is_multistart = len(race.climbs) > 1
        if is_multistart:
            race.heal()
            race.refine()
            race.seed_rare_states()
            race.pardon()
        if given.names:
            race.break_symmetry()
        if rows is self.rows:
            return race.climbs
        estimate = race.climbs[0].estimate
        if is_multistart:
            estimate = self._add_rare_states(estimate, given, rows, random)
        return [self.climb(estimate, leaping=True), *race.climbs[1:]]

    def escape_saddle(self, given: Given, random: np.random.Generator) -> Estimate:
        """Return the given estimate or, if EM from it would converge with identical states, a better one."""
        if not group_identical_states(given.estimate, self.rows):
            return given.estimate
        race = self._create_race(given, excerpt(self.rows, given.estimate.emissions), random)
        race.climbs.append(race.search.set_out(given.estimate))
        race.run()
        return race.climbs[0].estimate if race.break_symmetry() else given.estimate

    def _create_race(self, given: Given, rows: Rows, random: np.random.Generator) -> _Race:
        rules = self.rules if rows is self.rows else self.rules.cautious(1e-3)
        return _Race(replace(self, rows=rows, rules=rules), Starts(given, rows, rules), random)

    def _add_rare_states(
        self, estimate: Estimate, given: Given, subsample: Rows, random: np.random.Generator
    ) -> Estimate:
        """While it improves the likelihood of all the rows, move a state to a regime that the subsample missed."""
        for _ in range(estimate.chain.n_states - 1):
            race = self._create_race(given, extend_subsample(subsample, self.rows, estimate), random)
            race.climbs.append(incumbent := race.search.set_out(estimate))
            race.seed_rare_states()
            race.pardon()
            if race.climbs[0] is incumbent and len(incumbent.history) == 1:
                break
            candidate = race.climbs[0].estimate
            gain = inference.log_likelihood(*candidate, self.rows) - inference.log_likelihood(*estimate, self.rows)
            if not gain > MIN_GAIN:
                break
            estimate = candidate
        return estimate


class _Race:
    """Climbs on the same rows, in order of merit."""

    def __init__(self, search: Search, starts: Starts, random: np.random.Generator) -> None:
        self.search, self.starts, self.random, self.n_states = search, starts, random, starts.n_states
        self.climbs: list[Climb] = []
        self.bar = -np.inf  # a proper optimum below this is worthless
        n_rows, width = search.rows.values.shape
        emitting = min(starts.pooled.emissions.count_parameters({}), 8 * width**2 * self.n_states)
        self.effort = n_rows * (self.n_states * (self.n_states + 16) + 2 * emitting)  # about a step's multiplications

    def default_starts(self) -> int:
        """More states have more optima. One step alone says nothing of where a start leads."""
        given = self.starts.given
        choices = self.n_states + given.n_components - 2
        if not choices or given.settles_states or self.search.max_iter < 2:
            return 1
        known = self.search.rows.known
        if known is not None and given.n_components == 1:  # a state with ten labelled rows needs little searching for
            choices = min(choices, 2 + int((np.bincount(known + 1, minlength=self.n_states + 1)[1:] < 10).sum()))
        return self._count_starts(choices)

    def _count_starts(self, choices: int) -> int:
        return int(max(min(4 + 8 * choices**2, 96, 1e9 / self.effort), 5))

    def _each(self, task: str, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        results = []

        def collect(result: Any) -> None:
            results.append(result)
            self.search.progress(f"{self.n_states} states: {task}", len(results), len(items))

        if self.effort > 1e6:
            run_in_order(work, items, collect)
        else:  # such short steps would only fight over the interpreter lock
            for item in items:
                collect(work(item))
        return results

    def enter(self, draw: Callable[[int, np.random.Generator], Estimate], count: int) -> list[Climb]:
        seeds = self.random.spawn(count)
        entrants = self._each("starts", lambda n: self.search.set_out(draw(n, seeds[n])), range(count))
        self.climbs[:0] = entrants
        return entrants

    def run(self, size: int | None = None, finalists: int = 2) -> None:
        """Ever fewer of the first `size` climbs take a leap, until the `finalists` have stopped."""
        field = size = size or len(self.climbs)
        leaps = 0
        while (running := [climb for climb in self.climbs[:field] if not climb.finished]) or not leaps:
            self._each("comparing starts", lambda climb: climb.leap(), running)
            leaps += 1
            field = max(min(field, int(2 * size / leaps**1.3)), finalists)
            self.climbs[:size] = sorted(self.climbs[:size], key=self._standing)

    def _standing(self, climb: Climb) -> tuple[bool, int, float]:
        return climb.finished and climb.history[-1] < self.bar, int(climb.collapsed().sum()), -climb.history[-1]

    def heal(self) -> None:
        """If the likeliest climb has collapsed, put those states to other uses."""
        leader = max(self.climbs, key=lambda climb: climb.history[-1])
        if (shrunk := leader.collapsed()).any() and not shrunk.all():
            healed = self.enter(self.starts.reseating(leader.estimate, shrunk), max(len(self.climbs) // 4, 2))
            # These fit about as well as one state fewer. An optimum nearer to a single state is worthless.
            single = self.starts.pooled.expect(self.search.rows).log_likelihood
            self.bar = (max(climb.history[0] for climb in healed) + single) / 2
            self.run()

    def refine(self) -> None:
        """While it helps, put the winner's most dispensable state to other uses (after Ueda et al., 2000)."""
        for _ in range(self.n_states - 2 if self.search.rows.known is None else 0):
            winner = self.climbs[0]
            self.run(len(self.enter(self.starts.reseating(winner.estimate), min(self.n_states - 1, 6))) + 1, 1)
            if self.climbs[0].history[-1] < winner.history[-1] + MIN_GAIN:
                return

    def seed_rare_states(self) -> None:
        """While it helps, move a dispensable state of the winner to the rows that the winner explains worst."""
        if len(self.search.rows.values) < MIN_ROWS_FOR_SEEDING:
            return
        for _ in range(self.n_states - 1):
            winner = self.climbs[0]
            if not (segments := self._find_seed_segments(winner.estimate)):
                return
            estimates = self.starts.seed_states(winner.estimate, segments, self.random)
            self.climbs[:0] = self._each("starts", self.search.set_out, estimates)
            self.run(len(estimates) + 1, 1)
            if self.climbs[0].history[-1] < winner.history[-1] + MIN_GAIN:
                return

    def _find_seed_segments(self, estimate: Estimate) -> list[slice]:
        """Return those of the worst segments that a state of their own would explain better than by chance."""
        values = self.search.rows.values
        scores = score_segments(estimate, self.search.rows)
        segments = []
        for index in scores.rank_worst(SEED_SEGMENT_COUNT):
            segment = slice(index * SEGMENT_LENGTH, (index + 1) * SEGMENT_LENGTH)
            rows = Rows(values[segment], np.array([0, len(values[segment])]))
            emissions = self.starts.fit_single_state(self.starts.pooled.emissions, rows.values)
            gain = inference.log_likelihood(*uniform(emissions, 1, False), rows) - scores.log_likelihoods[index]
            if gain > (1 + emissions.count_parameters({}) / 2) * np.log(len(values)):  # BIC, and the choice of segment
                segments.append(segment)
        return segments

    def break_symmetry(self) -> bool:
        """If the winner has converged with identical states, try starts in which they differ. Return if one won."""
        winner = self.climbs[0]
        groups = group_identical_states(winner.estimate, winner.rows) if winner.converged else []
        if not groups:
            return False
        start_count = self._count_starts(sum(map(len, groups)))
        self.enter(create_perturbations(winner, groups, self.starts), start_count)
        self.run(start_count + 1)
        if self.climbs[0].history[-1] < winner.history[-1] + MIN_GAIN:
            self.climbs.sort(key=lambda climb: climb is not winner)
        return self.climbs[0] is not winner

    def pardon(self) -> None:
        """A state on a value that many rows repeat wins after all, if it would do so even at an ordinary width."""
        leader = max(self.climbs, key=lambda climb: climb.history[-1])
        if leader.collapsed().any() and leader.occupancy[leader.collapsed()].min() >= 10:
            while not leader.finished:
                leader.leap()
            if leader.history[-1] - leader.inflation() > self.climbs[0].history[-1]:
                self.climbs.sort(key=lambda climb: climb is not leader)
