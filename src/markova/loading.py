"""Opening a saved model of any kind."""

from importlib import import_module
from typing import Any

from markova.data.files import PathLike, source_name
from markova.data.saved import read_model
from markova.errors import InputError

PACKAGES = {"hmm": "hmm", "chain": "chain", "fst": "fst", "arc-hmm": "fst", "classifier": "classify", "tagger": "tag"}


def load(path: PathLike, encoding: str | None = None, *, kind: str | None = None) -> Any:
    """Read a model that `save` wrote, or one typed in TOML. Nothing in the file is run.

    `kind` refuses a model of any other kind. A file that names none holds this kind, or else an HMM.
    """
    found, content = read_model(path, encoding)
    found, wanted = found or kind or "hmm", [kind] if kind else list(PACKAGES)
    try:
        if found not in wanted:
            raise InputError(f"holds a markova {found} model; give a markova {' or '.join(wanted)} model")
        return import_module(f"markova.{PACKAGES[found]}.storage").restore(content)
    except InputError as error:
        raise InputError(f"{source_name(path)}: {error}") from None
