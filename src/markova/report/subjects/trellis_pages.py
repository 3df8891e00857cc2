"""One sequence's trellis, laid out: each table, each cell's arithmetic, and the picture."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from markova.data.diagram import Diagram, Lines
from markova.data.exact import shown
from markova.report.document import Formula, Marked, Picture, Sentence, Steps, Table, Text, grid, joined
from markova.report.exact_trellis import Trellis, best_places
from markova.report.explanation import Explanation

VITERBI = Formula(
    "δ(s,1) = start(s)·emit(s,x1),   δ(s,t) = max over r of δ(r,t-1)·trans(r,s), times emit(s,xt)",
    r"\delta_1(s) = \pi(s)\,b_s(x_1), \qquad \delta_t(s) = \max_r \big(\delta_{t-1}(r)\,a_{rs}\big)\,b_s(x_t)",
)
FORWARD = Formula(
    "α(s,1) = start(s)·emit(s,x1),   α(s,t) = sum over r of α(r,t-1)·trans(r,s), times emit(s,xt)",
    r"\alpha_1(s) = \pi(s)\,b_s(x_1), \qquad \alpha_t(s) = \sum_r \big(\alpha_{t-1}(r)\,a_{rs}\big)\,b_s(x_t)",
)
BACKWARD = Formula(
    "β(s,t) = sum over r of trans(s,r)·emit(r,x(t+1))·β(r,t+1)",
    r"\beta_t(s) = \sum_r a_{sr}\,b_r(x_{t+1})\,\beta_{t+1}(r)",
)
LEGEND = Sentence("The table of δ marks the best path. Best predecessors are in brackets, and a slash is an exact tie.")
ACCENT = "#D55E00"


def spelled(names: Iterable[str]) -> str:
    """Single letters run together into a word."""
    names = list(names)
    return ("" if all(len(name) == 1 and not name.isdigit() for name in names) else " ").join(names)


def viterbi_cells(trellis: Trellis, states: list[str]) -> list[list[Text]]:
    cells, best = trellis.viterbi.tolist(), trellis.ranking[0][1] if trellis.ranking else ()
    for t, k in np.ndindex(trellis.viterbi.shape):
        if pointers := trellis.pointers[t][k]:
            cells[t][k] = cells[t][k], f" ({'/'.join(states[r] for r in pointers)})"
        if best and best[t] == k:
            cells[t][k] = Marked(cells[t][k])
    return cells


@dataclass
class Page:
    steps: Explanation
    trellis: Trellis
    states: list[str]
    labels: list[str]
    """The observations."""
    has_end: bool

    def write(self, show: Sequence[str]) -> None:
        if "viterbi" in show:
            self._viterbi()
        if set(show) - {"viterbi"}:
            self._forward()
        if not self.trellis.probability:
            self.steps.say("No path explains ", self._word, ", so its probability is ", Marked(0), ".")
            return
        if "filter" in show:
            self.steps.heading("Filtered belief for ", self._word)
            self.steps.say("Each column of α, divided by its sum, is P(state | the observations so far).")
            self.steps.add(self._table(self.trellis.filtered))
        if "smooth" in show:
            self._smooth()
        m, n = len(self.states), len(self.labels)
        self.steps.say(
            f"With m = {m} states and T = {n} observations, the δ or α table takes m + (T-1)·(m² + m) = ",
            m + (n - 1) * (m * m + m),
            " multiplications. Scoring all m^T = ",
            m**n,
            " paths takes (2T-1)·m^T = ",
            (2 * n - 1) * m**n,
            ". The number of symbols enters neither.",
        )

    @property
    def _word(self) -> str:
        return spelled(self.labels)

    def _table(self, cells: Any) -> Table:
        times = (f"t={t} {label}" for t, label in enumerate(self.labels, 1))
        return grid("state", times, self.states, zip(*cells, strict=True))

    def _cells(self) -> Iterator[tuple[int, int]]:
        return product(range(len(self.labels)), range(len(self.states)))

    def _arithmetic(self, letter: str, table: np.ndarray, is_max: bool) -> Steps:
        lines: list[Text] = []
        for t, k in self._cells():
            emitted, arcs = self.trellis.evidence[t, k], self.trellis.transitions[:, k]
            work: Text = self.trellis.start[k]
            if t:
                terms: list[Text] = [(before, "·", arc) for before, arc in zip(table[t - 1], arcs, strict=True) if arc]
                products = table[t - 1] * arcs
                combined = products.max() if is_max else products.sum()
                work = (
                    "max" * is_max + "(",
                    joined(", " if is_max else " + ", terms or [0]),
                    ")·",
                    emitted,
                    " = ",
                    combined,
                )
            lines.append((f"{letter}({self.states[k]},{t + 1}) = ", work, "·", emitted, " = ", table[t, k]))
        return Steps(lines)

    def _viterbi(self) -> None:
        trellis, steps = self.trellis, self.steps
        best = trellis.ranking[0][1] if trellis.ranking else ()
        steps.heading("Best path for ", self._word)
        steps.add(VITERBI, self._arithmetic("δ", trellis.viterbi, True))
        steps.add(LEGEND, self._table(viterbi_cells(trellis, self.states)), Picture(self._diagram(best)))
        if not best:
            return
        self._ending("δ", trellis.viterbi[-1])
        ranked = trellis.ranking[: trellis.n_best_paths + 1]
        paths = [spelled(self.states[k] for k in path) for _, path in ranked]
        ranks = ("best" if p == ranked[0][0] else "runner-up" for p, _ in ranked)
        rows = ([path, p, p / trellis.probability] for path, (p, _) in zip(paths, ranked, strict=True))
        steps.add(grid("", ["path", "P(path, x)", "P(path | x)"], ranks, rows))
        tie = f" It is the first of {trellis.n_best_paths} that tie exactly." * (trellis.n_best_paths > 1)
        steps.say("The best path is ", Marked(paths[0]), ", and P(x) = ", trellis.probability, " over all paths.", tie)

    def _ending(self, letter: str, last: np.ndarray) -> None:
        if self.has_end:
            self.steps.say("The sequence must also end, so each last cell is multiplied by its state's chance of that.")
            cells = zip(self.states, last, self.trellis.end, strict=True)
            self.steps.add(Steps([(f"{letter}({s},T)·end({s}) = ", p, "·", e, " = ", p * e) for s, p, e in cells]))

    def _forward(self) -> None:
        trellis = self.trellis
        self.steps.heading("Forward table for ", self._word)
        self.steps.add(FORWARD, self._arithmetic("α", trellis.forward, False), self._table(trellis.forward))
        self._ending("α", trellis.forward[-1])
        terms = joined(" + ", trellis.forward[-1] * trellis.end)
        self.steps.say(f"P({self._word}) = ", terms, " = ", Marked(trellis.probability))

    def _smooth(self) -> None:
        trellis, steps, lines = self.trellis, self.steps, []
        for t, k in product(reversed(range(len(self.labels) - 1)), range(len(self.states))):
            factors = zip(trellis.transitions[k], trellis.evidence[t + 1], trellis.backward[t + 1], strict=True)
            terms = joined(" + ", [joined("·", own) for own in factors if own[0]] or [0])
            lines.append((f"β({self.states[k]},{t + 1}) = ", terms, " = ", trellis.backward[t, k]))
        steps.heading("Backward table for ", self._word)
        steps.say("The last column is ", "each state's chance of ending." if self.has_end else "1.")
        steps.add(BACKWARD, Steps(lines), self._table(trellis.backward))
        steps.say("α·β / P(x) is P(state | all the observations). The largest in each column is marked.")
        steps.add(self._table([[Marked(p) if p == row.max() else p for p in row] for row in trellis.smoothed]))
        likeliest = ("/".join(self.states[k] for k in best_places(row)) for row in trellis.smoothed)
        steps.say("The likeliest state at each position: ", Marked(spelled(likeliest)))

    def _diagram(self, best: Sequence[int]) -> Diagram:
        """States down and time across. An arrow comes from each best predecessor."""
        trellis, m = self.trellis, len(self.states)
        texts = [[shown(cell, self.steps.fractions) for cell in row] for row in trellis.viterbi]
        stride = 1.2 + 0.11 * max(len(text) for row in (*texts, self.states, self.labels) for text in row)
        drawing, font = Diagram(0, layout="neato", outputorder="edgesfirst"), {"fontname": "Helvetica", "fontsize": 12}
        for t, label in enumerate(self.labels):
            drawing.node(-1 - t, Lines([f"t={t + 1}", label]), pos=f"{t * stride},0.7!", shape="plain", **font)
        for t, k in self._cells():
            is_best, node = bool(best) and best[t] == k, t * m + k
            look = {"color": ACCENT, "penwidth": 2} if is_best else {"color": "gray50"}
            box = {"shape": "box", "style": "rounded,filled", "fillcolor": "white", "width": stride - 1.0}
            drawing.node(
                node, Lines([self.states[k], texts[t][k]]), pos=f"{t * stride},{-0.8 * k}!", **box, **look, **font
            )
            for r in trellis.pointers[t][k]:
                line = look if is_best and best[t - 1] == r else {"color": "gray50"}
                drawing.edge((t - 1) * m + r, node, tailport="e", headport="w", arrowsize=0.7, **line)
        return drawing
