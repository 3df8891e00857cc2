"""Markov chains in the saved-model format, which docs/chains.md describes."""

from math import isfinite
from typing import Any

import msgspec
import numpy as np

from markova.chain.implicit_floor import ImplicitFloor
from markova.chain.model import MarkovChain
from markova.chain.probabilities import arcs_matrix
from markova.data.checks import brief, distinct_names
from markova.data.files import PathLike
from markova.data.saved import Array, checked, restored, stored, write_model
from markova.errors import InputError

Name = str | int | float | bool


class _Arcs(msgspec.Struct, forbid_unknown_fields=True):
    sources: Array
    targets: Array
    probabilities: Array


class _SavedFloor(msgspec.Struct, forbid_unknown_fields=True):
    symbols: list[Name]
    fallback_probabilities: Array
    class_labels: Array
    total_counts: Array


class _Saved(msgspec.Struct, forbid_unknown_fields=True):
    transitions: list[Any] | dict[str, Any] | None = None
    sparse_transitions: _Arcs | None = None
    start: list[float | str] | dict[str, float | str] | None = None
    states: list[Name | tuple[Name, ...]] | None = None
    order: int = 1
    implicit_floor: _SavedFloor | None = None
    is_absorption_removed: bool = False


def save(chain: MarkovChain, path: PathLike) -> None:
    for state in (*chain.states, *(chain.implicit_floor.symbols if chain.implicit_floor else ())):
        for name in state if isinstance(state, tuple) else [state]:
            if not isinstance(name, Name) or (isinstance(name, float) and not isfinite(name)):
                raise InputError(f"states: {brief(state)} cannot be saved; give names that are text or finite numbers")
    write_model(path, "chain", content_of(chain, stored))


def content_of(chain: MarkovChain, pack: Any = np.asarray) -> dict[str, Any]:
    """The chain as mappings, lists and arrays."""
    content: dict[str, Any] = {"states": chain.states, "order": chain.order}
    if chain.start is not None:
        content["start"] = chain.start
    if chain.is_absorption_removed:
        content["is_absorption_removed"] = True
    if floor := chain.implicit_floor:
        arrays = {name: pack(getattr(floor, name)) for name in _SavedFloor.__struct_fields__[1:]}
        content["implicit_floor"] = {"symbols": floor.symbols, **arrays}
    if isinstance(chain.transitions, np.ndarray):
        return content | {"transitions": chain.transitions}
    arcs = chain.transitions.tocoo()
    fields = {"sources": pack(arcs.row), "targets": pack(arcs.col), "probabilities": pack(arcs.data)}
    return content | {"sparse_transitions": fields}


def restore(content: dict[str, Any]) -> MarkovChain:
    saved = checked(content, _Saved)
    if (saved.transitions is None) == (saved.sparse_transitions is None):
        raise InputError("give either `transitions` or `sparse_transitions`")
    transitions = saved.transitions
    if arcs := saved.sparse_transitions:
        if saved.states is None:
            raise InputError("states: give them with `sparse_transitions`")
        sources, targets = (restored(name, getattr(arcs, name), np.int64, (None,)) for name in ("sources", "targets"))
        chances = restored("probabilities", arcs.probabilities, np.float64, (None,))
        transitions = arcs_matrix("sparse_transitions", sources, targets, chances, len(saved.states))
    chain = MarkovChain(transitions, saved.states, start=saved.start, order=saved.order)
    floor = _restore_floor(saved.implicit_floor, chain) if saved.implicit_floor else None
    return chain.with_regularization(floor, saved.is_absorption_removed)


def _restore_floor(saved: _SavedFloor, chain: MarkovChain) -> ImplicitFloor:
    symbols = distinct_names("implicit_floor.symbols", saved.symbols, chain.n_states if chain.order == 1 else None)

    def restore_array(name: str, dtype: Any, size: int, min_value: int, max_value: float) -> np.ndarray:
        array = restored(f"implicit_floor.{name}", getattr(saved, name), dtype, (size,))
        if not ((array >= min_value) & (array <= max_value)).all():
            raise InputError(f"implicit_floor.{name}: expected values from {min_value} to {max_value}")
        return array

    return ImplicitFloor(
        symbols,
        restore_array("fallback_probabilities", np.float64, len(symbols), 0, 1),
        restore_array("class_labels", np.int64, len(symbols), -1, len(symbols) - 1),
        restore_array("total_counts", np.float64, chain.n_states, 0, np.inf),
    )
