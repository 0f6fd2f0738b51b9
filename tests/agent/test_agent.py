"""Recording as an ordinary user, through the in-process agent."""

import re
import signal
import subprocess

import pytest

from support.building import build
from support.interpreters import need_python
from support.needs import PROGRAMS, lacking, need_tool
from support.recording import serving
from support.running import Corecut
from support.scenes import (
    Show,
    assert_chains_stay_apart,
    assert_exact_chain,
    assert_share,
    assert_shares,
    is_whole,
    python_names,
    stage,
)
from support.unprivileged import (
    open_folder,
    ordinary_user,
    refusing,
    run_unprivileged,
    unprivileged_command,
)

REFUSED = ["perf_event_open"]
NO_WAY = (*REFUSED, "ptrace")
EITHER_WAY = pytest.mark.parametrize("refuse", [[], REFUSED], ids=["perf", "no-perf"])
BURN = "import time\nwhile time.process_time() < {}: sum(range(9999))"


@pytest.fixture
def reader():
    return Corecut(open_folder())


def usable(python):
    if subprocess.run(["test", "-x", python], **ordinary_user()).returncode:
        lacking(f"a {python} that any user may run")
    return python


def notes(result):
    """All but the closing summary."""
    return result.stderr.splitlines()[:-1]


def test_stacks_are_exact_on_each_interpreter(python):
    show = Show(
        usable(python),
        "chain",
        "alternate",
        refuse=[],
        options=["-F", "2999"],
        SCENE_SECONDS="0.15",
    )
    assert_exact_chain(show, with_kernel=False)
    assert_chains_stay_apart(show)


@EITHER_WAY
def test_time_in_system_calls_goes_to_the_calling_stack(refuse):
    show = Show(need_python(), "shares", "chain", refuse=refuse, SCENE_WEIGHTS="15 15 15")
    assert_exact_chain(show, with_kernel=False)
    assert_shares(show, "shares", ["in_python", "in_native", "in_kernel"], points=3)
    root = ["<module>", "shares", "play", "turn", "timed"]
    stacks = show.stacks("shares")
    assert_share(stacks, lambda stack: is_whole(stack) and python_names(stack)[:5] == root, 0.99)
    assert sum(stacks.values()) / 1e9 == pytest.approx(show.truth["cpu"]["shares"], rel=0.1)
    (note,) = notes(show.result)
    assert "agent" in note
    assert "root would add kernel frames" in note


@EITHER_WAY
def test_pools_under_timers_and_handlers_run_as_without_it(reader, refuse):
    python = need_python()
    command = [python, stage(python) / "pools.py"]
    # Spawned workers enter the current folder by name, and the checkout may be closed to them.
    alone = subprocess.check_output(command, cwd=reader.folder, text=True, **ordinary_user())
    result = run_unprivileged(reader.folder, "record", "--", *command, refuse=refuse)
    assert result.stdout == alone
    assert all(line.startswith("corecut: ") for line in result.stderr.splitlines())
    names = {tuple(python_names(stack)) for stack in reader.stacks()}
    for caller in ("forked", "spawned", "served", "threaded", "<module>"):
        assert any(stack[-2:] == (caller, "burn") for stack in names), caller


@pytest.mark.root
def test_pools_run_as_without_it_under_bpf(corecut):
    python = need_python()
    command = [python, stage(python) / "pools.py"]
    alone = subprocess.check_output(command, text=True)
    assert corecut("record", "--", *command).stdout == alone
    names = {tuple(python_names(stack))[-2:] for stack in corecut.stacks()}
    assert names >= {(caller, "burn") for caller in ("forked", "spawned", "served", "threaded")}


@EITHER_WAY
def test_a_program_notices_nothing_and_stays_sampled(reader, refuse):
    program = build("record/undisturbed.c", reader.folder / "undisturbed", "-O0", "-pthread")
    run_unprivileged(reader.folder, "record", "--", program, refuse=refuse)
    burning = [";".join(stack) for stack in reader.stacks() if "burn" in stack]
    for part in ("with_default_signals", "with_closed_files", "after_cancelling"):
        assert any(re.search(f";_start;.*;main;{part};burn", stack) for stack in burning), part
    for part in ("in_c11_thread", "in_coroutine", "after_execs"):
        assert any(f";{part};burn" in stack for stack in burning), part
    handled = [stack for stack in burning if "in_handler" in stack]
    assert handled
    assert all(re.search(";_start;.*;on_alternate_stack;.*in_handler", stack) for stack in handled)
    assert not any(
        "run_thread" in stack or "[truncated]" in stack for stack in burning if "in_c11" in stack
    )


def test_threads_are_read_where_process_vm_readv_is_refused(reader):
    code = f"import threading\nthreading.Thread(target=exec, args=[{BURN.format(0.8)!r}]).start()"
    refuse = [*REFUSED, "process_vm_readv"]
    run_unprivileged(reader.folder, "record", "--", need_python(), "-c", code, refuse=refuse)
    assert_share(
        reader.stacks(), lambda stack: python_names(stack)[-2:] == ["run", "<module>"], 0.7
    )


def test_an_interpreter_loaded_late_is_found():
    python = need_python()
    host = build("python/host.c", open_folder() / "host", "-O2", "-ldl")
    version = subprocess.check_output([python, "-V"], text=True).split()[1].rpartition(".")[0]
    launcher = [host, 0, f"libpython{version}.so.1.0", python]
    assert_exact_chain(Show(python, "chain", launcher=launcher, refuse=REFUSED), with_kernel=False)


def test_a_sanitized_program_runs(reader):
    program = build("python/future.c", reader.folder / "checked", "-O0", "-fsanitize=address")
    run_unprivileged(reader.folder, "record", "--", program)
    assert any("main" in stack for stack in reader.stacks())


@pytest.mark.parametrize("obstacle", ["locked memory", "bpf", "perf_event_open"])
def test_each_refusal_ends_in_a_recording_and_one_line(corecut, obstacle):
    """For root too, where the tests run as root."""
    command = unprivileged_command("record", "--", need_python(), "-c", BURN.format(0.8))
    if obstacle == "locked memory":
        prefix, user = ["prlimit", "--memlock=65536"], ordinary_user()
    else:
        prefix, user = refusing(obstacle), {}
    corecut.folder = open_folder()
    result = subprocess.run(
        [*prefix, *command], cwd=corecut.folder, capture_output=True, text=True, **user
    )
    assert result.returncode == 0, result.stderr
    (note,) = notes(result)
    assert "would add kernel frames" in note
    assert_share(corecut.stacks(), lambda stack: python_names(stack) == ["<module>"], 0.7)


def test_a_static_program_is_held_for_its_samples_where_perf_events_are_refused(reader):
    bare = PROGRAMS / "native_bare.S"
    program = build("native_chains.c", reader.folder / "chains", bare, "-static", "-pthread")
    result = run_unprivileged(reader.folder, "record", "--", program, "library", refuse=REFUSED)
    assert "sampling with ptrace" in result.stderr and "statically linked" in result.stderr
    assert {stack[1] for stack in reader.stacks() if stack[-1] == "burn"} == {"_start"}


def test_a_static_program_is_named_as_the_obstacle(reader):
    program = build("python/future.c", reader.folder / "static", "-O0", "-static")
    result = run_unprivileged(reader.folder, "record", "--", program, refuse=NO_WAY, status=1)
    assert len(result.stderr.splitlines()) == 1
    assert "statically linked" in result.stderr
    assert not (reader.folder / "perf.data").exists()


def test_a_scripts_static_interpreter_is_named_as_the_obstacle(reader):
    program = build("python/future.c", reader.folder / "static", "-O0", "-static")
    script = reader.folder / "script"
    script.write_text(f"#! {program} -x\n")
    script.chmod(0o755)
    result = run_unprivileged(reader.folder, "record", "--", script, refuse=NO_WAY, status=1)
    assert f"{program} is statically linked" in result.stderr


def test_children_can_be_left_out(reader):
    code = f"""import os
if os.fork(): os.wait()
else: exec(compile({BURN.format(0.2)!r}, "child.py", "exec"))
{BURN.format(0.2)}"""
    run_unprivileged(reader.folder, "record", "--no-inherit", "--", need_python(), "-c", code)
    frames = {frame for stack in reader.stacks() for frame in stack}
    assert "<module> (<string>)" in frames
    assert "<module> (child.py)" not in frames


def test_a_program_outlives_a_killed_recorder_and_starts_others_quietly(reader):
    code = f"""import subprocess, sys
print("ready", flush=True)
sys.stdin.readline()
{BURN.format(0.1)}
subprocess.run(["echo", "unharmed"])"""
    command = unprivileged_command("record", "--", need_python(), "-c", code)
    with serving(*command, cwd=reader.folder, **ordinary_user()) as recorder:
        recorder.kill()
        recorder.wait()
        output, messages = recorder.communicate("go\n")
    assert output == "unharmed\n"
    assert all(line.startswith("corecut: ") for line in messages.splitlines())


def test_samples_that_find_no_room_are_counted(reader):
    code = f"print('ready', flush=True); input()\n{BURN.format(1.5)}\nprint('done', flush=True)"
    command = unprivileged_command("record", "-F", "9999", "--", need_python(), "-c", code)
    with serving(*command, cwd=reader.folder, **ordinary_user()) as recorder:
        recorder.send_signal(signal.SIGSTOP)
        print(file=recorder.stdin, flush=True)
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGCONT)
        messages = recorder.communicate()[1]
    if "the full rate" in messages:
        lacking("perf events for an ordinary user")
    assert reader.json("report", "--json")["quality"]["lost"] > 100


def test_samples_that_take_longer_than_their_period_do_not_starve_the_program(reader, may_trace):
    """strace slows each system call of the handler. The program needs a tenth of a second."""
    program = build("linked_frames.c", reader.folder / "linked", "-O1", "-fno-omit-frame-pointer")
    command = need_tool("strace"), "-o", "/dev/null", program, "deep"
    reader("record", "--method", "agent", "-F", 9999, "--", *command)
    assert 0 < sum(count for stack, count in reader.stacks().items() if "burn" in stack) < 5000


def test_libraries_that_take_turns_at_one_address_keep_their_names(reader):
    for side in ("left", "right"):
        build("plugins.c", reader.folder / f"{side}.so", f"-DPLUGIN={side}", "-shared", "-fPIC")
    program = build("plugins.c", reader.folder / "plugins", "-pthread", "-ldl")
    run_unprivileged(reader.folder, "record", "-F", 2999, "--", program)
    stacks = [stack for stack in reader.stacks() if stack[-1] in ("left", "right")]
    assert {stack[-4:] for stack in stacks} == {
        ("swap", "run_left", "run", "left"),
        ("swap", "run_right", "run", "right"),
    }


@pytest.mark.parametrize("how", ["dup2", "reopen", "stdio", "fork"])
def test_starting_threads_leave_the_programs_descriptors_alone(reader, how):
    program = build("record/agent_descriptors.c", reader.folder / "descriptors", "-O0", "-pthread")
    run_unprivileged(reader.folder, "record", "--", program, how)
    assert any("work" in stack for stack in reader.stacks())
