"""exp and log on vectors, as exact as the rounding of their arguments allows."""

import math

import numpy as np

from markova.engine.compiling import inline
from markova.engine.vector import (
    Vector,
    bits_and,
    bits_or,
    exponent_to_low_bits,
    low_bits_to_exponent,
    maximum,
    where,
)

# ln 2 in two parts, so that n * LN2_HIGH is exact (Cody and Waite).
LN2_HIGH, LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
LOG2_E, ROOT_2 = 1 / math.log(2), math.sqrt(2)
ROUNDER = 1.5 * 2.0**52 + 1023  # adding it rounds to a whole number and leaves that, biased, in the low bits
MANTISSA_BITS = math.nextafter(2.0**-1022, 0)
# 1 + r q(r), with q interpolating (2^r - 1) / r at ten Chebyshev nodes of [-1/2, 1/2]: within 6e-16 of 2^r.
POWER_SERIES = (
    1.0,
    0.6931471805599462,
    0.24022650695910075,
    0.05550410866465167,
    0.009618129107618665,
    0.0013333558200794592,
    0.00015403530424776529,
    1.5252672924850737e-05,
    1.3215451633221434e-06,
    1.0205905413765595e-07,
    7.070977866508139e-09,
)
ATANH_SERIES = tuple(2 / n for n in range(1, 20, 2))


@inline
def _cubic(c: tuple[float, ...], first: int, x: Vector, x2: Vector) -> Vector:
    """Four terms of a series. Groups of terms (Estrin) keep the processor busier than one chain (Horner)."""
    return (c[first] + c[first + 1] * x) + (c[first + 2] + c[first + 3] * x) * x2


@inline
def exp_within_range(x: Vector) -> Vector:
    """e^x = 2^n 2^r with |r| <= 1/2, for x between -708 and 709."""
    biased = x * LOG2_E + ROUNDER
    r = x * LOG2_E - (biased - ROUNDER)
    c, r2 = POWER_SERIES, r * r
    r4 = r2 * r2
    series = _cubic(c, 0, r, r2) + r4 * (_cubic(c, 4, r, r2) + r4 * (c[8] + c[9] * r + c[10] * r2))
    return series * low_bits_to_exponent(biased)


@inline
def exp(x: Vector) -> Vector:
    """e^x for x up to 709. It is zero below e^-700 and for NaN."""
    return where(x > -700.0, exp_within_range(maximum(x, -700.0)), 0.0)


@inline
def log(x: Vector) -> Vector:
    """ln(2^n m) = n ln 2 + 2 atanh((m - 1) / (m + 1)) with m near 1, for x zero or a positive normal number."""
    n = bits_or(exponent_to_low_bits(x), 2.0**52) - (2.0**52 + 1023)
    m = bits_or(bits_and(x, MANTISSA_BITS), 1.0)
    n, m = where(m > ROOT_2, n + 1.0, n), where(m > ROOT_2, m * 0.5, m)
    s = (m - 1.0) / (m + 1.0)
    c, y = ATANH_SERIES, s * s
    y2 = y * y
    series = _cubic(c, 0, y, y2) + y2 * y2 * (_cubic(c, 4, y, y2) + y2 * y2 * (c[8] + c[9] * y))
    return where(x > 0.0, n * LN2_HIGH + (series * s + n * LN2_LOW), -np.inf)
