"""Records a program by each method, and gives the shapes of its stacks in user mode."""

import collections

import pytest

from support.peers.perf_peer import ALLOWED_CHAINS, perf, roomy_buffers

BPF = pytest.param("bpf", marks=pytest.mark.root)
PERFS = {"perf -g": "--call-graph=fp", "perf dwarf": "--call-graph=dwarf,8192"}


def record(corecut, method, *command, rate=999, flags=()):
    """`method` is one of corecut's, or a key of PERFS."""
    if method in PERFS:
        options = ["-N", "--no-bpf-event", "-e", "cpu-clock", "-F", rate, PERFS[method]]
        options += [*ALLOWED_CHAINS, *roomy_buffers()]
        perf("record", *options, "-o", "perf.data", "--", *command, home=corecut.folder)
    else:
        corecut("record", "-N", "-F", rate, "--method", method, *flags, "--", *command)


def shapes(corecut, *options):
    """Counts the samples of each stack, which is its names from the root, with spaces between."""
    found = collections.Counter()
    for stack, count in corecut.stacks(*options).items():
        names = [name.replace(".abi0", "") for name in stack[1:] if not name.endswith("_[k]")]
        if names:
            found[" ".join(names)] += count
    return found


def ending_in(found, leaf):
    return {shape for shape in found if shape.split()[-1] == leaf}


def share(found, *parts):
    """Of the samples whose stacks hold any of `parts`."""
    held = sum(count for shape, count in found.items() if any(part in shape for part in parts))
    return held / found.total()
