"""The nodes of a tree, and the way of a row through them."""

from typing import Any, NamedTuple

import numpy as np

from markova.classify.conditions import (
    AT_MOST,
    LEAF,
    VALUES,
    Index,
    Tests,
    first_at_least,
    holds,
    indexed,
)
from markova.classify.rows import GAP, Layout, Row, Rows, item_at, n_places, row_of
from markova.engine.compiling import inline, kernel, plain_int

BLOCK = 256
LONG_CHAIN = 24  # failed tests of single items in a row, after which looking the row's items up is quicker


class Nodes(NamedTuple):
    """Breadth first from the root, node 0. The children of n are the nodes from `first[n]` to before `first[n + 1]`.

    A test with two outcomes has the child where it holds first.
    """

    tests: Tests
    first: np.ndarray
    code: np.ndarray
    """The category that leads to a node from a parent of kind VALUES, rising among siblings; -1 is the gap's."""
    blends: np.ndarray
    """Whether the test met gaps in training, and shared such rows among its children."""
    weight: np.ndarray
    """How many training rows came here."""
    chain_end: np.ndarray
    """Deep in a chain of tests of single items, the node that a row reaches if it fails them all; else 0."""
    by_item: Index


def linked(
    layout: Layout, tests: Tests, first: np.ndarray, code: np.ndarray, blends: np.ndarray, weight: np.ndarray
) -> Nodes:
    """Nodes with their long chains indexed."""
    items, chain_end = tests.item_numbers(layout), np.zeros(len(code), np.int32)
    following = {node: int(first[node]) + 1 for node in np.flatnonzero(items >= 0).tolist()}
    for node in list(following):
        chain = [node]
        while chain[-1] in following:
            chain.append(following.pop(chain[-1]))
        chain_end[chain[LONG_CHAIN:-1]] = chain[-1]
    by_item = indexed(np.where(chain_end > 0, items, -1), layout)
    return Nodes(tests, first.astype(np.int32), code, blends, weight, chain_end, by_item)


def scratch(nodes: Nodes) -> tuple[np.ndarray, np.ndarray]:
    """For `spread`."""
    return np.empty(len(nodes.code), np.int32), np.empty(len(nodes.code))


@inline
def _along_chain(nodes: Nodes, node: int, row: Row) -> int:
    index, end = nodes.by_item, nodes.chain_end[node]
    found = end
    for place in range(n_places(row)):
        item = item_at(row, index.offsets, place)
        if item >= 0:
            for entry in index.entries[index.starts[item] : index.starts[item + 1]]:
                if node <= entry < found and nodes.chain_end[entry] == end:
                    found = entry
    return end if found == end else nodes.first[found]


@inline
def descend(nodes: Nodes, node: Any, row: Row) -> int:
    """The leaf that a row reaches from `node`, or the last node at which it has no branch or must be blended."""
    tests = nodes.tests
    while tests.kind[node] != LEAF:
        kind, first = tests.kind[node], nodes.first[node]
        if kind == AT_MOST:
            x = row.numbers[tests.column[node]]
            if not np.isnan(x):
                node = first + (x > tests.value[node])
            elif nodes.blends[node]:
                break
            else:
                node = first + (nodes.weight[first + 1] > nodes.weight[first] + 1e-9)
        elif kind == VALUES:
            code, last = row.codes[tests.column[node]], nodes.first[node + 1]
            child = first + code - nodes.code[first]  # right at once if no category is absent
            if not (first <= child < last and nodes.code[child] == code):
                child = first_at_least(nodes.code, first, last, code)
            if child < last and nodes.code[child] == code:
                node = child
            elif nodes.code[first] == GAP:
                node = first
            else:
                break
        elif nodes.chain_end[node]:
            node = _along_chain(nodes, node, row)
        else:
            node = first + (not holds(tests, node, row))
    return node


@inline
def node_of_slots(nodes: Nodes, slots: np.ndarray) -> int:
    """For a tree of categories alone, grown with `gaps="branch"` or `binary=True`: the node that answers for a row."""
    return descend(nodes, plain_int(0), Row(slots, nodes.weight[:0], nodes.code[:0]))


@inline
def spread(nodes: Nodes, start: Any, row: Row, ends: np.ndarray, shares: np.ndarray) -> int:
    """Fills in the nodes at which a row ends from `start` and its share at each, and says how many there are."""
    ends[0], shares[0], done, count = start, 1.0, 0, 1
    while done < count:
        node = ends[done] = descend(nodes, np.int64(ends[done]), row)
        if nodes.blends[node] and (nodes.tests.kind[node] == AT_MOST or row.codes[nodes.tests.column[node]] == GAP):
            share, total = shares[done], 0.0
            for child in range(nodes.first[node], nodes.first[node + 1]):
                total += nodes.weight[child]
            for child in range(nodes.first[node], nodes.first[node + 1]):
                place = done if child == nodes.first[node] else count
                ends[place], shares[place] = child, share / total * nodes.weight[child]
                count += place == count
        else:
            done += 1
    return count


@inline
def _plain_step(nodes: Nodes, node: Any, rows: Rows, r: int) -> Any:
    """The child if it can be found without a jump in the code, and else the node itself."""
    kind, column, first, step = nodes.tests.kind[node], nodes.tests.column[node], nodes.first[node], plain_int(0)
    if rows.numbers.shape[1]:
        x = rows.numbers[r, np.uint64(column * (kind == AT_MOST))]
        step += ((kind == AT_MOST) & (x == x)) * (first - node + (x > nodes.tests.value[node]))
    if rows.codes.shape[1]:
        code = rows.codes[r, np.uint64(column * (kind == VALUES))]
        child = min(first + max(code, 0), nodes.first[1:][node] - 1)
        step += ((kind == VALUES) & (nodes.code[np.uint64(child)] == code)) * (child - node)
    return node + step


@kernel
def visit(nodes: Nodes, rows: Rows, first: int, last: int, work: np.ndarray, out: np.ndarray) -> None:
    """A block of rows takes its plain steps a level at a time, so that no step waits for the one before."""
    moving, has_moved = work[0], work[1]
    for begin in range(first, last, len(moving)):
        count = n_moving = min(len(moving), last - begin)
        for i in range(count):
            moving[i], out[begin + i] = begin + i, 0
        while n_moving:
            for _ in range(3):
                for i in range(n_moving):
                    node = np.uint32(out[moving[i]])
                    child = _plain_step(nodes, node, rows, moving[i])
                    out[moving[i]], has_moved[i] = child, (child != node) & (nodes.tests.kind[np.uint32(child)] != LEAF)
            kept = 0
            for i in range(n_moving):
                moving[np.uint64(kept)] = moving[i]
                kept += has_moved[i]
            n_moving = kept
        for r in range(begin, begin + count):
            if nodes.tests.kind[out[r]] != LEAF:
                out[r] = descend(nodes, np.int64(out[r]), row_of(rows, r))


@kernel
def blend(
    nodes: Nodes,
    table: np.ndarray,
    rows: Rows,
    which: np.ndarray,
    ends: np.ndarray,
    shares: np.ndarray,
    out: np.ndarray,
) -> None:
    for place, r in enumerate(which):
        for end in range(spread(nodes, plain_int(0), row_of(rows, r), ends, shares)):
            for k in range(out.shape[1]):
                out[place, k] += shares[end] * table[ends[end], k]
