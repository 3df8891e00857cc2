"""`markova chain` and `markova theory`, run as a user runs them."""

import io
import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose


def table(text):
    return pd.read_csv(io.StringIO(text), dtype={"state": str}).set_index("state")


def test_the_questions(command):
    assert command("chain probability two_states.csv B A --steps 2") == "0.32\n"
    assert command("chain path two_states.csv A B,B") == "0.48\n"
    assert_allclose(table(command("chain after two_states.csv 2")), [[0.36, 0.64], [0.32, 0.68]])
    assert_allclose(table(command("chain after two_states.csv 2 --start B")).probability, [0.32, 0.68])
    assert_allclose(table(command("chain absorption gambler.csv")).loc["1"], [14 / 15, 1 / 15, 11 / 5])
    assert_allclose(table(command("chain hitting gambler.csv rich")).loc["3"], [7 / 15, float("inf")])
    assert table(command("chain classes gambler.csv")).loc["2"].tolist() == [1, False, 2]
    assert table(command("chain stationary gambler.csv")).shape == (5, 2)
    assert json.loads(command("chain stationary gambler.csv --start 2 --json"))["stationary"][3:] == pytest.approx(
        [0.8, 0.2]
    )
    assert json.loads(command("chain classes gambler.csv --json"))["classes"][1]["states"] == ["broke"]


@pytest.mark.parametrize(
    "text",
    [
        '[transitions]\nA = { A = "1/5", B = 0.8 }\nB = { A = 0.4, B = "3/5" }',
        '{"transitions": [[0.2, 0.8], [0.4, 0.6]]}',
        'start = [1, 0]\ntransitions = [[0.2, 0.8], [0.4, 0.6]]\nemissions = { family = "poisson", rates = [1, 2] }',
        "0.2 0.8\n0.4 0.6",
    ],
)
def test_any_kind_of_file_is_a_chain(command, text):
    assert_allclose(table(command("chain stationary -", text)).stationary, [1 / 3, 2 / 3])


def test_simulate_fit_save_and_ask(command):
    command("chain sample two_states.csv -n 20000 --seed 0 -o walk.csv")
    assert_allclose(
        json.loads(command("chain fit walk.csv --json"))["model"]["transitions"], [[0.2, 0.8], [0.4, 0.6]], atol=0.02
    )
    assert "standard error" in command("chain fit walk.csv --order 2 -o second.json")
    assert float(command("chain path second.json A B B")) == pytest.approx(0.6, abs=0.02)
    assert "A B" in command("chain show second.json --diagram second.dot")
    assert Path("second.dot").read_text().count("->") == 8


def test_the_alofi_rain(command, series):
    command(f"chain fit {series / 'alofi_rain.csv'} --columns rain -o rain.json")
    assert_allclose(
        table(command("chain stationary rain.json")).stationary, [0.5008871, 0.2693656, 0.2297473], atol=5e-8
    )


@pytest.mark.parametrize(
    ("line", "key", "value"),
    [
        ("chain absorption gambler.csv --explain", "steps", ["11/5", "18/5", "17/5", "0", "0"]),
        ("chain classes gambler.csv --explain", "states", ["1", "2", "3", "broke", "rich"]),
        ("chain path gambler.csv 1 2 3 --explain", "probability", "1/9"),
        ("hmm score cipher.toml - --explain", "probability", "613/10000"),
        ("hmm decode cipher.toml - --explain", "best_paths", [["i", "s"]]),
        ("hmm words cipher.toml --length 2", "totals", {"1": "1", "2": "1"}),
        ("theory independent three_variables.csv a b --given C=1", "independent", True),
        ("theory table three_variables.csv C", "probabilities", [[[], [[["0"], "2/5"], [["1"], "3/5"]]]]),
        ("theory shatter discs --points (0,0);(1,1);(-1,-1)", "failing", [0, 1, 1]),
        ("theory vc finite_class.csv", "points", ["x1", "x2"]),
        ("theory bound --hypotheses 2^2^4 --epsilon 1/10 --delta 5%", "n", 739),
        ("theory bound --kind vc --epsilon 0.1 --delta 0.05 -n 100000", "vc_dimension", 11),
        ("theory count --features 2 --biases -1..1", "distinct", 9),
    ],
)
def test_json_holds_the_exact_values_and_each_format_prints(command, line, key, value):
    assert json.loads(command(f"{line} --json", "ητ"))[key] == value
    assert command(f"{line} --explain-as markdown", "ητ").startswith("### ")
    assert command(f"{line} --explain-as latex", "ητ").startswith(r"\subsection")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("chain stationary two_states.csv -o two_states.csv", "is an input"),
        ("chain stationary two_states.csv --explain -o out.csv", "leave out --output"),
        ("chain hitting two_states.csv C", "'C' is not one of the states"),
        ("chain stationary simulated_regimes.csv", "give a square matrix"),
        ("chain fit simulated_regimes.csv", "not states"),
        ("chain fit three_variables.csv", "give --columns"),
        ("theory vc triangles", "is no file and no class"),
        ("theory vc discs -k 2", "-k: means nothing"),
        ("theory vc boxes --grid 0..999", "at most 1,000"),
        ("theory table three_variables.csv D", "the variables are 'A', 'B', 'C'"),
        ("theory bound --hypotheses exit() --epsilon 0.1 --delta 0.1", "--hypotheses: got"),
    ],
)
def test_a_mistake_is_one_line(command, line, message):
    assert message in command(line, status=1)


def test_small_questions_load_no_compiler(examples):
    lines = "chain stationary two_states.csv --explain", "chain absorption gambler.csv", "theory vc discs --explain"
    program = f"import sys, markova.cli as c; assert not any(c.run(s.split()) for s in {lines}); print(*sys.modules)"
    output = subprocess.run([sys.executable, "-c", program], cwd=examples, capture_output=True, text=True, check=True)
    assert not {"numba", "scipy"} & set(output.stdout.split())


@pytest.mark.parametrize("order", [1, 2, 8])
def test_the_default_fit_scores_an_unseen_path(command, order):
    command(f"chain fit - --order {order} -o default.json", "state\n" + "\n".join("aabcabcaabca"))
    assert float(command("chain path default.json c,c,b,b,a,c,c,c,b,a")) > 0


def test_absorption_names_the_remedy_for_a_default_fit(command):
    rows = "id,state\n1,a\n1,b\n1,won\n2,a\n2,lost\n"
    command("chain fit - --by id -o default.json", rows)
    assert "smoothing=0" in command("chain absorption default.json", status=1)
    command("chain hitting default.json won")
    assert "smoothing=0" in command.err
    command("chain fit - --by id --smoothing 0 -o exact.json", rows)
    assert table(command("chain absorption exact.json")).loc["a", "p_won"] == 0.5
