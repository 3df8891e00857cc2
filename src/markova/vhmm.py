"""The variational estimators, under the name of hmmlearn's module."""

from markova.hmm.estimators.variational import VariationalCategoricalHMM, VariationalGaussianHMM

__all__ = ["VariationalCategoricalHMM", "VariationalGaussianHMM"]
