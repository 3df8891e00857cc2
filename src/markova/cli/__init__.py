"""The `markova` command: parse, call the library, print."""

import gc
import io
import os
import re
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from markova import __version__
from markova.errors import InputError

if TYPE_CHECKING:
    from cyclopts import App

GROUPS = {
    "hmm": "Hidden Markov models: fit one, then decode, score, filter, smooth or sample with it.",
    "chain": "Markov chains: fit or type one, then ask where it goes and how long it takes.",
    "fst": "Weighted automata and transducers: combine, search, decode and train them.",
    "classify": "Classifiers that people can read: train one on a table, predict and evaluate.",
    "tag": "Taggers: train one on a corpus, tag text and evaluate.",
    "theory": "Probability tables, shattering and error bounds.",
}


class _UsageError(InputError):
    """A command line that cannot be parsed."""


def run(arguments: Sequence[str]) -> int:
    """Run a command line and return its exit status. A user's mistake is one line on standard error."""
    from markova.cli import targets, terminal

    try:
        with terminal.announcing_compilation(), targets.announcing_files():
            status = _dispatch(arguments)
            sys.stdout.flush()
    except InputError as error:
        terminal.note(f"markova: {' '.join(str(error).split())}")
        return 2 if isinstance(error, _UsageError) else 1
    except MemoryError:
        terminal.note("markova: there is not enough memory for this job")
        return 1
    except OSError as error:  # inputs report their own
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):  # the reader has seen enough
            return 0
        terminal.note(f"markova: {error.filename or 'standard output'}: cannot be written ({error.strerror})")
        return 1
    except (KeyboardInterrupt, RuntimeError) as error:
        if isinstance(error, RuntimeError) and str(error) != "Query interrupted":  # DuckDB's word for Ctrl-C
            raise
        return 130
    return status


def application() -> App:
    """Each group is imported only when it is called, and the library only inside a command."""
    from cyclopts import App, Parameter

    app = App(
        name="markova",
        help="Find the hidden states behind a sequence.",
        help_format="plaintext",
        version=__version__,
        default_parameter=Parameter(negative=(), show_default=_shown_default),
        suppress_keyboard_interrupt=False,
    )
    for name, summary in GROUPS.items():
        app.command(f"markova.cli.{name}:app", name=name, help=summary)
    app.command(App(name="carmel", help="Carmel's command lines, with the same output."))
    return app


def _shown_default(value: Any) -> str | None:
    return str(value) if type(value) in (str, int, float) else None


def _dispatch(arguments: Sequence[str]) -> int:
    if arguments and arguments[0] == "carmel":  # whose flags follow rules of their own
        from markova.cli import carmel

        return carmel.run(arguments[1:])
    from cyclopts import CycloptsError

    app = application()
    try:
        app(arguments, print_error=False, exit_on_error=False, result_action="return_none")
    except CycloptsError as error:
        raise _UsageError(str(error)) from None
    except InputError as error:
        raise InputError(_as_typed(str(error), app, arguments)) from None
    return 0


def _as_typed(message: str, app: App, arguments: Sequence[str]) -> str:
    """A message of the library, with its x and y called by their file and its arguments by their options."""
    from markova.cli.terminal import in_option_names
    from markova.data.files import source_name

    if message.startswith(tuple(f"{typed}{mark}" for typed in arguments for mark in ":,")):  # it names a file
        return in_option_names(message)
    data = app.parse_args(arguments)[1].arguments.get("data") or "the data"
    source = source_name(data if isinstance(data, str) else data[0] if len(data) == 1 else "the data")
    options = app.parse_commands(arguments)[1][-1].assemble_argument_collection()
    message = in_option_names(message, {option.name.lstrip("-").replace("-", "_") for option in options})
    return re.sub(r"^[xy](?=[:,])|(?<=rows of )x$", lambda _: source, message)


def main() -> None:
    # Imports make a million objects that live to the end, and collecting among them is a fifth of a short run.
    gc.set_threshold(200_000)
    if not (sys.stdout and sys.stderr):  # closed by the shell
        nowhere = Path(os.devnull).open("w")  # noqa: SIM115
        sys.stdout, sys.stderr = sys.stdout or nowhere, sys.stderr or nowhere
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # as the tables are, whatever the locale
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))  # which removes temporary files
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
