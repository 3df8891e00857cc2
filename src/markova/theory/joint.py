"""Joint probability tables in exact fractions: marginals, conditionals and independence."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple, Self

from markova.data import checks
from markova.data.checks import Immutable, Names
from markova.data.exact import exact, shown
from markova.data.symbols import code_book
from markova.data.text import printable, table
from markova.errors import InputError

Variables = str | Sequence[str]
Given = Variables | Mapping[str, Hashable] | None
"""Variables, for each of their values in turn; or a mapping that fixes them, in which None leaves one open."""


def assignment(variables: Iterable[str], values: Iterable[Hashable]) -> str:
    return ", ".join(f"{variable}={value}" for variable, value in zip(variables, values, strict=True))


def chance_of(event: str, condition: str = "") -> str:
    return f"P({event} | {condition})" if condition else f"P({event})"


@dataclass(frozen=True)
class Distribution:
    """P(variables | given). A condition of probability zero has no entry, and nor has an impossible outcome."""

    joint: JointTable
    variables: tuple[str, ...]
    given: tuple[str, ...]
    probabilities: dict[Names, dict[Names, Fraction]]
    """By the values of `given`, which are () if there are none, and then by the values of `variables`."""

    def __getitem__(self, values: Any) -> Fraction:
        """By the values of `variables`, then those of `given` unless the condition was fixed."""
        values = values if isinstance(values, tuple) else (values,)
        n = len(self.variables)
        fixed = next(iter(self.probabilities)) if len(values) == n and len(self.probabilities) == 1 else values[n:]
        variables, values = (*self.variables, *self.given), (*values[:n], *fixed)
        if len(values) != len(variables):
            raise InputError(f"values: give one for each of {checks.listing(variables)}")
        values = tuple(map(self.joint.value, variables, values))
        if values[n:] not in self.probabilities:
            raise InputError(f"values: {assignment(self.given, values[n:])} is impossible, or was not asked about")
        return self.probabilities[values[n:]].get(values[:n], Fraction(0))

    def __str__(self) -> str:
        rows = [(*c, *o, shown(p)) for c, own in self.probabilities.items() for o, p in own.items()]
        headings = *self.given, *self.variables, chance_of(", ".join(self.variables), ", ".join(self.given))
        return table(list(zip(headings, zip(*rows, strict=True), strict=True)))


class Cell(NamedTuple):
    """Values of the two sides and of the condition, and chances given that condition."""

    first: Names
    second: Names
    given: Names
    together: Fraction
    of_first: Fraction
    of_second: Fraction

    @property
    def product(self) -> Fraction:
        return self.of_first * self.of_second


@dataclass(frozen=True)
class Independence:
    """It is true if the variables are independent."""

    joint: JointTable
    first: tuple[str, ...]
    second: tuple[str, ...]
    given: dict[str, Hashable]
    independent: bool
    breaking: Cell | None
    """The first cell that is not the product of its marginals."""

    def __bool__(self) -> bool:
        return self.independent

    def cells(self) -> Iterator[Cell]:
        return self.joint.factorings(self.first, self.second, self.given)

    @property
    def verdict(self) -> str:
        given = ", ".join(name if value is None else f"{name}={value}" for name, value in self.given.items())
        sides = (names[0] if len(names) == 1 else f"({', '.join(names)})" for names in (self.first, self.second))
        return f"{' and '.join(sides)} are {'not ' * (not self)}independent{f' given {given}' * bool(given)}"

    def terms(self, cell: Cell) -> tuple[str, str]:
        """The two sides of the equation that independence asks of a cell."""
        first, second = assignment(self.first, cell.first), assignment(self.second, cell.second)
        given = assignment(self.given, cell.given)
        return chance_of(f"{first}, {second}", given), f"{chance_of(first, given)}·{chance_of(second, given)}"

    def __str__(self) -> str:
        if (cell := self.breaking) is None:
            return printable(f"{self.verdict}: every cell is exactly the product of its marginals.")
        together, apart = self.terms(cell)
        return printable(f"{self.verdict}: {together} = {shown(cell.together)}, but {apart} = {shown(cell.product)}.")


class JointTable(Immutable):
    """`cells` maps a value of each of `variables` to its probability. What is left out is zero, and 0.1 is 1/10."""

    variables: tuple[str, ...]
    cells: dict[Names, Fraction]
    levels: dict[str, Names]
    """Each variable's values, in order of first appearance."""

    def __init__(self, variables: Sequence[str], cells: Mapping[Any, Any]) -> None:
        self._hold(variables, cells, "cells", False)

    @classmethod
    def from_counts(cls, variables: Sequence[str], counts: Mapping[Any, Any]) -> Self:
        """From how often each combination was seen, such as a `Counter` of rows or a data frame's `value_counts()`."""
        joint = object.__new__(cls)
        joint._hold(variables, counts, "counts", True)
        return joint

    def _hold(self, variables: Sequence[str], given: Mapping[Any, Any], argument: str, are_counts: bool) -> None:
        names, cells = tuple(map(str, checks.distinct_names("variables", variables))), {}
        given = given.to_dict() if hasattr(given, "to_dict") and getattr(given, "ndim", 0) == 1 else given
        if not isinstance(given, Mapping):
            raise InputError(f"{argument}: got {checks.brief(given)}; give a mapping from tuples of values to numbers")
        for key, number in given.items():
            values = key if isinstance(key, tuple) else (key,)
            if len(values) != len(names) or None in values:
                raise InputError(f"{argument}: got {checks.brief(key)}; give a value for each of {', '.join(names)}")
            cells[values] = exact(number, f"{argument}, {checks.brief(key)}")
            if cells[values] < 0:
                raise InputError(f"{argument}, {checks.brief(key)}: got {number}; give a number from 0 up")
        total = sum(cells.values(), Fraction(0))
        if not total or not (are_counts or abs(total - 1) <= checks.SUM_TOLERANCE):
            raise InputError(f"{argument}: they sum to {shown(total)}; give probabilities that sum to 1, or counts")
        levels = {name: tuple(dict.fromkeys(own)) for name, own in zip(names, zip(*cells, strict=True), strict=True)}
        vars(self).update(variables=names, cells={v: p / total for v, p in cells.items() if p}, levels=levels)

    def value(self, variable: str, value: Hashable) -> Hashable:
        """The table's own spelling of a value: 0 and "0" find each other."""
        levels = self.levels[name := self._named("variable", variable)[0]]
        if not isinstance(value, Hashable) or (place := self._books[name].get(value)) is None:
            raise InputError(f"{variable}: has no value {value!r}; its values are {checks.listing(levels)}")
        return levels[place]

    def probability(self, event: Mapping[str, Hashable], given: Mapping[str, Hashable] | None = None) -> Fraction:
        """P(event | given), each a mapping from variables to values."""
        if not isinstance(event, Mapping):
            raise InputError(f"event: got {checks.brief(event)}; give a mapping from variables to their values")
        return self.conditional(list(event), given or ())[tuple(event.values())]

    def matching(self, event: Mapping[str, Hashable]) -> dict[Names, Fraction]:
        """The cells in which these variables have these values."""
        fixed = [(self.variables.index(name), value) for name, value in self._condition(event).items()]
        return {key: p for key, p in self.cells.items() if all(key[place] == value for place, value in fixed)}

    def marginal(self, variables: Variables) -> Distribution:
        return self.conditional(variables, ())

    def conditional(self, variables: Variables, given: Given) -> Distribution:
        names, condition = self._named("variables", variables), self._condition(given)
        _check_apart(names, tuple(condition))
        outcome, cause = ([self.variables.index(name) for name in group] for group in (names, condition))
        fixed = {name: value for name, value in condition.items() if value is not None}
        sums: dict[Names, dict[Names, Fraction]] = defaultdict(lambda: defaultdict(Fraction))
        for values, chance in self.matching(fixed).items():
            sums[tuple(values[p] for p in cause)][tuple(values[p] for p in outcome)] += chance
        if not sums:
            never = assignment(fixed, fixed.values())
            raise InputError(f"given: {never} has probability zero, so nothing is defined given it")
        totals = {key: sum(own.values()) for key, own in sums.items()}
        shares = {key: {values: p / totals[key] for values, p in own.items()} for key, own in sums.items()}
        return Distribution(self, names, tuple(condition), shares)

    def independence(self, first: Variables, second: Variables, given: Given = ()) -> Independence:
        """Whether P(first, second | given) = P(first | given)·P(second | given) in every cell, with no tolerance."""
        sides, condition = (self._named("first", first), self._named("second", second)), self._condition(given)
        _check_apart(*sides, tuple(condition))
        breaking = next((cell for cell in self.factorings(*sides, condition) if cell.together != cell.product), None)
        return Independence(self, *sides, condition, breaking is None, breaking)

    def factorings(self, first: tuple[str, ...], second: tuple[str, ...], given: Given) -> Iterator[Cell]:
        """Each cell whose marginals are not zero. Any that the table lacks breaks independence, which ends a search."""
        both, left, right = (self.conditional(names, given).probabilities for names in (first + second, first, second))
        for key in both:
            for (a, of_a), (b, of_b) in product(left[key].items(), right[key].items()):
                yield Cell(a, b, key, both[key].get(a + b, Fraction(0)), of_a, of_b)

    @cached_property
    def _books(self) -> dict[str, dict[Hashable, int]]:
        return {name: code_book(levels) for name, levels in self.levels.items()}

    def _named(self, argument: str, variables: Variables) -> tuple[str, ...]:
        known = {name.casefold(): name for name in self.variables} | {name: name for name in self.variables}
        names = checks.distinct_names(argument, [variables] if isinstance(variables, str) else variables)
        found = tuple(known.get(str(name), known.get(str(name).casefold(), "")) for name in names)
        if "" in found or not (found or argument == "given"):
            came = checks.brief(names[found.index("")]) if found else "nothing"
            raise InputError(f"{argument}: got {came}; the variables are {checks.listing(self.variables)}")
        return found

    def _condition(self, given: Given) -> dict[str, Hashable]:
        names = self._named("given", list(given) if isinstance(given, Mapping) else () if given is None else given)
        values = given.values() if isinstance(given, Mapping) else [None] * len(names)
        return {name: None if v is None else self.value(name, v) for name, v in zip(names, values, strict=True)}

    def __repr__(self) -> str:
        return f"JointTable(variables={checks.brief(self.variables)})"


def _check_apart(*groups: tuple[str, ...]) -> None:
    checks.distinct_names("variables", [name for group in groups for name in group])
