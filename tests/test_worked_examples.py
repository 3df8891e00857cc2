"""The commands of docs/worked-examples.md, and the known answer to each problem in what they print."""

import io
import re
import shlex
import shutil
from contextlib import chdir, redirect_stdout
from functools import cache
from math import exp, log2
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from markova.cli import run

ROOT = Path(__file__).resolve().parents[1]
PAGE = (ROOT / "docs" / "worked-examples.md").read_text("utf-8")
SECTIONS = {int(number): text for number, text in re.findall(r"(?ms)^## (\d+)\.(.*?)(?=^## |\Z)", PAGE)}


def squeezed(text):
    """With single spaces, and without the stars that mark a cell."""
    return re.sub(r"\s+", " ", text.replace("*", "")).strip()


@cache
def outputs(section):
    """What each of a section's commands prints."""
    found = {}
    with TemporaryDirectory() as folder, chdir(folder):
        shutil.copytree(ROOT / "examples", "examples")
        for line in re.findall(r"(?m)^markova (.*)", SECTIONS[section]):
            with redirect_stdout(io.StringIO()) as out:
                assert run(shlex.split(line, comments=True)) == 0, line
            found[line] = squeezed(out.getvalue())
    return found


def printed(section, command):
    """By the one command that matches this pattern."""
    [output] = [text for line, text in outputs(section).items() if re.search(command, line)]
    return output


def shows(section, command, *expected):
    """The command prints each of `expected`, with whole numbers at its ends."""
    output = printed(section, command)
    for text in expected:
        assert re.search(rf"(?<![\d.]){re.escape(squeezed(text))}(?![\d/])", output), (text, output)


@pytest.mark.parametrize("section", SECTIONS)
def test_what_the_page_quotes_is_printed(section):
    quotes = re.findall(r"(?s)```text\n(.*?)```", SECTIONS[section])
    assert [quote for quote in quotes if squeezed(quote) not in " ".join(outputs(section).values())] == []


# 1. The cipher

WORDS = {  # best path, its probability, its share, runner-up, P(word)
    "ητ": ("is", "0.0384", "384/613", "ip 0.004", "0.0613"),
    "ωηα": ("psa", "0.00049", "245/2274", "pis 0.00036", "0.004548"),
    "γαω": ("sap", "0.000945", "315/2258", "sas 0.000882", "0.006774"),
    "ωαγτ": ("pass", "0.0004536", "20160/108317", "pasa 0.0002646", "0.0024371325"),
}
VITERBI = """
    t=1 η t=2 τ  a 0.01 0.0032 (i)  i 0.16 0.0008 (i)  p 0.02 0.004 (i)  s 0.03 0.0384 (i)

    t=1 ω t=2 η t=3 α  a 0.01 0.0045 (p) 0.00049 (s)  i 0.04 0.006 (p) 0.00021 (s)
    p 0.1 0.001 (i) 0.00015 (i)  s 0.03 0.0035 (p) 0.00036 (i)

    t=1 γ t=2 α t=3 ω  a 0.02 0.0126 (s) 0.0000945 (s)  i 0.04 0.0054 (s) 0.000126 (a)
    p 0.04 0.00135 (s) 0.000945 (a)  s 0.09 0.0027 (s) 0.000882 (a)

    t=1 ω t=2 α t=3 γ t=4 τ
    a 0.01 0.018 (p) 0.000245 (s) 0.0002646 (s)  i 0.04 0.0045 (p) 0.00018 (a) 0.0000756 (s)
    p 0.1 0.001 (i) 0.00054 (a) 0.0000567 (s)  s 0.03 0.0035 (p) 0.00378 (a) 0.0004536 (s)
"""
FORWARD = """
    t=1 η t=2 τ  a 0.01 0.0072  i 0.16 0.0018  p 0.02 0.0047  s 0.03 0.0476

    t=1 ω t=2 η t=3 α  a 0.01 0.006 0.001932  i 0.04 0.0096 0.0008685  p 0.1 0.0021 0.000453  s 0.03 0.0075 0.0012945

    t=1 γ t=2 α t=3 ω  a 0.02 0.0218 0.00059775  i 0.04 0.0084 0.00046075
    p 0.04 0.00285 0.00334875  s 0.09 0.0079 0.00236675

    t=1 ω t=2 α t=3 γ t=4 τ  a 0.01 0.024 0.001098 0.000645675  i 0.04 0.0072 0.0004575 0.0001777875
    p 0.1 0.0021 0.001326 0.00014301  s 0.03 0.0075 0.0072315 0.00147066
"""
BELIEFS = [  # each ends its state's row, so the next state's name follows it
    ("72/613 i", "18/613 p", "47/613 s", "476/613 With"),
    ("161/379 i", "579/3032 p", "151/1516 s", "863/3032 With"),
    ("797/9032 i", "1843/27096 p", "4465/9032 s", "9467/27096 With"),
    ("86090/324951 i", "2155/29541 p", "6356/108317 s", "196088/324951 With"),
]


def test_1_messages():
    assert list(outputs(1).values())[:2] == ["pass is sap", "pass is psa"]


@pytest.mark.parametrize("word", WORDS)
def test_1_best_paths(word):
    path, joint, share, runner_up, total = WORDS[word]
    shows(1, "decode.*explain", f"best {path} {joint} {share} runner-up {runner_up}", f"is {path}, and P(x) = {total}")
    shows(1, "smooth", f"The likeliest state at each position: {path} ")


def test_1_tables():
    shows(1, "decode.*explain", *VITERBI.split("\n\n"), "= 64 multiplications", "m^T = 256 paths")
    shows(1, "filter", *FORWARD.split("\n\n"), *(belief for beliefs in BELIEFS for belief in beliefs))


def test_1_totals_and_ties():
    shows(
        1,
        "hmm words",
        "1 5 1 0  2 25 1 0  3 125 1 0  4 625 1 18",
        "ταατ sass = ssas 0.00014112",
        "τααγ sass = ssas 0.00010584",
        "ττττ sass = ssas 0.00028224",
        "τττγ sass = ssas 0.00021168",
        "τηητ siss = ssis 0.00006912",
        "τηηγ siss = ssis 0.00005184",
    )


# 2. The chain


def test_2():
    shows(2, "after", "to A to B  A 0.36 0.64  B 0.32 0.68")
    shows(2, "probability.*explain", "0.08 through A + 0.24 through B = 0.32")
    shows(2, "probability.*fractions", "through B = 8/25")
    shows(2, "stationary", "π(A) = 1/3, π(B) = 2/3")


# 3. States and arcs


def test_3a():
    arcs = "U U x 0.7 0.9", "U U y 0.7 0.1", "V U x 0.4 0.9", "V U y 0.4 0.1"
    shows(3, "decode arcs", *arcs, "U V x 0.3 0.2", "U V y 0.3 0.8", "V V x 0.6 0.2", "V V y 0.6 0.8")
    best = {"U x U": 0.378, "U x U y V": 0.09072, "V y V x U": 0.06912, "U x U y V y V": 0.0435456}
    found = re.findall(r"path is (.*?), with max\(.*?\) = ([\d.]+)", printed(3, "decode arcs"))
    assert found == [(path, str(p)) for path, p in best.items()]
    assert printed(3, "score arcs") == "0.606 0.2055 0.2013 0.098481"
    assert printed(3, "score.*on_states").split()[1] == "0.209"


def test_3b():
    assert printed(3, "score.*on_arcs") == printed(3, "score pairs") == "0.556 0.1996 0.1884 0.1161184"
    best = 0.378, 0.0567, 0.0756, 0.027216
    for command, paths in {
        "decode.*on_arcs": ("U x U", "U x U y V", "V y U x U", "U x U y V y V"),
        "decode pairs": ("U_U x U_U", "U_U x U_U y U_V", "V_V y V_U x U_U", "U_U x U_U y U_V y V_V"),
    }.items():
        lines = (f"{n} {p} start ε {path}" for n, (p, path) in enumerate(zip(best, paths, strict=True), 1))
        assert printed(3, command) == " ".join(lines)


@pytest.mark.parametrize(("timing", "start"), [("entry", (0.6, 0, 0, 0.4)), ("first", (0.42, 0.18, 0.16, 0.24))])
def test_3b_converted_models(timing, start):
    moves = [(0.7, 0.3, 0, 0), (0, 0, 0.4, 0.6)] * 2
    for state, row, first, x in zip(("U_U", "U_V", "V_U", "V_V"), moves, start, (0.9, 0.5, 0.25, 0.2), strict=True):
        shows(3, f"show {timing}", f"{state} {x:.4f}", " ".join([state, *(f"{p:.4f}" for p in (*row, first))]))


# 4. Silent arcs

SILENT = {  # the last column of δ, the best path and its probability, and the total
    "the empty string": ("1, 0.5, 0.25", "1 ε 2 ε 3", "0.125", "35/186"),
    "x": ("0.2, 0.1, 0.1", "1 x 3", "0.05", "325/1922"),
    "y": ("0.02, 0.2, 0.1", "1 ε 2 y 2 ε 3", "0.05", "250/2883"),
    "xy": ("0.004, 0.04, 0.02", "1 x 1 ε 2 y 2 ε 3", "0.01", "2425/89373"),
    "yx": ("0.02, 0.01, 0.03", "1 ε 2 y 2 ε 3 x 3", "0.015", "3355/89373"),
    "yxy": ("0.0004, 0.004, 0.002", "1 ε 2 y 2 x 1 ε 2 y 2 ε 3", "0.001", "12500/2770563"),
}


@pytest.mark.parametrize("word", SILENT)
def test_4_outputs(word):
    last, path, best, total = SILENT[word]
    shows(4, "decode", f"is {last}. The best path is {path}, with max({last.split()[-1]}·0.5) = {best}")
    assert re.search(rf"P\({word}\) = \S+ = (\S+)", printed(4, "score"))[1] == total


def test_4_tables_and_masses():
    shows(4, "decode", "1 1 0.5 0.25  2 0.1 1 0.5  3 0.2 0.1 1")
    shows(4, "score", "1 100/93 50/93 35/93  2 10/93 98/93 50/93  3 20/93 10/93 100/93")
    assert (printed(4, "total.*silent"), printed(4, "total.*trap")) == ("1", "0.5")


# 5. VC dimensions


@pytest.mark.parametrize(
    ("family", "dimension", "points"),
    [
        ("intervals", 2, "1, 2"),
        ("intervals -k 2", 4, "1, 2, 3, 4"),
        ("centred-boxes", 2, "(1, 2), (2, 1)"),
        ("boxes", 4, "(0, 1), (1, 0), (0, -1), (-1, 0)"),
        ("discs", 3, "(0, 0), (2, 0), (0, 2)"),
    ],
)
def test_5_dimensions(family, dimension, points):
    count = 2**dimension
    shows(5, f"vc {family} --explain", f"{count} of the {count} labellings of {points}.", f"is exactly {dimension}")


def test_5_witnesses_and_failures():
    boxes = ("0 0", 0.5, 0.5), ("1 0", 1.5, 2.5), ("0 1", 2.5, 1.5), ("1 1", 2.5, 2.5)
    shows(5, "centred-boxes --explain", *(f"{labels} |x1| < {a} and |x2| < {b}" for labels, a, b in boxes))
    shows(5, "shatter intervals --points", "7 of the 8", "None gives 1, 0, 1.")
    shows(5, "shatter intervals -k 2", "31 of the 32", "None gives 1, 0, 1, 0, 1.")
    shows(5, "--grid -3..3", "at most 7 of the 8")
    shows(5, "--grid 0..4", "at most 28 of the 32")


@pytest.mark.parametrize(("bits", "dimension", "count"), [(1, 2, 4), (2, 4, 16), (3, 8, 256), (4, 16, 65536)])
def test_5_boolean_functions(bits, dimension, count):
    shows(5, f"--bits {bits}", f"is exactly {dimension}", f"= {count} distinct")


# 6. Bounds


def test_6():
    size = "31·2^100 = 39297168607075111446397799366656"
    shows(6, "count", size, "ln|H| ≈ 72.7487052605", "fewer by 430297857669373654", "≈1.09e-14")
    shows(6, "-n 1000", "0.0757444375")
    shows(6, "zero-error.*epsilon", "n = 751")
    shows(6, "bound.*explain", "≈3787.2218767", "3787 the bound on δ is ≈0.1004447", "n = 3788:")
    shows(6, "bound.*explain", "3788 the bound on δ is ≈0.0984558")
    for command, n in {"one-sided": 3753, r"30\*": 3786, "epsilon 0.05": 15149, "- 4302": 3788}.items():
        shows(6, command, f"n = {n}:")


# 7. Independence

EVENTS = "A=0", "A=1", "B=0", "B=1", "A=0, B=0", "A=0, B=1", "A=1, B=0", "A=1, B=1"


@pytest.mark.parametrize(
    ("command", "given", "values"),
    [
        ("given C", " | C=0", "0.3 0.7 0.8 0.2 0.24 0.06 0.56 0.14"),
        ("given C", " | C=1", "0.5 0.5 0.9 0.1 0.45 0.05 0.45 0.05"),
        ("A B --explain", "", "0.42 0.58 0.86 0.14 0.366 0.054 0.494 0.086"),
    ],
)
def test_7_probabilities(command, given, values):
    found = dict(reversed(re.findall(r"(P\([^)]*\)) = [\d. +/]* = ([\d.]+)", printed(7, command))))
    assert [found[f"P({event}{given})"] for event in EVENTS] == values.split()


def test_7_verdicts():
    shows(7, "table", "0 0.4  1 0.6")
    shows(7, "given C", "A and B are independent given C: all 8 cells")
    shows(7, "A B --explain", "P(A=0, B=0) = 0.366, but P(A=0)·P(B=0) = 0.3612")
    shows(7, "A B --explain", "0.3612 0.0048", "0.0588 -0.0048", "0.4988 -0.0048", "0.0812 0.0048")


# 8. Naive Bayes, with class 0 before class 1


def test_8_restaurants():
    shows(8, "predict", "P(0) = 2 / 8 = 1/4", "P(1) = 6 / 8 = 3/4")
    shows(8, "predict", "O = 1 1 1/2  B = 1 1 1/3  C = 1 1/2 1/2  A = 1 0 5/6")
    shows(8, "predict", "O = 1 3/4 1/2  B = 1 3/4 3/8  C = 1 1/2 1/2  A = 1 1/4 3/4")
    shows(8, "predict", "to 3/10, 7/10, would give 1/8, 7/8", "to 3/10, 7/10, would give 3/10, 7/10")
    pattern = r"P\(row, 0\) = \S+ = (\S+) P\(row, 1\) = \S+ = (\S+) .*? P\(1 \| row\) = (\S+)\. The decision is 1"
    unsmoothed = "0", "5/96", "1"
    scores = [("3/512", "27/512", "9/10"), unsmoothed, ("9/512", "27/512", "3/4"), unsmoothed]
    assert re.findall(pattern, printed(8, "predict")) == scores


def test_8_three_values():
    shows(
        8,
        "three_values",
        "P(0) = 3 / 7 = 3/7",
        "x1 = 1 2/3 1/4  x1 = 2 1/3 1/4  x1 = 3 0 1/2  x2 = 1 1/3 0  x2 = 2 2/3 1/4  x2 = 3 0 3/4",
        "x1 = 1 1/2 2/7  x1 = 2 1/3 2/7  x1 = 3 1/6 3/7  x2 = 1 1/3 1/7  x2 = 2 1/2 2/7  x2 = 3 1/6 4/7",
        "which is 1/3294172",
    )


# 9. Support vector machines

MARGINS = """
    1 (3, 0) 1 0 0 14/3 0 no  2 (0, 2) 1 5/9 11/3 1 0 free  3 (4, 4) 1 1 5 -1/3 4/3 bound
    4 (4, 3) 1 2/9 11/3 1 0 free  5 (0, 4) -1 0 13/3 5/3 0 no  6 (3, 4) -1 1 10/3 2/3 1/3 bound
    7 (2, 4) -1 7/9 11/3 1 0 free
"""


def test_9a():
    shows(9, "margin.csv", MARGINS, "w = (1/3, -4/3)", "/ 3 = 11/3", "= 47/18 dual", "be 58/15", "wrong side: 1")


@pytest.mark.parametrize(
    ("cost", "multipliers", "w", "free", "bias", "objective"),
    [
        ("1", "0 1/2 1/2 0", "1", 2, "/ 2 = -2", "1/2"),
        ("0.5", "0 1/2 1/2 0", "1", 0, "[-2, -2] is optimal. The midpoint is b = -2", "1/2"),
        ("0.25", "0 1/4 1/4 0", "1/2", 0, "[-3/2, -1] is optimal. The midpoint is b = -5/4", "3/8"),
        ("0.02", "1/50 1/50 1/50 1/50", "7/50", 0, "[-1, 3/10] is optimal. The midpoint is b = -7/20", "351/5000"),
    ],
)
def test_9b(cost, multipliers, w, free, bias, objective):
    shows(9, f"-C {cost} ", f"w = ({w})", f"{free} free", bias, f"= {objective} dual")
    assert re.findall(r"\d \(\d\) -?1 (\S+)", printed(9, f"-C {cost} ")) == multipliers.split()


# 10. Kernels


@pytest.mark.parametrize(
    ("kernel", "gram", "verdict"),
    [
        ("linear", [[0, 0, 0], [0, 1, 2], [0, 2, 4]], "yes"),
        ("1 + min", [[1, 1, 1], [1, 2, 2], [1, 2, 3]], "yes"),
        ("linear + (1 + min)", [[1, 1, 1], [1, 3, 4], [1, 4, 7]], "yes"),
        ("linear * (1 + min)", [[0, 0, 0], [0, 2, 4], [0, 4, 12]], "yes"),
        ("exp(linear)", [[1, 1, 1], [1, exp(1), exp(2)], [1, exp(2), exp(4)]], "yes"),
        ("linear - (1 + min)", [[-1, -1, -1], [-1, -1, 0], [-1, 0, 1]], "no"),
    ],
)
def test_10_gram_matrices(kernel, gram, verdict):
    rows = " ".join(f"{value:.6g}" for n, row in enumerate(gram, 1) for value in (n, *row))
    shows(10, re.escape(f'"{kernel}"'), rows, f"Positive semidefinite: {verdict}")


def test_10_the_inequality_is_not_enough():
    shows(10, "not_a_kernel", "Cauchy-Schwarz: yes", "Positive semidefinite: no; the least eigenvalue is -2")


# 11. Splits and rules


def test_11():
    shows(
        11,
        "classify train",
        f"Its rows are 2 of class 0, 6 of class 1, so H ≈{2 - 0.75 * log2(3):.6f}",
        "The tree tests A,",
    )
    shows(11, "classify show", "Node 1: A = 0", "The tree tests B,")
    shows(11, "predict", "Node 0: A = 1  Node 2 is a leaf: 1 (5 of 5)")
    shows(11, "tag run", "Start with its usual tag")
