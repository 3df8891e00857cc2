"""What every method must do."""

import contextlib
import json
import pickle
from pathlib import Path
from typing import get_args

import numpy as np
import pytest

import markova
from markova import InputError, tag
from markova.tag import tagger as tagger_module
from markova.tag.training import Method

pytestmark = pytest.mark.parametrize("method", get_args(Method))
TEXTS = [["They", "can", "fish", "."], [], ["Zoë", "", "猫", "a b", "\ud800", "x" * 9999], ["the"]]


def simulated(n, seed):
    """A word's tag shows in its ending, but that of "x" only in the tag before it."""
    random, sentences = np.random.default_rng(seed), []
    for _ in range(n):
        sentences.append([])
        for label in random.choice(["N", "V", "A"], random.integers(1, 6)).tolist():
            stem = "".join(random.choice(list("bdgklmnprst"), 3))
            sentences[-1].append((stem + {"N": "um", "V": "are", "A": "is"}[label], label))
            sentences[-1] += [("x", f"after {label}")] * (random.random() < 0.3)
    return sentences


def test_it_learns_endings_and_context(method, monkeypatch):
    tagger, test = tag.train(simulated(400, 0), method), simulated(200, 1)
    result = tag.evaluate(tagger, test)
    assert result.unknown.total > 300
    assert result.accuracy.value > 0.99
    texts = [[word for word, _ in sentence] for sentence in test]
    singly = list(map(tagger.tag, texts))
    monkeypatch.setattr(tagger_module, "BATCH_WORDS", 7)
    assert tagger.tag_many(iter(texts)) == singly


def test_any_words_get_tags(method, trained):
    tagged = trained(method).tag_many(TEXTS)
    assert list(map(len, tagged)) == list(map(len, TEXTS))
    assert {label for tags in tagged for label in tags} <= set(trained(method).tags)
    assert (trained(method).tag_many([]), trained(method).tag([])) == ([], [])
    assert len(trained(method).tag(["fish", "new"] * 20_000)) == 40_000


@pytest.mark.parametrize(
    "sentences",
    [
        [[("a", "X")]],
        [[("a", "X"), ("the", "Y")]] * 11 + [[("cat", "X")]],
        [[("a", "X"), ("a", "Y")], [], [("b", "X")]],
    ],
)
def test_the_smallest_corpora_train(method, sentences, tmp_path):
    tag.train(sentences, method).save(tmp_path / "m.json")
    assert markova.load(tmp_path / "m.json").tag(["a", "new"])[0] == "X"


def test_a_copy_tags_alike(method, trained, corpus, tmp_path):
    tagger, texts = trained(method), TEXTS + [[word for word, _ in sentence][::-1] for sentence in corpus]
    tagger.save(tmp_path / "m.json")
    for copy in markova.load(tmp_path / "m.json"), pickle.loads(pickle.dumps(tagger)), tag.train(corpus, method):
        assert copy.tag_many(texts) == tagger.tag_many(texts)
        assert list(copy.lines()) == list(tagger.lines())


def test_a_tagger_of_version_1_opens(method):
    tagger = markova.load(Path(__file__).parent / "saved" / f"v1_{method}.json")
    assert tagger.tag(["Zzzum", "x", "qqqare", "x"]) == ["N", "after N", "V", "after V"]


def test_a_damaged_file_is_refused_or_harmless(method, tmp_path):
    content, random = (
        json.loads((Path(__file__).parent / "saved" / f"v1_{method}.json").read_text()),
        np.random.default_rng(0),
    )

    def places(node):
        for key, value in node.items():
            yield node, key
            yield from places(value) if isinstance(value, dict) else ()

    for node, key in list(places(content)):
        old = node[key]
        spot = int(random.integers(len(old))) if isinstance(old, list) and old else None
        lists = [] if spot is None else [old[1:], *([*old[:spot], bad, *old[spot + 1 :]] for bad in (-2, 30_000))]
        for node[key] in None, *lists:
            (tmp_path / "m.json").write_text(json.dumps(content))
            with contextlib.suppress(InputError):
                tagger = markova.load(tmp_path / "m.json")
                assert len(tagger.tag(["Zzzum", "x", "qqqare"])) == 3
                list(tagger.lines())
        node[key] = old


def test_bad_input(method, trained):
    for call, message in [
        (lambda: trained(method).tag("They fish"), "a list of words"),
        (lambda: trained(method).tag_many(["They", "fish"]), "a list of words"),
        (lambda: trained(method).tag(["a", 3]), "got 3"),
        (lambda: trained(method).tag(["a\0b"]), "null"),
        (lambda: tag.train([[], ("at", "IN")], method), "entry 1: got 'at'"),
        (lambda: tag.train([[("a", None)]], method), "pairs of text"),
        (lambda: tag.train([[]], method), "no words"),
        (lambda: tag.train([[("a", str(n)) for n in range(30_000)]], method), "is this the column of tags"),
        (lambda: tag.train([[("a", "X")]], method, colour=1), "colour: is no option"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
