"""Timing, and printing the results as Markdown."""

import ctypes
import os
import re
import subprocess
import time
from pathlib import Path

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
SERIES = DATA / "series"


def seconds(call, budget=0.4):
    """The best wall-clock time of as many calls as fit the budget, and of two at least unless one takes seconds."""
    times = []
    while not times or sum(times) < budget or (budget and len(times) < 2 and times[0] < 2):
        begin = time.perf_counter()
        call()
        times.append(time.perf_counter() - begin)
    return min(times)


def time_estimator(model, train, y, test):
    """Seconds to fit and to predict, and the predictions. A call that takes over a second is made only once."""
    results = []
    for call in (lambda: model.fit(train, y)), (lambda: model.predict(test)):
        begin, result = time.perf_counter(), call()
        first = time.perf_counter() - begin
        results.append(first if first > 1 else min(first, seconds(call, 0.25)))
    return *results, result


def peak_growth(call):
    """Megabytes by which the call raises the peak of resident memory. It needs Linux and its C library."""

    def megabytes(field):
        return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024

    ctypes.CDLL(None).malloc_trim(0)  # or the call would reuse freed memory unseen
    Path("/proc/self/clear_refs").write_text("5")  # forgets this process's peak so far
    before = megabytes("VmRSS")
    call()
    return megabytes("VmHWM") - before


def process(command, folder, given=Path(os.devnull)):
    """Seconds, megabytes at the peak, and the output. Python buffers, and keeps its bytecode, as it does by default."""
    usual = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    with given.open() as stdin, (folder / "out").open("w") as stdout:
        began, timed = time.perf_counter(), ["/usr/bin/time", "-f", "%M", "-o", folder / "peak", *command]
        subprocess.run(timed, stdin=stdin, stdout=stdout, stderr=subprocess.DEVNULL, env=usual, check=True)
    return time.perf_counter() - began, int((folder / "peak").read_text()) / 1024, (folder / "out").read_text()


def heading(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def ratio(value):
    return f"{value:.{2 if value < 0.1 else int(value < 9.95)}f}x"
