"""record -b --step: true branch stacks, and a target that comes to no harm."""

import contextlib
import os
import random
import re
import shutil
import signal
import statistics
import subprocess
import time
from pathlib import Path

import pytest

from support.branches import heads_in, mapping_in, perf_script, stacks_in
from support.building import build
from support.needs import lacking, need_tool
from support.recording import started, wait_until
from support.running import CORECUT, run
from support.unprivileged import open_folder, run_unprivileged

pytestmark = pytest.mark.x86_64

STEP = ["record", "-b", "--step"]


@pytest.fixture(scope="module")
def branchy(tmp_path_factory):
    return build("branchy.c", tmp_path_factory.mktemp("step") / "branchy", "-O2", "-g", "-no-pie")


@pytest.fixture(scope="module")
def hazards(tmp_path_factory):
    return build(
        "record/step_hazards.c", tmp_path_factory.mktemp("step") / "hazards", "-O2", "-pthread"
    )


def thread_fields(pid, name):
    texts = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/status")]
    return {re.search(rf"^{name}:\s+(\S+)", text, re.M)[1] for text in texts}


def test_shares_agree_with_the_programs_own_counters(corecut, branchy, tmp_path):
    output = corecut(*STEP, "-F", 300, "--", branchy, 1).stdout
    rounds, *counters = map(int, output.split())
    heads = heads_in(corecut("pgo", "--format", "llvm-text").stdout)
    seen = heads["round_of_calls"]
    assert seen > 2000
    for name, count in zip(["often", "sometimes", "seldom", "detour"], counters):
        share = count / rounds
        error = (share * (1 - share) / seen) ** 0.5
        # A burst starts by the clock, so its first round leans a little towards the slow paths.
        assert heads[name] / seen == pytest.approx(share, abs=5 * error + 0.01), name
    assert "never" not in heads


def test_every_stack_is_a_path_through_the_code(corecut, branchy, tmp_path):
    corecut(*STEP, "-F", 200, "--", branchy, 0.5, "varied")
    listing = run(need_tool("objdump"), "-d", "--no-show-raw-insn", branchy).stdout
    code = {int(at, 16): text for at, text in re.findall(r"^ +(\w+):\t(.*)", listing, re.M)}
    leaves = sorted(at for at, text in code.items() if re.match(r"(\w+ )?(jmp|call|ret)", text))
    script = perf_script(tmp_path / "perf.data")
    mapping, stacks = mapping_in(script, branchy), stacks_in(script)
    assert statistics.median(map(len, stacks)) == 512
    for stack in stacks:
        for (end, _), (source, start) in zip(stack, stack[1:]):
            if source in mapping and "ret" not in code[source] and "*" not in code[source]:
                assert f" {start:x} <" in code[source]
            if start in mapping:
                assert start in code
                assert start <= end
                assert not any(start <= at < end for at in leaves)


@pytest.mark.parametrize("refuse", [[], ["process_vm_readv"]], ids=["emulated", "run"])
def test_loops_keep_their_lengths_around_what_is_not_emulated(refuse):
    """The thread must catch up through the right number of passes of each loop."""
    folder = open_folder()
    program = build("record/nested_loops.c", folder / "loops", "-O1", "-no-pie")
    run_unprivileged(folder, *STEP, "--", program, refuse=refuse)
    listing = run(need_tool("nm"), program).stdout
    letters = {int(at, 16): name for at, name in re.findall(r"(\w+) t call_(.)", listing)}
    stacks = stacks_in(perf_script(shutil.copy(folder / "perf.data", folder / "own.data")))
    paths = ["".join(letters.get(target, "") for _, target in stack[::-1]) for stack in stacks]
    assert max(map(len, paths)) > 60
    for path in paths:
        assert path in "aaaaaaabcccdcccd" * 100


def test_no_cycles_or_predictions_are_invented(corecut, branchy, tmp_path):
    corecut(*STEP, "--", branchy, 0.5)
    flags = re.findall(r"0x\w+/0x\w+/(./././\d+)/", perf_script(tmp_path / "perf.data"))
    assert set(flags) == {"-/-/-/0"}
    report = corecut("report", "-b", "--sort", "symbol").stdout
    assert re.search(r"round_of_calls +-      -\n", report)
    assert "Mispredicted" not in report
    assert "# Hottest loops, by bytes" in report
    assert corecut.json("report", "--json")["quality"]["truncated"] == 0


def test_threads_signals_and_children_are_undisturbed(corecut, hazards):
    assert corecut(*STEP, "-F", 2000, "--", hazards, 2).stdout == "ok\n"
    rows = corecut.json("report", "-b", "--json", "--sort", "pid,tid,symbol")["events"][0]["rows"]
    stepped = {(row["pid"], row["tid"]) for row in rows if row["symbol"] == "churn"}
    assert len({pid for pid, _ in stepped}) == 2
    assert len(stepped) >= 4


def test_a_program_started_by_a_shell_is_followed(corecut, branchy):
    result = corecut(*STEP, "--", "sh", "-c", f"{branchy} 0.5; exit 7", status=7)
    assert result.stdout
    assert heads_in(corecut("pgo", "--format", "llvm-text").stdout)["often"] > 0


def test_an_exec_brings_new_mappings(corecut, branchy):
    code = f"""import os, time
while time.process_time() < 0.5: sum(range(10**5))
os.execl('{branchy}', 'branchy', '1')"""  # its CPU time goes on from Python's
    corecut(*STEP, "--", "/usr/bin/python3", "-c", code)
    result = corecut("pgo", "--binary", branchy, "--format", "ranges")
    assert "at odds" not in result.stderr
    rows = corecut.json("report", "-b", "--json", "--sort", "comm,dso")["events"][0]["rows"]
    assert {("python3", True), ("branchy", False)} <= {
        (row["comm"], row["dso"].startswith("python")) for row in rows
    }


@pytest.mark.usefixtures("may_trace")
def test_an_attached_target_outlives_any_end_of_the_recorder(hazards, tmp_path):
    chance = random.Random(1)
    with subprocess.Popen([hazards], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        for turn, number in enumerate([signal.SIGINT, signal.SIGTERM, *[signal.SIGKILL] * 6]):
            command = [CORECUT, *STEP, "-F", "5000", "-p", str(target.pid), "-o", f"{turn}.data"]
            recorder = subprocess.Popen(command, cwd=tmp_path, start_new_session=True)
            wait_until(lambda: thread_fields(target.pid, "TracerPid") != {"0"})
            time.sleep(chance.random() / 10)
            os.killpg(recorder.pid, number)
            recorder.wait()
            wait_until(lambda: thread_fields(target.pid, "TracerPid") == {"0"})
            assert "T" not in thread_fields(target.pid, "State")
        assert target.communicate()[0] == b"ok\n"


def stepper_of(pid):
    """The process that traces `pid` at this moment, or None."""
    for tracer in thread_fields(pid, "TracerPid") - {"0"}:
        with contextlib.suppress(OSError):
            return int(re.search(r"Tgid:\s+(\d+)", Path(f"/proc/{tracer}/status").read_text())[1])
    return None


@pytest.mark.usefixtures("may_trace")
def test_the_target_outlives_a_stepper_killed_in_a_burst(branchy, tmp_path):
    with subprocess.Popen([branchy, "1000"]) as target:
        try:
            for turn in range(15):
                command = [
                    CORECUT,
                    *STEP,
                    "-F",
                    "5000",
                    "-p",
                    str(target.pid),
                    "-o",
                    f"{turn}.data",
                ]
                with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE) as recorder:
                    stepper = wait_until(lambda: stepper_of(target.pid))
                    time.sleep(turn / 1000)
                    os.kill(stepper, signal.SIGKILL)
                    assert b"stepping process has died" in recorder.communicate()[1]
                assert target.poll() is None
                assert os.sched_getaffinity(target.pid) == os.sched_getaffinity(0)
            wait_until(lambda: thread_fields(target.pid, "State") == {"R"})
        finally:
            target.kill()


def test_reads_and_writes_stay_whole_and_no_signal_strays(corecut, tmp_path):
    program = build("record/long_transfers.c", tmp_path / "transfers", "-O2")
    assert corecut(*STEP, "-F", 2000, "--", program).stdout == "0 short, 0 signals\n"
    assert corecut.json("report", "-b", "--json")["events"][0]["samples"] > 20


@pytest.mark.parametrize("refuse", [[], ["perf_event_open"]], ids=["perf events", "ptrace alone"])
def test_an_ordinary_user_can_step(refuse):
    folder = open_folder()
    program = build("record/step_hazards.c", folder / "hazards", "-O2", "-pthread")
    result = run_unprivileged(folder, *STEP, "-F", 2000, "--", program, 1, refuse=refuse)
    assert result.stdout == "ok\n"
    assert "[.] churn" in run_unprivileged(folder, "report", "-b").stdout


def test_every_kind_of_branch_is_foreseen(corecut, tmp_path):
    program = build("branch_kinds.c", tmp_path / "kinds", "-O2", "-no-pie", "-mno-red-zone")
    corecut(*STEP, "-F", 200, "--", program)
    listing = run(need_tool("nm"), program).stdout
    at = {name: int(address, 16) for address, name in re.findall(r"(\w+) t (hop\d+)", listing)}
    hops = [at[f"hop{number}"] for number in range(len(at))]
    following = dict(zip(hops, hops[1:] + hops[:1]))
    seen = set()
    for stack in stacks_in(perf_script(tmp_path / "perf.data")):
        # The outer loop jumps to just before hop0, and runs on into it.
        targets = [max(target, hops[0]) for _, target in stack]
        seen |= {(old, new) for new, old in zip(targets, targets[1:]) if new in hops[1:]}
    assert len(hops) == 10
    assert seen == {pair for pair in following.items() if pair[1] != hops[0]}


@pytest.mark.usefixtures("may_trace")
def test_job_control_still_stops_and_continues(branchy, tmp_path):
    with subprocess.Popen([branchy, "1000"]) as target:
        command = [CORECUT, *STEP, "-F", "5000", "-p", str(target.pid)]
        with subprocess.Popen(command, cwd=tmp_path):
            try:
                for _ in range(20):
                    wait_until(lambda: thread_fields(target.pid, "TracerPid") != {"0"})
                    target.send_signal(signal.SIGSTOP)
                    wait_until(lambda: thread_fields(target.pid, "State") == {"T"})
                    target.send_signal(signal.SIGCONT)
                assert target.poll() is None
            finally:
                target.kill()


def test_an_ignored_sigtrap_stays_ignored(tmp_path):
    script = "trap '' TRAP; until test -e stop; do :; done; kill -TRAP $$"
    with started(CORECUT, *STEP, "--", "sh", "-c", script, cwd=tmp_path) as recorder:
        try:
            assert "ignores SIGTRAP" in recorder.stderr.readline()
        finally:
            (tmp_path / "stop").touch()
        assert recorder.wait() == 0


def test_a_32_bit_program_is_left_out_with_a_message(corecut, tmp_path):
    source = tmp_path / "count.S"
    source.write_text(
        ".globl _start; _start: mov $1 << 30, %ecx; 1: dec %ecx; jnz 1b\n"
        "mov $1, %eax; xor %ebx, %ebx; int $0x80\n"
    )
    program = build(source, tmp_path / "count", "-m32", "-nostdlib", "-static")
    try:
        run(program)
    except OSError:
        lacking("a kernel that runs 32-bit programs")
    assert "runs 32-bit code" in corecut(*STEP, "-F", 500, "--", program).stderr


@pytest.mark.parametrize("options", ["-e page-faults", "--off-cpu", "-j any_call", "-c 1000"])
def test_options_that_stepping_cannot_serve(corecut, options):
    assert "--step" in corecut("record", "--step", *options.split(), "--", "true", status=2).stderr
