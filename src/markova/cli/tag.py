"""`markova tag`."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import App, Parameter

from markova.cli import GROUPS
from markova.cli.explain import NOT_EXPLAINING, Explaining
from markova.cli.options import FILE, SAVED, Encoding, Json, K, TextOutput, listed
from markova.cli.targets import MODELS, claim
from markova.cli.terminal import note, print_json, progress_bar, text_output
from markova.errors import InputError

if TYPE_CHECKING:
    from markova.tag import Tagger
    from markova.tag.corpora import CorpusFile

Model = Annotated[str, Parameter(help="A saved tagger.")]
Beam = Annotated[
    float | None, Parameter(help="Drop taggings this many times less likely than the best; inf drops none.")
]

app = App(name="tag", help=GROUPS["tag"])


@Parameter(name="*", group="Reading the corpus")
@dataclass(frozen=True, kw_only=True)
class Reading:
    column: str | None = None
    """The tags' column: upos, xpos, or a number from 1. By default the model's own, or else upos or the last."""
    format: Literal["conllu", "columns", "slash", "text"] | None = None
    """CoNLL-U, a word a line, word/TAG lines, or plain lines; by default what the first lines look like."""
    encoding: Encoding = None

    def open(self, path: str, is_tagged: bool, tagger: Tagger | None = None) -> CorpusFile:
        from markova.tag.corpora import CorpusFile

        is_typed = path == "-" and not is_tagged and sys.stdin is not None and sys.stdin.isatty()
        tags = None if is_tagged or not tagger else frozenset(tagger.tags)
        return CorpusFile(
            path,
            self.format or ("text" if is_typed else None),
            self.column,
            self.encoding,
            tags,
            tagger.column if tagger else None,
        )


DEFAULTS = Reading()


def _load(path: str, beam: float | None = None) -> Tagger:
    from markova import load

    tagger = load(path, kind="tagger")
    return tagger if beam is None else tagger.with_beam(beam)


@app.command
def train(
    corpora: list[str],
    /,
    *,
    output: Annotated[str, SAVED],
    method: Literal["crf", "trigram", "bigram", "tbl", "svm", "tree", "list", "bayes"] = "crf",
    templates: Annotated[str | None, FILE] = None,
    epochs: int | None = None,
    seed: int | None = None,
    weights: str | None = None,
    word_context: Annotated[bool | None, Parameter(negative="--no-word-context")] = None,
    beam: Beam = None,
    max_rules: int | None = None,
    min_gain: int | None = None,
    json: Json = False,
    reading: Reading = DEFAULTS,
) -> None:
    """Learn a tagger from one or more tagged files.

    Args:
        corpora: CoNLL-U, word/TAG lines, or a word a line in columns, gzipped or not; - is standard input.
        method: crf is the most accurate, trigram the fastest, and tbl, tree and list can be read.
        templates: A file of templates, one a line, for any method but bigram and trigram.
        epochs: For crf: passes over the corpus.
        seed: The same seed gives the same result. For crf, where it is 0 by default.
        weights: For bigram and trigram: the share of each order, the unigram's first, as A,B,C. By default learned.
        word_context: For bigram and trigram: let a word depend on the tag before too.
        max_rules: For tbl: the most rules in each list.
        min_gain: For tbl: the fewest mistakes that a rule must mend, beyond those that it makes.
    """
    from markova import tag
    from markova.data.checks import listing
    from markova.data.files import read_text

    claim(output, [*corpora, templates], MODELS)
    options: dict[str, Any] = {"epochs": epochs, "seed": seed, "weights": listed(weights) or None, "beam": beam}
    options |= {"word_context": word_context, "max_rules": max_rules, "min_gain": min_gain}
    if templates:
        lines = (line.partition("#")[0].strip() for line in read_text(templates, reading.encoding).splitlines())
        options["templates"] = list(filter(None, lines))
    sentences, column = list[Any](), None
    for corpus in (reading.open(path, True) for path in corpora):
        sentences += corpus.tagged()
        column = column or corpus.column
        note(f"Read {corpus.source}: {corpus}.")
    with progress_bar() as progress:
        tagger = tag.train(sentences, method, progress=progress, **{k: v for k, v in options.items() if v is not None})
    tagger.column = column
    tagger.save(output)
    n_words = sum(map(len, sentences))
    if json:
        print_json({"method": method, "tags": tagger.tags, "n_sentences": len(sentences), "n_words": n_words})
    else:
        print(f"Trained {method}. Sentences: {len(sentences):,}. Words: {n_words:,}. Tags: {listing(tagger.tags, 20)}.")


@app.command
def run(
    model: Model,
    text: str = "-",
    /,
    *,
    confidence: bool = False,
    k: Annotated[int | None, K] = None,
    beam: Beam = None,
    output: TextOutput = None,
    json: Annotated[bool, Parameter(help="Print JSON, a line for each sentence.")] = False,
    reading: Reading = DEFAULTS,
    explaining: Explaining = NOT_EXPLAINING,
) -> None:
    """Tag a file of any size, and write it in its own layout.

    Args:
        text: A sentence a line with spaces between its words and punctuation, or a corpus; - is standard input.
        confidence: Add each tag's probability.
        k: Write this many taggings of each sentence: its line, the probability, and word/TAG.
    """
    from markova.cli.tag_output import tagged_text

    if k is not None and confidence:
        raise InputError("-k gives the probability of each tagging; leave out --confidence")
    claim(output, [model, text])
    tagger = _load(model, beam)
    if explaining:
        if k is not None or confidence:
            raise InputError("--explain shows the rules behind the one best tagging; leave out -k and --confidence")
        sentences = (sentence.words for sentence in reading.open(text, False, tagger))
        explaining.show(explaining.steps(tagger, sentences=sentences), json, output)
        return
    corpus = reading.open(text, False, tagger)
    with text_output(output) as out:
        for part in tagged_text(tagger, corpus, confidence, k, json):
            out.write(part)
            out.flush()


@app.command
def eval(files: list[str], /, *, beam: Beam = None, json: Json = False, reading: Reading = DEFAULTS) -> None:
    """Print the accuracy of one or more taggers on a tagged corpus, side by side.

    Args:
        files: The taggers, and last the corpus.
    """
    from markova import tag
    from markova.tag.evaluation import side_by_side

    *models, path = files
    if not models:
        raise InputError("give one or more taggers, and then a corpus")
    corpora, results = dict[str | None, Any](), {}
    for model in models:
        tagger = _load(model)
        tagger = (
            tagger.with_beam(beam) if beam is not None and (hasattr(tagger, "beam") or len(models) == 1) else tagger
        )
        if (column := reading.column or tagger.column) not in corpora:
            corpora[column] = reading.open(path, True, tagger).tagged()
        results[model] = tag.evaluate(tagger, corpora[column])
    if json:
        print_json(results if len(models) > 1 else results[models[0]])
    else:
        print(side_by_side(results))


@app.command
def show(model: Model, /, *, json: Json = False) -> None:
    """Print a tagger: its tags, and its rules, tree or templates."""
    from markova.data.text import printable

    tagger = _load(model)
    if json:
        facts = {"method": tagger.method, "tags": tagger.tags, "n_words": len(tagger.lexicon.words)}
        print_json(facts | {"lines": list(tagger.lines())})
        return
    print(f"Method {tagger.method}; {len(tagger.lexicon.words):,} words; tags {printable(' '.join(tagger.tags))}\n")
    sys.stdout.writelines(f"{line}\n" for line in tagger.lines())


@app.command
def export(
    model: Model,
    /,
    *,
    output: Annotated[str, Parameter(alias="-o", metavar="FOLDER")],
    to: Literal["carmel", "openfst"] = "carmel",
    ends: Literal["epsilon", "symbols"] = "epsilon",
    words: Annotated[str | None, FILE] = None,
    reading: Reading = DEFAULTS,
) -> None:
    """Write a bigram or trigram tagger as two transducers: a model of tags, and a lexicon from tags to words.

    Args:
        output: A folder for the files.
        to: Their format.
        ends: Whether EOS is epsilon, or reads the word </s>, of which a sentence then needs one or, for trigrams, two.
        words: A file to be tagged. Its unknown words join the lexicon, and it is written as the machines spell it.
    """
    from markova.cli.tag_output import exported
    from markova.fst.formats.files import write_lines

    tagger = _load(model)
    sentences = [sentence.words for sentence in reading.open(words, False, tagger) if sentence.words] if words else None
    files = {Path(output, name): lines for name, lines in exported(tagger, sentences, to, ends).items()}
    if not (output and Path(output).exists()):
        claim(output, [])
        Path(output).mkdir()
    for file in files:
        claim(str(file), [model, words])
    write_lines(files)
