"""The sizes of finite classes, which may be far too large to write out."""

import ast
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, localcontext
from fractions import Fraction
from math import comb
from typing import Any

from markova.data import checks
from markova.data.exact import exact, shown
from markova.errors import InputError

PRECISE = Context(130, Emin=MIN_EMIN, Emax=MAX_EMAX)  # enough to find a sample size of 105 digits to the unit
MOST_LOG = Decimal("1e80")  # of ln|H|; 2^(2^256) is within it
MOST_WRITTEN_LOG = 9000  # a size is also held as a whole number up to here
MOST_FEATURES = 10**6


def decimal(number: Fraction | int) -> Decimal:
    return PRECISE.divide(number.numerator, number.denominator)


@dataclass(frozen=True)
class ClassSize:
    count: int | None
    """|H|, unless it has thousands of digits."""
    log: Decimal
    """ln|H|."""

    def __str__(self) -> str:
        if self.count is not None and self.count < 10**60:
            return str(self.count)
        return f"2^({shown(PRECISE.divide(self.log, PRECISE.ln(2)), digits=12)})"


def class_size(given: Any) -> ClassSize:
    """From a whole number, or text made of numbers, brackets and + - * / ^, such as "31*2^100". It is never run."""
    if isinstance(given, ClassSize | LinearRules):
        return given if isinstance(given, ClassSize) else given.size
    try:
        with localcontext(PRECISE):
            value, log = _evaluated(_parsed(given)) if isinstance(given, str) else _known(exact(given))
            if log > MOST_LOG:
                raise OverflowError
            if log < 0 or (value is not None and value.denominator > 1):
                raise ValueError
    except SyntaxError, ValueError, ZeroDivisionError:
        wanted = "a whole number from 1 up, such as 1000, 31*2^100 or 2^(2^10)"
        raise InputError(f"hypotheses: got {checks.brief(given)}; give {wanted}") from None
    except ArithmeticError:
        raise InputError("hypotheses: is too large; its logarithm may be at most 1e80") from None
    return ClassSize(None if value is None else int(value), log)


def _parsed(text: str) -> ast.expr:
    raised = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789")
    text = re.sub("[⁰¹²³⁴-⁹]+", lambda digits: "^" + digits[0].translate(raised), text.strip())
    text = re.sub("[·×x]", "*", text).replace("^", "**")
    if len(text) > 300 or not re.fullmatch(r"[\d.eE+\-*/() ]+", text) or text.count("(") > 30:
        raise ValueError
    return ast.parse(text, mode="eval").body


def _known(value: Fraction) -> tuple[Fraction | None, Decimal]:
    if value <= 0:
        raise ValueError
    spare = max(value.numerator.bit_length() - 1000, 0) if value.denominator == 1 else 0
    log = decimal(value // 2**spare if spare else value).ln() + spare * Decimal(2).ln()
    return value if log < MOST_WRITTEN_LOG else None, log


def _evaluated(node: ast.expr) -> tuple[Fraction | None, Decimal]:
    """The value, if it is small enough to hold, and its logarithm."""
    if isinstance(node, ast.Constant):
        return _known(exact(node.value))
    if not isinstance(node, ast.BinOp) or isinstance(node.op, ast.FloorDiv):
        raise ValueError
    (left, left_log), (right, right_log) = _evaluated(node.left), _evaluated(node.right)
    if isinstance(node.op, ast.Pow):
        log = left_log * right_log.exp()
        is_small = left and right and right.denominator == 1 and right * max(left.as_integer_ratio()).bit_length() < 1e5
        return _known(left ** int(right)) if is_small and left and right else (None, log)
    sign = 1 if isinstance(node.op, ast.Add | ast.Mult) else -1
    if isinstance(node.op, ast.Mult | ast.Div):
        return _known(left * right**sign) if left and right else (None, left_log + sign * right_log)
    if left and right:
        return _known(left + sign * right)
    if sign < 0 and left_log <= right_log:
        raise ValueError
    return None, max(left_log, right_log) + (1 + sign * (-abs(left_log - right_log)).exp()).ln()


@dataclass(frozen=True)
class LinearRules:
    """The rules sign(w·x + b) on bits x, with sign(0) = +1. It can be given to a bound as its `hypotheses`."""

    features: int
    weights: tuple[Fraction, ...]
    biases: tuple[Fraction, ...]
    size: ClassSize
    """The settings of w and b."""
    distinct: int | None
    """The different functions among them, which is known for weights ±1 and whole biases."""

    @property
    def repeated(self) -> int | None:
        """The settings that only repeat another's function."""
        return None if self.distinct is None or self.size.count is None else self.size.count - self.distinct

    def __str__(self) -> str:
        settings = f"|H| = {len(self.biases)}·{len(self.weights)}^{self.features} = {self.size}"
        return f"{settings}, and ln|H| = {shown(self.size.log, digits=12)}.".replace("= ≈", "≈ ")


def linear_rules(features: int, weights: Iterable[Any] = (-1, 1), biases: Iterable[Any] = (0,)) -> LinearRules:
    """Count the rules on `features` bits whose weights and bias each come from the values given."""
    if checks.whole_number("features", features, 1) > MOST_FEATURES:
        raise InputError(f"features: got {features:,}; give at most {MOST_FEATURES:,}")
    own, offsets = _values("weights", weights), _values("biases", biases)
    size, distinct = class_size(f"{len(offsets)}*{len(own)}^{features}"), None
    if own == (Fraction(-1), Fraction(1)) and size.count is not None and all(bias.denominator == 1 for bias in offsets):
        # With k weights of -1, w·x runs from -k to features - k. So a rule is always +1 if k ≤ b, and always -1 if
        # fewer than -b weights are +1. Any other rule depends on every bit, and its function gives w and b away.
        reaches = Counter(min(int(bias) + 1 if bias >= 0 else -int(bias), features + 1) for bias in offsets)
        constant = below = 0
        for k in range(max(reaches)):
            below += comb(features, k)
            constant += below * reaches[k + 1]
        distinct = size.count - constant + len({bias >= 0 for bias in offsets})
    return LinearRules(features, own, offsets, size, distinct)


def _values(argument: str, given: Any) -> tuple[Fraction, ...]:
    if (
        not isinstance(given, Iterable)
        or not 0 < len(given := given if isinstance(given, range) else list(given)) <= 10**6
    ):
        raise InputError(f"{argument}: got {checks.brief(given)}; give from one to a million values")
    return tuple(sorted({exact(value, argument) for value in given}))
