"""Moves that the covariates foretell without fail, so that no finite slope is best (Albert and Anderson 1984).

The fit stops wherever the gain has become slight, and the differences of the gradient there are mostly noise. So this
asks what the errors would be if the states were known, which is a multinomial logit's exact information.
"""

import numpy as np

from markova.engine.driven import Driven
from markova.hmm.analysis.surface import Surface

VAGUE = 5.0  # a standard error in log-odds at which an interval holds all chances from 0.0001 to 0.9999


def separated(surface: Surface, centres: np.ndarray | None) -> dict[str, np.ndarray]:
    """Masks of the `effects`, `logits` and `transitions` that are left open."""
    chain, covariates = surface.estimate.chain, surface.rows.covariates
    if not isinstance(chain, Driven) or covariates is None or centres is None:
        return {}
    expected = surface.estimate.expect(surface.rows)
    units = np.r_[1.0, np.maximum(np.sqrt(np.nanmean(np.square(covariates), 0)), 1e-150)]
    # In those units: the log-odds at the centres, each slope, and the log-odds where the covariates are zero.
    forms = np.vstack([np.eye(len(units)), np.r_[1.0, -centres] / units])
    errors = np.linalg.norm(forms @ _factors(expected.driving[1], units), axis=3)
    sizes = np.abs(np.dstack([np.maximum(chain.log_odds, -1e300), chain.slopes * units[1:]]) @ forms.T)
    happens = (expected.moves > 1e-3) & ~np.eye(chain.n_states, dtype=bool)
    is_open = (errors > VAGUE * np.linalg.norm(forms, axis=1)) & (errors > sizes / 2) & happens[..., None]
    rows = is_open[..., 0].any(1) & (expected.moves.diagonal() > 1e-3)
    return {"effects": is_open[..., 1:-1], "logits": is_open[..., -1], "transitions": rows.repeat(len(rows))}


def _factors(couplings: np.ndarray, units: np.ndarray) -> np.ndarray:
    """(K, K, 1 + C, any) F, with F F' the covariance of a move's intercept and slopes.

    State i's information is the sum over pairs j > l of (e_j - e_l)(e_j - e_l)' ⊗ their coupling, with e_i = 0.
    """
    n_states, n_terms = len(couplings), len(units)
    (later, earlier), (p, q) = np.tril_indices(n_states, -1), np.triu_indices(n_terms)
    gaps, square = np.eye(n_states)[later] - np.eye(n_states)[earlier], np.empty((len(later), n_terms, n_terms))
    factors = []
    for i, own in enumerate(couplings):
        square[:, p, q] = square[:, q, p] = own / units[p] / units[q]
        moving = gaps * (np.arange(n_states) != i)
        information = np.einsum("aj,al,apq->jplq", moving, moving, square).reshape(n_states * n_terms, -1)
        values, vectors = np.linalg.eigh(information)
        factors.append((vectors / np.sqrt(np.maximum(values, 1e-12))).reshape(n_states, n_terms, -1))
    return np.array(factors)
