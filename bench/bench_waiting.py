"""what record --wall costs with 10,000 suspended tasks, beside py-spy and Python 3.15's sampler"""

from __future__ import annotations

import os
import shutil
import subprocess
import time
from pathlib import Path

from harness import Command, show
from support.interpreters import find_python, need_python
from support.running import CORECUT
from twins import set_apart

SERVICE = Path(__file__).with_name("crowded_service.py")
TASKS = 10_000
LEAD_SECONDS = 3
SECONDS = 3
ROUNDS = 3


def figures_of(twin: subprocess.Popen[str]) -> list[float]:
    (line,) = [line for line in twin.communicate()[0].splitlines() if line.startswith("figures")]
    return [float(word) for word in line.split()[1:4]]


def beside_a_twin(profiled: Command, python: str, folder: Path) -> tuple[float, float, float]:
    """The target's slowdown and the profiler's share of a core, in percent, and its peak MB."""
    start = time.monotonic() + LEAD_SECONDS
    settings = (max(os.sched_getaffinity(0)), start, start + SECONDS, TASKS)
    service: Command = [SERVICE, *map(str, settings)]
    with set_apart("ours") as here, set_apart("rival") as there:
        twins = [
            subprocess.Popen(
                command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
            )
            for command in ([*here, *profiled, *service], [*there, python, *service])
        ]
        (cost, share, peak), (plain, _, _) = map(figures_of, twins)
    return 100 * (cost / plain - 1), 100 * share, peak


def measure(name: str, profiled: Command, python: str, folder: Path, is_ours: bool) -> None:
    slowdown, share, peak = zip(*(beside_a_twin(profiled, python, folder) for _ in range(ROUNDS)))
    show(f"{name}: the target slows by", slowdown, "%", at_most=3 if is_ours else None)
    show("  the profiler's share of a core", share, "%", at_most=10 if is_ours else None)
    show("  its memory", peak, "MB", at_most=150 if is_ours else None)


def run(folder: Path) -> None:
    python = need_python()
    wall: Command = [CORECUT, "record", "-o", "perf.data", "--wall", "--"]
    measure(f"record --wall, {TASKS:,} tasks", [*wall, python], python, folder, True)
    if shutil.which("py-spy"):
        spy: Command = ["py-spy", "record", "--idle", "-f", "raw", "-o", "spy", "--", python]
        measure("py-spy --idle, which sees no tasks", spy, python, folder, False)
    if newest := find_python("3.15"):
        measure("record --wall on 3.15", [*wall, newest], newest, folder, True)
        sampler: Command = [newest, "-m", "profiling.sampling", "run", "--async-aware"]
        sampler = [*sampler, "--async-mode", "all", "--collapsed", "-o", "tachyon"]
        measure("3.15's sampler, all tasks", sampler, newest, folder, False)
