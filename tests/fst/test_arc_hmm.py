"""HMMs as automata, against exact answers."""

import itertools

import numpy as np
import pytest
from fst_reference import machines, strings, weight
from hypothesis import given
from pytest import approx

import markova
from markova import InputError, fst

TEXTS = ["x", "xy", "yx", "xyy"]


@pytest.fixture
def load(examples):
    return lambda name: markova.load(examples / "automata" / f"{name}.toml")


def answers(model, texts=TEXTS):
    paths = [model.decode(text) for text in texts]
    totals = np.exp([model.log_likelihood(text) for text in texts])
    return totals, [" ".join(path.states) for path in paths], np.exp([path.log_prob for path in paths])


def test_emissions_move_to_the_arcs(load):
    model = load("on_states")
    totals, paths, bests = answers(fst.ArcHMM.from_hmm(model, "entry"))
    assert totals == approx([0.606, 0.2055, 0.2013, 0.098481], rel=1e-12)
    assert paths == ["U U", "U U V", "V V U", "U U V V"]
    assert bests == approx([0.378, 0.09072, 0.06912, 0.0435456], rel=1e-12)
    first = fst.ArcHMM.from_hmm(model)
    assert first.log_likelihood("xy") == approx(np.log(0.209))
    assert answers(first)[1] == [f"start {path}" for path in answers(model)[1]]


def test_emissions_move_to_the_states(load):
    model = load("on_arcs")
    totals, paths, bests = answers(model)
    assert totals == approx([0.556, 0.1996, 0.1884, 0.1161184], rel=1e-12)
    assert paths == ["U U", "U U V", "V U U", "U U V V"]
    assert bests == approx([0.378, 0.0567, 0.0756, 0.027216], rel=1e-12)
    entry, first = model.to_hmm("entry"), model.to_hmm("first")
    assert entry.states == first.states == ("U_U", "U_V", "V_U", "V_V")
    assert (entry.start, first.start) == (approx([0.6, 0, 0, 0.4]), approx([0.42, 0.18, 0.16, 0.24]))
    assert entry.transitions == approx(np.array([[0.7, 0.3, 0, 0], [0, 0, 0.4, 0.6]] * 2))
    assert entry.emissions.probabilities[:, 0] == approx([0.9, 0.5, 0.25, 0.2])
    converted = ["U_U U_U", "U_U U_U U_V", "V_V V_U U_U", "U_U U_U U_V V_V"]
    assert answers(fst.ArcHMM.from_hmm(entry, "entry")) == (approx(totals), converted, approx(bests))
    assert answers(first) == (approx(totals), [path[4:] for path in converted], approx(bests))


def test_silent_arcs(load):
    model = load("silent")
    assert model.silent_table() == approx(np.array([[1, 0.5, 0.25], [0.1, 1, 0.5], [0.2, 0.1, 1]]), rel=1e-12)
    assert 93 * model.silent_table(best=False) == approx(
        np.array([[100, 50, 35], [10, 98, 50], [20, 10, 100]]), rel=1e-12
    )
    texts = ["", "x", "y", "xy", "yx", "yxy"]
    totals, paths, bests = answers(model, texts)
    assert totals == approx([35 / 186, 325 / 1922, 250 / 2883, 2425 / 89373, 3355 / 89373, 12500 / 2770563], rel=1e-12)
    assert paths == ["1 2 3", "1 3", "1 2 2 3", "1 1 2 2 3", "1 2 2 3 3", "1 2 2 1 2 2 3"]
    assert bests == approx([0.125, 0.05, 0.05, 0.01, 0.015, 0.001], rel=1e-12)
    assert model.decode("xy").emissions == ("x", None, "y", None)
    assert fst.check_proper(model.to_fst())
    assert fst.total(model.to_fst()) == approx(1, rel=1e-12)
    with pytest.raises(InputError, match=r"the empty string has probability 0\.188172"):
        model.to_hmm()
    assert answers(model.to_hmm(non_empty=True), texts[1:])[0] == approx(totals[1:] / (1 - totals[0]))


def test_without_end_probabilities_each_length_sums_to_one():
    random = np.random.default_rng(0)
    moves, emissions = random.dirichlet([1, 1], 2), random.dirichlet([1, 1, 1], (2, 2))
    model = fst.ArcHMM([0.5, 0.5], moves, emissions, symbols=["x", None, "y"])
    assert sum(np.exp(model.log_likelihood(text)) for text in itertools.product("xy", repeat=3)) == approx(1)
    path = model.decode("xyx")
    steps = zip(path.states, path.states[1:], path.emissions, strict=False)
    assert np.exp(path.log_prob) == approx(
        0.5 * np.prod([moves[i, j] * emissions[i, j, ["x", None, "y"].index(o)] for i, j, o in steps])
    )


@given(machines(acceptor=True), strings)
def test_automaton_to_hmm_and_back(machine, text):
    proper = fst.normalise(fst.trim(machine))
    if not text or (empty := weight(proper, ())) > 0.999 or not weight(proper, text):
        return
    model, expected = fst.to_hmm(proper, non_empty=True), weight(proper, text) / (1 - empty)
    assert np.exp(model.log_likelihood(list(text))) == approx(expected)
    assert weight(fst.from_hmm(model), text) == approx(expected)


def test_only_a_proper_acceptor_is_an_hmm():
    with pytest.raises(InputError, match="state 0 sum to 2"):
        fst.to_hmm(fst.Fst([(0, 1, "a", 2)], final=1))
    with pytest.raises(InputError, match="from 0 to 1"):
        fst.ArcHMM([1, 0], [[0, 1], [0, 1]], {0: {}})
