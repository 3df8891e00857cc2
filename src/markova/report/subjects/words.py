"""Every output of a categorical model up to some length: their total probability, and those whose best paths tie."""

from fractions import Fraction
from itertools import product

from markova.data.checks import whole_number
from markova.errors import InputError
from markova.hmm.emissions.categorical import Categorical
from markova.hmm.model import HMM
from markova.report.document import Table, Text
from markova.report.exact_trellis import MOST_PATHS, Trellis
from markova.report.explanation import Explanation, check_readable
from markova.report.rational import fractions_of
from markova.report.subjects.trellis import moves_of
from markova.report.subjects.trellis_pages import spelled

MOST_ARCS, MOST_TIES = 10**6, 40  # that are followed in all the trellises; that are listed


def write(steps: Explanation, model: HMM, length: int) -> None:
    if not isinstance(family := model.emissions, Categorical):
        raise InputError(f"length: only a categorical model's outputs can be listed, and this one is {family.family}")
    check_readable(whole_number("length", length, 1), 20, "symbols in a row")
    check_readable(len(family.symbols) ** length, MOST_ARCS // (length * (model.n_states + 2) ** 2), "outputs")
    moves, emissions = moves_of(model), fractions_of(family.probabilities.T)
    totals, n_tied = dict.fromkeys(range(1, length + 1), Fraction(0)), dict.fromkeys(range(1, length + 1), 0)
    ties: list[list[Text]] = []
    for size in totals:
        for word in product(range(len(family.symbols)), repeat=size):
            trellis = Trellis(*moves, emissions[list(word)])
            totals[size] += trellis.probability
            n_tied[size] += trellis.n_best_paths > 1
            if trellis.n_best_paths > 1 and len(ties) < MOST_TIES:
                best = trellis.ranking[: trellis.n_best_paths]
                paths = sorted(spelled(str(model.states[k]) for k in path) for _, path in best)
                paths += ["..."] * (trellis.n_best_paths > MOST_PATHS)
                ties.append([spelled(str(family.symbols[code]) for code in word), " = ".join(paths), best[0][0]])
    steps.heading(f"Every output of up to {length} symbols")
    rows = [[size, len(family.symbols) ** size, totals[size], n_tied[size]] for size in totals]
    steps.add(Table(["length", "outputs", "total probability", "with tied best paths"], rows))
    if ties:
        steps.say("The ties:" if len(ties) == sum(n_tied.values()) else f"The first {len(ties)} ties:")
        steps.add(Table(["output", "best paths", "P(path, x)"], ties))
    steps.keep(totals=totals, n_tied=n_tied, ties=ties)
