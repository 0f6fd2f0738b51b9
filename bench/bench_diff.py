"""diff beside perf diff, and how often it is right about real runs."""

from __future__ import annotations

import json
import subprocess
from pathlib import Path
from typing import Any

from bench_read import compare
from harness import show
from recordings import of_python
from support.building import build
from support.running import CORECUT

SAMPLES = 400_000
RUNS_A_SIDE = 10
COMPARISONS = 20


def speed(folder: Path) -> None:
    for call_graph in ("flat", "fp"):
        paths = [of_python("system", call_graph, SAMPLES, take) for take in (1, 2)]
        name = f"diff, about {SAMPLES:,} {call_graph}"
        compare(name, ["diff", *paths], folder, 10, 7)


def compare_runs(folder: Path, slowdown: str) -> Any:
    commands = ["./work 1", f"./work {slowdown}"]
    options = ["--json", "-F", "9999", "--repeat", str(RUNS_A_SIDE), "--run", *commands]
    return json.loads(subprocess.check_output([str(CORECUT), "diff", *options], cwd=folder))


def real_rates(folder: Path) -> None:
    build(Path(__file__).parent / "fixed_work.c", folder / "work", "-O1")
    alarms = finds = 0
    for _ in range(COMPARISONS):
        same = compare_runs(folder, "1")
        changes = [row[key] for row in same["rows"] for key in ("self", "children")]
        alarms += any(change["significant"] for change in [same["total"], *changes])
        (row,) = (row for row in compare_runs(folder, "1.1")["rows"] if row["symbol"] == "encode")
        finds += row["self"]["significant"] and row["self"]["delta"] > 0
    show(f"real runs: identical programs flagged, of {COMPARISONS}", alarms, "")
    show(f"real runs: 10% on a fifth of the time found, of {COMPARISONS}", finds, "")


def run(folder: Path) -> None:
    speed(folder)
    real_rates(folder)
