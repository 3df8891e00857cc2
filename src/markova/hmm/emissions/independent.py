"""A family for each column, or group of columns, independent given the state."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np

from markova.data import checks
from markova.data.checks import Names
from markova.data.observations import Data, columns_of
from markova.engine.trellis import Statistics
from markova.engine.workspace import Workspace
from markova.errors import InputError, RowError
from markova.hmm.emissions.base import Domain, Emissions
from markova.hmm.emissions.marginal import Marginal
from markova.hmm.emissions.numbers import check_width
from markova.hmm.rules import Rules


class Independent(Emissions):
    """`parts[n]` emits the columns numbered `columns[n]`. By default the parts take the columns in turn.

    Part n's parameters are called "n.means" and so on.
    """

    family = "independent"
    parts: tuple[Emissions, ...]
    columns: list[list[int]]

    def __init__(self, parts: Sequence[Emissions], columns: Sequence[Sequence[int]] | None = None) -> None:
        if not isinstance(parts, list | tuple) or not parts or not all(isinstance(p, Emissions) for p in parts):
            raise InputError(f"parts: got {checks.brief(parts)}; give a list of families")
        if len({part.n_states for part in parts}) > 1:
            raise InputError(f"parts: they have {[part.n_states for part in parts]} states; give each the same")
        if any(part.family == "regression" for part in parts):
            raise InputError("parts: a regression models all the columns, so it cannot be one part among others")
        states = next((part.states for part in parts if part.states), None)
        stops = np.cumsum([part.n_columns or 1 for part in parts]).tolist()
        try:
            groups = [list(group) for group in columns or map(range, [0, *stops], stops)]
            places = sorted(column for group in groups for column in group)
            fit = all((part.n_columns or len(group)) == len(group) for part, group in zip(parts, groups, strict=True))
        except TypeError, ValueError:
            fit, places = False, []
        if not fit or places != list(range(len(places))) or not all(groups):
            raise InputError(f"columns: got {checks.brief(columns)}; give each part a list, using 0, 1, ... once each")
        groups = [list(map(int, group)) for group in groups]
        vars(self).update(parts=tuple(part.ordered_as(states) for part in parts), columns=groups, states=states)

    @property
    def domains(self) -> dict[str, Domain]:  # type: ignore[override]
        return _numbered(part.domains for part in self.parts)

    @property
    def parameters(self) -> dict[str, np.ndarray]:
        return _numbered(part.parameters for part in self.parts)

    @cached_property
    def n_states(self) -> int:
        return self.parts[0].n_states

    @property
    def n_columns(self) -> int:
        return sum(map(len, self.columns))

    @property
    def alphabets(self) -> dict[int, Names]:
        pairs = zip(self.parts, self.columns, strict=True)
        return {group[d]: symbols for part, group in pairs for d, symbols in part.alphabets.items()}

    def check_whole(self) -> None:
        for part in self.parts:
            part.check_whole()

    def arguments(self) -> dict[str, Any]:
        return {"parts": list(self.parts), "columns": self.columns}

    def replaced(self, **parameters: np.ndarray) -> Self:
        return self._with([part.replaced(**_own(parameters, n)) for n, part in enumerate(self.parts)])

    def _with(self, parts: Sequence[Emissions]) -> Self:
        return self.trusting(parts=tuple(parts), columns=self.columns)

    def _split(self, values: np.ndarray) -> Iterator[tuple[Emissions, np.ndarray]]:
        """Each part with its columns of rows or of tiles."""
        return ((part, values.take(group, axis=1)) for part, group in zip(self.parts, self.columns, strict=True))

    def encode(self, data: Data) -> np.ndarray:
        check_width(data, self.n_columns)
        columns = columns_of(data)
        values = np.empty((len(columns[0]), len(columns)))
        for part, group in zip(self.parts, self.columns, strict=True):
            try:
                values[:, group] = part.encode([columns[d] for d in group])
            except RowError as error:
                raise RowError(error.row, error.problem, column=group[int(error.column or 0)]) from None
        return values

    def sample(self, states: np.ndarray, random: np.random.Generator) -> np.ndarray:
        drawn = [np.asarray(part.sample(states, random)).reshape(len(states), -1) for part in self.parts]
        rows = np.empty((len(states), self.n_columns), np.result_type(*drawn))
        for group, part in zip(self.columns, drawn, strict=True):
            rows[:, group] = part
        return rows

    def log_evidence(self, tiles: np.ndarray, out: np.ndarray, work: Workspace) -> None:
        for n, (part, own) in enumerate(self._split(tiles)):
            target = work.tiled("part", *out.shape[:2]) if n else out
            part.log_evidence(own, target, work.inner(n))
            if n:
                out += target

    def tiled_statistics(self, tiles: np.ndarray, posterior: np.ndarray, work: Workspace) -> Statistics:
        parts = enumerate(self._split(tiles))
        return tuple(part.tiled_statistics(own, posterior, work.inner(n)) for n, (part, own) in parts)

    @classmethod
    def blank(cls, data: Data) -> Self:
        raise InputError("family: for a family to each column, give a list of them or a mapping by column name")

    def start_statistics(self, values: np.ndarray, weights: np.ndarray, random: np.random.Generator) -> Statistics:
        return tuple(part.start_statistics(own, weights, random) for part, own in self._split(values))

    def maximise(self, statistics: Statistics, rules: Rules) -> Self:
        return self._with([part.maximise(statistics[n], _rules(rules, n)) for n, part in enumerate(self.parts)])

    def regularize(self, statistics: Statistics, rules: Rules) -> Self:
        return self._with([part.regularize(statistics[n], _rules(rules, n)) for n, part in enumerate(self.parts)])

    def missing_rows(self, values: np.ndarray) -> np.ndarray:
        return reduce(np.intersect1d, (part.missing_rows(own) for part, own in self._split(values)))

    def survey(self, values: np.ndarray) -> list[Any]:
        return [part.survey(own) for part, own in self._split(values)]

    def features(self, values: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return np.hstack([part.features(own, random) * random.uniform(0.3, 1) for part, own in self._split(values)])

    def sort_keys(self) -> np.ndarray:
        return np.hstack([part.sort_keys() for part in self.parts])

    def count_parameters(self, fixed: Mapping[str, Any]) -> int:
        return sum(part.count_parameters(_own(fixed, n)) for n, part in enumerate(self.parts))

    def collapsed(self, occupancy: np.ndarray, rules: Rules) -> np.ndarray:
        return np.any([part.collapsed(occupancy, _rules(rules, n)) for n, part in enumerate(self.parts)], axis=0)

    def widened(self, states: np.ndarray, rules: Rules) -> Self:
        return self._with([part.widened(states, _rules(rules, n)) for n, part in enumerate(self.parts)])

    def remarks(self, rules: Rules, columns: Names) -> list[str]:
        names = [tuple(columns[d] for d in group) for group in self.columns]
        return [remark for n, part in enumerate(self.parts) for remark in part.remarks(_rules(rules, n), names[n])]

    @property
    def can_be_bold(self) -> bool:
        return any(part.can_be_bold for part in self.parts)

    @property
    def ceilings(self) -> dict[str, float]:
        return _numbered(part.ceilings for part in self.parts)

    def marginal(self, column: int, values: np.ndarray) -> Marginal | None:
        part, group = next(pair for pair in zip(self.parts, self.columns, strict=True) if column in pair[1])
        return part.marginal(group.index(column), values[:, group])

    def gradient(self, statistics: Statistics) -> dict[str, np.ndarray] | None:
        found = [part.gradient(own) for part, own in zip(self.parts, statistics, strict=True)]
        return None if None in found else _numbered(own or {} for own in found)

    def ties(self) -> dict[str, np.ndarray]:
        return _numbered(part.ties() for part in self.parts)


def _numbered(by_part: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    return {f"{n}.{name}": value for n, own in enumerate(by_part) for name, value in own.items()}


def _own(by_name: Mapping[str, Any], part: int) -> dict[str, Any]:
    return {name.partition(".")[2]: value for name, value in by_name.items() if name.startswith(f"{part}.")}


def _rules(rules: Rules, part: int) -> Rules:
    return replace(
        rules,
        fixed=_own(rules.fixed, part),
        priors={**rules.priors, **_own(rules.priors, part)},
        survey=rules.survey[part],
    )
