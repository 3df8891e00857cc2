"""The tables that `markova classify` reads: which column holds the classes, and which are features."""

import re
from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from markova.cli.options import NAMES, DecimalMark, Encoding, listed
from markova.cli.terminal import note
from markova.errors import InputError

if TYPE_CHECKING:
    from markova.classify.classifier import Classifier
    from markova.data.columns import Symbols
    from markova.data.table import Field, Table

TableFile = Annotated[str, Parameter(help="CSV, TSV or Parquet; - is standard input.")]
Labels = Annotated[
    str | None,
    Parameter(alias="--label", help="The column of classes. By default the model's, label, class, target or the last."),
]
USUAL_LABELS = "label", "class", "target"
FEW_ROWS = 20  # in fewer, a column may differ in every row by chance
INDEX_NAME = re.compile(r"(?i:(.*[ _.-])?(id|index)|row(_?number)?|no\.?|#|column1|unnamed: 0)|.*[a-z](Id|ID)")


@Parameter(name="*", group="Reading the data")
@dataclass(frozen=True, kw_only=True)
class Reading:
    columns: Annotated[str | None, NAMES] = None
    """The columns to use. By default the model's own, or all but names, dates and running indices."""
    exclude: Annotated[str | None, NAMES] = None
    """Columns not to use."""
    decimal: DecimalMark = None
    encoding: Encoding = None

    def table(self, path: str, symbols: Collection[Hashable] = ()) -> Table:
        from markova.data.reading import read_table

        table = read_table(path, self.encoding, symbols=symbols or None, decimal=self.decimal)
        note(*(text.replace("; write NA where a step is missing", "") for text in table.notes))
        return table

    def chosen(self, table: Table, label: str | None = None) -> Table:
        set_aside = {label, *map(table.find, listed(self.exclude))}
        names = map(table.find, listed(self.columns)) if self.columns else table.fields
        return with_columns(table, [name for name in names if name not in set_aside])


DEFAULTS = Reading()


def with_columns(table: Table, names: list[str]) -> Table:
    if not names:
        raise InputError(f"{table.source}: no column is left to use; check its separator, --columns and --exclude")
    return replace(table, fields={name: table.fields[name] for name in names})


def open_both(model: str, data: str, reading: Reading) -> tuple[Classifier, Table]:
    from markova.data.spelling import NO_SYMBOL
    from markova.loading import load

    loaded = load(model, kind="classifier")
    groups = [loaded.classes, *filter(None, loaded.encoder.categories)]
    return loaded, reading.table(data, {name for names in groups for name in names if name in NO_SYMBOL})


def label_column(table: Table, given: str | None) -> str:
    if given:
        return table.find(given)
    label = next(filter(None, map(table.match, USUAL_LABELS)), None)
    if label is None:
        label = list(table.fields)[-1]
        note(f"The classes are the last column, {label}; --labels names another.")
    return label


def classes_in(table: Table, label: str) -> Symbols:
    """Whole numbers become numbers, as they would be in a data frame."""
    from markova.classify.inputs import folded
    from markova.data.columns import Symbols

    found = table.fields[label].labels
    has_fractions = any(isinstance(value := folded(name), float) and value % 1 for name in found.names)
    if len(found.names) > max(FEW_ROWS, 0 if has_fractions else table.row_count / 2):
        problem = f"has {len(found.names):,} different values in {table.row_count:,} rows, so they are no classes"
        raise InputError(f"{table.source}: column {label!r} {problem}; name the right one with --labels")
    note_look_alikes(label, found.names)
    if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", str(name)) for name in found.names):
        return Symbols(found.codes, tuple(int(str(name)) for name in found.names))
    return found


def note_look_alikes(column: str, names: Collection[Hashable]) -> None:
    from markova.classify.inputs import folded, normalize_name

    spellings: dict[Hashable, Hashable] = {}
    for name in map(normalize_name, names):  # training merges canonically equivalent names
        if (first := spellings.setdefault(folded(name), name)) != name:
            note(f"In {column}, {first!r} and {name!r} look alike, and are kept apart.")
            return


def reason_to_leave_out(name: str, field: Field, n_rows: int) -> str | None:
    """Columns that tell rows apart teach nothing, or give away the classes of a file that is sorted by them."""
    import numpy as np

    try:
        if field.dates:
            return "dates"
    except InputError:  # a fault in a column that is not used stops nothing
        return "dates"
    if field.numbers is None:
        n_names, n_present = len(field.labels.names), np.count_nonzero(field.labels.codes >= 0)
        if n_names < max(FEW_ROWS, 0.95 * n_present):
            return None
        return "different in every row" if n_names == n_rows else "different in nearly every row"
    if np.isnan(field.numbers).all():
        return "empty"
    is_named_so = INDEX_NAME.fullmatch(name)
    if is_named_so and (np.diff(field.numbers) == 1).all() and n_rows > 2:
        return "a running index"
    if n_rows >= FEW_ROWS and (
        (np.diff(field.numbers) == 1).all() or (is_named_so and len(field.labels.names) == n_rows)
    ):
        return "numbers the rows"
    return None
