"""Users' text on a terminal."""

from collections.abc import Sequence

Columns = list[tuple[str, Sequence[str]]]


def printable(text: object) -> str:
    """A user's text with control characters spelled out, so that it cannot drive the terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in str(text))


def table(columns: Columns) -> str:
    """Headed columns of text, the first flush left and the others flush right."""
    padded: list[list[str]] = []
    for heading, cells in columns:
        texts = [printable(text) for text in (heading, *cells)]
        width = max(map(len, texts))
        padded.append([text.rjust(width) if padded else text.ljust(width) for text in texts])
    return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))
