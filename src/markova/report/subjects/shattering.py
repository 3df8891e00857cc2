"""A hypothesis for each labelling, or the labellings that have none."""

from fractions import Fraction
from itertools import product

from markova.report.document import Marked, Table, Text, joined
from markova.report.explanation import Explanation, check_readable
from markova.theory.hypotheses import Hypothesis, spelled
from markova.theory.shattering import Dimension, Shattering, Survey, listed, shatter

MOST_POINTS = 8


def write_shattering(steps: Explanation, result: Shattering) -> None:
    check_readable(len(result.points), MOST_POINTS, "points")
    rows = [
        [" ".join(map(str, labels[::-1])), _rule(result.witnesses.get(labels[::-1]))]
        for labels in product((0, 1), repeat=len(result.points))
    ]
    steps.heading(f"The labellings of {listed(result.points)}")
    steps.add(Table(["labels", "a hypothesis that gives 1 to just those points"], rows))
    steps.say(str(result))
    steps.keep(shattered=result.shattered, witnesses=result.witnesses, failing=result.failing)


def write_dimension(steps: Explanation, result: Dimension) -> None:
    check_readable(len(result.points), MOST_POINTS, "points")
    write_shattering(steps, shatter(result.hypotheses, result.points))
    steps.heading("The VC dimension")
    steps.say(result.reason)
    steps.say("So the VC dimension is ", Marked(f"{'exactly' if result.exact else 'at least'} {result.dimension}"), ".")
    steps.keep(dimension=result.dimension, exact=result.exact)


def write_survey(steps: Explanation, result: Survey) -> None:
    steps.say(str(result))
    write_shattering(steps, result.best)
    steps.keep(n_sets=result.n_sets, most_labellings=result.most_labellings)


def _rule(hypothesis: Hypothesis | None) -> Text:
    if hypothesis is None:
        return Marked("none")
    first, *rest = hypothesis.form.split("{}")
    return first, *((_parameter(value), words) for value, words in zip(hypothesis.parameters, rest, strict=True))


def _parameter(value: object) -> Text:
    if isinstance(value, tuple):
        return "(", joined(", ", map(_parameter, value)), ")"
    return value if isinstance(value, Fraction) else spelled(value)
