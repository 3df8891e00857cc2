"""The Markov chain."""

from collections.abc import Hashable, Iterable, Sequence, Sized
from copy import copy
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from markova.chain import long_run, structure
from markova.chain.powers import advanced
from markova.chain.probabilities import by_labels, checked_matrix, checked_start, with_typed_numbers
from markova.data import checks
from markova.data.checks import Immutable, Names
from markova.data.files import PathLike
from markova.data.observations import as_data, columns_of
from markova.data.symbols import code_book, code_of, names_array, recoded
from markova.errors import InputError, RowError
from markova.pickling import Picklable

if TYPE_CHECKING:
    from markova.chain.implicit_floor import ImplicitFloor
    from markova.data.diagram import Diagram

MOST_STEPS = 2 * 10**9  # of a simulation
NO_ABSORBING_STATES = (
    "the chain has no absorbing states, because the default fit gave an exit to the states that the data never left; "
    "to keep them absorbing, fit with unleft='stay' or smoothing=0"
)


@dataclass(frozen=True)
class CommunicatingClass:
    """States that all lead to each other."""

    states: Names
    closed: bool
    """Whether it is never left, so that its states are recurrent. Otherwise they are transient."""
    period: int
    """The gcd of the lengths of its cycles, or 0 if it has none."""


@dataclass(frozen=True, eq=False)
class Absorption:
    classes: tuple[Names, ...]
    """The C closed classes. An absorbing state is a class by itself."""
    probabilities: np.ndarray
    """(K, C) P(the chain ends in a class | it starts in a state)."""
    steps: np.ndarray
    """(K,) the expected number of steps until it enters one."""


class MarkovChain(Immutable, Picklable):
    """A Markov chain in discrete time. Answers with an entry for each state are in the order of `states`.

    Args:
        transitions: (K, K) the chance of moving from a row's state to a column's: an array, a SciPy sparse array, or
            a data frame or mappings by name, in which what is left out is zero. A chance may be text, as "1/3".
        states: the states' names; by default the keys of `transitions`, or 0, 1, ...
        start: (K,) the chance of each first state, if that is known.
        order: above 1, each state is a tuple of the last `order` symbols, and paths are given in symbols.
    """

    _pickle_kind = "chain"

    transitions: Any
    states: Names
    start: np.ndarray | None
    order: int
    implicit_floor: ImplicitFloor | None = None
    """For a large fitted chain, the probabilities that `path_probability` gives to unseen transitions."""
    is_absorption_removed: bool = False
    """Whether the training data had closed classes, and the default fit kept none of them absorbing."""

    def __init__(
        self, transitions: Any, states: Sequence[Hashable] | None = None, *, start: Any = None, order: int = 1
    ) -> None:
        transitions = by_labels(transitions) if hasattr(transitions, "columns") else transitions
        transitions = with_typed_numbers("transitions", transitions)
        named = checks.keys_of(transitions) if states is None else states
        names = tuple(range(_count_rows(transitions))) if named is None else checks.distinct_names("states", named)
        matrix = checked_matrix(transitions, names)
        sums = matrix.dot(np.ones(len(names)))
        if sums[sums.argmin()] < 1 - 1e-13 or sums[sums.argmax()] > 1 + 1e-13:
            checks.check_sums("transitions", sums, names)
            matrix = matrix / sums[:, None]  # rows printed to a few places stand for ones that sum to 1
        if checks.whole_number("order", order, 1) > 1 and any(type(n) is not tuple or len(n) != order for n in names):
            raise InputError(f"states: in a chain of order {order}, give each as a tuple of {order} symbols")
        start = None if start is None else checked_start(with_typed_numbers("start", start), names)
        self._hold(matrix, names, start, order)

    @classmethod
    def trusting(cls, matrix: Any, states: Names, start: np.ndarray | None, order: int) -> Self:
        """A chain that takes over these arrays, which are not checked."""
        chain = object.__new__(cls)
        chain._hold(matrix, states, start, order)
        return chain

    def _hold(self, matrix: Any, states: Names, start: np.ndarray | None, order: int) -> None:
        if isinstance(matrix, np.ndarray):
            matrix.setflags(write=False)
        else:
            matrix = matrix.tocsr(copy=True)
            matrix.eliminate_zeros()  # SciPy's graph routines take a stored zero for an arc
            matrix.data.setflags(write=False)
        vars(self).update(transitions=matrix, states=states, start=start, order=order)

    def _serialize(self) -> dict[str, Any]:
        names = "transitions", "states", "start", "order", "is_absorption_removed"
        content = {name: getattr(self, name) for name in names}
        floor = self.implicit_floor
        content["implicit_floor"] = floor and {field.name: getattr(floor, field.name) for field in fields(floor)}
        return content

    @classmethod
    def _deserialize(cls, content: dict[str, Any]) -> MarkovChain:
        from markova.chain.implicit_floor import ImplicitFloor

        chain = cls.trusting(content["transitions"], content["states"], content["start"], content["order"])
        floor = content["implicit_floor"] and ImplicitFloor(**content["implicit_floor"])
        return chain.with_regularization(floor, content["is_absorption_removed"])

    def with_regularization(self, implicit_floor: ImplicitFloor | None, is_absorption_removed: bool) -> Self:
        """Return a chain with the same probabilities, and these attributes of a default fit."""
        chain = copy(self)
        vars(chain).update(implicit_floor=implicit_floor, is_absorption_removed=is_absorption_removed)
        return chain

    @property
    def n_states(self) -> int:
        return len(self.states)

    @cached_property
    def successor_counts(self) -> np.ndarray:
        """(K,) the number of nonzero transitions from each state."""
        return (self.transitions > 0).sum(1)

    def index(self, state: Hashable, argument: str = "state") -> int:
        """A state's place in `states`. As in files, 7 and "7" find each other, and so do ("a", "b") and "a b"."""
        try:
            return self.states.index(state)
        except ValueError:
            if (found := code_of(state, self._book, -1) if isinstance(state, Hashable) else -1) < 0:
                problem = f"{checks.brief(state)} is not one of the states, which are {checks.listing(self.labels)}"
                raise InputError(f"{argument}: {problem}") from None
            return found

    def mask(self, targets: Any) -> np.ndarray:
        """(K,) whether each state is `targets`, or is in that list or set."""
        is_many = self._is_many(targets)
        if is_many and not len(targets):
            raise InputError("targets: is empty; give one state or more")
        mask = np.zeros(self.n_states, bool)
        mask[self._indices(targets, "targets") if is_many else self.index(targets, "targets")] = True
        return mask

    def law(self, start: Any = None) -> np.ndarray:
        """(K,) the chances that `start` stands for: a state, a list or mapping of chances, or the chain's own."""
        if self._is_many(start):
            start = start.to_dict() if hasattr(start, "to_dict") else start
            return checked_start(with_typed_numbers("start", start), self.states)
        if start is not None:
            return (np.arange(self.n_states) == self.index(start, "start")).astype(np.float64)
        if self.start is None:
            raise InputError("start: the chain has no start probabilities of its own; give a state to start from")
        return self.start

    def probability(self, source: Hashable, target: Hashable, steps: int = 1) -> float:
        """P(the chain is in `target` after exactly `steps` steps | it starts in `source`)."""
        column = self.index(target, "target")
        return float(self.distribution(steps, self.states[self.index(source, "source")])[column])

    def distribution(self, steps: int, start: Any = None) -> np.ndarray:
        """(K,) the chance of each state after `steps` steps."""
        return advanced(self.law(start)[None].copy(), self.transitions, checks.whole_number("steps", steps, 0))[0]

    def power(self, steps: int) -> np.ndarray:
        """(K, K) the chance of each move in `steps` steps."""
        long_run.check_size("the matrix of many steps", self.n_states, self.n_states)
        return advanced(np.eye(self.n_states), self.transitions, checks.whole_number("steps", steps, 0))

    def find_contexts(self, contexts: Iterable[tuple[Hashable, ...]]) -> np.ndarray:
        """Return the index in `states` of each tuple of symbols, or -1 for one that is not a state."""
        return np.fromiter((self._book.get(context, -1) for context in contexts), np.intp)

    def path_indices(self, path: Any) -> np.ndarray:
        """The places in `states` along a list or string of states or, at a higher order, of symbols."""
        self._validate_path(path)
        if self.order > 1:
            return self._index_contexts([symbol if isinstance(symbol, Hashable) else str(symbol) for symbol in path])
        try:
            indices = recoded(columns_of(as_data("path", path))[0], self._book, self.states, "states")
            if indices.min() < 0:
                raise RowError(int(indices.argmin()), "is missing; give a state")
        except RowError as error:
            raise InputError(f"path, entry {error.row}: {error.problem}") from None
        return indices.astype(np.intp)

    def path_probability(self, path: Any, *, log: bool = False) -> float:
        """P(the rest of the path | its first state). The logarithm does not underflow on a long path."""
        if self.implicit_floor is not None:
            self._validate_path(path)
            chances = self.implicit_floor.compute_step_probabilities(self, path)
        else:
            indices = self.path_indices(path)
            chances = self.transitions[indices[:-1], indices[1:]] if len(indices) > 1 else np.ones(1)
        with np.errstate(divide="ignore"):
            return float(np.log(chances).sum() if log else chances.prod())

    def classes(self) -> list[CommunicatingClass]:
        """The communicating classes, in the order of their first states."""
        numbers, is_closed = self._partition
        periods = structure.periods(self.transitions, numbers).tolist()
        return list(map(CommunicatingClass, self._members(), is_closed.tolist(), periods))

    def stationary(self, start: Any = None) -> np.ndarray:
        """(K,) the long-run share of time in each state. With several closed classes, it depends on `start`."""
        numbers, is_closed = self._partition
        law, count = None if start is None else self.law(start), np.count_nonzero(is_closed)
        if count > 1 and law is None:
            raise InputError(
                f"start: the chain has {count} closed classes, each with a stationary law of its own; "
                "give a state to start from, or ask for stationary_laws()"
            )
        shares = long_run.stationary_within(self.transitions, numbers, is_closed)
        if count == 1:
            return shares
        weights = np.zeros(len(is_closed))
        weights[is_closed] = law @ long_run.absorption(self.transitions, numbers, is_closed)[0]
        return shares * weights[numbers]

    def stationary_laws(self) -> np.ndarray:
        """(C, K) the stationary law of each closed class. Every stationary law is a mixture of these."""
        numbers, is_closed = self._partition
        long_run.check_size("the stationary laws", int(is_closed.sum()), self.n_states)
        shares = long_run.stationary_within(self.transitions, numbers, is_closed)
        return shares * (numbers == np.flatnonzero(is_closed)[:, None])

    def absorption(self) -> Absorption:
        """Which closed class the chain ends in, and when."""
        self.validate_absorption()
        numbers, is_closed = self._partition
        found = long_run.absorption(self.transitions, numbers, is_closed)
        return Absorption(tuple(own for own, closed in zip(self._members(), is_closed, strict=True) if closed), *found)

    def validate_absorption(self) -> None:
        """Raise an InputError if the default fit removed every absorbing state, so that absorption is undefined."""
        if self.is_absorption_removed:
            raise InputError(NO_ABSORBING_STATES)

    def hitting_probabilities(self, targets: Any) -> np.ndarray:
        """(K,) the chance of ever being in `targets`, a state or a list of states, from each state."""
        return long_run.hitting_probabilities(self.transitions, self.mask(targets))

    def hitting_times(self, targets: Any) -> np.ndarray:
        """(K,) the expected steps until the chain is in `targets`: 0 there, and infinite if it may never arrive."""
        return long_run.hitting_times(self.transitions, self.mask(targets))

    def sample(self, n: int, seed: Any = None, *, start: Any = None) -> np.ndarray:
        """A path of `n` states. It begins by `start`, or else by the chain's own, or else in any state alike."""
        from markova.engine.sampling import generator, path

        if checks.whole_number("n", n, 1) > MOST_STEPS:
            raise InputError(f"n: got {n:,}; give at most {MOST_STEPS:,}")
        law = None if start is None and self.start is None else self.law(start)
        visits = path(self.transitions, law, n, generator(seed))
        if self.order == 1:
            return visits if self.states == tuple(range(self.n_states)) else names_array(self.states)[visits]
        histories: Any = self.states
        symbols = names_array((*(history[-1] for history in histories), *histories[visits[0]][:-1]))
        return symbols[np.r_[self.n_states : len(symbols), visits][:n]]

    def diagram(self) -> Diagram:
        """A node for each state, with a double ring if it is in a closed class that is not the whole chain."""
        from markova.data.diagram import Diagram

        (sources, targets), (numbers, is_closed) = self.transitions.nonzero(), self._partition
        drawing = Diagram(len(sources), rankdir="LR")
        for k, label in enumerate(self.labels):
            drawing.node(k, label, peripheries=2 if is_closed[numbers[k]] and len(is_closed) > 1 else 1)
        for source, target, chance in zip(sources, targets, self.transitions[sources, targets], strict=True):
            drawing.edge(source, target, f"{chance:.4g}")
        return drawing

    def save(self, path: PathLike) -> None:
        """Write the chain as JSON, whole or not at all."""
        from markova.chain.storage import save

        save(self, path)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The states as text. The symbols of a history are parted by spaces."""
        return tuple(" ".join(map(str, state)) if isinstance(state, tuple) else str(state) for state in self.states)

    @cached_property
    def _book(self) -> dict[Hashable, int]:
        return {label: k for k, label in enumerate(self.labels)} | code_book(self.states)

    @cached_property
    def _partition(self) -> tuple[np.ndarray, np.ndarray]:
        numbers = structure.class_numbers(self.transitions)
        return numbers, structure.closed_classes(self.transitions, numbers)

    @cached_property
    def _is_absorbing(self) -> list[bool]:
        return ((self.transitions.diagonal() > 0) & (self.successor_counts == 1)).tolist()

    def _validate_path(self, path: Any) -> None:
        if not hasattr(path, "__len__"):
            raise InputError(f"path: got {checks.brief(path)}; give a list of states")
        if len(path) < self.order:
            raise InputError(f"path: has {len(path)} states; give at least {self.order}")

    def _index_contexts(self, symbols: list[Hashable]) -> np.ndarray:
        """Return the state at each full context. An absorbing context repeats its last symbol, as in `sample`."""
        code_map, is_absorbing, indices = self._book, self._is_absorbing, list[int]()
        for context in zip(*(symbols[lag:] for lag in range(self.order)), strict=False):
            if indices and is_absorbing[indices[-1]] and context[-1] == context[-2]:
                indices.append(indices[-1])
            else:
                index = code_map.get(context)
                indices.append(self.index(" ".join(map(str, context)), "path") if index is None else index)
        return np.array(indices)

    def _indices(self, states: Iterable[Any], argument: str) -> np.ndarray:
        """`index` for many, which repay a dictionary."""
        book = self._book
        return np.array([book[s] if isinstance(s, Hashable) and s in book else self.index(s, argument) for s in states])

    def _is_many(self, given: Any) -> bool:
        """Whether it is a collection, rather than one state, which may be text or a tuple."""
        if isinstance(given, tuple | frozenset):
            return given not in self._book
        return isinstance(given, Sized) and not isinstance(given, str | bytes) and getattr(given, "ndim", 1) > 0

    def _members(self) -> list[Names]:
        return [tuple(map(self.states.__getitem__, own.tolist())) for own in structure.members(self._partition[0])]

    def __repr__(self) -> str:
        return f"MarkovChain(states={checks.brief(self.states)})"


def _count_rows(transitions: Any) -> int:
    try:
        return transitions.shape[0] if hasattr(transitions, "shape") else len(transitions)
    except TypeError, IndexError:
        raise InputError(f"transitions: got {checks.brief(transitions)}; give a row for each state") from None
