"""Corpora, read a sentence at a time, and written back with tags in their own layout."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple, get_args
from unicodedata import normalize

from markova.data.checks import brief, listing
from markova.data.files import PathLike, read_lines, source_name
from markova.errors import InputError
from markova.tag.layouts import FIELDS, Format, is_blank, layout_of, words_of
from markova.tag.lexicon import MOST_TAGS, too_many_tags

SAMPLE_LINES, MOST_LINES = 200, 1_000_000  # from which the layout is told; of one sentence
UPOS = frozenset("ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X".split())  # noqa: SIM905
_NOT_A_WORD = re.compile(r"\d+[-.]\d+")  # a multiword range, or an empty node
_BETWEEN = {"\t": "tabs", " ": "spaces", "/": "a slash"}


class Sentence(NamedTuple):
    lines: list[str]
    """As they were, with their ends, and with any comments before and blank line after."""
    number: int
    """Of the first line, from 1."""
    places: list[int]
    """Of each word among the lines, if it has a line of its own."""
    words: list[str]
    tags: list[str]


class CorpusFile:
    """Iterating reads it, once.

    Args:
        tags: those of the tagger that is to tag the file; or None to read the file's own.
        usual_column: a tagger's, which holds where no column is given and the file has it.
    """

    def __init__(
        self,
        path: PathLike,
        format: Format | None = None,
        column: str | int | None = None,
        encoding: str | None = None,
        tags: Collection[str] | None = None,
        usual_column: str | None = None,
    ) -> None:
        if format not in (None, *get_args(Format)):
            raise InputError(f"format: got {brief(format)}; give one of {listing(get_args(Format))}")
        format = format or ("conllu" if str(path).lower().removesuffix(".gz").endswith(".conllu") else None)
        tags = tags and {*tags, *(normalize(form, tag) for tag in tags for form in ("NFC", "NFD"))}
        self.source, self._is_tagged, lines = source_name(path), tags is None, read_lines(path, encoding)
        sample = list(islice(lines, SAMPLE_LINES if format in (None, "columns") else 0))
        self._lines, self._lacks_place = chain(sample, lines), False
        try:
            self.layout = layout_of(sample, format, tags)
            self._tag, self.column = self._find_tags(column, usual_column, tags)
        except InputError as error:
            raise InputError(f"{self.source}: {error}") from None

    def _find_tags(
        self, column: str | int | None, usual: str | None, tags: Collection[str] | None
    ) -> tuple[int, str | None]:
        """Their place among the fields, and its name if a tagger should remember it."""
        layout = self.layout
        if self._is_tagged and layout.format != "slash" and layout.width < 2:
            layouts = "CoNLL-U, word/TAG lines, or a word and its tag a line with a tab or spaces between"
            raise InputError(f"no tags were found; give {layouts}")
        if layout.format in ("slash", "text"):
            if column is not None:
                raise InputError("has a sentence a line, and no columns; leave out --column")
            return 0, None
        is_numbered_alike = (
            str(usual).isdecimal() and layout.format == "columns" and layout.word + 1 < int(str(usual)) <= layout.width
        )
        if (
            column is None
            and (usual in layout.names or is_numbered_alike)
            and (self._is_tagged or layout.format == "conllu")
        ):
            column = usual
        self._lacks_place = column is None and layout.format == "conllu" and not UPOS.issuperset(tags or ())
        place = layout.place_of_tags(column, self._is_tagged)
        return place, layout.names[place] if place < len(layout.names) else str(place + 1) if column else None

    def __str__(self) -> str:
        if self.layout.format in ("slash", "text"):
            return "word/TAG lines" if self.layout.format == "slash" else "plain lines"
        return f"words in column {self.layout.word + 1}, tags in {self.column or self._tag + 1}"

    def _error(self, number: int, problem: str) -> InputError:
        return InputError(f"{self.source}, line {number}: {problem}")

    def __iter__(self) -> Iterator[Sentence]:
        return self._a_word_a_line() if self.layout.format in ("conllu", "columns") else self._a_sentence_a_line()

    def _a_sentence_a_line(self) -> Iterator[Sentence]:
        for number, line in enumerate(self._lines, 1):
            words, tags = words_of(line), []
            if self.layout.format == "slash":
                parts = [token.rpartition("/") for token in words]
                if stray := next(("".join(part) for part in parts if not part[0] or not part[2]), None):
                    raise self._error(number, f"got {brief(stray)}; give word/TAG")
                words, tags = [part[0] for part in parts], [part[2] for part in parts]
            yield Sentence([line], number, [], words, tags)

    def _a_word_a_line(self) -> Iterator[Sentence]:
        layout, sentence = self.layout, Sentence([], 1, [], [], [])
        is_header_due = layout.format == "columns" and bool(layout.names)
        for number, line in enumerate(self._lines, 1):
            sentence.lines.append(line)
            if is_blank(line):
                yield sentence
                sentence = Sentence([], number + 1, [], [], [])
            elif len(sentence.lines) > MOST_LINES:
                raise self._error(number, f"a sentence has over {MOST_LINES:,} lines; end each with a blank line")
            elif layout.is_comment(line) or line.startswith("-DOCSTART-"):
                continue
            elif is_header_due:
                is_header_due = False
            else:
                self._add_word(sentence, number, line)
        if sentence.lines:
            yield sentence

    def _add_word(self, sentence: Sentence, number: int, line: str) -> None:
        layout = self.layout
        fields = layout.fields(line)
        if layout.is_numbered:
            if not (place := layout.text(fields[0])).isdecimal():
                if _NOT_A_WORD.fullmatch(place):
                    return
                raise self._error(number, f"begins with {brief(fields[0])}; give a word's number, and then its fields")
            if place == "1" and sentence.words and layout.format == "conllu":
                raise self._error(number, "the words are numbered from 1 again; put a blank line between sentences")
        if (
            len(fields) < layout.width
            or "".join(fields[layout.width :]).strip()
            or not (word := layout.text(fields[layout.word]))
        ):
            wanted = f"{layout.width} fields, with {_BETWEEN[layout.separator]} between"
            raise self._error(number, f"got {brief(line.rstrip())}; give {wanted}")
        sentence.places.append(len(sentence.lines) - 1)
        sentence.words.append(word)
        if self._is_tagged:
            sentence.tags.append(layout.text(fields[self._tag]))
            if not sentence.tags[-1]:
                raise self._error(number, "the tag is empty")

    def tagged(self) -> list[list[tuple[str, str]]]:
        """In CoNLL-U, a sentence whose parts of speech are all _ is not yet tagged, and is left out."""
        sentences, tags = [], dict[str, str]()
        for sentence in self:
            if self.column in FIELDS[3:5] and "_" in sentence.tags:
                if set(sentence.tags) == {"_"}:
                    continue
                if self.column == "upos":
                    raise self._error(sentence.number + sentence.places[sentence.tags.index("_")], "has no UPOS tag")
            if sentence.words:
                own = map(tags.setdefault, sentence.tags, sentence.tags)
                sentences.append(list(zip(sentence.words, own, strict=True)))
            if len(tags) > MOST_TAGS:
                raise self._error(sentence.number, str(too_many_tags(list(tags))))
        if tags.keys() <= {"_"}:
            raise InputError(f"{self.source}: has no tags in that column")
        return sentences

    def written(self, sentence: Sentence, tags: Sequence[str], shares: Sequence[float] = ()) -> str:
        """The sentence's lines with these tags. Their probabilities, if given, go after them, or in CoNLL-U's MISC."""
        if self._lacks_place:
            advice = "name the field that they replace with --column"
            raise InputError(f"{self.source}: the tagger's tags are not those of UPOS; {advice}")
        layout, lines, notes = self.layout, sentence.lines.copy(), [f"{share:.4f}" for share in shares]
        if layout.format in ("slash", "text"):
            return with_slashes(sentence.words, tags, notes) + _end_of(lines[0])
        separator = "\t" if layout.width == 1 else layout.separator
        for n, (place, tag) in enumerate(zip(sentence.places, tags, strict=True)):
            fields, at = layout.fields(lines[place]), 1 if separator == "/" else self._tag
            fields[at : at + 1] = [tag]
            if notes and layout.format == "conllu":
                others = [item for item in fields[-1].split("|") if item != "_" and not item.startswith("TagProb=")]
                fields[-1] = "|".join([*others, f"TagProb={notes[n]}"])
            elif notes:
                fields.append(notes[n])
            lines[place] = separator.join(fields) + _end_of(lines[place])
        return "".join(lines)


def with_slashes(words: Sequence[str], tags: Sequence[str], notes: Sequence[str] = ()) -> str:
    if unfit := next((tag for tag in set(tags) if "/" in tag or " " in tag), None):
        raise InputError(f"the tag {brief(unfit)} cannot be written as word/TAG; give --json, or a word a line")
    return " ".join(map("/".join, zip(words, tags, notes, strict=True) if notes else zip(words, tags, strict=True)))


def _end_of(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :] or "\n"


def read_corpus(
    path: PathLike, column: str | int | None = None, *, format: Format | None = None, encoding: str | None = None
) -> list[list[tuple[str, str]]]:
    """Sentences of (word, tag), from CoNLL-U, word/TAG lines, or a word a line in columns.

    `column` holds the tags: a name such as "xpos", or a number from 1. By default it is UPOS, or the last.
    """
    return CorpusFile(path, format, column, encoding).tagged()
