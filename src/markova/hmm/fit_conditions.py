"""What a model must remember of its fit for its standard errors to be right."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class FitConditions(NamedTuple):
    fixed: Mapping[str, Any]
    """The `fixed` argument of the fit: True or a mask, as lists, by parameter name."""
    inputs: tuple[str, ...]
    """Which of "labels" and "weights" the fit had."""
