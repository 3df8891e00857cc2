"""Transitions that depend on covariates, by a multinomial logit.

    P(i → j into row t) ∝ matrix[i, j] · exp(slopes[i, j] · covariates[t])

The row that is entered drives the move. A block works out a matrix for each of its gaps, a lane each.
"""

from functools import cached_property

import numpy as np

from markova.engine.blocks import Block, flattened, tile
from markova.engine.compiling import inline, kernel
from markova.engine.elementary import exp, exp_within_range, log
from markova.engine.products import PANEL, add_products
from markova.engine.semirings import SUM_PRODUCT, Semiring, as_probability, times
from markova.engine.steps import Varying
from markova.engine.transitions import Transitions, logarithm
from markova.engine.underflow import LOG_FLOOR
from markova.engine.vector import (
    LANES,
    Vector,
    every_lane,
    is_nan,
    load,
    maximum,
    minimum,
    prefetch,
    shift_down,
    splat,
    store,
    where,
)
from markova.engine.workspace import Workspace

TAME = 100.0  # logits within this of zero need no guard against overflow or underflow


class Driven(Transitions):
    """`matrix` is dense and holds where the covariates are zero. `slopes` is (K, K, C), and zero for staying."""

    def __init__(self, start: np.ndarray, matrix: np.ndarray, slopes: np.ndarray) -> None:
        super().__init__(start, matrix)
        self.slopes, self.width = np.array(slopes, order="C"), self.n_states**2

    @cached_property
    def log_odds(self) -> np.ndarray:
        """(K, K) of each move against staying."""
        logs = logarithm(self.matrix)
        return np.ascontiguousarray(logs - logs.diagonal()[:, None])


class DrivenBlock:
    """Stands in for the transitions within one block."""

    def __init__(self, transitions: Driven, covariates: np.ndarray, block: Block, work: Workspace) -> None:
        self.transitions, self.work, self.least_arc = transitions, work, 1.0
        steps, width = block.steps, covariates.shape[1]
        self.covariates = work.tiled("covariates", steps + 1, width)
        beyond = block.first + steps * LANES
        tile(flattened(covariates[block.first : beyond]), self.covariates[:steps].reshape(-1, LANES))
        _close(self.covariates, flattened(covariates[min(beyond, len(covariates) - 1)]))
        self._weights: dict[bool, np.ndarray] = {}

    def arcs(self, ring: Semiring, backward: bool = False) -> Varying:
        as_logs, chain = ring is not SUM_PRODUCT, self.transitions
        if as_logs not in self._weights:
            shape = len(self.covariates), chain.n_states, chain.n_states
            weights = self._weights[as_logs] = self.work.tiled("log moves" if as_logs else "moves", *shape)
            least = self.work.tiled("least", 1)
            _weigh(chain.log_odds, chain.slopes, self.covariates, as_logs, weights, least)
            self.least_arc = min(self.least_arc, float(least.min()))
        return Varying(self._weights[as_logs], backward, 0)

    def count(self, ring: Semiring, forward: np.ndarray, backward: np.ndarray) -> tuple[np.ndarray, ...]:
        """From what `smooth_rows` left: the expected moves, and two sums for a Newton step.

        With f = (1, covariates), n the chance of leaving from i and p the chances of the moves, those are the gradient
        [i, j] = Σ (moves - n p_j) f and, for j > l, the couplings [i, (j, l)] = Σ n p_j p_l f f'. Both pairs and the
        upper triangle of f f' are listed row by row.
        """
        n_states, n_terms = self.transitions.n_states, self.covariates.shape[1] + 1
        n_pairs, n_products = n_states * (n_states - 1) // 2, n_terms * (n_terms + 1) // 2
        sums, couplings = np.zeros((n_states, n_states, n_terms)), np.zeros((n_states, n_pairs, n_products))
        scratch = self.work.tiled("panels", n_states + n_pairs + n_products, PANEL + 1)
        panels = scratch[:n_states], scratch[n_states:-n_products], scratch[-n_products:]
        (moves := self.work.tiled("move counts", n_states, n_states)).fill(0.0)
        _count(ring, self.arcs(ring).weights, self.covariates, forward, backward, *panels, moves, sums, couplings)
        return moves.sum(2), sums, couplings


@kernel
def _close(covariates: np.ndarray, following: np.ndarray) -> None:
    """Padding becomes zero, and each lane's last gap is the next lane's first."""
    steps = len(covariates) - 1
    for c in range(covariates.shape[1]):
        for t in range(steps):
            z = load(covariates, t, c)
            store(where(is_nan(z), 0.0, z), covariates, t, c)
        store(shift_down(load(covariates, 0, c), following[c]), covariates, steps, c)


@kernel
def _weigh(
    log_odds: np.ndarray, slopes: np.ndarray, covariates: np.ndarray, as_logs: bool, out: np.ndarray, least: np.ndarray
) -> None:
    """A chance too small to hold is raised to FLOOR, as evidence is; `least` gets a bound on those above zero."""
    n_states, _, width = slopes.shape
    faintest = splat(1.0)
    for n in range(len(out)):
        extreme = splat(0.0)
        for i in range(n_states):
            for j in range(n_states):
                logit = splat(log_odds[i, j])
                if j != i and log_odds[i, j] > -np.inf:
                    for c in range(width):
                        logit += load(covariates, n, c) * slopes[i, j, c]
                    extreme = maximum(abs(logit), extreme)
                store(logit, out, n, i, j)
        if as_logs or not every_lane(extreme < TAME):
            faintest = minimum(faintest, _normalise_with_care(out, n, as_logs))
            continue
        for i in range(n_states):  # short loops of independent work, which the processor overlaps
            for j in range(n_states):
                if j != i:
                    is_possible = log_odds[i, j] > -np.inf
                    store(exp_within_range(load(out, n, i, j)) if is_possible else splat(0.0), out, n, i, j)
        for i in range(n_states):
            total = splat(1.0)
            for j in range(n_states):
                total += load(out, n, i, j)
            stay = 1.0 / total
            for j in range(n_states):
                store(load(out, n, i, j) * stay, out, n, i, j)
            store(stay, out, n, i, i)
    store(minimum(faintest, np.exp(-2 * TAME) / n_states), least, 0)


@inline
def _normalise_with_care(out: np.ndarray, n: int, as_logs: bool) -> Vector:
    """Turn one gap's logits, of any size, into chances or their logarithms. Returns the least chance above zero."""
    n_states, faintest = out.shape[1], splat(1.0)
    for i in range(n_states):
        top = total = splat(0.0)
        for j in range(n_states):
            top = maximum(top, load(out, n, i, j))
        for j in range(n_states):
            total += exp(load(out, n, i, j) - top)
        log_total = log(total)
        for j in range(n_states):
            weight = load(out, n, i, j) - top - log_total
            if not as_logs:
                weight = where(weight > -np.inf, exp_within_range(maximum(weight, LOG_FLOOR)), 0.0)
                faintest = minimum(faintest, where(weight > 0.0, weight, 1.0))
            store(weight, out, n, i, j)
    return faintest


@kernel
def _count(
    ring: Semiring,
    weights: np.ndarray,
    covariates: np.ndarray,
    forward: np.ndarray,
    backward: np.ndarray,
    residuals: np.ndarray,
    pairs: np.ndarray,
    products: np.ndarray,
    moves: np.ndarray,
    sums: np.ndarray,
    couplings: np.ndarray,
) -> None:
    steps, n_states, n_terms = len(forward) - 1, len(sums), sums.shape[2]
    for first in range(0, steps, PANEL):
        length = min(PANEL, steps - first)
        for t in range(length):
            store(1.0, products, 0, t)
            place = n_terms
            for c in range(n_terms - 1):
                z = load(covariates, first + t + 1, c)
                store(z, products, c + 1, t)
                for d in range(c, n_terms - 1):
                    store(z * load(covariates, first + t + 1, d), products, place, t)
                    place += 1
        for i in range(n_states):
            for t in range(length):
                gap, source, leaving, place = first + t + 1, load(forward, first + t, i), splat(0.0), 0
                for j in range(n_states):
                    prefetch(weights, gap + 4, i, j)
                    onward = times(ring, load(weights, gap, i, j), load(backward, gap, j))
                    move = as_probability(ring, times(ring, source, onward))
                    store(move, residuals, j, t)
                    store(load(moves, i, j) + move, moves, i, j)
                    leaving += move
                for j in range(n_states):
                    due = leaving * as_probability(ring, load(weights, gap, i, j))
                    store(load(residuals, j, t) - due, residuals, j, t)
                    for other in range(j):
                        store(due * as_probability(ring, load(weights, gap, i, other)), pairs, place, t)
                        place += 1
            add_products(residuals, products, length, False, sums[i])
            add_products(pairs, products, length, False, couplings[i])
