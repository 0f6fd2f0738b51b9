"""what recording costs under a deep stack of Python frames, over a bare perf timer"""

from __future__ import annotations

import os
import sys
from pathlib import Path

from bench_record import PERF, RECORD
from harness import show
from support.interpreters import find_python
from twins import slowdown

TURNS = 5


def run(folder: Path) -> None:
    if os.geteuid():
        print("  needs root", file=sys.stderr)
        return
    ours, perf = [*RECORD, "--"], [*PERF, "-o", "bare.data", "--"]
    for python in filter(find_python, ("system", "3.14")):
        for depth, target in ((0, 1.02), (150, 1.02), (900, 1.10)):
            cpu = [slowdown(ours, perf, folder, depth=depth, python=python) for _ in range(TURNS)]
            show(f"CPU time, {depth} frames deeper, Python {python}", cpu, at_most=target)
