"""Work on all cores, whose results do not depend on how many they are."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from markova.engine.blas import inherit_blas_limit
from markova.engine.workers import shared_pool
from markova.errors import InputError

_is_alone = ContextVar("is_alone", default=False)


def thread_count() -> int:
    """MARKOVA_THREADS, or else the cores that this process may use."""
    if asked := os.environ.get("MARKOVA_THREADS"):
        if not asked.isdecimal() or int(asked) < 1:
            raise InputError(f"MARKOVA_THREADS: got {asked!r}; give a whole number from 1 up")
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def alone(is_alone: bool) -> Iterator[None]:
    """Keep to this one thread, since the other cores have work of their own."""
    token = _is_alone.set(is_alone)
    try:
        yield
    finally:
        _is_alone.reset(token)


def run_in_order[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], collect: Callable[[Result], object]
) -> None:
    """`work` on each item on all cores, and `collect` on each result, one at a time and in the items' order.

    The caller's thread works too, so that Ctrl-C arrives between items and nested calls cannot starve.
    Of several errors, the one raised is the earliest item's.
    """
    if len(items) < 2 or _is_alone.get() or (size := thread_count()) == 1:
        for item in items:
            collect(work(item))
        return
    waiting = deque(enumerate(items))
    finished: dict[int, Result] = {}
    errors: dict[int, Exception] = {}
    lock, turn = threading.Lock(), 0

    def serve() -> None:
        nonlocal turn
        while True:
            try:
                index, item = waiting.popleft()
            except IndexError:
                return
            try:
                finished[index] = work(item)
                with lock:
                    while turn in finished:
                        collect(finished.pop(turn))
                        turn += 1
            except Exception as error:
                errors[index] = error
                waiting.clear()

    helpers = [shared_pool(size - 1).submit(inherit_blas_limit(serve)) for _ in range(min(size, len(items)) - 1)]
    try:
        serve()
    finally:
        waiting.clear()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    if errors:
        raise errors[min(errors)]
