from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from markova import InputError
from markova.classify import DecisionList, DecisionTree, TransformationList
from markova.classify.conditions import LABEL
from markova.classify.rows import dense_rows
from markova.classify.rules import transformation_list
from markova.classify.rules.covering import learn_list
from markova.classify.rules.decision_list import rule_of_slots
from markova.classify.rules.ledger import CURRENT
from markova.classify.rules.transforming import learn_transformations
from markova.engine.compiling import kernel

TEMPLATES = [[(CURRENT, -1)], [(CURRENT, (1, 2))], [(0, 0), (CURRENT, 1)], [(0, (-2, -1))]]


@pytest.mark.parametrize(
    ("name", "accuracy", "rules"),
    [("vote", 94.6, 2), ("mushroom", 99.34, 9), ("letter", 84.5, 369), ("adult", 83.56, 7)],
)
def test_a_list_is_as_good_and_as_short_as_jrips(real, name, accuracy, rules):
    x, y, test, truth = real(name)
    model = DecisionList().fit(x, y)
    assert 100 * model.score(test, truth) >= accuracy
    assert model.model_.n_rules <= 1.2 * rules


@kernel
def _rules_of(rules, codes, out):
    for r in range(len(codes)):
        out[r] = rule_of_slots(rules, codes[r])


def test_the_first_rule_that_holds_decides_and_counts_its_rows():
    codes = np.random.default_rng(0).integers(-1, 5, size=(900, 3))
    y, rows = (codes[:, 0] * (codes[:, 1] > 1)) % 4, dense_rows(codes, [5, 5, 5])
    model, out = learn_list(rows, y, 4), np.empty(900, np.int32)
    rules = model.listed()
    first = [next(n for n, rule in enumerate(rules) if all(row[c] == v for _, c, v in rule)) for row in codes]
    _rules_of(model.rules, rows.codes, out)
    assert list(out) == list(model.visits(rows)) == first
    assert_array_equal(np.bincount(out * 4 + y, minlength=model.counts.size), model.counts.ravel())
    assert np.mean(model.predict(rows) == y) > 0.9


def test_a_list_finds_conjunctions_absences_and_nothing_in_noise():
    random = np.random.default_rng(1)
    x = random.random((600, 30)) < 0.4
    model = DecisionList().fit(sparse.csr_array(x), x[:, 3] & ~x[:, 7])
    assert "1. if x3 is set and x7 is not set: True" in str(model)
    assert model.model_.n_rules == 2
    assert DecisionList().fit(random.normal(size=(600, 4)), random.random(600) < 0.3).model_.n_rules == 1
    assert list(DecisionList().fit([[1], [2], [3], [4]], list("aabb")).predict([[0], [9]])) == ["a", "b"]


def matches(columns, sequence, looks):
    """The rows from which each (column, offsets, value) is seen."""
    rows = range(len(sequence))
    return np.array(
        [
            all(
                any(r + o in rows and sequence[r + o] == sequence[r] and columns[c][r + o] == v for o in np.ravel(at))
                for c, at, v in looks
            )
            for r in rows
        ]
    )


@settings(max_examples=10)
@given(seed=st.integers(0, 999))
def test_each_transformation_is_the_best_of_an_enumeration(seed):
    random, lengths = np.random.default_rng(seed), [9, 1, 0, 14, 6]
    (words, truth, initial), sequence = random.integers(3, size=(3, 30)), np.repeat(range(5), lengths)
    rows, labels = dense_rows(words[:, None], [3]), initial.copy()
    model = learn_transformations(rows, truth, 3, templates=TEMPLATES, initial=initial, lengths=lengths, min_gain=1)

    def best_gain():
        forms = (
            [(*look, v) for look, v in zip(t, vs, strict=True)]
            for t in TEMPLATES
            for vs in product(range(3), repeat=len(t))
        )
        hits = (matches([words, labels], sequence, looks) for looks in forms)
        tables = (np.bincount(labels[hit] * 3 + truth[hit], minlength=9).reshape(3, 3) for hit in hits)
        return max((table - table.diagonal()[:, None]).max() for table in tables)

    for rule, fired in zip(model.rules, model.fired(rows, initial, lengths).T, strict=True):
        assert rule.fixed - rule.broken == best_gain()
        looks = [(CURRENT if test.kind == LABEL else 0, offsets, test.value) for test, offsets in rule.conditions]
        assert_array_equal(fired, matches([words, labels], sequence, looks) & (labels == rule.source))
        labels[fired] = rule.target
    assert best_gain() == 0
    assert_array_equal(model.predict(rows, initial, lengths), labels)


@pytest.mark.parametrize("lengths", [None, [700, 3, 1297] * 3])
def test_scores_stay_true_on_long_input_in_any_blocks(monkeypatch, lengths):
    words = np.random.default_rng(2).integers(40, size=6000)
    truth, initial, rows = (
        (words + np.roll(words, 1) % 2 + np.roll(words, -63) % 2) % 4,
        words % 4,
        dense_rows(words[:, None], [40]),
    )
    given = {"templates": [*TEMPLATES, [(0, 63)], [(CURRENT, -63)]], "initial": initial, "lengths": lengths}
    model = learn_transformations(rows, truth, 4, **given, max_rules=150)
    monkeypatch.setattr(transformation_list, "BLOCK_ROWS", 100)
    gained = np.sum(model.predict(rows, initial, lengths) == truth) - np.sum(initial == truth)
    assert gained == sum(rule.fixed - rule.broken for rule in model.rules) > 0


def test_the_estimator_reads_neighbours_classes():
    x, y, initial = [["can"], ["fish"], ["the"], ["fish"]] * 3, ["M", "V", "D", "N"] * 3, ["M", "N", "D", "N"] * 3
    model = TransformationList(templates=[[(None, -1)]]).fit(x, y, initial=initial, lengths=[2] * 6)
    assert "change N to V if class = M at -1 (fixes 3, breaks 0)" in str(model)
    assert list(model.predict(x[:2], initial=initial[:2], lengths=[1, 1])) == ["M", "N"]
    with pytest.raises(InputError, match="lengths: give whole numbers that add up to the 12 rows"):
        model.predict(x, lengths=[5])


@settings(max_examples=30)
@given(seed=st.integers(0, 999), binary=st.booleans(), gaps=st.sampled_from(["share", "branch"]), prunes=st.booleans())
def test_a_tree_its_list_its_transformations_and_its_formulas_agree(messy, seed, binary, gaps, prunes):
    x, y, new = messy(seed)
    tree = DecisionTree(binary=binary, gaps=gaps, confidence=0.25 * prunes, max_depth=4).fit(x, y)
    expected = tree.predict(new)
    assert_allclose(tree.predict_proba(new).sum(1), 1)
    assert_array_equal(tree.to_list().predict(new), expected)
    assert_array_equal(tree.to_transformations().predict(new), expected)
    for form in "dnf", "cnf":
        assert_array_equal(tree.formula(seed % 3, form, 10**6).holds(new), expected == seed % 3)


@settings(max_examples=15)
@given(seed=st.integers(0, 999), form=st.sampled_from(["dnf", "cnf"]))
def test_a_list_its_transformations_and_its_formulas_agree(messy, seed, form):
    x, y, new = messy(seed, 150)
    rules = DecisionList().fit(x, y)
    assert_array_equal(rules.to_transformations().predict(new), rules.predict(new))
    assert_array_equal(rules.formula(seed % 3, form).holds(new), rules.predict(new) == seed % 3)


def test_formulas_are_short_and_refused_past_a_size():
    x = np.array(list(product([0, 1], repeat=4)))
    tree = DecisionTree("id3").fit(sparse.csr_array(x), x[:, 0] & x[:, 1] | x[:, 2])
    assert sorted(map(sorted, tree.formula(1).texts())) == [["x0 is set", "x1 is set"], ["x2 is set"]]
    assert sorted(map(sorted, tree.formula(1, "cnf").texts())) == [
        ["x0 is set", "x2 is set"],
        ["x1 is set", "x2 is set"],
    ]
    with pytest.raises(InputError, match="over 20 tests"):
        DecisionTree("id3").fit(x, x.sum(1) % 2).formula(1, max_size=20)
