"""The exceptions that Markova raises for invalid input and for an interrupted fit."""

from string.templatelib import Template
from typing import Any

from markova.messages import Message


class InputError(ValueError):
    """Invalid input. The message is "<parameter>, <detail>: <problem>", without the parts that are absent.

    Attributes:
        problem: The expected value and the value received.
        parameter: The name of the invalid parameter, the path of the invalid file, or None.
        detail: The position of the invalid value within the parameter, such as "row 3", or "".

    The constructor's `parameter` may end in the detail, as in "transitions, row 3".
    """

    def __init__(self, problem: str | Template, parameter: str | None = None) -> None:
        self.problem = Message(problem)
        super().__init__(self.problem, parameter)
        name, _, self.detail = (parameter or "").partition(", ")
        self.parameter = name or None

    @property
    def location(self) -> str:
        """The parameter and the detail, as the message begins with them."""
        return ", ".join(filter(None, (self.parameter, self.detail)))

    @property
    def message(self) -> Message:
        """The complete message, for interpolation into the template of another error."""
        return Message(t"{self.location}: {self.problem}") if self.location else self.problem

    def __str__(self) -> str:
        return str(self.message)


class RowError(InputError):
    """Invalid input in one row of the observations.

    `source_location` defaults to "x, row <row>". A caller that knows the file and line raises it again with those.
    """

    def __init__(
        self, row: int, problem: str | Template, source_location: str | None = None, column: int | str | None = None
    ) -> None:
        location = source_location or f"x, row {row}"
        if column is not None:
            location += f", column {column!r}"
        super().__init__(problem, location)
        self.args = row, self.problem, source_location, column
        self.row = row
        self.column = column


class ImpossibleSequenceError(RowError):
    """The observations up to this row have probability zero under the model."""

    def __init__(
        self,
        row: int,
        problem: str | Template = "",
        source_location: str | None = None,
        column: int | str | None = None,
    ) -> None:
        problem = problem or "no path through the model explains the sequence up to here, so its probability is zero"
        super().__init__(row, problem, source_location, column)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a fit. `fit` is the best result so far."""

    def __init__(self, fit: Any) -> None:
        super().__init__("the best fit so far is this exception's `fit`")
        self.fit = fit
