"""OpenFst's text format. Its weights are costs, the negated logarithms of ours."""

import re
from collections.abc import Hashable, Iterator, Mapping

import msgspec
import numpy as np

from markova.data.checks import brief
from markova.engine.graphs.graph import INDEX
from markova.errors import InputError
from markova.fst.formats.tokens import FIELDS, Tokens, cut
from markova.fst.formats.weights import NUMBER, PLAIN
from markova.fst.machine import Fst, assembled
from markova.fst.symbols import SymbolTable

EPSILONS = "<eps>", "<epsilon>"
Table = Mapping[str, int]
_BATCH = 2**14  # arcs spelled at a time
_COST = re.compile(rf"{NUMBER}|inf(?:inity)?", re.IGNORECASE | re.ASCII)
_NEEDS_ESCAPE = re.compile(r"\s|\0|<(?=U\+[0-9A-F]{4}>)|^<(?=eps(?:ilon)?>$)")
_ESCAPE = re.compile(r"<U\+(?!D[89A-F])([0-9A-F]{4})>")  # a surrogate is no letter


def _rows(tokens: Tokens) -> tuple[np.ndarray, np.ndarray]:
    """The first token and the number of fields of each line that has any."""
    offsets, words = tokens.lines()
    sizes = np.diff(offsets)
    return words[offsets[:-1][sizes > 0]], sizes[sizes > 0]


def parse_symbols(data: bytes, source: str) -> Table:
    tokens, table = cut(data, source, FIELDS), dict[str, int]()
    for first, size in zip(*_rows(tokens), strict=True):
        name, number = (tokens.words[code] for code in tokens.codes[[first, first + size - 1]])
        if size != 2:
            raise tokens.error(first, "give two fields: a symbol without spaces, and its number")
        if not number.isdecimal() or len(number) > 20:
            raise tokens.unexpected(first + 1, "; give the symbol's number in digits")
        if table.setdefault(name, int(number)) != int(number):
            raise tokens.error(first, f"{brief(name)} has the number {table[name]} already")
    return table


def parse_openfst(
    data: bytes, source: str, tables: tuple[Table | None, Table | None] = (None, None), acceptor: bool | None = None
) -> Fst:
    tokens = cut(data, source, FIELDS)
    firsts, sizes = _rows(tokens)
    if not len(firsts):
        raise InputError(f"{source}: is empty; give a machine")
    is_arc = sizes > 2
    acceptor = _is_acceptor(tokens, firsts, sizes, tables[1] is not None) if acceptor is None else acceptor
    n_fixed = np.where(is_arc, 3 if acceptor else 4, 1)
    if (is_bad := (sizes < n_fixed) | (sizes > n_fixed + 1)).any():
        shape = "symbol" if acceptor else "input, output"
        raise tokens.error(firsts[is_bad.argmax()], f"give source, target, {shape} and cost, or a final state and cost")
    arcs, weights = firsts[is_arc], np.zeros(len(firsts))
    weights[sizes > n_fixed] = 0.0 - _costs(tokens, (firsts + n_fixed)[sizes > n_fixed])
    ends = np.sort(np.append(firsts, arcs + 1))
    states = np.empty(len(tokens.codes), INDEX)  # by token
    names, states[ends] = tokens.distinct(ends)
    if not (is_number := np.fromiter(map(str.isdecimal, names), bool)).all():
        raise tokens.unexpected(ends[is_number[states[ends]].argmin()], "; in OpenFst's format a state is a number")
    stops = np.full(len(names), -np.inf)
    stops[states[firsts[~is_arc]]] = weights[~is_arc]
    tapes = arcs + 2, arcs + (2 if acceptor else 3)
    tables = tables[0], tables[0] if acceptor and tables[1] is None else tables[1]
    (inputs, reads), (outputs, writes) = (_labels(tokens, *pair) for pair in zip(tapes, tables, strict=True))
    fields = {"input_symbols": reads, "output_symbols": writes, "names": tuple(names)}
    return assembled(states[arcs], states[arcs + 1], (inputs, outputs), weights[is_arc], stops, None, None, **fields)


def _is_acceptor(tokens: Tokens, firsts: np.ndarray, sizes: np.ndarray, has_outputs: bool) -> bool:
    if (sizes == 3).any() or (sizes > 4).any() or has_outputs:
        return bool(np.count_nonzero(sizes == 3) > np.count_nonzero(sizes > 4))
    thirds, fourths = (tokens.distinct(firsts[sizes == 4] + field)[0] for field in (2, 3))
    if all(map(PLAIN.fullmatch, fourths)) and not all(map(str.isdecimal, thirds + fourths)):
        raise InputError(f"{tokens.source}: the fourth field may be a cost or an output; say whether it is an acceptor")
    return False


def _costs(tokens: Tokens, places: np.ndarray) -> np.ndarray:
    words, which = tokens.distinct(places)
    try:
        costs = np.array(words, float)[which]
    except ValueError:
        costs = np.array([word if _COST.fullmatch(word) else np.nan for word in words], float)[which]
    if not (is_cost := costs > -np.inf).all():
        raise tokens.unexpected(places[is_cost.argmin()], "; give a cost, or Infinity")
    return costs


def _labels(tokens: Tokens, places: np.ndarray, table: Table | None) -> tuple[np.ndarray, SymbolTable]:
    """A tape's labels are the table's names, or else its numbers. With no table, they are their own names."""
    words, which = tokens.distinct(places)
    are_numbers = all(word.isdecimal() and len(word) < 20 for word in words)
    if table is None:
        table = {word: int(word) if are_numbers else word not in EPSILONS for word in words}
    if are_numbers and not table.keys() >= set(words):
        by_number = {number: name for name, number in table.items()}
        words = [by_number.get(int(word), word) for word in words]
    for number, word in enumerate(words):
        if word not in table:
            raise tokens.error(places[(which == number).argmax()], f"{brief(word)} is not in the symbol table")
    names = [_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), word) if table[word] else None for word in words]
    symbols = SymbolTable(names)
    return symbols.encode(names)[which], symbols


def spelled(name: Hashable) -> str:
    """A field holds no white space, so that is written as <U+0020> and so on."""
    return _NEEDS_ESCAPE.sub(lambda letter: f"<U+{ord(letter[0]):04X}>", str(name))


def _spellings(table: SymbolTable) -> list[str]:
    words = [EPSILONS[0], *map(spelled, table.names[1:])]
    if "" in words or len(set(words)) < len(words):
        raise InputError("in OpenFst's format each symbol needs a text of its own, which is not empty")
    return words


def symbol_lines(table: SymbolTable) -> Iterator[str]:
    return (f"{word}\t{code}\n" for code, word in enumerate(_spellings(table)))


def openfst_lines(machine: Fst) -> Iterator[str]:
    """The first line's state is the start. The format has no place for names of states, locks or ties."""
    machine = machine if machine.log_start == 0 else machine.entered_by(machine.start, machine.log_start)
    graph, reads, writes = machine.graph, _spellings(machine.input_symbols), _spellings(machine.output_symbols)
    first, last = graph.offsets[machine.start : machine.start + 2]
    finals = np.flatnonzero(graph.stops > -np.inf)
    if first == last:
        yield f"{machine.start}\t{_spelled_costs(graph.stops[[machine.start]])[0]}\n"
        finals = finals[finals != machine.start]
    order, numbers = np.r_[first:last, :first, last : machine.n_arcs], list(map(str, range(machine.n_states)))
    columns = (numbers, machine.sources), (numbers, graph.targets), (reads, machine.inputs), (writes, machine.outputs)
    fields = [(np.array(words, object), column) for words, column in columns]
    for arcs in (order[n : n + _BATCH] for n in range(0, len(order), _BATCH)):
        words = (spellings[column[arcs]].tolist() for spellings, column in fields)
        yield "\n".join(map("\t".join, zip(*words, _spelled_costs(graph.weights[arcs]), strict=True))) + "\n"
    yield from map("{}\t{}\n".format, finals.tolist(), _spelled_costs(graph.stops[finals]))


def _spelled_costs(weights: np.ndarray) -> list[str]:
    """The shortest digits that read back the same. The JSON encoder finds them ten times sooner than `repr`."""
    return msgspec.json.encode((0.0 - weights).tolist())[1:-1].decode().replace("null", "Infinity").split(",")
