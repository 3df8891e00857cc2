"""Which source files and constants a module's kernels depend on, for the key of the kernel cache."""

import hashlib
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple


class _Registration(NamedTuple):
    decorated: Any  # referenced so that its id is not reused
    function: Callable[..., Any]


def _hash_file(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


_ENGINE_DIGEST = b"".join(map(_hash_file, sorted(Path(__file__).parent.glob("*.py"))))
_registrations: dict[int, _Registration] = {}  # by the id of `decorated`, since a module's globals need not be hashable
_file_digests: dict[str, bytes] = {}  # by module name


def register_function(decorated: Any, function: Callable[..., Any]) -> None:
    """Record that `decorated` is compiled from `function`.

    The file is hashed now, at import, since by the first call it may no longer hold the code that was imported.
    """
    _registrations[id(decorated)] = _Registration(decorated, function)
    with suppress(OSError):  # without a source file the kernel is not cached
        _file_digests[function.__module__] = _hash_file(Path(inspect.getfile(function)))
    _find_functions.cache_clear()


@cache
def _find_functions(module_name: str) -> list[Callable[..., Any]]:
    """Return the compiled functions among the globals of this module and, recursively, of the modules they are from."""
    functions, module_names = {}, [module_name]
    for name in module_names:
        for value in list(vars(sys.modules[name]).values()):
            if registration := _registrations.get(id(value)):
                functions[id(value)] = registration.function
                if registration.function.__module__ not in module_names:
                    module_names.append(registration.function.__module__)
    return list(functions.values())


def compute_source_digest(module_name: str) -> str:
    """Return the SHA-256 digest of the engine's files, this module's, and those of the compiled functions it uses."""
    digest = hashlib.sha256(_ENGINE_DIGEST)
    for name in sorted({module_name, *(function.__module__ for function in _find_functions(module_name))}):
        digest.update(_file_digests.get(name) or _hash_file(Path(inspect.getfile(sys.modules[name]))))
    return digest.hexdigest()


def get_constants(module_name: str) -> list[tuple[str, Any]]:
    """Return the global numbers that Numba freezes into those functions. Any module may have defined them."""
    return [
        (name, value)
        for function in _find_functions(module_name)
        for name in function.__code__.co_names
        if isinstance(value := function.__globals__.get(name), int | float)
    ]
