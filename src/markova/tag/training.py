"""Training a tagger by any method."""

from collections.abc import Callable, Iterable, Sequence
from importlib import import_module
from typing import Any, Literal, get_args

from markova.data.checks import brief, get_signature, listing
from markova.errors import InputError
from markova.tag.lexicon import corpus_of
from markova.tag.tagger import Tagger

Method = Literal["crf", "trigram", "bigram", "tbl", "svm", "tree", "list", "bayes"]
_HOMES = {
    "crf": "crf.CrfTagger",
    "trigram": "markov.MarkovTagger",
    "bigram": "markov.MarkovTagger",
    "tbl": "brill.BrillTagger",
}


def tagger_class(method: Any) -> Any:
    if method not in get_args(Method):
        raise InputError(f"method: got {brief(method)}; give one of {listing(get_args(Method))}")
    module, name = _HOMES.get(method, "window.WindowTagger").split(".")
    return getattr(import_module(f"markova.tag.{module}"), name)


def train(
    sentences: Iterable[Sequence[tuple[str, str]]],
    method: Method = "crf",
    *,
    progress: Callable[[str, int, int | None], None] | None = None,
    **options: Any,
) -> Tagger:
    """Learn a tagger from sentences, each a list of (word, tag). docs/tagging.md gives each method's options."""
    learn = tagger_class(method).learn
    known = list(get_signature(learn).parameters)[2:]
    if unknown := options.keys() - set(known):
        own = ", ".join(name for name in known if name != "progress")
        raise InputError(f"{min(unknown)}: is no option of the method {method}, whose options are {own}")
    if (templates := options.get("templates")) is None:
        options.pop("templates", None)
    elif not (isinstance(templates, list | tuple) and templates):
        raise InputError("templates: give a list of one or more, such as ['lower[0]', 'lower[-1] suffix2[0]']")
    if progress and "progress" in known:
        options["progress"] = progress
    return learn(method, corpus_of(sentences), **options)
