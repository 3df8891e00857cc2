"""Writing Carmel's machines."""

import re
from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from markova.errors import InputError
from markova.fst.formats.carmel_reader import EPSILON
from markova.fst.formats.weights import USUAL, WEIGHT, Notation
from markova.fst.machine import FREE, Fst
from markova.fst.symbols import SymbolTable

_TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|\*[^*A-Z]*\*|[^\s"*()!%][^\s)!]*', re.DOTALL)
_CARMELS_WEIGHT = re.compile(r"[-+]?(?:inf|infinity|nan|0x.*)|ln|log|e\^|10\^", re.IGNORECASE)  # besides the true ones


def quoted(name: Hashable) -> str:
    return '"' + str(name).replace("\\", "\\\\").replace('"', '\\"') + '"'


def spellings(table: SymbolTable) -> list[str]:
    """Symbols as they were read, and any others in quotes."""
    words = [EPSILON, *(table.spellings.get(name) or quoted(name) for name in table.names[1:])]
    if len(set(words)) < len(words):
        raise InputError("two symbols, such as 1 and '1', would be written alike; give them distinct texts")
    return words


def state_spellings(machine: Fst) -> Sequence[str]:
    words = list(map(str, machine.states))
    if machine.names is not None:
        words = [word if _TOKEN.fullmatch(word) else quoted(word) for word in words]
    return words if len(set(words)) == len(words) else list(map(str, range(len(words))))


def single_ended(machine: Fst) -> Fst:
    """With one final state, and no weight on it or on the start."""
    stops = machine.graph.stops
    machine = machine if stops[stops > -np.inf].tolist() == [0.0] else machine.with_one_exit()
    return machine if machine.log_start == 0 else machine.entered_by(machine.start, machine.log_start)


def carmel_lines(
    machine: Fst, *, arc_a_line: bool = False, all_fields: bool = False, notation: Notation = USUAL
) -> Iterator[str]:
    """Arcs of weight zero are left out."""
    machine = single_ended(machine)
    graph, states, final = machine.graph, state_spellings(machine), int(machine.graph.stops.argmax())
    reads, writes = spellings(machine.input_symbols), spellings(machine.output_symbols)
    looks_numeric = {word for word in writes if WEIGHT.fullmatch(word) or _CARMELS_WEIGHT.fullmatch(word)}

    def spelled(target: int, input: int, output: int, weight: float, tie: int) -> str:
        a, b = reads[input], writes[output]
        symbols = f" {a} {b}" if all_fields or a != b else f" {a}" if input else ""
        if not all_fields and tie == FREE and abs(weight) < 1e-15 and b not in looks_numeric:
            return f" ({states[target]}{symbols})"
        return f" ({states[target]}{symbols} {notation(weight)}{'' if tie == FREE else f'!{tie}' if tie else '!'})"

    is_written = graph.weights > -np.inf
    columns = graph.targets, machine.inputs, machine.outputs, graph.weights, machine.marks
    arcs = list(map(spelled, *(column[is_written].tolist() for column in columns)))
    bounds = np.append(0, np.cumsum(is_written))[graph.offsets].tolist()
    needs_a_line = {machine.start} if final in graph.targets[is_written] else {machine.start, final}
    yield f"{states[final]}\n"
    for state in machine.start, *range(machine.start), *range(machine.start + 1, machine.n_states):
        own = arcs[bounds[state] : bounds[state + 1]]
        if arc_a_line and (own or state not in needs_a_line):
            yield from (f"({states[state]}{arc})\n" for arc in own)
        else:
            yield f"({states[state]}{''.join(own)})\n"
