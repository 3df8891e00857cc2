"""Score, decode, smooth and one EM step through the public API, beside hmmlearn and dynamax."""

import statistics

import numpy as np

import markova
from benchmarks import with_dynamax
from benchmarks.measure import heading, ratio, row, seconds
from benchmarks.problems import as_hmmlearn, problem

TASKS = "score", "decode", "smooth", "EM step"
STATES, ODD_STATES = (2, 4, 8, 16, 64, 256), (3, 5, 27)


def rows_for(n_states):
    return 1_000_000 if n_states <= 8 else 400_000 if n_states <= 32 else 100_000 if n_states <= 64 else 30_000


def ours(case):
    model, x, lengths = case.model, case.x, case.lengths
    return {
        "score": lambda: model.log_likelihood(x, lengths),
        "decode": lambda: model.decode(x, lengths).states,
        "smooth": lambda: model.smooth(x, lengths),
        "EM step": lambda: markova.fit(x, lengths=lengths, init=model, max_iter=1, tol=0).model.transitions,
    }


def hmmlearn(case):
    peer, x, lengths = as_hmmlearn(case.model), case.x, case.lengths
    return {
        "score": lambda: peer.score(x, lengths),
        "decode": lambda: peer.predict(x, lengths),
        "smooth": lambda: peer.predict_proba(x, lengths),
        "EM step": lambda: as_hmmlearn(case.model).fit(x, lengths).transmat_,
    }


def check_agreement(task, mine, theirs):
    if task == "decode":  # libraries break exact ties differently, and symbols give many
        assert np.mean(mine != theirs) < 0.02
    else:
        np.testing.assert_allclose(theirs, mine, rtol=1e-8, atol=1e-6)


def run_case(family, n_states, ragged):
    """For each task: our nanoseconds a row, the faster peer, and the ratio to it."""
    case = problem(family, n_states, rows_for(n_states), ragged)
    mine, first, second = ours(case), hmmlearn(case), with_dynamax.tasks(case)
    cells = []
    for task in TASKS:
        answer, (call, in_our_form) = mine[task](), second[task]
        check_agreement(task, answer, in_our_form(call()))
        results = []
        times = {"h": seconds(lambda task=task, results=results: results.append(first[task]())), "d": seconds(call)}
        check_agreement(task, answer, results[0])
        own, peer = seconds(mine[task]), min(times, key=times.get)
        cells.append((own / len(case.x) * 1e9, peer, times[peer] / own))
    return cells


def table(title, families, states):
    heading(title, "Family", "Sequences", "States", *TASKS)
    ratios = []
    for family in families:
        for ragged in (False,) if family == "sticky" else (False, True):
            for n_states in states:
                cells = run_case(family, n_states, ragged)
                ratios += [cell[2] for cell in cells]
                shown = (f"{ratio(gain)} {peer} ({own:.{int(own < 100)}f})" for own, peer, gain in cells)
                row(family, "ragged" if ragged else "one", n_states, *shown)
    mean = statistics.geometric_mean(ratios)
    print(f"\nGeometric mean of {len(ratios)} cells: **{mean:.1f}x**. Worst cell: {ratio(min(ratios))}.")


def main():
    table("The grid", ("categorical", "gaussian", "sticky"), STATES)
    table("Odd numbers of states", ("gaussian",), ODD_STATES)
    a = np.ones((1024, 1024))
    print(f"\nNumPy's matrix product runs at {2 * 1024**3 / seconds(lambda: a @ a) / 1e9:.0f} GFLOP/s here.")
