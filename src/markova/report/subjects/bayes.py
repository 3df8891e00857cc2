"""Naive Bayes from its counts: priors, conditionals and joint scores, with and without smoothing."""

from collections.abc import Iterator
from dataclasses import replace
from decimal import MAX_EMAX, MIN_EMIN, Decimal, localcontext
from fractions import Fraction
from functools import partial
from itertools import pairwise
from math import pi, prod
from typing import Any

import numpy as np

from markova.classify.bayes import Bayes
from markova.classify.rows import Rows
from markova.classify.wording import Wording
from markova.data.exact import exact, recovered
from markova.report.document import Formula, Marked, Steps, Table, Text, grid, joined
from markova.report.explanation import MOST_PRODUCTS, Explanation, check_readable
from markova.report.rational import fractions_of
from markova.report.subjects.firing import row_heading

MOST_FEATURES = 200
MOST_POWER = 200  # of a chance that is still multiplied out exactly
SHARE = Formula(
    "P(value | class) = (count + s) / (n + s·V), where the class has n counts over V values",
    r"\Pr(\mathrm{value} \mid \mathrm{class}) = \frac{\mathrm{count} + s}{n + sV}",
)
_exactly = partial(fractions_of, meant=recovered)


def _product(factors: list[tuple[Any, Fraction]]) -> Any:
    """Of numbers raised to powers: exact, unless it has a density, a root or too many digits."""
    is_exact = all(isinstance(base, Fraction) and power.denominator == 1 for base, power in factors)
    if any(not base for base, _ in factors):
        return Fraction(0)
    if is_exact and sum(power for _, power in factors if power > 1) <= MOST_POWER:
        return prod((base**power for base, power in factors), start=Fraction(1))
    return prod(_decimal(base) ** _decimal(power) for base, power in factors)


def _decimal(number: Any) -> Decimal:
    return number if isinstance(number, Decimal) else Decimal(number.numerator) / number.denominator


def _shares(scores: list[Any]) -> list[Any]:
    scores = scores if all(isinstance(score, Fraction) for score in scores) else list(map(_decimal, scores))
    return [score / sum(scores) if score else Fraction(0) for score in scores]


class _Counts:
    """A row for each feature, as in `Bayes.conditionals`."""

    def __init__(self, wording: Wording, model: Bayes) -> None:
        layout, self.model = model.layout, model
        check_readable(
            layout.n_items + layout.n_numbers, min(MOST_FEATURES, MOST_PRODUCTS // model.n_classes), "features"
        )
        self.classes = [wording.label(k) for k in range(model.n_classes)]
        sparse = model.families[:1] * layout.n_sparse
        self.families = np.array(["category"] * sum(layout.sizes) + list(sparse or model.families))
        self.names = [
            f"{name} = 1" if family == "bernoulli" else name
            for name, family in zip(wording.features(), self.families, strict=True)
        ]
        self.sizes = _exactly(model.class_counts)
        self.priors = self.sizes / self.sizes.sum()
        self.counted = np.flatnonzero(self.families != "gaussian")
        self.counts = _exactly(np.vstack([model.item_counts, model.moments.sums]))
        self.totals = _exactly(
            np.vstack([np.broadcast_to(model.item_trials, model.item_counts.shape), model.moments.present])
        )
        self.n_values = np.full(len(self.names), 2, object)
        groups = [np.arange(*bounds) for bounds in pairwise(layout.offsets)]
        for group in *groups, np.flatnonzero(self.families == "multinomial"):
            self.totals[group], self.n_values[group] = self.counts[group].sum(0), len(group)
        own = exact(model.smoothing)
        self.smoothings = [own, Fraction(0 if own else 1)]  # the model's own, and one to compare it with

    def conditionals(self, s: Fraction) -> np.ndarray:
        """Even where nothing was counted, and None for a Gaussian feature."""
        table = np.full(self.counts.shape, None)
        for f in self.counted:
            for k, total in enumerate(self.totals[f] + s * self.n_values[f]):
                table[f, k] = (self.counts[f, k] + s) / total if total else Fraction(1, self.n_values[f])
        return table

    def title(self, s: Fraction) -> Text:
        return "" if s == self.smoothings[0] else "For comparison, ", *(("smoothing ", s) if s else ("no smoothing",))

    def factors(self, rows: Rows, r: int, table: np.ndarray) -> Iterator[tuple[str, Any, Fraction]]:
        """Each factor of the row's score: its name, its value in each class and its power. A gap has none."""
        for offset, code in zip(rows.offsets, rows.codes[r], strict=False):
            if code >= 0:
                yield self.names[offset + code], table[offset + code], Fraction(1)
        amounts, (means, variances) = (
            rows.matrix()[[r]].toarray()[0] if rows.n_sparse else rows.numbers[r],
            self.model.gaussians,
        )
        for c, amount in enumerate(amounts.tolist()):
            name, family, chances = (part[rows.offsets[-1] + c] for part in (self.names, self.families, table))
            if amount != amount or (family == "multinomial" and not amount):
                continue
            if family == "bernoulli":
                yield f"{name[:-1]}{int(amount != 0)}", chances if amount else 1 - chances, Fraction(1)
            elif family == "multinomial":
                yield f"{name}, {amount:.15g} times", chances, exact(amount)
            elif variances[c].all():
                bells = zip(map(Decimal, means[c]), map(Decimal, variances[c]), strict=True)
                heights = [
                    (-((Decimal(amount) - m) ** 2) / (2 * v)).exp() / (Decimal(2 * pi) * v).sqrt() for m, v in bells
                ]
                yield f"density of {name} = {amount:.15g}", heights, Fraction(1)


def write_tables(steps: Explanation, wording: Wording, model: Bayes) -> None:
    own = _Counts(wording, model)
    total, classes = own.sizes.sum(), own.classes
    steps.heading("Priors")
    steps.say("Each is its class's share of the training rows, and is never smoothed.")
    steps.add(
        Steps([(f"P({c}) = ", n, " / ", total, " = ", n / total) for c, n in zip(classes, own.sizes, strict=True)])
    )
    tables = list(map(own.conditionals, own.smoothings))
    for s, table in zip(own.smoothings, tables, strict=True) if len(own.counted) else ():
        lines: list[Text] = []
        for f in own.counted:
            for name, count, n, chance in zip(classes, own.counts[f], own.totals[f], table[f], strict=True):
                smoothed = "(", count, " + ", s, ") / (", n, " + ", s, "·", own.n_values[f], ")"
                work = smoothed if s else (count, " / ", n) if n else "no counts, so an even share"
                lines.append((f"P({own.names[f]} | {name}) = ", work, " = ", chance))
        steps.heading("Conditionals with " if s == own.smoothings[0] else "", own.title(s))
        steps.add(*[SHARE] * (s == own.smoothings[0]), Steps(lines))
        steps.add(grid("given", classes, (own.names[f] for f in own.counted), table[own.counted]))
    if len(bells := np.flatnonzero(own.families == "gaussian")):
        means, variances = (part[bells - model.layout.n_items] for part in model.gaussians)
        names = (f"{own.names[f]}: {what}" for f in bells for what in ("mean", "variance"))
        steps.heading("Gaussian features")
        steps.add(grid("given", classes, names, np.hstack([means, variances]).reshape(-1, len(classes))))
    else:
        _likelihood(steps, own)
    steps.keep(features=own.names, priors=own.priors, conditionals=tables[0], unsmoothed=own.conditionals(Fraction(0)))


def _likelihood(steps: Explanation, own: _Counts) -> None:
    """Each chance to the power of its count, and for a Bernoulli feature its complement to that of the rest."""
    table, is_bit = own.conditionals(Fraction(0)), own.families == "bernoulli"
    bases = np.r_[own.priors, table.ravel(), 1 - table[is_bit].ravel()]
    powers = np.r_[own.sizes, own.counts.ravel(), (own.totals - own.counts)[is_bit].ravel()]
    with localcontext(prec=40, Emin=MIN_EMIN, Emax=MAX_EMAX):
        likelihood = _product([(base, power) for base, power in zip(bases, powers, strict=True) if power])
    steps.say("The unsmoothed shares give the training rows their greatest likelihood, which is ", likelihood, ".")
    steps.keep(likelihood=likelihood)


def write_scores(steps: Explanation, wording: Wording, model: Bayes, rows: Rows) -> None:
    own = _Counts(wording, model)
    check_readable(rows.n_rows, max(MOST_PRODUCTS // (wording.encoder.width * model.n_classes), 1), "such rows")
    write_tables(steps, wording, model)
    found: list[list[Any]] = [[], []]
    with localcontext(prec=40, Emin=MIN_EMIN, Emax=MAX_EMAX):
        for r in range(rows.n_rows):
            steps.heading(row_heading(wording, rows, r))
            for s, scores in zip(own.smoothings[: 1 + bool(len(own.counted))], found, strict=False):
                scores.append(_score(steps, own, rows, r, s))
        steps.keep(joint=found[0], posteriors=[_shares(scores) for scores in found[0]], compared_joint=found[1])


def _score(steps: Explanation, own: _Counts, rows: Rows, r: int, s: Fraction) -> list[Any]:
    factors, classes = [("prior", own.priors, Fraction(1)), *own.factors(rows, r, own.conditionals(s))], own.classes
    terms = [[(values[k], power) for _, values, power in factors] for k in range(len(classes))]
    scores, lines = list(map(_product, terms)), list[Text]()
    for name, pairs, score in zip(classes, terms, scores, strict=True):
        work = joined("·", [base if power == 1 else ("(", base, ")^", power) for base, power in pairs])
        lines.append((f"P(row, {name}) = ", work, " = ", score))
    steps.say("With " if s == own.smoothings[0] else "", own.title(s), ":")
    steps.add(Table(["factor", *classes], [[name, *values] for name, values, _ in factors]), Steps(lines))
    decision = Marked(classes[replace(own.model, smoothing=float(s)).predict(rows)[r]])
    if not any(scores):
        steps.say(
            "Every score is 0, so the classes with the fewest zeros are compared on the rest: ", decision, " wins."
        )
        return scores
    shares = _shares(scores)
    posteriors = joined(", ", [(f"P({name} | row) = ", p) for name, p in zip(classes, shares, strict=True)])
    tie = ", from a tie" * (shares.count(max(shares)) > 1)
    steps.say("Divided by their sum, ", posteriors, ". The decision is ", decision, f"{tie}.")
    if s and s == own.smoothings[0]:  # which some books and programs do
        priors = (own.sizes + s) / (own.sizes.sum() + s * len(classes))
        others = [_product([(prior, Fraction(1)), *pairs[1:]]) for prior, pairs in zip(priors, terms, strict=True)]
        steps.say(
            "Smoothing the priors too, to ", joined(", ", priors), ", would give ", joined(", ", _shares(others)), "."
        )
    return scores
