"""What every tagger offers."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from markova.data.checks import brief, log_ratio, whole_number
from markova.data.files import PathLike
from markova.engine.graphs.graph import offsets_of
from markova.engine.threads import run_in_order
from markova.errors import InputError
from markova.pickling import Picklable
from markova.tag.lexicon import Lexicon, Text

BATCH_WORDS = 6400  # few enough for the cache, and for one batch's Python to overlap another's kernels
Words = Sequence[str]


class Tagging(NamedTuple):
    tags: list[str]
    probability: float
    """Of these tags, given the words."""


class Tagger(Picklable, ABC):
    """Made by `markova.tag.train` or `markova.load`. A sentence is a list of words."""

    _pickle_kind = "tagger"

    method: str
    column: str | None = None
    """The column of a corpus that it was trained on, if it was trained on a file."""

    def __init__(self, method: str, lexicon: Lexicon) -> None:
        self.method, self.lexicon, self._names = method, lexicon, np.array(lexicon.tags, object)

    @property
    def tags(self) -> Sequence[str]:
        return self.lexicon.tags

    def knows(self, word: str) -> bool:
        """Whether the word was in the training corpus, in this spelling or a canonically equivalent one."""
        return self.lexicon.contains_word(word)

    def tag(self, words: Words) -> list[str]:
        return self._tags_of(self.lexicon.text_of([words])) if len(_sentence(words)) else []

    def tag_many(self, sentences: Iterable[Words]) -> list[list[str]]:
        """On all cores, and several times as fast as a sentence at a time."""
        return self._by_sentence(sentences, self._tags_of)

    def confidence(self, words: Words) -> list[tuple[str, float]]:
        """Each word's tag, with its probability given the whole sentence."""
        return self._confidence_of(self.lexicon.text_of([words])) if len(_sentence(words)) else []

    def confidence_many(self, sentences: Iterable[Words]) -> list[list[tuple[str, float]]]:
        return self._by_sentence(sentences, self._confidence_of)

    def best_taggings(self, words: Words, k: int) -> list[Tagging]:
        """The k likeliest taggings, best first, or all that are left if there are fewer."""
        k = whole_number("k", k, 1)
        if not len(_sentence(words)):
            return [Tagging([], 1.0)]
        tags, log_shares = self.ranked(self.lexicon.text_of([words]), k)
        return list(map(Tagging, self._names[tags].tolist(), np.exp(np.minimum(log_shares, 0.0)).tolist()))

    def with_beam(self, beam: float | None) -> Self:
        """The same model, searched with another beam, or with none."""
        raise InputError(f"beam: the method {self.method} needs none")

    def save(self, path: PathLike) -> None:
        """Write the tagger as JSON, whole or not at all."""
        from markova.tag.storage import save

        save(self, path)

    def _serialize(self) -> dict[str, Any]:
        from markova.tag.storage import serialize_tagger

        return serialize_tagger(self)

    @classmethod
    def _deserialize(cls, content: dict[str, Any]) -> Tagger:
        from markova.tag.storage import restore

        return restore(content)

    def _tags_of(self, text: Text) -> list[str]:
        return self._names.take(self.best(text)).tolist()

    def _confidence_of(self, text: Text) -> list[tuple[str, float]]:
        tags, shares = self.best_with_shares(text)
        return list(zip(self._names[tags].tolist(), np.minimum(shares, 1.0).tolist(), strict=True))

    def _by_sentence(self, sentences: Iterable[Words], answer: Callable[[Text], list[Any]]) -> list[list[Any]]:
        listed, results = _checked(sentences), list[list[Any]]()
        offsets = offsets_of(list(map(len, listed)))
        cuts = sorted({0, *offsets.searchsorted(np.arange(0, offsets[-1], BATCH_WORDS)).tolist(), len(listed)})

        def work(span: tuple[int, int]) -> list[list[Any]]:
            bounds = (offsets[span[0] : span[1] + 1] - offsets[span[0]]).tolist()
            answers = answer(self.lexicon.text_of(list(filter(len, listed[span[0] : span[1]])))) if bounds[-1] else []
            return list(map(answers.__getitem__, map(slice, bounds, bounds[1:])))

        run_in_order(work, list(pairwise(cuts)), results.extend)
        return results

    def __repr__(self) -> str:
        return f"Tagger({self.method}, {len(self.tags):,} tags, {len(self.lexicon.words):,} words)"

    # What each method supplies.

    @abstractmethod
    def best(self, text: Text) -> np.ndarray:
        """Each word's tag."""

    def best_with_shares(self, text: Text) -> tuple[np.ndarray, np.ndarray]:
        raise self._has_no_probabilities()

    def ranked(self, text: Text, k: int) -> tuple[np.ndarray, np.ndarray]:
        """For one sentence: (taggings, words) tags, and the logarithm of each tagging's probability."""
        raise self._has_no_probabilities()

    def lines(self) -> Iterable[str]:
        """The model for people to read."""
        return []

    @abstractmethod
    def content(self) -> dict[str, Any]: ...

    @classmethod
    @abstractmethod
    def restore(cls, method: str, lexicon: Lexicon, content: Any) -> Self: ...

    def _has_no_probabilities(self) -> InputError:
        return InputError(f"the method {self.method} gives no probabilities; bigram, trigram and crf do")


class BeamTagger(Tagger):
    def __init__(self, method: str, lexicon: Lexicon, beam: float | None) -> None:
        super().__init__(method, lexicon)
        self._width = math.inf if beam is None else log_ratio("beam", beam)
        self.beam = beam if beam is None or type(beam) is int else float(beam)  # NumPy's scalars cannot be saved

    def with_beam(self, beam: float | None) -> Self:
        BeamTagger.__init__(other := copy.copy(self), self.method, self.lexicon, beam)
        return other


def _sentence(words: Any) -> Words:
    if isinstance(words, (str, bytes)) or not hasattr(words, "__len__"):
        raise InputError(f"words: got {brief(words)}; give each sentence as a list of words, as from text.split()")
    return words


def _checked(sentences: Any) -> list[Words]:
    is_iterable = hasattr(sentences, "__iter__") and not isinstance(sentences, str)
    return list(map(_sentence, sentences if is_iterable else [sentences]))
