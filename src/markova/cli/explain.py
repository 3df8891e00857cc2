"""`--explain` and its relatives, which every command with worked steps takes."""

from dataclasses import dataclass, fields, is_dataclass
from typing import TYPE_CHECKING, Any, Literal

from cyclopts import Parameter

from markova.cli.terminal import print_json
from markova.errors import InputError

if TYPE_CHECKING:
    from markova.report.explanation import Explanation


@Parameter(name="*", group="Showing the work")
@dataclass(frozen=True, kw_only=True)
class Explaining:
    """It is true if any of the options was given."""

    explain: bool = False
    """Print the worked steps, in exact numbers."""
    explain_as: Literal["text", "markdown", "latex", "html"] | None = None
    """Print them in this format."""
    fractions: bool = False
    """Print them with 8/25 in place of 0.32."""

    def __bool__(self) -> bool:
        return self.explain or self.fractions or self.explain_as is not None

    def steps(self, subject: Any, *arguments: Any, **options: Any) -> Explanation:
        from markova.report.explaining import explain

        return explain(subject, *arguments, fractions=self.fractions, **options)

    def show(self, steps: Explanation, json: bool = False, output: str | None = None) -> None:
        """With `json`, the exact values, in which a fraction is text such as "8/25"."""
        if output:
            raise InputError("--explain prints to standard output; leave out --output")
        print_json(plain(steps.values)) if json else print(steps.render(self.explain_as or "text"))


NOT_EXPLAINING = Explaining()


def plain(value: Any) -> Any:
    """What JSON can hold of a result with exact numbers in it. A mapping by tuples becomes a list of pairs."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    elif is_dataclass(value) and not hasattr(value, "parameters"):
        names = [field.name for field in fields(value) if field.name != "joint"]
        value = {name: getattr(value, name) for name in names}
    if isinstance(value, dict):
        pairs = [(key, plain(item)) for key, item in value.items()]
        return pairs if any(isinstance(key, tuple) for key in value) else dict(pairs)
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if value is None or isinstance(value, str | int | float):
        return value
    return _text(value)


def _text(value: Any) -> str:
    from decimal import Decimal
    from fractions import Fraction

    if isinstance(value, Fraction):  # Decimal writes out whole numbers that are too long for str
        return f"{Decimal(value.numerator)}/{Decimal(value.denominator)}".removesuffix("/1")
    return f"{value:.17g}" if isinstance(value, Decimal) else str(getattr(value, "name", value))
