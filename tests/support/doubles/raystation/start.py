"""Starts the host, leaving neither the tests' folders on the path nor our settings in the environment."""

import importlib
import os
import sys
from pathlib import Path

if __name__ == "__main__":
    here = Path(__file__).resolve().parent
    sys.path[:] = [str(here.parents[1])] + [entry for entry in sys.path if Path(entry).resolve() != here]
    # Idle BLAS threads spin, and the matrices here are small.
    ours = "OPENBLAS_NUM_THREADS" not in os.environ
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    host = importlib.import_module("doubles.raystation.host")
    if ours:
        del os.environ["OPENBLAS_NUM_THREADS"]
    del sys.path[0]
    host.main(*sys.argv[1:])
