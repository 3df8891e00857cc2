"""The log-density of the priors, which EM adds to the log-likelihood in the objective that it maximizes."""

from collections.abc import Mapping

import numpy as np

from markova.engine.transitions import Transitions
from markova.hmm.emissions.base import Domain, Emissions
from markova.hmm.rules import Prior


def compute_log_prior(
    chain: Transitions, emissions: Emissions, priors: Mapping[str, Prior], rate_weights: np.ndarray | float = 1.0
) -> float:
    """Return the log-density up to a constant. A parameter that is zero contributes nothing.

    `rate_weights` (K, 1) scales each state's prior on Poisson rates, as hmmlearn does.
    """
    parameters = {"start": chain.start, **emissions.parameters}
    if chain.is_array:
        parameters["transitions"] = chain.table
    log_prior = 0.0
    for name, values in parameters.items():
        domain = emissions.domains.get(name, Domain.PROBABILITIES)
        if domain is Domain.COVARIANCES:
            means_name = name.replace("covariances", "means")
            if priors.keys() & {means_name, name}:
                means = parameters[means_name]
                tie_labels = emissions.ties()[name]
                is_tied = values.ndim > means.ndim and (tie_labels[..., 0, 0, 0] == tie_labels[..., -1, 0, 0]).all()
                covariance_prior = priors.get(name, Prior())
                log_prior += _compute_gaussian_log_prior(
                    means, values, priors.get(means_name), covariance_prior, is_tied
                )
        elif name in priors and domain in (Domain.PROBABILITIES, Domain.CHANCE, Domain.POSITIVE):
            total, weight = priors[name]
            terms = total * _log_positive(values)
            if domain is Domain.CHANCE:
                terms += (weight - total) * _log_positive(1 - values)
            elif domain is Domain.POSITIVE:
                terms = (terms - weight * values) * rate_weights
            log_prior += float(terms.sum())
    return log_prior


def _log_positive(values: np.ndarray) -> np.ndarray:
    """Return the logarithms, with 0 for a value of 0."""
    return np.log(np.where(values > 0, values, 1.0))


def _compute_gaussian_log_prior(
    means: np.ndarray, covariances: np.ndarray, means_prior: Prior | None, covariance_prior: Prior, is_tied: bool
) -> float:
    """Return -(tr(S Σ⁻¹) + w log |Σ|) / 2, where the prior scatter S includes each mean's weighted deviation."""
    total, weight = (np.broadcast_to(part, covariances.shape) for part in covariance_prior)
    if is_tied:  # the prior counts once for the components that share a matrix
        total, weight = total / covariances.shape[-3], weight / covariances.shape[-3]
    deviations = np.zeros(means.shape)
    if means_prior:
        deviations = (means_prior.weight * means - means_prior.total) / np.sqrt(np.maximum(means_prior.weight, 1e-300))
    if covariances.ndim == means.ndim:
        return -float(((total + deviations**2) / covariances + weight * np.log(covariances)).sum()) / 2
    scatter = total + deviations[..., :, None] * deviations[..., None, :]
    traces = np.linalg.trace(np.linalg.solve(covariances, scatter))
    return -float((traces + weight[..., 0, 0] * np.linalg.slogdet(covariances)[1]).sum()) / 2
