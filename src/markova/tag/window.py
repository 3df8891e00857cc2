"""Taggers in which a classifier picks each tag from a window of words and the two tags before. A beam joins them."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from markova.classify.bayes import Bayes, learn_bayes
from markova.classify.content import require
from markova.classify.encoding import Encoder
from markova.classify.linear import Linear
from markova.classify.rows import Layout, dense_rows, trusted_rows
from markova.classify.rules.covering import learn_list
from markova.classify.rules.decision_list import RuleList, Rules, rule_of_slots
from markova.classify.settings import Progress, silent
from markova.classify.svm.learning import learn_svm
from markova.classify.tree.learning import learn_tree
from markova.classify.tree.model import Tree
from markova.classify.tree.nodes import Nodes, node_of_slots
from markova.classify.wording import Wording
from markova.engine.compiling import inline
from markova.errors import InputError
from markova.tag.content import Fields, features_content
from markova.tag.crf import TEMPLATES
from markova.tag.features import Features
from markova.tag.lattice import Pairs, best_tags
from markova.tag.lexicon import Corpus, Lexicon, Names, Text
from markova.tag.tagger import BeamTagger

HISTORY = "tag[-1]", "tag[-2]"  # the last two slots
READABLE = (
    *("tags[0]", "usual[0]", "kin[0]", "lower[0]", "shape[0]", "case[0]", "suffix1[0]", "suffix2[0]", "suffix3[0]"),
    *("prefix1[0]", "lower[-1]", "case[-1]", "lower[1]", "usual[1]", "case[1]", "usual[2]"),
)
INDEPENDENT = (
    *("word[0]", "tags[0]", "kin[0]", "shape[0]", "suffix2[0]", "suffix3[0]"),
    *("lower[-1]", "lower[1]", "usual[1]"),
)
DEFAULT_TEMPLATES = {"tree": READABLE, "list": READABLE, "bayes": INDEPENDENT, "svm": TEMPLATES}
MODELS: dict[str, Any] = {"tree": Tree, "list": RuleList, "bayes": Bayes, "svm": Linear}
MOST_WEIGHTS = 30_000_000  # of bayes and svm, which have one for every feature and tag
MANY_TAGS, FEW_TAGS = 100, 3
SHARPNESS = 3.0  # turns an SVM's margins into something like the logarithms of odds


@inline
def _copy(log_shares: np.ndarray, tags: np.ndarray, weights: np.ndarray) -> int:
    for k in range(len(log_shares)):
        tags[k], weights[k] = k, log_shares[k]
    return len(log_shares)


class _TreeScorer(NamedTuple):
    nodes: Nodes
    log_shares: np.ndarray
    slots: np.ndarray

    def offer(scorer, row: Any, state: Any, tags: Any, weights: Any) -> Any:
        scorer.slots[row, -2], scorer.slots[row, -1] = state[1], state[2]
        return _copy(scorer.log_shares[node_of_slots(scorer.nodes, scorer.slots[row])], tags, weights)


class _ListScorer(NamedTuple):
    rules: Rules
    log_shares: np.ndarray
    slots: np.ndarray

    def offer(scorer, row: Any, state: Any, tags: Any, weights: Any) -> Any:
        scorer.slots[row, -2], scorer.slots[row, -1] = state[1], state[2]
        return _copy(scorer.log_shares[rule_of_slots(scorer.rules, scorer.slots[row])], tags, weights)


class _LinearScorer(NamedTuple):
    scores: np.ndarray  # of the words alone
    history: np.ndarray  # (2, tags + 1, tags)
    most: int  # tags to offer

    def offer(scorer, row: Any, state: Any, tags: Any, weights: Any) -> Any:
        """The logarithm of the scores' softmax, for the tags that are not far below the best."""
        best, total, n = -np.inf, 0.0, 0
        for k in range(scorer.scores.shape[1]):
            weights[k] = scorer.scores[row, k] + scorer.history[0, state[1], k] + scorer.history[1, state[2], k]
            best = max(best, weights[k])
        for k in range(scorer.scores.shape[1]):
            if not weights[k] < best - 8.0:
                tags[n], weights[n], total, n = k, weights[k] - best, total + np.exp(weights[k] - best), n + 1
        for i in range(n):
            weights[i] -= np.log(total)
        for i in range(scorer.most if n > scorer.most else 0):
            j = i + weights[i:n].argmax()
            tags[i], tags[j], weights[i], weights[j] = tags[j], tags[i], weights[j], weights[i]
        return min(n, scorer.most)


class WindowTagger(BeamTagger):
    def __init__(
        self, method: str, features: Features, model: Tree | RuleList | Bayes | Linear, beam: float | None
    ) -> None:
        super().__init__(method, features.lexicon, beam)
        self.features, self.model, self._searched = features, model, model.linear if isinstance(model, Bayes) else model
        self._layout, n = Layout(0, _sizes(features)), features.lexicon.n_tags + 1
        self._pairs = Pairs(np.arange(n * n, dtype=np.int32).reshape(n, n), n * n)

    @classmethod
    def learn(
        cls,
        method: str,
        corpus: Corpus,
        *,
        templates: Sequence[str] | None = None,
        beam: float | None = 10,
        progress: Progress = silent,
    ) -> Self:
        features, slots = _features(method, corpus, templates)
        rows = dense_rows(np.column_stack([slots, corpus.before(1), corpus.before(2)]), _sizes(features))
        task = rows, corpus.tags, corpus.lexicon.n_tags
        if method == "tree":
            return cls(method, features, learn_tree(*task, binary=True, progress=progress), beam)
        if method == "list":
            return cls(method, features, learn_list(*task, min_share=0, penalty=0.5, progress=progress), beam)
        if method == "bayes":
            return cls(method, features, learn_bayes(*task, smoothing=0.05), beam)
        linear = learn_svm(*task, kernel="linear", C=0.05, multiclass="rest", tol=0.02, progress=progress).by_class
        return cls(method, features, Linear(linear.weights * SHARPNESS, linear.bias * SHARPNESS), beam)

    def slots(self, text: Text) -> np.ndarray:
        """The history's slots are left as gaps."""
        return self.features.slots(text, n_gaps=len(HISTORY))

    @cached_property
    def _log_shares(self) -> np.ndarray:
        assert isinstance(self.model, Tree | RuleList)
        return np.log(np.maximum(self.model.smoothed(), 1e-300))

    def best(self, text: Text) -> np.ndarray:
        model, slots, n = self._searched, self.slots(text), self.lexicon.n_tags
        scorer: Any
        if isinstance(model, Linear):
            # Among very many tags, hundreds nearly tie for an unknown word, and a beam would keep every pair of them.
            most = FEW_TAGS if n > MANY_TAGS and self._width < np.inf else n
            history = model.weights[-2 * n - 2 :].reshape(2, -1, n)
            rows = trusted_rows(slots, self._layout.offsets, np.empty((len(slots), 0)))
            scorer = _LinearScorer(model.scores(rows), history, most)
        elif isinstance(model, Tree):
            scorer = _TreeScorer(model.nodes, self._log_shares, slots)
        else:
            scorer = _ListScorer(model.rules, self._log_shares, slots)
        return best_tags(scorer, self._pairs, text.offsets, self._width)

    @property
    def wording(self) -> Wording:
        features, history = self.features, (*self.tags, "(no word)")
        values: Any = [Names(size, features.name, slot) for slot, size in enumerate(features.sizes)]
        return Wording(Encoder((*features.templates, *HISTORY), (*values, history, history), 0), tuple(self.tags))

    def lines(self) -> Iterable[str]:
        if isinstance(self.model, Tree | RuleList):
            return self.wording.lines(self.model)
        return ["Weights on the templates:", *self.features.templates, *HISTORY]

    def content(self) -> dict[str, Any]:
        model = self.model.content(self._layout) if isinstance(self.model, Linear) else self.model.content()
        return {"beam": self.beam, "features": features_content(self.features), "classifier": model}

    @classmethod
    def restore(cls, method: str, lexicon: Lexicon, content: Fields) -> Self:
        features = content.features("features", lexicon)
        model = MODELS[method].restore(content.classifier("classifier", _sizes(features), lexicon.n_tags))
        require(not isinstance(model, Bayes) or model.class_counts.all(), "class_counts", "some rows for each tag")
        return cls(method, features, model, content.value("beam", float | None))


def _features(method: str, corpus: Corpus, templates: Sequence[str] | None) -> tuple[Features, np.ndarray]:
    """With very many tags, the default templates that have the most values give way."""
    lexicon, text = corpus.lexicon, corpus.lexicon.as_if_new(corpus)
    features = Features(lexicon, templates or DEFAULT_TEMPLATES[method])
    slots, order = features.slots(text, grows=True), np.argsort(features.sizes, kind="stable")
    n_fitting = np.count_nonzero(np.cumsum(np.take(features.sizes, order)) * lexicon.n_tags <= MOST_WEIGHTS)
    if method in ("tree", "list") or n_fitting == len(order):
        return features, slots
    if templates:
        n_weights = sum(features.sizes) * lexicon.n_tags
        raise InputError(
            f"templates: need {n_weights:,} weights, and the limit is {MOST_WEIGHTS:,}; give fewer, or use crf"
        )
    features = Features(lexicon, [features.templates[slot] for slot in np.sort(order[:n_fitting])])
    return features, features.slots(text, grows=True)


def _sizes(features: Features) -> tuple[int, ...]:
    return *features.sizes, *[features.lexicon.n_tags + 1] * len(HISTORY)
