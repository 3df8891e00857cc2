"""`--explain` on the commands of automata, classifiers and taggers."""

import json

import pytest

SILENT = "automata/silent.toml --inputs automata/silent_outputs.txt"
SVM = "classify train margin.csv --method svm --kernel linear --no-standardise -o model.json"
TAGGER = "tag train tagged.txt -o model.json --method"


def test_exact_values_in_json(command):
    assert json.loads(command(f"fst score {SILENT} --explain --json"))["sequences"][0]["probability"] == "35/186"
    command(SVM)
    assert json.loads(command("classify show model.json --data margin.csv --explain --json"))["bias"] == "11/3"
    assert json.loads(command("classify show model.json --explain --json"))["bias"] == pytest.approx(11 / 3)


def test_an_hmm_whose_states_emit_is_explained_as_its_automaton(command):
    assert "= *0.209*" in command("fst score automata/on_states.toml --outputs automata/outputs.txt --explain")


@pytest.mark.parametrize("method", ["tree", "bayes", "list", "tbl", "svm"])
def test_the_steps_end_in_the_predictions(method, command):
    command(f"classify train commutes.csv --method {method} -o model.json")
    line = "classify predict model.json commutes_new.csv --json"
    assert json.loads(command(f"{line} --explain"))["predictions"] == json.loads(command(line))["predictions"]


@pytest.mark.parametrize("method", ["tbl", "tree", "list"])
def test_the_steps_end_in_the_tags(method, command):
    command(f"{TAGGER} {method}")
    line = "tag run model.json untagged.txt --json"
    explained = [own["tags"] for own in json.loads(command(f"{line} --explain"))["sentences"]]
    assert explained == list(filter(None, (json.loads(own)["tags"] for own in command(line).splitlines())))


@pytest.mark.parametrize(
    ("before", "line", "message"),
    [
        (None, f"fst decode {SILENT} -k 2", "leave out -k"),
        (None, f"fst score automata/english.wfsa {SILENT}", "takes one acceptor"),
        (SVM, "classify predict model.json margin.csv -o out.csv", "leave out --output"),
        (SVM, "classify show model.json --dnf 1", "go without it"),
        (f"{TAGGER} bigram", "tag run model.json untagged.txt", "has no rules to show"),
        (f"{TAGGER} tbl", "tag run model.json untagged.txt -k 2", "leave out -k"),
    ],
)
def test_what_cannot_be_explained_is_refused(before, line, message, command):
    if before:
        command(before)
    assert message in command(f"{line} --explain", status=1)
