"""Forecasts of states and observations, from the past alone."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from markova.data import checks
from markova.data.frames import is_frame, table_from_frame
from markova.data.series import Series, select
from markova.data.table import Table
from markova.engine import inference
from markova.engine.driven import Driven
from markova.engine.sampling import generator
from markova.engine.transitions import Transitions
from markova.engine.trellis import Rows
from markova.errors import InputError, RowError
from markova.hmm import covariates
from markova.hmm.analysis.levels import chunks, tails
from markova.hmm.emissions.regression import Regression
from markova.hmm.simulation import simulate

if TYPE_CHECKING:
    from markova.hmm.model import HMM

MOST_CELLS = 10**7  # forecast rows times states
PATHS, MOST_DRAWS = 20_000, 4 * 10**8  # simulated for each sequence of an autoregression; rows of those in all
MOST_STEPS = 1000  # of a simulated path


@dataclass(frozen=True, eq=False)
class Forecast:
    """N rows: `horizon` steps after the first sequence, then as many after the next. NaN stands for no answer."""

    states: np.ndarray
    """(N, K) P(state | the sequence so far), given that it goes on so long."""
    mean: np.ndarray
    """(N, D) the expected observation; for angles, the mean direction."""
    median: np.ndarray = field(repr=False)
    lower: np.ndarray
    upper: np.ndarray
    """(N, D) the observation is in the interval with at least the chance `level`, if the parameters are right."""
    symbols: dict[int, np.ndarray] = field(repr=False)
    """For each column of symbols, (N, M) their chances."""
    horizon: int
    level: float


def forecast(
    model: HMM, rows: Rows, series: Series | None, horizon: int, level: float, future: Any, seed: Any
) -> Forecast:
    """The filter runs on through `horizon` missing rows after each sequence."""
    horizon, (low, high), n_sequences = checks.whole_number("horizon", horizon, 1), tails(level), len(rows.offsets) - 1
    emissions, alphabets = model.emissions, model.emissions.alphabets
    most = MOST_CELLS // (n_sequences * max([model.n_states, *map(len, alphabets.values())]))
    longest = min(max(MOST_DRAWS // (n_sequences * PATHS), 1), MOST_STEPS)
    if emissions.lags:
        most = min(most, longest)
    if emissions.lags and model.end is not None:
        most = 1
    if horizon > most:
        raise InputError(f"horizon: got {horizon:,}; give at most {most:,} for this model and so many sequences")
    extended, places = _extended(model, rows, horizon, _aligned(future, model.covariates, series, horizon))
    beliefs = inference.filtered(model.chain, emissions, extended)
    states = beliefs[places]
    values, width = extended.values[places], emissions.n_columns or rows.values.shape[1]
    answers, symbols = np.full((4, len(states), width), np.nan), {}
    for d in range(width):
        for part in chunks(len(states), model.n_states):
            if (law := emissions.marginal(d, values[part])) is None:
                break
            if d in alphabets:
                symbols[d] = states @ law.weights
                break
            answers[:, part, d] = law.mean(states[part]), *(law.quantile(states[part], p) for p in (0.5, low, high))
    if emissions.lags:
        random = generator(seed)
        for n, last in enumerate(_last_known(extended, width, horizon, longest)):
            own = slice(n * horizon, (n + 1) * horizon)
            if np.isnan(answers[:, own]).any():
                span = slice(last, extended.offsets[n + 1])
                drawn = _paths(model, extended, span, beliefs[last], random)[:, -horizon:]
                simulated = np.array([drawn.mean(0), *np.quantile(drawn, (0.5, low, high), axis=0)])
                answers[:, own] = np.where(np.isnan(answers[:, own]), simulated, answers[:, own])
    mean, median, lower, upper = answers
    return Forecast(states, mean, median, lower, upper, symbols, horizon, level)


def _aligned(future: Any, names: tuple[str, ...], series: Series | None, horizon: int) -> Any:
    """A table's rows in the forecast's order: by the names of the sequences if it has them, and oldest first."""
    is_filled_frame = is_frame(future) and len(future.shape) == 2 and min(future.shape) > 0
    if series is None or not names or not (is_filled_frame or isinstance(future, Table)):
        return future
    table = future
    if is_filled_frame:
        table = replace(table_from_frame(future), source="future", place="future, row {}".format)
    columns = [found for name in names if (found := table.match(name))]
    by = table.match(series.by)
    if not columns or (by is None and series.lengths is not None and len(series.lengths) > 1):
        return {name: table.fields[name].values for name in columns}
    coming = select(table, list(dict.fromkeys(columns)), by)
    if by is None or coming.lengths is None:
        return coming.columns
    places, rows = {str(name): n for n, name in enumerate(coming.names or ())}, []
    firsts = coming.lengths.cumsum() - coming.lengths
    for name in series.names or ():
        count = coming.lengths[places[str(name)]] if str(name) in places else 0
        if count != horizon:
            raise InputError(f"future: {by} {name!r} has {count} rows; give {horizon}, one for each step ahead")
        rows.append(firsts[places[str(name)]] + np.arange(horizon))
    return {name: column[np.concatenate(rows)] for name, column in coming.columns.items()}


def _extended(model: HMM, rows: Rows, horizon: int, future: Any) -> tuple[Rows, np.ndarray]:
    """The rows with missing ones after each sequence, and the places of those."""
    emissions, n_sequences = model.emissions, len(rows.offsets) - 1
    before = np.repeat(rows.offsets[1:], horizon)
    offsets, places = rows.offsets + horizon * np.arange(n_sequences + 1), before + np.arange(len(before))
    values = np.insert(rows.values.astype(np.float64, copy=False), before, np.nan, axis=0)
    known = covariates.read(model.covariates, future, len(before), argument="future")
    for name, column in known.items():
        if len(bad := np.flatnonzero(~(np.abs(column) <= covariates.LARGEST))):
            raise InputError(f"future, row {bad[0]}: {name!r} is {column[bad[0]]:g}; give a finite number")
    if isinstance(emissions, Regression):
        width = emissions.n_columns
        regressors = values[:, width : width + len(emissions.covariates)]
        for c, name in enumerate(emissions.covariates):
            regressors[places, c] = known[name]
        values = emissions.with_regressors(values[:, :width], offsets, regressors)
    driving = None
    if model.effects and rows.covariates is not None:
        coming = np.column_stack([known[name] for name in model.effects.covariates]) - model.effects.centres
        driving = np.insert(rows.covariates, before, coming, axis=0)
    return Rows(values, offsets, covariates=driving), places


def _last_known(extended: Rows, width: int, horizon: int, longest: int) -> np.ndarray:
    """In each sequence, the row before the last one whose lags are all known. No later row tells of the state."""
    ready, ends = np.flatnonzero(~np.isnan(extended.values[:, width:]).any(1)), extended.offsets[1:]
    lasts = np.r_[-1, ready - 1][ready.searchsorted(ends - horizon, "right")]
    seen = np.r_[0, (~np.isnan(extended.values[:, :width])).any(1).cumsum()]  # paths could not be held to later values
    if (
        is_lost := (lasts < extended.offsets[:-1]) | (ends - lasts - 1 > longest) | (seen[ends] > seen[lasts + 1])
    ).any():
        n = int(is_lost.argmax())
        problem = f"a forecast needs a whole row for each lag, and after those at most {longest:,} wholly missing ones"
        raise RowError(int(ends[n]) - (n + 1) * horizon - 1, f"{problem}; end the sequence earlier, or leave it out")
    return lasts


def _paths(model: HMM, rows: Rows, span: slice, law: np.ndarray, random: Any) -> np.ndarray:
    """(PATHS, steps, D) on from a row with the state's `law`. With lags, step h is a mixture over all K^h paths."""
    chain, values = model.chain, rows.values[span].copy()
    values[:, -1] = np.nan  # a row that lacks its oldest lag keeps what was seen of it
    chain = Driven(law, chain.matrix, chain.slopes) if isinstance(chain, Driven) else Transitions(law, chain.matrix)
    driving = None if rows.covariates is None else np.tile(rows.covariates[span], (PATHS, 1))
    copies = Rows(np.tile(values, (PATHS, 1)), np.arange(PATHS + 1) * len(values), covariates=driving)
    return simulate(chain, model.emissions, copies, random)[0].reshape(PATHS, len(values), -1)
