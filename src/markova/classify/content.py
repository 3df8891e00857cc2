"""Models as plain content and back. Whatever a kernel will use as an index is checked on the way in."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
import numpy as np

from markova.classify.rows import MOST_CELLS, Layout, check_size, plain
from markova.data.saved import Array, checked, restored, stored
from markova.errors import InputError

Count = Annotated[int, msgspec.Meta(ge=0, le=MOST_CELLS)]


class _Shape(msgspec.Struct):
    n_classes: Annotated[int, msgspec.Meta(ge=1, le=1_000_000)]
    n_numbers: Count
    sizes: list[Count]
    n_sparse: Count


def content_of(layout: Layout, n_classes: int, **fields: Any) -> dict[str, Any]:
    shape = _Shape(n_classes, layout.n_numbers, list(layout.sizes), layout.n_sparse)
    written = {name: stored(value) if isinstance(value, np.ndarray) else value for name, value in fields.items()}
    return msgspec.structs.asdict(shape) | written


def sparse_counts(counts: np.ndarray) -> dict[str, np.ndarray]:
    """A table that is mostly zeros, as the fields that `Reader.counts` reads."""
    cells = np.flatnonzero(counts)
    return {"cells": cells.astype(np.int32), "counts": counts.ravel()[cells].astype(np.float64)}


def require(is_sound: Any, field: str, wanted: str) -> None:
    if not np.all(is_sound):
        raise InputError(f"{field}: is damaged; it must hold {wanted}")


class Reader:
    """What `content_of` wrote."""

    def __init__(self, content: Mapping[str, Any]) -> None:
        shape = checked(content, _Shape)
        self._content, self.n_classes = content, shape.n_classes
        self.layout = Layout(shape.n_numbers, tuple(shape.sizes), shape.n_sparse)
        require(not (shape.n_sparse and (shape.sizes or shape.n_numbers)), "n_sparse", "zero for a table")
        check_size("sizes", self.layout.n_items, "the categories")

    def value(self, field: str, kind: Any) -> Any:
        try:
            return checked(self._content.get(field), kind)
        except InputError as error:
            raise InputError(f"{field}: {error}") from None

    def array(self, field: str, dtype: Any, *shape: int | None) -> np.ndarray:
        return plain(restored(field, self.value(field, Array), dtype, shape), dtype)

    def numbers(self, field: str, *shape: int | None, least: float = -1e300) -> np.ndarray:
        array = self.array(field, np.float64, *shape)
        require((array >= least) & (array <= 1e300), field, "finite numbers" + " from 0 up" * (least == 0))
        return array

    def read_finite_array(self, field: str, *shape: int | None) -> np.ndarray:
        """Like `numbers`, without its limit on magnitudes, for fields that are on the scale of the user's data."""
        array = self.array(field, np.float64, *shape)
        require(np.isfinite(array), field, "finite numbers")
        return array

    def indices(self, field: str, length: int | None, limit: Any, least: int = 0) -> np.ndarray:
        array = self.array(field, np.int32, length)
        require((array >= least) & (array < limit), field, "whole numbers in range")
        return array

    def starts(self, field: str, n_groups: int | None, n_entries: int) -> np.ndarray:
        """Where each group begins among the entries, and where the last one ends."""
        array = self.array(field, np.int64, None if n_groups is None else n_groups + 1)
        is_whole = len(array) and array[0] == 0 and array[-1] == n_entries and array.min() >= 0
        require(is_whole and (np.diff(array) >= 0).all(), field, f"positions that rise from 0 to {n_entries}")
        return array

    def counts(self, n_rows: int, field: str = "counts", least: float = 0) -> np.ndarray:
        check_size(field, n_rows * self.n_classes, "the table")
        table = np.zeros((n_rows, self.n_classes))
        cells = self.indices("cells", None, table.size)
        table.ravel()[cells] = self.numbers(field, len(cells), least=least)
        return table
