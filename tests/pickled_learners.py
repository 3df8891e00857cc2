"""The models of the pickle tests, and the script that recorded them under release 0.2.0 (commit 10b1632).

To record, put that commit's `src` on PYTHONPATH and run `python tests/pickled_learners.py LANE_COUNT` for 8 and 16,
each with its own NUMBA_CACHE_DIR.
"""

import io
import lzma
import pickle
import sys
from pathlib import Path

import joblib

FIXTURE_DIRECTORY = Path(__file__).with_name("pickles")
TAGGER_METHODS = "crf", "trigram", "bigram", "tbl", "svm", "tree", "list", "bayes"
CLASSIFIER_METHODS = "bayes", "tree", "list", "tbl", "svm"
ESTIMATOR_NAMES = "NaiveBayes", "DecisionTree", "DecisionList", "TransformationList", "SVM"
MODEL_NAMES = (
    *(f"tagger {method}" for method in TAGGER_METHODS),
    *(f"classifier {method}" for method in (*CLASSIFIER_METHODS, "linear")),
    *(f"estimator {name}" for name in (*ESTIMATOR_NAMES, "linear")),
    "stream gaussian",
    "stream categorical",
)
# The data is arithmetic, not random, so that it does not depend on NumPy's generators. Ten tags and ten classes
# take two vectors of 8 lanes, and one of 16.
CORPUS = [[(f"w{n * i % 3}é{(n + i * i) % 10}", f"T{(n + i * i) % 10}") for i in range(5)] for n in range(40)]
SENTENCES = [["w1é3", "w0é4", "newé7", "w2é2"], ["unknown", "w1é9"], ["xé0", "xé8", "xé5"]]
LABELS = [f"c{n % 10}" for n in range(60)]
FEATURES = [[n % 10 + n % 7 / 10, n * 3 % 10 + n % 4 / 10, "abc"[n % 10 % 3]] for n in range(60)]


def create_model(name):
    """Return the model `name` of MODEL_NAMES after one use, so that its caches are filled."""
    import markova

    kind, variant = name.split()
    if kind == "stream":
        emissions = (
            markova.Gaussian([0, 2], [1, 1]) if variant == "gaussian" else markova.Categorical([[0.7, 0.3], [0.2, 0.8]])
        )
        model = markova.HMM([0.6, 0.4], [[0.9, 0.1], [0.2, 0.8]], emissions).stream()
    elif kind == "tagger":
        model = markova.tag.train(CORPUS, variant)
    elif kind == "classifier":
        arguments = {"method": "svm", "kernel": "linear"} if variant == "linear" else {"method": variant}
        model = markova.classify.train(FEATURES, LABELS, **arguments)
    else:
        classify = markova.classify
        model = classify.SVM(classify.kernels.linear()) if variant == "linear" else getattr(classify, variant)()
        model.fit(FEATURES, LABELS)
    compute_results(name, model)
    return model


def compute_results(name, model):
    """Return the discrete and the floating-point outputs of `model`, as two lists. A stream advances."""
    kind, variant = name.split()
    if kind == "stream":
        probabilities = [p for observation in (1, 0, None, 1) for p in model.update(observation).tolist()]
        return [model.count], [*probabilities, float(model.log_likelihood)]
    if kind == "tagger":
        confidences = model.confidence(SENTENCES[0]) if variant in ("crf", "trigram", "bigram") else []
        return model.tag_many(SENTENCES), [probability for _, probability in confidences]
    predictions = model.predict(FEATURES).tolist()
    if variant in ("tbl", "TransformationList"):
        return predictions, []
    compute_scores = model.decision_function if variant in ("svm", "SVM", "linear") else model.predict_proba
    return predictions, compute_scores(FEATURES[:3]).ravel().tolist()


def dump_with_joblib(model):
    joblib.dump(model, buffer := io.BytesIO())
    return buffer.getvalue()


def record_fixtures(lane_count):
    import markova.engine.compiling

    markova.engine.compiling.has_wide_registers = lambda: lane_count == 16
    records = {}
    for name in MODEL_NAMES:
        model = create_model(name)
        records[name] = {"pickle": pickle.dumps(model), "joblib": dump_with_joblib(model)}
        records[name]["results"] = compute_results(name, model)
    (FIXTURE_DIRECTORY / f"learners_{lane_count}_lanes.pickle.xz").write_bytes(lzma.compress(pickle.dumps(records)))
    assert lane_count == markova.engine.vector.LANES


if __name__ == "__main__":
    record_fixtures(int(sys.argv[1]))
