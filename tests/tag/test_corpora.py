import gzip

import pytest

from markova import InputError, tag
from markova.tag.corpora import CorpusFile

SENTENCES = [[("#1", "X"), ("and/or", "C"), ("_", ":"), ("#", "X")], [("a:b", "N"), ("/", "P")]]
CONLLU = "# text = a comment\n1-2\t#1and\t_\t_\t_\t_\t_\t_\t_\t_\n" + "".join(
    "".join(f"{n}\t{word}\tl\t{label}\tx{label}\t_\t0\td\t_\tM=1\n" for n, (word, label) in enumerate(own, 1))
    + "5.1\tempty\t_\tE\t_\t_\t_\t_\t_\t_\n\n"
    for own in SENTENCES
)


def laid_out(pattern, between="\n"):
    return between.join("".join(pattern.format(*pair, n=n) for n, pair in enumerate(own, 1)) for own in SENTENCES)


LAYOUTS = {
    "conllu": CONLLU,
    "slash": laid_out("{}/{} "),
    "tabs": laid_out("{}\t{}\n", " \t\n"),
    "spaces": "-DOCSTART- -X- O\n\n" + laid_out("{} other {}\n"),
    "numbered": "# a comment\n" + laid_out("{n}\t{}\t{}\n"),
    "headed": "sentence\tPOS\tWord\tlemma\n" + laid_out("s\t{1}\t{0}\tl\n"),
    "quoted": laid_out('"{}"\t"{}"\n'),
    "slash column": laid_out("{}/{}\n"),
    "slash and tabs": laid_out("{}/{}\t"),
}


@pytest.fixture
def saved(tmp_path):
    def save(text, name="corpus"):
        (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize("text", LAYOUTS.values(), ids=LAYOUTS)
def test_layouts_as_people_save_them(saved, text):
    for variant in (
        text,
        text.rstrip(),
        "\ufeff" + text.replace("\n", "\r\n"),
        "\n\n" + text.replace("\n", " \n") + "\n\n",
    ):
        assert tag.read_corpus(saved(variant)) == SENTENCES
    assert tag.read_corpus(saved(text, "corpus.gz")) == SENTENCES


def test_columns_and_words_with_spaces(saved):
    assert tag.read_corpus(saved(CONLLU.replace("a:b", "a b")), "XPOS")[1] == [("a b", "xN"), ("/", "xP")]
    assert tag.read_corpus(saved(LAYOUTS["spaces"]), 2)[1] == [("a:b", "other"), ("/", "other")]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_conllu_passes_through_untouched(saved, end):
    corpus = CorpusFile(saved(CONLLU.replace("\n", end)), column="xpos", tags={"T"})
    written = "".join(corpus.written(own, ["T"] * len(own.words)) for own in corpus)
    expected = CONLLU
    for label in "XC:NP":
        expected = expected.replace(f"\tx{label}\t", "\tT\t")
    assert written == expected.replace("\n", end)


@pytest.mark.parametrize(
    ("text", "format"),
    [
        ("Hello\nthere\n\nBye\n", "columns"),
        ("Hello\nthere\n", "text"),
        ("a b\nc d\n\ne f\n", "text"),
        ("a N\nb N\n", "columns"),
        ("1/2\nkm/h\n", "text"),
        ("a b\nc d e\n\nand/or x\n", "text"),
        ("", "text"),
    ],
)
def test_untagged_layouts(saved, text, format):
    assert CorpusFile(saved(text), tags={"N"}).layout.format == format


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        (CONLLU.replace("\tl\tC", " l C"), None, "corpus, line 4: got .* give 10 fields"),
        (CONLLU.replace("2\t/", "two\t/"), None, "line 10: begins with 'two'"),
        (CONLLU, "colour", "has no column 'colour' for tags; give lemma, upos"),
        (CONLLU.replace("\n\n", "\n"), None, "line 8: the words are numbered from 1 again"),
        (CONLLU.replace("\tC\t", "\t_\t"), None, "line 4: has no UPOS tag"),
        (CONLLU.replace("\t", " "), None, "like CoNLL-U"),
        ("s1\tThey/P can/A fish/V\n", None, "whole sentences"),
        (LAYOUTS["slash"], 2, "no columns"),
        (CONLLU, "feats", "has no tags in that column"),
        (LAYOUTS["slash"] + "\nstray", None, "line 3: got 'stray'; give word/TAG"),
        (LAYOUTS["tabs"] + "stray\n", None, "line 8: got 'stray'; give 2 fields"),
        ("Plain text has no tags .\nNor this .\n", None, "no tags were found"),
        ("Two words\n", None, "no tags were found"),
        ("a,X\nb,Y\n", None, "no tags were found"),
        ("".join(f"w\t{n}\n\n" for n in range(50_000)), None, "line 8001: there are more than 4,000 distinct tags"),
        ("\n", None, "no tags were found"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_faults_are_named(saved, text, column, message):
    with pytest.raises(InputError, match=message):
        tag.read_corpus(saved(text), column)


def test_layouts_to_be_tagged(saved):
    def words(text):
        return [own.words for own in CorpusFile(saved(text), tags={"N"})]

    assert words("1\tThey\n2\tfish\n2-3\tx\n\n1\tWe\n") == [["They", "fish"], ["We"]]
    assert words("10\u00a0000 km\n") == [["10\u00a0000", "km"]]
    with pytest.raises(InputError, match="a word a line or a sentence a line"):
        words("a\nb\nc\n")


def test_other_encodings(tmp_path):
    for encoding in "utf-16", "cp1252":
        (path := tmp_path / "corpus").write_text("tea/N\ncafé/N\n", encoding)
        assert tag.read_corpus(path, encoding=encoding)[1] == [("café", "N")]
        with pytest.raises(InputError, match="--encoding"):
            tag.read_corpus(path)


def test_the_real_corpora(treebanks):
    sizes = [
        sum(map(len, tag.read_corpus(next((treebanks / name).glob("test.*")))))
        for name in ("en_ewt", "ko_gsd", "wnut17")
    ]
    assert sizes == [25_094, 11_677, 23_394]
