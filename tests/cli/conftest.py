import io
import shutil
import sys

import pytest

from markova.cli import run


@pytest.fixture
def markova_command(capsys, tmp_path, monkeypatch):
    """Runs a command line in an empty folder, checks its status, and returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments, stdin="", status=0):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        found, printed = run(list(map(str, arguments))), capsys.readouterr()
        assert found == status, printed.err
        return printed

    return call


@pytest.fixture
def command(markova_command, tmp_path, examples):
    """Runs a line among the examples. Returns its output, or its message if it must fail; `err` has its notes."""
    for folder in examples, examples / "automata":
        shutil.copytree(folder, tmp_path, dirs_exist_ok=True)

    def call(line, stdin="", status=0):
        out, call.err = markova_command(*line.split(), stdin=stdin, status=status)
        return call.err.splitlines()[-1] if status else out

    return call
