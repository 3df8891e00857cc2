"""Hidden Markov models whose arcs emit, and the way between HMMs and automata."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from markova.chain.probabilities import checked_chain, with_typed_numbers
from markova.data import checks
from markova.data.files import PathLike
from markova.engine.graphs.graph import INDEX, gathered, grouped, owners
from markova.engine.graphs.product import MOST_ARCS
from markova.engine.transitions import Transitions, logarithm
from markova.errors import InputError
from markova.fst.decoding import decode, score
from markova.fst.epsilons import is_silent, remove_epsilons, silent_table
from markova.fst.machine import Fst, assembled
from markova.fst.normalisation import check_proper
from markova.fst.pruning import possible
from markova.fst.symbols import String, SymbolTable
from markova.hmm.emissions.categorical import Categorical
from markova.hmm.model import HMM
from markova.pickling import Picklable

Timing = Literal["first", "entry"]
"""Whether the first state of an HMM emits the first symbol, or a state emits only on being entered."""
MOST_DENSE = 2000  # states of an HMM whose transitions are an array


@dataclass(frozen=True)
class ArcPath:
    states: tuple[Hashable, ...]
    emissions: tuple[Hashable, ...]
    """What each move between them emitted, with None for nothing."""
    log_prob: float


class ArcHMM(checks.Immutable, Picklable):
    """An HMM in which each move emits a symbol, or nothing, so that n moves visit n + 1 states.

    Any chance may be text, as "1/3".

    Args:
        start, transitions, states, end: as in `HMM`. Without `end`, a path ends with its last symbol.
        emissions: `emissions[i][j][symbol]` is the chance that the move from i to j emits the symbol, and the symbol
            None is silence. It is a nest of mappings, or a (K, K, M) array with `symbols`.
    """

    _pickle_kind = "arc-hmm"

    start: np.ndarray
    has_end: bool
    moves: Fst
    """An arc for each move and symbol, and the end probabilities as final weights. Its own start means nothing."""

    def __init__(
        self,
        start: Any,
        transitions: Any,
        emissions: Any,
        states: Sequence[Hashable] | None = None,
        symbols: Sequence[Hashable] | None = None,
        *,
        end: Any = None,
    ) -> None:
        start, end = with_typed_numbers("start", start), with_typed_numbers("end", end)
        transitions = with_typed_numbers("transitions", transitions)
        emissions = with_typed_numbers("emissions", emissions, 3)
        named = states if states is not None else checks.keys_of(transitions) or checks.keys_of(start)
        names = checks.distinct_names("states", range(len(start)) if named is None else named)
        chain = Transitions(*checked_chain(start, transitions, end, names))
        pairs = list(zip(*(part.tolist() for part in chain.entries[:2]), strict=True))
        rows = {(names[i], names[j]): _emitted(emissions, names, i, j) for i, j in pairs}
        try:
            family = Categorical(rows, symbols)
        except InputError as error:
            raise InputError(str(error).replace("probabilities,", "emissions,", 1)) from None
        vars(self).update(vars(_emitting(chain, names, family, np.arange(len(pairs)))))

    @classmethod
    def from_hmm(cls, model: HMM, timing: Timing = "first") -> ArcHMM:
        """Each arc emits as its target did. If the first state emits, a new state comes before it."""
        if not isinstance(model, HMM) or not isinstance(model.emissions, Categorical):
            raise InputError(f"model: got {checks.brief(model)}; only a categorical HMM is an automaton")
        model.check_plain("an automaton")
        chain, names = model.chain, model.states
        if _checked(timing) == "first":
            from scipy import sparse

            n, name = model.n_states, "start"
            while name in names:
                name += "_"
            matrix = sparse.vstack([sparse.csr_array(model.transitions), sparse.csr_array(model.start[None])], "csr")
            matrix.resize(n + 1, n + 1)
            end = None if model.end is None else np.append(model.end, 0.0)
            chain, names = Transitions(np.append(np.zeros(n), 1.0), matrix, end), (*names, name)
        return _emitting(chain, names, model.emissions, chain.entries[1])

    @classmethod
    def from_fst(cls, machine: Fst) -> ArcHMM:
        """From a proper probabilistic automaton, whose final weights are the end probabilities."""
        if not machine.is_acceptor:
            raise InputError("a transducer is no HMM; project it on the tape that is observed first")
        if not (verdict := check_proper(machine)):
            raise InputError(f"an HMM needs probabilities, and the machine is {verdict}")
        machine = possible(machine)
        return create_arc_hmm(np.equal(np.arange(machine.n_states), machine.start).astype(float), machine, True)

    @property
    def states(self) -> Sequence[Hashable]:
        return self.moves.states

    def to_fst(self) -> Fst:
        """The acceptor that gives each string its probability."""
        return self._automaton

    def expand_moves(self) -> Fst:
        """Return `moves` with the states that it needs so that, without `end`, a path ends with its last symbol."""
        machine, n, silent = self.moves, self.moves.n_states, is_silent(self.moves)
        if silent.any() and not self.has_end:  # a second copy of each state, reached in silence, where no path ends
            graph, labels = machine.graph, np.tile(machine.inputs, 2)
            ends = np.append(machine.sources, machine.sources + n), np.tile(graph.targets + n * silent, 2)
            stops = np.repeat([0.0, -np.inf], n)
            machine = assembled(*ends, (labels, labels), np.tile(graph.weights, 2), stops, machine, names=None)
        return machine

    @cached_property
    def _automaton(self) -> Fst:
        machine = self.expand_moves()
        if len(starts := np.flatnonzero(self.start)) == 1:
            return machine.replaced(start=int(starts[0]), log_start=float(np.log(self.start[starts[0]])))
        return machine.entered_by(starts, np.log(self.start[starts]))

    def log_likelihood(self, x: String) -> float:
        """log P(x), summed over all paths and all rounds of silent cycles."""
        return float(score(self._automaton, [x])[0])

    def decode(self, x: String) -> ArcPath:
        """The likeliest path, silent moves included."""
        machine, n = self._automaton, self.moves.n_states
        if not (paths := decode(machine, [x], arcs=True)[0]):
            raise InputError(f"x: no path through the model emits {checks.brief(x)}")
        skip = int(np.count_nonzero(self.start) > 1)  # the arc from the automaton's own start state
        visited = [machine.start, *machine.graph.targets[paths[0].arcs].tolist()][skip:]
        emissions = tuple(arc.input for arc in machine.arcs(paths[0].arcs))[skip:]
        return ArcPath(tuple(self.states[state % n] for state in visited), emissions, paths[0].log_weight)

    def silent_table(self, *, best: bool = True) -> np.ndarray:
        """(K, K) the probability of the best silent path from state to state, or of all of them."""
        return silent_table(self.moves, best=best)

    def to_hmm(self, timing: Timing = "first", *, non_empty: bool = False) -> HMM:
        """An HMM with a state i_j for each move, which emits as the move did.

        With "entry" timing its first state stands for a start, and is meant to emit nothing. With "first" timing it
        cannot emit the empty string; `non_empty` allows dividing that string's probability among the others.
        """
        from scipy import sparse

        if is_silent(self.moves).any():
            if not self.has_end:
                raise InputError("a model with silent moves needs end probabilities to become one without")
            return ArcHMM.from_fst(remove_epsilons(self._automaton)).to_hmm(timing, non_empty=non_empty)
        machine, graph, n = self.moves, self.moves.graph, self.moves.n_states
        idle = np.flatnonzero(self.start if _checked(timing) == "entry" else [])  # a start is a move that stays
        keys = np.append(machine.sources.astype(np.int64) * n + graph.targets, idle * (n + 1))
        keys, pairs = np.unique(keys, return_inverse=True)
        (sources, targets), width = divmod(keys, n), len(machine.input_symbols) - 1
        _limit(max(len(keys) * width, np.bincount(sources, minlength=n)[targets].sum()))
        emitted = np.zeros((len(keys), width))
        np.add.at(emitted, (pairs[: machine.n_arcs], machine.inputs - 1), np.exp(graph.weights))
        chances, end = emitted.sum(1), np.exp(graph.stops) if self.has_end else np.zeros(n)
        emitted[chances == 0] = 1.0
        start = self.start[sources] * (sources == targets if timing == "entry" else chances)
        if timing == "first" and (lost := self.start @ end) > 0 and (not non_empty or not start.any()):
            raise InputError(f"the empty string has probability {lost:.6g}, which no HMM can give it; see non_empty")
        offsets, following = gathered(grouped(sources, n)[0], targets)
        transitions = sparse.csr_array((chances[following], following, offsets), shape=(len(keys), len(keys)))
        names = [f"{self.states[i]}_{self.states[j]}" for i, j in zip(sources, targets, strict=True)]
        return HMM(
            start / start.sum(),
            transitions if len(keys) > MOST_DENSE else transitions.toarray(),
            Categorical(emitted / emitted.sum(1, keepdims=True), machine.input_symbols.names[1:]),
            names if len(set(names)) == len(names) else None,
            end=end[targets] if self.has_end else None,
        )

    def save(self, path: PathLike) -> None:
        """Write the model as JSON, whole or not at all."""
        from markova.fst.storage import save_arc_hmm

        save_arc_hmm(self, path)

    def _serialize(self) -> dict[str, Any]:
        return {"start": self.start, "arcs": self.moves, "has_end": self.has_end}

    @classmethod
    def _deserialize(cls, content: dict[str, Any]) -> ArcHMM:
        return create_arc_hmm(content["start"], content["arcs"], content["has_end"])

    def __repr__(self) -> str:
        return f"ArcHMM(states={checks.brief(self.states)}, symbols={checks.brief(self.moves.input_symbols[1:])})"


def create_arc_hmm(start: np.ndarray, moves: Fst, has_end: bool) -> ArcHMM:
    """Return a model with these attributes, which are not validated."""
    model = ArcHMM.__new__(ArcHMM)
    vars(model).update(start=start, moves=moves, has_end=has_end)
    return model


def _emitting(chain: Transitions, names: checks.Names, family: Categorical, rows: np.ndarray) -> ArcHMM:
    """The model in which the chain's arc a emits by row `rows[a]` of the family's table."""
    (sources, targets, chances), (table_rows, columns) = chain.entries, np.nonzero(family.probabilities)
    bounds, table = grouped(table_rows, family.n_states)[0], SymbolTable(family.symbols)
    _limit(np.diff(bounds)[rows].sum(dtype=np.int64))
    offsets, entries = gathered(bounds, rows)
    arcs, labels = owners(offsets), table.encode(family.symbols)[columns[entries]].astype(INDEX)
    weights = logarithm(chances[arcs] * family.probabilities[rows[arcs], columns[entries]])
    stops = np.zeros(len(names)) if chain.end is None else logarithm(chain.end)
    fields = {"input_symbols": table, "output_symbols": table, "names": names}
    moves = assembled(sources[arcs], targets[arcs], (labels, labels), weights, stops, None, None, **fields)
    return create_arc_hmm(chain.start, moves, chain.end is not None)


def _emitted(emissions: Any, names: checks.Names, i: int, j: int) -> Any:
    try:
        for state in i, j:
            emissions = emissions[names[state] if isinstance(emissions, Mapping) else state]
    except KeyError, IndexError, TypeError:
        raise InputError(f"emissions: nothing is given for the move from {names[i]!r} to {names[j]!r}") from None
    return emissions


def _checked(timing: str) -> str:
    if timing not in ("first", "entry"):
        raise InputError(f"timing: got {checks.brief(timing)}; give 'first' or 'entry'")
    return timing


def _limit(size: int) -> None:
    if size > MOST_ARCS:
        raise InputError(f"the converted model would have {size:,} probabilities; the limit is {MOST_ARCS:,}")


def from_hmm(model: HMM, timing: Timing = "first") -> Fst:
    """The acceptor that gives each string the probability that a categorical HMM gives it."""
    return ArcHMM.from_hmm(model, timing).to_fst()


def to_hmm(machine: Fst, *, non_empty: bool = False) -> HMM:
    """The HMM, with end probabilities, that gives each string the probability that a proper automaton gives it."""
    return ArcHMM.from_fst(machine).to_hmm(non_empty=non_empty)
