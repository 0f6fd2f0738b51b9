"""Three of numba's kernels: in a forked child, calling libm, and on a pool of threads."""

import math
import os
import time

import numba


@numba.njit
def scramble(count):
    state = 1
    for step in range(count):
        state = (state * 31 + step) % 1000003
    return state


@numba.njit
def waves(count):
    total = 0.0
    for step in range(count):
        total += math.sin(step)
    return total


@numba.njit(parallel=True)
def spread(count):
    total = 0.0
    for step in numba.prange(count):
        total += math.sqrt(step)
    return total


def work(kernel):
    end = time.process_time() + 0.3
    while time.process_time() < end:
        kernel(1000000)


scramble(1)
if not os.fork():
    work(scramble)
    os._exit(0)
os.wait()
for kernel in waves, spread:
    kernel(1)
    work(kernel)
