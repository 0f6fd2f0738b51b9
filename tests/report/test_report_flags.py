"""The flags of perf report and perf script that guides pass, and evlist and buildid-list."""

import collections
import os
import re
import subprocess

import pytest

from support.building import build
from support.interpreters import need_python
from support.needs import PROGRAMS, need_tool
from support.peers.perf_peer import perf, perf_record
from support.running import CORECUT, Corecut, run

FOLDED = "a;b;c;d 60\na;b;e 30\na;f 10\n"


@pytest.fixture(scope="module")
def made(tmp_path_factory, perf_events):
    """perf's recordings of user code, with and without stacks."""
    folder = tmp_path_factory.mktemp("flags")
    for stacks in ("flat", "fp"):
        perf_record(folder, "c", stacks, "-e", "{cpu-clock:u,task-clock:u}", "-F", 997)
        (folder / f"c-{stacks}.data").rename(folder / f"group-{stacks}.data")
        perf_record(folder, "c", stacks, "-e", "cpu-clock:u", "-F", 997, seconds=0.15)
    return Corecut(folder)


def table(text):
    """The lines without padding. Each version of perf names PLT stubs in its own way."""
    kept = (
        line for line in text.splitlines() if not re.search(r"plt|Tip:|\] _init|^#? *\.*$", line)
    )
    return [line.rstrip() for line in kept if not line.startswith("# ..")]


@pytest.mark.parametrize(
    "flags",
    [
        "-F overhead,dso",
        "-F dso,sample,period",
        "-F sample,comm -s dso",
        "-F +period -s dso",
        "-s dso,period",
        "-s time,dso --time-quantum 20ms",
        "-s time --ns",
        "--hierarchy -s comm,dso",
        "--hierarchy -s comm,dso -t ,",
        "--hierarchy -s comm,dso -n --percent-limit 99",
        "--symbol-filter desc -s comm,symbol",
    ],
)
def test_tables_are_perfs(made, flags):
    line = "report", "--stdio", "-i", "c-flat.data", *flags.split()
    ours, theirs = made(*line, "--perf-compat").stdout, perf(*line, home=made.folder)
    assert table(ours) == table(theirs) and len(table(ours)) > 5


@pytest.mark.parametrize(
    "flags", ["--max-stack 2", "-F overhead_children,sample,dso --max-stack 1"]
)
def test_cut_stacks_are_perfs(made, flags):
    line = "report", "--stdio", "-i", "c-fp.data", "-g", "none", "-s", "dso", *flags.split()
    ours, theirs = made(*line, "--perf-compat").stdout, perf(*line, home=made.folder)
    assert sorted(table(ours)) == sorted(table(theirs))


def test_max_stack_keeps_the_innermost_calls(corecut):
    rows = corecut.json("report", "--json", "-i", "-", "--max-stack", 2, input=FOLDED)["events"][0]
    children = {row["symbol"]: row["children"] for row in rows["rows"]}
    assert children == {"d": 60, "c": 60, "e": 30, "b": 30, "f": 10, "a": 10}


def test_each_level_of_a_hierarchy_is_the_sum_of_the_next(made):
    text = made("report", "-i", "c-fp.data", "--hierarchy", "-n", "-g", "none", "-q").stdout
    sums = collections.Counter()
    for share, count in re.findall(r"^( +[\d.]+%) +(\d+)", text, re.M):
        sums[len(share)] += int(count)
    total = made.json("report", "--json", "-i", "c-fp.data")["events"][0]["samples"]
    assert list(sums.values()) == [total] * 3


def test_stretches_of_time_hold_their_samples(made):
    listing = made("script", "-i", "c-fp.data", "-G", "--ns", "-F", "time,period").stdout
    truth = collections.Counter()
    for start, period in re.findall(r"(\d+\.\d\d)\d+: +(\d+)", listing):
        truth[float(start)] += int(period)
    report = made.json(
        "report", "--json", "-i", "c-fp.data", "-s", "time", "--time-quantum", "10ms"
    )
    rows = report["events"][0]["rows"]
    assert {row["time"]: row["self"] for row in rows} == truth
    assert all(row["children"] == row["self"] for row in rows)


def test_a_wait_is_shared_among_its_stretches(corecut):
    listing = "app 7 10.250000: 200000000 offcpu-time:\n\t1000 rest+0x0 (/app)\n\n"
    rows = corecut.json("report", "--json", "-i", "-", "-s", "time", input=listing)["events"][0]
    assert {row["time"]: row["self"] for row in rows["rows"]} == {10: 5e7, 10.1: 1e8, 10.2: 5e7}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-F overhead", "add one, such as symbol"),
        ("-F overhead_sys,dso", "'overhead_sys' is not supported"),
        ("--hierarchy -F dso", "--hierarchy does not go with"),
        ("--symbol-filter a -s dso", "add symbol"),
        ("-s time", "needs the time"),
        ("--time-quantum 0", "not a length of time"),
    ],
)
def test_a_table_that_cannot_be_made_is_refused(corecut, flags, message):
    result = corecut("report", "-i", "-", *flags.split(), input=FOLDED, status=None)
    assert result.returncode and message in result.stderr


def own_lines(text):
    return [line.split() for line in text.splitlines() if "load-c" in line]


@pytest.mark.x86_64
def test_instructions_and_offsets_are_those_of_the_binary(made):
    code = run(need_tool("objdump"), "-dF", "--insn-width=16", made.folder / "load-c").stdout
    truth = dict(re.findall(r"^ +(\w+):\t([0-9a-f ]+?) *\t", code, re.M))
    listing = made("script", "-i", "c-flat.data", "-F", "ip,dsoff,insn,insnlen").stdout
    found = re.findall(r"load-c\+0x(\w+)\) ilen: (\d+) insn: (.*)", listing)
    assert len(found) == listing.count("load-c") > 0
    assert all(truth[at] == insn and len(insn.split()) == int(size) for at, size, insn in found)


@pytest.mark.x86_64
def test_instructions_are_perfs(made):
    line = "script", "-i", "c-flat.data", "-F", "ip,dso,insn"
    ours = own_lines(made(*line, "--perf-compat").stdout)
    assert ours and ours == own_lines(perf(*line, home=made.folder))


def check_source_lines(listing, source):
    lines = source.read_text().splitlines()
    found = re.findall(rf"{re.escape(source.name)}:(\d+)\n\|(\d+) +(.*)", listing)
    assert found
    assert all(at == shown and text == lines[int(at) - 1].lstrip() for at, shown, text in found)


def test_source_lines_are_those_of_the_file(made):
    listing = made("script", "-i", "c-flat.data", "-F", "ip,srcline,srccode").stdout
    check_source_lines(listing, PROGRAMS / "reading_load.c")


def test_sources_can_have_whole_paths(made):
    listing = made("script", "-i", "c-flat.data", "-F", "ip,srcline", "--full-source-path").stdout
    assert f"\n  {PROGRAMS}/reading_load.c:" in listing
    flags = "-i", "c-flat.data", "-s", "srcfile", "--full-source-path"
    rows = made.json("report", "--json", *flags)["events"][0]["rows"]
    assert str(PROGRAMS / "reading_load.c") in {row["srcfile"] for row in rows}


def test_python_has_source_lines_until_its_file_changes(corecut):
    source = corecut.folder / "spin.py"
    source.write_text(
        "import time\nwhile time.process_time() < 0.2:\n    [n for n in range(999)]\n"
    )
    corecut("record", "--", need_python(), source)
    line = "script", "-G", "-F", "ip,srcline,srccode"
    check_source_lines(corecut(*line).stdout, source)
    os.utime(source, (2**32, 2**32))
    assert "range(999)" not in corecut(*line).stdout


@pytest.mark.parametrize("flags", ["", "-F", "-g"])
def test_events_are_listed_as_in_perf(made, flags):
    line = "evlist", "-i", "group-fp.data", *flags.split()
    assert made(*line).stdout == perf(*line, home=made.folder).partition("# Tip:")[0]


def test_attributes_are_listed_as_in_perf(made):
    line = "evlist", "-v", "-i", "c-fp.data"
    # Later versions explain some numbers, and so also print a config of 0.
    theirs = re.sub(r" \(\w+\)", "", perf(*line, home=made.folder)).replace(" config: 0,", "")
    assert made(*line).stdout == theirs


@pytest.mark.parametrize("flags", ["-i c-fp.data", "-i load-c", "-k"])
def test_build_ids_are_listed_as_in_perf(made, flags):
    line = "buildid-list", *flags.split()
    ours, theirs = made(*line).stdout, perf(*line, home=made.folder)
    assert ours and sorted(ours.splitlines()) == sorted(theirs.splitlines())


def test_a_stream_has_events_and_build_ids(corecut):
    program = build("record_load.c", corecut.folder / "load", "-pthread", "-Wl,--build-id=0xc0de")
    stream = corecut("record", "-o", "-", program, "burn", 1, 60, text=False).stdout
    events, ids = (
        subprocess.check_output([CORECUT, command, "-i", "-"], input=stream).decode()
        for command in ("evlist", "buildid-list")
    )
    assert events.startswith("cpu-clock") and re.search(rf"^c0de0* +{program}$", ids, re.M)
