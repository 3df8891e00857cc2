"""A Markov chain's answers, by exact matrix products and linear equations."""

from collections.abc import Hashable, Iterable
from fractions import Fraction
from math import inf, prod
from operator import length_hint
from typing import Any

import numpy as np

from markova.chain import structure
from markova.chain.model import MarkovChain
from markova.data.checks import brief, get_signature, listing, whole_number
from markova.errors import InputError
from markova.report.document import Formula, Marked, Picture, Steps, Table, Text, grid, joined
from markova.report.explanation import MOST_PRODUCTS, Explanation, check_readable
from markova.report.rational import fractions_of, identity, solve

MOST_STATES, MOST_STEPS = 20, 64
STEP = Formula("P(j at t) = sum over i of P(i at t-1)·P(i → j)", r"\Pr(X_t = j) = \sum_i \Pr(X_{t-1} = i)\,P_{ij}")
BALANCE = Formula(
    "π(j) = sum over i of π(i)·P(i → j), and the π(j) sum to 1",
    r"\pi_j = \sum_i \pi_i\,P_{ij}, \qquad \sum_j \pi_j = 1",
)


def write(
    steps: Explanation, chain: MarkovChain, /, question: str = "stationary", *arguments: Any, **options: Any
) -> None:
    """`question` names a method of the chain, and the rest are its arguments."""
    questions = [name for name in vars(_Work) if not name.startswith("_")]
    if question not in questions:
        raise InputError(f"question: got {brief(question)}; give one of {listing(questions)}")
    check_readable(chain.n_states, MOST_STATES, "states")
    answer = getattr(_Work(steps, chain), question)
    try:
        get_signature(answer).bind(*arguments, **options)
    except TypeError as error:
        raise InputError(f"{question}: {error}") from None
    answer(*arguments, **options)


def _whole(law: np.ndarray) -> np.ndarray:
    """The largest chance takes up what rounding has left over, so that the sum is exactly 1."""
    law[law.argmax()] += 1 - law.sum()
    return law


def _sum(terms: Iterable[tuple[Text, Text]]) -> Text:
    """Products added up, without those that are zero."""
    return joined(" + ", [(a, "·", b) for a, b in terms if a and b] or [0])


class _Work:
    """Each public method works out the chain's method of the same name."""

    def __init__(self, steps: Explanation, chain: MarkovChain) -> None:
        self.steps, self.chain, self.names = steps, chain, chain.labels
        self.matrix = np.array(list(map(_whole, fractions_of(chain.transitions))))
        self.numbers = structure.class_numbers(chain.transitions)
        self.is_closed = structure.closed_classes(chain.transitions, self.numbers)
        self.closed = [own for own, yes in zip(structure.members(self.numbers), self.is_closed, strict=True) if yes]
        steps.heading("The chain")
        steps.add(self._square("from", self.matrix), Picture(chain.diagram()))
        steps.keep(states=chain.states, transitions=self.matrix)

    def _square(self, corner: str, matrix: np.ndarray) -> Table:
        return grid(corner, (f"to {name}" for name in self.names), self.names, matrix)

    def _set(self, places: Iterable[int]) -> str:
        names = [self.names[k] for k in places]
        return names[0] if len(names) == 1 else "{" + ", ".join(names) + "}"

    def _count(self, steps: int) -> int:
        steps = whole_number("steps", steps, 0)
        check_readable(steps, min(MOST_STEPS, MOST_PRODUCTS // self.matrix.size), "steps of this chain")
        return steps

    def _start(self, start: Any) -> np.ndarray:
        return _whole(fractions_of(self.chain.law(start)))

    def distribution(self, steps: int, start: Any = None) -> np.ndarray:
        laws, lines = [self._start(start)], []
        for t in range(1, self._count(steps) + 1):
            laws.append(laws[-1] @ self.matrix)
            for name, column, chance in zip(self.names, self.matrix.T, laws[-1], strict=True):
                lines.append((f"P({name} at {t}) = ", _sum(zip(laws[-2], column, strict=True)), " = ", chance))
        self.steps.heading(f"Where the chain is, up to step {steps}")
        self.steps.add(STEP, Steps(lines), grid("step", self.names, range(steps + 1), laws))
        self.steps.keep(distribution=laws[-1])
        return np.array(laws)

    def probability(self, source: Hashable, target: Hashable, steps: int = 1) -> None:
        i, j = self.chain.index(source, "source"), self.chain.index(target, "target")
        laws = self.distribution(steps, self.chain.states[i])
        routes = zip(self.names, laws[-2] * self.matrix[:, j], strict=True) if steps > 1 else ()
        terms = joined(" + ", [(chance, f" through {name}") for name, chance in routes if chance])
        journey = f"From {self.names[i]} to {self.names[j]} in {steps} step{'s' * (steps != 1)}: "
        self.steps.say(journey, terms, " = " * bool(terms), Marked(laws[-1, j]))
        self.steps.keep(probability=laws[-1, j])

    def power(self, steps: int) -> None:
        before = np.linalg.matrix_power(self.matrix, self._count(steps) - 1) if steps != 0 else None
        power = identity(len(self.matrix)) if before is None else before @ self.matrix
        self.steps.heading(f"{steps} steps")
        if steps > 1 and before is not None:
            self.steps.say(f"Each entry is a row of the {steps - 1}-step matrix, times a column of the chain's.")
            if steps > 2:
                self.steps.add(self._square("from", before))
            lines = [
                (f"{self.names[i]} → {self.names[j]}: ", _sum(zip(before[i], self.matrix[:, j], strict=True)), " = ", p)
                for (i, j), p in np.ndenumerate(power)
            ]
            self.steps.add(Steps(lines))
        self.steps.add(self._square("from", power))
        self.steps.keep(power=power)

    def path_probability(self, path: Any) -> None:
        check_readable(length_hint(path), MOST_STEPS, "steps of a path")
        places = self.chain.path_indices(path)
        chances = self.matrix[places[:-1], places[1:]]
        route, total = " → ".join(self.names[k] for k in places), prod(chances, start=Fraction(1))
        self.steps.heading("The path, given its first state")
        self.steps.say(f"P({route}) = ", joined("·", chances), " = " * bool(len(chances)), Marked(total))
        self.steps.keep(probability=total)

    def classes(self) -> None:
        reach, returns = self.matrix != 0, []
        power = arcs = reach.copy()
        for _ in range(3 * len(arcs)):  # long enough to go to any cycle, round it and back
            returns.append(power.diagonal())
            reach, power = reach | power, power @ arcs
        self.steps.heading("Communicating classes")
        self.steps.say(
            "States that lead to each other form a class, which is closed if it leads nowhere else. "
            "Its period is the greatest common divisor of the numbers of steps in which its first state can recur."
        )
        found, rows = self.chain.classes(), []
        for own, places in zip(found, structure.members(self.numbers), strict=True):
            times = np.flatnonzero(np.array(returns)[:, places[0]]) + 1
            enough = max(3, int(np.count_nonzero(np.gcd.accumulate(times) > own.period)) + 1)
            recurrence = ", ".join(map(str, times[:enough])) + ", ..." if own.period else "never"
            onward = np.flatnonzero(reach[places[0]] & (self.numbers != self.numbers[places[0]]))
            leads = self._set(onward) if len(onward) else "nothing (closed)"
            rows.append([self._set(places), leads, recurrence, own.period or "none"])
        self.steps.add(Table(["class", "also leads to", "recurs after", "period"], rows))
        self.steps.keep(classes=found)

    def stationary_laws(self) -> np.ndarray:
        laws = np.full((len(self.closed), len(self.matrix)), Fraction(0))
        self.steps.heading("The stationary law")
        self.steps.add(BALANCE)
        if len(self.is_closed) > 1:
            self.steps.say("Each closed class has a law of its own, and the states outside them have no share.")
        for law, places in zip(laws, self.closed, strict=True):
            inner, unknowns = self.matrix[np.ix_(places, places)], [f"π({self.names[k]})" for k in places]
            lines = [(f"{x} = ", _sum(zip(c, unknowns, strict=True))) for x, c in zip(unknowns, inner.T, strict=True)]
            system = identity(len(places)) - inner.T
            system[-1] = 1  # the last balance follows from the others
            law[places] = solve(system, identity(len(places))[-1])
            self.steps.add(Steps([*lines, " + ".join(unknowns) + " = 1"]))
            self.steps.say(
                "So ", joined(", ", zip([f"{x} = " for x in unknowns], map(Marked, law[places]), strict=True)), "."
            )
        self.steps.keep(stationary_laws=laws, **{"stationary": laws[0]} if len(laws) == 1 else {})
        return laws

    def stationary(self, start: Any = None) -> None:
        first, laws = None if start is None else self._start(start), self.stationary_laws()
        if len(laws) > 1 and first is not None:
            weights = first @ self.absorption()
            self.steps.say("From this start, the classes' laws are mixed in the shares ", joined(", ", weights), ".")
            self.steps.add(grid("", self.names, ["π"], [map(Marked, weights @ laws)]))
            self.steps.keep(stationary=weights @ laws)

    def _first_step(self, letter: str, known: np.ndarray, unknown: np.ndarray, cost: int) -> np.ndarray:
        """Solve x = cost + P x on the `unknown` states, and show the equations."""
        rows, x = self.matrix[unknown], known * Fraction(1)
        x[unknown] = solve(identity(len(rows)) - rows[:, unknown], cost + rows @ x)
        symbols = [f"{letter}({name})" if unknown[k] else x[k] for k, name in enumerate(self.names)]
        lines = [
            (symbols[k], " = ", "1 + " * cost, _sum(zip(self.matrix[k], symbols, strict=True)))
            for k in np.flatnonzero(unknown)
        ]
        self.steps.add(Steps(lines))
        return x

    def _chances(self, targets: np.ndarray) -> np.ndarray:
        never, name = structure.fates(self.chain.transitions, targets)[0], self._set(np.flatnonzero(targets))
        self.steps.say(f"h, the chance of reaching {name}, is 1 there and 0 where no path leads there. Elsewhere:")
        return self._first_step("h", targets.astype(object), ~(never | targets), 0)

    def _times(self, targets: np.ndarray) -> np.ndarray:
        sure, name = structure.fates(self.chain.transitions, targets)[1], self._set(np.flatnonzero(targets))
        self.steps.say(f"k, the mean steps to reach {name}, is 0 there and ∞ where that may never happen. Elsewhere:")
        return np.where(sure, self._first_step("k", np.zeros(len(sure), object), sure & ~targets, 1), inf)

    def hitting_probabilities(self, targets: Any) -> None:
        self.steps.heading("Reaching the targets")
        chances = self._chances(self.chain.mask(targets))
        self.steps.add(grid("from", ["h"], self.names, zip(chances)))
        self.steps.keep(hitting_probabilities=chances)

    def hitting_times(self, targets: Any) -> None:
        self.hitting_probabilities(targets)
        times = self._times(self.chain.mask(targets))
        self.steps.add(grid("from", ["k"], self.names, zip(times)))
        self.steps.keep(hitting_times=times)

    def absorption(self) -> np.ndarray:
        self.chain.validate_absorption()
        self.steps.heading("Absorption")
        chances = np.array([self._chances(self.numbers == self.numbers[places[0]]) for places in self.closed]).T
        times = self._times(self.is_closed[self.numbers])
        columns = [*(f"ends in {self._set(places)}" for places in self.closed), "mean steps"]
        self.steps.add(grid("from", columns, self.names, np.c_[chances, times]))
        self.steps.keep(probabilities=chances, steps=times)
        return chances
