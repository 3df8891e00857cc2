"""Making weights into probabilities, and checking that they are."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from markova.data.checks import SUM_TOLERANCE, brief, listing
from markova.engine.graphs.components import components
from markova.engine.transitions import logarithm
from markova.errors import InputError
from markova.fst.machine import FREE, LOCKED, Fst
from markova.fst.pruning import restricted
from markova.fst.sums import log_sums

Normalisation = Literal["conditional", "joint"]


def _log_share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part - np.where(whole > -np.inf, whole, 0.0)


class Rivals:
    """The groups of arcs whose weights sum to one: those from a state or, conditionally, from it on one input."""

    def __init__(self, machine: Fst, how: Normalisation) -> None:
        if how not in ("conditional", "joint"):
            raise InputError(f"normalise: got {brief(how)}; give 'conditional' or 'joint'")
        keys = machine.sources.astype(np.int64) << 32 | (machine.inputs if how == "conditional" else 0)
        distinct, self.groups = np.unique(keys, return_inverse=True)
        self.size, self._weights, marks = len(distinct), machine.graph.weights, machine.marks
        self._is_locked, self._free = marks == LOCKED, np.flatnonzero(marks == FREE)
        self._tied = np.flatnonzero(marks > LOCKED)
        self._ties = np.unique(marks[self._tied], return_inverse=True)[1]
        shares = np.exp(np.minimum(self._weights[self._is_locked], 0.0))  # a lock of 1 leaves nothing already
        self._locked = np.bincount(self.groups[self._is_locked], shares, self.size)

    def share_out(self, values: np.ndarray, otherwise: np.ndarray | None = None) -> np.ndarray:
        """Log weights in proportion to these log values, or to `otherwise` in a group whose values are all zero.

        Locked arcs keep their weights. Tied arcs get their pooled value over the pooled values of their groups, of
        what the locks leave in the fullest of those groups. The free arcs share the rest.
        """
        result, taken, totals = self._weights.copy(), self._locked, np.empty(0)
        if len(self._tied) or otherwise is not None:
            totals = log_sums(self.groups, np.where(self._is_locked, -np.inf, values), self.size)
        if n := len(self._tied):
            homes, fullest = self.groups[self._tied], np.zeros(n)
            np.maximum.at(fullest, self._ties, self._locked[homes])
            pooled, rivals = log_sums(self._ties, values[self._tied], n), log_sums(self._ties, totals[homes], n)
            result[self._tied] = (_log_share(pooled, rivals) + logarithm(np.maximum(1 - fullest, 0)))[self._ties]
            if otherwise is not None:
                result[self._tied] = np.where(rivals[self._ties] > -np.inf, result[self._tied], otherwise[self._tied])
            taken = taken + np.bincount(homes, np.exp(result[self._tied]), self.size)
        homes, values = self.groups[self._free], values[self._free]
        if otherwise is not None:
            values = np.where(totals[homes] > -np.inf, values, otherwise[self._free])
        left = logarithm(np.where(taken < 1 - 1e-15, 1 - taken, 0.0))
        result[self._free] = values + _log_share(left, log_sums(homes, values, self.size))[homes]
        return result


def opened(machine: Fst, how: Normalisation | None) -> Fst:
    """The machine with every weight that is to be normalised on an arc. Jointly, to stop is one of a state's moves."""
    return machine.with_one_exit().replaced(log_start=0.0) if how == "joint" else machine


def closed(machine: Fst, like: Fst, log_weights: np.ndarray) -> Fst:
    """`like`, with these weights for the arcs of the machine that `opened` made of it."""
    is_exit, stops = machine.graph.targets == like.n_states, like.graph.stops.copy()
    stops[machine.sources[is_exit]] = log_weights[is_exit]
    return like.reweighted(log_weights[~is_exit], stops).replaced(log_start=machine.log_start)


def normalise(machine: Fst, how: Normalisation = "joint") -> Fst:
    """Jointly, each state's arcs and final weight sum to one. Conditionally, its arcs on each input symbol do."""
    whole = opened(machine, how)
    return closed(whole, machine, Rivals(whole, how).share_out(whole.graph.weights))


@dataclass(frozen=True)
class Verdict:
    """True if the machine is a proper probabilistic automaton: its paths' weights are probabilities that sum to one."""

    start_weight: float
    unnormalised: dict[Hashable, float]
    """The states that can be reached and whose arcs and final weight do not sum to one, with their sums."""
    trapped: list[Hashable]
    """The states that can be reached and from which no path ends."""

    def __bool__(self) -> bool:
        return not (self.unnormalised or self.trapped) and abs(self.start_weight - 1) <= SUM_TOLERANCE

    def __str__(self) -> str:
        faults = [f"the start weight is {self.start_weight:.9g}"] * (abs(self.start_weight - 1) > SUM_TOLERANCE)
        for state, found in list(self.unnormalised.items())[:3]:
            faults.append(f"the weights of state {brief(state)} sum to {found:.9g}")
        if len(self.unnormalised) > 3:
            faults.append(f"{len(self.unnormalised) - 3:,} more states do not sum to 1")
        if self.trapped:
            faults.append(f"no path ends after state {listing(self.trapped)}")
        return "not proper: " + "; ".join(faults) if faults else "proper"


def check_proper(machine: Fst) -> Verdict:
    """Sums of one at each state are not enough, since weight may flow into states that never stop."""
    machine = restricted(machine, machine.graph.weights > -np.inf)
    graph, parts = machine.graph, components(machine.graph, [machine.start])
    with np.errstate(over="ignore"):
        sums = np.bincount(graph.sources, np.exp(graph.weights), machine.n_states) + np.exp(graph.stops)
        reached, names = np.sort(parts.states), machine.states
        uneven = {names[s]: float(sums[s]) for s in reached[abs(sums[reached] - 1) > SUM_TOLERANCE]}
        return Verdict(float(np.exp(machine.log_start)), uneven, [names[s] for s in reached[~parts.useful[reached]]])
