"""Classifiers that people can read. Names are imported on first use, and only the estimators need scikit-learn."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from markova.classify import kernels
    from markova.classify.classifier import Classifier, train
    from markova.classify.estimators import SVM, DecisionList, DecisionTree, NaiveBayes, TransformationList
    from markova.classify.kernel_check import check_kernel

__all__ = [
    "SVM",
    "Classifier",
    "DecisionList",
    "DecisionTree",
    "NaiveBayes",
    "TransformationList",
    "check_kernel",
    "kernels",
    "train",
]

_HOMES = {"Classifier": "classifier", "train": "classifier", "check_kernel": "kernel_check", "kernels": "kernels"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'markova.classify' has no attribute {name!r}")
    home = import_module(f"markova.classify.{_HOMES.get(name, 'estimators')}")
    return globals().setdefault(name, home if name == "kernels" else getattr(home, name))
