"""A classifier's predicted probabilities as emissions, as in a hybrid HMM (Bourlard and Morgan, 1994)."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from markova.data import checks
from markova.data.observations import Data, width_of
from markova.errors import InputError, RowError
from markova.hmm.emissions.numbers import Support, check_width, checked
from markova.hmm.emissions.precomputed import Precomputed, check_complete_rows, compute_sum_tolerance

PROBABILITY = Support(0.0, 1.0 + 1e-6, False, "a probability from 0 to 1 (for logarithms, family='precomputed')")
ZERO_RATIO = 1e-3
"""The highest likelihood ratio for a predicted probability of zero, which trees and nearest neighbors often give."""


class ClassProbabilities(Precomputed):
    """The observations are (T, K) values of P(state k | row t), such as a classifier's `predict_proba` returns.

    By Bayes' rule P(row | state) is proportional to P(state | row) / `priors[state]`, where `priors` are the class
    frequencies that the classifier assumes. A zero makes a state the least likely of its row, but not impossible.
    """

    family = "class-probabilities"
    settings = ("priors",)
    priors: np.ndarray

    def __init__(self, priors: Any) -> None:
        states = checks.keys_of(priors)
        array = checks.finite_array("priors", checks.in_order("priors", priors, states), [1], "one for each state")
        checks.refuse("priors", array, array < 1e-100, "probabilities above 0", states)
        checks.check_distributions("priors", array)
        vars(self).update(priors=array, states=states)

    @classmethod
    def blank(cls, data: Data) -> Self:
        class_count = width_of(data)
        if class_count < 2:
            raise InputError("x: expected a column of probabilities for each class, got 1 column; give p and 1 - p")
        return cls(np.full(class_count, 1 / class_count))

    @property
    def n_states(self) -> int:
        return len(self.priors)

    def ordered_as(self, states: checks.Names | None) -> Self:
        if self.states is None:
            return self
        return type(self)(checks.in_order("priors", dict(zip(self.states, self.priors, strict=True)), states))

    def calibrate(self, sum_columns: Callable[[], np.ndarray], label_counts: np.ndarray | None) -> Self:
        """Take the label frequencies as priors. Without them, take the mean predicted probabilities."""
        frequencies = label_counts if label_counts is not None and label_counts.all() else sum_columns()
        frequencies = np.clip(np.nan_to_num(frequencies), 1e-6, 1e100)  # `encode` reports invalid values by row
        return type(self)(frequencies / frequencies.sum())

    def encode(self, data: Data) -> np.ndarray:
        check_width(data, self.n_states)
        probabilities = checked(data, PROBABILITY)
        check_complete_rows(probabilities)
        totals = probabilities.sum(1)
        if (is_invalid := np.abs(totals - 1) > compute_sum_tolerance(self.n_states)).any():
            row = int(is_invalid.argmax())
            raise RowError(row, f"expected class probabilities that sum to 1, got a sum of {totals[row]:g}")
        ratios = probabilities / self.priors
        is_zero = ratios == 0
        smallest_ratios = ratios.min(1, keepdims=True, initial=np.inf, where=~is_zero)
        np.copyto(ratios, np.clip(smallest_ratios / 2, 5e-324, ZERO_RATIO), where=is_zero)
        return np.log(ratios, out=ratios)
