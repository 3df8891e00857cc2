"""Models and fits as plain text."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from markova.data.text import Columns, printable, table
from markova.hmm.emissions.base import Emissions
from markova.hmm.emissions.categorical import Categorical
from markova.hmm.emissions.gaussian import Gaussian
from markova.hmm.emissions.independent import Independent
from markova.hmm.emissions.mixture import Mixture
from markova.hmm.emissions.regression import Regression
from markova.hmm.emissions.zero_inflated import ZeroInflated
from markova.hmm.learning.result import Fit
from markova.hmm.model import HMM
from markova.report.chains import WIDEST_MATRIX, chances, distributions
from markova.report.estimates import estimates_table, regressors, singular

if TYPE_CHECKING:
    from markova.hmm.analysis.uncertainty import Uncertainty

Part = str | Columns
"""Lines of text, or a table."""


def describe_model(model: HMM, shares: np.ndarray | None = None) -> str:
    return _joined(model_parts(model, shares))


def describe_fit(fit: Fit) -> str:
    return _joined(fit_parts(fit))


def describe_uncertainty(found: Uncertainty) -> str:
    return _joined(uncertainty_parts(found))


def _joined(parts: list[Part]) -> str:
    return "\n\n".join(part if isinstance(part, str) else table(part) for part in parts)


def model_parts(model: HMM, shares: np.ndarray | None = None, has_transitions: bool = True) -> list[Part]:
    """Each state's parameters and mean stay, then the transitions."""
    names = [str(state) for state in model.states]
    stays = [f"{1 / (1 - stay):.1f}" if stay < 1 - 1e-12 else "for ever" for stay in model.transitions.diagonal()]
    states: Columns = [("state", names), *_parameters(model.emissions, model.columns or ())]
    if shares is not None:
        states.append(("share", [f"{share:.1%}" for share in shares]))
    moves: Columns = [("from", names), *distributions(model.transitions, names, "to ")]
    moves += [(name, chances(row)) for name, row in (("end", model.end), ("start", model.start)) if row is not None]
    if has_transitions:
        states.append(("mean stay", stays))
    if len(states) > WIDEST_MATRIX > model.n_states:  # many parameters read better down the page
        rows = [(heading, *cells) for heading, cells in states]
        states = [(column[0], column[1:]) for column in zip(*rows, strict=True)]
    return [states, moves, *_effects(model, names)] if has_transitions else [states]


def _effects(model: HMM, names: Sequence[str]) -> list[Part]:
    moves = [(i, j) for i in range(len(names)) for j in range(len(names)) if i != j] if model.effects else []
    if not (effects := model.effects) or not moves:
        return []
    centres = ", ".join(
        f"{name} = {centre:.5g}" for name, centre in zip(effects.covariates, effects.centres, strict=True)
    )
    slopes = np.array([effects.slopes[move] for move in moves])
    return [
        printable(f"These moves and stays hold at {centres}. A unit more adds to the log-odds against staying:"),
        [
            ("move", [f"{names[i]} → {names[j]}" for i, j in moves]),
            *((name, _numbers(own)) for name, own in zip(effects.covariates, slopes.T, strict=True)),
        ],
    ]


def uncertainty_parts(found: Uncertainty) -> list[Part]:
    return [estimates_table(found), "\n".join([f"Standard errors are from {found.method}.", *found.notes])]


def fit_parts(fit: Fit) -> list[Part]:
    """The comparison of state counts if there was one, then the chosen model and any standard errors."""
    parts: list[Part] = []
    criterion = "BIC" if fit.held_out is None else "held-out likelihood"
    if len(fit.candidates) > 1:
        fits = fit.candidates
        marks = (
            "chosen" if f.model is fit.model else "collapsed" if f.collapsed else "" if f.converged else "not converged"
            for f in fits
        )
        comparison: Columns = [
            ("states", [str(f.model.n_states) for f in fits]),
            ("log-likelihood", [f"{f.log_likelihood:.3f}" for f in fits]),
            ("parameters", [str(f.n_parameters) for f in fits]),
            ("AIC", [f"{f.aic:.1f}" for f in fits]),
            ("BIC", [f"{f.bic:.1f}" for f in fits]),
            ("", list(marks)),
        ]
        if fit.held_out is not None:
            comparison.insert(-1, ("held out", [f"{f.held_out:.3f}" for f in fits]))
        parts.append(comparison)
    family = "mixed" if isinstance(fit.model.emissions, Independent) else fit.model.emissions.family
    unseen = "" if fit.held_out is None else f", held out {fit.held_out:.3f}"
    count = f"{fit.model.n_states} {family} state{'s' * (fit.model.n_states > 1)}"
    parts.append(
        f"{count}{f', chosen by {criterion}' * len(parts)}: log-likelihood {fit.log_likelihood:.3f}, "
        f"AIC {fit.aic:.1f}, BIC {fit.bic:.1f}{unseen}\nEM {fit.stop_reason}."
    )
    return [
        *parts,
        *model_parts(fit.model, fit.shares, fit.has_transitions),
        *(uncertainty_parts(fit.uncertainty) if fit.uncertainty else ()),
    ]


def _numbers(values: np.ndarray, spread: float | None = None) -> list[str]:
    """Five significant digits, or enough to resolve a hundredth of `spread`."""
    size = np.abs(values).max()
    digits = 5 if not spread or not size else min(max(5, math.ceil(math.log10(size / spread)) + 3), 16)
    return [f"{value if abs(value) > 1e-16 * size else 0:.{digits}g}" for value in values]


def _parameters(emissions: Emissions, columns: Sequence[str]) -> Iterator[tuple[str, Sequence[str]]]:
    def label(quantity: str, d: int) -> str:
        return f"{columns[d]} {quantity}" if columns else f"{quantity} {d}" if emissions.n_columns != 1 else quantity

    if isinstance(emissions, Independent):
        for part, group in zip(emissions.parts, emissions.columns, strict=True):
            yield from _parameters(part, [columns[d] if columns else f"column {d}" for d in group])
    elif isinstance(emissions, Mixture):
        for m, weights in enumerate(emissions.weights.T):
            yield f"weight {m + 1}", chances(weights)
            component = emissions.components.take(np.arange(m, emissions.weights.size, emissions.weights.shape[1]))
            yield from ((f"{name} {m + 1}", cells) for name, cells in _parameters(component, columns))
    elif isinstance(emissions, Categorical):
        prefix = f"{columns[0]}=" if columns and columns[0] != "symbol" else ""
        yield from distributions(emissions.probabilities, emissions.symbols, prefix)
    elif isinstance(emissions, ZeroInflated):
        yield from _parameters(emissions.base, columns)
        yield label("extra zeros", 0), chances(emissions.zeros[:, 0])
    elif isinstance(emissions, Regression):
        terms = regressors(emissions, columns or [f"column {d}" for d in range(emissions.n_columns)])
        for d in range(emissions.n_columns):
            yield label("intercept", d), _numbers(emissions.intercepts[:, d])
            yield from ((label(f"on {term}", d), _numbers(emissions.slopes[:, d, p])) for p, term in enumerate(terms))
        centred = {label("mean", d) for d in range(emissions.n_columns)}
        yield from (column for column in _parameters(emissions.noise, columns) if column[0] not in centred)
    elif isinstance(emissions, Gaussian):
        deviations = np.sqrt(emissions.variances)
        for d in range(emissions.n_columns):
            yield label("mean", d), _numbers(emissions.means[:, d], deviations[:, d].min())
            yield label("sd", d), _numbers(deviations[:, d])
        if emissions.covariances.ndim == 3 and emissions.n_columns <= 4:
            for a, b in combinations(range(emissions.n_columns), 2):
                correlations = emissions.covariances[:, a, b] / deviations[:, a] / deviations[:, b]
                yield (
                    f"corr({columns[a] if columns else a}, {columns[b] if columns else b})",
                    [f"{value:z.3f}" for value in correlations],
                )
    else:
        for name, array in emissions.parameters.items():
            flat = array.reshape(len(array), -1)
            quantity = singular(name)
            for d, values in enumerate(flat.T):
                yield label(quantity, d) if flat.shape[1] == emissions.n_columns else f"{name} {d}", _numbers(values)
