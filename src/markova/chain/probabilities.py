"""Checking a model's start, transition and end probabilities."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from markova.data import checks
from markova.data.checks import Names
from markova.data.exact import exact
from markova.errors import InputError


def checked_chain(start: Any, transitions: Any, end: Any, states: Names) -> tuple[np.ndarray, Any, np.ndarray | None]:
    """Read-only copies. Sparse transitions stay sparse."""
    matrix, start = checked_matrix(transitions, states), checked_start(start, states)
    if end is None:
        checks.check_sums("transitions", matrix.sum(1), states)
        return start, matrix, None
    end = _vector("end", end, states)
    checks.check_sums("transitions and end", matrix.sum(1) + end, states)
    if not end.any():
        raise InputError("end: every probability is zero, so no sequence could end; leave `end` out instead")
    return start, matrix, end


def checked_matrix(given: Any, states: Names) -> Any:
    """Square and not negative. The caller checks the sums."""
    return _sparse(given, states) if hasattr(given, "tocsr") else _dense(given, states)


def checked_start(given: Any, states: Names) -> np.ndarray:
    start = _vector("start", given, states)
    checks.check_sums("start", start.sum())
    return start


def with_typed_numbers(argument: str, given: Any, depth: int = 2) -> Any:
    """Lists and mappings in which text such as "1/3" has become a number."""
    if type(given) is np.ndarray:
        return given
    if isinstance(given, str):
        return exact(given, argument)
    if depth and isinstance(given, Mapping):
        return {key: with_typed_numbers(f"{argument}, {key!r}", value, depth - 1) for key, value in given.items()}
    if depth and isinstance(given, list | tuple) and not set(map(type, given)) <= {float, int}:
        return [with_typed_numbers(f"{argument}, {key}", value, depth - 1) for key, value in enumerate(given)]
    return given


def by_labels(frame: Any) -> Any:
    """A data frame as rows by name, whatever the type of its labels. A side that only counts from 0 has no names."""
    columns = list(frame.columns)
    rows, counted = list(getattr(frame, "index", range(len(frame)))), list(range(len(frame)))
    if rows == counted == columns:
        return frame.to_numpy()
    if len(rows) == len(columns) and not set(map(str, columns)) <= set(map(str, rows)):
        rows, columns = (columns, columns) if rows == counted else (rows, rows if columns == counted else columns)
    names = checks.distinct_names("transitions", rows)
    alike = {str(name): name for name in names}  # a file's header is text, though its first column is numbers
    targets = checks.distinct_names("transitions", [alike.get(str(name), name) for name in columns])
    return {
        name: dict(zip(targets, row, strict=True)) for name, row in zip(names, frame.to_numpy().tolist(), strict=True)
    }


def arcs_matrix(argument: str, sources: Any, targets: Any, weights: Any, n_states: int) -> Any:
    """A SciPy sparse array in which repeated arcs add up."""
    from scipy.sparse import coo_array

    try:
        return coo_array((weights, (sources, targets)), shape=(n_states, n_states)).tocsr()
    except (ValueError, OverflowError) as error:
        raise InputError(f"{argument}: {error}") from None


def _check_shape(argument: str, shape: tuple[int, ...], expected: tuple[int, ...]) -> None:
    if shape != expected:
        raise InputError(f"{argument}: got shape {shape}; give {expected}, since the model has {expected[0]} states")


def _vector(argument: str, given: Any, states: Names) -> np.ndarray:
    array = checks.finite_array(argument, checks.in_order(argument, given, states, 0.0), [1], "one for each state")
    _check_shape(argument, array.shape, (len(states),))
    checks.refuse(argument, array, array < 0, "probabilities from 0 to 1", states)
    return array


def _dense(given: Any, states: Names) -> np.ndarray:
    if type(given) is np.ndarray and given.shape == (len(states),) * 2 and given.dtype == np.float64 and given.size:
        matrix = given.copy()
        if matrix.item(matrix.argmin()) >= 0:  # which NaN is not; the caller's check of the sums finds an infinity
            matrix.setflags(write=False)
            return matrix
    table = checks.table_in_order("transitions", given, states, states)
    matrix = checks.finite_array("transitions", table, [2], "a row and a column for each state")
    _check_shape("transitions", matrix.shape, (len(states), len(states)))
    checks.refuse("transitions", matrix, matrix < 0, "probabilities from 0 to 1", states)
    return matrix


def _sparse(given: Any, states: Names) -> Any:
    from scipy.sparse import csr_array

    _check_shape("transitions", given.shape, (len(states), len(states)))
    matrix = csr_array(given, dtype=np.float64, copy=True)
    matrix.check_format()  # kernels trust its indices
    matrix.sum_duplicates()
    if (bad := ~(matrix.data >= 0)).any():
        row = states[matrix.indptr.searchsorted(bad.argmax(), "right") - 1]
        raise InputError(f"transitions, row {row!r}: got {matrix.data[bad][0]:g}; give probabilities from 0 to 1")
    for array in matrix.data, matrix.indices, matrix.indptr:
        array.setflags(write=False)
    return matrix
