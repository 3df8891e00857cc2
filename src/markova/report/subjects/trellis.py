"""The Viterbi, forward and backward tables of a hidden Markov model."""

from collections.abc import Iterator, Sequence
from decimal import MAX_EMAX, MIN_EMIN, Decimal, localcontext
from itertools import pairwise
from typing import Any

import numpy as np

from markova.data.columns import Symbols
from markova.data.observations import Observations, columns_of
from markova.engine.vector import LANES
from markova.engine.workspace import Workspace
from markova.errors import InputError
from markova.hmm.emissions.categorical import Categorical
from markova.hmm.model import HMM
from markova.report.exact_trellis import Trellis, best_places
from markova.report.explanation import MOST_PRODUCTS, Explanation, check_readable, chosen
from markova.report.rational import fractions_of
from markova.report.subjects.trellis_pages import Page, spelled

MOST_STATES, MOST_ROWS = 12, 64
TABLES = "viterbi", "forward", "filter", "smooth"


def write(
    steps: Explanation,
    model: HMM,
    x: Any = None,
    lengths: Any = None,
    *,
    by: str | None = None,
    show: str | Sequence[str] = TABLES,
    length: int | None = None,
) -> None:
    """`show` chooses among the tables. With `length` in place of `x`, every output up to so long is gone through."""
    model.check_plain("worked steps")
    check_readable(model.n_states, MOST_STATES, "states")
    if (x is None) == (length is None):
        raise InputError("x: give the observations to explain, or else length= for every output up to that length")
    if length is not None:
        from markova.report.subjects import words

        words.write(steps, model, length)
        return
    show = chosen(show, TABLES)
    observed = model.observe(x, lengths, by)
    check_readable(int(observed.offsets[-1]), min(MOST_ROWS, MOST_PRODUCTS // model.n_states**2), "observations")
    model.sequence_log_likelihoods(x, lengths, by=by)  # which names the row of any observation that will not do
    labels, sequences = _labels(observed), []
    with localcontext(prec=40, Emin=MIN_EMIN, Emax=MAX_EMAX):
        *weights, evidence = _weights(model, observed)
        if not isinstance(model.emissions, Categorical):
            steps.say("This model's emissions are not exact fractions, so the numbers are rounded.")
        for first, last in pairwise(observed.offsets.tolist()):
            trellis = Trellis(*weights, evidence[first:last])  # type: ignore[call-arg]
            page = Page(steps, trellis, list(map(str, model.states)), labels[first:last], model.end is not None)
            page.write(show)
            sequences.append(dict(_values(trellis, model, show)))
    steps.keep(states=model.states, sequences=sequences, **sequences[0] if len(sequences) == 1 else {})
    if "viterbi" in show and len(sequences) > 1:
        steps.heading("All sequences")
        paths = (spelled(map(str, own.get("best_paths", ["?"])[0])) for own in sequences)
        steps.say("The best paths are: ", (" " if max(len(str(s)) for s in model.states) == 1 else "; ").join(paths))


def moves_of(model: HMM) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The start, transition and end probabilities, as Fractions."""
    end = np.ones(model.n_states) if model.end is None else model.end
    return fractions_of(model.start), fractions_of(model.transitions), fractions_of(end)


def _weights(model: HMM, observed: Observations) -> tuple[np.ndarray, ...]:
    family, values = model.emissions, model.emissions.encode(observed.data)
    if isinstance(family, Categorical):
        codes = np.nan_to_num(values[:, 0], nan=-1).astype(np.intp)
        return *moves_of(model), fractions_of(np.c_[family.probabilities, np.ones(model.n_states)].T[codes])
    work = Workspace()
    logs = work.tiled("explained", len(values), model.n_states)
    family.log_evidence(values[:, :, None].repeat(LANES, 2).astype(np.float64), logs, work)
    as_decimals = np.vectorize(lambda p: Decimal(p.numerator) / p.denominator, [object])
    return *map(as_decimals, moves_of(model)), np.vectorize(lambda log: Decimal(log).exp(), [object])(logs[:, :, 0])


def _labels(observed: Observations) -> list[str]:
    """Each row as the user gave it, with ? for what is missing."""
    columns = [
        [str(column.names[code]) if code >= 0 else "?" for code in column.codes]
        if isinstance(column, Symbols)
        else [f"{value:.10g}" if value == value else "?" for value in column.tolist()]
        for column in columns_of(observed.data)
    ]
    return [",".join(row) for row in zip(*columns, strict=True)]


def _values(trellis: Trellis, model: HMM, show: Sequence[str]) -> Iterator[tuple[str, Any]]:
    def named(places: Sequence[int]) -> tuple[Any, ...]:
        return tuple(model.states[k] for k in places)

    yield from {"probability": trellis.probability, "forward": trellis.forward}.items()
    if "viterbi" in show:
        yield "viterbi", trellis.viterbi
        yield "pointers", [list(map(named, row)) for row in trellis.pointers]
    if not trellis.probability:
        return
    if "viterbi" in show:
        yield "best_probability", trellis.ranking[0][0]
        yield "best_paths", [named(path) for _, path in trellis.ranking[: trellis.n_best_paths]]
        yield "n_best_paths", trellis.n_best_paths
        yield "ranking", [(named(path), p) for p, path in trellis.ranking]
    if "filter" in show:
        yield "filtered", trellis.filtered
    if "smooth" in show:
        yield from {"backward": trellis.backward, "smoothed": trellis.smoothed}.items()
        yield "likeliest_states", named([best_places(row)[0] for row in trellis.smoothed])
