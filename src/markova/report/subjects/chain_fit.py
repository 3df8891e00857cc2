"""From a chain's counts to its probabilities."""

from decimal import Decimal

import numpy as np

from markova.chain.fitting import ChainFit
from markova.data.exact import exact
from markova.report.document import Formula, Steps, grid
from markova.report.explanation import Explanation, check_readable
from markova.report.rational import fractions_of
from markova.report.subjects.chain import MOST_STATES

ESTIMATE = Formula(
    "p = (count + s) / (n + s·S), with standard error √(p·(1 - p) / n)",
    r"p = \frac{\mathrm{count} + s}{n + sS}, \qquad \mathrm{se} = \sqrt{p\,(1 - p) / n}",
)
DEFAULT_SMOOTHING_NOTE = (
    "These are the estimates for smoothing=0. The default model also gives unseen transitions a small probability, "
    "and keeps a state absorbing only if the data supports that."
)


def write(steps: Explanation, fit: ChainFit) -> None:
    if fit.maximum_likelihood_fit is not None:
        write(steps, fit.maximum_likelihood_fit)
        if int((fit.counts > 0).sum()) < len(fit.symbols) ** (fit.model.order + 1):
            steps.say(DEFAULT_SMOOTHING_NOTE)
        return
    names, added, size = fit.model.labels, exact(fit.smoothing), len(fit.symbols)
    check_readable(len(names), MOST_STATES, "states")
    counts, chances, lines = fractions_of(fit.counts), fractions_of(fit.model.transitions), []
    totals, columns = counts.sum(1), [f"to {name}" for name in names]
    for i, j in zip(*chances.nonzero(), strict=True):
        if not (totals[i] or added):
            continue
        chances[i, j] = (counts[i, j] + added) / (totals[i] + added * size)
        share = ("(", counts[i, j], " + ", added, ") / (", totals[i], " + ", added, "·", size, ")")
        work = share if added else (counts[i, j], " / ", totals[i])
        error = (", with standard error ", Decimal(fit.standard_errors[i, j])) if totals[i] else ""
        lines.append((f"{names[i]} → {names[j]}: ", work, " = ", chances[i, j], error))
    steps.heading("The moves that were seen")
    steps.add(grid("from", [*columns, "n"], names, np.c_[counts, totals]))
    steps.heading("Their probabilities")
    steps.say("The smoothing is s = ", added, f", and S = {size} symbols can come next.")
    steps.add(ESTIMATE, Steps(lines), grid("from", columns, names, chances))
    if not (totals.all() or added):
        steps.say(fit.notes[-1])
    steps.keep(states=fit.model.states, counts=counts, transitions=chances)
