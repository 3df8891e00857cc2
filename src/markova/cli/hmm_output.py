"""The results of `markova hmm` as tables, text and plots."""

from collections.abc import Mapping

import numpy as np

from markova.cli.explain import Explaining
from markova.cli.options import Reading
from markova.cli.tables import as_column
from markova.cli.terminal import note, print_json
from markova.data.columns import Column, Symbols
from markova.data.series import Series
from markova.data.symbols import code_book, recoded
from markova.data.table import distinct_names
from markova.data.text import printable
from markova.data.writing import write_appended
from markova.hmm.appending import probability_columns, state_column
from markova.hmm.model import HMM, Path, Sample
from markova.loading import load
from markova.report import plots
from markova.report.clock import times_of


def open_model(path: str) -> HMM:
    return load(path, kind="hmm")


def open_data(model: HMM, path: str, reading: Reading) -> Series:
    series = reading.series_for(model, path)
    note(*series.notes)
    return series


def open_both(model: str, data: str, reading: Reading) -> tuple[HMM, Series]:
    return (loaded := open_model(model)), open_data(loaded, data, reading)


def lengths(series: Series) -> np.ndarray:
    return np.array([series.table.row_count]) if series.lengths is None else series.lengths


def with_sequence_names(
    series: Series, columns: Mapping[str, Column], which: np.ndarray | None = None
) -> dict[str, Column]:
    """`columns`, after one that names the sequences numbered `which`, or else all of them."""
    which = np.arange(len(lengths(series))) if which is None else which
    names = which + 1 if series.names is None else Symbols(which, series.names)
    return dict(zip(distinct_names([series.by or "sequence", *columns]), [names, *columns.values()], strict=True))


def _modelled_order(series: Series, path: Path) -> np.ndarray:
    return path.indices if series.rows is None else path.indices[series.rows]


def segments(model: HMM, series: Series, path: Path) -> dict[str, Column]:
    indices, firsts = _modelled_order(series, path), np.cumsum(lengths(series)) - lengths(series)
    starts = np.union1d(np.flatnonzero(indices[1:] != indices[:-1]) + 1, firsts)
    ends = np.append(starts[1:], len(indices)) - 1
    which = firsts.searchsorted(starts, "right") - 1
    columns: dict[str, Column] = {
        "start": starts - firsts[which] + 1,
        "end": ends - firsts[which] + 1,
        "length": ends - starts + 1,
    }
    if series.clock:
        times = series.take(series.clock, as_symbols=True)
        columns |= {f"first_{series.clock}": times[starts], f"last_{series.clock}": times[ends]}
    columns["state"] = state_column(model, indices[starts])
    return columns if series.lengths is None else with_sequence_names(series, columns, which)


def as_text(model: HMM, series: Series, path: Path) -> str:
    """The states laid out as the symbols were: words of letters, or lines of words."""
    names = np.array([printable(state) for state in model.states], object)
    are_letters = series.table.tokens == "letters" and all(len(name) == 1 for name in names)
    within, between = ("", " ") if are_letters else (" ", "\n")
    return between.join(within.join(part) for part in np.split(names[path.indices], np.cumsum(lengths(series))[:-1]))


def indices_of(model: HMM, states: np.ndarray) -> np.ndarray:
    return recoded(as_column(states), code_book(model.states), model.states, "states")


def simulated(model: HMM, sample: Sample) -> dict[str, Column]:
    rows = sample.observations.reshape(len(sample.states), -1)
    names = model.columns or (["value"] if rows.shape[1] == 1 else [f"column{d + 1}" for d in range(rows.shape[1])])
    columns = {name: as_column(column) for name, column in zip(names, rows.T, strict=True)}
    if model.end is not None:
        columns = {model.by or "sequence": np.repeat(np.arange(len(sample.lengths)) + 1, sample.lengths), **columns}
    return columns | {
        "true_state" if "state" in columns else "state": state_column(model, indices_of(model, sample.states))
    }


def append_states(model: HMM, series: Series, paths: Mapping[str, np.ndarray], output: str | None) -> None:
    write_appended(series.table, {name: state_column(model, indices) for name, indices in paths.items()}, output)


def write_ranked(model: HMM, series: Series, paths: list[Path], output: str | None, json: bool, is_text: bool) -> None:
    """Text is answered with a line for each path, which begins with its log-probability."""
    if json:
        print_json([{"states": path.states, "log_prob": path.log_prob} for path in paths])
    elif is_text:
        for path in paths:
            print(f"{path.log_prob:.6f}", as_text(model, series, path).replace("\n", " / "), sep="\t")
    else:
        note(*(f"state_{rank} has the log-probability {path.log_prob:.6f}." for rank, path in enumerate(paths, 1)))
        append_states(model, series, {f"state_{rank}": path.indices for rank, path in enumerate(paths, 1)}, output)


def append_probabilities(model: HMM, series: Series, beliefs: np.ndarray, output: str | None, json: bool) -> None:
    if json:
        print_json({"states": model.states, "probabilities": beliefs})
    else:
        write_appended(series.table, probability_columns(model, beliefs), output)


def draw(model: HMM, series: Series, path: Path, target: str) -> None:
    times = times_of(series, None)
    figure = plots.plot_states(series.columns, _modelled_order(series, path), model.states, times, series.lengths)
    plots.save(figure, target)


def draw_trellis(model: HMM, series: Series, explaining: Explaining, target: str) -> None:
    first, *others = explaining.steps(model, series, show="viterbi").diagrams
    if others:
        note(f"The diagram is of the first of {len(others) + 1} sequences.")
    first.save(target)
