"""Row order does not depend on DuckDB's scheduling."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from markova.data import delimited, reading, sql, writing
from markova.data.reading import read_table
from markova.errors import InputError

UNORDERED = "SET threads = 8; SET preserve_insertion_order = false"
INDICES = np.arange(400_000)  # several of DuckDB's row groups and CSV buffers


@pytest.fixture(autouse=True)
def disable_insertion_order(monkeypatch):
    for module in delimited, reading, writing:
        monkeypatch.setattr(module, "connect", lambda: sql.connect().execute(UNORDERED))


@pytest.fixture(scope="module", params=["csv", "parquet"])
def path(request, tmp_path_factory):
    path, index = tmp_path_factory.mktemp("order") / f"input.{request.param}", pl.col("index")
    frame = pl.DataFrame({"index": INDICES}).with_columns(
        symbol=pl.format("s{}", index % 7),
        sparse=pl.when(index % 200 == 0).then(index.cast(str)),
        faulty=pl.when(index > 120_000).then(pl.lit("word")).otherwise(index.cast(str)),
        padding=pl.lit("p" * 50),
    )
    frame.write_csv(path) if request.param == "csv" else frame.write_parquet(path, row_group_size=20_000)
    return path


def read_unordered(path):
    table = read_table(path)
    table.database.execute(UNORDERED)
    return table


def test_columns_samples_and_first_fault_follow_the_file(path):
    fields = read_unordered(path).fields
    assert_array_equal(fields["index"].values, INDICES)
    assert_array_equal(fields["symbol"].values.codes, INDICES % 7)
    assert fields["sparse"].batch.samples["c2"] == [str(index) for index in range(0, 100_000, 200)]
    with pytest.raises(InputError, match=r"(line 120003|row 120002): 'word'"):
        _ = fields["faulty"].values


@pytest.mark.parametrize("name", ["output.csv", "output.parquet"])
def test_written_rows_follow_the_input(path, name, tmp_path):
    output, table, extra = tmp_path / name, read_unordered(path), {"extra": INDICES}
    for write, repeat_count in [
        (lambda: writing.write_appended(table, extra, output), 1),
        (lambda: writing.write_in_turn([(table, extra)] * 2, output), 2),
        (lambda: writing.write_table({"index": INDICES, **extra}, output), 1),
    ]:
        write()
        frame = (pl.read_csv if name.endswith("csv") else pl.read_parquet)(output, columns=["index", "extra"])
        assert_array_equal(frame.to_numpy().T, [np.tile(INDICES, repeat_count)] * 2)
