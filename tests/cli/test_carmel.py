"""`markova carmel` against recorded cases, most of which hold what Carmel 6.14 printed."""

import io
import json
import re
import shlex
from collections import Counter
from pathlib import Path

import pytest
from fst_reference import relation
from pytest import approx

from markova.cli import run
from markova.fst.formats.carmel_reader import parse_carmel
from markova.fst.formats.weights import WEIGHT, log_weight

CASES = json.loads(Path(__file__).with_name("carmel_cases.json").read_text("utf-8"))
LOOP = "s\n(s (s a x 0.5) (s eat y 0.25) (s eat x 0.25))\n"


@pytest.fixture
def carmel(tmp_path, monkeypatch, capsysbinary):
    monkeypatch.chdir(tmp_path)

    def call(arguments, stdin="", status=0, **files):
        for name, text in files.items():
            Path(name).write_bytes(text.encode(errors="surrogateescape"))
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin.encode(errors="surrogateescape"))))
        found = run(["carmel", *shlex.split(arguments)])
        out, call.err = (text.decode(errors="surrogateescape") for text in capsysbinary.readouterr())
        assert found if status is None else found == status, call.err
        return out

    return call


def words(text):
    """Each weight as its logarithm."""
    return [log_weight(word) if WEIGHT.fullmatch(word) else word for word in re.findall(r"[^\s()]+|[\n()]", text)]


def pairs(text):
    return text and approx(relation(parse_carmel(text.encode(), "text", keep_quotes=True), 4), rel=1e-5)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_recorded_cases(carmel, case):
    out = carmel(case["args"], case["stdin"], None if case["compare"] == "error" else 0, **case["files"])
    if case["compare"] == "error":
        assert carmel.err
        assert out == case["stdout"] or case["stdout"] == "a"  # Carmel breaks off a path that never ends
    elif case["compare"] == "machine":
        for found, expected in (
            (out, case["stdout"]),
            *((Path(name).read_text(), t) for name, t in case["writes"].items()),
        ):
            assert (found and pairs(found).expected) == pairs(expected)
    else:
        assert words(out) == approx(words(case["stdout"]), abs=1e-6)


def test_a_single_machine_is_written_as_carmel_writes_it(carmel):
    for name in "op-write-brief", "op-invert", "op-lock", "op-normalize-locked-tied", "grammar-locked-tied":
        assert carmel(CASES[name]["args"], **CASES[name]["files"]) == CASES[name]["stdout"]


def test_carmels_defects_are_absent(carmel):
    assert carmel("m", m="z (p (z a 2 1) (z the log))") == "z\n(p (z a 2 1) (z the log 1))\n(z)\n"
    assert carmel("-sbOE m", "a ( a\na\n", m=LOOP) == "0\nx 0.5\n"
    assert carmel("-st -M 1 m", "eat\ny\n3\neat\nx\n") == "s\n(s (s eat y 0.25) (s eat x 0.75))\n"
    assert carmel("-@G 2 m", m="z (p (z a b))") == "a\nb\n" * 2
    assert carmel("-z 2 m", m="z (p (q a)) (q (z b))") == ""
    carmel("--train-cascade --priors=1,1 -M 9 c a b", c="\nx\n", a="z (p (z *e* a))", b="s (s (s a x 0.5!) (s a y))")
    assert "a x 0.5!" in Path("b.trained").read_text()
    carmel("--train-cascade c a b", b="s (s (s a x))")
    assert "i=2 " in carmel.err
    assert "i=3 " not in carmel.err


def test_the_quick_and_the_general_way_agree(carmel):
    case = CASES["tag-trigram-bos-eos"]
    assert words(carmel("-w 1e300 " + case["args"], case["stdin"], **case["files"])) == approx(words(case["stdout"]))


def test_other_flags(carmel):
    assert carmel("-x m", m=LOOP) == "*e*\n*w*\na\neat\n"
    assert carmel("-c m").endswith(": 1\nNumber of cycle-causing arcs in result: 3\n")
    assert carmel("-sPIE -k 4 m", "a eat\n").count("0.125") == 4
    assert carmel("-sia m", "a\n") == "1\n(0 (2 a *e*))\n(1)\n(2 (1 *e* x 0.5))\n"
    assert carmel("-si", "a 7\n") == "2\n(0 (1 a))\n(1 (2 7 1))\n(2)\n"
    assert carmel("-sbOE --exponents=1,2 m", "a\n") == "x 0.25\n"
    assert carmel("-Ik 3 m", m="z (p (z a 0) (z b 0.5))") == "b 0.5\na 0\n0\n"
    assert carmel("-Dk 1 -IW m") + carmel("-2Zk 1 -I m") == "b\nb -0.693147180559945ln\n"
    assert carmel("-S m", m="z (p (z 0.5) (p 0.5))") == "1\n"
    assert carmel("-Y m").startswith("digraph")
    assert carmel("-sbOE m", "caf\udce9\n", m="s (s (s caf\udce9 \udce9))") == "\udce9 1\n"
    carmel("-J -F out -H m", m=LOOP)
    assert Path("out").read_text() == LOOP


def test_flags_do_not_disturb_each_other(carmel):
    assert carmel("--sum m", m="0 (0 (0 a 0.5) (0 b 0.5))") == "0\n(0 (0 a 0.5) (0 b 0.5))\n"
    assert "(A a 0.5)" in carmel("-d -p 0.1 m", m="F (S (A a 0.5) (F b 0.5)) (A (F c 0.01))")
    assert carmel("-IEk 1 -g 1 m", m="F (S (F b 0.5))") == "b 0.5\nb\nb\n"
    assert carmel("-sbIE m", "a\nb c\n", 245, m="F (S (F a) (G b)) (G (G 2) (F c))") == "a 1\n"
    assert "arcs in result: 3" in carmel("--train-cascade -c -F out c m", c="eat\nx\n", m=LOOP)
    assert Path("out").read_text() == Path("m.trained").read_text() == "s\n(s (s eat x))\n"


def test_random_pairs_draw_the_input_evenly(carmel):
    machine = "z (p (z a x 90) (z b x 1) (z b y 9))"
    assert Counter(carmel("-g 4000 -R 1 m", m=machine).split()) == approx(
        {"a": 2000, "b": 2000, "x": 2200, "y": 1800}, abs=120
    )
    assert Counter(carmel("-G 4000 -R 1 -IW m").split()) == approx({"a": 3600, "b": 400}, abs=80)
    assert max(len(line.split()) for line in carmel("-g 99 -L 3 m", m="z (p (p a) (z b))").splitlines()) == 3


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("-k1 m", 255, "a value goes in the next argument"),
        ("-k x m", 255, "give a number"),
        ("-A m", 255, "-A is unknown"),
        ("--crp m", 255, "--crp is unknown"),
        ("bad", 254, "bad, line 1, column 5"),
        ("-F no/out m", 248, "cannot be written"),
        ("absent", 247, "cannot be read"),
        ("-k 1e9 absent", 245, "-k: got 1,000,000,000; the limit"),
        ("-k 1", 244, "No inputs supplied"),
    ],
)
def test_exit_statuses(carmel, arguments, status, message):
    carmel(arguments, status=status, m=LOOP, bad="z (p")
    assert message in carmel.err
