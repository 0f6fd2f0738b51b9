"""Programs that use musl, whose own code has no unwind tables, and the agents inside them."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from support.building import build
from support.call_times import time_calls
from support.memory import AT_RATE, FAMILY, MB, bytes_under, holders, in_megabytes
from support.needs import PROGRAMS, ROOT, lacking, need_folder, need_musl_loader, need_tool
from support.recording import serving
from support.running import CORECUT, Corecut, run
from support.scenes import Show, assert_exact_chain, is_in_stripped_read
from support.unprivileged import open_folder, run_unprivileged

FLAGS = ["-O2", "-fomit-frame-pointer", "-fno-optimize-sibling-calls", "-D_GNU_SOURCE"]
# On AArch64 _start jumps to the caller of main, and so leaves no frame.
START = "_start main" if os.uname().machine == "x86_64" else "main"
CHAINS = {
    "library": f"{START} run_library realigned compare burn",
    "signal": f"{START} run_signal handler burn",
    "thread": "in_thread burn",
    "bare": f"{START} run_bare bare_saves_in_register first_hop bare_saves_on_stack "
    "second_hop misdescribed burn",
}
OWN = {name for chain in CHAINS.values() for name in chain.split()} | {"[gap]", "[truncated]"}
BPF = pytest.param("bpf", marks=pytest.mark.root)


def build_for_musl(source, name, *flags):
    if os.uname().machine == "aarch64":
        flags += ("-mno-outline-atomics",)  # Debian's libgcc has them for glibc alone
    return build(source, open_folder() / name, *flags, compiler="musl-gcc")


def build_chains(*flags):
    return build_for_musl("native_chains.c", "chains", PROGRAMS / "native_bare.S", *FLAGS, *flags)


@pytest.fixture(scope="module")
def musl_python():
    path = need_folder("CORECUT_INTERPRETERS") / "python-musl/bin/python3"
    return str(path) if path.exists() else lacking("a Python built for musl")


def burning_chains(corecut):
    stacks = [stack for stack in corecut.stacks("--no-inline") if stack[-1] == "burn"]
    return {" ".join(name for name in stack[1:] if name in OWN) for stack in stacks}


def every_chain(program):
    return "sh", "-ec", f"for chain in {' '.join(CHAINS)}; do {program} $chain; done"


@pytest.mark.parametrize(
    ("linking", "method"),
    [
        pytest.param("-pie", "bpf", marks=pytest.mark.root),
        pytest.param("-static", "bpf", marks=pytest.mark.root),
        ("-pie", "agent"),
        ("-pie", "ptrace"),
        ("-static", "ptrace"),
    ],
)
def test_native_chains_are_whole(corecut, linking, method):
    corecut("record", "-N", "--method", method, "-F", 499, *every_chain(build_chains(linking)))
    assert burning_chains(corecut) == set(CHAINS.values())


@pytest.mark.x86_64
def test_assembly_that_calls_with_its_stack_out_of_line(corecut):
    (corecut.folder / "powers.c").write_text(
        "#include <math.h>\n#include <time.h>\nvolatile long double x = 1.3, y;\n"
        "int main(void) { while (clock() < 300000) for (int i = 0; i < 99999; i++) y = expl(x); }"
    )
    corecut("record", "-N", build_for_musl(corecut.folder / "powers.c", "powers", "-O2"))
    assert {stack[1] for stack in corecut.stacks() if stack[-1] == "exp2l"} == {"_start"}


def test_a_label_of_no_size_does_not_name_the_hidden_code_after_it(corecut):
    """In musl's library the code that starts a thread follows memset, which states no size."""
    corecut("record", "-N", build_chains("-pie"), "thread")
    (callers,) = {stack[1:-2] for stack in corecut.stacks() if stack[-1] == "burn"}
    assert all(re.fullmatch(r"libc\.so\+\w+|__clone|start", name) for name in callers)


@pytest.mark.root
def test_a_container_is_seen_from_the_host(corecut):
    root = corecut.folder / "root"
    (root / "lib").mkdir(parents=True)
    shutil.copy(build_chains("-pie"), root / "inside")
    shutil.copy(need_musl_loader(), root / "lib")
    enter = need_tool("unshare"), "--pid", "--fork", "--mount", f"--root={root}"
    corecut("record", "-N", "--", *enter, "/inside", "library")
    assert burning_chains(corecut) == {CHAINS["library"]}


@pytest.mark.parametrize("method", [BPF, "agent", "ptrace"])
def test_the_chain_through_python_is_exact(musl_python, method):
    options = ["--method", method, "-F", "1999"]
    show = Show(musl_python, "chain", options=options, compiler="musl-gcc", SCENE_SECONDS="0.4")
    assert_exact_chain(show, with_kernel=method == "bpf", is_in_read=is_in_stripped_read)


@pytest.mark.parametrize("refuse", [(), ("perf_event_open",)], ids=["perf clock", "timer"])
def test_a_program_notices_nothing_of_the_agent(refuse):
    program = build_for_musl("record/musl_signals.c", "signals", "-O1")
    reader = Corecut(program.parent)
    run_unprivileged(reader.folder, "record", "--method", "agent", program, refuse=refuse)
    parts = {stack[stack.index("burn") - 1] for stack in reader.stacks() if "burn" in stack}
    assert parts == {"with_a_timer", "after_cancelling", "after_changing_ids"}


def test_each_allocation_counts_once(corecut):
    scenes = build_for_musl("memory/scenes.c", "scenes", "-O1", "-D_GNU_SOURCE", "-w")
    corecut("record", "--memory", scenes, "family")
    live = bytes_under(corecut, "live")
    assert {name: live[name] / MB for name in FAMILY} == FAMILY


def test_memory_is_mapped_under_a_musl_without_mmap64(corecut):
    """That is every one from 1.2.4. An older one has the name taken out here."""
    loader = Path(shutil.copy(need_musl_loader(), open_folder()))
    loader.write_bytes(loader.read_bytes().replace(b"mmap64\0", b"mmap65\0"))
    flags = "-O1", "-D_GNU_SOURCE", "-w", f"-Wl,-I,{loader}"
    corecut("record", "--memory", build_for_musl("memory/scenes.c", "scenes", *flags), "family")
    assert bytes_under(corecut, "live")["by_mmap"] / MB == FAMILY["by_mmap"]


def test_pythons_memory_and_calls(corecut, musl_python):
    command = [musl_python, *holders()[1:]]
    corecut("record", *AT_RATE, *command)
    assert in_megabytes(bytes_under(corecut, "live")) == {"loads": 30, "leaks": 40, "caches": 10}
    assert time_calls(corecut, *command)["leaks"]["calls"] == 40


def test_cpudist_reuses_the_room_of_threads_that_have_ended(corecut, musl_python):
    program = (
        "import threading\n"
        "def brief(): pass\n"
        "for _ in range(3000): t = threading.Thread(target=brief); t.start(); t.join()"
    )
    times = time_calls(corecut, musl_python, "-Sc", program, flags=["--table-size", 2])
    assert (times["brief"]["calls"], times.result.stderr) == (3000, "")


@pytest.mark.usefixtures("may_trace")
def test_dump_shows_every_thread(corecut, musl_python):
    program = (
        "import sys, threading\n"
        "def waits(): print('ready', flush=True); sys.stdin.read()\n"
        "threading.Thread(target=waits, name='waiter').start()"
    )
    with serving(musl_python, "-c", program) as target:
        text = corecut("dump", "-p", target.pid).stdout
    assert "waiter" in text and "waits (" in text and "[truncated]" not in text


def test_the_agents_need_nothing_that_musl_lacks():
    musl = run("nm", "-D", "--defined-only", need_musl_loader()).stdout
    defined = {line.split()[-1] for line in musl.splitlines()}
    agents = list((CORECUT.parent / "src/agent").glob("*.so")) or lacking("corecut's build folder")
    for agent in agents:
        needed = re.findall(r" U (\w+)", run("nm", "-D", agent).stdout)
        # From 1.2.4, musl's loader itself takes the 64 off such a name.
        assert {name for name in needed if not {name, name.removesuffix("64")} & defined} == set()
        assert "ld-linux" not in run("readelf", "--dynamic", agent).stdout


@pytest.mark.packaging
def test_corecut_compiles_against_musl():
    """With the headers of Debian's libraries, which it has built for glibc only."""
    others = f"-idirafter/usr/include -idirafter/usr/include/{os.uname().machine}-linux-gnu"
    others += f" -include {ROOT}/packaging/musl.h"
    need_tool("musl-gcc")
    commands = json.loads((CORECUT.parent / "compile_commands.json").read_text())
    sources = {each["file"]: each["command"] for each in commands if "../src/" in each["file"]}
    script = "\n".join(
        f"musl-gcc -fsyntax-only -Werror=implicit-function-declaration {others} {source} "
        + " ".join(re.findall(r"'?-(?:D|I|isystem)\S+", command))
        for source, command in sources.items()
    )
    assert len(sources) > 300
    run("sh", "-e", input=script, cwd=CORECUT.parent)
