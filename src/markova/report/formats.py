"""A document as terminal text, Markdown, LaTeX or HTML. Each format escapes every string that it is given."""

import html
import re
import unicodedata
from collections.abc import Iterator, Sequence

from markova.data.exact import shown
from markova.data.text import printable, table
from markova.report.document import Block, Formula, Heading, Marked, Picture, Precise, Sentence, Steps, Table, Text

MOST_COLUMNS = 8  # beside the first; a wider table continues below


class Terminal:
    """The other formats override each piece."""

    def __init__(self, fractions: bool) -> None:
        self.fractions = fractions

    def render(self, blocks: Sequence[Block]) -> str:
        return "\n\n".join(filter(None, (piece for block in blocks for piece in self._pieces(block))))

    def _pieces(self, block: Block) -> Iterator[str]:
        match block:
            case Heading(text):
                yield self.heading(self._inline(text))
            case Sentence(text):
                yield self.sentence(self._inline(text))
            case Formula():
                yield self.formula(block)
            case Steps(lines):
                yield self.steps(list(map(self._inline, lines))) if lines else ""
            case Table(header, rows):
                cells = [list(map(self._inline, row)) for row in (header, *rows)]
                for first in range(1, max(len(header), 2), MOST_COLUMNS):
                    yield self.table([[row[0], *row[first : first + MOST_COLUMNS]] for row in cells])
            case Picture():
                yield self.picture(block)

    def _inline(self, text: Text) -> str:
        if isinstance(text, tuple):
            parts = list(text)
            for n in range(1, len(parts)):  # "= ≈0.5" reads better as "≈0.5"
                if isinstance(parts[n - 1], str) and parts[n - 1].endswith("= ") and self._is_rounded(parts[n]):
                    parts[n - 1] = parts[n - 1][:-2]
            return "".join(map(self._inline, parts))
        if isinstance(text, Marked):
            return self.marked(self._inline(text.text))
        return self.escaped(printable(text)) if isinstance(text, str) else self.number(self._shown(text))

    def _shown(self, number: Text) -> str:
        if isinstance(number, Precise):
            return shown(number.number, self.fractions, number.digits)
        return shown(number, self.fractions)

    def _is_rounded(self, text: Text) -> bool:
        text = text.text if isinstance(text, Marked) else text
        return not isinstance(text, str | tuple) and self._shown(text).startswith("≈")

    def escaped(self, text: str) -> str:
        return text

    def number(self, text: str) -> str:
        return text

    def marked(self, text: str) -> str:
        return f"*{text}*"

    def heading(self, text: str) -> str:
        return f"{text}\n{'─' * len(text)}"

    def sentence(self, text: str) -> str:
        return text

    def formula(self, formula: Formula) -> str:
        return f"    {formula.text}"

    def steps(self, lines: list[str]) -> str:
        return "\n".join(f"  {line}" for line in lines)

    def table(self, rows: list[list[str]]) -> str:
        return table([(column[0], column[1:]) for column in zip(*rows, strict=True)])

    def picture(self, picture: Picture) -> str:
        return ""


class Markdown(Terminal):
    def escaped(self, text: str) -> str:
        """Also what would make a bare address into a link."""
        return re.sub(r"[\\`*_\[\]<>|&$~#@]|:(?=\S)|(?<=www)\.", r"\\\g<0>", text)

    def marked(self, text: str) -> str:
        return f"**{text}**"

    def heading(self, text: str) -> str:
        return f"### {text}"

    def sentence(self, text: str) -> str:
        """A name at the start of a line must not begin a list."""
        return re.sub(r"^(\d*)([-+.)])(?=\s|-|$)", r"\1\\\2", text.lstrip())

    def formula(self, formula: Formula) -> str:
        return f"$${formula.latex}$$"

    def steps(self, lines: list[str]) -> str:
        return "\n".join(f"- {self.sentence(line)}" for line in lines)

    def table(self, rows: list[list[str]]) -> str:
        rule = [":--"] + ["--:"] * (len(rows[0]) - 1)
        return "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], rule, *rows[1:]))


class Latex(Terminal):
    """A fragment that needs no package."""

    MATH = {  # noqa: RUF012
        **{sign: sign for sign in "<>|*"},
        "·": r"\cdot",
        "≈": r"\approx",
        "∞": r"\infty",
        "→": r"\to",
        "≤": r"\le",
        "≥": r"\ge",
        "±": r"\pm",
        "√": r"\surd",
        "²": "^2",
        "\\": r"\backslash",
        "~": r"\sim",
        "^": r"\hat{\ }",
        "ς": r"\varsigma",
        "λ": r"\lambda",
        "Λ": r"\Lambda",
        "ο": "o",
        "ε": r"\varepsilon",
        "≠": r"\ne",
        "×": r"\times",
    }

    def render(self, blocks: Sequence[Block]) -> str:
        return re.sub(r"(?<!\\)\$\$", "", super().render(blocks))  # neighbouring pieces of mathematics become one

    def escaped(self, text: str) -> str:
        """Empty braces part the pairs that TeX would join into a dash, a quotation mark or an inverted one."""
        return re.sub(r"([-'`,])(?=\1)|[!?](?=`)", r"\g<0>{}", "".join(map(self._letter, text)))

    def _letter(self, letter: str) -> str:
        if letter in self.MATH:
            return f"${{{self.MATH[letter]}}}$"
        if letter == '"':
            return r"\texttt{\char34}"
        if "α" <= letter <= "ω" or letter in "ΓΔΘΞΠΣΥΦΨΩ":
            name = unicodedata.name(letter).split()[-1]
            return f"$\\{name.lower() if letter.islower() else name.title()}$"
        return f"\\{letter}" if letter in "#$%&_{}" else f"{{{letter}}}" if letter in "[]" else letter

    def number(self, text: str) -> str:
        text = re.sub(r"(\d+)/(\d+)", r"\\frac{\1}{\2}", re.sub(r"e\+?(-?\d+)", r"\\times10^{\1}", text))
        return "$" + text.replace("≈", r"{\approx}").replace("∞", r"\infty") + "$"

    def marked(self, text: str) -> str:
        return f"{{\\bfseries\\boldmath {text}}}"

    def heading(self, text: str) -> str:
        return f"\\subsection*{{{text}}}"

    def formula(self, formula: Formula) -> str:
        return f"\\[ {formula.latex} \\]"

    def steps(self, lines: list[str]) -> str:
        return "\n".join([r"\begin{itemize}", *(f"\\item {line}" for line in lines), r"\end{itemize}"])

    def table(self, rows: list[list[str]]) -> str:
        header, *body = (" & ".join(row) + r" \\" for row in rows)
        opening = rf"{{\renewcommand{{\arraystretch}}{{1.3}}\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}"
        return "\n".join([r"\begin{center}", opening, header, r"\hline", *body, r"\end{tabular}}", r"\end{center}"])


class Html(Terminal):
    """A fragment, in ASCII so that it needs no declared encoding."""

    def render(self, blocks: Sequence[Block]) -> str:
        # The classes stop a notebook from typesetting what lies between two dollar signs in names.
        page = f'<div class="tex2jax_ignore mathjax_ignore">\n{super().render(blocks)}\n</div>'
        return page.encode("ascii", "xmlcharrefreplace").decode()

    def escaped(self, text: str) -> str:
        return html.escape(text)

    def marked(self, text: str) -> str:
        return f"<mark>{text}</mark>"

    def heading(self, text: str) -> str:
        return f"<h3>{text}</h3>"

    def sentence(self, text: str) -> str:
        return f"<p>{text}</p>"

    def formula(self, formula: Formula) -> str:
        return f'<p style="margin-left: 2em"><i>{self.escaped(formula.text)}</i></p>'

    def steps(self, lines: list[str]) -> str:
        return "\n".join(["<ul>", *(f"<li>{line}</li>" for line in lines), "</ul>"])

    def table(self, rows: list[list[str]]) -> str:
        tags = ["th"] + ["td"] * (len(rows) - 1)
        lines = ("".join(f"<{tag}>{cell}</{tag}>" for cell in row) for tag, row in zip(tags, rows, strict=True))
        opening = '<table cellpadding="5" style="text-align: right">'
        return "\n".join([opening, *(f"<tr>{line}</tr>" for line in lines), "</table>"])

    def picture(self, picture: Picture) -> str:
        drawn = picture.diagram._repr_svg_()
        return drawn[drawn.index("<svg") :] if drawn else ""


FORMATS = {"text": Terminal, "markdown": Markdown, "latex": Latex, "html": Html}
