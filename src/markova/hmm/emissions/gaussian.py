"""Each state emits numbers from a normal distribution."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from markova.data import checks
from markova.data.checks import Names
from markova.data.observations import Data
from markova.engine.trellis import Statistics
from markova.engine.workspace import Workspace
from markova.hmm.emissions.base import Domain, Emissions, count_free, standardised
from markova.hmm.emissions.covariances import at_least, check_covariances, outer, shaped
from markova.hmm.emissions.marginal import Marginal
from markova.hmm.emissions.normal_density import CorrelatedNormal, IndependentNormal
from markova.hmm.emissions.numbers import FINITE, LARGEST, check_width, checked
from markova.hmm.emissions.scale import Scale, measure, typical
from markova.hmm.rules import Rules


class Gaussian(Emissions):
    """(K, D) `means`, with (K, D) variances or (K, D, D) matrices as `covariances`.

    For one column, a number for each state will do. `covariance` says what fitting keeps to: a "full" matrix for
    each state, a "diag"onal one, one matrix "tied" across states, or one "spherical" variance for each state.
    It follows from the shape, except that a single (D, D) matrix needs `covariance="tied"`.
    """

    family = "gaussian"
    domains: Mapping[str, Domain] = {"means": Domain.REAL, "covariances": Domain.COVARIANCES}
    settings: ClassVar[tuple[str, ...]] = ("covariance",)
    has_density = True
    means: np.ndarray
    covariances: np.ndarray
    covariance: str

    def __init__(self, means: Any, covariances: Any, covariance: str | None = None) -> None:
        states = checks.keys_of(means) or checks.keys_of(covariances)
        means = checks.in_order("means", means, states)
        means = checks.finite_array("means", means, [1, 2], "a mean, or a row of means, for each state")
        means = means.reshape(len(means), -1)
        checks.refuse("means", means, np.abs(means) > LARGEST, f"numbers within ±{LARGEST:g}", states)
        covariances = checks.in_order("covariances", covariances, states)
        covariances, covariance = shaped(covariances, covariance, *means.shape)
        check_covariances(covariances, covariance, states)
        vars(self).update(means=means, covariances=covariances, covariance=covariance, states=states)

    @classmethod
    def blank(cls, data: Data, covariance: str | None = None) -> Self:
        scale = measure(values := checked(data, FINITE))
        covariance = covariance or ("full" if values.shape[1] > 1 else "diag")
        variances = np.maximum(np.square(scale.step), scale.floor)
        spread = {"diag": variances, "spherical": variances.max()}.get(covariance, np.diag(variances))
        return cls([typical(values)], [spread], covariance)

    @property
    def n_columns(self) -> int:
        return self.means.shape[1]

    @property
    def variances(self) -> np.ndarray:
        """(K, D) the variance of each column in each state."""
        return self.covariances if self.covariances.ndim == 2 else np.einsum("kdd->kd", self.covariances)

    def check_whole(self) -> None:
        if self.covariance == "tied":  # a mixture ties them within each state only
            differs = self.covariances != self.covariances[0]
            checks.refuse("covariances", self.covariances, differs, "the same matrix for every state, as they are tied")

    def encode(self, data: Data) -> np.ndarray:
        check_width(data, self.n_columns)
        return checked(data, FINITE)

    def sample(self, states: np.ndarray, random: np.random.Generator) -> np.ndarray:
        noise = random.standard_normal((len(states), self.n_columns))
        if self.covariances.ndim == 2:
            return self.means[states] + noise * np.sqrt(self.covariances)[states]
        for k, root in enumerate(np.linalg.cholesky(self.covariances)):
            noise[states == k] @= root.T
        return self.means[states] + noise

    @cached_property
    def _normal(self) -> IndependentNormal | CorrelatedNormal:
        return self._prepare_density()

    def _prepare_density(self) -> IndependentNormal | CorrelatedNormal:
        if self.covariances.ndim == 2 or self.covariances.shape[1] == 1:
            return IndependentNormal(self.means, self.variances)
        return CorrelatedNormal(self.means, self.covariances)

    def log_evidence(self, tiles: np.ndarray, out: np.ndarray, work: Workspace) -> None:
        self._normal.log_density(tiles, out, work)

    def tiled_statistics(self, tiles: np.ndarray, posterior: np.ndarray, work: Workspace) -> Statistics:
        return self._normal.statistics(tiles, posterior, work)

    def survey(self, values: np.ndarray) -> Scale:
        return measure(values)

    def maximise(self, statistics: Statistics, rules: Rules) -> Self:
        counts, sums, squares = statistics  # about the present means
        product = np.multiply if self.covariances.ndim == 2 else outer
        squares = squares.reshape(self.covariances.shape)
        prior = rules.priors.get("means")  # imaginary rows that pull the mean, and add their distance to the scatter
        pull = prior.total - prior.weight * self.means if prior else None
        pulled = (sums + pull, counts + prior.weight) if prior else (sums, counts)
        shift = rules.ratio("means", *pulled, np.zeros(sums.shape))
        centre = self.spread_centre(shift)
        scatter = squares - product(centre, sums + sums - counts * centre)
        if prior:
            distance = pull - prior.weight * shift
            scatter += product(distance, distance / np.maximum(prior.weight, 1e-300))
        return self.replaced(means=self.means + shift, covariances=self.pooled(scatter, counts, rules))

    @staticmethod
    def spread_centre(shift: np.ndarray) -> np.ndarray:
        """How far from the present means the spread is measured: at the new ones."""
        return shift

    def pooled(self, scatter: np.ndarray, counts: np.ndarray, rules: Rules) -> np.ndarray:
        prior = rules.prior("covariances")
        floor = rules.survey.floor if rules.min_variance is None else rules.min_variance + 0 * rules.survey.floor
        if self.covariance == "spherical":
            varying = (rules.survey.step > 0) | (rules.min_variance is not None)
            floor = floor[varying].min() if varying.any() else floor[0]
            scatter, counts = scatter.mean(1, keepdims=True).repeat(self.n_columns, 1), counts.mean(1, keepdims=True)
        if scatter.ndim == 3:
            scatter, counts = (scatter + scatter.mT) / 2, counts[:, :, None]
        if self.covariance == "tied":
            tie = rules.tied_states or len(counts)
            scatter, counts = (a.reshape(-1, tie, *a.shape[1:]).sum(1).repeat(tie, 0) for a in (scatter, counts))
        estimate = rules.ratio("covariances", scatter + prior.total, counts + prior.weight, self.covariances)
        floored = np.maximum(estimate, floor) if estimate.ndim == 2 else at_least(estimate, floor)
        return np.where(rules.fixed["covariances"], estimate, floored) if "covariances" in rules.fixed else floored

    def features(self, values: np.ndarray, random: np.random.Generator) -> np.ndarray:
        levels, choice = standardised(values), random.random()
        if choice < 0.25:  # ranks, so that one wide state or an outlier does not dwarf the others
            return standardised(np.transpose(list(map(_ranks, levels.round(9).T))))
        if choice < 0.7 or self.covariance == "tied":
            return levels
        return np.hstack([levels, 2 * standardised(np.sqrt(np.abs(levels)))])  # states may differ in spread alone

    def sort_keys(self) -> np.ndarray:
        deviations = np.sqrt(self.variances)
        return np.hstack([self.means - self.means.min(0), deviations]) / np.tile(deviations.max(0), 2)

    def count_parameters(self, fixed: Mapping[str, Any]) -> int:
        kind, width = self.covariance, self.n_columns
        owners = 1 if kind == "tied" else self.n_states
        spread = owners * {"diag": width, "spherical": 1}.get(kind, width * (width + 1) // 2)
        if "covariances" in fixed:
            held = fixed["covariances"][:owners]
            spread -= int((held[:, 0] if kind == "spherical" else held if kind == "diag" else np.tril(held)).sum())
        return count_free(self.means, Domain.REAL, fixed.get("means")) + spread

    def collapsed(self, occupancy: np.ndarray, rules: Rules) -> np.ndarray:
        scale, watched = rules.survey, rules.survey.can_collapse
        if rules.min_variance is not None or self.covariance == "tied" or not np.count_nonzero(watched):
            return super().collapsed(occupancy, rules)
        spread = self.covariances[:, watched]
        if spread.ndim == 2:  # the variance in the narrowest direction, in floors and in typical steps
            floors, steps = (spread / scale.floor[watched]).min(1), (spread / scale.step[watched] ** 2).min(1)
        else:
            units = np.array([np.sqrt(scale.floor[watched]), scale.step[watched]])
            floors, steps = np.linalg.eigvalsh(spread[:, :, watched] / outer(units, units)[:, None])[..., 0]
        # A value that a quarter of the rows repeat is a real state: a machine that is off, say.
        on_one_value = (floors < 2) & (occupancy < occupancy.sum() / 4)
        on_few_rows = (steps < 0.01) & (occupancy < 10 + self.n_columns)
        return (on_one_value | on_few_rows) & (occupancy > 0.5)

    def widened(self, states: np.ndarray, rules: Rules) -> Self:
        scale, spread = rules.survey, self.covariances.copy()
        ordinary = np.where(scale.can_collapse, np.square(2 * scale.step), scale.floor)  # a step is 0.45 deviations
        spread[states] = (
            np.maximum(spread[states], ordinary) if spread.ndim == 2 else at_least(spread[states], ordinary)
        )
        return self.replaced(covariances=spread)

    def remarks(self, rules: Rules, columns: Names) -> list[str]:
        notes, narrowest = [], self.variances.min(0) / rules.survey.floor
        for name, step, floors in zip(columns, rules.survey.step.tolist(), narrowest.tolist(), strict=True):
            if not step:
                notes.append(f"Column {name!r} is constant, so it says nothing about the states.")
            elif floors < 1.001 and rules.min_variance is None:
                notes.append(f"A state sits on one value of column {name!r}. If it holds codes, make it categorical.")
        return notes

    def marginal(self, column: int, values: np.ndarray) -> Marginal:
        return Marginal.of("norm", self.means[:, column], np.sqrt(self.variances[:, column]))

    def gradient(self, statistics: Statistics) -> dict[str, np.ndarray]:
        counts, sums, squares = statistics
        spread = self.covariances
        if spread.ndim == 2 or self.n_columns == 1:
            variances = self.variances
            by_spread = (squares.reshape(sums.shape) / variances - counts) / (2 * variances)
            return {"means": sums / variances, "covariances": by_spread.reshape(spread.shape)}
        precisions = np.linalg.inv(spread)
        by_spread = precisions @ (squares - counts[:, :, None] * spread) @ precisions / 2
        return {"means": np.einsum("kde,ke->kd", precisions, sums), "covariances": by_spread}

    def ties(self) -> dict[str, np.ndarray]:
        places = np.arange(self.covariances.size).reshape(self.covariances.shape)
        if places.ndim == 3:
            places = np.minimum(places, places.mT)
        shared = {"tied": places[:1], "spherical": places[:, :1]}.get(self.covariance, places)
        return {"covariances": np.broadcast_to(shared, places.shape)}


def _ranks(column: np.ndarray) -> np.ndarray:
    """How many values lie below each."""
    _, places, counts = np.unique(column, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts)[places]
