"""Writes simulated_walks.csv: made-up hourly steps and turns of four animals that rest more as it gets warmer."""

from pathlib import Path

import numpy as np

import markova

model = markova.HMM(
    start=[0.5, 0.5],
    transitions=[[0.9, 0.1], [0.15, 0.85]],
    emissions=markova.Independent(
        [
            markova.ZeroInflated([0.1, 0.01], markova.Gamma(means=[0.2, 1.5], shapes=[1.5, 3])),
            markova.VonMises(directions=[3, 0], concentrations=[0.5, 3]),
        ]
    ),
    effects=markova.Effects([[0, -0.15], [0.2, 0]], "heat", centres=[18]),
)
random, lines = np.random.default_rng(0), ["animal,heat,step,turn\n"]
for animal in "ABCD":
    heat = (18 - 7 * np.cos(np.arange(168) * np.pi / 12) + random.normal(0, 2, 168)).round(1)
    rows = model.sample(len(heat), random, covariates=heat).observations
    lines += [f"{animal},{degrees},{step:.4g},{turn:.3f}\n" for degrees, (step, turn) in zip(heat, rows, strict=True)]
Path(__file__).with_name("simulated_walks.csv").write_text("".join(lines))
