"""What every command shares: results on standard output, and notes and progress on standard error."""

import logging
import re
import sys
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import IO, Any

from markova.data.files import written_text
from markova.data.text import printable

QUIET_SECONDS = 1.5  # work that ends sooner needs no progress bar


def note(*lines: str) -> None:
    for line in lines:
        print(printable(line), file=sys.stderr)


def in_option_names(message: str, options: Collection[str] = ()) -> str:
    """A message of the library, in which those of its arguments that are also `options` are spelled as such."""

    def option(name: str) -> str:
        return "-" + name if len(name) == 1 else "--" + name.replace("_", "-")

    fit_options = {*options, "handle_unknown", "family"}  # other commands' messages advise on how to fit, too
    message = re.sub(
        r"\b(\w+)='([\w-]+)'$", lambda m: f"{option(m[1])} {m[2]}" if m[1] in fit_options else m[0], message
    )
    message = re.sub(r"^\w+(?=[:,])", lambda m: option(m[0]) if m[0] in options else m[0], message)
    unmistakable = r"\b(?:min_variance|max_iter|max_arcs|transitions_on|means_on|held_out)\b"
    message = re.sub(unmistakable, lambda m: option(m[0]), message)
    return re.sub(r", a NumPy generator or None|, or first define a markova\.Family so named", "", message)


def text_output(output: str | None) -> AbstractContextManager[IO[str]]:
    """Standard output, or a file that is written whole or not at all."""
    return written_text(output) if output else nullcontext(sys.stdout)


def print_json(content: Any) -> None:
    """JSON has no infinity or NaN, so those are null."""
    import msgspec

    print(
        msgspec.json.encode(
            content, enc_hook=lambda value: str(value) if isinstance(value, str) else value.tolist()
        ).decode()
    )


@contextmanager
def announcing_compilation() -> Iterator[None]:
    class Once(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            note("Compiling for this processor. It takes some seconds, and only the first time.")
            self.setLevel(logging.CRITICAL)

    logger, handler = logging.getLogger("markova.compiling"), Once()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int | None], None]]:
    """A callback that draws a bar once the work has proved long, if a person is watching."""
    began, bar, shown = time.monotonic(), None, None

    def report(task: str, done: int, total: int | None) -> None:
        nonlocal bar, shown
        if bar is None:
            if time.monotonic() - began < QUIET_SECONDS or not sys.stderr.isatty():
                return
            from rich.console import Console
            from rich.progress import BarColumn, Progress

            columns = "{task.description}", BarColumn(), "{task.fields[count]}"
            bar = Progress(*columns, console=Console(stderr=True), transient=True)
            bar.start()
        if (task, total) != shown:
            for old in bar.task_ids:
                bar.remove_task(old)
            shown, _ = (task, total), bar.add_task(task, total=total, count="")
        count = f"{done}{f'/{total}' if total else ''}  {time.monotonic() - began:.0f} s"
        bar.update(bar.task_ids[0], completed=done, count=count)

    try:
        yield report
    finally:
        if bar is not None:
            bar.stop()
