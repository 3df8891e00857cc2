"""The linear-chain conditional random field (Lafferty, McCallum and Pereira 2001), on the HMM's recursions."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from markova.classify.rows import GAP
from markova.classify.settings import Progress, silent
from markova.data.checks import whole_number
from markova.data.saved import stored
from markova.engine import inference
from markova.engine.compiling import kernel
from markova.engine.graphs.graph import gathered
from markova.engine.graphs.layers import ranked_paths
from markova.engine.sampling import generator
from markova.engine.transitions import Transitions
from markova.engine.trellis import Rows, Statistics
from markova.engine.underflow import rescale
from markova.engine.workspace import Workspace
from markova.tag.content import Fields, features_content, weights_content
from markova.tag.features import Features
from markova.tag.lattice import Pairs, best_tags
from markova.tag.lexicon import Corpus, Lexicon, Text
from markova.tag.numbering import mixed
from markova.tag.tagger import Tagger
from markova.tag.weights import Weights

TEMPLATES = (
    *("word[0]", "lower[0]", "shape[0]", "tags[0]", "kin[0]", "prefix1[0]", "prefix2[0]", "prefix3[0]"),
    *("suffix1[0]", "suffix2[0]", "suffix3[0]", "suffix4[0]", "suffix5[0]"),
    *("lower[-2]", "lower[-1]", "suffix1[-1]", "suffix2[-1]", "kin[-1]"),
    *("lower[1]", "suffix1[1]", "suffix2[1]", "shape[1]", "kin[1]", "usual[2]"),
    *("lower[-1] lower[0]", "lower[0] lower[1]", "usual[-1] lower[0]", "lower[0] usual[1]"),
    *("case[-1] case[0] case[1]", "prefix2[0] suffix1[0]"),
)
BATCH, RATE, DROPPED = 512, 0.3, 0.15  # words a step; the first step's size; the share of features left out of a step


class _Scorer(NamedTuple):
    scores: np.ndarray
    moves: np.ndarray

    def offer(scorer, row: Any, state: Any, tags: Any, weights: Any) -> Any:
        for k in range(scorer.moves.shape[1]):
            tags[k], weights[k] = k, scorer.scores[row, k] + scorer.moves[state[1], k]
        return scorer.moves.shape[1]


class _Emitter:
    """For the engine, to which a word's observation is its row. The E-step leaves each tag's probability."""

    def __init__(self, scores: np.ndarray, offsets: np.ndarray) -> None:
        self.scores, self.shares = scores, np.zeros_like(scores)
        self.rows = Rows(np.arange(len(scores), dtype=np.float64)[:, None], offsets.astype(np.int64))

    def log_evidence(self, tiles: np.ndarray, out: np.ndarray, work: Workspace) -> None:
        """Padding, which has no weight, borrows the first row."""
        out.mT[:] = self.scores.take(np.fmax(tiles[:, 0], 0).astype(int), 0)[..., : out.shape[1]]

    def scaled_evidence(self, tiles: np.ndarray, out: np.ndarray, shifts: np.ndarray, work: Workspace) -> None:
        self.log_evidence(tiles, out, work)
        rescale(out, shifts, True)

    def tiled_statistics(self, tiles: np.ndarray, posterior: np.ndarray, work: Workspace) -> Statistics:
        is_own = posterior.sum(1) > 0.5  # the rows of other blocks have no weight here
        self.shares[tiles[:, 0][is_own].astype(int), : posterior.shape[1]] = posterior.mT[is_own]
        return ()


@kernel
def _drop(slots: np.ndarray, key: int, share: float) -> None:
    for i in range(len(slots)):
        key = mixed(key, i)
        slots[i] = GAP if key >> 20 & 0xFFFF < 0x10000 * share else slots[i]


def _thinned(slots: np.ndarray, rows: np.ndarray, key: int, share: float) -> np.ndarray:
    _drop((own := slots.take(rows, 0)).ravel(), key, share)
    return own


def _usual_epochs(n_words: int, n_tags: int) -> int:
    """More on a small corpus, and fewer where the square of the number of tags makes each one slow."""
    return max(6, min(600_000 // n_words, 20)) if n_tags <= 300 else 3


def _chain(moves: np.ndarray) -> Transitions:
    """Every path takes as many moves, so a common factor changes no probability. Features see where a sentence ends."""
    weights = np.exp(moves - moves.max())
    return Transitions(weights[-1], weights[:-1])


class CrfTagger(Tagger):
    def __init__(self, features: Features, weights: Weights, moves: np.ndarray) -> None:
        """`moves[a, b]` is the weight of tag b after tag a or, in the last row, at the start."""
        super().__init__("crf", features.lexicon)
        self.features, self.weights, self.moves, self._chain = features, weights, moves, _chain(moves)
        self._pairs = Pairs(np.tile(np.arange(len(moves), dtype=np.int32), (len(moves), 1)), len(moves))
        self._width = float(np.ptp(moves[:-1], axis=0).max())  # no move makes up more, so a beam of this width is exact

    @classmethod
    def learn(
        cls,
        method: str,
        corpus: Corpus,
        *,
        templates: Sequence[str] = TEMPLATES,
        epochs: int | None = None,
        seed: Any = 0,
        progress: Progress = silent,
    ) -> Self:
        """Stochastic ascent of the conditional likelihood. Features are dropped at random, so that none is leant on."""
        lexicon, random = corpus.lexicon, generator(seed)
        text = lexicon.as_if_new(corpus)
        slots = (features := Features(lexicon, templates)).slots(text, grows=True)
        n, weights = lexicon.n_tags, Weights.zeros(slots, features.sizes, corpus.tags, lexicon.n_tags)
        squares, moves, move_squares = weights.squares(), np.zeros((n + 1, n)), np.ones((n + 1, n))
        pairs, n_sentences = corpus.before(1) * n + corpus.tags, len(corpus.offsets) - 1
        n_batches = min(max(len(slots) // BATCH, 32), n_sentences)
        epochs = _usual_epochs(len(slots), n) if epochs is None else whole_number("epochs", epochs, 1)
        for epoch in range(epochs):
            for batch, sentences in enumerate(np.array_split(random.permutation(n_sentences), n_batches)):
                (offsets, rows), left = gathered(corpus.offsets, sentences), 1 - (epoch + batch / n_batches) / epochs
                own = _thinned(slots, rows, int(random.integers(2**62)), DROPPED)
                emitter = _Emitter(weights.scores(own), offsets)
                expected = inference.expect(_chain(moves), emitter, emitter.rows)
                weights.ascend(squares, own, corpus.tags[rows], emitter.shares, RATE * left)
                slopes = np.bincount(pairs[rows], minlength=moves.size).reshape(moves.shape) - np.vstack(
                    [expected.moves, expected.firsts]
                )
                move_squares += slopes**2
                moves += RATE * left * slopes / np.sqrt(move_squares)
                progress("batches", epoch * n_batches + batch + 1, epochs * n_batches)
        return cls(features, weights.finished(1 - DROPPED), moves)

    def _scores(self, text: Text) -> np.ndarray:
        return self.weights.scores(self.features.slots(text))

    def _best(self, scores: np.ndarray, text: Text) -> np.ndarray:
        return best_tags(_Scorer(scores, self.moves), self._pairs, text.offsets, self._width)

    def best(self, text: Text) -> np.ndarray:
        return self._best(self._scores(text), text)

    def best_with_shares(self, text: Text) -> tuple[np.ndarray, np.ndarray]:
        emitter = _Emitter(self._scores(text), text.offsets)
        tags = self._best(emitter.scores, text)
        return tags, inference.smoothed(self._chain, emitter, emitter.rows)[1][np.arange(len(tags)), tags]

    def ranked(self, text: Text, k: int) -> tuple[np.ndarray, np.ndarray]:
        emitter = _Emitter(self._scores(text), text.offsets)
        log_weights, tags = zip(*ranked_paths(self._chain, emitter, emitter.rows, k, np.inf), strict=True)
        return np.array(tags), np.array(log_weights) - inference.log_likelihood(self._chain, emitter, emitter.rows)

    def lines(self) -> list[str]:
        return [f"{self.weights.sizes.sum():,} weights on the templates:", *self.features.templates]

    def content(self) -> dict[str, Any]:
        parts = {"features": features_content(self.features), "weights": weights_content(self.weights)}
        return parts | {"moves": stored(self.moves)}

    @classmethod
    def restore(cls, method: str, lexicon: Lexicon, content: Fields) -> Self:
        features, n = content.features("features", lexicon), lexicon.n_tags
        return cls(
            features, content.weights("weights", features.sizes, n), content.numbers("moves", n + 1, n).clip(-300, 300)
        )
