"""The alias tables, against the chances that they stand for."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from markova.engine.sampling import choose, slots_of


@given(st.lists(st.sampled_from([0, 1e-300, 1e-9, 0.1, 1 / 3, 1, 1 - 2**-53, 7]), min_size=1, max_size=40).filter(any))
def test_the_slots_hold_each_entrys_share_and_nothing_of_a_zero(weights):
    weights = np.array(weights, float)
    slots = slots_of(np.ones(len(weights), int), weights, 3)[1]
    thresholds, aliases = np.modf(slots)
    shares = (thresholds + np.bincount(aliases.astype(int), 1 - thresholds, len(weights))) / len(weights)
    assert_allclose(shares, weights / weights.sum(), rtol=0, atol=1e-14)
    assert not shares[weights == 0].any()


@pytest.mark.parametrize("at_once", [10, 10_000])
def test_few_draws_and_many_have_their_rows_chances(at_once):
    table, random = np.array([[0, 0, 1, 0], [0.5, 0.2, 0.3, 0]]), np.random.default_rng(0)
    drawn = np.concatenate([choose(table, np.arange(at_once) % 2, random) for _ in range(10_000 // at_once)])
    assert set(drawn[::2]) == {2}
    assert stats.chisquare(np.bincount(drawn[1::2]), [2500, 1000, 1500]).pvalue > 1e-3
