"""The trainable parameters of each member of a cascade, and how they give the log weights of a machine's arcs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from markova.data.checks import brief
from markova.errors import InputError
from markova.fst.machine import Fst
from markova.fst.normalisation import Rivals, closed, opened

if TYPE_CHECKING:
    from markova.fst.arc_hmm import ArcHMM
    from markova.hmm.model import HMM

type Trainable = Fst | ArcHMM | HMM


class Parameterization(Protocol):
    machine: Fst
    """The machine whose arcs the E-step counts."""
    initial_parameters: np.ndarray
    """The logarithms of the parameters, before normalization."""

    def compute_arc_weights(self, parameters: np.ndarray) -> np.ndarray: ...

    def estimate_counts(self, arc_counts: np.ndarray, smoothing: float) -> np.ndarray:
        """Return the expected count of each parameter, plus `smoothing`."""

    def normalize_parameters(self, log_values: np.ndarray, fallback: np.ndarray | None = None) -> np.ndarray:
        """Normalize each distribution. One whose values are all zero is taken from `fallback`."""

    def create_model(self, parameters: np.ndarray) -> Trainable: ...


class ArcParameters:
    """Each arc of a machine is a parameter."""

    def __init__(self, model: Fst, normalization: Any) -> None:
        self._model, self.machine = model, opened(model, normalization)
        self._groups, self.initial_parameters = Rivals(self.machine, normalization), self.machine.graph.weights

    def compute_arc_weights(self, parameters: np.ndarray) -> np.ndarray:
        return parameters

    def estimate_counts(self, arc_counts: np.ndarray, smoothing: float) -> np.ndarray:
        return arc_counts + smoothing

    def normalize_parameters(self, log_values: np.ndarray, fallback: np.ndarray | None = None) -> np.ndarray:
        return self._groups.share_out(log_values, fallback)

    def create_model(self, parameters: np.ndarray) -> Fst:
        return closed(self.machine, self._model, parameters)


def parameterize_model(model: Trainable, normalization: Any, is_source: bool) -> Parameterization:
    """`is_source` is whether the model generates its strings, so that "auto" normalizes a machine jointly."""
    if isinstance(model, Fst):
        automatic = "joint" if is_source else "conditional"
        return ArcParameters(model, automatic if normalization == "auto" else normalization)
    from markova.fst.hmm_parameters import parameterize_hmm

    if normalization not in ("auto", "joint"):
        raise InputError(f"normalise: expected 'auto', 'joint' or 'fixed' for an HMM, got {brief(normalization)}")
    return parameterize_hmm(model)


def validate_models(models: Any) -> list[Trainable]:
    members = list(models) if isinstance(models, Sequence) else [models]
    if not members or not all(isinstance(member, Fst) or _is_hmm(member) for member in members):
        raise InputError(f"machines: got {brief(models)}; give machines, each an Fst, an ArcHMM or an HMM")
    return members


def _is_hmm(model: Any) -> bool:
    from markova.fst.arc_hmm import ArcHMM
    from markova.hmm.model import HMM

    return isinstance(model, ArcHMM | HMM)
