"""Growing a tree depth first. The rows of the nodes that wait lie on one stack, each with a weight.

A row whose tested value is missing goes down every branch, with its weight shared as the other rows are.
"""

from typing import NamedTuple

import numpy as np

from markova.classify.rows import Rows, item_at, n_places, row_of
from markova.classify.tree.splits import (
    LOW_HALF,
    TINY,
    Bench,
    Candidates,
    Cases,
    Data,
    Growth,
    Items,
    choose,
    rate,
    sort_keys,
    tally,
)
from markova.engine.compiling import inline, kernel, plain_int

CALL_CELLS = 10_000_000  # tallied in one kernel call, so that Ctrl-C arrives
# Tests of rare items peel few rows off a large node and leave the other items' gains as they were. So instead of
# one such test for each pass over the node, a chain of the best is taken, until it has peeled a share of the rows.
LARGE_NODE, SMALL_PEEL, CHAIN_SHARE = 2048, 1 / 32, 1 / 4
ITEM = -2  # as a draft's column: the test is of the item `low`
NO_RANK = 2**31 - 1


class Draft(NamedTuple):
    """The nodes so far. Children lie together, after their parent."""

    column: np.ndarray
    low: np.ndarray
    high: np.ndarray
    first: np.ndarray
    n_children: np.ndarray
    code: np.ndarray
    blends: np.ndarray
    depth: np.ndarray
    begin: np.ndarray
    end: np.ndarray
    waiting: np.ndarray
    weight: np.ndarray
    errors: np.ndarray


class Stack(NamedTuple):
    row: np.ndarray
    weight: np.ndarray


class Branches(NamedTuple):
    """Scratch arrays for sharing out the rows of a node."""

    of_case: np.ndarray
    of_level: np.ndarray
    code: np.ndarray
    size: np.ndarray
    weight: np.ndarray
    local_class: np.ndarray


@inline
def load_cases(data: Data, stack: Stack, begin: int, end: int, room: Cases, local_class: np.ndarray) -> Cases:
    local_class[:] = -1
    n_classes = 0
    for i in range(end - begin):
        row, weight = stack.row[begin + i], stack.weight[begin + i]
        k = data.labels[row]
        if local_class[k] < 0:
            local_class[k], room.totals[n_classes] = n_classes, 0.0
            n_classes += 1
        room.row[i], room.weight[i], room.label[i] = row, weight, local_class[k]
        room.totals[local_class[k]] += weight
    count = end - begin
    return Cases(room.row[:count], room.weight[:count], room.label[:count], room.totals[:n_classes])


@inline
def _weigh(draft: Draft, node: int, totals: np.ndarray) -> None:
    total = most = 0.0
    for weight in totals:
        total, most = total + weight, max(most, weight)
    draft.weight[node], draft.errors[node] = total, total - most


@inline
def _by_items(rows: Rows, cases: Cases, count: int, least: float, item_rank: np.ndarray, to: Branches) -> int:
    """A branch for the rows that first have each of the items `to.code[:count]`, if enough do, and one for the rest."""
    for rank in range(count):
        item_rank[to.code[rank]], to.weight[rank] = rank, 0.0
    for i, r in enumerate(cases.row):
        row, rank = row_of(rows, r), count
        for place in range(n_places(row)):
            item = item_at(row, rows.offsets, place)
            if item >= 0:
                rank = min(rank, item_rank[item])
        to.of_case[i] = rank
        to.weight[rank] += cases.weight[i]
    kept = 0
    for rank in range(count):
        item_rank[to.code[rank]] = NO_RANK
        if to.weight[rank] >= least:
            to.code[kept] = to.code[rank]
            kept += 1
    return kept


@inline
def _chain(
    rows: Rows,
    growth: Growth,
    cases: Cases,
    total: float,
    item: int,
    most: int,
    bench: Bench,
    items: Items,
    to: Branches,
) -> int:
    """The branches of a test of `item` or, if that would peel few rows off many, of a chain of the best items."""
    count, to.code[0] = plain_int(1), item
    if len(cases.row) > LARGE_NODE and items.weight[item] < SMALL_PEEL * total:
        best = max(items.gain[item], TINY)
        least, found = max(best / 2, growth.min_gain * total * np.log(2)), plain_int(0)
        for other, gain in enumerate(items.gain):
            if gain >= least and other != item and items.weight[other] < SMALL_PEEL * total:
                bench.keys[found] = np.int64(max(1 - gain / best, 0.0) * 2047) << 32 | other
                found += 1
        peeled = items.weight[item]
        sort_keys(bench.keys, bench.spare_keys, bench.buckets, found, plain_int(2048))
        for key in bench.keys[: min(found, most - 1)]:
            if peeled < CHAIN_SHARE * total:
                to.code[count] = key & LOW_HALF
                peeled += items.weight[key & LOW_HALF]
                count += 1
    tried = -1
    while count != tried:
        tried, count = count, _by_items(rows, cases, count, growth.min_rows - TINY, items.rank, to)
    return count + 1


@inline
def _by_column(data: Data, cases: Cases, column: int, low: int, bench: Bench, to: Branches) -> int:
    """The branches of a threshold or of categories. That of a row to be shared is -1."""
    levels = data.levels[column]
    if column < data.rows.numbers.shape[1]:
        for i, r in enumerate(cases.row):
            to.of_case[i] = -1 if levels[r] == 0 else np.int64(levels[r] > low)
        to.code[0] = to.code[1] = 0
        return 2
    count = plain_int(0)
    for r in cases.row:
        to.of_level[levels[r]] = -1
    for r in cases.row:
        if to.of_level[levels[r]] < 0 and (levels[r] or not data.is_shared[column]):
            bench.keys[count], to.of_level[levels[r]] = np.int64(levels[r]) << 32, 0
            count += 1
    sort_keys(bench.keys, bench.spare_keys, bench.buckets, count, data.n_levels[column])
    for branch in range(count):
        level = bench.keys[branch] >> 32
        to.code[branch], to.of_level[level] = level - 1, branch
    for i, r in enumerate(cases.row):
        to.of_case[i] = to.of_level[levels[r]]
    return count


@inline
def _share_out(cases: Cases, count: int, to: Branches, stack: Stack, begin: int) -> int:
    """Lays the branches' rows on the stack, leaving their ends in `to.size`. Returns the shared rows, or -1 if full."""
    to.size[:count], to.weight[:count], shared = 0, 0.0, 0
    for i, branch in enumerate(to.of_case[: len(cases.row)]):
        if branch < 0:
            shared += 1
        else:
            to.size[branch] += 1
            to.weight[branch] += cases.weight[i]
    known = 0.0
    for branch in range(count):
        to.size[branch], begin, known = begin, begin + to.size[branch] + shared, known + to.weight[branch]
    if begin > len(stack.row):
        return -1
    for i, own in enumerate(to.of_case[: len(cases.row)]):
        for branch in range(max(own, 0), count if own < 0 else own + 1):
            stack.row[to.size[branch]] = cases.row[i]
            stack.weight[to.size[branch]] = cases.weight[i] * (to.weight[branch] / known if own < 0 else 1.0)
            to.size[branch] += 1
    return shared


@inline
def _branch_out(draft: Draft, node: int, column: int, first: int, count: int) -> None:
    draft.column[node], draft.first[node], draft.n_children[node] = column, first, count
    draft.depth[first : first + count] = draft.depth[node] + 1


@kernel
def grow(
    data: Data,
    growth: Growth,
    draft: Draft,
    stack: Stack,
    n_nodes: int,
    n_waiting: int,
    room: Cases,
    bench: Bench,
    items: Items | None,
    found: Candidates,
    to: Branches,
) -> tuple[int, int, bool]:
    """Splits waiting nodes for a while. Returns the two counts, and whether the draft or the stack is too small."""
    work = 0
    while n_waiting and work < CALL_CELLS:
        node = plain_int(draft.waiting[n_waiting - 1])
        begin, levels_left = draft.begin[node], growth.max_depth - draft.depth[node]
        cases = load_cases(data, stack, begin, draft.end[node], room, to.local_class)
        _weigh(draft, node, cases.totals)
        column = plain_int(-1)
        if draft.errors[node] > TINY and draft.weight[node] > 2 * growth.min_rows - TINY:
            if items is not None and len(cases.row) > LARGE_NODE:
                items.gain[:] = 0.0
            for own in range(len(found.gain)):
                rate(data, growth, cases.totals, own, tally(data, cases, own, bench), bench, items, found)
            column = choose(growth, found)
            work += len(cases.row) * (len(found.gain) + len(data.rows.features) // len(data.labels))
        if column < 0 or levels_left <= 0:
            n_waiting -= 1
            continue
        is_chain = items is not None and column >= data.rows.numbers.shape[1]
        if items is not None and is_chain:
            item = data.rows.offsets[column - data.rows.numbers.shape[1]] + found.low[column] - 1
            count = _chain(data.rows, growth, cases, draft.weight[node], item, levels_left, bench, items, to)
        else:
            count = _by_column(data, cases, column, found.low[column], bench, to)
        shared = _share_out(cases, count, to, stack, begin) if n_nodes + 2 * count <= len(draft.first) else -1
        if shared < 0:
            return n_nodes, n_waiting, True
        n_waiting -= 1
        if not is_chain:
            _branch_out(draft, node, column, n_nodes, count)
            draft.low[node], draft.high[node], draft.blends[node] = found.low[column], found.high[column], shared > 0
        for branch in range(count):
            child = n_nodes
            if not is_chain:
                draft.code[child] = to.code[branch]
                n_nodes += 1
            elif branch == count - 1:
                child = node
            else:
                _branch_out(draft, node, plain_int(ITEM), child, plain_int(2))
                draft.low[node], node, n_nodes = to.code[branch], child + 1, n_nodes + 2
                for i in range(begin, to.size[branch]):
                    cases.totals[to.local_class[data.labels[stack.row[i]]]] -= stack.weight[i]
                _weigh(draft, node, cases.totals)
            draft.begin[child], draft.end[child], draft.waiting[n_waiting] = begin, to.size[branch], child
            begin, n_waiting = to.size[branch], n_waiting + 1
    return n_nodes, n_waiting, False
