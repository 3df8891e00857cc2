import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from markova.engine.compiling import kernel
from markova.engine.elementary import exp, log
from markova.engine.vector import LANES, load, store


@kernel
def _both(x, exps, logs):
    for n in range(len(x)):
        store(exp(load(x, n)), exps, n)
        store(log(load(x, n)), logs, n)


def both(values):
    x = np.repeat(np.array(values, float)[:, None], LANES, 1)
    exps, logs = np.empty_like(x), np.empty_like(x)
    _both(x, exps, logs)
    return exps[:, -1], logs[:, 0]


def test_exp_is_as_exact_as_its_argument():
    x = np.r_[np.linspace(-699, 700, 20_001), np.linspace(-2, 2, 20_001)]
    assert (np.abs(both(x)[0] / np.exp(x) - 1) < 1e-15 + 2e-16 * np.abs(x)).all()


def test_log_is_exact_to_the_last_places():
    x = np.r_[np.geomspace(1e-307, 1e307, 20_001), np.linspace(0.5, 2, 20_000)]
    assert_allclose(both(x)[1], np.log(x), rtol=8e-16)


def test_special_values():
    assert_array_equal(both([0, -np.inf, -800, np.nan])[0], [1, 0, 0, 0])
    assert_array_equal(both([1, 0])[1], [0, -np.inf])
