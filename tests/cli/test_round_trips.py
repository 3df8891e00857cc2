"""Input columns keep their text in an output, and a model's symbols survive every format."""

import csv
import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

import markova

ROW_COUNT = 600  # more than the rows that decide a column's kind
VALUES = np.random.default_rng(0).normal(np.arange(ROW_COUNT) // 100 % 2 * 4.0).round(3)
LAST_CELLS = {
    "postcode": ("94110", "02134"),
    "phone": ("15550100", "+15550100"),
    "formatted_phone": ("5550100", "+1 (555) 010-0100"),
    "version": ("1.1", "1.10"),
    "section": ("1.5", "2"),
    "well": ("12", "12E3"),
    "account": ("1", "12345678901234567890123"),
    "ratio": ("0.5", "0.12345678901234567890123"),
    "country": ("1", "NA"),
    "padded": ("1", " 1"),
    "negative_zero": ("1", "-0"),
    "grouped": ("1", "1,000"),
}
TEXT = {name: [first] * (ROW_COUNT - 1) + [last] for name, (first, last) in LAST_CELLS.items()}
FORMATS = "csv", "tsv", "parquet"


def write_frame(frame, path):
    if path.endswith("parquet"):
        frame.to_parquet(path, index=False)
    else:
        frame.to_csv(path, index=False, sep="\t" if path.endswith("tsv") else ",")


def read_columns(path):
    if path.endswith("parquet"):
        return pl.read_parquet(path).to_dict(as_series=False)
    with open(path, newline="") as file:  # noqa: PTH123
        header, *rows = csv.reader(file, delimiter="\t" if path.endswith("tsv") else ",")
    return dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))


@pytest.fixture
def frame(markova_command, gm):
    markova.HMM(gm.start, gm.transitions, gm.emissions, columns=["value"]).save("model.json")
    return pd.DataFrame({**TEXT, "count": np.arange(ROW_COUNT) % 5, "weight": VALUES / 7, "value": VALUES})


def assert_text_is_unchanged(path):
    columns = read_columns(path)
    assert {name: columns[name] for name in TEXT} == TEXT
    if path.endswith("parquet"):
        assert [type(columns[name][0]) for name in ("count", "weight", "value")] == [int, float, float]
        assert (columns["weight"], columns["value"]) == (list(VALUES / 7), list(VALUES))


@pytest.mark.parametrize("output_format", FORMATS)
@pytest.mark.parametrize("input_format", FORMATS)
def test_decode_keeps_text_in_one_file_and_in_partitions(markova_command, frame, input_format, output_format):
    names, output = [f"{name}.{input_format}" for name in ("all", "first", "second")], f"output.{output_format}"
    for name, rows in zip(names, (frame, frame[:300], frame[300:]), strict=True):
        write_frame(rows, name)
    for inputs in names[:1], names[1:]:
        markova_command("hmm", "decode", "model.json", *inputs, "-o", output)
        assert_text_is_unchanged(output)


@pytest.mark.parametrize(
    "arguments", ["filter model.json", "smooth model.json", "residuals model.json", "sample model.json --given"]
)
def test_other_commands_keep_text(markova_command, frame, arguments):
    write_frame(frame, "input.csv")
    markova_command("hmm", *arguments.split(), "input.csv", "-o", "output.parquet")
    assert_text_is_unchanged("output.parquet")


def test_classify_predict_keeps_text(markova_command, frame):
    write_frame(frame.assign(label=np.where(VALUES > 2, "high", "low")), "input.csv")
    markova_command("classify", "train", "input.csv", "--columns", "value", "-o", "classifier.json")
    markova_command("classify", "predict", "classifier.json", "input.csv", "-o", "output.parquet")
    assert_text_is_unchanged("output.parquet")


@pytest.mark.parametrize("output_format", FORMATS)
def test_model_write_keeps_the_text_and_long_integers_of_a_dask_frame(frame, output_format):
    integers = [2**63 - 1 - index for index in range(ROW_COUNT)]
    frame = frame.assign(unsigned=np.array(integers, np.uint64), nullable=pd.array(integers, "Int64"))
    markova.load("model.json").write(dd.from_pandas(frame, npartitions=2), output := f"output.{output_format}")
    assert_text_is_unchanged(output)
    assert [list(map(int, read_columns(output)[name])) for name in ("unsigned", "nullable")] == [integers] * 2


def test_parquet_types_are_kept_unless_partitions_have_no_lossless_common_type(markova_command, frame):
    write_frame(pd.DataFrame({"code": "7", "small": 1, "large": 2**53 + 1, "value": VALUES[:2]}), "a.parquet")
    write_frame(pd.DataFrame({"code": "8", "small": 0.5, "large": 0.5, "value": VALUES[:1]}), "b.parquet")
    markova_command("hmm", "decode", "model.json", "a.parquet", "b.parquet", "-o", "output.parquet")
    columns = read_columns("output.parquet")
    assert (columns["code"], columns["small"]) == (["7", "7", "8"], [1, 1, 0.5])
    assert columns["large"] == [str(2**53 + 1)] * 2 + ["0.5"]


def test_modelled_column_is_written_as_the_numbers_that_were_read(markova_command, frame):
    markova_command("hmm", "decode", "model.json", "-", "-o", "a.parquet", stdin="id;value\na;1,50\nb;NA\nc;2\n")
    assert read_columns("a.parquet")["value"] == [1.5, None, 2]


@pytest.mark.parametrize("output_format", FORMATS)
@pytest.mark.parametrize("arguments", ["decode --segments", "score --each"])
def test_sequence_labels_keep_their_text(markova_command, frame, arguments, output_format):
    labels, output = ["7", "1.1", "1.10", "007", "12E3", "+7"], f"output.{output_format}"
    rows = pd.DataFrame({"id": np.repeat(labels, 100), "value": VALUES})
    for name, part in {"all.csv": rows, "a.csv": rows[:150], "b.csv": rows[150:]}.items():
        write_frame(part, name)
    for inputs in ["all.csv"], ["a.csv", "b.csv"]:
        markova_command("hmm", *arguments.split(), "model.json", *inputs, "--by", "id", "-o", output)
        assert list(dict.fromkeys(read_columns(output)["id"])) == labels


ALPHABETS = [
    ["a", "b", " "],
    [" ", "  ", "\t", "a", " a", "a "],
    ["NA", "", "-", "null", "a"],
    ["-", ".", " "],
    ["1", "2", "-", " ", "?"],
    ["1.1", "1.10", "007", "7"],
    ["=a", "'=a", "''=a", "'", "@", "-b"],
    ['"', ",", ";", "|", "#", "total"],
    ["a", "\n", "\r", "\r\n", "\n\n", '"'],
    ["é", "e\u0301", "\xa0"],
    [*"aelstuv,01"],
]


def save_categorical_model(symbols, columns=None):
    probabilities = np.random.default_rng(0).dirichlet([5] * len(symbols), 2)
    emissions = markova.Categorical(probabilities, symbols)
    model = markova.HMM([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], emissions, columns=columns)
    model.save("model.json")
    sequence = model.sample(80, seed=0).observations.ravel().tolist()
    return model, sequence, pytest.approx(model.log_likelihood(sequence))


def get_score(markova_command, *inputs, stdin=""):
    return float(markova_command("hmm", "score", "model.json", *inputs, stdin=stdin).out)


def get_stream_score(markova_command, path):
    lines = markova_command("hmm", "filter", "model.json", path, "--stream", "--json").out.splitlines()
    return json.loads(lines[-1])["log_likelihood"]


@pytest.mark.parametrize("file_format", FORMATS)
@pytest.mark.parametrize("symbols", ALPHABETS, ids=ascii)
def test_sampled_symbols_read_back(markova_command, symbols, file_format):
    expected, path = save_categorical_model(symbols)[2], f"sample.{file_format}"
    markova_command("hmm", "sample", "model.json", "-n", 80, "--seed", 0, "-o", path)
    assert get_score(markova_command, path) == expected
    if file_format != "parquet":
        assert get_stream_score(markova_command, path) == expected
    if file_format == "csv":
        text = markova_command("hmm", "sample", "model.json", "-n", 80, "--seed", 0).out
        assert get_score(markova_command, "-", stdin=text) == expected
    for output_format in FORMATS:
        markova_command("hmm", "decode", "model.json", path, "-o", output := f"decoded.{output_format}")
        assert get_score(markova_command, output, "--columns", "value") == expected


@pytest.mark.parametrize("file_format", FORMATS)
@pytest.mark.parametrize("symbols", ALPHABETS[:6], ids=ascii)
def test_symbols_written_by_pandas_survive_files_partitions_and_streams(markova_command, symbols, file_format):
    _, sequence, expected = save_categorical_model(symbols, ["symbol"])
    rows, names = pd.DataFrame({"symbol": sequence}), [f"{name}.{file_format}" for name in ("all", "first", "second")]
    for name, part in zip(names, (rows, rows[:30], rows[30:]), strict=True):
        write_frame(part, name)
    assert get_score(markova_command, names[0]) == expected
    assert get_score(markova_command, *names[1:]) == expected
    if file_format != "parquet":
        assert get_stream_score(markova_command, names[0]) == expected


@pytest.mark.parametrize("file_format", FORMATS)
def test_symbol_of_one_column_is_missing_in_another(markova_command, file_format):
    parts = [markova.Categorical([[0.2, 0.3, 0.5]], ["", "NA", " "]), markova.Categorical([[0.1, 0.9]], ["a", "b"])]
    markova.HMM([1], [[1]], markova.Independent(parts), columns=["x", "y"]).save("model.json")
    write_frame(pd.DataFrame({"x": ["", "NA", " ", "NA"], "y": ["a", "", "NA", " "]}), path := f"a.{file_format}")
    assert get_score(markova_command, path) == pytest.approx(np.log(0.2 * 0.1 * 0.3 * 0.5 * 0.3))


@pytest.mark.parametrize("symbols", [ALPHABETS[0], ALPHABETS[1], ALPHABETS[3]], ids=ascii)
def test_fit_learns_whitespace_symbols_from_parquet_and_frames(markova_command, symbols):
    rows = pd.DataFrame({"symbol": save_categorical_model(symbols)[1]})
    write_frame(rows, "input.parquet")
    markova_command("hmm", "fit", "input.parquet", "--states", 1, "-o", "fitted.json")
    sources = rows, pl.from_pandas(rows), markova.Dataset("input.parquet")
    for model in markova.load("fitted.json"), *(markova.fit(source, 1).model for source in sources):
        assert set(model.emissions.symbols) == set(symbols)


@pytest.mark.parametrize("symbols", ALPHABETS[:6], ids=ascii)
def test_symbols_survive_frames_and_datasets_in_python(markova_command, symbols):
    model, sequence, expected = save_categorical_model(symbols, ["symbol"])
    rows = pd.DataFrame({"symbol": sequence})
    for file_format in FORMATS:
        write_frame(rows, f"input.{file_format}")
    datasets = (markova.Dataset(f"input.{file_format}") for file_format in FORMATS)
    for source in rows, rows.symbol, pl.from_pandas(rows), dd.from_pandas(rows, npartitions=2), *datasets:
        assert model.log_likelihood(source) == expected
        assert markova.fit(source, init=model, max_iter=0, smoothing=0).log_likelihood == expected
