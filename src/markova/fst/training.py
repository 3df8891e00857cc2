"""Training the weights of a machine or a cascade by EM."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from markova.data.checks import from_zero, whole_number
from markova.engine.graphs.product import MOST_ARCS
from markova.engine.sampling import generator
from markova.engine.transitions import logarithm
from markova.errors import InputError
from markova.fst.decoding import Strings
from markova.fst.expectation import Corpus
from markova.fst.formats.files import as_machine
from markova.fst.parameterization import Trainable, parameterize_model, validate_models


@dataclass(frozen=True, eq=False)
class Training:
    machines: list[Any]
    """Each is of the type that was given: an `Fst`, an `ArcHMM` or an `HMM`."""
    log_likelihood: float
    """Of the examples that have a derivation, under these machines."""
    history: list[float]
    """The log-likelihood before each update of the winning run, and after the last."""
    converged: bool
    skipped: list[int]
    """The examples that have no derivation."""


class _Run(NamedTuple):
    parameters: dict[int, np.ndarray]
    history: list[float]
    converged: bool
    skipped: list[int]


def train(
    machines: Trainable | Sequence[Trainable],
    inputs: Strings = None,
    outputs: Strings = None,
    *,
    counts: Any = None,
    normalise: Any = "auto",
    smoothing: float | Sequence[float] = 0.0,
    max_iter: int = 500,
    tol: float = 1e-6,
    restarts: int = 0,
    seed: Any = 0,
    max_arcs: int = MOST_ARCS,
    progress: Callable[[str, int, int | None], None] | None = None,
) -> Training:
    """Make the examples as likely as the machines' arcs allow. Arcs that no example could use keep their weights.

    Args:
        machines: each an `Fst`, or an `ArcHMM` or a categorical `HMM`, which is trained by Baum-Welch.
        inputs, outputs: the examples. A side that is left out is hidden.
        counts: how often each example was seen.
        normalise: "joint", "conditional", or "fixed" for a machine that is not trained; one for all, or one each.
            "auto" is conditional, but joint for the first machine if a side is hidden, and for an HMM.
        smoothing: a count added to every arc, or to every nonzero probability of an HMM; one for all, or one each.
        tol: stop when an update adds less than this share to the log-likelihood.
        restarts: further runs, from random weights. The best run wins.
    """
    models, random = validate_models(machines), generator(seed)
    normalizations, priors = _each("normalise", normalise, len(models)), _each("smoothing", smoothing, len(models))
    tol, priors = from_zero("tol", tol), [from_zero("smoothing", prior) for prior in priors]
    is_side_hidden = inputs is None or outputs is None
    trainable = {
        m: parameterize_model(models[m], normalization, m == 0 and is_side_hidden)
        for m, normalization in enumerate(normalizations)
        if normalization != "fixed"
    }
    cascade = [trainable[m].machine if m in trainable else as_machine(model) for m, model in enumerate(models)]
    corpus, max_iter = Corpus(cascade, inputs, outputs, counts, max_arcs), whole_number("max_iter", max_iter, 0)

    def run_em(run: int) -> _Run:
        parameters, history, last_objective = {}, [], -np.inf
        for m, member in trainable.items():
            initial = member.initial_parameters
            values = np.log(random.exponential(size=len(initial))) if run else initial
            parameters[m] = member.normalize_parameters(np.where(initial > -np.inf, values, -np.inf))
        weights = [machine.graph.weights for machine in cascade]
        while True:
            for m, member in trainable.items():
                weights[m] = member.compute_arc_weights(parameters[m])
            scores, arc_counts = corpus.expect(weights)
            is_known = scores > -np.inf
            history.append(float(scores[is_known] @ corpus.counts[is_known]))
            # Smoothing is a Dirichlet prior, and what EM raises is then the posterior.
            objective = history[-1] + sum(priors[m] * logs.sum(where=logs > -np.inf) for m, logs in parameters.items())
            converged = tol > 0 and abs(objective - last_objective) <= tol * max(abs(history[-1]), 1e-3)
            if converged or len(history) > max_iter:
                return _Run(parameters, history, bool(converged), np.flatnonzero(~is_known).tolist())
            for m, member in trainable.items():
                log_counts = logarithm(member.estimate_counts(arc_counts[m], priors[m]))
                parameters[m] = member.normalize_parameters(log_counts, parameters[m])
            last_objective = objective
            if progress:
                progress(f"run {run + 1} of {restarts + 1}", len(history), None)

    runs = map(run_em, range(whole_number("restarts", restarts, 0) + 1))
    best = max(runs, key=lambda run: (-len(run.skipped), run.history[-1]))
    trained = [trainable[m].create_model(best.parameters[m]) if m in trainable else x for m, x in enumerate(models)]
    return Training(trained, best.history[-1], best.history, best.converged, best.skipped)


def _each(argument: str, given: Any, n: int) -> list[Any]:
    values = list(given) if isinstance(given, list | tuple) else [given]
    if len(values) not in (1, n):
        raise InputError(f"{argument}: got {len(values)} values for {n} machines; give one for all, or one each")
    return values * (n // len(values))
