"""The one place that sets compiler flags and says where compiled code is kept."""

import logging
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite.binding import get_host_cpu_features
from numba.extending import overload

from markova.engine.sources import register_function

logger = logging.getLogger("markova.compiling")

# No fastmath: infinities and NaN carry meaning here. No reference counts: callers allocate, kernels fill.
FLAGS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
plain_int: Any = np.int64  # in kernels: without it a piece is compiled anew for each literal and width of integer


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first call, keep the result on disk, and run without the interpreter lock."""
    compiled = numba.njit(nogil=True, **FLAGS)(function)
    register_function(compiled, function)
    try:
        from markova.engine.kernel_cache import KernelCache

        compiled._cache = KernelCache(function)
    except Exception as error:  # no directory is writable, or Numba's private API has changed
        logger.debug("cannot cache %s: %r", function.__name__, error)
    return compiled


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """A piece of a kernel. Only kernels may call it."""
    compiled = numba.njit(forceinline=True, no_cpython_wrapper=True, **FLAGS)(function)
    register_function(compiled, function)
    return compiled


def by_type(choose: Callable[..., Callable[..., Any]]) -> Callable[..., Any]:
    """A piece of a kernel whose code depends on the classes of its named-tuple arguments.

    `choose` sees the arguments' Numba types and returns the code. Unlike a closure or a function argument,
    a type is part of the disk cache's key.
    """

    def name() -> None:
        raise TypeError(f"{choose.__name__} runs only inside kernels")

    overload(name, jit_options={"forceinline": True, **FLAGS}, strict=False)(choose)
    name.__module__ = choose.__module__
    register_function(name, choose)
    return name


def has_wide_registers() -> bool:
    """Whether the CPU features that Numba passes to LLVM include AVX-512.

    They are the host's under any NUMBA_CPU_NAME but "generic", unless NUMBA_CPU_FEATURES or NUMBA_ENABLE_AVX is set.
    """
    if numba.config.CPU_FEATURES is not None:
        return "+avx512f" in numba.config.CPU_FEATURES.split(",")
    try:
        return bool(numba.config.ENABLE_AVX and get_host_cpu_features().get("avx512f"))
    except RuntimeError:  # LLVM cannot detect this host's features
        return False
