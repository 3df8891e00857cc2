"""Taggers in the saved-model format."""

from typing import Any

import numpy as np

from markova.classify.content import require
from markova.data.checks import distinct_names
from markova.data.files import PathLike
from markova.data.saved import write_model
from markova.tag.content import Fields, columns_content, numbering_content
from markova.tag.lexicon import ATTRIBUTES, MOST_TAGS, Lexicon, Uses, joined
from markova.tag.tagger import Tagger
from markova.tag.training import tagger_class


def save(tagger: Tagger, path: PathLike) -> None:
    write_model(path, "tagger", serialize_tagger(tagger))


def serialize_tagger(tagger: Tagger) -> dict[str, Any]:
    lexicon = tagger.lexicon
    content: dict[str, Any] = {
        "method": tagger.method,
        "column": tagger.column,
        "tags": lexicon.tags,
        "words": lexicon.words,
    }
    content |= {"uses": columns_content(lexicon.uses), "attributes": numbering_content(lexicon.numbering)}
    if lexicon.variants:
        content["variants"] = list(lexicon.variants)
    return content | {"model": tagger.content()}


def restore(content: dict[str, Any]) -> Tagger:
    fields = Fields(content)
    method, words, tags = fields.value("method", str), fields.value("words", list[str]), fields.value("tags", list[str])
    require(len(distinct_names("tags", tags)) <= MOST_TAGS, "tags", f"at most {MOST_TAGS}")
    uses = fields.columns("uses", Uses, len(words), len(tags))
    is_whole = len(np.unique(uses.words)) == len(words) and len(np.unique(uses.tags)) == len(tags)
    require(is_whole and (np.diff(joined(uses.words, uses.tags)) > 0).all(), "uses", "every word and tag, in order")
    lexicon = Lexicon(words, tags, uses, fields.part("attributes").numbering(len(ATTRIBUTES) - 1))
    lexicon.variants = tuple(fields.value("variants", list[str] | None) or ())
    require(all(map(lexicon.contains_word, lexicon.variants)), "variants", "other spellings of the words")
    tagger = tagger_class(method).restore(method, lexicon, fields.part("model"))
    tagger.column = fields.value("column", str | None)
    return tagger
