"""Unicode normalization of words, so that canonically equivalent spellings get the same tags.

A lexicon holds words in NFC, so only unknown words need a check. `unicodedata.is_normalized` takes longer than
tagging in scripts such as Tamil and Devanagari, so the kernels run the quick check of Unicode's annex 15 themselves.
"""

from collections.abc import Sequence
from functools import cache, partial
from typing import Literal
from unicodedata import combining, decomposition, is_normalized, normalize

import numpy as np

from markova.engine.compiling import inline

COMBINING_CLASS, COMPOSES_FORWARD, COMPOSES_BACKWARD, NEVER_IN_NFC = 0xFF, 0x100, 0x200, 0x400  # bit masks
compose_text = partial(normalize, "NFC")


@cache
def _collect_composing_characters() -> tuple[frozenset[str], frozenset[str]]:
    """Return the first and the second characters of the pairs that NFC composes. Those are in planes 0 and 1."""
    firsts, seconds = list(range(0x1100, 0x1113)), list(range(0x1161, 0x11C3))  # Hangul has no listed decompositions
    for character in filter(decomposition, map(chr, range(0x20000))):
        if len(pair := decomposition(character).split()) == 2 and pair[0][0] != "<" and is_normalized("NFC", character):
            firsts.append(int(pair[0], 16))
            seconds.append(int(pair[1], 16))
    return frozenset(map(chr, firsts)), frozenset(map(chr, seconds))


def compute_composition_flags(character: str) -> int:
    """Return the character's canonical combining class and flags, for `may_need_composition`."""
    if character < "\u0300":  # below the first combining mark
        return COMPOSES_FORWARD
    (firsts, seconds), decomposed = _collect_composing_characters(), normalize("NFD", character)
    return (
        combining(character)
        | COMPOSES_FORWARD * (character in firsts or decomposed != character or combining(character) > 0)
        | COMPOSES_BACKWARD * (decomposed[0] in seconds)
        | NEVER_IN_NFC * (not is_normalized("NFC", character))
    )


@inline
def may_need_composition(code_points: np.ndarray, flags: np.ndarray) -> bool:
    """Return False only if `code_points` is in NFC. `flags` has `compute_composition_flags` of each code point."""
    previous = 0
    for code_point in code_points:
        current = flags[code_point]
        if current & ~COMPOSES_FORWARD:
            may_compose = previous & COMPOSES_FORWARD and current & COMPOSES_BACKWARD
            if may_compose or current & NEVER_IN_NFC or 0 < current & COMBINING_CLASS < previous & COMBINING_CLASS:
                return True
        previous = current
    return False


class LegacyNormalizer:
    """Maps words to the spellings of a lexicon that is not in NFC, as release 0.2.0 made from such a corpus.

    The lexicon cannot be normalized instead, because its features are hashes of its spellings. If it has several
    equivalent spellings of a word, the most frequent one represents them all.
    """

    def __init__(self, words: Sequence[str], counts: np.ndarray) -> None:
        order = np.argsort(counts, kind="stable").tolist()
        self._spellings = {compose_text(words[index]): words[index] for index in order}
        composed_count, decomposed_count = (sum(map(partial(is_normalized, form), words)) for form in ("NFC", "NFD"))
        self._form: Literal["NFC", "NFD"] = "NFD" if decomposed_count > composed_count else "NFC"

    def normalize_word(self, word: str) -> str:
        return self._spellings.get(compose_text(word)) or normalize(self._form, word)
