"""Under rapid switching short waits are sampled. Their totals, and every long wait, stay true."""

import math
import signal
import time
from pathlib import Path

import pytest

from support.interpreters import need_python
from support.needs import PROGRAMS
from support.recording import rapid_waits, recording, started, wait_until, weight_under

pytestmark = pytest.mark.root

ROUNDS = 1500
LONGEST_STRIDE = 2**21


def begin(recorder, target):
    """Starts the target's work once waits are sampled, and returns the line that it prints."""
    assert "waits under 1 ms are sampled" in recorder.stderr.readline()
    print(file=target.stdin, flush=True)
    return target.stdout.readline()


def record_sampled(folder, *command):
    with recording(folder, "--off-cpu", "--", *command) as recorder:
        line = begin(recorder, recorder)
        recorder.communicate()
    assert recorder.returncode == 0
    return line


def test_each_place_keeps_its_waiting_time(corecut, tmp_path):
    line = record_sampled(tmp_path, rapid_waits(), ROUNDS)
    tid, *truths = map(int, line.split())
    waits = ["-e", "offcpu-time", "--tid", tid]
    periods, samples = (corecut.stacks(*waits, weight=weight) for weight in ("period", "samples"))
    # Each stride falls to a place by chance. Short waits last less than 0.6 s in all.
    five_sigma = 5 * LONGEST_STRIDE * math.sqrt(0.6e9 / LONGEST_STRIDE) / 2
    found = [weight_under(periods, place) for place in ("quick", "slow", "nap")]
    assert found[:2] == pytest.approx(truths[:2], abs=five_sigma + 0.05 * max(truths))
    assert sum(found) == pytest.approx(sum(truths), rel=0.05)
    assert weight_under(samples, "quick") < 20 * ROUNDS / 5
    assert weight_under(samples, "do_nanosleep_[k]") >= ROUNDS / 50
    assert weight_under(periods, "do_nanosleep_[k]") >= ROUNDS / 50 * 2.9e6
    assert all("sched" in stack[-1] for stack in periods if "do_nanosleep_[k]" in stack)
    assert not [frame for stack in periods for frame in stack if "bpf_" in frame]


def test_threads_that_end_within_a_stride_keep_their_waiting_time(corecut, tmp_path):
    truth = int(record_sampled(tmp_path, rapid_waits(), "brief", 2000).split()[2])
    periods = corecut.stacks("-e", "offcpu-time", weight="period")
    # One thread in five is sampled, so the error is 4.6% at most.
    assert weight_under(periods, "slow") == pytest.approx(truth, rel=0.3)


@pytest.mark.parametrize("seconds", [0.02, 1.5])
def test_a_wait_that_outlasts_the_recording_is_charged_once(corecut, tmp_path, seconds):
    with started(rapid_waits(), 0) as target:
        with recording(tmp_path, "--off-cpu", "-p", target.pid) as recorder:
            earliest = time.monotonic_ns()
            tid = begin(recorder, target).split()[0]
            wait_until(lambda: "pause" in Path(f"/proc/{tid}/stack").read_text())
            time.sleep(seconds)
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait() == 0
            longest = time.monotonic_ns() - earliest
    stacks = corecut.stacks("-e", "offcpu-time", "--tid", tid, weight="period")
    paused = {stack: ns for stack, ns in stacks.items() if any("pause" in frame for frame in stack)}
    assert 0.9e9 * seconds < weight_under(paused, "wait_in_turn") < longest


def test_a_callback_that_blocks_often_and_briefly_is_a_stall(corecut, tmp_path):
    blocked = float(record_sampled(tmp_path, need_python(), PROGRAMS / "waiting/chatty_loop.py"))
    (stall,) = [
        stall
        for stall in corecut.json("summary", "--json")["stalls"]
        if "ask_often" in [frame["symbol"] for frame in stall["stack"]]
    ]
    # A busy machine adds waits for a CPU, which are not the callback's fault.
    assert stall["count"] == 1 and 0.05 < stall["times"][0]["duration"] / 1e9
    assert stall["blocked"] / 1e9 < blocked + 0.01
