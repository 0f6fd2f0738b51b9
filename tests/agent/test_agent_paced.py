"""Loops that run in step with the kernel's tick get true shares, or else a warning."""

import json

import pytest

from support.agent_truth import REFUSED, as_on_an_idle_machine, assert_true_times, cpu_time
from support.building import build
from support.needs import need_tool
from support.running import Corecut
from support.unprivileged import open_folder, run_unprivileged

pytestmark = [pytest.mark.root, pytest.mark.x86_64]


@pytest.fixture
def reader():
    """A loop that is kept from the CPU falls behind and stops sleeping, so it has no pace."""
    with as_on_an_idle_machine():
        yield Corecut(open_folder())


@pytest.fixture(scope="module")
def program():
    return build("record/agent_paced.c", open_folder() / "paced", "-O0", "-pthread")


@pytest.mark.parametrize(
    ("how", "refuse"),
    [("sleep", REFUSED), ("kernel", REFUSED), ("kernel", [])],
    ids=["user", "kernel", "kernel-with-perf"],
)
def test_a_paced_loop_gets_true_shares(reader, program, how, refuse):
    assert_true_times(reader, [program, how, 500], refuse)


def test_no_call_is_cut_short_and_signals_stay_the_programs(reader, program):
    command = ["record", "-F", 9999, "--", program, "hostile", 400]
    result = run_unprivileged(reader.folder, *command, refuse=REFUSED)
    assert set(json.loads(result.stdout)) == {"first", "second", "third"}
    # No tick is as short as this, so the timer was at work.
    counts, times = reader.stacks(), reader.stacks(weight="period")
    assert any(times[stack] < 900_000 * count for stack, count in counts.items())


def test_a_loop_that_only_ticks_can_sample_is_not_trusted(reader, program):
    result = run_unprivileged(reader.folder, "record", "--", program, "hidden", 250, refuse=REFUSED)
    assert "unreliable shares" in result.stderr
    assert "# Trust: unreliable shares (" in reader("report").stdout
    times = cpu_time(reader)
    assert times["in_step"] > times["counted"] / 4


def test_a_busy_program_is_not_taken_for_a_paced_loop():
    reader = Corecut(open_folder())
    busy = build("record/agent_tasks.c", reader.folder / "tasks", "-O0", "-pthread")
    run_unprivileged(reader.folder, "record", "--", busy, "t", 1000000, 900, refuse=REFUSED)
    assert "in_step" not in cpu_time(reader)


@pytest.mark.parametrize("how", ["inline", "syscall", "__sigaction", "sigset", "sigignore"])
def test_a_paced_loop_survives_any_way_of_ignoring_sigsys(reader, how):
    program = build("record/agent_sigsys.c", reader.folder / "sigsys", "-O0", "-pthread")
    result = run_unprivileged(reader.folder, "record", "--", program, how, refuse=REFUSED)
    assert result.stdout == "alive\n"


def test_a_debugger_does_not_stop_a_paced_loop(reader, program):
    need_tool("gdb")
    command = ["gdb", "-batch", "-ex", "run", "--args", program, "sleep", 60]
    result = run_unprivileged(reader.folder, "record", "--", *command, refuse=REFUSED)
    assert "exited normally" in result.stdout
