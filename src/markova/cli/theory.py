"""`markova theory`."""

import re
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import App, Parameter

from markova.cli import GROUPS
from markova.cli.explain import NOT_EXPLAINING, Explaining, plain
from markova.cli.options import Encoding, Json, K, N, listed
from markova.cli.terminal import note, print_json
from markova.errors import InputError

if TYPE_CHECKING:
    from markova.theory import Hypotheses, JointTable

app = App(name="theory", help=GROUPS["theory"])
Signed = Parameter(allow_leading_hyphen=True)
JointFile = Annotated[
    str, Parameter(help="A column for each variable, and perhaps one of probabilities or counts; - is standard input.")
]
Given = Annotated[str | None, Parameter(help="Variables or values to condition on, as C or C=0,D.")]
Weights = Annotated[str | None, Parameter(help='The column of counts, if its name does not say so, or "none".')]
Family = Annotated[
    str,
    Parameter(help="intervals, boxes, centred-boxes, discs, half-planes, boolean, or a CSV file of labels."),
]
Points = Annotated[str | None, Signed, Parameter(help='As "1 2 3", or "0,1 1,0" in the plane.')]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Printing:
    json: Json = False
    explaining: Explaining = NOT_EXPLAINING

    def show(self, result: Any) -> None:
        if self.explaining:
            self.explaining.show(self.explaining.steps(result), self.json)
        else:
            print_json(plain(result)) if self.json else print(result)


@Parameter(name="*", group="The class")
@dataclass(frozen=True, kw_only=True)
class Shape:
    k: Annotated[int | None, K] = None
    """How many intervals a hypothesis may join (1)."""
    dimensions: int | None = None
    """Of a box (2)."""
    bits: int | None = None
    """How many inputs a Boolean function has (2)."""
    encoding: Encoding = None

    def hypotheses(self, family: str) -> Hypotheses:
        from markova import theory

        kinds: dict[str, tuple[Any, dict[str, int]]] = {
            "intervals": (theory.Intervals, {"k": 1}),
            "boxes": (theory.Boxes, {"dimensions": 2}),
            "centred-boxes": (theory.CentredBoxes, {"dimensions": 2}),
            "discs": (theory.Discs, {}),
            "half-planes": (theory.HalfPlanes, {}),
            "boolean": (theory.BooleanFunctions, {"bits": 2}),
        }
        name = family.lower().replace("centered", "centred")
        if name not in kinds and family != "-" and not Path(family).exists():
            raise InputError(f"{family}: is no file and no class; give a CSV file or one of {', '.join(kinds)}")
        make, defaults = kinds.get(name, (lambda: theory.read_class(family, self.encoding), {}))
        given = {key: value for key in ("k", "dimensions", "bits") if (value := getattr(self, key)) is not None}
        if unused := given.keys() - defaults.keys():
            raise InputError(f"{unused.pop()}: means nothing for {family}; leave it out")
        return make(**defaults | given)


PLAINLY, USUAL = Printing(), Shape()


@app.command
def table(
    joint: JointFile,
    variables: str,
    /,
    *,
    given: Given = None,
    weights: Weights = None,
    encoding: Encoding = None,
    how: Printing = PLAINLY,
) -> None:
    """Print a marginal or conditional distribution of a joint table.

    Args:
        variables: Whose distribution, as A or A,B.
    """
    how.show(_joint(joint, encoding, weights).conditional(listed(variables), _condition(given)))


@app.command
def independent(
    joint: JointFile,
    first: str,
    second: str,
    /,
    *,
    given: Given = None,
    weights: Weights = None,
    encoding: Encoding = None,
    how: Printing = PLAINLY,
) -> None:
    """Decide exactly whether two variables, or groups of them, are independent.

    Args:
        first: A variable, or several as A,B.
        second: The others.
    """
    how.show(_joint(joint, encoding, weights).independence(listed(first), listed(second), _condition(given)))


@app.command
def shatter(family: Family, /, *, points: Points, shape: Shape = USUAL, how: Printing = PLAINLY) -> None:
    """Decide whether a class gives some points every labelling."""
    from markova import theory

    hypotheses = shape.hypotheses(family)
    how.show(theory.shatter(hypotheses, _points(points or "", hypotheses)))


@app.command
def vc(
    family: Family,
    /,
    *,
    points: Points = None,
    grid: Annotated[str | None, Signed] = None,
    size: int | None = None,
    shape: Shape = USUAL,
    how: Printing = PLAINLY,
) -> None:
    """Search for a largest shattered set, and say whether its size is the VC dimension or a lower bound.

    Args:
        grid: Search the points whose coordinates all come from these values, as -3..3.
        size: Print instead the most labellings that any so many of the points get.
    """
    from markova import theory

    hypotheses = shape.hypotheses(family)
    if grid and (points or not hasattr(hypotheses, "dimensions")):
        raise InputError("--grid is for a geometric class, in place of --points")
    pool: Any = _points(points, hypotheses) if points else None
    if grid:
        pool = product(_values("--grid", grid), repeat=min(getattr(hypotheses, "dimensions", 1), 1000))
    if size is None:
        how.show(theory.vc_dimension(hypotheses, pool))
    else:
        how.show(theory.survey(hypotheses, pool or hypotheses.pool(), size))


@app.command
def bound(
    *,
    hypotheses: str | None = None,
    vc_dimension: int | None = None,
    epsilon: str | None = None,
    delta: str | None = None,
    n: Annotated[int | None, N] = None,
    kind: Literal["two-sided", "one-sided", "zero-error", "vc"] | None = None,
    how: Printing = PLAINLY,
) -> None:
    """Solve an error bound for the one of the class's size, epsilon, delta and n that is left out.

    Args:
        hypotheses: How many there are, as 1000, 31*2^100 or 2^(2^10).
        vc_dimension: The class's size, for the VC bound.
        epsilon: The gap between true and training error.
        delta: The chance of a larger gap.
        n: The number of examples.
        kind: By default two-sided, or vc with --vc-dimension. zero-error is for a rule with no training errors.
    """
    from markova import theory

    how.show(theory.bound(kind, hypotheses=hypotheses, vc_dimension=vc_dimension, epsilon=epsilon, delta=delta, n=n))


@app.command
def count(
    *,
    features: int,
    weights: Annotated[str, Signed] = "-1,1",
    biases: Annotated[str, Signed] = "0",
    how: Printing = PLAINLY,
) -> None:
    """Count the linear rules sign(w·x + b) on bits whose weights and bias are restricted.

    Args:
        features: How many bits.
        weights: The values that each weight may have, as -1,1 or -3..3.
        biases: The same for the bias.
    """
    from markova import theory

    how.show(theory.linear_rules(features, _values("--weights", weights), _values("--biases", biases)))


def _joint(path: str, encoding: str | None, weights: str | None) -> JointTable:
    from markova.theory import read_joint

    joint = read_joint(path, encoding, weights=weights)
    note(f"The variables are {', '.join(joint.variables)}.")
    return joint


def _condition(text: str | None) -> dict[str, Any]:
    return {name.strip(): value.strip() or None for name, _, value in (part.partition("=") for part in listed(text))}


def _points(text: str, hypotheses: Hypotheses) -> list[Any]:
    if getattr(hypotheses, "dimensions", 1) == 1:
        return re.findall(r"[^\s,;]+", text)
    return [listed(point) for point in re.findall(r"[^\s;()]+", re.sub(r"\s*,\s*", ",", text)) if listed(point)]


def _values(option: str, text: str) -> Any:
    if not (span := re.fullmatch(r"\s*([-+]?\d{1,6})\s*\.\.\s*([-+]?\d{1,6})\s*", text)):
        return listed(text)
    if int(span[1]) > int(span[2]):
        raise InputError(f"{option}: got {text}; give the lower end first")
    return range(int(span[1]), int(span[2]) + 1)
