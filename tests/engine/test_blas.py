import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.linalg  # noqa: F401 (loads SciPy's BLAS)
from threadpoolctl import ThreadpoolController

import markova
from markova.engine import blas
from markova.engine.blas import single_threaded_blas
from markova.engine.pools import Pool
from markova.engine.threads import run_in_order
from markova.vhmm import VariationalGaussianHMM

CONTROLLER = ThreadpoolController().select(user_api="blas")
TIMEOUT = 60

pytestmark = pytest.mark.skipif(not CONTROLLER.lib_controllers, reason="threadpoolctl cannot control this BLAS")


def get_thread_counts():
    return {library.num_threads for library in CONTROLLER.lib_controllers}


@pytest.fixture(autouse=True)
def _use_two_blas_threads():
    with CONTROLLER.limit(limits=2):
        yield


def test_nested_calls_limit_every_library_and_restore_it_after_an_error():
    @single_threaded_blas
    def raise_error():
        assert single_threaded_blas(get_thread_counts)() == {1}
        assert get_thread_counts() == {1}
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        raise_error()
    assert get_thread_counts() == {2}


@pytest.fixture
def start_limited_thread():
    """A function that starts a thread in a limited call, and returns a function that ends that call."""
    entered, may_return = threading.Event(), threading.Event()
    thread = threading.Thread(target=single_threaded_blas(lambda: (entered.set(), may_return.wait(TIMEOUT))))

    def stop_thread():
        may_return.set()
        thread.join()

    def start_thread():
        thread.start()
        assert entered.wait(TIMEOUT)
        return stop_thread

    yield start_thread
    stop_thread()


def test_the_limit_lasts_until_the_last_of_overlapping_calls_returns(start_limited_thread):
    stop_thread = single_threaded_blas(start_limited_thread)()
    assert get_thread_counts() == {1}
    stop_thread()
    assert get_thread_counts() == {2}


def test_concurrent_calls_always_see_the_limit():
    with ThreadPoolExecutor(4) as executor:
        futures = [executor.submit(single_threaded_blas(get_thread_counts)) for _ in range(1000)]
    assert set.union(*(future.result() for future in futures)) == {1}
    assert get_thread_counts() == {2}


def get_counts_during_and_after_call():
    return single_threaded_blas(get_thread_counts)(), get_thread_counts()


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_child_does_not_wait_for_its_parents_threads(start_limited_thread):
    start_limited_thread()
    context = multiprocessing.get_context("fork")
    queue = context.Queue()
    child = context.Process(target=lambda: queue.put(get_counts_during_and_after_call()))
    child.start()
    assert queue.get(timeout=TIMEOUT) == ({1}, {2})
    child.join()


def test_worker_threads_inherit_a_thread_local_limit(monkeypatch):
    counts, barrier, results = {}, threading.Barrier(2), []

    def get_count():
        return counts.get(threading.get_ident(), 4)

    library = blas._Library(get_count, lambda count: counts.update({threading.get_ident(): count}), True)
    monkeypatch.setattr(blas, "_find_libraries", lambda _: [library])
    monkeypatch.setenv("MARKOVA_THREADS", "2")
    single_threaded_blas(run_in_order)(lambda _: (barrier.wait(TIMEOUT), get_count())[1], range(2), results.append)
    assert results == [1, 1]
    assert list(counts.values()) == [4, 4]


def test_a_pool_runs_its_tasks_with_the_limit():
    assert list(Pool(None).map(get_thread_counts, [()])) == [{1}]


def create_wide_problem(column_count=150):
    """Return a model whose two full covariances overlap, and rows for it of which some are partly missing."""
    random = np.random.default_rng(0)
    factor = random.normal(size=(column_count, 2 * column_count))
    covariance = np.einsum("dn,en->de", factor, factor)
    emissions = markova.Gaussian(random.normal(size=(2, column_count)), [covariance, 1.01 * covariance])
    x = np.einsum("tn,dn->td", random.normal(size=(500, 2 * column_count)), factor)
    x[::50, ::7] = np.nan
    return markova.HMM([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], emissions), x


def assert_independent_of_thread_count(compute, monkeypatch):
    results = []
    for thread_count in 1, 2:
        monkeypatch.setenv("MARKOVA_THREADS", str(thread_count))
        with CONTROLLER.limit(limits=thread_count):
            results.append(compute(*create_wide_problem()))
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize(
    "compute",
    [
        lambda model, x: model.sequence_log_likelihoods(x, [1] * len(x)),
        lambda model, x: model.decode(x).log_prob,
        lambda model, x: model.smooth(x),
        lambda model, x: list(map(model.stream().update, x[:5])),
    ],
    ids=["score", "decode", "smooth", "stream"],
)
def test_full_covariance_inference_is_independent_of_the_thread_count(compute, monkeypatch):
    assert_independent_of_thread_count(compute, monkeypatch)


def smooth_with_regression(model, x):
    means, covariances = model.emissions.means, model.emissions.covariances
    regression = markova.Regression(means, np.full(covariances.shape, 0.001), covariances, lags=1)
    return model.with_emissions(regression).smooth(np.nan_to_num(x))


def fit_with_covariance_floor(model, x):
    return markova.fit(x[:200], init=model, max_iter=2).model.emissions.covariances


def fit_variational(model, x):
    estimator = VariationalGaussianHMM(2, covariance_type="full", n_iter=2, random_state=0)
    return np.append(estimator.fit(np.nan_to_num(x[:200])).scale_posterior_, estimator.monitor_.history)


def draw_sample(model, x):
    return model.sample(2000, seed=0).observations


@pytest.mark.parametrize("compute", [smooth_with_regression, fit_with_covariance_floor, fit_variational, draw_sample])
def test_other_linear_algebra_is_independent_of_the_thread_count(compute, monkeypatch):
    assert_independent_of_thread_count(compute, monkeypatch)
