"""All that `fit` was told, once checked, so that it can be solved for any states and on any part of the rows."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from markova.data.checks import Names
from markova.data.columns import Column
from markova.errors import InputError
from markova.hmm.covariates import Effects
from markova.hmm.emissions.base import Emissions
from markova.hmm.learning import arguments, covariance_choice
from markova.hmm.learning.em import Climb
from markova.hmm.learning.search import Search, Until
from markova.hmm.learning.starts import Given
from markova.hmm.model import HMM
from markova.hmm.starting import stationary_law

MOST_COUPLINGS = 2 * 10**7  # K³ (1 + C)² numbers in the curvature of transitions with covariates


class Problem(NamedTuple):
    search: Search  # with the rules that do not depend on the states
    blank: Emissions
    effects: Effects | None
    labels: Column | None
    init: Any
    fixed: Any
    priors: Any
    end: bool
    n_starts: int | None
    entropy: int
    until: Until | None
    is_regularized: bool
    has_step_limit: bool  # whether the caller has lowered `max_iter`
    chooses_covariance: bool
    notes: tuple[str, ...] = ()

    def with_covariance(self, kind: str) -> Problem:
        if kind == "full":
            return self
        blank = covariance_choice.convert_covariance(self.blank, kind)
        return self._replace(blank=blank, notes=(*self.notes, covariance_choice.NOTE.format(kind)))

    @property
    def takes_plain_steps(self) -> bool:
        """Whether EM starts from a model and cannot stop by `tol`, so that the caller has counted its steps."""
        return isinstance(self.init, HMM) and (self.until is not None or not self.search.tol)

    def should_regularize(self, run: Climb) -> bool:
        """Return False for `smoothing=0`, and for a number of EM steps from a model that the caller has chosen."""
        is_cut_short = isinstance(self.init, HMM) and self.has_step_limit and not run.converged
        return self.is_regularized and not (self.takes_plain_steps or is_cut_short)

    def posed(self, names: Names) -> tuple[Given, Search]:
        given = arguments.given_parameters(self.init, self.blank, names, self.end)
        known = None if self.labels is None else arguments.known_states(self.labels, names)
        masks = arguments.fixed_masks(self.fixed, given.estimate, self.init)
        search, priors = self.search, arguments.checked_priors(self.priors, given.estimate)
        if masks or priors or known is not None:
            rules = replace(search.rules, fixed=masks, priors=priors)
            search = replace(search, rows=search.rows._replace(known=known), rules=rules)
        if search.rules.is_stationary:
            self._check_stationary(given, search)
        if self.effects:
            self._check_driven(given, search, names, len(self.effects.covariates))
        return given, search

    def solve(self, given: Given, search: Search) -> list[Climb]:
        """All climbs, the winner first. Each number of states gets the fit that it would get alone."""
        known, n_states = search.rows.known, given.estimate.chain.n_states
        is_labelled = known is not None and known.min() >= 0
        if isinstance(self.init, HMM) and (is_labelled or self.takes_plain_steps or search.max_iter < 2):
            return [search.climb(given.estimate, until=self.until)]
        if is_labelled and given.n_components == 1:
            return [search.climb(given.estimate)]
        random = np.random.default_rng([self.entropy, n_states])
        if isinstance(self.init, HMM):
            return [search.climb(search.escape_saddle(given, random))]
        return search.best(given, self.n_starts, random)

    def _check_stationary(self, given: Given, search: Search) -> None:
        chain = given.estimate.chain
        if self.effects or not chain.is_array:
            raise InputError("start: a stationary one needs dense transitions without covariates; leave it free")
        if "start" in {*search.rules.fixed, *search.rules.priors, *(() if isinstance(self.init, HMM) else given.names)}:
            raise InputError("start: a stationary one is no parameter; leave it out of init, fixed and priors")
        stationary_law(chain.matrix, chain.end)

    @staticmethod
    def _check_driven(given: Given, search: Search, names: Names, width: int) -> None:
        chain, held = given.estimate.chain, search.rules.fixed.get("transitions")
        if len(names) ** 3 * (1 + width) ** 2 > MOST_COUPLINGS:
            raise InputError(f"states: {len(names)} are too many for transitions on {width} covariates; give fewer")
        Effects(np.zeros((len(names), len(names)))).check_against(chain.matrix, chain.end, names)
        if held is not None and (held != held[:, :1]).any():
            raise InputError("fixed: with covariates, fix all of a state's transitions or none")
