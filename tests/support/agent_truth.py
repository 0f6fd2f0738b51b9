"""Compares what the agent records with the CPU time that a workload measured for itself."""

import collections
import contextlib
import fcntl
import json
import os

from support.needs import lacking
from support.unprivileged import run_unprivileged

REFUSED = ["perf_event_open"]
MOST_RUNS = 6


@contextlib.contextmanager
def apart_from_real_time_tests():
    """Totals of short processes come out low beside a real-time workload in another worker."""
    with open(__file__) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextlib.contextmanager
def as_on_an_idle_machine():
    """Children run as soon as they wake. On a busy machine they often wait for a tick."""
    try:
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    except PermissionError:
        lacking("the right to real-time priority")
    try:
        with apart_from_real_time_tests():
            yield
    finally:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


def time_in(stacks, name):
    return sum(ns for stack, ns in stacks.items() if name in stack)


def cpu_time(reader):
    return reader.json("report", "--json")["quality"]["cpu_time"]


def is_true(sampled, truth):
    total, true_total = sum(sampled.values()), sum(truth.values())
    return abs(total / true_total - 1) <= 0.05 and all(
        abs(sampled[name] / total - truth[name] / true_total) <= 0.03 for name in truth
    )


def assert_runs_are_true(reader, record):
    """
    The total must be within 5%, and each share within 3 points, of the JSON that `record` returns.
    One short run can miss that by chance, so further runs are added to it. A bias stays.
    """
    sampled, truth = collections.Counter(), collections.Counter()
    for _ in range(MOST_RUNS):
        truth.update(json.loads(record()))
        stacks = reader.stacks(weight="period")
        sampled.update({name: time_in(stacks, name) for name in truth})
        if is_true(sampled, truth):
            break
    assert is_true(sampled, truth), (sampled, truth)


def assert_true_times(reader, command, refuse):
    def record():
        return run_unprivileged(reader.folder, "record", "--", *command, refuse=refuse).stdout

    assert_runs_are_true(reader, record)
