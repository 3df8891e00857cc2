"""A start that is the stationary law of the transitions, and the M-step that this calls for."""

import numpy as np

from markova.engine.compiling import kernel
from markova.engine.inference import Expectations
from markova.engine.transitions import Transitions
from markova.hmm.rules import NO_EVIDENCE, Rules


class Stationary(Transitions):
    """Dense transitions Γ with one closed class. A change dΓ moves the law δ by δ dΓ `response`."""

    def __init__(self, matrix: np.ndarray) -> None:
        size = len(matrix)
        law, self.response = np.empty(size), np.empty((size, size))
        _solve(np.array(matrix, order="C"), law, self.response)
        super().__init__(law, matrix)

    def pulls(self, firsts: np.ndarray) -> np.ndarray:
        """(K, K) the derivative of Σ firsts · log δ by each transition, plus what makes each row's least zero."""
        _pull(self.start, self.response, firsts, pulls := np.empty(self.response.shape))
        return pulls


def maximise_stationary(chain: Stationary, expected: Expectations, rules: Rules) -> Stationary:
    """A step up Σ moves · log Γ + Σ firsts · log δ(Γ), which stands still only where that sum's gradient is zero.

    The start's pull counts as further moves. If that overshoots, the step is halved.
    """
    counts = rules.counted("transitions", expected.moves, chain.matrix)
    pulled = expected.moves + chain.matrix * chain.pulls(expected.firsts)
    matrix = rules.distributions("transitions", pulled, chain.matrix)
    before = _weighed_logs(counts, chain.matrix.copy(), expected.firsts, chain.start)
    for _ in range(12):
        new = Stationary(matrix)
        if _weighed_logs(counts, matrix, expected.firsts, new.start) >= before:
            return new
        matrix = (matrix + chain.matrix) / 2
    return chain


@kernel
def _solve(system: np.ndarray, law: np.ndarray, inverse: np.ndarray) -> None:
    """δ (I - Γ + c 1 1') = c 1', by Gauss and Jordan. `system` comes as Γ.

    The diagonal is the sum of the other moves and c is the largest such sum, so that rare moves keep their digits.
    """
    size, c = len(law), 1e-300
    for i in range(size):
        system[i, i] = 0.0
        leaving = system[i].sum()
        system[i, i], c = -leaving, max(c, leaving)
    for i in range(size):
        for j in range(size):
            system[i, j], inverse[i, j] = 1.0 - system[i, j] / c, i == j
    for k in range(size):
        pivot = k
        for i in range(k, size):
            pivot = i if abs(system[i, k]) > abs(system[pivot, k]) else pivot
        factor = 1 / system[pivot, k] if system[pivot, k] else 1e16
        for j in range(size):
            system[pivot, j], system[k, j] = system[k, j], system[pivot, j] * factor
            inverse[pivot, j], inverse[k, j] = inverse[k, j], inverse[pivot, j] * factor
        for i in range(size):
            factor = system[i, k] if i != k else 0.0
            for j in range(size):
                system[i, j] -= factor * system[k, j]
                inverse[i, j] -= factor * inverse[k, j]
    for j in range(size):
        law[j] = max(inverse[:, j].sum(), 1e-300)
    total = law.sum()
    for i in range(size):
        law[i] /= total
        for j in range(size):
            inverse[i, j] /= c


@kernel
def _pull(law: np.ndarray, response: np.ndarray, firsts: np.ndarray, out: np.ndarray) -> None:
    least = np.inf
    for j in range(len(law)):
        out[0, j] = 0.0
        for k in range(len(law)):
            out[0, j] += response[j, k] * firsts[k] / law[k]
        least = min(least, out[0, j])
    for i in range(len(law) - 1, -1, -1):
        for j in range(len(law)):
            out[i, j] = law[i] * (out[0, j] - least)


@kernel
def _weighed_logs(counts: np.ndarray, matrix: np.ndarray, firsts: np.ndarray, law: np.ndarray) -> float:
    total = 0.0
    for i in range(len(law)):
        total += firsts[i] * np.log(law[i])
        for j in range(len(law)):
            total += counts[i, j] * np.log(matrix[i, j]) if counts[i, j] > NO_EVIDENCE else 0.0
    return total
