"""Sums over cycles whose weight is near 1."""

import numpy as np
import pytest
from pytest import approx

from markova import InputError, fst


def create_machine(structure, state_count, row_sum, final_weights, seed=0):
    random, states = np.random.default_rng(seed), np.arange(state_count)
    targets = np.roll(states, -1)[:, None]
    if structure in ("random", "skewed"):
        targets = np.c_[targets, random.integers(state_count, size=(state_count, 3))]
    elif structure == "walk":
        targets = np.clip(states[:, None] + [-1, 1], 0, state_count - 1)
    elif structure == "complete":
        targets = np.tile(states, (state_count, 1))
    weights = np.exp(random.normal(size=targets.shape) * {"random": 1, "skewed": 5}.get(structure, 0))
    log_weights = np.log(weights / weights.sum(1, keepdims=True) * row_sum).ravel()
    labels = np.ones(targets.size, int)
    with np.errstate(divide="ignore"):
        log_finals = np.log(np.broadcast_to(final_weights, state_count))
    arcs = states.repeat(targets.shape[1]), targets.ravel(), labels, labels, log_weights
    return fst.from_arrays(*arcs, log_finals=log_finals, input_symbols=["a"], output_symbols=["a"])


@pytest.mark.parametrize("structure", ["ring", "random", "walk", "complete"])
@pytest.mark.parametrize("state_count", [20, 200, 400])
def test_total_is_finite_exactly_if_the_arcs_sum_to_less_than_one(structure, state_count):
    for gap in 0.1, 1e-6, 1e-10, 1e-11, 1e-12:
        assert fst.total(create_machine(structure, state_count, 1 - gap, gap)) == approx(1, rel=1e-14 / gap)
    for row_sum in 1, 1 + 1e-11, 2:
        with pytest.raises(InputError, match="infinite"):
            fst.total(create_machine(structure, state_count, row_sum, 1e-11))


@pytest.mark.parametrize("state_count", [3, 10, 90, 200])
def test_rounding_does_not_make_a_divergent_sum_finite(state_count):
    for seed in range(20):
        with pytest.raises(InputError, match="infinite"):
            fst.total(create_machine("skewed", state_count, 1, np.arange(state_count) == 0, seed))
