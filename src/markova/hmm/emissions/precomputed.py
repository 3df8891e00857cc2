"""Log-likelihoods that the user has worked out, with a neural network, say."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from markova.data import checks
from markova.data.observations import Data, width_of
from markova.engine.trellis import Statistics
from markova.engine.workspace import Workspace
from markova.errors import InputError, RowError
from markova.hmm.emissions.base import Domain, Emissions
from markova.hmm.emissions.numbers import LARGEST, Support, check_width, checked
from markova.hmm.rules import Rules

SAMPLE_SIZE = 1000  # rows that are checked for being probabilities


class Precomputed(Emissions):
    """The observations are (T, K) values of log P(row t | state k). Minus infinity rules a state out.

    For a classifier's P(state | row), use `ClassProbabilities`.
    """

    family = "precomputed"
    domains: Mapping[str, Domain] = {}
    settings: ClassVar[tuple[str, ...]] = ("n_states",)
    has_state_columns = True

    def __init__(self, n_states: int) -> None:
        vars(self).update(n_states=checks.whole_number("n_states", n_states, 1))

    @classmethod
    def blank(cls, data: Data) -> Self:
        return cls(width_of(data))

    @property
    def n_columns(self) -> int:
        return self.n_states

    def take(self, states: Sequence[int] | np.ndarray) -> Self:
        if len(states) != self.n_states:
            raise InputError(f"states: got {len(states)}; give {self.n_states}, one for each column of x")
        return self

    def encode(self, data: Data) -> np.ndarray:
        check_width(data, self.n_states)
        values = checked(data, Support(-np.inf, LARGEST, False, f"a log-likelihood up to {LARGEST:g}"))
        check_complete_rows(values)
        if _are_probabilities(values[:SAMPLE_SIZE]):
            raise InputError(
                "x: expected log-likelihoods, got rows of probabilities that sum to 1; "
                "for a classifier's output give family='class-probabilities'"
            )
        return values

    def calibrate(self, sum_columns: Callable[[], np.ndarray], label_counts: np.ndarray | None) -> Self:
        """Return a copy with the settings that follow from the training data as a whole."""
        return self

    def sample(self, states: np.ndarray, random: np.random.Generator) -> Any:
        raise InputError("emissions: precomputed log-likelihoods do not say how to draw an observation")

    def log_evidence(self, tiles: np.ndarray, out: np.ndarray, work: Workspace) -> None:
        np.copyto(out, tiles)
        np.copyto(out, 0.0, where=np.isnan(tiles))

    def tiled_statistics(self, tiles: np.ndarray, posterior: np.ndarray, work: Workspace) -> Statistics:
        return ()

    def maximise(self, statistics: Statistics, rules: Rules) -> Self:
        return self

    def sort_keys(self) -> np.ndarray:
        return np.arange(self.n_states)[:, None]

    def gradient(self, statistics: Statistics) -> dict[str, np.ndarray]:
        return {}


def check_complete_rows(values: np.ndarray) -> None:
    if np.isnan(values.max()):
        is_missing = np.isnan(values)
        if (is_partial := is_missing.any(1) & ~is_missing.all(1)).any():
            raise RowError(int(is_partial.argmax()), "only some states have a value; give all or none")


def compute_sum_tolerance(class_count: int) -> float:
    """Return how far from 1 a row of probabilities may sum after each was rounded to two decimals."""
    return min(0.005 * class_count + 1e-6, 0.1)


def _are_probabilities(values: np.ndarray) -> bool:
    """Return whether all rows are distributions, in fractions or percentages. Few rows must be so exactly."""
    if values.shape[1] < 2 or (values < 0).any():
        return False
    totals = values.sum(1)
    totals = totals[~np.isnan(totals)]
    tolerance = compute_sum_tolerance(values.shape[1]) if len(totals) >= 10 else 1e-6
    return len(totals) > 0 and any(np.abs(totals / scale - 1).max() <= tolerance for scale in (1, 100))
