"""Threads that outlive a call, and survive a fork and Ctrl-C.

`concurrent.futures` takes its locks in Python code, where a KeyboardInterrupt can leave one held. A worker then waits
for ever, and so does the interpreter at exit. Here the caller takes no lock that a worker could wait for.
"""

import atexit
import os
from collections.abc import Callable
from functools import cache, partial
from queue import SimpleQueue
from threading import Lock, Thread
from typing import Any

_running: set[Task] = set()


class Task:
    """As much of a `Future` as this package uses."""

    def __init__(self, work: Callable[[], Any]) -> None:
        self._work, self._claim, self._unfinished = work, Lock(), Lock()
        self._unfinished.acquire()
        self._error: BaseException | None = None

    def run(self) -> None:
        if self._claim.acquire(blocking=False):
            _running.add(self)
            try:
                self._result = self._work()
            except BaseException as error:
                self._error = error
            _running.discard(self)
            self._unfinished.release()

    def cancel(self) -> bool:
        """Whether it was in time to keep the work from starting."""
        return self._claim.acquire(blocking=False)

    def wait(self) -> None:
        with self._unfinished:
            pass

    def result(self) -> Any:
        self.wait()
        if self._error is not None:
            raise self._error
        return self._result


class Workers:
    def __init__(self, size: int) -> None:
        self._tasks: SimpleQueue[Task] = SimpleQueue()
        self._unstarted = size

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Task:
        if self._unstarted > 0:
            Thread(target=self._serve, name="markova", daemon=True).start()
            self._unstarted -= 1
        self._tasks.put(task := Task(partial(function, *arguments)))
        return task

    def _serve(self) -> None:
        while True:
            self._tasks.get().run()


@cache
def shared_pool(size: int) -> Workers:
    return Workers(size)


@atexit.register
def _let_work_end() -> None:
    """Compiled code must not still be running when the interpreter frees its arrays."""
    for task in list(_running):
        task.wait()


if hasattr(os, "register_at_fork"):  # a child inherits the pools but not their threads
    os.register_at_fork(after_in_child=shared_pool.cache_clear)
    os.register_at_fork(after_in_child=_running.clear)
