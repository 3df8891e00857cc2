"""Variational Bayes with conjugate priors (MacKay 1997; Beal 2003; McGrory and Titterington 2009).

The E-step is the ordinary one, run on exp E[log parameter]. A belief, prior or posterior, is a mapping of arrays:

    start, transitions, probabilities    Dirichlet counts
    means (K, D), beta (K,)              mean ~ Normal(means, covariance / beta)
    dof (K,), scale                      covariance ~ inverse Wishart; `scale` is shaped like a Gaussian's covariances
"""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from scipy.special import digamma, gammaln

from markova.data.checks import by_state
from markova.engine.inference import Expectations
from markova.engine.transitions import Transitions
from markova.engine.trellis import Rows
from markova.hmm.emissions.base import Emissions
from markova.hmm.emissions.covariances import at_least, outer
from markova.hmm.emissions.gaussian import Gaussian
from markova.hmm.learning.em import Climb, Estimate
from markova.hmm.rules import Rules

Belief = Mapping[str, np.ndarray]
DIRICHLETS = "start", "transitions", "probabilities"


class _ExpectedGaussian(Gaussian):
    """exp E[log density]: the density at the expected precision, less a penalty for each state's uncertainty."""

    settings = ("covariance", "penalties")
    penalties: np.ndarray

    def _prepare_density(self) -> Any:
        normal = super()._prepare_density()
        normal.lower(self.penalties)
        return normal


class VariationalClimb(Climb):
    """`history` holds the lower bound on the evidence, and `posterior` the belief that goes with its last entry.

    What `given` lacks of the first posterior comes from `estimate`. Names in `fixed` never change.
    """

    def __init__(
        self,
        prior: Belief,
        given: Belief,
        fixed: Collection[str],
        estimate: Estimate,
        rows: Rows,
        rules: Rules,
        max_iter: int,
        tol: float,
    ) -> None:
        self.prior, self.fixed, self.template, self.posterior = prior, fixed, estimate.emissions, given
        if given.keys() != prior.keys():
            belief, point = self._updated(estimate.emissions, estimate.expect(rows)), estimate.emissions.parameters
            if "means" in belief:
                belief |= {"means": point["means"], "scale": point["covariances"] * _dof(belief)}
            self.posterior = {**belief, **given}
        super().__init__(self._expected_estimate(), rows, rules, max_iter, tol)

    def _objective(self, log_likelihood: float) -> float:
        return log_likelihood - self._divergence() if log_likelihood == log_likelihood else log_likelihood

    def _maximise(self) -> Estimate:
        updated = self._updated(self.estimate.emissions, self.expected)
        self.posterior = {name: self.posterior[name] if name in self.fixed else new for name, new in updated.items()}
        return self._expected_estimate()

    def leap(self) -> None:
        for _ in range(3):
            if not self.finished:
                self.step()

    def collapsed(self) -> np.ndarray:
        return np.zeros(self.estimate.chain.n_states, bool)  # the prior forbids it

    def point_estimate(self) -> Estimate:
        """The posterior mean of each probability, and of each precision."""
        belief = self.posterior
        means = {name: belief[name] / belief[name].sum(-1, keepdims=True) for name in DIRICHLETS if name in belief}
        chain = Transitions(means.pop("start"), means.pop("transitions"))
        if "means" in belief:
            covariances = belief["scale"] / _dof(belief)
            return Estimate(chain, Gaussian(belief["means"], covariances, self._kind))
        return Estimate(chain, self.template.replaced(**means))

    @property
    def _kind(self) -> str:
        return self.template.arguments()["covariance"]

    def _updated(self, emissions: Emissions, expected: Expectations) -> dict[str, np.ndarray]:
        prior = self.prior
        belief = {"start": prior["start"] + expected.firsts, "transitions": prior["transitions"] + expected.moves}
        if "probabilities" in prior:
            return belief | {"probabilities": prior["probabilities"] + expected.emitted[0].T}
        (counts, sums, squares), centres = expected.emitted, emissions.parameters["means"]
        product = np.multiply if prior["scale"].ndim == 2 else outer
        pull, strength = prior["means"] - centres, prior["beta"][:, None]
        shift = (sums + strength * pull) / (counts + strength)
        scatter = squares.reshape(prior["scale"].shape) + product(strength * pull, pull)
        scatter = scatter - product((counts + strength) * shift, shift)
        rows = counts.mean(1)
        if self._kind == "spherical":
            scatter = scatter.mean(1, keepdims=True)
        dof, scatter = (rows.sum(), scatter.sum(0)) if self._kind == "tied" else (rows, scatter)
        gaussian = {"beta": prior["beta"] + rows, "dof": prior["dof"] + dof, "scale": prior["scale"] + scatter}
        if gaussian["scale"].ndim == 3:  # beside an outlier, rounding can swallow the prior
            gaussian["scale"] = at_least(gaussian["scale"], np.einsum("kdd->kd", prior["scale"]) * 1e-9)
        return belief | gaussian | {"means": centres + shift}

    def _expected_estimate(self) -> Estimate:
        belief = self.posterior
        weights = {name: np.exp(_expected_logs(belief[name])) for name in DIRICHLETS if name in belief}
        chain = Transitions(weights.pop("start"), weights.pop("transitions"))
        if weights:
            return Estimate(chain, self.template.replaced(**weights))
        width, dof = belief["means"].shape[1], belief["dof"]
        penalties = (width * np.log(dof / 2) - digamma(_halves(dof, width)).sum(1) + width / belief["beta"]) / 2
        covariances = belief["scale"] / _dof(belief)
        arguments = {"means": np.array(belief["means"]), "covariances": covariances, "penalties": penalties}
        return Estimate(chain, _ExpectedGaussian.trusting(covariance=self._kind, **arguments))

    def _divergence(self) -> float:
        """KL(posterior || prior)."""
        posterior, prior = self.posterior, self.prior
        total = sum(_dirichlet_divergence(posterior[name], prior[name]) for name in DIRICHLETS if name in prior)
        if "means" not in prior:
            return total
        width, dof, dof0 = prior["means"].shape[1], posterior["dof"], prior["dof"]
        scale, scale0 = (s if s.ndim == 3 else s[:, None] * np.eye(width) for s in (posterior["scale"], prior["scale"]))
        inverse, gap, ratio = (
            np.linalg.inv(scale),
            posterior["means"] - prior["means"],
            prior["beta"] / posterior["beta"],
        )
        normal = width * (ratio - 1 - np.log(ratio)) + prior["beta"] * dof * np.einsum(
            "kd,kde,ke->k", gap, inverse, gap
        )
        halves, halves0 = _halves(dof, width), _halves(dof0, width)
        wishart = (
            dof0 * (np.linalg.slogdet(scale)[1] - np.linalg.slogdet(scale0)[1])
            + dof * (np.einsum("kde,ked->k", scale0, inverse) - width)
            + (2 * (gammaln(halves0) - gammaln(halves) + (halves - halves0) * digamma(halves))).sum(1)
        )
        return total + float(normal.sum() + (wishart[0] if self._kind == "tied" else wishart.sum())) / 2


def _dof(belief: Belief) -> np.ndarray:
    """The degrees of freedom, shaped to divide the scale."""
    return by_state(belief["dof"], belief["scale"].ndim)


def _halves(dof: np.ndarray, width: int) -> np.ndarray:
    return (dof[:, None] - np.arange(width)) / 2


def _expected_logs(counts: np.ndarray) -> np.ndarray:
    return digamma(counts) - digamma(counts.sum(-1, keepdims=True))


def _dirichlet_divergence(counts: np.ndarray, prior: np.ndarray) -> float:
    norms = gammaln(counts.sum(-1)).sum() - gammaln(prior.sum(-1)).sum()
    return float(norms + (gammaln(prior) - gammaln(counts) + (counts - prior) * _expected_logs(counts)).sum())
