"""What `markova chain` reads, and the parts of its results that need laying out."""

import re
from typing import TYPE_CHECKING, Any

import numpy as np

from markova.chain.model import CommunicatingClass, MarkovChain
from markova.chain.reading import from_sheet
from markova.cli.options import Reading, listed
from markova.data.columns import Column, Symbols
from markova.data.files import read_text, source_name
from markova.data.sheet import sheet_of
from markova.errors import InputError

if TYPE_CHECKING:
    from markova.chain.fitting import ChainFit
    from markova.data.series import Series

WHOLE = re.compile("0|[1-9][0-9]{0,17}")
MODEL_TEXT = re.compile(r"\A\s*\{|^\s*\[?(sparse_)?transitions\s*[\]=.]", re.MULTILINE)


def open_chain(path: str, encoding: str | None, counts: bool) -> MarkovChain:
    text, source = read_text(path, encoding), source_name(path)
    if not (path.lower().endswith((".json", ".toml")) or MODEL_TEXT.search(text[:100_000])):
        return from_sheet(sheet_of(text, source), counts)
    from markova.data.saved import parse_model

    kind, content = parse_model(text, source)
    try:
        if kind == "hmm" or (kind is None and "emissions" in content):
            from markova.hmm import storage as hidden

            return hidden.restore(content).markov_chain
        if kind not in ("chain", None):
            raise InputError(f"holds a markova {kind} model; give a chain or an HMM")
        from markova.chain import storage

        return storage.restore(content)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def observed_states(path: str, reading: Reading, names: list[str] | None) -> Series:
    """A table's one column of states, or else the one named state, as `markova hmm decode` writes it."""
    from markova.data.series import select

    table = reading.table(path, names)
    columns = listed(reading.columns) or ([own] if (own := table.match("state")) else None)
    series = select(table, columns, reading.by, listed(reading.exclude), as_symbols=columns or len(table.fields) == 1)
    if len(series.columns) > 1:
        raise InputError(f"{table.source}: any of {', '.join(series.columns)} may hold the states; give --columns")
    return series


def fit_content(result: ChainFit) -> dict[str, Any]:
    """For a sparse chain, counts and errors are listed along the arcs of `sparse_transitions`."""
    from markova.chain.storage import content_of

    model = content_of(result.model)
    arcs = model.get("sparse_transitions")
    cells = (arcs["sources"], arcs["targets"]) if arcs else ...
    figures = "log_likelihood", "aic", "bic", "n_parameters", "n_observations", "notes"
    tables = {name: getattr(result, name)[cells] for name in ("counts", "standard_errors")}
    content = {"model": model, **tables, **{name: getattr(result, name) for name in figures}}
    return content | ({"prefix": result.prefix._asdict()} if result.model.order > 1 else {})


def state_column(chain: MarkovChain) -> Column:
    """Numbers if the names are, since a million of those are written far faster than a million names."""
    if all(map(WHOLE.fullmatch, chain.labels)):
        return np.array(list(map(int, chain.labels)))
    return Symbols(np.arange(chain.n_states), chain.labels)


def class_columns(chain: MarkovChain, classes: list[CommunicatingClass]) -> dict[str, np.ndarray]:
    numbers = {state: n for n, own in enumerate(classes) for state in own.states}
    which = np.array([numbers[state] for state in chain.states])
    closed, periods = np.array([own.closed for own in classes]), np.array([own.period for own in classes])
    return {"class": which + 1, "closed": closed[which], "period": periods[which]}
