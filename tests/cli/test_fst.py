import json
from pathlib import Path

import pytest
from pytest import approx

import markova
from markova import fst


@pytest.mark.parametrize(
    ("line", "total"),
    [
        ("convert m", 0.75),
        ("compose m m", 0.3125),
        ("union m m", 1.5),
        ("concatenate m m", 0.5625),
        ("closure m --at-least-once", 3),
        ("invert m", 0.75),
        ("project m --tape output", 0.75),
        ("trim m", 0.75),
        ("prune m --beam 1.5", 0.5),
        ("normalise m --how conditional", 2),
        ("remove-epsilons m", 0.75),
        ("determinise m", 0.75),
        ("minimise m --best", 0.75),
    ],
)
def test_operations_in_each_format(command, line, total):
    Path("m").write_text("z (p (z a 0.5) (z b 0.25))")
    Path("printed").write_text(command(f"fst {line}"))
    command(f"fst {line} -o out.att")
    assert [float(command(f"fst total {name}")) for name in ("printed", "out.att")] == approx([total] * 2)


def test_decoding_keeps_the_lines_and_names_a_cause(command):
    Path("s").write_text("el gato duerme\r\nel perro duerme\r\nun banco")
    cascade = "english.wfsa english_to_spanish.wfst --outputs s"
    assert command(f"fst decode {cascade}") == "the cat sleeps\n\na bench\n"
    assert "Line 2 has no derivation: no arc has 'perro'" in command.err
    assert command(f"fst decode {cascade} -k 2").endswith("3\t0.005586\ta bench\n3\t0.002394\ta bank\n")
    assert json.loads(command(f"fst decode {cascade} --json"))[2][0]["input"] == ["a", "bench"]
    assert command(f"fst score {cascade}").split()[1:] == ["0", "0.00798"]


def test_strings_may_keep_carmels_quotes(command):
    Path("m").write_text('s (s (s "a" "x") (s "b c" "y"))')
    Path("s").write_text('"a" "b c"\n')
    assert command("fst decode m --inputs s") == "x y\n"


def test_training_writes_beside_the_machine(command):
    Path("s").write_text(Path("spanish.txt").read_text() + "\n\n")
    command("fst train english.wfsa english_to_spanish.wfst --outputs s --normalise fixed,conditional")
    weights = {arc[2:4]: arc.weight for arc in fst.read("english_to_spanish.trained.wfst").arcs()}
    assert (weights["the", "el"], weights["old", "viejo"]) == approx((0.75, 0.5))
    assert "no derivation" not in command.err
    assert not Path("english.trained.wfsa").exists()


def test_hmms_convert_both_ways(command):
    Path("s").write_text("xy\n")
    command("fst to-arc-hmm on_states.toml --timing entry -o arcs.json")
    command("fst to-hmm arcs.json -o states.json")
    assert [float(command(f"fst score {name}.json --inputs s")) for name in ("arcs", "states")] == approx([0.2055] * 2)
    assert command("fst decode silent.toml --inputs s --states") == "1 x 1 ε 2 y 2 ε 3\n"


def test_questions(command):
    assert command("fst check silent.toml") == "proper\n"
    command("fst check english_to_spanish.wfst", status=1)
    assert json.loads(command("fst show silent.toml --json"))["n_arcs"] == 10
    assert command("fst best english.wfsa").split("\t")[1] == "the cat\n"
    assert command("fst sample silent.toml -n 5 --seed 1") == command("fst sample silent.toml -n 5 --seed 1")
    assert command("fst draw english.wfsa").startswith("digraph")


@pytest.mark.parametrize("name", ["on_arcs", "on_states", "silent"])
def test_training_saves_an_hmm_of_the_same_type(command, name):
    Path("s").write_text("xyy\n")
    history = json.loads(command(f"fst train {name}.toml --inputs s --max-iter 2 --json"))["history"]
    before, after = markova.load(f"{name}.toml"), markova.load(f"{name}.trained.json")
    assert type(after) is type(before)
    assert [model.log_likelihood(list("xyy")) for model in (before, after)] == approx(history[::2])
    command(f"fst train {name}.toml --inputs s --max-iter 2 -o trained.wfsa")
    assert fst.score(fst.read("trained.wfsa"), ["xyy"])[0] == approx(history[-1])
