"""Covariates: their effects on the transitions, and finding their values for given observations."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from markova.data import checks
from markova.data.checks import Immutable, Names, brief, listing
from markova.data.columns import Column, Symbols
from markova.data.observations import Observations, as_data, columns_of
from markova.engine.transitions import logarithm
from markova.engine.trellis import Rows
from markova.errors import InputError, RowError
from markova.hmm.emissions.base import Emissions
from markova.hmm.emissions.numbers import convert_booleans
from markova.hmm.emissions.regression import Regression
from markova.messages import Message, Topic, get_topic

if TYPE_CHECKING:
    from markova.data.series import Series

LARGEST = 1e100  # of a covariate or a slope, so that their product is finite


class Effects(Immutable):
    """How covariates z move the transitions. The row that is entered drives the move:

        P(i → j into row t) ∝ transitions[i, j] · exp(slopes[i, j] @ (z[t] - centres))

    Args:
        slopes: (K, K, C), or (K, K) for one covariate: the change in the log-odds of a move against staying.
        covariates: their names; by default z0, z1, ..., which are the columns of an array.
        centres: (C,) where the model's `transitions` hold; zero by default, and the data's means after a fit.
    """

    slopes: np.ndarray
    covariates: tuple[str, ...]
    centres: np.ndarray

    def __init__(self, slopes: Any, covariates: Sequence[str] | str | None = None, centres: Any = None) -> None:
        array = checks.finite_array("slopes", slopes, [2, 3], "shape (K, K, C): for each move, one for each covariate")
        array = array.reshape(*array.shape[:2], -1)
        checks.refuse("slopes", array, np.abs(array) > LARGEST, f"numbers within ±{LARGEST:g}")
        checks.refuse(
            "slopes", array, (array != 0) & np.eye(len(array), array.shape[1], dtype=bool)[..., None], "0 for staying"
        )
        width = array.shape[2]
        names = checks.distinct_names("covariates", named(range(width) if covariates is None else covariates), width)
        middle = checks.finite_array("centres", np.zeros(width) if centres is None else centres, [0, 1], "a list")
        if middle.size != width:
            raise InputError(f"centres: got {middle.size}; give {width}, one for each covariate")
        vars(self).update(slopes=array, covariates=names, centres=middle.reshape(width))

    def check_against(self, transitions: Any, end: np.ndarray | None, states: Names) -> None:
        if self.slopes.shape[:2] != transitions.shape:
            raise InputError(f"effects: the slopes are for {self.slopes.shape[:2]} moves; give {transitions.shape}")
        if end is not None or not isinstance(transitions, np.ndarray):
            raise InputError("covariates: on the transitions they need those as a dense array, and no `end`")
        stays = transitions.diagonal()
        checks.refuse("transitions", stays, stays == 0, "a chance of staying, which effects are set against", states)

    def applied(self, transitions: np.ndarray, covariates: Any) -> np.ndarray:
        """(n, K, K) the transitions at each row of `covariates`."""
        n_rows = max(map(len, given_columns(covariates, self.covariates).values()), default=0)
        values = _matrix(read(self.covariates, covariates, n_rows), self.covariates, n_rows, lambda _: False)
        logits = logarithm(transitions) + np.einsum("ijc,nc->nij", self.slopes, values - self.centres)
        odds = np.exp(logits - logits.max(2, keepdims=True))
        return odds / odds.sum(2, keepdims=True)

    def __repr__(self) -> str:
        return f"Effects(covariates={self.covariates}, slopes={self.slopes.round(4).tolist()})"


def named(choice: Any) -> tuple[str, ...]:
    """One covariate or several, of which the number d stands for column d of an array."""
    if choice is None:
        return ()
    items = [choice] if isinstance(choice, str) or not isinstance(choice, Collection) else list(choice)
    if not all(isinstance(item, str | int | np.integer) and not isinstance(item, bool) for item in items):
        raise InputError(f"covariates: got {brief(choice)} for their names; give the values as covariates=")
    return tuple(item if isinstance(item, str) else f"z{item}" for item in items)


def set_aside(observed: Observations, covariates: Collection[str], are_chosen: bool = False) -> Observations:
    """The observations without the covariates' columns."""
    if not covariates or observed.series is None:
        return observed
    series = without(observed.series, covariates, are_chosen)
    return Observations(list(series.columns.values()), observed.offsets, series)


def without(series: Series, covariates: Collection[str], are_chosen: bool = False) -> Series:
    """Covariates that were taken for observations are dropped only now, so that one which is a date orders the rows."""
    taken = {series.table.match(name) for name in covariates}
    kept = {name: column for name, column in series.columns.items() if name not in taken}
    if len(kept) == len(series.columns):
        return series
    if are_chosen:
        both = [name for name in series.columns if name in taken]
        raise InputError(f"covariates: {listing(both)} is also a column to model; for its own past, give lags")
    if not kept:
        raise InputError(f"covariates: {listing(covariates)} leave no column to model; name one with columns")
    note = Message(f"Modelling {', '.join(kept)}, given {', '.join(covariates)}.", Topic.MODELED_COLUMNS)
    notes = tuple(note if get_topic(old) is Topic.MODELED_COLUMNS else old for old in series.notes)
    return replace(series, columns=kept, notes=notes)


def is_by_name(covariates: Any) -> bool:
    return isinstance(covariates, Mapping) or hasattr(covariates, "columns")


def given_columns(covariates: Any, names: Sequence[str] = (), argument: str = "covariates") -> dict[str, Column]:
    """A mapping or a frame goes by name. An array's columns are z0, z1, ..., or else the model's `names` in turn."""
    if is_by_name(covariates):
        keys = {named(key)[0]: key for key in getattr(covariates, "columns", covariates)}
        loose = {name.strip().casefold(): key for name, key in keys.items()}  # as a table's columns are matched
        chosen = {name: keys.get(name, loose.get(name.strip().casefold())) for name in names or keys}
        return {name: _one_column(argument, name, covariates[key]) for name, key in chosen.items() if key is not None}
    columns = columns_of(as_data(argument, _at_least_1d(covariates)))
    is_names = isinstance(columns[0], Symbols) and len(columns) == 1 and len(columns[0]) == len(columns[0].names)
    if is_names or isinstance(covariates, str):
        raise InputError(f"{argument}: got {brief(covariates)}; give values, and names as transitions_on or means_on")
    if set(names) <= set(numbered := named(range(len(columns)))):
        names = numbered
    if len(names) != len(columns):
        raise InputError(f"{argument}: got {len(columns)} columns; give {len(names)}, for {listing(names)}")
    return dict(zip(names, columns, strict=True))


def _one_column(argument: str, name: str, values: Any) -> Column:
    columns = columns_of(as_data(argument, _at_least_1d(values)))
    if len(columns) > 1:
        raise InputError(f"{argument}: {name!r} has {len(columns)} columns; give each one a name of its own")
    return columns[0]


def _as_numbers(argument: str, name: str, column: Column) -> np.ndarray:
    """True and false count as 1 and 0."""
    if not isinstance(column, Symbols):
        return column
    if (numbers := convert_booleans(column)) is None:
        raise InputError(f"{argument}: {name!r} holds text; give numbers, or a column of 0 and 1 for each level")
    return numbers


def _at_least_1d(values: Any) -> Any:
    return [values] if isinstance(values, int | float | np.number) else values


def read(
    names: Sequence[str], covariates: Any, n_rows: int, series: Series | None = None, argument: str = "covariates"
) -> dict[str, np.ndarray]:
    """Each one's values in modelling order, from `covariates` or else from the observations' table."""
    if not names:
        if covariates is not None:
            raise InputError(f"{argument}: the model has no covariates; leave them out")
        return {}
    given, found = {} if covariates is None else given_columns(covariates, names, argument), {}
    for name in names:
        if name in given:
            if len(column := given[name]) != n_rows:
                raise InputError(f"{argument}: {name!r} has {len(column)} rows; give {n_rows}")
            column = column if series is None or series.rows is None else column[series.rows]
        elif series is not None and series.table.match(name) and (given or covariates is None):
            column = series.take(name)
        else:
            among = f"; the columns are {listing(series.table.fields)}" if series and covariates is None else ""
            raise InputError(f"{argument}: there are no values of {name!r}; give one for each row{among}")
        found[name] = _as_numbers(argument, name, column)
    return found


def _matrix(
    values: Mapping[str, np.ndarray], names: Sequence[str], n_rows: int, is_unused: Any, centres: Any = None
) -> np.ndarray:
    """(T, C) less any centres. A value may be missing in the rows for which `is_unused` holds."""
    matrix = np.empty((n_rows, len(names)))
    for c, name in enumerate(names):
        np.subtract(values[name], 0.0 if centres is None else centres[c], out=matrix[:, c], dtype=np.float64)
    if not -LARGEST <= matrix.min(initial=0) <= matrix.max(initial=0) <= LARGEST:
        rows, columns = np.nonzero(~(np.abs(matrix) <= LARGEST))
        if (is_bad := ~(np.isnan(matrix[rows, columns]) & is_unused(rows))).any():
            row, name = int(rows[is_bad.argmax()]), names[columns[is_bad.argmax()]]
            came = "is missing" if np.isnan(values[name][row]) else f"is {values[name][row]:g}"
            raise RowError(row, f"the covariate {came}; give a number within ±{LARGEST:g}", column=name)
    return matrix


def driving(
    values: Mapping[str, np.ndarray], names: Sequence[str], offsets: np.ndarray, centres: Any = None
) -> np.ndarray:
    """(T, C) covariates of the moves. None leads into a sequence's first row: there they are NaN or, centred, zero."""
    matrix = _matrix(values, names, offsets[-1], lambda rows: np.isin(rows, offsets), centres)
    matrix[offsets[:-1]] = np.nan if centres is None else 0.0
    return matrix


def with_covariates(
    rows: Rows, emissions: Emissions, effects: Effects | None, values: Mapping[str, np.ndarray], is_blank: bool = False
) -> Rows:
    """The rows as the engine reads them. A blank for a simulation needs its covariates in every row."""
    if isinstance(emissions, Regression):
        own = rows.values
        known = _matrix(values, emissions.covariates, len(own), lambda at: np.isnan(own[at]).any(1) & (not is_blank))
        rows = rows._replace(values=emissions.with_regressors(own, rows.offsets, known))
    if effects is not None:
        rows = rows._replace(covariates=driving(values, effects.covariates, rows.offsets, effects.centres))
    return rows


def names_of(emissions: Emissions, effects: Effects | None) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*(effects.covariates if effects else ()), *emissions.covariates]))


def observed_rows(observed: Observations, emissions: Emissions, effects: Effects | None, covariates: Any) -> Rows:
    rows = Rows(emissions.encode(observed.data), observed.offsets)
    if effects is None and covariates is None and not isinstance(emissions, Regression):
        return rows
    values = read(names_of(emissions, effects), covariates, len(rows.values), observed.series)
    return with_covariates(rows, emissions, effects, values)
