"""Saving the long climbs of a fit as they go, so that another run can take them up.

The race of starts is short, and the same for the same seed, so it is simply run again.
"""

import hashlib
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from markova.data.files import PathLike
from markova.data.saved import Array, checked, read_model, restored, stored, write_model
from markova.engine.driven import Driven
from markova.engine.transitions import Transitions
from markova.errors import InputError
from markova.hmm.learning.em import Climb, Estimate

EVERY = 2.0  # seconds


class _State(msgspec.Struct, forbid_unknown_fields=True):
    settings: str
    history: list[float]
    reach: float
    parameters: dict[str, Array]


class _Saved(msgspec.Struct, forbid_unknown_fields=True):
    climbs: dict[str, _State]  # by the number of states


def _parameters(estimate: Estimate) -> dict[str, np.ndarray]:
    chain = estimate.chain
    moves = {"start": chain.start, "moves": chain.matrix if chain.is_array else chain.matrix.data}
    moves |= {} if chain.end is None else {"end": chain.end}
    moves |= {"slopes": chain.slopes} if isinstance(chain, Driven) else {}
    return {f"chain.{name}": array for name, array in moves.items()} | estimate.emissions.parameters


def _with(estimate: Estimate, parameters: dict[str, np.ndarray]) -> Estimate:
    start, matrix, end, slopes = (parameters.pop(f"chain.{name}", None) for name in ("start", "moves", "end", "slopes"))
    assert start is not None
    if not estimate.chain.is_array:
        matrix, data = estimate.chain.matrix.copy(), matrix
        matrix.data = data
    chain = Transitions(start, matrix, end) if slopes is None else Driven(start, matrix, slopes)  # type: ignore[arg-type]
    return Estimate(chain, estimate.emissions.replaced(**parameters))


class Checkpoint:
    def __init__(self, path: PathLike, state_counts: list[int]) -> None:
        self.path, self._climbs, self._written_at, self._is_stale = Path(path), dict[str, Any](), -math.inf, False
        if self.path.exists():
            kind, content = read_model(path)
            if kind != "checkpoint":
                raise InputError(f"checkpoint: {path} is another kind of file, which would be lost; give another name")
            with self._reading():
                self._climbs = checked(content, _Saved).climbs
        self._unmet = set(self._climbs)
        if self._unmet - set(map(str, state_counts)):
            raise self._of_another_fit()
        self._write()  # a place that cannot be written is better found now

    @property
    def is_ahead(self) -> bool:
        """Whether it holds progress that this fit has not yet taken up."""
        return bool(self._unmet)

    def resumed(self, climb: Climb, begin: Any, settings: Any) -> Climb:
        """This new climb, or the one that it became. Its first log-likelihood shows if data and start are alike."""
        rules = climb.rules
        held = {name: np.asarray(mask).tolist() for name, mask in rules.fixed.items()}
        priors = {name: [np.asarray(part).tolist() for part in prior] for name, prior in rules.priors.items()}
        told = settings, held, priors, rules.smoothing, rules.min_variance, rules.is_stationary
        self._settings, shapes = hashlib.sha256(repr(told).encode()).hexdigest(), _parameters(climb.estimate)
        if (state := self._climbs.get(str(climb.estimate.chain.n_states))) is None:
            return climb
        is_alike = state.history and math.isclose(state.history[0], climb.history[0], rel_tol=1e-11)
        if not is_alike or state.settings != self._settings or state.parameters.keys() != shapes.keys():
            raise self._of_another_fit()
        with self._reading():
            arrays = {name: restored(name, state.parameters[name], float, own.shape) for name, own in shapes.items()}
            climb = begin(_with(climb.estimate, arrays))
            if not math.isclose(state.history[-1], climb.history[0], rel_tol=1e-11):
                raise InputError("its model does not score what it did")
        self._unmet.discard(str(climb.estimate.chain.n_states))
        climb.history, climb.reach = list(state.history), state.reach
        return climb

    def note(self, climb: Climb) -> None:
        """Call it between steps, while more are to come."""
        parameters = {name: stored(array) for name, array in _parameters(climb.estimate).items()}
        state = _State(self._settings, list(climb.history), climb.reach, parameters)
        self._climbs[str(climb.estimate.chain.n_states)], self._is_stale = state, True
        if time.monotonic() > self._written_at + EVERY:
            self.flush()

    def flush(self) -> None:
        if self._is_stale:
            self._write()
            self._written_at, self._is_stale = time.monotonic(), False

    def close(self, is_done: bool) -> None:
        """The file stays while it holds progress that this fit has not used up."""
        self.flush()
        if not self._climbs or (is_done and not self.is_ahead):
            self.path.unlink(missing_ok=True)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (InputError, np.linalg.LinAlgError) as error:
            raise InputError(f"checkpoint: {self.path} is damaged ({error}); delete it, or give another name") from None

    def _of_another_fit(self) -> InputError:
        return InputError(f"checkpoint: {self.path} is of other data or settings; delete it, or give another name")

    def _write(self) -> None:
        write_model(self.path, "checkpoint", msgspec.to_builtins({"climbs": self._climbs}))
