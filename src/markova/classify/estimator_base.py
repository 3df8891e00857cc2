"""What the estimators share: scikit-learn's conventions around a `Classifier`."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import DataConversionWarning, NotFittedError

from markova.classify.classifier import MOST_LITERALS, Classifier, Formula, learn_classifier
from markova.classify.evaluation import Evaluation
from markova.classify.rows import Rows
from markova.data.files import PathLike
from markova.errors import InputError
from markova.pickling import Picklable


@dataclass(eq=False, repr=False, kw_only=True)
class Estimator(Picklable, ClassifierMixin, BaseEstimator):
    """After `fit`, `classifier_` is what `markova.load` gives back, and `model_` is its model, which works in codes."""

    _method: ClassVar[str]
    categorical: Any = None

    def fit(self, X: Any, y: Any) -> Self:
        """`X` is a data frame, an array, a list of rows or a sparse matrix. None and NaN are gaps."""
        return self._fit(X, y)

    def predict(self, X: Any) -> np.ndarray:
        rows = self._rows(X)
        return self.classes_[self.model_.predict(rows)]

    def evaluate(self, X: Any, y: Any) -> Evaluation:
        """Accuracy with an interval, the confusion matrix, and figures for each class."""
        return self._fitted().evaluate(X, y)

    def save(self, path: PathLike) -> None:
        self._fitted().save(path)

    @classmethod
    def of(cls, classifier: Classifier) -> Self:
        """The fitted estimator for a loaded classifier. Its settings are the defaults, and count only in a new fit."""
        if classifier.method != cls._method:
            raise InputError(f"classifier: got a {classifier.method} model; give a {cls._method} model")
        return cls()._adopt(classifier)

    def __str__(self) -> str:
        return str(self.classifier_) if hasattr(self, "classifier_") else repr(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    @property
    def _pickle_kind(self) -> str:
        return f"{self._method}-estimator"

    def _serialize(self) -> dict[str, Any]:
        parameters = {field.name: getattr(self, field.name) for field in fields(self)}
        if not hasattr(self, "classifier_"):
            return {"parameters": parameters}
        return {"parameters": parameters, "classifier": self.classifier_, "classes": self.classes_}

    @classmethod
    def _deserialize(cls, content: dict[str, Any]) -> Self:
        estimator = cls()
        estimator.__dict__.update(content["parameters"])
        if "classifier" in content:
            estimator._adopt(content["classifier"]).classes_ = content["classes"]  # which has the dtype of y
        return estimator

    def _fit(self, X: Any, y: Any, **more: Any) -> Self:
        y = np.asarray(y) if hasattr(y, "__array__") and not hasattr(y, "shape") else y
        if isinstance(y, np.ndarray | list) and np.shape(y[:1]) == (1, 1):
            message = "A column-vector y was passed when a 1d array was expected; it is read as one."
            warnings.warn(message, DataConversionWarning, stacklevel=3)
            y = np.ravel(y)
        chosen = {field.name: getattr(self, field.name) for field in fields(self)}  # quicker than `get_params`
        self._adopt(learn_classifier(X, y, self._method, **chosen, **more))
        if isinstance(y, np.ndarray):
            self.classes_: np.ndarray = self.classes_.astype(y.dtype)
        return self

    def _adopt(self, classifier: Classifier) -> Self:
        self.classifier_, self.model_, self.classes_ = classifier, classifier.model, classifier.class_array
        self.n_features_in_ = classifier.encoder.width
        self.__dict__.pop("feature_names_in_", None)
        if classifier.encoder.names:
            self.feature_names_in_ = np.array(classifier.encoder.names, object)
        return self

    def _fitted(self) -> Classifier:
        if not hasattr(self, "classifier_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first")
        return self.classifier_

    def _rows(self, X: Any) -> Rows:
        return self._fitted().encoder.encode(X, reader=type(self).__name__)


class ProbabilityEstimator(Estimator):
    def predict_proba(self, X: Any) -> np.ndarray:
        rows = self._rows(X)
        return self.model_.probabilities(rows)


class RuleEstimator(ProbabilityEstimator):
    def apply(self, X: Any) -> np.ndarray:
        """The node or the rule that decides each row, counted from 0."""
        rows = self._rows(X)
        return self.model_.visits(rows)

    def formula(self, label: Hashable, form: str = "dnf", max_size: int = MOST_LITERALS) -> Formula:
        """Just when this class is predicted, as "dnf" or "cnf". A formula of over `max_size` tests is refused."""
        return self._fitted().formula(label, form, max_size)
