"""The start that `start="stationary"` stands for."""

from typing import Any

import numpy as np

from markova.chain import dense
from markova.chain.model import MarkovChain
from markova.engine.blas import single_threaded_blas
from markova.errors import InputError


@single_threaded_blas
def stationary_law(matrix: Any, end: Any) -> np.ndarray:
    if end is not None:
        raise InputError("start: a chain that ends has no stationary law; leave out one or the other")
    if isinstance(matrix, np.ndarray) and matrix.min() > 0:  # so the search for closed classes has nothing to find
        return dense.stationary(matrix)
    laws = MarkovChain(matrix).stationary_laws()
    if len(laws) > 1:
        raise InputError(f"start: the transitions have {len(laws)} closed classes, so no one stationary law")
    return laws[0]
