"""The entropies and gains behind a tree's splits."""

from math import log2
from typing import Any, NamedTuple

import numpy as np

from markova.classify.conditions import ABOVE, AT_MOST, EQUAL, LEAF, SET, Test
from markova.classify.rows import GAP, Rows
from markova.classify.tree.learning import Candidate, candidates
from markova.classify.tree.model import Tree
from markova.classify.tree.splits import MOST_SHARED
from markova.classify.wording import Wording, branches_of
from markova.data.checks import whole_number
from markova.data.exact import recovered
from markova.errors import InputError
from markova.report.document import Formula, Marked, Steps, Table, Text, joined
from markova.report.explanation import Explanation, check_readable
from markova.report.subjects.firing import way_to

MOST_SPLITS = 7  # that are shown unless one is chosen
MOST_COLUMNS, MOST_BRANCHES = 60, 300  # at one node
GAIN = Formula(
    "H = -sum over classes of p·log2(p),   gain = H(node) - sum over branches of (rows there / rows)·H(branch)",
    r"H = -\sum_c p_c \log_2 p_c, \qquad \mathrm{gain} = H(\mathrm{node}) - \sum_b \frac{n_b}{n}\,H(b)",
)
Branches = dict[str, np.ndarray]
"""The rows of each class, by the test that leads there."""


class Gain(NamedTuple):
    test: str
    gain: float
    ratio: float


def _tidy(number: float) -> float:
    """Without the rounding error that would print as a gain of 1e-17."""
    return round(float(number), 12) + 0.0


def _entropy(counts: np.ndarray) -> float:
    return _tidy(-sum(p * log2(p) for p in counts / counts.sum() if p > 0))


def write(steps: Explanation, wording: Wording, tree: Tree, training: Any, node: int | None) -> None:
    """With the `training` rows and their classes, every column's best test is worked out beside the tree's own."""
    inner = np.flatnonzero(tree.nodes.tests.kind != LEAF).tolist()
    if node is not None and whole_number("node", node, 0) >= tree.n_nodes:
        raise InputError(f"node: got {node}; the tree's nodes are 0 to {tree.n_nodes - 1}")
    if training:
        check_readable(1 if tree.layout.n_sparse else wording.encoder.width, MOST_COLUMNS, "columns")
    steps.add(GAIN)
    shown = [node] if node is not None else inner[:MOST_SPLITS] or [0]
    steps.keep(gains={own: _Node(steps, wording, tree, own).write(training) for own in shown})
    if node is None and len(inner) > MOST_SPLITS:
        steps.say(f"Those are the first {MOST_SPLITS} of {len(inner):,} splits. Choose any other node by its number.")
    if not training:
        steps.say("With the training rows, the tests that lost are shown too.")


class _Node:
    def __init__(self, steps: Explanation, wording: Wording, tree: Tree, node: int) -> None:
        self.steps, self.wording, self.tree, self.node = steps, wording, tree, node
        self.tests, self.counts = tree.nodes.tests.listed(), tree.counts[node]
        self.test = self.tests[node]

    def write(self, training: Any) -> list[Gain]:
        steps, tree, wording = self.steps, self.tree, self.wording
        path = [wording.test(test, holds) for _, test, holds in way_to(tree, self.tests, self.node)]
        steps.heading(f"Node {self.node}: {' and '.join(path) or 'all rows'}")
        counts = [(recovered(n), f" of class {wording.label(k)}") for k, n in enumerate(self.counts) if n]
        steps.say("Its rows are ", joined(", ", counts), ", so H = ", _entropy(self.counts), " bits.")
        if training:
            return self._contest(*training)
        if self.test.kind == LEAF:
            steps.say("It is a leaf.")
            return []
        own = {wording.test(*side[1:]): tree.counts[side[0]] for side in branches_of(tree, self.node, self.test)}
        check_readable(len(own), MOST_BRANCHES, "branches")
        if tree.nodes.blends[self.node]:
            steps.say("Rows with a gap are shared among these branches; training left them out of the gain.")
        return [self._gain(self.test, own, None)]

    def _name(self, test: Test) -> str:
        return self.wording.test(test) if test.kind in (AT_MOST, EQUAL, SET) else self.wording.subject(test)

    def _contest(self, rows: Rows, labels: np.ndarray) -> list[Gain]:
        steps, tree = self.steps, self.tree
        weights, found = tree.weights_at(self.node, rows), candidates(tree, rows, labels, self.node)
        splits = [self._split(own.test, rows, labels, weights) for own in found]
        check_readable(sum(map(len, splits)), MOST_BRANCHES, "branches")
        gains = [self._gain(own.test, split, own) for own, split in zip(found, splits, strict=True)]
        by_ratio, chosen = tree.growth.by_ratio, None if self.test.kind == LEAF else self._name(self.test)
        if gains:
            table = [[Marked(own.test) if own.test == chosen else own.test, *own[1 : 2 + by_ratio]] for own in gains]
            steps.add(Table(["test", "gain", "gain ratio"][: 2 + by_ratio], table))
        if len(found) < self.wording.encoder.width and not rows.n_sparse:
            steps.say("The other columns have no test that leaves enough rows in two branches and is worth its cost.")
        if chosen is None:
            steps.say("It is a leaf: no test was good enough, or pruning took it away.")
        elif gains and chosen == _winner(gains, by_ratio, tree.growth.min_gain):
            rule = "best gain ratio among those of at least average gain" if by_ratio else "greatest gain"
            steps.say("The tree tests ", Marked(chosen), f", which has the {rule}.")
        else:
            steps.say(
                "The tree tests ",
                Marked(chosen),
                ", which was chosen for other rows, before pruning or with other tests.",
            )
        return gains

    def _split(self, test: Test, rows: Rows, labels: np.ndarray, weights: np.ndarray) -> Branches:
        """Rows whose gap is shared among the branches are in none."""
        sides: list[tuple[tuple[Test, bool], np.ndarray]]
        if test.kind == AT_MOST:
            column = rows.numbers[:, test.column]
            sides = [((test, True), column <= test.value), ((test._replace(kind=ABOVE), True), column > test.value)]
        elif test.kind in (EQUAL, SET):
            holds = (
                rows.matrix()[:, [test.column]].toarray()[:, 0] != 0
                if rows.n_sparse
                else rows.codes[:, test.column] == test.value
            )
            sides = [((test, True), holds), ((test, False), ~holds)]
        else:
            column = np.maximum(rows.codes[:, test.column], GAP)
            is_shared = self.tree.growth.shares_gaps and self.tree.layout.sizes[test.column] <= MOST_SHARED
            codes = [code for code in np.unique(column[weights > 0]).tolist() if code != GAP or not is_shared]
            check_readable(len(codes), MOST_BRANCHES, "branches")
            sides = [((Test(EQUAL, test.column, code), True), column == code) for code in codes]
        return {self.wording.test(*own): np.bincount(labels, weights * side, len(self.counts)) for own, side in sides}

    def _gain(self, test: Test, branches: Branches, candidate: Candidate | None) -> Gain:
        known: Any = sum(branches.values())
        total, n, name = self.counts.sum(), known.sum(), self._name(test)
        parts = [(recovered(own.sum() / n), _entropy(own)) for own in branches.values()]
        gain = _entropy(known) - sum(share * entropy for share, entropy in parts)
        work: Text = _entropy(known), " - (", joined(" + ", [(share, "·", entropy) for share, entropy in parts]), ")"
        sizes = [own.sum() for own in branches.values()]
        if total - n > 1e-9:  # only the rows without a gap tell anything
            work, gain, sizes = (recovered(n / total), "·(", work, ")"), gain * n / total, [*sizes, total - n]
        if candidate and self.tree.growth.by_ratio and (tried := round(2 ** ((gain - candidate.gain) * total))) > 1:
            work, gain = (work, f" - log2({tried} thresholds)·", 1 / recovered(total)), candidate.gain
        spread = _entropy(np.array(sizes))
        gain, ratio = _tidy(round(gain, 10)), _tidy(round(gain / spread, 10)) if spread else 0.0
        lines: list[Text] = [(f"gain({name}) = ", work, " = ", gain)]
        if self.tree.growth.by_ratio:
            lines.append(("gain ratio = gain / H(the branches' sizes) = ", gain, " / ", spread, " = ", ratio))
        header = ["branch", *map(self.wording.label, range(len(known))), "H"]
        self.steps.add(Table(header, [[text, *map(recovered, own), _entropy(own)] for text, own in branches.items()]))
        self.steps.add(Steps(lines))
        return Gain(name, gain, ratio)


def _winner(gains: list[Gain], by_ratio: bool, min_gain: float) -> str:
    least = max(np.mean([own.gain for own in gains]) - 1e-3, min_gain) if by_ratio else 0
    return max(gains, key=lambda own: (own.gain >= least, round(own.ratio if by_ratio else own.gain, 8))).test
