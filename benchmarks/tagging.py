"""The taggers beside CRFsuite and NLTK, on treebanks. Times run from lists of strings to lists of tags."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import tagging_peers
from benchmarks.measure import DATA, heading, process, ratio, row, seconds
from markova import tag

TASKS = {
    "EWT UPOS": ("en_ewt", "upos"),
    "EWT XPOS": ("en_ewt", "xpos"),
    "Korean UPOS": ("ko_gsd", "upos"),
    "WNUT F1": ("wnut17", None),
}
METHODS = "crf", "trigram", "tbl", "svm", "bigram", "tree", "list", "bayes"
PEERS = {"CRFsuite": tagging_peers.crfsuite, "NLTK TnT": tagging_peers.nltk_tnt, "NLTK Brill": tagging_peers.nltk_brill}
RIVALS = {"crf": "CRFsuite", "trigram": "NLTK TnT", "tbl": "NLTK Brill"}


def path_of(folder, part):
    return next((DATA / "corpora" / folder).glob(f"{part}.*"))


def corpus(task, part):
    return tag.read_corpus(path_of(TASKS[task][0], part), TASKS[task][1])


def accuracy():
    heading("Taggers: accuracy on the test sets", "Method", *TASKS)
    data = [(corpus(task, "train"), corpus(task, "test")) for task in TASKS]
    for method in METHODS:
        results = [tag.evaluate(tag.train(train, method), test) for train, test in data]
        row(f"`{method}`", *(f"{100 * (r.entities.f1 if r.entities else r.accuracy.value):.2f}" for r in results))


def speed():
    train, test = corpus("EWT UPOS", "train"), corpus("EWT UPOS", "test")
    texts, truth = [[word for word, _ in own] for own in test], [label for own in test for _, label in own]
    heading(
        "Taggers: speed on EWT UPOS",
        *("Tagger", "Accuracy", "Training, s", "Words a second", "One sentence a call", "Training ratio"),
        *("Tagging: CRFsuite's", "One sentence a call: CRFsuite's", "Tagging: NLTK's"),
    )

    def learned(learn, *arguments):
        began = time.perf_counter()
        return learn(train, *arguments), time.perf_counter() - began

    def rate_of(call):
        return len(truth) / seconds(lambda: call(texts), 1)

    def singly(tag_one):
        return lambda texts: list(map(tag_one, texts))

    def cells(tag_one, spent, *rates):
        share = np.mean(np.concatenate(singly(tag_one)(texts)) == truth)
        return f"{100 * share:.2f}", f"{spent:.2f}", *(f"{rate:,.0f}" for rate in rates)

    times, rates = {}, {}
    for name, learn in PEERS.items():  # which have no other way than a sentence a call
        tag_one, times[name] = learned(learn)
        rates[name] = rate_of(singly(tag_one))
        row(name, *cells(tag_one, times[name], rates[name], rates[name]), *[""] * 4)
    for method in METHODS:
        tag.train(train[:300], method).tag_many(texts)  # loads the compiled code
        (tagger, spent), rival = learned(tag.train, method), RIVALS.get(method, "")
        own = rate_of(tagger.tag_many), rate_of(singly(tagger.tag))
        row(
            f"`{method}`",
            *cells(tagger.tag, spent, *own),
            rival and f"{ratio(times[rival] / spent)} {rival}",
            *(ratio(rate / rates["CRFsuite"]) for rate in own),
            ratio(own[0] / rates[rival]) if "NLTK" in rival else "",
        )


def commands(folder):
    heading("Taggers: whole commands", "Command", "Seconds", "Peak, MB", "Note")
    markova, train, test = [sys.executable, "-m", "markova"], path_of("en_ewt", "train"), path_of("en_ewt", "test")
    text = "".join(" ".join(word for word, _ in own) + "\n" for own in corpus("EWT UPOS", "train"))

    def timed(label, *arguments, note=lambda _: ""):
        spent, peak, out = process([*markova, *arguments], folder)
        row(label, f"{spent:.2f}", f"{peak:.0f}", note(out))

    for column in "xpos", "upos":
        model = folder / "crf.json"
        timed(
            f"`tag train`, EWT {column.upper()}",
            "tag",
            "train",
            train,
            "--column",
            column,
            "-o",
            model,
            note=lambda _, model=model: f"a model of {model.stat().st_size / 1e6:.1f} MB",
        )
    for times in 1, 10, 100:
        (folder / "text").write_text(text * times)
        timed(
            f"`tag run`, EWT's training text times {times}",
            "tag",
            "run",
            model,
            folder / "text",
            "-o",
            folder / "tagged",
        )
    for method, column, ends in (
        ("bigram", "upos", "symbols"),
        ("trigram", "upos", "epsilon"),
        ("trigram", "xpos", "symbols"),
    ):
        tagger = tag.train(tag.read_corpus(train, column), method)
        tagger.save(model)
        exact = tagger.with_beam(None).tag_many([[word for word, _ in own] for own in tag.read_corpus(test)])
        subprocess.run(
            [*markova, "tag", "export", model, "-o", folder, "--words", test, "--ends", ends],
            check=True,
            capture_output=True,
        )

        def agreement(out, exact=exact):
            lines = (line.removesuffix(" EOS").removesuffix(" EOS").split() for line in out.splitlines())
            return f"{sum(map(list.__eq__, lines, exact)):,} of {len(exact):,} sentences as the exact decoder"

        files = (folder / name for name in ("tags.wfsa", "lexicon.wfst", "sentences.txt"))
        timed(f"`carmel` on the exported {method}, {column.upper()}", "carmel", "-rbIEQW", *files, note=agreement)


def main():
    if not DATA.is_dir():
        print("\nThe taggers are skipped, since the treebanks are not beside this checkout.")
        return
    accuracy()
    speed()
    with tempfile.TemporaryDirectory() as folder:
        commands(Path(folder))
