"""The scores of all possible transformations, kept up to date as labels change (Ngai and Florian, 2001).

A key packs a template, the values that it sees at a row, the row's current label and its true one. The ledger counts
the rows under each key. A rule fixes the rows whose truth is its target, and breaks those whose truth is its source.
"""

from typing import NamedTuple

import numpy as np

from markova.engine.compiling import inline, kernel

CURRENT = -1  # as a template's column: the current label
KEY, COUNT, EMPTY = 0, 1, 0
USED, LISTED, FLOOR = range(3)
SCRAMBLER = np.uint64(0x9E3779B97F4A7C15)


class Looks(NamedTuple):
    """Template t has the looks from `starts[t]` to before `starts[t + 1]`, each at a column and some offsets."""

    starts: np.ndarray
    first_key: np.ndarray
    column: np.ndarray
    n_values: np.ndarray
    offset_starts: np.ndarray
    offsets: np.ndarray


class Corpus(NamedTuple):
    """A row has any number of values in each column: a category, the tests that a number passes, sparse features."""

    starts: np.ndarray
    """(columns, rows + 1)."""
    values: np.ndarray
    sequence: np.ndarray
    truth: np.ndarray
    labels: np.ndarray
    n_classes: int


class Ledger(NamedTuple):
    table: np.ndarray
    """An open hash table of (key, count), whose length is a power of two."""
    shortlist: np.ndarray
    """For each key that has fixed at least `state[FLOOR]` rows, its slot and that of the rows that it would break."""
    state: np.ndarray
    keys: np.ndarray
    seen: np.ndarray
    """Scratch, as is `keys`."""


@inline
def _slot(ledger: Ledger, key: int) -> int:
    table, mask = ledger.table, len(ledger.table) - 1
    slot = np.int64(np.uint64(key) * SCRAMBLER >> np.uint64(32)) & mask
    while table[slot, KEY] != key:
        if table[slot, KEY] == EMPTY:
            table[slot, KEY] = key
            ledger.state[USED] += 1
        else:
            slot = (slot + 1) & mask
    return int(slot)


@inline
def _enlist(ledger: Ledger, slot: int, n_classes: int) -> None:
    key, listed = ledger.table[slot, KEY], ledger.state[LISTED]
    source, target = key // n_classes % n_classes, key % n_classes
    if source != target:
        if listed < len(ledger.shortlist):
            ledger.shortlist[listed, 0], ledger.shortlist[listed, 1] = slot, _slot(ledger, key - target + source)
        ledger.state[LISTED] += 1


@inline
def _see(corpus: Corpus, looks: Looks, look: int, r: int, seen: np.ndarray) -> int:
    """Lists the distinct values that a look finds from row r, and says how many."""
    count, column = 0, looks.column[look]
    for offset in looks.offsets[looks.offset_starts[look] : looks.offset_starts[look + 1]]:
        other, earlier = r + offset, count
        if offset == 0 or (0 <= other < len(corpus.labels) and corpus.sequence[other] == corpus.sequence[r]):
            if column == CURRENT:
                values = corpus.labels[other : other + 1]
            else:
                values = corpus.values[corpus.starts[column, other] : corpus.starts[column, other + 1]]
            for value in values:
                seen[count], is_new = value, True
                for i in range(earlier):
                    is_new &= seen[i] != value
                count += is_new
    return count


@kernel
def enter(corpus: Corpus, looks: Looks, ledger: Ledger, rows: np.ndarray, amount: int) -> None:
    """Adds these rows to the counts, or with an amount of -1 takes them out. The caller leaves room in the table."""
    keys, seen, k = ledger.keys, ledger.seen, corpus.n_classes
    for r in rows:
        end = 0
        for template in range(len(looks.first_key)):
            count, keys[end] = 1, 0
            for look in range(looks.starts[template], looks.starts[template + 1]):
                n_seen = _see(corpus, looks, look, r, seen)
                for old in range(count - 1, -1, -1):
                    stem = keys[end + old] * looks.n_values[look]
                    for new in range(n_seen):
                        keys[end + old * n_seen + new] = stem + seen[new]
                count *= n_seen
            for i in range(end, end + count):
                keys[i] = ((looks.first_key[template] + keys[i]) * k + corpus.labels[r]) * k + corpus.truth[r]
            end += count
        for key in keys[:end]:
            slot = _slot(ledger, key)
            ledger.table[slot, COUNT] += amount
            if amount > 0 and ledger.table[slot, COUNT] == ledger.state[FLOOR] and corpus.labels[r] != corpus.truth[r]:
                _enlist(ledger, slot, k)


@kernel
def copy_counts(old: np.ndarray, ledger: Ledger) -> None:
    for slot in range(len(old)):
        if old[slot, COUNT]:
            ledger.table[_slot(ledger, old[slot, KEY]), COUNT] = old[slot, COUNT]


@kernel
def relist(ledger: Ledger, n_classes: int) -> None:
    """Each entry listed may add a key, for which the caller leaves room."""
    ledger.state[LISTED] = 0
    for slot in range(len(ledger.table)):
        if ledger.table[slot, COUNT] >= ledger.state[FLOOR]:
            _enlist(ledger, slot, n_classes)


@kernel
def best_listed(ledger: Ledger) -> tuple[int, int, int]:
    """The key of most gain, the least among equals, with the rows that it fixes and breaks."""
    best_key = best_fixed = best_broken = 0
    for entry in range(ledger.state[LISTED]):
        key, fixed = ledger.table[ledger.shortlist[entry, 0], KEY], ledger.table[ledger.shortlist[entry, 0], COUNT]
        if fixed >= best_fixed - best_broken:
            broken = ledger.table[ledger.shortlist[entry, 1], COUNT]
            if (fixed - broken, -key) > (best_fixed - best_broken, -best_key):
                best_key, best_fixed, best_broken = key, fixed, broken
    return best_key, best_fixed, best_broken


@kernel
def find(
    corpus: Corpus, looks: Looks, first: int, values: np.ndarray, rows: np.ndarray, seen: np.ndarray, out: np.ndarray
) -> int:
    """Lists those of `rows` from which the looks from `first` on see these values, and says how many."""
    count = 0
    for r in rows:
        is_match = True
        for place in range(len(values) - 1, -1, -1):
            is_match = False
            for value in seen[: _see(corpus, looks, first + place, r, seen)]:
                is_match |= value == values[place]
            if not is_match:
                break
        out[count] = r
        count += is_match
    return count
