"""Writes a jitdump, the log of a JIT compiler's code."""

import struct

V8 = 0xDEADBEEF  # what it puts in the header's padding


class JitDump:
    def __init__(self, order="<", padding=0, flags=0):
        self.order = order
        self.data = bytearray(self.pack("6I2Q", 0x4A695444, 1, 40, 62, padding, 100, 0, flags))

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def record(self, kind, body, time=0):
        self.data += self.pack("IIQ", kind, 16 + len(body), time) + body

    def load(self, start, size, name, time=0):
        body = self.pack("II4Q", 100, 100, start, start, size, 0) + name.encode()
        self.record(0, body + bytes(1 + size), time)

    def move(self, old, new, size, time=0):
        self.record(1, self.pack("II5Q", 100, 100, new, old, new, size, 0), time)

    def lines(self, start, entries):
        """For the next load. Each entry is (offset, line, file)."""
        body = self.pack("QQ", start, len(entries))
        for offset, line, file in entries:
            body += self.pack("QII", start + offset, line, 0) + file.encode("latin-1") + b"\0"
        self.record(2, body)
