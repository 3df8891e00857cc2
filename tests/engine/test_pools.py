import os
import subprocess
import sys

import pytest

PROGRAM = """
import gc, os, sys
from markova.engine.pools import Pool

pool = Pool(None)
handles = pool.hold(abs, [(-1,)])
{action}
print(len(os.listdir(os.environ["TMPDIR"])))
"""
EXIT_IN_FORKED_CHILD = """
import warnings
warnings.simplefilter("ignore", DeprecationWarning)
os.wait() if os.fork() else sys.exit()
"""


@pytest.mark.parametrize(
    ("action", "directory_count"),
    [
        pytest.param("del pool; gc.collect()", 0, id="collected"),
        pytest.param("", 1, id="alive_at_exit"),
        pytest.param(
            EXIT_IN_FORKED_CHILD, 1, id="forked", marks=pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
        ),
    ],
)
def test_the_temporary_directory_is_removed_without_a_warning(tmp_path, action, directory_count):
    command = [sys.executable, "-W", "error", "-c", PROGRAM.format(action=action)]
    result = subprocess.run(command, env=os.environ | {"TMPDIR": str(tmp_path)}, capture_output=True, text=True)
    assert (result.stdout, result.stderr) == (f"{directory_count}\n", "")
    assert list(tmp_path.iterdir()) == []
