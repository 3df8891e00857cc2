"""Filtering one observation at a time."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from markova.data.observations import as_data
from markova.engine.recursions import advance
from markova.engine.semirings import LOG_SUM
from markova.engine.transitions import Transitions
from markova.engine.vector import LANES
from markova.engine.workspace import Workspace
from markova.errors import ImpossibleSequenceError, RowError
from markova.hmm.emissions.base import Emissions
from markova.pickling import Picklable


class Stream(Picklable):
    """P(state | the observations so far), kept up to date in constant memory. `HMM.stream` makes one."""

    _pickle_kind = "stream"

    log_likelihood: float
    """Of the observations so far."""
    count: int
    """How many there have been."""

    def __init__(self, chain: Transitions, emissions: Emissions, columns: tuple[str, ...] | None) -> None:
        self._chain, self._emissions, self._columns = chain, emissions, columns
        self._arcs, self._work = chain.arcs(LOG_SUM), Workspace()
        self._predicted = self._work.tiled("predicted", chain.n_states)
        self._evidence = self._work.tiled("evidence", 1, chain.n_states)
        self._symbols: dict[Hashable, np.ndarray] = {}  # tiles already made, of which an alphabet has few
        self._symbol_types = (str, int, np.str_, np.int64) if emissions.alphabets else ()
        self.reset()

    def reset(self) -> None:
        """Begin a new sequence."""
        self._predicted[:] = self._chain.log_start[:, None]
        self.log_likelihood, self.count = 0.0, 0

    def update(self, observation: Any) -> np.ndarray:
        """Take a value, a row, a mapping by column name or None, and return the (K,) state probabilities.

        An observation that is refused leaves the stream as it was.
        """
        is_symbol = type(observation) in self._symbol_types
        tiles = self._symbols.get(observation) if is_symbol else None
        if tiles is None:
            tiles = self._encode(observation)[:, :, None].repeat(LANES, 2).astype(np.float64, copy=False)
            if is_symbol and tiles[0, 0, 0] >= 0:  # unknown symbols, taken as missing, are unbounded in number
                self._symbols[observation] = tiles
        self._emissions.log_evidence(tiles, self._evidence, self._work)
        belief = np.empty(self._chain.n_states)
        score = advance(self._arcs, self._evidence, self._predicted, belief)
        if score == -np.inf:
            raise ImpossibleSequenceError(self.count)
        self.log_likelihood += score
        self.count += 1
        return belief

    def _serialize(self) -> dict[str, Any]:
        return {
            "start": self._chain.start,
            "transitions": self._chain.matrix,
            "end": self._chain.end,
            "emissions": self._emissions,
            "columns": self._columns,
            "log_predicted": self._predicted[:, 0].copy(),  # all lanes are equal
            "log_likelihood": self.log_likelihood,
            "count": self.count,
        }

    @classmethod
    def _deserialize(cls, content: dict[str, Any]) -> Stream:
        chain = Transitions(content["start"], content["transitions"], content["end"])
        stream = cls(chain, content["emissions"], content["columns"])
        stream._predicted[:] = content["log_predicted"][:, None]
        stream.log_likelihood, stream.count = content["log_likelihood"], content["count"]
        return stream

    def _encode(self, observation: Any) -> np.ndarray:
        try:
            if observation is None:
                observation = [None] * (self._emissions.n_columns or 1)
            elif hasattr(observation, "keys"):
                observation = {str(name): value for name, value in observation.items()}
                if absent := [name for name in self._columns or () if name not in observation]:
                    raise RowError(0, f"there is no value for the column {absent[0]!r}")
                observation = [observation[name] for name in self._columns or observation]
            values = np.array(observation, ndmin=2)
            is_numeric = values.dtype.kind in "fi" and values.shape == (1, values.size)
            return self._emissions.encode(values if is_numeric else as_data("observation", [observation]))
        except RowError as error:
            raise RowError(self.count, error.problem, column=error.column) from None
        except ValueError as error:
            raise RowError(self.count, str(error)) from None
