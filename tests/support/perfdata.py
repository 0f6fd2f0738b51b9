"""Builds perf.data files record by record, for what no recorder on this machine can make.

    recording = Recording()
    recording.comm("app")
    recording.stack("main", "work", period=100)  # root first; the names travel in the file
    recording.stack("main", "_PyEval_EvalFrameDefault", PythonFrame("parse", "/srv/app.py"))
    path = recording.write(tmp_path / "perf.data")

Time advances by itself, and records are of process PID, unless a call says otherwise.
"""

from __future__ import annotations

import enum
import hashlib
import struct
from dataclasses import dataclass
from pathlib import Path

PID = 100
KERNEL_START = 0xFFFFFFFF81000000
UPPER_HALF = 1 << 63  # of the addresses, where every kernel is
SYNTHETIC_BASE = 1 << 60
TRUNCATED = SYNTHETIC_BASE + 0x18
CONTEXT_KERNEL, CONTEXT_USER, CONTEXT_DEFERRED = (2**64 - n for n in (128, 512, 640))
MODE_KERNEL, MODE_USER, MODE_GUEST_KERNEL = 1, 2, 4
FUNCTION_SIZE = 0x100
LIBRARY_SIZE = 1 << 24


class Field(enum.IntFlag):
    IP = 1
    TID = 2
    TIME = 4
    ADDR = 8
    READ = 16
    CALLCHAIN = 32
    CPU = 128
    PERIOD = 256
    RAW = 1024
    BRANCH_STACK = 2048
    REGS_USER = 4096
    STACK_USER = 8192
    IDENTIFIER = 1 << 16


class Record(enum.IntEnum):
    MMAP = 1
    LOST = 2
    COMM = 3
    EXIT = 4
    FORK = 7
    SAMPLE = 9
    MMAP2 = 10
    CALLCHAIN_DEFERRED = 22
    ATTR = 64
    NAMES = 65
    FINISHED_ROUND = 68
    FEATURE = 80
    COMPRESSED = 81
    COMPRESSED2 = 83


FLAT = Field.IP | Field.TID | Field.TIME | Field.PERIOD | Field.IDENTIFIER
WITH_STACKS = FLAT | Field.CALLCHAIN
BRANCH_ANY, BRANCH_CALL_STACK = 1 << 3, 1 << 11
READ_ID, READ_GROUP = 4, 8
TRACING_DATA, HOSTNAME, OS_RELEASE, ARCH = 1, 3, 4, 6
EVENT_DESC, BRANCH_STACK, GROUP_DESC = 12, 15, 17


@dataclass
class Event:
    name: str = "cpu-clock"
    fields: int = WITH_STACKS
    type: int | None = None  # by default software for a clock, and otherwise hardware
    config: int = 0
    read_format: int = 0
    branch_type: int = BRANCH_ANY
    group_size: int = 0  # on a leader
    precision: int = 0
    registers: int = 0  # of REGS_USER, whose values and stack go in a sample's tail
    is_monotonic: bool = False  # as with perf record -k mono


@dataclass(frozen=True)
class NativeFrame:
    name: str | bytes
    library: str | bytes = "/opt/app"


@dataclass(frozen=True)
class PythonFrame:
    """In a stack it follows the native frame that evaluates it, if there is one."""

    name: str | bytes
    file: str | bytes = "/srv/app.py"
    line: int = 1


def kernel_frame(name):
    return NativeFrame(name, "[kernel.kallsyms]_text")


def encoded(text):
    return text if isinstance(text, bytes) else text.encode(errors="surrogateescape")


def padded(text, step=8):
    data = encoded(text)
    return data + bytes(step - len(data) % step)


def uleb(*numbers):
    data = bytearray()
    for number in numbers:
        while number >= 0x80:
            data.append(number & 0x7F | 0x80)
            number >>= 7
        data.append(number)
    return bytes(data)


class Recording:
    """`order` is "<" or ">". `features` maps a feature's number to the bytes of its section."""

    def __init__(self, *events, order="<", attr_size=128, release="0.0-made-up", arch="x86_64"):
        self.events = list(events) or [Event()]
        self.order = order
        self.attr_size = attr_size
        self.records = []
        self.time = 10**9
        self.features = {
            HOSTNAME: self.string("made-up"),
            OS_RELEASE: self.string(release),
            ARCH: self.string(arch),
            EVENT_DESC: self._event_descriptions(),
        }
        if any(event.group_size for event in self.events):
            self.features[GROUP_DESC] = self._group_descriptions()
        if self.events[0].fields & Field.BRANCH_STACK:
            self.features[BRANCH_STACK] = b""
        self._libraries = {}
        self._mapped = set()
        self._addresses = {}
        self._python_functions = {}

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def string(self, text):
        data = padded(text, 64)
        return self.pack("I", len(data)) + data

    def _bit_fields(self, *fields):
        """A word of (position, width, value). Big-endian compilers fill it from the top."""
        word = 0
        for position, width, value in fields:
            word |= value << (position if self.order == "<" else 64 - position - width)
        return self.pack("Q", word)

    def _attr(self, event):
        kind = int(b"clock" in encoded(event.name)) if event.type is None else event.type
        data = self.pack("IIQQQ", kind, self.attr_size, event.config, 1, event.fields)
        data += self.pack("Q", event.read_format)
        sample_id_all, use_clockid = (18, 1, 1), (25, 1, event.is_monotonic)
        no_user_chain = (22, 1, bool(event.registers))
        data += self._bit_fields(
            (15, 2, event.precision), sample_id_all, no_user_chain, use_clockid
        )
        branch_type = event.branch_type if event.fields & Field.BRANCH_STACK else 0
        data += bytes(24) + self.pack("Q", branch_type)
        data += self.pack("QIi", event.registers, 0, event.is_monotonic)
        return data.ljust(self.attr_size, b"\0")[: self.attr_size]

    def _event_descriptions(self):
        data = self.pack("II", len(self.events), self.attr_size)
        for number, event in enumerate(self.events, 1):
            data += self._attr(event) + self.pack("I", 1) + self.string(event.name)
            data += self.pack("Q", number)
        return data

    def _group_descriptions(self):
        groups = [
            self.string("{anon_group}") + self.pack("II", index, event.group_size)
            for index, event in enumerate(self.events)
            if event.group_size
        ]
        return self.pack("I", len(groups)) + b"".join(groups)

    def _framed(self, kind, body, misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def record(self, kind, body=b"", misc=0):
        self.records.append(self._framed(kind, body, misc))

    def _when(self, time):
        self.time = self.time + 1000 if time is None else time
        return self.time

    def side_band(self, kind, body, misc=0, pid=PID, tid=None, time=None, cpu=0):
        """A record with the trailer that says where and when it arose."""
        fields = self.events[0].fields
        for field, data in (
            (Field.TID, self.pack("ii", pid, pid if tid is None else tid)),
            (Field.TIME, self.pack("Q", self._when(time))),
            (Field.CPU, self.pack("II", cpu, 0)),
            (Field.IDENTIFIER, self.pack("Q", 1)),
        ):
            body += data if fields & field else b""
        self.record(kind, body, misc)

    def end_round(self):
        self.record(Record.FINISHED_ROUND)

    def comm(self, name, pid=PID, tid=None, is_exec=False, time=None):
        body = self.pack("ii", pid, pid if tid is None else tid) + padded(name)
        self.side_band(Record.COMM, body, is_exec << 13, pid, tid, time)

    def fork(self, pid, parent=PID, tid=None, time=None, kind=Record.FORK):
        time = self._when(time)
        body = self.pack("iiiiQ", pid, parent, pid if tid is None else tid, parent, time)
        self.side_band(kind, body, 0, pid, tid, time)

    def exit(self, pid=PID, tid=None, time=None):
        self.fork(pid, pid, tid, time, Record.EXIT)

    def lost(self, count):
        self.side_band(Record.LOST, self.pack("QQ", 1, count))

    def mmap(self, path, start, size=LIBRARY_SIZE, offset=0, pid=PID, build_id=b"", time=None):
        """Code. In the upper half it is the kernel's."""
        in_kernel = start >= UPPER_HALF
        pid = -1 if in_kernel else pid
        identity = bytes([len(build_id), 0, 0, 0]) + build_id.ljust(20, b"\0")
        body = self.pack("iiQQQ", pid, max(pid, 0), start, size, offset) + identity
        body += self.pack("II", 5, 2) + padded(path)
        misc = (MODE_KERNEL if in_kernel else MODE_USER) | bool(build_id) << 14
        self.side_band(Record.MMAP2, body, misc, pid, time=time)

    def _chain(self, chain):
        return self.pack(f"{len(chain) + 1}Q", len(chain), *chain)

    def _branch(self, source, target, cycles=0, mispredicted=False):
        flags = self._bit_fields((0, 1, mispredicted), (1, 1, not mispredicted), (4, 16, cycles))
        return self.pack("QQ", source, target) + flags

    def sample(
        self,
        ip,
        chain=None,
        *,
        period=1,
        event=0,
        pid=PID,
        tid=None,
        time=None,
        cpu=0,
        mode=None,
        address=0,
        counters=(),
        raw=b"",
        branches=(),
        tail=b"",
    ):
        """`chain` is leaf first, with its contexts. `counters` has a value for each event of
        a group. A branch is (source, target[, cycles[, mispredicted]]), and the newest is first."""
        in_kernel = ip >= UPPER_HALF
        if chain is None:
            chain = [CONTEXT_KERNEL if in_kernel else CONTEXT_USER, ip]
        values = [self.pack("QQ", value, event + n) for n, value in enumerate(counters, 1)]
        entries = [self._branch(*branch) for branch in branches]
        raw += bytes(-(len(raw) + 4) % 8)
        fields = int(self.events[event].fields)
        parts = (
            (Field.IDENTIFIER, self.pack("Q", event + 1)),
            (Field.IP, self.pack("Q", ip)),
            (Field.TID, self.pack("ii", pid, pid if tid is None else tid)),
            (Field.TIME, self.pack("Q", self._when(time))),
            (Field.ADDR, self.pack("Q", address)),
            (Field.CPU, self.pack("II", cpu, 0)),
            (Field.PERIOD, self.pack("Q", period)),
            (Field.READ, self.pack("Q", len(values)) + b"".join(values)),
            (Field.CALLCHAIN, self._chain(chain)),
            (Field.RAW, self.pack("I", len(raw)) + raw),
            (Field.BRANCH_STACK, self.pack("Q", len(entries)) + b"".join(entries)),
        )
        body = b"".join(data for field, data in parts if fields & field.value)
        self.record(Record.SAMPLE, body + tail, mode or (MODE_KERNEL if in_kernel else MODE_USER))

    def deferred_chain(self, cookie, chain, **origin):
        body = self.pack("Q", cookie) + self._chain(chain)
        self.side_band(Record.CALLCHAIN_DEFERRED, body, MODE_USER, **origin)

    def _name(self, kind, entry):
        body = b"corecut\0\1" + bytes([kind]) + uleb(len(entry)) + entry
        self.record(Record.NAMES, padded(body))

    def cpu_time(self, counted, sampled, period=10**6, event=0, flags=0):
        self._name(6, uleb(event, counted, sampled, period, flags))

    def _library(self, path, pid):
        """Returns its number and where it is mapped. No file has its build id."""
        in_kernel = encoded(path).startswith(b"[kernel")
        build_id = hashlib.sha1(encoded(path)).digest()
        if path not in self._libraries:
            self._libraries[path] = len(self._libraries)
            entry = uleb(self._libraries[path], 2**32 - 1 if in_kernel else pid, in_kernel, 0, 0, 0)
            self._name(1, entry + bytes([len(build_id)]) + build_id + encoded(path) + b"\0")
        number = self._libraries[path]
        start = KERNEL_START if in_kernel else (number + 1) * LIBRARY_SIZE
        if (path, in_kernel or pid) not in self._mapped:
            self._mapped.add((path, in_kernel or pid))
            offset = start if in_kernel else 0
            self.mmap(path, start, offset=offset, pid=pid, build_id=build_id, time=self.time)
        return number, start

    def address(self, frame, pid=PID):
        """Maps and names a frame if it is new, and returns an address inside it."""
        if isinstance(frame, int):
            return frame
        if isinstance(frame, PythonFrame):
            key = frame.name, frame.file
            if key not in self._python_functions:
                self._python_functions[key] = len(self._python_functions) + 1
                names = encoded(frame.name) + b"\0" + encoded(frame.file) + b"\0"
                self._name(3, uleb(self._python_functions[key], 1) + names)
            return SYNTHETIC_BASE + (self._python_functions[key] << 24) + frame.line
        frame = frame if isinstance(frame, NativeFrame) else NativeFrame(frame)
        number, start = self._library(frame.library, pid)
        if frame not in self._addresses:
            offset = (len(self._addresses) + 1) * FUNCTION_SIZE
            self._addresses[frame] = start + offset + 0x10
            offset += start if start == KERNEL_START else 0
            self._name(2, uleb(number, offset, FUNCTION_SIZE, 0, 0) + encoded(frame.name) + b"\0")
        return self._addresses[frame]

    def stack(self, *frames, count=1, pid=PID, **details):
        """Adds `count` samples. Frames are root first: names, frame objects or addresses."""
        addresses = [self.address(frame, pid) for frame in reversed(frames)]
        kernel = [address for address in addresses if address >= KERNEL_START]
        user = [address for address in addresses if address < KERNEL_START]
        chain = [CONTEXT_KERNEL, *kernel] * bool(kernel) + [CONTEXT_USER, *user] * bool(user)
        ip = next((address for address in addresses if address >> 56 != SYNTHETIC_BASE >> 56), 1)
        for _ in range(count):
            self.sample(ip, chain, pid=pid, **details)

    def _compressed(self, kind, step=1000):
        """One unterminated zstd stream of stored blocks, which cut through the records."""
        data = b"".join(self.records)
        records = []
        for at in range(0, len(data), step):
            block = data[at : at + step]
            chunk = b"\x28\xb5\x2f\xfd\x00\x38" * (at == 0)
            chunk += (len(block) << 3).to_bytes(3, "little") + block
            if kind == Record.COMPRESSED2:
                chunk = self.pack("Q", len(chunk)) + chunk + bytes(-len(chunk) % 8)
            records.append(self._framed(kind, chunk))
        return records

    def _pipe(self, magic, data):
        head = magic + self.pack("Q", 16)
        for number, event in enumerate(self.events, 1):
            head += self._framed(Record.ATTR, self._attr(event) + self.pack("Q", number))
        for feature, content in sorted(self.features.items()):
            head += self._framed(Record.FEATURE, self.pack("Q", feature) + content)
        return head + data

    def to_bytes(self, pipe=False, finished=True, compression=None):
        """`compression` is Record.COMPRESSED or Record.COMPRESSED2."""
        data = b"".join(self._compressed(compression) if compression else self.records)
        magic = self.pack("Q", int.from_bytes(b"PERFILE2", "little"))
        if pipe:
            return self._pipe(magic, data)
        count = len(self.events)
        ids = self.pack(f"{count}Q", *range(1, count + 1))
        attrs = b"".join(
            self._attr(event) + self.pack("QQ", 104 + 8 * index, 8)
            for index, event in enumerate(self.events)
        )
        start = 104 + len(ids) + len(attrs)
        features = dict(sorted(self.features.items())) if finished else {}
        offset = start + len(data) + 16 * len(features)
        table = b""
        for content in features.values():
            table += self.pack("QQ", offset, len(content))
            offset += len(content)
        bits = sum(1 << feature for feature in features)
        header = magic + self.pack("4Q", 104, self.attr_size + 16, 104 + len(ids), len(attrs))
        header += self.pack("4Q", start, len(data) * finished, 0, 0)
        header += self.pack("4Q", *(bits >> shift & 2**64 - 1 for shift in range(0, 256, 64)))
        return header + ids + attrs + data + table + b"".join(features.values())

    def write(self, path, **form):
        Path(path).write_bytes(self.to_bytes(**form))
        return Path(path)


def split_records(data):
    """The records of a little-endian perf.data in file mode, as (offset, type, size)."""
    offset, size = struct.unpack_from("<QQ", data, 40)
    end = offset + size
    while offset < end:
        kind, _, size = struct.unpack_from("<IHH", data, offset)
        yield offset, kind, size
        offset += size
