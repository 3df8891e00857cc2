"""Classes of hypotheses. Each lists exactly the labellings that it can give to some points."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations, groupby, pairwise, product
from math import comb
from typing import Any

from markova.data import checks
from markova.data.exact import exact, shown
from markova.data.symbols import code_book
from markova.errors import InputError

MOST_LABELLINGS = 2**18
Point = Any
"""A tuple of Fractions in a geometric class, and a name in a finite one."""


@dataclass(frozen=True)
class Hypothesis:
    form: str
    """The rule that a point must meet to be labelled 1, with {} for each parameter."""
    parameters: tuple[Any, ...] = ()

    def __str__(self) -> str:
        return self.form.format(*map(spelled, self.parameters))


Labellings = dict[int, Hypothesis]
"""Bit i of a key is the label of point i."""


def spelled(point: Point) -> str:
    if isinstance(point, tuple):
        return spelled(point[0]) if len(point) == 1 else f"({', '.join(map(spelled, point))})"
    # A rounded boundary might fall on the wrong side of a point.
    return shown(point, shown(point).startswith("≈")) if isinstance(point, Fraction) else str(point)


class Hypotheses(ABC):
    name: str
    ceiling: int
    """No larger set can be shattered."""
    reason: str
    """Why not."""
    count: int | None = None
    """Of the distinct hypotheses, in a finite class. Its `pool` is then every point that there is."""

    @abstractmethod
    def point(self, given: Any) -> Point:
        """A user's point in this class's form."""

    @abstractmethod
    def pool(self) -> list[Point]:
        """The points among which to search, by default."""

    @abstractmethod
    def labellings(self, points: Sequence[Point]) -> Labellings: ...

    def __repr__(self) -> str:
        return f"<{self.name}>"


class Geometric(Hypotheses):
    dimensions = 1

    def point(self, given: Any) -> Point:
        parts = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        point = tuple(exact(part, "points") for part in parts)
        if len(point) != self.dimensions:
            raise InputError(f"points: got {spelled(point)}; give {self.dimensions} numbers a point for {self.name}")
        return point


def cuts(values: Iterable[Fraction]) -> list[Fraction]:
    """A number below all the values, one in each gap, and one above."""
    ordered = [value for value, _ in groupby(sorted(values))] or [Fraction(0)]
    return [(low + high) / 2 for low, high in pairwise([ordered[0] - 1, *ordered, ordered[-1] + 1])]


def below(values: Sequence[Fraction]) -> list[tuple[int, Fraction]]:
    """For each of the `cuts`, the labelling by value < cut, and the cut."""
    levels, masks = [], [0]
    for value, group in groupby(sorted(range(len(values)), key=values.__getitem__), values.__getitem__):
        levels.append(value)
        masks.append(masks[-1] + sum(1 << i for i in group))
    return list(zip(masks, cuts(levels), strict=False))


def check_count(count: int, name: str) -> None:
    if count > MOST_LABELLINGS:
        raise InputError(f"{name} give over {MOST_LABELLINGS:,} labellings; give fewer points, or a smaller class")


class Intervals(Geometric):
    """Unions of up to `k` open intervals on the line."""

    def __init__(self, k: int = 1) -> None:
        self.k = checks.whole_number("k", k, 1)
        self.name, self.ceiling = "intervals" if k == 1 else f"unions of {k} intervals", 2 * k
        self.reason = f"Labelling {2 * k + 1} points alternately 1, 0, ..., 1 from the left takes {k + 1} intervals."

    def pool(self) -> list[Point]:
        check_count(4 ** min(self.k, 99), self.name)
        return [self.point(x) for x in range(1, 2 * self.k + 1)]

    def labellings(self, points: Sequence[Point]) -> Labellings:
        ends, sizes = below([x for (x,) in points]), range(1, min(self.k, len(points)) + 1)
        check_count(sum(comb(len(ends), 2 * size) for size in sizes), self.name)
        found = {0: Hypothesis("no point")}
        for size in sizes:
            form = " or ".join(["{} < x < {}"] * size)
            for chosen in combinations(ends, 2 * size):
                masks, bounds = zip(*chosen, strict=True)
                found[sum(masks[1::2]) - sum(masks[::2])] = Hypothesis(form, bounds)
        return found


class Boxes(Geometric):
    """Open boxes whose sides are parallel to the axes."""

    def __init__(self, dimensions: int = 2) -> None:
        self.dimensions = checks.whole_number("dimensions", dimensions, 1)
        self.name, self.ceiling = "boxes", 2 * dimensions
        self.reason = "A box that holds the lowest and the highest point along each axis holds every other point."

    def pool(self) -> list[Point]:
        check_count(4 ** min(self.dimensions, 99), self.name)
        axes = range(self.dimensions)
        return [self.point(sign * (d == axis) for d in axes) for sign in (1, -1) for axis in reversed(axes)]

    def labellings(self, points: Sequence[Point]) -> Labellings:
        found, work = {2 ** len(points) - 1: Hypothesis("")}, 0
        for axis in range(self.dimensions):
            sides = list(self._sides([point[axis] for point in points], f"x{axis + 1}"))
            check_count(work := work + len(found) * len(sides) // 50, self.name)
            pairs: dict[int, tuple[Hypothesis, Hypothesis]] = {}
            for (mask, box), (own, side) in product(found.items(), sides):
                pairs.setdefault(mask & own, (box, side))
            found = {
                mask: Hypothesis(f"{box.form} and {side.form}".removeprefix(" and "), box.parameters + side.parameters)
                for mask, (box, side) in pairs.items()
            }
        return found

    def _sides(self, values: list[Fraction], x: str) -> Iterator[tuple[int, Hypothesis]]:
        ends = below(values)
        for (outside, low), (inside, high) in combinations([(0, ends[0][1] - 1), *ends], 2):
            if low >= ends[0][1] or not inside:
                yield inside - outside, Hypothesis(f"{{}} < {x} < {{}}", (low, high))


class CentredBoxes(Boxes):
    """Open boxes about the origin: |x1| < a, |x2| < b, and so on."""

    def __init__(self, dimensions: int = 2) -> None:
        super().__init__(dimensions)
        self.name, self.ceiling = "centred boxes", dimensions
        self.reason = "A centred box that holds the point farthest out along each axis holds every other point."

    def pool(self) -> list[Point]:
        check_count(2 ** min(self.dimensions, 99), self.name)
        axes = range(self.dimensions)
        return [self.point(1 + (d == axis) for d in axes) for axis in reversed(axes)]

    def _sides(self, values: list[Fraction], x: str) -> Iterator[tuple[int, Hypothesis]]:
        for mask, reach in below([abs(value) for value in values]):
            yield mask, Hypothesis(f"|{x}| < {{}}", (max(reach, Fraction(0)),))


class BooleanFunctions(Hypotheses):
    """Every function from `bits` bits to one. A point is written as "011"."""

    def __init__(self, bits: int) -> None:
        if checks.whole_number("bits", bits, 1) > 16:
            raise InputError(f"bits: got {bits}; give at most 16, or give the size 2^(2^{bits}) to a bound")
        self.bits, self.name, self.ceiling, self.count = bits, f"Boolean functions of {bits} bits", 2**bits, 2**2**bits
        self.reason = f"The cube has only {2**bits} points."

    def point(self, given: Any) -> Point:
        text = "".join(map(str, given)) if isinstance(given, Iterable) else str(given)
        if len(text) != self.bits or text.strip("01"):
            raise InputError(f"points: got {checks.brief(given)}; give {self.bits} bits, such as {'0' * self.bits}")
        return text

    def pool(self) -> list[Point]:
        return ["".join(bits) for bits in product("01", repeat=self.bits)]

    def labellings(self, points: Sequence[Point]) -> Labellings:
        check_count(2 ** len(points), self.name)
        ones = [""]
        for point in points:
            ones += [f"{others} or x = {point}".removeprefix(" or ") for others in ones]
        return {mask: Hypothesis(rule or "no point") for mask, rule in enumerate(ones)}


class FiniteClass(Hypotheses):
    """`table` maps each hypothesis's name to its labels, 0 or 1, for `points`, which by default are 1, 2, ..."""

    def __init__(self, table: Mapping[Hashable, Sequence[Any]] | Sequence[Sequence[Any]], points: Any = None) -> None:
        try:
            named = table.items() if isinstance(table, Mapping) else ((f"h{n}", row) for n, row in enumerate(table, 1))
            self.table = {name: tuple(row) for name, row in named}
            width = len(next(iter(self.table.values())))
        except TypeError, StopIteration:
            raise InputError(f"table: got {checks.brief(table)}; give a row of labels for each hypothesis") from None
        self.points = checks.distinct_names("points", range(1, width + 1) if points is None else points)
        for name, row in self.table.items():
            if len(row) != len(self.points) or any(label not in (0, 1, -1) for label in row):
                raise InputError(f"table, row {name!r}: got {checks.brief(row)}; give 0 or 1 for each of the points")
        self._book = code_book(self.points)
        self.count = len(self.labellings(self.points))
        self.name, self.ceiling = "the hypotheses of the table", min(self.count.bit_length() - 1, width)
        self.reason = f"There are {self.count} distinct hypotheses, too few for the labellings of one more point."

    def point(self, given: Any) -> Point:
        if not isinstance(given, Hashable) or given not in self._book:
            raise InputError(f"points: got {checks.brief(given)}; the table's are {checks.listing(self.points)}")
        return self.points[self._book[given]]

    def pool(self) -> list[Point]:
        return list(self.points)

    def labellings(self, points: Sequence[Point]) -> Labellings:
        places, found = [self._book[point] for point in points], Labellings()
        for name, row in self.table.items():
            mask = sum(1 << i for i, place in enumerate(places) if row[place] == 1)
            found.setdefault(mask, Hypothesis("{}", (name,)))
        return found
