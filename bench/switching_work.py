"""switching_work.py ROUNDS: two threads pass a token through queues.

Prints the process's id, and the nanoseconds for which the main thread lived and ran.
"""

from __future__ import annotations

import os
import queue
import sys
import threading
import time


def take_turns(mine: queue.SimpleQueue[int], theirs: queue.SimpleQueue[int]) -> None:
    for _ in range(int(sys.argv[1])):
        theirs.put(mine.get())


first: queue.SimpleQueue[int] = queue.SimpleQueue()
second: queue.SimpleQueue[int] = queue.SimpleQueue()
threading.Thread(target=take_turns, args=[second, first]).start()
born, used = time.monotonic_ns(), time.thread_time_ns()
first.put(0)
take_turns(first, second)
print(os.getpid(), time.monotonic_ns() - born, time.thread_time_ns() - used)
