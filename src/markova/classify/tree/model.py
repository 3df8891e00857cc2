"""A grown tree."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from markova.classify.conditions import (
    AT_MOST,
    EQUAL,
    LEAF,
    SET,
    VALUES,
    read_tests,
    tests_content,
)
from markova.classify.content import Reader, content_of, require, sparse_counts
from markova.classify.counted import Counted, winners
from markova.classify.rows import GAP, Layout, Rows, check_layout, spans
from markova.classify.tree.nodes import BLOCK, Nodes, blend, linked, scratch, visit
from markova.classify.tree.splits import Growth
from markova.engine.graphs.graph import owners
from markova.engine.threads import run_in_order


@dataclass(frozen=True, eq=False)
class Tree(Counted):
    layout: Layout
    nodes: Nodes
    counts: np.ndarray
    """(nodes, classes): the training rows at each node."""
    growth: Growth

    @property
    def n_nodes(self) -> int:
        return len(self.counts)

    @cached_property
    def parents(self) -> np.ndarray:
        return np.append(0, owners(self.nodes.first))

    def children(self, node: int) -> range:
        return range(self.nodes.first[node], self.nodes.first[node + 1])

    def smoothed(self, strength: float = 2.0) -> np.ndarray:
        """(nodes, classes): shares with `strength` rows added from the parent's, so that none is zero."""
        table, begin, end = np.full(self.counts.shape, 1 / self.n_classes), 0, 1
        while begin < end:  # a level at a time
            counts = self.counts[begin:end] + strength * table[self.parents[begin:end]]
            table[begin:end] = counts / counts.sum(1, keepdims=True)
            begin, end = end, self.nodes.first[end]
        return table

    def visits(self, rows: Rows) -> np.ndarray:
        """The node at which each row ends, or from which it is blended."""
        check_layout(rows, self.layout)
        out = np.empty(rows.n_rows, np.int32)
        parts = spans(rows.n_rows, 4096)
        run_in_order(lambda span: visit(self.nodes, rows, *span, np.empty((2, BLOCK), np.uint32), out), parts, bool)
        return out

    def probabilities(self, rows: Rows) -> np.ndarray:
        ends = self.visits(rows)
        table, blended = self.shares[ends], np.flatnonzero(self.nodes.blends[ends])
        table[blended] = self.blended(rows, blended, self.shares)
        return table

    def predict(self, rows: Rows) -> np.ndarray:
        ends = self.visits(rows)
        labels, blended = self.labels.take(ends), np.flatnonzero(self.nodes.blends.take(ends))
        if len(blended):
            labels[blended] = winners(self.blended(rows, blended, self.shares))
        return labels

    def blended(self, rows: Rows, which: np.ndarray, table: np.ndarray) -> np.ndarray:
        """For each of these rows, the mean of `table`'s rows over the nodes at which it ends."""
        out = np.zeros((len(which), table.shape[1]))
        for first, last in spans(len(which), 1024):
            blend(self.nodes, table, rows, which[first:last], *scratch(self.nodes), out[first:last])
        return out

    def weights_at(self, node: int, rows: Rows) -> np.ndarray:
        """The share of each row that passes through a node."""
        is_below = np.zeros((self.n_nodes, 1))
        for other in range(node, self.n_nodes):
            is_below[other] = other == node or is_below[self.parents[other]]
        return self.blended(rows, np.arange(rows.n_rows), is_below)[:, 0]

    def content(self) -> dict[str, Any]:
        nodes = self.nodes
        fields = {**tests_content(nodes.tests), "children": nodes.first - 1, "code": nodes.code, "blends": nodes.blends}
        fields |= sparse_counts(self.counts)
        return content_of(self.layout, self.n_classes, growth=list(self.growth), **fields)

    @classmethod
    def restore(cls, content: dict[str, Any]) -> Tree:
        reader = Reader(content)
        tests = read_tests(reader, EQUAL, AT_MOST, SET, VALUES, LEAF)
        n = len(tests.kind)
        first = reader.starts("children", n, n - 1) + 1
        n_children, is_leaf, is_multiway = np.diff(first), tests.kind == LEAF, tests.kind == VALUES
        has_enough = np.where(is_multiway, n_children > 0, n_children == 2 * ~is_leaf)
        require(has_enough & (is_leaf | (first[:-1] > np.arange(n))), "children", "a tree, breadth first")
        parents = np.append(0, owners(first))
        sizes = np.array([*reader.layout.sizes, 1])[np.where(is_multiway, tests.column, -1)]
        code, counts = reader.indices("code", n, np.append(1, sizes[parents[1:]]), GAP), reader.counts(n)
        are_siblings = (parents[2:] == parents[1:-1]) & is_multiway[parents[2:]]
        require(np.diff(code[1:])[are_siblings] > 0, "code", "rising codes among siblings")
        require(counts.any(1), "counts", "some rows at each node")
        blends = reader.array("blends", bool, n)
        require(~blends | is_multiway | (tests.kind == AT_MOST), "blends", "true only for tests of a column")
        nodes = linked(reader.layout, tests, first, code, blends, counts.sum(1))
        return cls(reader.layout, nodes, counts, reader.value("growth", Growth))
