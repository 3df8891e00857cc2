"""`markova carmel`: Carmel's command lines, run by `markova.fst`. docs/carmel.md lists the flags."""

from collections.abc import Sequence

from markova import __version__
from markova.cli.carmel.flags import USAGE, Failure, parse
from markova.cli.terminal import note
from markova.errors import InputError


def run(arguments: Sequence[str]) -> int:
    """The exit status is Carmel's."""
    try:
        flags = parse(arguments)
        if not arguments or flags.has("h", "help"):
            print(USAGE)
        elif flags.has("V"):
            print(f"Markova {__version__}, with the command line of Carmel 6.14")
        else:
            from markova.cli.carmel.job import Job

            Job(flags).run()
    except InputError as error:
        note(f"markova carmel: {error}")
        return error.status if isinstance(error, Failure) else 245
    return 0
