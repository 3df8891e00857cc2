"""`markova hmm fit`."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from markova.cli import hmm_analysis
from markova.cli.hmm_parts import IN_MEMORY, Parts
from markova.cli.options import (
    DEFAULTS,
    FILE,
    NAMES,
    SEED,
    Bootstrap,
    DataFiles,
    Json,
    Level,
    ModelOutput,
    Plot,
    Reading,
    families_by_column,
    listed,
    symbols_of,
)
from markova.cli.targets import MODELS, claim, claim_plot
from markova.cli.terminal import in_option_names, note, print_json, progress_bar
from markova.errors import InputError, Interrupted

if TYPE_CHECKING:
    from markova.data.series import Series
    from markova.data.table import Table
    from markova.hmm.learning.result import Fit
    from markova.hmm.model import HMM

Known, Search = Parameter(group="What is already known"), Parameter(group="The search")
Covariates, Judging = Parameter(group="Covariates"), Parameter(group="Judging the fit")
FAMILIES = (
    "gaussian, poisson, categorical, multinomial, bernoulli, negative-binomial, gamma, log-normal, student-t, "
    "von-mises, precomputed, class-probabilities or one such as zero-inflated-gamma; or by column, as "
    "rt=gamma,n=poisson. By default booleans and 0/1 are Bernoulli, other numbers Gaussian, and text categorical."
)


def fit(
    data: DataFiles,
    /,
    *,
    states: str | None = None,
    family: Annotated[str | None, Parameter(help=FAMILIES)] = None,
    covariance: Literal["full", "diag", "tied", "spherical"] | None = None,
    mixtures: int = 1,
    start: Literal["free", "stationary"] | None = None,
    end: bool = False,
    output: ModelOutput = None,
    plot: Plot = None,
    json: Json = False,
    reading: Reading = DEFAULTS,
    parts: Parts = IN_MEMORY,
    transitions_on: Annotated[str | None, Covariates, NAMES] = None,
    means_on: Annotated[str | None, Covariates, NAMES] = None,
    lags: Annotated[int, Covariates] = 0,
    held_out: Annotated[Literal["sequences", "rolling"] | None, Judging] = None,
    folds: Annotated[int, Judging] = 5,
    errors: Annotated[bool, Judging] = False,
    bootstrap: Annotated[Bootstrap, Judging] = 0,
    level: Annotated[Level, Judging] = 0.95,
    labels: Annotated[str | None, Known] = None,
    weights: Annotated[str | None, Known] = None,
    init: Annotated[str | None, Known, FILE] = None,
    fixed: Annotated[str | None, Known] = None,
    smoothing: Annotated[float | None, Known] = None,
    handle_unknown: Annotated[Literal["error", "missing"] | None, Known] = None,
    min_variance: Annotated[float | None, Known] = None,
    starts: Annotated[int | None, Search] = None,
    max_iter: Annotated[int, Search] = 1000,
    tol: Annotated[float | None, Search] = None,
    seed: Annotated[int, Search, SEED] = 0,
    checkpoint: Annotated[str | None, Search, FILE] = None,
) -> None:
    """Fit a model and describe it.

    Args:
        states: How many, as 3; several to choose from by BIC, as 1-5 (the default); or their names, as calm,wild.
        covariance: The form of a Gaussian's covariance (by default full, unless the rows are too few for it).
        mixtures: How many components of the family each state mixes.
        start: Whether the first state has chances of its own, or the long-run ones of the transitions.
        end: Learn the chance that a sequence ends after each state.
        transitions_on: The columns on which the move into a row depends.
        means_on: The columns on which Gaussian means regress.
        lags: On how many earlier rows Gaussian means regress.
        held_out: Choose the number of states by the likelihood of left-out sequences or later rows, not by BIC.
        folds: How many fits that takes for each number of states.
        errors: Add standard errors and intervals.
        labels: The column that holds each row's state, or nothing where it is unknown.
        weights: The column that says how many times each sequence counts.
        init: A model to start from, or a saved chain for the states, start and transitions alone. Zeros stay zero.
        fixed: Parameters of that model to keep, as transitions,means.
        smoothing: Added to each count behind a probability; 1 is Laplace's rule, and 0 gives the exact maximum.
            By default, events that training never saw get a small probability.
        handle_unknown: Whether a symbol that the model does not know is an error (the default) or a missing value.
        min_variance: The least variance of a Gaussian state.
        starts: How many starting points to try.
        max_iter: The most EM steps from one starting point.
        tol: Stop when a step changes the log-likelihood by less than this.
        checkpoint: Save progress in this file, and go on from it if it is there.
    """
    import markova
    from markova.cli import hmm_output
    from markova.hmm.covariates import without
    from markova.hmm.emissions.families import has_state_columns
    from markova.hmm.state_columns import select_state_columns
    from markova.report.text import describe_fit

    wanted = _states(states) if states else None
    claim(output, [*data, init, checkpoint], MODELS)
    claim_plot(plot, [*data, init])
    families, known = _families(family), [name for name in (labels, weights) if name]
    model, given, names = _starting_point(init)
    wanted = names if wanted is None else wanted
    driving = list(dict.fromkeys([*listed(transitions_on), *listed(means_on)]))

    def choose(table: Table) -> Series:
        if model:
            series = reading.series_in(table, model, known if model.columns else [*known, *driving])
        else:
            series = _series(reading, table, families, known)
            if has_state_columns(families) and isinstance(wanted, list):
                series = select_state_columns(series, wanted, are_chosen=bool(reading.columns))
        return without(series, driving, are_chosen=bool(reading.columns or isinstance(families, dict)))

    in_memory = {
        "transitions_on": transitions_on,
        "means_on": means_on,
        "lags": lags,
        "held_out": held_out,
        "plot": plot,
    }
    in_memory |= {"errors": errors, "bootstrap": bootstrap, "labels": labels, "weights": weights}
    with ExitStack() as stack:
        x: Any
        if parts.are_needed(data, model, **in_memory):
            x = stack.enter_context(parts.opened(data, reading, model, output, choose))
            series, n_rows = x.series, x.bounds[-1]
        else:
            x = series = choose(reading.table(data[0], symbols_of(model)))
            n_rows = series.table.row_count
            note(*series.notes)
        if not (states or labels or init):
            wanted = list(series.columns) if has_state_columns(families) else range(1, min(n_rows, 5) + 1)
        stack.enter_context(_keeping_the_best(output, json))
        progress = stack.enter_context(progress_bar())
        result = markova.fit(
            x,
            wanted,
            family=families,
            covariance=covariance,
            mixtures=mixtures,
            start=start,
            transitions_on=listed(transitions_on),
            means_on=listed(means_on),
            lags=lags,
            held_out=held_out,
            folds=folds,
            errors=errors,
            bootstrap=bootstrap,
            level=level,
            labels=labels,
            weights=weights,
            init=given,
            fixed=listed(fixed),
            end=end,
            smoothing=smoothing,
            handle_unknown=handle_unknown,
            min_variance=min_variance,
            starts=starts,
            max_iter=max_iter,
            tol=tol,
            checkpoint=checkpoint,
            seed=seed,
            progress=progress,
        )
    note(*(in_option_names(line) for line in result.notes if line not in series.notes))
    if output:
        result.model.save(output)
    if plot:
        hmm_output.draw(result.model, series, result.model.decode(series), plot)
    print_json(_content(result)) if json else print(describe_fit(result))


@contextmanager
def _keeping_the_best(output: str | None, json: bool) -> Iterator[None]:
    """On Ctrl-C. An unfinished model takes the place of no earlier file."""
    from markova.report.text import describe_fit

    try:
        yield
    except Interrupted as stop:
        print_json(_content(stop.fit)) if json else print(describe_fit(stop.fit))
        if output:
            target = Path(output).with_suffix(".interrupted.json") if Path(output).exists() else output
            stop.fit.model.save(target)
            note(f"Interrupted. The best model so far is in {target}.")
        raise


def _states(text: str) -> Any:
    if span := re.fullmatch(r"\s*(\d{1,9})\s*(?:-|\.\.|:)\s*(\d{1,9})\s*", text):
        low, high = sorted(map(int, span.groups()))
        return range(low, high + 1)
    names = listed(text)
    if all(re.fullmatch(r"-?\d{1,9}", name) for name in names):
        return int(names[0]) if len(names) == 1 else list(map(int, names))
    if len(names) < 2:
        raise InputError(f"--states: got {text!r}; give a number as 3, a range as 1-5, or names as calm,wild")
    return names


def _families(text: str | None) -> Any:
    if text and "=" in text:
        return families_by_column(text)
    return listed(text) if len(listed(text)) > 1 else text


def _starting_point(path: str | None) -> tuple[HMM | None, Any, list[Any] | None]:
    """The model if the file holds a whole one, the library's `init`, and the states if it holds only a chain."""
    from markova import HMM, load
    from markova.chain.model import MarkovChain

    found = load(path) if path else None
    if found is None or isinstance(found, HMM):
        return found, found, None
    if not isinstance(found, MarkovChain):
        raise InputError(f"{path}: holds neither an HMM nor a chain; give --init one of those")
    known = {"transitions": found.transitions} | ({} if found.start is None else {"start": found.start})
    return None, known, list(found.states if found.order == 1 else found.labels)


def _series(reading: Reading, table: Table, families: Any, known: list[str]) -> Series:
    from markova.data.series import select

    columns = listed(reading.columns) or (list(families) if isinstance(families, dict) else None)
    by_column = dict(zip(columns, families, strict=False)) if isinstance(families, list) and columns else families
    if isinstance(by_column, dict):
        as_symbols: Any = [name for name, family in by_column.items() if family.lower() == "categorical"]
    else:
        as_symbols = str(families).lower() == "categorical"
    return select(table, columns, reading.by, [*listed(reading.exclude), *known], as_symbols=as_symbols)


def _content(result: Fit) -> dict[str, Any]:
    from markova.hmm.storage import content_of

    figures = "log_likelihood", "aic", "bic", "n_parameters", "converged", "iterations", "stop_reason", "collapsed"
    judged = () if result.held_out is None else ("held_out",)
    return {
        "model": content_of(result.model),
        **{name: getattr(result, name) for name in (*figures, *judged, "n_observations", "shares", "notes")},
        **({"uncertainty": hmm_analysis.content_of(result.uncertainty)} if result.uncertainty else {}),
        "candidates": [
            {"n_states": other.model.n_states, **{name: getattr(other, name) for name in (*figures, *judged)}}
            for other in result.candidates
        ],
    }
