"""what `with corecut.record():` costs: to enter, to leave, and while it runs"""

from __future__ import annotations

import json
import os
from pathlib import Path

from harness import show
from support.module.blocks import environment, installed
from support.needs import need_folder
from support.running import run as run_program
from support.unprivileged import open_folder, ordinary_user

TURNS = 7
# Each process enters one block, since the first costs most.
PROGRAM = """
import json, sys, time
exec(sys.argv[1])
def work():
    start = time.perf_counter()
    for _ in range(1000): sum(range(5000))
    return time.perf_counter() - start
alone = work()
start = time.perf_counter()
import corecut
with corecut.record(**json.loads(sys.argv[2])) as recording:
    entered = time.perf_counter()
    recorded = work()
    leaving = time.perf_counter()
assert not recording.error
print(json.dumps([entered - start, time.perf_counter() - leaving, recorded / alone]))
"""


def run(folder: Path) -> None:
    python = need_folder("CORECUT_INTERPRETERS") / "real-packages" / "bin" / "python"
    run_program(python, "-m", "compileall", installed())  # as pip does
    users = {"a user": ordinary_user(), **({"root": {}} if os.geteuid() == 0 else {})}
    for user, rights in users.items():
        home = open_folder()
        for imports in ("pass", "import numpy, pandas"):
            for mode in ("", "wall", "memory"):
                command = [python, "-c", PROGRAM, imports, json.dumps({mode: True} if mode else {})]
                turns = [
                    run_program(*command, cwd=home, env=environment(home), **rights).stdout
                    for _ in range(TURNS)
                ]
                entering, leaving, slowdown = zip(*map(json.loads, turns))
                name = ", ".join(filter(None, [user, mode, "pandas" * (imports != "pass")]))
                show(f"entering a block ({name})", [1e3 * s for s in entering], "ms", at_most=100)
                show("  leaving it", [1e3 * s for s in leaving], "ms")
                show("  time of a short block", slowdown)
