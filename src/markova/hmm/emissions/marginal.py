"""One column's distribution in each state, and in any mixture of the states."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy


@dataclass(frozen=True)
class Marginal:
    """State k draws from component c of `law` with chance `weights[k, c]`, and a plain zero with chance `zeros[k]`.

    `law` is a frozen SciPy distribution with parameters of shape (C,) or (n, C). Without `weights`, state k is
    component k. In the methods `beliefs` is (n, K) the chance of each state, and `x` and the answers are (n,).
    """

    law: Any
    weights: np.ndarray | None = None
    zeros: np.ndarray | None = None

    @classmethod
    def of(cls, name: str, *parameters: Any) -> Self:
        return cls(_Law(getattr(scipy.stats, name), parameters))

    def mixed(self, shares: np.ndarray) -> Self:
        """New states, each of which picks one of these by its row of `shares`."""
        return replace(self, weights=self._shares(shares), zeros=None if self.zeros is None else shares @ self.zeros)

    def inflated(self, zeros: np.ndarray) -> Self:
        return replace(self.mixed(np.diag(1 - zeros)), zeros=zeros)

    @property
    def is_discrete(self) -> bool:
        return hasattr(self.law, "pmf")

    @property
    def n_terms(self) -> int:
        """How many components are worked out for each row, if that is not one for each state."""
        return 1 if self.weights is None else self.weights.shape[1]

    def _shares(self, beliefs: np.ndarray) -> np.ndarray:
        return beliefs if self.weights is None else beliefs @ self.weights

    def _mixture(self, beliefs: np.ndarray, by_component: np.ndarray, at_zero: Any = 0.0) -> np.ndarray:
        shares = self._shares(beliefs)
        total = np.einsum("nc,nc->n", shares, np.where(shares > 0, by_component, 0.0))
        return total if self.zeros is None else total + beliefs @ self.zeros * at_zero

    def below(self, beliefs: np.ndarray, x: np.ndarray) -> np.ndarray:
        """P(value ≤ x)."""
        return self._mixture(beliefs, self.law.cdf(x[:, None]), x >= 0)

    def above(self, beliefs: np.ndarray, x: np.ndarray) -> np.ndarray:
        """P(value > x), with all its digits however small it is."""
        return self._mixture(beliefs, self.law.sf(x[:, None]), x < 0)

    def mass(self, beliefs: np.ndarray, x: np.ndarray) -> np.ndarray:
        """P(value = x)."""
        return self._mixture(beliefs, self.law.pmf(x[:, None]) if self.is_discrete else np.zeros(1), x == 0)

    def density(self, beliefs: np.ndarray, x: np.ndarray) -> np.ndarray:
        """The mass, for counts. Otherwise that of the continuous part."""
        return self.mass(beliefs, x) if self.is_discrete else self._mixture(beliefs, self.law.pdf(x[:, None]))

    def mean(self, beliefs: np.ndarray) -> np.ndarray:
        """NaN if there is none, as for a t with at most one degree of freedom, where SciPy says infinity."""
        means = self.law.mean()
        return self._mixture(beliefs, np.where(np.isinf(means), np.nan, means))

    def quantile(self, beliefs: np.ndarray, chance: float) -> np.ndarray:
        """The least x with P(value ≤ x) ≥ chance. It lies among the components' own quantiles."""
        own = self.law.ppf(chance) + np.zeros(self._shares(beliefs).shape)
        low, high = own.min(1), own.max(1)
        if self.zeros is not None:
            low, high = np.minimum(low, 0), np.maximum(high, 0)
        low = low - 1 if self.is_discrete else low
        found = _bisect(lambda x: self.below(beliefs, x) >= chance, low, high, self.is_discrete)
        if self.zeros is not None:  # bisection only comes near to a step
            up_to_zero = self.below(beliefs, np.zeros(len(beliefs)))
            found[(up_to_zero >= chance) & (up_to_zero - beliefs @ self.zeros < chance)] = 0.0
        return found


class SymbolMarginal(Marginal):
    """Of the symbols' codes: each is a component with no `law`, and `weights` holds their chances."""

    is_discrete, n_terms = True, 1

    @cached_property
    def _tables(self) -> np.ndarray:
        """(3, M, K) the chance of each code, of any up to it, and of any after it."""
        chances = np.asarray(self.weights).T
        return np.array([chances, chances.cumsum(0), chances[::-1].cumsum(0)[::-1] - chances])

    def _look_up(self, table: int, beliefs: np.ndarray, x: np.ndarray) -> np.ndarray:
        return np.einsum("nk,nk->n", beliefs, self._tables[table, np.fmax(x, 0).astype(np.intp)])

    def mass(self, beliefs: np.ndarray, x: np.ndarray) -> np.ndarray:
        return self._look_up(0, beliefs, x)

    def below(self, beliefs: np.ndarray, x: np.ndarray) -> np.ndarray:
        return self._look_up(1, beliefs, x)

    def above(self, beliefs: np.ndarray, x: np.ndarray) -> np.ndarray:
        return self._look_up(2, beliefs, x)


class CircularMarginal(Marginal):
    """Of angles. The circle is cut opposite the mean direction, and chances are counted from there."""

    def _turned(self, beliefs: np.ndarray, x: np.ndarray) -> np.ndarray:
        """The cumulative chance, which gains one with each full turn."""
        return self._mixture(beliefs, self.law.cdf(x[:, None]), np.floor(x / (2 * np.pi)))

    def below(self, beliefs: np.ndarray, x: np.ndarray) -> np.ndarray:
        mean = self.mean(beliefs)
        origin = self._turned(beliefs, mean - np.pi)
        return np.clip(self._turned(beliefs, mean + wrapped(x - mean)) - origin, 1e-16, 1 - 1e-16)

    def above(self, beliefs: np.ndarray, x: np.ndarray) -> np.ndarray:
        return 1 - self.below(beliefs, x)

    def mean(self, beliefs: np.ndarray) -> np.ndarray:
        concentrations, directions = self.law.parameters
        arrows = scipy.special.i1e(concentrations) / scipy.special.i0e(concentrations) * np.exp(1j * directions)
        return np.angle(self._mixture(beliefs, arrows, 1.0))

    def quantile(self, beliefs: np.ndarray, chance: float) -> np.ndarray:
        low = self.mean(beliefs) - np.pi
        goal = self._turned(beliefs, low) + chance
        return _bisect(lambda x: self._turned(beliefs, x) >= goal, low, low + 2 * np.pi, False)


def wrapped(angles: np.ndarray) -> np.ndarray:
    """From -π to π."""
    return angles - 2 * np.pi * np.round(angles / (2 * np.pi))


class _Law:
    """A frozen distribution. SciPy's own writes a new docstring each time, which takes longer than a forecast."""

    def __init__(self, family: Any, parameters: tuple[Any, ...]) -> None:
        self.family, self.parameters = family, parameters

    def __getattr__(self, name: str) -> Any:
        method = getattr(self.family, name)
        return lambda *x: method(*x, *self.parameters)


def _bisect(is_reached: Any, low: np.ndarray, high: np.ndarray, is_whole: bool) -> np.ndarray:
    for _ in range(64):
        middle = np.ceil((low + high) / 2) if is_whole else (low + high) / 2
        if not ((low < middle) & (middle < high)).any():
            break
        reached = is_reached(middle)
        low, high = np.where(reached, low, middle), np.where(reached, middle, high)
    return high
