"""Files that a release has written must open in every later one. Add to `saved/`; never rewrite it."""

from pathlib import Path

import pandas as pd
import pytest

import markova

ROWS = [[0, 1, 2], [2, 0, 3]]
SCORES = {
    "v1_categorical": ("abca", -5.3226428465),
    "v1_full": (ROWS, -9.3167760896),
    "v1_tied": (ROWS, -9.7411503850),
    "v1_diag": (ROWS, -9.2724499638),
    "v1_spherical": (ROWS, -9.2059729424),
    "v1_poisson": ([[1, 290], [2, 300]], -11.6971469019),
    "v1_multinomial": ([[1, 1, 2], [4, 0, 0]], -5.7029899888),
    "v1_mixture": ([1, 9], -5.6530856516),
    "v1_independent": ([[0, "a", 1, 2], [2, "c", 0, 5]], -12.8671131637),
    "v1_precomputed": ([[-1, -2], [-3, -1]], -3.2419526664),
    "v1_sparse_with_end": ([0, 7, 5], -6.5542965021),
    "v1_bernoulli": ([1, 0], -1.5232602162),
    "v1_negative_binomial": ([0, 7], -6.0008388409),
    "v1_gamma": ([0.4, 2.5], -4.1200302854),
    "v1_log_normal": ([0.4, 2.5], -3.8338770429),
    "v1_student_t": ([-1, 9], -8.1214247953),
    "v1_von_mises": ([3, 0.5], -4.9883562169),
    "v1_zero_inflated": ([0, 2.5], -4.3900720297),
    "v1_stationary_regression": ([1, 2, 0], -4.0566279156),
    "v1_covariates": (pd.DataFrame({"y": [1, 4, 0], "heat": [1, 3, 0]}), -4.5971924743),
}


@pytest.mark.parametrize("path", sorted(Path(__file__).with_name("saved").iterdir()), ids=lambda path: path.stem)
def test_a_saved_model_opens_and_scores_as_it_did(path):
    x, score = SCORES[path.stem]
    assert markova.load(path).log_likelihood(x) == pytest.approx(score, abs=1e-9)
