"""The sample size of a fit."""

import numpy as np

from markova.engine.threads import run_in_order
from markova.engine.trellis import Rows
from markova.errors import InputError
from markova.hmm.emissions.base import Emissions

CHUNK = 2**18  # rows processed at a time, which bounds the memory


def count_observations(rows: Rows, emissions: Emissions) -> float:
    """The rows that are not wholly missing, each counted by its sequence's weight."""
    weights, absent = rows.weights, list[float]()

    def count_absent(first: int) -> float:
        missing = emissions.missing_rows(rows.values[first : first + CHUNK])
        return (
            len(missing) if weights is None else weights[rows.offsets.searchsorted(first + missing, "right") - 1].sum()
        )

    run_in_order(count_absent, range(0, len(rows.values), CHUNK), absent.append)
    count = float((len(rows.values) if weights is None else (weights * np.diff(rows.offsets)).sum()) - sum(absent))
    if count <= 0:
        raise InputError("x: every value is missing; give at least one")
    return count
