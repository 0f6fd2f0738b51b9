"""`push` while sampling: every sample is accounted for, whatever the server does."""

import json
import os
import re
import resource
import signal
import subprocess
import time
import uuid

import pytest

from support.interpreters import need_python
from support.needs import PROGRAMS
from support.peers.pyroscope import OFF_CPU, StandIn
from support.perfdata import Event, Recording
from support.recording import wait_for_work, wait_until
from support.running import CORECUT
from support.unprivileged import open_folder, refusing, run_unprivileged

PERIOD = 10**9 // 99


def load(*arguments):
    return [need_python(), PROGRAMS / "push_load.py", *arguments]


class Pusher:
    def __init__(self, folder, url, options, service="shop", variables=()):
        self.log = folder / f"log-{time.monotonic_ns()}"
        command = [CORECUT, "push", "--url", url, "--service", service, "--every", "0.2", *options]
        # Samples are counted by their period, so it is fixed. The agent's would vary all the same,
        # and without shmget it steps aside.
        command.insert(2, f"-c{PERIOD}")
        command = [*refusing("shmget"), *command] if os.geteuid() else command
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command,
                cwd=folder,
                env={**os.environ, "XDG_STATE_HOME": str(folder), **dict(variables)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )

    def said(self, text):
        return text in self.log.read_text()

    def finish(self, status=0):
        """Closes the load's input. Returns the counts in the last line, by the word after each."""
        self.output = self.process.communicate()[0]
        lines = self.log.read_text().splitlines()
        assert self.process.returncode == status, lines
        return {word: int(count) for count, word in re.findall(r" (\d+) (\w+)", lines[-1])}


@pytest.fixture
def start(tmp_path, perf_events):
    started = []

    def start_one(url, *options, **more):
        started.append(Pusher(tmp_path, url, options, **more))
        return started[-1]

    yield start_one
    for pusher in started:
        if pusher.process.poll() is None:
            pusher.process.kill()
            pusher.process.communicate()


@pytest.fixture
def target():
    with subprocess.Popen(load(), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process
        process.communicate()


def arrived(server, **selector):
    """Counts once what was sent again after a lost reply."""
    if isinstance(server, StandIn):
        server.compact()
    return sum(server.stacks(**selector).values()) / PERIOD


def parcels(folder):
    return list(folder.rglob("*.parcel"))


@pytest.mark.root
def test_a_command_arrives_with_its_python_stacks_and_blocked_time(start, server, service):
    secret = {"CORECUT_PUSH_TOKEN": "secret"}
    options = ["--off-cpu", "--duration", "3", "--", *load("0.003")]
    pusher = start(server.url, *options, service=service, variables=secret)
    pusher.process.wait()
    counts = pusher.finish()
    assert counts["samples"] == counts["sent"] and pusher.output == "ready\n"
    labels = {"service_name": service, "process_name": "python3", "host": os.uname().nodename}
    on_cpu = [
        [name for name in stack if name in ("serve", "crunch")] for stack in server.stacks(**labels)
    ]
    assert ["serve", "crunch"] in on_cpu
    blocked = server.stacks(OFF_CPU, **labels)
    assert "serve" in blocked.most_common(1)[0][0]


def test_every_sample_arrives_once_through_refusals_hangs_and_restarts(start, stand_in):
    stand_in.faults += [
        None,
        (503, "down"),
        None,
        "hang",
        None,
        (429, "slow", {"Retry-After": "1"}),
    ]
    stand_in.faults += [None, "store and hang", None, "store and close", None]
    pusher = start(stand_in.url, "--timeout", "2", "--patience", "100", "--", *load())
    wait_until(lambda: not stand_in.faults)
    stand_in.stop()
    time.sleep(1)
    stand_in.start()
    before = len(stand_in.profiles)
    wait_until(lambda: len(stand_in.profiles) > before + 15)
    counts = pusher.finish()
    assert counts["samples"] == counts["sent"] == arrived(stand_in)
    assert arrived(stand_in) * PERIOD / 1e9 == pytest.approx(float(pusher.output.split()[1]), 0.2)
    spans = sorted({(p.content["time"], p.content["duration"]) for p in stand_in.select()})
    joins = [start + length - after for (start, length), (after, _) in zip(spans, spans[1:])]
    # An interval in which the load got no CPU has no profile. After a late one, it may be short.
    assert all(join == 0 or join < -1e6 for join in joins) and joins.count(0) > 10


def test_sampling_goes_on_while_the_server_hangs(start, stand_in, tmp_path):
    stand_in.faults.append("hang")
    pusher = start(stand_in.url, "--timeout", "200", "--", *load())
    wait_until(lambda: not stand_in.faults and len(parcels(tmp_path)) > 5)
    assert len(stand_in.requests) == 1
    stand_in.stop()
    stand_in.start()
    assert pusher.finish()["samples"] == arrived(stand_in) and not parcels(tmp_path)


def test_term_sends_what_is_left_and_leaves_the_target(start, server, service, target, tmp_path):
    pusher = start(server.url, "--every", "1h", "-p", str(target.pid), service=service)
    status = open(f"/proc/{pusher.process.pid}/status")
    with status:
        wait_until(lambda: catches_term(status))
    wait_for_work(target.pid, 1)
    pusher.process.terminate()
    assert pusher.finish()["samples"] == arrived(server, service_name=service) > 0
    assert target.poll() is None


def catches_term(status):
    status.seek(0)
    caught = int(re.search(r"SigCgt:\s+(\w+)", status.read())[1], 16)
    return caught >> (signal.SIGTERM - 1) & 1


def test_the_queue_outlives_an_end_and_a_kill(start, stand_in, target, tmp_path):
    stand_in.stop()
    options = ["--patience", "0.2", "-p", str(target.pid)]
    first = start(stand_in.url, *options)
    wait_until(lambda: len(parcels(tmp_path)) >= 2)
    first.process.terminate()
    counts = first.finish(status=1)
    assert counts["queued"] == counts["samples"] and first.said("the next run sends them")
    before = len(parcels(tmp_path))
    second = start(stand_in.url, *options)
    wait_until(lambda: len(parcels(tmp_path)) >= before + 2)
    second.process.kill()
    second.process.communicate()
    assert second.said(f"{counts['queued']} samples of an earlier run")
    waiting = [path.read_bytes() for path in sorted(parcels(tmp_path))]
    stand_in.start()
    start(stand_in.url, "--tenant", "other", "--", "sleep", "0").finish()
    stand_in.requests.clear()
    start(stand_in.url, "--", "true").finish()
    assert [request.body for request in stand_in.requests[: len(waiting)]] == waiting
    assert not parcels(tmp_path)


def test_one_run_sends_what_several_left(start, stand_in, target, tmp_path):
    stand_in.stop()
    pair = [start(stand_in.url, "--patience", "0.2", "-p", str(target.pid)) for _ in range(2)]
    wait_until(lambda: len({path.parent for path in parcels(tmp_path)}) == 2)
    for pusher in pair:
        pusher.process.terminate()
    queued = [pusher.finish(status=1)["queued"] for pusher in pair]
    stand_in.start()
    counts = start(stand_in.url, "--", "true").finish()
    assert arrived(stand_in) == sum(queued) + counts["samples"] and not parcels(tmp_path)
    # With equal labels, the server would keep one of two profiles from the same millisecond.
    assert arrived(stand_in, push_slot="2") == queued[pair[1].said("-2; the next run")]


def test_a_queued_request_with_several_profiles_is_sent_whole(
    start, corecut, stand_in, server, service, tmp_path
):
    """Earlier releases queued such requests, and gave each profile an id."""
    recording = Recording(Event(), Event("offcpu-time"))
    recording.stack("main", "work", period=3)
    recording.stack("main", "read", period=5, event=1)
    recording.write(corecut.folder / "perf.data")
    corecut("push", "--url", stand_in.url, "--service", service, "-i", "perf.data")
    series = [json.loads(request.body)["series"][0] for request in stand_in.requests]
    for each in series:
        each["samples"][0]["ID"] = str(uuid.uuid4())
        each["labels"].append({"name": "release", "value": "old"})
    (tmp_path / "q").mkdir(0o700)
    (tmp_path / f"q/{1:020}-{time.time_ns()}-2.parcel").write_text(json.dumps({"series": series}))
    counts = start(server.url, "--queue", "q", "--", "true", service=service).finish()
    assert counts["sent"] == counts["samples"] + 2
    assert server.stacks(service_name=service, release="old") == {("main", "work"): 3}
    assert server.stacks(OFF_CPU, service_name=service, release="old") == {("main", "read"): 5}


def test_a_full_queue_drops_the_oldest_and_says_so(start, stand_in, tmp_path):
    stand_in.stop()
    pusher = start(stand_in.url, "--queue", "q", "--queue-size", "0.01", "--", *load())
    wait_until(lambda: pusher.said("the queue is at its cap of 10000 bytes"))
    pusher.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, pusher.process.pid, os.WSTOPPED)
    size = sum(path.stat().st_size for path in parcels(tmp_path))
    pusher.process.send_signal(signal.SIGCONT)
    assert 0 < size <= 10000
    stand_in.start()
    counts = pusher.finish(status=1)
    assert counts["samples"] - counts["dropped"] == counts["sent"] == arrived(stand_in)


def test_a_refused_profile_is_dropped_and_the_rest_go_on(start, stand_in):
    stand_in.faults.append((400, "no good"))
    pusher = start(stand_in.url, "--", *load())
    wait_until(lambda: stand_in.profiles)
    counts = pusher.finish(status=1)
    assert pusher.said("400 (no good)")
    assert counts["samples"] - counts["refused"] == arrived(stand_in)
    assert len({request.body for request in stand_in.requests}) == len(stand_in.requests)


def test_a_renewed_token_is_picked_up(start, stand_in, tmp_path):
    (tmp_path / "token").write_text("old")
    pusher = start(stand_in.url, "--token-file", "token", "--", *load())
    wait_until(lambda: stand_in.requests)
    (tmp_path / "renewed").write_text("new")
    (tmp_path / "renewed").replace(tmp_path / "token")
    wait_until(lambda: stand_in.requests[-1].headers["Authorization"] == "Bearer new")
    pusher.finish()


def test_a_queue_belongs_to_one_push_and_one_user(start, stand_in, corecut, tmp_path):
    pusher = start(stand_in.url, "--queue", "q", "--", *load())
    wait_until(lambda: stand_in.requests)
    (tmp_path / "link").symlink_to("q")
    (tmp_path / "open").mkdir()
    (tmp_path / "open").chmod(0o777)
    for folder, complaint in {
        "q": "is using",
        "link": "cannot open",
        "open": "other users",
    }.items():
        options = ["--url", stand_in.url, "--service", "shop", "--queue", folder]
        assert complaint in corecut("push", *options, "--", "true", status=1).stderr
    pusher.finish()


def test_a_queue_that_cannot_be_written_is_reported(corecut, stand_in):
    options = ["--url", stand_in.url, "--service", "shop", "--queue", "q", "--"]
    error = corecut(
        "push",
        *options,
        *[need_python(), "-c", "sum(range(10**7))"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
        status=1,
    ).stderr
    assert re.search(r"(\d+) samples taken, 0 sent, \1 dropped", error)
    assert "q cannot be written" in error and os.listdir(corecut.folder / "q") == ["lock"]


def test_without_privileges_or_perf_events(stand_in):
    script = "import time\ndef spin():\n  while time.process_time() < 1: pass\nspin()"
    options = ["--url", stand_in.url, "--service", "shop", "--every", "0.3", "--queue", "q", "--"]
    command = ["push", *options, need_python(), "-c", script]
    run_unprivileged(open_folder(), *command, refuse=["perf_event_open"])
    spun = sum(value for stack, value in stand_in.stacks().items() if "spin" in stack)
    assert spun == pytest.approx(1e9, rel=0.15) and len(stand_in.profiles) > 2
