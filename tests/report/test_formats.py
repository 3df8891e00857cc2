import re
from decimal import Decimal
from fractions import Fraction
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

import markova
from markova import InputError, explain, theory
from markova.chain import MarkovChain
from markova.data.exact import exact, shown

NAME = "<script>|*a*\\input{x}$&%_\x1b[2J"


@given(st.fractions(max_denominator=10**5).filter(lambda number: abs(number) < 100))
def test_a_simple_fraction_survives_a_float_and_its_own_spelling(number):
    assert exact(shown(number)) == exact(shown(number, fractions=True)) == number
    assert float(exact(float(number))) == float(number)


@pytest.mark.parametrize(
    ("number", "text"),
    [
        (exact(0.1), "0.1"),
        (exact(1 - 0.9), "0.1"),
        (exact(2 / 3), "2/3"),
        (exact("1e-30"), "1e-30"),
        (Fraction(1, 3**99), "≈5.82098e-48"),
        (Fraction(1, 3**99999), "≈2.24724e-47712"),
        (Decimal(2).sqrt(), "≈1.41421"),
        (float("inf"), "∞"),
    ],
)
def test_only_what_is_exact_is_shown_as_exact(number, text):
    assert shown(number) == text


@pytest.fixture(params=["chain", "fit", "hmm", "joint", "class"])
def hostile(request):
    return {
        "chain": lambda: explain(MarkovChain([[0.5, 0.5], [1, 0]], [NAME, "b"]), "hitting_times", "b"),
        "fit": lambda: explain(markova.chain.fit([NAME, "b", NAME])),
        "hmm": lambda: explain(markova.HMM([1], [[1]], markova.Categorical([[1]], [NAME]), [NAME]), [NAME, NAME]),
        "joint": lambda: explain(theory.JointTable([NAME, "B"], {(NAME, 0): 1}).independence(NAME, "B")),
        "class": lambda: explain(theory.shatter(theory.FiniteClass({NAME: [1]}, [NAME]), [NAME])),
    }[request.param]()


def test_names_stay_text_in_every_format(hostile):
    assert not any("\x1b" in hostile.render(kind) for kind in ("text", "markdown", "latex", "html"))
    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed(hostile._repr_html_())
    assert "script" not in tags
    assert any(NAME[:-4] in text for text in texts)
    assert r"\<script\>\|\*a\*\\input{x}\$\&%\_" in hostile.render("markdown")
    assert "<script>" not in hostile.render("markdown")
    bare = re.sub(r"\\[{}$%&_]", "", hostile.render("latex"))
    assert not re.search(r"\\input|%", bare)
    assert bare.count("{") == bare.count("}")
    assert bare.count("$") % 2 == 0


def test_latex_joins_no_signs_of_a_name():
    assert r"a-{}-b!{}`\texttt{\char34}=1+1" in explain(MarkovChain([[1]], ['a--b!`"=1+1'])).render("latex")


def test_one_answer_in_each_format():
    steps = explain(MarkovChain([[0.2, 0.8], [0.4, 0.6]], "αB"), "probability", "B", "α", steps=2, fractions=True)
    assert steps.probability == Fraction(8, 25)
    assert str(steps).endswith("= *8/25*")
    assert steps.render("markdown", fractions=False).endswith("= **0.32**")
    assert r"$\alpha$ & $\frac{1}{5}$ & $\frac{4}{5}$ \\" in steps.render("latex")
    assert "<mark>8/25</mark>" in steps.render("html")


def test_a_wide_table_continues_below():
    markdown = explain(MarkovChain([[0.1] * 10] * 10), "power", 1).render("markdown")
    assert "| from | to 8 | to 9 |" in markdown


def test_a_smoothed_fit_shows_its_sums():
    fit = markova.chain.fit("aab", smoothing=0.5)
    assert "a → b: (1 + 0.5) / (2 + 0.5·2) = 0.5" in str(explain(fit))
    assert explain(fit).transitions.astype(float).tolist() == fit.model.transitions.tolist()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: explain([1]), "subject: got"),
        (lambda: explain(MarkovChain([[1]]), "mixing"), "question: got 'mixing'"),
        (lambda: explain(MarkovChain([[1]]), "power"), "power: missing"),
        (lambda: explain(MarkovChain([[1]]), "power", 10**9), "too long to read"),
        (lambda: explain(MarkovChain([[0.01] * 100] * 100)), "too long to read"),
        (lambda: explain(theory.vc_dimension(theory.BooleanFunctions(4))), "too long to read"),
        (lambda: explain(MarkovChain([[1]])).render("pdf"), "format: got 'pdf'"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
