"""A recorder that falls behind keeps fewer samples with more weight, so times stay true."""

import math
import os

import pytest

from support.building import build

pytestmark = pytest.mark.root

RATE = 4000
RING_SIZE = 1 << 20


def test_thinned_samples_keep_each_function_its_time(corecut, tmp_path):
    program = build("record/heavy_stacks.c", tmp_path / "heavy_stacks", "-O0")
    # The heavy stacks fill over a third of the ring between two passes, however quick those are.
    pages = max(RING_SIZE // os.sysconf("SC_PAGESIZE") >> (os.cpu_count() - 1).bit_length(), 1)
    done = corecut("record", "-e", "cpu-clock", "-F", RATE, "-m", pages, "--", program, 1500)
    assert "could not keep up" in done.stderr
    truths = dict(zip(["light", "heavy"], map(int, done.stdout.split())))
    periods = {name: [] for name in truths}
    for line in corecut("script", "-G", "-F", "period,ip,sym").stdout.splitlines():
        period, _, name = line.split(maxsplit=2)
        periods.get(name, []).append(int(period))
    for name, truth in truths.items():
        sigma = math.sqrt(sum(period**2 for period in periods[name]))
        assert sum(periods[name]) == pytest.approx(truth, abs=5 * sigma + 0.1 * truth)
    thinned = [period for period in periods["heavy"] if period > 1.5e9 / RATE]
    assert sum(thinned) > truths["heavy"] / 2
