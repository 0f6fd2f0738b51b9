"""Which programs the two agents follow, and that the others run unharmed."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from support.building import build
from support.call_times import time_calls
from support.interpreters import need_python
from support.needs import LOADER, lacking, need_musl_loader, need_tool, need_x86_64
from support.running import run
from support.unprivileged import open_folder, run_unprivileged

EXECS = "execl execlp execle execv execve execvp execvpe fexecve execveat".split()
WAYS = [*EXECS, "posix_spawn", "posix_spawnp", "system", "popen", "wordexp"]
TOOLS = {"cpudist": ["cpudist", "-o", "calls"], "sampler": ["record", "-q", "--method", "agent"]}
HELLO = '#include <stdio.h>\nint main(void) { return puts("unharmed") < 0; }'
# Needs no C library, so any loader can run it.
BARE_HELLO = """
void _start(void) {
    int number = 4;
    __asm__ volatile("int $0x80" : "+a"(number) : "b"(1), "c"("unharmed\\n"), "d"(9) : "memory");
    __asm__ volatile("int $0x80" : : "a"(1), "b"(0));
}
"""
OBSTACLES = {
    "musl": "uses a musl older than",
    "32-bit": "is a 32-bit program",
    "old": "uses an older glibc",
    "foreign": "has a loader that is not glibc's or musl's",
}
# Prints whether an agent is in its process.
SHOW_AGENT = "grep -qs corecut-agent /proc/self/maps && echo loaded || echo absent"


@pytest.fixture(scope="module")
def folder():
    return open_folder()


@pytest.fixture(scope="module")
def starting(folder):
    return build("record/starting.c", folder / "starting", "-Wl,-z,now")


def compiled(folder, name, source, *flags, **options):
    (folder / f"{name}.c").write_text(source)
    return build(folder / f"{name}.c", folder / name, *flags, **options)


def with_edited_loader(folder, name, pattern, replacement, original=LOADER, **options):
    """A program whose loader is a copy of this machine's, with some text changed."""
    loader = Path(shutil.copy(original, folder / f"{name}.so"))
    edited, count = re.subn(pattern, replacement, loader.read_bytes())
    assert count
    loader.write_bytes(edited)
    source = HELLO.replace('"unharmed"', 'getenv("LD_PRELOAD") ? "preloaded" : "unharmed"')
    return compiled(folder, name, "#include <stdlib.h>\n" + source, f"-Wl,-I,{loader}", **options)


@pytest.fixture(scope="module", params=OBSTACLES)
def unsuitable(request, folder):
    name = request.param
    if name == "musl":
        musl = need_musl_loader()
        return with_edited_loader(folder, name, b"gettid", b"getted", musl, compiler="musl-gcc")
    if name == "old":
        return with_edited_loader(folder, name, rb"(?<=release version 2\.)\d\d", b"33")
    need_x86_64()
    if name == "foreign":
        loader = compiled(folder, "own.so", BARE_HELLO, "-nostdlib", "-static", "-fno-pie")
        return compiled(folder, name, HELLO, f"-Wl,-I,{loader}")
    if not Path("/lib/ld-linux.so.2").exists():
        lacking("libc6-i386")
    return compiled(folder, name, BARE_HELLO, "-m32", "-nostdlib", "-pie", "-fPIE")


def assert_no_loader_message(result):
    assert not [line for line in result.stderr.splitlines() if not line.startswith("corecut: ")]


@pytest.mark.parametrize("way", WAYS)
def test_every_way_to_start_a_child_without_the_variables_is_timed(corecut, starting, way):
    child = "import os\ndef inner(): print(sorted(os.environ.keys() - {'LC_CTYPE'}))\ninner()"
    command = shlex.join([str(need_python()), "-Sc", child]) + '; echo "$0" $#; exit 3'
    status = 0 if way == "wordexp" else 3
    alone = corecut("stat", "-o", "stat", "--", starting, way, command, "bare", status=status)
    times = time_calls(corecut, starting, way, command, "bare", status=status)
    assert times["inner"]["calls"] == 1
    assert (times.result.stdout, times.result.stderr) == (alone.stdout, "")


@pytest.mark.parametrize("start", ["os.system(command)", "print(os.popen(command).read(), end='')"])
def test_python_that_clears_its_environment_is_followed_into_a_shell(corecut, start):
    command = shlex.join([str(need_python()), "-Sc", "def inner(): print('ran')\ninner()"])
    program = f"import os\nos.environ.clear()\ncommand = {command!r}\n{start}"
    times = time_calls(corecut, need_python(), "-c", program)
    assert (times["inner"]["calls"], times.result.stdout) == (1, "ran\n")


@pytest.mark.parametrize("way", ["system", "execl", "wordexp"])
def test_the_sampler_follows_the_same_ways(corecut, starting, way):
    assert corecut(*TOOLS["sampler"], "--", starting, way, SHOW_AGENT, "bare").stdout == "loaded\n"


@pytest.mark.parametrize("way", ["execl", "execvp", "fexecve", "posix_spawn", "system", "popen"])
def test_starting_a_program_fits_on_a_small_stack(corecut, starting, way):
    command = [starting, way, SHOW_AGENT, "bare", "coroutine"]
    assert corecut(*TOOLS["cpudist"], "--", *command, status=None).stdout == "loaded\n"


@pytest.mark.parametrize("tool", TOOLS)
def test_an_unsuitable_child_runs_unharmed(corecut, folder, starting, unsuitable, tool):
    script = folder / f"{unsuitable.name}.script"
    script.write_text(f"#!{unsuitable}\n")
    script.chmod(0o755)
    by_descriptor = f"import os; os.execve(os.open('{unsuitable}', 0), ['x'], os.environ)"
    commands = [
        f"{unsuitable}",
        f"{script}",
        f"env -i {unsuitable}",
        f"{starting} system {unsuitable} bare",
        f"PATH={folder} /usr/bin/env {unsuitable.name}",
        shlex.join([sys.executable, "-Sc", by_descriptor]),
    ]
    result = corecut(*TOOLS[tool], "--", "sh", "-ec", "\n".join(commands))
    assert result.stdout == "unharmed\n" * len(commands)
    assert_no_loader_message(result)
    assert tool == "sampler" or f"{unsuitable} {OBSTACLES[unsuitable.name]}" in result.stderr


def test_an_unsuitable_command_runs_unharmed_and_the_message_says_why(folder, unsuitable):
    reason = f"{unsuitable} {OBSTACLES[unsuitable.name]}"
    timed = run_unprivileged(folder, "cpudist", "--", unsuitable, status=1)
    assert timed.stdout == "unharmed\n" and reason in timed.stderr
    assert_no_loader_message(timed)
    recorded = run_unprivileged(folder, "record", "--", unsuitable, status=None)
    assert reason in recorded.stderr and "in-process agent at" not in recorded.stderr
    assert recorded.returncode or recorded.stdout == "unharmed\n"


def test_a_private_copy_of_a_recent_glibc_is_suitable(corecut, folder):
    program = with_edited_loader(folder, "recent", rb"(?<=release version 2\.)\d\d", b"99")
    assert corecut(*TOOLS["sampler"], "--", "env", program).stdout == "preloaded\n"


@pytest.mark.parametrize("before", [[], ["env"]])
def test_behind_a_static_program_glibc_is_followed_and_musl_is_unharmed(corecut, folder, before):
    source = "#include <unistd.h>\nint main(int n, char **v) { return execv(v[1], v + 1); }"
    launcher = [*before, compiled(folder, "static", source, "-static")]
    musl = compiled(folder, "behind", HELLO, compiler="musl-gcc")
    result = corecut(*TOOLS["cpudist"], "--", *launcher, musl, status=1)
    assert result.stdout == "unharmed\n"
    assert_no_loader_message(result)
    program = f"import os\ndef inner(): os.system('{musl}; {SHOW_AGENT}')\ninner()"
    times = time_calls(corecut, *launcher, need_python(), "-c", program)
    assert (times["inner"]["calls"], times.result.stdout) == (1, "unharmed\nloaded\n")


@pytest.mark.parametrize("tool", TOOLS)
def test_go_which_calls_exec_without_libc_harms_no_musl_program(corecut, folder, tool):
    (folder / "launch.go").write_text(
        'package main\nimport ("os"; "syscall")\n'
        "func main() { syscall.Exec(os.Args[1], os.Args[1:], os.Environ()) }"
    )
    run(need_tool("go"), "build", "-ldflags=-linkmode=external", "launch.go", cwd=folder)
    musl = compiled(folder, "behind", HELLO, compiler="musl-gcc")
    for command, output in ([musl], "unharmed\n"), (["/bin/sh", "-c", SHOW_AGENT], "loaded\n"):
        for before in [], ["env"]:
            result = corecut(*TOOLS[tool], "--", *before, folder / "launch", *command, status=None)
            assert result.stdout == output and "statically" not in result.stderr


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("way", ["execl", "fexecve", "system", "popen", "wordexp"])
def test_a_child_started_after_the_end_gets_no_loader_message(corecut, starting, tool, way):
    result = corecut(*TOOLS[tool], "--", starting, way, SHOW_AGENT, "late", status=None)
    assert result.stdout == "absent\n"
    assert_no_loader_message(result)


@pytest.mark.parametrize("tool", TOOLS)
def test_children_started_just_as_it_ends_get_no_loader_message(folder, tool):
    loop = "while [ -e /proc/$PPID/exe ]; do /bin/true; done"
    for _ in range(3):
        command = ["sh", "-c", f"{loop} & {loop} & /bin/true"]
        assert_no_loader_message(
            run_unprivileged(folder, *TOOLS[tool], "--", *command, status=None)
        )


@pytest.mark.root
@pytest.mark.parametrize("way", ["execl", "system", "popen"])
def test_a_child_that_may_not_read_the_agent_gets_no_loader_message(corecut, starting, way):
    hide = 'chmod 400 "$LD_PRELOAD"; exec "$@"'
    command = ["sh", "-c", hide, "sh", starting, way, SHOW_AGENT, "nobody"]
    result = corecut(*TOOLS["sampler"], "--", *command)
    assert result.stdout == "absent\n"
    assert_no_loader_message(result)


def test_threads_that_start_programs_leave_no_memory_behind(corecut):
    program = (
        "import subprocess, threading\n"
        "def size(): return int(open('/proc/self/statm').read().split()[0])\n"
        "def start(times):\n"
        "    for _ in range(times):\n"
        "        subprocess.run('/bin/true', env=wide)\n"
        "wide = {f'V{n}': '' for n in range(5000)}\n"
        "def once(): thread = threading.Thread(target=start, args=[2]); thread.start(); "
        "thread.join(); alone()\n"
        "def alone():\n"
        "    while 'Threads:\\t1\\n' not in open('/proc/self/status').read(): pass\n"
        "once(); once(); before = size()\n"
        "for _ in range(40): once()\n"
        "print(size() - before)"
    )
    pages = json.loads(time_calls(corecut, need_python("3.11"), "-c", program).result.stdout)
    assert pages < 400  # 80 launches take over 1,000


@pytest.mark.parametrize("flags", [["-o", "out.html"], ["-o", "out.json"], ["--summary"], []])
def test_no_report_of_cpudist_holds_the_arguments(corecut, tmp_path, flags):
    result = corecut("cpudist", *flags, "--", need_python(), "-Sc", "pass", "--key=hunter2")
    report = result.stdout + "".join(path.read_text() for path in tmp_path.glob("out.*"))
    assert "importlib" in report or "_bootstrap" in report
    assert "hunter2" not in report
    if "out.html" in flags:
        title = re.search("<title>(.*)</title>", report)[1]
        assert Path(need_python()).name in title and "-Sc" not in title
