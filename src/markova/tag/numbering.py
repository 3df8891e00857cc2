"""Small consecutive codes for 64-bit keys, in several columns at once."""

from typing import Any, NamedTuple

import numpy as np

from markova.classify.content import require
from markova.classify.rows import GAP
from markova.engine.compiling import inline, kernel

NO_KEY = -1  # which has no code


class Numbering(NamedTuple):
    table: np.ndarray  # a hash table of rows (key, column << 32 | code + 1)
    sizes: np.ndarray  # how many codes each column has given out

    @classmethod
    def empty(cls, n_columns: int, room: int) -> Numbering:
        return cls(np.zeros((2 << (room * 3 // 4).bit_length(), 2), np.int64), np.zeros(n_columns, np.int64))

    @classmethod
    def of(cls, keys: np.ndarray, sizes: Any, spare: int = 0) -> Numbering:
        """From what `keys` and `sizes` were."""
        require(
            min(sizes, default=0) >= 0 and sum(map(int, sizes)) == len(keys),
            "sizes",
            "the number of keys in each column",
        )
        numbering, first = cls.empty(len(sizes), len(keys) + spare), 0
        for column, size in enumerate(sizes):
            numbering.codes(keys[first : first + size, None].copy(), column, grows=True)
            first += size
        require(numbering.sizes == sizes, "keys", "distinct keys")
        return numbering

    @property
    def keys(self) -> np.ndarray:
        """By column, and then by code."""
        rows = self.table[self.table[:, 1] != 0]
        return rows[np.argsort(rows[:, 1]), 0]

    def with_room(self, more: int) -> Numbering:
        """The same codes, in a table that is large enough for more keys and, for the cache's sake, not much larger."""
        needed = int(self.sizes.sum()) + more
        return self if 1.5 * needed < len(self.table) <= 8 * needed else Numbering.of(self.keys, self.sizes, more)

    def codes(self, keys: np.ndarray, first_column: int = 0, grows: bool = False) -> np.ndarray:
        """GAP for a key that has no code, unless the numbering grows."""
        number(self, first_column, keys, grows, out := np.empty(keys.shape, np.int32), 0)
        return out


@inline
def mixed(code: int, value: int) -> int:
    """One step of the hash that makes keys. Saved taggers hold its results, so it must stay as it is."""
    code = (code ^ value) * 0x2545F4914F6CDD1D
    return code ^ (code >> 29 & 0x7FFFFFFFF)


@inline
def _home(numbering: Numbering, column: int, key: int) -> int:
    return ((key + column) * 0x2545F4914F6CDD1D >> 32) & (len(numbering.table) - 1)


@inline
def code_of(numbering: Numbering, column: int, key: int, grows: bool) -> int:
    if key == NO_KEY:
        return GAP
    table, mask, slot = numbering.table, len(numbering.table) - 1, _home(numbering, column, key)
    while table[slot, 1] != 0:
        if table[slot, 0] == key and table[slot, 1] >> 32 == column:
            return (table[slot, 1] & 0xFFFFFFFF) - 1
        slot = (slot + 1) & mask
    if not grows:
        return GAP
    numbering.sizes[column] += 1
    table[slot, 0], table[slot, 1] = key, column << 32 | numbering.sizes[column]
    return numbering.sizes[column] - 1


@kernel
def number(numbering: Numbering, first_column: int, keys: np.ndarray, grows: bool, out: np.ndarray, place: int) -> None:
    """Write the keys' codes into the columns of `out` from `place` on."""
    for first in range(0, len(keys), 64):
        last = first + 64 if first + 64 < len(keys) else len(keys)
        for row in range(first, last):  # a pass without branches, whose cache misses overlap
            for c in range(keys.shape[1]):
                out[row, place + c] = numbering.table[_home(numbering, first_column + c, keys[row, c]), 1] != 0
        for row in range(first, last):
            for c in range(keys.shape[1]):
                may_have_one = grows | out[row, place + c]
                out[row, place + c] = code_of(numbering, first_column + c, keys[row, c], grows) if may_have_one else GAP
