"""Plain text: a series of numbers, words made of letters, or lines made of words."""

import re
import unicodedata
from collections.abc import Callable, Collection, Hashable
from itertools import islice
from typing import Literal

import numpy as np

from markova.data.cells import SAMPLE_SIZE, table_from_cells
from markova.data.columns import Symbols
from markova.data.delimited import load_cells
from markova.data.spelling import NO_SYMBOL, NUMBER, are_numbers
from markova.data.table import Field, Table

Tokens = Literal["letters", "words"]


def read_plain(
    text: str, source: str, tokens: Tokens | None, symbols: Collection[Hashable] | None, decimal: str | None
) -> Table:
    text = unicodedata.normalize("NFC", text)  # so that an accent is part of its letter
    words = text.split()

    def place_of_word(index: int) -> str:
        start = next(islice(re.finditer(r"\S+", text), index, None)).start()
        line = text.count("\n", 0, start) + 1
        return f"{source}, line {line}"

    sample = words[:SAMPLE_SIZE]
    if not tokens and symbols is None and any(re.fullmatch(r"\d{17,}", word) for word in sample):
        tokens = "letters"  # rolls of a die, say: no measurement has so many digits
    if not tokens and symbols is None and any(map(NUMBER.fullmatch, sample)) and are_numbers(sample):
        database = load_cells("\n".join(words).replace('"', "'"), "\t", 1)
        note = "Read the text as one series of numbers."
        return table_from_cells(database, source, ["value"], place_of_word, [note], decimal or ".,")
    line_lengths = np.array([length for line in text.split("\n") if (length := len(line.split()))], np.int64)
    if (tokens or _choose_tokens(sample, line_lengths, symbols)) == "letters":
        return _read_letters(words, source, place_of_word)
    missing = set(NO_SYMBOL) - set(symbols or ())
    names = tuple(sorted(set(words) - missing))
    codes_of = dict.fromkeys(missing, -1) | {word: code for code, word in enumerate(names)}
    column = Symbols(np.fromiter(map(codes_of.__getitem__, words), np.int32, len(words)), names)
    lengths = line_lengths if line_lengths.max() > 1 else None
    note = f"Read words as symbols, and {'the whole text' if lengths is None else 'each line'} as a sequence."
    return Table(source, {"symbol": Field(lambda: column)}, len(words), place_of_word, (note,), lengths, tokens="words")


def _choose_tokens(sample: list[str], line_lengths: np.ndarray, symbols: Collection[Hashable] | None) -> Tokens:
    if max(map(len, sample)) == 1:
        return "words"
    if symbols is not None:
        return "letters" if all(len(str(symbol)) == 1 for symbol in symbols) else "words"
    words_recur = len(set(sample)) <= len(sample) / 2
    return "words" if words_recur or np.count_nonzero(line_lengths > 1) > 1 else "letters"


def _read_letters(words: list[str], source: str, place_of_word: Callable[[int], str]) -> Table:
    points = np.frombuffer("".join(words).encode("utf-32-le"), "<u4")
    is_used = np.bincount(points) > 0
    codes = (np.cumsum(is_used, dtype=np.int32) - 1)[points]
    column = Symbols(codes, tuple(map(chr, np.flatnonzero(is_used).tolist())))
    lengths = np.fromiter(map(len, words), np.int64, len(words))

    def place(row: int) -> str:
        word = int(np.searchsorted(np.cumsum(lengths), row, "right"))
        return f"{place_of_word(word)}, letter {row - lengths[:word].sum() + 1} of {words[word][:20]!r}"

    note = "Read letters as symbols, and each word as a sequence."
    return Table(source, {"symbol": Field(lambda: column)}, len(codes), place, (note,), lengths, tokens="letters")
