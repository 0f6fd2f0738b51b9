"""corecut on AArch64, under emulation: Debian 12 with pages of 4 KB, and Debian 13 with 16 KB."""

import json
import re
import shutil

import pytest

from support.building import build
from support.call_times import CallTimes
from support.go import SCENES, check_cgo, check_scenes, go_build, ring_for_scenes, settled
from support.guests.arm import DEBIAN_12, DEBIAN_13, arm_compiler, build_for_arm
from support.guests.boot import run_guest
from support.memory import FAMILY, HELD, MB, RATE, bytes_under, in_megabytes
from support.needs import PROGRAMS
from support.recording import perf_counts, weight_under
from support.running import Corecut, run
from support.scenes import Show, assert_exact_chain, assert_share, is_in_stripped_read, python_names
from support.stack_shapes import shapes, share

pytestmark = [pytest.mark.vm, pytest.mark.timeout(1800)]

CHAINS = {
    "library": "_start main run_library realigned compare burn",
    "signal": "_start main run_signal handler burn",
    "alternate": "_start main run_alternate run_signal handler burn",
    "thread": "in_thread burn",
    "context": "in_context burn",
    "bare": "_start main run_bare bare_saves_in_register first_hop bare_saves_on_stack "
    "second_hop misdescribed burn",
    "linked_jit": "_start main run_linked_jit call_generated burn",
}
OWN = {name for chain in CHAINS.values() for name in chain.split()} | {"[gap]", "[truncated]"}
RECORD = "SCENE_SECONDS=1 corecut record"
SCENE = "-- python3 /programs/scenes.py chain"
WAITER = """
import os, threading, time
def naps(): time.sleep(1)
def waits(): done.wait()
done = threading.Event()
threading.Thread(target=waits, name="waiter").start()
naps()
while os.path.exists("held"):
    open("ready", "w").close()
    sum(range(100000))
done.set()
"""
TIMED = """
import time
def sleeps(): time.sleep(0.5)
def spins(): sum(range(1000000))
sleeps()
start = time.thread_time()
for _ in range(5): spins()
print(time.thread_time() - start)
"""


def as_user(command):
    return f"chmod 777 .; su tester -c '{command}'"


def chains(*names):
    return f'sh -ec "for chain in {" ".join(names)}; do /programs/chains \\$chain; done"'


BOTH = {
    "machine": "python3 -Sc 'import mmap; print(mmap.PAGESIZE)'; grep -m1 Features /proc/cpuinfo",
    "bpf": f"{RECORD} --method bpf -F 199 -o bpf.data {SCENE}",
    "agent": as_user(f"{RECORD} -o agent.data {SCENE}"),
    "ptrace": as_user(f"{RECORD} --method ptrace -o ptrace.data {SCENE}"),
    "wall": as_user("corecut record --wall -o wall.data -- python3 -S /programs/waiter.py"),
    "memory": as_user(
        f"corecut record --memory --memory-rate {RATE} -o memory.data"
        " -- python3 -S /programs/holders.py 100;"
        "corecut record --memory -o family.data -- /programs/allocating family"
    ),
    "cpudist": as_user("corecut cpudist --json -o calls.json -- python3 -S /programs/timed.py"),
    "hazards": as_user("corecut record --method ptrace -F 499 -o hazards.data /programs/hazards"),
    "running": """
        touch held; python3 -S /programs/waiter.py &
        until test -e ready; do sleep 0.2; done
        corecut dump -p $! >dump.txt
        corecut top -p $! -F 99 --frames python --duration 2 >top.txt
        rm held; wait
    """,
}
FIRST_ONLY = {
    "chains": f"corecut record --off-cpu -F 499 -o chains.data -- {chains(*CHAINS, 'vdso')}",
    "others": """
        corecut record -F 499 -o others.data -- sh -ec '
            /programs/clang_chains library; /programs/arm32'
    """,
    "musl": as_user(
        "for chain in library signal thread; do"
        "  corecut record --method agent -o musl-$chain.data /programs/musl_chains $chain; done;"
        "corecut record --memory -o musl-family.data -- /programs/musl_allocating family"
    ),
    "go": f"corecut record -F 999 {' '.join(ring_for_scenes(cpus=2))} -o go.data "
    f"/programs/scenes 400 {' '.join(SCENES)}",
    "cgo": "corecut record -F 499 -o cgo.data /programs/cgo 2000",
    "linked": """
        perf record -q -N --no-bpf-event -e cpu-clock -F 499 -g -o linked.data -- /programs/leaves
    """,
    "plain": f"corecut record --method perf -F 499 -o plain.data -- {chains('library', 'signal')}",
    "dumps": f"""
        perf record -q -N --no-bpf-event -e cpu-clock -F 499 --call-graph dwarf,16384 \\
            -o dumps.data -- {chains("library", "thread", "bare")}
    """,
    "annotate": "corecut annotate -i chains.data --json burn",
    "step": "corecut record --step /programs/chains library",
    # The emulated interrupts are so slow that the kernel would lower the rate.
    "cycles": f"""
        echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent
        corecut record -e cycles -F 499 -o cycles.data -- {chains("library", "thread")}
        perf record -q -N --no-bpf-event -e cycles -F 499 -o perf-cycles.data \\
            -- {chains("library", "thread")}
        perf report --stats -i cycles.data
    """,
    "count": f"""
        corecut stat -x, -e cycles,task-clock -o corecut.csv -- {chains("library", "thread")}
        perf stat -x, -e cycles,task-clock -o perf.csv -- {chains("library", "thread")}
    """,
}
LEAVES = """
static volatile int sink;
void leaf(void) { for (int i = 0; i < 1000; i++) sink++; }
void middle(void) { for (int i = 0; i < 20000; i++) leaf(); }
int main(void) { middle(); return 0; }
"""
SPIN_32_BIT = "void spin(void) { for (volatile int i = 0; i < 20000000; i++); }\n" + (
    'void _start(void) { spin(); __asm__ volatile("mov r0, #0; mov r7, #1; svc #0"); }'
)


def build_programs(folder, machine):
    (folder / "waiter.py").write_text(WAITER)
    (folder / "timed.py").write_text(TIMED)
    return [
        folder / "waiter.py",
        folder / "timed.py",
        PROGRAMS / "python/scenes.py",
        PROGRAMS / "memory/holders.py",
        build_for_arm("python/layers.c", folder / "layers.so", *machine.python_header_flags()),
        build_for_arm("memory/scenes.c", folder / "allocating", "-O1", "-w", "-pthread"),
        build_for_arm("record/hold_hazards.c", folder / "hazards"),
    ]


def build_native_programs(folder):
    flags = [PROGRAMS / "native_bare.S", "-g", "-fno-optimize-sibling-calls", "-pthread"]
    flags.append("-DBURN_MS=700")
    clang = ["--target=aarch64-linux-gnu", "-O2", "-D_GNU_SOURCE", "-mbranch-protection=pac-ret"]
    (folder / "leaves.c").write_text(LEAVES)
    (folder / "arm32.c").write_text(SPIN_32_BIT)
    arm32 = ["--target=armv7-linux-gnueabi", "-nostdlib", "-static", "-fuse-ld=lld"]
    return [
        build_for_arm("native_chains.c", folder / "chains", *flags, "-fno-omit-frame-pointer"),
        build("native_chains.c", folder / "clang_chains", *flags, *clang, compiler="clang"),
        build(folder / "arm32.c", folder / "arm32", *arm32, compiler="clang"),
        build_for_arm(
            folder / "leaves.c", folder / "leaves", "-fno-inline", "-fno-omit-frame-pointer"
        ),
        build_for_arm("native_chains.c", folder / "musl_chains", *flags, *DEBIAN_12.musl_flags()),
        build_for_arm(
            "memory/scenes.c", folder / "musl_allocating", "-O1", "-w", *DEBIAN_12.musl_flags()
        ),
        go_build("current", "scenes", "-ldflags=-s -w", GOARCH="arm64"),
        go_build("current", "cgo", GOARCH="arm64", CC=arm_compiler()),
    ]


@pytest.fixture(scope="module")
def guests(tmp_path_factory):
    """Boots each machine when it is first asked for."""
    booted = {}

    def boot(machine):
        if machine not in booted:
            folder = tmp_path_factory.mktemp(machine.suite)
            (folder / "programs").mkdir()
            files, steps = build_programs(folder / "programs", machine), dict(BOTH)
            if machine is DEBIAN_12:
                files += build_native_programs(folder / "programs")
                steps.update(FIRST_ONLY)
            booted[machine] = run_guest(folder, steps, files, machine=machine, timeout=1500)
            booted[machine].machine = machine
        return booted[machine]

    return boot


@pytest.fixture(params=[DEBIAN_12, DEBIAN_13], ids=lambda machine: machine.suite)
def guest(request, guests):
    return guests(request.param)


@pytest.fixture
def first(guests):
    return guests(DEBIAN_12)


def stacks_of(guest, step, *options, file=None, **details):
    guest.step(step)
    return Corecut(guest.folder).stacks("-i", f"{file or step}.data", *options, **details)


def burning_chains(stacks):
    burning = [stack for stack in stacks if stack[-1] == "burn"]
    return {" ".join(name for name in stack[1:] if name in OWN) for stack in burning}


class GuestShow(Show):
    def __init__(self, guest, step):
        self.result = guest.step(step)
        self.corecut = Corecut(guest.folder / step)
        self.corecut.folder.mkdir()
        shutil.copy(guest.folder / f"{step}.data", self.corecut.folder / "perf.data")
        self.read_truths()


def test_the_machine_is_as_meant(guest):
    page_size, *features = guest.step("machine").stdout.split()
    assert int(page_size) == guest.machine.page_size and "paca" in features


@pytest.mark.parametrize("method", ["bpf", "agent", "ptrace"])
def test_the_chain_through_python_c_and_the_kernel_is_exact(guest, method):
    show = GuestShow(guest, method)
    # ptrace gets some twenty samples here, so one on the way to read() is a large share.
    least = 0.3 if method == "ptrace" else 0.9
    assert_exact_chain(show, method == "bpf", is_in_stripped_read, least_in_read=least)


def test_sleepers_are_unwound_without_their_link_register(guest):
    stacks = stacks_of(guest, "wall", "-e", "offcpu-time", weight="period")
    for function in "naps", "waits":
        inside = {stack: ns for stack, ns in stacks.items() if function in python_names(stack)}
        assert sum(inside.values()) > 0.3e9
        assert_share(inside, lambda stack: not {"[gap]", "[truncated]"} & set(stack), 0.8)


def test_memory(guest):
    guest.step("memory")
    reader = Corecut(guest.folder)
    assert in_megabytes(bytes_under(reader, "live", "-i", "memory.data")) == HELD
    live = bytes_under(reader, "live", "-i", "family.data")
    assert {name: live[name] / MB for name in FAMILY} == FAMILY


def test_cpudist(guest):
    times = CallTimes(json.loads((guest.folder / "calls.json").read_text()))
    assert times["spins"]["calls"] == 5
    truth = float(guest.step("cpudist").stdout)
    assert times.ms("spins", "inclusive") == pytest.approx(truth * 1000, rel=0.1)
    assert times.ms("sleeps", "inclusive") < 200


def test_no_call_fails_or_is_cut_short_by_a_hold(guest):
    assert guest.step("hazards").stdout == "0 cut, 0 failed, receiver 0\n"
    assert sum(stacks_of(guest, "hazards").values()) > 0


def test_dump_and_top(guest):
    guest.step("running")
    dump = (guest.folder / "dump.txt").read_text()
    assert "waiter" in dump and "waits (waiter.py:4)" in dump and "[truncated]" not in dump
    assert re.search(r"\d%.*waiter.py +\[p\] <module>", (guest.folder / "top.txt").read_text())


def test_native_chains(first):
    stacks = stacks_of(first, "chains", "--no-inline", "-e", "cpu-clock")
    assert burning_chains(stacks) == set(CHAINS.values())
    in_vdso = [stack for stack in stacks if "run_vdso" in stack]
    assert in_vdso and all(stack[1] == "_start" and "[gap]" not in stack for stack in in_vdso)
    assert weight_under(stacks_of(first, "chains", "-e", "offcpu-time"), "run_thread")
    plain = burning_chains(stacks_of(first, "plain", "--no-inline"))
    assert plain == {CHAINS["library"], CHAINS["signal"]}


def test_clang(first):
    stacks = stacks_of(first, "others", "--no-inline")
    assert burning_chains(stacks) == {CHAINS["library"]}


def test_the_agents_work_in_musl(first):
    for name in "library", "signal", "thread":
        stacks = stacks_of(first, "musl", "--no-inline", file=f"musl-{name}")
        # musl's _start jumps to the caller of main, and so leaves no frame.
        assert burning_chains(stacks) == {CHAINS[name].removeprefix("_start ")}
    live = bytes_under(Corecut(first.folder), "live", "-i", "musl-family.data")
    assert {name: live[name] / MB for name in FAMILY} == FAMILY


def test_go_is_whole_through_its_runtime_and_through_c(first):
    first.step("go"), first.step("cgo")
    found = shapes(Corecut(first.folder), "-i", "go.data", "--no-inline")
    assert share(found, "[truncated]", "[gap]") < 0.02
    check_scenes(found)
    check_cgo(settled(Corecut(first.folder), "-i", "cgo.data"))


def test_perfs_frame_pointers_skip_no_caller_of_a_leaf(first):
    stacks = stacks_of(first, "linked", "--symfs", first.folder.parent)
    assert {stack[-3:] for stack in stacks if stack[-1] == "leaf"} == {("main", "middle", "leaf")}


def test_a_32_bit_program_gets_its_leaf_and_one_line(first):
    assert first.step("others").stderr.count("is a 32-bit program") == 1
    spinning = {stack for stack in stacks_of(first, "others") if stack[-1] == "spin"}
    assert spinning == {("arm32", "[truncated]", "spin")}


def test_this_machine_unwinds_and_annotates_perfs_recording(first):
    root = first.folder.parent
    for name in "lib", "usr":
        (root / name).symlink_to(DEBIAN_12.root / name)
    found = burning_chains(stacks_of(first, "dumps", "--no-inline", "--symfs", root))
    assert found == {CHAINS[name] for name in ("library", "thread", "bare")}
    here = Corecut(first.folder).json(
        "annotate", "-i", "dumps.data", "--symfs", root, "--json", "burn"
    )
    there = json.loads(first.step("annotate").stdout)
    objdump = run("aarch64-linux-gnu-objdump", "--disassemble=burn", root / "programs/chains")
    expected = re.findall(r"(?m)^ *\w+:\t\w+ \t(\S+)", objdump.stdout)
    for result in here, there:
        (function,) = result["functions"]
        names = [row["text"].split()[0].replace("movz", "mov") for row in function["instructions"]]
        assert names == expected and "paciasp" in names


def test_step_is_refused_by_name(first):
    assert "--step works only on x86-64" in first.step("step", status=2).stderr


def test_cycles_are_sampled_through_overflow_interrupts_as_by_perf(first):
    stacks = stacks_of(first, "cycles", "--no-inline")
    assert burning_chains(stacks) == {CHAINS["library"], CHAINS["thread"]}
    assert perf_counts(first.step("cycles").stdout) == {"cycles": sum(stacks.values())}
    # Two children use 700 ms each, and this processor makes a cycle every nanosecond.
    for file in "cycles", "perf-cycles":
        options = ["--symfs", first.folder.parent]
        weights = stacks_of(first, "cycles", *options, file=file, weight="period")
        assert weight_under(weights, "chains") == pytest.approx(1.4e9, rel=0.3), file


def test_stat_counts_the_cycles_of_children_as_perf_does(first):
    first.step("count")
    for file in "corecut.csv", "perf.csv":
        counts = dict(re.findall(r"(?m)^([\d.]+),\w*,([\w-]+)", (first.folder / file).read_text()))
        counts = {name: float(count) for count, name in counts.items()}
        assert counts["task-clock"] > 1300
        assert counts["cycles"] == pytest.approx(counts["task-clock"] * 1e6, rel=0.2), file
