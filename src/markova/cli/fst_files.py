"""The files that `markova fst` reads and writes: machines, and strings a line each."""

import re
import sys
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from markova.cli.options import FILE, Encoding, K, TextOutput
from markova.cli.targets import Inputs, claim
from markova.errors import InputError

if TYPE_CHECKING:
    from markova.fst.machine import Fst
    from markova.fst.symbols import SymbolTable

Machine = Annotated[
    str, Parameter(help="In Carmel's or OpenFst's format, or a saved machine or HMM; - is standard input.")
]
Machines = Annotated[list[str], Parameter(help="Machines, in order.")]
Best = Annotated[bool, Parameter(help="Give each string the weight of its best path, not the sum over its paths.")]
Ranked = Annotated[int | None, K, Parameter(help="List this many of the best, with their weights.")]
MaxArcs = Annotated[int | None, Parameter(help="Stop if the work needs more arcs than this.")]


@Parameter(name="*", group="Reading the machines")
@dataclass(frozen=True, kw_only=True)
class Sources:
    format: Literal["carmel", "openfst"] | None = None
    """The machines' format, if their first lines do not show it."""
    input_symbols: Annotated[str | None, FILE] = None
    """OpenFst's table of input symbols; by default MACHINE.isyms."""
    output_symbols: Annotated[str | None, FILE] = None
    """OpenFst's table of output symbols; by default MACHINE.osyms."""
    labels: Literal["one", "two"] | None = None
    """How many symbols an arc has in OpenFst's format, where its lines leave that open."""
    keep_quotes: bool = False
    """Take quotes as part of a symbol's name, so that "a" and a differ, as they do in Carmel."""
    encoding: Encoding = None

    def files(self, *paths: str | None) -> Inputs:
        """The `paths`, and the symbol tables that are read with them."""
        from markova.fst.formats.files import TABLES

        return [
            *paths,
            *(f"{path}{table}" for path in paths for table in TABLES),
            self.input_symbols,
            self.output_symbols,
        ]

    def model(self, path: str) -> Any:
        """An Fst, or either kind of HMM."""
        from markova.fst.formats.files import read_any

        acceptor = None if self.labels is None else self.labels == "one"
        return read_any(
            path, self.format, (self.input_symbols, self.output_symbols), acceptor, self.keep_quotes, self.encoding
        )

    def machine(self, path: str) -> Fst:
        from markova.fst.formats.files import as_machine

        return as_machine(self.model(path))

    def strings(self, path: str | None, table: SymbolTable) -> list[Sequence[Hashable]] | None:
        """A string a line. A symbol may also be spelled as in the machine's file, with its quotes."""
        from markova.data.files import read_text

        if path is None:
            return None
        lines = read_text(path, self.encoding).replace("\r\n", "\n").replace("\r", "\n").split("\n")
        names: Any = {text: name for name, text in table.spellings.items()} | {"*e*": None}
        names |= {str(name): name for name in table[1:] if not isinstance(name, str)}
        are_texts, words = (
            all(isinstance(name, str) for name in table[1:]),
            re.compile(r'"(?:\\.|[^"\\])*"|\S+').findall,
        )

        special = {word for word, name in names.items() if word != name}

        def symbols(line: str) -> Sequence[Hashable]:
            if are_texts and (('"' not in line and "*" not in line) or special.isdisjoint(words(line))):
                return line  # which the library splits
            return [names.get(word, word) for word in words(line)]

        return list(map(symbols, lines if lines[-1] else lines[:-1]))


@Parameter(name="*", group="Writing the result")
@dataclass(frozen=True, kw_only=True)
class Target:
    output: Annotated[
        TextOutput,
        Parameter(help="Write to this file instead of standard output: .json, .att for OpenFst's, or else Carmel's."),
    ] = None
    to: Literal["carmel", "openfst"] | None = None
    """The format, whatever the file's name."""

    def claim(self, inputs: Inputs) -> None:
        from markova.fst.formats.files import TABLES, format_for

        claim(self.output, inputs)
        if (self.to or format_for(self.output or "")) == "openfst":
            if not self.output:
                raise InputError("--to openfst writes symbol tables beside the machine; give --output")
            for table in TABLES:
                claim(self.output + table, inputs)

    def write(self, machine: Fst) -> None:
        from markova import fst
        from markova.fst.formats.carmel_writer import carmel_lines

        if self.output:
            fst.write(machine, self.output, self.to)
        else:
            sys.stdout.writelines(carmel_lines(machine, arc_a_line=True))


SOURCES, TARGET = Sources(), Target()


def limit(max_arcs: int | None) -> dict[str, Any]:
    return {} if max_arcs is None else {"max_arcs": max_arcs}
