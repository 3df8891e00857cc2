"""The answers of `dense.py` for a sparse chain.

States with few neighbours are eliminated in rounds, again without a subtraction, which consumes paths, rings and trees.
What remains is dense if it is small. Otherwise a few *pins* are set aside, one in each region that is slow to leave:
the other states then form a well-conditioned linear system, and the chain watched at the pins is small and dense.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from markova.chain import dense
from markova.chain.csr import remove_loops
from markova.errors import InputError

FEW, MOST_DENSE = 200, 3000  # states at which the rounds stop, and up to which the remainder is dense
MOST_FILL = 150  # arcs in times arcs out, of a state that a round may eliminate
MOST_VISITS = 1e13  # to a state between pins; beyond it, rounding could hide a whole region
MOST_PINS = 32
STOP_RATES = 1e-9, 1e-7, 1e-5  # for each step of the walk that selects the next pin


class _Round(NamedTuple):
    gone: np.ndarray  # a mask over the states before the round
    leaving: np.ndarray  # each gone state's chance of moving on
    entering: Any  # (kept, gone)
    onward: Any  # (gone, kept), given that it moves on


def stationary(matrix: Any) -> np.ndarray:
    """Of an irreducible chain."""
    arcs, leak, rounds = _reduced(matrix, np.zeros(matrix.shape[0]))
    if len(leak) <= MOST_DENSE:
        law = dense.stationary(arcs.toarray())
    else:
        inward = arcs.T.tocsr()
        pins, visits = _pinned(arcs, leak, [int(inward.sum(1).argmax())], lambda pins: arcs[pins].toarray().T, True)
        weights = dense.stationary((inward[pins] @ visits).T)
        law = visits @ weights
    for gone, leaving, entering, _ in reversed(rounds):
        law = _merged(gone, law @ entering / leaving, law)
        law /= law.sum()
    return law / law.sum()


def accumulated(matrix: Any, leak: np.ndarray, right: np.ndarray) -> np.ndarray:
    """(n, m) x = right + matrix @ x, in a chain that is left for good with chance `leak` from each state."""
    arcs, leak, rounds = _reduced(matrix, leak)
    own = []
    for gone, leaving, entering, _ in rounds:
        own.append(right[gone] / leaving[:, None])
        right = right[~gone] + entering @ own[-1]
    if len(leak) <= MOST_DENSE:
        x = dense.accumulated(arcs.toarray(), leak, right)
    else:
        pins, x = _pinned(arcs, leak, [], lambda p: np.c_[arcs[:, p].toarray(), leak, right] if p else right, False)
        if k := len(pins):
            watched = arcs[pins] @ x
            at_pins = dense.accumulated(watched[:, :k], watched[:, k] + leak[pins], watched[:, k + 1 :] + right[pins])
            x = x[:, :k] @ at_pins + x[:, k + 1 :]
    for gone, _, _, onward in reversed(rounds):
        x = _merged(gone, own.pop() + onward @ x, x)
    return x


def _merged(gone: np.ndarray, of_gone: np.ndarray, of_kept: np.ndarray) -> np.ndarray:
    whole = np.empty((len(gone), *of_kept.shape[1:]))
    whole[gone], whole[~gone] = of_gone, of_kept
    return whole


def _reduced(matrix: Any, leak: np.ndarray) -> tuple[Any, np.ndarray, list[_Round]]:
    """Rounds go on while they leave fewer arcs. No two states of one round are neighbours."""
    arcs, rounds, random = remove_loops(matrix), [], np.random.default_rng(0)
    while (n := len(leak)) > FEW:
        leaving, degrees = arcs.sum(1) + leak, np.diff(arcs.indptr)
        fill = np.bincount(arcs.indices, minlength=n) * degrees
        gone = (fill <= MOST_FILL) & (leaving > dense.TINY)
        rank, sources = np.where(gone, fill + random.permutation(n) / n, np.inf), np.repeat(np.arange(n), degrees)
        gone[np.where(rank[sources] > rank[arcs.indices], sources, arcs.indices)] = False
        kept, onward = arcs[~gone], arcs[gone][:, ~gone]
        onward.data /= np.repeat(leaving[gone], np.diff(onward.indptr))
        entering = kept[:, gone]
        smaller = remove_loops(kept[:, ~gone] + entering @ onward)
        if gone.all() or smaller.nnz + smaller.shape[0] > 0.98 * (arcs.nnz + n):
            break
        rounds.append(_Round(gone, leaving[gone], entering, onward))
        arcs, leak = smaller, leak[~gone] + entering @ (leak[gone] / leaving[gone])
    return arcs, leak, rounds


def _is_well_conditioned(leaving: np.ndarray, backward: bool, rough: Callable[[np.ndarray], np.ndarray]) -> bool:
    visits = rough(np.ones(len(leaving))) * leaving if backward else rough(leaving)
    return bool(np.abs(visits).max() < MOST_VISITS)


def _pinned(
    arcs: Any, leak: np.ndarray, pins: list[int], sides: Callable[[list[int]], np.ndarray], backward: bool
) -> tuple[list[int], np.ndarray]:
    """The pins, and the solution off them for the right-hand `sides`. At pin k it is 1 in column k, and else 0."""
    from markova.chain.double_double import sum_rows  # imports Numba, which smaller chains do not need
    from markova.chain.linear import solve_balance

    leaving = sum_rows(arcs.indptr, arcs.data, leak)
    while len(pins) <= MOST_PINS:
        free = np.delete(np.arange(len(leak)), pins)
        inner, diagonal, right = arcs[free][:, free], leaving[free], sides(pins)
        trusts = partial(_is_well_conditioned, diagonal[:, 0].copy(), backward)
        x = np.zeros(right.shape)
        x[free] = solve_balance(inner.T.tocsr() if backward else inner, diagonal, right[free], trusts)
        if np.isfinite(x).all():
            x[pins, range(len(pins))] = 1.0
            return pins, np.maximum(x, 0.0)
        # A long walk spends its steps where the chain is slow to leave. A shorter one is better conditioned.
        for rate in STOP_RATES:
            visits = solve_balance(inner.T.tocsr(), diagonal * (1 + rate), np.ones(len(free))) * diagonal[:, 0]
            if np.isfinite(visits).all():
                break
        else:
            break
        pins = [*pins, int(free[visits.argmax()])]
    raise InputError(
        f"transitions: the chain has over {MOST_PINS} regions that it almost never leaves, or mixes too slowly for "
        "a graph so tangled; give it as a dense array, if that fits in memory"
    )
