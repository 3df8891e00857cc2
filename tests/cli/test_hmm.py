"""`markova hmm`, run as a user runs it."""

import io
import json
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import markova


@pytest.fixture
def hmm(markova_command):
    return partial(markova_command, "hmm")


@pytest.fixture
def files(hmm, two, gm):
    frame = pd.DataFrame({"date": pd.date_range("2020-01-01", periods=400), "value": two})
    frame.to_csv("two.csv", index=False)
    gm.save("gm.json")
    return frame


def table(printed):
    return pd.read_csv(io.StringIO(printed.out))


def test_the_cipher(hmm, examples):
    model = examples / "cipher.toml"
    assert hmm("decode", model, examples / "cipher.txt").out == "pass is sap\n"
    assert hmm("decode", model, "-", stdin="ωαγτ ητ ωηα").out == "pass is psa\n"
    assert "".join(table(hmm("decode", model, "-", "--rows", stdin="ητ γαω"))["state"]) == "issap"
    assert_allclose(
        np.exp(table(hmm("score", model, "-", "--each", stdin="ητ γαω"))["log_likelihood"]), [0.0613, 0.006774]
    )
    assert "letter 2 of 'ηx': 'x' is not one of" in hmm("decode", model, "-", stdin="ητ ηx", status=1).err


def test_earthquakes(hmm, series):
    printed = hmm("fit", series / "earthquakes.csv", "--family", "poisson", "--states", "1-4")
    assert "Left out year" in printed.err
    assert "3             -328.527" in printed.out
    assert "2 poisson states, chosen by BIC: log-likelihood -341.879" in printed.out


def test_a_genome_is_fitted_and_cut_into_segments(hmm, series):
    genome = series / "lambda_phage.fa"
    assert "-66678.071" in hmm("fit", genome, "--states", "2", "-o", "lambda.json", "--plot", "lambda.svg").out
    segments = table(hmm("decode", "lambda.json", genome, "--segments"))
    assert (segments["length"].sum(), segments["end"].iloc[-1]) == (48502, 48502)
    assert 20_000 < segments["length"].max() < 23_000  # the left arm, rich in G and C


def test_fit_then_ask(hmm, files, two, tmp_path):
    result = json.loads(hmm("fit", "two.csv", "--states", "1-3", "-o", "m.json", "--json", "--plot", "p.png").out)
    assert result["log_likelihood"] == pytest.approx(-600.3437, abs=1e-4)
    assert [candidate["n_states"] for candidate in result["candidates"]] == [1, 2, 3]
    assert result["model"] == json.loads(hmm("show", "m.json", "--json").out)
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
    model = markova.load("m.json")
    assert float(hmm("score", "m.json", "two.csv").out) == model.log_likelihood(two)
    decoded = table(hmm("decode", "m.json", "two.csv"))
    assert list(decoded) == ["date", "value", "state"]
    assert_array_equal(decoded["state"], np.arange(400) // 50 % 2)
    assert hmm("decode", "m.json", "two.csv", "--segments").out.splitlines()[2] == "51,100,50,2020-02-20,2020-04-09,1"
    for command in "filter", "smooth":
        assert_array_equal(table(hmm(command, "m.json", "two.csv"))[["p_0", "p_1"]], getattr(model, command)(two))
    assert "mean stay" in hmm("show", "m.json").out


def test_backward_dates_are_modelled_forwards(hmm, files, gm, two):
    files[::-1].to_csv("back.csv", index=False, sep=";", decimal=",")
    printed = hmm("filter", "gm.json", "back.csv")
    assert "runs backwards" in printed.err
    assert_allclose(table(printed)["p_0"][::-1], gm.filter(two)[:, 0])


def test_labels_weights_families_and_fixed_parameters(hmm, files):
    frame = files.assign(
        id=np.arange(400) // 200, w=1 + np.arange(400) // 200, n=(files["value"] > 2.5) * 6 + 1, regime=""
    )
    frame.loc[[0, 60], "regime"] = "low", "high"
    frame.to_csv("all.csv", index=False)
    shared = "all.csv", "--by", "id", "--labels", "regime", "--weights", "w"
    hmm("fit", *shared, "--family", "value=gaussian,n=poisson", "-o", "m.json")
    model = markova.load("m.json")
    assert_allclose(model.emissions.parameters["1.rates"][:, 0], [7, 1], atol=0.1)
    assert (model.states, model.columns, model.by) == (("high", "low"), ("value", "n"), "id")
    refit = json.loads(hmm("fit", "all.csv", "--init", "m.json", "--fixed", "transitions,rates", "--json").out)
    assert refit["model"]["transitions"] == model.transitions.tolist()
    assert len(table(hmm("score", "m.json", "all.csv", "--each"))) == 2


def test_samples_can_be_read_back(hmm, files, gm):
    hmm("sample", "gm.json", "-n", "500", "--seed", "1", "-o", "sample.parquet")
    decoded = table(hmm("decode", "gm.json", "sample.parquet", "--columns", "value"))
    assert_array_equal(decoded["value"], gm.sample(500, 1).observations[:, 0])
    assert (decoded["state"] == decoded["state_2"]).mean() > 0.97
    paths = table(hmm("sample", "gm.json", "--given", "two.csv", "-n", "2", "--seed", "0"))
    assert_array_equal(paths[["state_1", "state_2"]].T, gm.sample_paths(files["value"], n=2, seed=0))


def test_a_stream_answers_each_line_before_it_gets_the_next(files, gm):
    command = [sys.executable, "-m", "markova", "hmm", "filter", "gm.json", "-", "--stream"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        answers = []
        for line in "value\n0", "2.6", "NA":
            print(line, file=process.stdin, flush=True)
            if not answers:
                assert process.stdout.readline() == "p_0,p_1\n"
            answers.append([float(cell) for cell in process.stdout.readline().split(",")])
        process.stdin.close()
    assert process.returncode == 0
    assert_allclose(answers, gm.filter([0, 2.6, None]))


def test_columns_match_by_name_and_another_name_is_refused(hmm, files):
    files.assign(other=files["value"] * 3 + np.sin(np.arange(400))).to_csv("pair.csv", index=False)
    options = "--states", "2", "--smoothing", "0", "-o", "m.json", "--json"
    score = json.loads(hmm("fit", "pair.csv", *options).out)["log_likelihood"]
    assert float(hmm("score", "m.json", "pair.csv", "--columns", "OTHER,value").out) == pytest.approx(score)
    hmm("fit", "pair.csv", "--states", "2", "--columns", "other", "-o", "m.json")
    for extra in [], ["--stream"]:
        assert "the model reads other, but" in hmm("filter", "m.json", "-", *extra, stdin="price\n1\n2\n", status=1).err


@pytest.mark.parametrize("name", ["-", "words.csv"])
def test_a_first_symbol_is_no_header_and_na_can_be_a_symbol(hmm, tmp_path, name):
    model = markova.HMM([1], [[1]], markova.Categorical([[0.1, 0.2, 0.3, 0.4]], ["hat", "coat", "NA", "+ve"]))
    model.save("m.json")
    (tmp_path / "words.csv").write_text(text := "hat\ncoat\ncoat\nNA\n")
    assert float(hmm("score", "m.json", name, stdin=text).out) == pytest.approx(np.log(0.1 * 0.2 * 0.2 * 0.3))
    hmm("sample", "m.json", "--seed", "0", "-o", "sample.csv")
    assert float(hmm("score", "m.json", "sample.csv").out) == model.log_likelihood(model.sample(100, 0).observations)


def test_a_stream_keeps_interleaved_sequences_apart(hmm, files):
    text = "state;value\nA;0,5\nB;4\nA;2,6\nB;\nA;5\n"
    batch = table(hmm("filter", "gm.json", "-", "--by", "state", stdin=text))
    assert_allclose(
        table(hmm("filter", "gm.json", "-", "--by", "state", "--stream", stdin=text)), batch[["p_0", "p_1"]]
    )
    assert hmm("decode", "gm.json", "-", "--by", "state", "--segments", stdin=text).out.startswith(
        "state,start,end,length,state_2\nA,"
    )


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffvalue\r\n0.5\r\n\r\n  \r\n-1\r\nNA\r\n4.25",
        '"value"\n"0,5"\n−1\nNA\n4,25\n',
        ";\ndate;value\n2020-01-01;0,5\n;\n2020-01-02;-1\n2020-01-03;\n2020-01-04; 4,250\n",
        "value\tstate\n0,5\t0\n-1\t0\n?\t1\n4,25\t1\n",
    ],
)
def test_a_stream_takes_lines_as_people_save_them(hmm, files, gm, text):
    more = ["--exclude", "date"] * ("date" in text)
    found = table(hmm("filter", "gm.json", "-", "--stream", "--encoding", "utf-8", *more, stdin=text))
    assert_allclose(found, gm.filter([0.5, -1, None, 4.25]))


def test_a_chain_of_english_breaks_a_cipher(command):
    command("chain fit english.txt --tokens letters --smoothing 0.1 -o english.json")
    command("hmm fit secret.txt --tokens letters --init english.json --fixed start,transitions --starts 5 -o key.json")
    assert markova.load("key.json").transitions.tolist() == markova.load("english.json").transitions.tolist()
    assert command("hmm decode key.json secret.txt").split().count("the") >= 8


def test_parquet_output_keeps_whole_numbers_and_long_names(hmm, files):
    text = "id,year,value\n1234567890123456789,1900,0\n1234567890123456788,1901,5.5\n"
    hmm("decode", "gm.json", "-", "--by", "id", "--columns", "value", "-o", "out.parquet", stdin=text)
    assert (
        hmm("decode", "gm.json", "out.parquet", "--by", "id", "--columns", "value").out.splitlines()[2]
        == "1234567890123456788,1901,5.5,1,1"
    )


def test_precomputed_columns_go_by_the_states_names(hmm):
    text = "b,a\n-0.5,-inf\n-0.5,-inf\n-inf,-1\n"
    markova.HMM([0.5, 0.5], np.full((2, 2), 0.5), markova.Precomputed(2), "ab").save("m.json")
    assert list(table(hmm("decode", "m.json", "-", stdin=text))["state"]) == ["b", "b", "a"]
    assert json.loads(hmm("fit", "-", "--family", "precomputed", "--json", stdin=text).out)["model"]["states"] == [
        "b",
        "a",
    ]


def test_names_stay_text(hmm, tmp_path):
    markova.HMM([1], [[1]], markova.Poisson([1]), ["=SUM(A1)\x1b[2J"]).save("m.json")
    assert "\x1b" not in hmm("show", "m.json").out
    assert "'=SUM(A1)" in hmm("decode", "m.json", "-", stdin="n\n1\n2\n").out


@pytest.mark.parametrize(
    ("arguments", "stdin", "message"),
    [
        ("fit absent.csv", "", "absent.csv: cannot be read"),
        ("fit -", "", "standard input: is empty"),
        ("fit two.csv --states many", "", "--states: got 'many'"),
        ("fit two.csv --columns price", "", "no column 'price'"),
        ("fit two.csv --family poisson", "", "two.csv, line 2: got 0.12573; give a count"),
        ("fit two.csv -o absent/m.json", "", "there is no folder absent"),
        ("fit two.csv --plot p.doc", "", "p.doc: give a name that ends in .svg, .png"),
        ("decode gm.json two.csv -o two.csv", "", "is an input"),
        ("decode gm.json two.csv -o gm.json", "", "give a name that ends in .csv"),
        ("fit two.csv -o m.toml", "", "give a name that ends in .json"),
        ("fit two.csv --max-iter -1", "", "--max-iter: got -1"),
        ("fit -", "a,b\n1,5\n7,inf\n4,4\n", "line 3, column 'b': got inf"),
        ("filter gm.json - --stream", "1.O\n2\n", "line 1: got '1.O'"),
        ("filter gm.json - --stream --decimal ,", "1.020\n", "line 1: got '1.020'; write decimals with ','"),
        ("filter gm.json - --stream --by a", "a;b\nx;0,5\nx;1.020\n", "line 3: got '1.020'"),
        ("filter gm.json - --stream --by a", "a;b\nx;1.020\n", "may hold decimals or thousands"),
        ("decode two.csv two.csv", "", "two.csv: not a whole model"),
        ("decode gm.json - -o out.csv", "x\n1\ninf\n2\n", "line 3"),
        ("decode gm.json - -o out.csv", "a,b\n1,5\n7,2\n4,4\n", "give --columns"),
        ("filter gm.json - --stream", "1\n\n2\nthree\n", "line 4: got 'three'"),
    ],
)
def test_a_mistake_ends_in_one_line_and_writes_nothing(hmm, files, tmp_path, arguments, stdin, message):
    last = hmm(*arguments.split(), stdin=stdin, status=1).err.splitlines()[-1]
    assert last.startswith("markova: ")
    assert message in last
    assert sorted(file.name for file in tmp_path.iterdir()) == ["gm.json", "two.csv"]


def test_an_unknown_option_is_one_line(hmm):
    assert hmm("fit", "x.csv", "--state", "2", status=2).err.count("\n") == 1


def test_decode_ranks_paths_and_takes_a_beam(hmm, files, gm, two, examples):
    paths, ranked = gm.decode(two, k=3), table(hmm("decode", "gm.json", "two.csv", "-k", 3))
    assert_array_equal(ranked[["state_1", "state_2", "state_3"]].T, [path.states for path in paths])
    assert_array_equal(table(hmm("decode", "gm.json", "two.csv", "--beam", 1)).state, gm.decode(two, beam=1).states)
    lines = hmm("decode", examples / "cipher.toml", examples / "cipher.txt", "-k", 2).out.splitlines()
    assert (len(lines), lines[0].split("\t")[1]) == (2, "pass is sap")
    assert "leave out --segments" in hmm("decode", "gm.json", "two.csv", "-k", 2, "--segments", status=1).err


def test_an_analysis_with_covariates(hmm, examples, tmp_path):
    data, families = examples / "simulated_walks.csv", "step=zero-inflated-gamma,turn=von-mises"
    options = "--by", "animal", "--family", families, "--transitions-on", "heat", "--errors", "--json"
    fit = json.loads(hmm("fit", data, "--states", 2, *options, "-o", "m.json").out)
    model, frame = markova.load("m.json"), pd.read_csv(data)
    errors = json.loads(hmm("errors", "m.json", data, "--json").out)["standard_errors"]
    expected = fit["uncertainty"]["standard_errors"]["effects"]
    assert_allclose(np.array(errors["effects"], float), np.array(expected, float), rtol=1e-5)
    assert_allclose(table(hmm("residuals", "m.json", data))[["step_residual", "turn_residual"]], model.residuals(frame))

    future = pd.DataFrame({"heat": np.arange(8) + 15.0})
    future.to_csv("future.csv", index=False)
    found = table(hmm("forecast", "m.json", data, "--future", "future.csv"))
    assert found.animal.tolist() == list("AABBCCDD")
    assert_allclose(found.step_upper, model.forecast(frame, 2, future=future).upper[:, 0])
    assert table(hmm("sample", "m.json", "--covariates", "future.csv")).heat.tolist() == future.heat.tolist()
    hmm("report", "m.json", data, "-o", "page.html")
    assert "effect of heat" in (tmp_path / "page.html").read_text("utf-8")
    for arguments, message in [
        (("forecast", "m.json", data), "--future: the model has covariates; give a table of heat"),
        (("filter", "m.json", data, "--stream"), "which a stream cannot follow"),
        (("report", "m.json", data, "-o", "m.json"), "ends in .html"),
        (("fit", data, "--columns", "step", "--transitions-on", "cold"), "no values of 'cold'"),
    ]:
        assert message in hmm(*arguments, status=1).err.splitlines()[-1]


def test_fit_chooses_by_held_out_likelihood_with_lags(hmm, files):
    printed = hmm(
        "fit", "two.csv", "--states", "1-2", "--lags", 1, "--held-out", "rolling", "--start", "stationary"
    ).out
    assert "2 regression states, chosen by held-out likelihood" in printed
    assert "value on lag 1" in printed
