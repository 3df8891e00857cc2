"""Baum-Welch on HMMs through `fst.train`, against the enumeration of paths."""

import itertools
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import sparse

import markova
from markova import InputError, fst

STRINGS = ["xy", "y", "xxy", "yx"]
CHANNEL = fst.Fst([(0, 0, a, b, 0.8 if a == b else 0.2) for a in "xy" for b in "xy"], final=0)


def create_arc_hmm(has_end, has_silent_arcs):
    """Silent arcs go to a higher state, so that a string has finitely many paths."""
    random = np.random.default_rng(0)
    table, emissions = random.dirichlet(np.ones(3 + has_end), 3), random.random((3, 3, 3))
    emissions[..., 2] *= np.triu(np.ones((3, 3)), 1) * has_silent_arcs
    emissions /= emissions.sum(2, keepdims=True)
    end = table[:, 3] if has_end else None
    return fst.ArcHMM([0.3, 0.7, 0], table[:, :3], emissions, list("ABC"), ["x", "y", None], end=end)


def create_state_hmm(has_end, matrix_type=np.array):
    transitions = np.array([[0.5, 0.5, 0], [0.2, 0.3, 0.5], [0.6, 0, 0.4]]) * ([[1], [0.8], [0.7]] if has_end else 1)
    emissions = markova.Categorical([[0.3, 0.7], [0.6, 0.4], [1, 0]], ["y", "x"])
    end = [0, 0.2, 0.3] if has_end else None
    return markova.HMM([0.4, 0.6, 0], matrix_type(transitions), emissions, list("ABC"), end=end)


def get_arc_probabilities(model):
    """Return the probability of each (distribution, event)."""
    probabilities = {("start", state): p for state, p in zip(model.states, model.start, strict=True)}
    probabilities |= {(arc.source, (arc.target, arc.input)): arc.weight for arc in model.moves.arcs()}
    return probabilities | {(state, "end"): p for state, p in model.moves.final.items() if model.has_end}


def enumerate_arc_paths(model, state, text):
    if not text and not model.has_end:
        yield []
        return
    if not text and state in model.moves.final:
        yield [(state, "end")]
    for arc in model.moves.arcs():
        if arc.source == state and arc.input in (None, text[:1]):
            for suffix in enumerate_arc_paths(model, arc.target, text[arc.input is not None :]):
                yield [(state, (arc.target, arc.input)), *suffix]


def get_state_probabilities(model):
    probabilities = {("start", i): p for i, p in enumerate(model.start)}
    probabilities |= dict(np.ndenumerate(model.chain.dense))
    probabilities |= {(i, "end"): p for i, p in enumerate([] if model.end is None else model.end)}
    emissions = np.ndenumerate(model.emissions.probabilities)
    return probabilities | {(("emission", i), model.emissions.symbols[m]): p for (i, m), p in emissions}


def enumerate_state_paths(model, text):
    for states in itertools.product(range(3), repeat=len(text)):
        transitions = itertools.pairwise(["start", *states, *["end"] * (model.end is not None)])
        yield [*transitions, *((("emission", i), symbol) for i, symbol in zip(states, text, strict=True))]


def compute_em_update(probabilities, paths_by_string):
    counts, totals = Counter(), Counter()
    for paths in paths_by_string:
        weights = np.array([np.prod([probabilities[event] for event in path]) for path in paths])
        for path, posterior in zip(paths, weights / weights.sum(), strict=True):
            for event in path:
                counts[event] += posterior
                totals[event[0]] += posterior
    return {event: counts[event] / totals[event[0]] if totals[event[0]] else p for event, p in probabilities.items()}


@pytest.mark.parametrize("has_end", [False, True])
@pytest.mark.parametrize("has_silent_arcs", [False, True])
def test_an_update_of_an_arc_hmm_equals_enumeration(has_end, has_silent_arcs):
    model = create_arc_hmm(has_end, has_silent_arcs)
    paths = [
        [[("start", state), *path] for state in model.states for path in enumerate_arc_paths(model, state, text)]
        for text in STRINGS
    ]
    (trained,) = fst.train(model, STRINGS, max_iter=1).machines
    assert trained.has_end == has_end
    assert get_arc_probabilities(trained) == approx(compute_em_update(get_arc_probabilities(model), paths))


@pytest.mark.parametrize("has_end", [False, True])
@pytest.mark.parametrize("matrix_type", [np.array, sparse.csr_array])
def test_an_update_of_a_state_hmm_equals_enumeration(has_end, matrix_type):
    model = create_state_hmm(has_end, matrix_type)
    paths = [list(enumerate_state_paths(model, text)) for text in STRINGS]
    (trained,) = fst.train(model, STRINGS, max_iter=1).machines
    assert (trained.states, type(trained.transitions)) == (model.states, type(model.transitions))
    assert get_state_probabilities(trained) == approx(compute_em_update(get_state_probabilities(model), paths))


@pytest.fixture(params=["arcs", "silent arcs", "silent cycle", "states", "states with end"])
def model(request, examples):
    if request.param == "silent cycle":
        return markova.load(examples / "automata" / "silent.toml")
    if "arcs" in request.param:
        return create_arc_hmm(False, "silent" in request.param)
    return create_state_hmm("end" in request.param)


def compute_log_likelihood(model):
    return sum(model.log_likelihood(list(text)) for text in STRINGS)


def test_training_never_lowers_the_likelihood_and_saves_the_same_type(model, tmp_path):
    result = fst.train(model, STRINGS)
    assert result.history[0] == approx(compute_log_likelihood(model))
    assert np.diff(result.history).min() > -1e-12
    fst.write(result.machines[0], tmp_path / "trained.json")
    loaded = markova.load(tmp_path / "trained.json")
    assert type(loaded) is type(model)
    assert compute_log_likelihood(loaded) == approx(result.log_likelihood)


def test_smoothing_and_restarts_keep_structural_zeros(model):
    result = fst.train(model, STRINGS, smoothing=0.5, restarts=2, max_iter=5)
    get_probabilities = get_arc_probabilities if isinstance(model, fst.ArcHMM) else get_state_probabilities
    before, after = (np.array(list(get_probabilities(hmm).values())) for hmm in (model, result.machines[0]))
    assert_allclose(after > 0, before > 0)
    assert compute_log_likelihood(result.machines[0]) == approx(result.log_likelihood)


@pytest.mark.parametrize("normalization", ["auto", ["fixed", "auto"], ["auto", "fixed"]])
@pytest.mark.parametrize("hmm_index", [0, 1])
def test_a_cascade_may_contain_an_hmm(model, normalization, hmm_index):
    def score_cascade(members):
        hmm = members[hmm_index]
        machine = hmm.to_fst() if isinstance(hmm, fst.ArcHMM) else fst.from_hmm(hmm)
        return fst.score([machine if member is hmm else member for member in members], **strings).sum()

    cascade = [CHANNEL, model] if hmm_index else [model, CHANNEL]
    strings = {"inputs": STRINGS, "outputs": ["xy", "x", "yxy", "yx"]} if hmm_index else {"outputs": STRINGS}
    result = fst.train(cascade, **strings, normalise=normalization, max_iter=20)
    assert list(map(type, result.machines)) == list(map(type, cascade))
    assert (result.history[0], result.history[-1]) == approx((score_cascade(cascade), score_cascade(result.machines)))
    assert np.diff(result.history).min() > -1e-12


def test_conditional_normalization_of_an_hmm_is_rejected(model):
    with pytest.raises(InputError, match="expected 'auto', 'joint' or 'fixed' for an HMM"):
        fst.train(model, STRINGS, normalise="conditional")
