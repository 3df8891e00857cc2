"""Features of a word in its sentence, from templates such as "lower[-1] lower[0]"."""

import re
from collections.abc import Sequence

import numpy as np

from markova.classify.content import require
from markova.classify.rows import GAP
from markova.data.checks import brief
from markova.engine.compiling import inline, kernel
from markova.engine.graphs.graph import offsets_of
from markova.errors import InputError
from markova.tag.lexicon import ATTRIBUTES, Lexicon, Text
from markova.tag.numbering import NO_KEY, Numbering, mixed, number

MOST_REACH = 9
Look = tuple[int, tuple[int, ...]]
"""An attribute's place among the names, and the offsets at which it is read."""


def parse_template(template: str, names: Sequence[str] = ATTRIBUTES) -> list[Look]:
    look = r"(\w+)\[([-+]?\d{1,9}(?:,[-+]?\d{1,9})*)\]"
    text = re.sub(r"\s*([,[])\s*|\s+(?=\])", r"\1", template).lower() if isinstance(template, str) else ""
    looks = [(name, tuple(map(int, offsets.split(",")))) for name, offsets in re.findall(look, text)]
    if not looks or re.sub(look, "", text).strip(" \t&"):
        raise InputError(f"templates: got {brief(template)}; give attributes and offsets, as in 'lower[-1] suffix2[0]'")
    for name, offsets in looks:
        if name not in names or max(map(abs, offsets)) > MOST_REACH:
            raise InputError(
                f"templates: got {name}{list(offsets)}; give one of {', '.join(names)}, within {MOST_REACH} words"
            )
    return [(names.index(name), offsets) for name, offsets in looks]


@inline
def _attribute(attributes: np.ndarray, first: int, last: int, row: int, looks: np.ndarray, look: int) -> int:
    """A look is an attribute, an offset, and the code that the attribute has beyond the sentence."""
    at = row + looks[look, 1]
    return attributes[at, looks[look, 0]] if first <= at < last else looks[look, 2]


@kernel
def _read(
    attributes: np.ndarray,
    offsets: np.ndarray,
    looks: np.ndarray,
    bounds: np.ndarray,
    out: np.ndarray,
    keys: np.ndarray,
) -> None:
    """The codes of the templates that have one look, and the keys of those that join the looks between two bounds."""
    for sentence in range(len(offsets) - 1):
        first, last = offsets[sentence], offsets[sentence + 1]
        for slot in range(out.shape[1]):
            for row in range(first, last):
                out[row, slot] = _attribute(attributes, first, last, row, looks, slot) if slot < bounds[0] else GAP
        for row in range(first, last):
            for slot in range(len(bounds) - 1):
                key, is_known = 1, True
                for look in range(bounds[slot], bounds[slot + 1]):
                    code = _attribute(attributes, first, last, row, looks, look)
                    key, is_known = mixed(key + 1, code), is_known & (code != GAP)
                keys[row, slot] = key if is_known else NO_KEY


class Features:
    """A slot for each template, in which each word has one code or GAP. Templates of one look come first."""

    def __init__(self, lexicon: Lexicon, templates: Sequence[str], numbering: Numbering | None = None) -> None:
        """`numbering` has a column for each template that joins several looks."""
        self.lexicon, self.templates = lexicon, sorted(templates, key=lambda text: len(parse_template(text)) > 1)
        self.parsed = parsed = list(map(parse_template, self.templates))
        if not parsed or any(len(offsets) > 1 for looks in parsed for _, offsets in looks):
            raise InputError("templates: give one or more; only those of the method tbl may list several offsets")
        edges, n_singles = lexicon.sizes, sum(len(looks) == 1 for looks in parsed)
        self._looks = np.array([(place, offsets[0], edges[place]) for own in parsed for place, offsets in own])
        self._n_singles, self._bounds = n_singles, offsets_of(list(map(len, parsed)))[n_singles:].astype(np.int64)
        self.numbering = numbering or Numbering.empty(len(parsed) - n_singles, 0)
        require(len(self.numbering.sizes) == len(parsed) - n_singles, "sizes", "one for each joined template")

    @property
    def sizes(self) -> tuple[int, ...]:
        return *(self._looks[: self._n_singles, 2] + 1).tolist(), *self.numbering.sizes.tolist()

    def slots(self, text: Text, grows: bool = False, n_gaps: int = 0) -> np.ndarray:
        """If it `grows`, each combination that the text has gets a code. So many slots of gaps follow the rest."""
        n, n_slots = len(text.attributes), len(self.parsed)
        out, keys = np.empty((n, n_slots + n_gaps), np.int32), np.empty((n, n_slots - self._n_singles), np.int64)
        _read(text.attributes, text.offsets, self._looks, self._bounds, out, keys)
        numbering = self.numbering.with_room(keys.size) if grows else self.numbering
        number(numbering, 0, keys, grows, out, self._n_singles)
        if grows:
            self.numbering = numbering.with_room(0)
        return out

    def name(self, slot: int, code: int) -> str:
        """For people: what a slot's code stands for."""
        (attribute, _), *others = self.parsed[slot]
        if others:
            return f"combination {code + 1}"
        return "(no word)" if code == self._looks[slot, 2] else self.lexicon.name(attribute, code)
