"""The inputs that each fuzzer starts from, and the folder that it runs in."""

import gzip
import hashlib
import struct
import subprocess
from pathlib import Path

from support.needs import folder_from
from support.peers.jitdump import V8, JitDump
from support.perfdata import (
    FLAT,
    READ_GROUP,
    READ_ID,
    WITH_STACKS,
    Event,
    Field,
    PythonFrame,
    Record,
    Recording,
    kernel_frame,
)
from support.running import CORECUT

LONGEST = 8192

FILES = {
    "empty/kallsyms": "",
    "sys/devices/system/cpu/online": "0-1",
    "sys/bus/event_source/devices/cpu/type": "4",
    "sys/bus/event_source/devices/cpu/format/event": "config:0-7,32-35",
    "sys/bus/event_source/devices/cpu/format/umask": "config:8-15",
    "sys/bus/event_source/devices/cpu/events/slots": "event=0x00,umask=0x4",
    "sys/kernel/tracing/events/sched/sched_switch/id": "7",
    "sys/kernel/tracing/events/sched/sched_switch/format": "name: sched_switch\nID: 7\n",
}

EVENTS = [
    "cycles:ppp,instructions:u",
    "{cpu-clock,page-faults}:S",
    "cpu/event=0x3c,umask=1,period=100,name='a,b'/k",
    "cpu/slots/,r1a8,L1-dcache-load-misses",
    "sched:sched_*",
    "mem:0x1000/8:rw",
]
OPTION_VALUES = [
    "1.5,2.5 3,",
    "10%/2,0%-10%",
    "0,2-3",
    "any_call,u",
    "4M",
    "fractal,2,5,callee",
    "sw:+ip,-sym",
    "+pid,sym",
]
NAMES = [
    "_ZNSt6vectorIiSaIiEE9push_backERKi.cold",
    "_RNvCs1234_7mycrate3foo",
    "_ZN4core3fmt5write17h0123456789abcdefE@plt",
    "void ns::Widget<Box<int> >::operator<<(int (*)(char))::{lambda(int)#1}::operator()() const",
    "<alloc::vec::Vec<T> as core::ops::Drop>::drop \x1b[0m \u4e2d\n</script>",
]
SYMBOL_LISTS = [
    "ffffffff81000000 T _text\nffffffffc0000010 t read\t[ext4]\n",
    "1000 20 a\n0x1010 8 b c\n",
    "10 8 JS:*get a file:///b c.js:1:2\n20 8 void [a] B::c(int)[Tier1]\n30 8 long a.B.c(int)\n"
    "40 8 cfunc._ZN8__main__12_3clocals_3e1fB2v1Ed\n",
]
CPUDIST_SIDE = (
    '{"total_ns": 9, "p50_ns": 3, "p99_ns": 4, "max_ns": 4, "buckets_us": [[0, 1], [2, 2]]}'
)
CPUDIST_HISTOGRAMS = "".join(
    f"{scope} function on-CPU times (us),\n a.py, func, f\n"
    "value ------------- Distribution ------------- count\n-1 | 0\n0 |@ 1\n1 |@@ 2\n2 | 0\n"
    for scope in ("Exclusive", "Inclusive")
)
CPUDIST_RESULT = (
    '{"schema": 1, "functions": [{"file": "a.py", "name": "f", "line": 5, "calls": 3, '
    f'"exclusive": {CPUDIST_SIDE}, "inclusive": {CPUDIST_SIDE}}}]}}'
)


def furnish(folder):
    for name, content in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


def mixed_recording(order="<"):
    recording = Recording(order=order)
    recording.comm("app")
    recording.stack("main", "_PyEval_EvalFrameDefault", PythonFrame("parse"), kernel_frame("read"))
    recording.fork(101)
    recording.end_round()
    recording.stack("main", "work", pid=101, period=3, count=2)
    recording.lost(2)
    recording.exit(101)
    return recording


def branch_recording():
    fields = WITH_STACKS | Field.BRANCH_STACK | Field.READ | Field.RAW | Field.CPU | Field.ADDR
    group = {"read_format": READ_ID | READ_GROUP}
    recording = Recording(
        Event("cycles", fields, group_size=2, **group), Event("misses", FLAT, **group)
    )
    recording.mmap("/app", 0x1000)
    recording.sample(0x1010, counters=[5, 6], branches=[(0x1020, 0x1010, 3)] * 3)
    return recording


def recordings():
    forms = [{}, {"pipe": True}, {"finished": False}, {"compression": Record.COMPRESSED2}]
    made = [mixed_recording().to_bytes(**form) for form in forms]
    command = [
        CORECUT,
        "record",
        "-qN",
        "--memory",
        "--memory-rate",
        "1K",
        "-o",
        "-",
        "sh",
        "-c",
        ":",
    ]
    memory = subprocess.run(command, capture_output=True, check=True).stdout
    return [*made, mixed_recording(">").to_bytes(), branch_recording().to_bytes(), memory]


def converted(*arguments, recording=mixed_recording):
    command = [CORECUT, *arguments, "-i", "-"]
    return subprocess.run(
        command, input=recording().to_bytes(), capture_output=True, check=True
    ).stdout


def from_corpus(pattern):
    """The starts of real files, where there are some."""
    folder = folder_from("CORECUT_CORPUS")
    return [path.read_bytes()[:LONGEST] for path in sorted(folder.glob(pattern))] if folder else []


def small_library(folder, source="frames.S", *flags):
    flags = [*flags, "-shared", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro,--build-id"]
    subprocess.run(
        ["cc", *flags, Path(__file__).with_name(source), "-o", "seed.so"],
        cwd=folder,
        check=True,
    )
    return (folder / "seed.so").read_bytes()


def pseudo_probes():
    """f has a block and a call, at which g is inlined, with a sentinel and a discriminator."""
    f, g = (hashlib.md5(name).digest()[:8] for name in (b"f", b"g"))
    descriptions = f + bytes(8) + b"\x01f" + g + bytes(8) + b"\x01g"
    outer = f + b"\x02\x01" + b"\x01\x80\x00" + b"\x02\x82\x04"
    inlined = b"\x02" + g + b"\x02\x00" + b"\x00\x20" + f + b"\x01\xc0\x08\x03"
    return bytes([len(descriptions)]) + descriptions + outer + inlined


def jitdumps():
    for dump in JitDump(), JitDump(padding=V8), JitDump(order=">"):
        dump.lines(0x1000, [(64, 1, "/a.js"), (70, 2, "/b.js")])
        dump.load(0x1000, 80, "JS:*f /a.js:1:2", time=3)
        dump.move(0x1000, 0x1020, 80, time=4)
        dump.load(0x1030, 8, "La/B;c()V", time=5)
        yield bytes(dump.data)


def gdb_jit_memory(folder):
    """A list of one object, whose sections lie at their own offsets. Then an empty list."""
    source = Path(__file__).with_name("frames.S")
    subprocess.run(["cc", "-c", source, "-o", "seed.o"], cwd=folder, check=True)
    image, start = bytearray((folder / "seed.o").read_bytes()), 80
    for header in range(struct.unpack_from("Q", image, 40)[0], len(image), 64):
        offset = struct.unpack_from("Q", image, header + 24)[0]
        struct.pack_into("Q", image, header + 16, start + offset)
    return struct.pack("10Q", 1, 48, 48, 2, 48, 0, 0, 0, start, len(image)) + image


REPORT_LAYOUTS = [
    b"# Overhead  Command / Shared Object+Symbol\n   100.00%  a\n      100.00%  a  [.] f\n",
    b"# dso: a\n# Symbol,Samples,Period\n0x10 B [.] f, 1, 2\n",
    b"# Self  Source File  Symbol\n# ....  ...........  ......\n 9.00%               [.] f\n",
    b"# Samples: 1 of event 'e' # Self Symbol # .... .... # 9.00% [.] f | ---g 1.00% [k] h #",
]
OTHER_STACKS = [
    b"# austin: 3\n# mode: full\nP1;T0:2;a.py:f:3;:GC: 5,0,-7\n",
    b'01:02:03 process 1:"a";thread (2): b;f (a.py:1) 3\n01:02:04  4\n',
    b"  a\n     unix`f+0x1\n\n     a`g+0x2\n       3\n",
    b"@a[\n  f+1\n  ret_from_fork+2\n,\n  55d0c0de g+3 (/a)\n, b]: 4\n",
    b"Sampling at 9 Hertz\n  f\n  --\n  g\n  -  a (1)\n    2\n",
]


def of_every_length(seeds):
    """The profile target picks its command by the length."""
    return [seed + b"\n" * extra for seed in seeds for extra in range(7)]


def fuzzers(folder):
    """Maps each fuzzer's name to its target and its seeds."""
    branches = converted(
        "script", "--show-mmap-events", "-F", "ip,brstack", recording=branch_recording
    )
    pprof = gzip.decompress(converted("export", "--format", "pprof"))
    profiles = {
        "perf_data": of_every_length(recordings()) + from_corpus("perf-data/*"),
        "script_text": of_every_length(
            [converted("script", "--header", "--show-task-events"), branches]
        )
        + from_corpus("*-script/*[tp]"),
        "report_text": of_every_length(
            [converted("report", "-n"), converted("report", "-g", "none"), *REPORT_LAYOUTS]
        )
        + from_corpus("perf-report/*"),
        "folded": of_every_length([converted("export", "--format", "folded", "--lines")])
        + OTHER_STACKS
        + from_corpus("other/*.folded"),
        "pprof": [pprof, gzip.compress(pprof, mtime=0), *from_corpus("other/*pprof*")],
    }
    others = {
        "cpudist_result": [CPUDIST_RESULT, CPUDIST_HISTOGRAMS],
        "elf": [small_library(folder)],
        "go_table": [small_library(folder, "go_table.S", flag) for flag in ("-DOLD", "-DNEW")],
        "symbol_lists": SYMBOL_LISTS,
        "jitdump": list(jitdumps()),
        "gdb_jit": [gdb_jit_memory(folder)],
        "names": NAMES,
        "line_table": [
            b"\x80\x00\xd8\x04\x05\xf0\x03\x01\x01\x01\xe8\x02\xf8",
            b"\x02\x01\x04\x80\x00\xff",
        ],
        "pseudo_probes": [pseudo_probes()],
        "events": EVENTS,
        "option_values": OPTION_VALUES,
        "sampler_channel": [bytes(2400)],
        "call_table": [bytes(2000)],
    }
    return {
        **{name: ("profile", seeds) for name, seeds in profiles.items()},
        **{name: (name, seeds) for name, seeds in others.items()},
    }
