"""Weighted automata and transducers. docs/automata.md is the manual."""

from typing import TYPE_CHECKING, Any

from markova.fst.building import from_arrays, orderings, string
from markova.fst.composition import compose
from markova.fst.decoding import decode, score
from markova.fst.determinisation import determinise
from markova.fst.epsilons import merge_arcs, remove_epsilons, silent_table
from markova.fst.formats.drawing import diagram
from markova.fst.formats.files import read, write
from markova.fst.machine import Arc, Fst, Path
from markova.fst.minimisation import minimise
from markova.fst.normalisation import check_proper, normalise
from markova.fst.pruning import prune, trim
from markova.fst.rational import closure, concatenate, invert, project, union
from markova.fst.sampling import sample
from markova.fst.search import best_paths, log_total, total
from markova.fst.training import Training, train

if TYPE_CHECKING:
    from markova.fst.arc_hmm import ArcHMM, from_hmm, to_hmm

__all__ = [
    "Arc",
    "ArcHMM",
    "Fst",
    "Path",
    "Training",
    "best_paths",
    "check_proper",
    "closure",
    "compose",
    "concatenate",
    "decode",
    "determinise",
    "diagram",
    "from_arrays",
    "from_hmm",
    "invert",
    "log_total",
    "merge_arcs",
    "minimise",
    "normalise",
    "orderings",
    "project",
    "prune",
    "read",
    "remove_epsilons",
    "sample",
    "score",
    "silent_table",
    "string",
    "to_hmm",
    "total",
    "train",
    "trim",
    "union",
    "write",
]


def __getattr__(name: str) -> Any:
    """The HMM's names are imported, with that package, on first use."""
    if name not in __all__:
        raise AttributeError(f"module 'markova.fst' has no attribute {name!r}")
    from markova.fst import arc_hmm

    return getattr(arc_hmm, name)
