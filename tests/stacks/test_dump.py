"""corecut dump, on processes that the tests start."""

import contextlib
import ctypes
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.building import build
from support.interpreters import need_python
from support.recording import wait_until
from support.running import CORECUT
from support.scenes import ask, stage
from support.unprivileged import open_folder, run_unprivileged

pytestmark = pytest.mark.usefixtures("may_trace")


@contextlib.contextmanager
def running(*command):
    """The process, once it has printed a line."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            process.first_line = process.stdout.readline()
            yield process
        finally:
            process.kill()


def thread_ids(pid):
    """Oldest first, which is not the lowest first when the ids have wrapped around."""
    return list(map(int, os.listdir(f"/proc/{pid}/task")))


def states(pid):
    texts = (Path(f"/proc/{pid}/task/{tid}/stat").read_text() for tid in thread_ids(pid))
    return "".join(text.rpartition(") ")[2][0] for text in texts)


def names(thread, *layers):
    """Root first."""
    frames = [frame for frame in thread["frames"] if not layers or frame["layer"] in layers]
    return [frame["symbol"].rpartition(".")[2] for frame in reversed(frames)]


@pytest.fixture
def waiting(tmp_path):
    with running(
        build("record/waiting.c", tmp_path / "waiting", "-O1", "-g", "-pthread")
    ) as process:
        wait_until(lambda: states(process.pid) == "SSSSD")
        yield process


def test_every_thread_has_its_stack_name_state_and_part_in_the_gil(corecut, python):
    has_gil = ask(python, "sysconfig.get_config_var('Py_GIL_DISABLED')") != "1"
    with running(python, stage(python) / "waiting.py") as process:

        def look(*options):
            # A dump wakes the sleeper, which needs a turn on a CPU to fall asleep again.
            wait_until(lambda: states(process.pid)[1] == "S")
            return corecut("dump", "-p", process.pid, *options).stdout

        def caught_waiting():
            """Every few milliseconds, a thread that wants the GIL wakes to ask again."""
            dump = json.loads(look("--json"))
            is_waiting = any(thread["waits_for_gil"] for thread in dump["threads"])
            return (is_waiting or not has_gil) and dump

        wait_until(lambda: "read_locked" in look())
        if has_gil:
            Path(f"/proc/{process.pid}/fd/{int(process.first_line)}").write_text("!")
            wait_until(lambda: "waits for the GIL" in look())
        dump = wait_until(caught_waiting)
        text = look("--frames", "python")
    threads = {thread["name"]: thread for thread in dump["threads"]}
    (main,) = (thread for thread in dump["threads"] if thread["tid"] == process.pid)
    assert dump["python"] == ask(python, "'%d.%d' % sys.version_info[:2]")
    assert set(threads) == {main["name"], "sleeper", "wäiter", "spinner"}
    assert names(main, "python") == ["<module>", "hog"]
    assert names(main)[0] == "_start"
    assert [thread for thread in threads.values() if thread["holds_gil"]] == [main] * has_gil
    waiters = [name for name, thread in threads.items() if thread["waits_for_gil"]]
    assert waiters == ["wäiter"] * has_gil

    sleeper, spinner = threads["sleeper"], threads["spinner"]
    assert (sleeper["state"], spinner["state"]) == ("sleeping", "running")
    order = ["_bootstrap", "run", "sleeper", "call_outer", "call_inner", "<lambda>"]
    assert [name for name in names(sleeper) if name in order] == order
    assert names(spinner)[-3:] == ["run", "spin_unlocked", "count_down"]
    assert not any(names(thread, "marker") for thread in threads.values())
    assert bool(names(sleeper, "kernel")) == (os.geteuid() == 0)
    assert f'Thread {sleeper["tid"]} "sleeper" (sleeping)\n    [p] ' in text
    assert "    [p] sleeper (waiting.py:11)\n" in text


def test_a_native_program_with_threads_in_odd_places(corecut, waiting):
    dump = corecut.json("dump", "-p", waiting.pid, "--json")
    assert dump["python"] is None
    threads = {thread["tid"]: thread for thread in dump["threads"]}
    assert list(threads) == sorted(thread_ids(waiting.pid))
    main, poller, hostile, handler, blocked = map(threads.get, thread_ids(waiting.pid))
    assert any(frame.get("file", "").endswith("waiting.c") for frame in main["frames"])
    assert "poll_forever" in names(poller)
    assert hostile["name"] == "a\x1b[2J\nb"
    assert [name for name in names(handler) if name.startswith("in_")] == [
        "in_thread",
        "in_handler",
    ]
    assert blocked["state"] == "uninterruptible"
    # It cannot be paused, and /proc shows no link register.
    assert ("wait_for_vfork" if os.uname().machine == "x86_64" else "[truncated]") in names(blocked)
    text = corecut("dump", "-p", poller["tid"]).stdout
    assert text.startswith(f"Process {waiting.pid}: ")
    assert "\x1b" not in text


# posix_spawn waits uninterruptibly, and with the GIL, for a child that opens a pipe.
STUCK = """
import os, sys, threading
def stuck():
    os.posix_spawn("/bin/true", ["true"], {}, file_actions=[(os.POSIX_SPAWN_OPEN, 0, path, 0, 0)])
path, where = sys.argv[1:]
threading.Thread(target=threading.Event().wait, daemon=True).start()
print(flush=True)
stuck() if where == "main" else threading.Thread(target=stuck).start()
"""


@pytest.mark.parametrize("where", ["main", "thread"])
def test_a_thread_that_cannot_be_paused_has_its_python_frames(corecut, python, tmp_path, where):
    has_gil = ask(python, "sysconfig.get_config_var('Py_GIL_DISABLED')") != "1"
    os.mkfifo(tmp_path / "pipe")
    with running(python, "-c", STUCK, tmp_path / "pipe", where) as process:
        tasks = Path(f"/proc/{process.pid}/task")
        wait_until(lambda: any(map(Path.read_text, tasks.glob("*/children"))))
        try:
            wait_until(lambda: "D" in states(process.pid))
            threads = corecut.json("dump", "-p", process.pid, "--json")["threads"]
        finally:
            (tmp_path / "pipe").write_text("")
    (thread,) = (thread for thread in threads if thread["state"] == "uninterruptible")
    callers = ["<module>"] if where == "main" else ["_bootstrap", "_bootstrap_inner", "run"]
    assert names(thread, "python") == [*callers, "stuck"]
    assert thread["holds_gil"] == has_gil


def test_the_target_runs_on_however_the_dump_ends(corecut, waiting):
    for delay in range(0, 100, 8):
        with subprocess.Popen(
            [CORECUT, "dump", "-p", str(waiting.pid)], stdout=subprocess.DEVNULL
        ) as dump:
            time.sleep(delay / 1000)
            dump.kill()
        wait_until(lambda: states(waiting.pid) == "SSSSD")


def test_a_wait_without_a_timeout_is_not_interrupted(corecut, waiting):
    corecut("dump", "-p", waiting.pid)
    wait_until(lambda: states(waiting.pid) == "SSSSD")
    assert waiting.communicate(b"")[0] == b"interruptions: 0\n"


def test_a_stopped_process_stays_stopped(corecut):
    with running("sh", "-c", "echo; read line") as process:
        process.send_signal(signal.SIGSTOP)
        wait_until(lambda: states(process.pid) == "T")
        assert "(stopped)" in corecut("dump", "-p", process.pid).stdout
        wait_until(lambda: states(process.pid) == "T")
        process.send_signal(signal.SIGCONT)
        wait_until(lambda: states(process.pid) == "S")


def test_threads_that_come_and_go_and_signals_that_are_not_lost(corecut):
    code = """import os, signal, sys, threading
sent = seen = 0
def count(*_):
    global seen
    seen += 1
signal.signal(signal.SIGUSR1, count)
os.set_blocking(0, False)
print(flush=True)
while sys.stdin.buffer.read() is None:
    threading.Thread(target=int).start()
    signal.raise_signal(signal.SIGUSR1)
    sent += 1
print(sent - seen)"""
    with running(need_python(), "-c", code) as process:
        for _ in range(10):
            assert "<module>" in corecut("dump", "-p", process.pid).stdout
        assert process.communicate()[0] == b"0\n"


def test_bad_targets_get_one_line_with_the_remedy(corecut):
    assert "-p PID" in corecut("dump", status=2).stderr
    with running("echo") as process:
        process.wait()
    assert str(process.pid) in corecut("dump", "-p", process.pid, status=1).stderr


def test_a_debugger_that_is_in_the_way_is_named(corecut):
    seize = 0x4206
    with running("sh", "-c", "echo; read line") as process:
        assert ctypes.CDLL(None).ptrace(seize, process.pid, None, None) == 0
        result = corecut("dump", "-p", process.pid, status=1)
    assert f"traced by process {os.getpid()};" in result.stderr


@pytest.mark.root
def test_another_users_process_takes_sudo():
    with running("sh", "-c", "echo; read line") as process:
        result = run_unprivileged(open_folder(), "dump", "-p", process.pid, status=1)
    assert "sudo" in result.stderr
    assert len(result.stderr.splitlines()) == 1


@pytest.mark.parametrize("version", ["3.14", "3.15"])
def test_python_frames_are_there_under_the_jit(corecut, version):
    code = """def loop():
    for turn in range(1 << 60):
        if turn == 1000000: print(flush=True)
loop()"""
    with running("env", "PYTHON_JIT=1", need_python(version), "-c", code) as process:
        (thread,) = corecut.json("dump", "-p", process.pid, "--json")["threads"]
    assert names(thread, "python")[:2] == ["<module>", "loop"]
    assert names(thread)[0] == "_start"


def test_names_are_whole_in_a_pipe_unless_asked_otherwise(corecut, tmp_path):
    source = tmp_path / "long.cpp"
    source.write_text(
        "#include <unistd.h>\n"
        'template <class... T> void wait_for_ever(T...) { write(1, "\\n", 1); pause(); }\n'
        "int main() { wait_for_ever(1ULL, 2ULL, 3ULL); }\n"
    )
    with running(build(source, tmp_path / "long")) as process:
        for form in [], ["--json"]:
            command = "dump", "-p", process.pid, *form
            assert "wait_for_ever<unsigned long long, " in corecut(*command).stdout
            assert "wait_for_ever<...>" in corecut(*command, "--names", "short").stdout
