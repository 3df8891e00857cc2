"""Whether a function behaves as a kernel on some data. Passing is evidence, and failing is proof."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from markova.classify.classifier import in_positions
from markova.classify.encoding import learn_encoding
from markova.classify.inputs import as_input
from markova.classify.kernels import Kernel, as_kernel
from markova.classify.svm.gram import compiled, expansions, settled, single_terms, tiled
from markova.classify.svm.learning import scaling_of
from markova.classify.svm.model import points_of
from markova.data.checks import finite_array
from markova.data.table import Table
from markova.data.text import table
from markova.errors import InputError

MOST_ROWS, MOST_PRINTED = 2000, 12
ROUNDING = 1e-10  # relative to the largest entry or eigenvalue


@dataclass(frozen=True, eq=False)
class KernelCheck:
    gram: np.ndarray
    asymmetric_pair: tuple[int, int] | None
    """The rows at which K(u, v) and K(v, u) differ most, if any do."""
    unbounded_pair: tuple[int, int] | None
    """The rows that break K(u, v)² <= K(u, u) K(v, v) most, if any do."""
    eigenvalues: np.ndarray
    """Of the symmetric part, rising."""

    @property
    def symmetric(self) -> bool:
        return self.asymmetric_pair is None

    @property
    def cauchy_schwarz(self) -> bool:
        return self.unbounded_pair is None

    @property
    def positive_semidefinite(self) -> bool:
        return bool(self.eigenvalues[0] >= -ROUNDING * abs(self.eigenvalues).max())

    @property
    def valid(self) -> bool:
        return self.symmetric and self.cauchy_schwarz and self.positive_semidefinite

    def __str__(self) -> str:
        def verdict(pair: tuple[int, int] | None) -> str:
            return "yes" if pair is None else f"no, at rows {pair[0] + 1} and {pair[1] + 1}"

        least = self.eigenvalues[0] * (abs(self.eigenvalues[0]) > ROUNDING * abs(self.eigenvalues).max()) + 0.0
        lines = [
            f"Symmetric: {verdict(self.asymmetric_pair)}",
            f"Cauchy-Schwarz: {verdict(self.unbounded_pair)}",
            f"Positive semidefinite: {'no' if least < 0 else 'yes'}; the least eigenvalue is {least:.6g}",
        ]
        if len(self.gram) <= MOST_PRINTED:
            columns = [(str(j), [f"{value:.6g}" for value in own]) for j, own in enumerate(self.gram.T, 1)]
            lines += ["", table([("row", [name for name, _ in columns]), *columns])]
        return "\n".join(lines)


def check_kernel(kernel: Any, x: Any = None, *, standardise: bool = False) -> KernelCheck:
    """`kernel` is a kernel or its text, or any function of two rows of `x`. Without `x`, it is a Gram matrix."""
    if x is None:
        gram = finite_array("kernel", kernel, [2], "a square matrix, or a kernel and x")
        _check_rows(len(gram))
    elif callable(kernel):
        x = as_input(x.to_numpy() if hasattr(x, "to_numpy") else x if np.ndim(x) != 1 else np.reshape(x, (-1, 1)))
        _check_rows(len(x))
        values = [[np.squeeze(kernel(u, v)) for v in x] for u in x]
        gram = finite_array("kernel", values, [2], "one number for two rows")
    else:
        encoder, rows = learn_encoding(x if isinstance(x, Table) or np.ndim(x) != 1 else np.reshape(x, (-1, 1)))
        _check_rows(rows.n_rows)
        points, n_numbers = points_of(scaling_of(rows, standardise).of(rows)), len(encoder.numeric) + rows.n_sparse
        with np.errstate(over="ignore", invalid="ignore"):
            values = _gram(in_positions(as_kernel(kernel, unproven=True), encoder), points, n_numbers)
        gram = finite_array("kernel", values, [2], "finite values")
    if gram.shape[0] != gram.shape[1]:
        raise InputError(f"kernel: got a matrix of shape {gram.shape}; give a square one")
    unit = gram / (abs(gram).max() or 1.0)
    excess = unit**2 - np.outer(unit.diagonal(), unit.diagonal())
    return KernelCheck(gram, _worst(abs(unit - unit.T)), _worst(excess), np.linalg.eigvalsh(gram / 2 + gram.T / 2))


def _check_rows(n_rows: int) -> None:
    if n_rows > MOST_ROWS:
        raise InputError(f"x: has {n_rows:,} rows, and the check takes at most {MOST_ROWS:,}; give a sample")


def _worst(excess: np.ndarray) -> tuple[int, int] | None:
    return divmod(int(excess.argmax()), len(excess)) if excess.max() > ROUNDING else None


def _gram(kernel: Kernel, points: np.ndarray, n_numbers: int) -> Any:
    if kernel.parts:
        operation: Any = {"+": np.add, "-": np.subtract, "*": np.multiply, "exp": np.exp}[kernel.name]
        return operation(*(_gram(part, points, n_numbers) for part in kernel.parts))
    if kernel.name == "min":  # of two indicators, it is their product
        agreements = _gram(replace(kernel, name="linear"), np.ascontiguousarray(points[:, n_numbers:]), 0)
        return sum((np.minimum.outer(column, column) for column in points.T[:n_numbers]), agreements)
    program, n = compiled(settled(kernel, points, n_numbers), points, n_numbers), len(points)
    return expansions(program, tiled(points), points, single_terms(np.ones(n), range(n)), n)[:n]
