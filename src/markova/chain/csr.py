"""Operations on SciPy CSR arrays that need no compiled kernel."""

from typing import Any

import numpy as np
from scipy import sparse


def get_arc_sources(arcs: Any) -> np.ndarray:
    """Return the row of each stored entry."""
    return np.repeat(np.arange(arcs.shape[0], dtype=arcs.indices.dtype), np.diff(arcs.indptr))


def remove_loops(arcs: Any) -> Any:
    """Return a copy with no diagonal and no stored zeros."""
    data = np.where(get_arc_sources(arcs) == arcs.indices, 0.0, arcs.data)
    result = sparse.csr_array((data, arcs.indices.copy(), arcs.indptr.copy()), shape=arcs.shape)
    result.eliminate_zeros()
    return result
