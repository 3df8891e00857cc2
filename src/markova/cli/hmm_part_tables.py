"""The tables with a row for each sequence or segment, from data that is read a chunk at a time."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from markova.cli import hmm_output
from markova.data.columns import Column, Symbols
from markova.data.pieces import stacked
from markova.data.series import Series
from markova.hmm.appending import by_chunk
from markova.hmm.model import HMM, Path
from markova.hmm.spread import Spread


def _named(spread: Spread, number: int, series: Series) -> tuple[Series, int]:
    """The chunk with its sequences marked as in the whole, and how many rows of its first one came before it."""
    first, source = spread.bounds[number], spread.chunks[number].source
    before = first - int(spread.offsets[spread.offsets.searchsorted(first, "right") - 1])
    if spread.dataset and spread.dataset.by_file:
        names = (source,) if series.lengths is None else tuple(f"{source}: {name}" for name in series.names or ())
        return replace(series, lengths=hmm_output.lengths(series), names=names), before
    return series if len(spread.offsets) == 2 else replace(series, lengths=hmm_output.lengths(series)), before


def each(model: HMM, spread: Spread) -> dict[str, Column]:
    def names() -> Iterator[list[Column]]:
        for number in range(len(spread.chunks)):
            series, before = _named(spread, number, spread.series_of(number))
            yield [Symbols(np.arange(bool(before), len(hmm_output.lengths(series))), series.names or ())]

    scores = {"rows": np.diff(spread.offsets), "log_likelihood": model.sequence_log_likelihoods(spread)}
    return {spread.choice.by or "sequence": stacked(names())[0], **scores}


def segments(model: HMM, spread: Spread) -> dict[str, Column]:
    """A run that goes on from one chunk into the next is one segment."""
    tables, goes_on, last_state = [], [], -1
    for number, (series, states) in enumerate(by_chunk(model, spread, "decode")):
        series, before = _named(spread, number, series)
        table: Any = hmm_output.segments(model, series, Path(states, states, np.nan))
        in_first = np.cumsum(table["length"]) <= hmm_output.lengths(series)[0]
        tables.append(table | {name: table[name] + before * in_first for name in ("start", "end")})
        states = states if series.rows is None else states[series.rows]
        goes_on.append((np.arange(len(in_first)) == 0) & bool(before and states[0] == last_state))
        last_state = states[-1]
    names = [name for name in tables[0] if all(name in table for table in tables)]
    columns: Any = dict(zip(names, stacked([table[name] for name in names] for table in tables), strict=True))
    firsts = np.flatnonzero(~np.concatenate(goes_on))
    lasts = np.append(firsts[1:], len(columns["end"])) - 1
    merged = {
        name: own[lasts if name == "end" or name.startswith("last_") else firsts] for name, own in columns.items()
    }
    return merged | {"length": np.add.reduceat(columns["length"], firsts)}
