"""Leaving the saddle point at which states are identical. EM updates such states alike, so it cannot separate them."""

from collections.abc import Callable

import numpy as np

from markova.engine import inference
from markova.engine.transitions import Transitions
from markova.engine.trellis import Rows
from markova.hmm.clusters import cluster
from markova.hmm.learning.em import Climb, Estimate, maximise
from markova.hmm.learning.starts import Starts

MAX_STATES = 256  # the comparison takes K² operations for each sampled row
SAMPLE_SIZE = 2048
MAX_RELATIVE_DISTANCE = 0.01  # between the emission likelihoods of two states that count as identical


def group_identical_states(estimate: Estimate, rows: Rows) -> list[np.ndarray]:
    """Return each group of two or more states that give a sample of the rows the same emission likelihoods."""
    state_count = estimate.chain.n_states
    if not 1 < state_count <= MAX_STATES:
        return []
    values = rows.values[: SAMPLE_SIZE * 32]
    values = np.delete(values, estimate.emissions.missing_rows(values), axis=0)
    values = np.ascontiguousarray(values[:: len(values) // SAMPLE_SIZE + 1])
    if not len(values):
        return []
    uniform = np.full(state_count, 1 / state_count)
    independent_chain = Transitions(uniform, np.tile(uniform, (state_count, 1)))
    likelihoods = inference.filtered(independent_chain, estimate.emissions, Rows(values, np.array([0, len(values)])))
    products = np.einsum("ti,tj->ij", likelihoods, likelihoods)
    squared_norms = products.diagonal()[:, None] + products.diagonal()
    is_identical = squared_norms - 2 * products < MAX_RELATIVE_DISTANCE**2 * squared_norms
    np.fill_diagonal(is_identical, True)
    group_indices = is_identical.argmax(1)
    return [np.flatnonzero(group_indices == index) for index in np.flatnonzero(np.bincount(group_indices) > 1)]


def create_perturbations(
    run: Climb, groups: list[np.ndarray], starts: Starts
) -> Callable[[int, np.random.Generator], Estimate]:
    """Return a function that draws starting points near `run` in which the states of each group differ.

    Each is an M-step from perturbed statistics, so fixed values and structural zeros hold.
    """
    chain, emissions = run.estimate
    values = run.rows.values
    posteriors = inference.smoothed(chain, emissions, run.rows._replace(weights=None))[1]
    is_grouped = np.isin(np.arange(chain.n_states), np.concatenate(groups))
    sources, targets = np.indices(chain.matrix.shape) if chain.is_array else chain.entries[:2]

    def draw_estimate(index: int, random: np.random.Generator) -> Estimate:
        weights = posteriors.copy()
        for group in groups if emissions.domains else ():
            group_posteriors = posteriors[:, group].sum(1, keepdims=True)
            members = np.flatnonzero(group_posteriors >= group_posteriors.mean() / 2)
            features, _ = starts.compute_features(values[members], index % 2 == 1, random)
            labels = cluster(features, len(group), random, rounds=3)
            shares = 0.9 * np.eye(len(group))[labels] + 0.1 / len(group)
            weights[np.ix_(members, group)] = group_posteriors[members] * shares
        persistences = 10 ** random.uniform(-0.5, 2.5, chain.n_states)
        factors = random.lognormal(size=sources.shape) * np.where(sources == targets, persistences[sources], 1)
        perturbed = run.expected._replace(
            moves=run.expected.moves * np.where(is_grouped[sources], factors, 1),
            emitted=emissions.start_statistics(values, weights, random),
        )
        return maximise(run.estimate, perturbed, run.rules)

    return draw_estimate
