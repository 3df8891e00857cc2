"""Reading and writing a machine in whichever format."""

import re
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

from markova.data.checks import brief
from markova.data.files import PathLike, read_text, source_name, written_text
from markova.data.saved import parse_model
from markova.errors import InputError
from markova.fst.formats.carmel_reader import parse_carmel
from markova.fst.formats.carmel_writer import carmel_lines
from markova.fst.formats.openfst import Table, openfst_lines, parse_openfst, parse_symbols, symbol_lines
from markova.fst.machine import Fst

Format = Literal["carmel", "openfst"]
TABLES = ".isyms", ".osyms"  # added to the name of a machine in OpenFst's format
_OPENFST_START = re.compile(r"\s*+\d++(?:[ \t]++[^\s(%].*+)?[^\S\n]*+(?:\n\s*+\d|\s*+\Z)")


def read(
    path: PathLike,
    format: Format | None = None,
    *,
    input_symbols: PathLike | None = None,
    output_symbols: PathLike | None = None,
    acceptor: bool | None = None,
    keep_quotes: bool = False,
    encoding: str | None = None,
) -> Fst:
    """A machine in Carmel's or OpenFst's text format, which its first lines tell apart, or a saved machine or HMM.

    Args:
        input_symbols, output_symbols: OpenFst's symbol tables; by default the files that `write` puts beside it.
        acceptor: whether the lines of OpenFst's format have one symbol or two, where they leave that open.
        keep_quotes: whether quotes are part of a symbol's name in Carmel's format, as they are to Carmel.
    """
    return as_machine(read_any(path, format, (input_symbols, output_symbols), acceptor, keep_quotes, encoding))


def as_machine(model: Any) -> Fst:
    if isinstance(model, Fst):
        return model
    from markova.fst.arc_hmm import ArcHMM

    return (model if isinstance(model, ArcHMM) else ArcHMM.from_hmm(model)).to_fst()


def read_any(
    path: PathLike,
    format: Format | None,
    symbols: tuple[PathLike | None, ...],
    acceptor: bool | None,
    keep_quotes: bool,
    encoding: str | None,
) -> Any:
    """An Fst, an ArcHMM or an HMM."""
    _check(format)
    text, source = _text(path, encoding), source_name(path)
    if format is None and (re.match(r'\s*\{\s*"', text) or str(path).lower().endswith((".json", ".toml"))):
        from markova.fst.storage import restore_any

        return restore_any(*parse_model(text, source), source)
    if (format or _format_of(text, path)) == "carmel":
        return parse_carmel(text.encode(), source, keep_quotes=keep_quotes)

    def table(given: PathLike | None, suffix: str) -> Table | None:
        found = given or (f"{path}{suffix}" if Path(f"{path}{suffix}").is_file() else None)
        return parse_symbols(_text(found, encoding).encode(), str(found)) if found else None

    return parse_openfst(text.encode(), source, (table(symbols[0], TABLES[0]), table(symbols[1], TABLES[1])), acceptor)


def _text(path: PathLike, encoding: str | None) -> str:
    text = read_text(path, encoding)
    return text if "\n" in text else text.replace("\r", "\n")


def _format_of(text: str, path: PathLike) -> Format:
    """A file that is in neither format is faulted by the rules of the one that its name asks for."""
    return "openfst" if _OPENFST_START.match(text) else "carmel" if "(" in text else format_for(path)


def format_for(path: PathLike) -> Format:
    return "openfst" if str(path).lower().endswith((".att", ".fst.txt")) else "carmel"


def write(machine: Any, path: PathLike, format: Format | None = None) -> None:
    """Write in the format that the name asks for: .json, .att or .fst.txt for OpenFst's, and else Carmel's.

    OpenFst's symbol tables go beside the machine, with .isyms and .osyms added to its name. An HMM of either
    kind is saved as an HMM in a .json file, and as its automaton in the other formats.
    """
    _check(format)
    if str(path).lower().endswith((".gz", ".toml")):
        raise InputError(f"{path}: machines are not written so; give a name that ends in .wfst, .att or .json")
    if format is None and str(path).lower().endswith(".json"):
        machine.save(path)
    else:
        write_lines(files_of(as_machine(machine), path, format))


def files_of(machine: Fst, path: PathLike, format: Format | None = None) -> dict[Any, Iterable[str]]:
    if (format or format_for(path)) == "carmel":
        return {path: carmel_lines(machine, arc_a_line=True)}
    tables = zip(TABLES, map(symbol_lines, (machine.input_symbols, machine.output_symbols)), strict=True)
    return {path: openfst_lines(machine)} | {f"{path}{suffix}": lines for suffix, lines in tables}


def write_lines(files: dict[Any, Iterable[str]]) -> None:
    """No file is replaced until all are written."""
    with ExitStack() as stack:
        for path, lines in files.items():
            out = stack.enter_context(written_text(path))
            out.writelines(lines)
            out.flush()


def _check(format: Any) -> None:
    if format not in (None, "carmel", "openfst"):
        raise InputError(f"format: got {brief(format)}; give 'carmel' or 'openfst'")
