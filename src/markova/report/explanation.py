"""What `markova.explain` returns."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from markova.data.checks import brief, listing
from markova.errors import InputError
from markova.report.document import Block, Heading, Picture, Sentence, Text
from markova.report.formats import FORMATS

if TYPE_CHECKING:
    from markova.data.diagram import Diagram

MOST_PRODUCTS = 2500  # that are written out for one table


class Explanation:
    """Worked steps. Print it, show it in a notebook, or `render` it. Each of its `values` is also an attribute."""

    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self.values: dict[str, Any] = {}
        self.fractions = False

    def add(self, *blocks: Block) -> None:
        self.blocks += blocks

    def heading(self, *text: Text) -> None:
        self.add(Heading(text))

    def say(self, *text: Text) -> None:
        self.add(Sentence(text))

    def keep(self, **values: Any) -> None:
        self.values |= values

    def render(self, format: str = "text", *, fractions: bool | None = None) -> str:
        """As "text", "markdown", "latex" or "html". With `fractions`, 0.32 is written as 8/25."""
        if format not in list(FORMATS):
            raise InputError(f"format: got {brief(format)}; give one of {listing(FORMATS)}")
        return FORMATS[format](self.fractions if fractions is None else fractions).render(self.blocks)

    @property
    def diagrams(self) -> list[Diagram]:
        """Its pictures, such as each sequence's trellis."""
        return [block.diagram for block in self.blocks if isinstance(block, Picture)]

    def __getattr__(self, name: str) -> Any:
        values = vars(self).get("values", {})
        if name not in values:
            raise AttributeError(f"this explanation has no {name!r}; its values are {', '.join(values)}")
        return values[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.values]

    def __repr__(self) -> str:
        return self.render()

    def _repr_html_(self) -> str:
        return self.render("html")


def chosen(show: str | Sequence[str], tables: Sequence[str]) -> Sequence[str]:
    names: Any = show if isinstance(show, list | tuple | set) else [show]
    if unknown := [name for name in names if name not in tables]:
        raise InputError(f"show: got {brief(unknown[0])}; give any of {listing(tables)}")
    return list(names)


def check_readable(count: int, most: int, things: str) -> None:
    if count > most:
        raise InputError(f"the steps for {count:,} {things} would be too long to read; the limit is {most:,}")
