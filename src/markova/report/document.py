"""Worked steps, as a document that knows no format. Strings in it are always plain text."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from markova.data.diagram import Diagram

Text = Any
"""A string, a number, `Marked` text, or a tuple of these that run on. A name that may be a number needs `str`."""


@dataclass(frozen=True)
class Marked:
    """What the reader should look at: a cell on the best path, or an answer."""

    text: Text


@dataclass(frozen=True)
class Precise:
    """A number to be shown to more figures than usual, if it must be rounded."""

    number: Any
    digits: int = 12


@dataclass(frozen=True)
class Heading:
    text: Text


@dataclass(frozen=True)
class Sentence:
    text: Text


@dataclass(frozen=True)
class Formula:
    """Written by us in both forms, so it must hold nothing of a user's."""

    text: str
    latex: str


@dataclass(frozen=True)
class Steps:
    """Lines of arithmetic."""

    lines: list[Text]


@dataclass(frozen=True)
class Table:
    header: list[Text]
    rows: list[list[Text]]


@dataclass(frozen=True)
class Picture:
    """Only HTML can show it."""

    diagram: Diagram


Block = Heading | Sentence | Formula | Steps | Table | Picture


def joined(separator: str, parts: Any) -> Text:
    """As `str.join`, but the numbers stay numbers."""
    return tuple(piece for part in parts for piece in (separator, part))[1:]


def grid(corner: Text, columns: Any, names: Any, rows: Any) -> Table:
    """A table with a name above each column and before each row."""
    return Table([corner, *map(str, columns)], [[str(name), *row] for name, row in zip(names, rows, strict=True)])
