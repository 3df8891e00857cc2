"""How well a tagger does on sentences whose tags are known."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise

from markova.classify.evaluation import wilson_interval
from markova.data.text import table
from markova.tag.lexicon import unzipped
from markova.tag.normalization import compose_text
from markova.tag.tagger import Tagger

MOST_CONFUSIONS = 10
_CHUNK_TAG = re.compile(r"O|[BIESLU](?:-.+)?")


@dataclass(frozen=True)
class Share:
    right: int
    total: int
    value: float | None
    """None if the total is zero."""
    interval: tuple[float, float] | None
    """Wilson's, at 95%. It takes the words as independent."""

    @classmethod
    def of(cls, right: int, total: int) -> Share:
        return cls(right, total, right / total, wilson_interval(right, total)) if total else cls(0, 0, None, None)

    def __str__(self) -> str:
        return f"{self.value:.2%} ({self.interval[0]:.2%} to {self.interval[1]:.2%})" if self.interval else "-"


@dataclass(frozen=True)
class Entities:
    """An entity is right if its first word, last word and type all are."""

    precision: Share
    recall: Share
    f1: float


@dataclass(frozen=True)
class Evaluation:
    accuracy: Share
    known: Share
    unknown: Share
    confusions: list[tuple[str, str, int]]
    """The commonest: the true tag, the tag given, and how often."""
    entities: Entities | None
    """If the tags mark entities, as O, B-person and I-person do."""

    def __str__(self) -> str:
        return side_by_side({"": self})


def _entities(tags: Sequence[str]) -> Iterator[tuple[int, int, str]]:
    """An I- that follows nothing of its type begins an entity, as in the CoNLL tasks."""
    first, kind = 0, None
    for place, tag in enumerate([*tags, "O"]):
        if kind is not None and (tag[0] not in "IEL" or tag[2:] != kind or tags[place - 1][0] in "ESLU"):
            yield first, place, kind
            kind = None
        if kind is None and tag != "O":
            first, kind = place, tag[2:]


def evaluate(tagger: Tagger, sentences: Iterable[Sequence[tuple[str, str]]]) -> Evaluation:
    """Tag the words of these tagged sentences, and compare."""
    sentences, words, truth = unzipped(sentences)
    taggings = tagger.tag_many([[word for word, _ in sentence] for sentence in sentences])
    given = list(chain.from_iterable(taggings))
    model_spellings = {compose_text(tag): tag for tag in tagger.tags}
    spellings = {tag: model_spellings.get(compose_text(tag), tag) for tag in {*truth, *tagger.tags}}
    truth, given = ([spellings[tag] for tag in tags] for tags in (truth, given))
    counts = Counter(zip(map(tagger.knows, words), map(str.__eq__, truth, given), strict=True))
    known, unknown = (Share.of(counts[side, True], counts[side, True] + counts[side, False]) for side in (True, False))
    mistakes = Counter(pair for pair in zip(truth, given, strict=True) if pair[0] != pair[1])
    tag_set, entities = {*truth, *tagger.tags}, None
    if "O" in tag_set and len(tag_set) > 1 and all(map(_CHUNK_TAG.fullmatch, tag_set)):
        bounds = list(pairwise(accumulate(map(len, sentences), initial=0)))
        true, found = (
            {(start, entity) for start, end in bounds for entity in _entities(tags[start:end])}
            for tags in (truth, given)
        )
        right = len(true & found)
        entities = Entities(
            Share.of(right, len(found)), Share.of(right, len(true)), 2 * right / max(len(true) + len(found), 1)
        )
    confusions = [(*pair, count) for pair, count in mistakes.most_common(MOST_CONFUSIONS)]
    return Evaluation(Share.of(known.right + unknown.right, len(words)), known, unknown, confusions, entities)


def side_by_side(results: dict[str, Evaluation]) -> str:
    """A column for each tagger."""
    has_entities = any(result.entities for result in results.values())
    depth = max(len(result.confusions) for result in results.values())
    headings = ["accuracy", "known words", "unknown words", "words", "of them unknown"]
    headings += ["entity precision", "entity recall", "entity F1"] * has_entities + [
        "commonest confusions",
        *[""] * depth,
    ][:depth]
    columns: list[tuple[str, Sequence[str]]] = [("", headings)]
    for name, result in results.items():
        cells = [
            *map(str, (result.accuracy, result.known, result.unknown)),
            f"{result.accuracy.total:,}",
            f"{result.unknown.total:,}",
        ]
        if found := result.entities:
            cells += [str(found.precision), str(found.recall), f"{found.f1:.2%}"]
        cells += ["-"] * (len(headings) - depth - len(cells))
        cells += [f"{true} as {given}: {count:,}" for true, given, count in result.confusions]
        columns.append((name, cells + [""] * (len(headings) - len(cells))))
    return table(columns).lstrip("\n")
