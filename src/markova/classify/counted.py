"""What trees and lists read off the training rows that reach each node or rule."""

from functools import cached_property

import numpy as np


def winners(shares: np.ndarray) -> np.ndarray:
    """The first of the likeliest classes, whatever the order in which the shares were added up."""
    return (shares >= shares.max(-1, keepdims=True) - 1e-9).argmax(-1)


class Counted:
    counts: np.ndarray  # a column for each class

    @property
    def n_classes(self) -> int:
        return self.counts.shape[1]

    @cached_property
    def shares(self) -> np.ndarray:
        return self.counts / self.counts.sum(1, keepdims=True)

    @cached_property
    def labels(self) -> np.ndarray:
        return winners(self.shares)
