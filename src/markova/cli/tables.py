"""A result's columns, as a table or as JSON."""

from collections.abc import Mapping

import numpy as np

from markova.cli.terminal import print_json
from markova.data.columns import Column, Symbols
from markova.data.observations import as_data, columns_of
from markova.data.symbols import names_array
from markova.data.writing import write_table
from markova.errors import InputError

MOST_VALUES = 10**8  # drawn or listed by one command, all of which are held at once: about 3 GB
MOST_PATHS = 10_000  # a column each


def check_count(option: str, count: int, values_each: int, most: int = MOST_VALUES) -> None:
    """Refuse at once a count whose answer would fill the memory."""
    if count > (most := max(min(most, MOST_VALUES // values_each), 1)):
        raise InputError(f"{option}: got {count:,}; give at most {most:,}")


def as_column(values: np.ndarray) -> Column:
    return columns_of(as_data("values", values))[0]


def write_columns(columns: Mapping[str, Column], output: str | None, json: bool = False) -> None:
    if json:
        print_json(
            {name: names_array(c.names)[c.codes] if isinstance(c, Symbols) else c for name, c in columns.items()}
        )
    else:
        write_table(columns, output)
