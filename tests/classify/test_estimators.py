import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn import metrics
from sklearn.utils.estimator_checks import check_estimator

from markova import InputError
from markova.classify import SVM, DecisionList, DecisionTree, NaiveBayes, TransformationList

EACH = pytest.mark.parametrize("kind", [NaiveBayes, DecisionTree, DecisionList, TransformationList, SVM])


@EACH
def test_scikit_learns_checks(kind):
    assert [own for own in check_estimator(kind(), on_fail=None, on_skip=None) if own["status"] == "failed"] == []


@EACH
def test_every_form_of_a_table_gives_the_same_model(kind, commutes, examples):
    x, y = commutes
    expected, cells = kind().fit(x, y).predict(x), x.astype(object).where(x.notna(), None)
    text = [line.split(",")[:-1] for line in (examples / "commutes.csv").read_text().splitlines()[1:]]
    polars = pl.read_csv(examples / "commutes.csv").drop("label")
    dated = x.set_index(pd.date_range("2020-01-01", periods=len(x)))
    typed = x.astype({"weather": "category", "temperature": "Int64", "luggage": object})
    for form in polars, dated, typed, x.to_numpy(), cells.to_numpy().tolist(), cells.to_dict("records"), text:
        assert_array_equal(kind().fit(form, list(y)).predict(form), expected)


@EACH
def test_columns_are_matched_by_name(kind, commutes):
    x, y = commutes
    model = kind().fit(x, y)
    assert_array_equal(model.predict(x.iloc[:, ::-1].rename(columns=str.upper).assign(more=1)), model.predict(x))
    with pytest.raises(InputError, match="no column 'luggage'"):
        model.predict(x.drop(columns="luggage"))


@EACH
def test_degenerate_tables(kind):
    x = pd.DataFrame({"empty": np.nan, "same": 3.5, "word": "a", "none": None, "good": [1.5, 2, 3, 7, 8, 9]})
    y = list("aaabbb")
    assert list(kind().fit(x, y).predict(x)) == y
    assert set(kind().fit(x[["empty"]], y).predict(x)) <= {"a", "b"}
    assert len(kind().fit(sparse.csr_array((6, 3)), y).predict(np.eye(3))) == 3


def test_other_spellings_do_not_change_the_answer():
    x = pd.DataFrame(
        {"code": ["007", "012", "007", "012"] * 2, "flag": [True, True, False, False] * 2, "size": np.arange(8.0)}
    )
    model = NaiveBayes().fit(x, [0, 1, 0, 0, 0, 1, 1, 1])
    respelled = x.assign(
        code=x.code.astype(float), flag=x.flag.map({True: "TRUE", False: " false"}), size=x["size"].astype(str)
    )
    assert_allclose(model.predict_proba(respelled), model.predict_proba(x))
    with pytest.raises(InputError, match="row 0, column 'size': got 'big' in a column of numbers"):
        model.predict(x.assign(size="big"))
    with pytest.raises(InputError, match=r"column 'flag'.* in training the categories were False, True"):
        model.predict(x.assign(flag=[2, 3] * 4))


@pytest.mark.parametrize("library", [pd, pl])
def test_text_is_numbers_if_it_has_decimals_or_marks_for_gaps(library):
    columns = {"price": ["1.5", " 2", "30"], "age": ["41", "?", "7"], "zone": ["1", "2", "30"]}
    x = library.DataFrame(columns | {"paid": [Decimal("0.25"), None, Decimal("7.00")]})
    encoder = DecisionTree().fit(x, [0, 1, 0]).classifier_.encoder
    assert encoder.categories == (None, None, ("1", "2", "30"), None)
    assert_array_equal(encoder.encode(x).numbers, [[1.5, 41, 0.25], [2, np.nan, np.nan], [30, 7, 7]])


def test_a_mark_is_a_gap_unless_training_met_it_as_a_word():
    rows, y = [{"region": name} for name in ["NA", "EU", "", "Na"]], [0, 1, 1, 0]
    for form in list, pd.DataFrame:
        met, unmet = (NaiveBayes().fit(form(rows[first:]), y[first:]).classifier_.encoder for first in (0, 1))
        assert (met.categories, unmet.categories) == ((("EU", "NA", "Na"),), (("EU", "Na"),))
        assert list(met.encode(form(rows)).codes[:, 0]) == [1, 0, -1, 2]
        assert list(unmet.encode(form(rows)).codes[:, 0]) == [-1, 0, -1, 1]
    assert list(NaiveBayes().fit(rows, ["NA", "null", "null", "NA"]).classes_) == ["NA", "null"]


def test_intervals_are_categories():
    x, y = pd.DataFrame({"age": pd.cut([5, 10, 40, 70], [0, 18, 99])}), [0, 0, 1, 1]
    tree = DecisionTree().fit(x, y)
    assert "age = (0, 18]: 0" in str(tree)
    assert list(tree.predict(x)) == y


def test_a_number_that_names_a_column_is_not_its_position():
    x = pd.DataFrame({1: [3, 4], 2: [0.5, 1.5]})
    assert NaiveBayes(categorical=[1]).fit(x, [0, 1]).classifier_.encoder.categories == ((3, 4), None)


@pytest.mark.parametrize(("initial", "message"), [(["a"], "initial: got 1 classes for 2"), (["a", "z"], "got 'z'")])
def test_bad_initial_classes_are_named(initial, message):
    with pytest.raises(InputError, match=message):
        TransformationList().fit([[1], [2]], ["a", "b"], initial=initial)


def test_an_array_of_codes_is_read_as_a_frame_of_them_is():
    x = np.array([[0, 1.5], [3, 2], [np.nan, 4], [3, 0], [0, 7], [1, 1]])
    new, y = np.array([[3, 1], [np.nan, 1], [2, 1], [0.5, 1], [-1, 1], [1e30, 1]]), [0, 1, 0, 1, 0, 1]
    model = SVM(categorical=0).fit(x, y)
    assert list(model.classifier_.encoder.encode(new).codes[:, 0]) == [2, -1, -2, -2, -2, -2]
    assert_allclose(model.decision_function(new), model.decision_function(pd.DataFrame(new)))


@pytest.mark.parametrize(
    ("model", "x", "y", "message"),
    [
        (DecisionTree(), [[1], [np.inf]], [0, 1], "x, row 1, column 'x0': got inf"),
        (DecisionTree(), [[1], [2]], [0, None], "y, row 1: the class is missing"),
        (DecisionTree(), [[1], [2, 3]], [0, 1], "rows differ in length"),
        (DecisionTree(), [[1], [2]], [0], "1 classes for 2 rows"),
        (DecisionTree(), [[1.5], [2.5], [3.5], ["oops"]], [0, 1, 0, 1], "row 3, column 'x0': got 'oops'"),
        (DecisionTree(), pd.DataFrame({"t": pd.date_range("2020", periods=2)}), [0, 1], "'t': got the time"),
        (DecisionTree(), [[1], [2]], pd.Series(["a", ""]), "y, row 1: the class is missing"),
        (DecisionTree(), {"a": [1, 2]}, [0, 1], "x: got a dict"),
        (NaiveBayes(), [[1e-200], [3e-200]], [0, 1], "too small to square"),
        (SVM(), [[1e-200], [3e-200]], [0, 1], "too small to square"),
        (DecisionTree(categorical=["z"]), [[1], [2]], [0, 1], "categorical: there is no column 'z'"),
        (DecisionTree(max_depth=-1), [[1], [2]], [0, 1], "max_depth: got -1"),
        (NaiveBayes(np.nan), [[1], [2]], [0, 1], "smoothing: got nan"),
        (SVM(C=0), [[1], [2]], [0, 1], "C: got 0"),
        (TransformationList(templates=[[(0, 64)]]), [[1], [2]], [0, 1], "at most 63"),
    ],
)
def test_bad_input_is_named(model, x, y, message):
    with pytest.raises(InputError, match=message):
        model.fit(x, y)


def test_evaluation_agrees_with_scikit_learn_and_scipy(commutes):
    x, y = commutes
    model, truth = NaiveBayes().fit(x, y), y.mask(np.arange(len(y)) < 5, "zeppelin")
    found, predicted = model.evaluate(x, truth), model.predict(x)
    assert_array_equal(found.confusion, metrics.confusion_matrix(truth, predicted))
    expected = metrics.precision_recall_fscore_support(truth, predicted, zero_division=np.nan)
    assert_allclose([found.precision, found.recall, found.f1, found.support], expected)
    assert_allclose(found.interval, stats.binomtest((predicted == truth).sum(), len(y)).proportion_ci(method="wilson"))


def test_the_lower_level_needs_no_scikit_learn():
    program = (
        "from markova.classify import train; train([[1], [2]], [0, 1]); import sys; sys.exit('sklearn' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


@pytest.mark.parametrize("model", [NaiveBayes(), SVM(), SVM("linear")], ids=repr)
def test_a_column_is_constant_only_if_it_varies_by_rounding(model):
    random = np.random.default_rng(0)
    y = np.arange(1000) % 2
    x = np.round(64 * (random.normal(size=(1000, 1)) + 2 * y[:, None])) / 64
    expected = model.fit(x, y).predict(x)
    assert np.mean(model.fit(x + 1e14, y).predict(x + 1e14) == expected) > 0.98
    constants = np.column_stack([np.full(1000, 0.1), np.where(y, 0.1 + 0.2, 0.3)])
    assert np.mean(model.fit(np.hstack([x, constants]), y).predict(np.hstack([x, constants])) == expected) > 0.98
