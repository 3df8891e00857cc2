"""Errors and notes of `markova.fit` and `markova.HMM`, in the estimators' argument names."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from markova.errors import InputError
from markova.messages import Message

PRIOR_NAMES = {
    "start": "startprob_prior",
    "transitions": "transmat_prior",
    "probabilities": "emissionprob_prior",
    "weights": "weights_prior",
    "means": "means_prior",
    "covariances": "covars_prior",
    "rates": "lambdas_prior",
}
_ARGUMENT_NAMES = {
    "x": "X",
    "states": "n_components",
    "start": "startprob_",
    "transitions": "transmat_",
    "probabilities": "emissionprob_",
    "weights": "weights_",
    "means": "means_",
    "covariances": "covars_",
    "rates": "lambdas_",
    "covariance": "covariance_type",
    "mixtures": "n_mix",
    "trials": "n_trials",
    "seed": "random_state",
    "n": "n_samples",
}
_LEADING_ARGUMENT = re.compile(r"^(priors, )?(\w+)(?=[:,])")
_PHRASES = {
    "min_variance": "min_covar",
    "max_iter": "n_iter",
    "rows of x": "rows of X",
    "but x has": "but X has",
    "covariance=": "covariance_type=",
    "instead, or give lags": "instead",
    "make it categorical": "use CategoricalHMM",
}
_PHRASE = re.compile(rf"\b({'|'.join(_PHRASES)})")


def translate_message(message: str) -> str:
    """Rename the argument that the message begins with, and the settings that it mentions."""

    def rename_argument(match: re.Match[str]) -> str:
        return (PRIOR_NAMES if match[1] else _ARGUMENT_NAMES).get(match[2], match[0])

    return _PHRASE.sub(lambda match: _PHRASES[match[0]], _LEADING_ARGUMENT.sub(rename_argument, message))


@contextmanager
def translate_errors() -> Iterator[None]:
    """Translate the message of an `InputError`, and keep its type and traceback."""
    try:
        yield
    except InputError as error:
        error.problem = Message(translate_message(error.problem))
        error.parameter = error.parameter and _ARGUMENT_NAMES.get(error.parameter, error.parameter)
        raise
