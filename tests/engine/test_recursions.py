"""Every recursion against enumeration, and the split, vector and threaded paths against a plain reference."""

import numpy as np
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import markova
from markova.engine import inference
from markova.engine.bridges import summing_job
from markova.engine.trellis import Rows
from markova.engine.vector import LANES


def as_model(start, transitions, end, is_sparse=False):
    matrix = sparse.csr_array(transitions) if is_sparse else transitions
    return markova.HMM(start, matrix, markova.Precomputed(len(start)), end=end)


def assert_answers(model, logs, lengths, oracle, weights=None):
    transitions = model.transitions if model.chain.is_array else model.transitions.toarray()
    chain, offsets = (model.start, transitions, model.end), np.cumsum([0, *lengths])
    parts = np.split(logs, offsets[1:-1])
    truths = [oracle(*chain, part) for part in parts]
    if None in truths:
        assert model.log_likelihood(logs, lengths) == -np.inf
        assert list(model.sequence_log_likelihoods(logs, lengths) == -np.inf) == [truth is None for truth in truths]
        for ask in model.decode, model.smooth:
            with pytest.raises(markova.ImpossibleSequenceError):
                ask(logs, lengths)
        return
    scores, smoothed = [truth.log_likelihood for truth in truths], np.vstack([truth.smoothed for truth in truths])
    assert model.log_likelihood(logs, lengths) == pytest.approx(sum(scores), rel=1e-12, abs=1e-11)
    assert_allclose(model.sequence_log_likelihoods(logs, lengths), scores, rtol=1e-12, atol=1e-11)
    assert_allclose(model.filter(logs, lengths), np.vstack([truth.filtered for truth in truths]), 1e-8, 1e-13)
    assert_allclose(model.smooth(logs, lengths), smoothed, 1e-8, 1e-13)

    path, best = model.decode(logs, lengths), sum(truth.best_log_prob for truth in truths)
    walked = map(
        reference.path_score, *([part] * len(parts) for part in chain), parts, np.split(path.states, offsets[1:-1])
    )
    assert path.log_prob == pytest.approx(best, rel=1e-12, abs=1e-11)
    assert sum(walked) == pytest.approx(best, rel=1e-12, abs=1e-9)
    likeliest = model.decode(logs, lengths, method="posterior").states
    assert_allclose(smoothed[np.arange(len(logs)), likeliest], smoothed.max(1), atol=1e-8)

    counted = np.ones(len(parts)) if weights is None else weights
    expected = inference.expect(model.chain, model.emissions, Rows(logs, offsets, weights))
    moves = sum(weight * truth.moves for weight, truth in zip(counted, truths, strict=True))
    assert expected.log_likelihood == pytest.approx(counted @ scores, rel=1e-12, abs=1e-11)
    assert_allclose(expected.moves, moves if model.chain.is_array else moves[transitions > 0], 1e-8, 1e-12)
    assert_allclose(expected.firsts, counted @ smoothed[offsets[:-1]], 1e-8, 1e-12)
    assert_allclose(expected.lasts, counted @ smoothed[offsets[1:] - 1], 1e-8, 1e-12)


def distributions(random, *shape):
    """With zeros, and with entries near the edge of the range."""
    table = random.random(shape) * random.choice([1, 1, 1, 0, 1e-120, 1e-300], shape)
    np.put_along_axis(table, random.integers(shape[-1], size=(*shape[:-1], 1)), 1.0, -1)
    return table / table.sum(-1, keepdims=True)


@settings(max_examples=250)
@given(
    seed=st.integers(0, 2**32),
    n_states=st.integers(1, 4),
    lengths=st.lists(st.integers(1, 4), min_size=1, max_size=4),
    spread=st.sampled_from([1, 30, 600, 3000]),
    has_end=st.booleans(),
    is_sparse=st.booleans(),
)
def test_agrees_with_every_path_enumerated(seed, n_states, lengths, spread, has_end, is_sparse):
    random = np.random.default_rng(seed)
    rows = distributions(random, n_states, n_states + has_end)
    end = rows[:, -1] if has_end else None
    if has_end and not end.any():
        return
    model = as_model(distributions(random, n_states), rows[:, :n_states], end, is_sparse)
    logs = random.normal(size=(sum(lengths), n_states)) * spread
    logs[random.random(logs.shape) < 0.08] = -np.inf
    assert_answers(model, logs, lengths, reference.by_enumeration, random.random(len(lengths)) * 3)


def hard_case(kind, n_states, n_rows, random):
    eye, uniform = np.eye(n_states), np.full(n_states, 1 / n_states)
    dense = random.dirichlet(np.ones(n_states), n_states)
    chain = 0.9 * eye + 0.1 * np.eye(n_states, k=1)
    chain[-1, -1] = 1
    transitions, start, spread = {
        "ordinary": (dense, uniform, 1),
        "sticky": (0.99 * eye + 0.01 * dense, uniform, 0.5),
        "faint": (0.9999 * eye + 0.0001 * dense, uniform, 0.02),
        "periodic": (np.roll(eye, 1, 1), dense[0], 0.3),
        "left-to-right": (chain, eye[0], 2),
        "never-mixing": (eye, uniform, 0.05),
        "outliers": (dense, uniform, 400),
        "revival": (eye * (1 - 1e-290) + 1e-290 * dense, uniform, 40),
        "banded": (0.5 * eye + 0.25 * np.roll(eye, 1, 1) + 0.25 * np.roll(eye, -1, 1), uniform, 100),
    }[kind]
    return start, transitions, random.normal(size=(n_rows, n_states)) * spread


KINDS = "ordinary", "sticky", "faint", "periodic", "left-to-right", "never-mixing", "outliers", "revival", "banded"


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_states", [2, 3, 13])
@pytest.mark.parametrize("lengths", [[1500], [1, 700, 2, 31, 260, 260, 1, 300]])
@pytest.mark.parametrize("is_split", [False, True])
def test_splitting_never_changes_an_answer(kind, n_states, lengths, is_split, request):
    if is_split:
        request.getfixturevalue("small_blocks")
    random = np.random.default_rng([n_states, len(lengths), KINDS.index(kind)])
    start, transitions, logs = hard_case(kind, n_states, sum(lengths), random)
    model = as_model(start, transitions, None, is_sparse=n_states == 3 and is_split)
    assert_answers(model, logs, lengths, reference.by_recursion, random.random(len(lengths)) + 0.5)


@settings(max_examples=40)
@given(
    seed=st.integers(0, 2**32),
    kind=st.sampled_from(KINDS),
    n_states=st.integers(2, 9),
    lengths=st.lists(st.integers(1, 400), min_size=1, max_size=6),
)
def test_any_lengths_with_end_probabilities(seed, kind, n_states, lengths):
    random = np.random.default_rng(seed)
    start, transitions, logs = hard_case(kind, n_states, sum(lengths), random)
    end = random.uniform(0.001, 0.2, n_states)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("markova.engine.blocks.count_blocks", lambda n_rows, width: n_rows)
        assert_answers(as_model(start, transitions * (1 - end[:, None]), end), logs, lengths, reference.by_recursion)


@settings(max_examples=40)
@given(
    seed=st.integers(0, 2**32),
    n_states=st.integers(2, 5),
    lengths=st.lists(st.sampled_from([1, 2, 15, 16, 17, 16 * LANES - 2, 16 * LANES - 1, 16 * LANES]), max_size=4),
    holes=st.sampled_from([0, 0.001, 0.01]),
)
def test_bridges_hold_at_any_edge_and_over_impossible_rows(seed, n_states, lengths, holes):
    random = np.random.default_rng(seed)
    lengths = random.permutation([*lengths, 38 * LANES]).tolist()
    transitions = np.triu(random.random((n_states, n_states)) * 0.01) + np.eye(n_states)
    model = as_model(np.full(n_states, 1 / n_states), transitions / transitions.sum(1, keepdims=True), None)
    logs = random.normal(size=(sum(lengths), n_states)) * random.choice([0.1, 50])
    logs[random.random(logs.shape) < holes] = -np.inf
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("markova.engine.blocks.count_blocks", lambda n_rows, width: n_rows)
        job = summing_job(model.chain, model.emissions, Rows(logs, np.cumsum([0, *lengths])), None)
        assert job.entries[0].forward is not None
        assert_answers(model, logs, lengths, reference.by_recursion, random.random(len(lengths)))


def test_a_share_that_underflowed_can_be_the_only_explanation():
    model = markova.HMM([0.5, 0.5], np.eye(2), [[0.999, 0.001, 0], [0.001, 0.998, 0.001]])
    x = np.r_[np.zeros(200_000, int), 2]
    assert model.log_likelihood(x) == pytest.approx(np.log(0.5) + 200_001 * np.log(0.001), rel=1e-10)
    assert_array_equal(model.smooth(x).round(9), np.tile([0, 1], (len(x), 1)))
    assert model.decode(x).states.all()


@pytest.mark.usefixtures("small_blocks")
def test_the_first_impossible_row_is_named():
    model = markova.HMM([1, 0], [[0.99, 0.01], [0, 1]], [[0.5, 0.5, 0], [0, 0.5, 0.5]])
    x = np.ones(3000, int)
    x[[10, 2222, 2500]] = 2, 0, 0
    for ask in model.decode, model.filter, model.smooth:
        with pytest.raises(markova.ImpossibleSequenceError, match="row 2222:"):
            ask(x)


@pytest.mark.parametrize("kind", ["sticky", "faint", "left-to-right"])
def test_the_number_of_threads_changes_no_bit(kind, monkeypatch):
    start, transitions, logs = hard_case(kind, 4, 150_000, np.random.default_rng(1))
    model, results = as_model(start, transitions, None), []
    for threads in "1", "2", "5":
        monkeypatch.setenv("MARKOVA_THREADS", threads)
        fit = markova.fit(logs, init=model, max_iter=1)
        results.append([fit.history, fit.model.transitions, model.smooth(logs), model.decode(logs).states])
    for other in results[1:]:
        for mine, theirs in zip(results[0], other, strict=True):
            assert_array_equal(mine, theirs)


def test_sampled_paths_follow_the_posterior():
    random = np.random.default_rng(0)
    start, transitions, logs = hard_case("ordinary", 3, 3, random)
    repeats = 40_000
    paths = as_model(start, transitions, None).sample_paths(np.tile(logs, (repeats, 1)), [3] * repeats, seed=0)
    found = np.bincount(paths.reshape(-1, 3) @ [9, 3, 1], minlength=27) / repeats
    scores = np.array([reference.path_score(start, transitions, None, logs, path) for path in np.ndindex(3, 3, 3)])
    assert_allclose(found, np.exp(scores - reference.total(scores)), atol=0.008)


@pytest.mark.parametrize("kind", KINDS)
def test_sampled_paths_do_not_depend_on_the_cuts(kind, request):
    start, transitions, logs = hard_case(kind, 3, 2000, np.random.default_rng(2))
    model = as_model(start, transitions, None)
    whole = model.sample_paths(logs, n=2, seed=1)
    request.getfixturevalue("small_blocks")
    assert_array_equal(model.sample_paths(logs, n=2, seed=1), whole)
    assert reference.path_score(start, transitions, None, logs, whole[0]) > -np.inf


def test_a_sparse_model_of_many_states_is_never_made_dense():
    n_states = 100_000
    band = sparse.diags_array([0.5, 0.5, 0.5], offsets=[0, 1, 1 - n_states], shape=(n_states, n_states))
    model = markova.HMM(np.eye(1, n_states)[0], band, markova.Gaussian(np.arange(n_states), 0.01))
    x = np.repeat(np.arange(10.0), 2)
    assert_array_equal(model.decode(x).states, x)
    assert model.log_likelihood(x) == pytest.approx(19 * np.log(0.5) - 10 * np.log(2 * np.pi * 0.01))
