"""Models as text that people can read, and trees as diagrams."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from markova.classify.bayes import Bayes
from markova.classify.conditions import ABOVE, AT_MOST, EQUAL, LABEL, LEAF, NO_NUMBER, SET, UNSET, VALUES, Test
from markova.classify.encoding import Encoder
from markova.classify.rules.decision_list import RuleList
from markova.classify.rules.transformation_list import ANY, Condition, Transformations
from markova.classify.svm.model import REST, Machine, Machines
from markova.classify.tree.model import Tree
from markova.data.checks import Names
from markova.data.diagram import Diagram, Lines
from markova.data.text import printable, table

MOST_SHOWN = 40  # support vectors or weights of one machine


@dataclass(frozen=True)
class Wording:
    encoder: Encoder
    classes: Names
    class_word: str = "class"

    def label(self, k: int) -> str:
        return printable(self.classes[k])

    def subject(self, test: Test) -> str:
        """The column that a test is about."""
        if test.kind in (SET, UNSET):
            return printable(self.encoder.name(test.column))
        positions = self.encoder.categorical if test.kind in (EQUAL, VALUES) else self.encoder.numeric
        return printable(self.encoder.name(positions[test.column]))

    def outcome(self, test: Test, holds: bool = True) -> str:
        if test.kind == NO_NUMBER or (test.kind == EQUAL and test.value < 0):
            return "is missing" if holds else "is not missing"
        if test.kind == EQUAL:
            categories = self.encoder.categories[self.encoder.categorical[test.column]] or ()
            return f"{'=' if holds else '!='} {printable(categories[int(test.value)])}"
        if test.kind in (SET, UNSET):
            return "is set" if holds == (test.kind == SET) else "is not set"
        return f"{'' if holds else 'not '}{'<=' if test.kind == AT_MOST else '>'} {test.value:.15g}"

    def test(self, test: Test, holds: bool = True) -> str:
        if test.kind == LABEL:
            return f"{self.class_word} = {self.label(int(test.value))}"
        return f"{self.subject(test)} {self.outcome(test, holds)}"

    def verdict(self, counts: np.ndarray, label: int) -> str:
        """A class, and for how many of the training rows it was right."""
        right, total = (f"{count:.1f}".removesuffix(".0") for count in (counts[label], counts.sum()))
        return f"{self.label(label)} ({right} of {total})"

    def lines(self, model: Bayes | Tree | RuleList | Transformations | Machines) -> Iterator[str]:
        if isinstance(model, Tree):
            return self._tree(model)
        if isinstance(model, RuleList):
            return self._list(model)
        if isinstance(model, Transformations):
            return self._transformations(model)
        return self._bayes(model) if isinstance(model, Bayes) else self._machines(model)

    def diagram(self, tree: Tree) -> Diagram:
        drawing, tests = Diagram(tree.n_nodes - 1), tree.nodes.tests.listed()
        for node, test in enumerate(tests):
            verdict = self.verdict(tree.counts[node], tree.labels[node])
            if test.kind == LEAF:
                drawing.node(node, verdict, shape="box")
            else:
                drawing.node(node, Lines([self.subject(test), verdict]))
            for child, own, holds in branches_of(tree, node, test):
                drawing.edge(node, child, self.outcome(own, holds))
        return drawing

    def _tree(self, tree: Tree) -> Iterator[str]:
        tests, stack = tree.nodes.tests.listed(), [(0, -1, "always")]
        yield f"Decision tree of {tree.n_nodes:,} nodes, {sum(test.kind == LEAF for test in tests):,} of them leaves"
        while stack:
            node, depth, text = stack.pop()
            branches = branches_of(tree, node, tests[node])
            if tests[node].kind in (EQUAL, SET) and tests[branches[1][0]].kind in (EQUAL, SET):
                while tests[branches[-1][0]].kind in (EQUAL, SET):  # a chain of tests reads best on one level
                    branches[-1:] = branches_of(tree, branches[-1][0], tests[branches[-1][0]])
                texts = [f"{'else if' if n else 'if'} {self.test(own)}" for n, (_, own, _) in enumerate(branches[:-1])]
                texts.append("else")
            else:
                texts = [self.test(own, holds) for _, own, holds in branches]
            if not branches:
                yield f"{'|   ' * depth}{text}: {self.verdict(tree.counts[node], tree.labels[node])}"
            elif node:
                yield "|   " * depth + text
            stack += [(branch[0], depth + 1, own) for branch, own in zip(branches, texts, strict=True)][::-1]

    def _list(self, model: RuleList) -> Iterator[str]:
        yield f"Decision list of {model.n_rules:,} rules; the first that holds decides"
        for number, (tests, counts, label) in enumerate(
            zip(model.listed(), model.counts, model.labels, strict=True), 1
        ):
            condition = f"if {' and '.join(map(self.test, tests))}" if tests else "otherwise"
            yield f"{number}. {condition}: {self.verdict(counts, label)}"

    def _transformations(self, model: Transformations) -> Iterator[str]:
        yield f"Transformation list of {model.n_rules:,} rules, each applied in turn"
        yield f"0. start with {self.label(model.start)}"
        for number, (source, target, conditions, fixed, broken) in enumerate(model.rules, 1):
            change = f"change {'any class' if source == ANY else self.label(source)} to {self.label(target)}"
            condition = f" if {' and '.join(map(self._condition, conditions))}" if conditions else ""
            yield f"{number}. {change}{condition}" + (f" (fixes {fixed}, breaks {broken})" if fixed else "")

    def _condition(self, condition: Condition) -> str:
        places = " or ".join(f"{offset:+d}" for offset in condition.offsets)
        return self.test(condition.test) + ("" if condition.offsets == (0,) else f" at {places}")

    def features(self) -> list[str]:
        """Of the rows of a linear model."""
        layout = self.encoder.layout
        names = [self.test(Test(EQUAL, c, code)) for c, size in enumerate(layout.sizes) for code in range(size)]
        names += [self.subject(Test(SET, c)) for c in range(layout.n_sparse)]
        return names + [self.subject(Test(AT_MOST, c)) for c in range(layout.n_numbers)]

    def _bayes(self, model: Bayes) -> Iterator[str]:
        names, n_items, (means, variances) = self.features(), model.layout.n_items, model.gaussians
        rows = [("prior", model.priors), *zip(names[:n_items], model.conditionals, strict=False)]
        for c, (name, family) in enumerate(zip(names[n_items:], model.families, strict=False)):
            if family == "gaussian":
                rows += [(f"{name}: mean", means[c]), (f"{name}: deviation", np.sqrt(variances[c]))]
            else:
                rows.append(
                    (f"{name} = 1" if family == "bernoulli" else f"{name}: share", model.conditionals[n_items + c])
                )
        yield f"Naive Bayes with smoothing {model.smoothing:g}: the chance of each value, given the class"
        columns = [(self.label(k), [f"{row[k]:.4g}" for _, row in rows]) for k in range(model.n_classes)]
        yield from table([("", [name for name, _ in rows]), *columns]).split("\n")

    def _machines(self, model: Machines) -> Iterator[str]:
        order, machines = self.encoder.numeric + self.encoder.categorical or range(self.encoder.width), model.machines
        kernel = printable(model.kernel.renamed(lambda column: self.encoder.name(order[column])))
        scaled = ", on standardised numbers" if model.scaling.centre.any() or (model.scaling.unit != 1).any() else ""
        yield f"SVM with {len(model.support):,} support vectors: kernel {kernel}, C = {model.cost:g}{scaled}"
        biases = model.linear.bias if model.is_linear else [machine.bias for machine in machines]
        columns = {
            "for": [self.label(m.positive) for m in machines],
            "against": ["the rest" if m.negative == REST else self.label(m.negative) for m in machines],
            "free": [str(np.count_nonzero(m.multipliers < model.cost)) for m in machines],
            "bound": [str(np.count_nonzero(m.multipliers == model.cost)) for m in machines],
            "bias": [f"{bias:.6g}" for bias in biases],
            "primal": [f"{m.primal:.6g}" for m in machines],
            "dual": [f"{m.dual:.6g}" for m in machines],
        }
        yield from table(list(columns.items())).split("\n")
        if len(machines) == 1:
            yield from self._machine(model, machines[0])

    def _machine(self, model: Machines, machine: Machine) -> Iterator[str]:
        if model.is_linear:
            names, largest = self.features(), np.sort(np.argsort(-abs(model.basis[:, 0]), kind="stable")[:MOST_SHOWN])
            heading = "feature" if len(largest) == len(names) else f"the {MOST_SHOWN} weightiest features"
            weights = [f"{weight:.6g}" for weight in model.linear.weights[largest, 0]]
            yield from ["", *table([(heading, [names[f] for f in largest]), ("weight", weights)]).split("\n")]
        if 0 < len(machine.support) <= MOST_SHOWN:
            figures = {"y": machine.signs, "multiplier": machine.multipliers, "slack": machine.slacks.round(9)}
            columns = [(name, [f"{value:.6g}" for value in own]) for name, own in figures.items()]
            yield from ["", *table([("row", [str(row + 1) for row in machine.support]), *columns]).split("\n")]


def branches_of(tree: Tree, node: int, test: Test) -> list[tuple[int, Test, bool]]:
    """Each child, with the test that leads to it and whether that holds."""
    children = tree.children(node)
    if test.kind == VALUES:
        return [(child, Test(EQUAL, test.column, tree.nodes.code[child]), True) for child in children]
    other = (test._replace(kind=ABOVE), True) if test.kind == AT_MOST else (test, False)
    return [(children[0], test, True), (children[1], *other)] if children else []
