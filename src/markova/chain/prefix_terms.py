"""The likelihood of the symbols that a chain of order above 1 conditions on, which AIC and BIC must include."""

from typing import NamedTuple

import numpy as np


class PrefixTerms(NamedTuple):
    """Symbols 2 to `order` of each run of non-missing rows. Each position has its own table, given those before it."""

    log_likelihood: float = 0.0
    parameter_count: int = 0
    """S - 1 for each prefix that was seen to be continued."""
    observation_count: int = 0


NO_PREFIX_TERMS = PrefixTerms()


def compute_prefix_terms(
    codes: np.ndarray, offsets: np.ndarray, symbol_count: int, order: int, smoothing: float
) -> PrefixTerms:
    if order == 1:
        return NO_PREFIX_TERMS
    has_successor = np.append((codes[:-1] >= 0) & (codes[1:] >= 0), False)
    has_successor[offsets[1:] - 1] = False
    rows = np.flatnonzero(has_successor & ~np.roll(has_successor, 1))
    prefixes, log_likelihood, parameter_count, observation_count = codes[rows].astype(np.int64), 0.0, 0, 0
    for _ in range(order - 1):
        keys, prefixes, counts = np.unique(
            prefixes * symbol_count + codes[rows + 1], return_inverse=True, return_counts=True
        )
        total_counts = np.bincount(keys // symbol_count, counts)
        probabilities = (counts + smoothing) / (total_counts[keys // symbol_count] + smoothing * symbol_count)
        log_likelihood += float(counts @ np.log(probabilities))
        parameter_count += int(np.count_nonzero(total_counts)) * (symbol_count - 1)
        observation_count += len(rows)
        is_continued = has_successor[rows + 1]
        rows, prefixes = rows[is_continued] + 1, prefixes[is_continued]
    return PrefixTerms(log_likelihood, parameter_count, observation_count)
