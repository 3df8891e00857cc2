"""The tests that a row meets in a tree, and the rules that fire for it in either kind of list."""

from collections.abc import Iterator
from itertools import groupby, islice
from typing import Any

import numpy as np

from markova.classify.conditions import ABOVE, AT_MOST, EQUAL, LEAF, VALUES, Test
from markova.classify.rows import GAP, Rows
from markova.classify.rules.decision_list import RuleList
from markova.classify.rules.transformation_list import Transformations, first_labels
from markova.classify.tree.model import Tree
from markova.classify.wording import Wording, branches_of
from markova.data.exact import recovered
from markova.report.document import Marked, Steps, Text, joined
from markova.report.explanation import Explanation, check_readable
from markova.report.rational import fractions_of

MOST_RULES = 200  # that are listed
MOST_NAMED = 12  # values in a row's heading
MOST_FAILED = 4  # tests in a row that are each written out


def row_heading(wording: Wording, rows: Rows, r: int) -> str:
    encoder = wording.encoder
    if rows.n_sparse or encoder.width > MOST_NAMED:
        return f"Row {r + 1}"
    cells = {c: _value(wording, Test(AT_MOST, place), rows, r) for place, c in enumerate(encoder.numeric)}
    cells |= {c: _value(wording, Test(EQUAL, place), rows, r) for place, c in enumerate(encoder.categorical)}
    return f"Row {r + 1}: {', '.join(cells[c] for c in sorted(cells))}"


def _value(wording: Wording, test: Test, rows: Rows, r: int) -> str:
    """What the row has in the column of a test."""
    if test.kind in (AT_MOST, ABOVE):
        number = rows.numbers[r, test.column]
        return f"{wording.subject(test)} {f'= {number:.15g}' if number == number else 'is missing'}"
    code = rows.codes[r, test.column]
    return wording.test(Test(EQUAL, test.column, code)) if code >= GAP else f"{wording.subject(test)} is new"


def rule_texts(wording: Wording, model: RuleList | Transformations) -> list[str]:
    """As the model prints them, each after its number from 1."""
    return list(islice(wording.lines(model), 1 if isinstance(model, RuleList) else 2, None))


def way_to(tree: Tree, tests: list[Test], node: int) -> list[tuple[int, Test, bool]]:
    """From the root: each node above this one, the test of the branch that is taken there, and whether that holds."""
    way = []
    while node:
        parent = int(tree.parents[node])
        way += [
            (parent, test, holds) for child, test, holds in branches_of(tree, parent, tests[parent]) if child == node
        ]
        node = parent
    return way[::-1]


class Tracer:
    """The way of each row to the node or rule at which it ends."""

    def __init__(self, wording: Wording, model: Tree | RuleList, rows: Rows) -> None:
        self.wording, self.model, self.rows, self.ends = wording, model, rows, model.visits(rows).tolist()
        self._parts: list[Any] = model.nodes.tests.listed() if isinstance(model, Tree) else rule_texts(wording, model)

    def lines(self, r: int) -> list[Text]:
        if isinstance(self.model, Tree):
            return list(self._descent(self.model, r))
        end = self.ends[r]
        return [f"Rule 1{f' to rule {end}' * (end > 1)}: a test fails"] * (end > 0) + [f"Rule {self._parts[end]}"]

    def _descent(self, tree: Tree, r: int) -> Iterator[Text]:
        wording, rows, end = self.wording, self.rows, self.ends[r]
        for holds, group in groupby(way_to(tree, self._parts, end), lambda step: step[2]):
            if len(run := list(group)) > MOST_FAILED and not holds:
                yield f"Node {run[0][0]} on: {len(run)} tests fail, the last being {wording.test(run[-1][1])}"
                continue
            for node, test, _ in run:
                text = wording.test(test, holds)
                if test.kind in (AT_MOST, ABOVE):
                    is_gap = np.isnan(rows.numbers[r, test.column])
                    text = f"{_value(wording, test, rows, r)}, so {'the larger branch: ' * int(is_gap)}{text}"
                yield f"Node {node}: {text}"
        test, verdict = self._parts[end], wording.verdict(tree.counts[end], tree.labels[end])
        if test.kind == LEAF:
            yield f"Node {end} is a leaf: {verdict}"
        elif self.is_blended(r):
            yield f"Node {end}: {_value(wording, test, rows, r)}, so the row is shared as the training rows were"
        else:
            yield f"Node {end}: {_value(wording, test, rows, r)}, which has no branch, so it stops here: {verdict}"

    def is_blended(self, r: int) -> bool:
        if not isinstance(self.model, Tree) or not self.model.nodes.blends[self.ends[r]]:
            return False
        test = self._parts[self.ends[r]]
        return test.kind != VALUES or self.rows.codes[r, test.column] == GAP


def write_decisions(steps: Explanation, wording: Wording, model: Tree | RuleList, rows: Rows) -> None:
    tracer, found = Tracer(wording, model, rows), []
    for r, (chances, label) in enumerate(zip(model.probabilities(rows), model.predict(rows), strict=True)):
        counts = fractions_of(model.counts[tracer.ends[r]], recovered)
        found.append(list(map(recovered, chances)) if tracer.is_blended(r) else list(counts / counts.sum()))
        likeliest = [k for k in np.argsort(-chances, kind="stable")[:MOST_NAMED] if chances[k]]
        shares = joined(", ", [(f"P({wording.label(k)}) = ", found[r][k]) for k in likeliest])
        steps.heading(row_heading(wording, rows, r))
        steps.add(Steps(tracer.lines(r)))
        steps.say("So ", shares, ", and the decision is ", Marked(wording.label(label)), ".")
    steps.keep(visits=tracer.ends, probabilities=found)


def changes(wording: Wording, model: Transformations, fired: np.ndarray) -> list[list[Text]]:
    """For each row, a line for each rule that changed it."""
    texts = rule_texts(wording, model)
    return [[f"Rule {texts[rule]}" for rule in np.flatnonzero(own)] for own in fired]


def write_changes(
    steps: Explanation, wording: Wording, model: Transformations, rows: Rows, initial: Any, lengths: Any
) -> np.ndarray:
    fired, labels = model.fired(rows, initial, lengths), model.predict(rows, initial, lengths)
    firsts = first_labels(initial, model.start, rows.n_rows, model.n_classes)
    for r, lines in enumerate(changes(wording, model, fired)):
        steps.heading(row_heading(wording, rows, r))
        steps.add(Steps([f"Start with {wording.label(firsts[r])}", *(lines or ["No rule changes it"])]))
        steps.say("The decision is ", Marked(wording.label(labels[r])), ".")
    steps.keep(fired=[np.flatnonzero(own).tolist() for own in fired])
    return labels


def write_rules(steps: Explanation, wording: Wording, model: RuleList | Transformations) -> None:
    check_readable(model.n_rules, MOST_RULES, "rules")
    steps.heading("The rules")
    if isinstance(model, RuleList):
        counts = fractions_of(model.counts, recovered)
        figures = [own[label] / own.sum() for own, label in zip(counts, model.labels, strict=True)]
        steps.say("The first rule that holds decides. Its share is of the training rows that it decided.")
        steps.keep(shares=figures)
    else:
        figures = [rule.fixed - rule.broken for rule in model.rules]
        steps.say(
            f"Every row starts as {wording.label(model.start)}. A rule's gain is what it fixed less what it broke."
        )
        steps.keep(gains=figures)
    name = "; share right = " if isinstance(model, RuleList) else "; gain = "
    steps.add(
        Steps([(f"Rule {text}", name, own) for text, own in zip(rule_texts(wording, model), figures, strict=True)])
    )
