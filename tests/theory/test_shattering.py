"""Labellings against linear programming and plain geometry, and the search against trying every set."""

from itertools import combinations, groupby, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

from markova import InputError, theory
from markova.theory import shatter, survey, vc_dimension

plane = st.lists(st.tuples(st.integers(-2, 2), st.integers(-2, 2)), min_size=1, max_size=5, unique=True)


def separable(features, labels, bounds=(None, None)):
    signs = 2 * np.array(labels)[:, None] - 1
    rows = -signs * np.c_[features, np.ones(len(labels))]
    return linprog(np.zeros(rows.shape[1]), rows, -np.ones(len(labels)), bounds=bounds).success


def in_box(points, labels, centred):
    inside = np.array(points)[np.array(labels, bool)]
    if not len(inside):
        return True
    low, high = (-abs(inside).max(0), abs(inside).max(0)) if centred else (inside.min(0), inside.max(0))
    return ((low <= points) & (points <= high)).all(1).sum() == len(inside)


def in_disc(points, labels):
    return separable(
        [(x, y, x * x + y * y) for x, y in points], labels, [(None, None)] * 2 + [(None, -1e-3), (None, None)]
    )


def label(hypothesis, x, y):
    """What the stated rule says of a point."""
    form, p = hypothesis.form, hypothesis.parameters
    if "distance" in form:
        return (x - p[0][0]) ** 2 + (y - p[0][1]) ** 2 < p[1]
    if "·" in form:
        value = x + p[0] * y * (1 if "+" in form else -1)
        return value < p[1] if "<" in form else value > p[1]
    if "|" in form:
        return abs(x) < p[0] and abs(y) < p[1]
    return bool(p) and p[0] < x < p[1] and p[2] < y < p[3]


@pytest.mark.parametrize(
    ("hypotheses", "is_possible"),
    [
        (theory.HalfPlanes(), separable),
        (theory.Discs(), in_disc),
        (theory.Boxes(), lambda points, labels: in_box(points, labels, False)),
        (theory.CentredBoxes(), lambda points, labels: in_box(points, labels, True)),
    ],
)
@settings(max_examples=25)
@given(plane)
def test_every_labelling_is_found_and_its_hypothesis_gives_it(hypotheses, is_possible, points):
    result = shatter(hypotheses, points)
    possible = {labels for labels in product((0, 1), repeat=len(points)) if is_possible(points, labels)}
    assert set(result.witnesses) == possible
    assert result.failing not in possible
    assert result.shattered == (len(possible) == 2 ** len(points))
    for labels, hypothesis in result.witnesses.items():
        assert tuple(label(hypothesis, *point) for point in points) == labels


@given(st.permutations(range(6)), st.integers(1, 3))
def test_intervals_give_the_labellings_with_few_runs(points, k):
    witnesses = shatter(theory.Intervals(k), points).witnesses
    for labels in product((0, 1), repeat=6):
        assert (labels in witnesses) == (sum(key for key, _ in groupby(np.array(labels)[np.argsort(points)])) <= k)
    for labels, hypothesis in witnesses.items():
        assert tuple(sum(end < x for end in hypothesis.parameters) % 2 for x in points) == labels


@given(st.lists(st.lists(st.integers(0, 1), min_size=6, max_size=6), min_size=1, max_size=30))
def test_the_search_in_a_finite_class_is_exact(rows):
    table, hypotheses = np.array(rows), theory.FiniteClass(rows)
    growth = [max(len({*map(tuple, table[:, own])}) for own in combinations(range(6), n)) for n in range(1, 7)]
    result = vc_dimension(hypotheses)
    assert (result.dimension, result.exact) == (sum(count == 2**n for n, count in enumerate(growth, 1)), True)
    assert shatter(hypotheses, result.points)
    assert survey(hypotheses, range(1, 7), 3).most_labellings == growth[2]


def test_a_poor_pool_gives_only_a_lower_bound():
    result = vc_dimension(theory.HalfPlanes(), [(0, 0), (0.1, 0.1), (0.3, "3/10")])
    assert (result.dimension, result.exact) == (2, False)
    assert vc_dimension(theory.Boxes(3)).dimension == 6
    assert vc_dimension(theory.BooleanFunctions(10)).dimension == 1024


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: shatter(theory.Intervals(), [1, "1.0"]), "1 appears more than once"),
        (lambda: shatter(theory.Discs(), [1, 2]), "2 numbers a point"),
        (lambda: shatter(theory.Intervals(5), range(100)), "fewer points"),
        (lambda: shatter(theory.BooleanFunctions(2), ["012"]), "give 2 bits"),
        (lambda: shatter("discs", [1]), "hypotheses: got 'discs'"),
        (lambda: vc_dimension(theory.Intervals(10**9)), "fewer points"),
        (lambda: survey(theory.Intervals(), range(60), 9), "too many to try"),
        (lambda: theory.FiniteClass([[0, 2]]), "give 0 or 1"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
