"""What decoding and sampling return."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np


@dataclass(slots=True, eq=False)
class Path:
    """A state for each row."""

    states: np.ndarray
    """(T,) the states' names."""
    indices: np.ndarray
    """(T,) their places in `model.states`."""
    log_prob: float
    """log P(these states, and the observations)."""


@dataclass(frozen=True, eq=False)
class Sample:
    """Simulated rows. It unpacks as `observations, states`."""

    observations: np.ndarray
    states: np.ndarray
    lengths: np.ndarray

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter((self.observations, self.states))
