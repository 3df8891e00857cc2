"""Transitions that depend on covariates, against enumeration and against a plain recursion."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import log, total
from scipy.special import log_softmax

import markova
from markova.engine import inference
from markova.engine.trellis import Rows


def draw(seed, n_states, n_rows, spread, strength, stay=1.0):
    """A model with a forbidden move, log-likelihoods, covariates, and the (T, K, K) log-chances into each row."""
    random = np.random.default_rng(seed)
    matrix = random.random((n_states, n_states)) + stay * np.eye(n_states)
    matrix[0, 2:] = 0
    matrix /= matrix.sum(1, keepdims=True)
    slopes = strength * random.normal(size=(n_states, n_states, 2)) * (1 - np.eye(n_states))[..., None]
    z, effects = random.normal(size=(n_rows, 2)), markova.Effects(slopes, centres=[0.5, -1])
    model = markova.HMM(random.dirichlet(np.ones(n_states)), matrix, markova.Precomputed(n_states), effects=effects)
    moves = log_softmax(log(matrix) + np.einsum("ijc,tc->tij", slopes, z - [0.5, -1]), axis=2)
    return model, spread * random.normal(size=(n_rows, n_states)), z, moves


def score_of(path, start, moves, logs):
    rows = np.arange(len(path))
    return np.log(start[path[0]]) + moves[rows[1:], path[:-1], path[1:]].sum() + logs[rows, path].sum()


@settings(max_examples=60)
@given(
    seed=st.integers(0, 2**32),
    n_states=st.integers(1, 3),
    n_rows=st.integers(1, 5),
    spread=st.sampled_from([1, 600]),
    strength=st.sampled_from([1, 800]),
)
def test_answers_are_those_of_every_path(seed, n_states, n_rows, spread, strength):
    model, logs, z, moves = draw(seed, n_states, n_rows, spread, strength)
    paths = np.array(list(product(range(n_states), repeat=n_rows)))
    scores = np.array([score_of(path, model.start, moves, logs) for path in paths])
    chances, states = np.exp(scores - total(scores)), np.eye(n_states)
    assert model.log_likelihood(logs, covariates=z) == pytest.approx(total(scores), rel=1e-11, abs=1e-11)
    assert_allclose(model.smooth(logs, covariates=z), np.einsum("p,ptk->tk", chances, states[paths]), atol=1e-10)
    assert_array_equal(model.decode(logs, covariates=z).indices, paths[scores.argmax()])
    assert_allclose(model.transitions_at(z), np.exp(moves), atol=1e-12)

    pairs = np.einsum("p,pti,ptj->tij", chances, states[paths[:, :-1]], states[paths[:, 1:]])
    rows = Rows(logs, np.array([0, n_rows]), covariates=z - [0.5, -1])
    expected, terms = inference.expect(model.chain, model.emissions, rows), np.c_[np.ones(n_rows), rows.covariates][1:]
    due = pairs.sum(2, keepdims=True) * np.exp(moves[1:])
    assert_allclose(expected.moves, pairs.sum(0), atol=1e-10)
    assert_allclose(expected.driving[0], np.einsum("tij,tp->ijp", pairs - due, terms), atol=1e-9)
    couplings = np.einsum("tij,til,tp,tq->ijlpq", due, np.exp(moves[1:]), terms, terms)
    assert_allclose(
        expected.driving[1], couplings[:, *np.tril_indices(n_states, -1)][..., *np.triu_indices(3)], atol=1e-9
    )


@pytest.mark.parametrize(("spread", "strength", "stay"), [(1, 1, 1), (0.02, 0.5, 1e4), (400, 1, 1), (300, 500, 1)])
@pytest.mark.parametrize("lengths", [[1500], [700, 1, 3, 796]])
def test_seams_between_lanes_and_blocks_leave_no_trace(spread, strength, stay, lengths, small_blocks):
    model, logs, z, moves = draw(1, 3, 1500, spread, strength, stay)
    firsts = np.cumsum(lengths) - lengths
    moves[firsts] = np.log(model.start)  # from any state
    before, after, best = np.empty(logs.shape), np.zeros(logs.shape), np.zeros(3)
    previous, score = np.log(np.full(3, 1 / 3)), 0
    for t in range(1500):
        before[t] = total(previous[:, None] + moves[t], 0)
        score += (step := total(before[t] + logs[t]))
        previous, best = before[t] + logs[t] - step, (best[:, None] + moves[t]).max(0) + logs[t]
    for t in range(1498, -1, -1):
        after[t] = log_softmax(total(moves[t + 1] + logs[t + 1] + after[t + 1], 1))

    def chances(weights):
        return np.exp(log_softmax(weights, axis=1))

    assert model.log_likelihood(logs, lengths, covariates=z) == pytest.approx(score, rel=1e-11)
    assert_allclose(model.filter(logs, lengths, covariates=z), chances(before + logs), atol=1e-9)
    assert_allclose(model.smooth(logs, lengths, covariates=z), chances(before + logs + after), atol=1e-9)
    path = model.decode(logs, lengths, covariates=z)
    assert path.log_prob == pytest.approx(best.max(), rel=1e-11)
    assert score_of(path.indices, model.start, moves, logs) == pytest.approx(best.max(), rel=1e-11)

    asked = model.chain, model.emissions, Rows(logs, np.cumsum([0, *lengths]), covariates=z - [0.5, -1])
    assert_allclose(inference.foreseen(*asked), chances(before), atol=1e-9)
    assert_allclose(inference.foreseen(*asked, looks_ahead=True), chances(before + after), atol=1e-9)
    joint = (before + logs)[:-1, :, None] + moves[1:] + (logs + after)[1:, None]
    pairs = np.delete(chances(joint.reshape(-1, 9)), firsts[1:] - 1, axis=0)
    assert_allclose(inference.expect(*asked).moves, pairs.sum(0).reshape(3, 3), rtol=1e-8, atol=1e-8)


def test_sampled_paths_follow_the_posterior():
    model, logs, z, _ = draw(2, 3, 4, 1, 2)
    paths = model.sample_paths(np.tile(logs, (4000, 1)), [4] * 4000, covariates=np.tile(z, (4000, 1)), seed=0)
    assert_allclose(np.eye(3)[paths.reshape(-1, 4)].mean(0), model.smooth(logs, covariates=z), atol=0.03)
