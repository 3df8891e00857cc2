"""C4.5's subtree raising: a node gives way to its largest branch, if that serves all the node's rows as well.

Only the rows of the other branches are sent down again, and a trial ends once they have added too many errors.

C4.5 gives a test a branch for every category, so each of those rows reaches a leaf (Quinlan 1993, chapter 4). Here a
test has branches only for the categories that reached it, so a trial adds a leaf when a row brings another category.
"""

from typing import NamedTuple

import numpy as np

from markova.classify.conditions import AT_MOST, LEAF, VALUES
from markova.classify.rows import check_size, row_of
from markova.classify.tree.nodes import Nodes, spread
from markova.classify.tree.pruning import LEEWAY, Caution, pessimistic_errors
from markova.classify.tree.splits import Data
from markova.engine.compiling import inline, kernel, plain_int

INITIAL_LEAF_CAPACITY = 256  # a power of 2


class Visits(NamedTuple):
    """The training rows that end at each node, as linked lists that close with -1. A row with a gap is in several."""

    head: np.ndarray
    tail: np.ndarray
    following: np.ndarray
    row: np.ndarray
    share: np.ndarray


class RaisingResult(NamedTuple):
    stand_in: np.ndarray
    """(nodes,): the node whose test and children replace those of each node."""
    blends: np.ndarray
    """(nodes,): whether the trials divided rows with a missing value among the node's children."""
    leaf_parents: np.ndarray
    leaf_codes: np.ndarray
    counts: np.ndarray
    """(nodes and then new leaves, classes): the rows that end at each."""


class _NewLeaves(NamedTuple):
    """The leaves that trials have added. Leaf i has the node index `node count + i`."""

    parents: np.ndarray
    codes: np.ndarray
    table: np.ndarray
    """A hash table from (parent, code) to i, with -1 in empty slots. It has twice the capacity of `parents`."""
    size: np.ndarray
    """(1,): the number of leaves."""


class _Trial(NamedTuple):
    counts: np.ndarray
    """(nodes, classes): as they would be, at the nodes in `touched`."""
    most: np.ndarray
    """The largest of each node's counts, or -1 if the node is not touched."""
    touched: np.ndarray
    pending: np.ndarray
    pending_shares: np.ndarray
    ends: np.ndarray
    shares: np.ndarray


def no_visits(n_nodes: int, room: int) -> Visits:
    head, tail = np.full((2, n_nodes), -1, np.int32)
    return Visits(head, tail, np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room))


@inline
def append(visits: Visits, node: int, head: int, tail: int) -> None:
    """Adds the list from `head` to `tail` to the node's."""
    if visits.head[node] < 0:
        visits.head[node] = head
    else:
        visits.following[visits.tail[node]] = head
    visits.tail[node], visits.following[tail] = tail, -1


def raise_subtrees(
    nodes: Nodes, data: Data, visits: Visits, counts: np.ndarray, caution: Caution
) -> RaisingResult | None:
    """Return None if no subtree is raised. `counts` is (nodes, classes), of the rows that end at each node."""
    node_count, class_count = counts.shape
    blends = _find_blending_nodes(nodes, data)
    mutable = nodes._replace(tests=nodes.tests._replace(kind=nodes.tests.kind.copy()), blends=blends.copy())
    stand_in, estimates = np.arange(node_count), np.empty(node_count)
    leaves = _NewLeaves(*np.empty((3, 0), np.int32), np.zeros(1, np.int64))  # type: ignore[call-arg]
    node = node_count - 1
    while node >= 0:  # `_raise` returns early when `leaves` is full
        capacity = max(2 * len(leaves.codes), INITIAL_LEAF_CAPACITY)
        size = node_count + capacity
        check_size("x", size * class_count, "the class counts of the tree", "raise min_rows or give max_depth")
        counts = np.pad(counts, ((0, size - len(counts)), (0, 0)))
        parents, codes = (np.pad(array, (0, capacity - len(array))) for array in leaves[:2])
        leaves = _NewLeaves(parents, codes, np.full(2 * capacity, -1, np.int32), leaves.size)
        indices, shares = np.empty((3, size), np.int32), np.empty((2, size))
        trial = _Trial(
            np.empty_like(counts), np.full(size, -1.0), indices[0], indices[1], shares[0], indices[2], shares[1]
        )
        node = _raise(mutable, data, visits, counts, caution, stand_in, estimates, leaves, trial, node)
    if (stand_in == np.arange(node_count)).all():
        return None
    used = np.flatnonzero(counts[node_count:].any(1))  # the other leaves are from rejected trials
    counts = np.vstack([counts[:node_count], counts[node_count + used]])
    return RaisingResult(stand_in, blends, leaves.parents[used], leaves.codes[used], counts)


def _find_blending_nodes(nodes: Nodes, data: Data) -> np.ndarray:
    """Return a mask of the nodes that test a column whose missing values are shared, in any training row."""
    kinds, has_shared_rows = nodes.tests.kind, (data.levels.min(1) == 0) & data.is_shared[: len(data.levels)]
    is_test, blends = (kinds == AT_MOST) | (kinds == VALUES), np.zeros(len(kinds), bool)
    blends[is_test] = has_shared_rows[(nodes.tests.column + (kinds == VALUES) * data.rows.numbers.shape[1])[is_test]]
    return blends


@inline
def _find_slot(leaves: _NewLeaves, parent: int, code: int) -> int:
    """Return the index in `leaves.table` that holds this leaf, or else the empty one where it belongs."""
    mask = len(leaves.table) - 1
    slot = ((parent * 1_000_003 + code) * 0x2545F4914F6CDD1D >> 32) & mask
    while leaves.table[slot] >= 0:
        if leaves.parents[leaves.table[slot]] == parent and leaves.codes[leaves.table[slot]] == code:
            break
        slot = (slot + 1) & mask
    return slot


@inline
def _get_or_add_leaf(leaves: _NewLeaves, parent: int, code: int) -> int:
    """Return the leaf's index in `leaves`, or -1 if it is new and `leaves` is full."""
    slot, size = _find_slot(leaves, parent, code), leaves.size[0]
    if leaves.table[slot] < 0 and size < len(leaves.codes):
        leaves.parents[size], leaves.codes[size], leaves.table[slot], leaves.size[0] = parent, code, size, size + 1
    return leaves.table[slot]


@inline
def _estimate(counts: np.ndarray, caution: Caution) -> float:
    total = most = 0.0
    for count in counts:
        total, most = total + count, max(most, count)
    return pessimistic_errors(total, total - most, caution)


@inline
def _send(
    nodes: Nodes,
    data: Data,
    visits: Visits,
    counts: np.ndarray,
    stand_in: np.ndarray,
    node: int,
    largest: int,
    budget: float,
    leaves: _NewLeaves,
    trial: _Trial,
) -> tuple[int, bool]:
    """Sends the other branches' rows down the largest. Returns the nodes touched, and whether all rows were sent.

    It stops when `budget` is exceeded or `leaves` is full.
    """
    n_touched, node_count = 0, len(stand_in)
    for child in range(nodes.first[node], nodes.first[node + 1]):
        visit = -1 if child == largest else visits.head[child]
        while visit >= 0:
            row, k = row_of(data.rows, visits.row[visit]), data.labels[visits.row[visit]]
            trial.pending[0], trial.pending_shares[0], n_pending = stand_in[largest], visits.share[visit], 1
            while n_pending:
                n_pending -= 1
                start, weight = np.int64(trial.pending[n_pending]), trial.pending_shares[n_pending]
                for place in range(spread(nodes, start, row, trial.ends, trial.shares)):
                    end, share = plain_int(trial.ends[place]), weight * trial.shares[place]
                    if stand_in[end] != end:
                        trial.pending[n_pending], trial.pending_shares[n_pending] = stand_in[end], share
                        n_pending += 1
                        continue
                    if nodes.tests.kind[end] != LEAF:  # a test of categories with no branch for this row
                        code = plain_int(row.codes[nodes.tests.column[end]])
                        end = node_count + _get_or_add_leaf(leaves, end, code)
                        if end < node_count:
                            return n_touched, False
                    if trial.most[end] < 0:
                        trial.touched[n_touched], n_touched = end, n_touched + 1
                        for other, count in enumerate(counts[end]):
                            trial.counts[end, other], trial.most[end] = count, max(trial.most[end], count)
                    trial.counts[end, k] += share
                    most = max(trial.most[end], trial.counts[end, k])
                    budget -= share - (most - trial.most[end])  # the estimate rises by at least the errors added
                    trial.most[end] = most
            if budget < 0:
                return n_touched, False
            visit = visits.following[visit]
    return n_touched, True


@kernel
def _raise(
    nodes: Nodes,
    data: Data,
    visits: Visits,
    counts: np.ndarray,
    caution: Caution,
    stand_in: np.ndarray,
    estimates: np.ndarray,
    leaves: _NewLeaves,
    trial: _Trial,
    last_node: int,
) -> int:
    """Try the nodes from `last_node` down to 0. Return -1, or the node to resume from once `leaves` is enlarged."""
    for leaf in range(leaves.size[0]):
        leaves.table[_find_slot(leaves, plain_int(leaves.parents[leaf]), plain_int(leaves.codes[leaf]))] = leaf
    for node in range(last_node, -1, -1):
        largest, estimates[node] = nodes.first[node], _estimate(counts[node], caution)
        for child in range(nodes.first[node], nodes.first[node + 1]):
            estimates[node] += estimates[child]
            largest = child if nodes.weight[child] > nodes.weight[largest] else largest
        if nodes.tests.kind[node] != LEAF and nodes.first[largest] < nodes.first[largest + 1]:
            budget, rise = estimates[node] - estimates[largest] + LEEWAY, 0.0
            n_touched, is_whole = _send(nodes, data, visits, counts, stand_in, node, largest, budget, leaves, trial)
            if leaves.size[0] == len(leaves.codes):
                return node
            for end in trial.touched[:n_touched]:
                trial.most[end] = -1.0
                rise += _estimate(trial.counts[end], caution) - _estimate(counts[end], caution) if is_whole else 0.0
            if is_whole and rise <= budget:
                for end in trial.touched[:n_touched]:
                    for k in range(counts.shape[1]):
                        counts[end, k] = trial.counts[end, k]
                stand_in[node], estimates[node] = stand_in[largest], estimates[largest] + rise
                nodes.tests.kind[node], nodes.blends[node] = LEAF, False  # so that `spread` stops here
        for child in range(nodes.first[node], nodes.first[node + 1]):
            if visits.head[child] >= 0:
                append(visits, node, visits.head[child], visits.tail[child])
    return -1
