"""A classifier's steps: what it learned, or how it decides some rows."""

from typing import Any

import numpy as np

from markova.classify.classifier import Classifier
from markova.classify.inputs import CodeBook, as_input, read_classes
from markova.classify.rows import Rows
from markova.data.checks import listing
from markova.data.table import Table
from markova.errors import InputError
from markova.report.explanation import Explanation, check_readable
from markova.report.subjects import bayes, firing, gains, margins

MOST_ROWS = 100  # whose decisions are explained
MOST_CLASSES = 26


def write(
    steps: Explanation,
    subject: Any,
    x: Any = None,
    y: Any = None,
    *,
    node: int | None = None,
    initial: Any = None,
    lengths: Any = None,
) -> None:
    """`x` alone is rows to decide, and with `y` it is the training rows. `node` chooses one of a tree's splits.

    `initial` and `lengths` are those of a transformation list's `predict`.
    """
    classifier = subject if isinstance(subject, Classifier) else getattr(subject, "classifier_", None)
    if classifier is None:
        raise InputError(f"this {type(subject).__name__} is not fitted yet; call fit first")
    model, method, wording = classifier.model, classifier.method, classifier.wording
    is_deciding = x is not None and y is None
    if x is None and y is not None:
        raise InputError("x: give the training rows too, or leave out y")
    if node is not None and (method != "tree" or is_deciding):
        raise InputError("node: chooses among the splits that a tree learned; leave it out")
    if (initial is not None or lengths is not None) and (method != "tbl" or not is_deciding):
        raise InputError("initial and lengths are for the rows that a transformation list decides; leave them out")
    steps.keep(classes=classifier.classes)
    if method in ("bayes", "svm") or (method == "tree" and not is_deciding):
        check_readable(len(classifier.classes), MOST_CLASSES, "classes")
    if not is_deciding:
        training = None if x is None else _training(classifier, as_input(x), y)
        if method == "tree":
            gains.write(steps, wording, model, training, node)
        elif method == "svm":
            margins.write(steps, wording, model, training)
        else:
            (bayes.write_tables if method == "bayes" else firing.write_rules)(steps, wording, model)
        return
    rows = classifier.encoder.encode(x)
    check_readable(rows.n_rows, MOST_ROWS, "rows")
    if method == "tbl":
        first = None if initial is None else _codes(classifier, initial, rows, None, "initial")
        codes = firing.write_changes(steps, wording, model, rows, first, lengths)
    else:
        deciders: dict[str, Any] = {"bayes": bayes.write_scores, "svm": margins.write_decisions}
        deciders.get(method, firing.write_decisions)(steps, wording, model, rows)
        codes = model.predict(rows)
    steps.keep(predictions=[classifier.classes[k] for k in codes])


def _codes(classifier: Classifier, given: Any, rows: Rows, table: Table | None, argument: str) -> np.ndarray:
    found, book = read_classes(given, rows.n_rows, table), CodeBook(classifier.classes)
    if new := [name for name in found.names if book.get(name, -1) < 0]:
        raise InputError(f"{argument}: got {listing(new, 5)}; the model's classes are {listing(classifier.classes)}")
    return np.array([book.get(name, -1) for name in found.names])[found.codes]


def _training(classifier: Classifier, x: Any, y: Any) -> tuple[Rows, np.ndarray]:
    rows = classifier.encoder.encode(x)
    labels, model = _codes(classifier, y, rows, x if isinstance(x, Table) else None, "y"), classifier.model
    counts = np.bincount(labels, minlength=len(classifier.classes))
    if classifier.method == "svm":
        is_same = margins.was_trained_on(model, rows, labels)
    else:
        own = {"tree": lambda: model.counts[0], "bayes": lambda: model.class_counts}.get(classifier.method)
        is_same = own is None or np.allclose(own(), counts)
    if not is_same:
        raise InputError("the model was not trained on these rows; give the training rows, or rows without classes")
    return rows, labels
