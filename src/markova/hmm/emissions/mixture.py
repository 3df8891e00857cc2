"""Each state emits from a mixture of components of another family."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from markova.data import checks
from markova.data.checks import Names
from markova.data.observations import Data
from markova.engine.compiling import kernel
from markova.engine.elementary import exp, log
from markova.engine.products import PANEL
from markova.engine.sampling import choose
from markova.engine.transitions import logarithm
from markova.engine.trellis import Statistics
from markova.engine.vector import load, maximum, splat, store, sum_lanes
from markova.engine.workspace import Workspace
from markova.errors import InputError
from markova.hmm.clusters import cluster
from markova.hmm.emissions.base import Domain, Emissions, count_free, per
from markova.hmm.emissions.marginal import Marginal
from markova.hmm.rules import Prior, Rules


class Mixture(Emissions):
    """State k picks component m with probability `weights[k, m]`, which then emits as state k·M + m of `components`.

    In `parameters` the components' arrays have the shape (K, M, ...).
    """

    family = "mixture"
    weights: np.ndarray
    components: Emissions

    def __init__(self, weights: Any, components: Emissions) -> None:
        table = checks.finite_array("weights", weights, [2], "a row for each state and a column for each component")
        checks.check_distributions("weights", table)
        if not isinstance(components, Emissions) or components.n_states != table.size:
            raise InputError(f"components: give a family with {table.size} states, one for each of the weights")
        if "weights" in components.domains or not components.domains or components.family == "regression":
            raise InputError(f"components: the {components.family} family cannot be mixed")
        vars(self).update(weights=table, components=components)

    @classmethod
    def of(cls, blank: Emissions, n_components: int) -> Self:
        """One state that mixes copies of a one-state family."""
        return cls(np.full((1, n_components), 1 / n_components), blank.take([0] * n_components))

    @property
    def domains(self) -> dict[str, Domain]:  # type: ignore[override]
        return {"weights": Domain.PROBABILITIES, **self.components.domains}

    @property
    def parameters(self) -> dict[str, np.ndarray]:
        return {"weights": self.weights, **self._by_state(self.components.parameters)}

    @property
    def component_count(self) -> int:  # type: ignore[override]
        return self.weights.shape[1]

    @property
    def n_columns(self) -> int | None:
        return self.components.n_columns

    @property
    def alphabets(self) -> dict[int, Names]:
        return self.components.alphabets

    def arguments(self) -> dict[str, Any]:
        return {"weights": self.weights, "components": self.components}

    def replaced(self, **parameters: np.ndarray) -> Self:
        components = self.components.replaced(**_by_component(parameters))
        return self.trusting(weights=parameters.get("weights", self.weights), components=components)

    def encode(self, data: Data) -> np.ndarray:
        return self.components.encode(data)

    def sample(self, states: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return self.components.sample(states * self.weights.shape[1] + choose(self.weights, states, random), random)

    @cached_property
    def _log_weights(self) -> np.ndarray:
        return logarithm(self.weights)

    def log_evidence(self, tiles: np.ndarray, out: np.ndarray, work: Workspace) -> None:
        shares = work.tiled("shares", len(tiles), self.weights.size)
        self.components.log_evidence(tiles, shares, work.inner(0))
        _mix(self._log_weights, shares, out)

    def tiled_statistics(self, tiles: np.ndarray, posterior: np.ndarray, work: Workspace) -> Statistics:
        shares, counts = work.tiled("shares", len(tiles), self.weights.size), np.zeros(self.weights.shape)
        _share_out(posterior, shares, counts)
        return counts, self.components.tiled_statistics(tiles, shares, work.inner(0))

    @classmethod
    def blank(cls, data: Data) -> Self:
        raise InputError("family: for a mixture, name the components' family and give mixtures=")

    def start_statistics(self, values: np.ndarray, weights: np.ndarray, random: np.random.Generator) -> Statistics:
        """Each state's rows are clustered again, since components that start alike stay alike."""
        n_states, n_components = self.weights.shape
        features, states = self.components.features(values, random), weights.argmax(1)
        chosen = np.zeros(len(values), np.int64)
        for k in np.unique(states):
            chosen[states == k] = cluster(features[states == k], n_components, random, rounds=5)
        shares = np.repeat(weights.min(1) / n_components, self.weights.size).reshape(-1, n_states, n_components)
        shares[np.arange(len(values)), states, chosen] += weights.max(1)
        return shares.sum(0), self.components.start_statistics(values, shares.reshape(len(values), -1), random)

    def maximise(self, statistics: Statistics, rules: Rules) -> Self:
        weights = rules.distributions("weights", statistics[0], self.weights)
        return self.trusting(weights=weights, components=self.components.maximise(statistics[1], self._inner(rules)))

    def regularize(self, statistics: Statistics, rules: Rules) -> Self:
        weights = rules.floor_distributions("weights", self.weights, statistics[0].sum(1))
        return self.trusting(weights=weights, components=self.components.regularize(statistics[1], self._inner(rules)))

    def _inner(self, rules: Rules) -> Rules:
        totals, weights = (_by_component({name: prior[n] for name, prior in rules.priors.items()}) for n in (0, 1))
        priors = {name: Prior(total, weights[name]) for name, total in totals.items()}
        return replace(rules, fixed=_by_component(rules.fixed), priors=priors, tied_states=self.weights.shape[1])

    def missing_rows(self, values: np.ndarray) -> np.ndarray:
        return self.components.missing_rows(values)

    def survey(self, values: np.ndarray) -> Any:
        return self.components.survey(values)

    def features(self, values: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Half of the time, which of K·M clusters a row is in: a state's components need not lie near each other."""
        features = self.components.features(values, random)
        if random.random() < 0.5:
            return features
        return np.eye(self.weights.size)[cluster(features, self.weights.size, random, rounds=5)]

    def sort_keys(self) -> np.ndarray:
        return np.einsum("km,kmn->kn", self.weights, self.components.sort_keys().reshape(*self.weights.shape, -1))

    def tidied(self) -> Self:
        groups = np.arange(self.weights.size).reshape(self.weights.shape)
        order = np.array([group[self.components.take(group).order()] for group in groups])
        return self.trusting(weights=self.weights.ravel()[order], components=self.components.take(order.ravel()))

    def count_parameters(self, fixed: Mapping[str, Any]) -> int:
        inner = _by_component(fixed)
        if getattr(self.components, "covariance", None) == "tied":  # within each state, so count state by state
            groups = np.arange(self.weights.size).reshape(self.weights.shape)
            parts = [(self.components.take(g), {name: mask[g] for name, mask in inner.items()}) for g in groups]
        else:
            parts = [(self.components, inner)]
        own = count_free(self.weights, Domain.PROBABILITIES, fixed.get("weights"))
        return own + sum(part.count_parameters(held) for part, held in parts)

    def collapsed(self, occupancy: np.ndarray, rules: Rules) -> np.ndarray:
        by_component = self.components.collapsed((occupancy[:, None] * self.weights).ravel(), rules)
        return np.asarray(by_component.reshape(self.weights.shape).any(1))

    def widened(self, states: np.ndarray, rules: Rules) -> Self:
        components = self.components.widened(states.repeat(self.weights.shape[1]), rules)
        return self.trusting(weights=self.weights, components=components)

    def remarks(self, rules: Rules, columns: Names) -> list[str]:
        return self.components.remarks(rules, columns)

    @property
    def can_be_bold(self) -> bool:
        return self.components.can_be_bold

    @property
    def ceilings(self) -> dict[str, float]:
        return self.components.ceilings

    def marginal(self, column: int, values: np.ndarray) -> Marginal | None:
        inner, shares = self.components.marginal(column, values), np.eye(self.n_states)[:, :, None] * self.weights
        return inner and inner.mixed(shares.reshape(self.n_states, -1))

    def gradient(self, statistics: Statistics) -> dict[str, np.ndarray] | None:
        inner = self.components.gradient(statistics[1])
        return inner and {"weights": per(statistics[0], self.weights), **self._by_state(inner)}

    def ties(self) -> dict[str, np.ndarray]:
        """Components are tied within a state only."""
        inner = self._by_state(self.components.ties()).items()
        return {name: a + a.size * checks.by_state(np.arange(self.n_states), a.ndim) for name, a in inner}

    def _by_state(self, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {name: array.reshape(self.weights.shape + array.shape[1:]) for name, array in arrays.items()}


def _by_component(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The components' arrays, from the shape (K, M, ...) to (K·M, ...)."""
    inner = (item for item in arrays.items() if item[0] not in ("start", "transitions", "weights"))
    return {name: array.reshape(-1, *array.shape[2:]) if np.ndim(array) else array for name, array in inner}


@kernel
def _mix(log_weights: np.ndarray, shares: np.ndarray, out: np.ndarray) -> None:
    """Sum the components' log-densities into `out`, and replace them by P(component | state, row)."""
    n_states, n_components = log_weights.shape
    for t in range(len(out)):
        for k in range(n_states):
            first, top, total = k * n_components, splat(-np.inf), splat(0.0)
            for m in range(n_components):
                top = maximum(top, load(shares, t, first + m) + log_weights[k, m])
            for m in range(n_components):
                share = exp(load(shares, t, first + m) + log_weights[k, m] - top)
                store(share, shares, t, first + m)
                total += share
            store(top + log(total), out, t, k)
            rescale = 1.0 / maximum(total, 1.0)
            for m in range(n_components):
                store(load(shares, t, first + m) * rescale, shares, t, first + m)


@kernel
def _share_out(posterior: np.ndarray, shares: np.ndarray, counts: np.ndarray) -> None:
    n_states, n_components = counts.shape
    for first in range(0, len(shares), PANEL):
        for k in range(n_states):
            for m in range(n_components):
                count = splat(0.0)
                for t in range(first, min(first + PANEL, len(shares))):
                    share = load(shares, t, k * n_components + m) * load(posterior, t, k)
                    store(share, shares, t, k * n_components + m)
                    count += share
                counts[k, m] += sum_lanes(count)
