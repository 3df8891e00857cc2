"""Weights as Carmel spells them."""

import math
import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

import numpy as np

from markova.fst.machine import weight_of

NUMBER = r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]+)(?:[eE][-+]?[0-9]{1,15})?"
PLAIN = re.compile(NUMBER)
WEIGHT = re.compile(rf"({NUMBER})(ln|log)?|(e|10)\^({NUMBER})")


def log_weight(word: str, underflows: bool = False) -> float:
    """Of a word that WEIGHT matches. It is NaN for a negative number."""
    number, suffix, base, power = WEIGHT.fullmatch(word).groups()  # type: ignore[union-attr]
    if suffix or base:
        return float(number or power) * (1.0 if "ln" in (suffix, base) or base == "e" else math.log(10))
    if 1e-300 < (value := float(number)) < math.inf:
        return math.log(value)
    exact = Decimal(value if underflows and value < 1 else number)
    return math.nan if exact < 0 else float(exact.ln())


def log_weights(words: list[str], underflows: bool = False) -> np.ndarray:
    """The same for many words, of which most are ordinary numbers."""
    try:
        values = np.array(words, float)
    except ValueError:
        values = np.array([word if PLAIN.fullmatch(word) else 0 for word in words], float)
    is_ordinary = (values > 1e-300) & (values < np.inf)
    logs = np.log(values, out=values, where=is_ordinary)
    logs[~is_ordinary] = [log_weight(words[i], underflows) for i in np.flatnonzero(~is_ordinary)]
    return logs


@dataclass(frozen=True)
class Notation:
    """Called with the logarithm of a weight, it spells the weight to 15 digits."""

    logarithms: Literal["always", "never", "extremes"] = "extremes"
    form: Literal["e^", "ln", "log"] = "e^"

    def __call__(self, log: float) -> str:
        if log == -math.inf:
            return "0"
        if self.logarithms != "always" and abs(log) < (700 if self.logarithms == "never" else 82):
            return f"{weight_of(log):.15g}"
        if self.logarithms == "never":
            exponent = math.floor(log / math.log(10))
            return f"{math.exp(log - exponent * math.log(10)):.12g}e{exponent:+d}"
        log += 0.0  # no minus sign on zero
        return {"e^": f"e^{log:.15g}", "ln": f"{log:.15g}ln", "log": f"{log / math.log(10):.15g}log"}[self.form]


USUAL = Notation()
