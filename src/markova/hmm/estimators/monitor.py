"""The record of a fit's progress."""

import sys
from collections import deque


class ConvergenceMonitor:
    """`history` holds the log-likelihood or lower bound at each iteration and `iter` counts them.

    `converged` may be overridden.
    """

    __module__ = "markova.hmm"  # so that pickles hold the public path

    has_objective_converged: bool | None = None
    """The estimator's result for the last iteration, where `history` alone cannot show it, as with a prior."""

    def __init__(self, tol: float, n_iter: int, verbose: bool) -> None:
        self.tol, self.n_iter, self.verbose = tol, n_iter, verbose
        self.history: deque[float] = deque()
        self.iter = 0

    def _reset(self) -> None:
        self.history.clear()
        self.iter, self.has_objective_converged = 0, None

    def report(self, log_prob: float) -> None:
        gain = log_prob - self.history[-1] if self.history else float("nan")
        self.history.append(log_prob)
        self.iter, self.has_objective_converged = self.iter + 1, None
        if self.verbose:
            print(f"{self.iter:>10d} {log_prob:>16.8f} {gain:>+16.8f}", file=sys.stderr)

    @property
    def converged(self) -> bool:
        """Whether the last iteration gained less than `tol`. Running out of iterations is not converging."""
        if self.has_objective_converged is not None:
            return self.has_objective_converged
        return len(self.history) > 1 and self.history[-1] - self.history[-2] < self.tol

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(converged={self.converged}, iter={self.iter}, n_iter={self.n_iter}, tol={self.tol})"
        )
