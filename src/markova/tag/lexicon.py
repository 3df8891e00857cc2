"""The words and tags that a tagger knows, and the attributes by which it sees any word."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np

from markova.classify.content import require
from markova.classify.rows import GAP
from markova.data.checks import brief
from markova.engine.compiling import kernel, plain_int
from markova.engine.graphs.graph import INDEX, offsets_of
from markova.errors import InputError
from markova.tag.normalization import LegacyNormalizer, compose_text, may_need_composition
from markova.tag.numbering import NO_KEY, Numbering, code_of, mixed
from markova.tag.spelling import CASES, LETTERS, SPELLING, describe, meet, points_of, spelled

MOST_TAGS = 4000
TAG_BITS = 12  # that a tag takes in a key
HABITS = "usual", "tags", "kin"
"""A word's commonest tag; up to three common ones; and those of the words that differ from it only in case."""
ATTRIBUTES = "word", *SPELLING, *HABITS
WORD, LOWER, CASE, USUAL, TAGS, KIN = map(ATTRIBUTES.index, ("word", "lower", "case", *HABITS))
FOLDS = 10
NEW_LETTER, NOT_COMPOSED = -1, -2  # results of `_look_up`
COMMON = 0.05  # the least share of a word's uses that makes a tag one of its common ones


class Uses(NamedTuple):
    """How often each word had each tag, for the pairs that were seen, in rising order."""

    words: np.ndarray
    tags: np.ndarray
    counts: np.ndarray


class Text(NamedTuple):
    """Sentences end to end. Sentence n is the rows `offsets[n]` to `offsets[n + 1]`, and none is empty."""

    attributes: np.ndarray  # (words, ATTRIBUTES) codes, or GAP for what training never met
    offsets: np.ndarray
    unknown: np.ndarray  # the rows of the words that it never met


class Corpus(NamedTuple):
    lexicon: Lexicon
    words: np.ndarray
    tags: np.ndarray
    offsets: np.ndarray

    def entries(self) -> np.ndarray:
        """Each word's place among the lexicon's uses."""
        uses = self.lexicon.uses
        return np.searchsorted(joined(uses.words, uses.tags), joined(self.words, self.tags))

    def before(self, distance: int) -> np.ndarray:
        """The tag so many places before each word, or the number of tags at the start of a sentence."""
        tags = np.roll(self.tags, distance)
        for place in range(distance):
            tags[np.minimum(self.offsets[:-1] + place, self.offsets[1:] - 1)] = self.lexicon.n_tags
        return tags


def joined(numbers: np.ndarray, tags: np.ndarray) -> np.ndarray:
    """Keys that sort by number and then by tag."""
    return numbers.astype(np.int64) << TAG_BITS | tags


def parted(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return keys >> TAG_BITS, keys & (1 << TAG_BITS) - 1


def counted(words: np.ndarray, tags: np.ndarray, weights: np.ndarray | None = None) -> Uses:
    keys, pairs = np.unique(joined(words, tags), return_inverse=True)
    return Uses(*parted(keys), np.bincount(pairs, weights).astype(np.int64))


def _habits(uses: Uses, n_words: int) -> np.ndarray:
    """(words, 2) keys of each word's commonest tag, and of its common tags in their order. 0 is no tag."""
    words, tags, counts = (column[np.lexsort((-uses.counts, uses.words))] for column in uses)
    ranks = np.arange(len(words)) - np.searchsorted(words, words)
    is_common = (counts > 0) & (ranks < 3) & ((ranks == 0) | (counts >= COMMON * np.bincount(words, counts)[words]))
    packed = np.bincount(words, is_common * (tags + 1) << TAG_BITS * np.minimum(ranks, 3), n_words).astype(np.int64)
    return np.column_stack([parted(packed)[1], packed])


@kernel
def _look_up(
    points: np.ndarray,
    letters: np.ndarray,
    words: Numbering,
    known: np.ndarray,
    numbering: Numbering,
    of_lower: np.ndarray,
    grows: bool,
    checks_composition: bool,
    keys: np.ndarray,
    out: np.ndarray,
    unknown: np.ndarray,
) -> int:
    """Write each word's attributes, and list the unknown. Returns their number, or NEW_LETTER if `describe` lacks one.

    With `checks_composition` it returns NOT_COMPOSED at an unknown word that may not be in NFC.
    While none is known, it numbers the words, and `of_lower` has no habits to give them.
    """
    n_unknown, first, is_first_text = 0, plain_int(0), len(known) == 0
    for row in range(len(out)):
        last, key = first, mixed(plain_int(1), plain_int(points[first]))
        while points[last]:
            last, key = last + 1, mixed(key, plain_int(points[last + 1]))
        out[row, WORD] = code = code_of(words, plain_int(0), key, is_first_text)
        if 0 <= code < len(known):
            for place in range(known.shape[1]):
                out[row, place] = known[code, place]
        elif describe(points, first, last, letters, keys):
            if checks_composition and may_need_composition(points[first:last], letters[:, 2]):
                return NOT_COMPOSED
            unknown[n_unknown], n_unknown = row, n_unknown + 1
            for place in range(len(keys)):
                out[row, LOWER + place] = code_of(numbering, place, keys[place], grows)
            for place in range(of_lower.shape[1]):
                out[row, USUAL + place] = of_lower[out[row, LOWER], place]
        else:
            return NEW_LETTER
        first = last + 1
    return n_unknown


class Lexicon:
    variants: tuple[str, ...] = ()
    """The spellings in the training corpus that `words` holds in normalized form."""

    def __init__(
        self, words: Sequence[str], tags: Sequence[str], uses: Uses, numbering: Numbering | None = None
    ) -> None:
        """`numbering` codes all attributes but the word. Without one, it is made from these words."""
        self.words, self.tags, self.uses, self.n_tags = words, tags, uses, len(tags)
        self._words, grows = Numbering.empty(1, len(words)), numbering is None
        self.numbering = numbering or Numbering.empty(len(ATTRIBUTES) - 1, len(ATTRIBUTES) * len(words) + 3)
        self.attributes = self._of_lower = np.empty((0, 0), np.int32)
        self.attributes = self._encode_sentences([words], grows=grows, normalizes=False).attributes
        self._legacy_normalizer = None
        if not grows and any(word != compose_text(word) for word in words if not word.isascii()):
            self._legacy_normalizer = LegacyNormalizer(words, np.bincount(uses.words, uses.counts))
        require(self._words.sizes == len(words), "words", "distinct words")
        require(self.attributes[:, : CASE + 1] >= 0, "keys", "those of the words")
        self._lowers = self.attributes[:, LOWER].copy()
        self.attributes[:, USUAL:], self._of_lower = self._habit_codes(uses, grows)

    @property
    def sizes(self) -> tuple[int, ...]:
        return len(self.words), *self.numbering.sizes.tolist()

    def _habit_codes(self, uses: Uses, grows: bool) -> tuple[np.ndarray, np.ndarray]:
        """Of each word, and of an unknown word with each lower case or, last, with an unknown one."""
        lowers, n_lowers = self._lowers, self.numbering.sizes[0]
        pooled = counted(lowers[uses.words], uses.tags, uses.counts)
        unknown = np.column_stack([np.zeros((n_lowers + 1, 2), np.int64), _habits(pooled, n_lowers + 1)[:, 1]])
        known = np.column_stack([_habits(uses, len(lowers)), unknown[lowers, 2]])
        if grows:
            self.numbering = self.numbering.with_room(len(np.unique(known[:, 1:])) * 2 + self.n_tags + 3)
        return self.numbering.codes(known, len(SPELLING), grows), self.numbering.codes(unknown, len(SPELLING), grows)

    def normalize_word(self, word: str) -> str:
        """Return the spelling under which the lexicon looks up `word` and all that are canonically equivalent."""
        return self._legacy_normalizer.normalize_word(word) if self._legacy_normalizer else compose_text(word)

    def contains_word(self, word: str) -> bool:
        return word in self.known or (isinstance(word, str) and self.normalize_word(word) in self.known)

    def text_of(self, sentences: Sequence[Sequence[str]]) -> Text:
        """Of sentences that are not empty."""
        return self._encode_sentences(sentences, grows=False, normalizes=True)

    def _encode_sentences(self, sentences: Sequence[Sequence[str]], *, grows: bool, normalizes: bool) -> Text:
        """If it `grows`, each spelling that the sentences have gets a code."""
        offsets = [0, *accumulate(map(len, sentences))]
        points, keys = points_of(sentences, n := offsets[-1]), np.empty(len(SPELLING), np.int64)
        out, unknown = np.empty((n, len(ATTRIBUTES)), np.int32), np.empty(n, np.int64)
        tables = LETTERS, self._words, self.attributes, self.numbering, self._of_lower
        n_unknown = NOT_COMPOSED if normalizes and self._legacy_normalizer else NEW_LETTER
        while n_unknown < 0:
            if n_unknown == NOT_COMPOSED:
                words = list(map(self.normalize_word, chain.from_iterable(sentences)))
                points, normalizes = points_of([words], n), False
            if (n_unknown := _look_up(points, *tables, grows, normalizes, keys, out, unknown)) == NEW_LETTER:
                meet(points)
        return Text(out, np.array(offsets, INDEX), unknown[:n_unknown])

    def as_if_new(self, corpus: Corpus) -> Text:
        """The corpus, with the habits of each part's words taken from the other parts.

        A learner thus sees how far habits can be trusted in new text, and meets words that have none.
        """
        attributes, uses = self.attributes[corpus.words], self.uses
        entries = corpus.entries()
        cuts = corpus.offsets[np.linspace(0, len(corpus.offsets) - 1, FOLDS + 1).astype(int)]
        for rows in map(slice, cuts, cuts[1:]):
            others = uses._replace(counts=uses.counts - np.bincount(entries[rows], minlength=len(uses.counts)))
            attributes[rows, USUAL:] = self._habit_codes(others, True)[0][corpus.words[rows]]
        return Text(attributes, corpus.offsets, np.arange(0))

    def as_if_unknown(self) -> np.ndarray:
        """The attributes that each word would have if it alone were unknown. Its kin is its commonest other case."""
        totals, attributes = np.bincount(self.uses.words, self.uses.counts), self.attributes.copy()
        order = np.lexsort((-totals, self._lowers))
        firsts = np.searchsorted(self._lowers[order], self._lowers)
        others = np.append(order, -1)[firsts + (order[firsts] == np.arange(len(order)))]
        has_kin = (others >= 0) & (self._lowers[others] == self._lowers)
        keys = np.where(has_kin, _habits(self.uses, len(order))[others, 1], 0)
        attributes[:, WORD], attributes[~has_kin, LOWER], attributes[:, USUAL:] = GAP, GAP, self._of_lower[-1]
        attributes[:, KIN] = self.numbering.codes(keys[:, None].copy(), KIN - 1)[:, 0]
        return attributes

    @cached_property
    def known(self) -> frozenset[str]:
        return frozenset(self.words)

    @cached_property
    def _keys(self) -> list[np.ndarray]:
        return [np.arange(len(self.words)), *np.split(self.numbering.keys, np.cumsum(self.numbering.sizes)[:-1])]

    def values(self, attribute: int) -> np.ndarray:
        """By code: the place in CASES of each case, or the tag of each usual tag. The last, for GAP, is -1."""
        return np.append(self._keys[attribute] - (attribute == USUAL), NO_KEY)

    def name(self, attribute: int, code: int) -> str:
        """For people: what a code stands for."""
        if attribute >= USUAL:
            tags = parted(self._keys[attribute][code] >> TAG_BITS * np.arange(3))[1] - 1
            return "|".join(self.tags[tag] for tag in tags if 0 <= tag < self.n_tags) or "none"
        if attribute == CASE:
            return CASES[self.values(CASE)[code] % len(CASES)]
        word = self.words[int((self.attributes[:, attribute] == code).argmax())]
        return word if attribute == WORD else spelled(ATTRIBUTES[attribute], word)


class Names(Sequence):
    """What each code of a column stands for, worked out only for those that are asked for."""

    def __init__(self, size: int, name: Callable[[int, int], str], column: int) -> None:
        self._size, self._name = size, partial(name, column)

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, code: Any) -> Any:
        return self._name(range(self._size)[code])


def unzipped(given: Any) -> tuple[list[Any], list[str], list[str]]:
    """The sentences that are not empty, and all their words and tags."""
    if not (sentences := list(filter(len, listed := _listed(given)))):
        raise InputError("sentences: there are no words")
    with suppress(TypeError, ValueError):
        pairs = list(chain.from_iterable(sentences))
        words, tags = [word for word, _ in pairs], [tag for _, tag in pairs]
        if str not in set(map(type, pairs)) and all(issubclass(kind, str) for kind in set(map(type, words + tags))):
            return sentences, words, tags
    raise _first_fault(listed)


def corpus_of(given: Any) -> Corpus:
    sentences, words, tags = unzipped(given)
    composed_words, composed_tags = _compose_distinct(words), _compose_distinct(tags)
    if len(composed_tags) > MOST_TAGS:
        raise too_many_tags(list(composed_tags))
    known, tag_set = list(dict.fromkeys(composed_words.values())), sorted(set(composed_tags.values()))
    word_codes, tag_codes = _encode_texts(words, composed_words, known), _encode_texts(tags, composed_tags, tag_set)
    first_spellings = {composed: tag for tag, composed in reversed(composed_tags.items())}
    lexicon = Lexicon(known, [first_spellings[tag] for tag in tag_set], counted(word_codes, tag_codes))
    lexicon.variants = tuple(word for word, composed in composed_words.items() if word != composed)
    return Corpus(lexicon, word_codes, tag_codes, offsets_of(list(map(len, sentences))))


def _compose_distinct(texts: Iterable[str]) -> dict[str, str]:
    """Return the NFC form of each distinct text, in order of first occurrence."""
    distinct = list(map(str, dict.fromkeys(texts)))
    return dict(zip(distinct, map(compose_text, distinct), strict=True))


def _encode_texts(texts: Sequence[str], composed: dict[str, str], names: Sequence[str]) -> np.ndarray:
    """Return the index in `names` of the `composed` form of each text."""
    indices = {name: index for index, name in enumerate(names)}
    codes = {text: indices[name] for text, name in composed.items()}
    return np.fromiter(map(codes.get, texts), np.int32, len(texts))


def too_many_tags(tags: Sequence[str]) -> InputError:
    found = ", ".join(map(brief, tags[-3:]))
    return InputError(f"there are more than {MOST_TAGS:,} distinct tags, such as {found}; is this the column of tags?")


def _listed(sentences: Any) -> list[Any]:
    listed = list(sentences) if hasattr(sentences, "__iter__") and not isinstance(sentences, str) else [None]
    if not all(hasattr(sentence, "__len__") for sentence in listed):
        raise InputError(f"sentences: got {brief(sentences)}; give a list of sentences, each a list of (word, tag)")
    return listed


def _first_fault(sentences: list[Any]) -> InputError:
    for number, sentence in enumerate(sentences):
        for pair in sentence:
            if not (isinstance(pair, tuple | list) and len(pair) == 2 and all(isinstance(text, str) for text in pair)):
                return InputError(f"sentences, entry {number}: got {brief(pair)}; give (word, tag) pairs of text")
    return InputError("sentences: give lists of (word, tag) pairs of text")
