"""The k best paths through an HMM's trellis, within a beam."""

import numpy as np

from markova.engine.compiling import kernel
from markova.engine.graphs.distances import sweep, unreached
from markova.engine.graphs.graph import INDEX, Graph, Layers, arcs_of, follow, grouped
from markova.engine.graphs.paths import best_paths, check_count
from markova.engine.inference import viterbi
from markova.engine.semirings import MAX_PLUS
from markova.engine.transitions import Transitions, logarithm
from markova.engine.trellis import Emitter, Rows
from markova.engine.vector import LANES
from markova.engine.workspace import Workspace
from markova.errors import InputError

MOST_CELLS = 200_000_000  # rows times states, at 24 bytes each
_CELLS_AT_ONCE = 1 << 18


@kernel
def _prune(graph: Layers, width: float, scores: np.ndarray) -> None:
    """Rule out each state that is `width` below its row's best. Only the states that are left pass scores on."""
    n_rows, n_states = graph.evidence.shape
    first, last = len(scores) - 1, len(scores)  # the root
    scores[first] = 0.0
    for row in range(n_rows):
        for state in range(first, last):
            if scores[state] > -np.inf:
                leaving = arcs_of(graph, state)
                for arc in range(leaving[0], leaving[1]):
                    target, weight = follow(graph, leaving, arc)
                    scores[target] = max(scores[target], scores[state] + weight)
        first, last, best, ends = row * n_states, (row + 1) * n_states, -np.inf, graph.begins[row + 1]
        for k in range(n_states):
            best = max(best, scores[first + k] + (graph.moves.stops[k] if ends else 0.0))
        for k in range(n_states):
            if scores[first + k] < best - width or scores[first + k] == -np.inf:
                scores[first + k] = graph.evidence[row, k] = -np.inf


def _log_evidence(emitter: Emitter, values: np.ndarray, n_states: int) -> np.ndarray:
    result, work, size = np.empty((len(values), n_states)), Workspace(), max(_CELLS_AT_ONCE // n_states, LANES)
    for first in range(0, len(values), size):
        block = values[first : first + size]
        padded = np.concatenate([block, np.full((-len(block) % LANES, block.shape[1]), np.nan)], dtype=np.float64)
        tiles = padded.reshape(-1, LANES, block.shape[1]).mT.copy()
        emitter.log_evidence(tiles, out := work.tiled("evidence", len(tiles), n_states), work)
        result[first : first + size] = out.mT.reshape(-1, n_states)[: len(block)]
    return result


def _moves(transitions: Transitions) -> Graph:
    (sources, targets, weights), n = transitions.entries, transitions.n_states
    offsets = grouped(np.append(sources, np.full(n, n)), n + 1)[0]
    stops = np.zeros(n) if transitions.end is None else logarithm(transitions.end)
    return Graph(
        offsets, np.append(targets, np.arange(n)).astype(INDEX), logarithm(np.append(weights, transitions.start)), stops
    )


def ranked_paths(
    transitions: Transitions, emitter: Emitter, rows: Rows, k: int, width: float
) -> list[tuple[float, np.ndarray]]:
    """log P(path, rows) and the (T,) states of each, best first. It holds T·K numbers."""
    check_count("k", k)
    n_rows, n_states = len(rows.values), transitions.n_states
    if n_rows * n_states > MOST_CELLS:
        raise InputError(f"k and beam take at most {MOST_CELLS:,} rows times states; decode the sequences one by one")
    begins = np.zeros(n_rows + 1, bool)
    begins[rows.offsets] = True
    graph, root = Layers(_moves(transitions), _log_evidence(emitter, rows.values, n_states), begins), n_rows * n_states
    if width < np.inf:
        _prune(graph, width, np.full(root + 1, -np.inf))
    best, alive = unreached(root + 1), np.flatnonzero(graph.evidence.ravel() > -np.inf)
    sweep(MAX_PLUS, graph, np.append(alive[::-1], root).astype(INDEX), best)
    found = best_paths(graph, best, [root], k)
    if not len(found.weights):
        viterbi(transitions, emitter, rows)  # which names the row, if no path is possible
        raise InputError("beam: it dropped every path that explains the data; give a larger one")
    states = graph.moves.targets[found.arcs].reshape(-1, n_rows).astype(np.int64)
    return list(zip(found.weights.tolist(), states, strict=True))
