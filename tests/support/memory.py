"""Reads recordings of memory."""

import collections
import io
import math
import re

from support.interpreters import need_python
from support.needs import PROGRAMS

MB = 1 << 20
RATE = 16384
AT_RATE = ["--memory", "--memory-rate", RATE]


def bytes_under(corecut, event, *arguments):
    """The bytes of the stacks that each function is in."""
    totals = collections.Counter()
    stacks = corecut.stacks("--event", f"{event}-bytes", *arguments, weight="period")
    for stack, weight in stacks.items():
        for name in {re.split(r" \(|_\[|\.(?=\w+\.\d)", frame)[0] for frame in stack}:
            totals[name] += weight
    return totals


def assert_near(found, truth, rate=RATE):
    """Within 5.5 standard deviations of the sampling error, which is at most sqrt(rate * bytes)."""
    for name, size in truth.items():
        assert abs(found[name] - size) <= 5.5 * math.sqrt(rate * size), (name, found[name], size)


def memory_entries(path, kind):
    """The numbers of each entry of one kind, as docs/dev/formats.md describes them."""

    def number(stream):
        byte = stream.read(1)[0]
        return byte if byte < 128 else byte - 128 + 128 * number(stream)

    data = path.read_bytes()
    for found in re.finditer(rb"A\0\0\0\0\0(..)corecut\0\x01", data, re.S):
        record = io.BytesIO(data[found.end() : found.start() + int.from_bytes(found[1], "little")])
        while (outer := record.read(1)) not in (b"", b"\0"):
            size = number(record)
            entry = io.BytesIO(record.read(size))
            if outer + entry.read(1) == bytes([8, kind]):
                yield list(iter(lambda e=entry, n=size: number(e) if e.tell() < n else None, None))


def holders(spike=100, *more):
    """A command whose functions hold HELD at the end, and `spike` MB more at the peak."""
    return [need_python(), "-S", PROGRAMS / "memory" / "holders.py", str(spike), *more]


HELD = {"loads": 30, "leaks": 40, "caches": 10}


def in_megabytes(amounts):
    """Of the functions of holders(), at RATE. At the default, a small block could weigh 0.5 MB."""
    names = [*HELD, "churns", "spikes"]
    rounded = {name: round(amounts.get(name, 0) / 1e6) for name in names}
    return {name: size for name, size in rounded.items() if size}


# The megabytes that each function of the scene "family" in memory/scenes.c keeps.
FAMILY = {
    "by_calloc": 3,
    "by_realloc": 5,
    "by_failed_realloc": 2,
    "by_reallocarray": 6,
    "by_aligned_alloc": 7,
    "by_memalign": 8,
    "by_posix_memalign": 9,
    "by_valloc": 10,
    "by_mmap": 11,
    "by_holed_mmap": 11,
    "by_mremap": 13,
    "by_commit": 14,
    "by_mprotect": 15,
}
