"""Reads ELF files with binutils, and makes up recordings of chosen addresses in them."""

import re

from support.needs import need_tool
from support.perfdata import CONTEXT_USER, Recording
from support.running import run

LOAD_ADDRESS = 0x7F0000000000


def tool(name, *arguments, **options):
    return run(need_tool(name), *arguments, **options).stdout


class Binary:
    """What an ELF file holds when this is made. The file may then change or go."""

    def __init__(self, path):
        self.path = path
        headers = tool("readelf", "--wide", "--notes", "--program-headers", path)
        found = re.search(r"Build ID: (\w+)", headers)
        self.build_id = bytes.fromhex(found[1]) if found else b""
        code = re.search(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", headers)
        self.code_offset, self.code_address, self.code_size = (int(n, 16) for n in code.groups())
        listed = re.findall(r"(?m)^(\w+) (\w+) [tT] (\S+)", tool("nm", "--print-size", path))
        self.functions = {
            name: range(int(start, 16), int(start, 16) + int(size, 16))
            for start, size, name in listed
        }

    def instructions(self, function, *options):
        """Maps each address to objdump's text."""
        span = self.functions[function]
        limits = f"--start-address={span.start}", f"--stop-address={span.stop}"
        listing = tool("objdump", "-d", "--no-show-raw-insn", *options, *limits, self.path)
        return {int(at, 16): text for at, text in re.findall(r"(?m)^ *(\w+):\t(.*)", listing)}

    def recording(self, addresses=(), path=None, events=(), recording=None, page=4096, **details):
        """It has a sample at each of these addresses of the file's own."""
        recording = recording or Recording(*events)
        recording.comm("app")
        slack = self.code_address % page
        recording.mmap(
            str(path or self.path),
            LOAD_ADDRESS + self.code_address - slack,
            size=-(-(self.code_size + slack) // page) * page,
            offset=self.code_offset - slack,
            build_id=self.build_id,
        )
        for address in addresses:
            add_sample(recording, address, **details)
        return recording


def add_sample(recording, address, *return_addresses, **details):
    chain = [LOAD_ADDRESS + at for at in (address, *return_addresses)]
    recording.sample(chain[0], [CONTEXT_USER, *chain], **details)
