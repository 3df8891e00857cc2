"""The disk cache of compiled kernels, on a package of tiny kernels in a temporary directory."""

import os
import pickle
import shutil
import subprocess
import sys
from importlib import import_module, invalidate_caches

import numba
import pytest
from llvmlite.binding import get_host_cpu_name
from numba.core import caching

from markova.engine import vector

SOURCES = {
    "constants": "OFFSET = 1",
    "callee": """
from markova.engine.compiling import inline

@inline
def scale(x):
    return 2 * x
""",
    "arguments": """
from collections import namedtuple

Pair = namedtuple("Pair", "first second")
""",
    "caller": """
from markova.engine.compiling import kernel
from cached_package.callee import scale
from cached_package.constants import OFFSET

@kernel
def transform(x):
    return scale(x) + OFFSET

@kernel
def get_first(pairs):
    return pairs[0].first
""",
}


class KernelPackage:
    def __init__(self, directory):
        self.directory = directory
        directory.mkdir()
        for name, source in SOURCES.items():
            (directory / f"{name}.py").write_text(source)

    def unload(self):
        for name in [name for name in sys.modules if name.startswith("cached_package")]:
            del sys.modules[name]
        invalidate_caches()

    def load_kernel(self, name="transform", module_name="caller"):
        """Import the package again, as a new process would."""
        self.unload()
        return getattr(import_module(f"cached_package.{module_name}"), name)

    def run_transform(self, x=10, **names):
        """Return the result, and whether the kernel came from the cache."""
        kernel = self.load_kernel(**names)
        return kernel(x), bool(kernel.stats.cache_hits)

    def edit_source(self, module_name, old, new):
        path = self.directory / f"{module_name}.py"
        path.write_text(path.read_text().replace(old, new))

    def list_cache_files(self, pattern="*.nb*"):
        return sorted((self.directory / "__pycache__").glob(pattern))


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("NUMBA_CACHE_DIR", "")
    numba.config.reload_config()
    package = KernelPackage(tmp_path / "cached_package")
    yield package
    package.unload()
    monkeypatch.undo()
    numba.config.reload_config()


@pytest.fixture
def unpickled(monkeypatch):
    """The arguments of each call to `pickle.loads`."""
    arguments, loads = [], pickle.loads
    monkeypatch.setattr(pickle, "loads", lambda data: (arguments.append(data), loads(data))[1])
    return arguments


def test_each_signature_is_compiled_once(package):
    assert [package.run_transform(x) for x in (10, 0.5, 10, 0.5)] == [(21, False), (2, False), (21, True), (2, True)]


def overwrite_middle(data, replacement):
    start = len(data) // 2
    return (data[:start] + replacement + data[start + len(replacement) :])[: len(data)]


CORRUPTIONS = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "zeroed": lambda data: overwrite_middle(data, bytes(4096)),
    "bit_flipped": lambda data: overwrite_middle(data, bytes([data[len(data) // 2] ^ 1])),
    "extended": lambda data: data + b"\0",
}


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_a_damaged_file_is_replaced_without_being_unpickled(package, unpickled, suffix, corruption):
    package.run_transform()
    (path,) = package.list_cache_files(f"*.{suffix}")
    path.write_bytes(damaged := CORRUPTIONS[corruption](path.read_bytes()))
    assert package.run_transform() == (21, False)
    assert damaged not in unpickled
    assert package.run_transform() == (21, True)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_missing_file_is_replaced(package, suffix):
    package.run_transform()
    package.list_cache_files(f"*.{suffix}")[0].unlink()
    assert [package.run_transform(), package.run_transform()] == [(21, False), (21, True)]


def test_an_intact_entry_of_other_source_code_is_not_loaded(package):
    package.run_transform()
    foreign_contents = [path.read_bytes() for path in package.list_cache_files()]
    package.edit_source("callee", "2 * x", "3 * x")
    package.run_transform()
    for path, contents in zip(package.list_cache_files(), foreign_contents, strict=True):
        path.write_bytes(contents)
    assert [package.run_transform(), package.run_transform()] == [(31, False), (31, True)]


def test_an_entry_of_another_numba_version_is_overwritten(package, monkeypatch):
    package.run_transform()
    monkeypatch.setattr(numba, "__version__", "0.1.0")
    assert [package.run_transform(), package.run_transform()] == [(21, False), (21, True)]
    assert len(package.list_cache_files()) == 2


@pytest.mark.parametrize(
    ("module_name", "old", "new", "expected"),
    [("caller", "+ OFFSET", "- OFFSET", 19), ("callee", "2 * x", "3 * x", 31), ("constants", "1", "5", 25)],
)
def test_an_edit_invalidates_and_replaces_the_entry(package, module_name, old, new, expected):
    package.run_transform()
    package.edit_source(module_name, old, new)
    assert [package.run_transform(), package.run_transform()] == [(expected, False), (expected, True)]
    assert len(package.list_cache_files()) == 2


def test_an_edit_between_import_and_first_call_does_not_cache_old_code_as_new(package):
    kernel = package.load_kernel()
    package.edit_source("callee", "2 * x", "3 * x")
    assert kernel(10) == 21
    assert package.run_transform() == (31, False)


def call_get_first(package, module_name="arguments"):
    kernel = package.load_kernel("get_first")
    return kernel((import_module(f"cached_package.{module_name}").Pair(first=1, second=2),))


def test_an_edit_to_the_class_of_a_nested_argument_invalidates_the_entry(package):
    assert call_get_first(package) == 1
    package.edit_source("arguments", "first second", "second first")
    assert call_get_first(package) == 1


def test_an_entry_that_names_a_moved_module_is_not_unpickled(package, unpickled):
    call_get_first(package)
    stale_contents = {path.read_bytes() for path in package.list_cache_files()}
    (package.directory / "arguments.py").rename(package.directory / "moved.py")
    assert call_get_first(package, "moved") == 1
    assert not stale_contents & set(unpickled)


def test_entries_of_renamed_kernels_and_modules_and_of_numbas_format_are_removed(package):
    package.run_transform()
    (package.directory / "__pycache__" / "caller.transform-6.py315.0123456789ab.nbi").touch()
    package.edit_source("caller", "transform", "convert")
    package.run_transform(name="convert")
    assert [path.name.split(".")[2] for path in package.list_cache_files()] == ["convert"] * 2
    (package.directory / "caller.py").rename(package.directory / "moved.py")
    package.run_transform(name="convert", module_name="moved")
    assert [path.name.split(".")[0] for path in package.list_cache_files()] == ["moved"] * 2


def test_entries_of_other_modules_are_kept(package):
    shutil.copy(package.directory / "caller.py", package.directory / "other.py")
    package.edit_source("other", "+ OFFSET", "- OFFSET")
    package.run_transform()
    assert [package.run_transform(module_name="other"), package.run_transform()] == [(19, False), (21, True)]


def test_each_lane_count_has_its_own_entry(package, monkeypatch):
    results = []
    for lane_count in 8, 16, 8, 16:
        with monkeypatch.context() as patch:
            patch.setattr(vector, "LANES", lane_count)
            results.append(package.run_transform())
    assert results == [(21, False), (21, False), (21, True), (21, True)]


def test_an_unwritable_cache_directory_is_ignored(package):
    kernel = package.load_kernel()
    shutil.rmtree(package.directory / "__pycache__")
    (package.directory / "__pycache__").touch()
    assert kernel(10) == 21


@pytest.mark.parametrize(
    ("owner", "attribute"),
    [
        (caching, "CompileResultCacheImpl"),
        (caching.CacheImpl, "locator"),
        (numba.core.compiler.CompileResult, "_rebuild"),
        (numba.core.compiler.CompileResult, "_reduce"),
    ],
)
def test_a_kernel_is_compiled_if_numba_lacks_a_private_attribute(package, monkeypatch, owner, attribute):
    monkeypatch.delattr(owner, attribute)
    assert [package.run_transform(), package.run_transform()] == [(21, False)] * 2


def test_a_kernel_is_compiled_if_the_cache_module_cannot_be_imported(package, monkeypatch):
    monkeypatch.delitem(sys.modules, "markova.engine.kernel_cache", raising=False)
    monkeypatch.delattr(caching, "NullCache")
    assert [package.run_transform(), package.run_transform()] == [(21, False)] * 2


COMPARE_FEATURES = """
from numba.core.registry import cpu_target
from markova.engine.compiling import has_wide_registers

features = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
assert has_wide_registers() == ("+avx512f" in features), features
"""


@pytest.mark.parametrize(
    "environment",
    [
        {},
        {"NUMBA_CPU_NAME": get_host_cpu_name()},
        {"NUMBA_CPU_NAME": "generic"},
        {"NUMBA_CPU_FEATURES": "+avx2,+avx512f"},
        {"NUMBA_ENABLE_AVX": "0"},
    ],
    ids=["default", "host_name", "generic", "features", "no_avx"],
)
def test_has_wide_registers_agrees_with_numbas_target(environment):
    subprocess.run([sys.executable, "-c", COMPARE_FEATURES], env=os.environ | environment, check=True)
