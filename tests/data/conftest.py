import pytest

from markova.data.columns import Symbols
from markova.data.reading import read_table


@pytest.fixture
def read(tmp_path):
    """Save text or bytes under a name, and read them as a table."""

    def save_and_read(content, name="a.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return save_and_read


@pytest.fixture
def lists():
    """A series' columns as lists, with None for what is missing."""

    def as_list(column):
        if isinstance(column, Symbols):
            return [column.names[code] if code >= 0 else None for code in column.codes]
        return [value if value == value else None for value in column.tolist()]

    return lambda series: {name: as_list(column) for name, column in series.columns.items()}
