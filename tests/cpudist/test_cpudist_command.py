"""cpudist's reports, options and messages."""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile

import pytest

from support.building import build
from support.call_times import WORKLOADS, CallTimes, time_calls
from support.interpreters import need_python
from support.needs import LOADER, lacking
from support.recording import started
from support.running import CORECUT
from support.unprivileged import NOBODY

HEADING = "           value  ------------- Distribution ------------- count"


def test_histograms_have_the_layout_of_dtrace(corecut):
    command = [need_python(), WORKLOADS / "known_costs.py"]
    text = corecut("cpudist", "--file", "known_costs.py", "--", *command).stdout
    _, exclusive, inclusive = re.split(r"(?:Ex|In)clusive function on-CPU times \(us\),\n", text)
    assert (
        f"   known_costs.py, func, func_b\n{HEADING}\n"
        "           16384 |                                         0\n"
        "           32768 |@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@ 1\n"
        "           65536 |                                         0\n"
    ) in exclusive
    assert re.search(r"^ {13}256 \|@{28,32} +[34]\d$", exclusive, re.M)
    assert re.findall(r"func, (func_.)", exclusive) == ["func_a", "func_b", "func_c"]
    assert re.findall(r"func, (func_.)", inclusive) == ["func_c", "func_b", "func_a"]


def test_summary_lists_the_top_functions(corecut):
    command = [need_python(), WORKLOADS / "known_costs.py"]
    flags = ["--summary", "--top", 2, "--function", "func_?"]
    lines = corecut("cpudist", *flags, "--", *command).stdout.splitlines()[1:]
    assert lines[1].split() == "calls total mean p50 p90 p99 max function".split()
    assert [line.split()[7] for line in lines[2:4] + lines[7:]] == [f"func_{x}" for x in "cbab"]
    calls, *microseconds = map(float, lines[2].split()[:7])
    assert calls == 1 and microseconds == [pytest.approx(60000, rel=0.2)] * 6


@pytest.mark.parametrize("version", ["3.11", "3.14"])
def test_filters_choose_by_file_and_by_function(corecut, version):
    command = [need_python(version), "-c", "import json; json.loads('1'); json.dumps(1)"]
    flags = ["--file", "json/*.py", "--function", "decode", "--function", "dump?"]
    times = time_calls(corecut, *command, flags=flags)
    assert times.names() == {"JSONDecoder.decode", "dumps"}
    result = corecut("cpudist", "--function", "absent", "--", *command, status=1)
    assert result.stdout == "" and "matches the filters" in result.stderr


def test_names_stay_text(corecut):
    name = 'caf\xe9 \U0001f40d;"\n\x1b[31m</script>' + "x" * 2000
    program = (
        "def f(): pass\n"
        f"f.__code__ = f.__code__.replace(co_qualname={name!a}, co_filename='a\\udcff.py'); f()"
    )
    command = [need_python("3.11"), "-c", program]
    assert time_calls(corecut, *command)[name]["file"] == "a\\xff.py"
    for flags in [], ["--summary"]:
        text = corecut("cpudist", *flags, "--", *command).stdout
        assert 'caf\xe9 \U0001f40d;"\\x0a\\x1b[31m</script>' in text and "\x1b" not in text


def test_interval_prints_as_it_goes_and_ctrl_c_prints_the_report():
    command = [CORECUT, "cpudist", "--json", "--interval", "0.1", "--file", "ending.py", "--"]
    command += [need_python(), WORKLOADS / "ending.py", "wait"]
    with started(*command, start_new_session=True) as process:
        while process.stdout.readline() != "ready\n":
            assert process.poll() is None
        process.stdout.readline()
        assert CallTimes(json.loads(process.stdout.readline()))["interrupted"]["unfinished"] == 1
        os.killpg(process.pid, signal.SIGINT)
        last = CallTimes(json.loads(process.stdout.readlines()[-1]))
        assert process.wait() == 130
    assert (last["interrupted"]["calls"], last["interrupted"]["unfinished"]) == (1, 0)


def test_duration_ends_the_command(corecut):
    times = time_calls(corecut, need_python(), "-c", "while True: pass", flags=["--duration", 2])
    assert any(function["unfinished"] for function in times.functions)
    assert times.result.stderr == ""


def test_a_process_that_survives_the_duration_is_mentioned(corecut):
    program = (
        "import os, time\n"
        "def stay():\n"
        "    while os.path.exists(f'/proc/{corecut}/exe'): time.sleep(0.01)\n"
        "corecut = os.getppid(); os.fork(); stay()"
    )
    result = time_calls(corecut, need_python(), "-c", program, flags=["--duration", 2]).result
    assert "outlived the command" in result.stderr


def test_a_process_that_outlives_the_command_is_mentioned(corecut):
    program = (
        "import os, time\n"
        "def tell(): os.write(write, b'!')\n"
        "read, write = os.pipe(); corecut = os.getppid()\n"
        "if os.fork(): os.read(read, 1)\n"
        "else:\n"
        "    tell()\n"
        "    while os.path.exists(f'/proc/{corecut}/exe'): time.sleep(0.01)\n"
        "    tell(); os.execvp('echo', ['echo', 'unharmed'])\n"
    )
    result = time_calls(corecut, need_python("3.14"), "-c", program).result
    assert result.stdout == "unharmed\n" and "outlived the command" in result.stderr
    assert "LD_PRELOAD" not in result.stderr


@pytest.mark.parametrize("version", ["3.11", "3.14"])
@pytest.mark.parametrize("limit", ["ulimit -v 400000", "ulimit -v 100000", "later"])
def test_a_subprocess_keeps_its_limited_address_space(corecut, version, limit):
    program = (
        "import mmap, resource\n"
        "if resource.getrlimit(resource.RLIMIT_AS)[0] < 0:\n"
        "    resource.setrlimit(resource.RLIMIT_AS, (400000 << 10,) * 2)\n"
        "def spare(megabytes=1):\n"
        "    try:\n"
        "        while True: mmap.mmap(-1, megabytes << 20).close(); megabytes += 1\n"
        "    except OSError: return megabytes\n"
        "print(spare())"
    )
    script = limit.replace("later", ":") + '; exec "$0" -Sc "$1"'
    command = ["sh", "-c", script, need_python(version), program]
    times = time_calls(corecut, *command)
    assert (times["spare"]["calls"], times.result.stderr) == (1, "")
    assert int(subprocess.check_output(command)) - int(times.result.stdout) <= 3


def test_it_runs_under_a_limit_below_the_tables_size():
    command = [CORECUT, "cpudist", "--json", need_python(), "-Sc", "def once(): pass\nonce()"]
    report = subprocess.check_output(["sh", "-c", 'ulimit -v 200000; exec "$@"', "sh", *command])
    assert CallTimes(json.loads(report))["once"]["calls"] == 1


def test_a_table_that_outgrows_a_subprocesss_limit_is_reported(corecut):
    program = (
        "for n in range(30000): exec(f'def made_{n}(): pass\\nmade_{n}()', {})\n"
        "print(len(bytes(40 << 20)))"
    )
    command = ["sh", "-c", 'ulimit -v 80000; exec "$0" -Sc "$1"', need_python("3.11"), program]
    times = time_calls(corecut, *command)
    kept = sum(name.startswith("made_") for name in times.names())
    assert kept > 5000 and times.report["calls_left_out"] >= 30000 - kept > 0
    assert times.result.stdout == f"{40 << 20}\n" and "ulimit -v" in times.result.stderr


def test_processes_follow_each_other_as_the_table_grows(corecut):
    program = (
        "import os\n"
        "source = ''.join(f'def made_{n}(): pass\\nmade_{n}()\\n' for n in range(12000))\n"
        "if child := os.fork(): os.waitpid(child, 0)\n"
        "exec(source)"
    )
    times = time_calls(corecut, need_python(), "-Sc", program, flags=["--function", "made_*"])
    assert [function["calls"] for function in times.functions] == [2] * 12000


@pytest.mark.root
def test_a_subprocess_in_another_ipc_namespace_is_mentioned(corecut):
    if subprocess.run(["unshare", "--ipc", "true"], capture_output=True).returncode:
        lacking("the right to make namespaces")
    command = ["sh", "-c", '"$0" -Sc pass; unshare --ipc "$0" -Sc pass', need_python()]
    assert "same IPC namespace" in time_calls(corecut, *command).result.stderr


def test_under_two_corecuts_each_call_counts_once(corecut, tmp_path):
    inner = [CORECUT, "cpudist", "-o", "inner.json", "--", need_python("3.14")]
    corecut("cpudist", "--", *inner, "-c", "def once(): pass\nonce()", status=1)
    assert CallTimes(json.loads((tmp_path / "inner.json").read_text()))["once"]["calls"] == 1


def test_a_full_table_is_reported_with_what_was_left_out(corecut):
    program = "for n in range(3000): exec(f'def made_{n}(): pass\\nmade_{n}()', {})"
    times = time_calls(corecut, need_python(), "-Sc", program, flags=["--table-size", 1])
    kept = sum(name.startswith("made_") for name in times.names())
    assert 0 < kept < 3000 and times.report["calls_left_out"] == 3000 - kept
    assert f"{3000 - kept} calls were left out, first those of made_{kept} " in times.result.stderr


def test_functions_that_lack_the_calls_of_some_processes_are_marked(corecut):
    program = (
        "import os\n"
        "for n in range(200): exec(f'def made_{n}(): pass')\n"
        "(done, tell), (wait, release) = os.pipe(), os.pipe()\n"
        "for _ in range(12):\n"
        "    if os.fork(): os.read(done, 1); continue\n"
        "    for n in range(200): globals()[f'made_{n}']()\n"
        "    os.close(release); os.write(tell, b'!'); os.read(wait, 1); os._exit(0)\n"
        "for n in range(200): globals()[f'made_{n}']()"
    )
    flags = ["--table-size", 1, "--function", "made_*"]
    times = time_calls(corecut, need_python(), "-Sc", program, flags=flags)
    short = [function["name"] for function in times.functions if function["calls"] < 13]
    marked = [function["name"] for function in times.functions if function.get("incomplete")]
    assert short == marked != []
    assert (
        f"missing from {len(short)} of the functions that were timed: made_" in times.result.stderr
    )


@pytest.mark.parametrize("version", ["3.11", "3.14"])
def test_a_recursion_that_fills_the_table_loses_only_its_deepest_calls(corecut, version):
    program = (
        "import sys\nsys.setrecursionlimit(10**6)\ndef deep(n): n and deep(n - 1)\ndeep(59999)"
    )
    flags = ["--table-size", 1, "--function", "deep"]
    times = time_calls(corecut, need_python(version), "-Sc", program, flags=flags)
    kept = times["deep"]["calls"]
    assert kept > 25000 and kept + times.report["calls_left_out"] == 60000


def test_a_script_given_as_the_command_gets_a_hint(corecut, tmp_path):
    (tmp_path / "app.py").touch()
    assert "write python3 app.py" in corecut("cpudist", "--", "app.py", status=None).stderr


def test_a_target_that_scribbles_on_the_table_cannot_crash_corecut(corecut):
    program = (
        "import ctypes, os, random, struct\n"
        "shmat = ctypes.CDLL(None).shmat; shmat.restype = ctypes.c_void_p\n"
        "start = shmat(int(os.environ['CORECUT_CPUDIST'].split('-')[0]), None, 0)\n"
        "random.seed(1)\n"
        "junk = b''.join([struct.pack('I', random.randrange(2**17) * 8) for _ in range(240000)])\n"
        "ctypes.memmove(start + 50000, junk, len(junk)); os._exit(0)\n"
    )
    result = corecut("cpudist", "--table-size", 1, "--", need_python(), "-c", program, status=None)
    assert result.returncode in (0, 1)


@pytest.mark.parametrize(
    "source, flags, message",
    [
        ("", [], "never ran Python"),
        ("", ["-static"], "statically linked"),
        ('char *Py_GetVersion(void) { return "3.7.16 (x)"; }', ["-rdynamic"], "Python 3.7.16"),
        ('char *Py_GetVersion(void) { return "3.12.0 (x)"; }', ["-rdynamic"], "does not export"),
    ],
)
def test_a_command_that_cannot_be_timed_gets_a_message(corecut, tmp_path, source, flags, message):
    (tmp_path / "main.c").write_text(source + "int main(void) { return 0; }")
    program = build(tmp_path / "main.c", tmp_path / "main", *flags)
    result = corecut("cpudist", "-o", "report", "--", program, status=1)
    assert message in result.stderr and not list(tmp_path.glob("report*"))


@pytest.mark.parametrize(
    "start",
    [
        "subprocess.run(['static'])",
        "os.waitpid(os.posix_spawnp('static', ['static'], {}), 0)",
        "os.system('cd bin; ./script')",
        "os.chdir('bin'); os.execv('static', ['static'])",
    ],
)
def test_a_static_subprocess_is_named_once(corecut, tmp_path, start):
    folder = tmp_path / "bin"
    folder.mkdir()
    (tmp_path / "main.c").write_text("int main(void) { return 0; }")
    static = build(tmp_path / "main.c", folder / "static", "-static-pie")
    (folder / "script").write_text(f"#!{static}\n")
    (folder / "script").chmod(0o755)
    program = (
        "import os, subprocess\n"
        f"subprocess.run(['{LOADER}', '/bin/true'])\n"
        f"for _ in range(2): {start}"
    )
    path = f"PATH={os.environ['PATH']}:{folder}"
    result = time_calls(corecut, "env", path, need_python(), "-c", program).result
    (line,) = result.stderr.splitlines()
    assert "/static is statically linked, so any Python in it was not timed" in line


@pytest.mark.root
def test_a_setuid_subprocess_is_named(corecut, tmp_path):
    program = shutil.copy("/bin/true", tmp_path)
    os.chown(program, NOBODY, NOBODY)
    os.chmod(program, 0o4755)
    command = ["sh", "-c", '"$0" -Sc pass; ./true', need_python()]
    assert "./true is set-user-ID, so" in time_calls(corecut, *command).result.stderr


def test_wrong_usage_is_refused_before_the_command_runs(corecut, tmp_path):
    corecut("cpudist", status=2)
    corecut("cpudist", "-p", 1, "--", "touch", "ran", status=2)
    corecut("cpudist", "--table-size", 0, "--", "touch", "ran", status=2)
    corecut("cpudist", "-o", "no/such/folder", "--", "touch", "ran", status=1)
    assert not (tmp_path / "ran").exists()
    corecut("cpudist", "--", "sh", "-c", "exit 7", status=7)


@pytest.mark.root
@pytest.mark.parametrize("through_sudo", [False, True])
def test_it_needs_no_privileges(through_sudo):
    as_nobody = {"user": NOBODY, "group": NOBODY}
    with_sudo = {"env": {**os.environ, "SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}}
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        program = "import os\ndef who(): return os.getuid()\nprint(who())"
        command = [shutil.copy(CORECUT, folder), "cpudist", "--json", need_python(), "-c", program]
        options = with_sudo if through_sudo else as_nobody
        user, report = subprocess.check_output(command, cwd=folder, **options).splitlines()
    assert int(user) == NOBODY and CallTimes(json.loads(report))["who"]["calls"] == 1


def test_a_file_pattern_starts_from_the_current_folder_by_either_name(corecut, tmp_path):
    (tmp_path / "app.py").write_text("def work(): pass\nwork()")
    link = tmp_path / "link"
    link.symlink_to(".")
    options = {"flags": ["--file", "./app.py"], "env": {**os.environ, "PWD": str(link)}}
    for script in link / "app.py", tmp_path / "app.py":
        assert time_calls(corecut, need_python(), script, **options)["work"]["calls"] == 1
