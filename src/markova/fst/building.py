"""Machines made from strings and from arrays."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from markova.data.checks import distinct_names
from markova.engine.graphs.graph import INDEX, Graph, offsets_of
from markova.engine.graphs.product import MOST_ARCS
from markova.errors import InputError
from markova.fst.machine import FREE, Fst, assembled
from markova.fst.symbols import SymbolTable


def chains(offsets: np.ndarray) -> tuple[Graph, np.ndarray]:
    """A path of weight 1 for each range of arcs, and the state where each begins."""
    firsts = offsets + np.arange(len(offsets), dtype=INDEX)
    goes_on = np.ones(firsts[-1], bool)
    goes_on[firsts[1:] - 1] = False
    targets, stops = np.flatnonzero(goes_on).astype(INDEX) + INDEX(1), np.where(goes_on, -np.inf, 0.0)
    return Graph(offsets_of(goes_on), targets, np.zeros(len(targets)), stops), firsts[:-1]


def string(symbols: Sequence[Hashable]) -> Fst:
    """The acceptor of one string: a list of symbols, or the letters of a text."""
    table = SymbolTable(symbols)
    codes, graph = table.encode(symbols), chains(offsets_of([len(symbols)]))[0]
    return Fst.trusting(graph=graph, inputs=codes, outputs=codes, input_symbols=table, output_symbols=table)


def orderings(symbols: Sequence[Hashable]) -> Fst:
    """The acceptor of each distinct ordering of the symbols. A state counts how many of each have been read."""
    table, counts = SymbolTable(symbols), Counter(symbols)
    if (n_states := math.prod(count + 1 for count in counts.values())) * len(counts) > MOST_ARCS:
        raise InputError(
            f"the orderings of {len(symbols)} symbols need more than {MOST_ARCS:,} arcs, which is the limit"
        )
    arcs, stride = [np.empty((3, 0), INDEX)], 1
    for symbol, count in counts.items():
        sources = np.flatnonzero(np.arange(n_states) // stride % (count + 1) < count)
        arcs.append(np.array([sources, sources + stride, np.full(len(sources), table.codes[symbol])], INDEX))
        stride *= count + 1
    (sources, targets, codes), stops = np.hstack(arcs), np.append(np.full(n_states - 1, -np.inf), 0.0)
    return assembled(
        sources, targets, (codes, codes), np.zeros(len(codes)), stops, input_symbols=table, output_symbols=table
    )


def from_arrays(
    sources: Any,
    targets: Any,
    inputs: Any,
    outputs: Any,
    log_weights: Any,
    *,
    log_finals: Any,
    input_symbols: Sequence[Hashable],
    output_symbols: Sequence[Hashable],
    start: int = 0,
    log_start: float = 0.0,
    ties: Any = None,
    states: Sequence[Hashable] | None = None,
) -> Fst:
    """A large machine, from an array for each field of the arcs and a final weight for each state.

    States are numbered from 0. Label 0 is epsilon, and label n is `input_symbols[n - 1]`. A tie is -1 for a free arc,
    0 for a locked one, or else its group.
    """
    stops = _log_weights("log_finals", log_finals)
    weights, fields = _log_weights("log_weights", log_weights), {}

    def numbers(argument: str, given: Any, least: int, bound: int, size: int = len(weights)) -> np.ndarray:
        array = np.asarray(given)
        if array.shape != (size,) or (size and array.dtype.kind not in "iu"):
            raise InputError(f"{argument}: got {array.dtype} of shape {array.shape}; give {size} whole numbers")
        if size and not least <= array.min() <= array.max() < bound:
            raise InputError(
                f"{argument}: got {array.min()} to {array.max()}; give numbers from {least} to {bound - 1}"
            )
        return array.astype(INDEX)

    for argument, given in ("input_symbols", input_symbols), ("output_symbols", output_symbols):
        fields[argument] = SymbolTable(distinct_names(argument, [None, *given]))
    return assembled(
        numbers("sources", sources, 0, len(stops)),
        numbers("targets", targets, 0, len(stops)),
        (numbers("inputs", inputs, 0, len(input_symbols) + 1), numbers("outputs", outputs, 0, len(output_symbols) + 1)),
        weights,
        stops,
        like=None,
        ties=None if ties is None else numbers("ties", ties, FREE, 2**31),
        start=int(numbers("start", [start], 0, len(stops), 1)[0]),
        log_start=float(_log_weights("log_start", [log_start])[0]),
        names=None if states is None else distinct_names("states", states, len(stops)),
        **fields,
    )


def _log_weights(argument: str, given: Any) -> np.ndarray:
    try:
        array = np.array(given, float)
        if array.ndim == 1 and (array < np.inf).all():
            return array
    except TypeError, ValueError:
        pass
    raise InputError(f"{argument}: give a list of logarithms, in which minus infinity is a weight of zero")
