"""The few things asked of DuckDB everywhere. Values go in as quoted text, since binding one imports pandas."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

type Database = DuckDBPyConnection


def connect() -> Database:
    """A database in memory that fetches no extension, spills no file and draws no progress bar."""
    import duckdb

    database = duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False, "temp_directory": ""}
    )
    return database.execute("SET enable_progress_bar = false")


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def text_list(texts: Iterable[object]) -> str:
    """A list of strings as one literal, which parses at once however long it is."""
    return f"""from_json({literal(json.dumps([str(text) for text in texts]))}, '["VARCHAR"]')"""


def create_cells(database: Database, query: str) -> Database:
    """Create the table `cells` from a plain scan, so that `rowid` is each row's index in the source."""
    return database.execute(f"SET preserve_insertion_order = true; CREATE TABLE cells AS {query}")


def fetch_columns(database: Database, expressions: Sequence[str]) -> list[np.ndarray]:
    """Return the value of each expression, which is never NULL, in each row of `cells`, in `rowid` order.

    DuckDB 2.0.0 returns blocks of rows out of order. Checking `rowid` here costs less than ORDER BY.
    """
    select_list = ", ".join(["rowid", *(f"{expression} AS v{n}" for n, expression in enumerate(expressions))])
    row_ids, *columns = map(np.asarray, database.execute(f"SELECT {select_list} FROM cells").fetchnumpy().values())
    if (row_ids[1:] > row_ids[:-1]).all():
        return columns
    order = row_ids.argsort(kind="stable")  # which merges the sorted blocks
    return [column[order] for column in columns]


def floats(database: Database, expressions: Sequence[str]) -> list[np.ndarray]:
    """The value of each expression in each row of `cells`, with NaN for NULL."""
    numbers = [f"coalesce(({expression})::DOUBLE, 'nan'::DOUBLE)" for expression in expressions]
    return fetch_columns(database, numbers) if numbers else []


@contextmanager
def scratch_path() -> Iterator[Path]:
    """A name that DuckDB cannot take for a pattern, a URL or a compression."""
    with TemporaryDirectory(prefix="markova-") as folder:
        yield Path(folder, "table")
