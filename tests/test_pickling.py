"""Pickles of models, classifiers, taggers and streams."""

import copy
import functools
import io
import lzma
import pickle
import threading
from enum import StrEnum
from pathlib import Path
from pkgutil import resolve_name

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pickled_learners import (
    CORPUS,
    FEATURES,
    FIXTURE_DIRECTORY,
    LABELS,
    MODEL_NAMES,
    SENTENCES,
    compute_results,
    create_model,
    dump_with_joblib,
)
from scipy import sparse

import markova
from markova import InputError, pickling, tag
from markova.classify import SVM, DecisionTree, NaiveBayes, kernels, train
from markova.engine.vector import LANES

LOADERS = {"pickle": pickle.loads, "joblib": lambda data: joblib.load(io.BytesIO(data))}
SAVED_MODELS = sorted(
    path for name in ("hmm", "chain", "fst") for path in Path(__file__).parent.glob(f"{name}/saved/*")
)
EACH_MODEL = pytest.mark.parametrize("name", MODEL_NAMES)


class Color(StrEnum):
    RED = "red"
    BLUE = "blue"


class LockedTree(DecisionTree):
    def __init__(self, note="default"):
        super().__init__()
        self.note, self.lock = note, threading.Lock()

    def __getstate__(self):
        return {name: value for name, value in super().__getstate__().items() if name != "lock"}

    def __setstate__(self, state):
        super().__setstate__(state)
        self.lock = threading.Lock()


def copy_by_pickle(model):
    return pickle.loads(pickle.dumps(model))


@functools.cache
def read_fixtures(lane_count):
    return pickle.loads(lzma.decompress((FIXTURE_DIRECTORY / f"learners_{lane_count}_lanes.pickle.xz").read_bytes()))


def list_markova_globals(data):
    """Return the (module, name) of each of Markova's classes and functions that the pickle `data` refers to."""
    names = set()

    class RecordingUnpickler(pickle.Unpickler):
        def find_class(self, module, name):
            names.add((module, name))
            return super().find_class(module, name)

    RecordingUnpickler(io.BytesIO(data)).load()
    return {(module, name) for module, name in names if module.startswith("markova")}


@EACH_MODEL
def test_copies_give_identical_results(name):
    model = create_model(name)
    copies = [copy_by_pickle(model), LOADERS["joblib"](dump_with_joblib(model)), copy.deepcopy(model)]
    expected = compute_results(name, model)
    for duplicate in copies:
        assert type(duplicate) is type(model)
        assert compute_results(name, duplicate) == expected


@EACH_MODEL
def test_pickle_names_only_the_restore_function(name):
    names = list_markova_globals(pickle.dumps(create_model(name)))
    assert names == {("markova.pickling", "restore_model")}


@EACH_MODEL
@pytest.mark.parametrize("lane_count", [8, 16])
@pytest.mark.parametrize("library", LOADERS)
def test_pickle_of_release_0_2_0_gives_recorded_results(name, lane_count, library):
    record = read_fixtures(lane_count)[name]
    model = LOADERS[library](record[library])
    assert list_markova_globals(pickle.dumps(model)) == list_markova_globals(pickle.dumps(create_model(name)))
    labels, numbers = compute_results(name, model)
    assert labels == record["results"][0]
    assert_allclose(numbers, record["results"][1], rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("lane_count", [8, 16])
def test_pickle_of_release_0_2_0_is_laid_out_for_this_processor(lane_count):
    assert pickle.loads(read_fixtures(lane_count)["tagger crf"]["pickle"]).weights.common.shape[2] == LANES
    estimator = pickle.loads(read_fixtures(lane_count)["estimator linear"]["pickle"])
    assert estimator.model_ is estimator.classifier_.model
    assert "_duels" not in vars(estimator.model_)


@pytest.mark.parametrize(
    "classes",
    [
        np.array([3, 200], np.uint8),
        np.array([1, 2], np.float32),
        np.array([False, True]),
        np.array([b"a", b"b"]),
        np.array(["a", "b"], "U9"),
        np.array([2**70, "\ud800"], object),
        np.array([Color.RED, Color.BLUE], object),
    ],
    ids=lambda classes: str(classes.dtype),
)
def test_class_labels_keep_their_type(classes):
    labels = classes[np.arange(len(FEATURES)) % 2]
    for model in NaiveBayes().fit(FEATURES, labels), train(FEATURES, labels):
        expected, actual = model.predict(FEATURES), copy_by_pickle(model).predict(FEATURES)
        assert_array_equal(actual, expected, strict=True)
        assert list(map(type, actual)) == list(map(type, expected))


def test_estimator_keeps_parameters_and_fitted_attributes():
    kernel = kernels.rbf(columns=[0]) * (kernels.polynomial(2) + 0.5)
    model = SVM(kernel, C=np.float32(3)).fit(FEATURES, LABELS)
    duplicate = copy_by_pickle(model)
    assert duplicate.get_params() == model.get_params()
    for attribute in "support_", "multipliers_", "slacks_", "intercept_", "primal_", "dual_", "n_iter_":
        assert_array_equal(getattr(duplicate, attribute), getattr(model, attribute), strict=True)
    assert copy_by_pickle(SVM(np.dot)).kernel is np.dot
    assert not hasattr(copy_by_pickle(SVM()), "classifier_")


@pytest.mark.parametrize("method", ["bayes", "tree", "list", "tbl", "svm"])
@pytest.mark.parametrize("constant", [0.0, 1e305])
def test_degenerate_model_pickles(method, constant):
    features = np.column_stack([np.full(4, constant), np.full(4, np.nan)])
    model = train(features, [0, 1, 1, 1], method)
    assert_array_equal(copy_by_pickle(model).predict(features), model.predict(features))


def test_user_attributes_and_subclasses_are_kept():
    tagger = tag.train(CORPUS, "bigram")
    tagger.owner, tagger.column = [tagger], "xpos"
    duplicate = copy_by_pickle(tagger)
    assert (duplicate.owner[0], duplicate.column) == (duplicate, "xpos")
    tree = LockedTree("mine").fit(FEATURES, LABELS)
    for duplicate in copy_by_pickle(tree), copy.deepcopy(tree):
        assert (type(duplicate), duplicate.note, duplicate.lock.locked()) == (LockedTree, "mine", False)
        assert_array_equal(duplicate.predict(FEATURES), tree.predict(FEATURES))


@pytest.mark.parametrize("method", ["trigram", "svm"])
@pytest.mark.parametrize("beam", [None, 1, np.float32(2.5), np.int64(3), np.inf])
def test_with_beam_shares_the_model_and_pickles(method, beam):
    tagger = tag.train(CORPUS, method)
    narrowed = tagger.with_beam(beam)
    assert narrowed.lexicon is tagger.lexicon
    assert copy_by_pickle(narrowed).beam == beam
    assert copy_by_pickle(narrowed).tag_many(SENTENCES) == narrowed.tag_many(SENTENCES)


def test_stream_with_sparse_transitions_and_columns_continues_independently():
    emissions = markova.Gaussian([0, 2], [1, 1])
    stream = markova.HMM([1, 0], sparse.csr_array([[0.5, 0.5], [0, 1]]), emissions, columns=["level"]).stream()
    stream.update({"level": 1})
    duplicate = copy_by_pickle(stream)
    assert_array_equal(duplicate.update({"other": 9, "level": 2}), stream.update(2))
    duplicate.reset()
    assert list(duplicate.update(2)) == [1, 0]
    assert stream.count == 2


@pytest.mark.parametrize(("kind", "version"), [("tagger", 2), ("future", 1)])
def test_unknown_kind_or_version_is_rejected(kind, version):
    with pytest.raises(InputError, match="upgrade"):
        pickling.restore_model(kind, version, {})


@pytest.mark.parametrize("path", pickling.MODEL_CLASSES.values())
def test_registered_class_exists(path):
    assert callable(resolve_name(path)._deserialize)


@pytest.mark.parametrize("path", SAVED_MODELS, ids=lambda path: path.stem)
def test_a_pickled_model_saves_the_same_bytes(path, tmp_path):
    model = markova.load(path)
    data = pickle.dumps(model)
    assert list_markova_globals(data) == {("markova.pickling", "restore_model")}
    model.save(tmp_path / "expected.json")
    pickle.loads(data).save(tmp_path / "actual.json")
    assert (tmp_path / "actual.json").read_bytes() == (tmp_path / "expected.json").read_bytes()


def test_names_that_json_cannot_hold_and_fit_settings_survive():
    states = [("a", 1), Color.RED]
    fit = markova.fit("xyxzy", states, init={"start": [0.5, 0.5]}, fixed="start", handle_unknown="missing")
    model = copy_by_pickle(fit).model
    assert (model.states, model.fit_conditions) == (tuple(states), fit.model.fit_conditions)
    assert model.log_likelihood("xqy") == fit.model.log_likelihood("xqy")
    machine = copy_by_pickle(markova.fst.Fst([(("p", 0), Color.RED, ("a",), None, 0.5)], final=Color.RED))
    assert [arc[:5] for arc in machine.arcs()] == [(("p", 0), Color.RED, ("a",), None, 0.5)]
