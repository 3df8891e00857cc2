"""Drawing states from a Markov chain, and entries from the rows of a table.

A draw costs the same however long its row is, by the alias method (Walker 1977, Vose 1991). A row of d entries has d
equally likely slots. A slot stands for its own entry up to a threshold, and for another, its alias, above that. It is
held as one number, alias + threshold. Draws that are too few to repay the slots read along their rows instead.
"""

from typing import Any

import numpy as np

from markova.engine.compiling import inline, kernel
from markova.engine.transitions import Transitions
from markova.errors import InputError

MOST_EXTRA_ROWS = 10**8  # drawn beyond the number asked for, in waiting for the last sequence to end
CHUNK = 2**15  # steps whose random numbers stay in the cache
PIECES, LEAST_PIECE = 8, 64  # that are walked side by side; steps in each
READS_PER_FILL = 20  # filling a row's slots takes as long as so many draws without them
Table = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""Where each row begins; and its entries' chances, their columns (none if they are 0, 1, ...) and slots (or none)."""
_NO_COLUMNS, _NO_SLOTS = np.empty(0, np.int32), np.empty(0)


def generator(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except TypeError, ValueError:
        raise InputError(f"seed: got {seed!r}; give a whole number from 0 up, a NumPy generator or None") from None


def choose(table: np.ndarray, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """For each of `rows`, a column drawn with the probabilities in that row of `table`."""
    chosen = np.empty(len(rows), np.int64)
    _choose(_prepared(table, len(rows)), rows, random.random(len(rows)), chosen)
    return chosen


def path(matrix: Any, start: np.ndarray | None, n: int, random: np.random.Generator) -> np.ndarray:
    """`n` states of a dense or CSR chain. The first is drawn by `start`, or else from all alike."""
    if start is None:
        first = int(random.random() * matrix.shape[0])
    else:
        first = int((heights := start.cumsum()).searchsorted(random.random() * heights[-1], "right"))
    return _path_from(first, _prepared(matrix, n), n, random)


def walk(transitions: Transitions, n_rows: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """States, and the lengths of their sequences. With end probabilities: whole sequences, until n_rows or more."""
    if transitions.end is None:
        return path(transitions.matrix, transitions.start, n_rows, random), np.array([n_rows])
    between = transitions.n_states  # an extra state, visited before each sequence
    everyone, extra = np.arange(between), np.full(between, between)
    arcs = transitions.entries, (everyone, extra, transitions.end), (extra, everyone, transitions.start)
    sources, targets, chances = (np.concatenate(part) for part in zip(*arcs, strict=True))
    order = np.argsort(sources, kind="stable")
    (offsets, slots), chances = slots_of(sources[order], chances[order], between + 1), _read_only(chances[order])
    chain = offsets, chances, targets[order].astype(np.int32), slots
    visits = _path_from(between, chain, n_rows + 1, random)[1:]
    while True:
        ends = np.flatnonzero(visits == between)
        rows_so_far = ends - np.arange(len(ends))
        if (last := np.searchsorted(rows_so_far, n_rows)) < len(ends):
            visits = visits[: ends[last]]
            return visits[visits != between], np.diff(rows_so_far[: last + 1], prepend=0)
        if len(visits) > 2 * n_rows + MOST_EXTRA_ROWS:
            raise InputError(f"end: a sequence had not ended after {MOST_EXTRA_ROWS:,} more steps; it may never do so")
        visits = np.concatenate([visits, _path_from(visits[-1], chain, len(visits) + 1, random)[1:]])


def slots_of(rows: np.ndarray, weights: np.ndarray, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """For weights sorted by row, what `draw` takes: where each row begins, and the slots."""
    offsets = np.searchsorted(rows, np.arange(n_rows + 1))
    return offsets, _slots(offsets, _read_only(weights), np.diff(offsets).max())


def _read_only(array: np.ndarray) -> np.ndarray:
    """A flat view. Kernels would be compiled again for an array that may be written."""
    flat = array.ravel()
    flat.setflags(write=False)
    return flat


def _prepared(matrix: Any, n_draws: int) -> Table:
    if isinstance(matrix, np.ndarray):
        longest = matrix.shape[1]
        offsets, chances, columns = np.arange(0, matrix.size + 1, longest), _read_only(matrix), _NO_COLUMNS
    else:
        offsets, chances, columns = matrix.indptr.astype(int), _read_only(matrix.data), matrix.indices.astype(np.int32)
        longest = int(np.diff(offsets).max())
    are_few = n_draws * longest < READS_PER_FILL * len(chances)
    return offsets, chances, columns, _NO_SLOTS if are_few else _slots(offsets, chances, longest)


def _slots(offsets: np.ndarray, weights: np.ndarray, longest: int) -> np.ndarray:
    slots = np.empty(len(weights))
    _fill(offsets, weights, slots, np.empty(longest, np.int64))
    return slots


def _path_from(first: int, chain: Table, n: int, random: np.random.Generator) -> np.ndarray:
    visits = np.empty(n, np.int64)
    visits[0] = first
    for done in range(1, n, CHUNK):
        _walk(chain, random.random(min(CHUNK, n - done)), visits[done - 1 :])
    return visits


@kernel
def _fill(offsets: np.ndarray, weights: np.ndarray, slots: np.ndarray, stack: np.ndarray) -> None:
    """Each slot below the mean is topped up from one above it. The two kinds wait at the two ends of `stack`."""
    for row in range(len(offsets) - 1):
        low, count, total = offsets[row], offsets[row + 1] - offsets[row], 0.0
        for k in range(count):
            total += weights[np.uint64(low + k)]
        scale, n_small, large = count / total, 0, count
        for k in range(count):
            slots[np.uint64(low + k)] = share = weights[np.uint64(low + k)] * scale
            stack[np.uint64(n_small)] = stack[np.uint64(large - 1)] = k
            n_small, large = n_small + (share < 1.0), large - (share >= 1.0)
        small, highest = 0, 1.0 - count * 2.0**-52  # a higher threshold could be rounded into the alias
        while small < large < count:  # a giver that falls below the mean joins the small ones, whose end it is next to
            taker, alias = np.uint64(low + stack[np.uint64(small)]), stack[np.uint64(large)]
            slots[np.uint64(low + alias)] = left = slots[np.uint64(low + alias)] - (1.0 - slots[taker])
            slots[taker] = alias + min(slots[taker], highest)
            small, large = small + 1, large + (left < 1.0)
        for full in range(small, count):
            slots[low + stack[full]] = stack[full]


@inline
def draw(offsets: np.ndarray, slots: np.ndarray, row: int, uniform: float) -> int:
    """An entry of this row, by its place among those of all rows."""
    low = offsets[np.uint64(row)]
    point = uniform * (offsets[np.uint64(row + 1)] - low)
    own = int(point)
    slot = slots[np.uint64(low + own)]
    alias = int(slot)
    side = int(np.floor((point - own) - (slot - alias)))  # -1 below the threshold; a branch would be a coin toss
    return low + alias + (alias - own) * side


@inline
def _column(table: Table, row: int, uniform: float) -> int:
    offsets, chances, columns, slots = table
    if len(slots):
        entry = draw(offsets, slots, row, uniform)
    else:
        entry, last = offsets[row], offsets[row + 1] - 1
        while entry < last and chances[entry] <= uniform:
            entry, uniform = entry + 1, uniform - chances[entry]
        while chances[entry] == 0.0:  # the sum fell short of 1 by rounding
            entry -= 1
    return columns[np.uint64(entry)] if len(columns) else entry - offsets[np.uint64(row)]


@kernel
def _choose(table: Table, rows: np.ndarray, uniforms: np.ndarray, out: np.ndarray) -> None:
    for t in range(len(rows)):
        out[t] = _column(table, rows[t], uniforms[t])


@kernel
def _walk(chain: Table, uniforms: np.ndarray, visits: np.ndarray) -> None:
    """Each step waits for the last, so pieces are walked side by side from a guess, and then mended.

    Two walks on the same random numbers agree for ever once they meet, so the result is that of one plain walk.
    """
    n = len(uniforms)
    size = n // PIECES if n >= PIECES * LEAST_PIECE and len(chain[3]) else 0
    for piece in range(PIECES):
        visits[piece * size] = visits[0]
    for offset in range(size):
        for piece in range(PIECES):
            t = piece * size + offset
            visits[np.uint64(t + 1)] = _column(chain, visits[np.uint64(t)], uniforms[np.uint64(t)])
    for piece in range(1, PIECES + 1):  # the last holds what is left over, and was not guessed
        for t in range(piece * size, (piece + 1) * size if piece < PIECES else n):
            state = _column(chain, visits[t], uniforms[t])
            if piece < PIECES and state == visits[t + 1]:
                break
            visits[t + 1] = state
