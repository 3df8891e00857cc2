"""The taggers' searches and sums against enumeration, and their accuracy on treebanks."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from markova import InputError, fst, tag
from markova.tag import window
from markova.tag.crf import CrfTagger
from markova.tag.lexicon import CASE, corpus_of
from markova.tag.spelling import SPELLING, spelled

sentences = st.lists(
    st.sampled_from(["can", "fish", "the", "light", "Sails", "walking", "7", "."]), min_size=1, max_size=3
)
SMALL = [[("a", "X"), ("b", "Y")], [("a", "X"), ("a", "X"), ("b", "Y")], [("b", "Y")]]


def check_against(weights, tagger, words):
    """`weights` has every tagging."""
    ranked, total = sorted(weights.values(), reverse=True), sum(weights.values())
    found, tags = tagger.best_taggings(words, 6), tagger.tag(words)
    assert weights[tuple(tags)] == approx(ranked[0])
    assert [share for _, share in found] == approx([weight / total for weight in ranked[:6]])
    assert [weights[tuple(own)] for own, _ in found] == approx(ranked[:6])
    shares = [sum(w for own, w in weights.items() if own[t] == label) / total for t, label in enumerate(tags)]
    for found in tagger.confidence(words), tagger.confidence_many([["the"], words])[1]:
        assert found == list(zip(tags, map(approx, shares), strict=True))


@settings(max_examples=30)
@given(sentences)
def test_the_crf_against_enumeration(trained, words):
    tagger = trained("crf")
    scores, weights = tagger.weights.scores(tagger.features.slots(tagger.lexicon.text_of([words]))), {}
    for path in itertools.product(range(len(tagger.tags)), repeat=len(words)):
        score = scores[range(len(words)), path].sum() + tagger.moves[(-1, *path[:-1]), path].sum()
        weights[tuple(tagger.tags[n] for n in path)] = np.exp(score)
    check_against(weights, tagger, words)


@pytest.mark.parametrize(("method", "n_ends"), [("bigram", 0), ("bigram", 1), ("trigram", 0), ("trigram", 2)])
@settings(max_examples=12)
@given(sentences, st.booleans())
def test_the_hmms_against_their_transducers(trained, method, n_ends, words, word_context):
    tagger = trained(method, word_context=word_context, beam=None)
    model, lexicon = tagger.transducers(words, "symbols" if n_ends else "epsilon")
    assert fst.check_proper(model)
    assert (model.states[model.start], *model.final) == {"bigram": ("BOS", "EOS"), "trigram": ("BOS-BOS", "EOS-EOS")}[
        method
    ]
    paths = fst.decode([model, lexicon], outputs=[words + ["</s>"] * n_ends], k=5000)[0]
    assert {path.input[len(words) :] for path in paths} == {("EOS",) * n_ends}
    check_against({path.input[: len(words)]: path.weight * 1e9 for path in paths}, tagger, words)


def test_interpolation_with_given_weights():
    model = tag.train(SMALL, "trigram", weights=[0.2, 0.3, 0.5]).transducers()[0]
    chances = {(arc.source, arc.input): arc.weight for arc in model.arcs()}
    assert chances["BOS-X", "Y"] == approx(0.2 * 3 / 9 + 0.3 * 2 / 3 + 0.5 * 1 / 2)
    assert chances["X-Y", None] == approx(0.2 * 3 / 9 + 0.3 + 0.5)
    assert chances["Y-X", "X"] == approx((0.2 * 3 / 9 + 0.3 * 1 / 3) / 0.5)  # after a pair that was never seen
    with pytest.raises(InputError, match="weights"):
        tag.train(SMALL, "bigram", weights=[0.2, 0.3, 0.5])


def test_learned_weights_find_the_order_that_matters():
    random = np.random.default_rng(0)
    aimless = [[("w", str(n)) for n in random.integers(9, size=50)] for _ in range(20)]
    cyclic = [[("w", label) for label in "aabb" * 9]] * 20
    assert tag.train(aimless, "trigram").tag_model.weights.argmax() == 0
    assert tag.train(cyclic, "trigram").tag_model.weights[2] > 0.9


@given(st.lists(st.text("aAbİß1.猫😀", max_size=6), min_size=2, max_size=2))
def test_codes_are_equal_just_where_the_texts_are(words):
    codes = corpus_of([[(word, "X") for word in words]]).lexicon.text_of([words]).attributes
    for (a, b), attribute in zip(codes.T[1:], SPELLING, strict=False):
        if -1 not in (a, b) and attribute != "case":
            assert (a == b) == (spelled(attribute, words[0]) == spelled(attribute, words[1])), attribute


def test_cases():
    lexicon = corpus_of([[(word, "X") for word in ("tea", "猫", "Anna", "I", "USA", "B2", "?", "")]]).lexicon
    names = [lexicon.name(CASE, code) for code in lexicon.attributes[:, CASE]]
    assert names == [*["lower case"] * 2, *["capitalised"] * 2, "capitals", "with digits", "other", "other"]


@pytest.mark.parametrize("spread", [0.1, 3, 30])
def test_the_beam_of_a_crf_loses_nothing(trained, corpus, spread):
    known = trained("crf")
    moves = np.random.default_rng(0).normal(0, spread, known.moves.shape)
    tagger = CrfTagger(known.features, known.weights, moves)
    for words in ([word for word, _ in sentence][::-1] for sentence in corpus[:30]):
        assert tagger.tag(words) == tagger.best_taggings(words, 1)[0].tags


def test_own_templates_give_readable_rules():
    sentences = [[("the", "D"), ("can", "N")], *[[("we", "P"), ("can", "M")]] * 2] * 20
    tagger = tag.train(sentences, "tbl", templates=["TAG[-2, -1] & word[0]"])
    assert list(tagger.lines())[-1] == "1. change M to N if tag = D at -2 or -1 and word = can (fixes 20, breaks 0)"
    for templates, message in (["colour[0]"], "give one of word"), (["tag-1"], "as in"), ("tag[1]", "a list"):
        with pytest.raises(InputError, match=message):
            tag.train(sentences, "tbl", templates=templates)
    with pytest.raises(InputError, match="no probabilities"):
        tagger.confidence(["can"])


def test_templates_that_fit_no_word():
    with pytest.raises(InputError, match="no word has a value"):
        tag.train(SMALL, templates=["suffix5[0] prefix4[0]"])


def test_evaluation():
    tagger = tag.train([[("in", "O"), ("New", "B-place"), ("York", "I-place"), ("Ann", "B-person")]] * 9, "bigram")
    truth = [
        [("in", "O"), ("New", "B-place"), ("York", "I-place"), ("Ann", "I-person")],
        [("in", "O"), ("New", "B-place"), ("York", "B-place")],
    ]
    result = tag.evaluate(tagger, truth)
    assert (result.accuracy.right, result.known.total, result.unknown.value) == (5, 7, None)
    assert result.accuracy.interval == approx((0.3589, 0.9178), abs=1e-4)
    assert result.confusions == [("I-person", "B-person", 1), ("B-place", "I-place", 1)]
    assert (result.entities.precision.value, result.entities.recall.value, result.entities.f1) == approx(
        (2 / 3, 1 / 2, 4 / 7)
    )


@pytest.mark.parametrize(("method", "least"), [("trigram", 0.933), ("crf", 0.934), ("tbl", 0.926)])
def test_korean(treebanks, method, least):
    train, dev = (tag.read_corpus(treebanks / "ko_gsd" / f"{part}.conllu.gz") for part in ("train", "dev"))
    tagger = tag.train(train, method)
    assert tag.evaluate(tagger, dev).accuracy.value > least
    if method != "tbl":
        shares = [
            share for own in tagger.confidence_many([[word for word, _ in own] for own in dev]) for _, share in own
        ]
        assert np.mean(shares) == approx(least, abs=0.035)


def test_default_templates_give_way_to_many_tags(corpus, monkeypatch):
    monkeypatch.setattr(window, "MOST_WEIGHTS", 3000)
    assert 0 < len(tag.train(corpus, "bayes").features.templates) < len(window.INDEPENDENT)
    with pytest.raises(InputError, match="the limit is 3,000"):
        tag.train(corpus, "svm", templates=window.INDEPENDENT)


def test_a_thousand_tags(treebanks):
    train, dev = (tag.read_corpus(treebanks / "ko_gsd" / f"{part}.conllu.gz", "xpos") for part in ("train", "dev"))
    tagger = tag.train(train, "trigram")
    assert len(tagger.tags) == 1067
    assert tag.evaluate(tagger, dev).accuracy.value > 0.75


def test_a_linear_tagger_stays_right_among_many_tags():
    sentences = [[(f"w{k % 150}", f"T{k % 150}") for k in (n, 7 * n + 1, 11 * n + 2)] for n in range(600)]
    tagger = tag.train(sentences, method="svm")
    words = ["w3", "never", "seen", "w140", "w77"]
    found = tagger.tag(words)
    assert [found[0], *found[3:]] == ["T3", "T140", "T77"]


@pytest.mark.parametrize("method", ["bayes", "svm"])
def test_infinite_beam_equals_no_beam_with_many_tags(trained, corpus, method, monkeypatch):
    monkeypatch.setattr(window, "MANY_TAGS", 1)
    monkeypatch.setattr(window, "FEW_TAGS", 1)
    tagger, texts = trained(method), [[word for word, _ in sentence][::-1] for sentence in corpus]
    expected = tagger.with_beam(None).tag_many(texts)
    assert tagger.with_beam(np.inf).tag_many(texts) == expected != tagger.tag_many(texts)
