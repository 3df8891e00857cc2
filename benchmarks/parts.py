"""Data larger than memory, and a local Dask cluster. It writes some gigabytes to the temporary folder."""

import pickle
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import numpy as np
from distributed import Client, LocalCluster

import markova
from benchmarks.measure import heading, process, ratio, row
from markova.engine import inference
from markova.engine.trellis import Rows

FILE_ROWS = 10_000_000


def model_of(n_states):
    moves = 0.95 * np.eye(n_states) + 0.05 / n_states
    return markova.HMM(np.full(n_states, 1 / n_states), moves, markova.Gaussian(2.0 * np.arange(n_states), 1))


def write(folder, n_rows):
    folder.mkdir()
    for number in range(n_rows // FILE_ROWS):
        database = duckdb.connect()
        database.register("rows", {"x": model_of(4).sample(FILE_ROWS, number).observations.ravel()})
        database.execute(f"COPY rows TO '{folder}/part-{number}.parquet'")


def streaming(folder):
    heading(
        "One sequence in Parquet files, 4 states: whole commands",
        "Rows",
        "`fit`",
        "`decode -o out.parquet`",
        "Largest error in a mean",
    )
    for n_rows in 20_000_000, 200_000_000:
        write(data := folder / str(n_rows), n_rows)
        hmm, model, out = [sys.executable, "-m", "markova", "hmm"], folder / "model.json", folder / "out.parquet"
        commands = [*hmm, "fit", data, "--states", "4", "-o", model], [*hmm, "decode", model, data, "-o", out]
        cells = ["{:.1f} s, {:.0f} MB".format(*process(command, folder)) for command in commands]
        assert duckdb.sql(f"SELECT count(state) FROM '{out}'").fetchall() == [(n_rows,)]
        row(f"{n_rows:,}", *cells, f"{abs(markova.load(model).emissions.means.ravel() - 2 * np.arange(4)).max():.4f}")


def step_seconds(data, model, executor):
    """The median EM step, once the data is in place."""
    times = []
    markova.fit(
        data, init=model, max_iter=7, tol=0, executor=executor, progress=lambda *_: times.append(time.perf_counter())
    )
    return np.median(np.diff(times[:-1]))


def cluster(folder):
    heading(
        "An EM step on 20 million rows in 20 parts, on Dask workers of one thread",
        "States",
        "One worker, s",
        "Two, s",
        "Ratio",
        "Threads, s",
        "Bytes a part, out and back",
    )
    data, tiny = markova.Dataset(folder / "20000000"), model_of(4).sample(16 * 4096, 0).observations
    with (
        LocalCluster(
            n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50
        ) as workers,
        Client(workers) as client,
    ):
        one = {n: step_seconds(data, model_of(n), client) for n in (4, 16)}
        workers.scale(2)
        client.wait_for_workers(2)
        for n, alone in one.items():
            model = model_of(n)
            sent = len(pickle.dumps((model.chain, model.emissions)))
            back = len(pickle.dumps(inference.expect(model.chain, model.emissions, Rows(tiny, np.array([0, 99])))))
            two, threads = (step_seconds(data, model_of(n), executor) for executor in (client, None))
            row(n, f"{alone:.3f}", f"{two:.3f}", ratio(alone / two), f"{threads:.3f}", f"{sent:,} and {back:,}")
        print(
            f"\nA step on 16 parts with next to no rows takes {1000 * step_seconds(tiny, model_of(4), client):.0f} ms."
        )


def main():
    with tempfile.TemporaryDirectory() as folder:
        streaming(Path(folder))
        cluster(Path(folder))
