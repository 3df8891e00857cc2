"""`markova classify`, run as a user runs it."""

import io
import json
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from markova.classify import train


@pytest.fixture
def classify(command, markova_command):
    """Runs a line among the examples, and returns all that it printed."""
    return lambda line, **options: markova_command("classify", *line.split(), **options)


@pytest.mark.parametrize("method", ["bayes", "tree", "list", "tbl", "svm"])
def test_the_commands_agree_with_the_library(classify, method):
    x, new = pd.read_csv("commutes.csv"), pd.read_csv("commutes_new.csv")
    model = train(x, x.pop("label"), method)
    assert (
        classify(f"train commutes.csv --method {method} -o m.json").out == classify("show m.json").out == f"{model}\n"
    )
    written = pd.read_csv(io.StringIO(classify("predict m.json commutes_new.csv").out))
    assert list(written.prediction) == list(model.predict(new))
    assert written.drop(columns="prediction").equals(new)
    result = json.loads(classify("eval m.json - --json", stdin=new.to_csv(index=False)).out)
    assert result["accuracy"] == (written.prediction == new.label).mean()


def test_the_worked_examples(classify):
    classify("train restaurants.csv --method bayes -o m.json")
    found = json.loads(classify("predict m.json restaurants_new.csv --scores --json").out)
    assert found["predictions"] == [1, 1]
    assert_allclose(found["probabilities"], [[0.1, 0.9], [0.25, 0.75]])
    assert "3.66667  2.61111  2.61111" in classify("train margin.csv --method svm --kernel linear --no-standardise").out
    assert "-0.35" in classify("train margin_line.csv --method svm --kernel linear --no-standardise -C 0.02").out
    assert json.loads(classify("check-kernel kernel_points.csv --kernel 1+min --json").out)["gram"][2] == [1, 2, 3]
    assert (
        "Cauchy-Schwarz: yes\nPositive semidefinite: no; the least eigenvalue is -2\n"
        in classify("check-kernel not_a_kernel.csv").out
    )


def test_conversions_formulas_and_diagrams(classify):
    classify("train commutes.csv -o tree.json")
    classify("convert tree.json --to tbl -o tbl.json")
    assert classify("predict tbl.json commutes.csv").out == classify("predict tree.json commutes.csv").out
    assert "distance_km <= 1.55" in classify("show tree.json --dnf walk").out
    classify("show tree.json --diagram tree.dot")
    assert Path("tree.dot").read_text().startswith("digraph")


def test_a_spreadsheets_file_gives_the_same_answers(classify):
    classify("train commutes.csv --method bayes -o m.json")
    text = Path("commutes_new.csv").read_text()
    Path("saved.csv").write_text("Trips in May\n\n" + text.replace(",", ";").replace(".", ",").upper(), newline="\r\n")
    assert classify("eval m.json saved.csv").out == classify("eval m.json commutes_new.csv").out


def test_categories_that_look_like_numbers_in_one_file_only(classify):
    classify("train - --algorithm id3 -o m.json", stdin="size,label\n1,a\n2,b\nS,a\nM,a\nL,a\n")
    assert json.loads(classify("predict m.json - --json", stdin="size,other\n2.0,p\n1,q\n").out)["predictions"] == [
        "b",
        "a",
    ]
    assert "category not met in training: 'XL'" in classify("predict m.json -", stdin="size,other\nXL,2\n1,3\n").err


def test_columns_that_only_tell_rows_apart_are_left_out(classify):
    table = pd.read_csv("commutes.csv").sort_values("label", ignore_index=True)
    printed = classify("train -", stdin=table.assign(name="n" + table.index.astype(str)).to_csv())
    assert "Left out column1 (a running index), name (different in every row)" in printed.err
    assert printed.out == classify("train commutes.csv").out


def test_untidy_ids_names_and_dates_are_left_out_too(classify):
    table = pd.read_csv("commutes.csv").sort_values("label", ignore_index=True)
    days, rows = pd.Series(pd.date_range("2020", periods=len(table)).astype(str)), table.index
    table = table.assign(
        TripId=3 * rows + 7, name=("n" + rows.astype(str)).where(rows > 0), day=days.mask(rows == 3, "x")
    )
    printed = classify("train -", stdin=table.to_csv(index=False))
    assert "TripId (numbers the rows), name (different in nearly every row), day (dates)" in printed.err


def test_a_learners_complaint_names_the_line_and_the_option(classify):
    text = "a,label\n1,x\n-2,y\n"
    assert "line 3: got -2" in classify("train - --method bayes --family multinomial", stdin=text, status=1).err
    assert "markova: -C: got 0" in classify("train - --method svm -C 0", stdin=text, status=1).err
    assert "categories in 'a'" in classify("train - --categorical a,label", stdin=text).err


def test_categories_that_differ_only_in_case_are_reported(classify):
    assert "In a, 'Sun' and 'sun' look alike" in classify("train -", stdin="a,b,label\nsun,1,x\nSun,3,y\n").err


def test_users_text_stays_text(classify):
    printed = classify("train - --algorithm id3 -o m.json", stdin="a,label\n1,=cmd()\n2,x\x1b[2J\n")
    assert "\x1b" not in printed.out
    assert "'=cmd()" in classify("predict m.json -", stdin="a,b\n1,1\n").out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict m.json restaurants.csv", "restaurants.csv: has no column 'weather'"),
        ("predict m.json commutes.csv -o commutes.csv", "is an input"),
        ("eval m.json commutes.csv --labels luggage", "the model's classes are 'bike', 'bus', 'walk'"),
        ("train commutes.csv --smoothing 2", "--smoothing is not a setting of tree; give --method bayes"),
        ("train commutes.csv --labels tag", "no column 'tag'"),
        ("train commutes.csv --labels weather", "commutes.csv, line"),
        ("train commutes.csv --labels distance_km", "name the right one with --labels"),
        ("train commutes.csv --min-rows 0", "--min-rows: got 0"),
        ("train commutes.csv --method svm --kernel rbf(columns=[wind])", "--kernel: there is no column 'wind'"),
        ("show m.json --dnf train", "give one of 'bike', 'bus', 'walk'"),
        ("show m.json --cnf bus --max-size 2", "--max-size: the formula has over 2 tests"),
        ("show cipher.toml", "cipher.toml"),
        ("check-kernel commutes.csv", "is not a square matrix"),
    ],
)
def test_a_mistake_ends_in_one_line(classify, line, message):
    classify("train commutes.csv -o m.json")
    printed = classify(line, status=1)
    assert message in printed.err.splitlines()[-1]
    assert not printed.out
