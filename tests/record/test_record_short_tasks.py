"""With the kernel's events, every millisecond is counted: in short tasks, and between switches."""

import collections
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.agent_truth import MOST_RUNS, apart_from_real_time_tests
from support.brief_tasks import brief_tasks, share_errors
from support.building import build
from support.interpreters import need_python
from support.needs import PROGRAMS, lacking
from support.recording import closing, load_program, recording, serving, wait_until, weight_under
from support.running import CORECUT
from support.unprivileged import NOBODY, open_folder

pytestmark = pytest.mark.root

KINDS = ["threads", "processes"]
# The length of a task in microseconds, and their number: enough that chance stays under 3 points.
SIZES = [(200, 20000), (1000, 3000), (6000, 300)]


@pytest.fixture(autouse=True)
def undisturbed():
    with apart_from_real_time_tests():
        yield


def record_tasks(corecut, method, attaches, *workload):
    command = [brief_tasks(), *workload]
    if not attaches:
        return corecut("record", "--method", method, "--", *command).stdout
    with serving(*command, "wait") as target:
        with recording(corecut.folder, "--method", method, "-p", target.pid) as recorder:
            printed = target.communicate("\n")[0]
            assert recorder.wait() == 0
    return printed


def check_against_own_clocks(corecut, method, attaches, kind, count, length):
    """
    Equal tasks that time themselves are a little biased, even by a varied timer. So runs of unequal
    tasks, with the same mean, are added to one that misses. Any other bias stays.
    """
    stacks, truth = collections.Counter(), collections.Counter()
    unequal = f"{length * 3 // 4}-{length * 5 // 4}"
    for lengths in [length] + [unequal] * (MOST_RUNS - 1):
        (corecut.folder / "perf.data").unlink(missing_ok=True)
        truth.update(json.loads(record_tasks(corecut, method, attaches, kind, count, lengths)))
        stacks.update(corecut.stacks(weight="period"))
        worst = max(share_errors(stacks, json.dumps(truth)))
        total = sum(stacks.values()) / truth["all"]
        if worst < 0.03 and abs(total - 1) <= 0.05:
            break
    assert worst < 0.03
    assert total == pytest.approx(1, rel=0.05)


@pytest.mark.parametrize("attaches", [False, True], ids=["command", "attached"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("length", "count"), SIZES)
def test_short_tasks_and_their_phases_get_their_true_cost(corecut, attaches, kind, length, count):
    check_against_own_clocks(corecut, "bpf", attaches, kind, count, length)


@pytest.fixture
def own_group(corecut):
    if "corecut-" not in corecut("record", "--method", "perf", "cat", "/proc/self/cgroup").stdout:
        lacking("the right to make a control group")
    os.unlink(corecut.folder / "perf.data")


@pytest.mark.parametrize(("attaches", "kind"), [(False, "processes"), (True, "threads")])
def test_plain_perf_events_do_as_well(corecut, own_group, attaches, kind):
    check_against_own_clocks(corecut, "perf", attaches, kind, 6000, 500)


def test_groups_that_a_target_leaves_in_the_temporary_one_go_with_it(corecut, own_group):
    script = """
        group=$(find /sys/fs/cgroup -maxdepth 8 -name "corecut-targets-$PPID-*")
        mkdir -p "${group:?}/jobs/first" && echo "$group"
    """
    group = Path(corecut("record", "--method", "perf", "sh", "-c", script).stdout.strip())
    assert group.name.startswith("corecut-targets-") and not group.exists()


def test_lost_records_of_new_threads_do_not_heap_events_on_their_process(tmp_path):
    def let_work(ticks):
        def used():
            return sum(map(int, Path(f"/proc/{target.pid}/stat").read_text().split()[13:15]))

        end = used() + ticks
        wait_until(lambda: used() >= end)

    with serving(brief_tasks(), "threads", 100_000, 200, "wait") as target:
        with recording(tmp_path, "-m", 16, "-p", target.pid) as recorder:
            before = len(os.listdir(f"/proc/{recorder.pid}/fd"))
            recorder.send_signal(signal.SIGSTOP)
            print(file=target.stdin, flush=True)
            let_work(10)
            recorder.send_signal(signal.SIGCONT)
            let_work(10)
            added = len(os.listdir(f"/proc/{recorder.pid}/fd")) - before
    assert added < 10 + 8 * os.cpu_count()


def test_threads_whose_births_were_lost_are_counted_once(corecut):
    with serving(brief_tasks(), "threads", 12000, 20, "wait") as target:
        with recording(corecut.folder, "-p", target.pid) as recorder:
            recorder.send_signal(signal.SIGSTOP)
            truth = json.loads(target.communicate("\n")[0])["all"]
            recorder.send_signal(signal.SIGCONT)
            figures = closing(recorder.communicate()[1])
    sampled = sum(corecut.stacks(weight="period").values())
    assert sampled / (1 - figures["not_sampled"] / 100) < 1.05 * max(truth, sampled)


def test_a_handler_with_a_thread_for_each_request_gets_its_cost(corecut):
    result = corecut("record", "--", need_python(), PROGRAMS / "request_threads.py", 8000)
    stacks = corecut.stacks(weight="period")
    handling = weight_under(stacks, "Handler.handle (request_threads.py)")
    total = sum(stacks.values())
    assert handling / total == pytest.approx(int(result.stdout) / total, abs=0.03)


def test_commands_of_a_script_get_their_cost(corecut):
    loop = "i=0; while [ $i -lt 2000 ]; do /bin/true; i=$((i+1)); done; times"
    result = corecut("record", "--", "sh", "-c", f"sh -c '{loop}'; {load_program()} burn 500")
    own, children = re.findall(r"0m([\d.]+)s 0m([\d.]+)s", result.stdout)
    stacks = corecut.stacks(weight="period")
    by_name = collections.Counter()
    for stack, ns in stacks.items():
        by_name[stack[0]] += ns
    assert by_name["sh"] + by_name["true"] == pytest.approx(
        sum(map(float, own + children)) * 1e9, rel=0.07
    )
    # A child is still called sh until its exec is half done.
    assert by_name["true"] > 0.6 * sum(map(float, children)) * 1e9
    assert by_name["load"] == pytest.approx(0.5e9, rel=0.05)


def test_a_set_user_id_program_is_followed_with_its_children(corecut):
    folder = open_folder()
    if os.statvfs(folder).f_flag & os.ST_NOSUID:
        lacking("a temporary folder that honours set-user-ID")
    shell = shutil.copy("/bin/bash", folder / "shell")
    os.chown(shell, NOBODY, NOBODY)
    os.chmod(shell, 0o4700)
    script = f"read -t 0.5 <> <(:); {load_program()} burn 300; {load_program()} burn 200; :"
    corecut("record", "--", "env", shell, "-pc", script)
    stacks = corecut.stacks(weight="period")
    in_main = {stack: ns for stack, ns in stacks.items() if stack[0] == "load" and "main" in stack}
    assert weight_under(in_main, "burn") == pytest.approx(0.5e9, rel=0.05)


def test_threads_born_during_an_attach_are_recorded_once(corecut, tmp_path):
    program = build("record/breeding.c", tmp_path / "breeding", "-O1", "-pthread")
    with serving(program) as target:
        with recording(tmp_path, "--off-cpu", "-e", "cpu-clock,task-clock", "-p", target.pid) as it:
            printed = target.communicate("\n")[0]
            assert it.wait() == 0
    naps = dict(map(int, line.split()) for line in printed.splitlines())
    text = corecut("script", "-F", "tid,period,event,ip,sym").stdout
    napped, worked = dict.fromkeys(naps, 0), 0
    for sample in text.strip().split("\n\n"):
        tid, period, event = sample.split()[:3]
        if event == "offcpu-time:" and " nap\n" in sample:
            napped[int(tid)] += int(period)
        worked += int(period) * (event == "cpu-clock:" and " work\n" in sample)
    assert len(naps) > 20 and worked == pytest.approx(4e6 * len(naps), rel=0.1)
    assert [tid for tid in naps if napped[tid] < 15e6] == []
    assert sum(napped.values()) < 1.3 * sum(naps.values())


def stolen_from(cpus):
    """The nanoseconds for which a hypervisor has kept these CPUs from running."""
    rows = {row[0]: row for row in map(str.split, Path("/proc/stat").read_text().splitlines())}
    return sum(int(rows[f"cpu{cpu}"][8]) for cpu in cpus) * 1e9 / os.sysconf("SC_CLK_TCK")


@pytest.mark.parametrize("cpus", [1, 2])
def test_running_and_waiting_add_up_under_rapid_switching(corecut, tmp_path, cpus):
    program = build("record/switching.c", tmp_path / "switching", "-O1", "-pthread")
    chosen = sorted(os.sched_getaffinity(0))[:cpus]
    command = ["taskset", "-c", ",".join(map(str, chosen)), program, 100_000]
    before = stolen_from(chosen)
    result = corecut("record", "-F", 1999, "--off-cpu", "--", *command)
    stolen = stolen_from(chosen) - before
    for line in result.stdout.splitlines():
        tid, lived, ran = map(int, line.split())
        running, waiting = (
            weight_under(corecut.stacks("-e", event, "--tid", tid, weight="period"), "take_turns")
            for event in ("cpu-clock", "offcpu-time")
        )
        # Time that is stolen from a running thread is no wait, and is not on its own clock.
        assert 0.97 * (lived - ran - stolen) <= waiting <= 1.03 * (lived - ran)
        assert 0.95 * (lived - stolen) <= running + waiting <= 1.05 * lived


def test_bpf_is_used_on_a_kernel_that_it_can_freeze_only_when_asked_for(corecut, tmp_path):
    if b"__check_object_size\0" not in open("/sys/kernel/btf/vmlinux", "rb").read():
        lacking("a kernel with hardened usercopy")
    shim = build("record/old_kernel.c", open_folder() / "old_kernel.so", "-shared", "-fPIC")

    def messages(*arguments):
        environment = {**os.environ, "LD_PRELOAD": str(shim)}
        command = [CORECUT, *map(str, arguments)]
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
        return (result.stdout + result.stderr).decode()

    work = ["--", load_program(), "burn", 100]
    assert re.search("agent.*BPF can freeze Linux 6.2.9", messages("record", *work))
    assert "BPF can freeze Linux 6.2.9" in messages("doctor")
    assert "freeze" not in messages("record", "--method", "bpf", *work)
    assert weight_under(corecut.stacks(), "burn") > 80
