import multiprocessing
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from markova.engine.threads import run_in_order, thread_count
from markova.errors import InputError


@pytest.fixture(autouse=True)
def _four_threads(monkeypatch):
    monkeypatch.setenv("MARKOVA_THREADS", "4")


def test_results_come_in_order_even_when_nested():
    def work(n):
        time.sleep(0.002 * (n % 3))
        inner = []
        run_in_order(lambda m: m * n, range(3), inner.append)
        return inner

    results = []
    run_in_order(work, range(20), results.append)
    assert results == [[0, n, 2 * n] for n in range(20)]


def test_the_earliest_error_is_raised():
    def work(n):
        time.sleep(0.05 if n == 2 else 0)
        if n >= 2:
            raise ValueError(n)

    with pytest.raises(ValueError, match=r"^2$"):
        run_in_order(work, range(100), lambda _: None)


def test_a_bad_thread_count_is_refused(monkeypatch):
    monkeypatch.setenv("MARKOVA_THREADS", "many")
    with pytest.raises(InputError, match="MARKOVA_THREADS"):
        thread_count()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_model_serves_several_threads_and_a_forked_child(gm):
    x = gm.sample(200_000, seed=0).observations
    expected = gm.log_likelihood(x)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(gm.log_likelihood, [x] * 8)) == [expected] * 8
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(gm.log_likelihood, [np.array(x)]).get(60) == expected


INTERRUPTING = """
import random, signal
from markova.engine.pools import Pool
from markova.engine.threads import run_in_order

def work():
    run_in_order(abs, [1, 2, 3], str)
    return list(pool.map(abs, [(-1,), (-2,)]))

def interrupt(*_):
    awaited.clear()
    raise KeyboardInterrupt

pool, moments = Pool(None), random.Random(0)
work(), work()
signal.signal(signal.SIGALRM, interrupt)
for _ in range(1000):
    awaited = [True]
    try:
        signal.setitimer(signal.ITIMER_REAL, moments.uniform(1e-4, 1e-3))
        while awaited:
            work()
    except KeyboardInterrupt:
        pass
print(work())
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs an interval timer")
def test_ctrl_c_at_any_moment_leaves_the_threads_working():
    assert subprocess.run([sys.executable, "-c", INTERRUPTING], capture_output=True, timeout=60).stdout == b"[1, 2]\n"
