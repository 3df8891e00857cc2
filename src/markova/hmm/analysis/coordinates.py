"""The directions in which a model's parameters are free to move, found from their domains."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from markova.errors import InputError
from markova.hmm.analysis.surface import Surface
from markova.hmm.emissions.base import Domain
from markova.hmm.learning.em import maximise

FREE, FIXED, BOUNDARY, UNDETERMINED = "", "fixed", "boundary", "undetermined"
MOST_PARAMETERS = 2000
NO_LOSS = 1e-3  # a parameter lies on a boundary if moving it all the way there loses less log-likelihood


class Direction(NamedTuple):
    """A step adds to the entries `rising`, which are tied, and takes as much from `falling`: the rest of a sum."""

    rising: np.ndarray
    falling: np.ndarray
    room: float | None  # how far it is to the edge of the domain, if there is one

    def moved(self, point: np.ndarray, step: float) -> np.ndarray:
        point = point.copy()
        point[self.rising] += step
        point[self.falling] -= step
        return point


_NONE = np.empty(0, np.intp)


class Coordinates:
    """`status` has an entry for each of the surface's. Those that are not FREE stay where they are."""

    def __init__(self, surface: Surface, fixed: Mapping[str, np.ndarray]) -> None:
        self.surface, self.status = surface, np.full(len(surface.point), FREE, object)
        estimate, places = surface.estimate, surface.places
        for name in fixed.keys() & places.keys():
            self.status[places[name][np.broadcast_to(fixed[name], places[name].shape)]] = FIXED
        if (count := np.count_nonzero((self.status == FREE) & (surface.point != 0))) > MOST_PARAMETERS:
            raise InputError(f"standard errors take at most {MOST_PARAMETERS:,} parameters, and there are {count:,}")
        expected = estimate.expect(surface.rows)
        self._height, self.gradient = expected.log_likelihood, surface.gradient(estimate)
        self._next = surface.flat(surface.arrays_of(maximise(estimate, expected, surface.rules)))
        is_empty = expected.moves.sum(1) + expected.lasts < 1e-3
        for name in places.keys() - {"start"}:
            self._mark(places[name][is_empty], UNDETERMINED)
        self.directions: list[Direction] = []
        with np.errstate(all="ignore"):
            for name, domain in surface.domains.items():
                self.directions += self._shares(name) if domain is Domain.PROBABILITIES else self._entries(name, domain)

    def _mark(self, places: np.ndarray, status: str) -> None:
        self.status[places[self.status[places] == FREE]] = status

    def _is_level(self, direction: Direction, step: float) -> bool:
        return self.surface.log_likelihood(direction.moved(self.surface.point, step)) > self._height - NO_LOSS

    def _shares(self, name: str) -> Iterator[Direction]:
        """In each row of probabilities, the largest gives and takes."""
        point, places = self.surface.point, self.surface.places[name]
        for whole in places.reshape(-1, self.surface.arrays[name].shape[-1]):
            if not len(row := whole[self.status[whole] == FREE]):
                continue
            largest = row[[point[row].argmax()]]
            for place in row[row != largest]:
                direction = Direction(np.array([place]), largest, point[place])
                if not point[place] or self._is_level(direction, -point[place] * (1 - 1e-9)):
                    self.status[place] = BOUNDARY
                else:
                    yield direction
            if np.count_nonzero(self.status[row] == FREE) == 1:
                self.status[largest] = BOUNDARY if len(row) > 1 else FIXED

    def _entries(self, name: str, domain: Domain) -> Iterator[Direction]:
        surface, places = self.surface, self.surface.places[name]
        if name == "effects":  # staying has none, and a move that never happens says nothing of its own
            self.status[places[np.eye(len(places), dtype=bool)]] = FIXED
            moves = self.status[surface.places["transitions"]]
            self._mark(places[moves == FIXED], FIXED)
            self._mark(places[(moves != FREE) & (surface.arrays["transitions"] < 0.5)], UNDETERMINED)
        ties, rooms = surface.estimate.emissions.ties().get(name, places), _rooms(surface.arrays[name], domain)
        is_matrix = domain is Domain.COVARIANCES and is_square(surface, name)
        if is_matrix:
            rooms = _matrix_rooms(surface.arrays[name])
        for tie in np.unique(ties):
            tied = places[ties == tie]
            if not (self.status[tied] == FREE).any():
                continue
            direction = Direction(tied, _NONE, None if rooms is None else float(rooms[ties == tie].min()))
            is_on_edge = rooms is not None and self._is_on_edge(direction, domain, is_matrix)
            self.status[tied] = BOUNDARY if is_on_edge else FREE
            if not is_on_edge:
                yield direction

    def _is_on_edge(self, direction: Direction, domain: Domain, is_matrix: bool) -> bool:
        """Whether it is at a floor or a ceiling, or does as well at an end of its range."""
        place, room = direction.rising[0], direction.room or 0.0
        value, slope = self.surface.point[place], self.gradient[direction.rising].sum()
        is_held = abs(self._next[place] - value) <= 1e-12 * abs(value)
        if room < 1e-280 or (is_held and abs(slope * room) > 0.01) or (is_matrix and room < 1e-9 * abs(value)):
            return True
        if domain is Domain.CHANCE:
            return self._is_level(direction, room * (1 - 1e-9) * (1 if value > 0.5 else -1))
        return domain is Domain.POSITIVE and any(self._is_level(direction, value * (by - 1)) for by in (1e-6, 30))


def is_square(surface: Surface, name: str) -> bool:
    """Whether these covariances are matrices of two columns or more. The axes before them are those of the means."""
    array = surface.arrays[name]
    return array.ndim > surface.arrays[name.replace("covariances", "means")].ndim and array.shape[-1] > 1


def _rooms(array: np.ndarray, domain: Domain) -> np.ndarray | None:
    if domain is Domain.CHANCE:
        return np.minimum(array, 1 - array)
    return array if domain in (Domain.POSITIVE, Domain.COVARIANCES) else None


def _matrix_rooms(matrices: np.ndarray) -> np.ndarray:
    deviations = np.sqrt(matrices.diagonal(0, -2, -1))
    units = deviations[..., None] * deviations[..., None, :]
    return units * np.linalg.eigvalsh(matrices / units)[..., :1, None]
