"""For each line of input, has fifty threads make a call, and prints the bytes taken from malloc."""

import ctypes
import select
import sys
import threading

THREADS = 50
barrier = threading.Barrier(THREADS + 1)


class HeapFigures(ctypes.Structure):
    _fields_ = [("figures", ctypes.c_int * 10)]


def tick():
    barrier.wait()


def work():
    while True:
        tick()


def report():
    for _ in range(3):
        barrier.wait()
    figures = mallinfo().figures
    print(figures[4] + figures[7], flush=True)  # mapped, and in arenas


mallinfo = ctypes.CDLL(None).mallinfo
mallinfo.restype = HeapFigures
for _ in range(THREADS):
    threading.Thread(target=work, daemon=True).start()
report()
while True:
    if select.select([sys.stdin], [], [], 0.01)[0]:
        if not sys.stdin.readline():
            break
        report()
