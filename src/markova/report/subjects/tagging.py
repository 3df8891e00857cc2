"""The rules that fired for each word of a sentence."""

from collections.abc import Iterable, Iterator, Sequence
from operator import length_hint
from typing import Any

import numpy as np

from markova.classify.rows import dense_rows
from markova.errors import InputError
from markova.report.document import Marked, Steps, Text
from markova.report.explanation import Explanation, check_readable
from markova.report.subjects.firing import Tracer, changes
from markova.tag.brill import BrillTagger
from markova.tag.lexicon import USUAL
from markova.tag.lexicon import Text as Words
from markova.tag.tagger import Tagger
from markova.tag.window import HISTORY

MOST_WORDS = 200
Trace = tuple[list[Text], Any]
"""A word's lines, and the numbers from 0 of its rules or its node."""


def write(
    steps: Explanation, tagger: Tagger, words: Sequence[str] | None = None, *, sentences: Iterable[Any] | None = None
) -> None:
    """`words` is one sentence, and `sentences` are several."""
    if tagger.method not in ("tbl", "tree", "list"):
        raise InputError(f"the method {tagger.method} has no rules to show; tbl, tree and list do")
    if (words is None) == (sentences is None):
        raise InputError("words: give one sentence as a list of words, or else several as sentences=")
    given, count = list[Any](), 0
    for own in [words] if sentences is None else sentences:  # which may be a file of any size
        given.append(own)
        check_readable(count := count + (0 if isinstance(own, str) else length_hint(own)), MOST_WORDS, "words or more")
    tagged = [(own, tags) for own, tags in zip(given, tagger.tag_many(given), strict=True) if tags]
    if not tagged:
        raise InputError("words: there are none; give a sentence")
    text, values = tagger.lexicon.text_of([own for own, _ in tagged]), []
    traces = _changes(tagger, text) if isinstance(tagger, BrillTagger) else _decisions(tagger, text)
    for own, tags in tagged:
        steps.heading(" ".join(map("{}/{}".format, own, tags)))
        values.append({"tags": tags, "fired": []})
        for word, tag, (lines, fired) in zip(own, tags, traces, strict=False):
            steps.say(f"{word} is ", Marked(tag), ":")
            steps.add(Steps(lines))
            values[-1]["fired"].append(fired)
    steps.keep(sentences=values, **values[0] if len(values) == 1 else {})


def _changes(tagger: BrillTagger, text: Words) -> Iterator[Trace]:
    wording, (rows, firsts, lengths) = tagger.wording, tagger.beginning(text)
    guessed, fired = tagger.for_unknown.fired(rows), tagger.in_context.fired(rows, firsts, lengths)
    by_spelling, in_context = changes(wording, tagger.for_unknown, guessed), changes(wording, tagger.in_context, fired)
    for r, usual in enumerate(tagger.lexicon.values(USUAL)[text.attributes[:, USUAL]]):
        lines: list[Text] = [f"Start with its usual tag, {wording.label(firsts[r])}"]
        if usual < 0:
            lines = [f"It is unknown, so start with {wording.label(tagger.for_unknown.start)}"]
            lines += [f"Spelling r{line[1:]}" for line in by_spelling[r]]
        yield lines + in_context[r], np.flatnonzero(fired[r]).tolist()


def _decisions(tagger: Any, text: Words) -> Iterator[Trace]:
    """Each word's window, with the two tags that the beam put before it."""
    model, wording, slots, tags = tagger.model, tagger.wording, tagger.slots(text), tagger.best(text)
    places = np.arange(len(tags)) - np.repeat(text.offsets[:-1], np.diff(text.offsets))
    for back in 1, 2:
        slots[:, back - 1 - len(HISTORY)] = np.where(places >= back, np.roll(tags, back), len(tagger.tags))
    tracer = Tracer(wording, model, dense_rows(slots, model.layout.sizes))
    for r, (tag, end) in enumerate(zip(tags, tracer.ends, strict=True)):
        overruled = [f"But {wording.label(tag)} makes the whole sentence likelier"] * int(tag != model.labels[end])
        yield tracer.lines(r) + overruled, end
