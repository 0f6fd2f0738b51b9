"""twin_service.py CPU START END THREADS DEPTH AWAITERS: serves between two times.

DEPTH more frames are on the stack, and AWAITERS more coroutines await its tasks.
Prints its CPU time a round, and the elapsed time over the CPU time.
"""

import asyncio
import os
import sys
import threading
import time

from deep_stack import call_under
from record_service import serve

ROUNDS = 5


async def awaiting(depth: int) -> None:
    await (awaiting(depth - 1) if depth else serve(ROUNDS))


def serve_and_print() -> None:
    time.sleep(max(0, start - time.monotonic()))
    rounds, wall, began = 0, time.monotonic(), time.thread_time()
    while time.monotonic() < end:
        asyncio.run(awaiting(int(awaiters) - 1) if awaiters else serve(ROUNDS))
        rounds += ROUNDS
    used = time.thread_time() - began
    print(used / rounds, (time.monotonic() - wall) / used)


cpu, start, end, threads, depth, awaiters = map(float, sys.argv[1:])
os.sched_setaffinity(0, {int(cpu)})
for _ in range(int(threads)):
    threading.Thread(target=time.sleep, args=[3600], daemon=True).start()
asyncio.run(serve(ROUNDS))
if depth:
    call_under(int(depth), serve_and_print)
else:
    serve_and_print()
