"""The recursions, on one block of rows that is cut into LANES consecutive pieces of equal length.

    evidence[t, k]   how well state k explains row t of each piece
    messages[n, k]   what crosses the gap before row n (so there is one more than there are rows)
    edges[n]         whether that gap lies between two sequences
    totals[t]        the factor taken out at row t to keep the messages near one

A piece starts from a guess. It is then run again from what its neighbour really handed over, but only until it
meets its earlier values: from there on the two runs are the same. Each attempt makes one more piece exact, so a
model that never forgets still gets the sequential answer, at about the speed of scalar code. The idea is from
Maleki, Musuvathi and Mytkowicz, "Parallelizing dynamic programming through rank convergence", 2014.
"""

import numpy as np

from markova.engine.compiling import kernel
from markova.engine.semirings import LogSum, Semiring, agree, inverse, plus, times
from markova.engine.steps import Arcs, across, log_weights_into, step
from markova.engine.underflow import FAINT
from markova.engine.vector import (
    LANES,
    any_lane,
    every_lane,
    load,
    maximum,
    minimum,
    prefetch,
    shift_down,
    shift_up,
    splat,
    store,
    sum_lanes,
    where,
)

AHEAD = 24  # vectors fetched ahead of need: processors do not foresee a walk that goes backwards by rows
TIE = 1e-11  # paths whose log-probabilities are this close are equally likely


@kernel
def sweep(
    ring: Semiring,
    arcs: Arcs,
    backward: bool,
    restart: np.ndarray,
    entry: np.ndarray,
    evidence: np.ndarray,
    edges: np.ndarray,
    messages: np.ndarray,
    totals: np.ndarray,
    weighted: np.ndarray,
    carried: np.ndarray,
) -> bool:
    """Forward, backward or Viterbi: next message = (message · evidence) along the arcs, over its total.

    `entry` is the message into the block, or empty if `messages` already holds the one into each piece. `restart` is
    the message into each new sequence; `weighted` and `carried` are scratch. Returns whether any share came near to
    underflow, which only matters for probabilities.
    """
    steps, n_states, _ = evidence.shape
    least = splat(np.inf)
    ahead = (1 + AHEAD // n_states) * (-1 if backward else 1)
    for attempt in range(LANES if len(entry) else 1):
        for k in range(n_states):
            if len(entry):
                handed = load(messages, 0 if backward else steps, k) if attempt else splat(ring.one)
                store(shift_down(handed, entry[k]) if backward else shift_up(handed, entry[k]), carried, k)
            else:
                store(load(messages, steps if backward else 0, k), carried, k)
        rescale = splat(ring.one)
        for done in range(steps + 1):
            n = steps - done if backward else done
            t = max(n - 1, 0) if backward else min(n, steps - 1)
            edge = load(edges, n)
            if attempt:
                met = True
                for k in range(n_states):
                    least = minimum(least, load(carried, k))
                    message = where(edge, restart[k], times(ring, load(carried, k), rescale))
                    if not every_lane(agree(ring, message, load(messages, n, k))):
                        met = False
                        break
                if met:
                    return any_lane(least < FAINT)
            total = splat(ring.zero)
            for k in range(n_states):
                least = minimum(least, load(carried, k))
                message = where(edge, restart[k], times(ring, load(carried, k), rescale))
                store(message, messages, n, k)
                prefetch(messages, n + ahead, k)
                prefetch(evidence, t + ahead, k)
                share = times(ring, message, load(evidence, t, k))
                store(share, weighted, k)
                total = plus(ring, total, share)
            if done < steps:
                store(total, totals, t)
                rescale = inverse(ring, total)
                step(ring, across(arcs, t if backward else t + 1), weighted, carried)
    return any_lane(least < FAINT)


@kernel
def trace(
    arcs: Arcs,
    after: int,
    evidence: np.ndarray,
    edges: np.ndarray,
    messages: np.ndarray,
    path: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Walk back through logarithmic forward messages, finding each row's best state given the state after it.

    `after` is the state that follows the block, or -1. Of tied states the lowest wins.
    """
    steps, n_states, _ = evidence.shape
    ahead = 1 + AHEAD // n_states
    for attempt in range(LANES):
        following = shift_down(load(path, 0) if attempt else splat(-1.0), after)
        for t in range(steps - 1, -1, -1):
            free = load(edges, t + 1) | (following < 0.0)
            log_weights_into(across(arcs, t + 1), maximum(following, 0.0), scores)
            following, to_beat = splat(0.0), splat(-np.inf)
            for k in range(n_states):
                score = load(messages, t, k) + load(evidence, t, k) + where(free, 0.0, load(scores, k))
                following = where(score > to_beat, k, following)
                to_beat = maximum(score * (1 - 4e-15) + TIE, to_beat)  # a large logarithm is rounded more coarsely
                prefetch(messages, t - ahead, k)
                prefetch(evidence, t - ahead, k)
            if attempt and every_lane(following == load(path, t)):
                return
            store(following, path, t)


@kernel
def advance(arcs: Arcs, evidence: np.ndarray, predicted: np.ndarray, belief: np.ndarray) -> float:
    """One row of a stream, in logarithms and with every lane alike. Returns log P(row | earlier rows).

    Unless that is minus infinity, `belief` gets P(state | rows so far) and `predicted` moves on to the next row.
    """
    ring, shares, total, top = LogSum(-np.inf, 0.0), evidence[0], splat(-np.inf), splat(-1e308)
    for k in range(len(belief)):
        top = maximum(load(shares, k), top)
    for k in range(len(belief)):
        store(load(predicted, k) + (load(shares, k) - top), shares, k)
        total = plus(ring, total, load(shares, k))
    if every_lane(total > -np.inf):
        for k in range(len(belief)):
            store(load(shares, k) - total, shares, k)
            belief[k] = np.exp(shares[k, 0])
        step(ring, arcs, shares, predicted)
    return sum_lanes((total + top) / LANES)
