"""Scores that are linear in a row: what naive Bayes and the linear SVM come to."""

from typing import Any, NamedTuple

import numpy as np

from markova.classify.content import Reader, content_of
from markova.classify.rows import Layout, Rows, spans
from markova.engine.compiling import inline, kernel
from markova.engine.threads import run_in_order


class Linear(NamedTuple):
    """Score k of a row is `bias[k]` plus `weights[f, k]` times each of its features f. A gap adds nothing."""

    weights: np.ndarray
    """(features, scores): first the items, so that a code is row `offsets[column] + code`, and then the numbers."""
    bias: np.ndarray

    def scores(self, rows: Rows, fill: Any = None) -> np.ndarray:
        """`fill` has a number for each column, to stand in for its gaps."""
        out = np.empty((rows.n_rows, len(self.bias)))
        if rows.numbers.shape[1] == len(self.weights):
            np.add(np.matmul(rows.numbers, self.weights, out=out), self.bias, out=out)
            if not np.isnan(out[:, 0].sum()):  # no gaps
                return out
        rows = rows if fill is None else rows.filled(fill)
        run_in_order(lambda span: _score(self, rows, *span, out), spans(rows.n_rows), bool)
        return out

    def content(self, layout: Layout) -> dict[str, Any]:
        """Only the weights that are not zero are written."""
        cells = np.flatnonzero(self.weights)
        fields = {"cells": cells.astype(np.int32), "weights": self.weights.ravel()[cells], "bias": self.bias}
        return content_of(layout, len(self.bias), **fields)

    @classmethod
    def restore(cls, content: dict[str, Any]) -> Linear:
        reader = Reader(content)
        weights = reader.counts(reader.layout.n_items + reader.layout.n_numbers, "weights", least=-1e300)
        return cls(weights, reader.numbers("bias", reader.n_classes))


@inline
def _add(weights: np.ndarray, amount: float, out: np.ndarray) -> None:
    for k in range(len(out)):
        out[k] += amount * weights[k]


@kernel
def _score(model: Linear, rows: Rows, first: int, last: int, scores: np.ndarray) -> None:
    n_items = rows.offsets[-1] + rows.n_sparse
    for r in range(first, last):
        out = scores[r]
        for k in range(len(out)):
            out[k] = model.bias[k]
        for c in range(rows.codes.shape[1]):
            if rows.codes[r, c] >= 0:
                _add(model.weights[rows.offsets[c] + rows.codes[r, c]], 1.0, out)
        for e in range(rows.starts[r], rows.starts[r + 1]):
            _add(model.weights[rows.features[e]], rows.amounts[e], out)
        for c in range(rows.numbers.shape[1]):
            if not np.isnan(rows.numbers[r, c]):
                _add(model.weights[n_items + c], rows.numbers[r, c], out)
