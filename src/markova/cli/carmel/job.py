"""One run of Carmel: read, compose, change, print."""

import codecs
import math
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from markova import fst
from markova.cli.carmel import operations, printing
from markova.cli.carmel.flags import Failure, Flags, failing_with
from markova.cli.carmel.operations import is_empty
from markova.cli.carmel.training import Trainer, examples_of
from markova.cli.terminal import note
from markova.data.files import read_bytes, source_name
from markova.engine.graphs.paths import check_count
from markova.errors import InputError
from markova.fst.formats.carmel_reader import MissingFinal, parse_carmel, parse_strings
from markova.fst.formats.files import write_lines
from markova.fst.formats.weights import USUAL
from markova.fst.machine import Fst

CHANGES = tuple("pwzCvnN")  # the flags that act on a composition as a whole, which must then be built
REPORTS = (*"kbxycSgG", "train-cascade")  # those that take the place of the machine on standard output
PATHS_AT_ONCE = 1_000_000


def _print(lines: Iterable[str]) -> None:
    sys.stdout.buffer.write("".join(lines).encode("utf-8", "surrogateescape"))


def _read(path: str) -> tuple[bytes, str]:
    with failing_with(247):
        return read_bytes(path).removeprefix(codecs.BOM_UTF8), source_name(path)


class Job:
    def __init__(self, flags: Flags) -> None:
        self.flags, self.is_backward = flags, flags.has("r")
        self.files = self._with_special(["-"] if flags.has("s") else [], flags.files)
        if not self.files:
            raise Failure(244, "No inputs supplied.")
        for letter in "kgG":
            check_count(f"-{letter}", flags.get(letter, 0))
        self.corpus: Sequence[Any] = [(), ()]
        if flags.has("t", "train-cascade") or (flags.has("S") and len(self.files) > 1):
            self.corpus = parse_strings(*self._take_special())
        self.strings = parse_strings(*self._take_special()) if flags.has("i", "b", "P") and self.files else None
        if self.strings is not None and not flags.has("b"):
            self.strings = self.strings[:1] or [()]
        exponents = flags.each("exponents", len(self.files) + (self.strings is not None), 1.0)
        if self.strings is not None and not self.is_backward:
            del exponents[0]  # the string's
        self.machines = list(map(operations.powered, map(self._machine, self.files), exponents))
        if not self.machines and self.strings is None:
            raise Failure(244, "No machine is supplied beside the corpus.")
        self.k = max(flags.get("k", 1), 1) if flags.has("k", "b") else 0
        self.printer = printing.PathPrinter(flags)
        self.bests: list[float] = []
        self.sums: list[float] = []

    def _with_special(self, special: list[Any], others: list[Any]) -> list[Any]:
        return others + special if self.is_backward else special + others

    def _take_special(self) -> tuple[bytes, str]:
        return _read(self.files.pop(-1 if self.is_backward else 0))

    def _machine(self, path: str) -> Fst:
        data, source = _read(path)
        try:
            return parse_carmel(data, source, keep_quotes=True, lenient=True, indices=self.flags.has("K"))
        except InputError as error:
            _print([f"\nFinal state named {error.state} not found.\n"] if isinstance(error, MissingFinal) else [])
            raise Failure(254, str(error)) from None

    def run(self) -> None:
        flags = self.flags
        is_plain = not flags.has(*CHANGES, *"PxycgGFt", "sum") and self.machines
        if flags.has("train-cascade"):
            self._train_cascade()
        elif is_plain and self.strings is None and flags.has("S") and not self.k:
            self._score(self.machines)
        elif is_plain and self.strings and self.k and not flags.has("S") and not printing.needs_arcs(flags):
            self._decode(self.strings)
        elif self.strings is None:
            self._work_on(self.machines)
        else:
            self._one_by_one(self.strings)
        self._summarise()

    def _decode(self, strings: Sequence[Any]) -> None:
        """Many lines at once, on all cores."""
        machines, size = list(map(operations.without_zeros, self.machines)), max(PATHS_AT_ONCE // self.k, 1)
        for first in range(0, len(strings), size):
            part = strings[first : first + size]
            try:
                found = fst.decode(machines, **{"outputs" if self.is_backward else "inputs": part}, k=self.k)  # type: ignore[arg-type]
            except InputError:  # so that the lines before the one at fault are printed
                self._one_by_one(part)
                continue
            for paths in found:
                self._list(paths)

    def _one_by_one(self, strings: Sequence[Any]) -> None:
        for symbols in strings:
            acceptor = fst.orderings(symbols) if self.flags.has("P") else fst.string(symbols)
            self._work_on(self._with_special([_as_spelled(acceptor)], self.machines))

    def _list(self, paths: Sequence[fst.Path], machine: Fst | None = None) -> None:
        _print(self.printer.lines(paths, self.k, machine))
        self.bests.append(paths[0].log_weight if paths else -math.inf)

    def _composition(self, operands: list[Fst]) -> Fst | None:
        flags, (machine, *others) = self.flags, operands[::-1] if self.is_backward else operands
        machine = operations.reduce(machine, flags)
        for number, other in enumerate(others, 1):
            left, right = (other, machine) if self.is_backward else (machine, other)
            machine = operations.compose(left, right, flags)
            if is_empty(machine):
                break
            machine = operations.reduce(machine, flags)
            machine = machine if self.k and number == len(others) else operations.prune(machine, flags)
        if others and is_empty(machine):
            note("Empty or invalid result of composition.")
            return None
        return machine if others else operations.prune(machine, flags)

    def _work_on(self, operands: list[Fst]) -> None:
        flags = self.flags
        if (machine := self._composition(operands)) is None:
            if flags.has("t"):
                raise Failure(245, "no example has a derivation, since the composition is empty")
            self._list([])
            _print(["0\n" * (len(self.corpus) // 2)] if flags.has("S") else [])
            return
        machine = fst.invert(machine) if flags.has("v") else machine
        machine = operations.normalise(machine, flags) if flags.has("n") else machine
        machine = operations.marked(machine, flags.get("N")) if flags.has("N") else machine
        self._report(machine)
        if flags.has("S"):
            self._score([machine])
        elif flags.has("t"):
            machine = Trainer([machine], examples_of(self.corpus, True), flags).trained()[0]
            machine = operations.normalise(operations.prune(machine, flags), flags) if flags.has(*"pwz") else machine
        elif n := flags.get("g") or flags.get("G"):
            walked = operations.ending_at_once(machine)
            _print(
                printing.PathPrinter(flags, flags.has("g")).lines(operations.random_paths(walked, n, flags), n, walked)
            )
        if not flags.has(*REPORTS) or (flags.has("F") and not flags.has("b")):
            self._write(machine)

    def _report(self, machine: Fst) -> None:
        if self.k:
            self._list(fst.best_paths(operations.without_zeros(machine), self.k), machine)
        elif self.flags.has("x", "y"):
            _print(printing.alphabet_lines(machine.input_symbols if self.flags.has("x") else machine.output_symbols))
        if self.flags.has("c"):
            _print(printing.count_lines(machine, self.flags))
        if self.flags.has("sum"):
            try:
                self.sums.append(fst.log_total(machine))
            except InputError as divergence:
                note(f"Sum (all paths): {divergence}")

    def _score(self, machines: list[Fst]) -> None:
        inputs, outputs, _ = examples_of(self.corpus, False)
        scores = fst.score(machines, inputs, outputs).tolist()
        _print(f"{self.printer.weight(score)}\n" for score in scores)
        self._note_product("-S corpus", scores)

    def _write(self, machine: Fst) -> None:
        flags = self.flags
        machine = operations.reduce(machine, flags)
        machine = machine if flags.has("t") else operations.prune(machine, flags)
        machine = operations.projected(operations.powered(machine, flags.get("=", 1)), flags)
        if not flags.has("F"):
            _print(printing.machine_lines(machine, flags))
            return
        with failing_with(248):
            write_lines({flags.get("F"): printing.machine_lines(machine, flags.before("F"))})

    def _train_cascade(self) -> None:
        if "-" in self.files:
            raise Failure(248, "--train-cascade writes beside each machine's file, so none can be standard input")
        if self.flags.has(*"kxyc", "sum") and (whole := self._composition(self.machines)):
            self._report(whole)
        trained = Trainer(self.machines, examples_of(self.corpus, True), self.flags).trained()
        if len(trained) > 1 and not self.flags.has("m"):
            trained = [machine.replaced(names=None) for machine in trained]
        layout = Flags({name: value for name, value in self.flags.values.items() if name != "Y"})
        lines = [printing.machine_lines(machine, layout) for machine in trained]
        with failing_with(248):
            write_lines({f"{path}.trained": own for path, own in zip(self.files, lines, strict=True)})
        if self.flags.has("F") and (whole := self._composition(trained)):
            self._write(whole)

    def _summarise(self) -> None:
        if self.k and self.bests:
            n, failed = len(self.bests), self.bests.count(-math.inf)
            note(
                f"No derivations found for {failed} of {n} inputs"
                if failed
                else f"Derivations found for all {n} inputs"
            )
            self._note_product("Viterbi (best path)", self.bests)
        if self.sums:
            self._note_product("Sum (all paths)", self.sums)

    def _note_product(self, what: str, log_weights: list[float]) -> None:
        if found := [weight for weight in log_weights if weight > operations.NEXT_TO_NOTHING / 2]:
            sizes = {"input_symbol": sum(map(len, self.strings or ())), "line": len(found)}
            note(f"{what} product of probs={USUAL(sum(found))}, {printing.perplexities(sum(found), **sizes)}")


def _as_spelled(acceptor: Fst) -> Fst:
    """Its symbols are Carmel's tokens already, and need no quotes."""
    table = acceptor.input_symbols
    table.spellings = {name: str(name) for name in table.names}
    return acceptor
