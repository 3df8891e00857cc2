"""Limits BLAS and LAPACK to one thread, since their rounding depends on their thread count.

Markova's own threads then do all the parallel work, so MARKOVA_THREADS bounds it. The wheels of NumPy and SciPy each
have an OpenBLAS whose thread count is process-wide: the first thread to enter a decorated function lowers it, and the
last to leave restores it. threadpoolctl cannot control Apple's Accelerate.
"""

import ctypes
import os
import sys
from collections import defaultdict
from collections.abc import Callable
from functools import cache, wraps
from threading import RLock, get_ident
from typing import Any, NamedTuple


class _Library(NamedTuple):
    get_thread_count: Callable[[], int | None]
    set_thread_count: Callable[[int], object]
    is_thread_local: bool


_lock = RLock()
_limited_threads: set[int] = set()
# The counts to restore, with their setters, by the id of the thread that has them or by None if they are process-wide.
_saved_counts: defaultdict[int | None, list[tuple[Callable[[int], object], int]]] = defaultdict(list)


def single_threaded_blas[**Parameters, Result](function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Decorate `function` to run with BLAS on one thread. Calls may be nested or concurrent."""

    @wraps(function)
    def call_with_limit(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        if (thread_id := get_ident()) in _limited_threads:
            return function(*args, **kwargs)
        try:
            _acquire_limit(thread_id)
            return function(*args, **kwargs)
        finally:
            try:
                _release_limit(thread_id)
            except KeyboardInterrupt:  # or the limit would outlast the call
                _release_limit(thread_id)
                raise

    return call_with_limit


def inherit_blas_limit[Result](function: Callable[[], Result]) -> Callable[[], Result]:
    """Return `function` with the calling thread's limit, if it has one, for another thread to run."""
    return single_threaded_blas(function) if get_ident() in _limited_threads else function


def _acquire_limit(thread_id: int) -> None:
    libraries = _find_libraries("scipy.linalg._fblas" in sys.modules)
    with _lock:
        _limited_threads.add(thread_id)
        for get_count, set_count, is_thread_local in libraries:
            if (count := get_count()) and count > 1:
                _saved_counts[thread_id if is_thread_local else None].append((set_count, count))
                set_count(1)


def _release_limit(thread_id: int) -> None:
    """Idempotent, so that it can be repeated after an interrupt."""
    with _lock:
        _limited_threads.discard(thread_id)
        for owner_id in (thread_id,) if _limited_threads else (thread_id, None):
            if owner_id in _saved_counts:
                for set_count, count in _saved_counts[owner_id]:
                    set_count(count)
                del _saved_counts[owner_id]


@cache
def _find_libraries(has_scipy_blas: bool) -> list[_Library]:
    """Return the loaded BLAS libraries. The scan takes milliseconds, so it is repeated only when SciPy's is loaded."""
    import numpy  # noqa: F401 (loads its BLAS)
    from threadpoolctl import ThreadpoolController

    return list(map(_bind_library, ThreadpoolController().select(user_api="blas").lib_controllers))


def _bind_library(controller: Any) -> _Library:
    if controller.internal_api == "openblas" and controller.threading_layer != "openmp":
        # `controller.set_num_threads` does nothing on any thread but the first that called it, and is slower.
        library = ctypes.PyDLL(controller.filepath)  # unlike CDLL, it keeps the interpreter lock during a call
        getter = next(name for name in controller.check_symbols if hasattr(library, name))
        return _Library(library[getter], library[getter.replace("_get_", "_set_")], is_thread_local=False)
    is_thread_local = controller.internal_api in ("openblas", "mkl")
    return _Library(controller.get_num_threads, controller.set_num_threads, is_thread_local)


def _reset_after_fork() -> None:
    """A child has only the thread that forked, and another may have held the lock."""
    global _lock
    _lock = RLock()
    _limited_threads.intersection_update({get_ident()})


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)
