"""Dictionaries of features, and canonically equivalent spellings."""

import pickle
import tracemalloc
from collections import Counter
from unicodedata import normalize

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction import DictVectorizer
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import BernoulliNB, MultinomialNB

import markova
from markova import InputError
from markova.classify import SVM, DecisionList, DecisionTree, NaiveBayes, TransformationList, train
from markova.cli import run

EACH_METHOD = pytest.mark.parametrize("method", ["bayes", "tree", "list", "tbl", "svm"])
EACH_LAYOUT = pytest.mark.parametrize("is_sparse", [False, True], ids=["columns", "sparse"])


def add_rare_keys(rows, is_sparse=True):
    """Add enough uninformative keys for the sparse layout, if `is_sparse`."""
    return [row | {f"rare{index // 2}_{k}": 1 for k in range(8 * is_sparse)} for index, row in enumerate(rows)]


def sample_word_counts(row_count, vocabulary_size, length):
    random = np.random.default_rng(0)
    weights = np.exp(random.normal(size=(2, vocabulary_size))) / np.arange(1, vocabulary_size + 1)
    words = [random.choice(vocabulary_size, (row_count, length), p=row / row.sum()) for row in weights]
    labels = np.arange(row_count) % 2
    return [Counter(f"w{word}" for word in words[label][index]) for index, label in enumerate(labels)], labels


@EACH_METHOD
@EACH_LAYOUT
@pytest.mark.parametrize("value", [1, True, np.True_, 3, -2.5, "yes"], ids=repr)
def test_absent_key_separates_classes(method, is_sparse, value, tmp_path):
    rows, labels = [{"good": value, "film": value}, {"bad": value, "film": value}] * 20, ["pos", "neg"] * 20
    model = train(add_rare_keys(rows, is_sparse), labels, method)
    assert bool(model.encoder.n_sparse) == is_sparse
    model.save(tmp_path / "model.json")
    for duplicate in model, markova.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        assert str(duplicate) == str(model)
        assert list(duplicate.predict(rows[:2])) == labels[:2]
        for row, label in zip(rows[:2], labels, strict=False):
            assert list(duplicate.predict([row | {"unseen": [1], "GOOD": value, "BAD": value}])) == [label]
        assert len(duplicate.predict([{}])) == 1


@EACH_METHOD
def test_dictionaries_equal_the_filled_frame(method):
    random, defaults = np.random.default_rng(0), {"size": 0, "flag": False, "color": False}
    choices = {"size": [1.5, -2, None], "flag": [True, False, None], "color": ["red", "blue", None]}
    rows = [{key: choices[key][random.integers(3)] for key in defaults if random.random() < 0.7} for _ in range(200)]
    rows[0] = {key: values[0] for key, values in choices.items()}
    labels = [("size" in row) + (row.get("color") == "red") for row in rows]
    filled = [defaults | row for row in rows]
    model, expected = train(rows, labels, method), train([list(row.values()) for row in filled], labels, method)
    assert model.content()["model"] == expected.content()["model"]
    assert [model.predict([row])[0] for row in rows] == list(model.predict(filled))


def test_none_is_missing_and_an_absent_key_is_zero():
    encoder = train([{"size": 2, "color": "red"}, {"size": None, "color": None}, {}], [0, 1, 0]).encoder
    rows = encoder.encode([{"size": None, "color": None}, {}, {"color": "1984"}])
    assert encoder.categories == (None, (False, "red"))
    assert_array_equal(rows.numbers[:, 0], [np.nan, 0, 0])
    assert list(rows.codes[:, 0]) == [-1, 0, -2]


def test_model_of_a_frame_matches_keys_in_any_case():
    model = train(pd.DataFrame({"size": [0, 0, 5, 5], "code": [1, 2, 1, 2]}), list("aabb"), categorical="code")
    assert list(model.predict([{"SIZE": 5}, {}, {"SIZE": 0, "size": 5}])) == ["b", "a", "b"]


@pytest.mark.parametrize("smoothing", [0, 1])
def test_sparse_bernoulli_leaves_out_none_as_columns_do(smoothing, tmp_path):
    random = np.random.default_rng(0)
    rows = add_rare_keys([{key: [0, 1, None][random.integers(3)] for key in "ab"} for _ in range(60)])
    labels = [int(row["a"] == 1) for row in rows]
    sparse_model, dense_model = (NaiveBayes(smoothing, family=family).fit(rows, labels) for family in ("auto", {}))
    assert sparse_model.model_.layout.n_sparse == dense_model.model_.layout.n_numbers
    sparse_model.save(tmp_path / "model.json")
    assert_allclose(sparse_model.predict_joint_log_proba(rows), dense_model.predict_joint_log_proba(rows))
    assert_allclose(markova.load(tmp_path / "model.json").predict_proba(rows), dense_model.predict_proba(rows))


@pytest.mark.parametrize("method", ["tree", "list", "tbl"])
def test_sparse_rules_distinguish_none_zero_and_magnitude(method):
    rows, labels = [{"count": None}, {}, {"count": 1}, {"count": 5}] * 20, list("abcd") * 20
    model = train(add_rare_keys(rows), labels, method)
    assert list(model.predict([*rows[:4], {"count": 0}, {"count": 9}])) == list("abcdbd")


@pytest.mark.parametrize("method", ["tree", "list", "tbl", "svm"])
@EACH_LAYOUT
def test_minority_class_marked_only_by_an_absent_key(method, is_sparse):
    rows, labels = [{"offer": True}, {"offer": True}, {}] * 20, ["spam", "spam", "ham"] * 20
    assert list(train(add_rare_keys(rows, is_sparse), labels, method).predict(rows)) == labels


def test_sparse_svm_replaces_none_with_the_mean():
    model = SVM().fit(add_rare_keys([{"count": 4}, {}, {"count": None}] * 20), [1, 0, 1] * 20)
    assert_allclose(model.decision_function([{"count": None}]), model.decision_function([{"count": 2}]))


@pytest.mark.parametrize("reference", [MultinomialNB(), BernoulliNB()], ids=repr)
def test_sparse_bayes_equals_scikit_learn(reference):
    rows, labels = sample_word_counts(200, 500, 20)
    if isinstance(reference, BernoulliNB):
        rows = [dict.fromkeys(row, True) | {"language": "ab"[index % 3 == 0]} for index, row in enumerate(rows)]
    vectorizer = DictVectorizer(sparse=False)
    reference.fit(vectorizer.fit_transform(rows[:100]), labels[:100])
    actual = NaiveBayes().fit(rows[:100], labels[:100]).predict_proba(rows[100:])
    assert_allclose(actual, reference.predict_proba(vectorizer.transform(rows[100:])))


def test_counts_of_few_words_are_multinomial():
    rows, labels = sample_word_counts(400, 60, 10)
    model = NaiveBayes().fit(rows[:200], labels[:200])
    assert model.model_.families.count("multinomial") > 50
    assert model.score(rows[200:], labels[200:]) > 0.9


@pytest.mark.parametrize("estimator", [NaiveBayes, DecisionTree, DecisionList, TransformationList, SVM])
def test_thousands_of_keys_stay_sparse(estimator):
    rows, labels = sample_word_counts(3000, 50_000, 15)
    assert cross_val_score(estimator(), rows[:600], labels[:600], cv=2).min() > 0.65  # which also compiles the kernels
    tracemalloc.start()
    try:
        model = estimator().fit(rows, labels)
        model.predict(rows)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 8 * len(rows) * model.n_features_in_ / 5


@EACH_METHOD
def test_sparse_model_reads_a_file_and_explains(method, tmp_path, capsys):
    rows = [{"good": True, "language": "en"}, {"bad": 2, "language": "cs"}] * 20
    model = train(add_rare_keys(rows), ["pos", "neg"] * 20, method)
    model.save(tmp_path / "model.json")
    (tmp_path / "new.csv").write_text("good,bad,language\ntrue,0,en\nfalse,2,cs\n")
    assert run(["classify", "predict", str(tmp_path / "model.json"), str(tmp_path / "new.csv")]) == 0
    assert [line.split(",")[-1] for line in capsys.readouterr().out.split()] == ["prediction", "pos", "neg"]
    assert markova.explain(model, [rows[0] | {"bad": None}]).values["predictions"] == ["pos"]


@EACH_LAYOUT
@pytest.mark.parametrize("value", [[1], np.inf, "many"], ids=repr)
def test_invalid_value_names_its_row_and_key(is_sparse, value):
    model = train(add_rare_keys([{"count": 2}, {}] * 20, is_sparse), [0, 1] * 20)
    with pytest.raises(InputError, match="row 1, column 'count'"):
        model.predict([{}, {"count": value}])


def test_empty_dictionaries_are_rejected_in_training():
    with pytest.raises(InputError, match="no columns or keys"):
        train([{}, {}], [0, 1])


@EACH_METHOD
@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_equivalent_spellings_are_one_category_class_and_column(method, form):
    def create_table(form):
        column, *texts = (normalize(form, text) for text in ("město", "é", "É", "ano", "né"))
        return pd.DataFrame({column: texts[:2] * 5}), texts[2:] * 5

    features, labels = create_table(form)
    other_features, other_labels = create_table("NFD" if form == "NFC" else "NFC")
    model = train(features, labels, method)
    assert list(model.predict(other_features)) == list(model.predict(other_features.to_dict("records"))) == labels
    assert model.evaluate(other_features, other_labels).accuracy == 1
    mixed = train(np.vstack([features, other_features]), labels + other_labels, method)
    assert (mixed.classes, mixed.encoder.categories) == (model.classes, model.encoder.categories)


@EACH_LAYOUT
def test_equivalent_spellings_are_one_key(is_sparse):
    composed, decomposed = ({normalize(form, "café"): 1} for form in ("NFC", "NFD"))
    model = train(add_rare_keys([decomposed, {}] * 10 + [composed, {}] * 10, is_sparse), [1, 0] * 20)
    assert model.model.n_nodes == 3
    assert list(model.predict([composed, decomposed, {}])) == [1, 1, 0]
