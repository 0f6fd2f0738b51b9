"""A timer for each CPU interrupts other tasks too. Nothing of theirs is read or kept."""

import collections
import re

import pytest

from support.brief_tasks import brief_tasks, share_errors
from support.guests.boot import run_guest
from support.recording import rapid_waits, weight_under
from support.running import Corecut

pytestmark = pytest.mark.vm

GROUPS = "/sys/fs/cgroup"
TASKS = "/programs/brief_tasks processes 60 3000"
# The kernel's functions that fire a timer, read a task's memory and write a sample.
TIMER, READ, WRITE = "perf_swevent_hrtimer", "copy_from_user_nofault", "perf_output_sample"
# One CPU: with two, QEMU's guest has locked up on patching the kernel's code.
PREPARE = f"""
    echo 0 > /sys/devices/system/cpu/cpu1/online
    mkdir {GROUPS}/shared {GROUPS}/other
    mount -t tracefs none /sys/kernel/tracing
    cd /sys/kernel/tracing
    echo 8000 > buffer_size_kb
    echo {TIMER} {READ} {WRITE} > set_ftrace_filter
    echo function > current_tracer
    echo 'def private_function():
        open("/tmp/ready", "w").close()
        while True: pass' > /tmp/private_file.py
    echo 'private_function()' >> /tmp/private_file.py
    cp /usr/bin/python3 /usr/bin/private_name
"""


def beside_a_neighbour(name, group, script):
    """The script runs in `group` with a busy Python process, and the kernel's trace is kept."""
    return f"""
        echo $$ > {GROUPS}/{group}/cgroup.procs
        rm -f /tmp/ready
        private_name /tmp/private_file.py & neighbour=$!
        trap 'kill $neighbour' EXIT
        until [ -e /tmp/ready ]; do sleep 0.1; done
        echo $neighbour > {name}.neighbour
        echo > /sys/kernel/tracing/trace
        record="corecut record -F 499 -o {name}.data"
        {script}
        cat /sys/kernel/tracing/trace > {name}.trace
        ls -R {GROUPS} > {name}.groups
    """


def attached(options):
    return f"""
        rm -f /tmp/go; mkfifo /tmp/go
        {TASKS} wait </tmp/go & target=$!
        exec 3>/tmp/go
        $record {options} -p $target -- sh -c "echo >&3; while grep -q '^State:.[RSD]' \\
            /proc/$target/status; do sleep 0.2; done 2>/dev/null"
    """


LEAVING = f"sh -c 'echo $$ > {GROUPS}/other/cgroup.procs; sleep 0.3; exec {TASKS}'"
# For each scene: the group, the script, and whether the timers can avoid the neighbour.
SCENES = {
    "command": ("shared", f"$record --method bpf -- {TASKS}", False),
    "attach": ("shared", attached("--method bpf"), False),
    "leaving": ("shared", f"$record --method bpf -- {LEAVING}", False),
    "root": ("", f"$record --method bpf -- {TASKS}", True),
    "root_attach": ("", attached("--method bpf"), True),
    "plain": ("shared", f"$record --method perf -- {TASKS}", True),
    "plain_attach": ("shared", attached("--method perf"), True),
    "plain_leaving": ("shared", f"$record --method perf -- {LEAVING}", True),
}
# The hook on context switches meets the neighbour too, which then has a twin to take turns with.
# The rate is low, or on a busy host the emulated CPU would do little but take ticks.
SWITCHING = """
    rm -f /tmp/input; mkfifo /tmp/input
    private_name /tmp/private_file.py & twin=$!
    kill -STOP $neighbour $twin
    echo 0 > /sys/kernel/tracing/tracing_on
    # An open for writing alone would block, and the SIGCHLD for a stopped child would end it.
    exec 3<>/tmp/input
    $record -F 99 --off-cpu -- /programs/rapid_waits 51 </tmp/input >waits.txt 2>waits.err 3>&- &
    recorder=$!
    until grep -qs 'are sampled' waits.err; do sleep 0.2; done
    echo 1 > /sys/kernel/tracing/tracing_on
    kill -CONT $neighbour $twin
    echo >&3
    until [ -s waits.txt ]; do sleep 0.2; done
    ticks() { cut -d' ' -f14 /proc/$neighbour/stat; }
    enough=$(($(ticks) + 60))
    until [ $(ticks) -gt $enough ]; do sleep 0.2; done
    exec 3>&-
    wait $recorder
    kill $twin
"""
LIMITED = f"""
    echo +memory +cpu > {GROUPS}/cgroup.subtree_control
    echo 300000000 > {GROUPS}/shared/memory.max
    for group in shared ""; do
        echo $$ > {GROUPS}/$group/cgroup.procs
        for method in bpf perf; do
            corecut record --method $method -o /tmp/limited.data -- cat /proc/self/cgroup
        done
    done
"""
KILLED = f"""
    echo $$ > {GROUPS}/cgroup.procs
    sleep 1000 & target=$!
    corecut record -o /tmp/killed.data -p $target & recorder=$!
    until grep corecut /proc/$target/cgroup; do sleep 0.1; done
    kill -KILL $recorder
    while ls {GROUPS} | grep -q corecut; do sleep 0.1; done
    cat /proc/$target/cgroup
    kill $target
"""


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    steps = {name: beside_a_neighbour(name, *scene[:2]) for name, scene in SCENES.items()}
    steps["switching"] = beside_a_neighbour("switching", "shared", SWITCHING)
    steps = {"prepare": PREPARE, **steps, "killed": KILLED, "limited": LIMITED}
    guest = run_guest(tmp_path_factory.mktemp("guest"), steps, files=[brief_tasks(), rapid_waits()])
    guest.step("prepare")
    return guest


def kernel_calls(guest, scene):
    """How often each traced function ran, by the name of the task that it interrupted."""
    trace = (guest.folder / f"{scene}.trace").read_text()
    return collections.Counter(re.findall(r"^ *(\S+)-\d+ +\[.*: (\w+) <-", trace, re.M))


@pytest.mark.parametrize("scene", SCENES)
def test_nothing_of_a_neighbour_is_read_or_kept(guest, scene):
    guest.step(scene)
    calls = kernel_calls(guest, scene)
    assert calls["brief_tasks", WRITE] > 20
    assert calls["brief_tasks", READ] > 20 or scene.startswith("plain")
    assert not calls["private_name", READ] and not calls["private_name", WRITE]
    if SCENES[scene][2]:
        assert calls["private_name", TIMER] < 5
    else:
        assert calls["private_name", TIMER] > 20
    assert b"private_" not in (guest.folder / f"{scene}.data").read_bytes()
    everything = ["--show-task-events", "--show-mmap-events", "-F", "pid"]
    text = Corecut(guest.folder)("script", "-i", f"{scene}.data", *everything).stdout
    pids = {line.split()[0] for line in text.splitlines() if line.strip()}
    assert len(pids) > 30 and (guest.folder / f"{scene}.neighbour").read_text().strip() not in pids


def test_nothing_of_a_neighbour_is_read_or_kept_at_a_context_switch(guest):
    guest.step("switching")
    calls = kernel_calls(guest, "switching")
    assert calls["rapid_waits", READ] > 20 and calls["private_name", TIMER] > 20
    assert not calls["private_name", READ] and not calls["private_name", WRITE]
    assert b"private_" not in (guest.folder / "switching.data").read_bytes()
    stacks = Corecut(guest.folder).stacks("-i", "switching.data", "-e", "offcpu-time")
    assert {stack[0] for stack in stacks} == {"rapid_waits"}
    napping = [stack for stack in stacks if "nap" in stack and "do_nanosleep_[k]" in stack]
    assert napping and all("schedule" in stack[-1] for stack in napping)


@pytest.mark.parametrize("scene", SCENES)
def test_short_processes_are_sampled_wherever_they_run(guest, scene):
    printed = guest.step(scene).stdout.splitlines()[-1]
    stacks = Corecut(guest.folder).stacks("-i", f"{scene}.data", "--comms", "brief_tasks")
    assert sum(weight_under(stacks, name) for name in ("first", "second", "third", "fourth")) > 40
    # An emulated CPU gives few samples. A timer for each task, the last scene's, is not held to it.
    assert scene == "plain_leaving" or max(share_errors(stacks, printed)) < 0.15
    assert "corecut" not in (guest.folder / f"{scene}.groups").read_text()


def test_a_killed_recorder_leaves_no_group_behind(guest):
    during, after = guest.step("killed").stdout.splitlines()
    assert during.startswith("0::/corecut-") and after == "0::/"


def test_a_target_stays_in_a_group_whose_limits_or_shares_it_would_lose(guest):
    assert guest.step("limited").stdout.split() == ["0::/shared"] * 2 + ["0::/"] * 2
