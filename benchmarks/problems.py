"""Random models with data drawn from them, as Markova and hmmlearn see them."""

from dataclasses import dataclass

import numpy as np
from hmmlearn import hmm

import markova

SYMBOLS, COLUMNS = 20, 3
RAGGED_LENGTHS = [7, 18, 41, 94]  # few enough that dynamax can batch each length with no padding


@dataclass
class Problem:
    model: markova.HMM
    x: np.ndarray
    lengths: np.ndarray | None

    @property
    def is_gaussian(self):
        return isinstance(self.model.emissions, markova.Gaussian)


def problem(family, n_states, n_rows, ragged, seed=0):
    """The family "sticky" is Gaussian, with a stay probability of 0.99 and means one deviation apart."""
    random = np.random.default_rng([seed, n_states])
    stay = 0.99 if family == "sticky" else 0.5
    transitions = stay * np.eye(n_states) + (1 - stay) * random.dirichlet(np.ones(n_states), n_states)
    if family == "categorical":
        emissions = markova.Categorical(random.dirichlet(np.ones(SYMBOLS), n_states))
    elif family == "sticky":
        emissions = markova.Gaussian(np.arange(n_states), np.ones(n_states))
    else:
        shape = n_states, COLUMNS
        emissions = markova.Gaussian(2 * random.normal(size=shape), random.uniform(0.5, 2, shape))
    model = markova.HMM(random.dirichlet(np.ones(n_states)), transitions, emissions)
    lengths = random.choice(RAGGED_LENGTHS, n_rows // int(np.mean(RAGGED_LENGTHS))) if ragged else None
    x = model.sample(n_rows if lengths is None else lengths.sum(), random).observations
    return Problem(model, x.reshape(len(x), -1), lengths)


def as_hmmlearn(model, **settings):
    """The same model in hmmlearn's fastest mode, with no prior."""
    settings = {"implementation": "scaling", "init_params": "", "n_iter": 1, **settings}
    if isinstance(model.emissions, markova.Gaussian):
        peer = hmm.GaussianHMM(model.n_states, covars_prior=0, **settings)
        peer.n_features, peer.means_ = model.emissions.n_columns, model.emissions.means.copy()
        peer.covars_ = model.emissions.covariances.copy()
    else:
        peer = hmm.CategoricalHMM(model.n_states, n_features=len(model.emissions.symbols), **settings)
        peer.emissionprob_ = model.emissions.probabilities.copy()
    peer.startprob_, peer.transmat_ = model.start.copy(), model.transitions.copy()
    return peer
