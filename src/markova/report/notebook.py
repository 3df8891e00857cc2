"""Models, fits and their uncertainty as HTML tables."""

from typing import Any

import numpy as np

from markova.hmm.learning.result import Fit
from markova.hmm.model import HMM
from markova.report import page
from markova.report.chains import MOST_ROWS
from markova.report.text import Part, fit_parts, model_parts, uncertainty_parts


def as_html(subject: Any) -> str:
    if isinstance(subject, HMM):
        body = model_tables(subject) if subject.n_states <= MOST_ROWS else page.paragraph(repr(subject))
    else:
        body = _joined(fit_parts(subject) if isinstance(subject, Fit) else uncertainty_parts(subject))
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'  # or dollar signs in names would be typeset


def model_tables(model: HMM, shares: np.ndarray | None = None) -> str:
    return _joined(model_parts(model, shares))


def _joined(parts: list[Part]) -> str:
    return "".join(
        "".join(map(page.paragraph, part.split("\n"))) if isinstance(part, str) else page.table(part) for part in parts
    )
