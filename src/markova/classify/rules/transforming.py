"""Transformation-based learning (Brill, 1995): add the rule that most lowers the errors, apply it, and go on."""

from typing import Any

import numpy as np

from markova.classify import settings
from markova.classify.rows import Rows, checked_labels, spans
from markova.classify.rules.ledger import (
    FLOOR,
    LISTED,
    USED,
    Corpus,
    Ledger,
    best_listed,
    copy_counts,
    enter,
    find,
    relist,
)
from markova.classify.rules.templates import Templates
from markova.classify.rules.transformation_list import Transformation, Transformations, first_labels, sequence_numbers

CALL_KEYS = 2**17  # entered in one kernel call
NEVER = 2**62


def learn_transformations(
    rows: Rows,
    labels: Any,
    n_classes: int,
    *,
    initial: Any = None,
    lengths: Any = None,
    progress: settings.Progress = settings.silent,
    **chosen: Any,
) -> Transformations:
    """Rows begin with the labels `initial`, or else the commonest. `lengths` cuts them into sequences.

    Of rules that gain the same, that of the earliest template is taken.

    A rule can test only that a sparse feature is set, so none reaches a class that is marked by absent features. If
    most rows of a class keep the initial label, learning is repeated from that class, and the better list is returned.
    """
    given = settings.TransformationSettings(**chosen)
    truth, n = checked_labels(labels, rows.n_rows, n_classes), rows.n_rows
    min_gain, most = settings.count("min_gain", given.min_gain), settings.limit("max_rules", given.max_rules)
    class_counts, forms = np.bincount(truth, minlength=n_classes), Templates(rows, n_classes, given.templates)

    def learn_from(start: int) -> tuple[Transformations, np.ndarray]:
        current = first_labels(initial, start, n, n_classes)
        corpus = Corpus(forms.starts, forms.values, sequence_numbers(lengths, n), truth, current, n_classes)
        return Transformations(
            rows.layout, n_classes, start, _learn_rules(corpus, forms, min_gain, most, progress)
        ), current

    model, predicted = learn_from(int(class_counts.argmax()))
    if rows.n_sparse and initial is None:
        unreached_counts = np.bincount(truth[(predicted == model.start) & (predicted != truth)], minlength=n_classes)
        unreached_counts[2 * unreached_counts <= class_counts] = 0
        if unreached_counts.any():
            other_model, other_predicted = learn_from(int(unreached_counts.argmax()))
            if np.count_nonzero(other_predicted != truth) < np.count_nonzero(predicted != truth):
                return other_model
    return model


def _learn_rules(
    corpus: Corpus, forms: Templates, min_gain: int, max_rules: int, progress: settings.Progress
) -> tuple[Transformation, ...]:
    """Return the rules, and leave their predictions in `corpus.labels`."""
    scores, current, n, n_classes = _Scores(corpus, forms), corpus.labels, len(corpus.truth), corpus.n_classes
    scores.enter(np.arange(n), 1)
    rules: list[Transformation] = []
    matches = np.empty(n + 1, np.int64)
    while len(rules) < max_rules:
        key, fixed, broken = scores.best(min_gain)
        if fixed - broken < min_gain:
            break
        source, target = divmod(key % n_classes**2, n_classes)
        template, values = forms.unpacked(key // n_classes**2)
        rule = forms.looks.starts[template], np.array(values, np.int64), np.flatnonzero(current == source)
        changed = matches[: find(scores.corpus, forms.looks, *rule, scores.ledger.seen, matches)]
        affected = np.unique(np.clip(changed[:, None] - np.array(forms.label_offsets), 0, n - 1))
        scores.enter(affected, -1)
        current[changed] = target
        scores.enter(affected, 1)
        rules.append(Transformation(source, target, forms.conditions(template, values), fixed, broken))
        progress("rules", len(rules), None)
    return tuple(rules)


class _Scores:
    """Keeps the ledger large enough, and its shortlist whole."""

    def __init__(self, corpus: Corpus, forms: Templates) -> None:
        self.corpus, self.forms, self._is_listed = corpus, forms, False
        scratch = np.empty(forms.most_keys + 1, np.int64), np.empty(forms.most_seen + 1, np.int64)
        self.ledger = Ledger(np.zeros((2, 2), np.int64), np.empty((0, 2), np.int64), np.array([0, 0, NEVER]), *scratch)

    def enter(self, rows: np.ndarray, amount: int) -> None:
        for first, last in spans(len(rows), CALL_KEYS // (self.forms.most_keys + 1) + 1):
            self._make_room(2 * (last - first) * self.forms.most_keys)
            enter(self.corpus, self.forms.looks, self.ledger, rows[first:last], amount)

    def best(self, min_gain: int) -> tuple[int, int, int]:
        """No rule off the shortlist can gain as much as the floor, so the floor falls only when none on it does."""
        state = self.ledger.state
        state[FLOOR] = min(state[FLOOR], max(min_gain, len(self.corpus.truth) // 256))
        while True:
            while not self._is_listed or state[LISTED] > len(self.ledger.shortlist):
                size = 2 * state[LISTED] + 1024
                self._make_room(size)
                self.ledger, self._is_listed = self.ledger._replace(shortlist=np.empty((size, 2), np.int64)), True
                relist(self.ledger, self.corpus.n_classes)
            key, fixed, broken = best_listed(self.ledger)
            if fixed - broken >= state[FLOOR] or state[FLOOR] == min_gain:
                return key, fixed, broken
            state[FLOOR], self._is_listed = max(min_gain, state[FLOOR] // 2), False

    def _make_room(self, more: int) -> None:
        old, needed = self.ledger.table, int(self.ledger.state[USED] + more)
        if 4 * needed >= 3 * len(old):
            table = np.zeros((2 ** (2 * needed).bit_length(), 2), np.int64)
            self.ledger, self._is_listed = self.ledger._replace(table=table), False
            self.ledger.state[USED] = 0
            copy_counts(old, self.ledger)
