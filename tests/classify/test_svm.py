import tracemalloc
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale
from sklearn.svm import SVC

import markova
from markova import InputError
from markova.classify import SVM, check_kernel
from markova.classify.kernels import as_kernel, exp, linear, polynomial, rbf

BOTH_SOLVERS = pytest.mark.parametrize("kernel", ["linear", "1 * linear"])


def problem(n, n_classes=2):
    return make_classification(n, 6, n_informative=5, n_redundant=0, n_classes=n_classes, flip_y=0.05, random_state=0)


def dual_of(peer):
    beta = peer.dual_coef_[0]
    return abs(beta).sum() - beta @ (peer.decision_function(peer.support_vectors_) - peer.intercept_) / 2


def test_each_pair_of_letters_reaches_scikit_learns_dual(real):
    x, y, _, _ = real("letter")
    x, y = scale(x)[(chosen := y.isin(list("BDHKR")).to_numpy())], y[chosen].to_numpy(str)
    model = SVM(rbf(1 / 16), standardise=False).fit(x, y)
    pairs = [np.isin(y, pair) for pair in combinations(model.classes_, 2)]
    assert_allclose(model.dual_, [dual_of(SVC(gamma=1 / 16).fit(x[own], y[own])) for own in pairs], rtol=1e-5)


@BOTH_SOLVERS
def test_all_three_kinds_of_multiplier(examples, kernel):
    x = pd.read_csv(examples / "margin.csv")
    y = x.pop("y")
    model = SVM(kernel, standardise=False).fit(x, y)
    assert list(model.support_) == [1, 2, 3, 5, 6]
    assert_allclose(model.multipliers_[0], [5 / 9, 1, 2 / 9, 1, 7 / 9])
    assert_allclose(model.slacks_[0], [0, 4 / 3, 0, 1 / 3, 0], atol=1e-9)
    assert_allclose(model.model_.machines[0].residuals, [11 / 3, 5, 11 / 3, 10 / 3, 11 / 3])
    assert_allclose([model.intercept_, model.primal_, model.dual_], [[11 / 3], [47 / 18], [47 / 18]])
    assert_allclose(y * model.decision_function(x), [14 / 3, 1, -1 / 3, 1, 5 / 3, 2 / 3, 1])


@BOTH_SOLVERS
@pytest.mark.parametrize(
    ("cost", "alpha", "w", "low", "high", "objective"),
    [
        (1, [1 / 2] * 2, 1, -2, -2, 1 / 2),
        (1 / 2, [1 / 2] * 2, 1, -2, -2, 1 / 2),
        (1 / 4, [1 / 4] * 2, 1 / 2, -3 / 2, -1, 3 / 8),
        (1 / 50, [1 / 50] * 4, 7 / 50, -1, 3 / 10, 351 / 5000),
    ],
)
def test_no_free_multiplier(kernel, cost, alpha, w, low, high, objective):
    model = SVM(kernel, C=cost, standardise=False).fit([[0], [1], [3], [5]], [-1, -1, 1, 1])
    assert_allclose(model.multipliers_[0], alpha)
    assert_allclose(model.model_.machines[0].bias_range, [low, high])
    assert_allclose(model.decision_function([[0], [1]]), (low + high) / 2 + np.array([0, w]))
    assert_allclose([model.primal_, model.dual_], objective)


@pytest.mark.parametrize("n", [300, 2500])
@pytest.mark.parametrize(
    ("kernel", "peer", "tolerance"),
    [
        ("rbf", SVC(), 1e-6),
        ("polynomial(2)", SVC(kernel="poly", degree=2, coef0=1), 1e-6),
        ("linear", SVC(kernel="linear"), 1e-3),
    ],
)
def test_reaches_scikit_learns_optimum(n, kernel, peer, tolerance):
    x, y = problem(n)
    model = SVM(kernel).fit(x, y)
    assert_allclose(model.dual_, dual_of(peer.fit(scale(x), y)), rtol=tolerance)
    assert_allclose(model.primal_, model.dual_, rtol=2e-3)
    assert_allclose(
        model.decision_function(x), peer.decision_function(scale(x)), atol=0.15 if kernel == "linear" else 0.03
    )


@pytest.mark.parametrize("name", ["vote", "mushroom"])
def test_categories_count_as_indicators(real, name):
    x, y, _, _ = real(name)
    peer = SVC(tol=1e-5).fit(pd.get_dummies(x.fillna("gap")).to_numpy(float), y)
    assert_allclose(SVM().fit(x, y).dual_, dual_of(peer), rtol=1e-5)


def test_many_classes_vote_as_in_scikit_learn():
    x, y = problem(600, 10)
    assert_allclose(
        SVM(tol=1e-6).fit(x, y).decision_function(x),
        SVC(tol=1e-6).fit(scale(x), y).decision_function(scale(x)),
        atol=1e-4,
    )
    x = pd.DataFrame(x).assign(word=np.where(y % 2, "odd", None))
    model = SVM("linear").fit(x, y)
    assert_array_equal(model.predict(x), model.decision_function(x).argmax(1))


def test_sparse_rows_give_weights_for_each_class():
    x, y = problem(400, 3)
    x[abs(x) < 1.5] = 0
    model = SVM(tol=1e-5, max_iter=10**4).fit(sparse.csr_array(x), y)
    weights, bias = model.model_.by_class
    assert_allclose(x @ weights + bias, model.decision_function(x), atol=1e-12)
    assert_allclose(model.dual_, [dual_of(SVC(kernel="linear").fit(x, y == k)) for k in range(3)], rtol=1e-4)
    dense = SVM("linear", standardise=False, multiclass="rest").fit(np.hstack([x, 0 * x, 0 * x]), y)
    assert_allclose(dense.dual_, model.dual_, rtol=1e-3)


@pytest.mark.parametrize("n", [200, 2200])
def test_a_kernel_leaves_sparse_rows_sparse(tmp_path, n):
    random = np.random.default_rng(0)
    narrow = sparse.random_array((n, 60), density=0.05, rng=random).tocsr()
    y = narrow @ random.normal(size=60) > 0
    wide = sparse.hstack([narrow, sparse.csr_array((n, 200_000))]).tocsr()  # gigabytes, if it were written out
    kernel = exp(0.1 * linear([0, 1])) + rbf(0.5) * polynomial(2, 1.0) + 1
    dots, first = ((own @ own.T).toarray() for own in (narrow, narrow[:, :2]))
    gram = np.exp(0.1 * first) + np.exp(dots - (dots.diagonal() + dots.diagonal()[:, None]) / 2) * (dots + 1) ** 2 + 1
    SVM(kernel, C=0.1).fit(wide, y).save(tmp_path / "svm.json")
    expected = SVC(kernel="precomputed", C=0.1).fit(gram, y).decision_function(gram[:200])
    assert_allclose(markova.load(tmp_path / "svm.json").decision_function(wide[:200]), expected, atol=5e-3)
    assert_allclose(SVM("rbf").fit(wide[:50], y[:50]).model_.kernel.gamma, 1 / (200_060 * wide[:50].toarray().var()))


def test_combined_kernels_on_chosen_columns():
    x, y = problem(150)
    kernel = (rbf(0.3, [0, 1]) + 2 * linear([2])) * polynomial(2, 0.1, 1, [3, 4]) + exp(0.1 * linear([5])) + 1
    gram = (np.exp(-0.3 * cdist(x[:, :2], x[:, :2], "sqeuclidean")) + 2 * np.outer(x[:, 2], x[:, 2])) * (
        0.1 * x[:, 3:5] @ x[:, 3:5].T + 1
    ) ** 2 + (np.exp(0.1 * np.outer(x[:, 5], x[:, 5])) + 1)
    assert as_kernel(repr(kernel)) == kernel
    assert_allclose(check_kernel(kernel, x).gram, gram, atol=1e-10)
    expected = SVC(kernel="precomputed", tol=1e-7).fit(gram, y).decision_function(gram)
    assert_allclose(SVM(kernel, standardise=False, tol=1e-7).fit(x, y).decision_function(x), expected, atol=1e-3)


@pytest.mark.parametrize(
    "text", ["-1 * rbf", "rbf - linear", "min", "rbf(0)", "__import__('os')", "rbf(", "(" * 999, "exp"]
)
def test_what_is_no_kernel_is_refused(text):
    with pytest.raises(InputError):
        as_kernel(text)


@pytest.mark.parametrize(("kernel", "max_iter"), [("linear", 2), ("1 * linear", 150)])
def test_badly_scaled_input_ends_with_a_warning(kernel, max_iter):
    x, y = problem(100)
    x *= 10.0 ** np.arange(0, 12, 2)
    assert SVM(kernel).fit(x, y).score(x, y) > 0.7
    with pytest.warns(ConvergenceWarning, match="standardise"):
        SVM(kernel, standardise=False, max_iter=max_iter).fit(x, y)
    with pytest.raises(InputError, match="overflow"):
        SVM(f"exp({kernel})", standardise=False).fit(x, y)


@pytest.mark.parametrize("units", [1, 10.0 ** np.arange(6)])
def test_the_linear_solver_converges_for_a_large_cost_and_any_units(units):
    x, y = problem(500)
    model, signs = SVM("linear", C=1000, standardise=False).fit(x * units + 100, y), 2 * y - 1
    slacks = np.maximum(1 - signs * model.decision_function(x * units + 100), 0)
    limits = -np.column_stack([x * signs[:, None], signs, np.eye(500)])  # so large a cost leaves only the slack
    least = optimize.linprog([0] * 7 + [1] * 500, limits, -np.ones(500), bounds=[(None, None)] * 7 + [(0, None)] * 500)
    assert_allclose(slacks.sum(), least.fun, rtol=1e-3)
    assert_allclose([model.primal_, model.dual_], 1000 * least.fun, rtol=1e-3)


@pytest.mark.parametrize("width", [6, 150])
@pytest.mark.parametrize("unit", [1e-4, 1])
def test_both_linear_solvers_reach_the_optimum_of_uneven_classes(width, unit):
    x, y = make_classification(300, width, weights=[0.7], flip_y=0.1, random_state=0)
    model = SVM("linear", standardise=False).fit(x * unit, y)
    best = dual_of(SVC(kernel="linear", tol=1e-6).fit(x * unit, y))
    assert_allclose([model.primal_, model.dual_], best, rtol=2e-3)


@pytest.mark.parametrize("cost", [1e4, 1e8])
@pytest.mark.parametrize("n", [20, 100, 400])
def test_a_hard_margin_between_long_tailed_rows(n, cost):
    x = np.random.default_rng(n).lognormal(0, 3, (n, 10))
    y = np.where(x[:, 0] > 0.5, 1, -1)
    model = SVM("linear", C=cost, standardise=False).fit(x, y)
    margins, square = y * model.decision_function(x), (model.coef_**2).sum()
    assert margins.min() > 0
    assert (margins[model.support_] < 1.01).all()
    assert_allclose(model.multipliers_.sum(), square + model.multipliers_[0] @ (1 - margins[model.support_]), rtol=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_a_sparse_column_of_timestamps(seed):
    x = np.random.default_rng(seed).normal(size=(1000, 1))
    times = sparse.csr_array(1.7e9 + 1e6 * x)
    assert SVM("linear").fit(times, x[:, 0] > 0).score(times, x[:, 0] > 0) == 1


@pytest.mark.parametrize("seed", range(5))
def test_one_far_outlier_leaves_a_hard_margin(seed):
    x = np.random.default_rng(seed).normal(size=(64, 2))
    x[0, 0] = 1e7
    y = x.sum(1) > 0
    assert SVM("linear", C=1e6, standardise=False).fit(x, y).score(x, y) == 1


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_more_steps_never_leave_a_worse_line():
    x, y = problem(100)
    models = [SVM("linear", C=1000, standardise=False, max_iter=steps).fit(x, y) for steps in range(1, 25)]
    slacks = [np.maximum(1 - (2 * y - 1) * model.decision_function(x), 0).sum() for model in models]
    primals = [(model.coef_**2).sum() / 2 + 1000 * slack for model, slack in zip(models, slacks, strict=True)]
    assert (np.diff(primals) <= 1e-3 * primals[-1]).all()
    assert_allclose([model.primal_[0] for model in models], primals, rtol=1e-3)


@pytest.mark.parametrize("cost", [1e6, 1e10])
@pytest.mark.parametrize(("n", "width", "noise"), [(500, 900, 1), (1000, 600, 1), (200, 50, 0)])
def test_the_primal_of_a_hard_margin_meets_the_dual(n, width, noise, cost):
    random = np.random.default_rng(0)
    x = random.normal(size=(n, width))
    model = SVM("linear", C=cost, standardise=False).fit(x, x[:, 0] + noise * random.normal(size=n) > 0)
    assert_allclose([model.primal_, model.dual_], (model.coef_**2).sum() / 2, rtol=2e-3)
    assert model.model_.machines[0].n_iter < 530  # Newton's method goes on from where coordinate descent left off


def test_sparse_rows_take_little_memory_under_a_kernel():
    random, y = np.random.default_rng(0), np.arange(200) % 2
    wide = sparse.random_array((200, 2**24), density=10 / 2**24, rng=random).tocsr()
    full, many = (
        sparse.random_array((n, 2000), density=d, rng=random).tocsr() for n, d in [(20, 0.06), (20_000, 1e-3)]
    )
    model = SVM("rbf").fit(full, y[:20])
    expected = SVC().fit(full.toarray(), y[:20]).decision_function(many[::500].toarray())
    tracemalloc.start()
    assert SVM(rbf(1.0) + linear([5, 2**23])).fit(wide, y).score(wide, y) == 1
    peak_of_wide = tracemalloc.get_traced_memory()[1]
    decisions, peak = model.decision_function(many), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_of_wide < 2**24
    assert peak < 160e6  # all the rows written out would be 320 MB
    assert_allclose(decisions[::500], expected, atol=2e-3)


def test_raw_census_columns_need_no_scaling(real):
    x, y, _, _ = real("adult")
    x = x.select_dtypes("number")
    assert_allclose(
        SVM("linear", standardise=False).fit(x, y).primal_, SVM("linear", C=100).fit(x, y).primal_ / 100, 2e-3
    )


@pytest.mark.parametrize(("kernel", "n_classes"), [("rbf", 2), ("rbf", 3), ("linear", 3)])
def test_threads_change_nothing(monkeypatch, kernel, n_classes):
    x, y = problem(2500, n_classes)
    answers = []
    for threads in "13":
        monkeypatch.setenv("MARKOVA_THREADS", threads)
        answers.append(SVM(kernel).fit(x, y).decision_function(x))
    assert_array_equal(*answers)


@pytest.mark.parametrize(
    ("kernel", "gram", "is_valid"),
    [
        ("linear", [[0, 0, 0], [0, 1, 2], [0, 2, 4]], True),
        ("1 + min", [[1, 1, 1], [1, 2, 2], [1, 2, 3]], True),
        (lambda u, v: u * v + 1 + min(u, v), [[1, 1, 1], [1, 3, 4], [1, 4, 7]], True),
        ("linear * (1 + min)", [[0, 0, 0], [0, 2, 4], [0, 4, 12]], True),
        ("exp(linear)", np.exp([[0, 0, 0], [0, 1, 2], [0, 2, 4]]), True),
        ("linear - (1 + min)", [[-1, -1, -1], [-1, -1, 0], [-1, 0, 1]], False),
    ],
)
def test_kernels_on_three_points(kernel, gram, is_valid):
    found = check_kernel(kernel, [0, 1, 2])
    assert_allclose(found.gram, gram)
    assert found.symmetric
    assert found.positive_semidefinite == found.valid == is_valid


def test_each_property_of_a_kernel_can_fail_alone():
    found = check_kernel(7 * np.eye(3) - 3)
    assert (found.symmetric, found.cauchy_schwarz, found.positive_semidefinite) == (True, True, False)
    assert_allclose(found.eigenvalues[0], -2)
    assert check_kernel([[2, 1], [0, 2]]).asymmetric_pair == (0, 1)
    assert check_kernel([[1, 2], [2, 1]]).unbounded_pair == (0, 1)


def test_train_warns_if_the_solver_does_not_converge():
    random = np.random.default_rng(0)
    with pytest.warns(RuntimeWarning, match="stopped short"):
        markova.classify.train(random.normal(size=(300, 2)), random.integers(2, size=300), "svm", C=1e6, max_iter=1)
