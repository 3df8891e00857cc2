"""What `markova tag` writes."""

import sys
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import msgspec

from markova.cli.terminal import note
from markova.data.files import source_name
from markova.errors import InputError
from markova.tag import Tagger
from markova.tag.corpora import CorpusFile, Sentence, with_slashes

LINES_AND_WORDS = 60_000  # that are held at once


def _batches(corpus: CorpusFile) -> Iterator[list[Sentence]]:
    batch, size, is_live = [], 0, corpus.source == source_name("-") and sys.stdin.isatty()
    for sentence in corpus:
        batch.append(sentence)
        if (size := size + len(sentence.lines) + len(sentence.words)) >= LINES_AND_WORDS or is_live:
            yield batch
            batch, size = [], 0
    yield batch


def _json(**fields: Any) -> str:
    return msgspec.json.encode(fields).decode() + "\n"


def _note_untokenised(tagger: Tagger, sentences: list[list[str]]) -> None:
    for word in islice(chain.from_iterable(sentences), 1000):
        if word[-1] in ",.;:!?" and not tagger.knows(word) and tagger.knows(word[:-1]) and tagger.knows(word[-1]):
            note(f"{word!r} is tagged as one word; put spaces round punctuation, as the training corpus has them.")
            return


def tagged_text(tagger: Tagger, corpus: CorpusFile, confidence: bool, k: int | None, json: bool) -> Iterator[str]:
    if k is not None:
        yield from _ranked(tagger, corpus, k, json)
        return
    for number, batch in enumerate(_batches(corpus)):
        words = [sentence.words for sentence in batch]
        if number == 0 and corpus.layout.format == "text":
            _note_untokenised(tagger, words)
        if confidence:
            found = [([t for t, _ in own], [p for _, p in own]) for own in tagger.confidence_many(words)]
        else:
            found = [(tags, []) for tags in tagger.tag_many(words)]
        if json:
            rows = (
                (own, tags, {"confidence": shares} if shares else {})
                for own, (tags, shares) in zip(words, found, strict=True)
            )
            yield "".join(
                _json(words=own, tags=tags, **more) for own, tags, more in rows if own or corpus.layout.format == "text"
            )
        else:
            yield "".join(corpus.written(sentence, *answer) for sentence, answer in zip(batch, found, strict=True))


def _ranked(tagger: Tagger, corpus: CorpusFile, k: int, json: bool) -> Iterator[str]:
    for number, words in ((sentence.number, sentence.words) for sentence in corpus if sentence.words):
        taggings = tagger.best_taggings(words, k)
        if json:
            yield _json(words=words, taggings=[tagging._asdict() for tagging in taggings])
        else:
            lines = (with_slashes(words, tags) for tags, _ in taggings)
            yield "".join(
                f"{number}\t{own.probability:.6g}\t{line}\n" for own, line in zip(taggings, lines, strict=True)
            )


def exported(tagger: Any, sentences: list[list[str]] | None, to: str, ends: str) -> dict[str, Iterable[str]]:
    """Each file's name and lines."""
    from markova.fst.formats import carmel_writer, openfst
    from markova.fst.formats.files import files_of
    from markova.tag.export import END_WORD

    if not hasattr(tagger, "transducers"):
        raise InputError(f"only the methods bigram and trigram are transducers, and this tagger's is {tagger.method}")
    model, lexicon = tagger.transducers([word for words in sentences or () for word in words], ends)
    names, spell = (
        (("tags.wfsa", "lexicon.wfst"), carmel_writer.quoted)
        if to == "carmel"
        else (("tags.att", "lexicon.att"), openfst.spelled)
    )
    files = files_of(model, names[0]) | files_of(lexicon, names[1])
    if sentences is not None:
        ending = [END_WORD] * (len(tagger.tag_model.weights) - 1) * (ends == "symbols")
        files["sentences.txt"] = (" ".join(map(spell, words + ending)) + "\n" for words in sentences)
    return files
