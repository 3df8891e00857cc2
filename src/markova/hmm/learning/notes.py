"""Notes on data that an HMM of the requested kind describes badly."""

from collections.abc import Iterator

import numpy as np

from markova.data.checks import Names
from markova.engine.trellis import Rows
from markova.hmm.emissions.base import Emissions

MIN_ROWS = 50
MAX_ROWS = 4096
MIN_GROWTH_BY_LAG = {1: 0.0, 4: 1.35, 16: 1.15}
"""Of the median absolute difference since the lag before. It is 2 for a random walk and 1 for noise."""


def describe_random_walks(rows: Rows, emissions: Emissions, columns: Names) -> Iterator[str]:
    if emissions.lags or emissions.covariates or not emissions.domains or len(rows.values) < MIN_ROWS:
        return
    values = rows.values[:MAX_ROWS]
    sequences = rows.offsets.searchsorted(np.arange(len(values)), "right")
    for index, name in enumerate(columns):
        if index not in emissions.alphabets and is_random_walk(values[:, index].astype(float), sequences):
            yield (
                f"Column {name!r} looks like a random walk, so its states only cut its range into bands. "
                "Fit its differences or returns instead, or give lags."
            )


def is_random_walk(values: np.ndarray, sequences: np.ndarray) -> bool:
    """Return whether the lag-1 autocorrelation is near one and typical differences grow with the lag.

    Regimes that lie far apart meet the first condition alone.
    """
    is_present = ~np.isnan(values)
    values, sequences = values[is_present], sequences[is_present]
    if len(values) < MIN_ROWS:
        return False
    previous_median = 0.0
    for lag, min_growth in MIN_GROWTH_BY_LAG.items():
        differences = np.abs(values[lag:] - values[:-lag])[sequences[lag:] == sequences[:-lag]]
        if len(differences) < MIN_ROWS // 2:
            return False
        # The Durbin-Watson ratio of a random walk is about 6 / T.
        if lag == 1 and np.square(differences).mean() >= values.var() * (0.02 + 30 / len(values)):
            return False
        median = float(np.median(differences))
        if median <= min_growth * previous_median:
            return False
        previous_median = median
    return True
