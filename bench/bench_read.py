"""report and script on perf's own recordings, beside perf."""

from __future__ import annotations

import os
import re
import subprocess
from pathlib import Path

from harness import Command, interleave, ratios, show, walls
from large_profile import repeated
from recordings import CACHE, of_clang, of_python
from support.interpreters import find_python
from support.peers.perf_peer import perf_record
from support.running import CORECUT

# The system's Python has no frame pointers, so its chains are short and end in garbage. Those of
# 3.15 are whole and deep.
# (interpreter, call graph, samples, how many times faster report must be)
CASES = [
    ("system", "flat", 1_300_000, 20),
    ("3.15", "fp", 186_000, 20),
    ("system", "fp", 186_000, 20),
    ("system", "dwarf", 16_000, 25),
]


def record(folder: Path, python: str, call_graph: str, seconds: float, rate: int) -> Path:
    options = ["-e", "cpu-clock", "-F", str(rate), "-m", "2M"]
    return Path(perf_record(folder, python, call_graph, *options, seconds=seconds))


def compare(name: str, arguments: Command, folder: Path, target: float, rounds: int) -> None:
    home = ["env", f"HOME={CACHE}"]
    commands: list[Command] = [[*home, "perf", *arguments], [*home, CORECUT, *arguments]]
    theirs, ours = interleave(commands, folder, rounds)
    speed = ratios(walls(theirs), walls(ours))
    memory = ratios([cost.memory for cost in ours], [cost.memory for cost in theirs])
    show(f"{name}: time", walls(ours), "s")
    show(f"{name}: times as fast as perf", speed, at_least=target)
    show(f"{name}: peak memory over perf's", memory, at_most=1)


def peak_heap(arguments: Command, folder: Path) -> float:
    """In MB, without the pages of mapped files, which the peak of a whole process includes."""
    command = [str(word) for word in [CORECUT, *arguments]]
    peak = 0
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        status = Path(f"/proc/{process.pid}/status")
        while process.poll() is None:
            for line in status.read_text().splitlines():
                if line.startswith("RssAnon:"):
                    peak = max(peak, int(line.split()[1]))
    return peak / 1024


def scaling(name: str, recording: Path, samples: int, folder: Path) -> None:
    """The samples are repeated, so that both sizes hold the same distinct stacks."""
    sizes = [repeated(recording, folder / f"x{n}.data", samples * n) for n in (1, 10)]
    for view in (["report", "--stdio"], ["script"]):
        runs: list[Command] = [[*view, "-i", path] for path in sizes]
        small, large = interleave([[CORECUT, *run] for run in runs], folder)
        growth = ratios(walls(large), walls(small))
        show(f"{view[0]}, {name}: time at ten times the samples", growth, at_most=10)
        small_heap, large_heap = (peak_heap(run, folder) for run in runs)
        show(
            f"{view[0]}, {name}: heap at ten times the samples",
            large_heap / small_heap,
            at_most=1.1,
        )
    for path in sizes:
        path.unlink()


def compare_reading(kind: str, path: Path, target: float, folder: Path) -> None:
    """The recording is read just as perf wrote it."""
    stats = subprocess.check_output([str(CORECUT), "report", "--stats", "-i", path], text=True)
    samples = int(re.findall(r"SAMPLE events: +(\d+)", stats)[0])
    name = f"{samples:,} {kind}"
    compare(f"report, {name}", ["report", "--stdio", "-i", path], folder, target, 5)
    compare(f"script, {name}", ["script", "-i", path], folder, 10, 5)


def run(folder: Path) -> None:
    os.environ.pop("DEBUGINFOD_URLS", None)
    for version, call_graph, samples, target in CASES:
        kind = f"{call_graph}, {version} Python"
        if version != "system" and not find_python(version):
            print(f"  {kind}: not measured, as that interpreter is missing")
            continue
        compare_reading(kind, of_python(version, call_graph, samples), target, folder)
    compare_reading("flat, clang", of_clang(), 5, folder)
    for call_graph in ("flat", "fp"):
        scaling(call_graph, record(folder, "python", call_graph, 5, 20_000), 100_000, folder)
