"""Cases in which cutting a sequence into pieces gains least, beside hmmlearn's fastest mode that is right."""

import numpy as np

import markova
from benchmarks.measure import heading, ratio, row, seconds
from benchmarks.problems import as_hmmlearn, problem


def left_to_right(n_states, length, count):
    stay = 1 - n_states / length
    moves = stay * np.eye(n_states) + (1 - stay) * np.eye(n_states, k=1)
    moves[-1, -1] = 1
    means = np.random.default_rng(0).normal(size=(n_states, 3)) * 2
    model = markova.HMM(np.eye(n_states)[0], moves, markova.Gaussian(means, np.ones((n_states, 3))))
    return model, np.vstack([model.sample(length, seed).observations for seed in range(count)]), [length] * count


def cases():
    faint = markova.HMM([0.5, 0.5], [[0.9999, 1e-4], [1e-4, 0.9999]], [[0.27, 0.21, 0.2, 0.32], [0.25, 0.25, 0.3, 0.2]])
    yield (
        "Faint, like a genome: 2 states, 2,000,000 rows",
        faint,
        faint.sample(2 * 10**6, 0).observations[:, None],
        None,
    )
    yield "Left to right: 8 states, 2,000 sequences of 100", *left_to_right(8, 100, 2000)
    yield "Left to right: 8 states, one sequence of 200,000", *left_to_right(8, 200_000, 1)
    band = sum(np.roll(np.eye(256), shift, 1) for shift in (-1, 0, 1)) / 3
    ring = markova.HMM(np.full(256, 1 / 256), band, np.random.default_rng(0).dirichlet(np.ones(8), 256))
    yield "Banded: 256 states, 20,000 rows", ring, ring.sample(20_000, 0).observations[:, None], None
    short = problem("gaussian", 64, 100, ragged=False)
    yield "Short: 64 states, 100 rows", short.model, short.x, None


def fastest_right(method, model, x, lengths, expected):
    times = []
    for mode in "scaling", "log":
        peer = as_hmmlearn(model, implementation=mode)
        try:
            with np.errstate(all="ignore"):
                answer = getattr(peer, method)(x, lengths)
        except ValueError:  # underflow
            continue
        if np.allclose(answer[0] if method == "decode" else answer, expected, rtol=1e-8, atol=1e-4):
            times.append(seconds(lambda peer=peer: getattr(peer, method)(x, lengths)))
    return min(times)


def compare(model, x, lengths):
    ours = {
        "score": lambda: model.log_likelihood(x, lengths),
        "decode": lambda: model.decode(x, lengths).log_prob,
        "predict_proba": lambda: model.smooth(x, lengths),
    }
    return [ratio(fastest_right(name, model, x, lengths, call()) / seconds(call)) for name, call in ours.items()]


def main():
    heading("Hard cases, beside hmmlearn", "Case", "score", "decode", "smooth")
    for title, *case in cases():
        row(title, *compare(*case))
