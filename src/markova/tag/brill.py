"""Brill's tagger (1995): each word gets its usual tag, and two lists of transformations then mend the tags.

The first list guesses an unknown word's tag from its spelling, and the second looks at the neighbours.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from markova.classify.encoding import Encoder
from markova.classify.rows import Rows, dense_rows, trusted_rows
from markova.classify.rules.ledger import CURRENT
from markova.classify.rules.transformation_list import Transformations
from markova.classify.rules.transforming import learn_transformations
from markova.classify.settings import Progress, silent
from markova.classify.wording import Wording
from markova.tag.content import Fields
from markova.tag.features import parse_template
from markova.tag.guesser import rare_uses
from markova.tag.lexicon import ATTRIBUTES, USUAL, Corpus, Lexicon, Names, Text
from markova.tag.tagger import Tagger

TEMPLATES = (
    *("tag[-1]", "tag[1]", "tag[-2]", "tag[2]", "tag[-2,-1]", "tag[1,2]", "tag[-3,-2,-1]", "tag[1,2,3]"),
    *("tag[-1] tag[1]", "tag[-2] tag[-1]", "tag[1] tag[2]", "lower[-1]", "lower[1]", "lower[-2,-1]", "lower[1,2]"),
    *("lower[-1] lower[0]", "lower[0] lower[1]", "tag[-1] lower[0]", "lower[0] tag[1]", "lower[0] tag[2]"),
    *("tag[-1] tags[0]", "tags[0] tag[1]", "tag[-1] tags[0] tag[1]", "tag[-1] kin[0]", "tags[0] lower[-1]"),
    *("case[0] tag[-1]", "case[0] case[1]", "case[-1] case[0]", "suffix2[0] tag[-1]", "suffix1[0] tag[1]"),
)
SPELLING_TEMPLATES = (
    *("case[0]", "kin[0]", "shape[0]", "suffix1[0]", "suffix2[0]", "suffix3[0]", "suffix4[0]", "suffix5[0]"),
    *("prefix1[0]", "prefix2[0]", "prefix3[0]"),
    *("case[0] kin[0]", "case[0] suffix1[0]", "case[0] suffix2[0]", "case[0] suffix3[0]"),
)


def _parsed(templates: Sequence[str]) -> list[Any]:
    looks = (parse_template(template, (*ATTRIBUTES, "tag")) for template in templates)
    return [[(CURRENT if name == len(ATTRIBUTES) else name, offsets) for name, offsets in own] for own in looks]


def _usual_tags(lexicon: Lexicon) -> np.ndarray:
    return lexicon.values(USUAL).clip(-1, lexicon.n_tags - 1).astype(np.int32)


def _beginning(usual: np.ndarray, for_unknown: Transformations, text: Text) -> tuple[Rows, np.ndarray, np.ndarray]:
    """What the second list starts from: the rows, their tags and the sentences' lengths."""

    def rows_of(attributes: np.ndarray) -> Rows:
        return trusted_rows(attributes, for_unknown.layout.offsets, np.empty((len(attributes), 0)))

    tags = usual.take(text.attributes[:, USUAL])
    if len(unknown := (tags < 0).nonzero()[0]):
        tags[unknown] = for_unknown.predict(rows_of(text.attributes.take(unknown, 0)))
    return rows_of(text.attributes), tags, text.offsets[1:] - text.offsets[:-1]


class BrillTagger(Tagger):
    def __init__(self, lexicon: Lexicon, for_unknown: Transformations, in_context: Transformations) -> None:
        super().__init__("tbl", lexicon)
        self.for_unknown, self.in_context = for_unknown, in_context
        self._usual = _usual_tags(lexicon)

    @classmethod
    def learn(
        cls,
        method: str,
        corpus: Corpus,
        *,
        templates: Sequence[str] = TEMPLATES,
        max_rules: int | None = 1000,
        min_gain: int = 3,
        progress: Progress = silent,
    ) -> Self:
        lexicon, looks = corpus.lexicon, _parsed(templates)
        text, (attributes, tags) = lexicon.as_if_new(corpus), rare_uses(lexicon)
        learn = partial(learn_transformations, max_rules=max_rules, progress=progress)
        for_unknown = learn(
            dense_rows(attributes, lexicon.sizes),
            tags,
            lexicon.n_tags,
            templates=_parsed(SPELLING_TEMPLATES),
            min_gain=2,
        )
        rows, first, lengths = _beginning(_usual_tags(lexicon), for_unknown, text)
        options = {"templates": looks, "initial": first, "lengths": lengths, "min_gain": min_gain}
        return cls(lexicon, for_unknown, learn(rows, corpus.tags, lexicon.n_tags, **options))  # type: ignore[arg-type]

    def beginning(self, text: Text) -> tuple[Rows, np.ndarray, np.ndarray]:
        return _beginning(self._usual, self.for_unknown, text)

    def best(self, text: Text) -> np.ndarray:
        return self.in_context.predict(*self.beginning(text))

    @property
    def wording(self) -> Wording:
        values: Any = tuple(Names(size, self.lexicon.name, place) for place, size in enumerate(self.lexicon.sizes))
        return Wording(Encoder(ATTRIBUTES, values, 0), tuple(self.tags), "tag")

    def lines(self) -> Iterator[str]:
        heading, _, *rules = self.wording.lines(self.in_context)
        yield from ["For unknown words:", *self.wording.lines(self.for_unknown), "", "For all words:", heading]
        yield from ["0. start with the word's usual tag", *rules]

    def content(self) -> dict[str, Any]:
        return {"for_unknown": self.for_unknown.content(), "in_context": self.in_context.content()}

    @classmethod
    def restore(cls, method: str, lexicon: Lexicon, content: Fields) -> Self:
        parts = (content.classifier(field, lexicon.sizes, lexicon.n_tags) for field in ("for_unknown", "in_context"))
        return cls(lexicon, *map(Transformations.restore, parts))
