"""The classifiers as scikit-learn estimators.

In each, text columns are categories, and `categorical` names columns of numbers that are too, or is True for all.
"""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from markova.classify import settings
from markova.classify.classifier import decision_values
from markova.classify.estimator_base import Estimator, ProbabilityEstimator, RuleEstimator
from markova.classify.inputs import CodeBook, read_classes
from markova.classify.svm.model import UNCONVERGED
from markova.data.checks import Names, listing
from markova.data.diagram import Diagram
from markova.errors import InputError


@dataclass(eq=False, repr=False)
class NaiveBayes(ProbabilityEstimator, settings.BayesSettings):
    """Columns that are independent given the class. A gap or an unseen category is left out of a row's score.

    Args:
        smoothing: Added to each count: 1 is Laplace's rule and 0 maximum likelihood. The prior is never smoothed.
        family: Of the numbers, or a mapping by column: "gaussian", "bernoulli" or "multinomial". "auto" is Bernoulli
            for zeros and ones, and otherwise Gaussian or, in a sparse matrix, multinomial.
    """

    _method = "bayes"

    def predict_joint_log_proba(self, X: Any) -> np.ndarray:
        """log P(row, class)."""
        rows = self._rows(X)
        return self.model_.log_joint(rows)


@dataclass(eq=False, repr=False)
class TransformationList(Estimator, settings.TransformationSettings):
    """Rules that each correct the classes left by those before them.

    Args:
        templates: What a rule may test together, as lists of columns. By default each column, and the pairs that
            fit a budget. For sequences an entry may be (column, offsets), where the column None is the current class.
        min_gain: Learning stops when no rule fixes this many more rows than it breaks.
    """

    _method = "tbl"

    def fit(self, X: Any, y: Any, *, initial: Any = None, lengths: Any = None) -> Self:
        """Rows begin with the classes `initial`, or else the commonest. `lengths` cuts them into sequences."""
        if initial is not None:
            initial = _codes(initial, len(y), read_classes(y, len(y)).names)
        return self._fit(X, y, initial=initial, lengths=lengths)

    def predict(self, X: Any, *, initial: Any = None, lengths: Any = None) -> np.ndarray:
        rows = self._rows(X)
        initial = None if initial is None else _codes(initial, rows.n_rows, self.classifier_.classes)
        return self.classes_[self.model_.predict(rows, initial, lengths)]


@dataclass(eq=False, repr=False)
class DecisionList(RuleEstimator, settings.ListSettings):
    """Ordered rules, of which the first that holds decides.

    Args:
        penalty: What a test must tell about the class, in units of the information needed to name it.
        min_share: A rule must be right more often than wrong by this share of its class's rows.
        min_rows: The fewest rows that a rule must get right.
    """

    _method = "list"

    def to_transformations(self) -> TransformationList:
        """The transformation list with the same predictions."""
        return TransformationList.of(self._fitted().to_transformations())


@dataclass(eq=False, repr=False)
class DecisionTree(RuleEstimator, settings.TreeSettings):
    """C4.5 or ID3: a branch for each category, and thresholds on numbers.

    Args:
        algorithm: "c4.5" sets the next three to "ratio", 0.25 and 2, and "id3" to "gain", 0 and 1.
        criterion: Information "gain", or the gain "ratio".
        confidence: Of the error estimates that prune the tree. Less prunes more, but 0 prunes nothing.
        min_rows: The fewest rows in each of at least two branches of a test.
        min_gain: The least gain of a test, in bits.
        binary: Test one category at a time instead of giving each a branch.
        gaps: Whether a row that lacks a category is "share"d among the branches or takes a "branch" of its own.
    """

    _method = "tree"

    @property
    def n_nodes_(self) -> int:
        return self.model_.n_nodes

    def to_list(self) -> DecisionList:
        """The decision list with the same predictions."""
        return DecisionList.of(self._fitted().to_list())

    def to_transformations(self) -> TransformationList:
        return self.to_list().to_transformations()

    def diagram(self) -> Diagram:
        return self._fitted().diagram()


@dataclass(eq=False, repr=False)
class SVM(Estimator, settings.SVMSettings):
    """Soft-margin support vector machines. The fitted attributes have an entry or a row for each machine.

    Args:
        kernel: From `markova.classify.kernels`, or its text. By default "rbf", or "linear" for a sparse matrix.
        C: The cost of a unit of slack.
        standardise: Give each column of numbers mean 0 and deviation 1. Sparse features stay as they are.
        multiclass: A machine for all "pairs" of classes or, as is the default for a sparse matrix, for each
            against the "rest".
        tol: How far the optimality conditions may be missed or, under a linear kernel, the relative duality gap.
        max_iter: The most steps of the solver for each row.
    """

    _method = "svm"

    def fit(self, X: Any, y: Any) -> Self:
        if not self._fit(X, y)._each("converged").all():
            warnings.warn(UNCONVERGED, ConvergenceWarning, stacklevel=2)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """For two classes, above zero for the second. For more, (rows, classes), of which the greatest wins."""
        rows = self._rows(X)
        return decision_values(self.model_, rows)

    @property
    def support_(self) -> np.ndarray:
        """The training rows that are support vectors of any machine."""
        return self.model_.support

    @property
    def multipliers_(self) -> np.ndarray:
        """(machines, `support_`). Every other row's multiplier is zero, and so is its slack."""
        return self._by_support("multipliers")

    @property
    def slacks_(self) -> np.ndarray:
        return self._by_support("slacks")

    @property
    def intercept_(self) -> np.ndarray:
        """The bias. Under a linear kernel it goes with `coef_`."""
        return self.model_.linear.bias if self.model_.is_linear else self._each("bias")

    @property
    def coef_(self) -> np.ndarray:
        """Under a linear kernel, w in the data's own units: first for each category, and then for the numbers."""
        if not self.model_.is_linear:
            raise AttributeError("coef_ is only for the linear kernel")
        return self.model_.linear.weights.T

    @property
    def primal_(self) -> np.ndarray:
        return self._each("primal")

    @property
    def dual_(self) -> np.ndarray:
        return self._each("dual")

    @property
    def n_iter_(self) -> np.ndarray:
        return self._each("n_iter")

    def _each(self, name: str) -> np.ndarray:
        return np.array([getattr(machine, name) for machine in self.model_.machines])

    def _by_support(self, name: str) -> np.ndarray:
        table = np.zeros((len(self.model_.machines), len(self.support_)))
        for row, machine in zip(table, self.model_.machines, strict=True):
            row[self.support_.searchsorted(machine.support)] = getattr(machine, name)
        return table


def _codes(initial: Any, n_rows: int, classes: Names) -> np.ndarray:
    given, book = read_classes(initial, n_rows, argument="initial"), CodeBook(classes)
    if unknown := [name for name in given.names if book.get(name, -1) < 0]:
        raise InputError(f"initial: got {listing(unknown, 5)}; the classes are {listing(classes)}")
    return np.array([book.get(name, -1) for name in given.names])[given.codes]
