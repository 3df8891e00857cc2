"""The classifiers beside scikit-learn's and scikit-learn-intelex's, through the estimators that users call."""

import sys
import warnings
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from benchmarks import python314
from benchmarks.measure import SERIES, heading, ratio, row, time_estimator
from markova.classify import SVM, DecisionTree, NaiveBayes

TABLES = "vote", "mushroom", "letter", "adult", "numeric"
COLUMNS = "Data", "Given as", "Accuracy, ours / peer's", "Fit, ms", "Peer's", "Ratio", "Predict, ms", "Peer's", "Ratio"


@cache
def table(name):
    """Training rows and classes, and test rows and classes. "numeric" has 12,000 and 4,000 rows of 20 numbers."""
    if name == "numeric":
        x, y = make_classification(16_000, 20, n_informative=10, n_classes=3, flip_y=0.05, random_state=0)
        x = pd.DataFrame(x).add_prefix("x")
        return x[:12_000], y[:12_000], x[12_000:], y[12_000:]
    train, test = (pd.read_csv(SERIES.parent / "tables" / f"{name}-{part}.csv.gz") for part in ("train", "test"))
    classes = pd.Index(sorted(train.label.unique()))
    y, truth = (classes.get_indexer(part.pop("label")) for part in (train, test))
    return train, y, test, truth


class Encoded:
    """A peer behind scikit-learn's encoders, without the overhead of a pipeline."""

    def __init__(self, peer, one_hot=False):
        self.peer, self.one_hot = peer, one_hot

    def learn_encoding(self, x):
        numbers = list(x.select_dtypes("number"))
        words = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
        steps = [(numbers, StandardScaler() if self.one_hot else None)]
        steps += [([c for c in x if c not in numbers], OneHotEncoder(sparse_output=False) if self.one_hot else words)]
        self.steps = [(columns, step) for columns, step in steps if columns]
        return np.hstack([step.fit_transform(x[c]) if step else x[c].to_numpy(float) for c, step in self.steps])

    def encode(self, x):
        return np.hstack([step.transform(x[c]) if step else x[c].to_numpy(float) for c, step in self.steps])

    def fit(self, x, y):
        self.peer.fit(self.learn_encoding(x), y)
        return self

    def predict(self, x):
        return self.peer.predict(self.encode(x))


class MixedBayes(Encoded):
    """scikit-learn has no model of mixed columns, so this adds the scores of two. A gap is one more category."""

    def __init__(self):
        super().__init__(None)

    def _parts(self, codes):
        n = len(self.steps[0][0]) if self.steps[0][1] is None else 0
        return [part for part in (codes[:, :n], np.nan_to_num(codes[:, n:] + 1)) if part.size]

    def fit(self, x, y):
        parts = self._parts(self.learn_encoding(x))
        kinds = [CategoricalNB() if step else GaussianNB(var_smoothing=0) for _, step in self.steps]
        self.models, self.prior = [k.fit(part, y) for k, part in zip(kinds, parts, strict=True)], np.log(np.bincount(y))
        return self

    def predict(self, x):
        scores = [m.predict_joint_log_proba(p) for m, p in zip(self.models, self._parts(self.encode(x)), strict=True)]
        return (sum(scores) - (len(scores) - 1) * self.prior).argmax(1)


def compare(name, form, ours, peers, ours_data=None, peer_data=None, within=0.02, peer_timings=()):
    """Against the quickest of the peers at each task. None may be more accurate by over `within`.

    `peer_timings` are results of `time_estimator` for further peers, which ran in another process.
    """
    train, y, test, truth = table(name)
    (own_train, own_test), (train, test) = ours_data or (train, test), peer_data or (train, test)
    ours.fit(own_train[:200], y[:200]).predict(own_test[:200])  # compiles
    fit, predict, answer = time_estimator(ours, own_train, y, own_test)
    fits, predicts, answers = zip(*(time_estimator(peer, train, y, test) for peer in peers), *peer_timings, strict=True)
    accuracy, best = np.mean(answer == truth), max(np.mean(other == truth) for other in answers)
    if accuracy < best - within:
        raise AssertionError(f"{name}: our accuracy is {accuracy:.4f}, and a peer's {best:.4f}")
    cells = [
        (f"{1e3 * a:,.2f}", f"{1e3 * b:,.2f}", ratio(b / a)) for a, b in ((fit, min(fits)), (predict, min(predicts)))
    ]
    row(name, form, f"{accuracy:.2%} / {best:.2%}", *cells[0], *cells[1])


def arrays(name, one_hot=False):
    """The table encoded beforehand, and the positions of its columns of codes."""
    train, _, test, _ = table(name)
    encoder = Encoded(None, one_hot)
    pair = np.ascontiguousarray(encoder.learn_encoding(train)), np.ascontiguousarray(encoder.encode(test))
    return pair, list(range(train.select_dtypes("number").shape[1], train.shape[1]))


def trees():
    heading("Decision trees, against the quicker of scikit-learn's Gini and entropy", *COLUMNS)
    for name in TABLES:
        peers = [DecisionTreeClassifier(criterion=criterion, random_state=0) for criterion in ("gini", "entropy")]
        pair, codes = arrays(name)
        compare(name, "frame", DecisionTree(), [Encoded(peer) for peer in peers])
        compare(name, "array", DecisionTree(categorical=codes), peers, pair, pair)


def bayes():
    heading("Naive Bayes, against scikit-learn's with its encoding", *COLUMNS)
    for name in TABLES:
        compare(name, "frame", NaiveBayes(), [MixedBayes()])
    pair, _ = arrays("letter")
    compare("letter", "array", NaiveBayes(), [GaussianNB()], pair, pair)
    pair = [part.astype(int) for part in pair]
    compare("letter", "array of categories", NaiveBayes(categorical=True), [CategoricalNB()], pair, pair)


def linear():
    heading("Linear SVMs, against LinearSVC in its default, primal mode", *COLUMNS)
    for name in TABLES:
        pair, _ = arrays(name, one_hot=True)
        compare(name, "frame", SVM("linear"), [Encoded(LinearSVC(), True)])
        compare(name, "array", SVM("linear", standardise=False), [LinearSVC()], pair, pair)


def kernels(names=TABLES):
    if not (has_intelex := python314.can_import("sklearnex.svm")):
        print(f"\n{python314.INTERPRETER} cannot import sklearnex: the only peer in the next table is scikit-learn.")
    heading("RBF SVMs, against the quicker of scikit-learn's and intelex's, which are given arrays", *COLUMNS)
    for name in names:
        ours, peers, (pair, _) = SVM(), [SVC(cache_size=2000)], arrays(name, one_hot=True)
        data = pair[0], table(name)[1], pair[1]
        timings = [python314.call_function("with_intelex", "time_svc", *data)] if has_intelex else []
        compare(name, "frame", ours, peers, None, pair, 0.002, timings)
        np.testing.assert_allclose(ours.dual_, list(duals(peers[-1])), rtol=1e-4)


def duals(peer):
    """Σα - ½ Σ αα'yy'K of each pair of classes i < j, whose αy lie in the rows j - 1 and i of `dual_coef_`."""
    members = np.split(np.arange(len(peer.support_)), peer.n_support_.cumsum()[:-1])
    for (i, first), (j, second) in combinations(enumerate(members), 2):
        beta = np.r_[peer.dual_coef_[j - 1, first], peer.dual_coef_[i, second]]
        points = peer.support_vectors_[np.r_[first, second]]
        blocks = np.array_split(points, len(points) // 1000 + 1)
        sums = np.concatenate([rbf_kernel(block, points, peer._gamma) @ beta for block in blocks])
        yield abs(beta).sum() - beta @ sums / 2


def main(parts=("trees", "bayes", "linear", "kernels")):
    if not SERIES.is_dir():
        print("\nThe classifiers' tables are not beside this checkout.")
        return
    warnings.simplefilter("ignore")
    for part in parts:
        globals()[part]()


if __name__ == "__main__":
    main(sys.argv[1:]) if sys.argv[1:] else main()
