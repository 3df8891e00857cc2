"""Drawing states and observations for rows whose sequences and covariates are given."""

import numpy as np

from markova.engine import inference
from markova.engine.transitions import Transitions
from markova.engine.trellis import Rows
from markova.errors import InputError
from markova.hmm.emissions.base import Emissions
from markova.hmm.emissions.precomputed import Precomputed
from markova.hmm.emissions.regression import Regression


def simulate(
    chain: Transitions, emissions: Emissions, rows: Rows, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Observations, in the form that users give, and their states. With no evidence, the posterior is the prior."""
    nothing = Rows(np.broadcast_to(0.0, (len(rows.values), chain.n_states)), rows.offsets, covariates=rows.covariates)
    states = inference.sampled_paths(chain, Precomputed(chain.n_states), nothing, [int(random.integers(2**63))])[0]
    if not isinstance(emissions, Regression):
        return emissions.sample(states, random), states
    drawn = emissions.simulate(states, rows.values, rows.offsets, random)
    if not np.abs(drawn).max() < 1e150:
        raise InputError("slopes: the lags make the series grow without bound, so it cannot be simulated this far")
    return drawn, states
