"""A machine's best paths, and the total weight of its paths."""

import numpy as np

from markova.data.checks import whole_number
from markova.engine.graphs import paths
from markova.engine.semirings import LOG_SUM, MAX_PLUS
from markova.fst.machine import Fst, Path, weight_of
from markova.fst.sums import to_the_end


def best_paths(machine: Fst, k: int = 1) -> list[Path]:
    """The k paths of greatest weight, best first, or all of them if there are fewer. Two may spell the same strings."""
    k = paths.check_count("k", whole_number("k", k, 1))
    graph, roots = machine.graph, [machine.start] if machine.log_start > -np.inf else []
    found = paths.best_paths(graph, to_the_end(MAX_PLUS, graph, roots), roots, k)
    return machine.paths(found.offsets, found.arcs, found.weights)


def log_total(machine: Fst) -> float:
    """The logarithm of the summed weight of all paths, with cycles summed exactly."""
    return machine.log_start + float(to_the_end(LOG_SUM, machine.graph, [machine.start]).values[machine.start])


def total(machine: Fst) -> float:
    """The summed weight of all paths."""
    return weight_of(log_total(machine))
