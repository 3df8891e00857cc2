"""Values from the literature and from statsmodels, on real series."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.special import expit

import markova


def standardised(column):
    return (column - column.mean()) / column.std()


def test_earthquakes_with_a_stationary_start(series):
    """Zucchini and MacDonald."""
    counts = pd.read_csv(series / "earthquakes.csv")["count"]
    two, three = (markova.fit(counts, k, family="poisson", start="stationary") for k in (2, 3))
    assert_allclose([two.log_likelihood, three.log_likelihood], [-342.31827, -329.46028], atol=1e-5, rtol=0)
    assert_allclose(three.model.emissions.rates[:, 0], [13.146, 19.721, 29.714], atol=1e-3)
    assert_allclose(
        three.model.forecast(counts, 10).states[::9], [[0.951, 0.028, 0.021], [0.674, 0.22, 0.107]], atol=5e-4
    )


def test_speed_with_transitions_on_the_pay_off(series):
    """Visser and Speekenbrink. Their values are those of a move that is driven by the row left."""
    speed = pd.read_csv(series / "speed.csv")
    one = markova.fit(speed.rt, 2, covariates=standardised(speed.Pacc).shift())
    both = markova.fit(speed, 2, columns=["rt", "corr"], by="series", covariates=speed.Pacc.shift())
    assert one.log_likelihood == pytest.approx(-44.2, abs=0.005)
    assert both.log_likelihood == pytest.approx(-248.972219, abs=1e-4)


def test_elk(series):
    """The parameters are those of moveHMM's guide."""
    elk = pd.read_csv(series / "elk.csv").assign(water=lambda elk: standardised(elk.dist_water))
    means, deviations = np.array([[0.355005, 3.363565], [0.377972, 4.328807]])
    steps = markova.ZeroInflated([0.001976, 6.4e-9], markova.Gamma(means, (means / deviations) ** 2))
    angles, (up, down) = markova.VonMises([-2.995656, 0.125106], [0.599742, 0.228482]), expit([-2.050516, -0.690202])
    families = {"step_km": "zero-inflated-gamma", "angle_as_published": "von-mises"}
    model = markova.HMM(
        [0.248383, 0.751617],
        [[1 - up, up], [down, 1 - down]],
        markova.Independent([steps, angles]),
        effects=markova.Effects([[0, -0.359824], [1.077818, 0]], "water"),
        columns=list(families),
    )
    assert model.log_likelihood(elk, by="ID") == pytest.approx(-1887.47509, abs=1e-5)
    assert markova.fit(elk, 2, family=families, by="ID", transitions_on="water").log_likelihood > -1887.47509


@pytest.mark.parametrize(("covariance", "lags"), [("tied", 0), ("diag", 0), ("tied", 1)])
def test_gnp_as_statsmodels_fits_it(series, covariance, lags):
    growth = pd.read_csv(series / "hamilton_gnp.csv").growth.to_numpy()
    fit = markova.fit(growth, 2, covariance=covariance, lags=lags, start="stationary", errors=True, tol=1e-10)
    is_tied, errors = covariance == "tied", fit.uncertainty.standard_errors
    peer = sm.tsa.MarkovRegression(growth[lags:], 2, exog=growth[:-1] if lags else None, switching_variance=not is_tied)
    theirs = peer.fit()
    means = [errors["intercepts"], errors["slopes"]] if lags else [errors["means"]]
    own = [errors["transitions"][:, 0], *means, errors["covariances"][int(is_tied) :]]
    assert fit.log_likelihood == pytest.approx(theirs.llf, abs=1e-6)
    assert_allclose(np.concatenate([part.ravel() for part in own]), theirs.bse, rtol=1e-3)
