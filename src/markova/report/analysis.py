"""A model beside its data, as pictures and as one page."""

from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from markova.data.files import PathLike, atomic_path
from markova.data.observations import columns_of
from markova.engine import inference
from markova.errors import InputError
from markova.hmm.analysis.residuals import residuals
from markova.hmm.learning.em import Estimate
from markova.hmm.learning.observation_count import count_observations
from markova.hmm.learning.presample import score_presample
from markova.hmm.learning.result import compute_aic, compute_bic
from markova.hmm.model import HMM
from markova.report import figures, page, plots
from markova.report.clock import times_of
from markova.report.estimates import column_names, estimates_table
from markova.report.notebook import model_tables

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from markova.hmm.analysis.uncertainty import Uncertainty

MOST_STATES = 100
MOST_EFFORT = 2e10  # parameters times the multiplications of a pass, past which a page does not wait for errors


class Report:
    """Each `plot_` method returns a Matplotlib figure, and `save` writes them all in one self-contained HTML page.

    Args:
        model: a model, or a fit, whose standard errors are used if it has them.
        x: the observations. They, `lengths`, `by` and `covariates` are as in the model's methods.
    """

    def __init__(
        self, model: Any, x: Any, lengths: Any = None, *, by: str | None = None, covariates: Any = None, title: str = ""
    ) -> None:
        self.model: HMM = getattr(model, "model", model)
        if not isinstance(self.model, HMM):
            raise InputError(f"model: got {type(model).__name__}; give a markova.HMM or the result of markova.fit")
        if self.model.n_states > MOST_STATES:
            raise InputError(f"model: a report can show {MOST_STATES} states, and it has {self.model.n_states}")
        if not find_spec("matplotlib"):
            raise InputError('a report needs Matplotlib: run pip install ".[plot]" in the Markova folder')
        self.title, self._fit = title or "Hidden Markov model", None if model is self.model else model
        self._source = {"x": x, "lengths": lengths, "by": by, "covariates": covariates}
        self._observed = observed = self.model.observe(x, lengths, by)
        self._rows = self.model.ask(lambda _chain, _emissions, rows: rows, observed, covariates)
        self._asked = self.model.chain, self.model.emissions, self._rows
        self._log_likelihood, self._beliefs = self.model.ask(inference.smoothed, observed, covariates)
        series = observed.series
        self._names = list(series.columns) if series else column_names(self.model, len(columns_of(observed.data)))
        self._times = times_of(series, x)
        self._lengths = np.diff(observed.offsets)

    def plot_series(self) -> Figure:
        """The observations, coloured by the likeliest path."""
        columns = dict(zip(self._names, columns_of(self._observed.data), strict=True))
        path = inference.viterbi(*self._asked)[1]
        return plots.plot_states(columns, path, self.model.states, self._times, self._lengths)

    def plot_probabilities(self) -> Figure:
        """Each state's probability, given the whole sequence."""
        return figures.plot_probabilities(self._beliefs, self.model.states, self._times, self._lengths)

    def plot_densities(self) -> Figure:
        """The fitted densities over the data."""
        model = self.model
        return figures.plot_densities(model.emissions, self._rows.values, self._beliefs, self._names, model.states)

    def plot_transitions(self) -> Figure:
        """The transition diagram."""
        return figures.plot_transitions(self.model)

    def plot_effects(self) -> Figure:
        """The transitions as each covariate goes through its range."""
        if self._rows.covariates is None:
            raise InputError("model: its transitions depend on no covariates, so there are no effects to plot")
        return figures.plot_effects(self.model, self._rows.covariates)

    def plot_residuals(self) -> Figure:
        """The pseudo-residuals, given the past."""
        found = residuals(*self._asked, "past", 0)
        if not np.isfinite(found).any():
            raise InputError("x: no value has a residual")
        return figures.plot_residuals(found, self._names, self._times, self._observed.offsets)

    @cached_property
    def _is_training_data(self) -> bool:
        """Whether there is a fit, and its log-likelihood is that of the report's data."""
        if not self._fit:
            return False
        log_likelihood = self._fit.unregularized_model.log_likelihood(**self._source)
        return bool(np.isclose(self._fit.log_likelihood, log_likelihood, rtol=1e-8))

    def _uncertainty(self) -> Uncertainty:
        if self._fit and self._fit.uncertainty:
            return self._fit.uncertainty
        if self._fit and not self._is_training_data:
            raise InputError("the fit had labels, weights or other data; give it errors=True")
        n_states = self.model.n_states
        if self.model.n_parameters * len(self._beliefs) * n_states * (n_states + 16) > MOST_EFFORT:
            raise InputError("they would take minutes; ask for them when fitting")
        return self.model.uncertainty(**self._source)

    def _facts(self) -> dict[str, str]:
        model = self.model
        count = (self._fit or model).n_parameters
        if self._fit and self._is_training_data:
            score, aic, bic = self._fit.log_likelihood, self._fit.aic, self._fit.bic
        else:
            score = self._log_likelihood
            presample_score, presample_count = score_presample(Estimate(model.chain, model.emissions), self._rows)
            row_count = count_observations(self._rows, model.emissions) + presample_count
            aic = compute_aic(score + presample_score, count)
            bic = compute_bic(score + presample_score, count, row_count)
        sizes = {"states": model.n_states, "rows": len(self._beliefs), "sequences": len(self._lengths)}
        facts = {name: f"{size:,}" for name, size in {**sizes, "parameters": count}.items()}
        return facts | {"log-likelihood": f"{score:,.2f}", "AIC": f"{aic:,.1f}", "BIC": f"{bic:,.1f}"}

    @cached_property
    def html(self) -> str:
        """The whole page. It has no script, and loads nothing."""
        model, text, picture = self.model, page.paragraph, page.picture
        sections = {
            "States": [model_tables(model, self._beliefs.mean(0))],
            "The series": [text(page.SERIES), picture(self.plot_series())],
            "State probabilities": [text(page.PROBABILITIES), picture(self.plot_probabilities())],
            "Fitted densities": [text(page.DENSITIES), picture(self.plot_densities())],
            "Transitions": [text(page.TRANSITIONS), picture(self.plot_transitions())],
        }
        if model.effects and 1 < model.n_states <= 8:
            sections["Transitions"] += [text(page.EFFECTS), picture(self.plot_effects())]
        try:
            sections["Residuals"] = [text(page.RESIDUALS), picture(self.plot_residuals())]
        except InputError as reason:
            sections["Residuals"] = [page.remark(f"There are none: {reason}.")]
        try:
            found = self._uncertainty()
            source = text(f"Standard errors and intervals are from {found.method}.")
            sections["Parameters"] = [source, *map(page.remark, found.notes), page.table(estimates_table(found))]
        except InputError as reason:
            sections["Parameters"] = [page.remark(f"They are listed above, without standard errors: {reason}.")]
        return page.document(self.title, self._facts(), self._fit.notes if self._fit else (), sections)

    def save(self, path: PathLike) -> None:
        """Write the page, whole or not at all."""
        if not str(path).lower().endswith((".html", ".htm")):
            raise InputError(f"{path}: give a name that ends in .html")
        content = self.html
        with atomic_path(path) as draft:
            draft.write_text(content, "utf-8")

    def _repr_html_(self) -> str:
        return page.framed(self.html)
