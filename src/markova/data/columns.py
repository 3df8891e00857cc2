"""The two kinds of column that a model reads: numbers and symbols."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Symbols:
    """A column of text or other labels: row t holds `names[codes[t]]`, or nothing where the code is -1."""

    codes: np.ndarray
    names: tuple[Hashable, ...]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: np.ndarray | slice) -> Symbols:
        """These rows, as an array of numbers would give them."""
        return Symbols(self.codes[rows], self.names)


Column = np.ndarray | Symbols
"""Numbers are a one-dimensional array, with NaN for a missing value."""
