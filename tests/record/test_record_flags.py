"""The flags of perf record that tools and guides pass."""

import os
import re
import signal
import subprocess
import sys
import time

import pytest

from support.needs import need_tool
from support.peers.perf_peer import perf
from support.recording import (
    closing,
    controlled,
    controlled_program,
    load_program,
    recording,
    wait_for_samples,
    wait_until,
    weight_under,
)
from support.running import CORECUT, run

TIMES = "-G", "--ns", "-F", "time"


@pytest.fixture
def method(request, perf_events):
    if request.param == "ptrace":
        request.getfixturevalue("may_trace")
    return "--method", request.param


def by_methods(*names):
    cases = [pytest.param(name, marks=[pytest.mark.root] * (name == "bpf")) for name in names]
    return pytest.mark.parametrize("method", cases, indirect=True)


def burn(milliseconds):
    return [load_program(), "burn", 1, milliseconds]


def samples_of(corecut, path):
    return corecut.json("report", "--json", "-i", path)["events"][0]["samples"]


@by_methods("bpf", "agent", "ptrace", "perf")
def test_only_what_is_enabled_is_sampled(corecut, method):
    result = corecut("record", *method, "-F", 999, *controlled(corecut.folder))
    computed = int(result.stdout.split()[0])
    stacks = corecut.stacks(weight="period")
    assert not weight_under(stacks, "outside")
    assert weight_under(stacks, "inside") == pytest.approx(computed, rel=0.3)
    # As much time again was not meant to be sampled, and is not missed.
    assert closing(result.stderr)["not_sampled"] < 30


@by_methods("bpf")
def test_only_enabled_waits_are_charged(corecut, method):
    result = corecut("record", *method, "--off-cpu", *controlled(corecut.folder))
    _, slept, enabled = map(int, result.stdout.split())
    stacks = corecut.stacks("-e", "offcpu-time", weight="period")
    assert not weight_under(stacks, "outside")
    assert sum(stacks.values()) <= enabled
    assert weight_under(stacks, "inside") > 0.5 * slept


def test_control_by_descriptors_can_stop_the_recording(corecut):
    control, ack = os.pipe(), os.pipe()
    ends = f"/dev/fd/{control[1]}", f"/dev/fd/{ack[0]}"
    flags = "-D", -1, f"--control=fd:{control[0]},{ack[1]}"
    corecut("record", *flags, "--", controlled_program(), *ends, "stop", pass_fds=control + ack)
    for fd in control + ack:
        os.close(fd)
    stacks = corecut.stacks()
    assert weight_under(stacks, "inside") and not weight_under(stacks, "outside")


@pytest.mark.x86_64
def test_stepping_obeys_the_control(corecut, may_trace):
    corecut("record", "-b", "--step", "-F", 99, *controlled(corecut.folder))
    assert samples_of(corecut, "perf.data")
    script = "echo disable >control; head -c5 ack; echo bogus >control; head -c5 ack; exec $0 $@"
    flags = "-b", "--step", "-D", -1, "--control", "fifo:control,ack"
    result = corecut("record", *flags, "--", "sh", "-c", script, *burn(100))
    assert "'bogus' is not supported" in result.stderr and closing(result.stderr)["samples"] == 0


CLOCKS = {
    "mono": time.CLOCK_MONOTONIC,
    "1": time.CLOCK_MONOTONIC,
    "CLOCK_MONOTONIC_RAW": time.CLOCK_MONOTONIC_RAW,
    "realtime": time.CLOCK_REALTIME,
    "boot": time.CLOCK_BOOTTIME,
    "tai": time.CLOCK_TAI,
}


@pytest.mark.parametrize("name", CLOCKS)
def test_times_are_on_the_chosen_clock(corecut, name):
    start = time.clock_gettime(CLOCKS[name])
    corecut("record", "-k", name, "--", *burn(60))
    end = time.clock_gettime(CLOCKS[name])
    listing = corecut("script", *TIMES).stdout
    times = [float(word.rstrip(":")) for word in listing.split()]
    assert start < min(times) <= max(times) < end
    assert f"clockid: {CLOCKS[name]}" in corecut("evlist", "-v").stdout or name == "realtime"
    assert perf("script", *TIMES, home=corecut.folder).split() == listing.split()
    assert weight_under(corecut.stacks(), "burn")


SLEEPER = """
import os, resource, time
def switches(): return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
first, start = switches(), time.monotonic()
for _ in range(40): time.sleep(0.002)
print(os.getpid(), start, time.monotonic(), switches() - first)
"""


@by_methods("bpf", "perf")
def test_switch_events_are_the_targets_own(corecut, method):
    result = corecut("record", *method, "--switch-events", "--", sys.executable, "-c", SLEEPER)
    pid, start, end, count = map(float, result.stdout.split())
    flags = "script", "--show-switch-events", "--ns", "-G", "-F", "comm,tid,time"
    listing = corecut(*flags).stdout
    found = re.findall(r"(\d+) +([\d.]+): PERF_RECORD_SWITCH (IN|OUT preempt|OUT)", listing)
    assert {int(tid) for tid, _, _ in found} == {pid}
    kinds = [kind for _, moment, kind in found if start < float(moment) < end]
    assert kinds.count("OUT") == pytest.approx(count, abs=3) and count >= 20
    assert kinds.count("IN") == len(kinds) / 2
    assert perf(*flags, home=corecut.folder).split() == listing.split()


@by_methods("bpf", "perf")
def test_modes_limit_the_samples(corecut, method):
    def layers(flag):
        work = "dd if=/dev/zero of=/dev/null bs=64k count=40000; exec $0 $@"
        corecut("record", *method, flag, "--", "sh", "-c", work, *burn(60))
        rows = corecut.json("report", "--json", "--no-children")["events"][0]["rows"]
        return {row["layer"] for row in rows}

    assert layers("--all-user") == {"native"}
    if not os.geteuid():
        assert layers("--all-kernel") == {"kernel"}


def stamped_files(folder):
    return sorted(path for path in folder.iterdir() if re.fullmatch(r"perf.data.\d{16}", path.name))


def test_a_signal_switches_the_output(corecut):
    with recording(corecut.folder, "--switch-output", "--", *burn(600_000)) as recorder:
        for count in (1, 2):
            wait_until(lambda: (corecut.folder / "perf.data").exists())
            wait_for_samples(corecut.folder, 12_000)
            recorder.send_signal(signal.SIGUSR2)
            wait_until(lambda count=count: len(stamped_files(corecut.folder)) == count)
        recorder.terminate()
        errors = recorder.communicate()[1]
    files = stamped_files(corecut.folder)
    assert len(files) == 3 and not (corecut.folder / "perf.data").exists()
    assert sum(samples_of(corecut, path) for path in files) == closing(errors)["samples"]
    assert "burn" in perf("script", "-i", files[0], home=corecut.folder)


@pytest.mark.parametrize("when", ["4K", "100ms"])
def test_a_size_or_a_time_switches_the_output(corecut, when):
    flags = f"--switch-output={when}", "--switch-max-files", 2
    with recording(corecut.folder, *flags, "--", *burn(600_000)) as recorder:
        first = wait_until(lambda: stamped_files(corecut.folder))[0]
        wait_until(lambda: not first.exists())
        recorder.terminate()
        assert "kept the newest 2" in recorder.communicate()[1]
    assert len(stamped_files(corecut.folder)) == 2


def test_a_size_ends_the_recording(corecut):
    corecut("record", "--max-size", "10K", "--", *burn(10_000_000))
    assert (corecut.folder / "perf.data").stat().st_size >= 10 << 10


@pytest.mark.parametrize("reader", ["corecut", "perf"])
def test_a_pipeline_gets_the_stream(corecut, reader):
    program = CORECUT if reader == "corecut" else need_tool("perf")
    line = (
        f"{CORECUT} record -- $0 $@ | {program} report --stdio -q -n --no-children -g none -s sym"
    )
    (corecut.folder / "perf.data").write_text("an earlier one")
    result = run("sh", "-c", line, *burn(100), cwd=corecut.folder)
    figures = re.search(r"corecut: (\d+) samples", result.stderr)
    assert sum(map(int, re.findall(r"% +(\d+) ", result.stdout))) == int(figures[1])
    assert "] burn" in result.stdout and "add -o perf.data" in result.stderr
    assert (corecut.folder / "perf.data").read_text() == "an earlier one"


@pytest.mark.parametrize("line", ["$0 record echo text; :", "$0 record echo text 2>&1 | cat"])
def test_collected_output_gets_no_stream(corecut, line):
    result = run("sh", "-c", line, CORECUT, cwd=corecut.folder, stdin=subprocess.DEVNULL)
    assert "text\n" in result.stdout and (corecut.folder / "perf.data").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-D -1", "add --control"),
        ("-D 10-20", "use --control"),
        ("--control nowhere", "neither fifo:"),
        ("--control fifo:/dev/null", "mkfifo"),
        ("--control fd:77", "'77' is not open"),
        ("-k sundial", "mono, raw"),
        ("-k real --memory", "use -k mono"),
        ("--all-user --all-kernel", "keep one"),
        ("--switch-output=5", "a size such as"),
        ("--switch-output -o -", "name a file"),
        ("--switch-events --method agent", "agent cannot record --switch-events"),
        ("--switch-events --method ptrace", "ptrace cannot record --switch-events"),
        pytest.param(
            "--switch-events -b --step",
            "--step cannot record --switch-events",
            marks=pytest.mark.x86_64,
        ),
        ("--all-user --method ptrace", "--all-user"),
        pytest.param("--all-kernel -b --step", "leave out --all-kernel", marks=pytest.mark.x86_64),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(corecut, flags, message):
    result = corecut("record", *flags.split(), "--", "touch", "ran", status=None)
    assert result.returncode and message in result.stderr
    assert not list(corecut.folder.iterdir())
