"""Kernels, and the ways of combining them that keep them valid: sums, products, positive multiples and `exp`."""

import ast
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from markova.classify.settings import number
from markova.data.checks import brief, distinct_names, whole_number
from markova.errors import InputError
from markova.pickling import Picklable

Columns = Sequence[Hashable] | None
MOST_TEXT, MOST_DEPTH = 100_000, 50


@dataclass(frozen=True, repr=False)
class Kernel(Picklable):
    """Made by `linear`, `polynomial`, `rbf` and `exp`, and by `+` and `*`. A positive number is a kernel too."""

    _pickle_kind = "kernel"

    name: str
    parts: tuple[Kernel, ...] = ()
    columns: tuple[Hashable, ...] | None = None
    gamma: float | None = None
    constant: float = 0.0
    degree: int = 1

    def __post_init__(self) -> None:
        if self.depth > MOST_DEPTH:
            raise InputError(f"kernel: is nested too deeply; the limit is {MOST_DEPTH} operations")

    @property
    def depth(self) -> int:
        return 1 + max((part.depth for part in self.parts), default=0)

    def renamed(self, name_of: Callable[[Any], Hashable]) -> Kernel:
        """With each column called by another name."""
        columns = self.columns and tuple(map(name_of, self.columns))
        return replace(self, parts=tuple(part.renamed(name_of) for part in self.parts), columns=columns)

    def _serialize(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("name", "parts", "columns", "gamma", "constant", "degree")}

    @classmethod
    def _deserialize(cls, content: dict[str, Any]) -> Kernel:
        return cls(**content)

    def __add__(self, other: Kernel | float) -> Kernel:
        return Kernel("+", (self, _operand(other)))

    def __mul__(self, other: Kernel | float) -> Kernel:
        return Kernel("*", (self, _operand(other)))

    def __radd__(self, other: float) -> Kernel:
        return _operand(other) + self

    def __rmul__(self, other: float) -> Kernel:
        return _operand(other) * self

    def __repr__(self) -> str:
        """What `as_kernel` reads back."""
        if self.name == "constant":
            return repr(self.constant)
        if self.name == "exp":
            return f"exp({self.parts[0]})"
        if self.parts:
            left, right = self.parts
            texts = (
                f"({left})" if self.name == "*" and left.name in ("+", "-") else repr(left),
                f"({right})" if right.name in ("+", "-", self.name) else repr(right),
            )
            return f" {self.name} ".join(texts)
        shown: dict[str, Any] = {"degree": self.degree, "constant": self.constant} if self.name == "polynomial" else {}
        shown |= {"gamma": self.gamma, "columns": self.columns and list(self.columns)}
        return f"{self.name}({', '.join(f'{name}={value!r}' for name, value in shown.items() if value is not None)})"


def linear(columns: Columns = None) -> Kernel:
    """u·v. `columns` are names or positions; a column of categories counts as one indicator for each."""
    return Kernel("linear", columns=_columns(columns))


def polynomial(degree: int = 3, gamma: float | None = None, constant: float = 1.0, columns: Columns = None) -> Kernel:
    """(gamma u·v + constant)^degree. By default gamma is 1 / (features · their variance)."""
    degree = int(number("degree", whole_number("degree", degree, 1), most=100))
    return Kernel("polynomial", (), _columns(columns), _gamma(gamma), number("constant", constant), degree)


def rbf(gamma: float | None = None, columns: Columns = None) -> Kernel:
    """exp(-gamma |u - v|²). By default gamma is 1 / (features · their variance)."""
    return Kernel("rbf", (), _columns(columns), _gamma(gamma))


def exp(kernel: Kernel) -> Kernel:
    return Kernel("exp", (_operand(kernel),))


MAKERS: dict[str, Any] = {"linear": linear, "polynomial": polynomial, "poly": polynomial, "rbf": rbf, "exp": exp}


def as_kernel(given: Any, *, unproven: bool = False) -> Kernel:
    """A kernel, or its text, such as "rbf(0.5) + 2 * linear(columns=['age'])". The text is parsed, never run.

    `unproven` also lets in `-`, and `min` for Σ min(u, v), which need not give a valid kernel.
    """
    if isinstance(given, Kernel):
        return given
    try:
        if isinstance(given, str) and len(given) <= MOST_TEXT:
            return _built(ast.parse(given.strip(), mode="eval").body, unproven)
    except InputError:
        raise
    except SyntaxError, ValueError, TypeError, KeyError, RecursionError, MemoryError, OverflowError:
        pass
    wanted = "linear, polynomial(degree, gamma, constant) or rbf(gamma), joined by +, *, positive numbers and exp()"
    raise InputError(f"kernel: got {brief(given)}; give {wanted}")


def _built(node: ast.expr, unproven: bool) -> Kernel:
    match node:
        case ast.BinOp(left, ast.Add(), right):
            return _built(left, unproven) + _built(right, unproven)
        case ast.BinOp(left, ast.Mult(), right):
            return _built(left, unproven) * _built(right, unproven)
        case ast.BinOp(left, ast.Sub(), right) if unproven:
            return Kernel("-", (_built(left, unproven), _built(right, unproven)))
        case ast.Name("min") | ast.Call(ast.Name("min"), [], []) if unproven:
            return Kernel("min")
        case ast.Name(name):
            return MAKERS[name.lower()]()
        case ast.Call(ast.Name("exp"), [inner], []):
            return exp(_built(inner, unproven))
        case ast.Call(ast.Name(name), values, keywords):
            named = {str(keyword.arg): _value(keyword.value) for keyword in keywords}
            return MAKERS[name.lower()](*map(_value, values), **named)
    return _operand(ast.literal_eval(node))


def _value(node: ast.expr) -> Any:
    """A column's name needs no quotes if it is a plain word."""
    if isinstance(node, ast.List | ast.Tuple):
        return list(map(_value, node.elts))
    return node.id if isinstance(node, ast.Name) else ast.literal_eval(node)


def _operand(given: Any) -> Kernel:
    return given if isinstance(given, Kernel) else Kernel("constant", constant=number("kernel", given, positive=True))


def _gamma(given: float | None) -> float | None:
    return None if given is None else number("gamma", given, positive=True)


def _columns(given: Columns) -> tuple[Hashable, ...] | None:
    if given is None:
        return None
    names = distinct_names("columns", [given] if isinstance(given, str | int) else given)
    if not names or not all(type(name) in (str, int) for name in names):
        raise InputError(f"columns: got {brief(given)}; give one or more names or positions")
    return names
