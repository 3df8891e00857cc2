"""Pictures of a series and its states. They need the `plot` extra."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from markova.data.columns import Column, Symbols
from markova.data.files import PathLike, atomic_path
from markova.data.text import printable
from markova.report.clock import Times, time_at

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_POINTS, MOST_PANELS, MOST_SYMBOLS = 20_000, 6, 8
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#999999", "#000000")  # Okabe and Ito
STYLE: Any = {
    "text.parse_math": False,  # names stay text
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
}


def plot_states(
    columns: Mapping[str, Column],
    indices: np.ndarray,
    states: Sequence[object],
    times: Times = None,
    lengths: np.ndarray | None = None,
) -> Figure:
    """A panel for each column, with row t coloured as `states[indices[t]]`. Symbols are drawn as moving shares."""
    import matplotlib
    from matplotlib.colors import ListedColormap
    from matplotlib.figure import Figure

    colours = state_colours(len(states))
    shown, n_rows = list(columns.items())[:MOST_PANELS], len(indices)
    rows = np.arange(0, n_rows, -(-n_rows // MOST_POINTS))
    with matplotlib.rc_context(STYLE):
        figure = Figure((10, 1.2 + 2 * len(shown)), dpi=120, layout="constrained")
        panels = figure.subplots(len(shown), sharex=True, squeeze=False)[:, 0]
        for panel, (name, column) in zip(panels, shown, strict=True):
            panel.set_ylabel(short(name))
            if isinstance(column, Symbols):
                edges = np.linspace(0, n_rows, min(-(-n_rows // 20), 120) + 1).astype(np.int64)
                counts = np.bincount(column.codes[rows].astype(np.int64) + 1, minlength=len(column.names) + 1)[1:]
                for n, code in enumerate(np.sort(np.argsort(counts)[-MOST_SYMBOLS:]).tolist()):
                    shares = np.add.reduceat(column.codes == code, edges[:-1], dtype=float) / np.diff(edges)
                    panel.stairs(
                        shares, edges - 0.5, baseline=None, ec=f"C{n + 2}", label=f" {short(column.names[code])}"
                    )
                panel.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, title="share")
            else:
                panel.plot(rows, column[rows], c="0.7", lw=0.5, zorder=1, rasterized=len(rows) > 2000)
                size = np.clip(2500 / len(rows), 1.5, 18)
                panel.scatter(rows, column[rows], size, colours[indices[rows]], lw=0, rasterized=len(rows) > 2000)
            band = {"extent": (-0.5, n_rows - 0.5, *panel.get_ylim()), "vmin": -0.5, "vmax": len(states) - 0.5}
            panel.imshow(indices[None, rows], ListedColormap(colours), aspect="auto", alpha=0.16, **band)
            panel.images[0].set_interpolation("nearest")
        mark_rows(list(panels), n_rows, times, lengths)
        state_legend(figure, states)
    return figure


def short(name: object, most: int = 28) -> str:
    text = printable(name)
    return text if len(text) <= most else f"{text[: most - 1]}…"


def state_colours(count: int) -> np.ndarray:
    import matplotlib

    if count <= len(COLOURS):
        return matplotlib.colors.to_rgba_array(COLOURS[:count])
    return matplotlib.colormaps["turbo"](np.linspace(0, 1, count))


def state_legend(figure: Figure, states: Sequence[object], total: str = "", prefix: str = "state") -> None:
    """`total` names a dashed line."""
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    pairs = list(zip(states, state_colours(len(states)), strict=True))[:24]
    handles: list[Any] = [Patch(color=colour, label=f"{prefix} {short(state)}") for state, colour in pairs]
    handles += [Line2D([], [], c="#222222", lw=1, ls="--", label=total)] if total else []
    across = min(len(handles), 8, 100 // (6 + max(len(handle.get_label()) for handle in handles)))
    figure.legend(handles=handles, loc="outside upper center", ncols=across, frameon=False)


def mark_rows(panels: list[Any], n_rows: int, times: Times, lengths: Any, most_ticks: int = 7) -> None:
    """Label the last panel's rows, and part up to 50 sequences by lines."""
    from matplotlib.ticker import MaxNLocator

    for panel in panels:
        for boundary in np.cumsum(lengths)[:-1] if lengths is not None and len(lengths) <= 50 else ():
            panel.axvline(boundary - 0.5, c="black", lw=0.8)
    ticks = [int(row) for row in MaxNLocator(most_ticks, integer=True).tick_values(0, n_rows - 1) if 0 <= row < n_rows]
    panels[-1].set_xticks(ticks, [short(time_at(times, row)) for row in ticks])


def save(figure: Figure, path: PathLike) -> None:
    with atomic_path(path) as draft:
        figure.savefig(draft, format=Path(path).suffix.lower()[1:])
