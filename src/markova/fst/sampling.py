"""Random paths."""

from typing import Any

import numpy as np

from markova.data.checks import whole_number
from markova.engine.compiling import kernel
from markova.engine.graphs.graph import INDEX, offsets_of, owners
from markova.engine.graphs.paths import MOST_STEPS, check_count
from markova.engine.sampling import draw, generator, slots_of
from markova.engine.semirings import LOG_SUM
from markova.errors import InputError
from markova.fst.machine import Fst, Path
from markova.fst.sums import log_sums, to_the_end

MOST_SPARE_STEPS = 50_000_000  # taken in a row without finishing a path
_STEPS_AT_ONCE = 1 << 14


@kernel
def _walk(wheel: Any, targets: Any, start: int, longest: int, where: Any, uniforms: Any, out: np.ndarray) -> None:
    """Each step is a move, or -1 where a walk that is stuck or too long is given up. A target of -1 is a stop."""
    (offsets, slots), state, length = wheel, where[0], where[1]
    for t in range(len(out)):
        goes_on = length <= longest and offsets[state] < offsets[state + 1]
        move = draw(offsets, slots, state, uniforms[t]) if goes_on else -1
        state, length = (targets[move], length + 1) if move >= 0 and targets[move] >= 0 else (start, 0)
        out[t] = move
    where[0], where[1] = state, length


def walks(machine: Fst, guide: Fst, n: int, seed: Any, max_length: int | None = None) -> list[Path]:
    """Paths of the machine, each move drawn in proportion to its weight among those of its state in `guide`."""
    graph, random, n_arcs = machine.graph, generator(seed), machine.n_arcs
    sources = np.append(machine.sources, np.arange(machine.n_states))  # the moves: every arc, then every stop
    chances = np.append(guide.graph.weights, guide.graph.stops)
    moves = np.flatnonzero(chances > -np.inf)
    moves = moves[np.argsort(sources[moves], kind="stable")]
    sources, chances = sources[moves], chances[moves]
    wheel = slots_of(sources, np.exp(chances - log_sums(sources, chances, machine.n_states)[sources]), machine.n_states)
    targets = np.append(graph.targets, np.full(machine.n_states, -1))[moves]
    moves, where, parts, n_done, idle = np.append(moves, -1), np.array([machine.start, 0]), [], 0, 0
    while n_done < n:
        steps = np.empty(_STEPS_AT_ONCE, INDEX)
        _walk(wheel, targets, machine.start, max_length or 2**62, where, random.random(len(steps)), steps)
        parts.append(moves[steps].astype(INDEX))
        n_new = int(np.count_nonzero(parts[-1] >= n_arcs))
        n_done, idle = n_done + n_new, 0 if n_new else idle + len(steps)
        if len(parts) * _STEPS_AT_ONCE > MOST_STEPS:
            raise InputError(f"n: these {n:,} paths have more than {MOST_STEPS:,} steps in all; ask for fewer")
        if idle > MOST_SPARE_STEPS:
            raise InputError(f"no random path came to an end in {MOST_SPARE_STEPS:,} steps")
    steps = np.concatenate(parts)
    ends = np.flatnonzero((steps >= n_arcs) | (steps < 0))
    whole = np.flatnonzero(steps[ends] >= 0)[:n]
    firsts = np.append(0, ends + 1)[whole]
    offsets = offsets_of(ends[whole] - firsts)
    path = owners(offsets)
    arcs = steps[(firsts - offsets[:-1])[path] + np.arange(len(path))]
    weights = np.bincount(path, graph.weights[arcs], n) + graph.stops[steps[ends[whole]] - n_arcs]
    return machine.paths(offsets, arcs, weights)


def sample(machine: Fst, n: int = 1, *, seed: Any = None) -> list[Path]:
    """Paths drawn in proportion to their weights, whose total must be finite."""
    n = check_count("n", whole_number("n", n, 1))
    graph, rest = machine.graph, to_the_end(LOG_SUM, machine.graph, [machine.start]).values
    if rest[machine.start] + machine.log_start == -np.inf:
        raise InputError("the machine has no path to draw")
    guide = machine.reweighted(graph.weights + np.where(rest < np.inf, rest, -np.inf)[graph.targets])
    return walks(machine, guide, n, seed)
