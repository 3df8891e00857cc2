"""The weight of a word given its tag and the tag before.

P(tag | word) is the word's own counts, with one more from what its spelling suggests, and Bayes' rule turns that into
P(word | tag). An unknown word counts as seen once. The tag before then acts twice: on the word's case, since a capital
says little at the start of a sentence, and on the word itself (Halácsy, Kornai and Oravecz 2007).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from markova.engine.compiling import kernel
from markova.engine.graphs.graph import INDEX, offsets_of, owners
from markova.tag.guesser import guesses
from markova.tag.lexicon import CASE, Corpus, Lexicon, Text, joined, parted
from markova.tag.spelling import CASES
from markova.tag.weights import Weights

MOST_CONTEXT_CELLS = 30_000_000
_CELLS_AT_ONCE = 1 << 20
LEAST_SHARE = 0.01  # of the likeliest tag's, below which a tag that the word never had is ruled out
NOVELTY = 5.0  # the count that is kept back for each distinct word seen after a pair of tags
CASE_PRIOR = 5.0  # words, of the tag's usual cases, that are added after each tag


class Contexts(NamedTuple):
    """How often each of the lexicon's uses came after each tag, or after the number of tags at a sentence's start."""

    uses: np.ndarray
    befores: np.ndarray
    counts: np.ndarray


class Candidates(NamedTuple):
    """Word w may have the tags from `bounds[w]` to `bounds[w + 1]`."""

    bounds: np.ndarray
    tags: np.ndarray
    weights: np.ndarray
    rows: np.ndarray  # `Emissions.after[row, tag before]` is added to the weight


def count_contexts(corpus: Corpus) -> Contexts:
    keys, counts = np.unique(joined(corpus.entries(), corpus.before(1)), return_counts=True)
    return Contexts(*parted(keys), counts)


def has_room_for_contexts(lexicon: Lexicon) -> bool:
    return (len(lexicon.uses.counts) + len(CASES) * lexicon.n_tags) * (lexicon.n_tags + 1) <= MOST_CONTEXT_CELLS


@kernel
def _list_likely(
    counts: np.ndarray,
    attributes: np.ndarray,
    which: np.ndarray,
    tag_counts: np.ndarray,
    case_rows: np.ndarray,
    out: Any,
) -> None:
    """Word `which[i]` has `counts[i]` of each tag, and was seen with those of 1 or more. Other words are skipped."""
    bounds, tags, weights, rows = out
    n = 0
    for i in range(len(which)):
        bounds[which[i]], best = n, 0.0
        for tag in range(len(tag_counts)):
            best = counts[i, tag] if counts[i, tag] > best else best
        for tag in range(len(tag_counts)):
            if counts[i, tag] >= LEAST_SHARE * best or counts[i, tag] >= 1.0:
                tags[n], weights[n] = tag, math.log(counts[i, tag] / tag_counts[tag])
                rows[n], n = case_rows[attributes[which[i], CASE], tag], n + 1
        bounds[which[i] + 1] = n


class Emissions:
    def __init__(self, lexicon: Lexicon, guesser: Weights, contexts: Contexts | None) -> None:
        self._guesser, self.has_contexts, n = guesser, contexts is not None, lexicon.n_tags
        (words, tags, counts), unknown = lexicon.uses, lexicon.as_if_unknown()
        self._case_rows = (lexicon.values(CASE)[:, None] % len(CASES) * n + np.arange(n)) * self.has_contexts
        self._tag_counts, size, parts = np.bincount(tags, counts, n), max(_CELLS_AT_ONCE // n, 1), []
        for first in range(0, len(unknown), size):
            own, span = unknown[first : first + size], slice(*np.searchsorted(words, [first, first + size]))
            shares = guesses(guesser, own)
            shares[words[span] - first, tags[span]] += counts[span]
            bounds, *columns = self._candidates(shares, own, np.arange(len(own)))
            parts.append([np.diff(bounds), *(column[: bounds[-1]].copy() for column in columns)])
        sizes, kept_tags, weights, rows = map(np.concatenate, zip(*parts, strict=True))
        weights -= np.log1p(1 / np.bincount(words, counts)).repeat(sizes)  # the guess was not a use of its own
        self.known = Candidates(offsets_of(sizes), kept_tags, weights, rows)
        self.after = np.zeros((1, n + 1), np.float32)
        if contexts is not None:
            places = np.searchsorted(joined(owners(self.known.bounds), kept_tags), joined(words, tags))
            self.after = _after(lexicon, contexts, rows[places], weights[places])
            rows[places] = len(CASES) * n + np.arange(len(places))

    def of_unknown(self, text: Text) -> Candidates:
        """By row. The bounds of a known word mean nothing."""
        shares = guesses(self._guesser, text.attributes.take(text.unknown, 0))
        return self._candidates(shares, text.attributes, text.unknown)

    def _candidates(self, counts: np.ndarray, attributes: np.ndarray, which: np.ndarray) -> Candidates:
        """The columns run on past the last bound."""
        bounds, room = np.empty(len(attributes) + 1, INDEX), counts.size
        out = Candidates(bounds, np.empty(room, INDEX), np.empty(room), np.empty(room, INDEX))
        _list_likely(counts, attributes, which, self._tag_counts, self._case_rows, out)
        return out


def _after(lexicon: Lexicon, contexts: Contexts, rows: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
    """log P(word | tag, tag before) - log P(word | tag): first for any word of each case and tag, then for each use.

    The share that is left for words never seen after a pair of tags grows with the number that were (Witten-Bell).
    """
    n, (uses, befores, counts) = lexicon.n_tags, contexts
    by_case = np.bincount(rows[uses] * (n + 1) + befores, counts, len(CASES) * n * (n + 1)).reshape(-1, n, n + 1)
    totals, tags = by_case.sum(0), lexicon.uses.tags[uses]
    usual = (by_case.sum(2, keepdims=True) + 0.5) / (totals.sum(1, keepdims=True) + 0.5 * len(CASES))
    spare = NOVELTY * np.maximum(np.bincount(tags * (n + 1) + befores, minlength=n * (n + 1)).reshape(n, n + 1), 1)
    shared = ((by_case / usual + CASE_PRIOR) / (totals + CASE_PRIOR) * spare / (totals + spare)).reshape(-1, n + 1)
    table = np.vstack([shared, shared[rows]], dtype=np.float32)
    table[len(shared) + uses, befores] += counts / (totals + spare)[tags, befores] / np.exp(log_weights[uses])
    return np.log(table, out=table)
