"""The weighted transducer, and its paths."""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from markova.data.checks import Immutable, brief, whole_number
from markova.data.files import PathLike
from markova.engine.graphs.graph import INDEX, Graph, grouped
from markova.engine.graphs.product import Side, side
from markova.engine.transitions import logarithm
from markova.errors import InputError
from markova.fst.symbols import Coded, SymbolTable
from markova.pickling import Picklable

FREE, LOCKED = -1, 0  # in `ties`; a higher number is a group of arcs that share one weight
Tape = Literal["input", "output"]


def weight_of(log_weight: float) -> float:
    return math.exp(log_weight) if log_weight < 709.78 else math.inf


class Arc(NamedTuple):
    source: Hashable
    target: Hashable
    input: Hashable = None
    output: Hashable = None
    weight: float = 1.0
    tie: int | Literal["locked"] | None = None


@dataclass(slots=True)
class Path:
    """What one path reads and writes, without epsilons."""

    input: tuple[Hashable, ...]
    output: tuple[Hashable, ...]
    log_weight: float
    arcs: np.ndarray | None = field(default=None, compare=False)
    """For a path of one machine, the numbers of its arcs."""

    @property
    def weight(self) -> float:
        return weight_of(self.log_weight)


class Fst(Immutable, Picklable):
    """A weighted transducer, or an acceptor if each arc writes what it reads. Weights multiply along a path.

    Args:
        arcs: each an `Arc`, or a tuple `(source, target, input, output, weight)`, `(source, target, symbol, weight)`
            or `(source, target, symbol)`. States and symbols have any hashable names, and None is epsilon.
        start: a state, or a mapping from states to start weights. By default the first arc's source.
        final: a state, a list or set of them, or a mapping from states to final weights.
    """

    _pickle_kind = "fst"

    graph: Graph
    """The arcs by source, with the logarithms of their weights and of the final weights."""
    inputs: np.ndarray
    outputs: np.ndarray
    input_symbols: SymbolTable
    output_symbols: SymbolTable
    start: int
    log_start: float
    ties: np.ndarray | None
    names: Sequence[Hashable] | None

    def __init__(self, arcs: Iterable[Sequence[Any]], *, final: Any, start: Any = None) -> None:
        rows = [_as_arc(number, arc) for number, arc in enumerate(arcs)]
        try:
            starts, finals = _weighted(rows[0][0] if start is None and rows else start), _weighted(final)
            known = dict.fromkeys(state for row in rows for state in row[:2])
            tables = [SymbolTable(row[tape] for row in rows) for tape in (2, 3)]
        except TypeError as error:
            raise InputError(
                f"states and symbols must be hashable, such as text, numbers or tuples ({error})"
            ) from None
        for argument, given in ("start", starts), ("final", finals):
            if rows and (strays := [state for state in given if state not in known]):
                raise InputError(f"{argument}: no arc has the state {brief(strays[0])}")
        numbers = {name: number for number, name in enumerate({**starts, **known, **finals})}
        stops, log_starts = np.full(len(numbers), -np.inf), _logs("start", list(starts.values()))
        stops[[numbers[state] for state in finals]] = _logs("final", list(finals.values()))
        sources, targets, inputs, outputs, weights, ties = zip(*rows, strict=True) if rows else [()] * 6
        machine = assembled(
            np.fromiter(map(numbers.get, sources), INDEX),
            np.fromiter(map(numbers.get, targets), INDEX),
            (tables[0].encode(inputs), tables[1].encode(outputs)),
            _logs("arcs", weights),
            stops,
            input_symbols=tables[0],
            output_symbols=tables[1],
            ties=np.array([FREE if tie is None else _group(tie) for tie in ties], INDEX),
            names=tuple(numbers),
        )
        if len(starts) == 1:
            machine = machine.replaced(log_start=float(log_starts[0]))
        else:
            machine = machine.entered_by(np.arange(len(starts)), log_starts)
        vars(self).update(vars(machine))

    @classmethod
    def trusting(cls, **fields: Any) -> Self:
        """A machine from fields that are known to fit together."""
        machine = cls.__new__(cls)
        vars(machine).update({"start": 0, "log_start": 0.0, "ties": None, "names": None} | fields)
        return machine

    def replaced(self, **fields: Any) -> Self:
        return self.trusting(**{name: vars(self)[name] for name in Fst.__annotations__} | fields)

    def _serialize(self) -> dict[str, Any]:
        return {
            "sources": self.sources,
            "targets": self.graph.targets,
            "inputs": self.inputs,
            "outputs": self.outputs,
            "log_weights": self.graph.weights,
            "log_finals": self.graph.stops,
            "input_symbols": list(self.input_symbols[1:]),
            "output_symbols": list(self.output_symbols[1:]),
            "start": self.start,
            "log_start": self.log_start,
            "ties": self.ties,
            "states": None if self.names is None else list(self.names),
        }

    @classmethod
    def _deserialize(cls, content: dict[str, Any]) -> Fst:
        from markova.fst.building import from_arrays

        return from_arrays(**content)

    def reweighted(self, log_weights: np.ndarray, log_finals: np.ndarray | None = None) -> Self:
        stops = self.graph.stops if log_finals is None else log_finals
        return self.replaced(graph=self.graph._replace(weights=log_weights, stops=stops))

    @property
    def n_states(self) -> int:
        return len(self.graph.stops)

    @property
    def n_arcs(self) -> int:
        return len(self.inputs)

    @property
    def states(self) -> Sequence[Hashable]:
        """The states' names, or their numbers where an operation has made new states."""
        return range(self.n_states) if self.names is None else self.names

    @property
    def final(self) -> dict[Hashable, float]:
        finals = np.flatnonzero(self.graph.stops > -np.inf).tolist()
        return {self.states[state]: weight_of(self.graph.stops[state]) for state in finals}

    @cached_property
    def is_acceptor(self) -> bool:
        return bool(np.array_equal(self.input_symbols.encode(self.output_symbols)[self.outputs], self.inputs))

    def arcs(self, numbers: Any = slice(None)) -> Iterator[Arc]:
        """All arcs, by source, or those of a path."""
        graph, ties = self.graph, self.marks[numbers]
        columns = self.sources, graph.targets, self.inputs, self.outputs, graph.weights
        for p, q, a, b, w, tie in zip(*(column[numbers].tolist() for column in columns), ties.tolist(), strict=True):
            mark: Any = None if tie == FREE else tie or "locked"
            yield Arc(self.states[p], self.states[q], self.input_symbols[a], self.output_symbols[b], weight_of(w), mark)

    @cached_property
    def sources(self) -> np.ndarray:
        return self.graph.sources

    @property
    def marks(self) -> np.ndarray:
        """FREE, LOCKED or a group for each arc."""
        return np.broadcast_to(INDEX(FREE), self.n_arcs) if self.ties is None else self.ties

    @cached_property
    def by_input(self) -> Side:
        return side(self.graph, self.inputs, self.outputs)

    @cached_property
    def inverted(self) -> Fst:
        tables = {"input_symbols": self.output_symbols, "output_symbols": self.input_symbols}
        return self.replaced(inputs=self.outputs, outputs=self.inputs, **tables)

    @cached_property
    def numbered(self) -> Fst:
        """Each arc writes its own number, counted from 1, so that a composition tells which arcs it is made of."""
        return self.replaced(outputs=np.arange(1, self.n_arcs + 1, dtype=INDEX))

    def with_epsilons(self, sources: Any, targets: Any, log_weights: Any, stops: np.ndarray, tie: int = FREE) -> Fst:
        """With more arcs, which read and write nothing. `stops` may be longer by one new state."""
        sources, targets, log_weights = np.broadcast_arrays(np.atleast_1d(sources), targets, log_weights)
        names, silent = self.names, np.zeros(len(sources), INDEX)
        if names is not None and len(stops) > len(names):
            name, taken = "final" if stops[-1] > -np.inf else "start", set(map(str, names))
            while name in taken:
                name += "_"
            names = (*names, name)
        return assembled(
            np.append(self.sources, sources),
            np.append(self.graph.targets, targets),
            (np.append(self.inputs, silent), np.append(self.outputs, silent)),
            np.append(self.graph.weights, log_weights),
            stops,
            like=self,
            ties=np.append(self.marks, silent + tie),
            names=names,
        )

    def entered_by(self, states: Any, log_weights: Any) -> Fst:
        """With a new start state, which has an epsilon arc to each of `states`."""
        machine = self.with_epsilons(self.n_states, states, log_weights, np.append(self.graph.stops, -np.inf))
        return machine.replaced(start=self.n_states, log_start=0.0)

    def with_one_exit(self, tie: int = FREE) -> Fst:
        """With a new final state of weight 1, which takes the final weights on its epsilon arcs."""
        finals, stops = np.flatnonzero(self.graph.stops > -np.inf), np.append(np.full(self.n_states, -np.inf), 0.0)
        return self.with_epsilons(finals, self.n_states, self.graph.stops[finals], stops, tie)

    def paths(self, offsets: np.ndarray, arcs: np.ndarray, log_weights: np.ndarray) -> list[Path]:
        inputs = self.input_symbols.strings(Coded(offsets, self.inputs[arcs]))
        outputs = inputs if self.is_acceptor else self.output_symbols.strings(Coded(offsets, self.outputs[arcs]))
        bounds = offsets.tolist()
        pieces = map(arcs.__getitem__, map(slice, bounds, bounds[1:]))
        return list(map(Path, inputs, outputs, (log_weights + self.log_start).tolist(), pieces))

    def save(self, path: PathLike) -> None:
        """Write the machine as JSON, whole or not at all."""
        from markova.fst.storage import save

        save(self, path)

    def __repr__(self) -> str:
        return f"Fst({self.n_states:,} states, {self.n_arcs:,} arcs)"


def assembled(
    sources: np.ndarray,
    targets: np.ndarray,
    labels: tuple[np.ndarray, np.ndarray],
    log_weights: np.ndarray,
    stops: np.ndarray,
    like: Fst | None = None,
    ties: np.ndarray | None = None,
    **fields: Any,
) -> Fst:
    """A machine from arcs in any order, which the caller has checked. Fields that are left out are those of `like`."""
    offsets, order = grouped(sources, len(stops))
    return (like.replaced if like else Fst.trusting)(
        graph=Graph(offsets, targets[order].astype(INDEX, copy=False), log_weights[order], stops),
        inputs=labels[0][order].astype(INDEX, copy=False),
        outputs=labels[1][order].astype(INDEX, copy=False),
        ties=None if ties is None or (ties == FREE).all() else ties[order].astype(INDEX, copy=False),
        **fields,
    )


def _as_arc(number: int, arc: Any) -> Sequence[Any]:
    if not isinstance(arc, tuple | list) or not 3 <= len(arc) <= 6:
        raise InputError(f"arcs, entry {number}: got {brief(arc)}; give (source, target, input, output, weight)")
    fields = (*arc[:3], *arc[2:]) if len(arc) < 5 else arc
    return (*fields, *(1.0, None)[len(fields) - 4 :])


def _weighted(states: Any) -> Mapping[Hashable, Any]:
    if isinstance(states, Mapping):
        return states
    return dict.fromkeys(states if isinstance(states, list | set | range) else [states], 1.0)


def _logs(argument: str, weights: Sequence[Any]) -> np.ndarray:
    for entry, weight in enumerate(weights):
        if not hasattr(weight, "__float__") or not 0 <= weight < math.inf:
            raise InputError(f"{argument}, entry {entry}: got the weight {brief(weight)}; give a number from 0 up")
    return logarithm(np.array(weights, float))


def _group(tie: Any) -> int:
    if tie != "locked" and whole_number("tie", tie, 1) >= 2**31:
        raise InputError(f"tie: got {tie}; give 'locked', or a group below 2**31")
    return LOCKED if tie == "locked" else tie


def as_machines(machines: Any) -> list[Fst]:
    listed = [machines] if isinstance(machines, Fst) else machines
    if not isinstance(listed, Sequence) or not listed or not all(isinstance(machine, Fst) for machine in listed):
        raise InputError(f"machines: got {brief(machines)}; give machines, each an Fst")
    return list(listed)


def tape_of(argument: str, machine: Fst, tape: str) -> Fst:
    """The machine, turned so that this tape is its input."""
    if tape not in ("input", "output"):
        raise InputError(f"{argument}: got {brief(tape)}; give 'input' or 'output'")
    return machine if tape == "input" else machine.inverted
