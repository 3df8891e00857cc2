"""`markova.fit`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from markova.data import checks
from markova.data.files import PathLike
from markova.data.observations import Observations, is_spread, observe
from markova.data.symbols import collect_symbols
from markova.engine.blas import single_threaded_blas
from markova.engine.sampling import generator
from markova.errors import InputError, Interrupted, RowError
from markova.hmm.covariates import set_aside
from markova.hmm.emissions.base import Emissions
from markova.hmm.emissions.categorical import set_handle_unknown
from markova.hmm.emissions.families import GaussianDemand, blank_for, has_state_columns
from markova.hmm.emissions.precomputed import Precomputed
from markova.hmm.learning import arguments
from markova.hmm.learning.choosing import select_fit
from markova.hmm.learning.columns import align_state_columns, calibrate_state_columns, drop_source_column
from markova.hmm.learning.covariance_choice import count_correlated_columns
from markova.hmm.learning.design import Design, design_of
from markova.hmm.learning.em import Estimate
from markova.hmm.learning.logit import Reach
from markova.hmm.learning.observation_count import count_observations
from markova.hmm.learning.problem import Problem
from markova.hmm.learning.result import Fit
from markova.hmm.learning.search import Progress, Search, Until, silently
from markova.hmm.learning.summary import held_entries
from markova.hmm.model import HMM
from markova.hmm.rules import Prior, Rules
from markova.hmm.state_columns import order_states_as_columns

if TYPE_CHECKING:
    from markova.hmm.analysis.uncertainty import Uncertainty

MAX_ITER = 1000


@single_threaded_blas
def fit(
    x: Any,
    states: Any = None,
    *,
    family: Any = None,
    covariance: str | None = None,
    mixtures: int = 1,
    start: str | None = None,
    covariates: Any = None,
    transitions_on: Any = None,
    means_on: Any = None,
    lags: int = 0,
    lengths: Any = None,
    by: str | None = None,
    columns: Sequence[str] | None = None,
    labels: Any = None,
    weights: Any = None,
    init: HMM | Mapping[str, Any] | None = None,
    fixed: Any = (),
    end: bool = False,
    smoothing: float | None = None,
    handle_unknown: str | None = None,
    priors: Mapping[str, Prior] | None = None,
    min_variance: float | None = None,
    starts: int | None = None,
    max_iter: int = MAX_ITER,
    tol: float | None = None,
    until: Until | None = None,
    rescore: bool = True,
    held_out: str | None = None,
    folds: int = 5,
    errors: bool = False,
    bootstrap: int = 0,
    level: float = 0.95,
    executor: Any = None,
    checkpoint: PathLike | None = None,
    seed: Any = 0,
    progress: Progress | None = None,
) -> Fit:
    """Fit a hidden Markov model by maximum likelihood.

    Args:
        x: an array, a list, a string, a data frame or a `Dataset`. NaN and None are missing values.
        states: how many, or their names. From several numbers, such as `range(1, 6)`, the lowest BIC wins.
        family: "gaussian", "poisson", "categorical", "multinomial", "bernoulli", "negative-binomial", "gamma",
            "log-normal", "student-t", "von-mises", "precomputed", "class-probabilities", a name such as
            "zero-inflated-gamma", or a subclass of `Family`; or one for each column, in a list or by name, which also
            chooses a frame's columns; or emissions whose shape and symbols to copy.
            By default booleans and columns of only 0 and 1 are Bernoulli, other numbers Gaussian, and text categorical.
        covariance: for Gaussians, "full", "diag", "tied" or "spherical". The default is "full" or, where a state has
            few rows for its columns, whichever of the first three has the lowest BIC.
        mixtures: how many components of the family each state mixes.
        start: "stationary" ties the first state to the long-run law of the transitions, and "free" does not.
            By default it is free, or as `init` has it.
        covariates: their values, if they are not columns of `x`: an array, a frame or a mapping by name.
            Unless the next two say otherwise, they all drive the transitions.
        transitions_on: the covariates, by name or by place in the array, on which the move into a row depends.
        means_on: those on which Gaussian means regress.
        lags: on how many earlier rows Gaussian means regress.
        lengths: the rows in each sequence, when many lie end to end in `x`.
        by: instead of `lengths`, the frame's column that names each row's sequence.
        columns: the frame's columns to model. By default all but dates and running indices.
        labels: each row's state, or None where it is unknown (or -1, if `states` leaves no room for that name); or
            the frame's column that holds them.
            With every row labelled, fitting is counting.
        weights: how many times each sequence counts; or the frame's column that says so.
        init: a model from which to take plain EM steps, in place of the search; or some parameters by name, such as
            `{"transitions": banded}`, from which every start of the search sets out. Zeros stay zero.
            None as a value lets `fixed` hold a parameter at whatever a start gives it.
        fixed: parameters of `init` to keep, as names such as "transitions" or "means", or as masks by name.
        end: whether to learn the chance that a sequence ends after each state.
        smoothing: added to each count behind a probability; 1 is Laplace's rule, and 0 gives the exact maximum.
            By default, events that training never saw are raised to a small probability after the fit.
        handle_unknown: what the model does with a symbol that it does not know: "error" (the default, unless `init`
            or `family` has another setting), or "missing" to take it as a missing value.
        priors: imaginary observations by parameter name, each a `markova.Prior`.
        min_variance: the least variance of a Gaussian state. By default it follows the data's scale.
        starts: how many starting points to try. By default, more for more states and fewer for larger jobs.
        max_iter: the most EM steps from one starting point.
        tol: stop when a step changes the log-likelihood by less. By default 1e-6, or 1e-9 a row if that is more.
        until: with a model as `init`, called with the log-likelihoods so far after each step; True stops the fit.
        rescore: with a model as `init`, False saves the pass over the data that follows step `max_iter`, and leaves
            the last log-likelihood NaN.
        held_out: "sequences" or "rolling": choose the number of states by the likelihood of rows left out, not by BIC.
        folds: how many fits that takes for each number of states.
        errors: whether to add `uncertainty`: standard errors and intervals from the observed information.
        bootstrap: take them instead from fits to so many simulated data sets.
        level: the intervals' chance of holding the truth.
        executor: a `dask.distributed.Client` or a `concurrent.futures` executor to work on, in place of threads.
        checkpoint: a file in which to save progress, and from which the same call goes on. It is removed at the end.
        seed: the same seed gives the same fit.
        progress: called now and then with the task in hand, how much is done, and of how much if that is known.

    Raises:
        Interrupted: on Ctrl-C, with the best fit so far.
    """
    model = init if isinstance(init, HMM) else None
    if model and (family or covariance or starts or mixtures != 1 or (end and model.end is None)):
        raise InputError("init: a model settles family, covariance, mixtures, starts and end; leave those out")
    if (until or not rescore) and not model:
        raise InputError("until and rescore: need init to be a model, since a search has many histories")
    if isinstance(family, Mapping) and columns is None:
        columns = list(family)
    if columns is not None and isinstance(x, np.ndarray | list | tuple):
        if not isinstance(family, Mapping):
            raise InputError("columns: needs x to be a data frame; slice an array instead")
    elif columns is None and model:
        columns = model.columns_among(getattr(x, "columns", ()))
    if not (start is None or (isinstance(start, str) and start in ("free", "stationary"))):
        raise InputError(f"start: got {checks.brief(start)}; give 'stationary' or 'free', and probabilities in init")
    is_stationary = start == "stationary" if start else bool(model and model.is_stationary)
    design = design_of(covariates, transitions_on, means_on, lags, model)
    exclude = [name for name in (labels, weights) if isinstance(name, str)]

    is_by_state = has_state_columns(model.emissions if model else family)
    are_states_named = isinstance(states, list | tuple | np.ndarray)

    text_columns = model.text_columns if model else ()

    def chosen_columns(given: Any) -> Observations:
        found = observe(given, lengths, by, columns, exclude, model.by if model else None, text_columns)
        found = set_aside(found, design.names, are_chosen=columns is not None)
        if columns is None:
            found = drop_source_column(drop_source_column(found, labels), weights)
        if is_by_state and are_states_named and len(states) > 1:
            found = align_state_columns(found, tuple(states), are_chosen=columns is not None)
        return found

    spread = None
    if is_spread(x, executor):
        from markova.hmm.spread import spread_of

        unfit = {"covariates and lags": any(design), "labels": labels is not None, "weights": weights is not None}
        unfit |= {"held_out": held_out is not None, "errors": errors, "bootstrap": bool(bootstrap)}
        if refused := next(filter(unfit.get, unfit), None):
            raise InputError(f"{refused}: need the data in this process's memory, as an array or a frame")
        symbols = collect_symbols(model.emissions.alphabets, model.columns) if model else None
        spread = spread_of(x, executor, lengths, chosen_columns, symbols)
    observed = spread.specimen() if spread else chosen_columns(x)
    locator: Any = observed
    try:
        labelled = None if labels is None else arguments.label_column(labels, observed)
        choices = arguments.state_choices(states, labelled, model, int(observed.offsets[-1]))
        if is_by_state and labelled is not None and observed.series and not (are_states_named or model):
            if init is None and priors is None:  # which give values in the sorted order of the labels
                choices = [order_states_as_columns(choices[0], list(observed.series.table.fields))]
            locator = observed = align_state_columns(observed, choices[0], are_chosen=columns is not None)
        given_names = {name.rpartition(".")[2] for name in _list_given_names(init, priors)}
        if model:
            blank = model.emissions
        else:
            headers = list(observed.series.columns) if observed.series else []
            demand = _find_gaussian_demand(design, given_names, covariance, min_variance)
            blank = blank_for(observed.data, headers, family, covariance, mixtures, demand)
        if handle_unknown is not None:
            blank = set_handle_unknown(blank, handle_unknown)
            if model:
                init = model = model.with_emissions(blank)
        if given_names or fixed or errors or bootstrap:
            arguments.check_parameter_names(blank)
        is_shape_given = bool(model) or isinstance(family, Emissions)
        if isinstance(blank, Precomputed) and not is_shape_given:
            blank = calibrate_state_columns(blank, observed, spread, labelled, choices[0])
        if spread:
            locator, effects = spread, None
            rows, n_observations, sample = spread.standing_in(blank, is_searched=model is None)
        else:
            rows, blank, effects = design.applied(observed, covariates, blank, model.effects if model else None)
            rows = rows if weights is None else rows._replace(weights=arguments.sequence_weights(weights, observed))
            n_observations, sample = count_observations(rows, blank), rows.values
        rules = Rules(
            smoothing=0.0 if smoothing is None else arguments.non_negative("smoothing", smoothing),
            min_variance=arguments.non_negative("min_variance", min_variance or 0) or None,
            scores_last_step=rescore,
            is_stationary=is_stationary,
            survey=blank.survey(sample),
            reach=None if rows.covariates is None else Reach(rows.covariates),
        )
        tol = default_tol(n_observations) if tol is None else arguments.non_negative("tol", tol)
        search = Search(rows, rules, checks.whole_number("max_iter", max_iter, 0), tol, progress or silently)
        is_covariance_open = covariance is None and not is_shape_given and "covariances" not in given_names
        problem = Problem(
            search=search,
            blank=blank,
            effects=effects,
            labels=labelled,
            init=init,
            fixed=fixed,
            priors=priors,
            end=end,
            n_starts=arguments.validate_start_count(starts),
            entropy=0 if model else int(generator(seed).integers(2**63)),
            until=until,
            is_regularized=smoothing != 0,
            has_step_limit=max_iter < MAX_ITER,
            chooses_covariance=is_covariance_open and count_correlated_columns(blank) > 1,
        )
        if errors or bootstrap:
            from markova.hmm.analysis.uncertainty import check_request

            check_request(level, bootstrap)
        best, problem = select_fit(problem, choices, observed, n_observations, held_out, folds, checkpoint)
        return _add_uncertainty(best, problem, level, bootstrap, seed) if errors or bootstrap else best
    except RowError as error:
        raise locator.located(error) from None


def _list_given_names(init: Any, priors: Any) -> list[str]:
    """Return the names of the parameters that have an initial value or a prior."""
    return [str(name) for values in (init, priors) if isinstance(values, Mapping) for name in values]


def _find_gaussian_demand(design: Design, given_names: set[str], covariance: Any, min_variance: Any) -> GaussianDemand:
    if design.means_on or design.lags or given_names & {"means", "covariances"}:
        return "all"
    return "none" if covariance is None and min_variance is None else "some"


def _add_uncertainty(best: Fit, problem: Problem, level: float, bootstrap: int, seed: Any) -> Fit:
    from markova.hmm.analysis.uncertainty import recover_maximum, uncertainty

    given, search = problem.posed(best.model.states)
    refit = replace(search, max_iter=MAX_ITER, tol=default_tol(best.n_observations))
    try:
        if search.max_iter:
            held = held_entries(given, search.rules)
            maximum = Estimate(best.unregularized_model.chain, best.unregularized_model.emissions)
        else:  # the model was fitted earlier, so a zero may be an estimate
            held = dict(search.rules.fixed)
            maximum = recover_maximum(best.model, refit)
        return replace(best, uncertainty=uncertainty(best.model, maximum, refit, held, level, bootstrap, seed))
    except KeyboardInterrupt:
        raise Interrupted(best) from None


def estimate_model_uncertainty(model: HMM, x: Any, **options: Any) -> Uncertainty:
    """Return the standard errors of a model that was fitted to `x` earlier. `options` are arguments of `fit`."""
    fixed, inputs = model.fit_conditions or ({}, ())
    if inputs:
        raise InputError(
            f"model: was fitted with {' and '.join(inputs)}, which its standard errors depend on; "
            "read fit.uncertainty after a fit with errors=True"
        )
    return cast("Uncertainty", fit(x, init=model, fixed=fixed, max_iter=0, errors=True, **options).uncertainty)


def default_tol(n_rows: float) -> float:
    return max(1e-6, 1e-9 * n_rows)
