"""The rules that are said to have fired must give the tags that the tagger gives."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from markova import InputError, explain, tag
from markova.report.formats import FORMATS

WORDS = {"D": ["the", "a"], "N": ["can", "fish", "dog", "walk"], "V": ["can", "fish", "sees", "walk"]}


@cache
def tagger(method):
    """Three words are both nouns and verbs, and a rare word ends in -ly just if it is an adverb."""
    rng = np.random.default_rng(0)
    sentences = [[(str(rng.choice(WORDS[own])), own) for own in "DNVDN"[: rng.choice([3, 5])]] for _ in range(80)]
    rare = [[(f"w{n}ly", "R"), ("the", "D"), (f"w{n}", "N"), (f"x{n}", "N")] for n in range(20)]
    return tag.train(sentences + rare, method)


sentences = st.lists(st.sampled_from(["the", "can", "fish", "sees", "oddly", "<b>"]), min_size=1, max_size=6)


@settings(max_examples=30)
@given(st.lists(sentences, min_size=1, max_size=3), st.sampled_from(["tbl", "tree", "list"]))
def test_the_last_rule_gives_the_tag(given, method):
    model = tagger(method) if method == "tbl" else tagger(method).with_beam(1)  # which takes each word's own best
    steps = explain(model, sentences=given)
    assert all(steps.render(name) for name in FORMATS)
    assert "<b>" not in steps.render("html")
    for words, own in zip(given, steps.sentences, strict=True):
        assert own["tags"] == model.tag(words)
        for name, fired in zip(own["tags"], own["fired"], strict=True):
            if method != "tbl":
                shares = model.model.smoothed()[fired]
                assert shares[list(model.tags).index(name)] == pytest.approx(shares.max())
            elif fired:
                assert model.tags[model.in_context.rules[fired[-1]].target] == name


def test_a_known_and_an_unknown_word():
    text = str(explain(tagger("tbl"), ["w99ly", "the", "fish", "can"]))
    assert "w99ly/R the/D fish/N can/V" in text
    assert "It is unknown, so start with N\n  Spelling rule 1. change N to R" in text
    assert "Start with its usual tag, N\n  Rule 1. change N to V" in text


@pytest.mark.parametrize(
    ("method", "words", "message"),
    [
        ("bigram", ["the"], "has no rules to show"),
        ("tbl", "the fish", "list of words"),
        ("tbl", [], "there are none"),
        ("tree", ["the"] * 999, "too long to read"),
    ],
)
def test_bad_input_is_named(method, words, message):
    with pytest.raises(InputError, match=message):
        explain(tagger(method), words)
