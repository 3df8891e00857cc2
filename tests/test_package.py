"""What importing costs, and that the manual's snippets run."""

import re
import shlex
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from markova.cli import GROUPS, run

ROOT = Path(__file__).resolve().parents[1]


@pytest.mark.parametrize(
    ("program", "heavy"),
    [
        ("import markova; markova.hmm", {"numpy", "numba", "scipy", "sklearn", "matplotlib"}),
        ("import markova; markova.fit([1, 2, 9, 8], 2)", {"sklearn", "matplotlib", "duckdb", "narwhals"}),
    ],
)
def test_heavy_libraries_are_loaded_only_when_used(program, heavy):
    command = [sys.executable, "-c", f"{program}; import sys; print(*sys.modules)"]
    assert not heavy & set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_snippets_run_and_links_lead_somewhere(page, tmp_path, monkeypatch):
    text, names = page.read_text("utf-8"), {"__name__": "snippet"}
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if language == "python":
            exec(code, names)
        for line in code.splitlines() if language == "sh" else ():
            if line.startswith("markova "):
                assert run(shlex.split(line, comments=True)[1:]) == 0, line
    assert [link for link in re.findall(r"\]\(([^)#:]+)[)#]", text) if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("group", GROUPS)
def test_the_reference_lists_every_public_name_and_command(group):
    listed = set(re.findall(r"`([\w-]+)`", (ROOT / "docs" / "reference.md").read_text("utf-8")))
    commands = [name for name in import_module(f"markova.cli.{group}").app if not name.startswith("-")]
    names = {*import_module("markova").__all__, *import_module(f"markova.{group}").__all__, *commands}
    assert names - listed == set(GROUPS)
