"""From the winning climb to a `Fit`: states in order, parameters counted, and what the user should be told."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from markova.data.checks import Names
from markova.data.observations import Observations
from markova.engine.driven import Driven
from markova.engine.trellis import Rows
from markova.hmm.covariates import Effects
from markova.hmm.emissions.base import Domain, count_free
from markova.hmm.fit_conditions import FitConditions
from markova.hmm.learning.arguments import parse_fixed
from markova.hmm.learning.em import Climb, Estimate
from markova.hmm.learning.notes import describe_random_walks
from markova.hmm.learning.presample import score_presample
from markova.hmm.learning.problem import Problem
from markova.hmm.learning.regularization import regularize_estimate
from markova.hmm.learning.result import Fit
from markova.hmm.learning.starts import Given, treat_states_alike
from markova.hmm.model import HMM
from markova.hmm.rules import Rules

NO_TRANSITIONS = "Each sequence has one row, so the states are latent classes and no transition is estimated."
EMPTY = "State {!r} is empty: no row belongs to it, so the data say nothing about its parameters."


def summarise(
    climbs: list[Climb], given: Given, names: Names, observed: Observations, n_observations: float, problem: Problem
) -> Fit:
    """`climbs` has the winner first. Its states are sorted, unless the user has said which is which."""
    best = climbs[0]
    init = problem.init if isinstance(problem.init, HMM) else None
    has_transitions = _has_transitions(problem.search.rows, best.estimate)
    maximum = regularized = best.estimate
    if problem.should_regularize(best):
        rules = best.rules if has_transitions else _hold_transitions(best.rules)
        regularized = regularize_estimate(maximum, best.expected, given.estimate, rules)
    shares = best.occupancy / best.occupancy.sum()
    collapsed = best.collapsed()
    order = None
    if init is None and best.rows.known is None and _treats_states_alike(given, best.rules):
        order = maximum.emissions.order()
        shares = shares[order]
        collapsed = collapsed[order]
    source = observed.series or init
    columns, by = (tuple(source.columns or ()) or None, source.by) if source else (None, None)
    options: dict[str, Any] = {"columns": columns, "by": by, "fit_conditions": _record_conditions(problem, best)}

    def create_model(estimate: Estimate) -> HMM:
        chain, emissions = estimate if order is None else estimate.reordered(order)
        effects = problem.effects
        if effects and isinstance(chain, Driven):
            effects = Effects(chain.slopes, effects.covariates, effects.centres)
        matrix = chain.matrix
        if not has_transitions and "transitions" not in given.names:  # rows are independent draws
            matrix = np.tile(chain.start, (chain.n_states, 1))
        start = "stationary" if best.rules.is_stationary else chain.start
        return HMM(start, matrix, emissions, names, end=chain.end, effects=effects, **options)

    model = create_model(regularized)
    shrunk = tuple(compress(names, collapsed.tolist()))
    column_names: Names = columns or tuple(range(best.rows.values.shape[1]))
    notes = (
        *(observed.series.notes if observed.series else ()),
        *problem.notes,
        *([] if has_transitions else [NO_TRANSITIONS]),
        *model.emissions.remarks(best.rules, column_names),
        *(() if init else describe_random_walks(best.rows, model.emissions, column_names)),
        *_state_notes(climbs, compress(names, (shares * n_observations < 0.01).tolist()), shrunk),
    )
    presample_log_likelihood, presample_count = score_presample(maximum, best.rows)
    covariate_count = len(problem.effects.covariates) if problem.effects else 0
    return Fit(
        model=model,
        unregularized_model=model if regularized is maximum else create_model(maximum),
        log_likelihood=best.history[-1],
        n_parameters=_count_parameters(given, best.rules, covariate_count, has_transitions),
        n_observations=n_observations,
        converged=best.converged,
        stop_reason=_stop_reason(best),
        history=tuple(best.history),
        shares=shares,
        collapsed=shrunk,
        notes=notes,
        presample_log_likelihood=presample_log_likelihood,
        presample_count=presample_count,
        has_transitions=has_transitions,
    )


def _has_transitions(rows: Rows, estimate: Estimate) -> bool:
    """Return whether the data hold a transition, to a state or to the end."""
    offsets = rows.whole.offsets if rows.whole else rows.offsets
    return bool(offsets[-1] >= len(offsets)) or estimate.chain.end is not None


def _hold_transitions(rules: Rules) -> Rules:
    return replace(rules, fixed={**rules.fixed, "transitions": np.True_})


def _record_conditions(problem: Problem, run: Climb) -> FitConditions | None:
    inputs = {"labels": problem.labels, "weights": problem.search.rows.weights}
    input_names = tuple(name for name, values in inputs.items() if values is not None)
    if not (input_names or run.rules.fixed):
        return None
    fixed = {name: np.asarray(mask).tolist() for name, mask in parse_fixed(problem.fixed).items()}
    return FitConditions(fixed, input_names)


def _state_notes(climbs: list[Climb], empty: Iterable[Hashable], shrunk: Names) -> Iterator[str]:
    yield from map(EMPTY.format, empty)
    for name in shrunk:
        yield f"State {name!r} has collapsed onto a few values, which inflates the likelihood."
    rivals = (climb for climb in climbs[1:] if climb.rows is climbs[0].rows)
    if not shrunk and any(climb.history[-1] > climbs[0].history[-1] + 1 for climb in rivals):
        yield "A likelier fit was set aside because a state collapsed onto a few values. Set min_variance to allow it."


def _stop_reason(climb: Climb) -> str:
    steps = len(climb.history) - 1
    if not steps:
        return "no step was taken"
    gain = climb.history[-1] - climb.history[-2] + climb.prior_gain
    objective = "log-posterior" if climb.prior_gain else "log-likelihood"
    if np.isnan(gain):
        return f"stopped after step {steps}, as asked"
    if climb.converged and abs(gain) >= climb.tol:
        return f"stopped on request: step {steps} changed the {objective} by {gain:.2g}"
    if climb.converged:
        return f"converged: step {steps} changed the {objective} by less than {climb.tol:.2g}"
    return f"ran out of iterations: step {steps} still changed the {objective} by {gain:.2g}"


def _treats_states_alike(given: Given, rules: Rules) -> bool:
    chain, emissions = given.estimate
    if not chain.is_array:
        return False
    values = {"start": chain.start, "transitions": chain.matrix, "end": chain.end, **emissions.parameters}
    tables = [(name, values[name]) for name in given.names] + list(rules.fixed.items())
    tables += [(name, part) for name, prior in rules.priors.items() for part in prior if np.ndim(part)]
    return treat_states_alike(tables)


def held_entries(given: Given, rules: Rules) -> dict[str, np.ndarray]:
    """Masks of what is not free: fixed entries, and the zeros that the user gave among probabilities."""
    chain, emissions = given.estimate
    tables = {name: a for name, a in emissions.parameters.items() if emissions.domains[name] is Domain.PROBABILITIES}
    tables |= {"start": chain.start, **({"transitions": chain.table} if chain.is_array else {})}
    return {**rules.fixed, **{name: (table == 0) | rules.fixed.get(name, False) for name, table in tables.items()}}


def _count_parameters(given: Given, rules: Rules, n_covariates: int, has_transitions: bool) -> int:
    (chain, emissions), held = given.estimate, held_entries(given, rules)
    count = emissions.count_parameters(held)
    if not (rules.is_stationary and has_transitions):
        count += count_free(chain.start, Domain.PROBABILITIES, held["start"])
    if not has_transitions:
        return count
    if chain.is_array:
        return count + count_free(chain.table, Domain.PROBABILITIES, held["transitions"]) * (1 + n_covariates)
    arcs = chain.matrix.count_nonzero() + (0 if chain.end is None else np.count_nonzero(chain.end))
    return count + (0 if "transitions" in held else int(arcs) - chain.n_states)
