"""Where parts of a data set are kept, and where the work on them runs: on threads, an executor, or Dask's workers."""

import os
import pickle
import shutil
import tempfile
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from markova.engine.blas import single_threaded_blas
from markova.engine.threads import alone, thread_count
from markova.engine.workers import shared_pool
from markova.errors import InputError

Calls = Iterable[Sequence[Any]]
"""The arguments of each call. One may be what `Pool.hold` returned, and arrives as the thing that is held."""


class _Spooled(NamedTuple):
    path: Path


def is_dask_client(executor: Any) -> bool:
    return any(kind.__module__ == "distributed.client" for kind in type(executor).__mro__)


@single_threaded_blas
def _call(function: Callable[..., Any], is_alone: bool, target: _Spooled | None, *arguments: Any) -> Any:
    try:
        values = [pickle.loads(own.path.read_bytes()) if isinstance(own, _Spooled) else own for own in arguments]
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be read ({error.strerror}); workers must share TMPDIR") from None
    with alone(is_alone):
        result = function(*values)
    if target is None:
        return result
    try:
        with target.path.open("wb") as file:
            pickle.dump(result, file, pickle.HIGHEST_PROTOCOL)
    except OSError as error:
        raise InputError(f"{target.path}: cannot be written ({error.strerror}); TMPDIR names another folder") from None
    return target


def _remove_directory(directory: str, owner_pid: int) -> None:
    if os.getpid() == owner_pid:  # a forked child must not remove its parent's directory
        shutil.rmtree(directory, ignore_errors=True)


class Pool:
    """On Dask a part stays with its worker, and Dask makes it again if that worker is lost.

    Otherwise it waits in a private temporary directory, which is removed when the pool is collected or at exit.
    """

    def __init__(self, executor: Any) -> None:
        if executor is not None and not hasattr(executor, "submit"):
            raise InputError(f"executor: got {executor!r}; give a dask.distributed.Client or a concurrent.futures one")
        self.executor, self.is_dask = executor, is_dask_client(executor)
        self._directory = None if self.is_dask else tempfile.mkdtemp(prefix="markova-")
        if self._directory is not None:
            weakref.finalize(self, _remove_directory, self._directory, os.getpid())

    def hold(self, function: Callable[..., Any], calls: Calls) -> list[Any]:
        """A handle on each result."""
        if self._directory is None:
            return self._scheduled(function, list(calls))
        tasks = [(_Spooled(Path(self._directory, os.urandom(8).hex())), call) for call in calls]
        return list(self._run(function, tasks, None))

    def drop(self, handles: Iterable[Any]) -> None:
        for handle in handles:
            handle.release() if self.is_dask else handle.path.unlink()

    def map(self, function: Callable[..., Any], calls: Calls, is_large: bool = False) -> Iterator[Any]:
        """The results, in order. If they are large, only a few are worked out before they are asked for."""
        if self.is_dask and not is_large:  # one message each way, since the scheduler's time is most of the overhead
            return iter(self.executor.gather(self._scheduled(function, list(calls))))
        return self._run(function, [(None, call) for call in calls], 2 * thread_count() if is_large else None)

    def _scheduled(self, function: Callable[..., Any], calls: list[Any]) -> list[Any]:
        task = partial(_call, function, True, None)
        return self.executor.map(task, *zip(*calls, strict=True), key=f"markova{function.__name__}", pure=False)

    def _run(self, function: Callable[..., Any], tasks: list[Any], ahead: int | None) -> Iterator[Any]:
        """Many parts get a thread each, and a few share the threads within each part."""
        is_alone, waiting = self.executor is not None or len(tasks) >= 4 * thread_count(), deque[Any]()
        try:
            for task in tasks:
                waiting.append(self._submit(function, is_alone, *task))
                if len(waiting) == ahead:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        except BrokenExecutor as error:
            raise InputError(f"executor: has lost a worker ({error}); Dask recovers from that") from None
        finally:
            for future in waiting:
                future.cancel()

    def _submit(self, function: Callable[..., Any], is_alone: bool, target: Any, call: Sequence[Any]) -> Any:
        options = {"pure": False} if self.is_dask else {}
        executor = self.executor or shared_pool(thread_count())
        return executor.submit(_call, function, is_alone, target, *call, **options)
