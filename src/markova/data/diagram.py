"""Directed graphs in Graphviz's language, in which users' text stays text."""

import shutil
import subprocess
from pathlib import Path

from markova.data.files import PathLike, atomic_path
from markova.data.text import printable
from markova.errors import InputError

MOST_EDGES = 5000
SOURCES, PICTURES = (".dot", ".gv"), (".svg", ".png", ".pdf")


class Lines(list):
    """A label of several lines."""


class Diagram:
    """`str` gives its source. Nodes are numbered by the caller, and keyword arguments are Graphviz's attributes."""

    def __init__(self, n_edges: int, **attributes: object) -> None:
        if n_edges > MOST_EDGES:
            raise InputError(f"a diagram of {n_edges:,} arrows cannot be read; the limit is {MOST_EDGES:,}")
        self._lines = [f"graph {_listed(attributes)}"]

    def node(self, number: int, label: object, **attributes: object) -> None:
        self._lines.append(f"{number} {_listed({'label': label, **attributes})}")

    def edge(self, source: int, target: int, label: object = "", **attributes: object) -> None:
        self._lines.append(f"{source} -> {target} {_listed({'label': label, **attributes})}")

    def __str__(self) -> str:
        return "digraph {\n" + "".join(f"  {line}\n" for line in self._lines) + "}\n"

    def save(self, path: PathLike) -> None:
        """Write the source (.dot, .gv) or, if Graphviz is installed, a picture (.svg, .png, .pdf)."""
        suffix = Path(path).suffix.lower()
        if suffix not in SOURCES + PICTURES:
            raise InputError(f"{path}: give a name that ends in {', '.join(SOURCES + PICTURES)}")
        content = str(self).encode() if suffix in SOURCES else self._drawn(suffix[1:])
        with atomic_path(path) as draft:
            draft.write_bytes(content)

    def _repr_svg_(self) -> str | None:
        return self._drawn("svg").decode() if shutil.which("dot") else None

    def _drawn(self, kind: str) -> bytes:
        if not shutil.which("dot"):
            raise InputError("a picture needs the `dot` program of Graphviz; install it, or write a .dot file")
        run = subprocess.run(["dot", f"-T{kind}"], input=str(self).encode(), capture_output=True, check=False)
        if run.returncode:
            raise InputError(f"Graphviz could not draw this: {run.stderr.decode(errors='replace').strip()}")
        return run.stdout


def _listed(attributes: dict[str, object]) -> str:
    return "[" + ", ".join(f'{name}="{_escaped(value)}"' for name, value in attributes.items()) + "]"


def _escaped(text: object) -> str:
    """Inside quotes, Graphviz gives a meaning to backslashes and to HTML entities."""
    lines = map(printable, text if isinstance(text, Lines) else [text])
    return "\\n".join(line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
