"""From the arguments of `fit` that name covariates to a blank model that has them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from markova.data import checks
from markova.data.checks import listing
from markova.data.observations import Observations
from markova.engine.trellis import Rows
from markova.errors import InputError
from markova.hmm import covariates as inputs
from markova.hmm.covariates import Effects
from markova.hmm.emissions.base import Emissions
from markova.hmm.emissions.gaussian import Gaussian
from markova.hmm.emissions.regression import Regression
from markova.hmm.emissions.scale import ROUNDING
from markova.hmm.model import HMM

MOST_TERMS = 200  # covariates and lags in one place


class Design(NamedTuple):
    transitions_on: tuple[str, ...]
    means_on: tuple[str, ...]
    lags: int

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.transitions_on, *self.means_on]))

    def applied(
        self, observed: Observations, covariates: Any, blank: Emissions, effects: Effects | None
    ) -> tuple[Rows, Emissions, Effects | None]:
        """The rows, and `blank` and `effects` with zero slopes at the data's means where they had none."""
        rows = Rows(blank.encode(observed.data), observed.offsets)
        if not any(self) and covariates is None and blank.family != "regression":
            return rows, blank, None
        if isinstance(blank, Regression) and (blank.covariates, blank.lags) != (self.means_on, self.lags):
            raise InputError("family: for a regression, give the gaussian family with means_on= or lags=")
        values = inputs.read(self.names, covariates, len(rows.values), observed.series)
        if self.transitions_on and effects is None:
            centres = _centres(
                "transitions_on", inputs.driving(values, self.transitions_on, rows.offsets), self.transitions_on
            )
            effects = Effects(np.zeros((1, 1, len(centres))), self.transitions_on, centres)
        if not (self.means_on or self.lags) or isinstance(blank, Regression):
            return inputs.with_covariates(rows, blank, effects, values), blank, effects
        if not isinstance(blank, Gaussian):
            raise InputError(f"means_on and lags: need every column to be gaussian, and the family is {blank.family}")
        width, terms = blank.n_columns, list(self.means_on)
        if len(terms) + self.lags * width > MOST_TERMS:
            raise InputError(f"lags: got {self.lags}; with the covariates, give at most {MOST_TERMS} regressors")
        terms += [f"lag {lag + 1}" + f" of column {d}" * (width > 1) for lag in range(self.lags) for d in range(width)]
        slopes = np.zeros((*blank.means.shape, len(terms)))
        regression = Regression(blank.means, slopes, blank.covariances, blank.covariance, self.means_on, self.lags)
        rows = inputs.with_covariates(rows, regression, effects, values)
        centres = _centres("means_on" if self.means_on else "lags", rows.values, terms)
        return rows, regression.replaced(centres=centres), effects


def design_of(covariates: Any, transitions_on: Any, means_on: Any, lags: Any, model: HMM | None) -> Design:
    """Covariates whose use is not stated drive the transitions. A model brings its own, and may gain those."""
    moves, means = inputs.named(transitions_on), inputs.named(means_on)  # one named twice is collinear with itself
    lags = checks.whole_number("lags", lags, 0)
    if covariates is not None and not (moves or means or (model and model.covariates)):
        moves = tuple(inputs.given_columns(covariates))
    if len(moves) > MOST_TERMS:
        raise InputError(f"transitions_on: got {len(moves)} covariates; give at most {MOST_TERMS}")
    if model is None:
        if covariates is not None and not inputs.is_by_name(covariates):
            _check_numbers([*moves, *means], len(inputs.given_columns(covariates)))
        return Design(moves, means, lags)
    own = Design(model.effects.covariates if model.effects else moves, model.emissions.covariates, model.emissions.lags)
    if (moves or means or lags) and any(
        asked and asked != held for asked, held in zip((moves, means, lags), own, strict=True)
    ):
        raise InputError("init: a model settles means_on, lags and any transitions_on that it has; leave those out")
    return own


def _check_numbers(names: Sequence[str], width: int) -> None:
    """A fitted model takes a narrower array in the order of its covariates, but here a number must be a place."""
    for name in names:
        if name[:1] == "z" and name[1:].isdecimal() and int(name[1:]) >= width:
            raise InputError(f"covariates: there is no column {name[1:]}; give a number from 0 to {width - 1}")


def _middle(values: np.ndarray) -> float:
    """The mean, without wild outliers: seen from a centre that they drag away, all other values look constant."""
    sample = np.sort(values[:: len(values) // 4096 + 1])
    low, high = sample[len(sample) // 20], sample[-1 - len(sample) // 20]
    mean, reach = float(values.mean()), 100 * (high - low)
    if not reach or low - reach / 10 <= mean <= high + reach / 10:
        return mean
    return float(values.mean(where=(low - reach <= values) & (values <= high + reach)))


def _centres(argument: str, rows: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """The means of the last columns, over the whole rows. Refuses what would leave a slope undetermined."""
    is_whole = np.ones(len(rows), bool)
    for column in rows.T:
        is_whole &= column == column
    if (count := np.count_nonzero(is_whole)) <= len(names):
        raise InputError(f"{argument}: only {count} rows can be used; give more than the {len(names)} terms")
    terms = np.array([column[is_whole] for column in rows.T[-len(names) :]])
    centres = np.array(list(map(_middle, terms)))
    terms -= centres[:, None]
    reach = np.maximum(terms.max(1), -terms.min(1))
    if (is_flat := reach <= 8 * ROUNDING * np.abs(centres)).any():
        raise InputError(f"{argument}: {names[is_flat.argmax()]!r} is constant, as the intercept is; leave it out")
    terms /= reach[:, None]
    products = np.einsum("an,bn->ab", terms, terms)
    values, vectors = np.linalg.eigh(products / np.sqrt(np.outer(products.diagonal(), products.diagonal())))
    if values[0] < 1e-10:
        involved = [name for name, share in zip(names, vectors[:, 0], strict=True) if abs(share) > 1e-3]
        raise InputError(f"{argument}: {listing(involved)} are collinear, so their slopes are open; leave one out")
    return centres
