from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import markova
from markova.engine import blocks

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="session")
def examples():
    return ROOT / "examples"


@pytest.fixture(scope="session")
def series():
    """The folder of real series, which belong to others and are not part of the repository."""
    folder = ROOT.parent / "shared" / "data" / "series"
    if not folder.is_dir():
        pytest.skip("the real data sets are not beside this checkout")
    return folder


@pytest.fixture
def small_blocks(monkeypatch):
    """The shortest blocks possible, so that small data has many seams."""
    monkeypatch.setattr(blocks, "count_blocks", lambda n_rows, width: n_rows)


@pytest.fixture
def two():
    """Two regimes of 50 rows at a time, with means 0 and 5."""
    return np.random.default_rng(0).normal(size=400) + 5 * (np.arange(400) // 50 % 2)


@pytest.fixture
def gm():
    """The model behind `two`."""
    return markova.HMM([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], markova.Gaussian([0, 5], [1, 1]))
