"""What all commands have in common."""

import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

from markova.cli import GROUPS, application, hmm_output

SHARED = {  # the help of each begins alike wherever it is taken
    "--json": "Print JSON",
    "--seed": "The same seed gives the same result.",
    "--encoding": "The input's encoding",
    "--decimal": "The decimal mark",
    "--columns": "The columns to use.",
    "--exclude": "Columns not to use",
    "--explain": "Print the worked steps",
    "--diagram": "Draw a diagram",
    "--level": "The chance that an interval",
}
WRITERS = [  # a line that lacks only the name of its output; one of its inputs; such a name
    ("hmm fit simulated_regimes.csv --states 1 -o", "simulated_regimes.csv", "m.json"),
    ("hmm sample cipher.toml -o", "cipher.toml", "out.csv"),
    ("hmm decode cipher.toml cipher.txt --diagram", "cipher.txt", "out.dot"),
    ("chain stationary two_states.csv -o", "two_states.csv", "out.csv"),
    ("chain show two_states.csv -o", "two_states.csv", "m.json"),
    ("fst invert english.wfsa -o", "english.wfsa", "out.wfst"),
    ("fst best english.wfsa -o", "english.wfsa", "out.tsv"),
    ("fst draw english.wfsa -o", "english.wfsa", "out.dot"),
    ("fst to-hmm on_arcs.toml -o", "on_arcs.toml", "m.json"),
    ("tag train tagged.txt --method bigram -o", "tagged.txt", "m.json"),
    ("classify train restaurants.csv --method bayes -o", "restaurants.csv", "m.json"),
]


def test_options_are_named_and_described_alike():
    app, takers = application(), defaultdict(set)
    for group in GROUPS:
        for name in (name for name in app[group] if not name.startswith("-")):
            for option in app[group][name].assemble_argument_collection(parse_docstring=True).filter_by(show=True):
                where, words = (group, name, option.name), option.parameter.help or ""
                assert words.endswith("."), where
                for long, short in ("--output", "-o"), ("--k", "-k"), ("--n", "-n"):
                    assert (long in option.names) == (short in option.names), where
                assert words.startswith(SHARED.get(option.name, "")), where
                takers[option.name].add((group, name))
    assert takers["--explain"] <= takers["--json"]
    assert {(group, "show") for group in GROUPS if group != "theory"} <= takers["--json"]
    assert {(group, "sample") for group in ("hmm", "chain", "fst")} <= takers["--seed"] & takers["--output"]


@pytest.mark.parametrize(("line", "source", "target"), WRITERS)
def test_an_output_is_announced_and_takes_the_place_of_no_input(command, markova_command, line, source, target):
    Path(target).hardlink_to(source)
    assert "is an input" in command(f"{line} {target}", status=1)
    assert "there is no folder absent" in command(f"{line} absent/{target}", status=1)
    assert "needs a file" in markova_command(*line.split(), "", status=1).err
    Path(target).unlink()
    command(f"{line} {target}")
    assert command.err.endswith(f"Wrote {target}.\n")


@pytest.mark.parametrize("line", ["chain stationary two_states.csv --json", "fst draw english.wfsa"])
def test_a_dash_is_standard_output(command, line):
    assert command(f"{line} -o -") == command(line)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("hmm sample cipher.toml -n 0", "-n: got 0"),
        (f"hmm sample cipher.toml -n {10**30}", "give at most 50,000,000"),
        ("hmm sample cipher.toml --given cipher.txt -n 10001", "-n: got 10,001; give at most 10,000"),
        ("hmm decode cipher.toml cipher.txt --rows -k 10001", "-k: got 10,001; give at most 10,000"),
        ("chain sample two_states.csv -n 1000000000", "-n: got 1,000,000,000; give at most 100,000,000"),
        ("fst sample english.wfsa -n 1000000000", "markova: -n: "),
        ("chain probability two_states.csv A B --steps -1", "--steps: got -1"),
        ("chain fit cipher.txt --order 40", "markova: cipher.txt: has no move"),
        ("hmm fit states", "markova: states: cannot be read"),
        ("hmm decode cipher.toml cipher.txt --plot a.svg --diagram ./a.svg", "is given for two results"),
        ("fst to-hmm on_arcs.toml -o -", "needs a file"),
        ("fst train english_to_spanish.wfst --inputs english.txt --output spanish.txt", "give --outputs"),
    ],
)
def test_a_mistake_is_named_as_it_was_typed(command, line, message):
    assert message in command(line, status=1)


def test_inputs_that_options_name_are_kept_too(command):
    command("hmm fit simulated_regimes.csv --states 1 -o m.json")
    assert "is an input" in command("hmm fit simulated_regimes.csv --init m.json -o m.json", status=1)
    command("fst convert english.wfsa -o a.att")
    assert command.err == "Wrote a.att, a.att.isyms, a.att.osyms.\n"
    Path("a.att").rename("b.att")
    assert "a.att.isyms: is an input" in command("fst invert b.att --input-symbols a.att.isyms -o a.att", status=1)


@pytest.mark.parametrize("stop", [KeyboardInterrupt(), RuntimeError("Query interrupted")])
def test_ctrl_c_ends_quietly(markova_command, monkeypatch, stop):
    def interrupted(path):
        raise stop

    monkeypatch.setattr(hmm_output, "open_model", interrupted)
    assert markova_command("hmm", "decode", "m.json", "x.csv", status=130).err == ""


@pytest.mark.parametrize(
    ("ending", "err"),
    [
        ("two_states.csv >&-", ""),
        ("two_states.csv | true", ""),
        ("absent.csv 2>&-", ""),
        ("- -o two_states.csv < two_states.csv", "markova: two_states.csv: is an input"),
    ],
)
def test_what_the_shell_does_with_the_streams(command, ending, err):
    line = f"'{sys.executable}' -m markova chain stationary {ending}"
    found = subprocess.run(line, shell=True, capture_output=True, text=True, check=False)
    assert (found.stdout, found.stderr.partition(",")[0]) == ("", err)
