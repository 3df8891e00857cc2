"""Matching the columns of a table to states by name, for families that read a column for each state."""

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from markova.data.checks import Names, listing
from markova.errors import InputError
from markova.messages import Message, Topic, remove_notes

if TYPE_CHECKING:
    from markova.data.series import Series

MAX_AGREEMENT_LOSS = 0.25  # the share of labelled rows by which another order of the columns may agree better


def match_state_columns(states: Sequence[Hashable], columns: Iterable[Hashable]) -> tuple[str, ...] | None:
    """Return the column of each state, or None if the columns are not named after the states.

    A name matches in any case, alone or with a prefix and a suffix that all the states share, as in "p_wake".
    """
    names = [str(state) for state in states]
    headers = [str(column) for column in columns]
    if set(names) <= set(headers):
        return tuple(names)
    keys = [name.strip().casefold() for name in names]
    headers_by_key = {header.strip().casefold(): header for header in headers}
    affixes = [("", "")]
    if not any(key.isdecimal() for key in keys):  # "column1" and "p2" count positions, from 0 or from 1
        pattern = re.compile(rf"(.*[\W_]|){re.escape(keys[0])}([\W_].*|)")
        affixes += [(match[1], match[2]) for match in map(pattern.fullmatch, headers_by_key) if match]
    for prefix, suffix in affixes:
        matches = [headers_by_key.get(prefix + key + suffix, "") for key in keys]
        if all(matches) and len(set(matches)) == len(matches):
            return tuple(matches)
    unmatched = [name for name, key in zip(names, keys, strict=True) if key not in headers_by_key]
    if len(unmatched) < len(names) and not any(key.isdecimal() for key in keys):
        raise InputError(
            f"x: expected a column for each state, got none for {listing(unmatched)} in {listing(headers)}"
        )
    return None


def select_state_columns(series: Series, states: Sequence[Hashable], are_chosen: bool) -> Series:
    """Return `series` with a column for each state, in the states' order, if its table has columns named so.

    If the user has chosen the columns of `series`, only those are matched.
    """
    columns = match_state_columns(states, series.columns if are_chosen else series.table.fields)
    if columns is None or columns == tuple(series.columns):
        return series
    notes = remove_notes(series.notes, Topic.MODELED_COLUMNS, Topic.EXCLUDED_COLUMNS)
    notes += (Message(f"Modelling {', '.join(columns)}, one for each state.", Topic.MODELED_COLUMNS),)
    return replace(series, columns={name: series.take(name) for name in columns}, notes=notes, idle=())


def order_states_as_columns(states: Names, columns: Sequence[str]) -> Names:
    """Return the states in the order of their columns, so that the table's values can be given as an array too."""
    matches = match_state_columns(states, columns)
    if matches is None:
        return states
    return tuple(states[index] for index in np.argsort([columns.index(column) for column in matches]))


def check_column_order(scores: np.ndarray, labels: np.ndarray, states: Names) -> None:
    """Raise if the labels agree far better with the highest-scoring column under another order of the states."""
    from scipy.optimize import linear_sum_assignment

    is_usable = (labels >= 0) & ~np.isnan(scores[:, 0])
    confusion = np.zeros((len(states), len(states)))
    np.add.at(confusion, (scores.argmax(1)[is_usable], labels[is_usable]), 1)
    columns, best_order = linear_sum_assignment(confusion, maximize=True)
    gain = confusion[columns, best_order].sum() - confusion.trace()
    labelled_count = confusion.sum()
    if gain > MAX_AGREEMENT_LOSS * labelled_count + 2 * np.sqrt(labelled_count) and _is_one_to_one(confusion):
        suggestion = [states[index] for index in best_order]
        raise InputError(
            f"states: the columns of x are read in the order {listing(states)}, but the labels suggest {suggestion}; "
            "give states in the order of the columns, or name the columns after the states"
        )


def _is_one_to_one(confusion: np.ndarray) -> bool:
    """Return whether no two labels favor the same column, as they do under a weak classifier in the right order."""
    favored_columns = confusion.argmax(0)[confusion.any(0)]
    return len(set(favored_columns.tolist())) == len(favored_columns)
