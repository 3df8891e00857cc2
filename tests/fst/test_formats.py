import contextlib
import shutil
from pathlib import Path

import numpy as np
import pytest
from fst_reference import machines, weight
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pytest import approx

import markova
from markova import InputError, fst
from markova.fst import Arc, Fst
from markova.fst.formats.carmel_reader import parse_carmel
from markova.fst.formats.carmel_writer import carmel_lines
from markova.fst.formats.openfst import parse_openfst

in_one_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
AWKWARD = [
    "0",
    "2.5",
    "log",
    "e^1",
    "*e*",
    "*",
    '"',
    "\\",
    "a b",
    "(",
    "!",
    "%",
    "<eps>",
    "<U+0020>",
    "猫",
    "x\ny",
    None,
]


@pytest.fixture
def read(tmp_path):
    def from_text(text, **options):
        (tmp_path / "typed").write_bytes(text.encode())
        return fst.read(tmp_path / "typed", **options)

    return from_text


@pytest.mark.parametrize("name", ["m.wfst", "m.att", "m.json"])
@in_one_folder
@given(machine=machines(symbols=AWKWARD) | machines(symbols=["0", "1"]))
def test_a_written_machine_reads_back(tmp_path, name, machine):
    fst.write(machine, tmp_path / name)
    copy = fst.read(tmp_path / name)
    assert weight(copy) == approx(weight(machine), rel=1e-12)
    assert [(p.input, p.output) for p in fst.best_paths(copy, 3)[:1]] == [
        (p.input, p.output) for p in fst.best_paths(machine)
    ]
    assert {arc[2:4] for arc in copy.arcs()} | {(None, None)} == {arc[2:4] for arc in machine.arcs()} | {(None, None)}


def test_carmels_spellings_and_marks_survive(read):
    text = 'z\n("the start" (z "a" b 0.5!) (z c 2 1) (z *unk* e^-900!7) (z))\n(z)\n'
    machine = read(text)
    assert next(machine.arcs()) == Arc('"the start"', "z", "a", "b", 0.5, "locked")
    assert "".join(carmel_lines(machine)) == text


def test_symbols_that_differ_only_in_quotes(read):
    assert read('z (p (z "a") (z a))', keep_quotes=True).input_symbols[1:] == ('"a"', "a")
    with pytest.raises(InputError, match='column 17: "a" and a differ only in their quotes'):
        read('z (p (z "a") (z a))')


def test_the_four_spellings_of_an_arc(read):
    texts = "(p (q a x 0.5))", "(p (q (a x 0.5)))", "(p q a x 0.5)", "(p q (a x 0.5))"
    assert {tuple(read(f"q {text}").arcs()) for text in texts} == {(Arc("p", "q", "a", "x", 0.5),)}


def test_weights(read):
    machine = read("z (p (z (the log) (inf) (0x10) (a 1e-400) (b 1e400) (c d 10^-2)))")
    assert machine.output_symbols[1:] == ("log", "inf", "0x10", "a", "b", "d")
    assert machine.graph.weights == approx(np.log(10) * np.array([0, 0, 0, -400, 400, -2]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("z\n(p (z a 0.5)\n", "line 3, column 1: the file ends where \\) should be"),
        ("z\n(p (z é b c))", "line 2, column 11: found 'c'; give a weight"),
        ("z\n(p (z a b 1 2))", "line 2, column 13: found '2' where \\) should be"),
        ("z\n(p (z a -0.5))", "line 2, column 9: found '-0.5'; give a weight from 0 up"),
        ('z\n(p (z "a))', 'line 2, column 7: this " is never closed'),
        ("z\n(p (z a !x))", "line 2, column 10: found 'x'; give the number of a group"),
        ("z\n(p (z a))\nq", "line 3, column 1: found 'q' where \\( should be"),
        ("z\n(p (q a))", "the final state 'z' is in no arc"),
        ("", "begins with the name of its final state"),
        ("0 1 a b 1\n1 2 a b c\n2", "line 2, column 9: found 'c'; give a cost"),
        ("0 1 a b 1\n1 x a b\n2", "line 2, column 3: found 'x'; in OpenFst's format a state is a number"),
        ("0 1 a b 1\n1 2 a b 1 1\n2", "line 2, column 1: give source"),
        ("0 1 a 1\n1", "whether it is an acceptor"),
        ("0 1 a 0.5\n1", "whether it is an acceptor"),
        ("\x00\x01", "fstprint"),
    ],
)
def test_a_malformed_file_gets_its_place(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize("text", ["2\n(0 (1 a 0.5))\n(1 (2 b))\n", "0 1 a 0.69314718056\n1 2 b\n2\n"])
def test_files_as_people_save_them(read, text):
    for variant in text, "\ufeff" + text.replace("\n", "\r\n"), "\n" + text.replace("\n", " \n\n").replace(" ", "\t "):
        assert fst.score(read(variant), ["ab"]) == approx(np.log([0.5]))


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_symbol_table_as_people_save_it(read, tmp_path, end):
    (tmp_path / "typed.isyms").write_bytes("\ufeff- 0\n\ncafé\t1 \n".replace("\n", end).encode())
    assert [arc.input for arc in read("0 1 1\n1 2 0\n2").arcs()] == ["café", None]


@pytest.mark.parametrize(
    ("arcs", "symbols", "message"),
    [
        ("0;1;a\n1", "a 1", "column 1: found '0;1;a'; in OpenFst's format a state is a number"),
        ("", "a 1", "is empty"),
        ("0 1 a\n1", "new york 1", "line 1, column 1: give two fields"),
        ("0 1 a\n1", "a 1.0", "line 1, column 3: found '1.0'"),
        ("0 1 a\n1", "a 1\na 0", "line 2, column 1: 'a' has the number 1 already"),
    ],
)
def test_a_malformed_att_file_is_faulted_by_its_own_rules(tmp_path, arcs, symbols, message):
    (tmp_path / "m.att").write_text(arcs)
    (tmp_path / "m.att.isyms").write_text(symbols)
    with pytest.raises(InputError, match=message):
        fst.read(tmp_path / "m.att")


def test_long_runs_of_digits_and_blank_lines(read):
    """A pattern that backtracks would take hours."""
    word = "1" * 10**6 + "x"
    assert read("0" + "\n" * 10**6 + f"(0 (0 {word}))").input_symbols[1:] == (word,)


def test_numeric_labels_have_zero_for_epsilon(read):
    assert next(read("0 1 0 7\n1").arcs())[2:4] == (None, "7")


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*'()()!"*%\n\n', " ", " ", "z", "z", "0", "1", "e^", "\\", "-"]), max_size=25))
def test_no_text_breaks_a_parser(pieces):
    for parse, opening in (parse_carmel, "z (z "), (parse_openfst, "0 1 "):
        with contextlib.suppress(InputError):
            machine = parse((opening + "".join(pieces)).encode(), "text")
            assert len(list(machine.arcs())) == machine.n_arcs


def test_saved_machines_of_version_1_open():
    folder = Path(__file__).parent / "saved"
    machine = markova.load(folder / "v1_fst.json")
    assert list(machine.arcs()) == [("p", "q", "a", None, 0.5, "locked"), ("q", "q", 1, "b", 0.25, 3)]
    assert fst.total(machine) == approx(2 * 0.5 / 0.75 * 0.1)
    assert markova.load(folder / "v1_arc_hmm.json").log_likelihood("xy") == approx(np.log(2425 / 89373))


def test_a_damaged_saved_machine_is_refused(read):
    text = (Path(__file__).parent / "saved" / "v1_fst.json").read_text()
    for field in "sources", "targets", "inputs", "outputs", "finals":
        with pytest.raises(InputError, match=field):
            read(text.replace(f'"{field}": [', f'"{field}": [9').replace("[90", "[9"))


def test_symbols_stay_text_in_a_drawing(tmp_path):
    picture = fst.diagram(Fst([('"];', "<b>", "\\N", "&lt;", 0.5)], final="<b>"))
    assert 'label="\\\\N:&amp;lt; / 0.5"' in str(picture)
    if shutil.which("dot"):
        picture.save(tmp_path / "m.svg")
        assert ">\\N:&amp;lt; / 0.5<" in (tmp_path / "m.svg").read_text()
