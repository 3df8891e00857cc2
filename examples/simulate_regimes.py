"""Writes simulated_regimes.csv: two years of made-up daily load on a machine that idles, works and is overloaded."""

from pathlib import Path

import numpy as np

import markova

model = markova.HMM(
    start={"idle": 1},
    transitions={
        "idle": {"idle": 0.97, "busy": 0.03},
        "busy": {"idle": 0.02, "busy": 0.96, "overloaded": 0.02},
        "overloaded": {"busy": 0.04, "overloaded": 0.96},
    },
    emissions=markova.Gaussian(means=[20, 31, 44], covariances=[3**2, 5**2, 9**2]),
)
loads = model.sample(730, seed=1).observations[:, 0]
days = np.datetime64("2025-01-01") + np.arange(len(loads))
lines = [f"{day},{load:.2f}\n" for day, load in zip(days, loads, strict=True)]
Path(__file__).with_name("simulated_regimes.csv").write_text("".join(["date,load\n", *lines]))
