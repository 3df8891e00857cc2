"""Hidden Markov models. The estimators that stand in for hmmlearn's are imported, with scikit-learn, on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from markova.hmm.estimators.discrete import CategoricalHMM, MultinomialHMM, PoissonHMM
    from markova.hmm.estimators.gaussian import GMMHMM, GaussianHMM
    from markova.hmm.estimators.monitor import ConvergenceMonitor
    from markova.hmm.estimators.variational import VariationalCategoricalHMM, VariationalGaussianHMM

__all__ = [
    "GMMHMM",
    "CategoricalHMM",
    "ConvergenceMonitor",
    "GaussianHMM",
    "MultinomialHMM",
    "PoissonHMM",
    "VariationalCategoricalHMM",
    "VariationalGaussianHMM",
]


def __getattr__(name: str) -> Any:
    if name in __all__ or name == "BaseHMM":  # hmmlearn has it outside `__all__` too
        for module in "monitor", "gaussian", "discrete", "variational":
            if found := vars(import_module(f"markova.hmm.estimators.{module}")).get(name):
                return globals().setdefault(name, found)
    raise AttributeError(f"module 'markova.hmm' has no attribute {name!r}")
