"""The default form of a Gaussian's covariance: full where the rows support it, and else chosen by BIC."""

from typing import Any

import numpy as np

from markova.hmm.emissions.base import Domain, Emissions
from markova.hmm.learning.em import Climb

MIN_ROWS_PER_COLUMN = 10  # in the average state, for a full covariance without a comparison
MIN_ROWS_PER_COLUMN_IN_ANY_STATE = 2
NOTE = "The rows are few for a full covariance in each state, and covariance={!r} fits best."


def count_correlated_columns(emissions: Emissions) -> int:
    """Return the width of the widest covariance, or 0 if the family has none."""
    parameters = emissions.parameters
    names = [name for name, domain in emissions.domains.items() if domain is Domain.COVARIANCES]
    return max((parameters[name].shape[-1] for name in names), default=0)


def list_kinds(blank: Emissions, state_count: int, row_count: float) -> list[str]:
    """Return the forms that can be estimated from `row_count` rows, the most general first."""
    column_count = count_correlated_columns(blank)
    kinds = []
    if row_count > state_count * blank.component_count * column_count:
        kinds.append("full")
    sharing_count = blank.component_count if blank.component_count > 1 else state_count  # mixtures tie within a state
    if sharing_count > 1 and row_count * sharing_count > 2 * state_count * blank.component_count * column_count:
        kinds.append("tied")
    return [*kinds, "diag"]


def has_enough_rows(blank: Emissions, runs: list[Climb], row_count: float) -> bool:
    """Return whether the full covariances of a search, whose winner is `runs[0]`, need no comparison."""
    column_count = count_correlated_columns(blank)
    winner = runs[0]
    rows_per_matrix = row_count / (winner.estimate.chain.n_states * blank.component_count)
    if rows_per_matrix < column_count * max(MIN_ROWS_PER_COLUMN, column_count):
        return False
    occupancy = winner.occupancy / blank.component_count
    return not ((occupancy > 0.5) & (occupancy < MIN_ROWS_PER_COLUMN_IN_ANY_STATE * column_count)).any()


def convert_covariance(blank: Emissions, kind: str) -> Emissions:
    """Return `blank`, whose covariances are equal full matrices, with that form of covariance."""

    def edit_arguments(arguments: dict[str, Any]) -> dict[str, Any]:
        if arguments.get("covariance") != "full":
            return arguments
        matrices = arguments["covariances"]
        covariances = np.einsum("kdd->kd", matrices) if kind == "diag" else matrices
        return arguments | {"covariance": kind, "covariances": covariances}

    return blank.rebuild(edit_arguments)
