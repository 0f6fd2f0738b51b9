"""Python processes with thousands of threads: whole stacks, for work that grows only in step."""

import re

import pytest

from support.building import build
from support.interpreters import need_python
from support.needs import need_tool
from support.recording import serving
from support.running import CORECUT, Corecut, run
from support.scenes import python_names, stage
from support.unprivileged import open_folder

THREAD_ROOT = ["_bootstrap", "_bootstrap_inner", "run"]
OLD_CHAIN = (*THREAD_ROOT, "old_without_gil", "spin")
REQUEST_CHAIN = (*THREAD_ROOT, "request", "spin")
METHODS = [pytest.param("bpf", marks=pytest.mark.root), "agent"]


def crowd(python, count, mode):
    return [python, stage(python) / "crowd.py", count, mode]


def recorded_stacks(method, command):
    corecut = Corecut(open_folder())
    options = ["-N", "--method", method, "-F", "9999"]
    corecut("record", *options, "--", *command)
    return corecut.stacks()


def chains_without_gil(stacks):
    return {tuple(python_names(stack)) for stack in stacks if "spin_unlocked" in stack}


@pytest.mark.parametrize("method", METHODS)
def test_old_and_new_threads_have_frames_from_their_first_sample(python, method):
    count = 5000 if python == need_python() else 500
    stacks = recorded_stacks(method, crowd(python, count, "work"))
    assert chains_without_gil(stacks) == {OLD_CHAIN, REQUEST_CHAIN}
    assert [*THREAD_ROOT, "old_with_gil"] in map(python_names, stacks)


@pytest.mark.root
def test_the_list_is_searched_where_local_storage_is_out_of_reach(tmp_path):
    library = build("python/many_keys.c", tmp_path / "keys.so", "-shared", "-fPIC", "-pthread")
    command = ["env", f"LD_PRELOAD={library}", *crowd(need_python(), 500, "work")]
    stacks = recorded_stacks("bpf", command)
    assert {OLD_CHAIN, REQUEST_CHAIN} <= chains_without_gil(stacks)


def test_dump_finds_every_thread(corecut, python, may_trace):
    count = 5000 if python == need_python() else 500
    with serving(*crowd(python, count, "wait")) as target:
        threads = corecut.json("dump", "-p", target.pid, "--json", "--frames", "python")["threads"]
    stacks = [[frame["symbol"].rpartition(".")[2] for frame in one["frames"]] for one in threads]
    assert sum(stack[-3:] == THREAD_ROOT[::-1] for stack in stacks) == count
    assert sum("watch_the_clock" in stack for stack in stacks) == 1


def system_calls(folder, *arguments):
    """corecut's own, one a line."""
    need_tool("strace")
    run("strace", "-f", "-qq", "-s0", "-o", folder / "calls", CORECUT, *arguments, cwd=folder)
    return re.findall(r"^\d+ +(\w+\(\w*)", (folder / "calls").read_text(), re.M)


def test_dump_makes_a_few_calls_for_each_thread_that_it_holds(tmp_path, may_trace):
    count = 1000
    with serving(*crowd(need_python(), count, "wait")) as target:
        calls = system_calls(tmp_path, "dump", "-p", str(target.pid))
    held = calls[calls.index("ptrace(PTRACE_SEIZE") : calls.index("ptrace(PTRACE_DETACH")]
    # How long a thread takes to stop is up to the scheduler.
    work = [call for call in held if not call.startswith(("waitid", "clock_nanosleep"))]
    assert count < len(work) < 15 * count


@pytest.mark.root
def test_off_cpu_attaches_with_a_few_reads_for_each_thread(corecut):
    count = 1000
    with serving(*crowd(need_python(), count, "wait")) as target:
        options = [
            "--off-cpu",
            "-N",
            "-o",
            "perf.data",
            "-p",
            str(target.pid),
            "--",
            "sleep",
            "0.1",
        ]
        calls = system_calls(corecut.folder, "record", *options)
    assert count < sum(call.startswith("process_vm_readv") for call in calls) < 10 * count
    stacks = corecut.stacks("-e", "offcpu-time")
    assert sum(n for stack, n in stacks.items() if "sleeper" in python_names(stack)) >= count
