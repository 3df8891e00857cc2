"""The probability floor of a sparse fitted chain, which is applied to each path because storing it takes K·S memory."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from markova.chain.regularization import PSEUDOCOUNT, compute_probability_floor
from markova.data.checks import Names, brief, listing
from markova.data.symbols import code_book, code_of
from markova.errors import InputError

if TYPE_CHECKING:
    from markova.chain.model import MarkovChain


def compute_floors_and_scales(
    total_counts: np.ndarray, event_counts: np.ndarray | int, seen_counts: Any, pseudocount: float = PSEUDOCOUNT
) -> tuple[np.ndarray, np.ndarray]:
    """Return `floor_distributions` of count ratios in closed form: p becomes floor + max(p - floor, 0) · scale.

    A row with `seen_counts == event_counts` has floor 0 and scale 1, so it keeps every digit.
    """
    floors = compute_probability_floor(total_counts, event_counts, pseudocount) * (seen_counts < event_counts)
    return floors, (1 - event_counts * floors) / (1 - seen_counts * floors)


@dataclass(frozen=True, eq=False)
class ImplicitFloor:
    symbols: Names
    fallback_probabilities: np.ndarray
    """(S,) the distribution of the next symbol after a context with no observed transition."""
    class_labels: np.ndarray
    """(S,) a number that the symbols of one absorbing class share, or -1 for a symbol in none."""
    total_counts: np.ndarray
    """(K,) the transitions observed from each state. Infinity marks a structural row, which has no floor."""

    def compute_step_probabilities(self, chain: MarkovChain, path: Any) -> np.ndarray:
        """Return the probability of each symbol of `path` after the first `chain.order`, given those before it."""
        if chain.order == 1:
            codes = states = chain.path_indices(path)
        else:
            codes = self._encode_path(path)
            symbols = [self.symbols[code] for code in codes.tolist()]
            states = chain.find_contexts(zip(*(symbols[lag:] for lag in range(chain.order)), strict=False))
        if len(states) < 2:
            return np.ones(0)
        sources, targets, next_codes = states[:-1], states[1:], codes[chain.order :]
        labels = self.class_labels[codes[chain.order - 1 : -1]]
        event_counts = np.where(labels < 0, len(self.symbols), self._class_sizes[labels + 1])
        total_counts = np.where(sources < 0, 0, self.total_counts[sources])
        seen_counts = np.minimum(chain.successor_counts[sources], event_counts)
        floors, scales = compute_floors_and_scales(total_counts, event_counts, seen_counts)
        estimates = np.where(targets < 0, 0.0, chain.transitions[sources, targets])
        floored = floors + np.maximum(estimates - floors, 0.0) * scales
        fallback = np.where(labels < 0, self.fallback_probabilities[next_codes], 1 / event_counts)
        is_allowed = (labels < 0) | (labels == self.class_labels[next_codes])
        return np.where(total_counts > 0, floored, fallback) * is_allowed

    @cached_property
    def _code_map(self) -> dict[Hashable, int]:
        return code_book(self.symbols)

    @cached_property
    def _class_sizes(self) -> np.ndarray:
        return np.bincount(self.class_labels + 1)

    def _encode_path(self, path: Any) -> np.ndarray:
        symbols = [symbol if isinstance(symbol, Hashable) else str(symbol) for symbol in path]
        codes = np.array([code_of(symbol, self._code_map, -1) for symbol in symbols])
        if codes[index := int(codes.argmin())] < 0:
            problem = f"{brief(symbols[index])} is not one of the symbols, which are {listing(self.symbols)}"
            raise InputError(f"path, entry {index}: {problem}")
        return codes
