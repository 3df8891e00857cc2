"""The commands of `markova fst` that make a machine from machines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from cyclopts import Parameter

from markova.cli.fst_files import SOURCES, TARGET, Best, Machine, Machines, MaxArcs, Sources, Target, limit


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Files:
    sources: Sources = SOURCES
    target: Target = TARGET

    def apply(self, operation: str | None, *paths: str, **options: Any) -> None:
        """Write what the library's `operation` makes of the machines, or with None the one machine as it is."""
        from markova import fst

        self.target.claim(self.sources.files(*paths))
        machines = list(map(self.sources.machine, paths))
        self.target.write(getattr(fst, operation)(*machines, **options) if operation else machines[0])


FILES = Files()


def convert(machine: Machine, /, *, files: Files = FILES) -> None:
    """Write a machine in another format, or an HMM as a machine."""
    files.apply(None, machine)


def compose(machines: Machines, /, *, max_arcs: MaxArcs = None, files: Files = FILES) -> None:
    """Feed each machine's output to the next."""
    files.apply("compose", *machines, **limit(max_arcs))


def union(machines: Machines, /, *, files: Files = FILES) -> None:
    """Take the paths of all the machines."""
    files.apply("union", *machines)


def concatenate(machines: Machines, /, *, files: Files = FILES) -> None:
    """Take a path of each machine in turn."""
    files.apply("concatenate", *machines)


def closure(machine: Machine, /, *, at_least_once: bool = False, files: Files = FILES) -> None:
    """Repeat the machine any number of times.

    Args:
        at_least_once: Not zero times.
    """
    files.apply("closure", machine, at_least_once=at_least_once)


def invert(machine: Machine, /, *, files: Files = FILES) -> None:
    """Swap input and output."""
    files.apply("invert", machine)


def project(machine: Machine, /, *, tape: Literal["input", "output"] = "input", files: Files = FILES) -> None:
    """Keep one tape, as an acceptor.

    Args:
        tape: Which.
    """
    files.apply("project", machine, tape=tape)


def trim(machine: Machine, /, *, files: Files = FILES) -> None:
    """Drop the states that are on no whole path."""
    files.apply("trim", machine)


def prune(
    machine: Machine,
    /,
    *,
    beam: float | None = None,
    min_weight: float | None = None,
    max_states: int | None = None,
    files: Files = FILES,
) -> None:
    """Drop what is unlikely.

    Args:
        beam: Drop the arcs whose best path is more than this many times worse than the best of all.
        min_weight: Drop the arcs that weigh less.
        max_states: Keep this many states, those with the best paths through them.
    """
    files.apply("prune", machine, beam=beam, min_weight=min_weight, max_states=max_states)


def normalise(machine: Machine, /, *, how: Literal["joint", "conditional"] = "joint", files: Files = FILES) -> None:
    """Make the weights probabilities.

    Args:
        how: Whether a state's arcs and final weight sum to one, or its arcs on each input symbol.
    """
    files.apply("normalise", machine, how=how)


def remove_epsilons(machine: Machine, /, *, best: Best = False, max_arcs: MaxArcs = None, files: Files = FILES) -> None:
    """Do without the arcs that read and write nothing."""
    files.apply("remove_epsilons", machine, best=best, **limit(max_arcs))


def determinise(machine: Machine, /, *, best: Best = False, max_arcs: MaxArcs = None, files: Files = FILES) -> None:
    """Give an acceptor one path for each string."""
    files.apply("determinise", machine, best=best, **limit(max_arcs))


def minimise(machine: Machine, /, *, best: Best = False, max_arcs: MaxArcs = None, files: Files = FILES) -> None:
    """Determinise an acceptor, with the fewest states."""
    files.apply("minimise", machine, best=best, **limit(max_arcs))


COMMANDS: Sequence[Callable[..., None]] = (
    convert,
    compose,
    union,
    concatenate,
    closure,
    invert,
    project,
    trim,
    prune,
    normalise,
    remove_epsilons,
    determinise,
    minimise,
)
