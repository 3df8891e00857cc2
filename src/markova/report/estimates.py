"""Parameters with their standard errors, a row each, in words."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from markova.data.text import Columns
from markova.hmm.emissions.base import Emissions
from markova.hmm.emissions.independent import Independent
from markova.hmm.emissions.mixture import Mixture
from markova.hmm.model import HMM

if TYPE_CHECKING:
    from markova.hmm.analysis.uncertainty import Uncertainty

MOST_ROWS = 400
_WORDS = {"probabilities": "chance", "zeros": "extra zeros", "degrees": "degrees"}
_STATUS = {"boundary": "on a boundary"}


def singular(name: str) -> str:
    return _WORDS.get(name, name.removesuffix("s").replace("_", " "))


def column_names(model: HMM, width: int) -> list[str]:
    return list(model.columns or (["value"] if width == 1 else [f"column {d}" for d in range(width)]))


def regressors(emissions: Emissions, columns: Sequence[str]) -> list[str]:
    lags = [f"lag {lag + 1}" + f" of {name}" * (len(columns) > 1) for lag in range(emissions.lags) for name in columns]
    return [*emissions.covariates, *lags]


def estimates_table(found: Uncertainty) -> Columns:
    rows = []
    for name, index, label, owner in islice(_entries(found), MOST_ROWS + 1):
        value, error, status = (
            found.estimates[name][index],
            found.standard_errors[name][index],
            found.status[name][index],
        )
        ends = " to ".join(_beside(bound[name][index], error) for bound in (found.lower, found.upper))
        spread = ("", _STATUS.get(status, str(status))) if status else (f"{error:.3g}", ends)
        rows.append((label, owner, _beside(value, error), *spread))
    if len(rows) > MOST_ROWS:
        rows[-1] = ("and more", "", "", "", "")
    headings = "parameter", "state", "estimate", "standard error", f"{100 * found.level:g}% interval"
    return list(zip(headings, zip(*rows, strict=True), strict=True))


def _beside(value: float, error: float) -> str:
    """Four significant digits, or enough to resolve a tenth of the error."""
    digits = math.ceil(math.log10(abs(value) / error)) + 2 if error > 0 and 0 < abs(value) < np.inf else 4
    return f"{value:.{min(max(digits, 4), 16)}g}"


def _entries(found: Uncertainty) -> Iterator[tuple[str, tuple[int, ...], str, str]]:
    """Each entry's parameter and index, what it is, and the state or move that it belongs to."""
    model = found.model
    states, driving = list(map(str, model.states)), model.effects.covariates if model.effects else ()
    for name, array in found.estimates.items():
        for index in np.ndindex(array.shape):
            if name in ("start", "end"):
                yield name, index, name, states[index[0]]
            elif name in ("transitions", "logits", "effects"):
                label = f"effect of {driving[index[2]]}" if name == "effects" else singular(name)
                is_impossible = not found.estimates["transitions"][index[:2]] and len(states) > 4
                if (index[0] != index[1] or name == "transitions") and not is_impossible:
                    yield name, index, label + " at 0" * (name == "logits"), f"{states[index[0]]} → {states[index[1]]}"
            elif label := _label(model.emissions, column_names(model, model.emissions.n_columns or 1), name, index[1:]):
                yield name, index, label, states[index[0]]


def _label(emissions: Emissions, columns: Sequence[str], name: str, index: tuple[int, ...]) -> str:
    """Nothing for the half of a matrix that repeats the other."""
    if isinstance(emissions, Independent):
        part, _, inner = name.partition(".")
        own = [columns[d] for d in emissions.columns[int(part)]]
        return _label(emissions.parts[int(part)], own, inner, index)
    if isinstance(emissions, Mixture):
        label = "weight" if name == "weights" else _label(emissions.components, columns, name, index[1:])
        return label and f"{label}, component {index[0] + 1}"
    if emissions.n_columns is None:
        return " ".join([name, *map(str, index)])
    if emissions.alphabets:
        return f"chance of {columns[0]} = {emissions.alphabets[0][index[0]]}"
    column = columns[index[0]]
    if name == "covariances" and index[0] != index[-1]:
        return f"covariance of {column} and {columns[index[1]]}" if index[0] < index[1] else ""
    if name == "slopes":
        return f"{column} slope on {regressors(emissions, columns)[index[1]]}"
    is_centred = name == "means" and emissions.family == "regression"
    return f"{column} {'variance' if name == 'covariances' else singular(name)}{' at the centres' * is_centred}"
