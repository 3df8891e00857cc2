"""An SVM's multipliers, weights, slacks and bias, and its decision values."""

from collections import Counter
from typing import Any

import numpy as np

from markova.classify.rows import Rows
from markova.classify.svm.model import REST, Machine, Machines
from markova.classify.wording import Wording
from markova.data.exact import exact
from markova.report.document import Formula, Marked, Steps, Table, Text, joined
from markova.report.exact_svm import Optimum, exact_optimum
from markova.report.explanation import Explanation, check_readable
from markova.report.rational import fractions_of
from markova.report.subjects.firing import row_heading

MOST_ROWS, MOST_MACHINES = 64, 15
MOST_FEATURES = 40  # whose weights are listed
MOST_COORDINATES = 6  # of a point that is written out
PRIMAL = Formula(
    "minimise |w|²/2 + C·(sum of slacks),   where w = sum of α·y·x, and slack = max(0, 1 - y·(w·x + b))",
    r"\min \frac{\|w\|^2}{2} + C \sum_i \xi_i, \qquad w = \sum_i \alpha_i y_i x_i,"
    r"\qquad \xi_i = \max(0, 1 - y_i (w \cdot x_i + b))",
)


def _sums(model: Machines, rows: Rows) -> np.ndarray:
    """(rows, machines) w·x, in the kernel's space."""
    return model.decisions(rows) - [machine.bias for machine in model.machines]


def was_trained_on(model: Machines, rows: Rows, labels: np.ndarray) -> bool:
    if (model.support >= rows.n_rows).any():
        return False
    signs, sums = labels[model.support], _sums(model, rows.take(model.support))
    for machine, column in zip(model.machines, sums.T, strict=True):
        own = model.support.searchsorted(machine.support)
        y = np.where(signs[own] == machine.positive, 1, -1)
        if not np.allclose(y - column[own], machine.residuals, 1e-4, 1e-4):
            return False
    return True


def _points(model: Machines, rows: Rows) -> np.ndarray:
    """The features that a linear machine weighs: an indicator for each category, and then the numbers."""
    if rows.n_sparse:
        return rows.matrix().toarray()
    indicators = (
        codes[:, None] == np.arange(size) for codes, size in zip(rows.codes.T, model.layout.sizes, strict=True)
    )
    return np.hstack([*indicators, model.scaling.of(rows).numbers])


def _is_listed(model: Machines) -> bool:
    return model.is_linear and len(model.basis) <= MOST_FEATURES


def _is_scaled(model: Machines) -> bool:
    return bool(model.scaling.centre.any() or (model.scaling.unit != 1).any())


def _sides(wording: Wording, machine: Machine) -> tuple[str, str]:
    return wording.label(machine.positive), "the rest" if machine.negative == REST else wording.label(machine.negative)


def _tidy(number: Any) -> Any:
    """A float without the solver's last digits, so that a slack of 1e-13 is 0."""
    return round(float(number), 10) + 0.0 if isinstance(number, float) else number


def write(steps: Explanation, wording: Wording, model: Machines, training: Any) -> None:
    """`training` is the rows and their classes. Without it, or if the rows are many, only support vectors are shown."""
    check_readable(len(model.machines), MOST_MACHINES, "machines")
    steps.add(PRIMAL)
    steps.say("C = ", exact(model.cost), ".", " Each x is standardised first." * _is_scaled(model))
    if not model.is_linear:
        steps.say("Under this kernel K, w·x stands for the sum of α·y·K(support vector, x).")
    values = []
    for number, machine in enumerate(model.machines):
        check_readable(len(machine.support), MOST_ROWS, "support vectors")
        members, points, optimum = _solution(model, number, training)
        steps.heading("{} (y = 1) against {} (y = -1)".format(*_sides(wording, machine)))
        values.append(_machine(steps, optimum, members, points) | {"is_exact": optimum.is_exact})
        if _is_listed(model):
            weights = (optimum.multipliers * optimum.y) @ points if optimum.is_exact else model.basis[:, number]
            steps.say(f"For {', '.join(wording.features())}, w = (", joined(", ", map(_tidy, weights)), ").")
            values[-1]["weights"] = weights
    if not all(own["is_exact"] for own in values):
        needs = f"the training rows (at most {MOST_ROWS}), the linear kernel and no standardising"
        steps.say(f"These are the solver's rounded numbers. Exact ones need {needs}.")
    steps.keep(machines=values, **values[0] if len(values) == 1 else {})


def _solution(model: Machines, number: int, training: Any) -> tuple[np.ndarray, Any, Optimum]:
    """The rows to list, their features if those are known and few, and their numbers."""
    rows: Any
    machine, (rows, labels) = model.machines[number], training or (None, np.empty(0))
    square = 2 * (machine.multipliers.sum() - machine.dual)
    found = Optimum(
        machine.signs.astype(int), model.cost, machine.multipliers, machine.residuals, machine.bias_range, square
    )
    members = np.flatnonzero(np.isin(labels, machine[:2]) | (machine.negative == REST))
    if not 0 < len(members) <= MOST_ROWS:
        return machine.support, None, found
    rows, y, alpha = rows.take(members), np.where(labels[members] == machine.positive, 1, -1), np.zeros(len(members))
    alpha[members.searchsorted(machine.support)] = machine.multipliers
    found = found._replace(y=y, multipliers=alpha, residuals=y - _sums(model, rows)[:, number])
    points = _points(model, rows) if _is_listed(model) else None
    if points is not None and not _is_scaled(model) and alpha.any():
        points = fractions_of(points)
        found = exact_optimum(points, y.astype(object), exact(model.cost), alpha) or found
    return members, points, found


def _machine(steps: Explanation, optimum: Optimum, members: np.ndarray, points: np.ndarray | None) -> dict[str, Any]:
    alpha, residuals, (low, high) = optimum.multipliers, optimum.residuals, map(_tidy, optimum.bias_range)
    margins, slacks, bias = optimum.margins, optimum.slacks, _tidy(optimum.bias)
    kinds = np.where(alpha == 0, "no", np.where(alpha < optimum.cost, "free", "bound"))
    columns: dict[str, Any] = {"row": (members + 1).tolist()}
    if points is not None and points.shape[1] <= MOST_COORDINATES:
        columns["x"] = [("(", joined(", ", map(_tidy, point)), ")") for point in points]
    columns |= {
        "y": optimum.y.tolist(),
        "α": alpha,
        "y - w·x": map(_tidy, residuals),
        "y·(w·x + b)": map(_tidy, margins),
    }
    columns |= {"slack": map(_tidy, slacks), "support": kinds.tolist()}
    steps.add(Table(list(columns), list(map(list, zip(*columns.values(), strict=True)))))
    free, bound = (kinds == "free").nonzero()[0], (kinds == "bound").nonzero()[0]
    steps.say(f"Support vectors: {len(free)} free (0 < α < C) and {len(bound)} bound (α = C).")
    if len(free):
        terms = joined(" + ", map(_tidy, residuals[free]))
        steps.say(
            "A free one lies on the margin, so b is their mean y - w·x: (", terms, f") / {len(free)} = ", Marked(bias)
        )
        if len(bound):
            steps.say(
                "The mean over the bound ones too would be ", _tidy(residuals[alpha > 0].mean()), ", and is no bias."
            )
    else:
        steps.say("None is free, so any b in [", low, ", ", high, "] is optimal. The midpoint is b = ", Marked(bias))
    half, slack, cost = optimum.square / 2, slacks.sum(), optimum.cost
    primal, dual = half + cost * slack, alpha.sum() - half
    lines: list[Text] = [
        (
            "objective = |w|²/2 + C·(sum of slacks) = ",
            _tidy(half),
            " + ",
            cost,
            "·",
            _tidy(slack),
            " = ",
            _tidy(primal),
        ),
        ("dual = (sum of α) - |w|²/2 = ", _tidy(alpha.sum()), " - ", _tidy(half), " = ", _tidy(dual)),
        f"rows on the wrong side: {np.count_nonzero(margins < 0)}",
    ]
    steps.add(Steps(lines))
    values = {"rows": members, "free": members[free], "bound": members[bound], "slacks": slacks, "objective": primal}
    return values | {name: getattr(optimum, name) for name in ("multipliers", "residuals", "bias", "bias_range")}


def write_decisions(steps: Explanation, wording: Wording, model: Machines, rows: Rows) -> None:
    check_readable(len(model.machines), MOST_MACHINES, "machines")
    decisions, sums, labels = model.decisions(rows), _sums(model, rows), model.predict(rows)
    points = _points(model, rows) if _is_listed(model) else None
    what = "w·x" if model.is_linear else "the sum of α·y·K(support vector, x)"
    steps.say(f"A machine's decision value is {what}, plus b. Any standardising of x comes first.")
    for r in range(rows.n_rows):
        lines, votes = list[Text](), Counter[str]()
        for number, machine in enumerate(model.machines):
            terms: list[Text] = [_tidy(sums[r, number])]
            if points is not None:
                terms = [(_tidy(w), "·", _tidy(x)) for w, x in zip(model.basis[:, number], points[r], strict=True) if x]
            sides, value = _sides(wording, machine), decisions[r, number]
            votes[winner := sides[int(value <= 0)]] += 1
            work = joined(" + ", [*terms, _tidy(machine.bias)])
            lines.append((" against ".join(sides), ": ", work, " = ", _tidy(value), f", for {winner}"))
        if len(lines) > 1:
            tally = ", ".join(f"{count} for {name}" for name, count in votes.most_common())
            by_pairs = f"The votes are {tally}; a tie goes by the summed values"
            lines.append("The greatest value wins" if model.machines[0].negative == REST else by_pairs)
        steps.heading(row_heading(wording, rows, r))
        steps.add(Steps(lines))
        steps.say("The decision is ", Marked(wording.label(labels[r])), ".")
    steps.keep(decisions=decisions)
