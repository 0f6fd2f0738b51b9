"""A loop whose cycle fits the timer's period gets true shares, and whole periods as weights."""

import pytest

from support.agent_truth import (
    REFUSED,
    as_on_an_idle_machine,
    assert_runs_are_true,
    assert_true_times,
)
from support.building import build
from support.running import Corecut
from support.unprivileged import open_folder

ROOTS_PERIOD, AGENTS_PERIOD = 10**9 // 999, 10**9 // 251


@pytest.fixture(scope="module")
def program():
    return build("record/steady_loop.c", open_folder() / "steady_loop", "-O1")


def periods(corecut):
    return set(map(int, corecut("script", "-F", "period").stdout.split()))


@pytest.mark.root
@pytest.mark.parametrize(("method", "cycles"), [("bpf", 1), ("perf", 2)])
def test_roots_timer_does_not_stay_in_step(corecut, program, method, cycles):
    command = ["record", "--method", method, "--", program, ROOTS_PERIOD // cycles, 3000 * cycles]
    assert_runs_are_true(corecut, lambda: corecut(*command).stdout)
    assert {period % ROOTS_PERIOD for period in periods(corecut)} == {0}


def test_the_agents_clock_does_not_stay_in_step(program):
    reader = Corecut(open_folder())
    assert_true_times(reader, [program, AGENTS_PERIOD // 4, 5000], refuse=[])
    assert {period % AGENTS_PERIOD for period in periods(reader)} == {0}


@pytest.mark.root
@pytest.mark.x86_64
def test_the_timer_of_a_paced_loop_does_not_stay_in_step(program):
    with as_on_an_idle_machine():
        assert_true_times(Corecut(open_folder()), [program, AGENTS_PERIOD, 600, 8_000_000], REFUSED)


@pytest.mark.root
def test_a_period_that_the_user_gives_is_kept(corecut, program):
    corecut("record", "-c", 700_000, "--", program, 300_000, 3000)
    assert periods(corecut) == {700_000}
