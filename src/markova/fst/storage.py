"""Machines and arc-emission HMMs in the saved-model format, which docs/automata-files.md describes."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import numpy as np

from markova.data.checks import brief
from markova.data.files import PathLike
from markova.data.saved import Array, checked, restored, stored, write_model
from markova.engine.graphs.product import MOST_ARCS
from markova.errors import InputError
from markova.fst.building import from_arrays
from markova.fst.machine import Fst

if TYPE_CHECKING:
    from markova.fst.arc_hmm import ArcHMM

Name = str | int | float | bool
Row = dict[str, float | str]  # text such as "5/6"


class _SavedFst(msgspec.Struct, forbid_unknown_fields=True):
    sources: Array
    targets: Array
    inputs: Array
    outputs: Array
    log_weights: Array
    finals: Array
    log_finals: Array  # of `finals` alone
    n_states: Annotated[int, msgspec.Meta(ge=1, le=MOST_ARCS)]
    input_symbols: list[Name]
    output_symbols: list[Name]
    start: int = 0
    log_start: float | None = 0.0  # null is a weight of zero
    ties: Array | None = None
    states: list[Name] | None = None


class _SavedArcHMM(msgspec.Struct, forbid_unknown_fields=True):
    start: Row
    transitions: dict[str, Row]
    emissions: dict[str, dict[str, Row]]  # the symbol "" is silence
    end: Row | None = None


def _savable(field: str, names: Sequence[Hashable], kinds: Any = Name) -> list[Hashable]:
    for name in names:
        if not isinstance(name, kinds) or (isinstance(name, float) and not np.isfinite(name)):
            wanted = "text" if kinds is str else "text or finite numbers"
            raise InputError(f"{field}: {brief(name)} cannot be saved; give names that are {wanted}")
    return list(names)


def save(machine: Fst, path: PathLike) -> None:
    graph, finals = machine.graph, np.flatnonzero(machine.graph.stops > -np.inf)
    arrays = machine.sources, graph.targets, machine.inputs, machine.outputs, graph.weights, finals, graph.stops[finals]
    content = dict(zip(_SavedFst.__struct_fields__, map(stored, arrays), strict=False))
    content |= {field: _savable(field, getattr(machine, field)[1:]) for field in ("input_symbols", "output_symbols")}
    content |= {"n_states": machine.n_states, "start": machine.start, "log_start": machine.log_start}
    content |= {} if machine.ties is None else {"ties": stored(machine.ties)}
    content |= {} if machine.names is None else {"states": _savable("states", machine.names)}
    write_model(path, "fst", content)


def save_arc_hmm(model: ArcHMM, path: PathLike) -> None:
    """States and symbols are keys, and so must be text."""
    moves, names = model.moves, _savable("states", model.states, str)
    if "" in _savable("symbols", moves.input_symbols[1:], str):
        raise InputError("symbols: the empty text cannot be saved, since it stands for silence")
    joint: dict[Hashable, dict[Hashable, dict[str, float]]] = {name: {} for name in names}
    for arc in moves.arcs():
        row, symbol = joint[arc.source].setdefault(arc.target, {}), str(arc.input or "")
        row[symbol] = row.get(symbol, 0.0) + arc.weight
    totals = {p: {q: sum(row.values()) for q, row in rows.items()} for p, rows in joint.items()}
    emissions = {
        p: {
            q: {symbol: share / totals[p][q] for symbol, share in row.items()}
            for q, row in rows.items()
            if totals[p][q]
        }
        for p, rows in joint.items()
    }
    content = {
        "start": dict(zip(names, model.start.tolist(), strict=True)),
        "transitions": totals,
        "emissions": emissions,
    }
    write_model(path, "arc-hmm", content | ({"end": moves.final} if model.has_end else {}))


def restore(content: dict[str, Any]) -> Fst | ArcHMM:
    if "emissions" in content:
        from markova.fst.arc_hmm import ArcHMM

        hmm = checked(content, _SavedArcHMM)
        emissions = {
            p: {q: {symbol or None: chance for symbol, chance in row.items()} for q, row in rows.items()}
            for p, rows in hmm.emissions.items()
        }
        return ArcHMM(hmm.start, hmm.transitions, emissions, end=hmm.end)
    fields = msgspec.structs.asdict(checked(content, _SavedFst))
    for field in "sources", "targets", "inputs", "outputs", "ties", "log_weights", "finals", "log_finals":
        if fields[field] is not None:
            fields[field] = restored(field, fields[field], float if field.startswith("log") else np.int64, (None,))
    finals, stops = fields.pop("finals"), np.full(fields.pop("n_states"), -np.inf)
    if len(finals) != len(fields["log_finals"]) or ((finals < 0) | (finals >= len(stops))).any():
        raise InputError(f"finals: give a state below {len(stops)} for each of log_finals")
    stops[finals], log_start = fields["log_finals"], -np.inf if fields["log_start"] is None else fields["log_start"]
    fields |= {"log_finals": stops, "log_start": log_start}
    return from_arrays(**fields)


def restore_any(kind: Any, content: dict[str, Any], source: str) -> Any:
    """A machine or either kind of HMM."""
    try:
        if kind in ("fst", "arc-hmm"):
            return restore(content)
        if kind not in ("hmm", None):
            raise InputError(f"holds a markova {kind} model; give a machine or an HMM")
        from markova.hmm import storage

        return storage.restore(content)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
