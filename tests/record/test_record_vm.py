"""`record` on Debian's stock kernel: its verifier, tracepoints, and the whole system."""

import re

import pytest

from support.guests.boot import run_guest
from support.recording import (
    SCENES,
    closing,
    counts,
    load_program,
    perf_counts,
    share_under,
    weight_under,
)
from support.running import Corecut

pytestmark = pytest.mark.vm

FOUR_EVENTS = ["block:block_rq_insert", "cpu-clock", "cpu-clock:k", "skb:consume_skb"]
PROBES = ["probe:ask", "probe_libc:getppid", "syscalls:sys_enter_getppid"]
PLAY = "python3 /programs/record_scenes.py"
# A request is inserted only where there is a scheduler to hold it.
SCHEDULER = "echo mq-deadline > /sys/block/vdb/queue/scheduler"
STEPS = {
    "command": f"corecut record --method bpf -F 249 -o command.data -- {PLAY} busy 0.5",
    "system": f"""
        {SCHEDULER}
        corecut record -a -o system.data -e {",".join(FOUR_EVENTS)} -- sh -ec '
            {PLAY} traffic /dev/vdb
            dd if=/dev/zero of=/dev/vdb bs=64k count=100 2>/dev/null; sync
            dd if=/dev/vdb of=/dev/null bs=4k count=1500 iflag=direct 2>/dev/null
            sleep 0.3'
        perf report --stats -i system.data
        perf script -F ip,sym -i system.data >system.txt
    """,
    "filter": f"""
        {SCHEDULER}
        corecut record -o filter.data -e 'block:block_rq_i*' --filter 'bytes == 4096' \\
            -e 'block:block_rq_insert/name=large/' --filter 'bytes > 4096' \\
            -- {PLAY} traffic /dev/vdb
        perf script -i filter.data -F event,trace
    """,
    "switches": """
        corecut record -a --switch-events -o switches.data -- sleep 0.1
        perf script --show-switch-events -F comm,tid,time -i switches.data
    """,
    "cpu": """
        taskset 1 dd if=/dev/zero of=/dev/null & other=$!
        corecut record -C 1 -F 199 -o cpu.data -- taskset 2 /programs/load burn 400
        kill $other
    """,
    "cgroup": f"""
        mkdir /sys/fs/cgroup/inside
        dd if=/dev/zero of=/dev/null & other=$!
        corecut record -G inside -F 199 -o cgroup.data -- sh -ec '
            echo $$ > /sys/fs/cgroup/inside/cgroup.procs; exec {PLAY} busy 0.5'
        kill $other
    """,
    "running": f"""
        mkfifo /tmp/input /tmp/output
        {PLAY} serve </tmp/input >/tmp/output &
        exec 3>/tmp/input 4</tmp/output
        read ready <&4
        corecut record -a --off-cpu -F 199 -o running.data --duration 1.5
    """,
    "groups": f"""
        cd /sys/fs/cgroup
        mkdir -p outer/inner apart
        echo $$ > outer/inner/cgroup.procs
        mkfifo /tmp/ready
        sleep 1000 | {PLAY} serve >/tmp/ready &
        echo $$ > cgroup.procs
        read ready </tmp/ready
        cd /out
        corecut record -G outer/inner -G outer -G apart --off-cpu -F 99 -o groups.data --duration 1
        echo 1 > /sys/fs/cgroup/outer/cgroup.kill
    """,
    "refused": "su tester -c 'corecut record -a -o /tmp/refused.data true'",
    # Last, as it leaves one CPU: with two, QEMU's guest has locked up on enabling a kprobe.
    "probes": f"""
        echo 0 > /sys/devices/system/cpu/cpu1/online
        mount -t tracefs none /sys/kernel/tracing
        echo 'p:probe/ask __x64_sys_getppid' > /sys/kernel/tracing/kprobe_events
        perf probe -x /lib/x86_64-linux-gnu/libc.so.6 getppid
        corecut record --method bpf -o probes.data -e {",".join(PROBES)} -- {PLAY} ask_parent
    """,
}


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    return run_guest(tmp_path_factory.mktemp("guest"), STEPS, files=[SCENES, load_program()])


@pytest.fixture
def corecut(guest):
    """Reads the guest's recordings here, where the kernel is another."""
    return Corecut(guest.folder)


def test_the_older_verifier_accepts_the_program(guest, corecut):
    assert closing(guest.step("command").stderr)["truncated"] < 2
    stacks = corecut.stacks("-i", "command.data")
    busy = [stack for stack in stacks if "busy (record_scenes.py)" in stack]
    assert sum(stacks[stack] for stack in busy) > 20
    assert all(stack[1] == "_start" and "[gap]" not in stack for stack in busy)


def test_four_events_over_the_whole_system(guest, corecut):
    report = corecut.json("report", "--json", "-i", "system.data")
    assert list(counts(report)) == FOUR_EVENTS and min(counts(report).values()) >= 40
    assert counts(report) == perf_counts(guest.step("system").stdout)
    text = corecut("report", "--stdio", "--no-children", "-g", "none", "-i", "system.data").stdout
    assert all(f"of event '{name}'" in text for name in FOUR_EVENTS)
    rows = {event["name"]: event["rows"] for event in report["events"]}
    assert any(row["comm"].startswith("kworker/") for part in rows.values() for row in part)
    assert any(row["comm"] == "swapper" and "idle" in row["symbol"] for row in rows["cpu-clock"])
    in_module = [row for row in rows["cpu-clock:k"] if row["dso"] == "[virtio_blk]"]
    assert any(row["symbol"].startswith("virt") for row in in_module)
    assert all(row["dso"].startswith("[") for row in rows["cpu-clock:k"] if row["self"])
    assert " virtblk_" in (guest.folder / "system.txt").read_text()


def test_a_tracepoint_shows_the_python_line_that_caused_it(guest, corecut):
    guest.step("system")
    line = SCENES.read_text().splitlines().index("        os.write(disk, block)") + 1
    disk = corecut.stacks("-i", "system.data", "-e", "block:block_rq_insert", "--lines")
    assert weight_under(disk, f"write_blocks (record_scenes.py:{line})") == 40
    network = corecut.stacks("-i", "system.data", "-e", "skb:consume_skb")
    assert weight_under(network, "send_packets (record_scenes.py)") >= 100


def test_wildcards_and_filters_choose_the_hits(guest, corecut):
    listed = guest.step("filter").stdout
    found = counts(corecut.json("report", "--json", "-i", "filter.data"))
    assert found["block:block_rq_insert"] == 40 and "block:block_rq_issue" in found
    assert not found.get("large") and listed.count("block:block_rq_insert: 254,16 WS 4096") == 40


def test_cpus_can_be_chosen(guest, corecut):
    guest.step("cpu")
    assert set(corecut("script", "-i", "cpu.data", "-F", "cpu").stdout.split()) == {"[001]"}
    assert weight_under(corecut.stacks("-i", "cpu.data"), "burn") > 15


def test_a_control_group_can_be_chosen(guest, corecut):
    guest.step("cgroup")
    stacks = corecut.stacks("-i", "cgroup.data")
    assert {stack[0] for stack in stacks} <= {"sh", "python3"}
    assert weight_under(stacks, "busy (record_scenes.py)") > 15


def test_sleepers_in_control_groups_are_charged_and_nested_groups_count_once(guest, corecut):
    guest.step("groups")
    blocked = corecut.stacks("-i", "groups.data", "-e", "offcpu-time", weight="period")
    assert {stack[0] for stack in blocked} == {"python3", "sleep"}
    asleep = weight_under(blocked, "sleeper (record_scenes.py)")
    wall = corecut.stacks("-i", "groups.data", "--wall", weight="period")
    assert asleep > 0.8e9 and 0 < weight_under(wall, "old_worker (record_scenes.py)") < 1.3 * asleep


@pytest.mark.parametrize("event", PROBES)
def test_kprobes_and_uprobes_have_mixed_stacks(guest, corecut, event):
    guest.step("probes")
    stacks = corecut.stacks("-i", "probes.data", "-e", event)
    assert weight_under(stacks, "ask_parent (record_scenes.py)") == 30
    assert all(stack[1] == "_start" and "getppid" in ";".join(stack) for stack in stacks)


def test_running_interpreters_are_found_across_the_system(guest, corecut):
    guest.step("running")
    running = corecut.stacks("-i", "running.data", "-e", "cpu-clock", "--comms", "python3")
    assert share_under(running, "old_worker (record_scenes.py)") > 0.9
    blocked = corecut.stacks("-i", "running.data", "-e", "offcpu-time", weight="period")
    assert weight_under(blocked, "sleeper (record_scenes.py)") > 1.3e9
    assert not any(stack[0].startswith(("swapper", "kworker")) for stack in blocked)


def test_an_ordinary_user_is_told_what_the_whole_system_needs(guest):
    (line,) = guest.step("refused", status=1).stderr.splitlines()
    assert "perf_event_paranoid is 3" in line and "sudo" in line


def test_switches_of_the_whole_system_name_both_threads(guest, corecut):
    ours = corecut("script", "--show-switch-events", "-F", "comm,tid,time", "-i", "switches.data")
    for listing in (ours.stdout, guest.step("switches").stdout):
        assert re.search(r"sleep +\d+ .* PERF_RECORD_SWITCH_CPU_WIDE OUT +next pid/tid", listing)
        assert re.search(r"sleep +\d+ .* PERF_RECORD_SWITCH_CPU_WIDE IN +prev pid/tid", listing)
