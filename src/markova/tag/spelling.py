"""What a word's letters say about it, in any script: its lower case, its shape and its affixes."""

import unicodedata
from collections.abc import Sequence

import numpy as np

from markova.data.checks import brief
from markova.engine.compiling import inline, plain_int
from markova.errors import InputError
from markova.tag.normalization import compute_composition_flags
from markova.tag.numbering import NO_KEY, mixed

LONGEST_SUFFIX, LONGEST_PREFIX = 5, 4
SPELLING = (
    "lower",
    "shape",
    "case",
    *(f"suffix{n + 1}" for n in range(LONGEST_SUFFIX)),
    *(f"prefix{n + 1}" for n in range(LONGEST_PREFIX)),
)
CASES = "lower case", "capitalised", "capitals", "with digits", "other"
_KINDS = {"Lu": "X", "Lt": "X", "Ll": "x", "Nd": "d", "Lo": "a", "Lm": "a", "Mn": "a", "Mc": "a", "So": "s"}
_CAPITAL, _SMALL, _DIGIT, _CASELESS = b"Xxda"
LETTERS = np.zeros((0x110000, 3), np.int32)  # each code point's lower case, kind and composition flags, once met


def _kind(letter: str) -> str:
    return _KINDS.get(unicodedata.category(letter), letter)


def _lower(letter: str) -> str:
    return letter.lower()[0]


def points_of(sentences: Sequence[Sequence[str]], n_words: int) -> np.ndarray:
    """The code points of sentences that are not empty, with a zero after each word."""
    try:
        if (text := "\0".join(map("\0".join, sentences)) + "\0").count("\0") == n_words:
            return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.int32)
    except TypeError:
        pass
    stray = next(word for words in sentences for word in words if not isinstance(word, str) or "\0" in word)
    raise InputError(f"words: got {brief(stray)}; give each word as text, without null characters")


def meet(points: np.ndarray) -> None:
    """Fill in LETTERS for these."""
    for point in np.unique(points[LETTERS[points, 1] == 0]).tolist():
        LETTERS[point, 2] = compute_composition_flags(chr(point))  # before the kind, which other threads test
        LETTERS[point, :2] = ord(_lower(chr(point))), ord(_kind(chr(point))) or 1


@inline
def describe(points: np.ndarray, first: int, last: int, letters: np.ndarray, keys: np.ndarray) -> bool:
    """Write a word's key for each of SPELLING, or return False at a letter that is not filled in.

    Equal texts have equal keys, and that of a case is its place in CASES.
    """
    whole = shape = suffix = plain_int(1)
    before = n_capitals = n_small = n_digits = plain_int(0)
    for i in range(3, len(keys)):
        keys[i] = NO_KEY
    for i in range(last - first):
        lower, kind = plain_int(letters[points[first + i], 0]), plain_int(letters[points[first + i], 1])
        if kind == 0:
            return False
        whole, shape, before = mixed(whole, lower), shape if kind == before else mixed(shape, kind), kind
        n_capitals, n_digits = n_capitals + (kind == _CAPITAL), n_digits + (kind == _DIGIT)
        n_small += (kind == _SMALL) | (kind == _CASELESS)
        if i < LONGEST_SUFFIX:
            keys[3 + i] = suffix = mixed(suffix, plain_int(letters[points[last - 1 - i], 0]))
        if i < LONGEST_PREFIX:
            keys[3 + LONGEST_SUFFIX + i] = whole
    case = 0 if n_small else 4
    if n_digits:
        case = 3
    elif n_capitals and letters[points[first], 1] == _CAPITAL:
        case = 1 if n_small or n_capitals == 1 else 2
    keys[0], keys[1], keys[2] = whole, shape, case
    return True


def spelled(attribute: str, word: str) -> str:
    """For people: the text that one of the word's keys stands for, other than its case."""
    lower, kinds = "".join(map(_lower, word)), list(map(_kind, word))
    if attribute == "shape":
        return "".join(kind for kind, before in zip(kinds, ["", *kinds], strict=False) if kind != before)
    if attribute == "lower":
        return lower
    return lower[: int(attribute[-1])] if attribute.startswith("prefix") else lower[-int(attribute[-1]) :]
