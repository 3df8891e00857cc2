"""The files that a command writes: refused before the work if they cannot be written or would destroy an input."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

from markova.cli.terminal import note
from markova.data.diagram import PICTURES, SOURCES
from markova.errors import InputError

Inputs = Sequence[str | None]
TABLES, MODELS, DIAGRAMS = (".csv", ".tsv", ".parquet", ".txt", ""), (".json", ""), SOURCES + PICTURES
_claimed: list[Path] = []  # by the command that is running


@contextmanager
def announcing_files() -> Iterator[None]:
    """Once a command has succeeded, name the files that it claimed."""
    _claimed.clear()
    yield
    if files := [str(target) for target in _claimed if target.is_file() and target.parent != Path("/dev")]:
        note(f"Wrote {', '.join(files)}.")


def claim(name: str | None, inputs: Inputs, suffixes: Sequence[str] = ()) -> None:
    """Check that the command may write a file of this name, with one of the `suffixes` if there are any."""
    if name is None:
        return
    if name in ("", "-"):
        raise InputError(f"got {name!r} for a result that needs a file; give the file's name")
    target = Path(name)
    if suffixes and Path(name.lower().removesuffix(".gz" * (suffixes is TABLES))).suffix not in suffixes:
        raise InputError(f"{name}: give a name that ends in {', '.join(filter(None, suffixes))}")
    if target.is_dir() or not target.parent.is_dir():
        cause = "it is a folder" if target.is_dir() else f"there is no folder {target.parent}"
        raise InputError(f"{name}: cannot be written, since {cause}")
    if any(_is_same(target, source) for source in inputs if source):
        raise InputError(f"{name}: is an input, which would be lost; give another name")
    if os.path.realpath(target) in map(os.path.realpath, _claimed):
        raise InputError(f"{name}: is given for two results; give each a name of its own")
    _claimed.append(target)


def claim_table(name: str | None, inputs: Inputs, json: bool, suffixes: Sequence[str] = TABLES) -> None:
    if json and name:
        raise InputError("--json prints to standard output; leave out --output")
    claim(name, inputs, suffixes)


def claim_plot(name: str | None, inputs: Inputs) -> None:
    if name and not find_spec("matplotlib"):
        raise InputError('--plot needs Matplotlib: run pip install ".[plot]" in the Markova folder')
    claim(name, inputs, PICTURES)


def _is_same(target: Path, source: str) -> bool:
    """Standard input counts too, where the shell has redirected it from the file."""
    with suppress(OSError):
        found = os.fstat(sys.stdin.fileno()) if source == "-" and sys.stdin else Path(source).stat()
        return target.is_file() and os.path.samestat(target.stat(), found)
    return False
