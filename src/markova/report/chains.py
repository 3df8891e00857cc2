"""Chains, and any table of probabilities, as plain text. Nothing here needs Numba."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from markova.data.text import Columns, table

if TYPE_CHECKING:
    from markova.chain.fitting import ChainFit
    from markova.chain.model import MarkovChain

WIDEST_MATRIX = 12  # past this many states or symbols, each row shows its likeliest entries alone
MOST_ROWS = 200


def describe_chain(chain: MarkovChain) -> str:
    names = chain.labels[:MOST_ROWS]
    moves: Columns = [("from", names), *distributions(chain.transitions[:MOST_ROWS], chain.labels, "to ")]
    moves += [] if chain.start is None else [("start", chances(chain.start[:MOST_ROWS]))]
    rest = chain.n_states - len(names)
    return table(moves) + f"\nand {rest:,} more states; --json gives them all" * bool(rest)


def describe_chain_fit(fit: ChainFit) -> str:
    chain = fit.model
    summary = (
        f"{chain.n_states} states, order {chain.order}, from {fit.n_observations} moves: "
        f"log-likelihood {fit.log_likelihood:.3f}, AIC {fit.aic:.1f}, BIC {fit.bic:.1f}"
    )
    if prefix_count := fit.prefix.observation_count:
        summary += f"\nAIC and BIC cover {fit.n_observations + prefix_count} transitions, as at order 1"
    moves = (fit.counts if fit.smoothing != 0 and chain.n_states > WIDEST_MATRIX else chain.transitions).nonzero()
    sources, targets = shown = moves[0][:MOST_ROWS], moves[1][:MOST_ROWS]
    columns: Columns = [
        ("from", [chain.labels[k] for k in sources]),
        ("to", [chain.labels[k] for k in targets]),
        ("count", list(map(str, fit.counts[shown]))),
        ("probability", chances(chain.transitions[shown])),
        ("standard error", ["unknown" if np.isnan(error) else f"{error:.4f}" for error in fit.standard_errors[shown]]),
    ]
    rest = len(moves[0]) - len(sources)
    return f"{summary}\n\n{table(columns)}" + f"\nand {rest:,} more moves; --json gives them all" * bool(rest)


def chances(row: np.ndarray) -> list[str]:
    """Four places, and more where four would show a likely stay as 1 or a rare move as 0."""
    return [f"{p:.6f}" if 5e-7 < min(p, 1 - p) < 5e-4 else f"{p:.4f}" for p in row]


def distributions(matrix: Any, names: Sequence[object], prefix: str) -> Columns:
    if len(names) <= WIDEST_MATRIX:
        dense = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
        return [(f"{prefix}{name}", chances(column)) for name, column in zip(names, dense.T, strict=True)]
    cells = []
    for k in range(matrix.shape[0]):
        row = matrix[k] if isinstance(matrix, np.ndarray) else matrix[[k]].toarray()[0]
        possible = np.flatnonzero(row)
        likeliest = possible[np.argsort(-row[possible], kind="stable")[:5]].tolist()
        cells.append(", ".join(f"{names[n]} {row[n]:.3f}" for n in likeliest))
    return [(f"{prefix}(likeliest)", cells)]
