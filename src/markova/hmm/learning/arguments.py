"""Checking the arguments of `fit` that name states, rows and parameters."""

from collections.abc import Hashable, Iterable, Mapping
from itertools import islice
from numbers import Integral, Real
from typing import Any

import numpy as np

from markova.chain.probabilities import checked_chain
from markova.data import checks
from markova.data.checks import Names, brief, listing
from markova.data.columns import Column, Symbols
from markova.data.observations import Observations, as_data, columns_of, width_of
from markova.data.symbols import alphabet, code_book, recoded
from markova.engine.transitions import Transitions
from markova.errors import InputError, RowError
from markova.hmm.emissions.base import Domain, Emissions
from markova.hmm.learning.em import Estimate
from markova.hmm.learning.starts import Given, uniform
from markova.hmm.model import HMM
from markova.hmm.rules import Prior

MOST_STATES = 5000  # for a fit from scratch, whose transitions are dense
MAX_STARTS = 100_000


def non_negative(argument: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < np.inf:
        raise InputError(f"{argument}: got {brief(value)}; give a number from 0 up")
    return float(value)


def validate_start_count(starts: Any) -> int | None:
    if starts is not None and checks.whole_number("starts", starts, 1) > MAX_STARTS:
        raise InputError(f"starts: expected at most {MAX_STARTS:,}, got {starts:,}")
    return None if starts is None else int(starts)


def state_choices(states: Any, labels: Column | None, init: HMM | None, n_rows: int) -> list[Names]:
    """The states' names, for each number of states to try."""
    is_count = isinstance(states, Integral) or not isinstance(states, Iterable)
    if init is not None:
        if states is not None and (states != init.n_states if is_count else tuple(states) != init.states):
            raise InputError(f"states: got {brief(states)}, but init has {listing(init.states)}; leave states out")
        return [init.states]
    if states is None and labels is None:
        raise InputError("states: give the number of states, or several such as range(1, 6) to choose from by BIC")
    if isinstance(states, str):
        raise InputError(f"states: got {brief(states)}; give a number, a range or a list of names")
    seen = () if labels is None else alphabet(labels, "labels")
    given = [len(seen)] if states is None else [states] if is_count else list(islice(states, MOST_STATES + 1))
    are_counts = is_count or isinstance(states, range) or (not seen and all(isinstance(s, Real) for s in given))
    counts = [checks.whole_number("states", count, 1) for count in given] if are_counts else [len(given)]
    if not given or max(counts) > min(n_rows, MOST_STATES):
        limit = f"the {n_rows} rows of x" if n_rows < MOST_STATES else MOST_STATES
        raise InputError(f"states: got {brief(len(seen) if states is None else states)}; give from 1 to {limit}")
    if not are_counts:
        return [checks.distinct_names("states", given)]
    return [seen if states is None else _padded(seen, count) for count in dict.fromkeys(counts)]


def _padded(seen: Names, count: int) -> Names:
    if set(seen) <= set(range(-1, count)):
        return tuple(range(count))
    if len(seen) > count and -1 in seen:
        return _padded(tuple(name for name in seen if name != -1), count)
    if len(seen) > count:
        raise InputError(f"states: got {count}, but the labels name {len(seen)}: {listing(seen)}")
    spare = (name for n in range(1, 2 * count + 1) if (name := f"hidden {n}") not in seen)
    return (*seen, *(next(spare) for _ in range(count - len(seen))))


def label_column(labels: Any, observed: Observations) -> Column:
    """`labels` is a column's name, or a value for each row."""
    series = observed.series
    if series is not None and isinstance(labels, str):
        return series.take(labels)
    data = as_data("labels", labels)
    column = columns_of(data)[0]
    if width_of(data) != 1 or len(column) != observed.offsets[-1]:
        raise InputError(f"labels: got {len(column)} rows; give a state or None for each of {observed.offsets[-1]}")
    return column if series is None or series.rows is None else column[series.rows]


def known_states(labels: Column, states: Names) -> np.ndarray:
    """Each row's state, or -1. A label of -1 means unknown, unless a state has that name."""
    book: dict[Hashable, int] = {-1: -1} | code_book(states)
    try:
        return recoded(labels, book, states, "states")
    except RowError as error:
        raise RowError(error.row, f"the label {error.problem}") from None


def sequence_weights(weights: Any, observed: Observations) -> np.ndarray:
    """`weights` is a column's name, or a number for each sequence."""
    offsets = observed.offsets
    if observed.series is not None and isinstance(weights, str):
        column = observed.series.take(weights)
        if isinstance(column, Symbols):
            raise InputError(f"weights: column {weights!r} holds text; give numbers")
        weights = column[offsets[:-1]]
        if (differs := column != np.repeat(weights, np.diff(offsets))).any():
            raise RowError(int(differs.argmax()), "the weight is missing or changes; give one weight to a sequence")
    array = checks.finite_array("weights", weights, [1], "one for each sequence")
    if len(array) != len(offsets) - 1:
        raise InputError(f"weights: got {len(array)}; give one for each of the {len(offsets) - 1} sequences")
    checks.refuse("weights", array, (array < 0) | (array > 1e50), "weights from 0 to 1e50")
    if not array.any():
        raise InputError("weights: all are zero; give at least one sequence some weight")
    return array.copy()


def given_parameters(init: Any, blank: Emissions, states: Names, with_end: bool) -> Given:
    """`init` is a model, a mapping with some parameters, or None."""
    if isinstance(init, HMM):
        return Given(Estimate(init.chain, init.emissions), frozenset(["start", "transitions", *init.emissions.domains]))
    if init is not None and not isinstance(init, Mapping):
        raise InputError(f"init: got {brief(init)}; give a markova.HMM, or a mapping with some parameters")
    chain, emissions = estimate = uniform(blank, len(states), with_end)
    if not (init := {name: value for name, value in (init or {}).items() if value is not None}):
        return Given(estimate)
    names = ["start", "transitions", "end", *emissions.domains]
    if unknown := init.keys() - set(names):
        raise InputError(f"init: {listing(sorted(unknown))} is not among {listing(names)}")
    if ("end" in init) != ("transitions" in init and (with_end or "end" in init)):
        raise InputError(
            "init: with end probabilities, give both `transitions` and `end`, whose rows sum to 1 together"
        )
    parts = init.get("start", chain.start), init.get("transitions", chain.matrix), init.get("end", chain.end)
    chosen = {name: checks.in_order(name, init[name], states) for name in emissions.domains if name in init}
    return Given(
        Estimate(Transitions(*checked_chain(*parts, states)), emissions.with_parameters(**chosen)), frozenset(init)
    )


def parse_fixed(fixed: Any) -> dict[str, Any]:
    """Return the `fixed` argument as a mask, or True, by parameter name."""
    if isinstance(fixed, Mapping):
        return dict(fixed)
    if isinstance(fixed, Iterable) and not isinstance(fixed, str):
        return dict.fromkeys(fixed, True)
    return {fixed: True} if fixed else {}


def check_parameter_names(emissions: Emissions) -> None:
    """Raise if a user's family has a parameter that `init`, `fixed` or `priors` would take for the chain's."""
    if clashes := emissions.domains.keys() & {"start", "transitions", "end", "effects"}:
        raise InputError(
            f"family: expected parameter names other than the chain's, got {listing(sorted(clashes))}; "
            "rename it to use init, fixed, priors or standard errors"
        )


def fixed_masks(fixed: Any, estimate: Estimate, init: Any) -> dict[str, np.ndarray]:
    """`fixed` names whole parameters, or maps their names to masks. A mask of K entries fixes whole states."""
    wanted = parse_fixed(fixed)
    if not wanted:
        return {}
    if init is None:
        raise InputError("fixed: needs init, which holds the values to keep")
    chain = estimate.chain
    emitting = {name: array.shape for name, array in estimate.emissions.parameters.items()}
    shapes = {"start": chain.start.shape, "transitions": chain.matrix.shape, **emitting}
    if chain.end is not None:
        shapes["end"] = chain.end.shape
    for group in wanted.keys() - shapes.keys():  # "means" stands for "0.means" and "2.means" too
        if members := [name for name in emitting if group in ("emissions", name.rpartition(".")[2])]:
            wanted = dict.fromkeys(members, wanted.pop(group)) | wanted
    if unknown := wanted.keys() - shapes.keys():
        raise InputError(f"fixed: {listing(unknown)} is not among {listing([*shapes, 'emissions'])}")
    if isinstance(init, Mapping) and (absent := wanted.keys() - init.keys()):
        raise InputError(f"fixed: init gives no value for {listing(sorted(absent))}")
    masks = {name: _mask(name, mask, shapes[name]) for name, mask in wanted.items()}
    if not chain.is_array:
        if "end" in masks or ("transitions" in masks and wanted["transitions"] is not True):
            raise InputError("fixed: sparse transitions can only be fixed whole; give them as an array to fix a part")
    elif chain.end is not None and masks.keys() & {"transitions", "end"}:
        moves, ends = (masks.pop(name, np.zeros(shapes[name], bool)) for name in ("transitions", "end"))
        masks["transitions"] = np.c_[moves, ends]
    return masks


def checked_priors(priors: Any, estimate: Estimate) -> dict[str, Prior]:
    """Each part becomes a number or an array of its parameter's shape. One of K entries goes by state."""
    if not priors:
        return {}
    chain, emissions = estimate
    shapes = {"start": chain.start.shape, **{name: array.shape for name, array in emissions.parameters.items()}}
    if chain.is_array:
        shapes["transitions"] = chain.table.shape
    result = {}
    for name, prior in dict(priors).items():
        if name not in shapes or not isinstance(prior, tuple) or len(prior) != 2:
            raise InputError(f"priors: got {name!r}: {brief(prior)}; give a markova.Prior for {listing(shapes)}")
        total, weight = (_spread(f"priors, {name}", part, shapes[name]) for part in prior)
        if emissions.domains.get(name) in (Domain.POSITIVE, Domain.COVARIANCES):
            amounts = (
                np.einsum("...dd->...d", total) if np.ndim(total) > 2 and total.shape[-1] == total.shape[-2] else total
            )
            checks.refuse(f"priors, {name}", np.asarray(amounts), np.asarray(amounts < 0), "a total from 0 up")
        result[name] = Prior(total, weight)
    return result


def _spread(argument: str, given: Any, shape: tuple[int, ...]) -> Any:
    if isinstance(given, float | int) and abs(given) < np.inf:
        return float(given)
    array = checks.finite_array(argument, given, range(len(shape) + 1), f"a number, or shape {shape}")
    if any(have not in (1, want) for have, want in zip(array.shape, shape, strict=False)):
        raise InputError(f"{argument}: got shape {array.shape}; give a number, or shape {shape[:1]} or {shape}")
    return array if array.shape == shape else checks.by_state(array, len(shape)) + np.zeros(shape)


def _mask(name: str, given: Any, shape: tuple[int, ...]) -> np.ndarray:
    mask = np.asarray(given)
    if mask.dtype != bool or mask.shape not in ((), shape[:1], shape):
        raise InputError(f"fixed, {name}: got {brief(given)}; give True, or booleans of shape {shape[:1]} or {shape}")
    return np.broadcast_to(checks.by_state(mask, len(shape)), shape)
