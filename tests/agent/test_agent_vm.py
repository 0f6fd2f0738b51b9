"""The agent and dump on Debian's stock kernel, which refuses ordinary users all perf events."""

import pytest

from support.guests.boot import run_guest
from support.module.blocks import PACKAGE
from support.recording import weight_under
from support.running import Corecut
from support.scenes import assert_share, python_names

pytestmark = pytest.mark.vm

PROGRAM = """
import os, sys, time
def in_python(end):
    while time.thread_time() < end: sum(range(50000))
def in_kernel(end, zeros=os.open("/dev/zero", os.O_RDONLY), room=[bytearray(1 << 22)]):
    while time.thread_time() < end: os.readv(zeros, room)
in_python(time.thread_time() + 2)
in_kernel(time.thread_time() + 1)
"""
BLOCK = """
import os, time
def spin(end):
    while time.thread_time() < end: sum(range(50000))
os.register_at_fork(after_in_child=lambda: spin(0.2))  # runs before the child admits the recorder
import corecut
def in_fork(): spin(1.5)
with corecut.record(memory=True):
    spin(time.thread_time() + 1.5)
    kept = bytearray(30 << 20)
    if not os.fork():
        in_fork()
        os._exit(0)
    os.wait()
"""
SPAWNING_BLOCK = """
import corecut, os, sys, time
with corecut.record("spawned"):
    child = os.posix_spawn("/bin/sh", ["sh", "-c", "while :; do :; done"], {})
    time.sleep(1)
    if sys.argv[1] == "ends":
        os.kill(child, 9)
        time.sleep(0.2)
os.kill(child, 9)
print(child)
"""
STEPS = {
    "agent": f"""
        test $(cat /proc/sys/kernel/perf_event_paranoid) = 3
        mkdir -m 777 open
        cd open
        echo '{PROGRAM}' > thirds.py
        su tester -c 'corecut record -N -- python3 -S thirds.py'
    """,
    "yama": f"""
        mkdir -m 777 yama
        cd yama
        scope=/proc/sys/kernel/yama/ptrace_scope
        usual=$(cat $scope)
        echo 'import time; (lambda: time.sleep(3))()' > nap.py
        echo 1 > $scope
        for method in agent ptrace; do
            su tester -c "corecut record -N --method $method --off-cpu -o $method python3 -S nap.py"
        done
        mkdir corecut
        cp /programs/*.py corecut
        echo '{BLOCK}' > block.py
        python="CORECUT=/usr/bin/corecut PERF_BUILDID_DIR=/tmp python3 -B -S"
        su tester -c "$python block.py"
        echo '{SPAWNING_BLOCK}' > spawns.py
        for fate in ends outlives; do
            su tester -c "$python spawns.py $fate" >$fate.pid 2>$fate.notes
        done
        echo $usual > $scope
    """,
    "dump": """
        python3 -S -c 'import time; open("ready", "w"); (lambda: time.sleep(100))()' &
        until test -e ready; do sleep 0.1; done
        until grep -q nanosleep /proc/$!/stack; do sleep 0.1; done
        corecut dump -p $!
        kill $!
    """,
}


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    return run_guest(tmp_path_factory.mktemp("guest"), STEPS, PACKAGE.glob("*.py"))


def test_an_ordinary_user_gets_mixed_stacks_and_system_time(guest):
    note, _ = guest.step("agent").stderr.splitlines()
    assert "agent at 250 Hz" in note
    stacks = Corecut(guest.folder / "open").stacks(weight="period")
    work = {stack: ns for stack, ns in stacks.items() if "in_" in "".join(python_names(stack)[1:2])}
    assert_share(work, lambda stack: stack[1] == "_start" and "[gap]" not in stack, 0.99)
    assert_share(work, lambda stack: python_names(stack) == ["<module>", "in_python"], 2 / 3 - 0.03)
    assert_share(work, lambda stack: python_names(stack) == ["<module>", "in_kernel"], 1 / 3 - 0.03)


def test_dump_shows_all_three_layers(guest):
    lines = guest.step("dump").stdout.splitlines()
    order = ["[k] hrtimer_nanosleep", "[p] <lambda>", "[p] <module>", "[.] _start"]
    assert [name for line in lines for name in order if name in line] == order


@pytest.mark.parametrize("method", ["agent", "ptrace"])
def test_a_commands_waits_are_read_where_only_ancestors_may_trace(guest, method):
    assert "cannot be" not in guest.step("yama").stderr
    blocked = Corecut(guest.folder / "yama").stacks(
        "-i", method, "-e", "offcpu-time", "--frames", "python", weight="period"
    )
    assert 1.5e9 < weight_under(blocked, "<lambda> (nap.py)") < 6e9


def test_a_block_and_its_fork_are_read_where_only_ancestors_may_trace(guest):
    assert "cannot be" not in guest.step("yama").stderr
    corecut = Corecut(guest.folder / "yama")
    stacks = corecut.stacks("--frames", "python", weight="period")
    assert weight_under(stacks, "spin (block.py)") > 1e9
    assert weight_under(stacks, "in_fork (block.py)") > 0.1e9
    held = corecut.stacks("-e", "live-bytes", "--frames", "python", weight="period")
    assert weight_under(held, "<module> (block.py)") >= 30 << 20


@pytest.mark.parametrize("fate", ["ends", "outlives"])
def test_a_child_that_never_admits_the_recorder_is_named(guest, fate):
    guest.step("yama")
    pid = int((guest.folder / "yama" / f"{fate}.pid").read_text())
    assert f"process {pid} cannot be held" in (guest.folder / "yama" / f"{fate}.notes").read_text()
