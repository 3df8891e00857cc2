import gzip
import io
import os
import stat

import pytest

from markova.data.files import atomic_path, read_text
from markova.errors import InputError


def test_text_is_utf8_unless_named(tmp_path):
    path = tmp_path / "a.txt"
    path.write_bytes("é".encode("utf-8-sig"))
    assert read_text(path) == "é"
    path.write_bytes("a\né".encode("cp1252"))
    assert read_text(path, "cp1252") == "a\né"
    with pytest.raises(InputError, match=r"line 2: not UTF-8.*--encoding"):
        read_text(path)
    with pytest.raises(InputError, match="'klingon' is unknown"):
        read_text(path, "klingon")


def test_dash_is_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("ω".encode())))
    assert read_text("-") == "ω"


@pytest.mark.parametrize(("name", "cause"), [("absent", "No such file"), ("", "directory"), ("cut.gz", "gzip")])
def test_unreadable_files(tmp_path, name, cause):
    (tmp_path / "cut.gz").write_bytes(gzip.compress(b"1\n2\n")[:-5])
    with pytest.raises(InputError, match=cause):
        read_text(tmp_path / name)


def test_failure_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "model.json"
    path.write_text("old")
    with pytest.raises(ZeroDivisionError), atomic_path(path) as draft:
        draft.write_text("half") / 0
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_link_and_mode_survive(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.write_text("old")
    target.chmod(0o640)
    link.symlink_to(target)
    with atomic_path(link) as draft:
        draft.write_text("new")
    assert (link.is_symlink(), target.read_text(), stat.S_IMODE(target.stat().st_mode)) == (True, "new", 0o640)


def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with atomic_path(tmp_path / "pipe") as draft:
        assert draft == tmp_path / "pipe"
    assert draft.is_fifo()
