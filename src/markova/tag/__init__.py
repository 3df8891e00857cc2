"""Taggers, which label each word of a sentence. docs/tagging.md is the manual."""

from markova.tag.corpora import read_corpus
from markova.tag.evaluation import Evaluation, evaluate
from markova.tag.tagger import Tagger, Tagging
from markova.tag.training import train

__all__ = ["Evaluation", "Tagger", "Tagging", "evaluate", "read_corpus", "train"]
