"""Each state emits one of a finite set of symbols."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from markova.data import checks
from markova.data.checks import Names
from markova.data.observations import Data, columns_of
from markova.data.symbols import alphabet, code_book, names_array, recoded
from markova.engine.compiling import inline, kernel
from markova.engine.sampling import choose
from markova.engine.transitions import logarithm
from markova.engine.trellis import Statistics
from markova.engine.underflow import FLOOR
from markova.engine.vector import LANES, Vector, gather, gather_pair, load, store, where
from markova.engine.workspace import Workspace
from markova.errors import InputError, RowError
from markova.hmm.emissions.base import Domain, Emissions, per
from markova.hmm.emissions.marginal import Marginal, SymbolMarginal
from markova.hmm.emissions.numbers import check_width, first_outside
from markova.hmm.rules import Rules

MOST_FEATURES = 16


class Categorical(Emissions):
    """`probabilities[k, m]` is the chance that state k emits `symbols[m]`, by default the number m.

    The table may be given by name instead: `{"rainy": {"walk": 0.1, "shop": 0.9}, ...}`.
    Any other symbol is an error or, with `handle_unknown="missing"`, a missing value.
    """

    family = "categorical"
    domains: Mapping[str, Domain] = {"probabilities": Domain.PROBABILITIES}
    settings = ("symbols", "handle_unknown")
    n_columns = 1
    probabilities: np.ndarray
    symbols: Names
    handle_unknown: str = "error"

    def __init__(
        self, probabilities: Any, symbols: Sequence[Hashable] | None = None, handle_unknown: str = "error"
    ) -> None:
        vars(self)["handle_unknown"] = validate_handle_unknown(handle_unknown)
        states = checks.keys_of(probabilities)
        rows = checks.in_order("probabilities", probabilities, states)
        if symbols is None and isinstance(rows, list | tuple):
            symbols = list({symbol: None for row in rows if isinstance(row, Mapping) for symbol in row}) or None
        names = None if symbols is None else checks.distinct_names("symbols", symbols)
        rows = checks.table_in_order("probabilities", probabilities, states, names)
        table = checks.finite_array("probabilities", rows, [2], "a row for each state and a column for each symbol")
        checks.check_distributions("probabilities", table, states)
        if names is not None and len(names) != table.shape[1]:
            raise InputError(f"symbols: got {len(names)} names for {table.shape[1]} columns of probabilities")
        vars(self).update(probabilities=table, symbols=names or tuple(range(table.shape[1])), states=states)

    @classmethod
    def blank(cls, data: Data) -> Self:
        check_width(data, 1)
        symbols = alphabet(columns_of(data)[0])
        return cls(np.full((1, len(symbols)), 1 / len(symbols)), symbols)

    def arguments(self) -> dict[str, Any]:
        arguments = super().arguments()
        if self.handle_unknown == "error":
            del arguments["handle_unknown"]
        return arguments

    @property
    def alphabets(self) -> dict[int, Names]:
        return {0: self.symbols}

    @cached_property
    def _codes(self) -> dict[Hashable, int]:
        return code_book(self.symbols)

    @cached_property
    def _symbols_are_codes(self) -> bool:
        return self.symbols == tuple(range(len(self.symbols)))

    def encode(self, data: Data) -> np.ndarray:
        check_width(data, 1)
        column = data[:, 0] if isinstance(data, np.ndarray) else data[0]
        if self._symbols_are_codes and isinstance(column, np.ndarray):
            values = column[:, None]
            if first_outside(values, 0.0, len(self.symbols) - 1.0, True) is None:
                return values
        is_unknown_missing = self.handle_unknown == "missing"
        try:
            return recoded(column, self._codes, self.symbols, "symbols", is_unknown_missing=is_unknown_missing)[:, None]
        except RowError as error:
            advice = "to take such symbols as missing values, fit with handle_unknown='missing'"
            raise RowError(error.row, f"{error.problem}; {advice}") from None

    def sample(self, states: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return names_array(self.symbols)[choose(self.probabilities, states, random)]

    @cached_property
    def _table(self) -> np.ndarray:
        """(M + 1, K) probabilities. The last row is for a missing value."""
        table = np.ones((len(self.symbols) + 1, self.n_states))
        table[:-1] = self.probabilities.T
        return table

    @cached_property
    def _log_table(self) -> np.ndarray:
        return logarithm(self._table)

    @cached_property
    def _floored_table(self) -> np.ndarray:
        return np.maximum(self._table, FLOOR * np.sign(self._table))

    def log_evidence(self, tiles: np.ndarray, out: np.ndarray, work: Workspace) -> None:
        _look_up(tiles, self._log_table, out)

    def scaled_evidence(self, tiles: np.ndarray, out: np.ndarray, shifts: np.ndarray, work: Workspace) -> None:
        _look_up(tiles, self._floored_table, out)  # probabilities are at most one, so they need no scaling
        shifts.fill(0.0)

    def tiled_statistics(self, tiles: np.ndarray, posterior: np.ndarray, work: Workspace) -> Statistics:
        counts = np.zeros((len(self.symbols) + 1, posterior.shape[1]))
        _count(tiles, posterior, work.tiled("codes", 1), counts)
        return (counts[:-1],)

    def maximise(self, statistics: Statistics, rules: Rules) -> Self:
        return self.replaced(
            probabilities=rules.distributions("probabilities", statistics[0].T.copy(), self.probabilities)
        )

    def regularize(self, statistics: Statistics, rules: Rules) -> Self:
        total_counts = statistics[0].sum(0)
        return self.replaced(probabilities=rules.floor_distributions("probabilities", self.probabilities, total_counts))

    def missing_rows(self, values: np.ndarray) -> np.ndarray:
        return (~(values[:, 0] >= 0)).nonzero()[0]

    def features(self, values: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """The symbol itself or, half of the time, the company that it keeps: what tends to come before and after it."""
        count, codes = len(self.symbols), np.nan_to_num(values[:, 0], nan=-1).astype(np.intp)
        places = np.eye(count) if count <= 2 * MOST_FEATURES else random.normal(size=(count, MOST_FEATURES)) / 4
        places = np.vstack([places, places.mean(0)])
        if random.random() < 0.5:
            return places[codes]
        codes %= count + 1
        uses = np.maximum(np.bincount(codes, minlength=count + 1), 1)
        sides = (np.roll(codes, shift) for shift in (1, -1))
        company = [np.bincount(codes, axis[side], count + 1) for side in sides for axis in places.T * uses**-0.5]
        return np.transpose(company / uses)[codes]

    def sort_keys(self) -> np.ndarray:
        return -self.probabilities  # the state likeliest to emit the first symbol comes first

    def marginal(self, column: int, values: np.ndarray) -> Marginal:
        return SymbolMarginal(None, self.probabilities)

    def gradient(self, statistics: Statistics) -> dict[str, np.ndarray]:
        return {"probabilities": per(statistics[0].T, self.probabilities)}


def validate_handle_unknown(handle_unknown: Any) -> str:
    if not (isinstance(handle_unknown, str) and handle_unknown in ("error", "missing")):
        raise InputError(f"handle_unknown: expected 'error' or 'missing', got {checks.brief(handle_unknown)}")
    return handle_unknown


def set_handle_unknown(emissions: Emissions, handle_unknown: Any) -> Emissions:
    """Return `emissions` with this setting in each categorical family that it holds."""
    setting = {"handle_unknown": validate_handle_unknown(handle_unknown)}
    if not emissions.alphabets:
        return emissions
    return emissions.rebuild(lambda arguments: arguments | setting if "symbols" in arguments else arguments)


@inline
def _row_of(tiles: np.ndarray, t: int, missing: int) -> Vector:
    code = load(tiles, t, 0)
    return where((code >= 0.0) & (code < missing), code, missing)


@kernel
def _look_up(tiles: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    n_states = table.shape[1]
    for t in range(len(tiles)):
        rows = _row_of(tiles, t, len(table) - 1)
        for k in range(0, n_states - 1, 2):
            first, second = gather_pair(table, rows, k)
            store(first, out, t, k)
            store(second, out, t, k + 1)
        if n_states % 2:
            store(gather(table, rows, n_states - 1), out, t, n_states - 1)


@kernel
def _count(tiles: np.ndarray, posterior: np.ndarray, codes: np.ndarray, counts: np.ndarray) -> None:
    for t in range(len(tiles)):
        store(_row_of(tiles, t, len(counts) - 1), codes, 0)
        for k in range(counts.shape[1]):
            for lane in range(LANES):
                counts[np.uint32(codes[0, lane]), k] += posterior[t, k, lane]
