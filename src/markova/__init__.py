"""Markova finds the hidden states behind a sequence.

Names are imported on first use, so that `import markova` loads neither Numba nor NumPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from markova.errors import ImpossibleSequenceError, InputError, Interrupted

if TYPE_CHECKING:
    from markova import chain, classify, fst, hmm, tag, theory
    from markova.data.chunks import Dataset
    from markova.hmm.covariates import Effects
    from markova.hmm.emissions.bernoulli import Bernoulli
    from markova.hmm.emissions.categorical import Categorical
    from markova.hmm.emissions.class_probabilities import ClassProbabilities
    from markova.hmm.emissions.custom import Family
    from markova.hmm.emissions.gamma import Gamma
    from markova.hmm.emissions.gaussian import Gaussian
    from markova.hmm.emissions.independent import Independent
    from markova.hmm.emissions.log_normal import LogNormal
    from markova.hmm.emissions.mixture import Mixture
    from markova.hmm.emissions.multinomial import Multinomial
    from markova.hmm.emissions.negative_binomial import NegativeBinomial
    from markova.hmm.emissions.poisson import Poisson
    from markova.hmm.emissions.precomputed import Precomputed
    from markova.hmm.emissions.regression import Regression
    from markova.hmm.emissions.student_t import StudentT
    from markova.hmm.emissions.von_mises import VonMises
    from markova.hmm.emissions.zero_inflated import ZeroInflated
    from markova.hmm.learning.fitting import fit
    from markova.hmm.learning.result import Fit
    from markova.hmm.model import HMM
    from markova.hmm.rules import Prior
    from markova.loading import load
    from markova.report.analysis import Report
    from markova.report.explaining import explain

__version__ = "0.2.0"
__all__ = [
    "HMM",
    "Bernoulli",
    "Categorical",
    "ClassProbabilities",
    "Dataset",
    "Effects",
    "Family",
    "Fit",
    "Gamma",
    "Gaussian",
    "ImpossibleSequenceError",
    "Independent",
    "InputError",
    "Interrupted",
    "LogNormal",
    "Mixture",
    "Multinomial",
    "NegativeBinomial",
    "Poisson",
    "Precomputed",
    "Prior",
    "Regression",
    "Report",
    "StudentT",
    "VonMises",
    "ZeroInflated",
    "chain",
    "classify",
    "explain",
    "fit",
    "fst",
    "hmm",
    "load",
    "tag",
    "theory",
]

_HOMES = {
    "Bernoulli": "hmm.emissions.bernoulli",
    "Categorical": "hmm.emissions.categorical",
    "ClassProbabilities": "hmm.emissions.class_probabilities",
    "Effects": "hmm.covariates",
    "Dataset": "data.chunks",
    "Family": "hmm.emissions.custom",
    "Fit": "hmm.learning.result",
    "Gamma": "hmm.emissions.gamma",
    "Gaussian": "hmm.emissions.gaussian",
    "HMM": "hmm.model",
    "Independent": "hmm.emissions.independent",
    "LogNormal": "hmm.emissions.log_normal",
    "Mixture": "hmm.emissions.mixture",
    "Multinomial": "hmm.emissions.multinomial",
    "NegativeBinomial": "hmm.emissions.negative_binomial",
    "Poisson": "hmm.emissions.poisson",
    "Precomputed": "hmm.emissions.precomputed",
    "Prior": "hmm.rules",
    "Regression": "hmm.emissions.regression",
    "Report": "report.analysis",
    "StudentT": "hmm.emissions.student_t",
    "VonMises": "hmm.emissions.von_mises",
    "ZeroInflated": "hmm.emissions.zero_inflated",
    "explain": "report.explaining",
    "fit": "hmm.learning.fitting",
    "load": "loading",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'markova' has no attribute {name!r}")
    home = import_module(f"markova.{_HOMES.get(name, name)}")
    value = globals()[name] = getattr(home, name) if name in _HOMES else home
    return value


def __dir__() -> list[str]:
    return __all__
