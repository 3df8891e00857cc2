"""Building, asking, sampling and saving a model."""

import json
import re
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

import markova
from markova import HMM, Categorical, Gaussian, InputError, Poisson

EVEN = [[0.5, 0.5], [0.5, 0.5]]


@pytest.fixture
def cipher(examples):
    return markova.load(examples / "cipher.toml")


@pytest.mark.parametrize(
    ("word", "path", "joint", "total", "belief"),
    [
        ("ητ", "is", 0.0384, 0.0613, [72 / 613, 18 / 613, 47 / 613, 476 / 613]),
        ("ωηα", "psa", 0.00049, 0.004548, [161 / 379, 579 / 3032, 151 / 1516, 863 / 3032]),
        ("γαω", "sap", 0.000945, 0.006774, [797 / 9032, 1843 / 27096, 4465 / 9032, 9467 / 27096]),
        ("ωαγτ", "pass", 0.0004536, 0.0024371325, [86090 / 324951, 2155 / 29541, 6356 / 108317, 196088 / 324951]),
    ],
)
def test_the_cipher_by_hand(cipher, word, path, joint, total, belief):
    best = cipher.decode(word)
    assert "".join(best.states) == "".join(cipher.decode(word, method="posterior").states) == path
    assert np.exp([best.log_prob, cipher.log_likelihood(word)]) == pytest.approx([joint, total], rel=1e-13)
    assert_allclose(cipher.filter(word)[-1], belief, rtol=1e-13)


@pytest.mark.parametrize("length", [1, 2, 3, 4])
def test_all_words_of_a_length_sum_to_one(cipher, length):
    words = "".join(map("".join, product("ατηγω", repeat=length)))
    assert np.exp(cipher.sequence_log_likelihoods(words, [length] * 5**length)).sum() == pytest.approx(1, rel=1e-13)


def test_a_tie_goes_to_the_earlier_state_counting_from_the_end(cipher):
    words = ["ταατ", "τααγ", "ττττ", "τττγ", "τηητ", "τηηγ"] * 300
    found = "".join(cipher.decode("".join(words), [4] * len(words)).states)
    assert found == "ssasssasssasssasssisssis" * 300


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: HMM([0.5, 0.6], EVEN, Poisson([1, 2])), "start: the probabilities sum to 1.1"),
        (
            lambda: HMM([1, 0], [[1, 0], [0.3, 0.6]], Poisson([1, 2]), "ab"),
            "transitions, row 'b': the probabilities sum to 0.9",
        ),
        (lambda: HMM([1, 0], [[1, np.nan], [0, 1]], Poisson([1, 2])), "transitions, row 0: got nan"),
        (lambda: HMM([1, 0], sparse.csr_array([[1, 0], [1.5, -0.5]]), Poisson([1, 2])), "row 1: got -0.5"),
        (lambda: HMM([1, 0], np.eye(3), Poisson([1, 2])), "transitions: got shape (3, 3); give (2, 2)"),
        (lambda: HMM([1, 0], EVEN, Poisson([1, 2, 3]), "ab"), "they have 3 states, but the model has 2"),
        (lambda: HMM([1, 0], EVEN, Poisson([1, 2]), "aa"), "'a' appears more than once"),
        (lambda: HMM({"c": 1}, EVEN, Poisson([1, 2]), "ab"), "start: 'c' is not among 'a', 'b'"),
        (lambda: HMM([1, 0], EVEN, Poisson({"a": 1, "c": 2}), "ab"), "emissions: 'c' is not among 'a', 'b'"),
        (lambda: HMM([1, 0], EVEN, Poisson([1, 2]), end=[0.1, 0]), "transitions and end, row 0"),
        (lambda: Poisson([1, -2]), "rates, entry 1: got -2"),
        (lambda: Categorical([[0.5, 0.5]], "abc"), "got 3 names for 2 columns"),
        (lambda: Categorical([[0.5, 0.5], [1]]), "probabilities: got"),
        (lambda: Gaussian([0, 1], [1, 0]), "covariances, row 1: got 0"),
        (lambda: Gaussian([0, np.inf], [1, 1]), "means, entry 1: got inf"),
        (lambda: Gaussian([[0, 0]], [[[1, 2], [2, 1]]]), "not positive definite"),
        (lambda: Gaussian([[0, 0]], [[[1, 0.5], [0, 1]]]), "a symmetric matrix"),
        (lambda: Gaussian([[0, 0]], [[1, 1, 1]]), "covariances: got shape (1, 3)"),
        (lambda: HMM([1, 0], EVEN, Gaussian([0, 1], [1, 2], "tied")), "the same matrix for every state"),
    ],
)
def test_a_bad_model_is_refused_by_place(build, message):
    with pytest.raises(InputError, match=re.escape(message)):
        build()


@pytest.mark.parametrize(
    ("x", "lengths", "message"),
    [
        ([], None, "x: is empty"),
        (3.0, None, "x: got 3.0"),
        (np.zeros((2, 2, 2)), None, "got shape (2, 2, 2)"),
        ([[1, 2], [3]], None, "rows differ in length"),
        ([1, 2, np.inf], None, "row 2: got inf"),
        ([1, "two", 3], None, "row 1: got 'two'"),
        ([1j, 2], None, "complex"),
        ([1, 2, 3], [1, 1], "they sum to 2, but x has 3 rows"),
        ([1, 2, 3], [[1, 1], 1], "lengths: got [[1, 1], 1]"),
        ([1, 2, 3], [3, 0], "lengths, entry 1: got 0"),
        ([1, 2, 3], [1.5, 1.5], "lengths, entry 0: got 1.5"),
    ],
)
def test_bad_observations_are_refused_by_place(gm, x, lengths, message):
    with pytest.raises(InputError, match=re.escape(message)):
        gm.decode(x, lengths)


@pytest.mark.parametrize("count", [-1, 1.5])
def test_a_count_is_whole_and_not_negative(count):
    with pytest.raises(InputError, match=f"row 1: got {count}; give a count"):
        HMM([1], [[1]], Poisson([2])).log_likelihood([1, count])


def test_every_form_of_input_gives_the_same_answer(gm):
    x = np.array([0.0, 1, np.nan, 5, 4])
    forms = [[0, 1, None, 5, 4], x.astype(np.float32), x.astype(">f8"), x[:, None], np.c_[x, x][:, 1], tuple(x)]
    forms += [np.ma.masked_equal([0, 1, 9, 5, 4], 9), pd.Series(x), pl.DataFrame({"x": x}), pd.array(x, "Int64")]
    assert {gm.log_likelihood(form) for form in forms} == {gm.log_likelihood(x)}


def test_parameters_by_name_may_come_in_any_order():
    model = HMM(
        start={"wet": 1},
        transitions={"dry": {"wet": 0.2, "dry": 0.8}, "wet": {"dry": 1}},
        emissions={"wet": {"coat": 1}, "dry": {"hat": 0.75, "coat": 0.25}},
    )
    assert (model.states, model.emissions.symbols) == (("dry", "wet"), ("coat", "hat"))
    assert model.log_likelihood(["coat", "hat", None]) == pytest.approx(np.log(0.75))


def test_a_model_cannot_be_changed(gm):
    with pytest.raises(AttributeError, match="cannot be changed"):
        gm.start = [1, 0]
    with pytest.raises(ValueError, match="read-only"):
        gm.emissions.means[0] = 1


def test_answers_follow_a_frames_own_row_order(gm):
    days = pd.to_datetime(["2024-01-03", "2024-01-03", "2024-01-02", "2024-01-02", "2024-01-01"])
    frame = pd.DataFrame({"day": days, "id": list("ababa"), "value": [5, 0.1, 2.6, 4, 0]})
    expected = gm.filter([0, 2.6, 5, 4, 0.1], [3, 2])
    assert_array_equal(gm.filter(frame, by="id"), expected[[2, 4, 1, 3, 0]])
    frame.loc[3, "value"] = np.inf
    with pytest.raises(InputError, match="x, row 3: got inf"):
        gm.decode(frame, by="id")


def test_samples_follow_the_chain_and_end_where_it_ends():
    model = HMM([0.25, 0.75], [[0.6, 0.4], [0.1, 0.7]], Poisson([1, 5]), "ab", end=[0, 0.2])
    sample = model.sample(60_000, seed=0)
    assert 60_000 <= sample.lengths.sum() == len(sample.states) < 60_000 + sample.lengths[-1]
    counted = markova.fit(sample.observations, lengths=sample.lengths, labels=sample.states, family="poisson", end=True)
    assert_allclose(np.c_[counted.model.transitions, counted.model.end], [[0.6, 0.4, 0], [0.1, 0.7, 0.2]], atol=0.01)
    assert_allclose(counted.model.start, [0.25, 0.75], atol=0.015)


def test_a_refused_observation_leaves_a_stream_as_it_was(cipher):
    stream = cipher.stream()
    stream.update("η")
    with pytest.raises(InputError, match="row 1: 'x' is not one of"):
        stream.update("x")
    assert_allclose(stream.update("τ") * 613, [72, 18, 47, 476])
    stream.reset()
    assert_allclose(stream.update(None), cipher.start)


def test_names_ends_and_sparse_moves_are_saved(tmp_path):
    moves = sparse.csr_array([[0, 0.9], [0.5, 0]])
    model = HMM([1, 0], moves, Categorical(EVEN, [7, "=x"]), ["é", 2], end=[0.1, 0.5], columns=["c"], by="id")
    model.save(tmp_path / "m.json")
    copy = markova.load(tmp_path / "m.json")
    assert (copy.states, copy.emissions.symbols, copy.columns, copy.by) == (("é", 2), (7, "=x"), ("c",), "id")
    assert copy.log_likelihood([7, "=x"]) == pytest.approx(np.log(0.25 * 0.9 * 0.5))
    assert sparse.issparse(copy.transitions)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: "", "is empty"),
        (lambda text: text[:150], "truncated"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "format version 2"),
        (lambda text: text.replace('"hmm"', '"quilt"'), "give a markova hmm or"),
        (lambda text: text.replace("[0.9, 0.1]", "[0.9, 0.3]"), "m.json: transitions, row 0"),
        (lambda text: text.replace("gaussian", "os.system"), "family: got 'os.system'"),
        (lambda text: text.replace('"means"', '"mean"'), "gaussian takes 'means'"),
        (lambda text: text.replace('"start"', '"begin"'), "unknown field `begin`"),
        (lambda text: '{"a":' * 100_000, "nested too deeply"),
    ],
)
def test_a_damaged_file_is_refused(gm, tmp_path, damage, message):
    gm.save(path := tmp_path / "m.json")
    assert json.loads(path.read_text())["transitions"] == [[0.9, 0.1], [0.1, 0.9]]
    path.write_text(damage(path.read_text()))
    with pytest.raises(InputError, match=re.escape(message)):
        markova.load(path)


def test_a_failed_save_leaves_the_old_file(gm, tmp_path):
    gm.save(path := tmp_path / "m.json")
    before = path.read_text()
    with pytest.raises(InputError, match="cannot be saved"):
        HMM([1], [[1]], Poisson([1]), [("a", "b")]).save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == [before]


def test_pandas_rows_and_tables_go_by_name():
    moves = pd.DataFrame([[0.8, 0.2], [0.4, 0.6]], index=list("ba"), columns=list("ba"))
    model = HMM(pd.Series({"b": 0.9, "a": 0.1}), moves, Gaussian([[0, 5], [5, 0]], 1), "ab", columns=["p", "q"])
    assert_array_equal(np.c_[model.start, model.transitions], [[0.1, 0.6, 0.4], [0.9, 0.2, 0.8]])
    assert model.stream().update(pd.Series({"q": 5.0, "p": 0.0})).argmax() == 0


def test_a_value_far_from_every_state_leaves_the_prior_belief():
    model = HMM([0.25, 0.75], np.eye(2), Gaussian([0, 5], 1))
    assert_allclose(model.stream().update(1e20), [0.25, 0.75])
    assert_allclose(model.filter([1e20, -300])[0], [0.25, 0.75])


def test_several_gaps_among_correlated_columns_follow_the_textbook():
    random = np.random.default_rng(0)
    root, mean = random.normal(size=(7, 9)), random.normal(size=7)
    spread = root @ root.T
    model = HMM([1], [[1]], Gaussian([mean], [spread]))
    x = model.sample(60, seed=0).observations
    x[:, 1:][random.random((60, 6)) < 0.4] = np.nan
    score, filled, hidden = 0.0, x.copy(), np.zeros((7, 7))
    for row in filled:
        seen = row == row
        score += stats.multivariate_normal.logpdf(row[seen], mean[seen], spread[np.ix_(seen, seen)])
        slopes = spread[:, seen] @ np.linalg.inv(spread[np.ix_(seen, seen)])
        row[:] = mean + slopes @ (row[seen] - mean[seen])
        hidden += spread - slopes @ spread[seen]
    stepped = markova.fit(x, init=model, max_iter=1)
    assert stepped.history[0] == pytest.approx(score, rel=1e-12)
    assert_allclose(stepped.model.emissions.means[0], filled.mean(0))
    assert_allclose(stepped.model.emissions.covariances[0], np.cov(filled.T, bias=True) + hidden / 60)
