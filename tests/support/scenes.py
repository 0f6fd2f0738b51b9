"""Records the scenes of tests/programs/python/scenes.py, and compares stacks with their truth."""

import collections
import functools
import json
import os
import re
import shutil
import subprocess

from support.building import build
from support.needs import PROGRAMS, lacking
from support.running import Corecut
from support.unprivileged import open_folder, run_unprivileged

MARKERS = {"[gap]", "[truncated]"}
EXTENSION = {"call_outer", "call_inner", "read_unlocked", "read_many"}


def ask(python, expression):
    command = [python, "-c", f"import sys, sysconfig; print({expression})"]
    return subprocess.check_output(command, text=True).strip()


def header_flags(python):
    folder = ask(python, "sysconfig.get_paths()['include']")
    if not os.path.exists(f"{folder}/Python.h"):
        lacking(f"the headers of {python}")
    return ["-shared", "-fPIC", "-fomit-frame-pointer", f"-I{folder}"]


@functools.lru_cache(maxsize=None)
def stage(python, compiler=None):
    """A folder with the scripts, and the extension module built for this interpreter."""
    folder = open_folder()
    for script in (PROGRAMS / "python").glob("*.py"):
        shutil.copy(script, folder)
    build("python/layers.c", folder / "layers.so", "-O2", *header_flags(python), compiler=compiler)
    return folder


class Show:
    """One recording. `launcher` stands in for the interpreter's own command."""

    def __init__(
        self, python, *scenes, launcher=None, refuse=None, options=(), compiler=None, **variables
    ):
        """With `refuse`, even an empty one, an ordinary user records."""
        self.corecut = Corecut(open_folder())
        script = (stage(python, compiler) if compiler else stage(python)) / "scenes.py"
        command = ["record", "-N", *options, "--", *(launcher or [python]), script, *scenes]
        env = {**os.environ, "OPENBLAS_NUM_THREADS": "1", **variables}
        if refuse is None:
            self.result = self.corecut(*command, env=env)
        else:
            self.result = run_unprivileged(self.corecut.folder, *command, refuse=refuse, env=env)
        self.read_truths()

    def read_truths(self):
        self.truths = [json.loads(line) for line in self.result.stdout.splitlines()]
        self.truth = self.truths[0]

    @functools.lru_cache(maxsize=None)  # noqa: B019
    def all_stacks(self, *options):
        return self.corecut.stacks(*options, weight="period")

    def stacks(self, scene, *options):
        """The scene's stacks, root first, with their ns."""
        every = self.all_stacks(*options)
        stacks = {stack[1:]: ns for stack, ns in every.items() if stack[0] == scene}
        assert stacks, f"no sample of {scene}: {self.result.stderr}"
        return collections.Counter(stacks)


def is_python(frame):
    return bool(re.search(r" \((.*\.py|<.*>)(:\d+)?\)$", frame))


def unnumbered(frame):
    """Without the first line that a function gets if its namesakes were sampled too."""
    return re.sub(r" \[line \d+\]", "", frame)


def plain(frame):
    """A function's own name, without its file and what it is nested in."""
    name = unnumbered(frame).rpartition(" (")[0]
    return name.rpartition(".")[2] if is_python(frame) else frame


def python_names(stack):
    return [plain(frame) for frame in stack if is_python(frame)]


def is_whole(stack):
    return stack[0] == "_start" and not MARKERS.intersection(stack)


def share(stacks, predicate):
    return sum(ns for stack, ns in stacks.items() if predicate(stack)) / sum(stacks.values())


def assert_share(stacks, predicate, at_least):
    others = [f"{ns} {';'.join(stack)}" for stack, ns in stacks.items() if not predicate(stack)]
    found = share(stacks, predicate)
    assert found >= at_least, f"only {found:.2%}; others:\n" + "\n".join(others[:6])


def is_in_glibcs_read(inner):
    # Since glibc 2.41, read() makes its system call through these, in this order.
    shared = ["__syscall_cancel", "__internal_syscall_cancel", "__syscall_cancel_arch"]
    own = [frame for frame in inner if "read" in frame]
    return inner == own + shared[: len(inner) - len(own)]


def is_in_stripped_read(inner):
    """Without the C library's debug file, read() has a name at most."""
    return all(re.match(r"read(@plt)?$|(libc\.so|ld-musl).*\+", frame) for frame in inner[1:])


def assert_exact_chain(show, with_kernel, is_in_read=is_in_glibcs_read, least_in_read=0.95):
    """asyncio, the extension, a callback, the extension without the GIL, and a system call."""
    *outer, callback = show.truth["chain"]
    expected = [*outer, "call_outer", "call_inner", callback, "read_unlocked", "read_many"]

    def is_exact(stack):
        user = [frame for frame in stack if not frame.endswith("_[k]")]
        known = [unnumbered(frame) for frame in user if is_python(frame) or frame in EXTENSION]
        kernel_is_last = list(stack[: len(user)]) == user
        if known != expected or not is_whole(stack) or not kernel_is_last:
            return False
        return is_in_read(user[user.index("read_many") :])

    def is_on_the_way(stack):
        """The callers' own time, of which a single sample may stand for a whole tick."""
        names = [plain(frame) for frame in stack if is_python(frame) or frame in EXTENSION]
        return is_whole(stack) and names == [plain(frame) for frame in expected[:-1]][: len(names)]

    stacks = show.stacks("chain", "--lines")
    assert_share(stacks, is_exact, least_in_read)
    assert_share(stacks, lambda stack: is_exact(stack) or is_on_the_way(stack), 0.99)
    if with_kernel:
        calls = ["ksys_read_[k]", "vfs_read_[k]"]
        assert_share(stacks, lambda stack: [name for name in stack if name in calls] == calls, 0.9)


def assert_chains_stay_apart(show):
    """Each stack under `switch` is the start of one chain, with natives where they belong."""
    chains = [
        ["a_top", "builtin_max", "a_middle", "a_leaf"],
        ["b_top", "builtin_next", "b_middle", "b_leaf"],
        ["c_top", "c_middle", "c_leaf"],
        ["d_top", "call_outer", "call_inner", "d_middle", "d_leaf"],
    ]
    builtins = {"builtin_max", "builtin_next"}
    known = {name for chain in chains for name in chain}
    stacks = show.stacks("alternate")
    for stack in stacks:
        names = [plain(frame) for frame in stack if is_python(frame) or frame in known]
        names = [name for name in names if name != "[GC]"]  # any allocation may set it off
        # For a few instructions, 3.11 and 3.12 leave no way to the frames.
        if "[gap]" in stack and not any(map(is_python, stack)):
            continue
        if not known.intersection(names):
            continue
        assert names[:4] == ["<module>", "alternate", "play", "switch"], stack
        # A stripped interpreter does not name its builtins.
        absent = builtins - set(names)
        possible = [[name for name in chain if name not in absent] for chain in chains]
        assert any(names[4:] == chain[: len(names) - 4] for chain in possible), stack
    assert_share(stacks, is_whole, 0.97)
    for chain in chains:
        assert any(chain[0] in python_names(stack) for stack in stacks), chain


def assert_shares(show, scene, names, points):
    """The functions' shares of their sum, against the workload's own clocks."""
    stacks = show.stacks(scene)
    found = {name: share(stacks, lambda stack, n=name: n in python_names(stack)) for name in names}
    true = {name: sum(truth["cpu"][name] for truth in show.truths) for name in names}
    for name in names:
        expected = true[name] / sum(true.values())
        assert abs(found[name] - expected) <= points / 100, (name, found, true)
