"""From rows and labels to a tree: allocate, grow, prune and count."""

from typing import Any, NamedTuple

import numpy as np

from markova.classify import settings
from markova.classify.conditions import AT_MOST, EQUAL, LEAF, SET, VALUES, Test, Tests, cuts_between, ranked
from markova.classify.rows import Layout, Rows, check_layout, check_size, checked_labels, row_of, spans
from markova.classify.tree.growing import ITEM, NO_RANK, Branches, Draft, Stack, grow
from markova.classify.tree.model import Tree
from markova.classify.tree.nodes import Nodes, linked, scratch, spread
from markova.classify.tree.pruning import Caution, compacted, pruned
from markova.classify.tree.raising import RaisingResult, Visits, append, no_visits, raise_subtrees
from markova.classify.tree.splits import DIGIT_BITS, MOST_SHARED, Bench, Candidates, Cases, Data, Growth, Items
from markova.engine.compiling import kernel, plain_int

MOST_VISITS = 50_000_000  # pieces of rows at the leaves that subtree raising keeps track of
TEST_FIELDS = "column", "low", "high", "first", "n_children", "blends"


class Candidate(NamedTuple):
    test: Test
    gain: float
    """In bits. Under the gain ratio, a threshold's is less log2(thresholds tried) / rows."""
    split_information: float


def learn_tree(
    rows: Rows, labels: Any, n_classes: int, *, progress: settings.Progress = settings.silent, **chosen: Any
) -> Tree:
    """`classify.DecisionTree` describes each setting."""
    given = settings.TreeSettings(**chosen)
    is_c45 = settings.choice("algorithm", given.algorithm, "c4.5", "id3") == "c4.5"
    confidence = 0.25 * is_c45 if given.confidence is None else given.confidence
    confidence = settings.number("confidence", confidence, most=0.5)
    criterion = ("ratio" if is_c45 else "gain") if given.criterion is None else given.criterion
    growth = Growth(
        settings.choice("criterion", criterion, "gain", "ratio") == "ratio",
        bool(given.binary),
        settings.choice("gaps", given.gaps, "share", "branch") == "share",
        float(1 + is_c45 if given.min_rows is None else settings.count("min_rows", given.min_rows)),
        settings.number("min_gain", given.min_gain),
        settings.limit("max_depth", given.max_depth),
    )
    grower = _Grower(rows, checked_labels(labels, rows.n_rows, n_classes), n_classes, np.ones(rows.n_rows), growth)
    draft, caution = grower.run(progress), Caution.of(confidence)
    draft, _ = pruned(draft, caution) if confidence else compacted(draft)
    check_size("x", len(draft.first) * n_classes, "the class counts of the tree", "raise min_rows or give max_depth")
    nodes, counts = grower.nodes(draft), np.zeros((len(draft.first), n_classes))
    may_raise = confidence and not grower.tests_items  # chains of single items are too deep for it
    room = min(rows.n_rows * (len(counts) if nodes.blends.any() else 1), MOST_VISITS) if may_raise else 0
    visits, n_visits = no_visits(len(counts), room), 0
    for span in spans(rows.n_rows):
        n_visits = _count(nodes, rows, grower.data.labels, *span, *scratch(nodes), counts, visits, n_visits)
    result = raise_subtrees(nodes, grower.data, visits, counts, caution) if n_visits <= room else None
    if result is None:
        _sum_upward(draft.first, draft.n_children, counts)
    else:
        draft, counts = _apply_raising(draft, result, caution)
        nodes = grower.nodes(draft)
    return Tree(rows.layout, nodes._replace(weight=counts.sum(1)), counts, growth)


def _apply_raising(draft: Draft, result: RaisingResult, caution: Caution) -> tuple[Draft, np.ndarray]:
    """Return the tree and its counts with the new leaves added and each node's test taken from its stand-in.

    The tree is pruned again, since the raised subtrees have more rows.
    """
    node_count, leaf_count = len(draft.first), len(result.leaf_codes)
    parents = np.r_[0, np.arange(node_count).repeat(draft.n_children), result.leaf_parents]
    draft = Draft(*(np.pad(array, (0, leaf_count)) for array in draft))
    draft.code[node_count:], grown_weights = result.leaf_codes, draft.weight
    # Siblings must be adjacent and sorted by code. The root stays first.
    sources = np.r_[0, 1 + np.lexsort((draft.code[1:], parents[1:]))]
    draft.n_children[:] = np.bincount(parents[1:], minlength=len(parents))
    draft.first[:] = 1 + draft.n_children.cumsum() - draft.n_children
    stand_in = np.r_[result.stand_in, node_count : len(parents)][sources]
    fields = {name: array[stand_in if name in TEST_FIELDS else sources] for name, array in draft._asdict().items()}
    draft, order = compacted(Draft(**fields))
    counts = result.counts[origins := stand_in[order]]
    _sum_upward(draft.first, draft.n_children, counts)
    draft.weight[:] = counts.sum(1)
    has_new_rows = draft.weight > grown_weights[origins] + 1e-6
    draft.blends[has_new_rows] = np.pad(result.blends, (0, leaf_count))[origins[has_new_rows]]
    draft.errors[:] = draft.weight - counts.max(1)
    draft, order = pruned(draft, caution)
    return draft, counts[order]


def candidates(tree: Tree, rows: Rows, labels: Any, node: int = 0) -> list[Candidate]:
    """The best test of each column that has one at a node, worked out again from the training rows."""
    check_layout(rows, tree.layout)
    labels, weights = checked_labels(labels, rows.n_rows, tree.n_classes), tree.weights_at(node, rows)
    if not len(here := np.flatnonzero(weights)):
        return []
    grower = _Grower(rows.take(here), labels[here], tree.n_classes, weights[here], tree.growth._replace(max_depth=0))
    grower.run(settings.silent)
    found, layout = grower.found, tree.layout
    columns = np.flatnonzero(~np.isnan(found.gain))
    is_item = (columns >= layout.n_numbers) & grower.tests_items
    lows = found.low[columns] + is_item * (layout.offsets[np.maximum(columns - layout.n_numbers, 0)] - 1)
    tests = grower.tests(np.where(is_item, ITEM, columns), lows, found.high[columns])
    return list(map(Candidate, tests.listed(), found.gain[columns].tolist(), found.split_information[columns].tolist()))


class _Grower:
    def __init__(self, rows: Rows, labels: np.ndarray, n_classes: int, weights: np.ndarray, growth: Growth) -> None:
        self.growth, self.tests_items = growth, growth.binary or rows.n_sparse > 0
        self.layout, n = rows.layout, rows.n_rows
        layout, self.values = self.layout, []
        levels = np.empty((layout.n_numbers + len(layout.sizes), n), np.int32)
        for c, column in enumerate(np.ascontiguousarray(rows.numbers.T)):
            values, levels[c] = ranked(column)
            self.values.append(values)
        levels[layout.n_numbers :] = np.maximum(rows.codes.T, -1)
        levels += 1
        n_levels = (
            np.array([*map(len, self.values), *layout.sizes, *[layout.n_sparse] * bool(layout.n_sparse)], int) + 1
        )
        is_shared = (n_levels <= MOST_SHARED + 1) & (growth.shares_gaps and not self.tests_items)
        is_shared[: layout.n_numbers], counts = True, np.arange(n + 2.0)
        self.data = Data(rows, labels, levels, n_levels, is_shared, counts * np.log(np.maximum(counts, 1)))
        self.found = Candidates(*(np.full(len(n_levels), np.nan) for _ in range(2)), *_integers(2, len(n_levels)))
        self.stack, self.n_classes = Stack(np.arange(n, dtype=np.int32), weights), n_classes

    def run(self, progress: settings.Progress) -> Draft:
        n, n_items, n_classes = self.data.rows.n_rows, self.layout.n_items, self.n_classes
        cells = max(n, len(self.data.rows.features), n_items) + 2
        room = Cases(np.empty(n, np.int32), np.empty(n), np.empty(n, np.int32), np.empty(n_classes))
        keys = (np.empty(size, np.int64) for size in (cells, cells, 2**DIGIT_BITS))
        sums = (np.zeros(size) for size in (min(4 * n, 2**16), n_classes, n_classes, n_classes))
        bench = Bench(*_integers(2, cells), np.empty(cells), *keys, *sums)  # type: ignore[call-arg]
        most = n + n_items + 2
        items = (
            Items(np.zeros(n_items), np.zeros(n_items), np.full(n_items, NO_RANK, np.int32))
            if self.tests_items
            else None
        )
        parts = np.zeros(most, np.int64), np.zeros(most)
        to = Branches(*_integers(3, most), *parts, np.empty(n_classes, np.int32))  # type: ignore[call-arg]
        draft = Draft(*_integers(11, n + 8), np.zeros(n + 8), np.zeros(n + 8))  # type: ignore[call-arg]
        draft.end[0], n_nodes, n_waiting, stack = n, 1, 1, self.stack
        while n_waiting:
            n_nodes, n_waiting, is_full = grow(
                self.data, self.growth, draft, stack, n_nodes, n_waiting, room, bench, items, self.found, to
            )
            if is_full:
                check_size("x", 2 * len(stack.row), "sharing out the rows with gaps", "give gaps='branch'")
                draft, stack = _doubled(draft), _doubled(stack)
            progress("nodes", n_nodes, None)
        return Draft(*(array[:n_nodes] for array in draft))

    def nodes(self, draft: Draft) -> Nodes:
        """Of a draft that is breadth first."""
        tests = self.tests(np.where(draft.n_children, draft.column, -1), draft.low, draft.high)
        first, blends = np.append(draft.first, len(draft.first)), (draft.blends * draft.n_children) > 0
        return linked(self.layout, tests, first, draft.code, blends, draft.weight)

    def tests(self, columns: np.ndarray, low: np.ndarray, high: np.ndarray) -> Tests:
        """What a draft's columns and levels mean."""
        layout: Layout = self.layout
        kind, column, value = np.full(len(low), LEAF, np.int32), np.zeros(len(low), np.int32), np.zeros(len(low))
        at = np.flatnonzero((columns >= 0) & (columns < layout.n_numbers))
        values, before = np.concatenate([[], *self.values]), np.cumsum([-1, *map(len, self.values)])[columns[at]]
        kind[at], column[at] = AT_MOST, columns[at]
        value[at] = cuts_between(values[before + low[at]], values[before + high[at]])
        at = np.flatnonzero(columns >= layout.n_numbers)
        kind[at], column[at] = VALUES, columns[at] - layout.n_numbers
        at = np.flatnonzero(columns == ITEM)
        if layout.n_sparse:
            kind[at], column[at] = SET, low[at]
        else:
            kind[at], column[at] = EQUAL, layout.offsets.searchsorted(low[at], "right") - 1
            value[at] = low[at] - layout.offsets[column[at]]
        return Tests(kind, column, value)


def _integers(count: int, length: int) -> list[np.ndarray]:
    return [np.zeros(length, np.int32) for _ in range(count)]


def _doubled[Arrays: (Draft, Stack)](arrays: Arrays) -> Arrays:
    return type(arrays)(*(np.concatenate([array, np.zeros_like(array)]) for array in arrays))


@kernel
def _count(
    nodes: Nodes,
    rows: Rows,
    labels: np.ndarray,
    first: int,
    last: int,
    ends: np.ndarray,
    shares: np.ndarray,
    counts: np.ndarray,
    visits: Visits,
    n_visits: int,
) -> int:
    """Counts the rows that end at each node, and lists them while there is room. Returns the visits so far."""
    for r in range(first, last):
        for end in range(spread(nodes, plain_int(0), row_of(rows, r), ends, shares)):
            counts[ends[end], labels[r]] += shares[end]
            if n_visits < len(visits.row):
                visits.row[n_visits], visits.share[n_visits] = r, shares[end]
                append(visits, ends[end], n_visits, n_visits)
            n_visits += 1
    return n_visits


@kernel
def _sum_upward(first: np.ndarray, n_children: np.ndarray, counts: np.ndarray) -> None:
    for node in range(len(counts) - 1, -1, -1):
        for child in range(first[node], first[node] + n_children[node]):
            for k in range(counts.shape[1]):
                counts[node, k] += counts[child, k]
