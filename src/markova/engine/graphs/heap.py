"""A binary heap of item numbers, with the largest key on top. The caller keeps its size."""

from typing import Any, NamedTuple

import numpy as np

from markova.engine.compiling import inline
from markova.engine.graphs.graph import INDEX


class Heap(NamedTuple):
    items: np.ndarray
    places: np.ndarray  # of each item in `items`, or -1
    keys: np.ndarray  # of each item


def heap_over(keys: np.ndarray) -> Heap:
    return Heap(np.empty(len(keys), INDEX), np.full(len(keys), -1, INDEX), keys)


@inline
def lift(heap: Heap, size: int, item: Any) -> int:
    """Add an item, or move it up after its key has grown. Returns the new size."""
    place = heap.places[item]
    if place < 0:
        place, size = size, size + 1
    while place > 0 and heap.keys[heap.items[(place - 1) >> 1]] < heap.keys[item]:
        above = heap.items[(place - 1) >> 1]
        heap.items[place], heap.places[above] = above, place
        place = (place - 1) >> 1
    heap.items[place], heap.places[item] = item, place
    return size


@inline
def pop(heap: Heap, size: int) -> int:
    """Remove and return the top item of a heap that has this size before."""
    top, item, place = heap.items[0], heap.items[size - 1], 0
    while 2 * place + 2 < size:
        child = 2 * place + 1
        child += heap.keys[heap.items[child + 1]] > heap.keys[heap.items[child]]
        below = heap.items[child]
        if heap.keys[below] <= heap.keys[item]:
            break
        heap.items[place], heap.places[below] = below, place
        place = child
    heap.items[place], heap.places[item] = item, place
    heap.places[top] = -1
    return top
