"""Ends abruptly, as its argument says, in the middle of a long call."""

import ctypes
import os
import resource
import signal
import sys
import time


def finished():
    pass


def interrupted(way):
    start = time.thread_time()
    while time.thread_time() - start < 0.05:
        pass
    os.write(1, b"ready\n")  # in one piece, as corecut writes to the same pipe
    time.sleep(60 if way == "wait" else 0.5)
    os.write(1, b"%f\n" % (1000 * (time.thread_time() - start)))
    if way == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    if way == "crash":
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        ctypes.memset(0, 0, 1)
    if way == "exec":
        os.execv(sys.executable, ["python", "-c", "sum(range(10**7))"])
    os._exit(7)


def outer():
    for _ in range(3):
        finished()
    interrupted(sys.argv[1])


outer()
