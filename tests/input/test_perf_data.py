"""Reads every form of perf.data, whole, cut or damaged."""

import gzip
import itertools
import os
import pty
import random
import re
import resource
import struct
import subprocess
import time

import pytest

from support.building import build
from support.capped import IS_SANITIZED
from support.peers.perf_peer import corpus_recordings, perf_record
from support.perfdata import (
    BRANCH_CALL_STACK,
    CONTEXT_DEFERRED,
    CONTEXT_KERNEL,
    CONTEXT_USER,
    EVENT_DESC,
    FLAT,
    KERNEL_START,
    MODE_GUEST_KERNEL,
    READ_GROUP,
    READ_ID,
    TRACING_DATA,
    WITH_STACKS,
    Event,
    Field,
    Record,
    Recording,
    kernel_frame,
    split_records,
)
from support.running import CORECUT

EXPECTED = {("app", "main", "parse"): 3, ("app", "main", "write", "copy_[k]"): 2}


def small_recording(*events, **options):
    recording = Recording(*events, **options)
    recording.comm("app")
    recording.stack("main", "parse", count=3)
    recording.end_round()
    recording.stack("main", "write", kernel_frame("copy"), count=2)
    return recording


def stacks_of(corecut, recording, *options, **form):
    recording.write(corecut.folder / "perf.data", **form)
    return corecut.stacks(*options)


def script_of(corecut, recording, *options):
    recording.write(corecut.folder / "perf.data")
    return corecut("script", *options).stdout


@pytest.mark.parametrize("file", corpus_recordings())
def test_corpus_counts_equal_the_manifest(corecut, file):
    events = corecut.json("report", "--json", "--no-branch-stack", "-i", file.path)["events"]
    counts = [event["samples"] for event in events]
    # With sample-read, one record is a sample of each event in the group.
    assert (max(counts) if "sample-read" in file.features else sum(counts)) == file.samples
    piped = corecut("script", "-F", "period", "-i", "-", input=file.path.read_bytes(), text=False)
    assert sum(map(int, piped.stdout.split())) == sum(event["period"] for event in events)
    assert (b"hardware trace" in piped.stderr) == ("AUXTRACE" in file.features)


def test_tracepoint_fields(corecut, corpus):
    for name in ("mstracepoints-file", "mstracepoints-pipe", "simpleperf-tracepoint_event"):
        text = corecut("script", "-i", corpus / "perf-data" / f"{name}.data").stdout
        assert re.search(r"sched:sched_switch: prev_comm=\S+ prev_pid=\d+ .* ==> next_comm=", text)


def tracing_data(print_format, field="int count"):
    """The formats of one tracepoint, demo:tick, whose id is 7."""
    text = (
        "name: tick\nID: 7\nformat:\n"
        "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
        f"\tfield:{field};\toffset:4;\tsize:4;\tsigned:1;\n\nprint fmt: {print_format}\n"
    ).encode()
    start = b"\x17\x08\x44tracing0.6\0\0\x08" + struct.pack("<I", 4096)
    layouts = b"header_page\0" + bytes(8) + b"header_event\0" + bytes(8)
    system = struct.pack("<II", 0, 1) + b"demo\0" + struct.pack("<IQ", 1, len(text)) + text
    return start + layouts + system + bytes(8)


TRAPS_DIVISION = pytest.mark.x86_64  # AArch64 divides by zero without a fault


@pytest.mark.parametrize(
    "print_format, shown",
    [
        ('"count=%d", REC->count', "count=42"),
        pytest.param('"count=%d", REC->count % 0', "", marks=TRAPS_DIVISION),
    ],
)
def test_a_tracepoint_format_cannot_crash_the_reader(corecut, print_format, shown):
    recording = Recording(Event("demo:tick", FLAT | Field.RAW, type=2, config=7))
    recording.features[TRACING_DATA] = tracing_data(print_format)
    recording.sample(0x1000, raw=struct.pack("<HHi", 7, 0, 42))
    recording.write(corecut.folder / "perf.data")
    result = corecut("script", "-F", "event,trace")
    assert result.stdout == f"demo:tick: {shown}\n"
    assert ("are left out" in result.stderr) == (not shown)


@pytest.mark.parametrize(
    "print_format, shown, bad_count",
    [
        pytest.param('"%d", 100 % REC->count', "1", 0, marks=TRAPS_DIVISION),
        ('"%s", __print_hex(REC->count, REC->count)', "03 00 00", 2**30),
        ('"%s", REC->count ? "some" : __print_hex(REC->count, 100000000)', "some", 0),
        ('"[%*d]", REC->count, 1', "[  1]", 2**30),
    ],
)
def test_a_later_sample_cannot_crash_or_hang_its_format(corecut, print_format, shown, bad_count):
    recording = Recording(Event("demo:tick", FLAT | Field.RAW, type=2, config=7))
    recording.features[TRACING_DATA] = tracing_data(print_format)
    for count in (3, 3, bad_count, 3):
        recording.sample(0x1000, raw=struct.pack("<HHi", 7, 0, count))
    recording.write(corecut.folder / "perf.data")
    result = corecut("script", "-F", "event,trace")
    assert result.stdout == f"demo:tick: {shown}\n" * 2 + "demo:tick: \n" * 2
    assert "the fields of 2 samples are left out" in result.stderr


def test_a_tracepoints_dynamic_array_is_printed(corecut):
    recording = Recording(Event("demo:tick", FLAT | Field.RAW, type=2, config=7))
    calls = "__print_dynamic_array(data, 1), __print_dynamic_array(data, 2)"
    recording.features[TRACING_DATA] = tracing_data(f'"%s;%s", {calls}', "__data_loc char[] data")
    recording.sample(0x1000, raw=struct.pack("<HHHH4B", 7, 0, 8, 4, 1, 2, 3, 4))
    recording.write(corecut.folder / "perf.data")
    arrays = corecut("script", "-F", "trace").stdout.split(";")
    # The library writes the numbers in decimal or in hexadecimal, depending on its version.
    numbers = [[int(number, 0) for number in re.findall(r"\w+", array)] for array in arrays]
    assert numbers == [[1, 2, 3, 4], [0x201, 0x403]]


@pytest.mark.parametrize("compression", [None, Record.COMPRESSED, Record.COMPRESSED2])
@pytest.mark.parametrize("pipe", [False, True])
@pytest.mark.parametrize("order", "<>")
def test_forms(corecut, order, pipe, compression):
    recording = small_recording(order=order)
    recording.stack("main", count=5000)
    expected = {**EXPECTED, ("app", "main"): 5000}
    assert stacks_of(corecut, recording, pipe=pipe, compression=compression) == expected
    data = (corecut.folder / "perf.data").read_bytes()
    listing = corecut("script").stdout.encode()
    for piped in (data, gzip.compress(data)):
        result = corecut("script", "-i", "-", input=piped, text=False)
        assert (result.stdout == listing, result.stderr) == (True, b"")


@pytest.mark.parametrize("attr_size", [64, 72, 96, 136, 144, 400])
def test_attribute_sizes(corecut, attr_size):
    assert stacks_of(corecut, small_recording(attr_size=attr_size)) == EXPECTED


def test_big_endian_bit_fields(corecut):
    listings = []
    for order in "<>":
        event = Event("cycles", FLAT | Field.CPU | Field.BRANCH_STACK)
        recording = Recording(event, order=order)
        recording.sample(0x1000, cpu=3, branches=[(0x10, 0x20, 513, True), (0x30, 0x40, 7)])
        listings.append(script_of(corecut, recording, "-F", "cpu,brstack"))
    assert listings == ["[003]  0x10/0x20/M/-/-/513/  0x30/0x40/P/-/-/7/ \n"] * 2


def test_records_are_put_in_order_of_time(corecut):
    recording = Recording(Event(fields=FLAT))
    for times in ([10, 40, 20, 60], [50, 80, 45, 90], [100, 85]):
        for moment in times:
            recording.sample(0x1000, time=moment * 1000)
        if times[0] == 50:
            recording.comm("renamed", time=55000)
        recording.end_round()
    rows = [line.split() for line in script_of(corecut, recording, "-F", "comm,time").splitlines()]
    assert rows == [
        [":100" if moment < 55 else "renamed", f"0.{moment:06}:"]
        for moment in (10, 20, 40, 45, 50, 60, 80, 85, 90, 100)
    ]


def test_a_child_inherits_names_and_mappings_until_it_execs(corecut):
    recording = Recording()
    recording.comm("parent")
    work = recording.address("work")
    recording.fork(200)
    recording.sample(work, pid=200)
    recording.comm("other", pid=200, is_exec=True)
    recording.sample(work, pid=200)
    assert stacks_of(corecut, recording) == {("parent", "work"): 1, ("other", f"{work:#018x}"): 1}


def test_a_return_address_names_the_call(corecut):
    recording = Recording()
    caller, following, leaf = map(recording.address, ["caller", "following", "leaf"])
    assert following - caller == 0x100
    recording.sample(leaf, [CONTEXT_USER, leaf, following - 0x10])
    assert stacks_of(corecut, recording) == {(":100", "caller", "leaf"): 1}
    assert stacks_of(corecut, recording, "--perf-compat") == {(":100", "following", "leaf"): 1}


def test_a_chain_that_lacks_the_sampled_function_shows_a_gap(corecut):
    recording = Recording()
    recording.mmap("/gone", 0x1000)
    recording.sample(0x1100, [CONTEXT_USER, 0x1200])
    assert stacks_of(corecut, recording) == {(":100", "gone+0x200", "[gap]", "gone+0x100"): 1}


def test_callers_outside_all_code_are_marked_and_not_ranked(corecut):
    recording = Recording()
    recording.stack(0x953980, 0x7FACF1A8BE80, "leaf")
    recording.stack(0, "leaf")
    recording.stack("main", 0x953980, 0x94B020, "leaf")
    recording.stack("main", 0x953980)
    assert stacks_of(corecut, recording) == {
        (":100", "[truncated]", "leaf"): 2,
        (":100", "main", "[gap]", "leaf"): 1,
        (":100", "main", "0x0000000000953980"): 1,
    }
    whole = (":100", "main", "0x0000000000953980", "0x000000000094b020", "leaf")
    assert stacks_of(corecut, recording, "--perf-compat")[whole] == 1


def test_chains_that_differ_little_stay_apart(corecut):
    recording = Recording()
    callers = [chain for depth in range(7) for chain in itertools.product("ab", repeat=depth)]
    for chain in callers * 2:
        recording.stack(*chain, "a")
    assert stacks_of(corecut, recording) == {(":100", *chain, "a"): 2 for chain in callers}


def test_script_lists_more_distinct_chains_than_it_keeps(corecut):
    """They share roots, and each comes again at once and after it has been forgotten."""
    rng = random.Random(1)
    addresses = range(0x1000, 0x1040)
    chains = [rng.choices(addresses, k=6) + [0x2000] * rng.randrange(3) for _ in range(12_000)]
    listed = [chain for chain in chains for _ in range(2)] + chains
    recording = Recording()
    for chain in listed:
        recording.sample(chain[0], [CONTEXT_USER, *chain])
    recording.write(corecut.folder / "perf.data")
    samples = corecut("script", "-F", "ip").stdout.strip().split("\n\n")
    assert [[int(word, 16) for word in sample.split()] for sample in samples] == listed


def test_a_chain_at_the_kernels_limit_is_marked(corecut):
    recording = Recording()
    for depth in (126, 127):
        recording.sample(0x1000, [CONTEXT_USER] + [0x1000] * depth)
    roots = {len(stack): stack[1] for stack in stacks_of(corecut, recording)}
    assert roots == {127: "0x0000000000001000", 129: "[truncated]"}


def test_deferred_call_chains(corecut):
    recording = Recording()
    main, read, write = map(recording.address, ["main", "read", "write"])
    copy = recording.address(kernel_frame("copy"))
    for tid, cookie in [(100, 7), (101, 7), (100, 7), (102, 8)]:
        recording.sample(copy, [CONTEXT_KERNEL, copy, CONTEXT_DEFERRED, cookie], tid=tid)
    recording.deferred_chain(7, [write, main], tid=101)
    recording.deferred_chain(7, [read, main], tid=100)
    assert stacks_of(corecut, recording) == {
        (":100", "main", "read", "copy_[k]"): 2,
        (":101", "main", "write", "copy_[k]"): 1,
        (":102", "[truncated]", "copy_[k]"): 1,
    }


def test_lbr_call_stacks(corecut):
    event = Event("cycles", WITH_STACKS | Field.BRANCH_STACK, branch_type=BRANCH_CALL_STACK | 1)
    recording = Recording(event)
    main, outer, inner = map(recording.address, ["main", "outer", "inner"])
    copy = recording.address(kernel_frame("copy"))
    calls = [(outer, inner - 0x10), (main, outer - 0x10)]
    recording.sample(inner, [CONTEXT_USER, inner, 0xBAD], branches=calls)
    recording.sample(copy, [CONTEXT_KERNEL, copy, CONTEXT_USER, inner], branches=calls)
    stack = (":100", "main", "outer", "inner")
    for options in ([], ["--perf-compat"]):
        assert stacks_of(corecut, recording, *options) == {stack: 1, (*stack, "copy_[k]"): 1}


def test_a_group_that_is_read_with_its_leader(corecut):
    shape = {"fields": FLAT | Field.READ, "read_format": READ_GROUP | READ_ID}
    recording = Recording(Event("cycles", group_size=2, **shape), Event("instructions", **shape))
    for counters in [(100, 30), (250, 30), (300, 100)]:
        recording.sample(0x1000, counters=counters)
    assert script_of(corecut, recording, "-F", "period,event").split() == (
        "100 cycles: 30 instructions: 150 cycles: 50 cycles: 70 instructions:".split()
    )


def test_losses_and_guests(corecut):
    recording = small_recording()
    recording.lost(40)
    recording.sample(KERNEL_START + 0x310, [], mode=MODE_GUEST_KERNEL)
    recording.write(corecut.folder / "perf.data")
    assert corecut.json("report", "--json")["quality"]["lost"] == 40
    assert "[g] 0x" in corecut("report", "--stdio").stdout


def test_stack_dumps_reach_the_root_or_are_marked(corecut, tmp_path):
    whole = corecut.stacks("-i", perf_record(tmp_path, "c", "dwarf"))
    in_compare = [stack for stack in whole if "compare" in stack]
    assert in_compare and all("[truncated]" not in stack for stack in in_compare)
    assert all(stack.index("work") < stack.index("sort_numbers") for stack in in_compare)
    assert any(stack[-2:] == ("compare", "stir_[i]") for stack in in_compare)
    assert not any(
        "stir_[i]" in stack for stack in corecut.stacks("-i", "c-dwarf.data", "--no-inline")
    )
    small = ["-e", "cpu-clock", "--call-graph", "dwarf,64"]
    cut = corecut.stacks("-i", perf_record(tmp_path, "c", "flat", *small))
    assert {stack[1] for stack in cut if "compare" in stack} == {"[truncated]"}


def test_many_stack_dumps_read_alike_with_a_second_thread(corecut, tmp_path):
    options = ["-e", "cpu-clock", "-F", 5000, "-m", 128]
    build("reading_load.c", tmp_path / "load-c", "-O2", "-g", "-gz", "-pthread")
    path = perf_record(tmp_path, "c", "dwarf", *options, seconds=1)
    data = path.read_bytes()
    assert len(data) > 16 << 20

    def one_processor():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

    def read_alike(status, *flags):
        alone = corecut("script", "-i", path, *flags, status=status, preexec_fn=one_processor)
        shared = corecut("script", "-i", path, *flags, status=status)
        assert (shared.stdout, shared.stderr) == (alone.stdout, alone.stderr)
        return shared.stdout

    listing = read_alike(0)
    assert "sort_numbers" in listing and re.search(r"stir\S* \(inlined\)", listing)
    assert "reading_load.c:" in read_alike(0, "-F", "+srcline")
    with open("/dev/full", "w") as full:
        stopped = subprocess.run([CORECUT, "script", "-i", path], stdout=full, timeout=240)
    assert stopped.returncode == 1
    middle = next(offset for offset, _, _ in split_records(data) if offset > len(data) // 2)
    path.write_bytes(data[: middle + 6] + b"\1\0" + data[middle + 8 :])
    read_alike(1)


@pytest.mark.parametrize("form", [{}, {"pipe": True}, {"finished": False}], ids=str)
def test_a_cut_file_gives_every_whole_record(corecut, form):
    recording = small_recording()
    data = recording.to_bytes(**form)
    start = data.index(recording.records[0])
    ends, sample_ends = [start], []
    for record in recording.records:
        ends.append(ends[-1] + len(record))
        sample_ends += [ends[-1]] * (record[0] == Record.SAMPLE)
    near_ends = {end + step for end in ends for step in (-1, 0, 1, 8)}
    for size in sorted({*range(1, len(data), 37), *near_ends} & set(range(len(data)))):
        result = corecut(
            "script", "-F", "tid", "-i", "-", input=data[:size], text=False, status=None
        )
        assert result.returncode == 0 if size >= start else result.returncode in (0, 1), size
        assert len(result.stdout.split()) == sum(end <= size for end in sample_ends), size
        if size >= start and not ("pipe" in form and size in ends):
            assert b"every whole record" in result.stderr, size


def test_an_unfinished_file_keeps_its_names(corecut):
    data = small_recording().to_bytes(finished=False)
    (corecut.folder / "perf.data").write_bytes(data + bytes(4096))
    assert corecut.stacks() == EXPECTED
    assert "not finished" in corecut("report", "--stdio").stderr


def test_a_cut_compressed_file(corecut):
    recording = small_recording()
    recording.stack("main", count=100)
    data = recording.to_bytes(compression=Record.COMPRESSED)
    result = corecut("script", "-F", "tid", "-i", "-", input=data[:6000], text=False)
    assert 50 < len(result.stdout.split()) < 105 and b"cut short" in result.stderr


def limit_memory():
    if not IS_SANITIZED:
        resource.setrlimit(resource.RLIMIT_DATA, (200 << 20, 200 << 20))


def damages():
    """Each is (name, offset, layout, value, the offset that the message names)."""
    recording = small_recording()
    data = recording.to_bytes()
    sample = next(offset for offset, kind, _ in split_records(data) if kind == Record.SAMPLE)
    table = sum(struct.unpack_from("<QQ", data, 40))
    events = data.index(recording.features[EVENT_DESC])
    return [
        ("header size", 8, "Q", 2**60, 8),
        ("attribute size", 16, "Q", 2**40, 16),
        ("attribute count", 32, "Q", 2**62, 24),
        ("data offset", 40, "Q", 2**63, 40),
        ("data size", 48, "Q", 2**64 - 1, 40),
        ("id count", 112 + 128 + 8, "Q", 2**61, 112 + 128),
        ("record size", sample + 6, "H", 0, sample),
        ("record overruns", sample + 6, "H", 65000, sample),
        ("chain length", sample + 48, "Q", 2**61 + 1, sample),
        ("feature size", table + 8, "Q", 2**50, table),
        ("event count", events, "I", 2**32 - 1, events),
    ]


@pytest.mark.parametrize("damage", damages(), ids=lambda damage: damage[0])
def test_an_absurd_field_is_refused_by_offset(corecut, damage):
    _, offset, layout, value, named = damage
    data = bytearray(small_recording().to_bytes())
    struct.pack_into("<" + layout, data, offset, value)
    (corecut.folder / "perf.data").write_bytes(data)
    result = corecut("report", "--stdio", status=1, preexec_fn=limit_memory)
    assert f"damaged at offset {named} " in result.stderr


def test_random_damage_ends_in_a_result_or_a_message(corecut):
    generator = random.Random(1)
    recording = small_recording(Event(), Event("cycles", WITH_STACKS | Field.BRANCH_STACK))
    recording.stack("main", event=1, branches=[(1, 2)])
    forms = [recording.to_bytes(), recording.to_bytes(pipe=True, compression=Record.COMPRESSED2)]
    for turn in range(200):
        data = bytearray(forms[turn % 2])
        for _ in range(4):
            data[generator.randrange(8, len(data))] = generator.choice([0, 1, 0x40, 0x80, 0xFF])
        options = ["--header", "--show-mmap-events", "--show-task-events", "-i", "-"]
        result = corecut("script", *options, input=bytes(data), text=False, status=None)
        assert result.returncode in (0, 1) and (result.stderr or not result.returncode), turn
        assert all(line.startswith(b"corecut: ") for line in result.stderr.splitlines()), turn


def test_what_is_unknown_or_longer_is_skipped(corecut):
    recording = Recording(attr_size=256)
    recording.features.update({40: b"new", 255: bytes(100)})
    for kind in (50, 99, 5000):
        recording.record(kind, bytes(range(40)))
    recording.side_band(Record.COMM, recording.pack("ii", 100, 100) + b"app\0" + b"\xff" * 20)
    recording.stack("main", "parse", count=3, tail=b"\xff" * 24)
    recording.stack("main", "write", kernel_frame("copy"), count=2)
    for form in ({}, {"pipe": True}):
        assert stacks_of(corecut, recording, **form) == EXPECTED
    assert re.search(r"UNKNOWN events: +3 ", corecut("report", "--stats").stdout)


def test_kernel_names_come_only_from_the_recorded_kernel(corecut):
    recording = Recording(Event(fields=FLAT))
    recording.mmap("[kernel.kallsyms]_text", KERNEL_START, offset=KERNEL_START)
    recording.sample(KERNEL_START + 0x1010)
    assert script_of(corecut, recording, "-F", "ip,sym").split()[1] == "[unknown]"
    lines = [f"{KERNEL_START + at:x} T {name}\n" for at, name in [(0, "_text"), (0x1000, "far")]]
    (corecut.folder / "symbols").write_text("".join(lines))
    assert corecut("script", "-F", "ip,sym", "--kallsyms", "symbols").stdout.split()[1] == "far"


def test_header_and_stats_of_other_formats_are_refused(corecut):
    for option in ("--header-only", "--stats"):
        result = corecut("report", option, "-i", "-", input="main;work 1\n", status=1)
        assert "is no perf.data" in result.stderr


@pytest.mark.parametrize("is_terminal", [True, False])
def test_slow_reading_shows_progress_only_on_a_terminal(is_terminal):
    recording = small_recording()
    ours, theirs = pty.openpty() if is_terminal else os.pipe()
    command = [CORECUT, "report", "--json", "-i", "-"]
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "bufsize": 0}
    os.set_blocking(ours, False)
    shown = []
    with subprocess.Popen(command, stderr=theirs, env={"TERM": "xterm"}, **options) as process:
        process.stdin.write(recording.to_bytes(pipe=True))
        deadline = time.monotonic() + (60 if is_terminal else 1.5)
        while not shown and time.monotonic() < deadline:
            time.sleep(0.05)
            process.stdin.write(recording.records[-1])
            try:
                shown.append(os.read(ours, 4096))
            except BlockingIOError:
                pass
    os.close(ours)
    os.close(theirs)
    assert process.returncode == 0
    assert (b"Reading standard input" in b"".join(shown)) == is_terminal


def test_a_file_that_shrinks_while_it_is_read(tmp_path):
    recording = small_recording()
    recording.records += recording.records[-1:] * 50_000
    path = recording.write(tmp_path / "perf.data")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([CORECUT, "script", "-i", path], **pipes) as process:
        process.stdout.read(1)  # It now waits for room in the pipe.
        os.truncate(path, 0)
        _, errors = process.communicate(timeout=60)
    assert process.returncode == 1 and b"damaged at offset" in errors


def test_sums_survive_more_distinct_samples_than_are_remembered(corecut):
    recording = Recording(Event(fields=FLAT))
    recording.stack("often", period=3)
    often = recording.records[-1]
    recording.mmap("//anon", 1 << 40)
    recording.sample(1 << 40, period=2)
    rare = recording.records.pop()
    for number in range(200_000):
        recording.records += [rare[:16] + struct.pack("<Q", (1 << 40) + number) + rare[24:]] * 2
        recording.records += [often] * (number % 100 == 0)
    recording.write(corecut.folder / "perf.data")
    (event,) = corecut.json("report", "--json")["events"]
    assert [(row["samples"], row["self"]) for row in event["rows"]] == [
        (400_000, 800_000),
        (2001, 6003),
    ]
