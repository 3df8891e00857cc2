"""Hidden Markov models in the saved-model format, which docs/models.md describes."""

from typing import Any, Literal

import msgspec
import numpy as np

from markova.chain.probabilities import arcs_matrix
from markova.data.checks import brief, get_signature, listing
from markova.data.files import PathLike
from markova.data.saved import checked, write_model
from markova.errors import InputError
from markova.hmm.covariates import Effects
from markova.hmm.emissions.base import Emissions
from markova.hmm.emissions.custom import Family
from markova.hmm.emissions.families import family_named
from markova.hmm.fit_conditions import FitConditions
from markova.hmm.model import HMM

MOST_NESTING = 8
Name = str | int | float | bool
Row = list[float] | dict[str, float]


class _Arcs(msgspec.Struct, forbid_unknown_fields=True):
    sources: list[int]
    targets: list[int]
    probabilities: list[float]


class _Effects(msgspec.Struct, forbid_unknown_fields=True):
    slopes: list[Any]
    covariates: list[str] | None = None
    centres: list[float] | None = None


class _FitConditions(msgspec.Struct, forbid_unknown_fields=True):
    fixed: dict[str, bool | list[Any]]
    inputs: tuple[Literal["labels", "weights"], ...]


class _Saved(msgspec.Struct, forbid_unknown_fields=True):
    start: Row | Literal["stationary"]
    emissions: dict[str, Any]  # the family's name, and the arguments of its constructor
    transitions: list[Row] | dict[str, Row] | None = None
    sparse_transitions: _Arcs | None = None
    end: Row | None = None
    states: list[Name] | None = None
    columns: list[str] | None = None
    by: str | None = None
    effects: _Effects | None = None
    fit_conditions: _FitConditions | None = None


def save(model: HMM, path: PathLike) -> None:
    write_model(path, "hmm", content_of(model))


def content_of(model: HMM) -> dict[str, Any]:
    """The model as mappings, lists and arrays."""
    fields = "states", "columns", "by", "start", "transitions", "end", "effects", "emissions"
    content = {name: _plain(name, value) for name in fields if (value := getattr(model, name)) is not None}
    if model.fit_conditions:
        content["fit_conditions"] = model.fit_conditions._asdict()
    if model.is_stationary:
        content["start"] = "stationary"
    if not isinstance(content["transitions"], np.ndarray):
        arcs = content.pop("transitions").tocoo()
        content["sparse_transitions"] = {"sources": arcs.row, "targets": arcs.col, "probabilities": arcs.data}
    return content


def _plain(name: str, value: Any) -> Any:
    if isinstance(value, Emissions):
        return {"family": value.family, **{key: _plain(key, item) for key, item in value.arguments().items()}}
    if isinstance(value, Effects):
        return dict(vars(value))
    if isinstance(value, list):
        return [_plain(name, item) for item in value]
    if isinstance(value, tuple):
        for item in value:
            if not isinstance(item, Name) or (isinstance(item, float) and not np.isfinite(item)):
                raise InputError(f"{name}: {brief(item)} cannot be saved; give names that are text or finite numbers")
    return value


def restore(content: dict[str, Any]) -> HMM:
    saved = checked(content, _Saved)
    emissions = _emissions(saved.emissions)
    if (saved.transitions is None) == (saved.sparse_transitions is None):
        raise InputError("give either `transitions` or `sparse_transitions`")
    transitions = saved.transitions
    if arcs := saved.sparse_transitions:
        transitions = arcs_matrix(
            "sparse_transitions", arcs.sources, arcs.targets, arcs.probabilities, emissions.n_states
        )
    effects = Effects(**msgspec.structs.asdict(saved.effects)) if saved.effects else None
    options: dict[str, Any] = {"end": saved.end, "columns": saved.columns, "by": saved.by, "effects": effects}
    if saved.fit_conditions:
        options["fit_conditions"] = FitConditions(saved.fit_conditions.fixed, saved.fit_conditions.inputs)
    return HMM(saved.start, transitions, emissions, saved.states, **options)


def _emissions(fields: Any, depth: int = 0) -> Emissions:
    if not isinstance(fields, dict) or depth > MOST_NESTING:
        raise InputError(f"emissions: give a table with a `family`, and at most {MOST_NESTING} families deep")
    family = family_named(fields.pop("family", None))
    if not issubclass(family, Family):  # whose parameters may have any names
        if "components" in fields:
            fields["components"] = _emissions(fields["components"], depth + 1)
        if isinstance(fields.get("base"), dict):
            fields["base"] = _emissions(fields["base"], depth + 1)
        if isinstance(fields.get("parts"), list):
            fields["parts"] = [_emissions(part, depth + 1) for part in fields["parts"]]
    signature = get_signature(family)
    try:
        signature.bind(**fields)
    except TypeError as error:
        raise InputError(f"emissions: {error}; {family.family} takes {listing(signature.parameters)}") from None
    if issubclass(family, Family):  # whose constructor may count on arrays
        fields |= {name: np.array(value) for name, value in fields.items() if name not in family.settings}
    return family(**fields)
