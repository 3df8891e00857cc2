"""How well predictions match the truth."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from markova.classify.rows import check_size
from markova.data.checks import Names
from markova.data.text import table

Z_95 = 1.959963984540054
MOST_COLUMNS = 30  # of a confusion matrix that is printed


def wilson_interval(right: int, total: int) -> tuple[float, float]:
    """The 95% score interval of a proportion (Wilson, 1927), which behaves near 0 and 1."""
    square = Z_95**2
    centre, half = right + square / 2, Z_95 * (right * (total - right) / total + square / 4) ** 0.5
    return max((centre - half) / (total + square), 0.0), min((centre + half) / (total + square), 1.0)


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A figure whose denominator is zero is NaN."""

    classes: Names
    confusion: np.ndarray
    """(true class, predicted class)."""

    @classmethod
    def of(cls, classes: Names, truth: np.ndarray, predicted: np.ndarray) -> Evaluation:
        k = len(classes)
        check_size("y", k * k, "the confusion matrix", "give fewer classes")
        return cls(classes, np.bincount(truth.astype(np.int64) * k + predicted, minlength=k * k).reshape(k, k))

    @property
    def n_rows(self) -> int:
        return int(self.confusion.sum())

    @property
    def accuracy(self) -> float:
        return int(self.confusion.trace()) / self.n_rows

    @property
    def interval(self) -> tuple[float, float]:
        return wilson_interval(int(self.confusion.trace()), self.n_rows)

    @property
    def support(self) -> np.ndarray:
        return self.confusion.sum(1)

    @property
    def precision(self) -> np.ndarray:
        return self._right_over(self.confusion.sum(0))

    @property
    def recall(self) -> np.ndarray:
        return self._right_over(self.support)

    @property
    def f1(self) -> np.ndarray:
        return 2 * self._right_over(self.support + self.confusion.sum(0))

    def content(self) -> dict[str, Any]:
        names = "n_rows", "accuracy", "interval", "classes", "confusion", "precision", "recall", "f1", "support"
        return {name: getattr(self, name) for name in names}

    def __str__(self) -> str:
        (low, high), names = self.interval, list(map(str, self.classes))
        shares = {"precision": self.precision, "recall": self.recall, "F1": self.f1}
        figures = [(name, [f"{share:.2%}".replace("nan%", "-") for share in own]) for name, own in shares.items()]
        parts = [
            f"Accuracy {self.accuracy:.2%} on {self.n_rows:,} rows (95% interval {low:.2%} to {high:.2%})",
            table([("class", names), ("rows", list(map(str, self.support))), *figures]),
        ]
        if len(names) <= MOST_COLUMNS:
            counts = [(name, list(map(str, own))) for name, own in zip(names, self.confusion.T, strict=True)]
            parts.append(table([("true \\ predicted", names), *counts]))
        return "\n\n".join(parts)

    def _right_over(self, totals: np.ndarray) -> np.ndarray:
        return self.confusion.diagonal() / np.where(totals, totals, np.nan)
