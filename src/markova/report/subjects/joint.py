"""Marginals, conditionals and independence in a joint table."""

from itertools import islice

from markova.data.checks import Names
from markova.report.document import Marked, Steps, Table, Text, joined
from markova.report.explanation import Explanation, check_readable
from markova.theory.joint import Distribution, Independence, JointTable, assignment, chance_of

MOST_CELLS = 256


def write_distribution(steps: Explanation, distribution: Distribution) -> None:
    _write_table(steps, distribution.joint)
    _write_sums(steps, distribution)
    steps.keep(probabilities=distribution.probabilities)


def write_independence(steps: Explanation, result: Independence) -> None:
    _write_table(steps, result.joint)
    cells = list(islice(result.cells(), MOST_CELLS**2))
    check_readable(len(cells), MOST_CELLS, "cells")
    for variables in result.first, result.second, result.first + result.second:
        _write_sums(steps, result.joint.conditional(variables, result.given))
    steps.heading("Is each cell the product of its marginals?")
    rows = [
        [result.terms(cell)[0], cell.together, (cell.of_first, "·", cell.of_second, " = ", cell.product), gap]
        for cell in cells
        for gap in [Marked(cell.together - cell.product) if cell.together != cell.product else 0]
    ]
    steps.add(Table(["cell", "probability", "product", "difference"], rows))
    if cell := result.breaking:
        together, apart = result.terms(cell)
        steps.say(Marked(result.verdict), f": {together} = ", cell.together, f", but {apart} = ", cell.product, ".")
    else:
        steps.say(Marked(result.verdict), f": all {len(cells)} cells factor exactly.")
    steps.keep(independent=result.independent, breaking=result.breaking, cells=cells)


def _write_table(steps: Explanation, joint: JointTable) -> None:
    check_readable(len(joint.cells), MOST_CELLS, "cells")
    steps.heading("The joint table")
    steps.add(Table([*joint.variables, "probability"], [[*map(str, key), p] for key, p in joint.cells.items()]))


def _write_sums(steps: Explanation, distribution: Distribution) -> None:
    joint, variables, given = distribution.joint, distribution.variables, distribution.given

    def added(names: tuple[str, ...], values: Names) -> Text:
        terms = list(joint.matching(dict(zip(names, values, strict=True))).values())
        return (joined(" + ", terms), " = ", sum(terms)) if len(terms) > 1 else terms[0]

    lines: list[Text] = []
    for key, shares in distribution.probabilities.items():
        condition = assignment(given, key)
        total = sum(joint.matching(dict(zip(given, key, strict=True))).values())
        lines += [(f"{chance_of(condition)} = ", added(given, key))] if given else []
        for values, share in shares.items():
            event, work = assignment(variables, values), added(variables + given, values + key)
            if given:
                lines.append((f"{chance_of(f'{event}, {condition}')} = ", work))
                work = share * total, " / ", total, " = ", share
            lines.append((f"{chance_of(event, condition)} = ", work))
    steps.heading(chance_of(", ".join(variables), ", ".join(given)))
    steps.add(Steps(lines))
