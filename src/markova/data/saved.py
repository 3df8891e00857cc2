"""The saved-model format: JSON, or TOML when typed by hand, checked against a schema. Nothing in a file is run."""

from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from markova.data.files import PathLike, atomic_path, read_text, source_name
from markova.errors import InputError

VERSION = 1
MOST_LISTED = 10_000  # entries of an array that are written as numbers


def write_model(path: PathLike, kind: str, content: dict[str, Any]) -> None:
    """Numbers are written with every digit, so that reading gives them back exactly."""
    if str(path).lower().endswith((".toml", ".gz")):
        raise InputError(f"{path}: models are saved as plain JSON; give a name that ends in .json")
    text = _layout({"format": "markova", "version": VERSION, "kind": kind, **content}, "")
    with atomic_path(path) as draft:
        draft.write_text(text + "\n", "utf-8")


def _layout(value: Any, indent: str) -> str:
    """JSON with a line for each field and for each row of a table."""
    value = value.tolist() if isinstance(value, np.ndarray) else value
    inner = indent + "  "
    if isinstance(value, dict):
        lines = (f"{inner}{_layout(key, inner)}: {_layout(item, inner)}" for key, item in value.items())
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], list | dict):
        return "[\n" + ",\n".join(inner + _layout(item, inner) for item in value) + f"\n{indent}]"
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()


def read_model(path: PathLike, encoding: str | None = None) -> tuple[Any, dict[str, Any]]:
    """The kind of model that a file holds, if it says, and its other fields. A typed model may leave out the header."""
    return parse_model(read_text(path, encoding), source_name(path))


def parse_model(text: str, source: str) -> tuple[Any, dict[str, Any]]:
    if not (text := text.strip()):
        raise InputError(f"{source}: is empty; give a saved model")
    language = msgspec.json if text.startswith("{") else msgspec.toml
    try:
        content = language.decode(text)
    except (msgspec.DecodeError, RecursionError, ValueError) as error:
        problem = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise InputError(f"{source}: not a whole model in JSON or TOML: {problem}") from None
    if (found := content.pop("format", "markova")) != "markova":
        raise InputError(f"{source}: its format is {found!r}; give a model whose format is 'markova'")
    if (version := content.pop("version", VERSION)) != VERSION:
        raise InputError(f"{source}: has format version {version!r}, and this Markova reads {VERSION}; upgrade it")
    return content.pop("kind", None), content


def checked[Schema: msgspec.Struct](content: Any, schema: type[Schema]) -> Schema:
    try:
        return msgspec.convert(content, schema)
    except msgspec.ValidationError as error:
        raise InputError(str(error)) from None


class Packed(msgspec.Struct, forbid_unknown_fields=True):
    """An array as little-endian bytes, which JSON holds in base64."""

    dtype: Literal["float64", "float32", "int64", "int32", "int16", "int8", "uint8", "uint16", "bool"]
    shape: list[Annotated[int, msgspec.Meta(ge=0)]]
    data: bytes


Array = list[Any] | Packed
"""In a schema, a field that `stored` wrote."""


def stored(array: np.ndarray) -> Any:
    """Readable lists if the array is small, and packed if it is large or holds what JSON has no number for."""
    if 0 < array.size <= MOST_LISTED and np.isfinite(array).all():
        return array.tolist()
    data = array.astype(array.dtype.newbyteorder("<")).tobytes()
    return {"dtype": array.dtype.name, "shape": list(array.shape), "data": data}


def restored(field: str, value: Array, dtype: Any, shape: tuple[int | None, ...]) -> np.ndarray:
    """The array that `stored` wrote. None in `shape` stands for any length; the caller checks the values."""
    try:
        if isinstance(value, Packed):
            found = np.frombuffer(value.data, np.dtype(value.dtype).newbyteorder("<")).reshape(value.shape)
        else:
            found = np.array(value)
        array = found.astype(dtype, casting="same_kind" if found.size else "unsafe")
    except TypeError, ValueError, OverflowError:
        raise InputError(f"{field}: is not a whole array of {np.dtype(dtype).name}") from None
    if array.dtype.kind != "f" and not np.array_equal(array, found):
        raise InputError(f"{field}: holds a number outside the range of {array.dtype.name}")
    if array.ndim != len(shape) or any(n not in (None, size) for n, size in zip(shape, array.shape, strict=True)):
        raise InputError(f"{field}: has shape {array.shape}; give {shape}".replace("None", "any"))
    return array
