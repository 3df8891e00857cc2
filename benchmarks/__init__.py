"""Speed and memory beside the peers. docs/benchmarks.md gives the method and the current figures."""

import logging
import os

# Where these are set they hold the peers' linear algebra to an old processor's instructions.
for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(name, None)
logging.disable(logging.WARNING)
