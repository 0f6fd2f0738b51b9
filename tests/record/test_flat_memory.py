"""A recorder that runs for days forgets what is gone, and still names all that runs."""

import contextlib
import os
import re
import shutil

import pytest

from support.building import build
from support.interpreters import need_python
from support.needs import PROGRAMS
from support.recording import resident_megabytes, started
from support.running import CORECUT
from support.scenes import python_names

MAKING = PROGRAMS / "python" / "making.py"
MEGABYTES_A_NAME = 0.004
METHODS = [pytest.param("bpf", marks=pytest.mark.root), "agent"]
ROTATING = ["record", "--rotate", 0.5, "-N", "-F", 9999]


@contextlib.contextmanager
def watching(folder, options, *command):
    """Gives a function that has the command do more work, and returns corecut's memory in MB."""
    os.mkfifo(folder / "answers")
    script = 'exec "$@" >answers'
    arguments = [*options, "--", "sh", "-c", script, "sh", *command]
    env = {**os.environ, "XDG_STATE_HOME": str(folder)}
    # top's tables would fill a pipe.
    quietly = ["sh", "-c", 'exec "$@" >/dev/null', "sh"]
    with started(*quietly, CORECUT, *arguments, cwd=folder, env=env) as corecut:
        with open(folder / "answers") as answers:
            assert answers.readline() == "ready\n"

            def work(amount):
                print(amount, file=corecut.stdin, flush=True)
                assert answers.readline()
                return resident_megabytes(corecut.pid, "RssAnon")

            yield work
            _, said = corecut.communicate()
        assert corecut.returncode == 0, said


def assert_functions_are_forgotten(folder, *options):
    """The names of the last few seconds are kept, and the program makes 20 seconds' worth."""
    count = 16000
    with watching(folder, options, need_python(), MAKING) as work:
        before, after = work(400), work(count)
    assert after - before < count * MEGABYTES_A_NAME / 2, (before, after)


@pytest.mark.parametrize("method", METHODS)
def test_rotation_forgets_functions_and_names_them_again(corecut, method):
    off_cpu = ["--off-cpu"] if method == "bpf" else []
    assert_functions_are_forgotten(corecut.folder, *ROTATING, "--method", method, *off_cpu)
    files = sorted(corecut.folder.glob("perf.data.*"))
    named = 0
    for file in files[len(files) // 2 :: len(files) // 16]:
        for stack in corecut.stacks("-i", file, "--frames", "python"):
            if "steady" in python_names(stack):
                named += 1
                assert python_names(stack)[:3] == ["<module>", "serve", "make"], stack
                assert re.fullmatch(r"made_(\d+)_x+ \(file_\1\.py\)", stack[4]), stack
    assert named > 20
    if off_cpu:
        asleep = ["_bootstrap", "_bootstrap_inner", "run", "sleeper", "wait", "wait"]
        assert asleep in map(python_names, corecut.stacks("-i", files[-3], "-e", "offcpu-time"))


def test_top_forgets_functions(tmp_path):
    assert_functions_are_forgotten(tmp_path, "top", "-d", 0.5, "--window", 1, "-F", 9999)


def test_push_forgets_functions(tmp_path, stand_in):
    options = ["--url", stand_in.url, "--service", "making", "--every", 0.5, "-F", 9999]
    assert_functions_are_forgotten(tmp_path, "push", *options)


def test_names_of_replaced_jit_code_are_forgotten(corecut):
    program = build("jit/replacing.c", corecut.folder / "jit", "-O1")
    count = 10000
    with watching(corecut.folder, ROTATING, program) as work:
        before, after = work(100), work(count)
    assert after - before < count * MEGABYTES_A_NAME / 2, (before, after)
    files = sorted(corecut.folder.glob("perf.data.*"))[-2:]
    leaves = [stack[-1] for file in files for stack in corecut.stacks("-i", file)]
    assert any(leaf.startswith(f"last_of_{count}") for leaf in leaves), leaves


@pytest.mark.root
def test_binaries_of_processes_that_are_gone_are_forgotten(corecut):
    """A file stays open until 2,048 more have been, so that many are a part of the level."""
    folder = corecut.folder.joinpath(*["d" * 250] * 14)
    folder.mkdir(parents=True)
    shutil.copy("/bin/true", folder / "true")
    script = f"""
import os, subprocess, sys, time
print("ready", flush=True)
for turn, line in enumerate(sys.stdin):
    for number in range(int(line)):
        path = f"{folder}/{{turn}}-{{number}}"
        os.link("{folder}/true", path)
        os.waitpid(os.posix_spawn(path, [path], {{}}), 0)
    time.sleep(3)
    print("done", flush=True)
"""
    options = ["record", "--rotate", 0.5, "-N"]
    most = 2 * 2100 * MEGABYTES_A_NAME
    with watching(corecut.folder, options, need_python(), "-c", script) as work:
        sizes = [work(2100) for _ in range(4)]
        # A backlog raises the level once, while a leak raises it in every turn.
        while sizes[-1] - sizes[-3] >= most and len(sizes) < 8:
            sizes.append(work(2100))
    assert sizes[-1] - sizes[-3] < most, sizes
    stacks = corecut.stacks("-i", max(corecut.folder.glob("perf.data.*"), key=os.path.getsize))
    assert any("_start" in stack and "<module>" in python_names(stack) for stack in stacks)
