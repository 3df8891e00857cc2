"""Carmel's flags: bundled letters, each value in the next argument, and long options."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from markova.errors import InputError

USAGE = """usage: markova carmel [flags] FILE ...

Composes the machines in order and writes the result, unless a flag asks for something else.

Inputs     -s stdin is one more   -i a string   -b a string a line   -P any ordering of a string
           -r that input is the last, and machines group from the right (-l: the first, from the left)
           -K states are indices   --exponents=A,B powers of each machine's weights   -q quiet
Composing  -m name the states   -a an arc for each machine   -d keep useless states
Paths      -k N best   -G N random   -g N random pairs   -R SEED   -L LONGEST
           -I inputs   -O outputs   -@ both, as a corpus   -E no *e*   -Q no quotes   -W no weight
Facts      -c counts   -x -y alphabets   -S weight of each pair of a corpus   --sum total weight
Changes    -v invert   -n normalise   -j jointly   -u never   -N N tie, lock (0) or free (-1)   -= POWER
           -p WEIGHT, -w RATIO, -z STATES prune   -C merge arcs (--consolidate-unclamped, --consolidate-max)
           --project-left, --project-right, --project-identity-fsa
Training   -t the composition   --train-cascade each machine   -M ITERATIONS   -X RATIO   -e CHANGE
           -f COUNT   -U   --normby=JCN   --priors=A,B   -! RESTARTS   (-? and -: change nothing)
Writing    -F FILE   -H an arc a line   -J all fields   -Y Graphviz
           -Z always logarithms   -D never   -B base 10   -2 as ln"""

SWITCHES = set("lrsibPKqmadIOEQW@cxySvnjuCtU?:HJYZDB2Vh")
WHOLE, WEIGHTS = set("kGgRLzNM!"), set("pw=Xef")
LONG_SWITCHES = {"sum", "train-cascade", "help", "consolidate-unclamped", "consolidate-max"}
LONG_SWITCHES |= {"project-left", "project-right", "project-identity-fsa"}
LONG_VALUES = {"exponents", "normby", "priors"}


class Failure(InputError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@contextmanager
def failing_with(status: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise Failure(status, str(error)) from None


@dataclass
class Flags:
    """Each flag that was given, with its value or True."""

    values: dict[str, Any] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)

    def has(self, *names: str) -> bool:
        return not self.values.keys().isdisjoint(names)

    def get(self, name: str, default: Any = None) -> Any:
        return self.values.get(name, default)

    def before(self, name: str) -> Flags:
        names = list(self.values)
        return Flags({earlier: self.values[earlier] for earlier in names[: names.index(name)]})

    def each(self, name: str, n: int, default: Any) -> list[Any]:
        """A long option's values for n machines. Those that it leaves out get the default."""
        if len(given := list(self.get(name, ()))) > n:
            raise Failure(255, f"--{name}: got {len(given)} values for {n} machines")
        return (given + [default] * n)[:n]


def parse(arguments: Sequence[str]) -> Flags:
    flags, rest = Flags(), iter(arguments)
    for argument in rest:
        if argument.startswith("--"):
            name, _, value = argument[2:].partition("=")
            flags.values[name] = _long(name, value)
            if name in LONG_SWITCHES and value == "0":
                del flags.values[name]
        elif not argument.startswith("-") or argument == "-":
            flags.files.append(argument)
        else:
            if unknown := [letter for letter in argument[1:] if letter not in SWITCHES | WHOLE | WEIGHTS | {"F"}]:
                hint = "a value goes in the next argument" if unknown[0].isdigit() else "-h lists the flags"
                raise Failure(255, f"{argument}: the flag -{unknown[0]} is unknown; {hint}")
            for letter in argument[1:]:
                flags.values[letter] = letter in SWITCHES or _value(letter, next(rest, ""))
    return flags


def _long(name: str, value: str) -> Any:
    if name in LONG_SWITCHES:
        return True
    if name not in LONG_VALUES:
        raise Failure(255, f"the option --{name} is unknown; -h lists the flags")
    if name != "normby":
        return [_number(f"--{name}", part) for part in value.split(",")]
    if not value or set(value.upper()) - set("JCN"):
        raise Failure(255, f"--normby: got {value!r}; give J, C or N for each machine")
    return value.upper()


def _value(letter: str, text: str) -> Any:
    if letter == "F":
        if not text:
            raise Failure(255, "-F: give the name of a file")
        return text
    number = _number(f"-{letter}", text)
    if letter in WHOLE and not (number.is_integer() and abs(number) < 2**63):
        raise Failure(255, f"-{letter}: got {text!r}; give a whole number")
    return int(number) if letter in WHOLE else number


def _number(flag: str, text: str) -> float:
    from markova.fst.formats.weights import PLAIN, WEIGHT, log_weight
    from markova.fst.machine import weight_of

    if not WEIGHT.fullmatch(text):
        raise Failure(255, f"{flag}: got {text!r}; give a number")
    number = float(text) if PLAIN.fullmatch(text) else weight_of(log_weight(text))
    if (number < 0 and flag in ("-f", "--priors")) or (math.isinf(number) and flag != "-w"):
        raise Failure(255, f"{flag}: got {text!r}; give a finite number from 0 up")
    return number
