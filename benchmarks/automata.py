"""Automata beside OpenFst. Memory is the peak above the inputs, each side in a process of its own.

A problem returns Markova's call, the arguments of `openfst_jobs.measure_job`, and a function that compares results.
"""

import multiprocessing
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import python314
from benchmarks.automata_problems import scattered, tagging
from benchmarks.measure import heading, peak_growth, process, ratio, row, seconds
from markova import fst


def write_machines(directory, *machines):
    """Write `machines` in OpenFst's text format, and return their paths."""
    paths = [directory / f"machine{index}.att" for index in range(len(machines))]
    for machine, path in zip(machines, paths, strict=True):
        fst.write(machine, path)
    return paths


def mostly_equal(ours, theirs):
    """Single precision turns a few near ties."""
    return np.mean(np.equal(ours, theirs)) > 0.999


def decoding(directory):
    model, lexicon, sentences = tagging(3, 20_000)
    lines = list(map(" ".join, sentences))

    def ours():
        return [" ".join(paths[0].input) for paths in fst.decode([model, lexicon], outputs=lines)]

    return ours, ("prepare_decoding", *write_machines(directory, model, lexicon), lines), mostly_equal


def composing(*shape, epsilons=0.0):
    def problem(directory):
        a, b = (scattered(*shape, seed, epsilons) for seed in (1, 2))

        def agree(product, best_cost):
            return product.n_arcs > 2e6 and abs(fst.best_paths(product)[0].log_weight + best_cost) < 1e-4

        return lambda: fst.compose(a, b), ("prepare_composition", *write_machines(directory, a, b)), agree

    return problem


def listing(make):
    def problem(directory):
        machine = make()

        def agree(paths, costs):
            return np.allclose([-path.log_weight for path in paths], costs, rtol=1e-5)

        return lambda: fst.best_paths(machine, 1000), ("prepare_best_paths", *write_machines(directory, machine)), agree

    return problem


def lattice(n_sentences):
    model, lexicon, sentences = tagging(3, n_sentences)
    return fst.compose(model, fst.compose(lexicon, fst.string([word for words in sentences for word in words])))


PROBLEMS = {
    "Trigram cascade, 20,000 sentences": decoding,
    "Composition, 4 million arcs": composing(700, 20, 48),
    "Composition with epsilons, 5 million arcs": composing(450, 20, 40, epsilons=0.1),
    "1,000 best: a sentence's lattice": listing(lambda: lattice(1)),
    "1,000 best: a 1,000-word lattice": listing(lambda: lattice(42)),
    "1,000 best: cyclic, 500,000 arcs": listing(lambda: scattered(50_000, 10, 50, 0)),
}


def measure_memory(name):
    with tempfile.TemporaryDirectory() as directory:
        call = PROBLEMS[name](Path(directory))[0]
    small = scattered(40, 3, 3, 0, 0.1)  # loads the compiled code
    fst.best_paths(fst.compose(small, small)), fst.best_paths(small), fst.decode(small, ["s1"])
    return peak_growth(call)


def whole_processes(directory):
    """OpenFst reads its binary files, and Markova reads text."""
    model, lexicon, sentences = tagging(3, 20_000)
    for name, machine in ("model", model), ("lexicon", lexicon):
        fst.write(machine, directory / f"{name}.wfst")
        python314.call_function(
            "openfst_jobs", "convert_to_binary", *write_machines(directory, machine), directory / f"{name}.fst"
        )
    (directory / "plain").write_text("".join(" ".join(words) + "\n" for words in sentences))
    (directory / "quoted").write_text("".join('"' + '" "'.join(words) + '"\n' for words in sentences))
    script = Path(__file__).with_name("with_openfst.py")
    peer = [python314.INTERPRETER, script, directory / "model.fst", directory / "lexicon.fst"]
    their_time, their_peak, expected = min(process(peer, directory, directory / "plain") for _ in range(2))
    for arguments, given in ("fst decode --outputs -", "plain"), ("carmel -sribIEQW", "quoted"):
        command = [
            sys.executable,
            "-m",
            "markova",
            *arguments.split(),
            directory / "model.wfst",
            directory / "lexicon.wfst",
        ]
        spent, peak, found = min(process(command, directory, directory / given) for _ in range(2))
        assert mostly_equal(found.splitlines(), expected.splitlines())
        row(
            f"The same as a process: `{arguments}`",
            f"{spent:.3g}",
            f"{their_time:.3g}",
            ratio(their_time / spent),
            f"{peak:.0f}",
            f"{their_peak:.0f}",
        )


def cpu_seconds(call):
    call()
    began = time.process_time()
    call()
    return f"{time.process_time() - began:.3f}"


def compare_with_openfst():
    heading("Automata", "Job", "Markova, s", "OpenFst, s", "Ratio", "Markova, MB", "OpenFst, MB")
    with (
        tempfile.TemporaryDirectory() as directory,
        multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool,
    ):
        for name, problem in PROBLEMS.items():
            ours, peer_job, agree = problem(Path(directory))
            peer_memory, expected, peer_time = python314.call_function("openfst_jobs", "measure_job", *peer_job)
            assert agree(ours(), expected), name
            our_time, our_memory = seconds(ours), pool.apply(measure_memory, (name,))
            times = f"{our_time:.3g}", f"{peer_time:.3g}", ratio(peer_time / our_time)
            row(name, *times, f"{our_memory:.0f}", f"{peer_memory:.0f}")
            if problem is decoding:
                whole_processes(Path(directory))


def main():
    if python314.can_import("pynini"):
        compare_with_openfst()
    else:
        print(f"\n{python314.INTERPRETER} cannot import pynini: the comparison with OpenFst is skipped.")
    heading("Automata on one thread", "Job", "CPU seconds")
    os.environ["MARKOVA_THREADS"] = "1"
    *trigram, sentences = tagging(3, 2000)
    row("Trigram cascade, 2,000 sentences", cpu_seconds(lambda: list(fst.decode(trigram, outputs=sentences))))
    *bigram, sentences = tagging(2, 1000)
    row(
        "Nine EM iterations, bigram cascade, 24,000 words",
        cpu_seconds(lambda: fst.train(bigram, outputs=sentences, max_iter=8, tol=0)),
    )
    chain, rewrite = fst.string("ab" * 500_000), fst.Fst([(0, 0, "a", "x", 0.5), (0, 0, "b", None, 1)], final=0)
    row(
        "A chain of a million states: compose, best path",
        cpu_seconds(lambda: fst.best_paths(fst.compose(chain, rewrite))),
    )
    del os.environ["MARKOVA_THREADS"]
