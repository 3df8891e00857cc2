"""Trained machines: one for two classes, and else one for each pair of classes or for each against the rest."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from markova.classify.content import Reader, content_of, require
from markova.classify.inputs import is_sparse
from markova.classify.kernels import Kernel, as_kernel
from markova.classify.linear import Linear
from markova.classify.rows import Layout, Rows, check_layout, check_size, spans
from markova.classify.settings import number
from markova.classify.svm.duels import Duels, champions, duels_of
from markova.classify.svm.gram import Program, Terms, compiled, expansions, tiled
from markova.engine.compiling import kernel
from markova.errors import InputError, RowError
from markova.pickling import Picklable

REST = -1
UNCONVERGED = "The SVM stopped short of its optimum; standardise the numbers, lower C or raise max_iter."
HELD_CELLS = 2**22  # at once while predicting: of decisions, or of sparse rows written out


class Scaling(NamedTuple):
    """Numbers become (x - centre) / unit, and a gap the training mean."""

    mean: np.ndarray
    centre: np.ndarray
    unit: np.ndarray

    def of(self, rows: Rows) -> Rows:
        rows = rows.filled(self.mean)
        if not self.centre.any() and (self.unit == 1).all():
            return rows
        numbers = rows.numbers - self.centre
        return rows._replace(numbers=np.divide(numbers, self.unit, out=numbers))


class Machine(NamedTuple):
    """Its decision is Σ αy K(support vector, x) + bias, which is above zero for the class `positive`."""

    positive: int
    negative: int
    """A class, or REST."""
    support: np.ndarray
    """The training rows whose multiplier is above zero. No other has any slack."""
    signs: np.ndarray
    multipliers: np.ndarray
    residuals: np.ndarray
    """y - Σ αy K of each support vector: the bias that would put it on the margin."""
    bias: float
    bias_range: tuple[float, float]
    """What the optimality conditions allow if no multiplier is free. Otherwise both are the bias."""
    primal: float
    dual: float
    converged: bool
    n_iter: int
    """Steps of the solver for each row, rounded up."""

    @property
    def slacks(self) -> np.ndarray:
        return np.maximum(self.signs * (self.residuals - self.bias), 0)


@dataclass(frozen=True, eq=False)
class Machines(Picklable):
    _pickle_kind = "svm-model"

    layout: Layout
    n_classes: int
    kernel: Kernel
    """Its columns are counted through the numbers and then the codes."""
    cost: float
    scaling: Scaling
    machines: tuple[Machine, ...]
    basis: Any
    """For the plain linear kernel, w of each machine as (features, machines); else the points of `support`."""

    @cached_property
    def support(self) -> np.ndarray:
        """The training rows that are support vectors of any machine."""
        return np.unique(np.concatenate([np.empty(0, np.int64), *(machine.support for machine in self.machines)]))

    @cached_property
    def is_linear(self) -> bool:
        return self.kernel == Kernel("linear")

    @cached_property
    def linear(self) -> Linear:
        """A score for each machine, from numbers in their own units."""
        if not self.is_linear:
            raise InputError(f"kernel: {self.kernel} has no weights; only the linear kernel has")
        weights = self.basis.copy()
        of_numbers = weights[self.layout.n_items :]
        of_numbers /= self.scaling.unit[:, None]
        return Linear(weights, self._biases - self.scaling.centre @ of_numbers)

    @cached_property
    def by_class(self) -> Linear:
        """A score for each class, of which the greatest wins. For two classes, or with `multiclass="rest"`."""
        if len(self.machines) > 1 and self._by_pairs:
            raise InputError("multiclass: machines for pairs vote, and give no weights by class; give 'rest'")
        sides = np.zeros((len(self.machines), self.n_classes + 1))
        for side, sign in zip(self._sides.T, (1, -1), strict=True):
            sides[np.arange(len(sides)), side] = sign
        return Linear(self.linear.weights @ sides[:, :-1], self.linear.bias @ sides[:, :-1])

    def decisions(self, rows: Rows) -> np.ndarray:
        """(rows, machines)."""
        check_layout(rows, self.layout)
        if self.is_linear:
            return self.linear.scores(rows, self.scaling.mean)
        if rows.n_sparse and not is_sparse(self.basis):
            matrix, blocks = rows.matrix(), spans(rows.n_rows, HELD_CELLS // rows.n_sparse + 32)
            sums = np.concatenate([self._sums(matrix[first:last].toarray()) for first, last in blocks])
        else:
            sums = self._sums(rows.matrix() if rows.n_sparse else points_of(self.scaling.of(rows)))
        if not np.isfinite(sums).all():
            raise RowError(
                int(np.isfinite(sums).all(1).argmin()), "the kernel overflows; is a number far out of range?"
            )
        return sums + self._biases

    def scores(self, rows: Rows) -> np.ndarray:
        """(rows, classes): decisions against the rest, or else votes, with ties broken by the summed decisions."""
        parts = spans(rows.n_rows, HELD_CELLS // (len(self.machines) + 1) + 1)
        if len(parts) > 1:
            return np.concatenate([self.scores(rows.take(np.arange(*span))) for span in parts])
        decisions = self.decisions(rows)
        if not self._by_pairs:
            return decisions
        scores = np.zeros((rows.n_rows, self.n_classes))
        _vote(np.ascontiguousarray(decisions), self._sides, np.empty(self.n_classes), scores)
        return scores

    def predict(self, rows: Rows) -> np.ndarray:
        if self.n_classes == 2:
            return (self.decisions(rows)[:, 0] > 0).astype(np.intp)
        if not (self.is_linear and self._by_pairs and self.n_classes > 4) or rows.n_sparse:
            return self.scores(rows).argmax(1)
        check_layout(rows, self.layout)
        return champions(self._duels, rows.filled(self.scaling.mean))

    def content(self) -> dict[str, Any]:
        parts = {"support": np.int32, "signs": np.int8, "multipliers": np.float64, "residuals": np.float64}
        fields = {
            name: np.concatenate([[], *(getattr(machine, name) for machine in self.machines)]).astype(dtype)
            for name, dtype in parts.items()
        }
        figures = [[m.bias, *m.bias_range, m.primal, m.dual, m.converged, m.n_iter] for m in self.machines]
        fields |= {"starts": np.cumsum([0, *(len(m.support) for m in self.machines)]), **self.scaling._asdict()}
        fields |= {"figures": np.reshape(figures, (-1, 7)), "basis": self.basis}
        if is_sparse(self.basis):
            fields |= {"basis": self.basis.data, "basis_starts": self.basis.indptr.astype(np.int64)}
            fields["features"] = self.basis.indices.astype(np.int32)
        words = {"kernel": repr(self.kernel), "C": self.cost, "by_pairs": self._by_pairs}
        return content_of(self.layout, self.n_classes, **words, **fields)

    @classmethod
    def restore(cls, content: dict[str, Any]) -> Machines:
        reader = Reader(content)
        layout, sides = reader.layout, contests(reader.n_classes, reader.value("by_pairs", bool))
        scaling = Scaling(*(reader.read_finite_array(name, layout.n_numbers) for name in Scaling._fields))
        require(scaling.unit > 0, "unit", "numbers above 0")
        support = reader.indices("support", None, 2**31 - 1).astype(np.int64)
        parts = [support, *(reader.numbers(name, len(support)) for name in ("signs", "multipliers", "residuals"))]
        starts, figures = reader.starts("starts", len(sides), len(support)), reader.numbers("figures", len(sides), 7)
        machines = []
        for (positive, negative), first, last, own in zip(sides, starts, starts[1:], figures.tolist(), strict=False):
            bias, low, high, primal, dual, converged, n_iter = own
            outcome = bias, (low, high), primal, dual, converged > 0, int(n_iter)
            rows, signs, alpha, residuals = (part[first:last] for part in parts)
            machines.append(Machine(positive, negative, rows, signs, alpha, residuals, *outcome))
        given, width = as_kernel(reader.value("kernel", str)), layout.n_numbers + len(layout.sizes) + layout.n_sparse
        is_linear = given == Kernel("linear")
        shape = (layout.n_items + layout.n_numbers, len(sides)) if is_linear else (len(np.unique(support)), width)
        is_packed = layout.n_sparse and not is_linear and "features" in content
        basis = _sparse_basis(reader, shape) if is_packed else reader.numbers("basis", *shape)
        cost = number("C", reader.value("C", float), positive=True)
        model = cls(layout, reader.n_classes, given, cost, scaling, tuple(machines), basis)
        require(is_linear or (len(support) and len(model._program.operation)), "support", "some support vectors")
        return model

    def _serialize(self) -> dict[str, Any]:
        return self.content()

    @classmethod
    def _deserialize(cls, content: dict[str, Any]) -> Machines:
        return cls.restore(content)

    def _sums(self, points: Any) -> np.ndarray:
        sums = expansions(self._program, tiled(points), self.basis, self._terms, max(len(self.machines), 1))
        return sums[: points.shape[0], : len(self.machines)]

    @property
    def _by_pairs(self) -> bool:
        return not self.machines or self.machines[0].negative != REST

    @cached_property
    def _sides(self) -> np.ndarray:
        return np.array([machine[:2] for machine in self.machines], np.int64).reshape(-1, 2)

    @cached_property
    def _duels(self) -> Duels:
        return duels_of(self.linear, self._sides, self.n_classes)

    @cached_property
    def _biases(self) -> np.ndarray:
        return np.array([machine.bias for machine in self.machines], np.float64)

    @cached_property
    def _program(self) -> Program:
        return compiled(self.kernel, self.basis, self.layout.n_numbers + self.layout.n_sparse)

    @cached_property
    def _terms(self) -> Terms:
        points = self.support.searchsorted(np.concatenate([[], *(machine.support for machine in self.machines)]))
        targets = np.repeat(np.arange(len(self.machines), dtype=np.int32), [len(m.support) for m in self.machines])
        weights = np.concatenate([[], *(machine.signs * machine.multipliers for machine in self.machines)])
        order = np.argsort(points, kind="stable")
        return Terms(points[order].searchsorted(np.arange(len(self.support) + 1)), targets[order], weights[order])


def contests(n_classes: int, by_pairs: bool) -> list[tuple[int, int]]:
    """The positive and the negative side of each machine."""
    if n_classes > 2 and not by_pairs:
        return [(k, REST) for k in range(n_classes)]
    if n_classes > 500:
        raise InputError(f"y: {n_classes:,} classes make too many pairs, as the limit is 500; give multiclass='rest'")
    return [(later, k) for k in range(n_classes) for later in range(k + 1, n_classes)]


def points_of(rows: Rows) -> np.ndarray:
    if rows.n_sparse:
        check_size("x", rows.n_rows * rows.n_sparse, "the sparse features written out", "give fewer rows at a time")
        return rows.matrix().toarray()
    return np.hstack([rows.numbers, rows.codes])


def _sparse_basis(reader: Reader, shape: tuple[int, int]) -> Any:
    from scipy.sparse import csr_array

    features = reader.indices("features", None, shape[1])
    starts = reader.starts("basis_starts", shape[0], len(features))
    return csr_array((reader.numbers("basis", len(features)), features, starts), shape)


@kernel
def _vote(decisions: np.ndarray, sides: np.ndarray, sums: np.ndarray, scores: np.ndarray) -> None:
    for r in range(len(scores)):
        sums[:] = 0.0
        for machine, decision in enumerate(decisions[r]):
            positive, negative = np.uint64(sides[machine, 0]), np.uint64(sides[machine, 1])
            scores[r, positive if decision > 0 else negative] += 1
            sums[positive] += decision
            sums[negative] -= decision
        for k, total in enumerate(sums):
            scores[r, k] += total / (3 * (abs(total) + 1))
