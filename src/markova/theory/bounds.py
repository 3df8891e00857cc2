"""Bounds on the true error of a learned rule, solved for any one unknown.

Each says that the chance of a gap of ε or more is at most δ = factor · growth · exp(-rate · n · ε^power). The growth is
|H| for a finite class, and Sauer's bound (2en/d)^d on the labellings of 2n points for VC dimension d.
"""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal, localcontext
from fractions import Fraction
from typing import Any, NamedTuple

from markova.data import checks
from markova.data.exact import Number, exact, shown
from markova.errors import InputError
from markova.theory.counting import PRECISE, ClassSize, class_size, decimal

MOST_EXAMPLES = 10**105
LEAST_LOG = Decimal(-(10**18))  # of a δ that a Decimal can hold


class Form(NamedTuple):
    factor: int
    rate: Fraction
    power: int
    claim: str


FORMS = {
    "two-sided": Form(2, Fraction(2), 2, "every rule's training error is within {} of its true error"),
    "one-sided": Form(1, Fraction(2), 2, "no rule's true error is more than {} above its training error"),
    "zero-error": Form(1, Fraction(1), 1, "every rule with no training errors has a true error of at most {}"),
    "vc": Form(4, Fraction(1, 8), 2, "every rule's training error is within {} of its true error"),
}
"""Hoeffding's inequality with a union bound; Blumer et al. 1987; Vapnik and Chervonenkis 1971."""


@dataclass(frozen=True)
class Bound:
    """What was given is exact. What was solved for is rounded to the safe side if whole, and else is a float.

    A δ that is too small for a float is a Decimal.
    """

    kind: str
    unknown: str
    hypotheses: ClassSize | None
    vc_dimension: int | None
    epsilon: Number
    delta: Number
    n: int

    @property
    def form(self) -> Form:
        return FORMS[self.kind]

    def log_growth(self, n: int) -> Decimal:
        return self.hypotheses.log if self.hypotheses else _log_sauer(self.vc_dimension or 0, n)

    def failure(self, n: int) -> Decimal:
        """The bound on the chance of a gap of ε, with `n` examples. Above 1 it says nothing."""
        with localcontext(PRECISE):
            log = Decimal(self.form.factor).ln() + self.log_growth(n) - n * _decay(self.form, exact(self.epsilon))
            return log.exp() if log < 10**15 else Decimal("Infinity")

    def __str__(self) -> str:
        found = getattr(self, self.unknown)
        answer = f"{self.unknown} = {found if isinstance(found, ClassSize) else shown(found, digits=9)}"
        answer = answer.replace("= ≈", "≈ ")
        if self.delta >= 1 or self.epsilon >= 1:
            return f"{answer}: the bound says nothing with so few examples."
        chance = f"with probability at least 1 - {shown(self.delta)}"
        return f"{answer}: on {self.n} examples, {chance}, {self.form.claim.format(shown(self.epsilon))}."


def sample_size(hypotheses: Any, epsilon: Any, delta: Any) -> int:
    """Examples that suffice for every rule's training error to be within ε of its true error, but for a chance δ."""
    return bound(hypotheses=class_size(hypotheses), epsilon=exact(epsilon, "epsilon"), delta=exact(delta, "delta")).n


def bound(
    kind: str | None = None,
    *,
    hypotheses: Any = None,
    vc_dimension: int | None = None,
    epsilon: Any = None,
    delta: Any = None,
    n: int | None = None,
) -> Bound:
    """Solve for the one that is left out of the class's size, `epsilon`, `delta` and `n`.

    Args:
        kind: "two-sided" (the default), "one-sided" or "zero-error" with `hypotheses`; "vc" with `vc_dimension`.
        hypotheses: how many there are, as a whole number or as text such as "31*2^100".
    """
    kind = kind or ("two-sided" if vc_dimension is None else "vc")
    if kind not in list(FORMS):
        raise InputError(f"kind: got {checks.brief(kind)}; give one of {checks.listing(FORMS)}")
    measure, capacity = ("vc_dimension", vc_dimension) if kind == "vc" else ("hypotheses", hypotheses)
    if (hypotheses if kind == "vc" else vc_dimension) is not None:
        raise InputError(f"kind: the {kind} bound measures the class by {measure} alone")
    given = {measure: capacity, "epsilon": epsilon, "delta": delta, "n": n}
    if len(unknowns := [name for name, value in given.items() if value is None]) != 1:
        raise InputError(f"give all but one of {', '.join(given)}; that one is solved for")
    form, size = FORMS[kind], None if hypotheses is None else class_size(hypotheses)
    d = None if vc_dimension is None else _whole("vc_dimension", vc_dimension, 10**78)
    n = 0 if n is None else _whole("n", n, MOST_EXAMPLES)
    epsilon = None if epsilon is None else _share("epsilon", epsilon, Fraction(1, 10**11))
    delta = None if delta is None else _share("delta", delta, Fraction(1, 10**999))

    with localcontext(PRECISE):
        overhead = Decimal(form.factor).ln() - (decimal(delta).ln() if delta else 0)  # ln(factor / δ)
        decay = _decay(form, epsilon) if epsilon else Decimal(0)

        def log_growth(n: int) -> Decimal:
            return size.log if size else _log_sauer(d or 0, n)

        if not n:
            n = _least(lambda n: log_growth(n) + overhead <= n * decay)
        elif epsilon is None:
            epsilon = float(((log_growth(n) + overhead) / n / decimal(form.rate)) ** (1 / Decimal(form.power)))
        elif delta is None:
            chance = max(min(log_growth(n) + overhead - n * decay, Decimal(0)), LEAST_LOG).exp()
            delta = float(chance) if chance > 1e-300 else chance
        else:
            room = n * decay - overhead  # for the logarithm of the growth
            if room < (_log_sauer(1, n) if kind == "vc" else 0):
                raise InputError(f"n: {n} examples are too few for even the smallest class at this epsilon and delta")
            if kind == "vc":
                d = _least(lambda d: _log_sauer(d, n) > room) - 1
            else:
                size = class_size(int(room.exp())) if room < 250 else ClassSize(None, room)
    return Bound(kind, unknowns[0], size, d, epsilon, delta, n)


def _decay(form: Form, epsilon: Fraction) -> Decimal:
    return decimal(form.rate * epsilon**form.power)


def _log_sauer(d: int, n: int) -> Decimal:
    """Of a bound on the labellings of 2n points. Fewer than d points may have them all."""
    with localcontext(PRECISE):
        return d * (1 + (Decimal(2 * n) / d).ln()) if d <= 2 * n else 2 * n * Decimal(2).ln()


def _least(holds: Callable[[int], bool]) -> int:
    """The least whole number from 1 up for which something holds, which then holds for all above."""
    low, high = 0, 1
    while not holds(high):
        low, high = high, 2 * high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high


def _whole(argument: str, value: Any, most: int) -> int:
    if checks.whole_number(argument, value, 1) > most:
        raise InputError(f"{argument}: is too large; give at most {most:.0e}")
    return int(value)


def _share(argument: str, value: Any, least: Fraction) -> Fraction:
    if not least <= (number := exact(value, argument)) < 1:
        raise InputError(f"{argument}: got {shown(number)}; give a number from {shown(least)} up to but not 1")
    return number
