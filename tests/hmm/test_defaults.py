"""What a fit chooses by itself: families, columns, the parameter count, the criteria and the notes."""

import io
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy.stats import norm

import markova
from markova.cli import run
from markova.report.text import describe_fit

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

REGIMES = np.arange(400) // 50 % 2
FLAGS = np.random.default_rng(0).random(400) < np.where(REGIMES, 0.8, 0.1)


@pytest.mark.parametrize(
    "x",
    [
        FLAGS,
        FLAGS.astype(int),
        [*FLAGS.tolist(), None],
        np.r_[FLAGS, np.nan],
        np.c_[FLAGS, np.zeros(400)],
        pd.DataFrame({"flag": FLAGS}),
        pd.Series([*FLAGS, None], dtype="boolean"),
        pl.DataFrame({"flag": FLAGS}),
    ],
)
def test_booleans_and_zero_one_columns_are_bernoulli(x):
    model = markova.fit(x, 2).model
    assert model.emissions.family == "bernoulli"
    assert_allclose(model.emissions.probabilities[:, 0], [0.1, 0.8], atol=0.06)


@pytest.mark.parametrize("options", [{"covariance": "diag"}, {"lags": 1}, {"init": {"means": [0, 1]}}])
def test_gaussian_arguments_keep_a_zero_one_column_gaussian(options):
    assert markova.fit(FLAGS.astype(float), 2, **options).model.emissions.means.shape == (2, 1)


@pytest.mark.parametrize("spelling", [("False", "True"), ("FALSE", "TRUE"), ("0", "1")])
def test_the_command_fits_booleans_as_python_does(tmp_path, monkeypatch, capsys, spelling):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"flag": np.array(spelling)[FLAGS.astype(int)]}).to_csv("flags.csv", index=False)
    assert run(["hmm", "fit", "flags.csv", "--states", "2", "-o", "model.json"]) == 0
    assert run(["hmm", "decode", "model.json", "flags.csv", "-o", "states.csv"]) == 0
    expected = markova.fit(FLAGS, 2).model
    assert_allclose(markova.load("model.json").emissions.probabilities, expected.emissions.probabilities)
    assert pd.read_csv("states.csv")["state"].tolist() == expected.decode(FLAGS).states.tolist()
    capsys.readouterr()
    Path("stream.txt").write_text("\n".join(spelling))
    assert run(["hmm", "filter", "model.json", "stream.txt", "--stream"]) == 0
    assert_allclose(pd.read_csv(io.StringIO(capsys.readouterr().out)), expected.filter([0, 1]))


@pytest.mark.parametrize(
    "get_labels",
    [
        lambda frame: frame.occupied,
        lambda frame: frame.occupied.to_numpy(),
        lambda frame: frame.occupied.map({0: "empty", 1: "full"}),
        lambda frame: frame.occupied.where(frame.index % 7 == 0),
    ],
)
def test_the_source_column_of_the_labels_is_not_modelled(two, get_labels):
    frame = pd.DataFrame({"value": two, "occupied": REGIMES})
    assert markova.fit(frame, labels=get_labels(frame)).model.columns == ("value",)


def test_a_column_from_which_labels_were_computed_is_modelled(two):
    frame = pd.DataFrame({"value": two, "other": two[::-1]})
    assert markova.fit(frame, labels=frame.value > 2.5).model.columns == ("value", "other")


@pytest.mark.parametrize("start", [None, "stationary"])
def test_latent_classes_have_no_transitions(start):
    random = np.random.default_rng(0)
    answers = random.random((600, 4)) < np.array([[0.9] * 4, [0.1] * 4, [0.9, 0.9, 0.1, 0.1]])[np.arange(600) % 3]
    fit = markova.fit(answers, 3, lengths=np.ones(600, int), start=start)
    assert fit.n_parameters == 3 * 4 + 2
    assert fit.model.log_likelihood(answers) == approx(fit.log_likelihood, abs=0.1)
    assert "from" not in describe_fit(fit)


def simulate_autoregression(coefficients, sequence_count, length, seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(sequence_count, length + 30))
    for row in range(len(coefficients), x.shape[1]):
        x[:, row] += x[:, row - len(coefficients) : row] @ coefficients[::-1]
    return x[:, 30:].ravel(), [length] * sequence_count


@pytest.mark.parametrize("coefficients", [[], [0.6], [0.3, 0.4]])
@pytest.mark.parametrize(("sequence_count", "length"), [(300, 6), (1, 600)])
@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_bic_selects_the_true_number_of_lags(coefficients, sequence_count, length, unit):
    x, lengths = simulate_autoregression(np.array(coefficients), sequence_count, length, seed=0)
    x[::47] = np.nan
    criteria = [markova.fit(x * unit, 1, lengths=lengths, lags=lags).bic for lags in range(5)]
    assert np.argmin(criteria) == len(coefficients)


def test_bic_selects_the_true_number_of_lags_with_two_states():
    x, lengths = simulate_autoregression(np.array([0.6]), 200, 8, seed=1)
    x += np.repeat(np.arange(200) % 2 * 8, 8)
    assert np.argmin([markova.fit(x, 2, lengths=lengths, lags=lags).bic for lags in range(4)]) == 1


def test_criteria_score_the_first_row_by_the_marginal_distribution(two):
    fit = markova.fit(two, 1, lags=1)
    log_likelihood = fit.log_likelihood + norm.logpdf(two[0], two.mean(), two.std())
    assert (fit.n_observations, fit.bic) == approx((399, 3 * np.log(400) - 2 * log_likelihood))


@pytest.mark.parametrize("row_count", [100, 1000, 10_000])
def test_a_random_walk_is_noted(row_count):
    walks = np.random.default_rng(0).normal(size=(10, row_count)).cumsum(1)
    assert sum(any("random walk" in note for note in markova.fit(walk, 1).notes) for walk in walks) >= 9


@pytest.mark.parametrize("separation", [0, 5, 1e6])
@pytest.mark.parametrize("duration", [5, 20, 200])
def test_regimes_are_not_taken_for_a_random_walk(separation, duration):
    x = np.random.default_rng(0).normal(np.arange(400) // duration % 2 * separation)
    assert markova.fit(x, 1).notes == ()


def test_a_state_count_at_the_top_of_its_range_is_noted(two):
    for states, is_noted in (range(1, 3), True), ([2, 1], True), (range(1, 4), False), (2, False):
        assert any("most states tried" in note for note in markova.fit(two, states).notes) == is_noted


class WeightedExponential(markova.Family):
    def __init__(self, weights: ArrayLike):
        self.weights = np.asarray(weights)

    def log_density(self, x):
        return np.log(self.weights) - x * self.weights

    def statistics(self, x, posteriors):
        return posteriors.sum(0), posteriors.T @ x[:, 0]

    def update(self, counts, sums):
        return WeightedExponential(counts / sums)

    @classmethod
    def initial(cls, x):
        return cls([1 / x.mean()])


def test_a_family_may_have_a_parameter_named_weights_and_deferred_annotations(tmp_path):
    x = np.random.default_rng(0).exponential(np.where(np.arange(2000) // 50 % 2, 1, 0.05))
    markova.fit(x, 2, family=WeightedExponential).model.save(tmp_path / "model.json")
    assert_allclose(markova.load(tmp_path / "model.json").emissions.weights, [1, 20], rtol=0.1)


@pytest.mark.parametrize(("training", "unknown"), [(list("xyxzy"), "q"), ([0, 1, 0, 2, 1], 7), ([3, 5, 3, 9, 5], 4)])
@pytest.mark.parametrize("mixtures", [1, 2])
def test_an_unknown_symbol_can_be_a_missing_value(training, unknown, mixtures, tmp_path):
    options = {"labels": list("ABABB" * 20), "family": "categorical", "mixtures": mixtures}
    first, second = training[:2]
    strict = markova.fit(training * 20, **options).model
    with pytest.raises(markova.InputError, match=r"row 1: .*handle_unknown='missing'"):
        strict.decode([first, unknown, second])
    markova.fit(training * 20, handle_unknown="missing", **options).model.save(tmp_path / "model.json")
    refitted = markova.fit(training * 20, init=strict, handle_unknown="missing", max_iter=0).model
    for model in markova.load(tmp_path / "model.json"), refitted:
        assert model.log_likelihood([first, unknown, second]) == strict.log_likelihood([first, None, second])
        assert_allclose(model.stream().update(unknown), model.start)


def test_the_command_takes_an_unknown_symbol_as_missing_beside_other_columns(two, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame({"value": two, "kind": np.where(FLAGS, "up", "down")})
    frame.to_csv("training.csv", index=False)
    frame.assign(kind="sideways").to_csv("new.csv", index=False)
    for setting, status in ("error", 1), ("missing", 0):
        assert run(["hmm", "fit", "training.csv", "--states", "2", "--handle-unknown", setting, "-o", "m.json"]) == 0
        assert run(["hmm", "decode", "m.json", "new.csv", "-o", "states.csv"]) == status
    assert "fit with --handle-unknown missing" in capsys.readouterr().err
    assert (pd.read_csv("states.csv")["state"] == REGIMES).mean() > 0.99


def test_convergence_with_a_prior_is_judged_on_the_posterior():
    random = np.random.default_rng(0)
    x = random.normal(np.cumsum(random.random(300) < 0.3) % 2 * 2.0, 1)
    options = {"init": markova.HMM([0.5, 0.5], [[0.55, 0.45], [0.45, 0.55]], markova.Gaussian([0, 2], 1))}
    options["priors"] = {"transitions": markova.Prior(40 * np.eye(2))}
    history = markova.fit(x, max_iter=50, tol=0, **options).history
    for tol in np.abs(np.diff(history))[:10] * 1.001:
        fit = markova.fit(x, tol=tol, **options)
        models = [markova.fit(x, max_iter=fit.iterations + step, tol=0, **options).model for step in (-1, 0)]
        before, after = (model.log_likelihood(x) + 40 * np.log(model.transitions.diagonal()).sum() for model in models)
        assert after - before < tol
