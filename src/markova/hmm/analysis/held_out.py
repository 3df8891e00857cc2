"""The likelihood of rows that a fit has not seen."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from markova.data import checks
from markova.engine import inference
from markova.engine.trellis import Rows
from markova.errors import InputError
from markova.hmm.learning.em import conformed
from markova.hmm.learning.problem import Problem
from markova.hmm.learning.regularization import regularize_estimate
from markova.hmm.learning.search import Search
from markova.hmm.learning.starts import Given

SMOOTHING = 0.1  # of the fits to the folds: one unseen first state, move or symbol must not decide the comparison


def _check_scheme(scheme: Any, folds: Any, rows: Rows, has_end: bool) -> None:
    lengths = np.diff(rows.offsets)
    if scheme not in ("sequences", "rolling"):
        raise InputError(f"held_out: got {checks.brief(scheme)}; give 'sequences' or 'rolling'")
    checks.whole_number("folds", folds, 2 if scheme == "sequences" else 1)
    if scheme == "sequences" and len(lengths) < 2:
        raise InputError("held_out: there is only one sequence; give 'rolling'")
    if scheme == "rolling" and has_end:
        raise InputError("held_out: the first part of a sequence has no end to learn from; give 'sequences'")
    if scheme == "rolling" and folds > lengths.max() // 2:
        raise InputError(f"folds: got {folds}; give at most {lengths.max() // 2}, half the longest sequence's rows")


def held_out_likelihood(problem: Problem, given: Given, search: Search, scheme: str, folds: int) -> float:
    """The sum over the folds of log P(the fold's new rows | earlier rows), under a fit that has not seen them."""
    _check_scheme(scheme, folds, search.rows, given.estimate.chain.end is not None)
    total, rows, rules = 0.0, search.rows, search.rules.cautious(SMOOTHING)
    for is_known, is_scored in _by_sequence(rows, folds) if scheme == "sequences" else _rolling(rows, folds):
        training = rows.picked(np.flatnonzero(is_known))
        if len(problem.blank.missing_rows(training.values)) == len(training.values):
            raise InputError("held_out: a fold has only gaps and lags to learn from; trim them, or leave it out")
        run = problem.solve(given, replace(search, rows=training, rules=rules))[0]
        estimate = conformed(regularize_estimate(run.estimate, run.expected, given.estimate, rules), training, rules)
        total += inference.log_likelihood(*estimate, rows.picked(np.flatnonzero(is_scored)))
        if scheme == "rolling":
            total -= inference.log_likelihood(*estimate, training)
    return total


def _by_sequence(rows: Rows, folds: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The sequences are dealt to the folds in turn."""
    lengths = np.diff(rows.offsets)
    folds = min(folds, len(lengths))
    dealt = np.repeat(np.arange(len(lengths)) % folds, lengths)
    for fold in range(folds):
        yield dealt != fold, dealt == fold


def _rolling(rows: Rows, folds: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The second half of each sequence is cut into stretches, each foretold by a fit to all that came before it."""
    lengths = np.diff(rows.offsets)
    progress = (np.arange(lengths.sum()) - np.repeat(rows.offsets[:-1], lengths)) / np.repeat(lengths, lengths)
    for fold in range(folds):
        yield progress < (1 + fold / folds) / 2, progress < (1 + (fold + 1) / folds) / 2
