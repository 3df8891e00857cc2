"""Options that several commands take, and the reading of a data file by them."""

import re
from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from markova.errors import InputError

if TYPE_CHECKING:
    from markova.data.columns import Column
    from markova.data.series import Series
    from markova.data.table import Table
    from markova.hmm.model import HMM

DataFile = Annotated[str, Parameter(help="CSV, TSV, Parquet, FASTA or plain text; - is standard input.")]
DataFiles = Annotated[
    list[str],
    Parameter(help="CSV, TSV, Parquet, FASTA or plain text; several files or a folder; or - for standard input."),
]
ModelFile = Annotated[str, Parameter(help="A saved model, or one typed in TOML.")]
Encoding = Annotated[str | None, Parameter(help="The input's encoding, if it is not UTF-8.")]
DecimalMark = Annotated[
    Literal[".", ","] | None, Parameter(help="The decimal mark, where numbers such as 1,234 leave it open.")
]

FILE, NAMES = Parameter(metavar="FILE"), Parameter(metavar="A,B")
OUTPUT = Parameter(alias="-o", metavar="FILE")
OR_STDOUT = Parameter(converter=lambda _, tokens: None if tokens[0].value == "-" else tokens[0].value)
SAVED = Parameter(alias="-o", metavar="FILE", help="Save the model in this JSON file.")
ModelOutput = Annotated[str | None, SAVED]
TextOutput = Annotated[str | None, OUTPUT, OR_STDOUT, Parameter(help="Write to this file instead of standard output.")]
TableOutput = Annotated[
    TextOutput, Parameter(help="Write to this file instead of standard output: CSV, TSV or Parquet.")
]
Plot = Annotated[str | None, FILE, Parameter(help="Draw the series coloured by state in this PNG, SVG or PDF file.")]
DiagramFile = Annotated[str | None, FILE, Parameter(help="Draw a diagram in this DOT, SVG, PNG or PDF file.")]
Json = Annotated[bool, Parameter(help="Print JSON, under the names of the Python attributes.")]

K, N = Parameter(name=["-k", "--k"]), Parameter(name=["-n", "--n"])
SEED = Parameter(help="The same seed gives the same result.")
FreshSeed = Annotated[int | None, Parameter(help="The same seed gives the same result. Without one, each run differs.")]
Level = Annotated[float, Parameter(help="The chance that an interval holds the truth.")]
Bootstrap = Annotated[
    int, Parameter(help="Take the errors from fits to so many simulated data sets, not from the observed information.")
]


def listed(text: str | None) -> list[str]:
    return [part.strip() for part in (text or "").split(",") if part.strip()]


def families_by_column(text: str) -> dict[str, str]:
    """--family as A=gaussian,B=poisson."""
    choices = [choice.rpartition("=") for choice in listed(text)]
    if not all(sign for _, sign, _ in choices):
        raise InputError(f"--family: got {text!r}; name a column for each family, as A=gaussian,B=bernoulli")
    return {name.strip(): family.strip() for name, _, family in choices}


@Parameter(name="*", group="Reading the data")
@dataclass(frozen=True, kw_only=True)
class Reading:
    columns: Annotated[str | None, NAMES] = None
    """The columns to use. By default the model's own, or all but dates and running indices."""
    by: str | None = None
    """The column that names each row's sequence."""
    exclude: Annotated[str | None, NAMES] = None
    """Columns not to use, not even to order the rows."""
    tokens: Literal["letters", "words"] | None = None
    """Whether the symbols of plain text are letters or words."""
    decimal: DecimalMark = None
    encoding: Encoding = None

    def table(self, path: str, symbols: Collection[Hashable] | None = None) -> Table:
        from markova.data.reading import read_table

        return read_table(path, self.encoding, tokens=self.tokens, symbols=symbols, decimal=self.decimal)

    def series_for(self, model: HMM, path: str, exclude: Collection[str] = ()) -> Series:
        """The model's columns of a file."""
        return self.series_in(self.table(path, symbols_of(model)), model, exclude)

    def series_in(self, table: Table, model: HMM, exclude: Collection[str] = ()) -> Series:
        from markova.data.series import select
        from markova.data.symbols import find_text_columns

        alphabets, width = model.emissions.alphabets, model.emissions.n_columns
        columns, exclude = self.columns_for(model, list(table.fields), table.source), [*listed(self.exclude), *exclude]
        exclude += [name for name in model.covariates if columns is None and table.match(name)]
        if columns is None and len(table.fields) > 1 and "state" in table.fields:  # as `sample` and `decode` write
            exclude.append("state")
        by, text_columns = self.by or table.match(model.by), find_text_columns(alphabets)
        is_all_text = not columns and len(text_columns) == width
        series = select(table, columns, by, exclude, as_symbols=is_all_text, text_columns=text_columns)
        if width not in (None, len(series.columns)):
            raise InputError(f"{table.source}: the model reads {width} of {', '.join(series.columns)}; give --columns")
        if model.by and series.lengths is None:
            absent = f"There is no column {model.by}, so the rows are one sequence; --by names another."
            return replace(series, notes=(*series.notes, absent))
        return series

    def covariates_for(self, model: HMM, path: str | None, option: str) -> tuple[dict[str, Column] | None, int]:
        """The model's covariates in a table of their own, in its order, and how many rows it has."""
        if bool(path) != bool(model.covariates):
            wanted = f"give a table of {', '.join(model.covariates)}" if model.covariates else "leave it out"
            raise InputError(f"{option}: the model has {'no ' * bool(path)}covariates; {wanted}")
        if not path:
            return None, 0
        table = self.table(path)
        return {name: table.fields[table.find(name)].values for name in model.covariates}, table.row_count

    def columns_for(self, model: HMM, header: list[str], source: str) -> list[str] | None:
        """Names match in any order and case. None means by position: the file or the model has no real names."""
        own, asked = list(model.columns_among(header) or ()), listed(self.columns)
        if asked:
            return own if _folded(asked) == _folded(own) else asked
        if own and _folded(own) <= _folded(header):
            return own
        if _are_placeholders(own) or _are_placeholders(header):
            return None
        found = ", ".join(header)
        raise InputError(f"{source}: the model reads {', '.join(own)}, but the columns are {found}; give --columns")


DEFAULTS = Reading()


def symbols_of(model: HMM | None) -> Collection[Hashable] | None:
    from markova.data.symbols import collect_symbols

    return collect_symbols(model.emissions.alphabets, model.columns) if model else None


def _folded(names: Collection[str]) -> set[str]:
    return {name.strip().casefold() for name in names}


def _are_placeholders(names: Collection[str]) -> bool:
    return all(re.fullmatch(r"column\d+|value|symbol", name) for name in names)
