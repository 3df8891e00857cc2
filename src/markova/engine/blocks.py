"""Cutting the rows into blocks, and moving a block between rows and lanes.

All sequences lie end to end, so one long sequence and a million short ones are cut alike. A block is cut again
into LANES pieces of `steps` rows: row `first + lane * steps + t` is at [t, ..., lane] of a tiled array.
"""

from typing import NamedTuple

import numpy as np

from markova.engine.compiling import kernel
from markova.engine.vector import LANES, store

_COMPILED = np.dtype(np.float64), np.dtype(np.int64)
CHUNK = 64  # vectors moved at a time, so that both sides of a transposition stay in the first-level cache


class Block(NamedTuple):
    """Answers for rows `start` to `stop`. Inside a sequence it also runs over margins, from `first` to `last`."""

    first: int
    start: int
    stop: int
    last: int

    @property
    def steps(self) -> int:
        return -((self.first - self.last) // LANES)


def count_blocks(n_rows: int, width: int) -> int:
    """How many blocks suit rows of `width` numbers. The number of cores plays no part, so it cannot change a result.

    A block fits the cache where it can, yet is long enough to dwarf its margins and the interpreter's share.
    """
    size = min(max(2**18 // width, 2**13), 2**16, 2**21 // width + 1)
    if n_rows <= size and n_rows * width * (width + 16) < 2**21:  # too little work to share
        return 1
    count = -(-n_rows // size)
    return count + count % 2


def cut(offsets: np.ndarray, width: int, looks_ahead: bool, within: Block | None = None) -> list[Block]:
    """Blocks for sequences that begin at `offsets`, or for those rows of them that lie `within` a larger block.

    A cut moves to the end of a sequence if one is near, unless the larger block's seam needs whole vectors before it.
    Unless the query `looks_ahead`, a block needs no margin after its rows to speak of.
    """
    first, start, end, last = whole = within or Block(0, 0, int(offsets[-1]), int(offsets[-1]))
    most = (end - start) // (16 * LANES)
    if most < 2 or (count := min(count_blocks(end - start, width), most)) < 2:
        return [whole]
    size, blocks = -((start - end) // count), []
    margin = max(size // 32, min(size // 16, 512), LANES) // LANES * LANES
    for wanted in range(start + size, end - size // 2, size):
        boundary = int(offsets[offsets.searchsorted(wanted)])
        if boundary - wanted <= 2 * margin and boundary < end and within is None:
            blocks.append(Block(first, start, boundary, boundary))
            first = start = boundary
        else:
            stop = wanted - (wanted - start) % LANES  # so that no padding lies between this block and the next
            blocks.append(Block(first, start, stop, stop + (margin if looks_ahead else LANES)))
            first, start = stop - margin, stop
    return [*blocks, Block(first, start, end, last)]


@kernel
def mark(
    first: int,
    start: int,
    stop: int,
    last: int,
    offsets: np.ndarray,
    importance: np.ndarray,
    edges: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Fill in a block's edges between sequences and its rows' weights. `importance` is by sequence, or empty."""
    steps = len(weights)
    for t in range(steps + 1):
        for lane in range(LANES):
            edges[t, lane] = False
    for t in range(steps):
        store(1.0, weights, t)
    sequence, high = 0, len(offsets) - 1
    while sequence < high:  # the last sequence that begins at or before the block
        middle = (sequence + high + 1) // 2
        sequence, high = (middle, high) if offsets[middle] <= first else (sequence, middle - 1)
    for lane in range(LANES):
        base = first + lane * steps
        while True:
            begins = offsets[sequence] - base
            if begins >= 0:
                edges[begins, lane] = True
            if sequence == len(offsets) - 1:
                break
            ends = offsets[sequence + 1] - base
            if len(importance):
                for t in range(max(begins, 0), min(ends, steps)):
                    weights[t, lane] = importance[sequence]
            if ends > steps:
                break
            sequence += 1
        for t in range(min(start - base, steps)):
            weights[t, lane] = 0.0
        for t in range(max(stop - base, 0), steps):
            weights[t, lane] = 0.0
        for t in range(max(last + 1 - base, 0), steps + 1):  # each row of padding is a sequence of its own
            edges[t, lane] = True


def flattened(values: np.ndarray) -> np.ndarray:
    """Any numbers as one of the two kinds of array that kernels are compiled for. Those are not copied."""
    flat = (values if values.dtype in _COMPILED else values.astype(np.float64, order="C")).ravel()
    flat.setflags(write=False)  # as some data is
    return flat


@kernel
def tile(values: np.ndarray, out: np.ndarray) -> None:
    """Deal flat `values` into the lanes of `out`, which is (any, LANES). NaN, a missing value, pads them."""
    length = len(out)
    full = max(len(values) - (LANES - 1) * length, 0)
    for n in range(full):
        for lane in range(LANES):
            out[np.uintp(n), lane] = values[np.uintp(lane * length + n)]
    for n in range(full, length):
        for lane in range(LANES):
            out[n, lane] = values[lane * length + n] if lane * length + n < len(values) else np.nan


@kernel
def untile(tiled: np.ndarray, skip: int, least: float, out: np.ndarray) -> None:
    """The reverse of `tile`, leaving out the first `skip` values. A value below `least` becomes zero."""
    length = len(tiled)
    for chunk in range(0, length, CHUNK):
        for lane in range(LANES):
            base = lane * length - skip
            for n in range(max(chunk, -base), min(chunk + CHUNK, length, len(out) - base)):
                value = tiled[np.uintp(n), lane]
                out[np.uintp(base + n)] = 0.0 if value < least else value
