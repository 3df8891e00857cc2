"""Whether a class shatters some points, and the search for a largest set that it does."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, count, islice
from math import comb
from typing import Any

import numpy as np

from markova.data import checks
from markova.data.text import printable
from markova.errors import InputError
from markova.theory.hypotheses import Hypotheses, Hypothesis, Point, spelled

MOST_POINTS = 1000
MOST_WORK = 4 * 10**8  # labellings looked at in one search
Labels = tuple[int, ...]


def listed(points: Sequence[Point]) -> str:
    return (
        ", ".join(map(spelled, points[:32])) + f" and {len(points) - 32:,} more" * (len(points) > 32) or "the empty set"
    )


@dataclass(frozen=True)
class Shattering:
    """It is true if the points are shattered."""

    hypotheses: Hypotheses
    points: tuple[Point, ...]
    shattered: bool
    witnesses: dict[Labels, Hypothesis]
    """A hypothesis for each labelling that has one."""
    failing: Labels | None
    """A labelling that has none."""

    def __bool__(self) -> bool:
        return self.shattered

    def __str__(self) -> str:
        share = f"{self.hypotheses.name} give {len(self.witnesses)} of the {2 ** len(self.points)} labellings"
        text = f"{'Shattered' if self else 'Not shattered'}: {share} of {listed(self.points)}."
        return printable(text + (f" None gives {', '.join(map(str, self.failing))}." if self.failing else ""))


@dataclass(frozen=True)
class Dimension:
    hypotheses: Hypotheses
    dimension: int
    """The size of the largest shattered set that was found."""
    points: tuple[Point, ...]
    exact: bool
    """Whether no larger set is shattered. Otherwise `dimension` is a lower bound."""
    reason: str

    def __str__(self) -> str:
        size = f"{'exactly' if self.exact else 'at least'} {self.dimension}"
        found = f"The VC dimension of {self.hypotheses.name} is {size}: they shatter {listed(self.points)}."
        return printable(f"{found} {self.reason}")


@dataclass(frozen=True)
class Survey:
    n_sets: int
    most_labellings: int
    best: Shattering
    """Of the first set that has so many."""

    def __str__(self) -> str:
        size, name = len(self.best.points), self.best.hypotheses.name
        most = f"{name} give at most {self.most_labellings} of the {2**size} labellings"
        return printable(f"Over all {self.n_sets} sets of {size} points, {most}, as on {listed(self.best.points)}.")


def shatter(hypotheses: Hypotheses, points: Iterable[Any]) -> Shattering:
    """Find a hypothesis for each labelling of the points, or a labelling that none gives."""
    own = _points(hypotheses, points)
    found = hypotheses.labellings(own)

    def labels(mask: int) -> Labels:
        return tuple(mask >> i & 1 for i in range(len(own)))

    missing = next(mask for mask in count() if mask not in found)
    failing = labels(missing) if missing < 2 ** len(own) else None
    return Shattering(hypotheses, own, failing is None, {labels(mask): found[mask] for mask in sorted(found)}, failing)


def vc_dimension(hypotheses: Hypotheses, points: Iterable[Any] | None = None) -> Dimension:
    """Search `points`, or the class's own choice of them, for a largest shattered set."""
    pool = tuple(_checked(hypotheses).pool()) if points is None else _points(hypotheses, points)
    is_domain = hypotheses.count is not None and len(pool) == len(hypotheses.pool())
    if is_domain and hypotheses.count == 2 ** len(pool):
        number = f"2^{len(pool)}" + (f" = {hypotheses.count}" if len(pool) <= 64 else "")
        reason = f"There are no other points, and {number} distinct hypotheses: one for each labelling."
        return Dimension(hypotheses, len(pool), pool, True, reason)
    table = _labels(hypotheses, pool)
    best, is_complete = _largest(table, min(hypotheses.ceiling, table.shape[1].bit_length() - 1))
    if len(best) == hypotheses.ceiling:
        is_exact, reason = True, hypotheses.reason
    else:
        is_exact = is_domain and is_complete
        reason = f"No {len(best) + 1} of the {len(pool)} points are shattered."
        reason = reason if is_complete else "The search stopped at its limit of work."
        reason += "" if is_exact else f" This is a lower bound; the dimension is at most {hypotheses.ceiling}."
    return Dimension(hypotheses, len(best), tuple(pool[i] for i in best), is_exact, reason)


def survey(hypotheses: Hypotheses, points: Iterable[Any], size: int) -> Survey:
    """The most labellings that the class gives to any `size` of the points: its growth function, on these points."""
    pool = _points(hypotheses, points)
    if checks.whole_number("size", size, 1) > min(len(pool), 62):
        raise InputError(f"size: got {size}, and there are {len(pool)} points; give at most as many, and at most 62")
    table, n_sets = _labels(hypotheses, pool), comb(len(pool), size)
    if n_sets * (table.shape[1] + 50) > MOST_WORK:
        raise InputError(f"size: {n_sets:,} sets of {size} points are too many to try; give fewer points")
    sets, most, best = combinations(range(len(pool)), size), 0, tuple(range(size))
    while batch := list(islice(sets, 1 + 2**18 // table.shape[1])):
        codes = np.sum([table[column].astype(np.int64) << i for i, column in enumerate(np.array(batch).T)], axis=0)
        distinct = 1 + np.count_nonzero(np.diff(np.sort(codes)), axis=1)
        if distinct.max() > most:
            most, best = int(distinct.max()), batch[distinct.argmax()]
    return Survey(n_sets, most, shatter(hypotheses, [pool[i] for i in best]))


def _checked(hypotheses: Hypotheses) -> Hypotheses:
    if not isinstance(hypotheses, Hypotheses):
        raise InputError(f"hypotheses: got {checks.brief(hypotheses)}; give a class such as theory.Intervals(2)")
    return hypotheses


def _points(hypotheses: Hypotheses, given: Iterable[Any]) -> tuple[Point, ...]:
    if not isinstance(given, Iterable):
        raise InputError(f"points: got {checks.brief(given)}; give a list of points")
    points = tuple(map(_checked(hypotheses).point, islice(given, MOST_POINTS + 1)))
    if len(points) > MOST_POINTS:
        raise InputError(f"points: give at most {MOST_POINTS:,}")
    if len(set(points)) < len(points):
        repeated = next(point for point in points if points.count(point) > 1)
        raise InputError(f"points: {spelled(repeated)} appears more than once; give distinct points")
    return points


def _labels(hypotheses: Hypotheses, points: Sequence[Point]) -> np.ndarray:
    """(points, labellings) zeros and ones."""
    packed = b"".join(mask.to_bytes(len(points) // 8 + 1, "little") for mask in hypotheses.labellings(points))
    rows = np.frombuffer(packed, np.uint8).reshape(-1, len(points) // 8 + 1)
    return np.unpackbits(rows, axis=1, count=len(points), bitorder="little").T.copy()


def _largest(table: np.ndarray, ceiling: int) -> tuple[tuple[int, ...], bool]:
    """The rows of a largest shattered set, and whether the search was complete."""
    best: tuple[int, ...] = ()
    work = 0

    def grown(chosen: tuple[int, ...], codes: np.ndarray, candidates: Sequence[int]) -> Iterator[tuple[int, ...]]:
        """Depth first. Each part of a shattered set is shattered, so a point that fails once is dropped."""
        nonlocal work
        yield chosen
        work += len(candidates) * (len(codes) + 1000)
        size = 2 << len(chosen)
        fitting = [i for i in candidates if np.bincount(2 * codes + table[i], minlength=size).all()]
        for n, i in enumerate(fitting):
            if len(chosen) + len(fitting) - n > len(best):
                yield from grown((*chosen, i), 2 * codes + table[i], fitting[n + 1 :])

    for found in grown((), np.zeros(table.shape[1], np.intp), range(len(table))):
        best = max(best, found, key=len)
        if len(best) == ceiling or work > MOST_WORK:
            return best, len(best) == ceiling
    return best, True
