"""Half-planes and discs, in exact arithmetic, so that points in a line or on a circle are no special case."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import combinations, product

from markova.errors import InputError
from markova.theory.hypotheses import Geometric, Hypothesis, Labellings, Point, below, cuts


class _Planar(Geometric):
    dimensions, ceiling = 2, 3
    most_points: int

    def pool(self) -> list[Point]:
        return [self.point(point) for point in ((0, 0), (2, 0), (0, 2), (2, 2))]

    def _check_size(self, points: Sequence[Point]) -> None:
        if len(points) > self.most_points:
            raise InputError(f"points: got {len(points)}; give at most {self.most_points} for {self.name}")


class HalfPlanes(_Planar):
    """Open half-planes."""

    name, most_points = "half-planes", 64
    reason = "Any four points split into two groups whose hulls meet (Radon), and no line parts those groups."

    def labellings(self, points: Sequence[Point]) -> Labellings:
        """The order of the points along (1, t) changes only where two tie, so one t between each pair of ties does."""
        self._check_size(points)
        found, everyone = Labellings(), 2 ** len(points) - 1
        ties = [(q[0] - p[0]) / (p[1] - q[1]) for p, q in combinations(points, 2) if p[1] != q[1]]
        for slope in sorted(cuts(ties), key=lambda t: (t.denominator, abs(t))):
            form = f"x1 {'+' if slope >= 0 else '-'} {{}}·x2"
            for mask, level in below([x + slope * y for x, y in points]):
                found.setdefault(mask, Hypothesis(f"{form} < {{}}", (abs(slope), level)))
                found.setdefault(everyone - mask, Hypothesis(f"{form} > {{}}", (abs(slope), level)))
        return found


class Discs(_Planar):
    """Open discs."""

    name, most_points = "discs", 25
    reason = (
        "Of four points, either one lies in the hull of the others and cannot be left out alone, "
        "or they form a convex quadrilateral whose two diagonals cannot both be cut out."
    )

    def labellings(self, points: Sequence[Point]) -> Labellings:
        self._check_size(points)
        found = {0: Hypothesis("no point")}
        for centre in dict.fromkeys(_centres(points)):
            for mask, square in below([_squared_distance(point, centre) for point in points]):
                found.setdefault(mask, Hypothesis("squared distance from {} < {}", (centre, square)))
        return found


def _squared_distance(p: Point, q: Point) -> Fraction:
    return (p[0] - q[0]) ** 2 + (p[1] - q[1]) ** 2


def _centres(points: Sequence[Point]) -> Iterator[Point]:
    """Centres enough for every labelling, the simplest first.

    A circle can be moved, crossing no point, until just two points p and q lie on it. Its centre is then on their
    bisector, between two places at which a third point would join them. A small step towards p or q parts the two.
    """
    yield from points
    yield from (((p[0] + q[0]) / 2, (p[1] + q[1]) / 2) for p, q in combinations(points, 2))
    for p, q in combinations(points, 2):
        middle, along = ((p[0] + q[0]) / 2, (p[1] + q[1]) / 2), (q[0] - p[0], q[1] - p[1])
        # From the centre middle + t·across, z is farther than p, in squares, by excess - t·rate.
        others = [
            (
                _squared_distance(z, middle) - _squared_distance(p, middle),
                2 * ((z[1] - middle[1]) * along[0] - (z[0] - middle[0]) * along[1]),
            )
            for z in points
            if z not in (p, q)
        ]
        spread = max(abs((z[0] - e[0]) * along[0] + (z[1] - e[1]) * along[1]) for z, e in product(points, (p, q)))
        for t in cuts(excess / rate for excess, rate in others if rate):
            nearest = min((abs(excess - t * rate) for excess, rate in others), default=spread)
            step = Fraction(1, 2 ** (4 * spread // nearest).bit_length())
            for s in step, -step:
                yield middle[0] - t * along[1] + s * along[0], middle[1] + t * along[0] + s * along[1]
