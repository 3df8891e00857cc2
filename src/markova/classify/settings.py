"""The settings of each learner, with their defaults, and checks on them. The estimators describe and inherit them."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any

from markova.data.checks import brief, listing, whole_number
from markova.errors import InputError

Progress = Callable[[str, int, int | None], None]
"""Told a task's name, how much is done, and of how much."""


@dataclass(eq=False, repr=False)
class BayesSettings:
    smoothing: float = 1.0
    _: KW_ONLY
    family: Any = "auto"


@dataclass(eq=False, repr=False)
class TreeSettings:
    algorithm: str = "c4.5"
    _: KW_ONLY
    criterion: str | None = None
    confidence: float | None = None
    min_rows: int | None = None
    min_gain: float = 0.0
    max_depth: int | None = None
    binary: bool = False
    gaps: str = "share"


@dataclass(eq=False, repr=False, kw_only=True)
class ListSettings:
    penalty: float = 0.75
    min_share: float = 0.005
    min_rows: int = 2
    max_rules: int | None = None


@dataclass(eq=False, repr=False, kw_only=True)
class TransformationSettings:
    templates: Any = None
    min_gain: int = 2
    max_rules: int | None = 1000


@dataclass(eq=False, repr=False)
class SVMSettings:
    kernel: Any = None
    _: KW_ONLY
    C: float = 1.0
    standardise: bool = True
    multiclass: str | None = None
    tol: float = 1e-3
    max_iter: int | None = None


def silent(task: str, done: int, total: int | None) -> None:
    """The `Progress` that shows nothing."""


def number(argument: str, value: Any, *, positive: bool = False, most: float = math.inf) -> float:
    """A finite number from zero up."""
    is_number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not is_number or value < 0 or (positive and value == 0) or float(value) > most:
        wanted = ("above 0" if positive else "from 0 up") + (f", and at most {most:g}" if most < math.inf else "")
        raise InputError(f"{argument}: got {brief(value)}; give a number {wanted}")
    return float(value)


def count(argument: str, value: Any, least: int = 1) -> int:
    """A whole number, cut down to what kernels can hold, which no data reaches."""
    return min(whole_number(argument, value, least), 2**31 - 1)


def limit(argument: str, value: Any) -> int:
    """A whole number, or None for no limit."""
    return count(argument, 2**31 if value is None else value, 0)


def choice(argument: str, value: Any, *allowed: str) -> str:
    if not isinstance(value, str) or value.lower() not in allowed:
        raise InputError(f"{argument}: got {brief(value)}; give one of {listing(allowed)}")
    return value.lower()
