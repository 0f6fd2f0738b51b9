"""`record -- COMMAND`: the command, the file, and what is refused."""

import json
import os
import pwd
import re
import resource
import shlex
import signal
import subprocess

import pytest

from support.building import build
from support.needs import ROOT, lacking, need_tool
from support.peers.perf_peer import perf, perf_listing
from support.recording import (
    DEFAULT_RATE,
    closing,
    counts,
    load_program,
    perf_counts,
    rate_without_stalls,
    recording,
    scene,
    share_under,
    started,
    wait_until,
    weight_under,
)
from support.running import CORECUT
from support.unprivileged import NOBODY, open_folder, run_unprivileged

root = pytest.mark.root
BPF = pytest.param("bpf", marks=root)
FORMAT_1 = ROOT / "tests/data/format-1.data"


@pytest.mark.parametrize("ending, status", [("exit 0", 0), ("exit 7", 7), ("kill -ABRT $$", 134)])
def test_status_and_streams_pass_through(corecut, ending, status):
    script = f"ulimit -c 0; cat; echo complaint >&2; {ending}"
    result = corecut("record", "--", "sh", "-c", script, input="given\n", status=status)
    assert result.stdout == "given\n" and "complaint\n" in result.stderr
    closing(result.stderr)


@root
def test_the_closing_line_agrees_with_the_file(corecut):
    result = corecut("record", "-e", "cpu-clock", "--", load_program(), "burn", 400)
    figures = closing(result.stderr)
    assert len(result.stderr.splitlines()) == 1
    assert counts(corecut.json("report", "--json")) == {"cpu-clock": figures["samples"]}
    assert figures["samples"] > 300 and figures["lost"] == 0
    assert 800 < rate_without_stalls(result.stderr) < 1050


@pytest.mark.parametrize(
    "flags", [[], ["-z"], ["-o", "-"], ["-z", "-o", "-"], pytest.param(["--off-cpu"], marks=root)]
)
def test_perf_reads_the_same_samples_and_names_python(corecut, tmp_path, flags):
    env = {**os.environ, "HOME": str(tmp_path), "PERF_BUILDID_DIR": ""}
    command = ["record", "-e", "cpu-clock", *flags, "--", *scene("busy", 200 / DEFAULT_RATE)]
    result = corecut(*command, env=env, text=False)
    if "-" in flags:
        (tmp_path / "perf.data").write_bytes(result.stdout)
    listed = perf("script", "-i", "perf.data", "-F", "event,ip,sym", home=tmp_path)
    ours = counts(corecut.json("report", "--json"))
    assert {name: listed.count(f"{name}: ") for name in ours} == ours
    assert sum(ours.values()) == closing(result.stderr.decode())["samples"]
    assert listed.count("spin (record_scenes.py)") > 100
    assert "busy (record_scenes.py)" in perf("report", "-i", "perf.data", "--stdio", home=tmp_path)


def test_a_pipe_says_when_the_command_line_does_not_fit_its_header(corecut, tmp_path):
    words = [f"word{number}" for number in range(2000)]
    piped = corecut("record", "-o", "-", "--", "true", *words, text=False)
    assert b"the header lacks a section" in piped.stderr
    (tmp_path / "piped.data").write_bytes(piped.stdout)
    assert "hostname" in corecut("report", "--header-only", "-i", "piped.data").stdout
    assert "lacks" not in corecut("record", "--", "true", *words).stderr
    assert "word1999" in corecut("report", "--header-only").stdout


def test_the_interpreters_main_frames_are_written_once(corecut, tmp_path, perf_events):
    env = {**os.environ, "HOME": str(tmp_path), "PERF_BUILDID_DIR": ""}

    def roots(*flags):
        corecut("record", *flags, "--", *scene("busy", 200 / DEFAULT_RATE), env=env)
        stacks = corecut.stacks("--frames", "native")
        inner = "PyEval_EvalCode"
        whole = {s[: s.index(inner)]: n for s, n in stacks.most_common()[::-1] if inner in s}
        return max(whole, key=whole.get)

    assert roots("--method", "perf") == roots()
    fields = ["-F", "ip,sym,symoff"]
    listed = perf_listing("perf.data", *fields, home=tmp_path)
    assert listed.count("[interpreter main]") >= listed.count("spin (record_scenes.py)") > 100
    folded = re.compile(r"\w+ \[interpreter main\]\S*")
    assert folded.findall(listed) == folded.findall(
        corecut("script", *fields, "--perf-compat").stdout
    )


@root
@pytest.mark.parametrize("python", ["system", "3.13"])
def test_a_known_interpreter_has_frames_while_the_recorder_sleeps(corecut, python):
    first, second = scene("busy", 0.2, python=python), scene("touch_pages", python=python)
    if "libpython" in subprocess.run(["ldd", first[0]], capture_output=True, text=True).stdout:
        lacking(f"a Python {python} without libpython")
    first, second = (shlex.join(map(str, command)) for command in (first, second))
    script = f"{first}; kill -STOP $PPID; {second}; kill -CONT $PPID"
    corecut("record", "-e", "cpu-clock,page-faults/period=10/", "--", "sh", "-c", script)
    event = corecut.json("report", "--json")["events"][1]["name"]
    faults = corecut.stacks("-e", event, weight="period")
    assert 4950 <= weight_under(faults, "touch_pages (record_scenes.py)") <= 5100


@root
def test_the_command_does_not_inherit_the_recorders_priority(corecut):
    assert int(corecut("record", "--", "nice").stdout) == os.nice(0)


def test_a_command_that_may_not_be_run_is_refused_once(corecut, tmp_path):
    (tmp_path / "plain").write_text("")
    result = corecut("record", "--", "./plain", status=1)
    assert result.stderr.count("Permission denied") == 1


def test_nothing_is_left_behind(corecut, tmp_path):
    env = {**os.environ, "HOME": str(tmp_path), "TMPDIR": str(tmp_path), "PERF_BUILDID_DIR": ""}
    corecut("record", "-N", "--", *scene("busy", 0.05), env=env)
    assert os.listdir(tmp_path) == ["perf.data"]


@pytest.mark.parametrize("method", [BPF, "perf", "agent"])
def test_the_file_holds_no_stack_memory(corecut, tmp_path, perf_events, method):
    source = tmp_path / "secret.c"
    source.write_text(
        "#include <time.h>\n"
        "int main(void) { volatile char key[64]; for (int i = 0; i < 64; i++) key[i] = 'A' + i % 8;"
        "while (clock() < CLOCKS_PER_SEC / 10) for (volatile int i = 0; i < 100000; i++);"
        "return key[0] != 'A'; }"
    )
    corecut("record", "--method", method, "--", build(source, tmp_path / "secret"))
    assert weight_under(corecut.stacks(), "main") > 3
    assert b"ABCDEFGHABCDEFGH" not in (tmp_path / "perf.data").read_bytes()


def test_the_last_recording_is_kept_as_old(corecut, tmp_path):
    (tmp_path / "perf.data").write_text("PERFILE2, the last one")
    corecut("record", "--", "true")
    assert (tmp_path / "perf.data.old").read_text() == "PERFILE2, the last one"
    assert sorted(os.listdir(tmp_path)) == ["perf.data", "perf.data.old"]


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        ([], 2, "give a command after --"),
        (["--", "no-such-command"], 1, "no-such-command"),
        (["--", "./broken"], 1, "broken"),
        (["-o", "nowhere/perf.data", "true"], 1, "choose another place with -o"),
        (["-e", "cpu-clok", "true"], 1, "cpu-clock"),
        (["-p", 2**22 + 1], 1, "there is no process"),
        (["-F", 10**9, "true"], 1, "kernel.perf_event_max_sample_rate"),
        (["-F", 0, "true"], 2, "out of range"),
        (["-F", 99, "-c", 1000, "true"], 2, "give one of them"),
        (["-z23", "true"], 2, "not a level"),
        (["-e", "offcpu-time", "true"], 2, "--off-cpu"),
        (["-e", "{cpu-clock,cs}:S", "true"], 2, "leave it out"),
        (["--keep", 3, "true"], 2, "add --rotate"),
        (["--rotate", 1, "-o", "-", "true"], 2, "name a file"),
        (["--call-graph", "sideways", "true"], 2, "dwarf"),
        (["--filter", "pid > 1", "true"], None, "tracepoint"),
        (["--overwrite", "true"], 2, "--rotate"),
        (["--group", "true"], 2, "--group is not supported"),
    ],
)
def test_bad_input_gets_one_line_and_costs_no_recording(
    corecut, tmp_path, arguments, status, words
):
    earlier = {name: f"PERFILE2 {name}" for name in ("perf.data", "perf.data.old")}
    for name, content in earlier.items():
        (tmp_path / name).write_text(content)
    (tmp_path / "broken").write_text("#!/no/such/interpreter\n")
    (tmp_path / "broken").chmod(0o755)
    result = corecut("record", *arguments, status=None)
    assert result.returncode in ([status] if status == 2 else [1, 2])
    assert words in result.stderr and len(result.stderr.splitlines()) == 1
    assert sorted(os.listdir(tmp_path)) == ["broken", "perf.data", "perf.data.old"]
    assert all((tmp_path / name).read_text() == content for name, content in earlier.items())


def test_an_event_that_the_machine_lacks_is_explained(corecut, perf_events):
    result = corecut("record", "-b", "-e", "cpu-clock", "true", status=1)
    assert "cannot record such branch stacks" in result.stderr and "--step" in result.stderr


@root
def test_another_users_process_is_refused_with_the_remedy():
    with started("cat") as target:
        result = run_unprivileged(open_folder(), "record", "-p", target.pid, status=1)
    assert "sudo" in result.stderr and len(result.stderr.splitlines()) == 1


@root
@pytest.mark.parametrize("flags, runs_as", [([], NOBODY), (["--keep-root"], 0)])
def test_under_sudo_the_user_runs_the_command_and_owns_the_file(corecut, flags, runs_as):
    folder = open_folder()
    user = pwd.getpwuid(NOBODY)
    env = {**os.environ, "SUDO_UID": str(user.pw_uid), "SUDO_GID": str(user.pw_gid)}
    result = corecut("record", *flags, "--", "id", "-u", env=env, cwd=folder)
    assert int(result.stdout) == runs_as
    assert (folder / "perf.data").stat().st_uid == (0 if flags else NOBODY)


@root
def test_root_writes_through_no_planted_link(corecut, tmp_path):
    (tmp_path / "precious").write_text("PERFILE2, precious")
    os.mkfifo(tmp_path / "fifo")
    for name, target in [("perf.data", "precious"), ("special", "fifo")]:
        os.symlink(target, tmp_path / name)
        os.lchown(tmp_path / name, NOBODY, NOBODY)
    corecut("record", "true")
    assert (tmp_path / "precious").read_text() == "PERFILE2, precious"
    assert "another user's link" in corecut("record", "-o", "special", "true", status=1).stderr


def test_a_duration_ends_the_command(corecut):
    closing(corecut("record", "--duration", 0.2, "--", "sleep", 200).stderr)


def test_a_signal_goes_to_the_command_whose_status_comes_back(corecut, tmp_path):
    with recording(tmp_path, "--", "sleep", 200) as recorder:
        recorder.terminate()
        assert recorder.wait() == 128 + signal.SIGTERM
        closing(recorder.stderr.read())
    assert not corecut("report", "--stdio").stderr.count("unfinished")


@pytest.mark.parametrize(
    "script, status, said",
    [
        ("ulimit -c 0; kill -SEGV $$", 139, ["signal 11 (Segmentation fault)"]),
        ("kill -KILL $$", 137, ["signal 9 (Killed)"]),
        ("kill -PIPE $$", 141, []),
        ("exit 139", 139, []),
    ],
)
def test_a_signal_that_ends_the_command_is_named(corecut, script, status, said):
    stderr = corecut("record", "--", "sh", "-c", script, status=status).stderr
    assert re.findall("the command was ended by (.*)", stderr) == said


@root
def test_a_worker_that_outlives_its_launcher_is_mentioned(tmp_path):
    with recording(tmp_path, "--", "sh", "-c", "exec 3<&0; cat <&3 >/dev/null 2>&1 &") as recorder:
        assert "1 process of the command outlived the recording" in recorder.stderr.read()


def test_a_delay_leaves_out_the_start(corecut):
    first, second = load_program("-DBURN=early"), load_program("-DBURN=late")
    script = f"{first} burn 20; sleep 3; {second} burn 200"
    corecut("record", "-D", 2000, "--", "sh", "-c", script)
    stacks = corecut.stacks(weight="period")
    assert weight_under(stacks, "late") > 0.1e9 and not weight_under(stacks, "early")


@pytest.mark.parametrize("flags, follows", [([], True), (["-i"], False)])
def test_forks_and_execs_are_followed(corecut, flags, follows):
    program = (
        "import os, runpy, sys\nos.wait() if os.fork() else os.execv(sys.argv[1], sys.argv[1:])"
    )
    corecut("record", *flags, "--", scene()[0], "-c", program, *scene("busy", 0.2))
    busy = weight_under(corecut.stacks(weight="period"), "busy (record_scenes.py)")
    assert busy > 0.12e9 if follows else not busy


@pytest.mark.parametrize("flags", [["-g"], ["--call-graph", "fp"], ["--call-graph", "dwarf,8192"]])
def test_each_of_perfs_call_graphs_gives_whole_stacks(corecut, flags):
    corecut("record", *flags, "--", load_program("-fomit-frame-pointer"), "burn", 300)
    stacks = corecut.stacks()
    assert all(stack[1] == "_start" and "main" in stack for stack in stacks if "burn" in stack)
    assert share_under(stacks, "burn") > 0.8


@root
@pytest.mark.parametrize("method", ["bpf", "perf"])
def test_a_small_stack_size_does_not_cut_stacks_short(corecut, method):
    flags = ["--method", method, "--call-graph", "dwarf,136"]
    corecut("record", *flags, "--", load_program(), "burn", 300)
    assert share_under(corecut.stacks(), "_start") > 0.97


def test_stacks_can_be_left_out(corecut):
    corecut("record", "--call-graph", "none", "--", load_program(), "burn", 300)
    assert corecut.stacks().most_common(1)[0][0] == ("load", "burn")


def test_without_stacks_an_ordinary_user_still_gets_the_time_in_system_calls(corecut):
    folder = open_folder()
    command = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "status=none"]
    limited = ["sh", "-c", 'ulimit -t 1; exec "$@"', "sh", *command]
    run_unprivileged(folder, "record", "--call-graph", "none", "--", *limited, status=None)
    (event,) = corecut.json("report", "--json", "-i", folder / "perf.data")["events"]
    assert event["period"] > 0.5e9


@root
def test_several_events_and_groups_keep_their_own_rates(corecut, tmp_path):
    events = ["-e", "{cpu-clock,task-clock:u}", "-e", "page-faults/period=10/"]
    corecut("record", "-c", 500_000, *events, "--", *scene("touch_pages"))
    report = corecut.json("report", "--json")
    assert counts(report) == perf_counts(perf("report", "--stats", home=tmp_path))
    assert [event["period"] // event["samples"] for event in report["events"]] == [500_000] * 2 + [
        10
    ]
    faults = corecut.stacks("-e", report["events"][2]["name"], weight="period")
    assert 4950 <= weight_under(faults, "touch_pages (record_scenes.py)") <= 5100
    assert "{cpu-clock,task-clock:u}" in perf("report", "--header-only", home=tmp_path)


@root
def test_tracepoints_keep_their_stacks_after_children_exit(corecut):
    if corecut(
        "record", "--dry-run", "-e", "syscalls:sys_enter_madvise", "true", status=None
    ).stderr:
        lacking("the tracepoints of system calls")
    script = '/bin/true; /bin/true; "$@"; "$@"'
    events = ["-e", "syscalls:sys_enter_madvise"]
    corecut("record", *events, "--", "sh", "-c", script, "sh", *scene("touch_pages"))
    stacks = corecut.stacks()
    assert weight_under(stacks, "touch_pages (record_scenes.py)") == 2
    assert not weight_under(stacks, "[truncated]")


@root
def test_a_hit_that_spans_many_periods_gives_each_sample_its_stack(corecut):
    event = ["-e", "sched:sched_stat_runtime"]  # it counts nanoseconds
    if corecut("record", "--dry-run", *event, "true", status=None).stderr:
        lacking("the scheduler's tracepoints")
    stderr = corecut("record", *event, "-c", 100_000, "--", *scene("busy", 0.1)).stderr
    assert "no user stack" not in stderr
    assert weight_under(corecut.stacks(), "busy (record_scenes.py)") > 300


@pytest.mark.parametrize("flags", ["-z9", "--compression-level", "--compression-level=9", "-RBz"])
def test_compression_is_spelled_as_in_perf(corecut, flags):
    corecut("record", flags, "true")
    assert "COMPRESSED" in corecut("report", "--stats").stdout


@root
def test_the_default_rate_does_not_fall_in_step_with_a_clock(corecut):
    result = corecut("record", "-e", "cpu-clock", "--", load_program(), "clock", 3000)
    short, whole = map(int, result.stdout.split())
    assert abs(share_under(corecut.stacks(), "short_phase") - short / whole) < 0.025
    assert "in step" not in result.stderr


def test_a_round_rate_gets_a_hint(corecut):
    assert "-F 99 does not" in corecut("record", "-F", 100, "true").stderr


@root
def test_idle_threads_change_nothing(corecut):
    result = corecut("record", "-e", "cpu-clock", "--", load_program(), "idle", 200, 1500)
    assert rate_without_stalls(result.stderr) > 900 and closing(result.stderr)["lost"] == 0
    assert weight_under(corecut.stacks(), "burn") == pytest.approx(1500, rel=0.1)


@root
def test_contending_threads_add_up_to_their_cpu_time(corecut):
    threads, cpus = 100, sorted(os.sched_getaffinity(0))[:2]
    load = "taskset", "-c", ",".join(map(str, cpus)), load_program(), "contend", threads, 3000
    result = corecut("record", "-e", "cpu-clock", "--", *load)
    event = corecut.json("report", "--json")["events"][0]
    assert event["period"] == pytest.approx(int(result.stdout), rel=0.05)


@pytest.mark.parametrize("method", [BPF, "perf"])
def test_lost_samples_are_counted_and_shown(corecut, tmp_path, perf_events, method):
    command = ["sh", "-c", f"read go; {load_program()} burn 300"]
    flags = ["--method", method, "-e", "cpu-clock", "-F", 4999, "-m", 1 if method == "bpf" else 32]
    with recording(tmp_path, *flags, "--", *command) as recorder:
        recorder.send_signal(signal.SIGSTOP)
        print(file=recorder.stdin, flush=True)
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGCONT)
        stderr = recorder.stderr.read()
    report = corecut.json("report", "--json")
    assert closing(stderr)["lost"] > 50 and "raise -m" in stderr
    assert 1200 < report["quality"]["lost"] + report["events"][0]["samples"] < 2500


@root
def test_a_stack_that_finds_no_room_is_marked_and_counted(corecut, tmp_path):
    command = ["sh", "-c", 'read go; "$@"; echo', "sh", *scene("busy", 0.5)]
    pages = max(64 // os.cpu_count(), 1)  # BPF's ring is then at its smallest
    with recording(tmp_path, "-e", "cpu-clock", "-m", pages, "--", *command) as recorder:
        recorder.send_signal(signal.SIGSTOP)
        print(file=recorder.stdin, flush=True)
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGCONT)
        stderr = recorder.stderr.read()
    unstacked = int(re.search(r"(\d+) samples have no user stack", stderr)[1])
    assert 0 < unstacked <= weight_under(corecut.stacks(), "[truncated]")


@root
def test_a_full_disk_is_named_and_what_was_written_can_be_read(corecut, tmp_path):
    (tmp_path / "disk").mkdir()
    script = (
        'mount -t tmpfs -o size=64k disk disk; "$@"; status=$?; cp disk/perf.data .; exit $status'
    )
    command = [CORECUT, "record", "-o", "disk/perf.data", "--", *scene("busy", "1")]
    unshared = [need_tool("unshare"), "--mount", "sh", "-c", script, "sh", *command]
    result = subprocess.run(unshared, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1
    assert "No space left on device; what was written can be read" in result.stderr
    assert weight_under(corecut.stacks(), "spin (record_scenes.py)") > 10


def test_a_recording_that_cannot_begin_leaves_the_last_one(corecut, tmp_path):
    (tmp_path / "perf.data").write_text("PERFILE2, the last one")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    result = corecut("record", "--method", "perf", "touch", "ran", status=1, preexec_fn=limit)
    assert "corecut: cannot" in result.stderr and os.listdir(tmp_path) == ["perf.data"]


def test_rotated_files_are_each_complete_and_together_miss_nothing(corecut, tmp_path):
    result = corecut("record", "-e", "cpu-clock", "--rotate", 0.25, "--", *scene("busy", 1))
    files = sorted(tmp_path.glob("perf.data.*"))
    assert len(files) >= 4
    times = [corecut("script", "-i", file, "-F", "time", "--ns").stdout.split() for file in files]
    every = [float(time.rstrip(":")) for part in times for time in part]
    assert len(set(every)) == len(every) == closing(result.stderr)["samples"] > 0.9 * DEFAULT_RATE
    for file, part in list(zip(files, times))[1:]:
        stats = perf("report", "--stats", "-i", file, home=tmp_path)
        assert perf_counts(stats).get("cpu-clock", 0) == len(part)
    # On a busy machine the middle file may be empty, so take that of the middle sample.
    file_of_sample = [file for file, part in zip(files, times) for _ in part]
    middle = corecut.stacks("-i", file_of_sample[len(every) // 2])
    assert all(stack[:2] == ("python3", "_start") for stack in middle)
    assert share_under(middle, "spin (record_scenes.py)") == 1


def test_only_the_newest_rotated_files_are_kept(corecut, tmp_path):
    (tmp_path / "perf.data.20000101T000000.000000Z").write_text("an earlier run's")
    with started(CORECUT, "record", "--rotate", 0.05, "--keep", 2, "cat", cwd=tmp_path) as recorder:
        seen = set()
        wait_until(lambda: seen.update(tmp_path.glob("perf.data.*Z")) or len(seen) > 5)
        _, said = recorder.communicate()
    written = re.search(r" to (\d+) files perf.data.\*, and kept the newest 2$", said)
    assert written and int(written[1]) >= len(seen) - 1, said
    earlier, *kept = sorted(tmp_path.iterdir())
    assert earlier.read_text() and len(kept) == 2 and kept[0] > sorted(seen)[2]


def attributes(line):
    return dict(field.split(" = ") for field in line.split(", ") if field.count(" = ") == 1)


@pytest.mark.parametrize(
    "file, flags",
    [
        ("lost_samples-4.4", ["-c", 20003, "-e", "{cycles:pp,instructions:pp,branches:pp}"]),
        ("branch-4.14", ["-F", 4000, "-b", "-e", "cycles:ppp"]),
    ],
)
def test_attributes_agree_with_perfs_on_real_hardware(corecut, corpus, file, flags):
    header = corecut("report", "--header-only", "-i", corpus / f"perf-data/quipper-{file}.data")
    theirs = [line for line in header.stdout.splitlines() if line.startswith("# event :")]
    ours = corecut("record", "--dry-run", *flags, "true").stdout.splitlines()
    assert len(ours) == len(theirs)
    for our, their in zip(map(attributes, ours), map(attributes, theirs)):
        for name in "type config freq precise_ip exclude_guest exclude_kernel".split():
            assert our.get(name) == their.get(name), name
        for name in "inherit disabled enable_on_exec branch_sample_type".split():
            assert our.get(name) == their.get(name), name
        assert our["sample_freq }"] == their["sample_freq }"]
        assert ("BRANCH" in our["sample_type"]) == ("BRANCH" in their["sample_type"])


def test_a_recording_in_format_1_reads_anywhere(corecut, tmp_path):
    """It was made on Debian's cloud kernel. With --symfs, none of its binaries is found."""
    stacks = corecut.stacks("-i", FORMAT_1, "--symfs", tmp_path, "--lines")
    assert sum(stacks.values()) == 131 and {stack[0] for stack in stacks} == {"python3"}
    assert weight_under(stacks, "Py_BytesMain") == 124
    assert weight_under(stacks, "busy (record_scenes.py:20)") == 9
    assert weight_under(stacks, "do_syscall_64_[k]") == 61


def test_names_in_a_later_format_are_passed_over_with_a_message(corecut, tmp_path):
    later = FORMAT_1.read_bytes().replace(b"corecut\0\1", b"corecut\0\2")
    (tmp_path / "perf.data").write_bytes(later)
    result = corecut("report", "--json")
    assert "upgrade corecut" in result.stderr
    assert counts(json.loads(result.stdout)) == {"cpu-clock": 131}
