"""Agreement with OpenFst, through its own reader and writer. It runs in openfst_server.py, under Python 3.14."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from fst_reference import machines, strings
from hypothesis import given, settings
from pytest import approx

from markova import fst

INTERPRETER = Path(__file__).resolve().parents[2] / ".venv" / "python3.14" / "bin" / "python"


class OpenFstClient:
    def __init__(self, process, directory):
        self._process, self._machine_path, self._symbols_path = process, directory / "m.att", directory / "symbols"
        self.call_function("write_symbols", str(self._symbols_path))

    def call_function(self, function_name, *arguments):
        arguments = [self._format_machine(value) if isinstance(value, fst.Fst) else value for value in arguments]
        print(json.dumps([function_name, *arguments]), file=self._process.stdin, flush=True)
        line = self._process.stdout.readline()
        assert line, f"the OpenFst server exited with status {self._process.wait()}"
        response = json.loads(line)
        assert "error" not in response, response["error"]
        return response["result"]

    def _format_machine(self, machine):
        fst.write(machine, self._machine_path)
        return self._machine_path.read_text()

    def parse_machine(self, text):
        self._machine_path.write_text(text)
        return fst.read(self._machine_path, input_symbols=self._symbols_path, output_symbols=self._symbols_path)


@pytest.fixture(scope="module")
def openfst(tmp_path_factory):
    skip_or_fail = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    if not INTERPRETER.exists():
        skip_or_fail(f"{INTERPRETER} does not exist; `make test` creates it if pynini installs under python3.14")
    command = [INTERPRETER, Path(__file__).with_name("openfst_server.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        if process.stdout.readline() != "ready\n":
            skip_or_fail(f"{INTERPRETER} cannot import pywrapfst")
        yield OpenFstClient(process, tmp_path_factory.mktemp("openfst"))


@settings(max_examples=50)
@given(machines(), machines(), strings, strings)
def test_operations(openfst, a, b, x, y):
    results = fst.compose(a, b), fst.union(a, b), fst.concatenate(a, b), fst.remove_epsilons(a)
    for actual, (text, total_cost) in zip(results, openfst.call_function("apply_operations", a, b), strict=True):
        expected = openfst.parse_machine(text)
        assert fst.score(actual, [x], [y]) == approx(fst.score(expected, [x], [y]), abs=1e-4)  # it prints six digits
        if total_cost is not None:
            assert fst.log_total(actual) == approx(-total_cost, abs=1e-5)


@settings(max_examples=50)
@given(machines(n_states=6, n_arcs=15))
def test_best_paths(openfst, machine):
    paths = fst.best_paths(openfst.parse_machine(openfst.call_function("find_shortest_paths", machine, 30)), 100)
    assert [path.log_weight for path in fst.best_paths(machine, 30)] == approx([p.log_weight for p in paths], abs=1e-4)


@settings(max_examples=50)
@given(machines(n_states=8, n_arcs=12, acceptor=True, symbols="ab"))
def test_minimal_sizes(openfst, machine):
    final_log_weights = np.where(machine.graph.stops > -np.inf, 0, -np.inf)
    unweighted = fst.trim(machine.reweighted(np.zeros(machine.n_arcs), final_log_weights)).replaced(log_start=0.0)
    deterministic_count, minimal_count = openfst.call_function("count_states", unweighted)
    assert fst.determinise(unweighted, best=True).n_states == deterministic_count
    assert fst.minimise(unweighted, best=True).n_states == minimal_count
