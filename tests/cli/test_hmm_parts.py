"""Several files, or one in chunks, print what one file does."""

import io
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from markova.cli import hmm_parts, run
from markova.data import chunks


@pytest.fixture
def command(tmp_path, monkeypatch, capsysbinary, gm, two):
    monkeypatch.chdir(tmp_path)
    gm.save("m.json")
    frame = pd.DataFrame({"id": np.repeat(["a", "b", "c"], [130, 220, 50]), "year": np.arange(400), "x": two})
    frame.to_csv("whole.csv", index=False)
    Path("parts").mkdir()
    for number, rows in zip((2, 10, 11, 12), map(slice, (0, 70, 130, 133), (70, 130, 133, 400)), strict=True):
        frame[rows].to_csv(f"parts/{number}.csv", index=False)

    def call(line, status=0):
        found = run(["hmm", *shlex.split(line)])
        out, call.err = (text.decode() for text in capsysbinary.readouterr())
        assert found == status, call.err
        return out

    return call


def assert_same_table(found, expected):
    pd.testing.assert_frame_equal(*(pd.read_csv(io.StringIO(text)) for text in (found, expected)))


@pytest.mark.parametrize("by", ["--by id", "--columns x"])
@pytest.mark.parametrize("line", ["decode {}", "decode {} --segments", "filter {}", "smooth {}", "score {} --each"])
def test_a_folder_is_one_table(command, line, by):
    assert_same_table(*(command(f"{line.format('m.json ' + data)} {by}") for data in ("parts", "whole.csv")))


def test_fitting_and_scoring(command):
    assert command("fit 'parts/*.csv' --by id --states 1-2") == command("fit whole.csv --by id --states 1-2")
    each = pd.read_csv(io.StringIO(command("score m.json parts/2.csv parts/12.csv --by-file --columns x --each")))
    assert each[["sequence", "rows"]].to_numpy().tolist() == [["parts/2.csv", 70], ["parts/12.csv", 267]]
    assert "as 2 sequences" in command.err
    assert float(command("score m.json parts/12.csv --columns x")) == pytest.approx(each.log_likelihood[1])
    command("decode m.json parts -k 2", 1)
    assert "needs one file" in command.err
    command("decode m.json parts -o parts/2.csv", 1)
    assert "would be lost" in command.err


@pytest.mark.parametrize(("line", "column"), [("decode", "file"), ("decode --segments", "sequence")])
def test_one_small_file_is_named_as_it_was_typed(command, line, column):
    table = pd.read_csv(io.StringIO(command(f"{line} m.json parts/2.csv --by-file --columns x")))
    assert set(table[column]) == {"parts/2.csv"}


def test_a_fault_names_the_file_as_it_was_typed(command):
    Path("parts/13.csv").write_text("id,year,x\nc,400,1\nc,401\n")
    command("score m.json parts --by id", 1)
    assert command.err.startswith("markova: parts/13.csv, line 3")


@pytest.mark.parametrize("line", ["decode --rows", "decode --segments", "score --each"])
def test_lines_of_text_are_numbered_through_the_files(command, line):
    for name, text in ("1.txt", "a b b\nb a\n"), ("2.txt", "b b\na a b\n"), ("all.txt", "a b b\nb a\nb b\na a b\n"):
        Path(name).write_text(text)
    command("fit all.txt --states 1 -o t.json")
    assert_same_table(command(f"{line} t.json 1.txt 2.txt"), command(f"{line} t.json all.txt"))


@pytest.mark.parametrize("line", ["decode", "decode --segments", "smooth"])
def test_a_long_fasta_file_goes_in_chunks(command, monkeypatch, line):
    random = np.random.default_rng(0)
    letters = "".join("".join(random.choice(list(pair), 700)) for pair in ["AAT", "GCT"] * 4)
    Path("genome.fa").write_text(f">one\n{letters[:4500]}\n>two\n{letters[4500:]}\n")
    command("fit genome.fa --states 2 -o g.json")
    expected = command(f"{line} g.json genome.fa")
    monkeypatch.setattr(hmm_parts, "LARGE", 0)
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 1500)
    assert_same_table(command(f"{line} g.json genome.fa"), expected)
    assert "in parts" in command.err
