"""Each state emits positive numbers whose logarithms are normal, independently in each column."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from markova.data.observations import Data
from markova.engine.compiling import kernel
from markova.engine.elementary import log
from markova.engine.trellis import Statistics
from markova.engine.vector import is_nan, load, store, where
from markova.engine.workspace import Workspace
from markova.hmm.emissions.base import Domain
from markova.hmm.emissions.columnwise import Continuous
from markova.hmm.emissions.marginal import Marginal
from markova.hmm.emissions.moments import column_moments
from markova.hmm.emissions.normal_density import IndependentNormal
from markova.hmm.emissions.numbers import ABOVE_ZERO, checked
from markova.hmm.emissions.scale import typical
from markova.hmm.rules import Rules


class LogNormal(Continuous):
    """The logarithm of column d has the mean `log_means[k, d]` and the variance `log_variances[k, d]` in state k."""

    family = "log-normal"
    domains: Mapping[str, Domain] = {"log_means": Domain.REAL, "log_variances": Domain.POSITIVE}
    support, spread = ABOVE_ZERO, ("log_variances", 1.0)
    log_means: np.ndarray
    log_variances: np.ndarray

    def __init__(self, log_means: Any, log_variances: Any) -> None:
        self._hold(log_means=log_means, log_variances=log_variances)

    @classmethod
    def blank(cls, data: Data) -> Self:
        middle = typical(checked(data, cls.support))
        return cls([np.log(np.maximum(middle, cls.support.low))], [np.ones(len(middle))])

    @staticmethod
    def rescaled(values: np.ndarray) -> np.ndarray:
        return np.log(values, dtype=np.float64)

    def sample(self, states: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return random.lognormal(self.log_means[states], np.sqrt(self.log_variances)[states])

    def marginal(self, column: int, values: np.ndarray) -> Marginal:
        return Marginal.of("lognorm", np.sqrt(self.log_variances[:, column]), 0, np.exp(self.log_means[:, column]))

    @cached_property
    def _normal(self) -> IndependentNormal:
        return IndependentNormal(self.log_means, self.log_variances)

    def log_evidence(self, tiles: np.ndarray, out: np.ndarray, work: Workspace) -> None:
        self._normal.log_density(logs := tiled_logs(tiles, work), out, work)
        _subtract(logs, out)

    def tiled_statistics(self, tiles: np.ndarray, posterior: np.ndarray, work: Workspace) -> Statistics:
        return column_moments(tiled_logs(tiles, work), posterior, self.log_means)

    def estimates(self, statistics: Statistics, rules: Rules) -> dict[str, np.ndarray]:
        counts, sums, squares = statistics
        shift = rules.kept("log_means", sums / counts, counts, np.zeros(counts.shape))
        variances = (squares - shift * (2 * sums - counts * shift)) / counts
        return {"log_means": self.log_means + shift, "log_variances": self.floored(variances, counts, rules)}

    def gradient(self, statistics: Statistics) -> dict[str, np.ndarray]:
        return dict(zip(self.domains, self._as_normal.gradient(statistics).values(), strict=True))


def tiled_logs(tiles: np.ndarray, work: Workspace) -> np.ndarray:
    _take_logs(tiles, logs := work.tiled("logs", *tiles.shape[:2]))
    return logs


@kernel
def _take_logs(tiles: np.ndarray, out: np.ndarray) -> None:
    for t in range(len(tiles)):
        for d in range(tiles.shape[1]):
            x = load(tiles, t, d)
            store(where(is_nan(x), x, log(x)), out, t, d)


@kernel
def _subtract(logs: np.ndarray, out: np.ndarray) -> None:
    """The change of variable divides the density by x."""
    for t in range(len(logs)):
        for d in range(logs.shape[1]):
            term = where(is_nan(load(logs, t, d)), 0.0, load(logs, t, d))
            for k in range(out.shape[1]):
                store(load(out, t, k) - term, out, t, k)
