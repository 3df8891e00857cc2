"""Runs the peers that have no build for Python 3.15 in the Python 3.14 environment that `make bench` creates.

A peer is timed inside that process, so neither start-up nor serialization counts against it.
"""

import os
import pickle
import subprocess
import sys
from importlib import import_module
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
INTERPRETER = ROOT / ".venv" / "python3.14" / "bin" / "python"


def can_import(module_name):
    command = [INTERPRETER, "-c", f"import {module_name}"]
    return INTERPRETER.exists() and subprocess.run(command, capture_output=True).returncode == 0


def call_function(module_name, function_name, *arguments):
    """Call a function of `benchmarks.<module_name>` in a new Python 3.14 process, and return its result."""
    request, command = pickle.dumps((module_name, function_name, arguments)), [INTERPRETER, "-m", __name__]
    return pickle.loads(subprocess.run(command, input=request, stdout=subprocess.PIPE, cwd=ROOT, check=True).stdout)


def serve_request():
    module_name, function_name, arguments = pickle.load(sys.stdin.buffer)
    with os.fdopen(os.dup(sys.stdout.fileno()), "wb") as response:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a peer's output must not corrupt the response
        pickle.dump(getattr(import_module(f"benchmarks.{module_name}"), function_name)(*arguments), response)


if __name__ == "__main__":
    serve_request()
