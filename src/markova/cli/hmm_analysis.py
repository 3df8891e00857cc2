"""`markova hmm forecast`, `residuals`, `errors` and `report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from markova.cli.options import (
    DEFAULTS,
    FILE,
    OUTPUT,
    SEED,
    Bootstrap,
    DataFile,
    Json,
    Level,
    ModelFile,
    Reading,
    TableOutput,
)
from markova.cli.targets import claim, claim_table
from markova.cli.terminal import print_json, progress_bar

if TYPE_CHECKING:
    from markova.data.columns import Column
    from markova.hmm.analysis.uncertainty import Uncertainty


def forecast(
    model: ModelFile,
    data: DataFile,
    /,
    *,
    horizon: int | None = None,
    level: Level = 0.95,
    future: Annotated[str | None, FILE] = None,
    seed: int = 0,
    output: TableOutput = None,
    json: Json = False,
    reading: Reading = DEFAULTS,
) -> None:
    """Write a row for each step after each sequence: the states' probabilities, and each column's mean and interval.

    Args:
        horizon: How many steps ahead: 1, or as many as --future has rows for.
        future: A table of the model's covariates in the steps to come, sequence after sequence unless it names them.
        seed: The same seed gives the same result. Only an autoregression's later steps are drawn.
    """
    import numpy as np

    from markova.cli import hmm_output, tables

    claim_table(output, [model, data, future], json)
    loaded, series = hmm_output.open_both(model, data, reading)
    if not (future and loaded.covariates):
        reading.covariates_for(loaded, future, "--future")  # which refuses one without the other
    coming = reading.table(future) if future else None
    n_sequences = len(hmm_output.lengths(series))
    horizon = max(coming.row_count // n_sequences if coming else 1, 1) if horizon is None else horizon
    found = loaded.forecast(series, horizon, future=coming, level=level, seed=seed)
    if json:
        print_json(found)
        return
    columns: dict[str, Column] = {"ahead": np.tile(np.arange(horizon) + 1, n_sequences)}
    columns |= {f"p_{state}": found.states[:, k] for k, state in enumerate(loaded.states)}
    for d, name in enumerate(series.columns):
        for m, symbol in enumerate(loaded.emissions.alphabets.get(d, ())):
            columns[f"p_{name}={symbol}"] = found.symbols[d][:, m]
        for part in ("mean", "median", "lower", "upper") if np.isfinite(found.median[:, d]).any() else ():
            columns[f"{name}_{part}"] = getattr(found, part)[:, d]
    if series.lengths is not None:
        columns = hmm_output.with_sequence_names(series, columns, np.arange(n_sequences).repeat(horizon))
    tables.write_columns(columns, output)


def residuals(
    model: ModelFile,
    data: DataFile,
    /,
    *,
    given: Literal["past", "others"] = "past",
    seed: int = 0,
    output: TableOutput = None,
    json: Json = False,
    reading: Reading = DEFAULTS,
) -> None:
    """Write the input's rows with each column's pseudo-residual, which is standard normal if the model is right.

    Args:
        given: Judge each row by the rows before it, or by all the others.
        seed: The same seed gives the same result. Only the residuals of counts and symbols are drawn.
    """
    from markova.cli import hmm_output
    from markova.data.writing import write_appended

    claim_table(output, [model, data], json)
    loaded, series = hmm_output.open_both(model, data, reading)
    found = loaded.residuals(series, given=given, seed=seed)
    if json:
        print_json({"columns": list(series.columns), "residuals": found})
    else:
        write_appended(series.table, {f"{name}_residual": found[:, d] for d, name in enumerate(series.columns)}, output)


def errors(
    model: ModelFile,
    data: DataFile,
    /,
    *,
    level: Level = 0.95,
    bootstrap: Bootstrap = 0,
    seed: Annotated[int, SEED] = 0,
    json: Json = False,
    reading: Reading = DEFAULTS,
) -> None:
    """Print standard errors and intervals for a model that was fitted to the data."""
    from markova.cli import hmm_output
    from markova.hmm.learning.fitting import estimate_model_uncertainty
    from markova.report.text import describe_uncertainty

    loaded, series = hmm_output.open_both(model, data, reading)
    with progress_bar() as progress:
        options: dict[str, Any] = {"level": level, "bootstrap": bootstrap, "seed": seed, "progress": progress}
        found = estimate_model_uncertainty(loaded, series, **options)
        print_json(content_of(found)) if json else print(describe_uncertainty(found))


def content_of(found: Uncertainty) -> dict[str, Any]:
    names = "estimates", "standard_errors", "lower", "upper", "status", "level", "method", "notes"
    return {name: getattr(found, name) for name in names}


def report(
    model: ModelFile,
    data: DataFile,
    /,
    *,
    output: Annotated[str, OUTPUT],
    title: str | None = None,
    reading: Reading = DEFAULTS,
) -> None:
    """Write one self-contained HTML page: the series by state, densities, transitions, residuals and parameters.

    Args:
        output: The HTML file to write.
        title: The page's heading. By default it names the data.
    """
    from markova.cli import hmm_output
    from markova.data.files import source_name
    from markova.report.analysis import Report

    claim(output, [model, data], (".html", ".htm"))
    loaded, series = hmm_output.open_both(model, data, reading)
    Report(loaded, series, title=title or f"Hidden states of {Path(source_name(data)).name}").save(output)
