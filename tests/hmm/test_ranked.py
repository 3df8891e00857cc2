"""The k best paths and the beam, against enumeration."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import markova


@given(st.integers(0, 999), st.sampled_from([[5], [2, 3], [1, 1, 2]]), st.booleans(), st.integers(1, 300))
def test_k_best_paths(seed, lengths, has_end, k):
    random = np.random.default_rng(seed)
    table = random.dirichlet(np.ones(3 + has_end), 3) * np.c_[1 - np.eye(3)[::-1], np.ones((3, int(has_end)))]
    table, start, emitted = (
        table / table.sum(1, keepdims=True),
        random.dirichlet(np.ones(3)),
        random.dirichlet([1, 1], 3),
    )
    model = markova.HMM(start, table[:, :3], emitted, end=table[:, 3] if has_end else None)
    x = random.integers(2, size=sum(lengths))

    def chance(states):
        runs = np.split(np.array(states), np.cumsum(lengths)[:-1])
        moves = (start[s[0]] * table[s[:-1], s[1:]].prod() * (table[s[-1], 3] if has_end else 1) for s in runs)
        return emitted[states, x].prod() * np.prod(list(moves))

    expected = sorted(filter(None, map(chance, itertools.product(range(3), repeat=len(x)))), reverse=True)[:k]
    found = model.decode(x, lengths, k=k)
    assert np.exp([path.log_prob for path in found]) == approx(expected)
    assert [chance(tuple(path.states)) for path in found[:9]] == approx(expected[:9])
    assert len({tuple(path.states) for path in found}) == len(found)
    assert model.decode(x, lengths, beam=1e99).log_prob == approx(found[0].log_prob)
    greedy = model.decode(x, lengths, beam=1)
    assert np.exp(greedy.log_prob) == approx(chance(tuple(greedy.states)))


def test_the_runner_up_of_the_cipher(examples):
    best, second = markova.load(examples / "cipher.toml").decode("ωαγτ", k=2)
    assert ("".join(best.states), "".join(second.states)) == ("pass", "pasa")
    assert np.exp(second.log_prob) == approx(0.0002646)


def test_a_long_series_with_gaps(gm, two):
    x = np.where(np.arange(200_000) % 97 == 0, np.nan, np.tile(two, 500))
    exact = gm.decode(x)
    for path in gm.decode(x, k=3)[0], gm.decode(x, beam=1e6):
        assert path.log_prob == approx(exact.log_prob)


def test_a_beam_that_drops_every_path_says_so():
    model = markova.HMM([0.99, 0.01], np.eye(2), [[1, 0, 0], [0.5, 0.5, 0]])
    with pytest.raises(markova.InputError, match="beam: it dropped"):
        model.decode([0, 1], beam=10)
    with pytest.raises(markova.ImpossibleSequenceError, match="row 1"):
        model.decode([0, 2], k=2)
