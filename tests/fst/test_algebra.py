"""Each operation against enumeration or dense linear algebra, and the laws that tie them together."""

import itertools
from collections import Counter

import numpy as np
import pytest
from fst_reference import machines, paths, random_machine, relation, strings, weight
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from markova import InputError, fst
from markova.fst import Fst

small = machines(n_states=3, n_arcs=4)
acyclic = machines(acyclic=True, n_arcs=5)


def agree(a, b, x, y):
    return np.exp(fst.score(a, [x], [y])) == approx(np.exp(fst.score(b, [x], [y])), rel=1e-9, abs=0)


@given(acyclic, acyclic)
def test_composition_has_one_path_for_each_pair_of_paths(a, b):
    pairs = itertools.product(paths(a, 4), paths(b, 4))
    expected = sorted((x, z, v * w) for (x, y, v), (read, z, w) in pairs if y == read)
    found = sorted(paths(fst.compose(a, b), 8))
    assert [path[:2] for path in found] == [path[:2] for path in expected]
    assert [path[2] for path in found] == approx([path[2] for path in expected])


@given(small, small, small, strings, strings)
def test_laws(a, b, c, x, y):
    compose, union, concatenate, invert = fst.compose, fst.union, fst.concatenate, fst.invert
    assert agree(compose(compose(a, b), c), compose(a, compose(b, c)), x, y)
    assert agree(compose(a, b, c), [a, b, c], x, y)
    assert agree(compose(union(a, b), c), union(compose(a, c), compose(b, c)), x, y)
    assert agree(invert(compose(a, b)), compose(invert(b), invert(a)), x, y)
    assert agree(concatenate(a, union(b, c)), union(concatenate(a, b), concatenate(a, c)), x, y)
    assert agree(concatenate(concatenate(a, b), c), concatenate(a, b, c), x, y)
    assert agree(union(a, b), union(b, a), x, y)


@given(machines(), machines())
def test_totals(a, b):
    s, t = weight(a), weight(b)
    assert fst.total(a) == approx(s)
    assert fst.total(fst.union(a, b)) == approx(s + t)
    assert fst.total(fst.concatenate(a, b)) == approx(s * t)
    if s < 0.99:
        assert fst.total(fst.closure(a)) == approx(1 / (1 - s))
        assert fst.total(fst.closure(a, at_least_once=True)) == approx(s / (1 - s))
    elif s > 1.01:
        with pytest.raises(InputError, match="infinite"):
            fst.total(fst.closure(a))


@given(machines(), strings, strings, st.booleans())
def test_epsilon_removal_and_projection_keep_weights(machine, x, y, best):
    direct = fst.remove_epsilons(machine, best=best)
    assert all(arc.input or arc.output for arc in direct.arcs())
    assert weight(direct, x, y, best) == approx(weight(machine, x, y, best), abs=1e-14)
    assert weight(fst.trim(machine), x, y) == approx(weight(machine, x, y), abs=1e-14)
    assert weight(fst.project(machine, "output"), y, y) == approx(weight(machine, None, y), abs=1e-14)


@given(machines(n_states=3, n_arcs=3), st.integers(1, 60))
def test_best_paths_through_cycles(machine, k):
    found, listed = fst.best_paths(machine, k), sorted((path[2] for path in paths(machine, 7)), reverse=True)
    weights = [path.weight for path in found]
    assert all(a >= b * (1 - 1e-12) for a, b in itertools.pairwise(weights))
    assert len({tuple(path.arcs) for path in found}) == len(found)
    short = [path.weight for path in found if len(path.arcs) <= 7]
    assert short == approx(listed[: len(short)])
    assert len(short) == len(listed) or (len(found) == k and listed[len(short)] <= weights[-1] * (1 + 1e-9))
    for path in found:
        arcs = list(machine.arcs(path.arcs))
        assert [arc.source for arc in arcs] == [0, *(arc.target for arc in arcs)][:-1]
        ends = np.exp(machine.log_start) * machine.final[arcs[-1].target if arcs else 0]
        assert path.weight == approx(ends * np.prod([arc.weight for arc in arcs]))


def test_best_paths_allow_weights_above_one_and_cycles_of_weight_one():
    machine = Fst([(0, 1, "a", 10), (1, 2, "b", 0.3), (2, 0, "c", 1 / 3), (1, 3, "d", 0.01), (2, 3, "e", 5)], final=3)
    assert [path.weight for path in fst.best_paths(machine, 4)] == approx([15] * 4)
    with pytest.raises(InputError, match="above 1"):
        fst.best_paths(fst.closure(machine))


def test_a_divergent_cycle_matters_only_on_a_whole_path():
    arcs = [(0, 1, "a", 0.5), (0, 2, "b", 1), (2, 2, None, 3), (4, 4, None, 3), (4, 1, "c", 1)]
    assert fst.total(Fst(arcs, final=1)) == approx(0.5)
    for loops in [0.1, 0.2, 0.7], [1.5]:
        machine = Fst([(0, 1, "a", 1), *((1, 1, None, loop) for loop in loops)], final=1)
        for operation in fst.total, fst.remove_epsilons, fst.sample, lambda m: fst.score(m, ["a"]):
            with pytest.raises(InputError, match="infinite"):
                operation(machine)


@pytest.mark.parametrize("seed", range(3))
def test_large_cycles_are_summed(seed):
    machine = random_machine(seed, n_states=400, n_arcs=1600)
    assert fst.total(machine) == approx(weight(machine), rel=1e-10)
    assert fst.best_paths(machine)[0].weight == approx(weight(machine, best=True))
    with pytest.raises(InputError, match="infinite"):
        fst.total(machine.reweighted(machine.graph.weights + 0.8))


def test_a_large_cycle_whose_sums_are_beyond_the_doubles():
    ring = [(i, (i + 1) % 3000, symbol, 0.1) for i in range(3000) for symbol in "abc"]
    assert fst.log_total(Fst(ring, final=2999)) == approx(2999 * np.log(0.3))


@pytest.mark.parametrize("back", [0, 1])
def test_a_large_cycle_whose_best_path_is_next_to_nothing(back):
    """A left-to-right model that starts again, and a random walk."""
    steps = [(i, i + 1, "up", 0.6) for i in range(3000)] + [(i, max(i - back, 0), "not", 0.4) for i in range(3000)]
    machine = Fst([*steps, (3000, 0, "again", 0.5)], final={3000: 0.5})
    assert fst.total(machine) == approx(1, rel=1e-9)
    with pytest.raises(InputError, match="infinite"):
        fst.total(Fst([*steps, (3000, 0, "again", 1)], final={3000: 0.5}))


def test_a_chain_of_a_million_states():
    chain = fst.string("ab" * 500_000)
    rewrite = Fst([(0, 0, "a", "x", 0.5), (0, 0, "b", None, 1)], final=0)
    result = fst.compose(chain, rewrite)
    assert fst.log_total(result) == approx(500_000 * np.log(0.5))
    assert fst.best_paths(result, 2)[0].output == ("x",) * 500_000
    assert fst.minimise(fst.project(result, "output")).n_states == 500_001


@given(machines(acyclic=True, acceptor=True, n_states=5), st.booleans())
def test_determinising_keeps_each_strings_weight(machine, best):
    expected = {x: weight(machine, x, x, best) for x, _ in relation(machine)}
    for result in fst.determinise(machine, best=best), fst.minimise(machine, best=best):
        assert max(Counter((arc.source, arc.input) for arc in result.arcs()).values(), default=1) == 1
        assert {x: w for x, _, w in paths(result, 6)} == approx(expected)
    futures = set()  # by Myhill and Nerode, a state for each distinct future, up to a factor
    for prefix in {x[:n] for x in expected for n in range(len(x) + 1)}:
        future = sorted((x[len(prefix) :], w) for x, w in expected.items() if x[: len(prefix)] == prefix)
        futures.add(tuple((suffix, round(np.log(w / future[0][1]), 8)) for suffix, w in future))
    assert result.n_states == max(len(futures), 1)


@pytest.mark.parametrize("loop", [0.3, 1, 7])
def test_minimising_cycles_of_any_weight(loop):
    """Six states count the a's, where three would do, with weights moved about."""
    scale = np.random.default_rng(0).uniform(0.1, 5, 6)
    arcs = [(i, (i + 1) % 6, "a", loop * scale[(i + 1) % 6] / scale[i]) for i in range(6)]
    machine = Fst(arcs + [(i, i, "b", 2) for i in range(6)], final={0: 1 / scale[0], 3: 1 / scale[3]})
    result, texts = fst.minimise(machine), ["", "aaa", "abaaabaa", "aa"]
    assert result.n_states == 3
    assert fst.score(result, texts) == approx(fst.score(machine, texts))


def test_size_limits():
    twins = Fst([(0, 1, "a"), (0, 2, "a"), (1, 1, "a", 0.5), (2, 2, "a", 0.4), (1, 3, "b"), (2, 3, "c")], final=3)
    with pytest.raises(InputError, match="50,000 arcs"):
        fst.determinise(twins, max_arcs=50_000)
    with pytest.raises(InputError, match="more than 500 arcs"):
        fst.compose(*[random_machine(seed, 30, 200) for seed in range(2)], max_arcs=500)
    with pytest.raises(InputError, match="only an acceptor"):
        fst.determinise(Fst([(0, 1, "a", "b", 1)], final=1))


def test_too_many_paths_are_refused_before_any_search():
    divergent = Fst([(0, 0, None, 2.0)], final=0)
    for call in fst.best_paths, fst.sample, lambda machine, k: fst.decode(machine, [""], k=k):
        with pytest.raises(InputError, match="got 1,000,000,000; the limit is 10,000,000"):
            call(divergent, 10**9)


@given(acyclic, st.floats(1, 50))
def test_pruning_keeps_just_the_arcs_of_good_paths(machine, beam):
    everything = fst.best_paths(machine, 1000)
    good = [path for path in everything if path.weight * beam >= everything[0].weight]
    pruned = fst.prune(machine, beam=beam)
    assert set(pruned.arcs()) == {arc for path in good for arc in machine.arcs(path.arcs)}
    assert [path.weight for path in fst.best_paths(pruned, len(good))] == approx([path.weight for path in good])


@given(machines())
def test_normalising(machine):
    proper = fst.normalise(fst.trim(machine))
    assert fst.check_proper(proper)
    assert fst.total(proper) == approx(1)
    sums = Counter()
    for arc in fst.normalise(machine, "conditional").arcs():
        sums[arc.source, arc.input] += arc.weight
    assert list(sums.values()) == approx([1] * len(sums))


def test_sums_of_one_do_not_make_a_machine_proper():
    leaky = Fst([("go", "trap", "a", 0.5), ("trap", "trap", "a", 1)], final={"go": 0.5})
    verdict = fst.check_proper(leaky)
    assert (bool(verdict), verdict.unnormalised, verdict.trapped) == (False, {}, ["trap"])
    assert fst.total(leaky) == approx(0.5)
    assert fst.check_proper(Fst([(0, 1, "a", 0.7)], final=1)).unnormalised == {0: approx(0.7)}


def test_samples_follow_the_weights():
    machine, n = random_machine(3), 40_000
    drawn = fst.sample(machine, n, seed=0)
    for (x, y), count in Counter((path.input, path.output) for path in drawn).most_common(8):
        share = weight(machine, x, y) / weight(machine)
        assert count == approx(n * share, abs=4 * np.sqrt(n * share))
    likeliest = max(drawn, key=lambda path: path.weight)
    assert likeliest.weight == approx(weight(machine, best=True))


def test_orderings_are_each_accepted_once():
    found = [path.input for path in fst.best_paths(fst.orderings("abba"), 100)]
    assert sorted(found) == sorted(set(itertools.permutations("abba")))


def test_a_machine_without_paths_goes_through_every_operation():
    nothing = fst.compose(fst.string("a"), fst.string("b"))
    for operation in fst.trim, fst.minimise, fst.normalise, fst.union, fst.concatenate, lambda m: fst.prune(m, beam=2):
        assert (fst.total(operation(nothing)), fst.best_paths(operation(nothing))) == (0, [])


def test_several_starts():
    machine = Fst([("p", "z", "a"), ("q", "z", "b", 0.5)], start={"p": 0.2, "q": 0.8}, final=["z"])
    assert relation(machine) == approx({(("a",), ("a",)): 0.2, (("b",), ("b",)): 0.4})


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Fst([(0, 1, "a", "b")], final=1), "arcs, entry 0: got the weight 'b'"),
        (lambda: Fst([(0, 1, "a", -1)], final=1), "from 0 up"),
        (lambda: Fst([(0, 1, "a", np.nan)], final=1), "from 0 up"),
        (lambda: Fst([(0, 1)], final=1), "give .source"),
        (lambda: Fst([(0, 1, "a")], final="1"), "final: no arc has the state '1'"),
        (lambda: Fst([(0, 1, "a")], start="0", final=1), "start: no arc has the state '0'"),
        (lambda: Fst([(0, 1, ["a"])], final=1), "hashable"),
        (
            lambda: fst.from_arrays([0], [2], [1], [1], [0], log_finals=[0, 0], input_symbols="a", output_symbols="a"),
            "targets",
        ),
        (lambda: fst.decode(fst.string("a"), "a"), "a list of strings"),
        (lambda: fst.decode(fst.string("a"), ["a"], beam=0.1), "beam"),
        (lambda: fst.score(fst.string("a"), ["a"], []), "as many"),
        (lambda: fst.compose(fst.string("a"), "a"), "give machines"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(InputError, match=message):
        make()
