"""blocks.py SCENE [ARGUMENT...] profiles parts of itself, and prints what it knows as JSON."""

import ctypes
import json
import os
import signal
import sys
import threading
import time

import corecut

spent = {}


def spinner(name):
    """A function of that name, which notes the CPU time that it takes."""

    def spin(seconds=0.05):
        start = time.thread_time_ns()
        while time.thread_time_ns() < start + seconds * 1e9:
            sum(range(5000))
        spent[name] = spent.get(name, 0) + time.thread_time_ns() - start

    names = {field: name for field in ("co_name", "co_qualname") if hasattr(spin.__code__, field)}
    spin.__code__ = spin.__code__.replace(**names)
    return spin


before, inside, after, inner, in_old_thread, in_new_thread = map(
    spinner, "before inside after inner in_old_thread in_new_thread".split()
)


def wait_until(condition):
    while not condition():
        time.sleep(0.005)


def helpers_of(recording):
    """The recorder, and then its watcher."""
    pid = recording._recorder._pid
    with open(f"/proc/{pid}/task/{pid}/children") as children:
        return [pid, *map(int, children.read().split())]


def wait_for_ends(pids):
    wait_until(lambda: not any(os.path.exists(f"/proc/{pid}/exe") for pid in pids))


def threads():
    steps = threading.Barrier(2)

    def old_thread():
        before()
        steps.wait()
        steps.wait()
        in_old_thread(0.2)
        steps.wait()
        steps.wait()
        after()

    thread = threading.Thread(target=old_thread)
    thread.start()
    before()
    steps.wait()
    with corecut.record():
        start = time.process_time_ns()
        steps.wait()
        steps.wait()
        new = threading.Thread(target=in_new_thread, args=[0.2])
        new.start()
        new.join()
        inside(1)
        spent["all"] = time.process_time_ns() - start
    steps.wait()
    after()
    thread.join()
    return spent


def picture():
    with corecut.record("slow.html") as recording:
        inside(0.2)
        os.chdir("/")
    return [recording.data_path, recording.summary(), recording.summary_data()]


def waiting():
    def nap():
        time.sleep(0.5)

    time.sleep(0.2)
    with corecut.record(wall=True) as recording:
        start = time.monotonic_ns()
        nap()
        elapsed = time.monotonic_ns() - start
    return [elapsed, recording.summary_data()]


def decorated():
    import asyncio

    @corecut.record("plain.data")
    def plain(depth):
        """Its own words."""
        return plain(depth - 1) if depth else inside(0.2) or "plain"

    @corecut.record("generator.data")
    def generator():
        inside((yield))
        yield "generator"

    @corecut.record("coroutine.data")
    async def coroutine(work):
        await asyncio.sleep(0.01)
        work(0.2)
        return "coroutine"

    async def both():
        return await asyncio.gather(coroutine(inside), coroutine(inner))

    started = generator()
    next(started)
    told = [started.send(0.2), *started, plain(3), plain.__doc__]
    return [*told, asyncio.run(both())]


libc = ctypes.CDLL(None)
libc.strdup.restype = ctypes.c_void_p
long_text = b"x" * (20 << 20)


def small_objects():
    return [bytes(200) for _ in range(100_000)]


def native_block():
    return libc.strdup(long_text)


def buffer_in_thread(kept):
    kept.append(bytearray(10 << 20))


def allocating(trace=""):
    """Each block frees what the last one kept."""
    import tracemalloc

    kept = [bytearray(50 << 20)]
    for turn in range(3):
        if trace == "around" and turn == 0:
            tracemalloc.start()
        with corecut.record(f"{turn}.data", memory=True, options=["--memory-rate=8K"]):
            if trace == "inside" and turn == 0:
                tracemalloc.start()
            kept = [small_objects(), native_block()]
            thread = threading.Thread(target=buffer_in_thread, args=[kept])
            thread.start()
            thread.join()
            if trace == "around":
                tracemalloc.stop()
        if turn == 1:
            tracemalloc.stop()
    return sum(map(sys.getsizeof, kept[0])) + sys.getsizeof(kept[0])


def traces():
    allocator = (ctypes.c_void_p * 5)()
    ctypes.pythonapi.PyMem_GetAllocator(2, allocator)
    with open("/proc/self/maps") as maps, open("/proc/self/status") as status:
        lines, fields = maps.readlines(), dict(line.split(":", 1) for line in status)
    with open(f"/proc/self/task/{os.getpid()}/children") as children:
        return {
            "children": children.read(),
            "descriptors": os.listdir("/proc/self/fd"),
            "allocators": [
                *allocator,
                ctypes.cast(ctypes.CDLL("libc.so.6").malloc, ctypes.c_void_p).value,
            ],
            "shared": [line for line in lines if "SYSV" in line or "corecut-block" in line],
            **{name: fields[name] for name in ("Threads", "TracerPid", "SigCgt", "SigBlk")},
        }


def address_space():
    with open("/proc/self/statm") as statm:
        return int(statm.read().split()[0]) * os.sysconf("SC_PAGE_SIZE")


def repeated():
    first, sizes, helpers = traces(), [], []
    for turn in range(24):
        with corecut.record(memory=turn % 4 != 1, wall=turn % 4 == 2, quiet=True) as recording:
            bytearray(1 << 20)
            helpers += helpers_of(recording)
        assert not recording.error
        sizes.append(address_space())
    last = traces()
    wait_for_ends(helpers)
    return [first, last, sizes[-1] - sizes[3]]


def busy_allocators():
    """Other threads allocate without the GIL while the hooks come and go."""
    done, text = threading.Event(), long_text[:100_000]

    def churn():
        while not done.is_set():
            libc.free(ctypes.c_void_p(libc.strdup(text)))

    others = [threading.Thread(target=churn) for _ in range(3)]
    for thread in others:
        thread.start()
    errors = []
    for _ in range(8):
        with corecut.record(memory=True, quiet=True) as recording:
            time.sleep(0.005)
        errors.append(recording.error)
    done.set()
    return errors


def raising(how):
    try:
        with corecut.record() as recording:
            inside(0.2)
            if how == "Ctrl-C":
                os.killpg(0, signal.SIGINT)
                wait_until(lambda: False)
            raise LookupError
    except BaseException as exception:
        return [type(exception).__name__, recording.error]


def nested(where):
    recording = corecut.record("inner.data")

    def block():
        for _ in range(2):
            with recording:
                inner(0.1)

    with corecut.record("outer.data"):
        if where == "thread":
            thread = threading.Thread(target=block)
            thread.start()
            thread.join()
        else:
            block()
        inside(0.2)
    try:
        recording.summary()
    except corecut.Error as error:
        return str(error)


def forking():
    """The child leaves the block too, and the parent waits until it has no children."""
    with corecut.record(memory=True) as recording:
        is_parent = os.fork()
        if is_parent:
            statuses = []
            try:
                while True:
                    statuses.append(os.wait()[1])
            except ChildProcessError:
                inside(0.2)
        else:
            kept = [native_block()]
            inner(0.2)
    if not is_parent:
        os._exit(len(kept) - 1)
    return [statuses, recording.error]


def killed_recorder():
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    first = traces()
    with corecut.record(memory=True) as recording:
        helpers = helpers_of(recording)
        os.kill(helpers[0], signal.SIGKILL)
        small_objects()
    wait_for_ends(helpers)
    last = traces()
    with corecut.record("next.data", memory=True):
        native_block()
    return [recording.error, first, last]


def killed_program():
    with corecut.record("slow.html"):
        inside(0.2)
        os.kill(os.getpid(), signal.SIGKILL)


def closing_descriptors():
    reading, writing = os.pipe()
    os.set_inheritable(writing, True)
    with corecut.record() as recording:
        os.close(writing)
        assert os.read(reading, 1) == b""
        os.closerange(3, 100)
        files = [open(f"{number}.txt", "w") for number in range(10)]
    for file in files:
        with file:
            file.write("mine")
    return recording.error


def failing(path, *options):
    with corecut.record(path, options=options) as recording:
        inside(0.1)
    return [recording.error, list(spent)]


def timing_out():
    """The handler raises while the block is being entered, as the recorder's first child ends."""

    def give_up(*_):
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        raise TimeoutError("mine")

    signal.signal(signal.SIGCHLD, give_up)
    try:
        with corecut.record():
            return "the exception was lost"
    except TimeoutError as exception:
        return str(exception)


def workers():
    """Two processes record to one path at the same time."""
    import multiprocessing

    context = multiprocessing.get_context("fork")
    both, results = context.Barrier(2), context.SimpleQueue()

    def serve(work):
        with corecut.record("~/slow.html", options=["-F", 999]) as recording:
            both.wait()
            work(0.2)
            both.wait()
        results.put([recording.data_path, recording.summary_data()["functions"][0]["symbol"]])

    processes = [context.Process(target=serve, args=[work]) for work in (inside, inner)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
        assert process.exitcode == 0
    return dict([results.get(), results.get()])


def replaced():
    with corecut.record() as first:
        pass
    with corecut.record():
        pass
    try:
        first.summary()
    except corecut.Error as error:
        return str(error)


print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
