"""what the in-process agent costs the program, at its default rate"""

from __future__ import annotations

from pathlib import Path

from harness import Command, show
from support.running import CORECUT
from support.unprivileged import refusing
from twins import slowdown

AGENT: Command = [CORECUT, "record", "-o", "perf.data", "-N", "--method", "agent", "--"]
TURNS = 7


def run(folder: Path) -> None:
    cases: list[tuple[str, Command, int, float | None]] = [
        ("CPU time over an unprofiled twin's, perf events allowed", AGENT, 0, 1.03),
        ("the same, with 200 idle threads", AGENT, 200, 1.03),
        ("the same, perf events refused", [*refusing("perf_event_open"), *AGENT], 0, 1.03),
        ("the same, with no profiler on either", [], 0, None),
    ]
    for name, profiler, threads, target in cases:
        show(name, [slowdown(profiler, [], folder, threads) for _ in range(TURNS)], at_most=target)
