"""How results show in a notebook."""

from importlib import import_module


class Displayed:
    """A notebook calls these hooks, so no code of this package depends on the one above it that writes them."""

    def _repr_html_(self) -> str:
        return import_module("markova.report.notebook").as_html(self)
