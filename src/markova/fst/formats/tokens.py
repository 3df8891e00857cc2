"""Cutting text into tokens, each of which is numbered, so that Python looks at a repeated one only once."""

from typing import NamedTuple

import numpy as np

from markova.data.checks import brief
from markova.engine.compiling import inline, kernel, plain_int
from markova.engine.graphs.graph import INDEX, offsets_of, with_room
from markova.errors import InputError

MOST_BYTES = 1_000_000_000
OPEN, CLOSE, BANG, END = -1, -2, -3, -4  # the codes that are no word. END ends the text, or else each line.
MACHINE, STRINGS, FIELDS = range(3)  # a machine of Carmel's; its lines of symbols; lines cut at white space
_LEFT, _RIGHT, _MARK, _QUOTE, _STAR, _ESCAPE, _PERCENT, _NEWLINE, _SPACE, _TAB, _RETURN, _A, _Z = b'()!"*\\%\n \t\rAZ'


class Tokens(NamedTuple):
    codes: np.ndarray
    places: np.ndarray  # of each token in the bytes
    words: list[str]  # by code
    data: bytes
    source: str

    def error(self, token: int, problem: str) -> InputError:
        before = self.data[: self.places[token]]
        line, column = before.count(b"\n") + 1, len(before.rpartition(b"\n")[2].decode(errors="replace")) + 1
        return InputError(f"{self.source}, line {line}, column {column}: {problem}")

    def distinct(self, tokens: np.ndarray) -> tuple[list[str], np.ndarray]:
        """The words of these tokens, each once, and for each token its word's place among them."""
        found, places = first_appearances(self.codes[tokens], len(self.words))
        return list(map(self.words.__getitem__, found.tolist())), places[self.codes[tokens]]

    def unexpected(self, token: int, advice: str) -> InputError:
        code = int(self.codes[token])
        marks = {OPEN: "found (", CLOSE: "found )", BANG: "found !", END: "the file ends"}
        return self.error(token, f"{marks.get(code) or 'found ' + brief(self.words[code])}{advice}")

    def lines(self) -> tuple[np.ndarray, np.ndarray]:
        """Each line's range among the tokens that are words, and which tokens those are."""
        is_word = self.codes >= 0
        return np.append(INDEX(0), offsets_of(is_word)[:-1][~is_word]), np.flatnonzero(is_word)


class _Words(NamedTuple):
    letters: np.ndarray  # each word, and a zero byte after it
    bounds: np.ndarray
    slots: np.ndarray  # a hash table of word numbers, counted from 1


@inline
def _is_space(byte: int) -> bool:
    return byte == _SPACE or _TAB <= byte <= _RETURN


@inline
def _end_of_word(text: np.ndarray, first: int, dialect: int) -> int:
    """Past the word's last byte, or -1 if a machine's quote or star is not closed."""
    opener, at = text[first], first + 1
    if dialect != FIELDS and opener in (_QUOTE, _STAR):
        while at < len(text) and text[at] != opener and (dialect == MACHINE or text[at] != _NEWLINE):
            at += 1 + (opener == _QUOTE and text[at] == _ESCAPE and at + 1 < len(text) and text[at + 1] != _NEWLINE)
        if at < len(text) and text[at] == opener:
            return at + 1
        return -1 if dialect == MACHINE else at
    while at < len(text) and not _is_space(text[at]) and (dialect == FIELDS or _RIGHT != text[at] != _MARK):
        at += 1
    return at


@inline
def _number_of(word: np.ndarray, lowered: bool, words: _Words, n_words: int) -> int:
    """Write the word after the last one, where it stays if it is new."""
    first, size, code, mask = words.bounds[n_words], len(word), 0, len(words.slots) - 1
    for i in range(size):
        words.letters[first + i] = word[i] + 32 * (lowered and _A <= word[i] <= _Z)
        code = (code + words.letters[first + i]) * 0x2545F4914F6CDD1D
    words.letters[first + size], slot = 0, (code >> 32) & mask
    while words.slots[slot] != 0:
        other, i = words.bounds[words.slots[slot] - 1], 0
        while i <= size and words.letters[other + i] == words.letters[first + i]:
            i += 1
        if i > size:
            return words.slots[slot] - 1
        slot = (slot + 1) & mask
    words.slots[slot], words.bounds[n_words + 1] = n_words + 1, first + size + 1
    return n_words


@kernel
def _cut(text: np.ndarray, dialect: int, codes: np.ndarray, places: np.ndarray, words: _Words) -> tuple[int, int]:
    """How many tokens and words there are. Words is -1 for want of room, and -2 if the last token is not closed."""
    at = n = n_words = depth = plain_int(0)
    while at < len(text):
        byte, last, places[n] = text[at], codes[n - 1] if n else END, at
        if _is_space(byte):
            codes[n], n, at = END, n + (byte == _NEWLINE and dialect != MACHINE), at + 1
        elif dialect == MACHINE and byte == _PERCENT and (depth == 0 or last == CLOSE or (depth, last) == (1, OPEN)):
            while at < len(text) and text[at] != _NEWLINE:
                at += 1
        elif dialect == MACHINE and byte in (_LEFT, _RIGHT, _MARK):
            codes[n], n, at = OPEN if byte == _LEFT else CLOSE if byte == _RIGHT else BANG, n + 1, at + 1
            depth += 1 if byte == _LEFT else -1 if byte == _RIGHT else 0
        else:
            end = _end_of_word(text, at, dialect)
            if end < 0 or n_words + 1 == len(words.bounds):
                return n, -2 if end < 0 else -1
            word = _number_of(text[at:end], byte == _STAR and dialect != FIELDS, words, n_words)
            n_words = max(n_words, word + 1)
            codes[n], n, at = word, n + 1, end
    codes[n], places[n] = END, len(text)
    return n + (dialect == MACHINE or (len(text) > 0 and text[-1] != _NEWLINE)), n_words


def cut(data: bytes, source: str, dialect: int) -> Tokens:
    """Bytes that are not UTF-8 become surrogates, which `surrogateescape` writes back as they were."""
    if len(data) > MOST_BYTES:
        raise InputError(f"{source}: has {len(data):,} bytes; the limit is {MOST_BYTES:,}")
    if b"\0" in data:
        raise InputError(f"{source}: is not UTF-8 text; if it is a binary file of OpenFst's, convert it with fstprint")
    text, (codes, places) = np.frombuffer(data, np.uint8), np.empty((2, len(data) + 1), INDEX)

    def attempt(room: int) -> Tokens | None:
        slots = np.zeros(2 << room.bit_length(), INDEX)
        words = _Words(np.empty(2 * len(data) + 2, np.uint8), np.zeros(room + 1, INDEX), slots)
        n, n_words = _cut(text, dialect, codes, places, words)
        if n_words == -2:
            raise Tokens(codes, places, [], data, source).error(n, f"this {chr(data[places[n]])} is never closed")
        if n_words == -1:
            return None
        spelled = words.letters[: words.bounds[n_words]].tobytes().decode(errors="surrogateescape")
        return Tokens(codes[:n], places[:n], spelled.split("\0")[:-1], data, source)

    tokens = with_room(attempt, len(data) // 16 + 64, len(data) + 1)
    assert tokens is not None  # a word takes a byte at least
    return tokens


def first_appearances(codes: np.ndarray, n_codes: int) -> tuple[np.ndarray, np.ndarray]:
    """The codes that appear, in that order, and for each code its place among them."""
    firsts = np.full(n_codes, len(codes))
    firsts[codes[::-1]] = np.arange(len(codes) - 1, -1, -1)
    found, places = codes[np.sort(firsts[firsts < len(codes)])], np.full(n_codes, -1, INDEX)
    places[found] = np.arange(len(found))
    return found, places
