"""scenes.py NAME...: plays each scene under a thread name of its own, and prints the truth."""

import asyncio
import importlib
import json
import os
import sys
import time

import layers

SECONDS = float(os.environ.get("SCENE_SECONDS", "0.25"))
truth = {"cpu": {}, "qualified": sys.version_info >= (3, 11)}


def play(name, action, seconds=SECONDS):
    start = time.thread_time()
    layers.name_thread(name)
    # On a busy machine, reading the thread's clock is where it gets preempted, which takes time.
    while (left := start + seconds - time.thread_time()) > 0:
        until = time.monotonic() + left + 0.001
        while time.monotonic() < until:
            action()
    layers.name_thread("between")
    truth["cpu"][name] = truth["cpu"].get(name, 0) + time.thread_time() - start


def spin(turns=20000):
    total = 0
    for turn in range(turns):
        total += turn
    return total


def callers():
    """The caller's stack as Python itself sees it, root first."""
    frames = []
    frame = sys._getframe(1)
    while frame:
        code = frame.f_code
        name = getattr(code, "co_qualname", code.co_name)
        package = frame.f_globals["__package__"] or ""
        file = os.path.join(*package.split("."), os.path.basename(code.co_filename))
        frames.append(f"{name} ({file}:{frame.f_lineno})")
        frame = frame.f_back
    return frames[::-1]


def chain():
    zeros = os.open("/dev/zero", os.O_RDONLY)

    def note(frames):
        at = next(at for at, frame in enumerate(frames) if "handler (" in frame)
        code, mark = serving.cr_code, "[task] (<interpreter>)"
        name = getattr(code, "co_qualname", code.co_name)
        awaiter = f"{name} (scenes.py:{serving.cr_frame.f_lineno})"
        truth["chain"] = [*frames[:at], mark, awaiter, mark, *frames[at:]]
        return 100

    def callback():
        layers.read_unlocked(zeros, 500 if "chain" in truth else note(callers()))

    def parts():
        while "chain" not in truth:
            yield "rehearsal", 0.001
        yield "chain", 2 * SECONDS

    async def handler():
        await asyncio.sleep(0)
        for name, seconds in parts():
            play(name, lambda: layers.call_outer(callback), seconds)

    async def serve():
        await asyncio.gather(handler())

    serving = serve()
    asyncio.run(serving)


def builtin():
    def key(item):
        return layers.spin_unlocked(3000000) or item

    def order():
        sorted([1, 2], key=key)

    play("builtin", lambda: order())


def rare():
    class Guard:
        def __enter__(self):
            pass

        def __exit__(self, *failure):
            return True

    def stumble():
        for turn in range(500):
            with Guard():
                try:
                    del turn
                    first, *_ = turn  # noqa: F821
                except NameError as error:
                    raise KeyError(f"{error!r:5}") from None

    play("rare", stumble)


def a_leaf():
    return 1


def a_middle(_):
    return a_leaf()


def a_top():
    return max([1], key=a_middle)


def b_leaf():
    return 2


def b_middle():
    while True:
        yield b_leaf()


def b_top(generator=b_middle()):  # noqa: B008
    return next(generator)


def c_leaf():
    yield 3


def c_middle():
    yield from c_leaf()


def c_top():
    for _ in c_middle():
        pass


def d_leaf():
    return 4


def d_middle():
    return d_leaf()


def d_top():
    return layers.call_outer(d_middle)


def alternate():
    def switch():
        for _ in range(1000):
            a_top(), b_top(), c_top(), d_top()

    play("alternate", switch, 3 * SECONDS)


def churn():
    helpers = {"spin": spin}
    for number in range(7):
        exec(f"def helper_{number}(): spin(8000)", helpers)
    serial = iter(range(10000, 99999))

    def live_briefly():
        number = next(serial)
        source = f"def brief_{number}(): helper()\nbrief_{number}()"
        names = {"helper": helpers[f"helper_{number % 7}"]}
        exec(compile(source, f"made_{number}.py", "exec"), names)
        names.clear()

    play("churn", live_briefly)


def define(source, name):
    names = {"spin": spin}
    exec(compile(source, "made.py", "exec"), names)
    return names[name]


def extremes():
    def descend(depth):
        return descend(depth - 1) if depth else spin(400000)

    sys.setrecursionlimit(5000)
    body = "".join(f"    x = {line}\n" for line in range(4998))
    play("tall", define(f"def tall():\n{body}    spin(200000)", "tall"), SECONDS / 2)
    for scene, name in (("long", "n" * 2000), ("foreign", "größe_计算_𠀀")):
        play(scene, define(f"def {name}(): spin()", name), SECONDS / 2)
    play("deep", lambda: descend(3000), SECONDS / 2)


def bodies():
    class Thing:
        def __init__(self):
            spin(500)

    def class_body():
        class Body:
            spin(100000)

    async def coroutine():
        spin()

    def resume():
        for _ in coroutine().__await__():
            pass

    module = compile("spin()", "body.py", "exec")
    for name, action in {
        "module": lambda: exec(module, {"spin": spin}),
        "class": class_body,
        "init": lambda: [Thing() for _ in range(40)],
        "generator": lambda: sum(spin() for _ in range(2)),
        "coroutine": resume,
    }.items():
        play(name, action, SECONDS / 5)


def objects():
    class Link:
        def __init__(self, target):
            self.target = target

        def __call__(self):
            return self.target()

    first = spin
    for _ in range(100):
        first = Link(first)
    play("objects", first, SECONDS / 2)


def generated():
    play("generated", lambda: layers.call_generated(spin))


def hot():
    """A loop that a JIT compiles, around calls that it inlines and calls that it cannot."""

    def step(value):
        return value * 3 % 1001

    def loop():
        for value in range(20000):
            step(value)
            if value % 64 == 0:
                layers.call_outer(d_leaf)

    play("hot", loop, 2 * SECONDS)
    jit = getattr(sys, "_jit", None)
    truth["jit"] = bool(jit and jit.is_enabled())


def timed(function, *arguments):
    start = time.thread_time()
    function(*arguments)
    name = function.__name__
    truth["cpu"][name] = truth["cpu"].get(name, 0) + time.thread_time() - start


def shares():
    """A third each in Python, in native code and in system calls, or SCENE_WEIGHTS of them."""
    zeros = os.open("/dev/zero", os.O_RDONLY)
    weights = map(float, os.environ.get("SCENE_WEIGHTS", "1 1 1").split())

    def until(end, function, *arguments):
        while time.thread_time() < end:
            function(*arguments)

    def in_python(end):
        until(end, spin)

    def in_native(end):
        until(end, layers.spin_unlocked, 500000)

    def in_kernel(end):
        until(end, layers.read_unlocked, zeros, 20)

    parts = list(zip((in_python, in_native, in_kernel), weights))

    def turn():
        for part, weight in parts:
            timed(part, time.thread_time() + 0.1 * weight)

    play("shares", turn)


def greenlets():
    import greenlet

    def heavy():
        while True:
            timed(heavy_work)
            light_one.switch()

    def light():
        while True:
            timed(light_work)
            main.switch()

    def heavy_work():
        spin(600000)

    def light_work():
        spin(200000)

    def sleeper():
        main.switch()

    main = greenlet.getcurrent()
    heavy_one, light_one, sleeping_one = map(greenlet.greenlet, (heavy, light, sleeper))
    sleeping_one.switch()
    play("greenlets", heavy_one.switch, 2 * SECONDS)


def numpy():
    import numpy

    matrix = numpy.random.default_rng(1).random((150, 150))

    def algebra():
        numpy.linalg.svd(matrix @ matrix)
        numpy.linalg.solve(matrix, matrix)
        numpy.linalg.eigh(matrix)

    play("numpy", algebra, 4 * SECONDS)


def pybind11():
    import contextlib

    import bound

    def order():
        with contextlib.suppress(ValueError):
            bound.sort_by(lambda item: item * 7919 % 101, 20)

    play("pybind11", order, 3 * SECONDS)


def pydantic_core():
    from pydantic_core import SchemaValidator
    from pydantic_core import core_schema as schema

    number = schema.no_info_after_validator_function(lambda value: value + 1, schema.int_schema())
    validator = SchemaValidator(schema.list_schema(schema.dict_schema(schema.str_schema(), number)))
    text = json.dumps([{"one": 1, "two": 2}] * 500)
    play("pydantic_core", lambda: validator.validate_json(text), 3 * SECONDS)


def imports():
    names = """argparse csv ctypes decimal doctest email.mime.multipart fractions http.server
        logging.handlers multiprocessing.managers pdb pydoc statistics tarfile unittest.mock
        urllib.request uuid xml.dom.minidom xmlrpc.server zipfile"""
    loaded = set(sys.modules)

    def import_all():
        for name in names.split():
            importlib.import_module(name)
        for name in set(sys.modules) - loaded:
            if getattr(sys.modules[name], "__file__", "").endswith(".py"):
                del sys.modules[name]

    play("imports", import_all, 3 * SECONDS)


if __name__ == "__main__":
    for scene in sys.argv[1:]:
        globals()[scene]()
    sys.stdout.write(json.dumps(truth) + "\n")
