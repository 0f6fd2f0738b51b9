"""what --off-cpu costs two threads that do little but wake each other"""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path

from harness import Command, ratios, show
from support.building import build
from support.interpreters import need_python
from support.running import CORECUT

IN_PYTHON = Path(__file__).with_name("switching_work.py")
RECORD: Command = [CORECUT, "record", "-N", "-e", "cpu-clock", "-o", "perf.data"]
TURNS = 3


def times_of(command: Command, folder: Path) -> tuple[float, float]:
    """The seconds for which one of the threads lived, and ran."""
    output = subprocess.check_output(command, cwd=folder, stderr=subprocess.DEVNULL)
    _, lived, ran = output.split()[:3]
    return int(lived) / 1e9, int(ran) / 1e9


def measure(name: str, work: Command, folder: Path) -> None:
    bare, plain, ours, sizes = [], [], [], []
    for _ in range(TURNS):
        bare.append(times_of(work, folder))
        plain.append(times_of([*RECORD, "--", *work], folder))
        ours.append(times_of([*RECORD, "--off-cpu", "--", *work], folder))
        sizes.append((folder / "perf.data").stat().st_size / 1e6 / ours[-1][0])
    (bare_wall, bare_cpu), (plain_wall, _), (wall, cpu) = (zip(*r) for r in (bare, plain, ours))
    show(f"{name}: time, over that with no profiler", ratios(wall, bare_wall), at_most=1.3)
    show("  CPU time", ratios(cpu, bare_cpu))
    show("  time without --off-cpu", ratios(plain_wall, bare_wall))
    show("  the file, for each second", sizes, "MB", at_most=2)


def run(folder: Path) -> None:
    if os.geteuid():
        print("  needs root", file=sys.stderr)
        return
    program = build("record/switching.c", folder / "switching", "-O1", "-pthread")
    cpus = [str(cpu) for cpu in sorted(os.sched_getaffinity(0))[-2:]]
    one, both = (["taskset", "-c", chosen] for chosen in (cpus[-1], ",".join(cpus)))
    measure("C, one CPU", [*one, program, "250000"], folder)
    measure("C, two CPUs", [*both, program, "100000"], folder)
    measure("Python, two CPUs", [*both, need_python(), IN_PYTHON, "60000"], folder)
