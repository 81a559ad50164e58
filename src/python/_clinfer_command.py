"""The `clinfer` command of a wheel. It stands outside the package, whose import would delay every start."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores these, and the program would inherit that.
    for each in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(each, signal.SIG_DFL)
    os.execv(Path(__file__).with_name("clinfer") / "clinfer", ["clinfer", *sys.argv[1:]])
