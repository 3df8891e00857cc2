"""The exact tables against every path, and against the fast engine."""

from fractions import Fraction
from itertools import pairwise, product
from math import log, prod

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import markova
from markova import InputError, explain


@st.composite
def cases(draw):
    def rows(count, width):
        drawn = [draw(st.lists(st.integers(0, 3), min_size=width, max_size=width).filter(any)) for _ in range(count)]
        return np.array([[Fraction(n, sum(row)) for n in row] for row in drawn])

    k, has_end = draw(st.integers(1, 3)), draw(st.booleans())
    moves = rows(k, k + has_end)
    end = moves[:, k] if has_end else None
    if has_end and not end.any():
        end = None
    return (
        rows(1, k)[0],
        moves[:, :k],
        end,
        rows(k, 3),
        draw(st.lists(st.sampled_from([0, 1, 2, None]), min_size=1, max_size=4)),
    )


@settings(max_examples=150)
@given(cases())
def test_the_tables_agree_with_enumeration_and_with_the_engine(case):
    start, moves, end, emissions, x = case
    model = markova.HMM(start, moves, emissions, end=end)
    joint = {
        path: start[path[0]]
        * prod(moves[arc] for arc in pairwise(path))
        * prod(emissions[k, symbol] for k, symbol in zip(path, x, strict=True) if symbol is not None)
        * (1 if end is None else end[path[-1]])
        for path in product(range(len(start)), repeat=len(x))
    }
    steps = explain(model, x)
    assert steps.probability == sum(joint.values())
    if not steps.probability:
        assert model.log_likelihood(x) == -np.inf
        assert "No path explains" in str(steps)
        return
    ranked = sorted(((path, p) for path, p in joint.items() if p), key=lambda pair: (-pair[1], pair[0][::-1]))
    assert steps.ranking == ranked[:9]
    assert steps.n_best_paths == list(joint.values()).count(steps.best_probability)
    assert model.log_likelihood(x) == pytest.approx(log(steps.probability))
    assert model.decode(x).log_prob == pytest.approx(log(steps.best_probability))
    assert joint[tuple(model.decode(x).states)] == steps.best_probability
    assert_allclose(model.filter(x), steps.filtered.astype(float), atol=1e-12)
    assert_allclose(model.smooth(x), steps.smoothed.astype(float), atol=1e-12)


@pytest.mark.parametrize("emissions", [markova.Gaussian([0, 5], [1, 2]), markova.Poisson([1, 6])])
def test_densities_get_the_same_tables_rounded(emissions, gm):
    model, x = gm.with_emissions(emissions), [0, 4, None, 3000, 1]
    steps = explain(model, x)
    assert float(steps.probability.ln()) == pytest.approx(model.log_likelihood(x))
    assert steps.best_paths == [tuple(model.decode(x).states)]
    assert_allclose(steps.smoothed.astype(float), model.smooth(x), atol=1e-9)
    assert "≈" in str(steps)


def test_the_picture_has_an_arrow_from_each_best_predecessor(examples):
    steps = explain(markova.load(examples / "cipher.toml"), "ταατ")
    [diagram] = steps.diagrams
    assert steps.pointers[3][3] == ("a", "s")
    assert str(diagram).count(" -> ") == 13


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (["α" * 10**6], {}, "too long to read; the limit is 64"),
        ([], {"length": 12}, "too long to read"),
        (["αx"], {}, "row 1: 'x' is not one"),
        (["α"], {"show": "all"}, "show: got 'all'"),
        (["α"], {"colour": 1}, "colour"),
        ([], {}, "give the observations"),
    ],
)
def test_bad_input_is_named(arguments, options, message, examples):
    with pytest.raises(InputError, match=message):
        explain(markova.load(examples / "cipher.toml"), *arguments, **options)
