"""What the tests of live processes share."""

import contextlib
import functools
import os
import re
import subprocess
import time
from pathlib import Path

from support.building import build
from support.interpreters import need_python
from support.needs import PROGRAMS
from support.running import CORECUT
from support.unprivileged import open_folder

SCENES = PROGRAMS / "record_scenes.py"
# Without root the agent samples, and cannot count on more than the kernel's tick.
DEFAULT_RATE = 999 if os.geteuid() == 0 else 250
CLOSING_LINE = re.compile(
    r"corecut: (?P<samples>\d+) samples? (?:\(\d+ off-CPU\) )?at (?P<rate>\d+) Hz.*, "
    r"(?P<lost>[\d.]+)% lost, (?P<truncated>[\d.]+)% truncated"
    r"(?:, (?P<not_sampled>[\d.]+)% of CPU time not sampled)?[^;]*; wrote"
)


@functools.lru_cache(maxsize=None)
def load_program(*flags):
    return build("record_load.c", open_folder() / "load", "-O1", "-pthread", *flags, "-ldl")


@functools.lru_cache(maxsize=None)
def rapid_waits():
    return build("record/rapid_waits.c", open_folder() / "rapid_waits", "-O0", "-pthread")


def scene(*arguments, python="system"):
    return [need_python(python), SCENES, *arguments]


def closing(stderr):
    """The figures of the closing line, which must be the last."""
    found = CLOSING_LINE.match(stderr.splitlines()[-1])
    assert found, stderr
    return {name: float(value) for name, value in found.groupdict(0).items()}


def rate_without_stalls(stderr):
    """Counts the ticks that the kernel skipped, as it does while a virtual CPU is not run."""
    figures, skipped = closing(stderr), re.search(r"ticks skipped: (\d+)", stderr)
    return figures["rate"] * (1 + int(skipped[1] if skipped else 0) / figures["samples"])


def weight_under(stacks, frame):
    return sum(weight for stack, weight in stacks.items() if frame in stack)


def share_under(stacks, frame):
    return weight_under(stacks, frame) / sum(stacks.values())


def perf_counts(stats):
    """The samples of each event, from `perf report --stats`."""
    return {
        name: int(n) for name, n in re.findall(r"(\S+) stats:\n +SAMPLE events: +(\d+)\n", stats)
    }


def counts(report):
    return {event["name"]: event["samples"] for event in report["events"]}


def wait_until(condition, seconds=240):
    """Returns the condition's first true value."""
    end = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.01)
    return result


@contextlib.contextmanager
def started(*command, **options):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(list(map(str, command)), text=True, **pipes, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def serving(*command, **options):
    """A target that has said "ready", and runs until its input is closed."""
    with started(*command, **options) as target:
        word, *target.thread_ids = target.stdout.readline().split() or [target.stderr.read()]
        assert word == "ready"
        yield target


@contextlib.contextmanager
def recording(folder, *arguments):
    """A recorder in the background, once it is sampling."""
    with started(CORECUT, "record", *arguments, cwd=folder) as recorder:
        wait_until(lambda: (folder / "perf.data").exists() or recorder.poll() is not None)
        yield recorder


def wait_for_samples(folder, size=30_000):
    wait_until(lambda: os.path.getsize(folder / "perf.data") > size)


def cpu_seconds(pid):
    """Of all the process's threads, and not of its children."""
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


def wait_for_work(pid, seconds):
    """Until the process has used so much more CPU time."""
    end = cpu_seconds(pid) + seconds
    wait_until(lambda: cpu_seconds(pid) > end)


def resident_megabytes(pid, field="VmRSS"):
    with open(f"/proc/{pid}/status") as status:
        return int(re.search(rf"{field}:\s+(\d+)", status.read())[1]) * 1024 / 1e6


@functools.lru_cache(maxsize=None)
def controlled_program():
    return build("record/controlled.c", open_folder() / "controlled", "-O1", "-g")


def controlled(folder):
    """The end of a command line that starts switched off, with new pipes in `folder`."""
    os.mkfifo(folder / "control")
    os.mkfifo(folder / "ack")
    flags = ["-D", "-1", "--control", "fifo:control,ack"]
    return [*flags, "--", controlled_program(), "control", "ack"]
