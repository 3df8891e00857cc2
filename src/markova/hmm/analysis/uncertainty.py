"""How sure the fitted parameters are: standard errors and intervals."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import Any

import numpy as np

from markova.data import checks
from markova.engine import inference
from markova.engine.blas import single_threaded_blas
from markova.engine.sampling import generator
from markova.errors import InputError
from markova.hmm.analysis.bootstrap import MOST_REPLICATES, refits
from markova.hmm.analysis.coordinates import BOUNDARY, FIXED, FREE, UNDETERMINED, Coordinates, is_square
from markova.hmm.analysis.information import observed_spread
from markova.hmm.analysis.levels import tails
from markova.hmm.analysis.separation import separated
from markova.hmm.analysis.surface import Surface
from markova.hmm.display import Displayed
from markova.hmm.emissions.base import Domain
from markova.hmm.emissions.marginal import wrapped
from markova.hmm.learning.em import Estimate, conformed
from markova.hmm.learning.regularization import regularize_estimate
from markova.hmm.learning.search import Search, silently
from markova.hmm.model import HMM

Arrays = dict[str, np.ndarray]
MAX_SHORTFALL = 0.05  # in log-likelihood, within which parameters count as being at a maximum
MAX_RECOVERY_STEPS = 200
REMARKS = {
    BOUNDARY: "On a boundary, where a standard error has no meaning: {}. The other errors take those values as given.",
    UNDETERMINED: "The data do not determine {}: the likelihood is flat there, or is not at a peak.",
}


@dataclass(frozen=True, eq=False)
class Uncertainty(Displayed):
    """Each mapping goes by a parameter's name and holds arrays of its shape, with NaN wherever there is a `status`.

    Beside the emissions' parameters there are `start`, `transitions` and any `end`. With covariates there are also
    `effects` (their slopes) and `logits` (the log-odds where they are zero), or a regression's `intercepts`.
    """

    model: HMM = field(repr=False)
    estimates: Arrays
    standard_errors: Arrays
    lower: Arrays = field(repr=False)
    upper: Arrays = field(repr=False)
    status: Arrays = field(repr=False)
    """Empty for an ordinary estimate, or else "fixed", "boundary" or "undetermined"."""
    level: float
    method: str
    notes: tuple[str, ...]
    factors: Arrays = field(repr=False)
    """With one more axis, along which the product of two entries is their covariance."""

    @single_threaded_blas
    def covariance(self, first: str, second: str | None = None) -> np.ndarray:
        """Of each entry of one parameter with each entry of another, or of itself."""
        if unknown := {first, second or first} - self.factors.keys():
            raise InputError(f"covariance: got {checks.listing(unknown)}; give any of {checks.listing(self.factors)}")
        return np.inner(self.factors[first], self.factors[second or first])


def recover_maximum(model: HMM, search: Search) -> Estimate:
    """Return the maximum of the likelihood whose regularization is `model`, or `model` itself if there is none."""
    estimate = Estimate(model.chain, model.emissions)
    run = replace(search, max_iter=MAX_RECOVERY_STEPS, progress=silently).climb(estimate, leaping=True)
    regularized = regularize_estimate(run.estimate, run.expected, estimate, search.rules)
    regularized_score = inference.log_likelihood(*conformed(regularized, search.rows, search.rules), search.rows)
    distance = abs(regularized_score - run.history[0])
    return run.estimate if distance < min(MAX_SHORTFALL, run.history[-1] - run.history[0]) else estimate


def check_request(level: Any, bootstrap: Any) -> None:
    tails(level)
    if checks.whole_number("bootstrap", bootstrap, 0) and not 20 <= bootstrap <= MOST_REPLICATES:
        raise InputError(f"bootstrap: got {bootstrap}; give from 20 to {MOST_REPLICATES:,} replicates, such as 500")


def uncertainty(
    model: HMM,
    maximum: Estimate,
    search: Search,
    fixed: Mapping[str, np.ndarray],
    level: float,
    bootstrap: int,
    seed: Any,
) -> Uncertainty:
    """From the observed information or, with a number of replicates, from the bootstrap's percentiles.

    The errors are those at `maximum`, which is `model` before its regularization. The estimates are the model's.
    """
    if not model.chain.is_array and "transitions" in fixed:  # sparse ones are held whole, with their ends
        fixed = {**fixed, "transitions": np.array(True)}
        search = replace(search, rules=replace(search.rules, fixed=fixed))
    surface = Surface(maximum, search.rows, search.rules)
    coordinates, centres = Coordinates(surface, fixed), model.effects.centres if model.effects else None

    def report(estimate: Estimate) -> np.ndarray:
        return np.concatenate([array.ravel() for array in surface.reported(estimate, centres).values()])

    arrays = surface.reported(surface.estimate, centres)
    point = report(Surface(Estimate(model.chain, model.emissions), search.rows, search.rules).estimate)
    status = np.concatenate([_status(coordinates, name, array).ravel() for name, array in arrays.items()])
    domains = np.concatenate([_domains(surface, name, array).ravel() for name, array in arrays.items()])
    factor, is_open, shortfall = observed_spread(coordinates, report)
    loose, notes = separated(surface, centres), []
    is_open |= np.concatenate([loose.get(name, np.zeros(own.size, bool)).ravel() for name, own in arrays.items()])
    if bootstrap:
        fits, converged = zip(*refits(surface.estimate, search, bootstrap, generator(seed)), strict=True)
        gaps = np.array(list(map(report, fits))) - report(surface.estimate)
        gaps = np.where(domains == Domain.ANGLE, wrapped(gaps), gaps)
        factor, bounds = (gaps - gaps.mean(0)).T / np.sqrt(bootstrap - 1), point + np.quantile(gaps, tails(level), 0)
        if unfinished := converged.count(False):
            notes.append(f"{unfinished} of the {bootstrap} refits ran out of iterations.")
    status[(status == FREE) & is_open] = UNDETERMINED
    status[(status == FREE) & ~factor.any(1)] = FIXED
    factor[status != FREE] = np.nan
    errors = np.where(status == FREE, np.hypot.reduce(factor, axis=1, initial=0.0), np.nan)
    if not bootstrap:
        bounds = _interval(point, NormalDist().inv_cdf(tails(level)[1]) * errors, domains)
    lower, upper = np.where(status == FREE, bounds, np.nan)
    if shortfall > MAX_SHORTFALL:
        notes.append(
            f"The parameters are about {shortfall:.2g} in log-likelihood short of a maximum for these data, "
            "so the errors are only rough."
        )
    point[point < -1e299] = -np.inf  # the logit of an impossible move
    flat = {"estimates": point, "standard_errors": errors, "lower": lower, "upper": upper, "factors": factor}
    found = {kind: dict(_named(own, arrays, model)) for kind, own in {**flat, "status": status.astype(str)}.items()}
    for kind, remark in REMARKS.items():
        if names := [name for name, own in found["status"].items() if (own == kind).any()]:
            notes.append(remark.format(f"entries of {', '.join(names)}"))
    method = f"a parametric bootstrap of {bootstrap} replicates" if bootstrap else "the observed information"
    return Uncertainty(model, level=level, method=method, notes=tuple(notes), **found)


def _status(coordinates: Coordinates, name: str, array: np.ndarray) -> np.ndarray:
    """What follows from other parameters takes after them."""
    places = coordinates.surface.places
    if name in places:
        return coordinates.status[places[name]]
    if name == "logits":
        return np.where(np.eye(len(array), dtype=bool), FIXED, coordinates.status[places["transitions"]])
    if name == "intercepts":
        return np.where(coordinates.status[places["means"]] == UNDETERMINED, UNDETERMINED, FREE).astype(object)
    return np.where(np.minimum(array, 1 - array) < 1e-6, BOUNDARY if len(array) > 1 else FIXED, FREE).astype(object)


def _domains(surface: Surface, name: str, array: np.ndarray) -> np.ndarray:
    """The range of each entry by itself."""
    domain = surface.domains.get(name, Domain.PROBABILITIES if name == "start" else Domain.REAL)
    own = {Domain.PROBABILITIES: Domain.CHANCE, Domain.COVARIANCES: Domain.POSITIVE}.get(domain, domain)
    domains = np.full(array.shape, own, object)
    if domain is Domain.COVARIANCES and is_square(surface, name):
        domains[..., ~np.eye(array.shape[-1], dtype=bool)] = Domain.REAL
    return domains


def _interval(point: np.ndarray, margins: np.ndarray, domains: np.ndarray) -> np.ndarray:
    """Symmetric in the logarithm of a positive parameter and in the log-odds of a chance, so within their ranges."""
    margins = np.array([-margins, margins])
    with np.errstate(all="ignore"):
        positive = point * np.exp(margins / point)
        chance = 1 / (1 + (1 - point) / point * np.exp(-margins / (point * (1 - point))))
    real = point + np.where(domains == Domain.ANGLE, np.clip(margins, -np.pi, np.pi), margins)
    return np.where(domains == Domain.POSITIVE, positive, np.where(domains == Domain.CHANCE, chance, real))


def _named(flat: np.ndarray, arrays: Arrays, model: HMM) -> Iterator[tuple[str, np.ndarray]]:
    first = 0
    for name, array in arrays.items():
        own, first = flat[first : first + array.size].reshape(array.shape + flat.shape[1:]), first + array.size
        if name == "transitions" and model.end is not None:
            yield from ((name, own[:, :-1]), ("end", own[:, -1]))
        else:
            yield name, own
