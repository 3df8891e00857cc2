"""The chance of a tag after the one or two before it, interpolated between the orders."""

from typing import Any, NamedTuple

import numpy as np

from markova.data.checks import check_distributions, finite_array
from markova.errors import InputError
from markova.tag.lexicon import Corpus, joined, parted


class Trigrams(NamedTuple):
    """Each distinct triple and its count. The number of tags stands for the edge of a sentence."""

    firsts: np.ndarray
    seconds: np.ndarray
    thirds: np.ndarray
    counts: np.ndarray


def count_trigrams(corpus: Corpus) -> Trigrams:
    lasts, before, edge = corpus.offsets[1:] - 1, corpus.before(1), corpus.lexicon.n_tags
    firsts, seconds = np.append(corpus.before(2), before[lasts]), np.append(before, corpus.tags[lasts])
    thirds = np.append(corpus.tags, np.full(len(lasts), edge))
    keys, counts = np.unique(joined(joined(firsts, seconds), thirds), return_counts=True)
    pairs, thirds = parted(keys)
    return Trigrams(*parted(pairs), thirds, counts)


class TagModel:
    """`log_chances[contexts[a, b], c]` is log P(c | a, b). A pair that was never seen has the context of b alone."""

    def __init__(self, trigrams: Trigrams, n_tags: int, order: int, weights: Any) -> None:
        (firsts, seconds, thirds, counts), n = trigrams, n_tags + 1
        bigrams = np.bincount(seconds * n + thirds, counts, n * n).reshape(n, n)
        pairs, pair_of = np.unique(firsts * n + seconds, return_inverse=True)
        unigrams, after_one, after_two = bigrams.sum(0), bigrams.sum(1), np.bincount(pair_of, counts)
        if weights is None:
            parts = np.array([unigrams[thirds], bigrams[seconds, thirds], counts])
            wholes = np.array([np.full(len(counts), unigrams.sum()), after_one[seconds], after_two[pair_of]])
            weights = _learned(((parts - 1) / np.maximum(wholes - 1, 1))[:order], counts)
        self.weights = weights = _checked(weights, order)
        lower = weights[0] * unigrams / unigrams.sum() + weights[1] * bigrams / np.maximum(after_one, 1)[:, None]
        chances, self.contexts = lower / weights[:2].sum(), np.tile(np.arange(n, dtype=np.int32), (n, 1))
        if order == 3:
            self.contexts.ravel()[pairs], higher = n + np.arange(len(pairs)), lower[pairs % n]
            higher[pair_of, thirds] += weights[2] * counts / after_two[pair_of]
            chances = np.vstack([chances, higher])
        self.log_chances = np.log(np.maximum(chances, 1e-300))


def _learned(chances: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Deleted interpolation: EM finds the mixture that best predicts each triple from all the others."""
    weights = np.full(len(chances), 1 / len(chances))
    for _ in range(30):
        votes = weights * (chances @ (counts / np.maximum(weights @ chances, 1e-300))) + 1
        weights = votes / votes.sum()
    return weights


def _checked(weights: Any, order: int) -> np.ndarray:
    array = finite_array("weights", weights, [1], f"{order} of them, the unigram's first")
    check_distributions("weights", array)
    if len(array) != order or not array[0] > 0:
        raise InputError(
            f"weights: got {array.tolist()}; give {order}, of which the first, the unigram's, is above zero"
        )
    return array
