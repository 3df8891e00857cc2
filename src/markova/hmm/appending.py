"""A model's answers for each row, as columns to add to the input."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from markova.data.checks import brief
from markova.data.columns import Column, Symbols
from markova.data.files import PathLike
from markova.data.observations import Observations
from markova.data.series import Series
from markova.data.writing import write_in_turn
from markova.engine import inference
from markova.errors import InputError, RowError
from markova.hmm.model import HMM

if TYPE_CHECKING:
    from markova.hmm.spread import Spread

QUESTIONS = {"decode": inference.viterbi, "filter": inference.filtered, "smooth": inference.smoothed}


def state_column(model: HMM, indices: np.ndarray) -> Column:
    return indices if model.states == tuple(range(model.n_states)) else Symbols(indices, model.states)


def probability_columns(model: HMM, beliefs: np.ndarray) -> dict[str, Column]:
    return {f"p_{state}": beliefs[:, k] for k, state in enumerate(model.states)}


def by_chunk(model: HMM, spread: Spread, answer: str) -> Iterator[tuple[Series, np.ndarray]]:
    """Each chunk, and the answer for its rows in their own order."""
    try:
        _, results = spread.by_chunk(QUESTIONS[answer], model.chain, model.emissions)
    except RowError as error:
        raise spread.located(error) from None
    for number, result in enumerate(results):
        series = spread.series_of(number)
        yield series, Observations((), spread.offsets, series).in_source_order(result)


def write_answers(model: HMM, spread: Any, answer: str, path: PathLike | None) -> None:
    if answer not in QUESTIONS:
        raise InputError(f"answer: got {brief(answer)}; give 'decode', 'filter' or 'smooth'")
    if getattr(spread, "dataset", None) is None:
        raise InputError("x: give a markova.Dataset or a Dask data frame")
    spread.dataset.check_apart(path)

    def columns(series: Series, result: np.ndarray) -> dict[str, Column]:
        source = Symbols(np.zeros(len(result), np.int8), (series.table.source,))
        own = {"state": state_column(model, result)} if answer == "decode" else probability_columns(model, result)
        return {"file": source, **own} if spread.dataset.by_file else own

    write_in_turn(((own.table, columns(own, result)) for own, result in by_chunk(model, spread, answer)), path)
