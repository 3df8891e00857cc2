import gzip
import json
from pathlib import Path

import pytest

from markova.cli import tag_output


@pytest.fixture(autouse=True)
def trigram(command):
    command("tag train tagged.txt --method trigram -o m.json")


def test_text_is_answered_line_for_line(command, monkeypatch):
    Path("t").write_text("They can fish .\n\nThe can .")
    expected = "They/PRON can/AUX fish/VERB ./PUNCT\n\nThe/DET can/NOUN ./PUNCT\n"
    assert command("tag run m.json t") == expected
    monkeypatch.setattr(tag_output, "LINES_AND_WORDS", 2)
    command("tag run m.json t -o out.gz")
    assert gzip.decompress(Path("out.gz").read_bytes()).decode() == expected
    first = json.loads(command("tag run m.json t --json --confidence").splitlines()[0])
    assert (first["tags"][1], first["confidence"][1] > 0.9) == ("AUX", True)
    assert command("tag run m.json t -k 2").splitlines()[0].endswith("\tThey/PRON can/AUX fish/VERB ./PUNCT")


def test_a_model_remembers_its_column(command):
    command("tag train tagged_test.conllu --column xpos -o x.json")
    original = Path("tagged_test.conllu").read_text()
    Path("blank.conllu").write_text(original.replace("\tNNS\t", "\t_\t"))
    assert command("tag run x.json blank.conllu") == original
    assert "\tSpaceAfter=No|TagProb=0." in command("tag run x.json blank.conllu --confidence")
    results = json.loads(command("tag eval x.json m.json tagged_test.conllu --json"))
    assert (results["x.json"]["accuracy"]["value"], results["m.json"]["unknown"]["total"]) == (1, 5)
    assert command("tag eval x.json m.json tagged_test.conllu").splitlines()[0].split() == ["x.json", "m.json"]


def test_punctuation_that_touches_a_word_is_pointed_out(command):
    command("tag run m.json", "They can fish.")
    assert "'fish.' is tagged as one word" in command.err
    command("tag run m.json untagged.txt")
    assert not command.err


def test_columns_gain_a_column(command):
    Path("t").write_text("They\tx\nfish\ty\n")
    assert command("tag run m.json t") == "They\tx\tPRON\nfish\ty\tVERB\n"


@pytest.mark.parametrize("ends", ["epsilon", "symbols"])
def test_exported_machines_tag_alike(command, ends):
    expected = [
        " ".join(json.loads(line)["tags"])
        for line in command("tag run m.json untagged.txt --json --beam inf").splitlines()
    ]
    expected = [line + " EOS EOS" * (ends == "symbols") for line in expected]
    command(f"tag export m.json -o c --words untagged.txt --ends {ends}")
    assert command("carmel -rbIEQW c/tags.wfsa c/lexicon.wfst c/sentences.txt").splitlines() == expected
    command(f"tag export m.json -o o --words untagged.txt --ends {ends} --to openfst")
    assert command("fst decode o/tags.att o/lexicon.att --outputs o/sentences.txt").splitlines() == expected


def test_a_failure_leaves_earlier_output_whole(command):
    Path("out").write_text("earlier")
    Path("bad.conllu").write_text(Path("tagged_test.conllu").read_text() + "oops\n")
    command("tag run m.json bad.conllu -o out", status=1)
    assert "bad.conllu, line 19" in command.err
    assert Path("out").read_text() == "earlier"
    command("tag run m.json untagged.txt -o untagged.txt", status=1)
    command("tag train tagged.txt --epochs 3 --method tbl -o other.json", status=1)
    assert "no option of the method tbl" in command.err


def test_a_field_for_other_tags_is_asked_for_only_where_they_are_written(command):
    Path("own.txt").write_text("they/PRP fish/VBP\n")
    command("tag train own.txt --method bigram -o own.json")
    assert "not those of UPOS" in command("tag run own.json tagged_test.conllu", status=1)
    first = json.loads(command("tag run own.json tagged_test.conllu --json").splitlines()[0])
    assert set(first["tags"]) <= {"PRP", "VBP"}
    command("tag export own.json -o machines --words tagged_test.conllu")
