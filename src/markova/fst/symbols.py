"""Symbol tables, and strings as their codes."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np

from markova.data.checks import brief
from markova.engine.graphs.graph import INDEX, offsets_of
from markova.errors import InputError

String = str | Sequence[Hashable]


class Coded(NamedTuple):
    """String n is `codes[offsets[n]:offsets[n + 1]]`."""

    offsets: np.ndarray
    codes: np.ndarray

    def rows(self, rows: slice) -> Coded:
        """With their codes as wide as kernels take them."""
        offsets = self.offsets[rows.start : rows.stop + 1]
        return Coded(offsets - offsets[0], self.codes[offsets[0] : offsets[-1]].astype(INDEX))

    def without_epsilons(self) -> Coded:
        is_real = self.codes != 0
        return self if is_real.all() else Coded(offsets_of(is_real)[self.offsets], self.codes[is_real])


class SymbolTable(Sequence):
    """The names of a tape's symbols, by code. Code 0 is epsilon, whose name is None."""

    def __init__(self, names: Iterable[Hashable] = (), spellings: Mapping[Any, str] | None = None) -> None:
        self.names = tuple(dict.fromkeys(chain([None], names)))
        self.narrowest = np.min_scalar_type(len(self.names))  # the type in which many strings' codes are held
        self.spellings = spellings or {}  # as a Carmel file had them, to which "a" and a are different symbols

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, code: Any) -> Any:
        return self.names[code]

    def __repr__(self) -> str:
        return f"SymbolTable({brief(self.names[1:])})"

    @cached_property
    def codes(self) -> dict[Hashable, int]:
        return dict(zip(self.names, range(len(self.names)), strict=True))

    @cached_property
    def _array(self) -> np.ndarray:
        """With one more name, for the code of an unknown symbol."""
        return np.fromiter((*self.names, None), object, len(self.names) + 1)

    @cached_property
    def _is_letters(self) -> bool:
        return all(isinstance(name, str) and len(name) == 1 for name in self.names[1:])

    def encode(self, names: Iterable[Hashable], unknown: int = -1, dtype: Any = INDEX) -> np.ndarray:
        return np.fromiter(map(self.codes.get, names, repeat(unknown)), dtype)

    def split(self, string: String) -> Sequence[Hashable]:
        """Text is its words or, if every symbol is a letter, its letters: with spaces only if the space is one."""
        if not isinstance(string, str):
            return string
        if not self._is_letters:
            return string.split()
        return string if " " in self.codes else "".join(string.split())

    def encode_strings(self, argument: str, strings: Any) -> Coded:
        """Without epsilons. An unknown symbol gets the code after the last."""
        sizes: list[int] = []

        def symbols_of(string: String) -> Sequence[Hashable]:
            sizes.append(len(symbols := self.split(string)))
            return symbols

        with suppress(TypeError):
            if not isinstance(strings, str):
                codes = self.encode(chain.from_iterable(map(symbols_of, strings)), len(self), self.narrowest)
                return Coded(offsets_of(sizes), codes).without_epsilons()
        raise InputError(f"{argument}: got {brief(strings)}; give a list of strings, each a text or a list of symbols")

    def strings(self, coded: Coded) -> list[tuple[Hashable, ...]]:
        """The names in each string, without epsilons."""
        offsets, codes = coded.without_epsilons()
        names, bounds = tuple(self._array.take(codes).tolist()), offsets.tolist()
        return list(map(names.__getitem__, map(slice, bounds, bounds[1:])))


def merged(tables: Sequence[SymbolTable]) -> SymbolTable:
    spellings = {name: spelling for table in tables[::-1] for name, spelling in table.spellings.items()}
    return SymbolTable(chain.from_iterable(table.names for table in tables), spellings)


@lru_cache(8)
def across(left: SymbolTable, right: SymbolTable) -> tuple[np.ndarray, np.ndarray]:
    """Each code of `left` as a code of `right`, and the reverse; -1 for a symbol that the other lacks."""
    if len(left) > len(right):
        return across(right, left)[::-1]
    there, back = right.encode(left.names), np.full(len(right), -1, INDEX)
    back[there[there >= 0]] = np.flatnonzero(there >= 0)
    return there, back
