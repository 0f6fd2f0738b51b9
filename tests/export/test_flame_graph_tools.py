"""Tools that run perf themselves get the same from corecut.

CORECUT_FLAMEGRAPH_TOOLS may name a folder with the programs of the crates flamegraph and inferno.
They are then run on perf too. Without it, their command lines are run, and the listing is folded
here.
"""

import collections
import html
import os
import re
from pathlib import Path

import pytest

from support.building import build
from support.needs import need_tool
from support.peers.perf_peer import ALLOWED_CHAINS, roomy_buffers
from support.running import CORECUT, run

TOOLS = os.environ.get("CORECUT_FLAMEGRAPH_TOOLS")
RECORD = "record -F 997 --call-graph dwarf,64000 -g"
# The CPU time of each stack, as a share.
TRUTH = {"main;parse;burn": 0.75, "main;render;burn": 0.25}


def fold(listing):
    stacks = collections.Counter()
    for sample in listing.strip().split("\n\n"):
        heading, *frames = sample.splitlines()
        period = re.fullmatch(r"\S.*? +\d+ +[\d.]+: +(\d+) \S+: *", heading)[1]
        names = [re.fullmatch(r"\s+\w+ (.*?)(\+0x\w+)? \(.*\)", frame)[1] for frame in frames]
        stacks[";".join(reversed(names))] += int(period)
    return stacks


def stacks_by(profiler, program, folder):
    environment = {**os.environ, "PERF": str(profiler), "HOME": str(folder)}
    options = {"cwd": folder, "env": environment}
    # perf's own ring overflows on a busy machine, and it may not read kernel frames as a user.
    flags = RECORD.split() + ([] if profiler == CORECUT else roomy_buffers() + ALLOWED_CHAINS)
    if TOOLS:
        run(Path(TOOLS, "flamegraph"), "-c", " ".join(flags), "--", program, **options)
        picture = html.unescape((folder / "flamegraph.svg").read_text())
        assert {"parse", "render"} <= set(re.findall(r"<title>(\S+) \(", picture))
    else:
        run(profiler, *flags, "-o", "perf.data", program, **options)
    listing = run(profiler, "script", "--force", "-i", "perf.data", **options).stdout
    if not TOOLS:
        return fold(listing)
    folded = run(Path(TOOLS, "inferno-collapse-perf"), input=listing).stdout
    return {stack: int(n) for stack, n in (line.rsplit(" ", 1) for line in folded.splitlines())}


@pytest.mark.parametrize("name", ["corecut", "perf"] if TOOLS else ["corecut"])
def test_cargo_flamegraph_shows_the_true_shares(tmp_path, perf_events, name):
    program = build("record/two_callers.c", tmp_path / "app", "-O1", "-g")
    stacks = stacks_by(CORECUT if name == "corecut" else need_tool("perf"), program, tmp_path)
    for stack, share in TRUTH.items():
        weight = sum(amount for frames, amount in stacks.items() if f";{stack}" in frames)
        assert weight / sum(stacks.values()) == pytest.approx(share, abs=0.1)


@pytest.mark.parametrize(
    "flags",
    [
        f"{RECORD} -z=3",
        "record --call-graph dwarf,8192 --aio -z --sample-cpu --switch-events -m 16,16",
        "record -g -k 1 -v --per-thread --threads --buildid-all --timestamp-boundary",
    ],
)
def test_the_lines_of_other_tools_record(corecut, perf_events, flags):
    corecut(*flags.split(), "-o", "tool.data", "true")
    assert corecut("--no-pager", "evlist", "-i", "tool.data").stdout.startswith("cpu-clock")
