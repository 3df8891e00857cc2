"""What families of independent numeric columns share: checks, floors, and densities that are linear in some terms."""

from abc import abstractmethod
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from markova.data import checks
from markova.data.checks import Names
from markova.data.observations import Data, width_of
from markova.engine.compiling import kernel
from markova.engine.products import PANEL
from markova.engine.trellis import Statistics
from markova.engine.vector import is_nan, load, splat, store, sum_lanes, where
from markova.errors import InputError
from markova.hmm.emissions.base import Domain, Emissions, standardised
from markova.hmm.emissions.gaussian import Gaussian
from markova.hmm.emissions.numbers import LARGEST, Support, check_width, checked
from markova.hmm.emissions.scale import Scale, measure
from markova.hmm.rules import Rules


class Columnwise(Emissions):
    """Every parameter is (K, D). For one column, a number for each state will do."""

    support: ClassVar[Support]
    takes_priors: ClassVar[bool] = False
    may_be_zero: ClassVar[tuple[str, ...]] = ()
    """The positive parameters that may be zero too."""

    def _hold(self, **given: Any) -> None:
        states = next(filter(None, map(checks.keys_of, given.values())), None)
        shape = None
        for name, value in given.items():
            value = checks.in_order(name, value, states)
            array = checks.finite_array(name, value, [1, 2], "a number, or a row of numbers, for each state")
            table = array.reshape(len(array), -1)
            if table.shape != (shape := shape or table.shape):
                raise InputError(f"{name}: got shape {table.shape}; give {shape}, to match the {next(iter(given))}")
            checks.refuse(name, array, np.abs(array) > LARGEST, f"numbers within ±{LARGEST:g}", states)
            if self.domains[name] is Domain.CHANCE:
                checks.refuse(name, array, (array < 0) | (array > 1), "probabilities from 0 to 1", states)
            elif name in self.may_be_zero:
                checks.refuse(name, array, array < 0, "numbers from 0 up", states)
            elif self.domains[name] is Domain.POSITIVE:
                checks.refuse(name, array, array < 1e-300, "numbers above 0", states)
            vars(self)[name] = table
        vars(self)["states"] = states

    @classmethod
    def blank(cls, data: Data) -> Self:
        return cls(*[np.full((1, width_of(data)), 0.5)] * len(cls.domains))

    @property
    def n_columns(self) -> int:
        return getattr(self, next(iter(self.domains))).shape[1]

    def encode(self, data: Data) -> np.ndarray:
        check_width(data, self.n_columns)
        return checked(data, self.support)

    def maximise(self, statistics: Statistics, rules: Rules) -> Self:
        if not self.takes_priors and (asked := [name for name in rules.priors if name in self.domains]):
            raise InputError(f"priors: the {self.family} family takes none for {checks.listing(asked)}; leave it out")
        with np.errstate(all="ignore"):  # a state with no rows gives 0 / 0, and keeps its parameters
            return self.replaced(**self.estimates(statistics, rules))

    @abstractmethod
    def estimates(self, statistics: Statistics, rules: Rules) -> dict[str, np.ndarray]:
        """The parameters after an M-step."""


class Continuous(Columnwise):
    """A narrow state looks normal on some scale, and there the Gaussian's floors and signs of collapse apply."""

    has_density = True
    spread: ClassVar[tuple[str, float]]
    """A parameter, and the power of it that is a narrow state's variance on that scale."""

    @staticmethod
    def rescaled(values: np.ndarray) -> np.ndarray:
        return values

    def survey(self, values: np.ndarray) -> Scale:
        return measure(self.rescaled(values))

    def features(self, values: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return self._as_normal.features(self.rescaled(values), random)

    def sort_keys(self) -> np.ndarray:
        return standardised(np.hstack(list(self.parameters.values())))

    @cached_property
    def _as_normal(self) -> Gaussian:
        variances = np.maximum(getattr(self, self.spread[0]), 1e-150) ** self.spread[1]
        return Gaussian.trusting(means=np.zeros(variances.shape), covariances=variances, covariance="diag")

    def floored(self, new: np.ndarray, counts: np.ndarray, rules: Rules) -> np.ndarray:
        """The estimate of the spread, no narrower than the floor."""
        name, power = self.spread
        limit = (rules.survey.floor if rules.min_variance is None else rules.min_variance) ** (1 / power)
        new = np.fmax(new, limit) if power > 0 else np.fmin(new, np.minimum(limit, self.ceilings[name]))
        return rules.kept(name, new, counts, getattr(self, name))

    def collapsed(self, occupancy: np.ndarray, rules: Rules) -> np.ndarray:
        return self._as_normal.collapsed(occupancy, rules)

    def widened(self, states: np.ndarray, rules: Rules) -> Self:
        name, power = self.spread
        return self.replaced(**{name: self._as_normal.widened(states, rules).covariances ** (1 / power)})

    def remarks(self, rules: Rules, columns: Names) -> list[str]:
        return self._as_normal.remarks(rules, columns)


@kernel
def linear_density(first: np.ndarray, second: np.ndarray, coefficients: np.ndarray, out: np.ndarray) -> None:
    """Σ a + b · first + c · second over the columns, for (3, K, D) coefficients. NaN in `first` is a missing value."""
    _, n_states, n_columns = coefficients.shape
    for t in range(len(out)):
        for k in range(n_states):
            total = splat(0.0)
            for d in range(n_columns):
                x, y = load(first, t, d), load(second, t, d)
                term = coefficients[0, k, d] + coefficients[1, k, d] * x + coefficients[2, k, d] * y
                total += where(is_nan(x), 0.0, term)
            store(total, out, t, k)


def linear_sums(first: np.ndarray, second: np.ndarray, posterior: np.ndarray) -> Statistics:
    """Σ w, Σ w · first and Σ w · second, each (K, D)."""
    sums = np.zeros((3, posterior.shape[1], first.shape[1]))
    _add_terms(first, second, posterior, sums)
    return sums[0], sums[1], sums[2]


@kernel
def _add_terms(first: np.ndarray, second: np.ndarray, posterior: np.ndarray, sums: np.ndarray) -> None:
    _, n_states, n_columns = sums.shape
    for begin in range(0, len(first), PANEL):
        for k in range(n_states):
            for d in range(n_columns):
                count = a = b = splat(0.0)
                for t in range(begin, min(begin + PANEL, len(first))):
                    x, weight = load(first, t, d), load(posterior, t, k)
                    count += where(is_nan(x), 0.0, weight)
                    a += where(is_nan(x), 0.0, weight * x)
                    b += where(is_nan(x), 0.0, weight * load(second, t, d))
                sums[0, k, d] += sum_lanes(count)
                sums[1, k, d] += sum_lanes(a)
                sums[2, k, d] += sum_lanes(b)
