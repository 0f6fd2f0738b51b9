"""`stat`, `list`, `doctor` and `push` on Debian's stock kernel: whole CPUs, and ordinary users."""

import json
import re

import pytest

from support.guests.boot import run_guest
from support.peers.pyroscope import check_profile, profiles_in

pytestmark = pytest.mark.vm

CONTAINER = "0123456789abcdef" * 4
GROUP = f"/sys/fs/cgroup/docker-{CONTAINER}.scope"
WRITES = "-x, -e syscalls:sys_enter_write --filter 'count == 777'"
DD = "dd if=/dev/zero of=/dev/null bs=777 count=42 status=none"

STEPS = {
    "stock": "cat /proc/sys/kernel/perf_event_paranoid",
    "whole": "corecut stat -a -- sleep 1",
    "places": f"""
        mkdir {GROUP}
        corecut stat {WRITES} -a -- {DD}
        corecut stat {WRITES} -C 1 -- sh -c 'taskset 1 {DD}; taskset 2 {DD}; taskset 2 {DD}'
        corecut stat {WRITES} -G {GROUP} -- sh -c '{DD}; echo $$ >{GROUP}/cgroup.procs; {DD}'
    """,
    "list": "corecut list --details block:block_rq_insert",
    "root": "corecut doctor --json",
    "user": "su tester -c 'corecut doctor --json'",
    "rusage": "su tester -c 'corecut stat -x, -- true'",
    "refused": "su tester -c 'corecut stat -a -- true'",
    # Nothing listens in the guest, so the requests stay in the queue and come back with /out.
    "push": f"""
        STATE_DIRECTORY=/out corecut push --url http://127.0.0.1:4040 --service vm --every 5 \
            --patience 0.1 -a -- sh -c '
            sh -c "echo \\$\\$ >{GROUP}/cgroup.procs; exec python3 -c \\"sum(range(10**7))\\""
            timeout 1 yes >/dev/null; sleep 1'
    """,
    "unlock": """
        for check in perf_events kernel_frames whole_system; do
            su tester -c 'corecut doctor --json' | python3 -c "import json, sys
print(json.load(sys.stdin)['checks']['$check']['unlock'].removeprefix('sudo '))" | sh >&2
            su tester -c 'corecut doctor --json'
        done
    """,
    "unlocked": "su tester -c 'corecut stat -a -x, -e cpu-clock -- true'",
}


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    return run_guest(tmp_path_factory.mktemp("guest"), STEPS)


def working(text):
    return {name for name, check in json.loads(text)["checks"].items() if check["works"]}


def test_the_guest_is_a_stock_debian(guest):
    assert guest.step("stock").stdout == "3\n"


def test_stat_counts_every_cpu(guest):
    text = guest.step("whole").stderr
    assert "'system wide'" in text
    assert float(re.search(r"([\d.]+) CPUs utilized", text)[1]) == pytest.approx(2, rel=0.25)


def test_stat_counts_in_the_system_on_a_cpu_and_in_a_control_group(guest):
    assert re.findall(r"(?m)^\d+", guest.step("places").stderr) == ["42", "84", "42"]


def test_list_needs_no_mounted_tracefs(guest):
    assert "unsigned int nr_sector" in guest.step("list").stdout


def test_doctor_tells_root_from_an_ordinary_user(guest):
    needs_rights = {"bpf", "perf_events", "kernel_frames", "kernel_names", "tracepoints"}
    assert working(guest.step("root").stdout) >= needs_rights | {"record", "whole_system"}
    assert working(guest.step("user").stdout) & (needs_rights | {"record"}) == {"record"}


def test_each_of_doctors_commands_unlocks_its_part_and_no_more(guest):
    parts = ["perf_events", "kernel_frames", "whole_system"]
    after = [working(line) & set(parts) for line in guest.step("unlock").stdout.splitlines()]
    assert after == [set(parts[:1]), set(parts[:2]), set(parts)]
    assert "cpu-clock" in guest.step("unlocked").stderr


def test_stat_without_perf_events(guest):
    assert re.search(r"(?m)^\d+,,page-faults", guest.step("rusage").stderr)
    assert "perf_event_paranoid=0" in guest.step("refused", status=1).stderr


def test_push_labels_a_container_that_has_ended_and_leaves_out_idle_time(guest):
    said = guest.step("push", status=1).stderr
    assert re.search(r"\d+ idle and left out, \d+ queued in /out/queue-", said)
    profiles = [
        profile
        for path in guest.folder.rglob("*.parcel")
        for labels, sample in profiles_in(path.read_bytes())
        for profile in check_profile(labels, sample)
    ]
    places = {(each.labels["process_name"], each.labels.get("container_id")) for each in profiles}
    assert {("python3", CONTAINER), ("yes", None)} <= places and ("python3", None) not in places
