"""Threads that wait in known places, one of them with the GIL, until standard input ends."""

import os
import threading
import time

import layers


def sleeper():
    layers.call_outer(lambda: time.sleep(1000))


def wakes_too_late(pipe):
    os.read(pipe, 1)


class Spinner(threading.Thread):
    def run(self):
        layers.spin_unlocked(1 << 60)


def is_in_place(thread):
    if isinstance(thread, Spinner):
        return time.clock_gettime(time.pthread_getcpuclockid(thread.ident)) > 0.05
    # read, and the calls in which Python sleeps
    calls = {"x86_64": "0 23 230 270", "aarch64": "63 72 115"}[os.uname().machine].split()
    with open(f"/proc/self/task/{thread.native_id}/syscall") as call:
        return call.read().split()[0] in calls


def hog():
    os.write(1, b"%d\n" % write_end)
    layers.read_locked(0)
    os._exit(0)


read_end, write_end = os.pipe()
with_dict = threading.Thread(target=wakes_too_late, args=[read_end], name="wäiter")
vars(with_dict)
for thread in (
    threading.Thread(target=sleeper, name="sleeper"),
    with_dict,
    Spinner(name="spinner"),
):
    thread.start()
    while not is_in_place(thread):
        time.sleep(0.01)
hog()
