"""Canonically equivalent spellings get the same tags."""

import json
import pickle
import sys
from pathlib import Path
from typing import get_args
from unicodedata import decomposition, is_normalized, normalize

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import markova
from markova import fst, tag
from markova.cli import run
from markova.tag.training import Method

LINES = (
    "Žena/JMÉNO píše/V dopis/JMÉNO ./P",
    "Muži/JMÉNO čtou/V krásné/A knihy/JMÉNO ./P",
    "Dítě/JMÉNO může/V psát/V ./P",
    "한국/JMÉNO 좋다/A Việt/JMÉNO கொடு/V",
)
CORPUS = [[tuple(token.split("/")) for token in line.split()] for line in LINES] * 3
WORDS = ["Žena", "může", "ŽENA", "kříže", "báječné", "한국", "작다", "Việt", "போடு", "."]
EACH_FORM = pytest.mark.parametrize("form", ["NFC", "NFD"])


def normalize_words(form, words):
    return [normalize(form, word) for word in words]


def normalize_corpus(form):
    return [[tuple(normalize_words(form, pair)) for pair in sentence] for sentence in CORPUS]


@pytest.mark.parametrize("method", get_args(Method))
@EACH_FORM
def test_training_and_tagging_do_not_depend_on_the_form(method, form):
    reference = tag.train(CORPUS * 2, method)
    tagger = tag.train(normalize_corpus(form) + normalize_corpus("NFD"), method)
    expected = normalize_words(form, reference.tag(WORDS))
    assert tagger.content() == reference.content()
    for words in WORDS, normalize_words("NFD", WORDS):
        assert [tagger.tag(words), *tagger.tag_many([words, []])] == [expected, expected, []]
        assert list(map(tagger.knows, words)) == list(map(reference.knows, WORDS))
        if method in ("crf", "trigram", "bigram"):
            assert tagger.confidence(words)[3][1] == reference.confidence(WORDS)[3][1]
            assert tagger.best_taggings(words, 2)[1].probability == reference.best_taggings(WORDS, 2)[1].probability
    assert tag.evaluate(tagger, normalize_corpus("NFD")) == tag.evaluate(tagger, CORPUS)
    assert tag.evaluate(tagger, CORPUS).known == tag.evaluate(reference, CORPUS).accuracy


def assert_encoded_as_composed(lexicon, word):
    """`lexicon` has the NFC form of `word`, so the lookup succeeds only if the kernel's quick check misses nothing."""
    assert len(lexicon.text_of([[word]]).unknown) == 0, ascii(word)


def test_every_canonical_decomposition_is_composed():
    characters = [*filter(decomposition, map(chr, range(sys.maxunicode))), "가", "각", "힣"]
    words = [word for character in characters for word in (character, normalize("NFD", character))]
    words += [word[0] + word[:0:-1] for word in words] + [normalize("NFC", word[:-1]) + word[-1] for word in words]
    words = [word for word in dict.fromkeys(words) if not is_normalized("NFC", word)]
    lexicon = tag.train([[(word, "X") for word in words]], "bigram").lexicon
    for word in words:
        assert_encoded_as_composed(lexicon, word)


@given(
    st.text("aeḋ\u0301\u0323\u0327\u0344\u093c\u094dनக\u0bc6\u0bbe\u1100\u1161\u11a8가\u212b", min_size=1, max_size=5)
)
def test_any_sequence_of_marks_is_composed(word):
    assert_encoded_as_composed(tag.train([[(word, "X")]], "bigram").lexicon, word)


@pytest.mark.parametrize("corpus_form", ["NFD", "mixed"])
def test_model_saved_by_release_0_2_0_keeps_its_results_in_both_forms(corpus_form):
    """Trained on 2 * NFD, or 2 * NFC + NFD, of CORPUS. The results are of WORDS in the more frequent form."""
    directory = Path(__file__).parent / "saved"
    tagger = markova.load(directory / f"v1_trigram_{corpus_form.lower()}.json")
    tags, probabilities = zip(
        *json.loads((directory / "normalization_results.json").read_text())[corpus_form], strict=True
    )
    for model in tagger, pickle.loads(pickle.dumps(tagger)):
        for words in WORDS, normalize_words("NFD", WORDS):
            assert model.tag(words) == list(tags)
            np.testing.assert_allclose([p for _, p in model.confidence(words)], probabilities, rtol=1e-6)
            assert model.knows(words[0])


@EACH_FORM
def test_export_has_arcs_for_the_users_spellings(form, tmp_path):
    tag.train(normalize_corpus(form), "bigram").save(tmp_path / "model.json")
    tagger = markova.load(tmp_path / "model.json").with_beam(None)
    assert normalize(form, "může") in tagger.transducers()[1].output_symbols
    for words in WORDS, normalize_words("NFD", WORDS):
        paths = fst.decode(list(tagger.transducers(words)), outputs=[words], k=2)[0]
        assert list(paths[0].input) == tagger.tag(WORDS)


@EACH_FORM
def test_command_line_keeps_the_input_spelling(form, tmp_path, capsys):
    tagger, words = tag.train(normalize_corpus("NFD" if form == "NFC" else "NFC")), normalize_words(form, WORDS)
    tagger.save(tmp_path / "model.json")
    (tmp_path / "text.txt").write_text(" ".join(words) + "\n", "utf-8")
    assert run(["tag", "run", str(tmp_path / "model.json"), str(tmp_path / "text.txt")]) == 0
    assert capsys.readouterr().out.split() == list(map("{}/{}".format, words, tagger.tag(WORDS)))
