"""Calls generated code that counts down from a million, until its input ends or has a line."""

import ctypes
import mmap
import os
import select

memory = mmap.mmap(-1, 4096, prot=7, flags=mmap.MAP_PRIVATE)
code = {"x86_64": "b900001000 ffc9 75fc c3", "aarch64": "0002a0d2 000400f1 e1ffff54 c0035fd6"}
memory.write(bytes.fromhex(code[os.uname().machine]))
address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
print("ready", address, flush=True)
while not select.select([0], [], [], 0)[0]:
    ctypes.CFUNCTYPE(None)(address)()
