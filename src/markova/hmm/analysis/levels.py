"""Small things that the analyses share."""

from numbers import Real
from typing import Any

from markova.data.checks import brief
from markova.errors import InputError


def tails(level: Any) -> tuple[float, float]:
    """The cumulative chances at the two ends of a central interval."""
    if not isinstance(level, Real) or not 0 < float(level) <= 1 - 1e-9:
        raise InputError(f"level: got {brief(level)}; give a chance between 0 and 1, such as 0.95")
    return (1 - float(level)) / 2, (1 + float(level)) / 2


def chunks(n_rows: int, width: int) -> list[slice]:
    """Runs of rows whose `width` numbers each fit the cache."""
    size = max(2**17 // width, 1)
    return [slice(first, first + size) for first in range(0, n_rows, size)]
