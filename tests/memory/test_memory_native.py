"""record --memory on C and C++ programs whose allocations are known."""

import ctypes.util
import os
import random
import re
import signal

import pytest

from support.building import build
from support.memory import AT_RATE, FAMILY, MB, RATE, assert_near, bytes_under, memory_entries
from support.needs import lacking, need_tool
from support.recording import started, wait_until
from support.running import CORECUT, Corecut, run
from support.unprivileged import open_folder, run_unprivileged

OBJECTS = {"holds_objects": 32, "holds_aligned": 16, "holds_array": 50, "holds_by_malloc": 8}
ALLOCATORS = ["c", "jemalloc", "tcmalloc_minimal", "mimalloc"]


@pytest.fixture(scope="module")
def scenes():
    flags = ["-O1", "-fno-builtin", "-D_GNU_SOURCE", "-w", "-pthread", "-ldl"]
    return build("memory/scenes.c", open_folder() / "scenes", *flags)


@pytest.fixture(scope="module")
def objects():
    return build("memory/objects.cpp", open_folder() / "objects", "-O1", "-std=c++17", "-w")


@pytest.fixture(params=["own rights", "ordinary user"])
def recorded(request):
    """Records in a new folder, and returns a reader there. As root, the kernel samples the CPU."""

    def record(*arguments, **options):
        reader = Corecut(open_folder())
        if request.param == "own rights":
            reader.result = reader("record", *arguments, **options)
        else:
            reader.result = run_unprivileged(reader.folder, "record", *arguments, **options)
        return reader

    return record


def in_mb(corecut, event, names, *arguments):
    found = bytes_under(corecut, event, *arguments)
    return {name: found[name] / MB for name in names}


def preloading(allocator):
    library = ctypes.util.find_library(allocator) or lacking(f"lib{allocator}")
    return {**os.environ, "LD_PRELOAD": library}


def step(target, letter):
    """Returns the time at which the step was done, and the pid."""
    target.stdin.write(letter)
    target.stdin.flush()
    return target.stdout.readline().split()


def test_no_size_is_biased(corecut, scenes):
    corecut("record", *AT_RATE, scenes, "sizes")
    sizes = [16, 256, 4096, 8192, 16000, 16384, MB, 1024 * MB]
    truth = {f"size_{size}": -(-32 * MB // size) * size for size in sizes}
    allocated, live = bytes_under(corecut, "allocated"), bytes_under(corecut, "live")
    assert_near(live, truth)
    assert_near(allocated, {name: 2 * size for name, size in truth.items()})
    assert all(live[name] == truth[name] for name in truth if int(name[5:]) >= RATE)


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_each_function_counts_its_block_once(corecut, scenes, allocator):
    corecut("record", "--memory", scenes, "family", env=preloading(allocator))
    names = [*FAMILY, "makes_peak", "after_peak"]
    assert in_mb(corecut, "live", names) == {**FAMILY, "makes_peak": 0, "after_peak": 50}
    assert in_mb(corecut, "peak", names) == {**FAMILY, "makes_peak": 200, "after_peak": 0}
    assert in_mb(corecut, "allocated", ["by_realloc", "by_holed_mmap"]) == {
        "by_realloc": 6,
        "by_holed_mmap": 16,
    }


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_new_and_delete(corecut, objects, allocator):
    corecut("record", *AT_RATE, objects, env=preloading(allocator))
    live = bytes_under(corecut, "live")
    assert_near(live, {name: size * MB for name, size in OBJECTS.items()})
    assert live["deletes"] == 0
    assert_near(bytes_under(corecut, "allocated"), {"deletes": 32 * MB})
    leaves = {stack[-1] for stack in corecut.stacks("--event", "live-bytes")}
    assert "holds_objects" in leaves


@pytest.mark.parametrize("allocator", ["c", "jemalloc"])
def test_new_still_throws(corecut, objects, allocator):
    corecut("record", "--memory", objects, "throws", env=preloading(allocator))


def test_peak_agrees_with_heaptrack(corecut, objects):
    run(need_tool("heaptrack"), "-o", "trace", objects, cwd=corecut.folder)
    options = ["--flamegraph-cost-type", "peak", "-F", "peak.txt"]
    run("heaptrack_print", *corecut.folder.glob("trace.*"), *options, cwd=corecut.folder)
    lines = (corecut.folder / "peak.txt").read_text().splitlines()
    theirs = {name: sum(int(x.split()[-1]) for x in lines if name in x) for name in OBJECTS}
    corecut("record", *AT_RATE, objects)
    assert min(theirs.values()) > MB
    assert_near(bytes_under(corecut, "peak"), theirs)


def test_forks_and_execs(recorded, scenes):
    corecut = recorded("--memory", scenes, "processes")
    names = ["in_parent", "in_child", "before_exec", "makes_peak", "by_mmap"]
    assert list(in_mb(corecut, "live", names).values()) == [20, 30, 0, 0, 11]
    assert list(in_mb(corecut, "peak", names).values()) == [20, 0, 0, 200, 11]
    assert list(in_mb(corecut, "allocated", names).values()) == [20, 30, 40, 200, 11]


def test_processes_that_follow_each_other_do_not_add_up_to_a_peak(recorded, scenes):
    corecut = recorded("--memory", scenes, "jobs")
    names = ["in_parent", "in_child", "after_peak"]
    assert list(in_mb(corecut, "peak", names).values()) == [20, 0, 50]
    assert list(in_mb(corecut, "live", names).values()) == [20, 90, 50]
    pids = corecut.result.stdout.split()
    peaks = [list(in_mb(corecut, "peak", names, "--pid", pid).values()) for pid in pids]
    assert peaks == [[0, 30, 0], [0, 0, 50], [0, 30, 0], [0, 30, 0]]


def test_processes_that_end_while_corecut_is_held_up_do_not_add_up_either(recorded, scenes):
    script = """
        kill -STOP $PPID
        (until grep -q '^State:.Z' /proc/$$/status; do sleep 0.05; done; kill -CONT $PPID) &
        exec "$0" jobs"""
    corecut = recorded("--memory", "sh", "-c", script, scenes)
    assert in_mb(corecut, "peak", ["in_child", "after_peak"]) == {"in_child": 0, "after_peak": 50}


def test_threads_that_free_each_others_blocks_and_load_libraries(recorded, scenes):
    corecut = recorded(*AT_RATE, scenes, "threads")
    own = {"allocated": 0, "live": 0}
    for event in own:
        stacks = corecut.stacks("--event", f"{event}-bytes", weight="period")
        own[event] = sum(size for stack, size in stacks.items() if stack[-1] == "trades")
        assert not any("[truncated]" in stack for stack in stacks if "trades" in stack[-1])
    assert_near(own, {"allocated": 128 * MB, "live": 0})


def test_allocating_in_a_signal_handler(recorded, scenes):
    corecut = recorded(*AT_RATE, scenes, "signals")
    count = int(corecut.result.stdout)
    assert_near(bytes_under(corecut, "allocated"), {"in_handler": count * (MB + 1000)})
    assert bytes_under(corecut, "live")["in_handler"] == 0


def test_cpu_is_sampled_in_the_same_run(recorded, objects):
    report = recorded("--memory", objects, "100").json("report", "--json")
    events = {event["name"]: event for event in report["events"]}
    assert list(events) == ["cpu-clock", "peak-bytes", "live-bytes", "allocated-bytes"]
    assert events["cpu-clock"]["samples"] > 0
    assert [event["unit"] for event in events.values()] == ["ns", "bytes", "bytes", "bytes"]


def test_killed_program(corecut, scenes):
    corecut("record", "--memory", scenes, input="hfhak", status=128 + signal.SIGKILL)
    assert in_mb(corecut, "live", ["holds", "after_peak"]) == {"holds": 24, "after_peak": 50}


def test_time_selects_what_was_allocated_then_and_is_still_held(corecut, scenes):
    lines = corecut("record", "--memory", scenes, input="a.hfh.a").stdout.splitlines()
    start, end = (lines[index].split()[0] for index in (1, 5))
    names, span = ["holds", "after_peak"], ["--time", f"{start},{end}"]
    assert in_mb(corecut, "live", names, *span) == {"holds": 24, "after_peak": 0}
    assert in_mb(corecut, "allocated", names, *span) == {"holds": 48, "after_peak": 0}


def test_killed_recorder_leaves_a_file_that_reads_and_a_program_that_runs(corecut, scenes):
    with started(CORECUT, "record", "--memory", scenes, cwd=corecut.folder) as recorder:
        for letter in "pah":
            step(recorder, letter)
        wait_until(lambda: (corecut.folder / "perf.data").exists())
        wait_until(
            lambda: "holds" in corecut("report", "--stdio", "-e", "live-bytes", status=None).stdout
        )
        recorder.kill()
        assert step(recorder, "f") and step(recorder, "p")
    names = ["makes_peak", "after_peak", "holds"]
    assert list(in_mb(corecut, "live", names).values()) == [0, 50, 24]
    assert list(in_mb(corecut, "peak", names).values()) == [200, 0, 0]


def test_resident_size_is_followed(corecut, scenes):
    path = corecut.folder / "perf.data"

    def latest_anonymous_mb():
        sizes = list(memory_entries(path, kind=6)) if path.exists() else []
        return sizes[-1][3] // MB if sizes else None

    with started(CORECUT, "record", "--memory", scenes, cwd=corecut.folder) as recorder:
        # The first block is never touched.
        for letters, megabytes in [("ah", range(24, 30)), ("f", range(6))]:
            for letter in letters:
                step(recorder, letter)
            wait_until(lambda wanted=megabytes: latest_anonymous_mb() in wanted)


def test_arena_counts_as_far_as_it_is_touched(corecut, scenes):
    def held():
        return in_mb(corecut, "live", ["maps_arena"])["maps_arena"]

    with started(CORECUT, "record", "--memory", scenes, cwd=corecut.folder) as recorder:
        wait_until(lambda: (corecut.folder / "perf.data").exists())
        step(recorder, "m")
        wait_until(lambda: "maps_arena" in corecut("script", status=None).stdout)
        # A part below 256 KB waits for more.
        wait_until(lambda: 11.7 < held() <= 12)
        for letter, megabytes in [("d", 7), ("u", 0)]:
            step(recorder, letter)
            wait_until(lambda wanted=megabytes: held() == wanted)
    assert 11.7 < in_mb(corecut, "peak", ["maps_arena"])["maps_arena"] <= 12


def test_large_mappings_count_as_far_as_they_are_touched_however_briefly(recorded, scenes):
    corecut = recorded("--memory", scenes, "buffers")
    truth = {"maps_shared": 48, "maps_buffer": 3, "maps_extent": 2, "maps_briefly": 5}
    # A last part below 256 KB is not counted.
    assert in_mb(corecut, "allocated", truth) == pytest.approx(truth, abs=0.25)
    truth["maps_briefly"] = 0
    assert in_mb(corecut, "live", truth) == pytest.approx(truth, abs=0.25)


def test_each_rotated_file_has_what_is_still_held(corecut, scenes):
    def files():
        return sorted(corecut.folder.glob("perf.data.2*"))

    def wait_for_two_more():
        count = len(files())
        wait_until(lambda: len(files()) > count + 2)

    command = [CORECUT, "record", "--memory", "--rotate", "0.1", scenes]
    with started(*command, cwd=corecut.folder) as recorder:
        for letters in ["pah", "f"]:
            for letter in letters:
                step(recorder, letter)
            wait_for_two_more()
            if letters == "pah":
                between = files()[-2]
        recorder.stdin.close()
        assert recorder.wait() == 0
    names = ["makes_peak", "after_peak", "holds"]
    assert list(in_mb(corecut, "live", names, "-i", between).values()) == [0, 50, 24]
    assert list(in_mb(corecut, "peak", names, "-i", between).values()) == [0, 50, 24]
    assert list(in_mb(corecut, "live", names, "-i", files()[-1]).values()) == [0, 50, 0]
    allocated = [in_mb(corecut, "allocated", names, "-i", path) for path in files()]
    assert [sum(part[name] for part in allocated) for name in names] == [200, 50, 24]


def test_perf_opens_the_file(corecut, scenes):
    corecut("record", "--memory", scenes, "family")
    script = run(need_tool("perf"), "script", "-F", "event", cwd=corecut.folder)
    assert "allocation-sites" in script.stdout and "fail" not in script.stderr


def test_static_program_is_refused_and_a_static_child_is_named(corecut):
    flags = ["-static", "-D_GNU_SOURCE", "-w", "-pthread"]
    static = build("memory/scenes.c", corecut.folder / "static", *flags)
    refusal = corecut("record", "--memory", static, "family", status=1).stderr
    assert "static is statically linked; use a build that is linked dynamically" in refusal
    gap = "static is statically linked, so its memory is missing"
    assert gap in corecut("record", "--memory", "sh", "-c", f"{static} family; :").stderr
    assert gap in corecut("report", "--stdio").stderr


def test_program_with_its_own_malloc_is_named(corecut):
    source = corecut.folder / "own.c"
    source.write_text(
        "void *__libc_malloc(unsigned long);\n"
        "void *malloc(unsigned long size) { return __libc_malloc(size); }\n"
        "int main(void) { return !malloc(1); }\n"
    )
    program = build(source, corecut.folder / "own")
    assert "own has a malloc of its own" in corecut("record", "--memory", program).stderr


def test_full_table_says_how_much_it_left_out(corecut, scenes):
    """The table has room for 65,536 mappings."""
    corecut("record", "--memory", "--memory-rate", "128K", scenes, "hoards")
    note = corecut("report", "--stdio").stderr
    left_out = re.search(r"about ([\d.]+) MB of allocations were left out, as the table", note)
    found = {"live": bytes_under(corecut, "live")["hoards"], "lost": float(left_out[1]) * 1e6}
    assert_near(found, {"live": 65536 * 4096, "lost": (100000 - 65536) * 4096}, rate=128 << 10)


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["--memory-rate", "4K"], "--memory-rate needs --memory"),
        (["--memory", "--memory-rate", "0"], "is not a size from 1 to 1G"),
        (["--memory", "--memory-rate", "-5"], "is not a size from 1 to 1G"),
        (["--memory", "--call-graph", "none"], "--memory needs stacks"),
    ],
)
def test_bad_options(corecut, arguments, message):
    assert message in corecut("record", *arguments, "true", status=2).stderr


def test_damaged_file_never_crashes_the_reader(corecut, scenes):
    corecut("record", "--memory", scenes, "family")
    whole = (corecut.folder / "perf.data").read_bytes()
    start = whole.rindex(b"corecut\0\1")
    size = int.from_bytes(whole[start - 2 : start], "little") - 8
    chance = random.Random(1)
    for _ in range(30):
        damaged = bytearray(whole)
        for _ in range(3):
            damaged[start + chance.randrange(9, size)] = chance.choice([0, 1, 127, 255])
        (corecut.folder / "damaged.data").write_bytes(damaged)
        assert corecut("report", "--json", "-i", "damaged.data", status=None).returncode in (0, 1)
