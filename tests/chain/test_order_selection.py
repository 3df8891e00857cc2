"""AIC and BIC of chains of different orders cover the same rows."""

from math import log

import numpy as np
import pytest
from pytest import approx

from markova import chain


def sample_sequences(order, sequence_count, length, seed):
    random = np.random.default_rng(seed)
    table, rows = random.dirichlet(np.ones(3), (3,) * order), random.integers(3, size=(length, sequence_count))
    for t in range(order, length):
        rows[t] = (table[tuple(rows[t - order : t])].cumsum(1)[:, :-1] < random.random((sequence_count, 1))).sum(1)
    return rows.T.ravel().astype(float)


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize(("sequence_count", "length"), [(1500, 6), (1, 6000)])
@pytest.mark.parametrize("missing_rate", [0, 0.15])
def test_bic_selects_the_true_order(order, sequence_count, length, missing_rate):
    x = sample_sequences(order, sequence_count, length, seed=order)
    x[np.random.default_rng(0).random(len(x)) < missing_rate] = np.nan
    fits = [chain.fit(x, [length] * sequence_count, order=candidate) for candidate in (1, 2, 3, 4)]
    assert len({fit.n_observations + fit.prefix.observation_count for fit in fits}) == 1
    assert np.argmin([fit.bic for fit in fits]) + 1 == order


def test_criteria_include_the_prefix_terms():
    fit = chain.fit([*"aab", *"ab", None, *"bab", *"aaa"], [3, 6, 3], order=2)
    assert fit.log_likelihood == approx(2 * log(1 / 2))
    assert fit.prefix == approx((2 * log(2 / 3) + log(1 / 3), 2, 4))
    assert fit.bic == approx(log(7) * (4 + 2) - 2 * (fit.log_likelihood + fit.prefix.log_likelihood))
    assert fit.aic == approx(fit.bic + (2 - log(7)) * 6)
