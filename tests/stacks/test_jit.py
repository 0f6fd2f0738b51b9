"""JIT code while it is recorded: of a compiler whose addresses tell the truth, and of real ones."""

import collections
import os
import shutil
import time
from pathlib import Path

import pytest

from support.building import build
from support.interpreters import need_python
from support.needs import PROGRAMS, lacking, need_folder, need_tool
from support.peers.jitdump import JitDump
from support.peers.perf_peer import ALLOWED_CHAINS, perf
from support.recording import recording, serving, started, wait_until
from support.running import CORECUT, run
from support.summaries import checked_summary, findings
from support.unprivileged import open_folder, ordinary_user

pytestmark = pytest.mark.usefixtures("perf_events")

SOURCES = PROGRAMS / "jit"
# By the offset of a phase's loop in its page.
DUMPED = {0x000: "first", 0x100: "second", 0x600: "second", 0x300: "third"}
PERF_RECORD = "record", "-N", "--no-bpf-event", *ALLOWED_CHAINS, "-e", "cpu-clock", "-operf.data"


@pytest.fixture(scope="module")
def compiler():
    return build("jit/compiler.c", open_folder() / "compiler", "-O1", "-fno-stack-protector")


def phases(corecut, *options):
    """Counts the samples in JIT memory by their phase and their name."""
    lines = corecut("script", "-G", "-F", "ip,sym,dso", *options).stdout.splitlines()
    rows = [line.rpartition(" (")[0].split(None, 1) for line in lines if "/tmp/perf-" in line]
    return collections.Counter((int(ip, 16) & 0xF00, name) for ip, name in rows)


@pytest.mark.parametrize(
    "method", [pytest.param("bpf", marks=pytest.mark.root), "agent", "perf", "of perf"]
)
def test_a_jitdump_names_reused_and_moved_code(corecut, compiler, method):
    command = "--", compiler, "dump", corecut.folder
    if method == "of perf":
        perf(*PERF_RECORD, "-k", "mono", *command, home=corecut.folder)
    else:
        corecut("record", "--method", method, *command)
        next(corecut.folder.glob("jit-*.dump")).unlink()
    assert set(phases(corecut)) == set(DUMPED.items())
    lines = set(corecut("script", "-G", "-F", "ip,srcline").stdout.split())
    assert {f"made.src:{line}" for line in range(10, 14)} <= lines


def test_reused_code_keeps_its_names_on_another_clock(corecut, compiler):
    corecut("record", "-k", "real", "--", compiler, "dump", corecut.folder)
    assert set(phases(corecut)) == set(DUMPED.items())


@pytest.mark.parametrize(
    ("way", "expected"),
    [
        ("map", {(0, "first"), (0x100, "second")}),
        ("map-and-cut-dump", {(0, "first"), (0x100, "second")}),
        ("map-at-exit", {(0, "first")}),
    ],
)
def test_a_maps_names_go_into_the_recording(corecut, compiler, way, expected):
    os.unlink(corecut("record", "-z", "--", compiler, way, "/tmp").stdout.split()[1])
    assert set(phases(corecut)) == expected


@pytest.mark.parametrize("method", [[], ["--method", "ptrace"]])
def test_each_rotated_file_names_code_that_was_never_flushed(corecut, compiler, may_trace, method):
    def named_files():
        finished = sorted(corecut.folder.glob("perf.data.*"))[:-1]
        return [file for file in finished if (0x300, "third") in phases(corecut, "-i", file)]

    with serving(compiler, "unflushed", corecut.folder) as target:
        options = *method, "--rotate", 0.3, "-p", target.pid
        with started(CORECUT, "record", *options, cwd=corecut.folder):
            wait_until(lambda: len(named_files()) >= 2)
        assert b"third" not in Path(target.thread_ids[0]).read_bytes()


def test_top_and_push_have_the_names(corecut, compiler, may_trace, stand_in):
    with serving(compiler, "unflushed", corecut.folder) as target:
        with started(CORECUT, "top", "-d", 0.2, "--duration", 200, "-p", target.pid) as top:
            assert any("third" in line for line in top.stdout)
        options = "--url", stand_in.url, "--service", "jit", "--every", 0.5, "-p", target.pid
        with started(CORECUT, "push", *options, cwd=corecut.folder):
            wait_until(lambda: any("third" in stack for stack in stand_in.stacks()))


@pytest.mark.root
@pytest.mark.parametrize(("way", "name"), [("dump", "third"), ("map-at-exit", "first")])
def test_names_come_out_of_a_container_that_has_ended(corecut, compiler, way, name):
    script = f'cd "$0" && mount -t tmpfs none /tmp && exec ./compiler {way} /tmp'
    command = need_tool("unshare"), "--pid", "--mount", "--fork", "sh", "-c", script
    with recording(corecut.folder, "--", *command, compiler.parent) as recorder:
        sign = b"third" if way == "dump" else b"//anon"
        wait_until(lambda: sign in (corecut.folder / "perf.data").read_bytes())
        recorder.communicate()
    names = {found for _, found in phases(corecut)}
    assert name in names and "[unknown]" not in names


# Maps a jitdump that it was handed, and calls the code that this names.
LENT_DUMP = """
import mmap, sys
dump = mmap.mmap(int(sys.argv[1]), 1, prot=5, flags=mmap.MAP_PRIVATE)
""" + (SOURCES / "countdown.py").read_text()


@pytest.mark.root
@pytest.mark.parametrize(("mode", "name"), [(0o644, "secret"), (0o600, "[unknown]")])
def test_a_jitdump_is_read_with_the_targets_rights(corecut, mode, name):
    path = open_folder() / "jit-1.dump"
    path.write_bytes(b"-")
    path.chmod(mode)
    with open(path) as file:
        command = need_python(), "-c", LENT_DUMP, file.fileno()
        with serving(*command, cwd="/", pass_fds=[file.fileno()], **ordinary_user()) as target:
            dump = JitDump()
            dump.load(int(target.thread_ids[0]), 16, "secret", time.monotonic_ns())
            path.write_bytes(dump.data)
            with recording(corecut.folder, "-p", target.pid) as recorder:
                wait_until(lambda: b"//anon" in (corecut.folder / "perf.data").read_bytes())
                recorder.terminate()
                recorder.wait()
    assert {found for _, found in phases(corecut)} == {name}


def share_whole_and_named(stacks):
    flawed = {"[truncated]", "[gap]", "[JIT code]", "[unknown]"}
    return sum(n for stack, n in stacks.items() if flawed.isdisjoint(stack)) / sum(stacks.values())


def own_rows(summary):
    """Those that are more than a stray sample."""
    return {row["symbol"]: row for row in summary["functions"] if row["samples"] >= 10}


def test_node(corecut):
    flags = "--perf-prof", "--interpreted-frames-native-stack", "--no-turbo-inlining"
    command = "--", need_tool("node"), *flags, SOURCES / "orders.js"
    assert "Run it with" not in corecut("record", "-F", 4999, *command).stderr
    next(corecut.folder.glob("jit-*.dump")).unlink()
    stacks = corecut.stacks()
    assert share_whole_and_named(stacks) >= 0.99
    rows = own_rows(checked_summary(corecut))
    assert {"collatz", "encode"} <= rows.keys()
    assert rows.keys() <= {"collatz", "encode", "main", "(anonymous orders.js:1)"}
    assert rows["encode"]["hottest_line"]["line"] == 10
    assert rows["encode"]["goes_to"][0]["name"] in ("node", "libnode")
    assert "JSON.stringify({ id, round })" in corecut("annotate", "encode").stdout
    perf(*PERF_RECORD, "-g", "-k", "mono", *command, home=corecut.folder)
    assert {"collatz", "encode"} <= own_rows(corecut.json("summary", "--json")).keys()


def test_a_short_function_keeps_its_caller(corecut, may_trace):
    """Many of its samples fall where the frame pointer is still, or again, its caller's."""
    flags = "--perf-basic-prof", "--interpreted-frames-native-stack", "--no-turbo-inlining"
    callers = collections.Counter()

    def has_enough():
        corecut("record", "--method", "perf", "-F", 9999, "--duration", 0.5, "-p", target.pid)
        for stack, count in corecut.stacks().items():
            if "leaf" in stack:
                callers[stack[stack.index("leaf") - 1]] += count
        return callers.total() >= 500

    with serving(need_tool("node"), *flags, SOURCES / "calls.js", cwd=corecut.folder) as target:
        wait_until(has_enough)
    os.unlink(f"/tmp/perf-{target.pid}.map")
    assert callers["middle"] >= 0.98 * callers.total()


def test_java(corecut):
    run(need_tool("javac"), "-J-Xint", "-d", corecut.folder, SOURCES / "Orders.java")
    notes = corecut("record", "--", "java", "Orders").stderr
    advice = findings(corecut.json("summary", "--json"))["jit-flags"]
    flags = advice.partition("Run it with ")[2]
    assert f"Run it with {flags}\n" in notes
    result = corecut("record", "-F", 4999, "--", "java", *flags.split(), "Orders")
    assert "Run it with" not in result.stderr
    os.unlink(f"/tmp/perf-{result.stdout.split()[0]}.map")
    assert share_whole_and_named(corecut.stacks()) >= 0.99
    rows = own_rows(checked_summary(corecut)).keys()
    assert {"Orders.fibonacci", "Orders.tally"} <= rows
    assert all(name.startswith("Orders.") for name in rows)


def test_numba(corecut):
    python = need_folder("CORECUT_INTERPRETERS") / "numba/bin/python"
    if not python.exists():
        lacking("numba from .ci/interpreters")
    script = shutil.copy(SOURCES / "kernels.py", corecut.folder)
    # Other pools spin while they wait, which would use up the kernel's CPU time.
    pools = {"NUMBA_THREADING_LAYER": "workqueue", "NUMBA_NUM_THREADS": "2", "OMP_NUM_THREADS": "1"}
    corecut("record", "--", python, script, env={**os.environ, **pools})
    stacks = corecut.stacks()
    for kernel in "scramble", "waves", "spread":
        found = collections.Counter({s: n for s, n in stacks.items() if kernel in s})
        assert found.total() >= 20 and share_whole_and_named(found) >= 0.95
        called = sum(n for stack, n in found.items() if "work (kernels.py)" in stack)
        assert kernel == "spread" or called >= 0.9 * found.total()
    rows = own_rows(corecut.json("summary", "--json"))
    compiled = {name for name, row in rows.items() if row["dso"].startswith("[JIT]")}
    assert any("spread" in stack and "<module> (kernels.py)" not in stack for stack in stacks)
    assert compiled == {"scramble", "waves", "spread"}
