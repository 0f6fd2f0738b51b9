"""The summary names what blocked an event loop, against the workload's own clocks."""

import json
import os
import re

import pytest

from support.event_loops import METHODS, record_script, record_stalls
from support.interpreters import need_python

MS = 1_000_000
CAUSES = {
    "crunch": "computed",
    "varied": "computed",
    "lookup": "blocked",
    "plain_callback": "blocked",
}


def stalls_by_function(corecut, *options, had_hiccups=True):
    found = {}
    for group in corecut.json("summary", "--json", *options)["stalls"]:
        group["names"] = [frame["symbol"] for frame in group["stack"]]
        if had_hiccups and "chatter" in group["names"]:
            continue  # by the workload's own clocks, the machine held a short callback up
        own = [name for name in group["names"] if name in CAUSES]
        assert len(own) == 1 and own[0] not in found, group["where"]
        found[own[0]] = group
    return found


def assert_stalls_are_true(corecut, result, functions):
    truth = json.loads(result.stdout)
    found = stalls_by_function(corecut, had_hiccups="hiccups" in truth)
    assert set(found) == set(functions)
    for function, group in found.items():
        assert (group["cause"], group["count"]) == (CAUSES[function], len(truth[function]))
        times = sorted((time["start"], time["duration"]) for time in group["times"])
        # A busy machine may keep the thread off the CPU just before its first sample, or after
        # its last. So a stall is held only to the 50 ms of work, and to its place in time.
        for (start, duration), (true_start, true_duration) in zip(times, truth[function]):
            assert duration > 35 * MS
            assert true_start < start + duration and start < true_start + true_duration
        if group["cause"] == "computed":
            assert group["computed"] > 35 * MS * group["count"]
    tasks = ["[task]", "main", "computing", "[task]", "child", "timed", "crunch", "burn"]
    assert [name for name in found["crunch"]["names"] if name in tasks] == tasks
    assert found["varied"]["names"][-1] == "varied"
    return found


@pytest.fixture(scope="module")
def blocked():
    return record_stalls(need_python(), rounds=2)


def test_each_stall_is_found_and_no_short_callback(python):
    recorded = record_stalls(python)
    found = assert_stalls_are_true(*recorded, CAUSES)
    assert found["lookup"]["where"].startswith(
        "[task] > main > [task <b>|request] > blocking > timed > lookup (app.py:"
    )


@pytest.mark.parametrize("method", METHODS)
def test_stalls_are_the_same_under_uvloop(method):
    python = need_python("3.14", "uvloop")
    recorded = record_stalls(python, "uvloop", method=method)
    assert_stalls_are_true(*recorded, CAUSES)


@pytest.mark.parametrize("method", METHODS)
def test_without_off_cpu_time_only_computing_shows(method):
    corecut, result = record_stalls(need_python(), method=method, options=[])
    assert_stalls_are_true(corecut, result, ["crunch", "varied"])
    assert "record --wall also finds blocking calls" in corecut("summary").stdout


def test_filters_choose_among_the_stalls(blocked):
    corecut, result = blocked
    assert set(stalls_by_function(corecut, "--wall")) == set(CAUSES)
    focused = stalls_by_function(corecut, "--focus", "computing")
    assert [group["names"][0] for group in focused.values()] == ["computing"]
    start, duration = json.loads(result.stdout)["lookup"][1]
    window = f"{start / 1e9:.6f},{(start + duration) / 1e9:.6f}"
    assert {
        name: group["count"]
        for name, group in stalls_by_function(corecut, "--wall", "--time", window).items()
    } == {"lookup": 1}
    assert not stalls_by_function(corecut, "--tid", str(os.getpid()))


def test_text_and_markdown_list_them(blocked):
    corecut, _ = blocked
    lines = corecut("summary", "--wall").stdout.splitlines()
    assert len(lines) <= 40 and max(map(len, lines)) <= 100
    assert any(
        re.search(r"  blocking \d+% .*\[task <b>\|request\].* lookup \(app.py:", line)
        for line in lines
    )
    assert any(re.search(r"  computing \d+% +main \.\.\. .*> burn", line) for line in lines)
    assert not any("also finds" in line for line in lines)
    markdown = corecut("summary", "--markdown").stdout
    assert "% | `[task] > main > [task <b>\\|request] > blocking" in markdown


def test_a_loop_that_never_goes_on_is_found():
    source = """\
import asyncio, os, time
async def crunch():
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        pass
    os._exit(0)
asyncio.run(crunch())
"""
    corecut, _ = record_script(need_python(), source)
    assert stalls_by_function(corecut)["crunch"]["count"] == 1


@pytest.mark.root
def test_two_close_ticks_prove_no_stall(corecut):
    source = """\
import asyncio, time
async def crunch():
    overruns = 0
    for _ in range(300):
        start = time.monotonic()
        while time.monotonic() < start + 0.009:
            pass
        overruns += time.monotonic() > start + 0.0098
        await asyncio.sleep(0)
    print(overruns)
asyncio.run(crunch())
"""
    overruns = int(corecut("record", "-F", 99, "--", need_python(), "-c", source).stdout)
    stalls = corecut.json("summary", "--json").get("stalls", [])
    assert sum(group["count"] for group in stalls if "crunch" in group["where"]) <= overruns


def test_a_wait_for_the_gil_is_told_from_a_blocking_call():
    source = """\
import _thread, asyncio, ctypes, time
def hog():
    ctypes.PyDLL(None).usleep(300_000)
    done.append(True)
async def lookup():
    _thread.start_new_thread(hog, ())
    while not done:
        pass
done = []
asyncio.run(lookup())
"""
    corecut, _ = record_script(need_python(), source, options=["--off-cpu"])
    assert stalls_by_function(corecut)["lookup"]["cause"] == "gil"
