"""What cpudist counts and measures, on every interpreter."""

import collections
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from pytest import approx

from support.building import build
from support.call_times import WORKLOADS, time_calls
from support.interpreters import need_python
from support.needs import lacking

HOOKS = ["3.11", "3.14"]  # one interpreter for each kind of hook


def test_counts_are_exact_in_threads_forks_subprocesses_and_pools(corecut, python):
    times = time_calls(corecut, python, WORKLOADS / "counted.py")
    assert times.result.stdout == "285\n" * 3
    expected = dict(plain=1000, raises=7, generator=6, awaits=5, made_0=100, made_1=100)
    expected.update(forks=1, in_fork=2, in_thread=20000, in_subprocess=1, in_pool=30)
    assert {name: times[name]["calls"] for name in expected} == expected
    assert not any(times[name]["unfinished"] for name in expected)
    assert "site.py" in {Path(function["file"]).name for function in times.functions}
    for function in times.functions:
        for side in "exclusive", "inclusive":
            assert sum(calls for _, calls in function[side]["buckets_us"]) == function["calls"]


def test_counts_equal_those_of_cprofile_in_the_same_run(corecut, python):
    times = time_calls(corecut, python, "-S", WORKLOADS / "under_cprofile.py")
    ours = collections.Counter()
    for function in times.functions:
        name = function["name"].rpartition(".")[2]
        ours[f"{Path(function['file']).name}:{function['line']}:{name}"] += function["calls"]
    ours, theirs = (
        {key: calls for key, calls in counts.items() if re.match("difflib|pprint|textwrap", key)}
        for counts in (ours, json.loads(times.result.stdout))
    )
    assert sum(theirs.values()) > 1000
    assert ours == theirs


@pytest.mark.parametrize(
    "start",
    [
        "subprocess.run(command, env={})",
        "subprocess.run(['env', '-i', *command])",
        "subprocess.run(['env', '-u', 'CORECUT_CPUDIST', *command])",
        "subprocess.run(['sh', '-c', '\"$@\"; :', 'sh', *command], env={})",
        "os.waitpid(os.posix_spawn(command[0], command, {}), 0)",
    ],
)
def test_a_subprocess_with_its_own_environment_is_timed_and_keeps_it(corecut, start):
    child = "import os\ndef inner(): print([n for n in os.environ if 'CORECUT_CP' in n])\ninner()"
    program = f"import os, subprocess, sys\ncommand = [sys.executable, '-c', {child!r}]\n{start}"
    times = time_calls(corecut, need_python(), "-c", program)
    assert (times["inner"]["calls"], times.result.stdout, times.result.stderr) == (1, "[]\n", "")


@pytest.mark.parametrize("version", ["3.8", "3.11", "3.12", "3.14", "3.14t"])
def test_a_host_that_loads_libpython_later_is_timed(corecut, tmp_path, version):
    prefix = Path(need_python(version)).resolve().parents[1]
    library = prefix / "lib" / f"libpython{version}.so"
    if not library.exists():
        lacking(library.name)
    host = build(WORKLOADS / "host.c", tmp_path / "host", "-ldl")
    program = "def embedded(): pass\nfor _ in range(7): embedded()"
    times = time_calls(corecut, "env", f"PYTHONHOME={prefix}", host, library, program)
    assert (times["embedded"]["calls"], times.result.stderr) == (14, "")
    assert "site.py" in {Path(function["file"]).name for function in times.functions}


@pytest.fixture
def contended_core():
    """Makes a command share one core with a busy process."""
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    with subprocess.Popen([*pinned, "sh", "-c", "while :; do :; done"]) as rival:
        yield pinned
        rival.kill()


def test_times_leave_out_sleep_and_preemption(corecut, python, contended_core):
    times = time_calls(corecut, *contended_core, python, WORKLOADS / "known_costs.py")
    truth = json.loads(times.result.stdout)
    inclusive = 0
    for name in "func_c", "func_b", "func_a":
        inclusive += truth[name][0]
        assert times[name]["exclusive"]["total_ns"] == approx(truth[name][0], rel=0.03)
        assert times[name]["inclusive"]["total_ns"] == approx(inclusive, rel=0.03)
    lookup = times["lookup"]["exclusive"]
    # A stalled virtual machine can stretch a call, for the program's clock as for ours.
    modes = collections.Counter(1 << (ns // 1000).bit_length() - 1 for ns in truth["lookup"])
    assert [bucket for bucket, _ in modes.most_common(2)] == [256, 4096]
    for bucket in 256, 4096:
        assert dict(lookup["buckets_us"])[bucket] == approx(modes[bucket], abs=1)
    ordered = sorted(truth["lookup"])
    assert lookup["p50_ns"] == approx(ordered[24], rel=0.05)
    assert lookup["p90_ns"] == approx(ordered[44], rel=0.05)
    assert lookup["max_ns"] == approx(ordered[49], rel=0.05)


def test_wall_time_includes_sleep(corecut):
    program = "import time\ndef nap(): time.sleep(0.2)\nnap()"
    times = time_calls(corecut, need_python(), "-c", program, flags=["--wall"])
    assert times.report["clock"] == "wall"
    assert times.ms("nap") >= 199


@pytest.mark.parametrize("version", HOOKS)
def test_the_hooks_own_cost_is_subtracted(corecut, version):
    program = (
        "import time\n"
        "def empty(): pass\n"
        "def loop():\n"
        "    for _ in range(300000): empty()\n"
        "start = time.thread_time(); loop(); print(time.thread_time() - start)"
    )
    times = time_calls(corecut, need_python(version), "-c", program)
    assert 0 < times.ms("loop", "inclusive") < 0.9 * 1000 * float(times.result.stdout)


def test_the_program_sees_its_own_recursion_limit_hooks_and_debugger(corecut, python):
    command = [python, WORKLOADS / "own_tools.py"]
    alone = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    times = time_calls(corecut, *command)
    assert (times.result.stdout, times.result.stderr) == (alone.stdout, "")
    assert times["traced"]["calls"] == 2
    assert times["descend"]["calls"] == 2 * (int(alone.stdout.split()[-1]) + 1)


def test_another_tools_destructor_sees_no_code_of_ours(corecut, python):
    program = (
        "import ctypes\n"
        "api, freed = ctypes.pythonapi, []\n"
        "request = getattr(api, 'PyUnstable_Eval_RequestCodeExtraIndex', None)\n"
        "destructor = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(freed.append)\n"
        "(request or api._PyEval_RequestCodeExtraIndex)(destructor)\n"
        "def later(): eval('1')\n"
        "later(); print(freed)"
    )
    times = time_calls(corecut, python, "-c", program)
    assert (times.result.stdout, times["later"]["calls"]) == ("[]\n", 1)


@pytest.mark.parametrize("version", ["3.12", "3.14", "3.15"])
def test_a_filtered_out_function_is_no_longer_reported(corecut, version):
    program = (
        "import dis\n"
        "def wanted(): pass\n"
        "def other(): pass\n"
        "for function in wanted, other:\n"
        "    function()\n"
        "    names = [step.opname for step in dis.get_instructions(function, adaptive=True)]\n"
        "    print(sum('INSTRUMENTED' in name for name in names))"
    )
    times = time_calls(corecut, need_python(version), "-c", program, flags=["--function", "wanted"])
    assert times.result.stdout.split() == ["2", "0"]


@pytest.mark.parametrize("version", HOOKS)
def test_a_debugger_that_quits_leaves_no_call_open(corecut, version):
    program = (
        "import sys, time\n"
        "def trace(frame, event, value):\n"
        "    if event == 'return': raise SystemExit\n"
        "    return trace\n"
        "def debugged(): raise KeyError\n"
        "def debug():\n"
        "    sys.settrace(trace)\n"
        "    try: debugged()\n"
        "    except SystemExit: pass\n"
        "def later():\n"
        "    debug()\n"
        "    end = time.thread_time() + 0.05\n"
        "    while time.thread_time() < end: pass\n"
        "later()"
    )
    times = time_calls(corecut, need_python(version), "-c", program)
    assert (times["debugged"]["calls"], times["debugged"]["unfinished"]) == (1, 0)
    assert times.ms("later") > 48


@pytest.mark.parametrize("version", HOOKS)
def test_coverage_works_beside_it(corecut, tmp_path, version):
    python = need_python(version, "coverage")
    (tmp_path / "half.py").write_text(
        "def used():\n    pass\ndef unused():\n    pass\nused()\nused()"
    )
    times = time_calls(corecut, python, "-m", "coverage", "run", "half.py")
    assert times["used"]["calls"] == 2
    report = subprocess.check_output([python, "-m", "coverage", "report", "-m"], cwd=tmp_path)
    assert re.search(rb"half.py +6 +1 +83% +4\n", report)


@pytest.mark.parametrize("version", HOOKS)
@pytest.mark.parametrize("flags", [[], ["--file", "switching.py"]], ids=["all", "filtered"])
def test_each_greenlet_has_its_own_books(corecut, version, flags):
    python = need_python(version, "greenlet")
    times = time_calls(corecut, python, WORKLOADS / "switching.py", flags=flags)
    assert times.result.stderr == ""
    assert [times[name]["calls"] for name in ("heavy", "light", "sleeper")] == [1, 1, 1]
    heavy, light = map(float, times.result.stdout.split())
    assert times.ms("heavy") == approx(heavy, rel=0.2)
    assert times.ms("light", "inclusive") == approx(light, rel=0.3)
    assert times.ms("sleeper") + times.ms("schedule", "inclusive") < 10


@pytest.mark.parametrize("version", HOOKS)
def test_greenlets_are_followed_in_a_frozen_application(corecut, version):
    program = (
        "import importlib.machinery as m, runpy, sys\n"
        "def get_code(self, name):\n"
        "    return compile(self.get_data(self.path), self.path.split('-packages/')[-1], 'exec')\n"
        "m.SourceFileLoader.get_code = get_code\n"
        "runpy.run_path(sys.argv.pop())"
    )
    python = need_python(version, "greenlet")
    times = time_calls(corecut, python, "-c", program, WORKLOADS / "switching.py")
    assert "greenlet/__init__.py" in {function["file"] for function in times.functions}
    assert times.result.stderr == ""
    assert times.ms("heavy") == approx(float(times.result.stdout.split()[0]), rel=0.2)


def test_unseen_greenlet_switches_keep_the_counts_and_are_reported(corecut):
    python = need_python("3.14", "greenlet")
    times = time_calls(corecut, python, WORKLOADS / "switching.py", "--evict")
    assert [times[name]["calls"] for name in ("heavy", "light", "sleeper")] == [1, 1, 1]
    assert "returned out of order" in times.result.stderr


@pytest.mark.parametrize("version", ["3.11", "3.14"])
@pytest.mark.parametrize("chains", [False, True])
def test_a_greenlet_tracer_is_reported_unless_it_calls_ours(corecut, version, chains):
    program = (
        "import greenlet, time\n"
        f"old = greenlet.settrace(lambda *event: {chains} and old(*event))\n"
        "def worker(): main.switch()\n"
        "def driver():\n"
        "    other.switch()\n"
        "    end = time.thread_time() + 0.1\n"
        "    while time.thread_time() < end: pass\n"
        "    other.switch()\n"
        "main, other = greenlet.getcurrent(), greenlet.greenlet(worker)\n"
        "driver()"
    )
    flags = ["--function", "worker", "--function", "driver"]
    times = time_calls(corecut, need_python(version, "greenlet"), "-c", program, flags=flags)
    if chains:
        assert times.result.stderr == "" and times["driver"]["exclusive"]["total_ns"] > 90e6
    else:
        assert "never called the one it replaced" in times.result.stderr


def test_a_greenlet_tracer_that_called_ours_before_it_was_noticed_is_not_reported(corecut):
    program = (
        "import greenlet, time\n"
        "def worker(): main.switch()\n"
        "main, other = greenlet.getcurrent(), greenlet.greenlet(worker)\n"
        "time.sleep(0.01); (lambda: 1)()\n"
        "old = greenlet.settrace(lambda *event: old(*event))\n"
        "other.switch(); other.switch()\n"
        "time.sleep(0.01); (lambda: 2)()"
    )
    python = need_python("3.14", "greenlet")
    times = time_calls(corecut, python, "-c", program, flags=["--function", "worker"])
    assert times.result.stderr == ""


def test_greenlets_survive_deep_recursion(corecut):
    program = (
        "import greenlet, sys\n"
        "sys.setrecursionlimit(10**6)\n"
        "def down(n): return down(n - 1) if n else greenlet.getcurrent().parent.switch(42)\n"
        "print(greenlet.greenlet(down).switch(100000))"
    )
    result = time_calls(corecut, need_python("3.11", "greenlet"), "-c", program).result
    assert result.stdout == "42\n"
    assert "very deep recursion" in result.stderr


@pytest.mark.parametrize(
    "version, way, status",
    [("3.11", "exit", 7), ("3.14", "kill", 137), ("3.14t", "crash", 139), ("3.8", "exec", 0)],
)
def test_results_survive_an_abrupt_end(corecut, version, way, status):
    times = time_calls(corecut, need_python(version), WORKLOADS / "ending.py", way, status=status)
    assert (times["finished"]["calls"], times["finished"]["unfinished"]) == (3, 0)
    assert (times["interrupted"]["calls"], times["interrupted"]["unfinished"]) == (1, 1)
    assert 49 < times.ms("interrupted") < float(times.result.stdout.split()[1]) + 25
    assert times.ms("outer") < 10 and times.ms("outer", "inclusive") >= times.ms("interrupted")


@pytest.mark.parametrize("version", HOOKS)
@pytest.mark.parametrize("end", ["os._exit(0)", "os.execv('/bin/true', ['true'])", "c_exit(0)"])
def test_a_short_call_that_ends_its_process_keeps_its_time(corecut, version, end):
    program = (
        "import ctypes, os, time\n"
        "c_exit = ctypes.PyDLL(None).exit\n"
        "def job():\n"
        "    end = time.thread_time() + 0.001\n"
        "    while time.thread_time() < end: pass\n"
        f"    {end}\n"
        "for _ in range(20): os.wait() if os.fork() else job()"
    )
    job = time_calls(corecut, need_python(version), "-c", program)["job"]
    assert (job["calls"], job["unfinished"]) == (20, 20)
    assert min(bucket for bucket, _ in job["exclusive"]["buckets_us"]) >= 512


@pytest.mark.parametrize("version", ["3.8", "3.14"])
@pytest.mark.parametrize("typed", ["app.py", "./app.py", "sub/..//app.py"])
def test_a_script_has_one_name_in_every_process(corecut, tmp_path, version, typed):
    (tmp_path / "sub").mkdir()
    (tmp_path / "app.py").write_text(
        "import multiprocessing, os\n"
        "def work(x): pass\n"
        "if __name__ == '__main__':\n"
        "    os.chdir('sub'); work(0)\n"
        "    with multiprocessing.get_context('spawn').Pool(1) as pool: pool.map(work, [1])"
    )
    times = time_calls(corecut, need_python(version), typed, flags=["--file", "./*.py"])
    assert {function["file"] for function in times.functions} == {str(tmp_path / "app.py")}
    assert times["work"]["calls"] == 2


@pytest.mark.parametrize("version", ["3.8", "3.14"])
@pytest.mark.parametrize(
    "run, ending",
    [("os.chdir('other'); run('./app.py')", "./app.py"), ("run('./link/../app.py')", "/../app.py")],
)
def test_a_file_is_not_taken_for_its_namesake(corecut, tmp_path, version, run, ending):
    (tmp_path / "other/inner").mkdir(parents=True)
    (tmp_path / "link").symlink_to("other/inner")
    (tmp_path / "app.py").touch()
    (tmp_path / "other/app.py").write_text("def work(): pass\nwork()")
    program = f"import os\ndef run(path): exec(compile(open(path).read(), path, 'exec'))\n{run}"
    assert time_calls(corecut, need_python(version), "-c", program)["work"]["file"].endswith(ending)


def test_threads_that_ask_for_opcodes_take_no_other_tools_number(corecut):
    program = (
        "import sys, threading\n"
        "def ask():\n"
        "    for _ in range(300): sys._getframe().f_trace_opcodes = True\n"
        "threads = [threading.Thread(target=ask) for _ in range(4)]\n"
        "for thread in threads: thread.start()\n"
        "taken = {4}\n"
        "while any(thread.is_alive() for thread in threads):\n"
        "    taken.update(filter(sys.monitoring.get_tool, range(5)))\n"
        "print(taken, sys.monitoring.get_tool(5))"
    )
    assert time_calls(corecut, need_python("3.14t"), "-c", program).result.stdout == "{4} None\n"


def test_a_subinterpreter_that_shares_the_gil_is_timed(corecut, python):
    program = (
        "try: from _testcapi import run_in_subinterp as run\n"
        "except ImportError:\n"
        "    import _xxsubinterpreters as m; run = lambda text: m.run_string(m.create(), text)\n"
        "def outer(): run('def inner(): pass\\ninner(); inner()')\n"
        "for _ in range(3): outer()"
    )
    times = time_calls(corecut, python, "-c", program)
    assert (times["outer"]["calls"], times["inner"]["calls"], times.result.stderr) == (3, 6, "")


@pytest.mark.parametrize("version", ["3.12", "3.14"])
def test_a_subinterpreter_with_its_own_gil_is_mentioned(corecut, version):
    module = "_interpreters" if version == "3.14" else "_xxsubinterpreters"
    program = f"import {module} as m; m.run_string(m.create(), 'eval(\"1\")')"
    result = time_calls(corecut, need_python(version, module), "-c", program).result
    assert "their own GIL are not timed" in result.stderr


@pytest.mark.parametrize("version", ["3.11", "3.14t"])
def test_the_table_does_not_grow_with_calls_threads_or_processes(corecut, version):
    program = (
        "import os, _thread\n"
        "def work(): pass\n"
        "def run(done):\n"
        "    for _ in range(1000): work()\n"
        "    done.release()\n"
        "for _ in range(200):\n"
        "    if not os.fork(): work(); os._exit(0)\n"
        "    os.wait()\n"
        "done = _thread.allocate_lock(); done.acquire()\n"
        "for _ in range(300): _thread.start_new_thread(run, (done,)); done.acquire()\n"
    )
    times = time_calls(corecut, need_python(version), "-Sc", program, flags=["--table-size", 1])
    assert (times["work"]["calls"], times.result.stderr) == (300200, "")


def test_cpythons_own_tests_give_the_same_results(corecut, tmp_path):
    """Only a distribution's Python has them: 3.11 on Debian 12, and 3.13 on Debian 13."""
    python = need_python("system", "test.test_generators")
    modules = ["test_generators", "test_coroutines", "test_exceptions", "test_threading_local"]
    modules += ["test_asyncgen", "test_asyncio.test_locks", "test_sys_setprofile", "test_code"]
    modules += ["test_threading.ThreadJoinOnShutdown", "test_threading.ThreadingExceptionTests"]
    command = [python, "-m", "unittest", *(f"test.{module}" for module in modules)]
    alone = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    timed = time_calls(corecut, *command, status=alone.returncode).result
    outcome = re.compile(r"^(?:Ran \d{3,} tests|OK.*|FAIL.*|ERROR.*)", re.M)
    assert outcome.findall(timed.stderr) == outcome.findall(alone.stderr) != []
