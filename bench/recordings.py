"""Recordings of real work, just as perf wrote them. They are kept between runs."""

from __future__ import annotations

import os
import sysconfig
from pathlib import Path

from harness import Command
from support.interpreters import need_python
from support.needs import PROGRAMS
from support.peers.perf_peer import ALLOWED_CHAINS, perf

# It is perf's home too, so it holds perf's copies of the binaries and of the kernel's symbols.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "corecut-bench"


def recorded(name: str, call_graph: str, rate: int, command: Command) -> Path:
    path = CACHE / f"{name}.data"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".part")
        options = ["--no-bpf-event", "-e", "cpu-clock", "-F", str(rate), "-m", "8M"]
        options += [] if call_graph == "flat" else [*ALLOWED_CHAINS, "--call-graph", call_graph]
        perf("record", *options, "-o", unfinished, "--", *command, home=CACHE)
        unfinished.rename(path)
    return path


def of_python(version: str, call_graph: str, samples: int, take: int = 1) -> Path:
    """`version` may be "system". Each take is another run of the same program."""
    rate = {"flat": 50_000, "fp": 20_000, "dwarf": 4_000}[call_graph]
    work = Path(__file__).parent / "varied_work.py"
    name = f"python-{version}-{call_graph}-{samples}-{take}"
    return recorded(name, call_graph, rate, [need_python(version), work, str(samples / rate)])


def of_clang() -> Path:
    """One compile, whose samples are spread over two very large libraries."""
    includes = f"-I{sysconfig.get_path('include')}"
    source = PROGRAMS / "python" / "bound.cpp"
    return recorded("clang", "flat", 9999, ["clang++", "-O2", includes, "-c", source, "-o", "a.o"])
