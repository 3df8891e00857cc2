"""Exact numbers: from what people type, and back to text."""

import re
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from fractions import Fraction
from math import isfinite, log
from numbers import Integral, Real
from typing import Any

from markova.data.checks import brief
from markova.errors import InputError

Number = Fraction | int | float | Decimal
"""The first two are exact."""
MOST_DIGITS = 24  # of an exact decimal; a longer one is shown rounded
MOST_FRACTION_DIGITS = 300
_PLAIN = r"(?:\d{1,99}\.?\d{0,99}|\.\d{1,99})(?:[eE][-+]?\d{1,3})?"
_TYPED = re.compile(rf"([-+]?{_PLAIN})(?:\s*(%)|\s*/\s*({_PLAIN}))?")


def typed(text: str) -> Fraction | None:
    """The number that text such as 0.1, 1/3, 25% or 1e-6 spells, if any."""
    if not (match := _TYPED.fullmatch(text.strip().replace("−", "-"))):
        return None
    divisor = Fraction(match[3] or (100 if match[2] else 1))
    return Fraction(match[1]) / divisor if divisor else None


def exact(value: Any, argument: str = "value") -> Fraction:
    """The number that was meant: 0.1 is 1/10, and the floats 1 / 3 and 1 - 0.9 are 1/3 and 1/10."""
    if isinstance(value, Fraction | Integral):
        return value if isinstance(value, Fraction) else Fraction(int(value))
    if isinstance(value, str | Decimal) and (number := typed(str(value))) is not None:
        return number
    if not isinstance(value, Real) or not isfinite(value):
        raise InputError(f"{argument}: got {brief(value)}; give a number such as 0.25 or 1/3")
    decimal = Fraction(str(value))
    if float(f"{float(decimal):.14g}") == float(decimal):
        return decimal
    simple = decimal.limit_denominator(10**6)
    return simple if abs(simple - decimal) * 10**15 < 2 * abs(decimal) else decimal


def recovered(value: float) -> Fraction:
    """The same for a float that has been through a logarithm or a few sums, which blur its last digits."""
    blur = 4e-16 * (8 + abs(log(abs(value) or 1))) * abs(value)
    guesses = Fraction(f"{value:.10g}"), Fraction(value).limit_denominator(10**6)
    return next((guess for guess in guesses if abs(guess - value) <= blur), Fraction(f"{value:.15g}"))


def shown(number: Number, fractions: bool = False, digits: int = 6) -> str:
    """A decimal if one ends soon enough, or else a fraction. What is rounded, to `digits` figures, follows ≈."""
    if isinstance(number, float | Decimal):
        number = Decimal(number)
        if not number.is_finite():
            return "undefined" if number.is_nan() else "∞" if number > 0 else "-∞"
        rounded = _context(digits).plus(number)
        return "≈" * (rounded != number) + _spelled(rounded)
    top, bottom = number.numerator, number.denominator
    size = max(abs(top), bottom)
    if size < 10**MOST_FRACTION_DIGITS and (fractions or bottom == 1):
        return str(number)
    if (decimal := _context(MOST_DIGITS).divide(top, bottom)) == number:
        return _spelled(decimal)
    return str(number) if size < 10 ** (MOST_DIGITS // 2) else "≈" + _spelled(_context(digits).divide(top, bottom))


def _context(digits: int) -> Context:
    return Context(digits, Emin=MIN_EMIN, Emax=MAX_EMAX)


def _spelled(number: Decimal) -> str:
    number = number.normalize(_context(100))
    return f"{number:f}" if -10 < number.adjusted() < 16 else f"{number:e}"
