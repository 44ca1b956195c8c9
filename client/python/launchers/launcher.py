#!python
"""Runs the package's program of this script's name, without the wait for importing NumPy."""

import importlib.util
import os
import signal
import sys

spec = importlib.util.find_spec("gcompute")
assert spec and spec.origin
program = os.path.join(os.path.dirname(spec.origin), "bin", os.path.basename(sys.argv[0]))
for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # by Python, and the program would inherit that
    signal.signal(ignored, signal.SIG_DFL)
os.execv(program, [program, *sys.argv[1:]])
