"""However a recording ends, it leaves no stopped process, no BPF object and no temporary file.

CORECUT_LEFTOVER_RUNS asks for more runs of each method than the quick default.
"""

import contextlib
import ctypes
import errno
import os
import random
import re
import signal
import struct
import time
from pathlib import Path

import pytest

from support.interpreters import need_python
from support.recording import load_program, recording, serving, started, wait_until
from support.running import CORECUT

RUNS = int(os.environ.get("CORECUT_LEFTOVER_RUNS", 4))
METHODS = {
    "bpf": ["--method", "bpf"],
    "off-cpu": ["--method", "bpf", "--off-cpu"],
    "perf": ["--method", "perf"],
    "agent": ["--method", "agent"],
}
if os.uname().machine == "x86_64":
    METHODS["step"] = ["-b", "--step"]
# The other commands that watch a process. Only the last two use no BPF.
WATCHERS = {
    "top": ["top", "--stdio"],
    "push": ["push", "--service", "shop", "--queue", "queue", "--url"],
    "stat": ["stat", "-e", "task-clock"],
    "cpudist": ["cpudist", "--summary", "--top", 1],
}
# Tells its pid, makes calls until its input ends, and says goodbye. It has pipes of its own.
CALLER = """
import os, select, sys
orders, answers = map(int, sys.argv[1:])
def wait(): return select.select([orders], [], [], 0.001)[0]
wait()
os.write(answers, b"%d\\n" % os.getpid())
while not wait(): pass
os.write(answers, b"goodbye\\n")
"""
ENDINGS = [None, signal.SIGINT, signal.SIGKILL, signal.SIGTERM]
SYS_BPF = 321
GET_FD_BY_ID = {"prog": 13, "map": 14, "link": 30}
LIBC = ctypes.CDLL(None, use_errno=True)


def read_proc(path):
    """Empty once the process or the descriptor has gone."""
    try:
        return Path(path).read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def bpf_objects_of(pid):
    described = "".join(map(read_proc, Path(f"/proc/{pid}/fdinfo").iterdir()))
    return set(re.findall(r"(?m)^(prog|map|link)_id:\s+(\d+)", described))


def is_loaded(kind, number):
    request = ctypes.create_string_buffer(struct.pack("I", int(number)), 16)
    fd = LIBC.syscall(SYS_BPF, GET_FD_BY_ID[kind], request, len(request))
    if fd >= 0:
        os.close(fd)
    return fd >= 0 or ctypes.get_errno() != errno.ENOENT


def has_shared_memory(pid):
    return any(line.split()[4] == str(pid) for line in read_proc("/proc/sysvipc/shm").splitlines())


def has_ended(pid):
    return not re.search(r"State:\s+[^ZX\s]", read_proc(f"/proc/{pid}/status"))


def runs_freely(pid):
    return re.search(r"(?s)State:\s+[RS].*TracerPid:\s+0\n", read_proc(f"/proc/{pid}/status"))


def record_once(folder, arguments, target, ending, pause):
    with recording(folder, "-N", *arguments) as recorder:
        if not target:
            assert recorder.stdout.readline() == "ready\n", recorder.stderr.read()
        time.sleep(pause)
        objects = bpf_objects_of(recorder.pid)
        children = read_proc(f"/proc/{recorder.pid}/task/{recorder.pid}/children").split()
        mapped = "".join(read_proc(f"/proc/{child}/maps") for child in children)
        agents = set(re.findall(r"/\S*corecut-agent\S*", mapped))
        assert bool(objects) == ("bpf" in arguments) and bool(agents) == ("agent" in arguments)
        assert all(is_loaded(*found) for found in objects) and (children or target)

        if ending:
            recorder.send_signal(ending)
        else:
            (target or recorder).stdin.close()
        status = recorder.wait()
        assert status == (
            -ending if ending == signal.SIGKILL else 128 + ending if ending and not target else 0
        )
        if target and ending:
            wait_until(lambda: runs_freely(target.pid) or target.poll() is not None)
        # A program that was left stopped would not see the end of its input.
        (target or recorder).stdin.close()
        if target or ending in (None, signal.SIGKILL):
            assert (target or recorder).stdout.read().strip().isdigit()
    wait_until(lambda: all(map(has_ended, children)))
    wait_until(lambda: not any(map(os.path.exists, agents)))
    wait_until(lambda: not has_shared_memory(recorder.pid))
    return objects


def move_home(monkeypatch, folder):
    for name in "HOME", "TMPDIR", "PERF_BUILDID_DIR":
        monkeypatch.setenv(name, str(folder))


def cases(names):
    """Only the two agents are sure to work without root, and only in a command."""
    for name in names:
        yield pytest.param(
            name, False, marks=[] if name in ("agent", "cpudist") else pytest.mark.root
        )
        if name != "agent":
            yield pytest.param(name, True, marks=pytest.mark.root)


@pytest.mark.parametrize("method, attaches", list(cases(METHODS)))
@pytest.mark.timeout(60 * RUNS)
def test_nothing_stays(tmp_path, monkeypatch, method, attaches):
    move_home(monkeypatch, tmp_path)
    command = load_program(), "serve", 0
    chance = random.Random(method)
    objects = set()
    for turn in range(RUNS):
        how = ENDINGS[turn % len(ENDINGS)], chance.uniform(0, 0.05)
        if attaches:
            with serving(*command) as target:
                objects |= record_once(tmp_path, [*METHODS[method], "-p", target.pid], target, *how)
        else:
            objects |= record_once(tmp_path, [*METHODS[method], "--", *command], None, *how)
        assert os.listdir(tmp_path) == ["perf.data"]
        (tmp_path / "perf.data").unlink()
    # The kernel frees them a grace period after their last descriptor.
    wait_until(lambda: not any(is_loaded(*found) for found in objects))


def has_perf_events(pid):
    with contextlib.suppress(FileNotFoundError):
        return any("perf_event" in os.readlink(fd) for fd in Path(f"/proc/{pid}/fd").iterdir())


def watch_once(folder, arguments, attaches, ending, pause):
    name = arguments[0]
    (their_orders, orders), (answers, their_answers) = os.pipe(), os.pipe()
    theirs = their_orders, their_answers
    command = need_python("3.14" if name == "cpudist" else "system"), "-Sc", CALLER, *theirs
    with contextlib.ExitStack() as stack:
        orders, answers = stack.enter_context(open(orders, "w")), stack.enter_context(open(answers))
        first = command if attaches else (CORECUT, *arguments, "--", *command)
        watcher = stack.enter_context(started(*first, cwd=folder, pass_fds=theirs))
        for fd in theirs:
            os.close(fd)
        pid = int(answers.readline())
        if attaches:
            watcher = stack.enter_context(started(CORECUT, *arguments, "-p", pid, cwd=folder))
        if name in ("top", "push"):
            # An event alone may be a trial, which comes before the program is loaded.
            wait_until(
                lambda: len(bpf_objects_of(watcher.pid)) > 2 and has_perf_events(watcher.pid)
            )
        elif name == "stat":
            wait_until(lambda: has_perf_events(watcher.pid))
        elif attaches:
            assert any("timing process" in line for line in watcher.stderr)
        time.sleep(pause)
        objects = bpf_objects_of(watcher.pid)
        children = read_proc(f"/proc/{watcher.pid}/task/{watcher.pid}/children").split()
        agents = re.findall(r"/\S*corecut[-_](?:agent|cpudist)\S*", read_proc(f"/proc/{pid}/maps"))
        assert bool(objects) == (name in ("top", "push")) and bool(agents) == (name == "cpudist")

        if ending:
            watcher.send_signal(ending)
        else:
            orders.close()
        watcher.wait()
        if attaches and ending:
            wait_until(lambda: runs_freely(pid))
        orders.close()
        if attaches or ending in (None, signal.SIGKILL):
            assert answers.read() == "goodbye\n"
        wait_until(lambda: all(map(has_ended, [pid, *children])))
    wait_until(lambda: not any(map(os.path.exists, agents)))
    wait_until(lambda: not has_shared_memory(watcher.pid))
    return objects


@pytest.mark.parametrize("name, attaches", list(cases(WATCHERS)))
@pytest.mark.timeout(60 * RUNS)
def test_nothing_stays_of_the_other_commands(request, tmp_path, monkeypatch, name, attaches):
    arguments = WATCHERS[name] + (
        [request.getfixturevalue("stand_in").url] if name == "push" else []
    )
    move_home(monkeypatch, tmp_path)
    chance = random.Random(name)
    objects = set()
    for turn in range(RUNS):
        ending = ENDINGS[turn % len(ENDINGS)]
        objects |= watch_once(tmp_path, arguments, attaches, ending, chance.uniform(0, 0.05))
        left = [str(path.relative_to(tmp_path)) for path in sorted(tmp_path.rglob("*"))]
        assert left == (["queue", "queue/lock"] if name == "push" else [])
    wait_until(lambda: not any(is_loaded(*found) for found in objects))
