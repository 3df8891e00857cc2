"""Markov chains, dense and sparse. Names are imported on first use, since an HMM needs only the checks from here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from markova.chain.building import from_edges
    from markova.chain.fitting import ChainFit, fit
    from markova.chain.model import Absorption, CommunicatingClass, MarkovChain
    from markova.chain.reading import read

__all__ = ["Absorption", "ChainFit", "CommunicatingClass", "MarkovChain", "fit", "from_edges", "read"]
_HOMES = {"from_edges": "building", "ChainFit": "fitting", "fit": "fitting", "read": "reading"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'markova.chain' has no attribute {name!r}")
    return globals().setdefault(name, getattr(import_module(f"markova.chain.{_HOMES.get(name, 'model')}"), name))
