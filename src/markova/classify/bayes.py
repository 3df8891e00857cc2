"""Naive Bayes over categorical, Bernoulli, multinomial and Gaussian columns. The model keeps the raw counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from markova.classify import settings
from markova.classify.content import Reader, content_of, require, sparse_counts
from markova.classify.linear import Linear
from markova.classify.rows import (
    ROUNDING,
    Layout,
    Rows,
    check_layout,
    check_size,
    check_squares,
    checked_labels,
    spans,
    sparse_rows,
)
from markova.engine.compiling import kernel
from markova.engine.threads import run_in_order
from markova.errors import InputError, RowError

FAMILIES = "gaussian", "bernoulli", "multinomial"
MIN_COUNT_COLUMNS = 5
VARIANCE_FLOOR = 1e-9  # of a column's own variance, so that its units do not matter


class Moments(NamedTuple):
    """Each is (columns of numbers, classes)."""

    present: np.ndarray
    sums: np.ndarray
    squares: np.ndarray
    """About the class's mean."""


class _Bells(NamedTuple):
    """A number x that is not missing adds `height - (sharpness * (x - mean))²` to a class's score."""

    height: np.ndarray
    sharpness: np.ndarray
    mean: np.ndarray


@dataclass(frozen=True, eq=False)
class Bayes:
    layout: Layout
    smoothing: float
    families: tuple[str, ...]
    """Of each column of numbers, or one for all the sparse features."""
    class_counts: np.ndarray
    item_counts: np.ndarray
    """(items, classes)."""
    moments: Moments
    missing_counts: np.ndarray | None = None
    """(items, classes): the rows in which each sparse Bernoulli feature was missing, if any was."""

    @property
    def n_classes(self) -> int:
        return len(self.class_counts)

    @property
    def priors(self) -> np.ndarray:
        return self.class_counts / self.class_counts.sum()

    @property
    def item_trials(self) -> np.ndarray:
        """For sparse Bernoulli features, the rows in which each was observed. It broadcasts to (items, classes)."""
        return self.class_counts if self.missing_counts is None else self.class_counts - self.missing_counts

    @cached_property
    def conditionals(self) -> np.ndarray:
        """(items and then numbers, classes): P(item | class), P(not zero | class), a multinomial share, or NaN."""
        counts = np.vstack([self.item_counts, self.moments.sums]) + self.smoothing
        table = np.full(counts.shape, np.nan)
        groups: list[Any] = [
            slice(*bounds) for bounds in zip(self.layout.offsets, self.layout.offsets[1:], strict=False)
        ]
        for group in [*groups, self._of("multinomial")]:
            table[group] = _share(counts[group], counts[group].sum(0), len(counts[group]))
        trials = self.item_trials if self.layout.n_sparse else self.moments.present[self._of("bernoulli", 0)]
        bernoulli = self._of("bernoulli")
        table[bernoulli] = _share(counts[bernoulli], trials + 2 * self.smoothing, 2)
        return table

    @cached_property
    def gaussians(self) -> tuple[np.ndarray, np.ndarray]:
        """Means and variances, (numbers, classes). A class with no value of a column takes the column's own."""
        present, sums, squares = self.moments
        total = np.maximum(present.sum(1, keepdims=True), 1)
        centre = sums.sum(1, keepdims=True) / total
        means = np.where(present > 0, sums / np.maximum(present, 1), centre)
        centre += (present * (means - centre)).sum(1, keepdims=True) / total
        spread = (squares + present * (means - centre) ** 2).sum(1, keepdims=True) / total
        spread[np.sqrt(spread) <= ROUNDING * abs(centre)] = 0
        variances = np.where(present > 0, squares / np.maximum(present, 1), spread) + VARIANCE_FLOOR * spread
        return means, variances * (spread > 0)

    @property
    def linear(self) -> Linear:
        """For categories and sparse features, with smoothing: the scores are log P(row, class)."""
        if self.layout.n_numbers or not self.smoothing:
            raise InputError("smoothing: only a smoothed model of categories or sparse features is linear")
        return Linear(self._logs[0].weights, np.where(self.class_counts > 0, self._logs[0].bias, -np.inf))

    def log_joint(self, rows: Rows) -> np.ndarray:
        """log P(row, class), which is -inf where a factor is zero."""
        scores, zeros = self._scores(rows)
        return scores if zeros is None else np.where(zeros > 0, -np.inf, scores)

    def probabilities(self, rows: Rows) -> np.ndarray:
        scores = self._contest(rows)
        scores -= scores.max(1, keepdims=True)
        return np.divide(np.exp(scores, out=scores), scores.sum(1, keepdims=True), out=scores)

    def predict(self, rows: Rows) -> np.ndarray:
        return self._contest(rows).argmax(1)

    def content(self) -> dict[str, Any]:
        fields = {"class_counts": self.class_counts, **sparse_counts(self.item_counts), **self.moments._asdict()}
        if self.missing_counts is not None:
            fields["missing_counts"] = self.missing_counts
        return content_of(self.layout, self.n_classes, smoothing=self.smoothing, families=list(self.families), **fields)

    @classmethod
    def restore(cls, content: dict[str, Any]) -> Bayes:
        reader = Reader(content)
        layout, shape = reader.layout, (reader.layout.n_numbers, reader.n_classes)
        families = _families(reader.value("families", list[str]), layout)
        present, squares = (reader.numbers(field, *shape, least=0) for field in ("present", "squares"))
        moments = Moments(present, reader.read_finite_array("sums", *shape), squares)
        totals, counts = reader.numbers("class_counts", reader.n_classes, least=0), reader.counts(layout.n_items)
        smoothing = settings.number("smoothing", reader.value("smoothing", float))
        missing = reader.numbers("missing_counts", *counts.shape, least=0) if "missing_counts" in content else None
        model = cls(layout, smoothing, families, totals, counts, moments, missing)
        require(totals.any() and not (abs(model.conditionals - 0.5) > 0.5).any(), "counts", "counts of rows")
        return model

    def _of(self, family: str, first: int | None = None) -> np.ndarray:
        """The rows of `conditionals` that are of this family or, if `first` is 0, the columns of numbers."""
        if self.layout.n_sparse:
            return np.arange(self.layout.n_sparse if family in self.families and first is None else 0)
        return np.flatnonzero([own == family for own in self.families]) + (self.layout.n_items if first is None else 0)

    @cached_property
    def _logs(self) -> tuple[Linear, _Bells]:
        linear, height = self._summed(_log_nonzero)
        means, variances = self.gaussians
        is_bell = np.array([own == "gaussian" for own in self.families[: len(means)]], bool)[:, None] & (variances > 0)
        variances = np.where(is_bell, variances, 1.0)
        height -= is_bell * np.log(2 * np.pi * variances) / 2
        return linear, _Bells(height, is_bell / np.sqrt(2 * variances), means)

    @cached_property
    def _zeros(self) -> tuple[Linear, _Bells] | None:
        """Counts the factors that are zero, which `_logs` leaves out, so that infinities never meet."""
        if self.smoothing and self.class_counts.all():
            return None
        linear, height = self._summed(_indicate_zeros)
        linear.bias[self.class_counts == 0] = np.inf
        return linear, _Bells(height, np.zeros_like(height), np.zeros_like(height))

    def _summed(self, measure: Any) -> tuple[Linear, np.ndarray]:
        """The sum of `measure` over a row's factors: a linear part, and what each number adds by being present."""
        weights, bias = measure(self.conditionals), measure(self.priors)
        bernoulli, height = self._of("bernoulli"), np.zeros(self.moments.sums.shape)
        absent = measure(1 - self.conditionals[bernoulli])
        weights[bernoulli] -= absent
        if self.layout.n_sparse:
            bias += absent.sum(0)
        else:
            height[self._of("bernoulli", 0)] = absent
        return Linear(weights, bias), height

    def _scores(self, rows: Rows) -> tuple[np.ndarray, np.ndarray | None]:
        check_layout(rows, self.layout)
        rows, missing = _split_missing(rows)
        rows = _as_counted(rows, self.families)

        def total(measure: Any, linear: Linear, bells: _Bells) -> np.ndarray:
            scores = linear.scores(rows)
            if missing is not None and self.families == ("bernoulli",):  # the bias counted each of these as unset
                scores -= missing @ measure(1 - self.conditionals)
            if self.layout.n_numbers:
                run_in_order(lambda span: _add_bells(bells, rows.numbers, *span, scores), spans(rows.n_rows), bool)
            return scores

        return total(_log_nonzero, *self._logs), self._zeros and total(_indicate_zeros, *self._zeros)

    def _contest(self, rows: Rows) -> np.ndarray:
        """If every class is impossible, those with the fewest zero factors are judged by their other factors."""
        scores, zeros = self._scores(rows)
        return scores if zeros is None else np.where(zeros > zeros.min(1, keepdims=True) + 1e-9, -np.inf, scores)


def learn_bayes(rows: Rows, labels: Any, n_classes: int, **chosen: Any) -> Bayes:
    """`classify.NaiveBayes` describes each setting, but here a `family` for each number is a list."""
    given = settings.BayesSettings(**chosen)
    layout, labels = rows.layout, checked_labels(labels, rows.n_rows, n_classes)
    smoothing = settings.number("smoothing", given.smoothing, most=1e100)
    check_size("x", (layout.n_items + layout.n_numbers) * n_classes, "the counts of each feature in each class")
    rows, missing = _split_missing(rows)
    columns = [rows.amounts] if layout.n_sparse else list(rows.numbers.T)
    names = [given.family] * len(columns) if isinstance(given.family, str) else list(given.family)
    for c, column in enumerate(columns[: len(names)]):
        if names[c] == "auto":
            other = "multinomial" if layout.n_sparse else "gaussian"
            names[c] = "bernoulli" if _is_binary(column[:16]) and _is_binary(column) else other
            names[c] = "gaussian" if layout.n_numbers and np.isnan(column[0]) and np.isnan(column).all() else names[c]
    families = _families(names, layout)
    counts = np.zeros((layout.n_items, n_classes))
    moments = Moments(*(np.zeros((layout.n_numbers, n_classes)) for _ in Moments._fields))
    drift = np.zeros_like(moments.sums)
    _count(_as_counted(rows, families), labels, counts, moments, drift)
    with np.errstate(over="ignore", invalid="ignore"):
        moments.squares[:] = np.maximum(moments.squares - drift**2 / np.maximum(moments.present, 1), 0)
        moments.sums[:] += drift * (np.array(families)[: len(drift), None] == "gaussian")
    check_squares(moments.squares.max(1), rows.numbers)
    missing_counts = None
    if missing is not None and families == ("bernoulli",):
        missing_counts, (row_indices, features) = np.zeros_like(counts), missing.nonzero()
        np.add.at(missing_counts, (features, labels[row_indices]), 1)
    class_counts = np.bincount(labels, minlength=n_classes).astype(float)
    return Bayes(layout, smoothing, families, class_counts, counts, moments, missing_counts)


def choose_count_families(numbers: np.ndarray) -> list[str]:
    """Return "multinomial" for each column of mostly zero counts, as of words, and "auto" for the others.

    A Gaussian would have no variance in a class that never had such a feature. With fewer than MIN_COUNT_COLUMNS
    that are not binary, all are "auto", since a multinomial sees only the proportions among its columns.
    """
    observed = np.nan_to_num(numbers)
    is_count = ((observed >= 0) & (observed % 1 == 0)).all(0) & ((numbers == 0).mean(0) >= 0.5)
    has_enough = np.count_nonzero(is_count & (observed > 1).any(0)) >= MIN_COUNT_COLUMNS
    return np.where(is_count & has_enough, "multinomial", "auto").tolist()


def _log_nonzero(probabilities: np.ndarray) -> np.ndarray:
    return np.log(np.where(probabilities > 0, probabilities, 1.0))


def _indicate_zeros(probabilities: np.ndarray) -> np.ndarray:
    return (probabilities == 0).astype(np.float64)


def _split_missing(rows: Rows) -> tuple[Rows, Any]:
    """Return `rows` without sparse features that are NaN, and a sparse indicator matrix of those, or None."""
    if not (rows.n_sparse and (is_missing := np.isnan(rows.amounts)).any()):
        return rows, None
    observed = rows._replace(amounts=np.where(is_missing, 0.0, rows.amounts))
    return sparse_rows(observed.matrix()), rows._replace(amounts=is_missing.astype(np.float64)).matrix()


def _is_binary(column: np.ndarray) -> bool:
    return bool(((column == 0) | (column == 1) | np.isnan(column)).all())


def _families(given: Sequence[str], layout: Layout) -> tuple[str, ...]:
    if len(given) != (wanted := 1 if layout.n_sparse else layout.n_numbers):
        raise InputError(f"family: got {len(given)} families; give {wanted}")
    return tuple(settings.choice("family", name, *FAMILIES[bool(layout.n_sparse) :]) for name in given)


def _share(counts: np.ndarray, totals: np.ndarray, n_values: int) -> np.ndarray:
    """Even where nothing was counted, as it is under any smoothing."""
    return np.divide(counts, totals, out=np.full(counts.shape, 1 / max(n_values, 1)), where=totals > 0)


def _as_counted(rows: Rows, families: tuple[str, ...]) -> Rows:
    """A Bernoulli feature is one wherever it is not zero, and a multinomial one is a count."""
    if rows.n_sparse:
        if families == ("bernoulli",):
            return rows._replace(amounts=np.ones(len(rows.amounts)))
        if (rows.amounts < 0).any():
            row = int(rows.starts.searchsorted(rows.amounts.argmin(), "right")) - 1
            raise RowError(row, f"got {rows.amounts.min():g}; multinomial features are counts from 0 up")
    elif set(families) - {"gaussian"}:
        names = np.array(families)
        if (negative := (rows.numbers < 0) & (names == "multinomial")).any():
            row, column = np.argwhere(negative)[0].tolist()
            raise RowError(row, f"got {rows.numbers[row, column]:g}; multinomial columns are counts from 0 up")
        return rows._replace(numbers=np.where(names == "bernoulli", abs(np.sign(rows.numbers)), rows.numbers))
    return rows


@kernel
def _count(rows: Rows, labels: np.ndarray, counts: np.ndarray, moments: Moments, drift: np.ndarray) -> None:
    """`drift` is the sum of the deviations from the mean, which is what rounding left out of `moments.sums`."""
    for r, k in enumerate(labels):
        for c in range(rows.codes.shape[1]):
            if rows.codes[r, c] >= 0:
                counts[rows.offsets[c] + rows.codes[r, c], k] += 1
        for e in range(rows.starts[r], rows.starts[r + 1]):
            counts[rows.features[e], k] += rows.amounts[e]
        for c in range(rows.numbers.shape[1]):
            if not np.isnan(rows.numbers[r, c]):
                moments.present[c, k] += 1
                moments.sums[c, k] += rows.numbers[r, c]
    for r, k in enumerate(labels):
        for c in range(rows.numbers.shape[1]):
            if not np.isnan(rows.numbers[r, c]):
                deviation = rows.numbers[r, c] - moments.sums[c, k] / moments.present[c, k]
                moments.squares[c, k] += deviation**2
                drift[c, k] += deviation


@kernel
def _add_bells(bells: _Bells, numbers: np.ndarray, first: int, last: int, scores: np.ndarray) -> None:
    for r in range(first, last):
        for c in range(numbers.shape[1]):
            x = numbers[r, c]
            if not np.isnan(x):
                for k in range(scores.shape[1]):
                    distance = (bells.sharpness[c, k] * (x - bells.mean[c, k])) ** 2
                    scores[r, k] += bells.height[c, k] - (distance if distance < 1e300 else 1e300)
