"""`python -m benchmarks [SECTION ...]`, on an otherwise idle machine."""

import platform
import sys
from importlib import import_module
from importlib.metadata import version

from markova.engine.threads import thread_count
from markova.engine.vector import LANES

SECTIONS = (
    "grid",
    "hard",
    "estimators",
    "small",
    "memory",
    "chain",
    "automata",
    "classify",
    "tagging",
    "analysis",
    "parts",
)


def main():
    if unknown := set(sys.argv[1:]) - set(SECTIONS):
        sys.exit(f"unknown section {unknown.pop()}; the sections are {', '.join(SECTIONS)}")
    versions = ", ".join(f"{name} {version(name)}" for name in ("numba", "numpy", "hmmlearn", "dynamax", "jax"))
    print(
        f"{platform.machine()}, {thread_count()} cores, {LANES} lanes; Python {platform.python_version()}, {versions}"
    )
    for section in sys.argv[1:] or SECTIONS:
        import_module(f"benchmarks.{section}").main()


if __name__ == "__main__":
    main()
