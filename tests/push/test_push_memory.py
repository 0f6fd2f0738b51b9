"""`push` sends memory under the types that Pyroscope knows."""

import collections

import pytest

from support.memory import AT_RATE, HELD, holders, in_megabytes
from support.peers.pyroscope import StandIn

IN_USE = "memory:inuse_space:bytes:space:bytes"
ALLOCATED = "memory:alloc_space:bytes:space:bytes"


def by_function(profiles):
    totals = collections.Counter()
    for profile in profiles:
        for sample in profile.content["samples"]:
            for name in set(sample["stack"]):
                totals[name] += sample["values"][0]
    return in_megabytes(totals)


@pytest.mark.parametrize("is_live", [True, False])
def test_in_use_is_what_is_held_and_allocations_add_up(corecut, is_live):
    target = [*AT_RATE, "--queue", "queue", "--", *holders()]
    if not is_live:
        corecut("record", *AT_RATE, *holders())
        target = ["-i", "perf.data"]
    with StandIn() as server:
        corecut("push", "--url", server.url, "--service", "shop", "--every", "0.2", *target)
        profiles = sorted(server.profiles, key=lambda profile: profile.content["time"])
    allocated = [profile for profile in profiles if profile.type == ALLOCATED]
    assert by_function(allocated) == {**HELD, "caches": 50, "churns": 400, "spikes": 100}
    assert all(profile.labels["__delta__"] == "false" for profile in allocated)
    in_use = [by_function([profile]) for profile in profiles if profile.type == IN_USE]
    assert sum(held.get("loads") == 30 for held in in_use) > 1
    assert max(held.get("leaks", 0) for held in in_use) == 40


def test_the_server_gives_back_what_was_allocated_and_held(corecut, server, service):
    corecut("record", *AT_RATE, *holders())
    push = "push", "--url", server.url, "--service", service, "-i", "perf.data"
    corecut(*push, "--label", "parts=many", "--every", "0.2")
    corecut(*push, "--label", "parts=one", "--every", "1h")
    allocated = server.stacks(ALLOCATED, service_name=service, parts="many")
    assert sum(allocated.values()) == total(corecut, "allocated-bytes")
    held = server.stacks(IN_USE, service_name=service, parts="one")
    assert sum(held.values()) == total(corecut, "live-bytes") > sum(HELD.values()) * 10**6


def total(corecut, event):
    return sum(corecut.stacks("-e", event, weight="period").values())
