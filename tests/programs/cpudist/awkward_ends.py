"""Has corecut visit this process, and makes the visit end at an awkward moment."""

import ctypes
import errno
import mmap
import os
import signal
import subprocess
import sys
import threading
import time

TOOL = 4
monitoring = sys.monitoring


def timed():
    time.sleep(0.001)


def start_visit(*flags, pid=None):
    command = [sys.argv[1], "cpudist", *flags, "-p", str(pid or os.getpid())]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)


def attach(*flags, pid=None):
    visit = start_visit(*flags, pid=pid)
    os.set_blocking(visit.stderr.fileno(), False)
    while b"timing process" not in (visit.stderr.read() or b""):
        assert visit.poll() is None
        timed()
    return visit


def kill(visit):
    visit.kill()
    visit.wait()


def corecut_dies_while_attaching():
    def audit(event, _):
        if event == "sys.monitoring.register_callback" and visit.returncode is None:
            kill(visit)

    sys.addaudithook(audit)
    visit = start_visit()
    while visit.poll() is None or monitoring.get_tool(TOOL):
        timed()
    return monitoring.get_tool(TOOL)


def callback_comes_back():
    visit = attach()
    start = monitoring.events.PY_START
    callback = monitoring.register_callback(TOOL, start, None)
    monitoring.register_callback(TOOL, start, callback)
    kill(visit)
    while monitoring.get_tool(TOOL):
        timed()
    monitoring.use_tool_id(TOOL, "own")
    monitoring.register_callback(TOOL, start, callback)
    monitoring.set_events(TOOL, start)
    timed()
    return monitoring.get_tool(TOOL)


def robust_mutex_outlasts_visits():
    libc = ctypes.CDLL(None)
    mutex = ctypes.byref(ctypes.c_char.from_buffer(mmap.mmap(-1, 4096)))
    kind = ctypes.create_string_buffer(16)
    libc.pthread_mutexattr_init(kind)
    libc.pthread_mutexattr_setpshared(kind, 1)
    libc.pthread_mutexattr_setrobust(kind, 1)
    libc.pthread_mutex_init(mutex, kind)
    parent = os.getpid()
    reader, writer = os.pipe()
    holder = os.fork()
    if not holder:
        libc.pthread_mutex_lock(mutex)
        os.write(writer, b".")
        while os.getppid() == parent:
            timed()
        os._exit(0)
    os.read(reader, 1)
    for _ in range(2):
        visit = attach(pid=holder)
        visit.send_signal(signal.SIGINT)
        visit.wait()
    os.kill(holder, signal.SIGKILL)
    os.waitpid(holder, 0)
    return errno.errorcode[libc.pthread_mutex_trylock(mutex)]


def fork_during_detach():
    statuses = []

    def fork():
        if not (child := os.fork()):
            with open("/proc/self/maps") as maps:
                os._exit("SYSV" in maps.read())
        statuses.append(os.waitpid(child, 0)[1])

    def audit(event, _):
        if event == "sys.monitoring.register_callback" and not statuses:
            thread = threading.Thread(target=fork)
            thread.start()
            thread.join()

    visit = attach()
    sys.addaudithook(audit)
    kill(visit)
    while not statuses:
        timed()
    return "table" if statuses[0] else "no table"


def other_thread_detaches_first():
    request_came = threading.Event()

    def wanted():
        pass

    def detach():
        request_came.wait()
        wanted()

    def audit(event, _):
        if event == "cpython.remote_debugger_script":
            request_came.set()
            time.sleep(0.02)

    visit = attach("--function", "wanted")
    threading.Thread(target=detach, daemon=True).start()
    sys.addaudithook(audit)
    visit.send_signal(signal.SIGINT)
    while visit.poll() is None:
        timed()
    return monitoring.get_tool(TOOL)


print(globals()[sys.argv[2]]())
