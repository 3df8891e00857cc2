import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB

from markova import InputError
from markova.classify import NaiveBayes
from markova.classify.bayes import learn_bayes
from markova.classify.rows import dense_rows

QUERIES = [[0, 1, 0, 1], [1, 1, 1, 1]]


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("smoothing", "conditionals", "joint", "posterior"),
    [
        (0, [[1, 1, 1 / 2, 0], [1 / 2, 1 / 3, 1 / 2, 5 / 6]], [[0, 5 / 96], [0, 5 / 96]], [1, 1]),
        (
            1,
            [[3 / 4, 3 / 4, 1 / 2, 1 / 4], [1 / 2, 3 / 8, 1 / 2, 3 / 4]],
            np.array([[3, 27], [9, 27]]) / 512,
            [0.9, 0.75],
        ),
    ],
)
def test_restaurants(examples, form, smoothing, conditionals, joint, posterior):
    table = pd.read_csv(examples / "restaurants.csv").to_numpy()
    model = NaiveBayes(smoothing).fit(form(table[:, :4]), table[:, 4])
    assert_allclose(model.model_.priors, [1 / 4, 3 / 4])
    assert_allclose(model.model_.conditionals.T, conditionals)
    assert_allclose(np.exp(model.predict_joint_log_proba(QUERIES)), joint)
    assert_allclose(model.predict_proba(QUERIES)[:, 1], posterior)


def test_features_with_three_values(examples):
    x = pd.read_csv(examples / "three_values.csv")
    y = x.pop("y")
    plain, smoothed = (NaiveBayes(smoothing, categorical=True).fit(x, y) for smoothing in (0, 1))
    assert_allclose(plain.model_.conditionals.T * [[3], [4]], [[2, 1, 0, 1, 2, 0], [1, 1, 2, 0, 1, 3]])
    assert_allclose(smoothed.model_.conditionals.T * [[6], [7]], [[3, 2, 1, 2, 3, 1], [2, 2, 3, 1, 2, 4]])
    assert_allclose(np.exp(plain.predict_joint_log_proba(x)[np.arange(7), y].sum()), 1 / 3294172)


@pytest.mark.parametrize(
    ("settings", "peer", "form"),
    [
        ({}, GaussianNB(), np.array),
        ({"categorical": True}, CategoricalNB(), np.array),
        ({"family": "multinomial", "smoothing": 0.3}, MultinomialNB(alpha=0.3), np.array),
        ({}, MultinomialNB(), sparse.csr_array),
        ({"family": "bernoulli"}, BernoulliNB(), np.array),
        ({"family": "bernoulli"}, BernoulliNB(), sparse.csc_matrix),
    ],
)
def test_equals_scikit_learn_where_the_models_coincide(settings, peer, form):
    random = np.random.default_rng(0)
    x, y = form(random.integers(4, size=(200, 5))), random.integers(3, size=200)
    ours = NaiveBayes(**settings).fit(x, y)
    assert_allclose(ours.predict_joint_log_proba(x), peer.fit(x, y).predict_joint_log_proba(x), rtol=1e-7)


@pytest.mark.parametrize("name", ["vote", "mushroom", "letter", "adult"])
def test_equals_scikit_learn_on_real_tables(real, name):
    x, y, _, _ = real(name)
    x = x.drop(columns="fnlwgt", errors="ignore").apply(lambda column: column.factorize(use_na_sentinel=False)[0])
    expected = CategoricalNB().fit(x, y).predict_proba(x[:500])
    assert_allclose(NaiveBayes(categorical=True).fit(x, y).predict_proba(x[:500]), expected, atol=1e-12)


def test_a_gap_or_an_unseen_category_is_left_out_of_the_score(commutes):
    x, y = commutes
    others = x[["distance_km", "luggage"]]
    expected = NaiveBayes().fit(others, y).predict_proba(others)
    assert_allclose(NaiveBayes().fit(x, y).predict_proba(x.assign(weather="hail", temperature=np.nan)), expected)


def test_families_mix_in_one_model():
    random = np.random.default_rng(1)
    x, y = random.integers(4, size=(99, 5)), random.integers(2, size=99)
    model = NaiveBayes(family={1: "bernoulli", 2: "multinomial", 3: "multinomial"}, categorical=[4]).fit(x, y)
    parts = (GaussianNB(), [0]), (BernoulliNB(), [1]), (MultinomialNB(), [2, 3]), (CategoricalNB(), [4])
    total = sum(peer.fit(x[:, own], y).predict_joint_log_proba(x[:, own]) for peer, own in parts)
    assert_allclose(model.predict_joint_log_proba(x), total - 3 * np.log(np.bincount(y) / 99), rtol=1e-7)
    with pytest.raises(InputError, match="counts from 0 up"):
        model.predict(-x)


def test_a_row_impossible_in_every_class_still_gets_probabilities():
    model = NaiveBayes(0).fit([["a", "x"], ["a", "x"], ["b", "y"]], [0, 0, 1])
    assert_allclose(model.predict_joint_log_proba([["a", "y"]]), -np.inf)
    assert_allclose(model.predict_proba([["a", "y"]]), [[2 / 3, 1 / 3]])


def test_units_offsets_and_constant_columns_change_nothing(commutes):
    x, y = commutes
    moved = x.assign(distance_km=x.distance_km * 1e-9, temperature=x.temperature + 1e9, constant=0.1)
    expected = NaiveBayes().fit(x, y).predict_proba(x)
    assert_allclose(NaiveBayes().fit(moved, y).predict_proba(moved.assign(constant=7.0)), expected, atol=1e-6)


def test_the_weight_table_gives_the_joint_scores():
    codes = np.random.default_rng(2).integers(-1, 3, size=(50, 2))
    rows = dense_rows(codes, [3, 3])
    model = learn_bayes(rows, codes[:, 0] > 0, 2)
    weights, bias = model.linear
    assert_allclose(bias + (weights[codes + np.array([0, 3])] * (codes >= 0)[..., None]).sum(1), model.log_joint(rows))
