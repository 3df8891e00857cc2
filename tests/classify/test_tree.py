import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

from markova.classify import DecisionTree
from markova.classify.rows import dense_rows
from markova.classify.tree import raising
from markova.classify.tree.learning import candidates, learn_tree
from markova.classify.tree.nodes import node_of_slots
from markova.classify.tree.pruning import Caution, pessimistic_errors
from markova.engine.compiling import kernel


def gain(y, parts):
    """In bits, over the rows whose part is known, and discounted by their share."""
    is_known = pd.notna(parts)
    table = pd.crosstab(parts[is_known], y[is_known]).to_numpy()
    left = table.sum(1) @ stats.entropy(table, base=2, axis=1) / table.sum()
    return is_known.mean() * (stats.entropy(table.sum(0), base=2) - left)


@settings(max_examples=8)
@given(seed=st.integers(0, 999))
def test_gains_are_the_best_of_an_enumeration(messy, seed):
    x, y, _ = messy(seed)
    tree = DecisionTree("id3").fit(x, y)
    found = candidates(tree.model_, tree.classifier_.encoder.encode(x), y)
    cuts = [max(gain(y, (x[c] > cut).where(x[c].notna()).to_numpy()) for cut in np.arange(5) / 2) for c in "uv"]
    assert_allclose([own.gain for own in found], [*cuts, *(gain(y, x[c].to_numpy()) for c in "ab")], atol=1e-12)
    assert_allclose(found[2].split_information, stats.entropy(x.a.value_counts(dropna=False), base=2))
    assert tree.model_.nodes.tests.listed()[0] == max(found, key=lambda own: round(own.gain, 9)).test


def test_id3_learns_exclusive_or_and_limits_stop_it():
    x, y = [[a, b] for a in "ny" for b in "ny"], [0, 1, 1, 0]
    assert list(DecisionTree("id3").fit(x, y).predict(x)) == y
    assert DecisionTree("id3", max_depth=1).fit(x, y).n_nodes_ == 3
    assert DecisionTree("id3", min_gain=0.01).fit(x, y).n_nodes_ == 1


def test_the_gain_ratio_resists_a_column_of_many_values():
    x = pd.DataFrame(
        {"many": [f"v{n // 2}" for n in range(40)], "few": ["a"] * 22 + ["b"] * 18, "noise": ["p", "q"] * 20}
    )
    y = np.arange(40) >= 20
    assert "many = v0" in str(DecisionTree(criterion="gain").fit(x, y))
    assert "few = a" in str(DecisionTree().fit(x, y))


def test_a_gap_is_shared_in_training_and_blended_in_prediction():
    x = [["a"]] * 6 + [["b"]] * 2 + [[None]] * 4
    tree = DecisionTree().fit(x, [0] * 6 + [1] * 5 + [0])
    assert tree.n_nodes_ == 3
    assert_allclose(tree.model_.counts, [[7, 5], [6.75, 2.25], [0.25, 2.75]])
    assert_allclose(tree.predict_proba([[None], ["a"]]), [[7 / 12, 5 / 12], [0.75, 0.25]])
    assert "x0 is missing: 1" in str(DecisionTree(gaps="branch").fit(x, [0] * 6 + [1] * 5 + [0]))


def test_error_estimates_are_near_the_exact_binomial_limit():
    n, errors = np.array([6.0, 9, 1, 16, 200]), np.array([0.0, 0, 0, 1, 30])
    found = [pessimistic_errors(*own, Caution.of(0.25)) for own in zip(n, errors, strict=True)]
    assert_allclose(found, n * stats.beta.ppf(0.75, errors + 1, n - errors), rtol=0.04)


def test_a_test_that_its_largest_branch_makes_needless_gives_way_to_it():
    """The first column sets apart a few rows of class 1, which the exclusive or of the others gets right too."""
    x = [["most", a, b] for a in "ny" for b in "ny" for _ in range(30 if a == b == "n" else 20)]
    x += [["few", "n", "y"], ["few", "y", "n"]] * 6
    y = [int(a != b) for _, a, b in x]
    assert "x0 = few" in str(DecisionTree(confidence=0).fit(x, y))
    tree = DecisionTree().fit(x, y)
    assert "x0" not in str(tree)
    assert list(tree.predict(x)) == y
    assert sorted(tree.model_.counts[3:].sum(1)) == [20, 26, 26, 30]


@pytest.mark.parametrize("seed", range(8))
def test_raising_keeps_the_counts_and_the_conversions_true(seed):
    random = np.random.default_rng(seed)
    x = pd.DataFrame({name: random.geometric(0.4, 500).astype(str) for name in "abc"}).assign(u=random.random(500))
    y = ((x.a == "1") ^ (x.u > 0.4) ^ (x.b + x.c == "11") ^ (random.random(500) < 0.2)).to_numpy().astype(int)
    gapped = x.mask(random.random(x.shape) < 0.05)
    model = (tree := DecisionTree(confidence=0.5).fit(x, y)).model_
    ends = np.zeros_like(model.counts)
    np.add.at(ends, (tree.apply(x), y), 1)
    assert_allclose([model.counts[n] - model.counts[model.children(n)].sum(0) for n in range(len(ends))], ends)
    tree.fit(gapped, y)
    assert_allclose(tree.model_.counts[0], np.bincount(y))
    assert_allclose(tree.predict_proba(gapped).sum(1), 1)
    assert_array_equal(tree.to_list().predict(gapped), tree.predict(gapped))


@pytest.mark.parametrize("scale", [1e-300, 1e-9, 1, 1e300])
def test_thresholds_separate_neighbouring_numbers(scale):
    x = np.array([[1.0], [np.nextafter(1, 2)], [1.5], [-7]]) * 2.0 ** round(np.log2(scale))
    assert list(DecisionTree("id3").fit(x, [0, 1, 0, 1]).predict(x)) == [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("name", "accuracy", "nodes"),
    [("vote", 93.8, 7), ("mushroom", 99.5, 29), ("letter", 87.03, 2123), ("adult", 85.35, 435)],
)
def test_as_good_and_as_small_as_j48(real, name, accuracy, nodes):
    """Of J48's 710 nodes on adult, 435 hold rows."""
    x, y, test, truth = real(name)
    tree = DecisionTree().fit(x, y)
    assert 100 * tree.score(test, truth) >= accuracy
    assert tree.n_nodes_ <= 1.2 * nodes


@kernel
def _nodes_of(nodes, codes, out):
    for r in range(len(codes)):
        out[r] = node_of_slots(nodes, codes[r])


def walked(tree, slots):
    node, tests = 0, tree.nodes.tests.listed()
    while tree.children(node):
        node = tree.children(node)[int(slots[tests[node].column] != tests[node].value)]
    return node


def test_long_chains_of_rare_items_are_grown_and_walked_rightly():
    random = np.random.default_rng(0)
    codes = random.integers(-1, 400, size=(6000, 2))
    y, rows = codes[:, 0] % 5, dense_rows(codes, [400, 400])
    tree, out = learn_tree(rows, y, 5, binary=True), np.empty(6000, np.int32)
    assert tree.nodes.chain_end.any()
    assert np.mean(tree.predict(rows) == y) > 0.995
    assert_allclose(tree.counts[0], np.bincount(y))
    _nodes_of(tree.nodes, rows.codes, out)
    assert_array_equal(out, tree.visits(rows))
    assert list(out[:20]) == [walked(tree, slots) for slots in codes[:20]]
    assert tree.smoothed().min() > 0
    assert_allclose(tree.smoothed().sum(1), 1)


def test_sparse_features_give_the_tree_of_their_dense_form():
    x = np.random.default_rng(1).random((300, 8)) < 0.3
    y = (x[:, 0] & ~x[:, 1]) + 2 * x[:, 5]
    trees = [DecisionTree("id3").fit(form(x), y) for form in (np.array, sparse.csr_array)]
    assert trees[0].n_nodes_ == trees[1].n_nodes_
    assert_array_equal(trees[1].predict(x), y)
    assert DecisionTree().fit(sparse.csr_array(np.arange(1.0, 9)[:, None]), [0] * 4 + [1] * 4).n_nodes_ == 3


def test_a_diagram_keeps_users_text_as_text():
    source = str(DecisionTree("id3").fit([['a"]\n'], ["<b>&"]], ["x\x1b", "y"]).diagram())
    assert r'label="= a\"]\\n"' in source
    assert "\x1b" not in source


@pytest.mark.parametrize("initial_capacity", [1, 256])
@pytest.mark.parametrize("new_category", ["b0", "b3", None])
def test_raising_adds_a_leaf_for_a_new_category(monkeypatch, initial_capacity, new_category):
    """C4.5 tests the first column, and then raises the test of the second, which has no branch for class Z."""
    monkeypatch.setattr(raising, "INITIAL_LEAF_CAPACITY", initial_capacity)
    features = [["a1", "b1"], ["a1", "b2"]] * 20 + [["a2", new_category]] * 15
    features = [[*row, "uv"[index // 2 % 2]] for index, row in enumerate(features)]  # lowers the mean gain
    labels = ["X", "Y"] * 20 + ["Z"] * 15
    assert "x0" in str(DecisionTree(gaps="branch", confidence=0).fit(features, labels))
    tree = DecisionTree(gaps="branch").fit(features, labels)
    assert_array_equal(tree.predict(features), labels)
    assert tree.n_nodes_ == 4


def test_raising_does_not_depend_on_the_initial_capacity(monkeypatch):
    random = np.random.default_rng(0)
    features = random.geometric(0.3, (2000, 5))
    labels = (features[:, :3].sum(1) > 9) ^ (random.random(2000) < 0.1)
    expected = str(DecisionTree(categorical=True, confidence=0.5).fit(features, labels))
    monkeypatch.setattr(raising, "INITIAL_LEAF_CAPACITY", 1)
    assert str(DecisionTree(categorical=True, confidence=0.5).fit(features, labels)) == expected


def estimate_errors(tree):
    """Return C4.5's estimate of the errors of `tree`, from the training rows that reach its leaves."""
    counts = tree.counts[np.diff(tree.nodes.first) == 0]
    return sum(pessimistic_errors(row.sum(), row.sum() - row.max(), Caution.of(0.25)) for row in counts)


@settings(max_examples=150)
@given(
    seed=st.integers(0, 9999),
    category_count=st.integers(3, 12),
    missing_rate=st.sampled_from([0, 0, 0.03]),
    gaps=st.sampled_from(["share", "branch"]),
)
def test_raising_sends_every_row_to_a_leaf_and_does_not_add_errors(seed, category_count, missing_rate, gaps):
    """Columns 0 and 1 group the categories of column 2, so a subtree has branches for only some of them."""
    random = np.random.default_rng(seed)
    categories, noise = random.integers(category_count, size=120), random.integers(3, size=120)
    groups = random.integers(2, size=(category_count, 2))[categories]
    features = np.column_stack([groups, categories, noise]).astype(float)
    features[random.random(features.shape) < missing_rate] = np.nan
    labels = np.where(random.random(120) < 0.1, noise, random.integers(3, size=category_count)[categories])
    estimator = DecisionTree(categorical=True, gaps=gaps).fit(features, labels)
    tree, rows = estimator.model_, estimator.classifier_.encoder.encode(features)
    is_leaf = np.diff(tree.nodes.first) == 0
    shares = tree.blended(rows, np.arange(120), np.eye(tree.n_nodes))
    assert_allclose(shares[:, is_leaf].sum(1), 1)
    assert_allclose(tree.counts[is_leaf].sum(0), np.unique_counts(labels).counts)
    if not tree.nodes.blends.any():
        assert_allclose(tree.counts[is_leaf], shares[:, is_leaf].T @ (labels[:, None] == estimator.classes_))
    unpruned = DecisionTree(categorical=True, gaps=gaps, confidence=0).fit(features, labels).model_
    assert estimate_errors(tree) <= estimate_errors(unpruned) + 0.1 * (unpruned.n_nodes - tree.n_nodes) + 1e-9
