"""Pseudo-residuals: each value's place in its own predictive distribution, on the scale of a standard normal."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from markova.data.checks import brief
from markova.engine import inference
from markova.engine.sampling import generator
from markova.engine.threads import run_in_order
from markova.engine.transitions import Transitions
from markova.engine.trellis import Rows
from markova.errors import InputError
from markova.hmm.analysis.levels import chunks
from markova.hmm.emissions.base import Emissions


def residuals(chain: Transitions, emissions: Emissions, rows: Rows, given: str, seed: Any) -> np.ndarray:
    """(T, D). A value with a chance of its own, such as a count, takes a place drawn evenly from its step."""
    if given not in ("past", "others"):
        raise InputError(f"given: got {brief(given)}; give 'past' or 'others'")
    if given == "others" and emissions.lags:
        raise InputError("given: with lags, later rows depend on a row directly; give 'past'")
    if (width := _components(emissions, rows)) is None:
        raise InputError(f"emissions: residuals need a distribution, and the {emissions.family} family gives none")
    beliefs = inference.foreseen(chain, emissions, rows, given == "others")
    if given == "others" and chain.end is not None:  # that a sequence ends there is known too
        lasts = beliefs[rows.offsets[1:] - 1] * chain.end
        beliefs[rows.offsets[1:] - 1] = lasts / lasts.sum(1, keepdims=True)
    # Not the seed's own stream: data that were simulated with the same seed would be correlated with it.
    random = generator(int(generator(seed).integers(2**63)))
    result = random.random((len(beliefs), emissions.n_columns or rows.values.shape[1]))

    def fill(part: slice) -> None:
        values, own = rows.values[part], beliefs[part]
        for d in range(result.shape[1]):
            x, law = values[:, d].astype(np.float64), emissions.marginal(d, values)
            if law is None:
                result[part, d] = np.nan
                continue
            step = law.mass(own, x)
            drawn = result[part, d] * step
            above = law.above(own, x) + drawn
            tail, is_low = above.copy(), above > 0.999
            if is_low.any():  # where 1 - above would have few digits
                below = emissions.marginal(d, values[is_low]).below(own[is_low], x[is_low])  # type: ignore[union-attr]
                tail[is_low] = below - drawn[is_low]
            z = np.where(is_low, 1, -1) * ndtri(np.maximum(tail, 1e-300))
            result[part, d] = np.where(np.isnan(x) | ((x < 0) & (d in emissions.alphabets)), np.nan, z)

    run_in_order(fill, chunks(len(beliefs), width), lambda _: None)
    return result


def _components(emissions: Emissions, rows: Rows) -> int | None:
    """The most terms in a column's distribution, or None if no column has one."""
    laws = (emissions.marginal(d, rows.values[:1]) for d in range(emissions.n_columns or rows.values.shape[1]))
    return max((max(emissions.n_states, law.n_terms) for law in laws if law), default=None)
