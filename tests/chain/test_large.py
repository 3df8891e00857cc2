"""Each way of solving a large chain, on chains whose answers are known in closed form."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from markova import InputError
from markova.chain import MarkovChain
from markova.chain.linear import solve


def arcs(sources, targets, weights, n):
    return sparse.csr_array((np.broadcast_to(weights, len(sources)).astype(float), (sources, targets)), shape=(n, n))


def path(n):
    return sparse.diags_array([np.ones(n - 1)] * 2, offsets=[1, -1]).tocsr()


def mesh(side):
    return sparse.kronsum(path(side), path(side)).tocsr()


def tangle(n, seed=0):
    """A random graph, held together by a ring."""
    sources, targets = np.arange(n).repeat(4), np.random.default_rng(seed).integers(n, size=4 * n)
    targets[::4] = np.roll(np.arange(n), 1)
    return arcs(sources, targets, 1, n)


def queue(n, up):
    states = np.arange(n)
    ends = np.r_[np.minimum(states + 1, n - 1), np.maximum(states - 1, 0)]
    return arcs(np.r_[states, states], ends, np.r_[np.broadcast_to(up, n), 1 - np.broadcast_to(up, n)], n)


def linked(n, link):
    one = tangle(n) + tangle(n).T
    return sparse.block_diag([one, 3 * one, 2 * one]) + arcs([5, n + 9, n, 2 * n], [n + 9, 5, 2 * n, n], link, 3 * n)


def wells(side):
    """Two corners of a grid, with a barrier of e^-60 between them and no weak arc anywhere."""
    x, y = np.divmod(np.arange(side**2), side)
    scale = sparse.diags_array(np.exp(30 * abs(x + y - side + 1) / side))
    return scale @ mesh(side) @ scale


GRAPHS = {
    "path": lambda: path(20_000),
    "mesh": lambda: mesh(90),
    "star": lambda: arcs(np.arange(1, 5000), np.zeros(4999, int), 1, 5000),
    "tangle": lambda: tangle(12_000),
    "dense": lambda: tangle(333).toarray(),
    "nearly apart": lambda: linked(4000, 1e-18),
    "weakly linked": lambda: linked(4000, 1e-6),
    "linked near rounding": lambda: linked(4000, 1e-13),
    "nearly apart, dense": lambda: linked(100, 1e-40).toarray(),
    "two wells": lambda: wells(80),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_a_walk_on_a_graph_stays_in_proportion_to_degree(name):
    graph = GRAPHS[name]()
    graph = graph + graph.T
    degrees = graph.sum(1)
    chain = MarkovChain(graph / degrees[:, None])
    assert_allclose(chain.stationary(), degrees / degrees.sum(), rtol=1e-12)
    returning = 1 + (chain.transitions @ chain.hitting_times(7))[7]
    assert returning == pytest.approx(degrees.sum() / degrees[7], rel=1e-12)  # Kac's formula


@pytest.mark.parametrize(("n", "form"), [(30_000, sparse.csr_array), (600, sparse.csr_array.toarray)])
@pytest.mark.parametrize("up", [0.1, 0.9])
def test_shares_that_span_more_than_a_float(n, form, up):
    law = MarkovChain(form(queue(n, up))).stationary()
    assert_allclose((law if up < 0.5 else law[::-1])[:200], 8 / 9 * 9.0 ** -np.arange(200), rtol=1e-11)


def test_a_barrier_beyond_floating_point_is_refused():
    with pytest.raises(InputError, match="floating point"):
        MarkovChain(queue(4000, np.repeat([0.1, 0.9], 2000))).stationary()


def test_a_long_ring_and_a_long_ruin():
    n, states = 20_000, np.arange(20_000)
    ring = MarkovChain(arcs(states, np.roll(states, -1), 1, n))
    assert [own.period for own in ring.classes()] == [n]
    assert ring.probability(0, 77, steps=77) == 1
    inner = states[1:-1]
    ruin = MarkovChain(
        arcs(np.r_[inner, inner, 0, 0, n - 1, n - 1], np.r_[inner - 1, inner + 1, 0, 0, n - 1, n - 1], 0.5, n)
    )
    assert_allclose(ruin.absorption().probabilities[:, 1], states / (n - 1), rtol=1e-12)
    assert_allclose(ruin.absorption().steps, states * (n - 1 - states), rtol=1e-12)


@pytest.mark.parametrize(
    "graph", [lambda: path(5000), lambda: mesh(60), lambda: tangle(12_000), lambda: tangle(9).toarray()]
)
def test_solve_sums_the_paths_or_says_that_they_diverge(graph):
    matrix = graph() / graph().sum(1)[:, None]
    matrix, x = (
        matrix.tocsr() if sparse.issparse(matrix) else matrix,
        1 + np.random.default_rng(0).random(len(matrix.sum(1))) / 1e3,
    )
    assert_allclose(solve(0.999 * matrix, x - 0.999 * matrix @ x), x, rtol=1e-11)
    for radius in 1, 1.001, 3:
        assert np.isnan(solve(radius * matrix, np.ones(len(x)))).all()


@pytest.mark.parametrize("state_count", [64, 4096])
def test_solve_keeps_all_digits_of_an_ill_conditioned_system(state_count):
    gap = 2.0**-40  # every weight is exact in float64, and so is the solution
    solution = solve(tangle(state_count) * ((1 - gap) / 4), np.ones(state_count))
    assert_allclose(solution, 1 / gap, rtol=1e-14)
