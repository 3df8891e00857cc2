import pickle

import pytest

from markova.errors import ImpossibleSequenceError, InputError, RowError
from markova.messages import Argument, Hint, Interface, Message, Topic, remove_notes


def format_flag(argument):
    return f"--{argument.name}" if argument.value is None else f"--{argument.name} {argument.value}"


def test_message_spells_arguments_for_each_interface():
    message = Message(t"got {0.12345:.2f}; set {Argument('by')} or {Argument('decimal', ',')}")
    assert message == "got 0.12; set `by` or decimal=','"
    assert message.render(Interface.COMMAND_LINE, format_flag) == "got 0.12; set --by or --decimal ,"


def test_hint_is_omitted_from_other_interfaces():
    hint = Hint(t", or set {Argument('lags')}", (Interface.COMMAND_LINE,))
    message = Message(t"fit the differences{hint}")
    assert message == "fit the differences"
    assert message.render(Interface.COMMAND_LINE, format_flag) == "fit the differences, or set --lags"


def test_user_text_that_resembles_a_parameter_is_not_rewritten():
    cell = "`by` max_iter='3' {by}"
    assert Message(t"got {cell}").render(Interface.COMMAND_LINE, format_flag) == f"got {cell}"


def test_nested_error_keeps_its_arguments():
    inner = InputError(t"set {Argument('by')}", parameter="x")
    outer = InputError(t"{inner.message}", parameter="a.csv")
    assert outer.message.render(Interface.COMMAND_LINE, format_flag) == "a.csv: x: set --by"


@pytest.mark.parametrize(
    ("error", "parameter", "detail"),
    [
        (InputError(t"set {Argument('by')}"), None, ""),
        (InputError("expected a sum of 1, got 2", parameter="transitions, row 3"), "transitions", "row 3"),
        (RowError(4, "expected a number, got 'a'", column="height"), "x", "row 4, column 'height'"),
        (ImpossibleSequenceError(4, source_location="a.csv, line 6"), "a.csv", "line 6"),
    ],
)
def test_error_fields_survive_pickling(error, parameter, detail):
    restored = pickle.loads(pickle.dumps(error))
    assert (restored.parameter, restored.detail) == (parameter, detail)
    assert restored.message.parts == error.message.parts
    assert str(restored) == str(error)


def test_remove_notes_selects_by_topic_not_by_text():
    notes = ["Modelling a.", Message("Modelling b.", Topic.MODELED_COLUMNS), Message("Split.", Topic.SEQUENCES)]
    assert remove_notes(notes, Topic.MODELED_COLUMNS) == ("Modelling a.", "Split.")
