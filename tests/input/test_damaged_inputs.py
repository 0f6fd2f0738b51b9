"""No cut or changed input crashes, hangs or exhausts any command that reads.

CORECUT_DAMAGE_ROUNDS asks for more damage than the quick default. With as many as there
are COMMANDS, 35, every command reads every file.
"""

import os
import random
import re
import subprocess

import pytest

from support.capped import run_capped, run_capped_on_terminal
from support.needs import corpus_cases
from support.peers.pyroscope import StandIn
from support.perfdata import Event, PythonFrame, Record, Recording, kernel_frame

ROUNDS = int(os.environ.get("CORECUT_DAMAGE_ROUNDS", 3))
EXPORTS = ["folded", "svg", "html", "pprof", "speedscope", "firefox"]
COMMANDS = [
    ["report", "--stdio", "--header"],
    ["report", "--json", "--sort", "pid,srcline"],
    ["report", "--stdio", "--sort", "cpu"],
    ["report", "--stdio", "--perf-compat", "--group", "-g", "fractal"],
    ["report", "--stats"],
    ["report", "--stdio", "-b"],
    ["script", "--show-mmap-events", "--show-task-events"],
    ["script", "--perf-compat", "--inline"],
    ["report", "--stdio", "--wall", "--callers", "main"],
    ["report", "--header-only"],
    ["report", "--stdio", "--time", "10%-90%", "--no-idle", "--frames", "python"],
    ["report", "--stdio", "-i", "-"],
    ["report", "--tui"],
    ["report", "--stdio", "--frames", "own", "--sort", "package"],
    ["summary"],
    ["summary", "--json", "--own", "*"],
    ["summary", "--markdown", "--focus", "main"],
    ["annotate"],
    ["annotate", "--json", "--percent-limit", "0.5"],
    ["pgo", "--format", "llvm"],
    ["pgo", "--format", "bolt"],
    ["pgo", "--format", "llvm-text"],
    ["pgo", "--format", "ranges"],
    *(["export", "--format", name] for name in EXPORTS),
    ["diff"],
    ["diff", "--by", "caller", "--json"],
    ["diff", "--by", "file", "--markdown"],
    ["diff", "-o", "PAGE"],
    ["cpudist"],
    ["evlist", "-v"],
    ["buildid-list"],
    ["push", "--service", "shop", "--now", "--url", "URL"],
]
# Opens every row, and visits each view, zoom and sheet. q closes a sheet.
BROWSER_KEYS = b"a\tHqiqEr\x1bOBgvvvvsnw\t\x1bOFCItdFk/a\n"


@pytest.fixture(scope="module")
def url():
    with StandIn() as server:
        server.lasting_fault = (200,)  # accepts without the cost of decoding
        yield server.url


def run_on(path, command, url):
    command = [
        {"PAGE": path.with_name("page.html"), "URL": url}.get(word, word) for word in command
    ]
    if "--tui" in command:
        return run_capped_on_terminal(*command, "-i", path, keys=BROWSER_KEYS)
    operands = [path, path] if command[0] == "diff" else ["-i", path]
    if "-" not in command:
        return run_capped(*command, *operands, stdout=subprocess.DEVNULL)
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as pipe:
        return run_capped(*command, stdin=pipe.stdout, stdout=subprocess.DEVNULL)


def damaged(data, chance):
    """Cut, or with some bytes changed. Half of the damage goes to the start, where headers are."""

    def offset():
        return chance.randrange(min(len(data), chance.choice([2000, len(data)])))

    if chance.random() < 0.3:
        return data[: offset()]
    data = bytearray(data)
    for _ in range(chance.choice([1, 4, 30])):
        at = offset()
        size = chance.choice([1, 1, 2, 8])
        data[at : at + size] = chance.choice([b"\xff" * size, bytes(size), chance.randbytes(size)])
    return bytes(data)


def check_survives(data, name, folder, rounds, url):
    chance = random.Random(name)
    path = folder / "input"
    first = chance.randrange(len(COMMANDS))
    for turn in range(rounds):
        path.write_bytes(damaged(data, chance))
        command = COMMANDS[(first + turn) % len(COMMANDS)]
        result = run_on(path, command, url)
        context = name, turn, command, result.stderr[-3000:]
        assert result.returncode in (0, 1) and "out of memory" not in result.stderr, context
        assert result.returncode == 0 or result.stderr, context


def generated():
    recording = Recording(Event(), Event("cycles"))
    recording.comm("app")
    for turn in range(20):
        frames = "main", "_PyEval_EvalFrameDefault", PythonFrame(f"f{turn % 5}"), kernel_frame("k")
        recording.stack(*frames, period=turn + 1, event=turn % 2)
    return recording


def test_every_command_that_reads_is_tried(corecut, tmp_path, url):
    names = re.findall(r"(?m)^  ([a-z-]+)  ", corecut("--help").stdout)
    reading = {name for name in names if "-i, --input" in corecut(name, "--help").stdout}
    assert reading | {"diff"} == {command[0] for command in COMMANDS}
    generated().write(tmp_path / "whole")
    for command in COMMANDS:
        result = run_on(tmp_path / "whole", command, url)
        # Those that refuse it want a binary, branches, off-CPU time, CPU numbers or call times.
        is_refused = {"llvm-text", "llvm", "bolt", "-b", "--wall", "cpu", "cpudist"} & set(command)
        assert result.returncode == bool(is_refused), result
        assert "--tui" not in command or "next hottest" in result.stdout


@pytest.mark.parametrize("form", [{}, {"pipe": True}, {"compression": Record.COMPRESSED2}], ids=str)
def test_generated_recordings(tmp_path, form, url):
    check_survives(generated().to_bytes(**form), str(form), tmp_path, 50 * ROUNDS, url)


def corpus_files(folder):
    return [(path, path.name) for path in sorted(folder.glob("*/*"))]


@pytest.mark.parametrize("path", corpus_cases(corpus_files))
def test_corpus(tmp_path, path, url):
    check_survives(path.read_bytes(), path.name, tmp_path, ROUNDS, url)
