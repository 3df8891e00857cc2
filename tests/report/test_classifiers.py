"""The classifiers' worked steps, against the fast models and against arithmetic done here."""

from fractions import Fraction
from math import log2

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from markova import InputError, explain
from markova.classify import SVM, DecisionTree, NaiveBayes, train
from markova.classify.tree.learning import candidates
from markova.cli.explain import plain
from markova.report.formats import FORMATS

seeds = st.integers(0, 10**6)
few = settings(max_examples=30)


def table(seed, n=30):
    """Categories, bits, counts and numbers, with gaps, and three classes that depend on them."""
    rng = np.random.default_rng(seed)
    x = pd.DataFrame({"c": rng.choice(list("abc"), n), "bit": rng.integers(2, size=n), "n": rng.integers(4, size=n)})
    x["m"], x["size"] = rng.integers(3, size=n), rng.normal(size=n).round(1)
    y = np.where(x["size"] > 0.3, "big", np.where((x["c"] == "a") ^ (rng.random(n) < 0.1), "a", "other"))
    return x.mask(rng.random(x.shape) < 0.1), y


def rendered(steps):
    assert all(steps.render(name) for name in FORMATS)
    assert plain(steps.values)
    return steps


@few
@given(seeds, st.sampled_from([0, 0.1, 1]), st.sampled_from(["exact", "gaussian", "bernoulli", "multinomial"]))
def test_bayes_scores(seed, smoothing, kind):
    x, y = table(seed, 12)
    family = {"n": "multinomial", "m": "multinomial"}
    if kind in ("bernoulli", "multinomial"):
        x, family = sparse.csr_array(x[["bit", "n", "m"]].fillna(0).to_numpy(float)), kind
    elif kind == "exact":
        x = x.drop(columns="size")
    model = NaiveBayes(smoothing=smoothing, family=family).fit(x, y[::-1])
    steps = rendered(explain(model, x))
    assert all(isinstance(score, Fraction) for row in steps.joint for score in row) or kind == "gaussian"
    logs = [
        [float(p.ln()) if hasattr(p, "ln") else np.log(float(p)) if p else -np.inf for p in row] for row in steps.joint
    ]
    assert_allclose(logs, model.predict_joint_log_proba(x), rtol=1e-7, atol=1e-7)
    assert_allclose(np.array(steps.posteriors, float), model.predict_proba(x), atol=1e-6)


def test_bayes_says_when_every_class_is_impossible():
    model = train([["a", "c", "e"], ["b", "d", "f"]], ["one", "two"], "bayes", smoothing=0)
    steps = explain(model, [["a", "d", "f"]])
    assert steps.predictions == ["two"]
    assert "fewest zeros" in str(steps)


@few
@given(seeds, st.sampled_from([{}, {"algorithm": "id3"}, {"binary": True}, {"gaps": "branch"}]))
def test_the_gains_are_those_that_grew_the_tree(seed, options):
    x, y = table(seed)
    model = train(x, y, **options)
    rows, labels = model.encoder.encode(x), np.unique(y, return_inverse=True)[1]
    for node, gains in rendered(explain(model, x, y)).gains.items():
        found = candidates(model.model, rows, labels, node)
        assert_allclose([own.gain for own in gains], [own.gain for own in found], atol=1e-8)
        assert_allclose([own.ratio for own in gains], [own.gain / own.split_information for own in found], atol=1e-7)
    assert "other rows" not in str(explain(train(x, y, **options, confidence=0), x, y))
    rendered(explain(model))


def test_a_gain_by_hand_with_and_without_the_training_rows():
    x, y = sparse.csr_array([[1], [1], [0], [0]]), list("abbb")
    model, gain = DecisionTree("id3").fit(x, y), 2 - 0.75 * log2(3) - 0.5
    assert explain(model).gains[0][0].gain == explain(model, x, y).gains[0][0].gain == pytest.approx(gain)


@few
@given(seeds, st.sampled_from(["tree", "list", "tbl"]))
def test_the_rules_that_fired_lead_to_the_prediction(seed, method):
    (x, y), new = table(seed, 60), table(seed + 1, 10)[0].replace("c", "unseen")
    model = train(x, y, method)
    steps = rendered(explain(model, new))
    assert steps.predictions == list(model.predict(new))
    if method == "tbl":
        last = [model.model.rules[own[-1]].target if own else model.model.start for own in steps.fired]
        assert [model.classes[k] for k in last] == steps.predictions
    else:
        assert_allclose(np.array(steps.probabilities, float), model.predict_proba(new))
    rendered(explain(model, x, y))


def test_a_path_names_each_test_and_what_became_of_a_gap():
    x = pd.DataFrame({"sky": ["sun"] * 6 + ["rain"] * 4, "wind": [1, 2, 3, 7, 8, None, 1, 2, 8, 9]})
    model = train(x, list("yyynnnnnnn"), algorithm="id3")
    text = str(explain(model, pd.DataFrame({"sky": ["sun", "fog", "sun"], "wind": [2, 2, None]})))
    for line in "wind = 2, so wind <= 5", "sky = sun", "sky is new, which has no branch", "so the row is shared":
        assert line in text


points = st.tuples(st.integers(0, 4), st.sampled_from([0, 0.1, 1.5, 3]))


@given(st.lists(points, min_size=2, max_size=9), seeds, st.sampled_from([0.02, 0.25, 1, 10]))
def test_a_small_linear_svm_is_exact_and_optimal(x, seed, cost):
    y = np.r_[1, -1, np.random.default_rng(seed).choice([1, -1], len(x) - 2)]
    model = SVM("linear", C=cost, standardise=False).fit(x, y)
    steps, exactly = rendered(explain(model, x, y)), np.array([[Fraction(str(v)) for v in row] for row in x])
    w, alpha, limit = steps.weights, steps.multipliers, Fraction(str(cost))
    assert steps.is_exact
    assert alpha @ y == 0
    assert 0 <= alpha.min() <= alpha.max() <= limit
    for bias in steps.bias_range:  # each has a primal value that equals a dual one, and so is optimal
        slacks = np.maximum(1 - y * (exactly @ w + bias), 0)
        assert w @ w / 2 + limit * slacks.sum() == alpha.sum() - w @ w / 2 == steps.objective
    assert_allclose(w.astype(float), model.coef_[0], atol=1e-5)
    assert float(steps.objective) == pytest.approx(model.primal_[0], abs=1e-6)


@pytest.mark.parametrize(
    "options", [{}, {"kernel": "linear"}, {"kernel": "linear", "standardise": False}, {"multiclass": "rest"}]
)
def test_any_svm_shows_the_solvers_numbers(options):
    x, y = table(0)
    model = SVM(**options).fit(x, y)
    for steps in explain(model), explain(model, x, y):
        for own, machine in zip(rendered(steps).machines, model.model_.machines, strict=True):
            assert float(own["bias"]) == pytest.approx(machine.bias, abs=1e-5)
            assert float(own["objective"]) == pytest.approx(machine.primal, abs=1e-5)
    assert rendered(explain(model, x)).predictions == list(model.predict(x))


@pytest.mark.parametrize(
    ("method", "arguments", "options", "message"),
    [
        ("tree", table(0, 101)[:1], {}, "too long to read; the limit is 100"),
        ("tree", table(1, 20), {}, "not trained on these rows"),
        ("svm", table(1), {}, "not trained on these rows"),
        ("bayes", (table(0)[0], ["z"] * 30), {}, "the model's classes are"),
        ("tree", (), {"node": 99}, "the tree's nodes are 0 to"),
        ("svm", (), {"node": 0}, "node: chooses"),
        ("list", table(0)[:1], {"lengths": [30]}, "for the rows that a transformation list decides"),
    ],
)
def test_bad_input_is_named(method, arguments, options, message):
    with pytest.raises(InputError, match=message):
        explain(train(*table(0), method), *arguments, **options)


def test_an_estimator_must_be_fitted_and_readable():
    with pytest.raises(InputError, match="not fitted"):
        explain(SVM())
    with pytest.raises(InputError, match="too long to read"):
        explain(NaiveBayes().fit(sparse.eye_array(1000).tocsr(), np.arange(1000) % 2))
