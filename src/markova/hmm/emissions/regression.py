"""Each state emits normal numbers whose means are linear in covariates and in earlier rows."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from markova.data import checks
from markova.data.checks import Names
from markova.data.observations import Data
from markova.engine.compiling import kernel
from markova.engine.trellis import Statistics
from markova.engine.workspace import Workspace
from markova.errors import InputError
from markova.hmm.emissions.base import Domain, Emissions, count_free, standardised
from markova.hmm.emissions.gaussian import Gaussian
from markova.hmm.emissions.marginal import Marginal
from markova.hmm.emissions.normal_density import LOG_TAU, whole_density, whole_scatter
from markova.hmm.emissions.numbers import LARGEST
from markova.hmm.emissions.scale import Scale
from markova.hmm.rules import NO_EVIDENCE, Rules


class Regression(Emissions):
    """In state k a row is normal about `means[k] + slopes[k] @ (regressors - centres)`, with `covariances[k]`.

    The P regressors are the `covariates`, then the row before, and so on for `lags` rows. `slopes` is (K, D, P), or
    (K, P) for one column. Without `centres`, the means are the intercepts. The rest is as in `Gaussian`.
    A row counts only if it and its lags are whole, so the first `lags` rows of a sequence are taken as given.
    """

    family = "regression"
    domains: Mapping[str, Domain] = {"means": Domain.REAL, "slopes": Domain.REAL, "covariances": Domain.COVARIANCES}
    settings = ("covariance", "covariates", "lags", "centres")
    means: np.ndarray
    slopes: np.ndarray
    covariances: np.ndarray
    covariance: str
    centres: np.ndarray

    def __init__(
        self,
        means: Any,
        slopes: Any,
        covariances: Any,
        covariance: str | None = None,
        covariates: Sequence[str] = (),
        lags: int = 0,
        centres: Any = None,
    ) -> None:
        noise, lags = Gaussian(means, covariances, covariance), checks.whole_number("lags", lags, 0)
        names = checks.distinct_names("covariates", [covariates] if isinstance(covariates, str) else covariates)
        shape = (*noise.means.shape, len(names) + lags * noise.n_columns)
        expected = f"shape {shape}: for each state and column, a slope on each covariate and lag"
        array = checks.finite_array("slopes", checks.in_order("slopes", slopes, noise.states), [1, 2, 3], expected)
        if [n for n in array.shape if n != 1] != [n for n in shape if n != 1]:
            raise InputError(f"slopes: got shape {array.shape}; give {expected}")
        checks.refuse("slopes", array, np.abs(array) > LARGEST, f"numbers within ±{LARGEST:g}")
        middle = checks.finite_array("centres", np.zeros(shape[2]) if centres is None else centres, [1], "a list")
        if len(middle) != shape[2]:
            raise InputError(f"centres: got {len(middle)}; give {shape[2]}, one for each covariate and lag")
        own = {"slopes": array.reshape(shape), "covariates": tuple(map(str, names)), "lags": lags, "centres": middle}
        vars(self).update(noise.arguments(), states=noise.states, **own)

    @classmethod
    def blank(cls, data: Data) -> Self:
        raise InputError("family: for a regression, give the gaussian family with means_on= or lags=")

    @cached_property
    def noise(self) -> Gaussian:
        """The distribution where the regressors are at their centres."""
        return Gaussian.trusting(means=self.means, covariances=self.covariances, covariance=self.covariance)

    @property
    def intercepts(self) -> np.ndarray:
        """(K, D) the means where every regressor is zero."""
        return self.means - self.slopes @ self.centres

    @property
    def n_columns(self) -> int:
        return self.means.shape[1]

    def check_whole(self) -> None:
        self.noise.check_whole()

    def encode(self, data: Data) -> np.ndarray:
        return self.noise.encode(data)

    def with_regressors(self, values: np.ndarray, offsets: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        """(T, D + P) each row followed by its regressors, which is what the other methods take as values."""
        width, given = self.n_columns, self.n_columns + len(self.covariates)
        rows = np.empty((len(values), width + len(self.centres)))
        rows[:, :width], rows[:, width:given] = values, covariates
        for lag in range(1, self.lags + 1):
            earlier = rows[:, given + (lag - 1) * width : given + lag * width]
            earlier[lag:] = values[:-lag]
            earlier[np.minimum(offsets[:-1, None] + np.arange(lag), offsets[1:, None] - 1)] = np.nan
        return rows

    def truncate_lags(self, lag_count: int) -> Emissions:
        """Return the family with the first `lag_count` lags alone, which is Gaussian if no regressor is left."""
        regressor_count = len(self.covariates) + lag_count * self.n_columns
        if not regressor_count:
            return self.noise
        slopes = self.slopes[..., :regressor_count]
        centres = self.centres[:regressor_count]
        return type(self)(self.means, slopes, self.covariances, self.covariance, self.covariates, lag_count, centres)

    def sample(self, states: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """With the regressors at their centres."""
        return self.noise.sample(states, random)

    def simulate(
        self, states: np.ndarray, values: np.ndarray, offsets: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        """(T, D) rows. Lags that reach before a sequence are those of its first row in `values`, or else centres.

        A row of `values` that lacks its lags is kept, since the likelihood takes it as given.
        """
        drawn, regressors = self.sample(states, random), values[:, self.n_columns :] - self.centres
        given = np.where(np.isnan(regressors).any(1, keepdims=True), values[:, : self.n_columns], np.nan)
        _regress(states, offsets, self.slopes, self.centres, self.lags, np.nan_to_num(regressors), given, drawn)
        return drawn

    def marginal(self, column: int, values: np.ndarray) -> Marginal:
        shifts = (values[:, self.n_columns :] - self.centres) @ self.slopes[:, column].T
        return Marginal.of("norm", self.means[:, column] + shifts, np.sqrt(self.noise.variances[:, column]))

    @cached_property
    def _origins(self) -> np.ndarray:
        return np.concatenate([self.means, self.centres[None].repeat(self.n_states, 0)], 1)

    @cached_property
    def _whiteners(self) -> tuple[np.ndarray, np.ndarray]:
        """(K, D, D + P) what takes a centred row to standard normal residuals, and (K,) the density's peak."""
        if self.covariances.ndim == 2 or self.n_columns == 1:
            own = np.eye(self.n_columns) * self.noise.variances[:, None] ** -0.5
        else:
            own = np.linalg.inv(np.linalg.cholesky(self.covariances))
        peaks = np.log(own.diagonal(0, 1, 2)).sum(1) - self.n_columns * LOG_TAU / 2
        return np.concatenate([own, -own @ self.slopes], 2), peaks

    def log_evidence(self, tiles: np.ndarray, out: np.ndarray, work: Workspace) -> None:
        whole_density(tiles, self._origins, *self._whiteners, out, work)

    def tiled_statistics(self, tiles: np.ndarray, posterior: np.ndarray, work: Workspace) -> Statistics:
        """Of the residuals, whose squares would be lost to rounding in those of large rows and regressors."""
        return (whole_scatter(tiles, posterior, self._origins, work, self.slopes)[0],)

    def _residual_sums(self, sums: np.ndarray, change: np.ndarray | float = 0.0) -> tuple[np.ndarray, Statistics]:
        """Σ w e (regressors, 1)', and a Gaussian's statistics of e: the residuals after a change of (slopes, mean)."""
        width = self.n_columns
        to_residuals = np.zeros((self.n_states, width, sums.shape[1]))
        to_residuals[:, :, :width], to_residuals[:, :, width:] = np.eye(width), -change
        cross = to_residuals @ sums
        # What a large change leaves of the squares may be all rounding, and too wide a state is the safe mistake.
        squares = cross @ to_residuals.mT + 1e-15 * np.eye(width) * sums[:, :width, :width]
        squares = squares.diagonal(0, 1, 2) if self.covariances.ndim == 2 else squares
        return cross[:, :, width:], (sums[:, -1, -1:].repeat(width, 1), cross[:, :, -1], squares)

    def maximise(self, statistics: Statistics, rules: Rules) -> Self:
        """Weighted least squares for the change in (slopes, mean), then a Gaussian's step for the covariances."""
        if asked := rules.priors.keys() & {"means", "slopes"}:
            raise InputError(f"priors: a regression takes none for {checks.listing(asked)}; leave it out")
        sums, width = statistics[0], self.n_columns
        gram, cross = sums[:, None, width:, width:], self._residual_sums(sums)[0]
        is_free = (gram.diagonal(0, 2, 3) > NO_EVIDENCE).repeat(width, 1)
        is_free[..., :-1] &= ~rules.fixed.get("slopes", np.False_)
        is_free[..., -1] &= ~rules.fixed.get("means", np.False_)
        if self.covariances.ndim == 3 and (is_free != is_free[:, :1]).any():
            raise InputError("fixed: with correlated columns, fix a mean or slope in all of a state's columns or none")
        change = damped_solve(gram, cross, is_free)
        counts, _, squares = self._residual_sums(sums, change)[1]
        covariances = self.noise.pooled(squares, counts[:, : 1 if squares.ndim == 3 else None], rules)
        return self.replaced(
            means=self.means + change[..., -1], slopes=self.slopes + change[..., :-1], covariances=covariances
        )

    def gradient(self, statistics: Statistics) -> dict[str, np.ndarray]:
        cross, (counts, sums, squares) = self._residual_sums(statistics[0])
        own = self._whiteners[0][:, :, : self.n_columns]
        counts = counts[:, : 1 if squares.ndim == 3 else None]
        return {**self.noise.gradient((counts, sums, squares)), "slopes": own.mT @ own @ cross[:, :, :-1]}

    def missing_rows(self, values: np.ndarray) -> np.ndarray:
        return np.unique(np.flatnonzero(np.isnan(values)) // values.shape[1])

    def _pooled_residuals(self, values: np.ndarray) -> np.ndarray:
        return values[:, : self.n_columns] - (values[:, self.n_columns :] - self.centres) @ self.slopes[0].T

    def survey(self, values: np.ndarray) -> Scale:
        """Of what one regression leaves unexplained, which may be far finer than the observations' own changes."""
        width, sample = self.n_columns, values[:: len(values) // 4096 + 1]
        sample = sample[~np.isnan(sample).any(1)]
        own = self.noise.survey(values[:, :width])
        if len(sample) < 4 * values.shape[1]:
            return own
        design, centred = standardised(sample[:, width:]), sample[:, :width] - sample[:, :width].mean(0)
        left = self.noise.survey(centred - design @ np.linalg.lstsq(design, centred)[0])
        is_finer = (left.floor < own.floor) & (left.step > 1e-6 * own.step)
        return Scale(*(np.where(is_finer, *pair) for pair in zip(left, own, strict=True)))

    def features(self, values: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """The rows, what one regression leaves of them, or how that goes with each regressor."""
        choice, residuals = random.random(), self._pooled_residuals(values)
        if choice < 0.65:
            return self.noise.features(values[:, : self.n_columns] if choice < 0.25 else residuals, random)
        products = standardised(residuals)[:, :, None] * standardised(values[:, self.n_columns :])[:, None]
        return np.tanh(products.reshape(len(values), -1))

    def sort_keys(self) -> np.ndarray:
        return self.noise.sort_keys()

    def count_parameters(self, fixed: Mapping[str, Any]) -> int:
        return self.noise.count_parameters(fixed) + count_free(self.slopes, Domain.REAL, fixed.get("slopes"))

    def collapsed(self, occupancy: np.ndarray, rules: Rules) -> np.ndarray:
        return self.noise.collapsed(occupancy, rules)

    def widened(self, states: np.ndarray, rules: Rules) -> Self:
        return self.replaced(covariances=self.noise.widened(states, rules).covariances)

    def remarks(self, rules: Rules, columns: Names) -> list[str]:
        return self.noise.remarks(rules, columns[: self.n_columns])

    def ties(self) -> dict[str, np.ndarray]:
        return self.noise.ties()


def damped_solve(matrices: np.ndarray, right: np.ndarray, is_free: np.ndarray) -> np.ndarray:
    """x with matrix · x = right in the free entries and zero in the others, in any units, even if nearly singular."""
    units = is_free / np.sqrt(np.maximum(matrices.diagonal(0, -2, -1), NO_EVIDENCE))
    scaled = matrices * units[..., None] * units[..., None, :] + 1e-12 * np.eye(right.shape[-1])
    return np.linalg.solve(scaled, (right * units)[..., None])[..., 0] * units


@kernel
def _regress(
    states: np.ndarray,
    offsets: np.ndarray,
    slopes: np.ndarray,
    centres: np.ndarray,
    lags: int,
    regressors: np.ndarray,
    given: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Add the centred regressors' part to `rows`, filling in each row's lags from the row before."""
    _, width, n_regressors = slopes.shape
    n_covariates = n_regressors - lags * width
    for sequence in range(len(offsets) - 1):
        for t in range(offsets[sequence], offsets[sequence + 1]):
            for p in range(n_regressors):
                if p >= n_covariates + width and t > offsets[sequence]:
                    regressors[t, p] = regressors[t - 1, p - width] + (centres[p - width] - centres[p])
                elif p >= n_covariates and t > offsets[sequence]:
                    regressors[t, p] = rows[t - 1, p - n_covariates] - centres[p]
                for d in range(width):
                    rows[t, d] += slopes[states[t], d, p] * regressors[t, p]
            for d in range(width):
                rows[t, d] = rows[t, d] if np.isnan(given[t, d]) else given[t, d]
