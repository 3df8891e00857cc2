"""Telling how a corpus is laid out from its first lines. Where they leave it open, the user is asked."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from markova.data.checks import brief
from markova.errors import InputError

Format = Literal["conllu", "columns", "slash", "text"]
FIELDS = "id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"  # of CoNLL-U
WORD_HEADINGS = {"word", "words", "token", "tokens", "form"}
TAG_HEADINGS = {"tag", "tags", "pos", "upos", "xpos", "label", "labels", "ner"}
_WORD = re.compile(r"(?:\S|[\u00a0\u2007\u202f])+")  # a space that does not break is part of a word
_COMMENT = re.compile(r"#\s*(?:newdoc|newpar|sent\b|\w+ ?=)[^\t]*$")


def words_of(line: str) -> list[str]:
    return line.split() if line.isascii() else _WORD.findall(line)


def is_blank(line: str) -> bool:
    return not line.strip(" \t\r\n")


@dataclass(frozen=True)
class Layout:
    format: Format
    # The rest are for a word a line.
    separator: str = "\t"
    """A tab, a space for any white space, or a slash."""
    width: int = 1
    word: int = 0
    """The word's place among the fields."""
    is_numbered: bool = False
    names: tuple[str, ...] = ()
    """Of the fields, in lower case, from the format or from a header."""
    is_quoted: bool = False

    def fields(self, line: str) -> list[str]:
        if self.separator == "\t":
            return line.rstrip("\r\n").split("\t")
        return words_of(line) if self.separator == " " else line.strip().rsplit("/", 1)

    def text(self, field: str) -> str:
        field = field.strip(" ")
        return field[1:-1].replace('""', '"') if self.is_quoted and _is_quoted(field) else field

    def is_comment(self, line: str) -> bool:
        """Unless the words are numbered, one may begin with # too."""
        if line[0] != "#":
            return False
        is_prose = len(line.split()) > max(self.width, 2) and "\t" not in line
        return self.is_numbered or is_prose or bool(_COMMENT.match(line))

    def place_of_tags(self, column: str | int | None, is_tagged: bool) -> int:
        """In a file that is to be tagged, that may be a new field after the last."""
        name, can_grow = str(column).strip().lower(), not is_tagged and self.format == "columns"
        if column is None:
            named = [place for place, own in enumerate(self.names) if own in TAG_HEADINGS]
            return self.width if can_grow else named[0] if named else self.width - 1
        place = (
            self.names.index(name) if name in self.names else int(name) - 1 if re.fullmatch(r"\d{1,6}", name) else -1
        )
        if place == self.word or not self.is_numbered <= place < self.width + can_grow:
            names = "".join(f"{own}, " for place, own in enumerate(self.names) if place > self.word)
            raise InputError(f"has no column {brief(column)} for tags; give {names}a number up to {self.width}")
        return place


CONLLU = Layout("conllu", "\t", len(FIELDS), 1, True, FIELDS)


def layout_of(sample: Sequence[str], format: Format | None, tags: Collection[str] | None) -> Layout:
    """`tags` are those of the tagger that is to tag the file, or None if its own tags are to be read."""
    if format in ("conllu", "slash", "text"):
        return CONLLU if format == "conllu" else Layout(format)
    skipped = r"#[^\t]*$|-DOCSTART-" if any("\t" in line for line in sample) else r"#\s|-DOCSTART-"
    lines = [line for line in sample if not is_blank(line) and not re.match(skipped, line)]
    tokens, has_gaps = words_of(" ".join(lines)), any(is_blank(b) and not is_blank(a) for a, b in pairwise(sample))
    if _mostly([_is_tagged(token, tags) for token in tokens]):
        is_column = format or (len(tokens) == len(lines) > 2 and has_gaps)
        return Layout("columns", "/", 2) if is_column else Layout("slash")
    layout = _columns(lines, needs_tags=tags is None)
    if format:
        return layout
    rows = list(map(layout.fields, lines))
    if layout.is_numbered and layout.width >= 8:
        if (layout.separator, layout.width) == ("\t", len(FIELDS)):
            return CONLLU
        raise _doubt("is like CoNLL-U, but has not ten fields with tabs between", "columns, and --column")
    if layout.separator == "\t":
        if _mostly([any(field.strip().count(" ") > 1 for field in row) for row in rows]):
            raise _doubt("has tabs, but whole sentences between them", "text or columns, or keep only the sentences")
        return layout
    if not _mostly([len(row) == layout.width for row in rows]):
        return Layout("text")
    if tags is None:
        return layout if len(rows) > 2 else Layout("text")
    is_tagged = layout.width > 1 and _mostly([row[-1] in tags for row in rows])
    if is_tagged or layout.names or (layout.width == 1 and has_gaps) or (layout.is_numbered and has_gaps):
        return layout
    if len(rows) >= (8 if has_gaps else 3 if layout.width == 1 else 50):
        raise _doubt("may have a word a line or a sentence a line", "columns or text")
    return Layout("text")


def _columns(lines: Sequence[str], needs_tags: bool) -> Layout:
    layout = Layout("columns", "\t" if 2 * sum("\t" in line for line in lines) > len(lines) else " ")
    if not (rows := list(map(layout.fields, lines))):
        return layout
    width, firsts = Counter(map(len, rows)).most_common(1)[0][0], [row[0].strip('" ') for row in rows]
    layout = replace(layout, width=width, is_quoted=len(rows) > 1 and all(_is_quoted(row[0].strip()) for row in rows))
    names = tuple(layout.text(field).lower() for field in rows[0])
    if len(names) == width and WORD_HEADINGS & set(names) and TAG_HEADINGS & set(names):
        return replace(layout, names=names, word=next(n for n, name in enumerate(names) if name in WORD_HEADINGS))
    counts = "1" in firsts and _mostly([first[:1].isdecimal() for first in firsts])
    return replace(layout, word=1, is_numbered=True) if counts and width > 1 + needs_tags else layout


def _mostly(findings: Sequence[bool]) -> bool:
    return sum(findings) > 0.8 * len(findings)


def _is_tagged(token: str, tags: Collection[str] | None) -> bool:
    word, _, tag = token.rpartition("/")
    return bool(word and tag) and (tags is None or tag in tags or (tag.isupper() and tag.isascii()))


def _is_quoted(field: str) -> bool:
    return len(field) > 1 and field[0] == field[-1] == '"'


def _doubt(problem: str, formats: str) -> InputError:
    return InputError(f"{problem}; give --format {formats}")
