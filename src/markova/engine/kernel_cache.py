"""The disk cache of compiled kernels. Only this file uses Numba's private cache API.

An entry is two files named `<module>.<source digest>.<kernel>.<variant>`. The `.nbc` file holds the pickled machine
code. The `.nbi` file holds a SHA-256 checksum of the entry's key and of the `.nbc` file, which is verified before
anything is unpickled. So a damaged, stale or foreign entry is a cache miss, and the next save overwrites it.
"""

import hashlib
import inspect
import logging
import os
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, serialize

from markova.engine.sources import compute_source_digest, get_constants

logger = logging.getLogger("markova.compiling")


class KernelCache(caching.NullCache):
    """Replaces `numba.njit(cache=True)`, which trusts its files and misses edits to a callee in another file.

    Any failure to load or save costs a compilation, and is logged at the DEBUG level.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._serializer = caching.CompileResultCacheImpl(function)
        self._directory = Path(self._serializer.locator.get_cache_path())

    @property
    def cache_path(self) -> str:
        return str(self._directory)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's own method calls `context.refresh()`, which imports the compiler and takes longer than a small fit.
        try:
            stem, key = self._identify_entry(signature, context.codegen())
            data = (self._directory / f"{stem}.nbc").read_bytes()
            if (self._directory / f"{stem}.nbi").read_bytes() == _compute_checksum(key, data):
                saved_signature, payload = pickle.loads(data)
                if saved_signature == signature:
                    return self._serializer.rebuild(context, payload)
        except Exception as error:
            logger.debug("cannot load %s from the cache: %r", self._function.__name__, error)
        logger.info("compiling %s", self._function.__name__)
        return None

    def save_overload(self, signature: Any, compile_result: Any) -> None:
        try:
            if self._serializer.check_cachable(compile_result):
                stem, key = self._identify_entry(signature, compile_result.codegen)
                data = serialize.dumps((signature, self._serializer.reduce(compile_result)))
                self._directory.mkdir(parents=True, exist_ok=True)
                self._remove_stale_files(stem)
                _write_atomically(self._directory / f"{stem}.nbc", data)
                _write_atomically(self._directory / f"{stem}.nbi", _compute_checksum(key, data))
        except Exception as error:
            logger.debug("cannot save %s to the cache: %r", self._function.__name__, error)

    def _identify_entry(self, signature: Any, codegen: Any) -> tuple[str, bytes]:
        """Return the stem of the entry's file names, and a key of everything that its machine code depends on.

        Variants can be in use at the same time, so each has its own files. The rest of the key only invalidates.
        """
        from markova.engine.vector import LANES  # a circular import at module level

        function, classes = self._function, list(_find_tuple_classes(signature))
        closure = [serialize.dumps(cell.cell_contents) for cell in function.__closure__ or ()]
        target = codegen.magic_tuple(), LANES, sys.implementation.cache_tag, getattr(sys, "abiflags", "")
        variant = repr((function.__code__.co_firstlineno, closure, signature, classes, target))
        module_names = [owner.__module__ for owner in (function, *classes)]
        digests = [compute_source_digest(module_name) for module_name in module_names]
        variant_digest = hashlib.sha256(variant.encode()).hexdigest()
        stem = f"{Path(inspect.getfile(function)).stem}.{digests[0][:12]}.{function.__name__}.{variant_digest[:12]}"
        versions = numba.__version__, llvmlite.__version__, np.__version__
        return stem, repr((stem, variant, digests, list(map(get_constants, module_names)), versions)).encode()

    def _remove_stale_files(self, stem: str) -> None:
        """Remove this module's entries that have another source digest, and those of modules that no longer exist."""
        module_name, source_digest, _ = stem.split(".", 2)
        source_directory = Path(inspect.getfile(self._function)).parent
        for path in self._directory.glob("*.nb[ic]*"):
            entry_module, entry_digest, *_ = path.name.split(".")
            if entry_module == module_name:
                is_stale = entry_digest != source_digest
            else:
                is_stale = not (source_directory / f"{entry_module}.py").exists()
            if is_stale:
                with suppress(OSError):
                    path.unlink()


def _find_tuple_classes(numba_types: Sequence[Any]) -> Iterator[type]:
    """Yield the classes of the named tuples among `numba_types`, at any depth."""
    for numba_type in numba_types:
        if isinstance(numba_type, numba.types.BaseNamedTuple):
            yield numba_type.instance_class
        if isinstance(numba_type, numba.types.BaseTuple):
            yield from _find_tuple_classes(numba_type.types)


def _compute_checksum(key: bytes, data: bytes) -> bytes:
    checksum = hashlib.sha256(key)
    checksum.update(data)
    return checksum.digest()


def _write_atomically(path: Path, data: bytes) -> None:
    temporary_path = path.with_name(f"{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        temporary_path.write_bytes(data)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
