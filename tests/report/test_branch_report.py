"""report -b and the IPC column."""

import collections
import re
import subprocess

import pytest

from support.branches import Mapping, entries, stack_line
from support.building import build
from support.needs import need_tool
from support.peers.perf_peer import perf
from support.peers.perf_versions import perf_version
from support.perfdata import FLAT, PID, Event, Field, Recording
from support.running import run

pytestmark = pytest.mark.x86_64

LBR_FILES = [
    "autofdo-propeller-sample1",
    "autofdo-test-lbr",
    "quipper-branch-4.14",
    "quipper-branch_stack_spec",
    "quipper-callgraph_and_branch-3.8",
    "quipper-raw_callgraph_branch-3.4",
    "simpleperf-b",
]
BRANCH_ANY_CALL = 1 << 4
TEXT = 0x401000


def rows_of(report):
    """Counts by key. perf cuts names to their titles' width, and may list one key twice."""
    rows = collections.Counter()
    for line in report.splitlines():
        if line and not line.startswith("#"):
            _, count, first, *others = re.split(r"\s{2,}", line.strip())
            keys = [key if "] " in key else key[:20] for key in others]
            rows[(first[:7].strip(), *keys)] += int(count)
    return rows


def perf_report(path, *options, home):
    return perf("report", "-i", path, "--stdio", *options, home=home)


@pytest.mark.parametrize("name", LBR_FILES)
@pytest.mark.parametrize("keys", [[], ["--sort", "comm,dso_from,dso_to,mispredict,in_tx,abort"]])
def test_rows_equal_perfs(corecut, corpus, tmp_path, name, keys):
    path = corpus / "perf-data" / f"{name}.data"
    options = ["-b", "-n", "--symfs", tmp_path, *keys]
    ours = corecut("report", "-i", path, "--perf-compat", *options).stdout
    theirs = perf_report(path, *options, home=tmp_path)
    assert rows_of(ours) == rows_of(theirs)
    assert rows_of(ours)
    assert ours.split()[:45] == theirs.split()[:45]


def test_perf_compat_shows_branches_unasked(corecut, corpus, tmp_path):
    path = corpus / "perf-data" / "simpleperf-b.data"
    ours = corecut("report", "-i", path, "--perf-compat").stdout
    assert perf_report(path, home=tmp_path).startswith(ours)


def test_pasted_text_has_hot_ranges(corecut, samples):
    event = corecut.json("report", "-b", "--json", "-i", samples / "script-branch-stacks.txt")
    event = event["events"][0]
    assert (event["samples"], event["branches"]) == (11, 352)
    assert len({(row["symbol_from"], row["symbol_to"]) for row in event["rows"]}) == 27
    assert len(event["ranges"]) == 25
    assert sum(row["count"] for row in event["ranges"]) == 337


class Counted:
    """counted_blocks.S. Each stack is a call of `spin` that passes through its loop five times."""

    def __init__(self, folder):
        flags = ["-nostdlib", "-static", "-Wa,-L", "-Wl,--discard-none"]
        labelled = build("counted_blocks.S", folder / "labelled", *flags)
        listing = run(need_tool("nm"), labelled).stdout
        at = {name: int(address, 16) for address, _, name in map(str.split, listing.splitlines())}
        self.binary = build("counted_blocks.S", folder / "counted", "-nostdlib", "-static")
        self.loop, self.latch = at[".L_loop"], at[".L_cold"] - 7
        call, ret = at[".L_again"], at[".L_cold"] - 1
        self.stack = [
            (ret, call + 5, 8),
            *[(self.latch, self.loop, 2, True)],
            *[(self.latch, self.loop, 2)] * 2,
            (self.latch, self.loop, 6),
            (call, at["spin"], 1),
        ]

    def recording(self, path, stack=None, ballast=0, **event):
        recording = Recording(Event("cycles", FLAT | Field.BRANCH_STACK, **event))
        recording.comm("counted")
        recording.mmap(str(self.binary), TEXT, 0x1000, 0x1000)
        for tid in range(1000, 1000 + ballast):
            recording.fork(PID, tid=tid)
            recording.sample(self.loop, tid=tid, branches=[(self.latch, self.loop)])
        for _ in range(10):
            recording.sample(self.loop, branches=stack or self.stack)
        return recording.write(path)


@pytest.fixture
def counted(tmp_path):
    return Counted(tmp_path)


def ipc_of(report, function="spin"):
    return re.search(rf"\[\.\] {function} +(\S+ +(?:-|\[.*\]))", report)[1]


def perfs_ipc(counted, folder, stack=None):
    """Debian's perf 6.1 frees a mapping too often for each timed branch. Rows of untimed ones hold
    enough references to put the crash off until the report is out."""
    counted.recording(folder / "perf.data", stack, ballast=200)
    command = ["stdbuf", "-oL", need_tool("perf"), "report", "--stdio", "--sort", "pid,symbol"]
    return ipc_of(subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout)


@pytest.mark.parametrize("view", ["-b", "--no-branch-stack"])
def test_ipc_follows_from_known_instruction_counts(corecut, counted, tmp_path, view):
    counted.recording(tmp_path / "perf.data")
    report = corecut("report", view, "--sort", "symbol").stdout
    assert "IPC   [IPC Coverage]" in report
    instructions, cycles = 7 + 3 * 5 + 8, 6 + 3 * 2 + 8
    assert ipc_of(report) == f"{instructions / cycles:<5.2f} [{100 * 10 / 12:5.1f}%]"


def test_ipc_equals_perfs_where_blocks_do_not_overlap(corecut, counted, tmp_path):
    theirs = perfs_ipc(counted, tmp_path, [(counted.latch, counted.loop, 2)] * 8)
    ours = corecut("report", "--perf-compat", "--sort", "symbol").stdout
    assert ipc_of(ours) == f"2.50  [{100 * 5 / 12:5.1f}%]"
    # perf 6.12 counts only the instruction that ends a range as covered, and not all five.
    covered = 5 if perf_version() < (6, 7) else 1
    assert theirs == f"2.50  [{100 * covered / 12:5.1f}%]"


def test_perf_times_only_one_of_overlapping_blocks(counted, tmp_path):
    """The difference that docs/perf.md describes."""
    instructions, cycles = 7 + 8, 6 + 8
    assert perfs_ipc(counted, tmp_path).startswith(f"{instructions / cycles:.2f}")


@pytest.mark.parametrize("lack", ["cycles", "binary", "jumps"])
def test_ipc_is_dashes_without(corecut, counted, tmp_path, lack):
    stack = [entry[:2] for entry in counted.stack] if lack == "cycles" else None
    event = {"branch_type": BRANCH_ANY_CALL} if lack == "jumps" else {}
    counted.recording(tmp_path / "perf.data", stack, **event)
    if lack == "binary":
        counted.binary.unlink()
    rows = [
        row for row in corecut("report", "-b", "-s", "symbol").stdout.split("\n") if "[.]" in row
    ]
    assert rows
    assert all("  -      -  " in row for row in rows)


def test_ranges_loops_and_mispredictions(corecut, counted, tmp_path):
    counted.recording(tmp_path / "perf.data")
    event = corecut.json("report", "-b", "--json", "-s", "addr_from,addr_to")["events"][0]
    assert event["rows"][0] == {
        "addr_from": "spin+0xe",
        "addr_to": "spin+0x4",
        "count": 40,
        "mispredicted": 10,
    }
    ranges = [(row["count"], row["weight"], row["instructions"]) for row in event["ranges"]]
    assert ranges == [(10, 80, 8), (30, 60, 5), (10, 60, 7)]
    loops = [(row["start"], row["end"], row["count"]) for row in event["loops"]]
    assert loops == [(counted.loop, counted.latch, 40)]
    text = corecut("report", "-b").stdout
    assert re.search(r"50\.00% +counted +counted +\[\.\] spin +\[\.\] spin +2 +33\.3%", text)
    assert re.search(r"# Hottest ranges, by cycles.*30\.00% +30 +2\.0 +2\.50 +counted", text, re.S)
    assert re.search(r"# Hottest loops.* 40 .* spin\+0x4\n", text, re.S)


@pytest.mark.parametrize(
    "layout",
    [
        lambda stack: stack_line(stack, "P/-/-"),
        lambda stack: stack_line(stack, "P/-/-/3"),
        lambda stack: stack_line(stack, "P/-/-/3/COND/-"),
        lambda stack: entries(stack) + "\n",
        lambda stack: f"\n\t{stack[0][1]:16x}\n\t{stack[0][0]:16x}\n{entries(stack)}\n",
        lambda stack: f"  counted 7/8 [001] 5.000001: 9 cycles:u: {stack_line(stack)}",
    ],
    ids=["oldest", "cycles", "types", "no address", "call chain", "header"],
)
def test_text_is_named_by_its_mapping_lines(corecut, counted, layout):
    mapping = Mapping(0x7F0000000000, 0x1000, 0x1000, str(counted.binary))
    shift = mapping.start - TEXT
    stack = [(source + shift, target + shift) for source, target, *_ in counted.stack]
    text = mapping.line(7) + layout(stack) * 3
    report = corecut.json("report", "-i-", "--json", "-s", "symbol_from,symbol_to", input=text)
    rows = {(r["symbol_from"], r["symbol_to"]): r["count"] for r in report["events"][0]["rows"]}
    assert rows == {("spin", "spin"): 12, ("_start", "spin"): 3, ("spin", "_start"): 3}


@pytest.mark.parametrize(
    "before", ["", "     401004", " app 7 5.000001: 9 cycles: 401004 f (/app)"]
)
@pytest.mark.parametrize("command", ["report -b", "pgo --format ranges"])
def test_branches_by_name_are_refused_with_the_fix(corecut, before, command):
    text = f"{before}f+0xe/f+0x4/P/-/-/2/COND main+0x9/f+0x0/M/-/-/1/CALL \n" * 3
    assert "-F ip,brstack" in corecut(*command.split(), "-i-", input=text, status=1).stderr


def test_filters_keep_shares_of_the_whole(corecut, counted, tmp_path):
    counted.recording(tmp_path / "perf.data")
    report = corecut("report", "-b", "-q", "-t,", "-s", "comm", "--symbols", "_start").stdout
    assert report.split() == ["33.33%,counted,", "0.0%"]
    assert "%" not in corecut("report", "-b", "--comms", "other").stdout


def test_percent_limit_holds_in_json(corecut, counted, tmp_path):
    counted.recording(tmp_path / "perf.data")

    def counts(*flags):
        (event,) = corecut.json("report", "-b", "--json", *flags)["events"]
        return [row["count"] for row in event["rows"]]

    assert counts() == [30, 10, 10, 10]
    assert counts("--percent-limit", "20") == [30]


def test_a_recording_without_branch_stacks_is_refused(corecut, tmp_path):
    recording = Recording()
    recording.stack("main")
    recording.write(tmp_path / "perf.data")
    assert "record with -b" in corecut("report", "-b", status=1).stderr


def test_an_empty_recording_gives_an_empty_view(corecut, tmp_path):
    Recording(Event("cycles", FLAT | Field.BRANCH_STACK)).write(tmp_path / "perf.data")
    assert "no samples" in corecut("report", "-b").stderr
    assert corecut.json("report", "-b", "--json")["events"] == []


def test_an_unknown_key_is_named(corecut):
    assert "'trace'" in corecut("report", "-b", "--sort", "trace", status=2).stderr
