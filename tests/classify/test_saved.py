import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import markova
from markova.classify import DecisionTree, storage, train
from markova.classify.linear import Linear

SAVED = sorted(Path(__file__).with_name("saved").glob("*.json"))
EACH_FILE = pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
ROWS = [["sun", 0.4, 20, "no"], ["sun", 3, 20, "no"], ["rain", 12, None, "yes"]]


@EACH_FILE
def test_files_of_version_1_open(path):
    assert list(markova.load(path).predict(ROWS)) == ["walk", "bike", "bus"]


def test_a_file_of_version_1_with_sparse_support_vectors_opens():
    model = markova.load(Path(__file__).with_name("saved") / "sparse" / "v1_svm.json")
    assert list(model.predict(2 * sparse.eye_array(6, 100, format="csr"))) == list("aabbcc")


@pytest.mark.parametrize("method", ["bayes", "tree", "list", "tbl", "svm"])
@pytest.mark.parametrize("form", ["table", "sparse", "one leaf"])
def test_saving_changes_nothing(tmp_path, commutes, method, form):
    x, y = commutes
    if form == "sparse":
        x = sparse.csr_array(
            np.random.default_rng(0).random((len(y), 9)) < 0.2 + 0.3 * (y == "bus").to_numpy()[:, None]
        )
    model = train(x[["luggage"]].assign(luggage="no") if form == "one leaf" else x, y, method)
    model.save(tmp_path / "model.json")
    loaded = markova.load(tmp_path / "model.json")
    assert_array_equal(loaded.predict(x), model.predict(x))
    assert str(loaded) == str(model)


def test_a_loaded_model_becomes_an_estimator_and_weights_travel_alone(commutes):
    assert list(DecisionTree.of(markova.load(SAVED[0].with_name("v1_tree.json"))).predict(ROWS)) == [
        "walk",
        "bike",
        "bus",
    ]
    machines = train(*commutes, "svm", kernel="linear", multiclass="rest").model
    assert_allclose(Linear.restore(machines.by_class.content(machines.layout)).weights, machines.by_class.weights)


def damaged(value):
    """Copies with one part wrong."""
    yield from (None, -1, 2, 7, 10**6, 2**40, 0.5, "x", [])
    if isinstance(value, dict):
        yield from (value | {key: other} for key in value for other in damaged(value[key]))
    elif isinstance(value, list) and value:
        yield from (value[1:], value[::-1], value + value[-1:])
        for place in {0, len(value) // 2, len(value) - 1}:
            yield from ([*value[:place], other, *value[place + 1 :]] for other in damaged(value[place]))


@EACH_FILE
def test_a_damaged_file_is_refused_or_harmless(path):
    content = {
        key: value for key, value in json.loads(path.read_text()).items() if key not in ("format", "version", "kind")
    }
    refused = 0
    for other in damaged(content):
        try:
            model = storage.restore(other)
        except markova.InputError:
            refused += 1
            continue
        assert str(model)
        with suppress(markova.InputError):
            assert set(model.predict(ROWS).tolist()) <= set(model.classes)
    assert refused > 200
