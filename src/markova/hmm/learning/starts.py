"""Starting points for EM, for any family.

Each start clusters the rows, after averaging them over a window of random width: narrow windows find states that
single rows give away, and wide ones find long regimes that differ faintly. The clusters then serve as labels.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from markova.engine import inference
from markova.engine.transitions import Transitions
from markova.engine.trellis import Rows
from markova.hmm.clusters import cluster
from markova.hmm.emissions.base import Domain, Emissions
from markova.hmm.learning.em import Estimate
from markova.hmm.rules import Rules

MAX_SEEDED_STATES = 3


def uniform(emissions: Emissions, n_states: int, with_end: bool) -> Estimate:
    """States that are all like the first of `emissions`, with every move equally likely."""
    chance = 1 / (n_states + with_end)
    end = np.full(n_states, chance) if with_end else None
    chain = Transitions(np.full(n_states, 1 / n_states), np.full((n_states, n_states), chance), end)
    return Estimate(chain, emissions.take([0] * n_states))


def treat_states_alike(tables: Iterable[tuple[str, np.ndarray]]) -> bool:
    """Whether renumbering the states would leave these named arrays, whose first axis is the state, as they are."""
    for name, table in tables:
        if name == "transitions" and table.ndim == 2:
            square = table[:, : len(table)]
            is_alike = len(np.unique(square.diagonal())) < 2 > len(np.unique(square[~np.eye(len(square), dtype=bool)]))
        else:
            is_alike = bool((table == table[0]).all())
        if not is_alike:
            return False
    return True


class Given(NamedTuple):
    """A model of the right shape, of which the user chose the parameters in `names`."""

    estimate: Estimate
    names: frozenset[str] = frozenset()

    @property
    def n_components(self) -> int:
        return self.estimate.emissions.component_count

    @property
    def settles_states(self) -> bool:
        """Whether it says what each state emits, but perhaps for the spread."""
        settled_names = self.names | {"weights"} if self.n_components > 1 else self.names
        domains = self.estimate.emissions.domains.items()
        return all(name in settled_names or domain is Domain.COVARIANCES for name, domain in domains)

    def imposed_on(self, other: Estimate) -> Estimate:
        own, emissions = self.estimate
        start = (own if "start" in self.names else other.chain).start
        moves = own if "transitions" in self.names else other.chain
        chosen = {name: array for name, array in emissions.parameters.items() if name in self.names}
        return Estimate(Transitions(start, moves.matrix, moves.end), other.emissions.replaced(**chosen))


class Starts:
    def __init__(self, given: Given, rows: Rows, rules: Rules) -> None:
        self.given, self.rows, self.rules = given, rows, replace(rules, fixed={})
        chain, emissions = given.estimate
        self.n_states = chain.n_states
        self.is_ordered = "transitions" in given.names and len(chain.entries[2].nonzero()[0]) < self.n_states**2
        if emissions.domains:
            emissions = self.fit_single_state(emissions, rows.values)
        self.pooled = uniform(emissions, self.n_states, chain.end is not None)

    def fit_single_state(self, emissions: Emissions, values: np.ndarray) -> Emissions:
        """Return the first state of `emissions` after one M-step on all of `values`."""
        rules = Rules(smoothing=1e-3, min_variance=self.rules.min_variance, survey=self.rules.survey)
        emissions = emissions.take([0])
        statistics = emissions.start_statistics(values, np.ones((len(values), 1)), np.random.default_rng(0))
        return emissions.maximise(statistics, rules)

    def draw(self, index: int, random: np.random.Generator) -> Estimate:
        """The first start is k-means with broad states. Later ones are sharper, or stray further from it."""
        if self.given.settles_states:
            return self.given.imposed_on(self.pooled)
        n_rows, n_states = len(self.rows.values), self.n_states
        features, width = self.compute_features(self.rows.values, index % 2 == 1, random)
        is_sharp = index % 3 and not self.pooled.emissions.alphabets  # a chance near zero is slow to recover
        blur = 1 / n_rows if is_sharp else 10 ** (random.uniform(-1.5, 0.5) if index else -0.7) / n_states
        return self._counted(self._labels(index, features, random), blur, width, index % 4 == 2, random)

    def reseating(
        self, estimate: Estimate, spare: np.ndarray | None = None
    ) -> Callable[[int, np.random.Generator], Estimate]:
        """Starts like `estimate`, in which the `spare` states give up their rows and each take half of another's.

        By default the spare state is the one that shares most of its rows with others, or has none.
        """
        posteriors = self._compute_posteriors(estimate)
        sizes = posteriors.sum(0)
        if spare is None:
            spare = np.arange(self.n_states) == _rank_dispensable_states(posteriors)[0]
        labels = _assign_rows(posteriors, spare)
        donors = [state for state in np.argsort(-sizes.round(6), kind="stable") if not spare[state]]

        def draw(index: int, random: np.random.Generator) -> Estimate:
            relabelled, width = labels.copy(), 1
            for n, state in enumerate(np.flatnonzero(spare)):
                if len(split := np.flatnonzero(relabelled == donors[(index + n) % len(donors)])):
                    is_averaged = index // len(donors) % 2 == 1
                    features, width = self.compute_features(self.rows.values[split], is_averaged, random)
                    relabelled[split[cluster(features, 2, random, rounds=3) == 1]] = state
            return self._estimate_from_labels(relabelled, width, random)

        return draw

    def seed_states(self, estimate: Estimate, segments: list[slice], random: np.random.Generator) -> list[Estimate]:
        """Return starts like `estimate`, in each of which one dispensable state is moved to one of `segments`."""
        posteriors = self._compute_posteriors(estimate)
        estimates = []
        for state in _rank_dispensable_states(posteriors)[:MAX_SEEDED_STATES]:
            remaining_labels = _assign_rows(posteriors, np.arange(self.n_states) == state)
            for segment in segments:
                labels = remaining_labels.copy()
                labels[segment] = state
                estimates.append(self._estimate_from_labels(labels, 1, random))
        return estimates

    def _compute_posteriors(self, estimate: Estimate) -> np.ndarray:
        return inference.smoothed(*estimate, self.rows._replace(weights=None))[1]

    def _estimate_from_labels(self, labels: np.ndarray, width: int, random: np.random.Generator) -> Estimate:
        blur = 0.1 / self.n_states if self.pooled.emissions.alphabets else 0.01 / len(labels)
        return self._counted(labels, blur, width, False, random)

    def compute_features(
        self, values: np.ndarray, is_averaged: bool, random: np.random.Generator
    ) -> tuple[np.ndarray, int]:
        """Return features to cluster, and the width of the window over which they were averaged."""
        width = int(max(len(values) / (4 * self.n_states), 1) ** random.random()) if is_averaged else 1
        return _averaged(self.pooled.emissions.features(values, random), width), width

    def _counted(
        self, labels: np.ndarray, blur: float, width: int, is_shuffled: bool, random: np.random.Generator
    ) -> Estimate:
        """Each state from its own rows and `blur` of all rows; the moves from the labels too, or else at random."""
        n_rows, n_states, emissions = len(labels), self.n_states, self.pooled.emissions
        emitted = emissions.start_statistics(self.rows.values, (np.eye(n_states) + blur)[labels], random)
        matrix: np.ndarray
        if is_shuffled:
            matrix = random.dirichlet(np.ones(n_states), n_states) + max(random.normal(1, 2), 0) * np.eye(n_states)
        else:
            moves = np.bincount(labels[:-1] * n_states + labels[1:], minlength=n_states**2)
            matrix = moves.reshape(n_states, n_states) + 1 / n_states
            matrix = 0.9 * matrix / matrix.sum(1, keepdims=True) + 0.1 / (n_states * width)
        matrix /= matrix.sum(1, keepdims=True)
        end = None
        if self.pooled.chain.end is not None:
            end = np.full(n_states, (len(self.rows.offsets) - 1) / (n_rows + 1))
            matrix *= 1 - end[0]
        chain = Transitions(self.pooled.chain.start, matrix, end)
        return self.given.imposed_on(Estimate(chain, emissions.maximise(emitted, self.rules)))

    def _labels(self, index: int, features: np.ndarray, random: np.random.Generator) -> np.ndarray:
        n_rows, n_states = len(features), self.n_states
        if index % 4 == 3 and n_states > 1:  # one state may belong to a single era
            labels = cluster(features, n_states - 1, random, rounds=3)
            length = min(int(n_rows * random.uniform(0.2, 1.2) / n_states) + 1, n_rows)
            first = int(np.clip(random.uniform(-0.5, 1.5), 0, 1) * (n_rows - length))
            labels[first : first + length] = n_states - 1
        else:
            labels = cluster(features, n_states, random, rounds=0 if index % 4 == 2 else 10)
        if self.is_ordered:  # a chain with forbidden moves may well run from left to right
            lengths = np.diff(self.rows.offsets)
            progress = (np.arange(n_rows) - np.repeat(self.rows.offsets[:-1], lengths)) / np.repeat(lengths, lengths)
            timing = np.bincount(labels, progress, n_states) / np.maximum(np.bincount(labels, None, n_states), 1)
            if index == 0:
                labels = (progress * n_states).astype(np.int64)
            elif index < 5:
                labels = timing.argsort().argsort()[labels]
        return labels if self.rows.known is None else _matched(labels, self.rows.known, n_states)


def _rank_dispensable_states(posteriors: np.ndarray) -> np.ndarray:
    """Return the states by their mean posterior probability in their own rows, lowest first."""
    return np.argsort(np.square(posteriors).sum(0) / (posteriors.sum(0) + 1), kind="stable")


def _assign_rows(posteriors: np.ndarray, is_excluded: np.ndarray) -> np.ndarray:
    """Return each row's most probable state among those not excluded, or else that of the last row that has one."""
    posteriors = np.where(is_excluded, 0, posteriors)
    labels = posteriors.argmax(1)
    is_assigned = posteriors.max(1) > 0
    if not is_assigned.any():
        return labels
    return labels[np.maximum.accumulate(np.where(is_assigned, np.arange(len(labels)), is_assigned.argmax()))]


def _averaged(features: np.ndarray, width: int) -> np.ndarray:
    if width == 1:
        return features
    sums = np.cumsum(features, axis=0)
    means = (sums[width:] - sums[:-width]) / width
    return means[np.clip(np.arange(len(features)) - width // 2, 0, len(means) - 1)]


def _matched(clusters: np.ndarray, known: np.ndarray, n_states: int) -> np.ndarray:
    """Clusters renamed to agree best with the known states, which then overrule them."""
    from scipy.optimize import linear_sum_assignment

    overlap = np.zeros((n_states, n_states))
    np.add.at(overlap, (clusters[known >= 0], known[known >= 0]), 1)
    return np.where(known >= 0, known, linear_sum_assignment(overlap, maximize=True)[1][clusters])
