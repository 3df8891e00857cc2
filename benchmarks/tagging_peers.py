"""CRFsuite and NLTK's taggers. Each function trains one, and returns what tags a list of words."""

import functools
import re
import tempfile

import nltk
import pycrfsuite
from nltk.tag import brill, brill_trainer, tnt

_RUNS = re.compile(r"(.)\1+")


@functools.cache
def _parts(word):
    """All that depends on one word, worked out once and as bytes, which is how CRFsuite is fed fastest."""
    kinds = ("X" if c.isupper() else "x" if c.isalpha() else "d" if c.isdigit() else c for c in word)
    lower, shape = word.lower(), _RUNS.sub(r"\1", "".join(kinds))
    own = ["bias", f"w={word}", f"l={lower}", f"s={shape}"]
    own += [affix for n in (1, 2, 3, 4) for affix in (f"p{n}={lower[:n]}", f"x{n}={lower[-n:]}")]
    seen_from = [[f"{side}={lower}", f"s{side}={shape}", f"x{side}={lower[-3:]}"] for side in ("-1", "+1")]
    groups = own, *seen_from, [f"-2={lower}"], [f"+2={lower}"], [f"{lower} "]
    return [[feature.encode() for feature in group] for group in groups]


def _features(words):
    """The word, its lower case, shape and affixes; the words within two; the neighbours' shapes and ends; two pairs."""
    parts = list(map(_parts, ["<s>", "<s>", *words, "</s>", "</s>"]))
    return [
        [*c[0], *b[1], *d[2], *a[3], *e[4], b"<" + b[5][0] + c[5][0], b">" + c[5][0] + d[5][0]]
        for a, b, c, d, e in zip(parts, parts[1:], parts[2:], parts[3:], parts[4:], strict=False)
    ]


def crfsuite(sentences):
    trainer, tagger = (
        pycrfsuite.Trainer("lbfgs", {"c1": 0.05, "c2": 0.05, "max_iterations": 100}, False),
        pycrfsuite.Tagger(),
    )
    for sentence in sentences:
        trainer.append(_features([word for word, _ in sentence]), [tag for _, tag in sentence])
    with tempfile.NamedTemporaryFile() as file:
        trainer.train(file.name)
        tagger.open(file.name)
    return lambda words: tagger.tag(_features(words))


def _tags_of(tagger):
    return lambda words: [tag for _, tag in tagger.tag(words)]


def nltk_tnt(sentences):
    tagger = tnt.TnT()
    tagger.train(sentences)
    return _tags_of(tagger)


def nltk_brill(sentences):
    """400 rules from Brill's 24 templates, after the commonest tag of each word or else of its ending."""
    first = nltk.DefaultTagger(nltk.FreqDist(tag for sentence in sentences for _, tag in sentence).max())
    for length in 1, 2, 3:
        first = nltk.AffixTagger(sentences, affix_length=-length, min_stem_length=1, backoff=first)
    trainer = brill_trainer.BrillTaggerTrainer(nltk.UnigramTagger(sentences, backoff=first), brill.brill24())
    return _tags_of(trainer.train(sentences, max_rules=400))
