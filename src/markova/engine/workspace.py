"""Scratch arrays that outlive a call: fresh pages cost more than the arithmetic done in them."""

import math

import numpy as np

from markova.engine.vector import LANES

MOST_KEPT = 2**27  # bytes: a larger workspace is given back to the system after use


class Workspace:
    """Named tiled arrays, aligned to cache lines. One task holds a workspace at a time."""

    def __init__(self) -> None:
        self._memory: dict[str, np.ndarray] = {}
        self._views: dict[str, tuple[tuple[int, ...], np.ndarray]] = {}
        self.size = 0
        self.shape: tuple[int, ...] = ()
        self.arrays: tuple[np.ndarray, ...] = ()  # what the last block of that shape asked for
        self._inner: dict[int, Workspace] = {}

    def inner(self, index: int) -> Workspace:
        """Names of their own, for a family within a family."""
        return self._inner.get(index) or self._inner.setdefault(index, Workspace())

    def tiled(self, name: str, *shape: int, dtype: type = np.float64) -> np.ndarray:
        """An array of shape (*shape, LANES) with undefined contents. It takes the place of the last of that name."""
        last = self._views.get(name)
        if last is not None and last[0] == shape:
            return last[1]
        size = math.prod(shape) * LANES
        memory = self._memory.get(name)
        if memory is None or len(memory) < size:
            self.size -= 0 if memory is None else memory.nbytes
            memory = np.empty(size + size // 8 + 64, dtype)
            memory = self._memory[name] = memory[-memory.ctypes.data % 64 // memory.itemsize :]
            self.size += memory.nbytes
        view = memory[:size].reshape(*shape, LANES)
        self._views[name] = shape, view
        return view


_idle: list[Workspace] = []


def borrow() -> Workspace:
    """A workspace that nobody else holds, until it is given to `release`."""
    try:
        return _idle.pop()
    except IndexError:
        return Workspace()


def release(work: Workspace) -> None:
    if work.size <= MOST_KEPT:
        _idle.append(work)
