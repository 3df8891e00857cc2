"""Data in parts gives the answers of data in memory, wherever the work runs."""

import errno
import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pytest import approx

import markova
from markova import Dataset, InputError
from markova.data import chunks, joining
from markova.engine import blocks, pools

STICKY = markova.HMM([0.5, 0.5], [[0.999, 0.001], [0.002, 0.998]], markova.Gaussian([0, 0.3], [1, 1.2]))
ONE_WAY = markova.HMM([1, 0], [[0.9995, 0.0005], [0, 1]], markova.Gaussian([0, 0.1], [1, 1]))  # which never forgets
ENDING = markova.HMM([0.5, 0.5], [[0.9, 0.099], [0.1, 0.898]], markova.Gaussian([0, 2], [1, 1]), end=[0.001, 0.002])


def frame_of(n, n_sequences=1, seed=0, model=ENDING):
    random = np.random.default_rng(seed)
    x = np.where(random.random(n) < 0.02, np.nan, model.sample(n, seed).observations.ravel()[:n])
    return pd.DataFrame({"id": np.sort(random.integers(n_sequences, size=n)), "x": x})


def saved(frame, folder, cuts, suffix=".parquet"):
    folder.mkdir(exist_ok=True)
    for old in folder.iterdir():
        old.unlink()
    for number, rows in enumerate(map(slice, [0, *cuts], [*cuts, None])):
        write = frame[rows].to_parquet if suffix == ".parquet" else frame[rows].to_csv
        write(folder / f"part-{number}{suffix}", index=False)
    return Dataset(folder)


def assert_alike(found, expected):
    assert found.history == approx(expected.history, rel=1e-10)
    assert found.model.transitions == approx(expected.model.transitions, rel=1e-10, abs=1e-12)
    assert found.model.emissions.parameters.keys() == expected.model.emissions.parameters.keys()
    for name, values in expected.model.emissions.parameters.items():
        assert found.model.emissions.parameters[name] == approx(values, rel=1e-10, abs=1e-12)
    assert (found.n_observations, found.bic) == (expected.n_observations, approx(expected.bic, rel=1e-10))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=8)
@given(
    st.sampled_from([STICKY, ONE_WAY, ENDING]),
    st.sampled_from([1, 3, 400]),
    st.lists(st.integers(0, 6000) | st.integers(2990, 3010), max_size=4),
    st.booleans(),
)
def test_any_cuts_give_the_same_answers(tmp_path, monkeypatch, model, n_sequences, cuts, has_small_blocks):
    frame = frame_of(6000, n_sequences, len(cuts), model)
    data, options = saved(frame, tmp_path / "data", sorted(cuts)), {"by": "id"}
    with monkeypatch.context() as patch:
        if has_small_blocks:
            patch.setattr(blocks, "count_blocks", lambda n_rows, width: n_rows // 500)
        for method in model.log_likelihood, model.sequence_log_likelihoods, model.filter, model.smooth:
            assert np.allclose(method(data, **options), method(frame, **options), rtol=1e-10, atol=1e-11)
        path, expected = model.decode(data, **options), model.decode(frame, **options)
        assert (path.states.tolist(), path.log_prob) == (expected.states.tolist(), approx(expected.log_prob, rel=1e-12))
        assert_alike(*(markova.fit(x, init=model, max_iter=2, tol=0, **options) for x in (data, frame)))


@pytest.mark.parametrize("n", [3000, 90_000])
def test_a_default_fit_is_the_same(tmp_path, monkeypatch, n):
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 20_011)
    frame = frame_of(n, 5)
    assert_alike(*(markova.fit(x, range(1, 3), by="id") for x in (saved(frame, tmp_path, [n // 3]), frame)))


def test_symbols_that_come_late_are_known(tmp_path):
    frame = pd.DataFrame({"s": [*"ab" * 40_000, "z", *"ba" * 9], "n": [*[0, 1] * 40_009, 7]})
    data = saved(frame, tmp_path, [500, 70_000])
    found, expected = (markova.fit(x, 2, family="categorical", columns=["s", "n"], starts=2) for x in (data, frame))
    assert found.model.emissions.alphabets == {0: ("a", "b", "z"), 1: (0, 1, 7)}
    assert found.log_likelihood == approx(expected.log_likelihood)


def test_files_and_folders_as_sequences(tmp_path):
    frame = frame_of(300, 12)
    for name, rows in frame.groupby("id"):
        (tmp_path / f"id={name}").mkdir()
        rows[["x"]].to_parquet(tmp_path / f"id={name}" / "a[1].parquet", index=False)
    (tmp_path / "_SUCCESS").touch()
    expected = ENDING.sequence_log_likelihoods(frame, by="id")
    assert ENDING.sequence_log_likelihoods(Dataset(tmp_path), by="id") == approx(expected)
    assert ENDING.sequence_log_likelihoods(Dataset(f"{tmp_path}/*/*.parquet", by_file=True, exclude=["id"])) == approx(
        expected
    )


@pytest.mark.parametrize("source", ["", "*/*.parquet", ["id=0/a.parquet", "id=1/a.parquet"], ["id=0", "id=1"]])
def test_folders_above_the_data_are_not_columns(tmp_path, source):
    root = tmp_path / "run=3" / "seed=1"
    for name, rows in frame_of(30, 2).groupby("id"):
        (root / f"id={name}").mkdir(parents=True)
        rows[["x"]].to_parquet(root / f"id={name}" / "a.parquet", index=False)
    data = Dataset(root / source if isinstance(source, str) else [root / name for name in source])
    STICKY.write(data, tmp_path / "out.csv", by="id")
    assert list(pd.read_csv(tmp_path / "out.csv")) == ["x", "id", "state"]


def test_a_dask_frame_keeps_its_input(tmp_path):
    import dask.dataframe

    frame_of(30).to_csv(path := tmp_path / "in.csv", index=False)
    before, frame = path.read_bytes(), dask.dataframe.read_csv(path)[["x"]]
    with pytest.raises(InputError, match="may be what the Dask frame reads"):
        STICKY.write(frame, path)
    STICKY.write(frame, tmp_path / "out.csv")
    assert (path.read_bytes(), pd.read_csv(tmp_path / "out.csv").shape) == (before, (30, 2))


@pytest.mark.parametrize("name", ["out.csv", "out.tsv.gz", "out.parquet"])
def test_results_are_written_beside_their_rows(tmp_path, name):
    frame = frame_of(5000, 3)
    data = saved(frame, tmp_path / "data", [7, 2500], ".csv")
    for answer, column, expected in (
        ("decode", "state", ENDING.decode(frame, by="id").states),
        ("smooth", "p_1", ENDING.smooth(frame, by="id")[:, 1]),
    ):
        ENDING.write(data, tmp_path / name, answer, by="id")
        found = (
            pd.read_parquet(tmp_path / name)
            if "parquet" in name
            else pd.read_csv(tmp_path / name, sep=None, engine="python")
        )
        assert np.allclose(found[["id", "x", column]], frame.assign(answer=expected), equal_nan=True)
    with pytest.raises(InputError, match="is an input"):
        ENDING.write(data, tmp_path / "data" / "part-0.csv")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda frame: frame.assign(id=[1] * 10 + [2] * 10 + [1] * 10),
            r"part-2\.parquet: goes on with a sequence that broke off",
        ),
        (lambda frame: frame.assign(year=list(range(10)) * 3), r"part-1\.parquet, row 1: column 'year' is out of"),
        (lambda frame: frame.assign(x=[*range(24), np.inf, *range(5)]), r"part-2\.parquet, row 5"),
    ],
)
def test_faults_name_their_file(tmp_path, change, message):
    data = saved(change(frame_of(30)), tmp_path, [10, 20])
    with pytest.raises(InputError, match=message):
        markova.fit(data, 2, by="id", columns=["x"])


def test_an_impossible_row_is_named(tmp_path):
    model = markova.HMM([1, 0], [[0.5, 0.5], [0, 1]], markova.Categorical(np.eye(2), "ab"))
    data = saved(pd.DataFrame({"s": [*"a" * 3000, *"b" * 3000, "a", "b"]}), tmp_path, [2000, 5000])
    assert model.log_likelihood(data) == -np.inf
    with pytest.raises(markova.ImpossibleSequenceError, match=r"part-2\.parquet, row 1001"):
        model.decode(data)


def test_a_damaged_partition_or_a_full_disk_leaves_the_output_whole(tmp_path, monkeypatch):
    data, out = saved(frame_of(3000), tmp_path / "data", [1000, 2000]), tmp_path / "out.csv"
    out.write_text("earlier")

    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    for where, name in (
        ("markova.data.writing.shutil.copyfileobj", r"out\.csv"),
        ("markova.engine.pools.pickle.dump", "markova-"),
    ):
        with monkeypatch.context() as patch:
            patch.setattr(where, no_room)
            with pytest.raises(InputError, match=f"{name}.*cannot be written .No space left"):
                ENDING.write(data, out, by="id")
    damaged = tmp_path / "data" / "part-1.parquet"
    whole = damaged.read_bytes()
    for content in whole[:-99], whole[:4] + bytes(3000) + whole[3004:]:
        damaged.write_bytes(content)
        with pytest.raises(InputError, match=r"part-1\.parquet: not a complete Parquet file"):
            ENDING.write(data, out, by="id")
    assert (out.read_text(), sorted(path.name for path in tmp_path.iterdir())) == ("earlier", ["data", "out.csv"])


def test_any_executor_takes_data_in_memory():
    sample = ENDING.sample(20_000, 0)
    x, lengths = sample.observations, sample.lengths
    with ThreadPoolExecutor(3) as executor:
        assert_alike(
            *(markova.fit(x, lengths=lengths, init=ENDING, max_iter=3, executor=own) for own in (executor, None))
        )
        assert np.allclose(ENDING.smooth(x, lengths, executor=executor), ENDING.smooth(x, lengths))
        with pytest.raises(InputError, match="labels: need the data in"):
            markova.fit(x, labels=sample.states, executor=executor)


def test_a_dask_cluster_that_loses_a_worker(tmp_path):
    import dask.dataframe
    from distributed import Client, LocalCluster

    frame, killed = frame_of(40_000, 3), []
    options = {"init": STICKY, "by": "id", "max_iter": 6, "tol": 0}
    expected, data = markova.fit(frame, **options), saved(frame, tmp_path, range(5000, 40_000, 5000))
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50)
    with cluster, Client(cluster, set_as_default=False) as client:
        assert pools.is_dask_client(client)

        def kill_one(task, done, total):
            if done == 3:
                holders = {worker for workers in client.who_has().values() for worker in workers}
                killed.append(client.run(os.getpid)[min(holders)])
                os.kill(killed[0], signal.SIGKILL)

        parts = dask.dataframe.from_pandas(frame, npartitions=5)
        assert_alike(markova.fit(parts, executor=client, **options), expected)
        assert_alike(markova.fit(parts, **options), expected)
        assert_alike(markova.fit(data, executor=client, progress=kill_one, **options), expected)
        assert len(killed) == 1
        STICKY.save(tmp_path / "m.json")
        command = [sys.executable, "-m", "markova", "hmm", "score", tmp_path / "m.json", tmp_path, "--by", "id"]
        found = subprocess.run([*command, "--scheduler", cluster.scheduler_address], capture_output=True, check=True)
        assert float(found.stdout) == approx(expected.history[0], rel=1e-12)


@pytest.mark.parametrize(
    "options", [{"init": STICKY, "max_iter": 12, "tol": 0}, {"states": [1, 2], "start": "stationary", "tol": 1e-9}]
)
def test_an_interrupted_fit_keeps_its_best_and_goes_on(tmp_path, options):
    x, path, steps = STICKY.sample(70_000, 0).observations, tmp_path / "progress.json", []

    def watch(task, done, total):
        if task == "2 states: EM steps":
            steps.append(done)
            if len(steps) == 2:
                raise KeyboardInterrupt

    unbroken = markova.fit(x, **options)
    with pytest.raises(markova.Interrupted) as stop:
        markova.fit(x, checkpoint=path, progress=watch, **options)
    assert stop.value.fit.model.log_likelihood(x) == approx(unbroken.history[steps[1]], rel=1e-12)
    for other, more in (x[1:], {}), (x, {"smoothing": 1}):
        with pytest.raises(InputError, match="other data or settings"):
            markova.fit(other, checkpoint=path, **options, **more)
    assert markova.fit(x, checkpoint=path, progress=watch, **options).history == unbroken.history
    assert steps[2] > steps[1]
    assert not path.exists()
    STICKY.save(path)
    with pytest.raises(InputError, match="would be lost"):
        markova.fit(x, checkpoint=path, **options)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_a_killed_command_ends_where_an_unbroken_one_does(tmp_path, monkeypatch, how):
    frame = frame_of(60_000, model=STICKY)[["x"]]
    saved(frame, tmp_path / "data", [20_000])
    monkeypatch.chdir(tmp_path)
    STICKY.save("start.json")
    command = [sys.executable, "-m", "markova", "hmm", "fit", "data", "--init", "start.json", "--tol", "0"]
    command += ["--checkpoint", "progress.json", "-o", "m.json", "--max-iter"]
    running = subprocess.Popen(
        [*command, "1000000"], stdout=subprocess.DEVNULL, env=os.environ | {"TMPDIR": str(tmp_path)}
    )
    while not (Path("progress.json").exists() and "history" in Path("progress.json").read_text()):
        assert running.poll() is None
        time.sleep(0.005)
    running.send_signal(how)
    assert running.wait(60) == (-how if how == signal.SIGKILL else 128 + how)
    assert Path("m.json").exists() == (how == signal.SIGINT)
    assert any(tmp_path.glob("markova-*")) == (how == signal.SIGKILL)
    subprocess.run([*command, "200"], check=True, capture_output=True)
    unbroken = markova.fit(frame, init=STICKY, max_iter=200, tol=0).model
    assert markova.load("m.json").transitions == approx(unbroken.transitions, rel=1e-10)


def columns_fitted(x):
    return list(markova.fit(x, 1).model.columns)


@pytest.mark.parametrize("cuts", [[1], [2], [1, 2, 3, 4], [30]])
def test_short_first_files_do_not_change_the_columns(tmp_path, cuts):
    random, is_late = np.random.default_rng(0), np.arange(200) >= 30
    frame = pd.DataFrame({"i": np.arange(200), "x": random.normal(size=200), "z": random.poisson(3, 200) * is_late})
    frame = frame.assign(y=np.where(is_late, frame.x, np.nan), s=np.where(is_late, random.choice([*"ab"], 200), None))
    assert columns_fitted(saved(frame, tmp_path / "p", cuts, ".csv")) == columns_fitted(frame) == [*"xzys"]


def test_a_column_that_wakes_late_is_named_or_read_whole(tmp_path, monkeypatch):
    frame = frame_of(12_000).assign(id=np.r_[np.zeros(11_000), np.random.default_rng(0).poisson(3, 1000)])
    with pytest.raises(InputError, match=r"part-1\.parquet: column 'id' varies here"):
        markova.fit(saved(frame, tmp_path / "p", [11_000]), 1)
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 11_000)
    assert columns_fitted(saved(frame, tmp_path / "p", [])) == ["id", "x"]


@pytest.mark.parametrize("cuts", [[10, 20], [1], [29], list(range(1, 30))[::4]])
@pytest.mark.parametrize("year", [np.repeat([2022, 2021, 2020], 10), 2030 - np.arange(30)])
def test_newest_first_is_refused_however_it_is_cut(tmp_path, cuts, year):
    with pytest.raises(InputError, match="column 'year' goes back"):
        STICKY.log_likelihood(saved(frame_of(30)[["x"]].assign(year=year), tmp_path / "p", cuts))


@pytest.mark.parametrize(
    ("time", "message"),
    [
        ({"year": [*range(2000, 2020), *range(2005, 2015)]}, r"part-2\.parquet: column 'year' is out of .*--by-file"),
        ({"year": np.repeat(range(2000, 2010), 3), "month": [3, 2, 1] * 10}, r"part-0\.parquet: .* goes back"),
    ],
)
def test_time_is_checked_beyond_the_first_rows(tmp_path, monkeypatch, time, message):
    monkeypatch.setattr(joining, "DECIDING_ROWS", 10)
    with pytest.raises(InputError, match=message):
        STICKY.log_likelihood(saved(frame_of(30)[["x"]].assign(**time), tmp_path / "p", [10, 20]))


@pytest.mark.parametrize(
    "time", [{"date": pd.date_range("2024-01-05", periods=36).strftime("%m/%d/%Y")}, {"month": [*range(1, 13)] * 3}]
)
def test_time_that_only_seems_to_go_back_is_taken(tmp_path, time):
    frame = frame_of(36)[["x"]].assign(**time)
    model = markova.fit(frame.x.to_frame(), 2).model
    data = saved(frame, tmp_path / "p", [12, 27, 36], ".csv")  # the last file has only a header
    assert model.log_likelihood(data) == approx(model.log_likelihood(frame), rel=1e-12)


@pytest.mark.parametrize("change", [{"id": np.arange(300) % 2}, {"id": 0, "year": 2300 - np.arange(300)}])
def test_one_file_that_needs_reordering_is_read_whole(tmp_path, monkeypatch, change):
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 100)
    frame = frame_of(300).assign(**change)
    model = markova.fit(frame, 2, by="id").model
    assert model.smooth(saved(frame, tmp_path / "p", [])) == approx(model.smooth(frame), abs=1e-10)


@pytest.mark.parametrize("source", ["p", "p/*.parquet"])
def test_an_output_cannot_join_the_data(tmp_path, source):
    saved(frame := frame_of(50)[["x"]], tmp_path / "p", [20])
    with pytest.raises(InputError, match="would become a part of the data"):
        STICKY.write(data := Dataset(tmp_path / source), tmp_path / "p" / "states.parquet")
    STICKY.write(data, tmp_path / "p" / "_states.parquet")
    assert STICKY.log_likelihood(data) == approx(STICKY.log_likelihood(frame))


def test_another_fit_leaves_a_checkpoint_alone(tmp_path):
    x, path = frame_of(500).x, tmp_path / "progress.json"

    def stop(task, step, total):
        if step == 3:
            raise KeyboardInterrupt

    with pytest.raises(markova.Interrupted):
        markova.fit(x, init=STICKY, checkpoint=path, progress=stop)
    before = path.read_bytes()
    with pytest.raises(InputError, match="of other data or settings"):
        markova.fit(x, 3, checkpoint=path)
    markova.fit(x[:100], 2, checkpoint=path)
    assert path.read_bytes() == before
    for name, damage in ("means", [1]), ("means", "?"), ("means", [[1], [2]]), ("chain.start", [0, 0]):
        content = json.loads(before)
        content["climbs"]["2"]["parameters"][name] = damage
        path.write_text(json.dumps(content))
        with pytest.raises(InputError, match=r"progress\.json is damaged"):
            markova.fit(x, init=STICKY, checkpoint=path)


def test_ctrl_c_gives_no_model_that_is_behind_the_checkpoint(tmp_path):
    x, path = STICKY.sample(70_000, 0).observations, tmp_path / "progress.json"

    def stopped_in(stage):
        def stop(task, done, total):
            if task.endswith(stage):
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt) as caught:
            markova.fit(x, 2, starts=2, tol=0, max_iter=20, checkpoint=path, progress=stop)
        return caught.type, path.read_bytes()

    first, before = stopped_in("EM steps")
    assert (first, stopped_in("comparing starts")) == (markova.Interrupted, (KeyboardInterrupt, before))


def test_ctrl_c_in_the_bootstrap_keeps_the_fit(two, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("markova.hmm.analysis.uncertainty.uncertainty", stop)
    with pytest.raises(markova.Interrupted) as caught:
        markova.fit(two, 2, bootstrap=50)
    assert caught.value.fit.converged
