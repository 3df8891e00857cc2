"""The log-likelihood and its exact gradient, as functions of all of a model's parameters in one flat vector."""

import numpy as np

from markova.engine import inference
from markova.engine.driven import Driven
from markova.engine.transitions import Transitions
from markova.engine.trellis import Rows
from markova.errors import InputError
from markova.hmm.emissions.base import Domain, per
from markova.hmm.emissions.regression import Regression
from markova.hmm.learning.em import Estimate, conformed
from markova.hmm.learning.stationary import Stationary
from markova.hmm.rules import Rules

MOST_STATES = 300


class Surface:
    """`transitions` holds any end probabilities as a last column, and `effects` the slopes of their covariates."""

    def __init__(self, estimate: Estimate, rows: Rows, rules: Rules) -> None:
        chain, emissions = estimate
        if chain.n_states > MOST_STATES:
            raise InputError(f"states: standard errors take at most {MOST_STATES}, and the model has {chain.n_states}")
        if not chain.is_array:
            estimate = Estimate(Transitions(chain.start, chain.dense, chain.end), emissions)
        self.estimate, self.rows, self.rules = conformed(estimate, rows, rules), rows, rules
        self.arrays = self.arrays_of(self.estimate)
        own = {"start": Domain.PROBABILITIES, "transitions": Domain.PROBABILITIES, "effects": Domain.REAL}
        self.domains = {name: {**own, **emissions.domains}[name] for name in self.arrays}
        self.point = self.flat(self.arrays)
        stops = np.cumsum([array.size for array in self.arrays.values()])
        self.places = {
            name: np.arange(stop - array.size, stop).reshape(array.shape)
            for (name, array), stop in zip(self.arrays.items(), stops, strict=True)
        }

    @staticmethod
    def arrays_of(estimate: Estimate) -> dict[str, np.ndarray]:
        chain, emissions = estimate
        start = {} if isinstance(chain, Stationary) else {"start": chain.start}
        effects = {"effects": chain.slopes} if isinstance(chain, Driven) else {}
        return {**emissions.parameters, "transitions": chain.table, **effects, **start}

    def flat(self, arrays: dict[str, np.ndarray]) -> np.ndarray:
        return np.concatenate([arrays[name].ravel() for name in self.arrays])

    def at(self, point: np.ndarray) -> Estimate:
        arrays = {name: point[places] for name, places in self.places.items()}
        table, start = arrays.pop("transitions"), arrays.pop("start", None)
        if start is None:
            chain: Transitions = Stationary(table)
        elif "effects" in arrays:
            chain = Driven(start, table, arrays.pop("effects"))
        else:
            chain = Transitions.from_table(start, table)
        return Estimate(chain, self.estimate.emissions.replaced(**arrays))

    def log_likelihood(self, point: np.ndarray) -> float:
        return inference.log_likelihood(*self.at(point), self.rows)

    def gradient(self, estimate: Estimate) -> np.ndarray:
        """By Fisher's identity, from one E-step. For probabilities only differences within a row mean anything."""
        (chain, emissions), expected = estimate, estimate.expect(self.rows)
        moves = expected.moves if chain.end is None else np.c_[expected.moves, expected.lasts]
        found = {"start": per(expected.firsts, chain.start), "transitions": per(moves, chain.table)}
        if isinstance(chain, Stationary):
            found["transitions"] += chain.pulls(expected.firsts)
        if isinstance(chain, Driven):
            by_logit = expected.driving[0]
            found |= {"transitions": per(by_logit[..., 0], chain.matrix), "effects": by_logit[..., 1:]}
        emitted = emissions.gradient(expected.emitted)
        return self.flat(found | (self._by_differences(estimate) if emitted is None else emitted))

    def _by_differences(self, estimate: Estimate) -> dict[str, np.ndarray]:
        """For a user's own family."""
        point, slopes = self.flat(self.arrays_of(estimate)), np.zeros(len(self.point))
        for name in estimate.emissions.domains:
            for place in self.places[name].ravel():
                step = np.zeros(len(point))
                step[place] = size = 1e-4 * (abs(self.point[place]) or 1)
                slopes[place] = (self.log_likelihood(point + step) - self.log_likelihood(point - step)) / (2 * size)
        return {name: slopes[self.places[name]] for name in estimate.emissions.domains}

    def reported(self, estimate: Estimate, centres: np.ndarray | None) -> dict[str, np.ndarray]:
        """The parameters, and what follows from them: a stationary start, and intercepts at covariates of zero."""
        (chain, emissions), arrays = estimate, self.arrays_of(estimate)
        if isinstance(emissions, Regression):
            arrays = {"intercepts": emissions.intercepts, **arrays}
        if isinstance(chain, Driven):
            arrays["logits"] = np.maximum(chain.log_odds, -1e300) - chain.slopes @ centres
        arrays["start"] = arrays.pop("start", chain.start)
        return arrays
