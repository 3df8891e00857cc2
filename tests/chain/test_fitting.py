from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from markova import InputError, chain

sequences = st.lists(st.lists(st.sampled_from([*"aabbc", None]), min_size=1, max_size=12), max_size=3)


def test_the_alofi_rain(series):
    fit = chain.fit(pd.read_csv(series / "alofi_rain.csv"), columns=["rain"])
    published = [
        [0.6605839, 0.2299270, 0.1094891],
        [0.4625850, 0.3061224, 0.2312925],
        [0.1976285, 0.3122530, 0.4901186],
    ]
    assert fit.model.states == ("0", "1-5", "6+")
    assert_allclose(fit.model.transitions, published, atol=5e-8)
    assert_allclose(fit.model.stationary(), [0.5008871, 0.2693656, 0.2297473], atol=5e-8)


@given(sequences, st.integers(1, 3), st.sampled_from([0, 0.5]))
def test_the_estimate_is_the_share_of_the_windows(parts, order, smoothing):
    parts = [list("abcab"), *parts]
    windows = (tuple(part[t : t + order + 1]) for part in parts for t in range(len(part) - order))
    counts = Counter(window for window in windows if None not in window)
    fit = chain.fit(
        [symbol for part in parts for symbol in part], list(map(len, parts)), order=order, smoothing=smoothing
    )
    log_likelihood = 0
    for window, count in counts.items():
        share = (count + smoothing) / (sum(n for w, n in counts.items() if w[:-1] == window[:-1]) + 3 * smoothing)
        assert fit.model.path_probability(window) == pytest.approx(share)
        log_likelihood += count * np.log(share)
    assert fit.n_observations == counts.total()
    assert fit.log_likelihood == pytest.approx(log_likelihood)
    assert_allclose(fit.model.transitions.sum(1), 1)


def test_standard_errors_are_the_spread_of_the_estimates():
    truth = chain.MarkovChain([[0.9, 0.1], [0.4, 0.6]])
    fits = [chain.fit(truth.sample(2000, seed)) for seed in range(400)]
    spread = np.std([fit.model.transitions for fit in fits], axis=0)
    assert_allclose(np.mean([fit.standard_errors for fit in fits], axis=0), spread, rtol=0.12)


def test_bic_finds_the_order():
    x = np.tile([0, 0, 1, 1], 500) ^ (np.random.default_rng(0).random(2000) < 0.001)
    assert chain.fit(x, order=2).bic < chain.fit(x).bic
    assert "".join(chain.fit("aabb" * 5, order=2, smoothing=0).model.sample(9, 0)) == "aabbaabba"


def test_a_state_that_was_never_left():
    alone, many = chain.fit("ababc", smoothing=0), chain.fit("abcabc", [3, 3], smoothing=0)
    assert alone.model.probability("c", "a") == many.model.probability("c", "c") == 1
    assert chain.fit("ababc", unleft="stay").model.probability("c", "c") == 1
    assert "'c'" in alone.notes[0]
    assert np.isnan(alone.standard_errors[2]).all()


def test_many_states_are_held_sparse():
    fit = chain.fit(np.r_[0:9000:3, 0:9000:3, 5])
    assert fit.model.transitions.nnz == 3002
    assert fit.model.probability(8997, 5) == 0.5
    assert fit.standard_errors[3000, 0] == pytest.approx(0.125**0.5)


def test_a_frame_is_split_by_a_column():
    frame = pd.DataFrame({"who": [1, 2, 1, 2, 1, 2], "page": list("abbaab")})
    assert chain.fit(frame, by="who").counts.tolist() == [[0, 2], [2, 0]]


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ("a", {}, "no move"),
        ("ab", {"order": 5}, "no move"),
        ("abc", {"states": "ab"}, "row 2: 'c' is not one"),
        ("ab", {"smoothing": -1}, "smoothing: got -1"),
        ("abcdefghij" * 2, {"smoothing": 1, "order": 9}, "possible moves"),
        (np.linspace(0, 1, 50), {}, "measurements"),
        (np.eye(3), {}, "3 columns"),
    ],
)
def test_bad_input_is_named(x, options, message):
    with pytest.raises(InputError, match=message):
        chain.fit(x, **options)
