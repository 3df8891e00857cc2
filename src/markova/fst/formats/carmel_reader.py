"""Reading Carmel's machines and lines of symbols. docs/automata-files.md gives the grammar."""

import re

import numpy as np

from markova.data.checks import brief
from markova.engine.compiling import inline, kernel
from markova.engine.graphs.graph import INDEX
from markova.errors import InputError
from markova.fst.formats.tokens import BANG, CLOSE, END, MACHINE, OPEN, STRINGS, Tokens, cut, first_appearances
from markova.fst.formats.weights import WEIGHT, log_weights
from markova.fst.machine import FREE, LOCKED, Fst, assembled
from markova.fst.symbols import SymbolTable

EPSILON = "*e*"
MOST_INDEX = 50_000_000  # of a state, where names are indices
_SOURCE, _TARGET, _FIRST, _FIELDS, _MARK = range(5)  # a row's columns; all but _FIELDS are places among the tokens
_EXPECTED = "", "a state", "(", ")"


class MissingFinal(InputError):
    def __init__(self, state: str, error: InputError) -> None:
        super().__init__(*error.args)
        self.state = state


@inline
def _label(codes: np.ndarray, at: int, row: np.ndarray) -> int:
    row[_FIRST], row[_MARK] = at, -1
    while codes[at] >= 0 and at < row[_FIRST] + 3:
        at += 1
    row[_FIELDS] = at - row[_FIRST]
    if codes[at] == BANG:
        row[_MARK], at = at, at + 1 + (codes[at + 1] >= 0)
    return at


@kernel
def _parse(codes: np.ndarray, rows: np.ndarray) -> tuple[int, int]:
    """A row for each arc, and one without fields for each block. Returns (rows, 0) or (token, what was expected)."""
    at, n = 1, 0
    while codes[at] != END:
        if codes[at] != OPEN or codes[at + 1] < 0:
            return (at, 2) if codes[at] != OPEN else (at + 1, 1)
        source, is_bare, at = at + 1, codes[at + 2] >= 0, at + 2
        rows[n, _SOURCE], rows[n, _TARGET], rows[n, _FIELDS], n = source, source, -1, n + 1
        while is_bare or codes[at] == OPEN:
            target = at + (not is_bare)
            if codes[target] < 0:
                return target, 1
            is_listed, at = codes[target + 1] == OPEN, target + 1
            while True:
                rows[n, _SOURCE], rows[n, _TARGET] = source, target
                at, n = _label(codes, at + is_listed, rows[n]), n + 1
                if codes[at] != CLOSE:
                    return at, 3
                at += is_listed
                if not is_listed or codes[at] != OPEN:
                    break
            if is_bare or codes[at] != CLOSE:
                break
            at += 1
        if codes[at] != CLOSE:
            return at, 3
        at += 1
    return n, 0


def parse_carmel(
    data: bytes, source: str, *, keep_quotes: bool = False, lenient: bool = False, indices: bool = False
) -> Fst:
    """As in Carmel, `keep_quotes` makes them part of a symbol, and `lenient` takes a weight below the doubles as 0.

    With `indices`, states are numbers and the start is 0, provided that the final state is a number.
    """
    tokens = cut(data, source, MACHINE)
    codes, words = tokens.codes, tokens.words
    if codes[0] < 0:
        raise tokens.unexpected(0, "; a machine begins with the name of its final state")
    rows = np.empty((2 * np.count_nonzero(codes == OPEN) + 1, 5), INDEX)
    n, expected = _parse(codes, rows)
    if expected:
        raise tokens.unexpected(n, f" where {_EXPECTED[expected]} should be")
    states, numbers = first_appearances(codes[rows[:n, :2].ravel()], len(words))
    if numbers[codes[0]] < 0:
        raise MissingFinal(words[codes[0]], tokens.error(0, f"the final state {brief(words[codes[0]])} is in no arc"))
    names: tuple[str, ...] | None = tuple(map(words.__getitem__, states.tolist()))
    if indices and words[codes[0]].isdecimal():
        names, numbers[states] = None, _integers(tokens, states, MOST_INDEX, "the index of a state")
    stops = np.full(numbers.max() + 1, -np.inf)
    stops[numbers[codes[0]]] = 0.0
    sources, targets, firsts, sizes, marks = rows[:n][rows[:n, _FIELDS] >= 0].T
    weights, sizes = _weights(tokens, firsts, sizes, lenient)
    tapes = (np.where(sizes > 0, codes[firsts + shift], -1) for shift in (0, sizes - 1))
    (inputs, reads), (outputs, writes) = (_labels(tokens, tape, keep_quotes) for tape in tapes)
    ties, is_tied = np.where(marks < 0, FREE, LOCKED), (marks >= 0) & (codes[marks + 1] >= 0)
    ties[is_tied] = _integers(tokens, codes[marks[is_tied] + 1], 2**31, "the number of a group after !")
    fields = {"input_symbols": reads, "output_symbols": writes, "names": names}
    sources, targets = numbers[codes[sources]], numbers[codes[targets]]
    return assembled(sources, targets, (inputs, outputs), weights, stops, None, ties, **fields)


def _integers(tokens: Tokens, codes: np.ndarray, bound: int, what: str) -> list[int]:
    words = [tokens.words[code] for code in codes.tolist()]
    for code, word in zip(codes.tolist(), words, strict=True):
        if not word.isdecimal() or len(word) > 20 or int(word) >= bound:
            raise tokens.unexpected(int((tokens.codes == code).argmax()), f"; give {what}, below {bound:,}")
    return list(map(int, words))


def _weights(tokens: Tokens, firsts: np.ndarray, sizes: np.ndarray, lenient: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each arc's weight, and how many of its fields are symbols. The last field is the weight if it reads as one."""
    lasts, n_words = np.where(sizes > 0, tokens.codes[firsts + sizes - 1], -1), len(tokens.words)
    candidates = first_appearances(lasts[lasts >= 0], n_words)[0].tolist()
    numeric = [code for code in candidates if WEIGHT.fullmatch(tokens.words[code])]
    is_weight, logs = np.zeros(n_words + 1, bool), np.zeros(n_words + 1)
    is_weight[numeric], logs[numeric] = True, log_weights([tokens.words[code] for code in numeric], lenient)
    weights = np.where(np.isnan(logs) & lenient, -np.inf, logs)[lasts]
    if (is_bad := ((sizes == 3) & ~is_weight[lasts]) | ~(weights < np.inf)).any():
        token = (firsts + sizes - 1)[is_bad.argmax()]
        raise tokens.unexpected(token, "; give a weight from 0 up, such as 0.25, e^-3 or -2log")
    return weights, sizes - is_weight[lasts]


def unquoted(word: str) -> str:
    if len(word) < 2 or not word[0] == word[-1] == '"':
        return word
    return re.sub(r'\\(["\\])', r"\1", word[1:-1]) if "\\" in word else word[1:-1]


def _labels(tokens: Tokens, codes: np.ndarray, keep_quotes: bool) -> tuple[np.ndarray, SymbolTable]:
    """-1 is epsilon."""
    words = tokens.words
    found, places = first_appearances(codes[codes >= 0], len(words) + 1)
    spellings = [words[code] for code in found.tolist()]
    names = [None if word == EPSILON else word if keep_quotes else unquoted(word) for word in spellings]
    if len(set(names)) < len(names):
        last = dict(zip(names, spellings, strict=True))
        word, twin = next((word, last[name]) for name, word in zip(names, spellings, strict=True) if last[name] != word)
        problem = (
            f"{word} and {twin} differ only in their quotes; spell them alike, or keep them apart with keep_quotes"
        )
        raise tokens.error(int((tokens.codes == words.index(twin)).argmax()), problem)
    table = SymbolTable(names, dict(zip(names, spellings, strict=True)))
    return np.append(table.encode(names), INDEX(0))[places[codes]], table


def parse_strings(data: bytes, source: str) -> list[tuple[str | None, ...]]:
    """The symbols of each line, with their quotes."""
    tokens = cut(data, source, STRINGS)
    offsets, words = tokens.lines()
    names = np.array([None if word == EPSILON else word for word in tokens.words], object)
    symbols, bounds = tuple(names[tokens.codes[words]].tolist()), offsets.tolist()
    return list(map(symbols.__getitem__, map(slice, bounds, bounds[1:])))
