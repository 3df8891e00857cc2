import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def commutes(examples):
    """Numbers, categories and gaps, in three classes."""
    x = pd.read_csv(examples / "commutes.csv")
    return x, x.pop("label")


@pytest.fixture(scope="session")
def real(series):
    """A function from a table's name to its training rows and classes, and its test rows and classes."""

    def read(name):
        train, test = (pd.read_csv(series.parent / "tables" / f"{name}-{part}.csv.gz") for part in ("train", "test"))
        return train, train.pop("label"), test, test.pop("label")

    return read


@pytest.fixture(scope="session")
def messy():
    """A function from a seed to rows with gaps everywhere, their classes, and new rows with unseen categories too."""

    def draw(seed, n=80):
        random = np.random.default_rng(seed)

        def rows(n, letters, gaps):
            columns = {name: random.choice(list(letters), n) for name in "ab"}
            x = pd.DataFrame(columns | {name: random.integers(6, size=n) / 2 for name in "uv"})
            y = ((x.a == "p") + 2 * (x.u > 1) * (x.b != "q") + (x.v > 2) + (random.random(n) < 0.1) * 1).to_numpy()
            return x.mask(random.random(x.shape) < gaps), y % 3

        return *rows(n, "pqr", random.choice([0, 0.15])), rows(200, "pqrs", 0.25)[0]

    return draw
