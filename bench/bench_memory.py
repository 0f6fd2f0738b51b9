"""What record --memory costs, beside memray and heaptrack."""

from __future__ import annotations

import re
import subprocess
from pathlib import Path

from harness import Command, show
from support.building import build
from support.needs import need_folder, need_tool
from support.running import CORECUT
from twins import set_apart

TURNS = 15
RECORD: Command = [CORECUT, "record", "-o", "perf.data", "-q", "--memory", "--"]


def slowdown(profiled: Command, plain: Command, folder: Path) -> float:
    """Twins move to one core and do the same work there. Each prints its CPU time."""
    with set_apart("ours") as here, set_apart("plain") as there:
        twins = [
            subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
            for command in ([*here, *profiled], [*there, *plain])
        ]
        outputs = [twin.communicate()[0] for twin in twins]
    ours, theirs = (float(re.findall(rb"^\d+\.\d+$", text, re.M)[0]) for text in outputs)
    return ours / theirs


def compare(name: str, command: Command, plain: Command, folder: Path, most: float | None) -> None:
    turns = [slowdown(command, plain, folder) for _ in range(TURNS if most else 1)]
    show(name, turns, at_most=most)


def added_megabytes(python: Path, folder: Path) -> float:
    program = (
        "import re; held = [bytes(1000) for _ in range(1000000)]\n"
        "for _ in range(100000): bytes(100000)\n"
        r"print(re.search(r'VmHWM:\s+(\d+)', open('/proc/self/status').read())[1])"
    )
    plain: Command = [python, "-c", program]
    ours, theirs = (
        int(subprocess.check_output(command, cwd=folder)) for command in ([*RECORD, *plain], plain)
    )
    return (ours - theirs) * 1024 / 1e6


def run(folder: Path) -> None:
    python = need_folder("CORECUT_INTERPRETERS") / "memray/bin/python"
    script: Command = [Path(__file__).with_name("allocating_work.py"), "400"]
    work: Command = [python, *script]
    memray: Command = [python, "-m", "memray", "run", "-q", "-f", "-o", "memray.bin"]
    whole: Command = [*memray, "--native", "--trace-python-allocators"]
    compare("Python: corecut", [*RECORD, *work], work, folder, 1.12)
    compare(
        "Python: memray, without objects or native stacks", [*memray, *script], work, folder, None
    )
    compare("Python: memray, with both", [*whole, *script], work, folder, None)
    work = [build("memory/objects.cpp", folder / "objects", "-O2", "-std=c++17", "-w"), "500"]
    compare("C++: corecut", [*RECORD, *work], work, folder, 1.10)
    compare("C++: heaptrack", [need_tool("heaptrack"), *work], work, folder, None)
    show(
        "memory added to a program that holds 1 GB",
        added_megabytes(python, folder),
        "MB",
        at_most=20,
    )
    show("file, for 11 GB allocated", (folder / "perf.data").stat().st_size / 1e6, "MB", at_most=5)
