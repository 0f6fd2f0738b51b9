"""Two greenlets use CPU 3:1, with no call between a switch and the work. A third sleeps.

Prints the ms that the two took by the thread's own clock.
"""

import sys
import time
from time import thread_time_ns as clock

import greenlet

main = greenlet.getcurrent()
truth = {"heavy": 0, "light": 0}


def heavy():
    for _ in range(10):
        start = clock()
        while clock() - start < 6e6:
            pass
        truth["heavy"] += (clock() - start) / 1e6
        main.switch()


def light():
    for _ in range(10):
        start = clock()
        while clock() - start < 2e6:
            pass
        truth["light"] += (clock() - start) / 1e6
        main.switch()


def sleeper():
    while True:
        time.sleep(0.005)
        main.switch()


def schedule():
    workers = [greenlet.greenlet(work) for work in (heavy, light, sleeper)]
    for _ in range(11):
        for worker in workers:
            worker.switch()


if "--evict" in sys.argv:
    greenlet.settrace(None)
schedule()
print(*truth.values())
