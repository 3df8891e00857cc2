from itertools import product
from math import e, exp, log

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from markova import InputError, explain, theory
from markova.theory import bound, class_size, linear_rules

FAILURE = {
    "two-sided": lambda size, n, gap: 2 * size * exp(-2 * n * gap**2),
    "one-sided": lambda size, n, gap: size * exp(-2 * n * gap**2),
    "zero-error": lambda size, n, gap: size * exp(-n * gap),
    "vc": lambda d, n, gap: 4 * exp(d * log(2 * e * n / d) - n * gap**2 / 8),
}


@settings(max_examples=40)
@given(st.sampled_from(list(FAILURE)), st.integers(2, 500), st.integers(1, 50), st.integers(1, 50))
def test_each_unknown_is_the_edge_of_the_inequality(kind, size, gap, risk):
    measure, failure, gap, risk = "vc_dimension" if kind == "vc" else "hypotheses", FAILURE[kind], gap / 100, risk / 100
    n = bound(kind, **{measure: size}, epsilon=gap, delta=risk).n
    assert failure(size, n, gap) <= risk < failure(size, n - 1, gap)
    assert bound(kind, **{measure: size}, epsilon=gap, n=n).delta == pytest.approx(failure(size, n, gap))
    assert failure(size, n, bound(kind, **{measure: size}, delta=risk, n=n).epsilon) == pytest.approx(risk)
    largest = bound(kind, epsilon=gap, delta=risk, n=n)
    most = largest.vc_dimension or largest.hypotheses.count
    assert failure(most, n, gap) <= risk < failure(most + 1, n, gap)


@pytest.mark.parametrize("size", [31 * 2**100, "31*2^100", "31·2¹⁰⁰", "31 x 2**100", "2^105 - 2^100", "62*4^50/2"])
def test_the_ways_to_write_a_size(size):
    assert class_size(size).count == 31 * 2**100
    assert theory.sample_size(size, 0.1, "1/10") == 3788


def test_sizes_too_large_to_hold():
    assert float(class_size("2^(2^200)").log) == pytest.approx(2**200 * log(2))
    assert float(class_size("3*2^99999 + 2^99999").log) == pytest.approx(100_001 * log(2))
    assert theory.sample_size(2**2**20, 0.1, 0.1) == theory.sample_size("2^2^20", 0.1, 0.1) == 36341025
    assert bound(hypotheses="2^2^200", epsilon=0.1, n=10).delta == 1


@pytest.mark.parametrize(
    "size", ["__import__('os')", "2^", "0", "-3", "1/2", "1/0", "9^9^9^9", "2-2", "(" * 99, "2(3)", "...", 2.5, [1]]
)
def test_what_is_no_size_is_refused(size):
    with pytest.raises(InputError, match="hypotheses: "):
        class_size(size)


@given(st.integers(1, 5), st.sets(st.integers(-7, 7), min_size=1))
def test_distinct_rules_are_counted_as_enumeration_finds(features, biases):
    cube, weights = (np.array(list(product(values, repeat=features))) for values in ((0, 1), (-1, 1)))
    rules = linear_rules(features, biases=biases)
    assert rules.size.count == len(weights) * len(biases)
    assert rules.distinct == len({tuple(cube @ w + b >= 0) for w in weights for b in biases})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hypotheses": 5, "epsilon": 0.1}, "all but one"),
        ({"hypotheses": 5, "epsilon": 0, "delta": 0.1}, "epsilon: got 0"),
        ({"hypotheses": 5, "epsilon": 0.1, "delta": 95}, "delta: got 95"),
        ({"hypotheses": 5, "vc_dimension": 2, "epsilon": 0.1, "delta": 0.1}, "kind: "),
        ({"n": 5, "epsilon": 0.1, "delta": 0.1}, "too few"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        bound(**options)


def test_a_delta_too_small_for_a_float_keeps_its_value():
    found = theory.bound(hypotheses=10, epsilon=0.5, n=100_000)
    assert float(found.delta.ln()) == pytest.approx(log(20) - 50_000)
    assert "e-21714" in str(found)
    assert "ln δ" in str(explain(found))
    assert str(explain(theory.bound(hypotheses=10, epsilon=0.5, n=10**100)))
