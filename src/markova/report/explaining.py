"""The one way in to worked steps."""

from importlib import import_module
from typing import Any

from markova.data.checks import brief, get_signature
from markova.errors import InputError
from markova.report.explanation import Explanation

# A class's name, and the function in `subjects` that writes its steps. Names keep the packages from being imported.
SUBJECTS = {
    "HMM": "trellis.write",
    "ArcHMM": "silent.write",
    "Fst": "silent.write",
    "Classifier": "classifier.write",
    "Estimator": "classifier.write",
    "Tagger": "tagging.write",
    "MarkovChain": "chain.write",
    "ChainFit": "chain_fit.write",
    "Distribution": "joint.write_distribution",
    "Independence": "joint.write_independence",
    "Shattering": "shattering.write_shattering",
    "Dimension": "shattering.write_dimension",
    "Survey": "shattering.write_survey",
    "Bound": "bounds.write_bound",
    "LinearRules": "bounds.write_rules",
}


def explain(subject: Any, /, *arguments: Any, fractions: bool = False, **options: Any) -> Explanation:
    """The steps behind an answer, in exact numbers: decimals where they end, or with `fractions` always fractions.

    explain(hmm, x)                                 # the Viterbi, forward and backward tables
    explain(hmm, length=4)                          # every output up to a length
    explain(arc_hmm, x)                             # the same with silent moves; also for an acceptor
    explain(classifier, x)                          # how each row is decided
    explain(classifier, x, y)                       # what was learned from these rows: counts, gains or margins
    explain(tagger, words)                          # the rules that fired for each word
    explain(chain, "probability", "B", "A", 2)      # a method's name, then its arguments
    explain(theory.shatter(theory.Discs(), points)) # any result of `markova.theory`, or a fitted chain
    """
    names = [kind.__name__ for kind in type(subject).__mro__ if kind.__module__.startswith("markova.")]
    if not (home := next(filter(None, map(SUBJECTS.get, names)), None)):
        raise InputError(f"subject: got {brief(subject)}; give one of Markova's {', '.join(SUBJECTS)}")
    module, _, function = home.partition(".")
    write, steps = getattr(import_module(f"markova.report.subjects.{module}"), function), Explanation()
    try:
        get_signature(write).bind(steps, subject, *arguments, **options)
    except TypeError as error:
        raise InputError(f"explain, for a {names[0]}: {error}") from None
    steps.fractions = fractions
    write(steps, subject, *arguments, **options)
    return steps
