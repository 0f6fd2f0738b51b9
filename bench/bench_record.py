"""what recording costs, beside perf and py-spy"""

from __future__ import annotations

import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from harness import Command, show
from support.interpreters import need_python
from support.recording import closing
from support.running import CORECUT
from twins import slowdown

SERVICE = Path(__file__).with_name("record_service.py")
PERF = ["perf", "record", "-q", "-N", "-B", "--no-bpf-event", "-e", "cpu-clock", "-F", "999"]
RECORD: Command = [CORECUT, "record", "-o", "perf.data", "-N", "-e", "cpu-clock"]


@dataclass
class Run:
    start: float  # seconds until the command's first instruction
    wall: float
    cpu: float  # the target's own
    recorder_cpu: float  # in all, start-up included
    stderr: str


def run_service(profiler: Command, folder: Path, rounds: int, processes: int = 1) -> Run:
    service = [need_python(), SERVICE, str(rounds), str(processes)]
    command: Command = [*profiler, "sh", "-c", 'date +%s.%N; exec "$@"', "sh", *service]
    with open(folder / "out", "w+") as out, open(folder / "err", "w+") as err:
        began = time.time()
        child = subprocess.Popen(command, cwd=folder, stdout=out, stderr=err)
        _, child.returncode, usage = os.wait4(child.pid, 0)
    lines = (folder / "out").read_text().splitlines()
    start, wall, cpu = (float(line) for line in lines if line[:1].isdigit())
    total = usage.ru_utime + usage.ru_stime
    return Run(start - began, wall, cpu, total - cpu, (folder / "err").read_text())


def show_target_cost(folder: Path) -> None:
    perf = [*PERF, "-o", "bare.data", "--"]
    cpu = [slowdown([*RECORD, "--"], perf, folder) for _ in range(15)]
    show("target's CPU time, over that under a bare perf record", cpu, at_most=1.02)
    cpu = [slowdown([*RECORD, "--"], perf, folder, awaiters=25) for _ in range(9)]
    show("the same, in tasks that 25 coroutines await", cpu)
    bare: list[Run] = []
    ours: list[Run] = []
    for turn in range(10):
        sides = [(PERF, bare), (RECORD, ours)]
        for profiler, runs in sides if turn % 2 else reversed(sides):
            runs.append(run_service([*profiler, "--"], folder, 60))
    show("until the command starts", [run.start * 1000 for run in ours], "ms", at_most=150)
    usual = statistics.median(run.wall for run in bare)
    show("target's wall time, over that under perf", [run.wall / usual for run in ours])
    if shutil.which("py-spy"):
        show(
            "the same under py-spy --native", [wall_under_py_spy(folder) / usual for _ in range(2)]
        )


def wall_under_py_spy(folder: Path) -> float:
    spy: Command = ["py-spy", "record", "--native", "-r", "999", "-f", "raw", "-o", "spy", "--"]
    command: Command = [*spy, need_python(), SERVICE, "60", "1"]
    output = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
    return next(float(line) for line in output.splitlines() if line[:1].isdigit())


def show_recorder_cost(folder: Path) -> None:
    cores = min(len(os.sched_getaffinity(0)), 2)
    timed: Command = ["/usr/bin/time", "-f", "%M", "-o", "peak", *RECORD, "--"]
    run = run_service(timed, folder, 3000, cores)
    show("recorder's CPU for each busy core", 100 * run.recorder_cpu / run.cpu, "%", at_most=2)
    show("recorder's peak memory", int((folder / "peak").read_text()) / 1024, "MB", at_most=100)


def show_file_size(folder: Path) -> None:
    def size(*profiler: str | Path) -> float:
        cpu = run_service([*profiler, "--"], folder, 1500).cpu
        return (folder / "perf.data").stat().st_size / cpu

    dwarf = size(*PERF, "--call-graph", "dwarf")
    show("perf's file with --call-graph dwarf, over ours", dwarf / size(*RECORD), at_least=25)
    show("the same, over ours with -z", dwarf / size(*RECORD, "-z"))


def show_losses(folder: Path) -> None:
    cores = len(os.sched_getaffinity(0))
    run = run_service([*RECORD, "-F", "10000", "--"], folder, 800, cores)
    figures = closing(run.stderr)
    lost = figures["lost"] + (figures["truncated"] if "ring was full" in run.stderr else 0)
    show(f"samples lost at 10 kHz on {cores} cores", lost, "%", at_most=0)
    skipped = re.search(r"ticks skipped: (\d+)", run.stderr)
    ticks = int(skipped[1]) if skipped else 0
    show("timer ticks that the kernel skipped there", 100 * ticks / figures["samples"], "%")
    show("rate achieved there", figures["rate"], "Hz")


def run(folder: Path) -> None:
    if os.geteuid():
        print("  needs root", file=sys.stderr)
        return
    show_target_cost(folder)
    show_recorder_cost(folder)
    show_file_size(folder)
    show_losses(folder)
