"""Slow, obvious twins of the engine: every path one by one, and the textbook recursions in logarithms."""

from dataclasses import dataclass
from itertools import product

import numpy as np


@dataclass
class Answers:
    log_likelihood: float
    filtered: np.ndarray
    smoothed: np.ndarray
    moves: np.ndarray
    best_log_prob: float


def log(probabilities):
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def total(logs, axis=None):
    return np.logaddexp.reduce(logs, axis=axis)


def path_score(start, transitions, end, logs, path):
    path = np.asarray(path)
    score = log(start[path[0]]) + log(transitions[path[:-1], path[1:]]).sum() + logs[np.arange(len(path)), path].sum()
    return score if end is None else score + log(end[path[-1]])


def _all_paths(start, transitions, end, logs):
    paths = np.array(list(product(range(len(start)), repeat=len(logs))))
    return paths, np.array([path_score(start, transitions, end, logs, path) for path in paths])


def by_enumeration(start, transitions, end, logs):
    """None if the sequence is impossible."""
    paths, scores = _all_paths(start, transitions, end, logs)
    if scores.max() == -np.inf:
        return None
    chances, states = np.exp(scores - total(scores)), np.eye(len(start))
    moves = np.einsum("p,pti,ptj->ij", chances, states[paths[:, :-1]], states[paths[:, 1:]])
    filtered = []
    for t in range(len(logs)):
        heads, head_scores = _all_paths(start, transitions, None, logs[: t + 1])
        filtered.append(np.exp(head_scores - total(head_scores)) @ states[heads[:, -1]])
    return Answers(
        total(scores), np.array(filtered), np.einsum("p,ptk->tk", chances, states[paths]), moves, scores.max()
    )


def by_recursion(start, transitions, end, logs):
    arcs, last = log(transitions), np.zeros(len(start)) if end is None else log(end)
    forward, backward, score = np.empty(logs.shape), np.empty(logs.shape), 0.0
    predicted = best = log(start)
    for t, evidence in enumerate(logs):
        score += (step := total(predicted + evidence))
        if step == -np.inf:
            return None
        forward[t], final = predicted + evidence - step, best + evidence
        predicted, best = total(forward[t][:, None] + arcs, 0), (final[:, None] + arcs).max(0)
    backward[-1], moves = last, np.zeros(arcs.shape)
    for t in range(len(logs) - 2, -1, -1):
        ahead = arcs + logs[t + 1] + backward[t + 1]
        backward[t] = total(ahead, 1) - ahead.max()
        pairs = forward[t][:, None] + ahead
        moves += np.exp(pairs - total(pairs))
    smoothed = np.exp(forward + backward - total(forward + backward, 1)[:, None])
    return Answers(score + total(forward[-1] + last), np.exp(forward), smoothed, moves, (final + last).max())


def bend(height, step):
    """The second derivative at zero."""
    return (height(step) - 2 * height(0) + height(-step)) / step**2
