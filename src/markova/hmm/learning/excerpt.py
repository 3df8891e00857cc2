"""The part of large data on which starting points compete."""

import numpy as np

from markova.engine.trellis import Rows
from markova.hmm.emissions.base import Emissions

WINDOWS, WINDOW = 128, 512  # so many stretches of so many rows
CHUNK = 512 * WINDOW


def excerpt(rows: Rows, emissions: Emissions) -> Rows:
    """Stretches spread evenly over the rows that count, and some for each label. Short sequences are kept whole."""
    if rows.whole:
        return rows._replace(whole=None)
    if (n_rows := len(rows.values)) <= WINDOWS * WINDOW:
        return rows
    worth, windows = np.concatenate([_worth(rows, emissions, first) for first in range(0, n_rows, CHUNK)]), []
    for state in range(emissions.n_states if rows.known is not None else 0):
        labelled = np.flatnonzero(np.logical_or.reduceat(rows.known == state, np.arange(0, n_rows, WINDOW)))
        windows.append(labelled[:: len(labelled) // 4 + 1])
    return rows.picked(stretches(worth, rows.offsets, *windows))


def stretches(worth: np.ndarray, offsets: np.ndarray, *windows: np.ndarray) -> np.ndarray:
    """The rows of windows that are spread evenly by their `worth`, and of these."""
    sums = np.cumsum(worth)
    firsts = np.unique(np.concatenate([sums.searchsorted((np.arange(WINDOWS) + 0.5) * sums[-1] / WINDOWS), *windows]))
    bounds = np.c_[firsts * WINDOW, np.minimum((firsts + 1) * WINDOW, offsets[-1])]
    nearby = np.c_[
        offsets[offsets.searchsorted(bounds[:, 0], "right") - 1], offsets[offsets.searchsorted(bounds[:, 1])]
    ]
    bounds = np.where(np.abs(bounds - nearby) < WINDOW, nearby, bounds)
    return np.unique(np.concatenate([np.arange(first, stop) for first, stop in bounds]))


def _worth(rows: Rows, emissions: Emissions, first: int) -> np.ndarray:
    """For each window of a chunk, the weight of its rows that hold something."""
    values = rows.values[first : first + CHUNK]
    worth = np.ones(len(values))
    if rows.weights is not None:
        worth = rows.weights[rows.offsets.searchsorted(first + np.arange(len(values)), "right") - 1]
    worth[emissions.missing_rows(values)] = 0
    return np.add.reduceat(worth, np.arange(0, len(values), WINDOW))
