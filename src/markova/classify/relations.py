"""A tree is a decision list, a list is a transformation list, and a class of a tree or a list is a formula."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from markova.classify.conditions import ABOVE, AT_MOST, EQUAL, LEAF, NO_NUMBER, SET, UNSET, VALUES, Test
from markova.classify.counted import winners
from markova.classify.rows import GAP
from markova.classify.rules.decision_list import RuleList
from markova.classify.rules.transformation_list import ANY, Condition, Transformation, Transformations
from markova.classify.tree.model import Tree
from markova.errors import InputError

MOST_RULES, MOST_SHORTENED = 200_000, 150
FAMILY = {EQUAL: 0, AT_MOST: 1, ABOVE: 1, NO_NUMBER: 1, SET: 2, UNSET: 2}


class Literal(NamedTuple):
    test: Test
    holds: bool = True


Term = tuple[Literal, ...]
Shares = list[tuple[int, float]]


def tree_to_list(tree: Tree) -> RuleList:
    """A rule for each way through the tree. The order of the rules stands in for the test of each last branch."""
    rules: list[list[Test]] = []
    counts = []
    for tests, _, own in _ways(tree, bool(tree.nodes.blends.any())):
        if len(rules) == MOST_RULES:
            raise InputError(
                f"the list would have over {MOST_RULES:,} rules; grow a smaller tree, or give gaps='branch'"
            )
        rules.append([literal.test for literal in tests])
        counts.append(own)
    rules[-1] = []  # whatever is left passes its tests
    return RuleList.of(tree.layout, rules, np.array(counts))


def list_to_transformations(rules: RuleList) -> Transformations:
    """Start from the default and apply the rules last to first, so that the first to hold has the last word."""
    *labels, start = rules.labels.tolist()
    steps = [
        Transformation(ANY, label, tuple(map(Condition, tests)))
        for label, tests in zip(labels, rules.listed(), strict=False)
    ]
    return Transformations(rules.layout, rules.n_classes, start, tuple(reversed(steps)))


def normal_form(model: Tree | RuleList, label: int, is_dnf: bool, most: int) -> list[Term]:
    """The terms of a class's DNF, or the clauses of its CNF, which denies each term of the other classes' DNF."""
    if isinstance(model, Tree):
        terms = _terms_of_tree(model, (np.arange(model.n_classes) == label) == is_dnf)
    else:
        terms = _terms_of_list(model, (model.labels == label) == is_dnf, most)
    found: list[Term] = []
    size = 0
    for term in terms:
        found.append(tuple(Literal(test, holds == is_dnf) for test, holds in term))
        _check_size(size := size + len(term), most)
    return found


def _check_size(size: int, most: int) -> None:
    if size > most:
        raise InputError(f"max_size: the formula has over {most:,} tests; raise the limit or try the other form")


def _terms_of_tree(tree: Tree, is_wanted: np.ndarray) -> Iterator[Term]:
    """A term for each way to a wanted class. In a small tree, each loses the tests that keep out no other way."""
    ways = ((facts, is_wanted[winners(own / own.sum())]) for _, facts, own in _ways(tree, True))
    first = list(islice(ways, MOST_SHORTENED + 1))
    terms = (facts for facts, counts in chain(first, ways) if counts)
    if len(first) > MOST_SHORTENED:
        yield from terms
        return
    others = [facts for facts, counts in first if not counts]
    kept: list[Term] = []
    for term in terms:
        if not any(_joined(term, *earlier) == term for earlier in kept):
            for literal in term[::-1]:
                shorter = tuple(other for other in term if other != literal)
                term = shorter if all(_joined(other, *shorter) is None for other in others) else term
            kept = [earlier for earlier in kept if _joined(earlier, *term) != earlier] + [term]
    yield from kept


def _terms_of_list(model: RuleList, is_wanted: np.ndarray, most: int) -> Iterator[Term]:
    """A rule counts where it holds and each earlier rule of an unwanted class fails one of its tests."""
    rivals: list[list[Test]] = []
    for tests, counts in zip(model.listed(), is_wanted, strict=True):
        if not counts:
            rivals.append(tests)
            continue
        own = _joined((), *map(Literal, tests))
        terms = [] if own is None else [own]
        for rival in rivals:
            narrowed: list[Term] = []
            for term in terms:
                if _joined(term, *map(Literal, rival)) is None:
                    narrowed.append(term)
                else:
                    ways = (_joined(term, Literal(test, False)) for test in rival)
                    narrowed += [way for way in ways if way is not None]
            terms = list({frozenset(term): term for term in narrowed}.values())
            _check_size(sum(map(len, terms)), most)
        yield from terms


def _implies(a: Literal, b: Literal) -> bool:
    """Whether b is true of every row that a is true of."""
    s, t = a.test, b.test
    if FAMILY[s.kind] != FAMILY[t.kind] or s.column != t.column:
        return False
    if s.kind in (SET, UNSET):
        return (s.kind == t.kind) == (a.holds == b.holds)
    if not a.holds:
        return not b.holds and _implies(Literal(t), Literal(s))
    if b.holds:
        return s == t or (s.kind == t.kind != EQUAL and (s.value < t.value) == (s.kind == AT_MOST))
    if {s.kind, t.kind} == {AT_MOST, ABOVE}:
        return s.value <= t.value if s.kind == AT_MOST else t.value <= s.value
    return s != t if s.kind == EQUAL else s.kind != t.kind


def _joined(term: Term, *literals: Literal) -> Term | None:
    """The conjunction, without what the rest implies, or None if it contradicts itself."""
    for new in literals:
        if any(_implies(old, Literal(new.test, not new.holds)) for old in term):
            return None
        if not any(_implies(old, new) for old in term):
            term = (*(old for old in term if not _implies(new, old)), new)
    return term


def _cases(tree: Tree, node: int, test: Test) -> list[tuple[Test | None, Shares]]:
    """Tests that exclude each other, and None for all other rows, each with where its rows go. No shares: they stop."""
    children, weight, code = tree.children(node), tree.nodes.weight, tree.nodes.code
    total = weight[children.start : children.stop].sum()  # less than the node's, if training rows stopped there
    blend = [(child, weight[child] / total) for child in children] if tree.nodes.blends[node] else []
    if test.kind == VALUES:
        cases: list[tuple[Test | None, Shares]] = [
            (Test(EQUAL, test.column, int(code[child])), [(child, 1.0)]) for child in children if code[child] != GAP
        ]
        cases += [(Test(EQUAL, test.column, GAP), blend)] if blend else []
        return [*cases, (None, [(children[0], 1.0)] if code[children[0]] == GAP else [])]
    yes, no = ([(child, 1.0)] for child in children)
    if test.kind != AT_MOST or (not blend and weight[children[1]] > weight[children[0]] + 1e-9):
        return [(test, yes), (None, no)]
    above = test._replace(kind=ABOVE)
    return [(test, yes), (above, no), (Test(NO_NUMBER, test.column), blend)] if blend else [(above, no), (None, yes)]


def _ways(tree: Tree, keeps_facts: bool) -> Iterator[tuple[Term, Term, np.ndarray]]:
    """For each way through the tree, in order: the tests passed, all that is known of its rows, and its class counts.

    A row with a gap is in several subtrees at once, and they are followed until the class is beyond doubt.
    """
    tests = tree.nodes.tests.listed()
    stack: list[tuple[Term, Term, Shares, Shares]] = [((), (), [(0, 1.0)], [])]
    while stack:
        passed, facts, going, stopped = stack.pop()
        stopped = stopped + [own for own in going if tests[own[0]].kind == LEAF]
        going = sorted((own for own in going if tests[own[0]].kind != LEAF), key=lambda own: own[1])
        sure = np.sort(sum((share * tree.shares[node] for node, share in stopped), np.zeros(tree.n_classes)))
        if not going or sure[-1] - sure[-2] > sum(share for _, share in going) + 1e-6:
            mixture = np.sum([share * tree.shares[node] for node, share in going + stopped], 0)
            yield passed, facts, mixture * (tree.nodes.weight[stopped[0][0]] if len(going + stopped) == 1 else 1.0)
            continue
        (node, share), ways = going.pop(), []
        cases = _cases(tree, node, tests[node])
        for test, shares in cases:
            new = [Literal(test)] if test else [Literal(other, False) for other, _ in cases if other]
            if (known := _joined(facts, *new) if keeps_facts else facts) is not None:
                onward = going + [(child, share * own) for child, own in shares]
                own_tests = (_joined(passed, *new) or (*passed, *new)) if test else passed
                ways.append((own_tests, known, onward, stopped if shares else [*stopped, (node, share)]))
        stack += reversed(ways)
