"""The model's methods for analysis. Each loads its code on first use."""

from typing import TYPE_CHECKING, Any, cast

import numpy as np

if TYPE_CHECKING:
    from markova.hmm.analysis.forecasts import Forecast
    from markova.hmm.analysis.uncertainty import Uncertainty
    from markova.hmm.model import HMM


class Analyses:
    """A part of `HMM`."""

    def forecast(
        self,
        x: Any,
        horizon: int = 1,
        lengths: Any = None,
        *,
        by: str | None = None,
        covariates: Any = None,
        future: Any = None,
        level: float = 0.95,
        seed: Any = 0,
    ) -> Forecast:
        """The states and observations of the `horizon` rows after each sequence of `x`, with intervals.

        Args:
            future: the model's covariates in those rows, sequence after sequence unless a frame has the column `by`.
            seed: for an autoregression, whose observations after the first step are simulated.
        """
        from markova.hmm.analysis.forecasts import forecast

        model = cast("HMM", self)
        observed = model.observe(x, lengths, by)
        asked = observed.series, horizon, level, future, seed
        return model.ask(lambda _chain, _emissions, rows: forecast(model, rows, *asked), observed, covariates)

    def residuals(
        self,
        x: Any,
        lengths: Any = None,
        *,
        by: str | None = None,
        covariates: Any = None,
        given: str = "past",
        seed: Any = 0,
    ) -> np.ndarray:
        """(T, D) pseudo-residuals, which are standard normal if the model is right, and NaN for a missing value.

        Args:
            given: "past" judges a row by the rows before it, which makes the residuals independent too.
                "others" judges it by all the other rows of its sequence, which finds outliers.
            seed: for counts and symbols, whose residuals are drawn from the range that each value stands for.
        """
        from markova.hmm.analysis.residuals import residuals

        model = cast("HMM", self)
        observed = model.observe(x, lengths, by)
        return observed.in_source_order(model.ask(residuals, observed, covariates, given, seed))

    def uncertainty(
        self,
        x: Any,
        lengths: Any = None,
        *,
        by: str | None = None,
        covariates: Any = None,
        level: float = 0.95,
        bootstrap: int = 0,
        seed: Any = 0,
    ) -> Uncertainty:
        """Standard errors and intervals, for a model that was fitted to `x`. Parameters that were fixed stay so.

        After a fit with labels or weights this raises; use `markova.fit(..., errors=True).uncertainty` instead.

        Args:
            bootstrap: how many simulated data sets to fit, in place of using the observed information.
        """
        from markova.hmm.learning.fitting import estimate_model_uncertainty

        options = {"covariates": covariates, "level": level, "bootstrap": bootstrap, "seed": seed}
        return estimate_model_uncertainty(cast("HMM", self), x, lengths=lengths, by=by, **options)
