"""Markov chains beside PyDTMC and QuantEcon, and sparse chains of a million states.

Each timing starts from the plain matrix or sequence, so that no side can answer from a cache.
"""

import time
from copy import copy
from itertools import product

import numpy as np
import pydtmc
import quantecon
from scipy import sparse

from benchmarks.measure import heading, ratio, row, seconds
from markova import chain
from markova.chain import MarkovChain

MILLION = 10**6


def random_matrix(n, shape):
    """Every move is possible, or else a third of them and a ring that keeps the chain irreducible."""
    random = np.random.default_rng(n)
    weights = random.exponential(size=(n, n))
    if shape == "with zeros":
        weights = weights * (random.random((n, n)) < 1 / 3) + np.roll(np.eye(n), 1, axis=1) + np.eye(n)
    return weights / weights.sum(1, keepdims=True)


def timed(call):
    """The answer and the time. What takes seconds is run once."""
    began = time.perf_counter()
    answer = call()
    first = time.perf_counter() - began
    return answer, first if first > 4 else seconds(call, 0.15)


def spelled(taken):
    return f"{taken * 1e3:.3g} ms" if taken < 1 else f"{taken:.3g} s"


def beside(task, agree, ours, dtmc=None, economist=None):
    (answer, own), cells = timed(ours), []
    for peer in dtmc, economist:
        if peer is None:
            cells.append("")
            continue
        theirs, taken = timed(peer)
        assert agree(answer, theirs), task
        cells.append(f"{ratio(taken / own)} ({spelled(taken)})")
    row(task, spelled(own), *cells)


def close(ours, theirs):
    return np.allclose(ours, theirs, rtol=1e-8, atol=0)


def compare(n, shape):
    matrix, names, title = random_matrix(n, shape), [f"s{k:04}" for k in range(n)], f"{n:,} states, {shape}"
    # PyDTMC builds a graph with each chain, which takes seconds. It gets an unused copy of one ready made.
    ready = pydtmc.MarkovChain(matrix, names)

    def dtmc():
        return copy(ready)

    law = MarkovChain(matrix).stationary()

    def follows_the_chain(*paths):
        """Two walks differ, so each is held to the chain: its mean surprise is the entropy rate."""
        entropy = -law @ (matrix * np.log(np.where(matrix > 0, matrix, 1))).sum(1)
        surprises = [-np.log(matrix[path[:-1], path[1:]]) for path in map(np.asarray, paths)]
        return all(abs(own.mean() - entropy) < 8 * own.std() / len(own) ** 0.5 for own in surprises)

    for length in (1000, MILLION) if n == 10 else (MILLION,):
        path = MarkovChain(matrix).sample(length, 0)
        words = [names[k] for k in path]
        beside(
            f"Fit {length:,} whole numbers; {title}",
            close,
            lambda path=path: chain.fit(path).maximum_likelihood_fit.model.transitions,
            economist=lambda path=path: quantecon.markov.estimate_mc(path).P,
        )
        if shape == "dense":  # PyDTMC takes only names
            beside(
                f"Fit {length:,} names; {title}",
                close,
                lambda words=words: chain.fit(words).maximum_likelihood_fit.model.transitions,
                lambda words=words: pydtmc.MarkovChain.fit_sequence("mle", names, words).p,
                lambda words=words: quantecon.markov.estimate_mc(words).P,
            )
    for length in 1000, MILLION:
        beside(
            f"Simulate {length:,} steps; {title}",
            follows_the_chain,
            lambda length=length: MarkovChain(matrix).sample(length, np.random.default_rng(0)),
            (lambda: dtmc().simulate(999, output_indices=True, seed=0)) if length == 1000 else None,
            lambda length=length: quantecon.MarkovChain(matrix).simulate_indices(
                length, random_state=np.random.default_rng(0)
            ),
        )
    beside(
        f"Stationary law; {title}",
        close,
        lambda: MarkovChain(matrix).stationary(),
        lambda: dtmc().pi[0],
        lambda: quantecon.MarkovChain(matrix).stationary_distributions[0],
    )
    beside(
        f"The same, against the bare gth_solve, which checks nothing; {title}",
        close,
        lambda: MarkovChain(matrix).stationary(),
        economist=lambda: quantecon.gth_solve(matrix),
    )
    beside(
        f"Hitting times; {title}",
        close,
        lambda: MarkovChain(matrix).hitting_times(0),
        lambda: dtmc().hitting_times("mean", [0]),  # quicker than its first_passage_times_to
    )


def walk_on(sources, targets, weights=1.0):
    arcs = sparse.csr_array((np.broadcast_to(weights, len(sources)), (sources, targets)))
    return arcs / arcs.sum(1)[:, None]


def large_chains():
    random, states, side = np.random.default_rng(0), np.arange(MILLION), 1000
    up, down, fours = np.minimum(states + 1, MILLION - 1), np.maximum(states - 1, 0), states.repeat(4)
    yield "ring, period 1,000,000", walk_on(states, np.roll(states, -1))
    yield "random walk on a path", walk_on(np.r_[states, states], np.r_[up, down])
    yield "queue with a drift to 0", walk_on(np.r_[states, states], np.r_[up, down], np.repeat([0.3, 0.7], MILLION))
    jumps = random.integers(MILLION, size=4 * MILLION)
    jumps[::4] = np.roll(states, -1)
    yield "random graph, 4 arcs a state", walk_on(fours, jumps)
    jumps = random.integers(side, size=4 * MILLION)
    jumps[::4] = states % side
    yield "random layers, period 1,000", walk_on(fours, (fours // side + 1) % side * side + jumps)
    line = sparse.diags_array([np.ones(side - 1)] * 2, offsets=[1, -1])
    yield "random walk on a 1,000 by 1,000 grid, period 2", walk_on(*sparse.kronsum(line, line).nonzero())


def solve_large(title, matrix):
    began = time.perf_counter()
    law = MarkovChain(matrix).stationary()
    between = time.perf_counter()
    times = MarkovChain(matrix).hitting_times(0)
    ended = time.perf_counter()
    # Kac: the mean time to return to a state is the reciprocal of its share.
    error = max(abs(law @ matrix - law).sum(), abs(law[0] * (1 + (matrix @ times)[0]) - 1))
    assert error < 1e-9, title
    row(title, spelled(between - began), spelled(ended - between), f"{error:.0e}")


def main():
    heading("Markov chains: how many times faster", "Task", "Markova", "PyDTMC", "QuantEcon")
    for n, shape in product((10, 2000), ("dense", "with zeros")):
        compare(n, shape)
    heading("Sparse chains of a million states", "Chain", "Stationary law", "Hitting times", "Error in the checks")
    for title, matrix in large_chains():
        solve_large(title, matrix)


if __name__ == "__main__":
    main()
