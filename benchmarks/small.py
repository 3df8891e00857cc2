"""Small work and start-up."""

import os
import subprocess
import sys
import tempfile

import numpy as np
from hmmlearn import hmm as their_hmm

import markova
from benchmarks.measure import SERIES, heading, ratio, row, seconds
from benchmarks.problems import as_hmmlearn, problem
from markova import hmm


def milliseconds(call):
    call()
    return seconds(call) * 1e3


def beside(title, ours, theirs):
    own, peer = milliseconds(ours), theirs if isinstance(theirs, float) else milliseconds(theirs)
    row(title, f"{own:.3g} ms", f"{peer:.3g} ms", ratio(peer / own))


def decode_ten_steps(family):
    case = problem(family, 4, 10, ragged=False)
    peer = as_hmmlearn(case.model)
    assert np.array_equal(case.model.decode(case.x).states, peer.predict(case.x))
    beside(f"Decode 10 steps, 4 {family} states", lambda: case.model.decode(case.x), lambda: peer.decode(case.x))


def default_fit(name, family):
    x = problem(family, 2, 100, ragged=False).x
    ours, theirs = (
        getattr(hmm, name)(2, random_state=0),
        getattr(their_hmm, name)(2, random_state=0, implementation="scaling"),
    )
    beside(f"{name}(2).fit on 100 rows: our search, its 10 steps", lambda: ours.fit(x), lambda: theirs.fit(x))


def stream(family):
    case = problem(family, 4, 2000, ragged=False)
    rows, filtering = case.x.squeeze().tolist(), case.model.stream()
    taken = milliseconds(lambda: [filtering.update(value) for value in rows]) / len(rows)
    row(f"A streaming update, 4 {family} states", f"{taken * 1e3:.1f} µs", "", "")


def python(*arguments, **environment):
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True, env=os.environ | environment)


def on_real_data():
    returns = np.loadtxt(SERIES / "sp500_daily_1990s.csv", skiprows=1)[:, None]

    def converge(seed):
        peer = their_hmm.GaussianHMM(2, n_iter=1000, random_state=seed, implementation="scaling")
        return milliseconds(lambda: peer.fit(returns))

    typical = float(np.median([converge(seed) for seed in range(9)]))
    beside(
        "S&P returns, 2 states: all our starts, one of its (median of 9 seeds)",
        lambda: markova.fit(returns, 2),
        typical,
    )
    command = "-m", "markova", "hmm", "fit", str(SERIES / "earthquakes.csv"), "--family", "poisson", "--states", "1-4"
    with tempfile.TemporaryDirectory() as cache:
        for title, budget in ("first run ever", 0), ("once compiled", 4):
            taken = seconds(lambda: python(*command, NUMBA_CACHE_DIR=cache), budget)
            row(f"`markova hmm fit earthquakes.csv --family poisson --states 1-4`, {title}", f"{taken:.2f} s", "", "")


def main():
    heading("Small work and start-up", "Task", "Markova", "hmmlearn", "Ratio")
    for family, name in ("gaussian", "GaussianHMM"), ("categorical", "CategoricalHMM"):
        decode_ten_steps(family)
        stream(family)
        default_fit(name, family)
    beside(
        "Python, importing the package",
        lambda: python("-c", "import markova"),
        lambda: python("-c", "import hmmlearn.hmm"),
    )
    on_real_data() if SERIES.is_dir() else print("\nThe real data sets are not beside this checkout: skipped.")
