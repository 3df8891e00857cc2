"""Families with a column for each state: precomputed log-likelihoods and a classifier's probabilities."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy.special import softmax

import markova
from markova.cli import run

STAGES = ["wake", "light", "deep"]
PRIORS = np.array([0.6, 0.3, 0.1])
INDICES = np.tile(np.repeat([0, 1, 2], [120, 60, 20]), 5)
LABELS = np.array(STAGES)[INDICES]
LOG_LIKELIHOODS = -0.5 * (np.random.default_rng(0).normal(2.0 * INDICES)[:, None] - [0, 2, 4]) ** 2
POSTERIORS = softmax(LOG_LIKELIHOODS + np.log(PRIORS), axis=1)
INPUTS = {"precomputed": LOG_LIKELIHOODS, "class-probabilities": POSTERIORS}


@pytest.mark.parametrize("family", INPUTS)
@pytest.mark.parametrize("template", ["{}", "p_{}", "{} score", "P({})"])
@pytest.mark.parametrize("options", [{"labels": LABELS}, {"states": ["deep", "wake", "light"]}])
def test_columns_are_matched_to_states_by_name(family, template, options):
    frame = pd.DataFrame(INPUTS[family], columns=[template.format(stage.title()) for stage in STAGES])
    frame["heart_rate"] = np.random.default_rng(0).normal(size=len(frame))
    model = markova.fit(frame, family=family, **options).model
    assert (model.decode(frame[frame.columns[::-1]]).states == LABELS).mean() > 0.98


def test_labelled_states_take_the_order_of_their_columns():
    model = markova.fit(pd.DataFrame(LOG_LIKELIHOODS, columns=STAGES), labels=LABELS, family="precomputed").model
    assert (model.decode(LOG_LIKELIHOODS).states == LABELS).mean() > 0.98


@pytest.mark.parametrize("family", INPUTS)
def test_an_array_in_another_order_than_the_labels_is_rejected(family):
    with pytest.raises(markova.InputError, match=r"the labels suggest \['wake', 'light', 'deep'\]"):
        markova.fit(INPUTS[family], labels=LABELS, family=family)
    assert markova.fit(INPUTS[family], STAGES, labels=LABELS, family=family).model.states == tuple(STAGES)


def test_a_state_without_a_column_is_named():
    with pytest.raises(markova.InputError, match="none for 'deep'"):
        markova.fit(pd.DataFrame(POSTERIORS, columns=["wake", "light", "N3"]), STAGES, family="class-probabilities")


def test_dividing_by_the_priors_recovers_the_likelihoods(tmp_path):
    markova.fit(POSTERIORS, labels=INDICES, family="class-probabilities").model.save(tmp_path / "model.json")
    model = markova.load(tmp_path / "model.json")
    expected = markova.fit(LOG_LIKELIHOODS, labels=INDICES, family="precomputed").model.smooth(LOG_LIKELIHOODS)
    assert_allclose(model.emissions.priors, PRIORS)
    assert_allclose(model.smooth(POSTERIORS), expected, atol=1e-12)


def test_priors_without_labels_are_the_mean_probabilities(tmp_path):
    frame = pd.DataFrame(POSTERIORS, columns=STAGES)
    frame[:300].to_parquet(tmp_path / "1.parquet")
    frame[300:].to_parquet(tmp_path / "2.parquet")
    for x in frame, markova.Dataset(tmp_path):
        model = markova.fit(x, STAGES[::-1], family="class-probabilities").model
        assert_allclose(model.emissions.priors, POSTERIORS.mean(0)[::-1])


def test_priors_by_name_follow_the_states():
    transitions = {"a": {"a": 0.5, "b": 0.5}, "b": {"a": 0.5, "b": 0.5}}
    model = markova.HMM([0.5, 0.5], transitions, markova.ClassProbabilities({"b": 0.2, "a": 0.8}))
    assert model.filter([[0.8, 0.2], [None, None]]) == approx(np.full((2, 2), 0.5))


def test_a_stream_matches_a_mapping_to_the_states_by_name():
    model = markova.HMM([0.5, 0.5], np.full((2, 2), 0.5), markova.ClassProbabilities([0.5, 0.5]), ["a", "b"])
    assert model.stream().update({"b": 0.9, "a": 0.1}) == approx([0.1, 0.9])


def test_an_isolated_wrong_certainty_is_smoothed_away():
    one_hot = np.eye(3)[INDICES]
    model = markova.fit(one_hot, labels=INDICES, family="class-probabilities").model
    one_hot[60] = [0, 0, 1]
    assert_array_equal(model.decode(one_hot).states, INDICES)


@pytest.mark.parametrize("rows", [POSTERIORS, POSTERIORS.round(2), POSTERIORS * 100, POSTERIORS[:1]])
def test_probabilities_are_not_taken_for_log_likelihoods(rows):
    model = markova.HMM(PRIORS, np.tile(PRIORS, (3, 1)), markova.Precomputed(3))
    with pytest.raises(markova.InputError, match="class-probabilities"):
        model.decode(rows)


@pytest.mark.parametrize(("rows", "message"), [(LOG_LIKELIHOODS, "precomputed"), (POSTERIORS / 2, "sum to 1")])
def test_other_values_are_not_taken_for_probabilities(rows, message):
    with pytest.raises(markova.InputError, match=message):
        markova.fit(rows, 3, family="class-probabilities")


@pytest.mark.parametrize("options", ["--labels stage", "--states deep,wake,light", "--exclude stage"])
def test_the_command_matches_columns_by_name(tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(POSTERIORS, columns=STAGES).assign(stage=LABELS).to_csv("in.csv", index=False)
    assert run(f"hmm fit in.csv --family class-probabilities {options} -o model.json --plot fit.svg".split()) == 0
    assert run(["hmm", "decode", "model.json", "in.csv", "-o", "out.csv"]) == 0
    assert (pd.read_csv("out.csv")["state"] == LABELS).mean() > 0.98
