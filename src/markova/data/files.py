"""Bytes and text in, whole files out."""

import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from markova.errors import InputError

PathLike = str | os.PathLike[str]
LONGEST_LINE = 20_000_000
_UNDECODED = re.compile("[\udc80-\udcff]")


def source_name(path: PathLike) -> str:
    """What messages call this input."""
    return "standard input" if str(path) == "-" else str(path)


def format_suffix(path: PathLike | None) -> str:
    """In lower case, and less any .gz."""
    return Path(str(path).lower().removesuffix(".gz")).suffix


def opener_of(path: PathLike) -> Any:
    return gzip.open if str(path).lower().endswith(".gz") else open


@contextmanager
def _opened(path: PathLike, source: str | None = None) -> Iterator[Any]:
    """A file's bytes, unpacked if its name ends in .gz. "-" is standard input."""
    try:
        if str(path) == "-":
            if sys.stdin is None:
                raise InputError("standard input: is closed")
            yield sys.stdin.buffer
        else:
            with opener_of(path)(Path(path), "rb") as stream:
                yield stream
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{source or path}: not a complete gzip file ({error})") from None
    except OSError as error:
        raise InputError(f"{source or path}: cannot be read ({error.strerror})") from None


def read_bytes(path: PathLike, source: str | None = None) -> bytes:
    with _opened(path, source) as stream:
        return stream.read()


def read_lines(path: PathLike, encoding: str | None = None) -> Iterator[str]:
    """The lines of `read_text`, one at a time."""
    with _opened(path) as stream:
        text = io.TextIOWrapper(stream, _checked(encoding), "surrogateescape", newline="")
        try:
            for number, line in enumerate(iter(partial(text.readline, LONGEST_LINE), ""), 1):
                if len(line) == LONGEST_LINE:
                    raise InputError(f"{source_name(path)}, line {number}: is over {LONGEST_LINE:,} characters long")
                if "\0" in line or not (line.isascii() or _UNDECODED.search(line) is None):
                    raise _not_text(source_name(path), number, encoding)
                yield line.removeprefix("\ufeff") if number == 1 else line
        except UnicodeError:
            raise _not_text(source_name(path), 1, encoding) from None
        finally:
            text.detach()


def _not_text(source: str, line: int, encoding: str | None) -> InputError:
    advice = "name the file's encoding with --encoding, such as cp1252 or utf-16"
    return InputError(f"{source}, line {line}: not {encoding or 'UTF-8'} text; {advice}")


def _checked(encoding: str | None) -> str:
    try:
        "".encode(encoding or "utf-8")
    except LookupError:
        raise InputError(f"--encoding: {encoding!r} is unknown; give a name such as cp1252 or utf-16") from None
    return encoding or "utf-8"


def decode(data: bytes, source: str, encoding: str | None = None) -> str:
    """Bytes as text: UTF-8 unless `encoding` names another, less any byte-order mark."""
    try:
        return data.decode(_checked(encoding)).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise _not_text(source, data.count(b"\n", 0, error.start) + 1, encoding) from None


def read_text(path: PathLike, encoding: str | None = None) -> str:
    """The text of a file, with its line ends as they are. "-" is standard input."""
    return decode(read_bytes(path), source_name(path), encoding)


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a path to write to, which becomes `path` only if the block succeeds.

    A device or a pipe cannot be replaced, so it is yielded itself.
    """
    given = Path(path)
    try:
        # /dev/stdout resolves to an ordinary file when the shell has redirected it to one.
        if (given.exists() and not given.is_file()) or given.absolute().parent in (Path("/dev"), Path("/dev/fd")):
            yield given
            return
        target = Path(os.path.realpath(given))
        draft = target.with_name(f".markova-{os.urandom(6).hex()}{given.suffix}")
        draft.touch(exist_ok=False)
        try:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield draft
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror})") from None


@contextmanager
def written_text(path: PathLike) -> Iterator[IO[str]]:
    """UTF-8 with its line ends as given, packed if the name ends in .gz, which becomes `path` if the block succeeds."""
    opener = opener_of(path)
    with atomic_path(path) as draft, opener(draft, "wt", encoding="utf-8", errors="surrogateescape", newline="") as out:
        yield out
