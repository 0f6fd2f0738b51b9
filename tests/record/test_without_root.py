"""Off-CPU time and attaching, as an ordinary user."""

import contextlib
import itertools
import json
import os
import re
import resource
import shutil
import signal
from pathlib import Path

import pytest

from support.building import build
from support.interpreters import VERSIONS, need_python
from support.needs import PROGRAMS
from support.recording import (
    closing,
    serving,
    share_under,
    started,
    wait_for_work,
    wait_until,
    weight_under,
)
from support.running import Corecut
from support.unprivileged import open_folder, ordinary_user, run_unprivileged, unprivileged_command

GIL = "[GIL wait] (<interpreter>)"
PERF = pytest.mark.parametrize("refuse", [(), ["perf_event_open"]], ids=["perf", "no perf"])
# Under Yama, a process must invite those that are not its ancestors.
INVITING = "import ctypes, runpy, sys; ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1)); "


@pytest.fixture
def corecut():
    return Corecut(open_folder())


def own(name):
    return f"{name} (watched.py)"


def scene(corecut, name, python="system"):
    script = shutil.copy(PROGRAMS / "record" / "watched.py", corecut.folder)
    return [need_python(python), script, name]


def record(corecut, *arguments, **options):
    result = run_unprivileged(corecut.folder, "record", "-N", *arguments, **options)
    return result.stderr, json.loads(result.stdout.splitlines()[-1])


def invited(corecut, name, python="system"):
    python, *arguments = scene(corecut, name, python)
    run = INVITING + "del sys.argv[0]; runpy.run_path(sys.argv[0])"
    return serving(python, "-c", run, *arguments, **ordinary_user())


@contextlib.contextmanager
def attached(corecut, name, *flags, python="system", refuse=()):
    """The scene, which has begun, and its recorder."""
    with invited(corecut, name, python) as target:
        command = unprivileged_command("record", "-N", *flags, "-p", target.pid, refuse=refuse)
        with started(*command, cwd=corecut.folder, start_new_session=True, **ordinary_user()) as it:
            wait_until(lambda: (corecut.folder / "perf.data").exists() or it.poll() is not None)
            print(file=target.stdin, flush=True)
            yield target, it


def attach(corecut, *arguments, **options):
    with attached(corecut, *arguments, **options) as (target, recorder):
        times = json.loads(target.stdout.readline())
        stderr = recorder.communicate()[1]
    assert recorder.returncode == 0, stderr
    return stderr, times


def check_mixed_scene(corecut, times):
    for tid in filter(str.isdigit, times):
        wall = corecut.stacks("--wall", "--tid", tid, weight="period")
        assert sum(wall.values()) == pytest.approx(times[tid], rel=0.05)
    blocked = corecut.stacks("-e", "offcpu-time", weight="period")
    naps = times["short_nap"] + times["long_nap"]
    for nap in "short_nap", "long_nap":
        assert weight_under(blocked, own(nap)) == pytest.approx(times[nap], abs=0.08 * naps)
    napping = {stack: ns for stack, ns in blocked.items() if own("long_nap") in stack}
    assert share_under(napping, "start_thread") > 0.95
    working = {stack: ns for stack, ns in blocked.items() if own("worker") in stack}
    assert weight_under(working, GIL) > 0.2e9


@PERF
def test_a_commands_running_and_blocked_time_add_up_to_each_threads_life(corecut, refuse):
    stderr, times = record(corecut, "--off-cpu", "--", *scene(corecut, "mixed"), refuse=refuse)
    assert "in-process agent" in stderr
    check_mixed_scene(corecut, times)


@PERF
def test_an_attach_gives_true_shares_and_says_that_it_holds_threads(corecut, refuse):
    stderr, times = attach(corecut, "mixed", "--off-cpu", "-F", 499, refuse=refuse)
    assert "holds each running thread for a moment" in stderr.splitlines()[0]
    assert closing(stderr)["not_sampled"] < 10
    check_mixed_scene(corecut, times)
    running = corecut.stacks("-e", "cpu-clock", weight="period")
    work = times["light"] + times["heavy"]
    for part in "light", "heavy":
        assert weight_under(running, own(part)) == pytest.approx(times[part], abs=0.1 * work)


def test_more_threads_than_descriptors_are_all_charged(corecut):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    _, times = record(corecut, "--off-cpu", "--", *scene(corecut, "crowd"), preexec_fn=limit)
    blocked = corecut.stacks("-e", "offcpu-time", weight="period")
    assert weight_under(blocked, own("live")) == pytest.approx(sum(times.values()), rel=0.1)


def test_top_shows_python_frames_of_a_running_process(corecut):
    with invited(corecut, "endless") as target:
        print(file=target.stdin, flush=True)
        arguments = "top", "--wall", "--stdio", "--duration", 2, "-p", target.pid
        assert "[p] heavy" in run_unprivileged(corecut.folder, *arguments).stdout


@pytest.mark.parametrize("version", VERSIONS)
def test_no_stack_is_impossible(corecut, version):
    attach(corecut, "churn", "--off-cpu", "-F", 1999, python=version)
    calls = "churn ping", "ping pong", "pong ping", "churn tick", "tick tock", "tock tick"
    possible = {tuple(map(own, call.split())) for call in ("<module> churn", *calls)}
    seen = set()
    for stack in corecut.stacks("--wall", "--frames", "python", weight="period"):
        frames = [frame for frame in stack if "watched.py" in frame or frame == "[gap]"]
        seen.update(pair for pair in itertools.pairwise(frames) if "[gap]" not in pair)
    assert {(own("ping"), own("pong")), (own("tick"), own("tock"))} <= seen <= possible


@pytest.mark.parametrize("attaches", [False, True])
def test_children_are_followed_through_fork_and_exec(corecut, attaches):
    if attaches:
        attach(corecut, "family", "--off-cpu")
    else:
        record(corecut, "--off-cpu", "--", *scene(corecut, "family"))
    blocked = corecut.stacks("-e", "offcpu-time", weight="period")
    assert weight_under(blocked, own("long_nap")) > 0.2e9
    assert weight_under(blocked, own("child")) > 0.2e9
    running = corecut.stacks("-e", "cpu-clock", weight="period")
    assert weight_under(running, own("child")) > 0.05e9


def test_a_wait_is_named_after_the_c_librarys_function_and_not_the_agents(corecut):
    run_unprivileged(corecut.folder, "record", "--off-cpu", "--", "sh", "-c", "sleep 0.5; true")
    assert not any("corecut-agent+" in str(stack) for stack in corecut.stacks("-e", "offcpu-time"))
    flags = "--wall", "--idle-threads", "--no-children", "-g", "none", "--percent-limit", 20
    rows = corecut("report", "--stdio", "-q", *flags).stdout
    assert "nanosleep" in rows and "corecut-agent" not in rows


def test_a_process_that_may_not_be_read_keeps_its_time_and_gets_a_note(corecut):
    stderr, times = record(corecut, "--off-cpu", "--", *scene(corecut, "hidden"))
    assert len(re.findall("cannot be read while it sleeps.*dumpable", stderr)) == 1
    blocked = corecut.stacks("-e", "offcpu-time", weight="period")
    assert weight_under(blocked, "[truncated]") == pytest.approx(max(times.values()), rel=0.2)


@pytest.mark.parametrize("linking", [[], ["-static"]], ids=["agent", "static"])
def test_a_sleeper_is_unwound_without_its_frame_pointer(corecut, linking):
    flags = "-O1", "-fno-omit-frame-pointer", *linking
    program = build("record/framed_sleep.c", corecut.folder / "framed", *flags)
    run_unprivileged(corecut.folder, "record", "--off-cpu", "--", program)
    blocked = corecut.stacks("-e", "offcpu-time", weight="period")
    for function in "fixed", "varying":
        stacks = {stack for stack, ns in blocked.items() if function in stack and ns > 0.1e9}
        assert {(stack[1], *stack[-2:]) for stack in stacks} == {("_start", "main", function)}
    stacks = [stack for stack, ns in blocked.items() if "reused" in stack and ns > 0.1e9]
    assert stacks and all(stack[-2] in ("main", "[truncated]") for stack in stacks)


def test_no_call_fails_or_is_cut_short_by_a_hold(corecut):
    program = build("record/hold_hazards.c", corecut.folder / "hazards", "-O1")
    flags = "--method", "ptrace", "-F", 1999, "--off-cpu"
    result = run_unprivileged(corecut.folder, "record", *flags, "--", program)
    assert result.stdout == "0 cut, 0 failed, receiver 0\n"
    assert corecut.json("report", "--json")["events"][0]["samples"] > 50


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stopped"])
def test_the_target_runs_on_whatever_befalls_corecut(corecut, blow):
    with attached(corecut, "endless", "-F", 1999) as (target, recorder):
        status = Path(f"/proc/{target.pid}/status")
        tracer = wait_until(lambda: int(re.search(r"TracerPid:\s+(\d+)", status.read_text())[1]))
        for _ in range(10 if blow == signal.SIGSTOP else 1):
            os.killpg(recorder.pid, signal.SIGCONT)
            wait_for_work(target.pid, 0.01)
            os.killpg(recorder.pid, blow)
            wait_for_work(target.pid, 0.03)
        recorder.kill()
        wait_until(lambda: has_ended(tracer))
        assert "TracerPid:\t0" in status.read_text()
        wait_for_work(target.pid, 0.03)


def has_ended(pid):
    try:
        return "State:\tZ" in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return True


@pytest.mark.parametrize("ending", ["sys.exit()", "os.kill(os.getpid(), 9)", "os.execl(*TRUE)"])
def test_a_wait_that_lasts_until_its_process_ends_is_kept(corecut, ending):
    (corecut.folder / "ends.py").write_text(
        "import os, sys, threading, time\n"
        "TRUE = '/bin/true', 'true'\n"
        "def stuck(): time.sleep(100)\n"
        "def work():\n"
        "    while time.thread_time() < 0.05: pass\n"
        "    worked.set(), stuck()\n"
        "worked = threading.Event()\n"
        "threading.Thread(target=work, daemon=True).start()\n"
        "worked.wait()\n"
        "start = time.monotonic_ns()\n"
        "time.sleep(0.7)\n"
        f"print(time.monotonic_ns() - start, flush=True); {ending}\n"
    )
    command = ["record", "-N", "--off-cpu", "--", need_python(), "ends.py"]
    result = run_unprivileged(corecut.folder, *command, status=137 if "kill" in ending else 0)
    waits = corecut.stacks("-e", "offcpu-time", weight="period")
    assert weight_under(waits, "stuck (ends.py)") == pytest.approx(int(result.stdout), rel=0.3)
