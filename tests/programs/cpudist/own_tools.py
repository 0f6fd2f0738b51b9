"""Prints what a program can see of its recursion limit, its hooks and its debugger."""

import io
import os
import pdb
import sys
import threading


def depth_reached(depth=1):
    try:
        return depth_reached(depth + 1)
    except RecursionError:
        return depth


def descend(depth):
    return descend(depth - 1) + 1 if depth else 0


def traced():
    value = 6
    return value * 7


def stopped(debugger):
    debugger.set_trace()
    value = 1
    return value


def opcode_events():
    events = []
    frame = sys._getframe()
    frame.f_trace_opcodes = True
    frame.f_trace = lambda frame, event, argument: events.append(event)
    sys.settrace(lambda *event: None)
    count = len(events)
    sys.settrace(None)
    return count, events


print(depth_reached(), sys.getprofile(), sys.gettrace(), sorted(os.listdir("/proc/self/fd")))

events = []
sys.setprofile(lambda frame, event, argument: events.append(event))
traced()
sys.setprofile(None)
print(events)

session = io.StringIO()
debugger = pdb.Pdb(stdin=io.StringIO("next\np value\ncontinue\n"), stdout=session, readrc=False)
print(debugger.runcall(traced), session.getvalue())

session = io.StringIO()
stopped(pdb.Pdb(stdin=io.StringIO("next\ncontinue\n"), stdout=session, readrc=False))
print(session.getvalue())
print(opcode_events())

# Before 3.11, Python's own calls take C stack.
deepest = 200_000 if sys.version_info >= (3, 11) else 5000
sys.setrecursionlimit(deepest + 100)
print(descend(deepest))
thread = threading.Thread(target=lambda: print(descend(deepest)))
thread.start()
thread.join()
