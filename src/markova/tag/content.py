"""The parts of a tagger as plain content, and back. Whatever a kernel will use as an index is checked on the way in."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from markova.classify.content import Reader, require
from markova.classify.rows import Layout
from markova.data.saved import stored
from markova.tag.features import Features
from markova.tag.lexicon import Lexicon
from markova.tag.numbering import Numbering
from markova.tag.weights import UNIT, Weights


def columns_content(columns: Any) -> dict[str, Any]:
    return {name: stored(column.astype(np.int32)) for name, column in columns._asdict().items()}


def numbering_content(numbering: Numbering) -> dict[str, Any]:
    return {"sizes": stored(numbering.sizes), "keys": stored(numbering.keys)}


def features_content(features: Features) -> dict[str, Any]:
    return {"templates": features.templates, **numbering_content(features.numbering)}


def weights_content(weights: Weights) -> dict[str, Any]:
    """Each feature's number of weights; the tags of the rare ones; and the weights, in units of UNIT."""
    common = weights.by_tag
    fields = {
        "sizes": weights.sizes,
        "tags": weights.tags,
        "common": common.ravel() / UNIT,
        "rare": weights.rare / UNIT,
    }
    return {name: stored(array.astype(np.int16)) for name, array in fields.items()}


class Fields(Reader):
    def __init__(self, content: dict[str, Any]) -> None:
        self._content = content

    def part(self, field: str) -> Fields:
        return Fields(self.value(field, dict[str, Any]))

    def columns[Columns: tuple](self, field: str, kind: type[Columns], *limits: int) -> Columns:
        """A named tuple of indices below these limits, and last of counts."""
        part, names = self.part(field), kind._fields  # type: ignore[attr-defined]
        counts = part.indices(names[-1], None, 2**31 - 1, 1)
        require(len(counts), field, "some counts")
        columns = [part.indices(name, len(counts), limit) for name, limit in zip(names, limits, strict=False)]
        return kind(*(column.astype(np.int64) for column in (*columns, counts)))

    def numbering(self, n_columns: int | None) -> Numbering:
        return Numbering.of(self.array("keys", np.int64, None), self.array("sizes", np.int64, n_columns))

    def features(self, field: str, lexicon: Lexicon) -> Features:
        templates = (part := self.part(field)).value("templates", list[str])
        return Features(lexicon, templates, part.numbering(None))

    def classifier(self, field: str, sizes: Sequence[int], n_tags: int) -> dict[str, Any]:
        """The content of a classifier that reads these slots."""
        reader = Reader(content := self.value(field, dict[str, Any]))
        require(
            (reader.layout, reader.n_classes) == (Layout(0, tuple(sizes)), n_tags),
            field,
            "the tagger's own slots and tags",
        )
        return content

    def weights(self, field: str, sizes: Sequence[int], n_tags: int) -> Weights:
        part = self.part(field)
        counts = part.indices("sizes", sum(sizes), n_tags + 1)
        n_rare, n_common = int(counts.sum(dtype=np.int64, where=counts < n_tags)), int((counts == n_tags).sum())
        common, tags = part.array("common", np.int16, n_common * n_tags), part.indices("tags", n_rare, n_tags)
        weights = Weights.laid_out(sizes, counts, tags, n_tags)
        weights.by_tag[:] = common.reshape(-1, n_tags) * np.float32(UNIT)
        weights.rare[:] = part.array("rare", np.int16, n_rare) * np.float32(UNIT)
        return weights
