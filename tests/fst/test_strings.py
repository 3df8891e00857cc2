"""Decoding, scoring and training."""

import numpy as np
import pytest
from fst_reference import machines, random_machine, strings, weight
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import markova
from markova import InputError, fst
from markova.fst import Arc, Fst, expectation, lattices

small = machines(n_states=3, n_arcs=5)


@given(machines(), st.lists(st.tuples(strings, strings), min_size=1, max_size=3))
def test_scores_sum_over_epsilon_cycles(machine, pairs):
    xs, ys = zip(*pairs, strict=True)
    assert np.exp(fst.score(machine, xs, ys)) == approx([weight(machine, *pair) for pair in pairs], abs=1e-14)
    assert np.exp(fst.score(machine, outputs=ys)) == approx([weight(machine, None, y) for y in ys], abs=1e-14)


@given(st.lists(small, min_size=1, max_size=3), st.lists(strings, max_size=3), st.sampled_from([None, 1e200]))
def test_decoding_agrees_with_the_whole_composition(cascade, texts, beam):
    whole = fst.compose(*cascade)
    forward, backward = fst.decode(cascade, texts, k=5, beam=beam), fst.decode(cascade, outputs=texts, k=5, beam=beam)
    for text, ahead, behind in zip(texts, forward, backward, strict=True):
        for found, operands in (ahead, (fst.string(text), whole)), (behind, (whole, fst.string(text))):
            assert [p.weight for p in found] == approx([p.weight for p in fst.best_paths(fst.compose(*operands), 5)])
            for path in found[:1]:
                assert weight(whole, path.input, path.output, best=True) == approx(path.weight)


def test_a_beam_drops_a_slow_starter():
    arcs = [(0, 1, "a", "quick", 1), (0, 2, "a", "slow", 0.01), (1, 3, "b", None, 1e-5), (2, 3, "b", None, 1)]
    machine = Fst(arcs, final=3)
    found = [fst.decode(machine, ["ab"], beam=beam)[0][0] for beam in (10, 1000, np.inf)]
    assert [path.output for path in found] == [("quick",), ("slow",), ("slow",)]
    assert [path.weight for path in found] == approx([1e-5, 0.01, 0.01])


@pytest.mark.parametrize("n", [254, 255, 256, 65_535])
def test_the_last_and_an_unknown_symbol_at_the_edge_of_a_narrow_type(n):
    home, codes, names = np.zeros(n, int), np.arange(1, n + 1), range(n)
    machine = fst.from_arrays(home, home, codes, codes, home, log_finals=[0], input_symbols=names, output_symbols=names)
    found = fst.decode(machine, [[n - 1, 0], [n]])
    assert [[(path.input, path.output) for path in paths] for paths in found] == [[((n - 1, 0),) * 2], []]


def test_a_beam_weighs_derivations_after_their_epsilons():
    detour = [(0, 1, None, 1e-6), (0, 2, None), (2, 1, None), (1, 3, "a", "good", 1), (2, 4, "a", "bad", 0.1)]
    machine = Fst([*detour, (3, 5, None, 1e-9), (4, 5, None, 1e-9), (5, 6, "b", None, 1)], final=6)
    assert fst.decode(machine, ["ab"], beam=2)[0][0].output == ("good",)


def test_the_limit_is_for_one_string_and_not_for_a_batch():
    machine, texts = Fst([(0, 0, "a", y, 0.1) for y in range(9)], final=0), ["?" * 300] + ["aa"] * 2000
    assert fst.score(machine, texts, max_arcs=1000)[1:] == approx([np.log(0.81)] * 2000)
    with pytest.raises(InputError, match="more than 1,000 arcs"):
        fst.score(machine, [*texts, "a" * 200], max_arcs=1000)


@given(machines(n_states=6, n_arcs=25), st.floats(1, 30))
def test_a_beam_finds_true_paths(machine, beam):
    for path in fst.decode(machine, ["abab", "bb"], beam=beam, k=3, arcs=True)[0]:
        arcs = list(machine.arcs(path.arcs))
        assert [arc.source for arc in arcs[1:]] == [arc.target for arc in arcs[:-1]]
        ends = np.exp(machine.log_start) * machine.final[arcs[-1].target]
        assert path.weight == approx(ends * np.prod([arc.weight for arc in arcs]))


def test_text_is_letters_or_words_as_the_machine_has_them():
    letters, words = Fst([(0, 0, "a", "x", 1)], final=0), Fst([(0, 0, "an", "x", 1)], final=0)
    assert [paths[0].output for paths in fst.decode(letters, ["aa", "a a", ["a", None, "a"]])] == [("x", "x")] * 3
    assert [len(paths) for paths in fst.decode(words, ["an an", "an ox", ""])] == [1, 0, 1]


def test_batches_and_threads_change_nothing(monkeypatch):
    cascade, random = [random_machine(seed, 5, 20) for seed in (1, 2)], np.random.default_rng(0)
    texts = ["".join(random.choice(["a", "b"], size)) for size in random.integers(0, 12, 150)]

    def results():
        found = fst.decode(cascade, texts, k=2)
        assert found[::-1] == list(found)[::-1]
        return list(found), fst.train(cascade, outputs=texts, max_iter=2).history

    decoded, history = results()
    monkeypatch.setattr(lattices, "BATCH_ARCS", 3000)
    monkeypatch.setattr(expectation, "MOST_KEPT", 20_000)
    threaded = results()
    monkeypatch.setenv("MARKOVA_THREADS", "1")
    assert threaded == results()
    assert threaded == (decoded, approx(history))


@given(small, small, strings, strings)
def test_expected_counts_are_the_gradient_of_the_log_weight(a, b, x, y):
    if fst.score([a, b], [x], [y])[0] == -np.inf:
        return
    counts = expectation.Corpus([a, b], [x], [y], [2.0]).expect([a.graph.weights, b.graph.weights])[1]
    for m, machine in enumerate((a, b)):
        direction = np.cos(np.arange(machine.n_arcs))
        nudged = (machine.reweighted(machine.graph.weights + step * direction) for step in (1e-5, -1e-5))
        up, down = (fst.score([a, own] if m else [own, b], [x], [y])[0] for own in nudged)
        assert counts[m] @ direction == approx(2 * (up - down) / 2e-5, abs=1e-6)


@given(small, small, st.sampled_from(["joint", "conditional"]))
def test_em_never_loses_likelihood(a, b, how):
    cascade = [fst.normalise(fst.trim(a)), fst.normalise(fst.trim(b))]
    texts = [y for y in ("ab", "b", "aab", "bba", "") if fst.score(cascade, outputs=[y])[0] > -np.inf]
    if not texts or (how == "conditional" and any(arc.input is None for arc in b.arcs())):
        return
    result = fst.train(cascade, outputs=texts, normalise=["joint", how], max_iter=8, tol=0)
    assert min(np.diff(result.history)) > -1e-9
    assert fst.score(result.machines, outputs=texts).sum() == approx(result.log_likelihood)


def test_training_a_cascade_is_baum_welch():
    model = markova.HMM([0.6, 0.4], [[0.5, 0.3], [0.3, 0.6]], [[0.7, 0.3], [0.2, 0.8]], end=[0.2, 0.1])
    sample = model.sample(300, seed=0)
    moves = [(i, j, j, model.transitions[i, j]) for i, j in np.ndindex(2, 2)]
    source = Fst([("go", 0, 0, 0.6), ("go", 1, 1, 0.4), *moves], final={0: 0.2, 1: 0.1})
    channel = Fst([(0, 0, k, m, model.emissions.probabilities[k, m]) for k, m in np.ndindex(2, 2)], final=0)
    texts = np.split(sample.observations.ravel(), np.cumsum(sample.lengths)[:-1])
    result = fst.train([source, channel], outputs=texts, max_iter=5, tol=0)
    fit = markova.fit(sample.observations, lengths=sample.lengths, init=model, max_iter=5, tol=0)
    assert result.log_likelihood == approx(fit.log_likelihood, rel=1e-10)
    assert [arc.weight for arc in result.machines[1].arcs()] == approx(fit.model.emissions.probabilities.ravel())
    assert fst.check_proper(result.machines[0])


def test_locks_ties_smoothing_and_unused_arcs():
    marks = {"ax": "locked", "ay": None, "az": None, "bx": 1, "by": None, "cx": 1, "cy": None, "dx": None, "dy": None}
    machine = Fst([Arc(0, 0, *pair, 0.1 if pair == "dx" else 0.4, tie) for pair, tie in marks.items()], final=0)

    def trained(**options):
        result = fst.train(
            machine, ["a", "a", "bb", "cc", "e"], ["y", "z", "xy", "yy", "x"], counts=[3, 1, 1, 1, 1], **options
        )
        assert (result.skipped, result.converged) == ([4], True)
        return [arc.weight for arc in result.machines[0].arcs()]

    assert trained() == approx([0.4, 0.45, 0.15, 0.25, 0.75, 0.25, 0.75, 0.2, 0.8])
    assert trained(smoothing=1) == approx([0.4, 0.4, 0.2, 3 / 8, 5 / 8, 3 / 8, 5 / 8, 0.5, 0.5])
    with pytest.raises(InputError, match="no example has a derivation"):
        fst.train(machine, ["e"], ["x"])


def test_restarts_leave_a_saddle():
    machine = Fst([(p, q, symbol, 1) for p in (0, 1) for q in (0, 1) for symbol in "ab"], start=[0, 1], final=[0, 1])
    plain, restarted = (fst.train(machine, outputs=["ab" * 10], restarts=n).log_likelihood for n in (0, 3))
    assert plain < -13
    assert restarted == approx(10 * np.log(10 / 11) + np.log(1 / 11), abs=1e-3)
