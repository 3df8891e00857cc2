"""The exact tables of models with silent moves, against the automata's own answers."""

from fractions import Fraction
from itertools import pairwise
from math import prod

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import markova
from markova import InputError, explain, fst
from markova.report.formats import FORMATS

SYMBOLS = None, "x", "y"
strings = st.text("xy", max_size=3)


def shares(draw, width):
    row = draw(st.lists(st.integers(0, 3), min_size=width, max_size=width).filter(any))
    return np.array([Fraction(n, sum(row)) for n in row])


@st.composite
def arc_hmms(draw):
    k, has_end = draw(st.integers(1, 3)), draw(st.booleans())
    moves = np.array([shares(draw, k + has_end) for _ in range(k)])
    emissions = np.array([[shares(draw, 3) for _ in range(k)] for _ in range(k)])
    end = moves[:, k] if has_end and moves[:, k].any() else None
    return shares(draw, k), moves[:, :k], emissions, end


@given(arc_hmms().filter(lambda parts: parts[1].any()), strings)
def test_an_hmm_agrees_with_its_automaton(parts, x):
    start, moves, emissions, end = parts
    model = fst.ArcHMM(start, moves, emissions, symbols=SYMBOLS, end=end)
    steps = explain(model, x)
    assert float(steps.probability) == pytest.approx(np.exp(model.log_likelihood(x)))
    assert all(steps.render(name) for name in FORMATS)
    if not steps.probability:
        assert "No path explains" in str(steps)
        return
    path, said = steps.best_path, steps.emissions
    chances = (moves[arc] * emissions[arc][SYMBOLS.index(own)] for arc, own in zip(pairwise(path), said, strict=True))
    assert start[path[0]] * prod(chances) * (1 if end is None else end[path[-1]]) == steps.best_probability
    assert "".join(filter(None, said)) == x
    assert float(steps.best_probability) == pytest.approx(np.exp(model.decode(x).log_prob))


arcs = st.tuples(st.integers(0, 2), st.integers(0, 2), st.sampled_from(SYMBOLS), st.sampled_from([0.1, 0.15, 0.05]))


@given(st.lists(arcs, max_size=5), strings)
def test_an_acceptor_with_parallel_arcs_agrees_too(more, x):
    machine = fst.Fst([(0, 1, "x", 2), (1, 0, "y", 0.3), (0, 2, None, 0.1), *more], final={1: 0.7, 2: 1})
    steps, [paths] = explain(machine, x), fst.decode(machine, [x])
    assert float(steps.probability) == pytest.approx(np.exp(fst.score(machine, [x])[0]))
    assert float(steps.best_probability) == pytest.approx(paths[0].weight if paths else 0)


def test_the_tables_of_silent_paths(examples):
    model = markova.load(examples / "automata" / "silent.toml")
    steps = explain(model)
    assert_allclose(steps.best_silent.astype(float), model.silent_table())
    assert_allclose(steps.summed_silent.astype(float), model.silent_table(best=False))


def test_a_cycle_off_every_whole_path_does_no_harm():
    machine = fst.Fst([(0, 1, "x", 0.5), (0, 2, None, 0.5), (2, 2, None, 3)], final=1)
    assert explain(machine, "x").probability == Fraction(1, 2)


@pytest.mark.parametrize(
    ("arcs", "x", "message"),
    [
        ([(0, 0, None, 2)], "", "no path is best"),
        ([(0, 0, None, 1)], "", "diverges"),
        ([(0, 0, None, 0.6), (0, 0, None, 0.6)], "", "diverges"),
        ([(0, 0, "x", "y", 1)], "x", "project this transducer"),
        ([(0, 0, "x", 1)], "xz", "no arc has the symbol 'z'"),
        ([(0, 0, "x", 1)], "x" * 10**5, "too long to read"),
        ([(n, n + 1, "x", 1) for n in range(99)], "x", "too long to read"),
    ],
    ids=range(7),
)
def test_bad_input_is_named(arcs, x, message):
    with pytest.raises(InputError, match=message):
        explain(fst.Fst(arcs, final=0), x)
