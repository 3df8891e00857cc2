"""Error messages and notes that keep their references to parameters, so that each interface can use its own names.

    Message(t"name the column that separates the sequences with {Argument('by')}")

reads "... with `by`" in Python and "... with --by" on the command line.
"""

from collections.abc import Callable, Iterable, Iterator
from enum import Enum, auto
from string.templatelib import Template, convert
from typing import NamedTuple, Self


class Interface(Enum):
    PYTHON = auto()
    COMMAND_LINE = auto()
    ESTIMATOR = auto()


class Topic(Enum):
    """The subject of a note that a later stage of reading may supersede."""

    MODELED_COLUMNS = auto()
    EXCLUDED_COLUMNS = auto()
    SEQUENCES = auto()


class Argument(NamedTuple):
    """A reference to a parameter by its Python name, optionally with a suggested value."""

    name: str
    value: object = None

    def __str__(self) -> str:
        return f"`{self.name}`" if self.value is None else f"{self.name}={self.value!r}"


class Hint(NamedTuple):
    """Text that applies only to some interfaces, and is omitted from the others."""

    text: str | Template
    interfaces: tuple[Interface, ...]


class _ConditionalPart(NamedTuple):
    message: Message
    interfaces: tuple[Interface, ...]


type _Part = str | Argument | _ConditionalPart


class Message(str):
    """A string, worded for Python callers, that `render` can word for another interface.

    A template may interpolate an `Argument`, a `Hint`, another template or another `Message`. Other values are
    formatted as in an f-string. String operations, f-strings included, return a plain `str` without the references.
    """

    parts: tuple[_Part, ...]
    topic: Topic | None

    def __new__(cls, text: str | Template, topic: Topic | None = None) -> Self:
        parts = tuple(_iterate_parts(text))
        message = super().__new__(cls, _render_parts(parts, Interface.PYTHON, str))
        message.parts = parts
        message.topic = topic
        return message

    def render(self, interface: Interface, format_argument: Callable[[Argument], str]) -> str:
        """Return the text for `interface`, with each `Argument` spelled by `format_argument`."""
        return _render_parts(self.parts, interface, format_argument)


def remove_notes(notes: Iterable[str], *topics: Topic) -> tuple[str, ...]:
    """Return the notes that have none of `topics`."""
    return tuple(note for note in notes if get_topic(note) not in topics)


def get_topic(note: str) -> Topic | None:
    return note.topic if isinstance(note, Message) else None


def _iterate_parts(value: object, format_spec: str = "") -> Iterator[_Part]:
    match value:
        case Message():
            yield from value.parts
        case Argument():
            yield value
        case Hint():
            yield _ConditionalPart(Message(value.text), value.interfaces)
        case Template():
            for item in value:
                if isinstance(item, str):
                    yield from _iterate_parts(item)
                else:
                    yield from _iterate_parts(convert(item.value, item.conversion), item.format_spec)
        case _:
            yield format(value, format_spec)


def _render_parts(parts: Iterable[_Part], interface: Interface, format_argument: Callable[[Argument], str]) -> str:
    fragments = []
    for part in parts:
        match part:
            case str():
                fragments.append(part)
            case Argument():
                fragments.append(format_argument(part))
            case _ConditionalPart() if interface in part.interfaces:
                fragments.append(part.message.render(interface, format_argument))
    return "".join(fragments)
