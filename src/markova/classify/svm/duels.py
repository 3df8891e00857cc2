"""The winner among linear machines for pairs of classes, without asking them all.

The class with the fewest losses so far fights all others at once, a lane each. That goes on until every class that has
not had its turn has already lost more often than the best one that has, which takes about log K turns.
"""

from typing import NamedTuple

import numpy as np

from markova.classify.linear import Linear
from markova.classify.rows import Rows, spans
from markova.classify.svm.gram import aligned
from markova.engine.compiling import kernel
from markova.engine.threads import run_in_order
from markova.engine.vector import LANES, load, minimum, splat, store, sum_lanes, where

LOSS = 1024  # a standing is this times a class's losses, plus its number, which is less


class Duels(NamedTuple):
    """Opponents lie in vectors and their lanes."""

    weights: np.ndarray
    """(classes, vectors, features and then the bias, lanes): of decisions that are above zero where the class wins."""
    least: np.ndarray
    """For each class, the least decision that wins. A draw goes to the earlier class."""
    standings: np.ndarray
    """Before any turn. The lanes beyond the last class are infinite."""


def duels_of(linear: Linear, sides: np.ndarray, n_classes: int) -> Duels:
    n_vectors, (later, earlier) = -(-n_classes // LANES), sides.T
    weights, opponents = aligned(n_classes, n_vectors, len(linear.weights) + 1), np.arange(n_vectors * LANES)
    weights[:], own = 0.0, np.vstack([linear.weights, linear.bias]).T
    weights[later, earlier // LANES, :, earlier % LANES], weights[earlier, later // LANES, :, later % LANES] = own, -own
    least = np.where(opponents < np.arange(n_classes)[:, None], np.finfo(float).tiny, 0.0)
    standings = np.where(opponents < n_classes, opponents, np.inf)
    return Duels(weights, least.reshape(n_classes, -1, LANES), standings.reshape(-1, LANES))


def champions(duels: Duels, rows: Rows) -> np.ndarray:
    """For each row of a table without gaps among its numbers, the class of most votes, and then of most decision."""
    out = np.empty(rows.n_rows, np.int64)
    run_in_order(
        lambda span: _fight(duels, rows, *span, aligned(len(duels.standings) + 1), out), spans(rows.n_rows, 2048), bool
    )
    return out


@kernel
def _fight(duels: Duels, rows: Rows, first: int, last: int, standings: np.ndarray, out: np.ndarray) -> None:
    n_vectors, n_items = len(duels.standings), rows.offsets[-1]
    for r in range(first, last):
        for v in range(n_vectors):
            store(load(duels.standings, v), standings, v)
        lowest, best = 0.0, (np.inf, 0.0, 0)
        while lowest < (best[0] + 1) * LOSS:
            k = int(lowest) & (LOSS - 1)
            standings[k // LANES, k % LANES] = np.inf
            losses, total, ahead = splat(0.0), splat(0.0), splat(np.inf)
            for v in range(n_vectors):
                decision = load(duels.weights, k, v, duels.weights.shape[2] - 1)
                for c in range(rows.codes.shape[1]):
                    if rows.codes[r, c] >= 0:
                        decision += load(duels.weights, k, v, rows.offsets[c] + rows.codes[r, c])
                for c in range(rows.numbers.shape[1]):
                    decision = load(duels.weights, k, v, n_items + c) * rows.numbers[r, c] + decision
                is_lost = decision < load(duels.least, k, v)
                standing = load(standings, v) + where(is_lost, 0.0, LOSS)
                store(standing, standings, v)
                losses, total, ahead = losses + where(is_lost, 1.0, 0.0), total + decision, minimum(standing, ahead)
            own = sum_lanes(losses), -sum_lanes(total), k
            best = own if own < best else best
            store(ahead, standings, n_vectors)
            lowest = np.inf
            for lane in range(LANES):
                lowest = min(lowest, standings[n_vectors, lane])
        out[r] = best[2]
