"""The three arithmetics that a recursion can run in. A kernel is compiled once for each class that it meets."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import types

from markova.engine.compiling import by_type
from markova.engine.elementary import exp, log
from markova.engine.vector import any_lane, maximum, minimum, where


class SumProduct(NamedTuple):
    """Probabilities. The fastest, but a tiny share can underflow."""

    zero: float = 0.0
    one: float = 1.0


class LogSum(NamedTuple):
    """Logarithms of probabilities, summed over paths."""

    zero: float = -np.inf
    one: float = 0.0


class MaxPlus(NamedTuple):
    """Logarithms of probabilities, of the best path alone."""

    zero: float = -np.inf
    one: float = 0.0


Semiring = SumProduct | LogSum | MaxPlus
SUM_PRODUCT, LOG_SUM, MAX_PLUS = SumProduct(), LogSum(), MaxPlus()

AGREEMENT = 1e-13  # two probabilities this close, relatively, differ only by rounding


def _is_logarithmic(ring: Any) -> bool:
    return ring.instance_class is not SumProduct


def _add_logarithms(ring: Any, x: Any, y: Any) -> Any:
    if not any_lane(abs(x - y) < 40.0):  # the smaller is beyond the last digit, as it mostly is where scaling fails
        return maximum(x, y)
    return maximum(x, y) + log(1.0 + exp(0.0 - abs(x - y)))


def _add_two_logarithms(ring: Any, x: Any, y: Any) -> Any:
    return max(x, y) + math.log1p(math.exp(-abs(x - y))) if abs(x - y) < 40.0 else max(x, y)


@by_type
def plus(ring: Any, x: Any, y: Any) -> Any:
    """Of vectors, or of two numbers."""
    is_number = isinstance(x, types.Float) and isinstance(y, types.Float)
    if ring.instance_class is SumProduct:
        return lambda ring, x, y: x + y
    if ring.instance_class is MaxPlus:
        return (lambda ring, x, y: max(x, y)) if is_number else (lambda ring, x, y: maximum(x, y))
    return _add_two_logarithms if is_number else _add_logarithms


@by_type
def is_idempotent(ring: Any) -> Any:
    """Whether x + x = x, so that a sum over paths is the weight of one of them."""
    return (lambda ring: True) if ring.instance_class is MaxPlus else (lambda ring: False)


@by_type
def times(ring: Any, x: Any, y: Any) -> Any:
    return (lambda ring, x, y: x + y) if _is_logarithmic(ring) else (lambda ring, x, y: x * y)


@by_type
def inverse(ring: Any, x: Any) -> Any:
    """1 / x, but finite for zero, so that an impossible stretch yields zeros and no NaN."""
    if _is_logarithmic(ring):
        return lambda ring, x: where(x > -np.inf, 0.0 - x, 0.0)
    return lambda ring, x: 1.0 / maximum(x, 1e-300)


@by_type
def as_probability(ring: Any, x: Any) -> Any:
    return (lambda ring, x: exp(x)) if _is_logarithmic(ring) else (lambda ring, x: x)


@by_type
def from_probability(ring: Any, x: Any) -> Any:
    return (lambda ring, x: log(x)) if _is_logarithmic(ring) else (lambda ring, x: x)


@by_type
def agree(ring: Any, x: Any, y: Any) -> Any:
    """The lanes in which x and y are equal to rounding. A large logarithm has fewer digits after the point."""
    if _is_logarithmic(ring):
        return lambda ring, x, y: (x == y) | (abs(x - y) <= AGREEMENT + 2e-15 * minimum(abs(x), abs(y)))
    return lambda ring, x, y: abs(x - y) <= AGREEMENT * x
