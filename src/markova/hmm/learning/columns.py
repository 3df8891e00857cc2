"""The last adjustments to the columns that a fit models, once its labels and states are known."""

from dataclasses import replace
from typing import Any

import numpy as np

from markova.data.checks import Names
from markova.data.columns import Column, Symbols
from markova.data.observations import Observations, as_data, columns_of
from markova.data.symbols import code_book, code_of, coded
from markova.hmm.emissions.numbers import as_matrix
from markova.hmm.emissions.precomputed import Precomputed
from markova.hmm.learning.arguments import known_states
from markova.hmm.state_columns import check_column_order, select_state_columns
from markova.messages import Message, Topic, remove_notes

PROBE_ROW_COUNT = 256  # rows compared first, which rule out most columns


def align_state_columns(observed: Observations, states: Names, are_chosen: bool) -> Observations:
    if observed.series is None:
        return observed
    series = select_state_columns(observed.series, states, are_chosen)
    return Observations(list(series.columns.values()), observed.offsets, series)


def calibrate_state_columns(
    blank: Precomputed, observed: Observations, partitions: Any, labels: Column | None, states: Names
) -> Precomputed:
    """Check the order of the columns against the labels, and let `blank` take its settings from all the rows."""
    label_counts = None
    if labels is not None and len(states) == blank.n_states:
        known = known_states(labels, states)
        check_column_order(as_matrix(observed.data), known, states)
        label_counts = np.bincount(known, minlength=len(states)) if known.min() >= 0 else None

    def sum_columns() -> np.ndarray:
        return partitions.sum_columns() if partitions else np.nansum(as_matrix(observed.data), axis=0)

    return blank.calibrate(sum_columns, label_counts)


def drop_source_column(observed: Observations, argument: Any) -> Observations:
    """Leave out the table's column from which `labels` or `weights` were taken, as in `labels=frame.state`."""
    series = observed.series
    if series is None or len(series.columns) < 2 or argument is None or isinstance(argument, str):
        return observed
    values = columns_of(as_data("labels or weights", argument))[0]
    if len(values) != observed.offsets[-1]:
        return observed
    values = values if series.rows is None else values[series.rows]
    present_rows = np.flatnonzero(values.codes >= 0 if isinstance(values, Symbols) else values == values)
    source_name = series.table.match(getattr(argument, "name", None))
    for name, column in series.columns.items():
        row_sets = present_rows[:PROBE_ROW_COUNT], present_rows
        if len(present_rows) and all(_is_copy(values[rows], column[rows], name == source_name) for rows in row_sets):
            columns = {other: kept for other, kept in series.columns.items() if other != name}
            notes = remove_notes(series.notes, Topic.MODELED_COLUMNS)
            text = f"Modelling {', '.join(columns)}, without {name}, which holds the labels or weights."
            notes += (Message(text, Topic.MODELED_COLUMNS),)
            return Observations(list(columns.values()), observed.offsets, replace(series, columns=columns, notes=notes))
    return observed


def _is_copy(values: Column, column: Column, has_same_name: bool) -> bool:
    """Return whether `values` equal `column` or, under the same name, are a one-to-one renaming of it."""
    if not (column.codes >= 0 if isinstance(column, Symbols) else column == column).all():
        return False
    names, codes = coded(values)
    column_names, column_codes = coded(column)
    if len(names) != len(column_names):
        return False
    if has_same_name:
        return len(np.unique(codes.astype(np.int64) * len(names) + column_codes)) == len(names)
    book = code_book(names)
    return np.array_equal(np.array([code_of(name, book, -1) for name in column_names])[column_codes], codes)
