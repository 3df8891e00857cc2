"""Pieces of HTML. Each escapes every string that it is given, so users' names stay text."""

import html
import io
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from markova.data.text import Columns, printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SERIES = "Each row has the colour of its state on the likeliest path. Of a long series, evenly spaced rows are shown."
PROBABILITIES = "The chance of each state, given the whole sequence. Mixed colours mean doubt, or quick switches."
DENSITIES = "The grey bars are the data. Each state's curve is scaled by its share of the rows."
TRANSITIONS = "The chance of each move from one row to the next. A state's rarest moves have no arrow."
EFFECTS = "The diagram holds at the covariates' centres. Below, each covariate goes through its range in turn."
RESIDUALS = (
    "Each value's place in the distribution that the rows before it foretold. If the model is right, these are "
    "independent and standard normal: one in twenty lies outside the dashed lines, the quantiles follow the diagonal, "
    "and the autocorrelations stay near the grey band."
)
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_STYLE = """
body { margin: 0; background: #f4f5f7; color: #1f2933; font: 15px/1.5 system-ui, sans-serif }
main { max-width: 1000px; margin: auto; padding: 24px 16px 48px }
h1 { margin: 8px 0 16px; font-size: 26px; overflow-wrap: anywhere }
h2 { margin: 0 0 4px; font-size: 18px }
p { margin: 4px 0 12px; color: #52606d }
section, dl div { background: white; border: 1px solid #e1e4e8; border-radius: 8px }
section { margin-top: 16px; padding: 16px 20px; break-inside: avoid }
dl { display: flex; flex-wrap: wrap; gap: 8px; margin: 0 0 12px }
dl div { flex: auto; padding: 8px 14px }
dt { color: #52606d; font-size: 13px }
dd { margin: 0; font-size: 19px; font-weight: 600 }
svg { display: block; max-width: 100%; height: auto; margin: auto }
table { border-collapse: collapse; margin: 8px 0; min-width: 50%; font-variant-numeric: tabular-nums }
th, td { padding: 4px 10px; border-bottom: 1px solid #e9ebee; text-align: right }
th { border-color: #9aa5b1; font-size: 13px }
th:first-child, td:first-child { padding-left: 0; text-align: left }
.remark { padding: 6px 12px; border-left: 3px solid #e69f00; background: #fff8e8; color: inherit }
"""


def escaped(text: object) -> str:
    return html.escape(printable(text))


def paragraph(text: str) -> str:
    return f"<p>{escaped(text)}</p>"


def remark(text: str) -> str:
    return f'<p class="remark">{escaped(text)}</p>'


def table(columns: Columns) -> str:
    head = "".join(f"<th>{escaped(heading)}</th>" for heading, _ in columns)
    rows = zip(*(cells for _, cells in columns), strict=True)
    body = "\n".join("<tr>" + "".join(f"<td>{escaped(cell)}</td>" for cell in row) + "</tr>" for row in rows)
    return f'<div style="overflow-x: auto"><table><thead><tr>{head}</tr></thead><tbody>\n{body}\n</tbody></table></div>'


def picture(figure: Figure) -> str:
    """As SVG whose labels are text, in the reader's own fonts."""
    import matplotlib

    from markova.report.plots import STYLE

    drawn, settings = (
        io.StringIO(),
        STYLE | {"svg.fonttype": "none", "svg.hashsalt": "markova", "svg.image_inline": True},
    )
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(drawn, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return "<svg" + drawn.getvalue().partition("<svg")[2]


def document(title: str, facts: Mapping[str, str], notes: Sequence[str], sections: Mapping[str, Sequence[str]]) -> str:
    """`sections` holds pieces from this module under their headings."""
    figures = "".join(f"<div><dt>{escaped(name)}</dt><dd>{escaped(value)}</dd></div>" for name, value in facts.items())
    lines = [
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        f"<title>{escaped(title)}</title>\n<style>{_STYLE}</style>\n</head>\n<body>\n<main>",
        f"<h1>{escaped(title)}</h1>\n<dl>{figures}</dl>",
        *([paragraph(" ".join(notes))] if notes else []),
        *(f"<section><h2>{escaped(name)}</h2>\n{''.join(parts)}</section>" for name, parts in sections.items()),
        "</main>\n</body>\n</html>\n",
    ]
    return "\n".join(lines)


def framed(page: str) -> str:
    """A whole page within a notebook, whose styles it must not touch."""
    return f'<iframe sandbox srcdoc="{html.escape(page)}" style="width: 100%; height: 800px; border: 0"></iframe>'
