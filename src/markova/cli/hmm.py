"""`markova hmm`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import App, Parameter

from markova.cli import GROUPS, hmm_analysis
from markova.cli.explain import NOT_EXPLAINING, Explaining
from markova.cli.hmm_fit import fit
from markova.cli.hmm_parts import IN_MEMORY, Parts
from markova.cli.options import (
    DEFAULTS,
    FILE,
    DataFiles,
    DiagramFile,
    Encoding,
    FreshSeed,
    Json,
    K,
    ModelFile,
    N,
    Plot,
    Reading,
    TableOutput,
)
from markova.cli.targets import DIAGRAMS, claim, claim_plot, claim_table
from markova.cli.terminal import note, print_json
from markova.errors import InputError

if TYPE_CHECKING:
    from markova.data.series import Series
    from markova.hmm.model import HMM

app = App(name="hmm", help=GROUPS["hmm"])
for command in fit, hmm_analysis.forecast, hmm_analysis.residuals, hmm_analysis.errors, hmm_analysis.report:
    app.command(command)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Asking:
    """The options of each question about a model and data."""

    output: TableOutput = None
    json: Json = False
    reading: Reading = DEFAULTS
    parts: Parts = IN_MEMORY
    explaining: Explaining = NOT_EXPLAINING

    def model(self, path: str, data: list[str]) -> HMM:
        from markova.cli.hmm_output import open_model

        claim_table(self.output, [path, *data], self.json)
        return open_model(path)

    def explain(self, model: HMM, series: Series, table: str) -> None:
        self.explaining.show(self.explaining.steps(model, series, show=[table]), self.json, self.output)


PLAINLY = Asking()


@app.command
def decode(
    model: ModelFile,
    data: DataFiles,
    /,
    *,
    segments: bool = False,
    rows: bool = False,
    method: Literal["viterbi", "posterior"] = "viterbi",
    k: Annotated[int | None, K] = None,
    beam: float | None = None,
    plot: Plot = None,
    diagram: DiagramFile = None,
    how: Asking = PLAINLY,
) -> None:
    """Write the input's rows with a state column. Plain text is answered in plain text.

    Args:
        segments: Write a row for each run of one state, with its first and last position, counted from 1.
        rows: Write rows even for plain text.
        method: The likeliest path, or each row's likeliest state.
        k: Write the k likeliest paths, best first, a column each.
        beam: At each row, drop the states that are this many times less likely than the best.
    """
    from markova.cli import hmm_output, tables

    output, json, explaining = how.output, how.json, how.explaining
    claim_plot(plot, [model, *data])
    claim(diagram, [model, *data], DIAGRAMS)
    if k is not None and (segments or plot or method != "viterbi"):
        raise InputError("-k ranks whole paths, a column each; leave out --segments, --plot and --method")
    if (k is not None or beam is not None) and (explaining or diagram):
        raise InputError("--explain and --diagram show the whole trellis; leave out -k and --beam")
    if explaining and plot:
        raise InputError("--explain draws with --diagram; leave out --plot")
    loaded = how.model(model, data)
    in_memory = {"k": k, "beam": beam, "plot": plot, "diagram": diagram, "explain": explaining}
    if how.parts.are_needed(data, loaded, **in_memory, method=method != "viterbi", json=json and not segments):
        how.parts.answer(loaded, data, how.reading, "segments" if segments else "decode", output, json)
        return
    series = hmm_output.open_data(loaded, data[0], how.reading)
    is_text = bool(series.table.tokens) and not (rows or output)
    if k is not None:
        tables.check_count("-k", k, series.table.row_count, k if json or is_text else tables.MOST_PATHS)
        hmm_output.write_ranked(loaded, series, loaded.decode(series, k=k, beam=beam), output, json, is_text)
        return
    if diagram:
        hmm_output.draw_trellis(loaded, series, explaining, diagram)
    if explaining:
        how.explain(loaded, series, "viterbi" if method == "viterbi" else "smooth")
        return
    path = loaded.decode(series, method=method, beam=beam)
    if plot:
        hmm_output.draw(loaded, series, path, plot)
    if segments:
        tables.write_columns(hmm_output.segments(loaded, series, path), output, json)
    elif json:
        print_json({"states": path.states, "log_prob": path.log_prob})
    elif is_text:
        print(hmm_output.as_text(loaded, series, path))
    else:
        hmm_output.append_states(loaded, series, {"state": path.indices}, output)


@app.command
def score(model: ModelFile, data: DataFiles, /, *, each: bool = False, how: Asking = PLAINLY) -> None:
    """Print the log-likelihood of the data.

    Args:
        each: Write a row for each sequence.
    """
    from markova.cli import hmm_output, tables

    loaded, each = how.model(model, data), each or bool(how.output)
    if how.parts.are_needed(data, loaded, explain=how.explaining):
        how.parts.answer(loaded, data, how.reading, "each" if each else "score", how.output, how.json)
        return
    series = hmm_output.open_data(loaded, data[0], how.reading)
    if how.explaining:
        how.explain(loaded, series, "forward")
        return
    if each:
        scores = {"rows": hmm_output.lengths(series), "log_likelihood": loaded.sequence_log_likelihoods(series)}
        tables.write_columns(hmm_output.with_sequence_names(series, scores), how.output, how.json)
        return
    total = loaded.log_likelihood(series)
    print_json({"log_likelihood": total}) if how.json else print(total)
    if total == -float("inf"):
        try:
            loaded.decode(series)
        except InputError as cause:
            note(str(cause))


@app.command
def filter(model: ModelFile, data: DataFiles, /, *, stream: bool = False, how: Asking = PLAINLY) -> None:
    """Write the input's rows with each state's probability given the past alone.

    Args:
        stream: Answer each line as soon as it arrives. A line is one observation, or a header.
    """
    from markova.cli import hmm_stream

    if not stream:
        _probabilities("filter", model, data, how)
    elif len(data) > 1 or how.parts.scheduler:
        raise InputError("--stream follows one file here; leave out the others and --scheduler")
    elif how.output:
        raise InputError("--stream writes to standard output; leave out --output")
    elif how.explaining:
        raise InputError("--explain needs the whole sequence; leave out --stream")
    else:
        hmm_stream.follow(how.model(model, data), data[0], how.reading, how.json)


@app.command
def smooth(model: ModelFile, data: DataFiles, /, *, how: Asking = PLAINLY) -> None:
    """Write the input's rows with each state's probability given the whole sequence."""
    _probabilities("smooth", model, data, how)


def _probabilities(question: str, model: str, data: list[str], how: Asking) -> None:
    from markova.cli import hmm_output

    loaded = how.model(model, data)
    if how.parts.are_needed(data, loaded, explain=how.explaining, json=how.json):
        how.parts.answer(loaded, data, how.reading, question, how.output)
        return
    series = hmm_output.open_data(loaded, data[0], how.reading)
    if how.explaining:
        how.explain(loaded, series, question)
    else:
        hmm_output.append_probabilities(loaded, series, getattr(loaded, question)(series), how.output, how.json)


@app.command
def sample(
    model: ModelFile,
    /,
    *,
    n: Annotated[int | None, N] = None,
    given: Annotated[str | None, FILE] = None,
    covariates: Annotated[str | None, FILE] = None,
    seed: FreshSeed = None,
    output: TableOutput = None,
    json: Json = False,
    reading: Reading = DEFAULTS,
) -> None:
    """Simulate observations and states, or draw paths that explain given data.

    Args:
        n: How many rows to simulate (100), or with --given how many paths to draw (1).
        given: A data file. Its rows are written with a column for each path drawn from the posterior.
        covariates: A table of the model's covariates, with a row for each row to simulate.
    """
    from markova.cli import hmm_output, tables

    claim_table(output, [model, given, covariates], json)
    if given is None:
        loaded = hmm_output.open_model(model)
        known, n_rows = reading.covariates_for(loaded, covariates, "--covariates")
        n = (n_rows or 100) if n is None else n
        tables.check_count("-n", n, (loaded.emissions.n_columns or 1) + 1)
        drawn = loaded.sample(n, seed, covariates=known)
        if json:
            print_json(drawn)
        else:
            tables.write_columns((known or {}) | hmm_output.simulated(loaded, drawn), output)
        return
    if covariates:
        raise InputError("--covariates: with --given they are read from that file; leave it out")
    loaded, series = hmm_output.open_both(model, given, reading)
    n = 1 if n is None else n
    tables.check_count("-n", n, series.table.row_count, n if json else tables.MOST_PATHS)
    paths = loaded.sample_paths(series, n=n, seed=seed)
    if json:
        print_json({"states": paths})
    else:
        columns = {f"state_{number}": hmm_output.indices_of(loaded, path) for number, path in enumerate(paths, 1)}
        hmm_output.append_states(loaded, series, columns, output)


@app.command
def show(model: ModelFile, /, *, json: Json = False, encoding: Encoding = None) -> None:
    """Print a model's parameters."""
    from markova import load
    from markova.hmm.storage import content_of
    from markova.report.text import describe_model

    loaded = load(model, encoding, kind="hmm")
    print_json(content_of(loaded)) if json else print(describe_model(loaded))


@app.command
def words(
    model: ModelFile,
    /,
    *,
    length: int = 3,
    json: Json = False,
    encoding: Encoding = None,
    explaining: Explaining = NOT_EXPLAINING,
) -> None:
    """Go through every output of a small categorical model: their exact total probability, and the tied best paths.

    Args:
        length: The most symbols in an output.
    """
    from markova import load

    explaining.show(explaining.steps(load(model, encoding, kind="hmm"), length=length), json)
