"""The flags of perf stat that guides pass."""

import json
import re
import sys
import time
from pathlib import Path

import pytest

from support.needs import need_tool
from support.recording import controlled, serving
from support.running import CORECUT, run

pytestmark = pytest.mark.usefixtures("perf_events")

# Its main thread sleeps, and its other one spins.
TWO_THREADS = """
import sys, threading
def spin():
    while True: pass
threading.Thread(target=spin, daemon=True).start()
print("ready", flush=True)
sys.stdin.read()
"""


def rows(result):
    return [json.loads(line) for line in result.stderr.splitlines() if line.startswith("{")]


def shape(text):
    """What is left of a table without its figures."""
    lines = (re.sub(r"#+$|[\d.+-]+|\s+", "", line) for line in text.splitlines())
    return [line for line in lines if line]


def test_only_what_is_enabled_is_counted(corecut):
    result = corecut("stat", "-j", "-e", "task-clock,duration_time", *controlled(corecut.folder))
    computed, slept, enabled = map(int, result.stdout.split())
    clock, duration = (float(row["counter-value"]) for row in rows(result))
    # The clock also runs while a virtual CPU does not.
    assert 0.98 * computed < clock * 1e6 <= enabled - 0.9 * 100e6
    assert computed + slept <= duration <= enabled


def test_a_delay_leaves_out_the_start(corecut):
    [row] = rows(corecut("stat", "-j", "-e", "page-faults", "-D", 600_000, "--", "true"))
    assert row["counter-value"] == "<not counted>"
    start = time.monotonic_ns()
    flags = "-j", "-e", "duration_time", "-D", 300, "--timeout", 50
    [row] = rows(corecut("stat", *flags, "sleep", 600))
    assert 0 < float(row["counter-value"]) < time.monotonic_ns() - start - 300e6


def test_each_thread_has_its_own_counts(corecut):
    with serving(sys.executable, "-c", TWO_THREADS) as target:
        tids = {int(path.name) for path in Path(f"/proc/{target.pid}/task").iterdir()}
        flags = "--per-thread", "-e", "task-clock", "-p", target.pid
        counted = rows(corecut("stat", "-j", *flags, "-I", 200, "--interval-count", 3))
        table = corecut("stat", *flags, "--timeout", 50).stderr
    assert len(counted) == 6
    ran = dict.fromkeys(tids, 0)
    for row in counted:
        ran[int(row["thread"].rpartition("-")[2])] += row["event-runtime"]
    idle = ran.pop(target.pid)
    assert 10 * idle < ran.popitem()[1]
    assert all(re.search(rf"\n +python[\d.]*-{tid} +\S", table) for tid in tids)


def test_intervals_end_a_command(corecut):
    result = corecut("stat", "-j", "-e", "cs", "-I", 20, "--interval-count", 2, "sleep", 3000)
    assert len(rows(result)) == 2


def test_commands_run_around_each_run(corecut):
    flags = "-n", "-r", 2, "--pre", "echo pre", "--post", "echo post"
    assert corecut("stat", *flags, "echo", "run").stdout.split() == ["pre", "run", "post"] * 2
    result = corecut("stat", "--pre", "exit 3", "echo", "run", status=1)
    assert "--pre exited with 3" in result.stderr and not result.stdout
    assert "elapsed" in corecut("stat", "--post", "exit 3", "true", status=3).stderr


@pytest.mark.parametrize("flags", ["--null", "--null -r 3 --table"])
def test_times_alone_are_laid_out_as_in_perf(flags):
    ours, theirs = (
        run(tool, "stat", *flags.split(), "true") for tool in (CORECUT, need_tool("perf"))
    )
    assert shape(ours.stderr) == shape(theirs.stderr)


def test_the_table_lists_what_the_mean_is_of(corecut):
    text = corecut("stat", "-n", "-r", 4, "--table", "sleep", 0.02).stderr
    runs = [float(run) for run in re.findall(r"([\d.]+) \([+-][\d.]+\) #", text)]
    assert len(runs) == 4 and min(runs) >= 0.02
    assert float(re.search(r"([\d.]+) \+- ", text)[1]) == pytest.approx(sum(runs) / 4, abs=0.011)


def test_user_mode_has_no_switches(corecut):
    result = corecut("stat", "-j", "--all-user", "-e", "cs,page-faults", "sleep", 0.01)
    switches, faults = (float(row["counter-value"]) for row in rows(result))
    assert switches == 0 and faults > 10


@pytest.mark.parametrize(
    ("flags", "remedy"),
    [
        ("--per-thread", "add -p"),
        ("--table", "add -r"),
        ("--interval-count 2", "add -I"),
        ("-n -e cs", "leave out -e"),
    ],
)
def test_a_flag_that_lacks_its_partner_is_refused(corecut, flags, remedy):
    assert remedy in corecut("stat", *flags.split(), "true", status=2).stderr
