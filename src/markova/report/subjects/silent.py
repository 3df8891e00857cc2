"""The tables of an HMM whose arcs emit or stay silent, or of any weighted acceptor."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from markova.data.checks import listing
from markova.errors import InputError
from markova.fst.arc_hmm import ArcHMM
from markova.fst.machine import Fst
from markova.report.document import Formula, Marked, Steps, Table, Text, grid, joined
from markova.report.exact_arcs import ExactArcs, Route
from markova.report.exact_trellis import Trellis
from markova.report.explanation import MOST_PRODUCTS, Explanation, check_readable, chosen
from markova.report.subjects.trellis import MOST_ROWS, MOST_STATES
from markova.report.subjects.trellis_pages import LEGEND, spelled, viterbi_cells

MOST_ARCS = 200
TABLES = "viterbi", "forward"
BEST = Formula(
    "δ(j,0) = max of start(i)·Cost(i,j),   δ(j,t) = max over i, k of δ(i,t-1)·p(i → k emitting xt)·Cost(k,j)",
    r"\delta_0(j) = \max_i \pi_i\,C_{ij}, \qquad \delta_t(j) = \max_{i,k} \delta_{t-1}(i)\,p(i, k, x_t)\,C_{kj}",
)
SUMMED = Formula(
    "α(j,0) = sum of start(i)·Sum(i,j),   α(j,t) = sum over i, k of α(i,t-1)·p(i → k emitting xt)·Sum(k,j)",
    r"\alpha_0(j) = \sum_i \pi_i\,S_{ij}, \qquad \alpha_t(j) = \sum_{i,k} \alpha_{t-1}(i)\,p(i, k, x_t)\,S_{kj}",
)
SERIES = Formula("Sum = I + e + e² + ... = the inverse of (I - e)", r"S = I + e + e^2 + \cdots = (I - e)^{-1}")


def write(
    steps: Explanation,
    model: ArcHMM | Fst,
    x: Any = None,
    *,
    strings: Sequence[Any] | None = None,
    show: str | Sequence[str] = TABLES,
) -> None:
    """`x` is one string and `strings` are several. With neither, there are only the tables of silent paths."""
    machine, show = model if isinstance(model, Fst) else model.moves, chosen(show, TABLES)
    if not machine.is_acceptor:
        raise InputError("only an acceptor has worked steps; project this transducer on the tape that is observed")
    if x is not None and strings is not None:
        raise InputError("give one string as x or several as strings, not both")
    check_readable(machine.n_states, MOST_STATES, "states")
    check_readable(machine.n_arcs, MOST_ARCS, "arcs")
    symbols, given = machine.input_symbols, [x] if x is not None else [] if strings is None else strings
    coded = symbols.encode_strings("strings" if x is None else "x", given)
    most = min(MOST_ROWS, MOST_PRODUCTS // machine.n_states**2)
    check_readable(len(coded.codes), most, "symbols")
    check_readable(len(coded.offsets) - 1, most, "strings")
    if (coded.codes == len(symbols)).any():
        stray = next(symbol for string in given for symbol in symbols.split(string) if symbol not in symbols.codes)
        raise InputError(f"no arc has the symbol {stray!r}; the symbols are {listing(symbols[1:])}")
    page = _Page(steps, ExactArcs(model), list(map(str, machine.states)))
    page.model(isinstance(model, ArcHMM))
    if "viterbi" in show:
        page.best_silent_paths()
    if "forward" in show:
        page.summed_silent_paths()
    sequences = [
        (page.viterbi(string) if "viterbi" in show else {}) | (page.forward(string) if "forward" in show else {})
        for string in symbols.strings(coded)
    ]
    steps.keep(states=tuple(machine.states), sequences=sequences, **sequences[0] if len(sequences) == 1 else {})


def _symbol(symbol: Hashable) -> str:
    return "ε" if symbol is None else str(symbol)


def _word(string: Sequence[Hashable]) -> str:
    return spelled(map(str, string)) or "the empty string"


@dataclass
class _Page:
    steps: Explanation
    arcs: ExactArcs
    states: list[str]

    @property
    def _is_ever_silent(self) -> bool:
        return any(symbol is None for _, _, symbol, _ in self.arcs.arcs)

    def _square(self, corner: str, matrix: np.ndarray) -> Table:
        return grid(corner, (f"to {name}" for name in self.states), self.states, matrix)

    def _route(self, first: int, moves: Route) -> str:
        return " ".join([self.states[first], *(f"{_symbol(symbol)} {self.states[k]}" for symbol, k in moves)])

    def model(self, is_hmm: bool) -> None:
        arcs, rows = self.arcs, []
        for i, j, symbol, weight in arcs.arcs:
            move = sum(arc[3] for arc in arcs.arcs if arc[:2] == (i, j))
            factors = [move, weight / move if move else 0] * is_hmm
            rows.append([self.states[i], self.states[j], _symbol(symbol), *factors, weight])
        self.steps.heading("The arcs")
        self.steps.add(Table(["from", "to", "emits", *["transition", "emission"] * is_hmm, "p"], rows))
        columns = {"start": arcs.start} | ({"stop": arcs.end} if arcs.has_end else {})
        self.steps.add(grid("state", columns, self.states, zip(*columns.values(), strict=True)))
        if not arcs.has_end:
            self.steps.say("A path ends with its last symbol.")
        if idle := [self.states[k] for k in np.flatnonzero(arcs.is_idle)]:
            self.steps.say(f"The silent arcs from {', '.join(idle)} are on no whole path, and are left out.")

    def best_silent_paths(self) -> None:
        cost, lines = self.arcs.closure(True), list[Text]()
        self.steps.keep(best_silent=cost)
        if not self._is_ever_silent:
            self.steps.say("No arc is silent, so Cost(i,j) is 1 if i is j, and else 0.")
            return
        arcs = self.arcs.silent(True)
        for i, j in zip(*cost.nonzero(), strict=True):
            if moves := self.arcs.silent_route(i, j):
                places = [i, *(k for _, k in moves)]
                work = (joined("·", arcs[places[:-1], places[1:]]), " = ") * (len(moves) > 1)
                name = f"Cost({self.states[i]},{self.states[j]}) = "
                lines.append((name, *work, cost[i, j], ", by ", self._route(i, moves)))
        self.steps.heading("Best silent paths")
        self.steps.say("Cost(i,j) is the weight of the best silent path from i to j. Staying put weighs 1.")
        self.steps.add(Steps(lines), self._square("Cost", cost))

    def summed_silent_paths(self) -> None:
        self.steps.keep(summed_silent=(summed := self.arcs.closure(False)))
        if not self._is_ever_silent:
            self.steps.say("No arc is silent, so Sum(i,j) is 1 if i is j, and else 0.")
            return
        self.steps.heading("Summed silent paths")
        self.steps.say("With e for the silent arcs, Sum(i,j) adds up the silent paths of every length from i to j.")
        self.steps.add(self._square("e", self.arcs.silent(False)), SERIES, self._square("Sum", summed))

    def _arithmetic(self, string: Sequence[Hashable], table: np.ndarray, best: bool) -> Iterator[Text]:
        """The symbol's arc comes first, and then the silent paths, so that no line has more than K products."""
        letter, places = "δ" if best else "α", range(len(self.states))

        def line(name: str, left: np.ndarray, right: np.ndarray) -> Text:
            terms = [(a, "·", b) for a, b in zip(left, right, strict=True) if a and b]
            work = ("max(", joined(", ", terms), ")") if best and len(terms) > 1 else joined(" + ", terms)
            return name, " = ", *(work, " = ") * bool(terms), (left * right).max() if best else left @ right

        for t, after in enumerate(self.arcs.closures(len(string), best)):
            entered, is_followed = self.arcs.start, np.count_nonzero(after) > len(after) or after.max() > 1
            if t:
                move = self.arcs.emitting(string[t - 1], best)
                names = [f"{string[t - 1]} into {s}" if is_followed else f"{letter}({s},{t})" for s in self.states]
                lines = [line(names[k], table[t - 1], move[:, k]) for k in places]
                entered = np.array([own[-1] for own in lines])
                yield from (own for own in lines if own[-1] or not is_followed)
            if is_followed:
                yield from (line(f"{letter}({self.states[j]},{t})", entered, after[:, j]) for j in places)

    def _table(self, string: Sequence[Hashable], cells: Any) -> Table:
        times = ["t=0", *(f"t={t} {symbol}" for t, symbol in enumerate(string, 1))]
        return grid("state", times, self.states, zip(*cells, strict=True))

    def _ending(self, last: np.ndarray, trellis: Trellis) -> list[Text]:
        return [(p, "·", e) if self.arcs.has_end else p for p, e in zip(last, trellis.end, strict=True) if e] or [0]

    def viterbi(self, string: Sequence[Hashable]) -> dict[str, Any]:
        steps, trellis = self.steps, self.arcs.trellis(string, True)
        best, path = trellis.ranking[0] if trellis.ranking else (0, ())
        steps.heading("Best path for ", _word(string))
        steps.add(BEST, Steps(list(self._arithmetic(string, trellis.viterbi, True))))
        steps.add(LEGEND, self._table(string, viterbi_cells(trellis, self.states)))
        steps.say("The last column, δ(j,T), is ", joined(", ", trellis.viterbi[-1]), ".")
        values = {"viterbi": trellis.viterbi, "best_probability": best}
        if not best:
            steps.say("No path explains ", _word(string), ".")
            return values
        first, moves = self.arcs.route(string, path)
        ending = joined(", ", self._ending(trellis.viterbi[-1], trellis))
        steps.say("The best path is ", Marked(self._route(first, moves)), ", with max(", ending, ") = ", Marked(best))
        visited = tuple(self.arcs.machine.states[k] for k in (first, *(k for _, k in moves)))
        return values | {"best_path": visited, "emissions": tuple(symbol for symbol, _ in moves)}

    def forward(self, string: Sequence[Hashable]) -> dict[str, Any]:
        trellis = self.arcs.trellis(string, False)
        lines, ending = (
            list(self._arithmetic(string, trellis.forward, False)),
            self._ending(trellis.forward[-1], trellis),
        )
        self.steps.heading("Forward table for ", _word(string))
        self.steps.add(SUMMED, Steps(lines), self._table(string, trellis.forward))
        self.steps.say(f"P({_word(string)}) = ", joined(" + ", ending), " = ", Marked(trellis.probability))
        return {"forward": trellis.forward, "probability": trellis.probability}
