"""The pictures of an analysis. Their size does not grow with the rows. They need the `plot` extra."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtri

from markova.hmm.emissions.base import Emissions
from markova.hmm.emissions.marginal import CircularMarginal, wrapped
from markova.hmm.model import HMM
from markova.report.clock import Times
from markova.report.plots import MOST_PANELS, STYLE, mark_rows, short, state_colours, state_legend

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_BINS, MOST_CURVES, MOST_BARS, MOST_LAGS = 500, 12, 30, 25
SAMPLE = 300  # rows over which a density that depends on the row is averaged
INK, GREY = "#222222", "#d5d9de"


@contextmanager
def panels(count: int, across: int, height: float, width: float = 10) -> Iterator[tuple[Figure, Any]]:
    """A figure and its axes, `across` to a row of this height."""
    import matplotlib
    from matplotlib.figure import Figure

    down = -(-count // across)
    with matplotlib.rc_context(STYLE):
        figure = Figure((width, 0.5 + height * down), dpi=120, layout="constrained")
        yield figure, [figure.add_subplot(down, across, n + 1) for n in range(count)]


def plot_probabilities(beliefs: np.ndarray, states: Sequence[object], times: Times, lengths: Any) -> Figure:
    """Stacked, and averaged over runs of rows if there are many."""
    edges = np.linspace(0, len(beliefs), min(len(beliefs), MOST_BINS) + 1).astype(np.int64)
    tops = (np.add.reduceat(beliefs, edges[:-1]) / np.diff(edges)[:, None]).cumsum(1)
    with panels(1, 1, 2.0) as (figure, (panel,)):
        for k, colour in reversed(list(enumerate(state_colours(len(states))))):
            panel.stairs(tops[:, k], edges - 0.5, fill=True, color=colour, lw=0, rasterized=len(states) > 6)
        panel.set(ylim=(0, 1), xlim=(-0.5, len(beliefs) - 0.5), ylabel="probability")
        mark_rows([panel], len(beliefs), times, lengths)
        state_legend(figure, states)
    return figure


def plot_densities(
    emissions: Emissions, values: np.ndarray, beliefs: np.ndarray, names: Sequence[str], states: Sequence[object]
) -> Figure:
    """Each column's histogram, under each state's density times its share of the rows, and their sum."""
    shown = names[:MOST_PANELS]
    with panels(len(shown), min(len(shown), 2), 3.0) as (figure, axes):
        for d, (panel, name) in enumerate(zip(axes, shown, strict=True)):
            is_seen = np.isfinite(values[:, d]) & ((values[:, d] >= 0) | (d not in emissions.alphabets))
            is_seen[emissions.missing_rows(values)] = False
            panel.set(xlabel=short(name))
            if is_seen.any():
                _density(panel, emissions, d, values[is_seen], beliefs[is_seen])
        state_legend(figure, states, "all states")
    return figure


def _density(panel: Any, emissions: Emissions, d: int, values: np.ndarray, beliefs: np.ndarray) -> None:
    x, law, shares = values[:, d].astype(np.float64), emissions.marginal(d, values[:1]), beliefs.mean(0)
    colours = state_colours(len(shares))
    if law is None:
        panel.hist(x, 40, density=True, color=GREY)
        return
    if symbols := emissions.alphabets.get(d):
        seen = np.bincount(x.astype(np.int64), minlength=len(symbols)) / len(x)
        codes = np.sort(np.argsort(-seen, kind="stable")[:MOST_BARS])
        grid, curves = np.arange(len(codes)), shares[:, None] * np.asarray(law.weights)[:, codes]
        panel.bar(grid, seen[codes], color=GREY)
        panel.set_xticks(grid, [short(symbols[code], 12) for code in codes], rotation=60 * (len(codes) > 8))
    else:
        x = wrapped(x) if isinstance(law, CircularMarginal) else x
        if law.zeros is not None and not law.is_discrete:
            title = f"exact zeros: {np.mean(x == 0):.1%} seen, {shares @ law.zeros:.1%} fitted"
            panel.set_title(title, loc="right", size=9)
        edges, grid = _bins(x, law.is_discrete)
        counts = np.histogram(x if law.is_discrete or law.zeros is None else x[x != 0], edges)[0]
        panel.stairs(counts / np.diff(edges) / len(x), edges, fill=True, color=GREY)
        picked = slice(0, None, -(-len(x) // SAMPLE))
        weights = beliefs[picked] + 1e-12
        curves = _curves(emissions, d, values[picked], weights / weights.sum(0) * shares, grid)
        top = max((counts / np.diff(edges)).max() / len(x), np.quantile(curves.sum(0), 0.97))
        panel.set_ylim(0, 1.15 * top or 1)
    marks = {"marker": "o", "ms": 3.5, "ls": "" if symbols else "-"} if law.is_discrete and len(grid) <= 60 else {}
    for curve, colour in zip(curves if len(curves) > 1 else (), colours, strict=False):
        panel.plot(grid, curve, c=colour, lw=1.8, **marks)
    panel.plot(grid, curves.sum(0), c=INK, lw=1, **({"marker": "_", "ms": 14, "ls": ""} if symbols else {"ls": "--"}))
    panel.set_ylabel("share of rows" if law.is_discrete else "density")


def _bins(x: np.ndarray, is_whole: bool) -> tuple[np.ndarray, np.ndarray]:
    """The histogram's edges and the curves' points. Far outliers would squeeze the rest into one bin."""
    low, high = np.quantile(x, [0.005, 0.995])
    low, high = max(x.min(), low - (high - low) / 4), min(x.max(), high + (high - low) / 4)
    count = int(np.clip(2 * np.sqrt(len(x)), 10, 60))
    if is_whole:
        width = np.ceil((high - low + 1) / (2 * count))
        return np.arange(np.floor(low) - 0.5, high + width, width), np.unique(np.linspace(low, high, 150).round())
    if high - low <= 1e-12 * abs(high):
        low, high = low - max(abs(low) * 1e-6, 1), high + max(abs(low) * 1e-6, 1)
    return np.linspace(low, high, count + 1), np.linspace(low, high, 301)[1::2]


def _curves(emissions: Emissions, d: int, values: np.ndarray, weights: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """(K, points) Σ over the rows of weight · density; or, for many states, only their sum."""
    law, n_states = emissions.marginal(d, np.tile(values, (len(grid), 1))), weights.shape[1]
    beliefs, x = np.tile(weights, (len(grid), 1)), grid.repeat(len(values))
    masks = np.eye(n_states) if n_states <= MOST_CURVES else np.ones((1, n_states))
    return np.array([law.density(beliefs * mask, x).reshape(len(grid), -1).sum(1) for mask in masks if law])


def plot_residuals(residuals: np.ndarray, names: Sequence[str], times: Times, offsets: np.ndarray) -> Figure:
    """For each column: the residuals in turn, their quantiles against the normal's, and their autocorrelation."""
    shown = [d for d in range(len(names)) if np.isfinite(residuals[:, d]).any()][:MOST_PANELS]
    with panels(3 * len(shown), 3, 2.4) as (figure, axes):
        for n, d in enumerate(shown):
            (course, quantiles, memory), z = axes[3 * n : 3 * n + 3], residuals[:, d]
            rows = np.union1d(np.arange(0, len(z), -(-len(z) // 4000)), np.argsort(-np.abs(z))[:20])
            course.scatter(rows, z[rows], np.clip(1500 / len(rows), 2, 12), "#52606d", lw=0, rasterized=len(z) > 300)
            course.hlines([-1.96, 0, 1.96], 0, len(z) - 1, INK, ["--", "-", "--"], lw=0.7)
            course.set(ylabel=short(names[d]), title="in order" * (not n))
            mark_rows([course], len(z), times, None, 3)
            ordered = np.sort(z[np.isfinite(z)])
            expected = ndtri((np.arange(len(ordered)) + 0.5) / len(ordered))
            ranks = np.unique(expected.searchsorted(np.linspace(expected[0], expected[-1], 120)))
            quantiles.axline((0, 0), slope=1, c=INK, lw=0.7)
            quantiles.plot(expected[ranks], ordered[ranks], "o", ms=3, c="#52606d")
            quantiles.set(xlabel="normal quantile", title="against the normal" * (not n))
            found = _autocorrelations(z, offsets)
            memory.axhspan(*np.array([-1.96, 1.96]) / np.sqrt(len(ordered)), color=GREY, lw=0)
            memory.vlines(np.arange(len(found)) + 1, 0, found, "#52606d", lw=2.5)
            memory.axhline(0, c=INK, lw=0.7)
            memory.set(xlabel="lag", title="autocorrelation" * (not n))
    return figure


def _autocorrelations(z: np.ndarray, offsets: np.ndarray) -> list[float]:
    """Of pairs within a sequence."""
    z, sequence = np.nan_to_num(z - np.nanmean(z)), np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    lags, total = range(1, min(MOST_LAGS, np.diff(offsets).max() - 1) + 1), np.square(z).sum() + 1e-300
    return [(z[lag:] * z[:-lag]).sum(where=sequence[lag:] == sequence[:-lag]) / total for lag in lags]


def plot_transitions(model: HMM) -> Figure:
    """The states on a circle, with an arrow for each move; or, for many states, the matrix in shades."""
    matrix, count = model.chain.dense, model.n_states
    with panels(1, 1, 1.6 if count < 3 else 3.6 if count < 5 else 5.5, 6 if count < 5 else 7.5) as (figure, (panel,)):
        if count > 8:
            figure.colorbar(panel.imshow(matrix, "Blues", vmin=0), label="probability")
            panel.set(xlabel="to state number", ylabel="from state number")
            return figure
        radius = 0.3 if count < 5 else 0.2
        places = np.exp(1j * (np.pi * (1 if count < 3 else 0.5 + 1 / count) - 2 * np.pi * np.arange(count) / count))
        for i, (place, colour) in enumerate(zip(places, state_colours(count), strict=True)):
            ring = place + radius * np.exp(2j * np.pi * np.linspace(0, 1, 50))
            panel.fill(ring.real, ring.imag, fc=(*colour[:3], 0.25), ec=colour, lw=2)
            name = short(model.states[i], 16)
            panel.text(
                place.real, place.imag, name, ha="center", va="center", size=np.clip(75 / (len(name) + 1), 7, 13)
            )
            leaving = np.delete(matrix[i], i).sum()
            for j in np.flatnonzero(matrix[i] > max(leaving * (0.002 if count < 5 else 0.03), 1e-8)):
                _arrow(panel, place, places[j], radius, matrix[i, j], colour)
        panel.set_aspect("equal")
        panel.margins(0.08)
        panel.set_axis_off()
    return figure


def _arrow(panel: Any, source: complex, target: complex, radius: float, chance: float, colour: Any) -> None:
    t = np.linspace(0, 1, 200)
    if source == target:
        curve = source * (1 + radius * (1.35 - 0.65 * np.exp(2j * np.pi * t)))
    else:
        curve = source + (target - source) * (t + 0.4j * t * (1 - t))
    curve = curve[(abs(curve - source) > 1.05 * radius) & (abs(curve - target) > 1.1 * radius)]
    curve = curve[np.linspace(0, len(curve) - 1, 31).astype(int)]
    width, (tail, tip) = 0.7 + 2 * np.sqrt(chance), ((z.real, z.imag) for z in curve[[-3, -1]])
    panel.plot(curve.real[:-1], curve.imag[:-1], c=colour, lw=width)
    style = {"arrowstyle": "-|>", "color": colour, "lw": 1, "shrinkA": 0, "shrinkB": 0, "mutation_scale": 15}
    panel.annotate("", tip, tail, arrowprops=style)
    label, box = curve[15 if source == target else 11], {"fc": "white", "ec": "none", "pad": 1.2}
    panel.text(
        label.real,
        label.imag,
        f"{chance:.3f}" if chance > 0.002 else f"{chance:.2g}",
        ha="center",
        va="center",
        size=9,
        bbox=box,
    )


def plot_effects(model: HMM, centred: np.ndarray) -> Figure:
    """For each covariate and each state, the chance of each move out of it, with other covariates at their centres."""
    names, count = model.effects.covariates if model.effects else (), model.n_states
    centres = model.effects.centres if model.effects else np.empty(0)
    with panels(min(len(names), MOST_PANELS) * count, min(count, 4), 2.3) as (figure, axes):
        for n, panel in enumerate(axes):
            c, i = divmod(n, count)
            grid = np.tile(centres, (60, 1))
            grid[:, c] += np.linspace(centred[:, c].min(), centred[:, c].max(), len(grid))
            chances = model.transitions_at(dict(zip(names, grid.T, strict=True)))[:, i]
            for j, colour in enumerate(state_colours(count)):
                panel.plot(grid[:, c], chances[:, j], c=colour, lw=1.8, ls="--" if i == j else "-")
            panel.set(xlabel=short(names[c]), ylim=(-0.02, 1.02), title=f"from state {short(model.states[i])}")
        state_legend(figure, model.states, prefix="to state")
    return figure
