"""`push -i`: what arrives, in what shape, and what is said when it does not.

Tests that take `server` also run against the real one that CORECUT_PYROSCOPE_URL names.
"""

import base64
import gzip
import itertools
import os
import subprocess
import time

import pytest

from support.interpreters import need_python
from support.needs import PROGRAMS, ROOT, need_tool
from support.peers.protobuf import field
from support.peers.pyroscope import AWAITED, CPU, OFF_CPU, Refusal, StandIn
from support.perfdata import Event, PythonFrame, Recording
from support.running import CORECUT

NOT_CONTACTED = "http://127.0.0.1:0"


@pytest.fixture
def push(corecut):
    """Sends perf.data, which holds one sample unless the test writes its own."""
    recording = Recording()
    recording.comm("app")
    recording.stack("main", "work", period=1000)
    recording.write(corecut.folder / "perf.data")

    def run(url, *options, service="shop", path="perf.data", variables=(), **more):
        environment = {**os.environ, **dict(variables)}
        arguments = ["--url", url, "--service", service, "-i", path, *options]
        return corecut("push", *arguments, env=environment, **more)

    return run


def test_cpu_and_off_cpu_arrive_as_two_types_by_process(corecut, push, server, service):
    recording = Recording(Event(), Event("offcpu-time"))
    recording.comm("python3")
    recording.comm("worker thread", tid=101)
    recording.comm("nginx", pid=200)
    parse = ["main", "_PyEval_EvalFrameDefault", PythonFrame("parse")]
    recording.stack(*parse, count=90, period=1)
    recording.stack(*parse, count=10, period=100, tid=101)
    recording.stack("main", "accept", period=7, pid=200)
    recording.stack("main", "read", period=5000, event=1)
    recording.write(corecut.folder / "perf.data")
    result = push(server.url, "--label", "zone=eu 1=é", service=service)
    assert result.stderr.endswith("102 samples taken, 102 sent\n") and result.stdout == ""
    labels = {"service_name": service, "host": "made-up", "zone": "eu 1=é"}
    assert server.stacks(**labels, process_name="python3") == {("main", "parse"): 1090}
    assert server.stacks(**labels, process_name="nginx") == {("main", "accept"): 7}
    assert server.stacks(OFF_CPU, **labels) == {("main", "read"): 5000}


def test_elapsed_time_is_not_sent_as_cpu_time(corecut, push, server, service):
    lines = ["# austin: 3.7.0", "# mode: full", "P1;T1;a.py:f:3 5,0,0", "P1;T1;a.py:f:3 20,1,0", ""]
    (corecut.folder / "austin").write_text("\n".join(lines))
    push(server.url, path="austin", service=service)
    elapsed = "process_wall_clock" + ":wall_clock:nanoseconds" * 2
    assert sum(server.stacks(service_name=service).values()) == 5000
    assert sum(server.stacks(elapsed, service_name=service).values()) == 25000


@pytest.mark.root
def test_each_kind_of_time_arrives_with_the_recordings_total(corecut, push, server, service):
    corecut(
        "record", "--wall", need_python(), "-Wignore", PROGRAMS / "python/awaiting.py", "ways", 1
    )
    push(server.url, service=service)
    for kind, event in (CPU, "cpu-clock"), (OFF_CPU, "offcpu-time"), (AWAITED, "await-time"):
        recorded = sum(corecut.stacks("-e", event, weight="period").values())
        assert sum(server.stacks(kind, service_name=service).values()) == recorded > 0


def test_processes_under_one_chosen_name_all_arrive(corecut, push, server, service):
    recording = Recording()
    for pid in range(200, 205):
        recording.comm(f"worker{pid}", pid=pid)
        recording.stack("main", "work", period=pid, pid=pid)
    recording.write(corecut.folder / "perf.data")
    push(server.url, "--label", "process_name=all", service=service)
    assert server.stacks(service_name=service, process_name="all") == {("main", "work"): 1010}
    if isinstance(server, StandIn):
        assert len(server.profiles) == 1


def test_names_that_look_alike_once_sent_all_arrive(corecut, push, server, service):
    recording = Recording(Event("probe:a-b"), Event("probe:a_b"))
    recording.comm(b"app\xff", pid=200)
    recording.comm(r"app\xff", pid=201)
    for second in 2, 22:
        for period, (event, pid) in enumerate(itertools.product([0, 1], [200, 201])):
            recording.stack("main", period=10**period, event=event, pid=pid, time=second * 10**9)
    recording.write(corecut.folder / "perf.data")
    push(server.url, service=service)
    kind = "process_probe_a_b" + ":probe_a_b:count" * 2
    assert server.stacks(kind, service_name=service) == {("main",): 2222}


@pytest.mark.parametrize("stacks, length", [(17000, 5), (1500, 3000)], ids=["samples", "bytes"])
def test_a_profile_over_the_limits_is_split(corecut, push, server, service, stacks, length):
    names = [f"f{number}".ljust(length, "x") for number in range(stacks)]
    (corecut.folder / "big").write_text("".join(f"main;{name} 2\n" for name in names))
    push(server.url, "--timeout", 120, "--patience", 120, path="big", service=service)
    arrived = server.stacks("process_samples:samples:count:samples:count", service_name=service)
    assert sum(arrived.values()) == 2 * stacks
    if isinstance(server, StandIn):
        assert set(arrived) == {("main", name) for name in names}
        times = [profile.content["time"] // 10**6 for profile in server.profiles]
        assert len(set(times)) == len(times) > 1


def test_what_the_server_would_cut_keeps_its_leaf_and_a_mark(corecut, push, stand_in):
    recording = Recording()
    recording.stack("main", *["recurse"] * 3000, "leaf")
    recording.write(corecut.folder / "perf.data")
    push(stand_in.url)
    assert stand_in.stacks() == {("[truncated]", *["recurse"] * 998, "leaf"): 1}
    names = [f"{number}{'é' * 40000}" for number in range(60)]
    (corecut.folder / "long").write_text(";".join(names) + " 1\n")
    push(stand_in.url, "--timeout", 120, "--patience", 120, path="long")
    (stack,) = stand_in.stacks("process_samples:samples:count:samples:count")
    assert stack[0] == "[truncated]" and stack[-1].startswith("59é") and stack[-1].endswith("é...")


def test_a_long_recording_arrives_interval_by_interval(corecut, push, stand_in):
    recording = Recording()
    for second in range(1, 51):
        recording.stack("main", time=second * 10**9)
    recording.write(corecut.folder / "perf.data")
    assert "as of now" in push(stand_in.url, "--every", "20").stderr
    contents = [profile.content for profile in stand_in.select()]
    assert [content["samples"][0]["values"] for content in contents] == [[20], [20], [10]]
    assert [content["time"] - contents[0]["time"] for content in contents] == [0, 20e9, 40e9]


def test_perfs_off_cpu_sums_go_with_the_last_interval(corecut, push, stand_in):
    recording = Recording(Event(), Event("offcpu-time"))
    recording.stack("main", time=10**9)
    recording.stack("main", time=21 * 10**9)
    recording.stack("main", "read", period=5000, event=1, time=2**64 - 2**32)
    recording.write(corecut.folder / "perf.data")
    push(stand_in.url)
    (blocked,) = stand_in.select(OFF_CPU)
    assert blocked.content["time"] == stand_in.select()[-1].content["time"]
    assert stand_in.stacks(OFF_CPU) == {("main", "read"): 5000}


def test_awkward_names_stay_text(corecut, push, stand_in):
    recording = Recording(Event("cpu/event=0x3c,name=a-b/"))
    recording.comm(b'a"b\\\n\xff')
    recording.stack(b"two\nlines\xfe", "</script>")
    recording.write(corecut.folder / "perf.data")
    push(stand_in.url, "--label", "host=chosen")
    (profile,) = stand_in.profiles
    assert (profile.labels["process_name"], profile.labels["host"]) == (r'a"b\\x0a\xff', "chosen")
    assert list(stand_in.stacks(profile.type)) == [(r"two\x0alines\xfe", "</script>")]


def test_a_recording_without_samples_sends_nothing(corecut, push, stand_in):
    Recording().write(corecut.folder / "perf.data")
    assert "0 samples taken" in push(stand_in.url).stderr and not stand_in.requests


def test_a_recording_that_is_too_old_is_explained(corecut, push, server, service):
    corecut("export", "-o", "new.pb.gz")
    then = time.time_ns() - 3 * 3600 * 10**9
    content = gzip.decompress((corecut.folder / "new.pb.gz").read_bytes())
    (corecut.folder / "old.pb").write_bytes(content + field(9, then))
    error = push(server.url, path="old.pb", service=service, status=1).stderr
    assert "ingestion window" in error and "3.0 hours old" in error and "--now" in error
    push(server.url, "--now", path="old.pb", service=service)
    assert server.stacks(service_name=service) == {("main", "work"): 1000}


def test_failures_are_retried_with_backoff_and_the_same_bytes(push, stand_in):
    stand_in.faults += [(500, "oops"), (503, "later"), "store and close"]
    result = push(stand_in.url, "--patience", "120")
    assert "500 (oops)" in result.stderr and "1 sent" in result.stderr
    assert len(stand_in.requests) == 4 and len({each.body for each in stand_in.requests}) == 1
    first, second, third, _ = (request.time for request in stand_in.requests)
    assert second - first > 0.18 and third - second > 0.37


@pytest.mark.parametrize(
    "fault, copies, is_told",
    [("store and close", 2, True), ((504, "timeout"), 1, True), ((429, "slow down"), 1, False)],
)
def test_samples_that_may_count_twice_are_told(corecut, push, stand_in, fault, copies, is_told):
    write_two_types(corecut)
    stand_in.faults += [None, fault]
    error = push(stand_in.url, "--patience", "120").stderr
    assert ("20 samples were sent more than once" in error) == is_told
    assert sum(stand_in.stacks().values()) == 2
    assert sum(stand_in.stacks(OFF_CPU).values()) == 20 * copies
    stand_in.compact()
    assert sum(stand_in.stacks(OFF_CPU).values()) == 20


def write_two_types(corecut):
    """Each of two processes has one sample on the CPU and ten off it, all with a period of 1."""
    recording = Recording(Event(), Event("offcpu-time"))
    for pid in 200, 201:
        recording.comm(f"worker{pid}", pid=pid)
        recording.stack("main", "work", pid=pid)
        recording.stack("main", "read", pid=pid, event=1, count=10)
    recording.write(corecut.folder / "perf.data")


@pytest.mark.parametrize(
    "status, arrived, account", [(400, 2, "2 sent, 20 refused"), (429, 22, "22 sent")]
)
def test_the_account_is_true_if_one_profile_fails(
    corecut, push, stand_in, status, arrived, account
):
    write_two_types(corecut)
    stand_in.verdicts += [None, Refusal("not this one", status)]
    error = push(stand_in.url, "--patience", "120", status=int(status == 400)).stderr
    assert error.endswith(f"22 samples taken, {account}\n")
    assert sum((stand_in.stacks() + stand_in.stacks(OFF_CPU)).values()) == arrived


def test_hosts_and_intervals_with_equal_stacks_all_arrive(corecut, push, server, service):
    recording = Recording()
    for tenth in range(5):
        recording.stack("main", time=10**9 + tenth * 10**8)
    recording.write(corecut.folder / "perf.data")
    push(server.url, "--every", "0.1", service=service)
    assert server.stacks(service_name=service) == {("main",): 5}
    corecut("export", "-o", "new.pb.gz")
    content = gzip.decompress((corecut.folder / "new.pb.gz").read_bytes())
    (corecut.folder / "dated.pb").write_bytes(content + field(9, time.time_ns()))
    for host in "ab":
        push(server.url, "--label", f"host={host}", path="dated.pb", service=service)
    assert server.stacks(service_name=service) == {("main",): 15}


def test_retry_after_is_honoured(push, stand_in):
    stand_in.faults.append((429, "slow down", {"Retry-After": "2"}))
    push(stand_in.url)
    first, second = stand_in.requests
    assert second.time - first.time >= 2 and stand_in.profiles


def test_a_pause_beyond_patience_is_explained(push, stand_in):
    stand_in.lasting_fault = (429, "slow down", {"Retry-After": "600"})
    error = push(stand_in.url, status=1).stderr
    assert "600 seconds" in error and "--patience" in error and "trying again" not in error


def test_an_interrupted_push_accounts_for_its_samples(corecut, push, stand_in):
    stand_in.lasting_fault = (503, "starting")
    options = ["--url", stand_in.url, "--service", "shop", "--patience", "60", "--now"]
    with subprocess.Popen(
        [CORECUT, "push", *options, "-i", corecut.folder / "perf.data"],
        stderr=subprocess.PIPE,
        text=True,
    ) as pusher:
        assert "trying again" in pusher.stderr.readline()
        pusher.terminate()
        assert "1 not sent" in pusher.stderr.read() and pusher.wait() == 1


def test_a_hanging_or_absent_server_is_given_up_on(push, stand_in):
    stand_in.lasting_fault = "hang"
    assert "1 not sent" in push(stand_in.url, "--patience", "0.5", status=1).stderr
    stand_in.stop()
    error = push(stand_in.url, "--patience", "0.5", status=1).stderr
    assert "cannot reach the server" in error and "1 not sent" in error


@pytest.mark.parametrize("status", [302, 400, 401, 413])
def test_a_refusal_is_shown_and_not_retried(push, stand_in, status):
    stand_in.lasting_fault = (status, 'label "x" is bad', {"Location": stand_in.url})
    error = push(stand_in.url, status=1).stderr
    assert f'{status} (label "x" is bad)' in error and "1 refused" in error
    assert len(stand_in.requests) == 1


def test_the_url_may_have_a_path(push):
    with StandIn(prefix="/profiles") as stand_in:
        push(stand_in.url + "/")
        assert "check that --url" in push(stand_in.url + "/wrong", status=1).stderr


def test_credentials_come_from_the_environment_or_a_file(corecut, push, stand_in):
    (corecut.folder / "token").write_text("from-file\n")
    (corecut.folder / "basic").write_text("ann:pass:word\r\n")
    push(stand_in.url)
    push(stand_in.url, "--tenant", "team-a", variables={"CORECUT_PUSH_TOKEN": "secret"})
    push(stand_in.url, variables={"CORECUT_PUSH_USER": "bo", "CORECUT_PUSH_PASSWORD": "é w"})
    push(stand_in.url, "--token-file", "token")
    push(stand_in.url, "--basic-auth-file", "basic")
    assert [request.headers["Authorization"] for request in stand_in.requests] == [
        None,
        "Bearer secret",
        "Basic " + base64.b64encode("bo:é w".encode()).decode(),
        "Bearer from-file",
        "Basic " + base64.b64encode(b"ann:pass:word").decode(),
    ]
    tenants = [request.headers["X-Scope-OrgID"] for request in stand_in.requests]
    assert tenants[:2] == [None, "team-a"]


def test_credentials_stay_out_of_messages(push, stand_in):
    encoded = base64.b64encode(b"ann:hunter2").decode()
    stand_in.lasting_fault = (401, f"hunter2 in Basic {encoded} is wrong")
    login = {"CORECUT_PUSH_USER": "ann", "CORECUT_PUSH_PASSWORD": "hunter2"}
    errors = [
        push(stand_in.url, variables=login, status=1).stderr,
        push(stand_in.url.replace("//", "//ann:hunter2@"), status=2).stderr,
        push(stand_in.url, variables={"CORECUT_PUSH_TOKEN": "hunter2\nX: y"}, status=2).stderr,
        push(stand_in.url, "--token-file", "hunter2", status=1).stderr,
    ]
    assert "[hidden] in Basic [hidden] is wrong" in errors[0]
    assert not any("hunter2" in error for error in errors) and len(stand_in.requests) == 1


def test_a_reason_is_decoded_before_credentials_are_hidden(push, stand_in):
    stand_in.lasting_fault = (401, "caf\u00e9s3cret is \u2260 the password")
    login = {"CORECUT_PUSH_USER": "ann", "CORECUT_PUSH_PASSWORD": "caf\u00e9s3cret"}
    error = push(stand_in.url, variables=login, status=1).stderr
    assert "([hidden] is \u2260 the password)" in error


def make_certificate(folder, address):
    files = folder / f"{address}.pem", folder / f"{address}.key"
    command = [need_tool("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes", "-days", "2"]
    command += ["-subj", "/CN=test", "-addext", f"subjectAltName=IP:{address}"]
    subprocess.run([*command, "-out", files[0], "-keyout", files[1]], check=True)
    return files


def test_certificates_are_verified(push, tmp_path):
    right, wrong = (make_certificate(tmp_path, address) for address in ("127.0.0.1", "127.0.0.2"))
    with StandIn(right) as stand_in:
        assert "--ca-file" in push(stand_in.url, status=1).stderr and not stand_in.requests
        push(stand_in.url, "--ca-file", right[0])
        push(stand_in.url, variables={"SSL_CERT_FILE": str(right[0])})
        assert len(stand_in.profiles) == 2
    with StandIn(wrong) as stand_in:
        assert "cannot be trusted" in push(stand_in.url, "--ca-file", wrong[0], status=1).stderr
        assert not stand_in.requests


@pytest.mark.parametrize(
    "options, complaint",
    [
        (["--url", "127.0.0.1:0"], "lacks http://"),
        (["--url", "file:///dev/null"], "lacks http://"),
        (["--url", "http://"], "malformed"),
        (["--url", "http://127.0.0.1:port"], "malformed"),
        (["--url", "http://[::1"], "malformed"),
        (["--url", NOT_CONTACTED + "/?key=1"], "query"),
        (["--label", "zone"], "KEY=VALUE"),
        (["--label", "1st=a"], "no label name"),
        (["--label", "a-b=c"], "no label name"),
        (["--label", "a="], "empty"),
        (["--label", "a=\udcff"], "UTF-8"),
        (["--label", "a=" + "x" * 2049], "too long"),
        (["--label", "__name__=a"], "the server's"),
        (["--label", "service_name=a"], "--service"),
        (["--label", "a=1", "--label", "a=2"], "twice"),
        ([f"--label=l{number}=x" for number in range(30)], "at most 24"),
        (["--service", ""], "empty"),
        (["--tenant", "a\r\nb"], "no tenant"),
        (["--every", "0"], "length of time"),
        (["-i", "perf.data"], "samples nothing"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_settings_are_refused_before_anything_runs(corecut, options, complaint):
    arguments = ["--url", NOT_CONTACTED, "--service", "shop", *options, "--", "touch", "ran"]
    error = corecut("push", "--queue", "queue", *arguments, status=2).stderr
    assert complaint in error and error.count("\n") == 1
    assert not os.listdir(corecut.folder)


def test_there_is_no_default_url(corecut):
    assert "no default server" in corecut("push", "--service", "a", "-i", "x", status=2).stderr


def test_systemd_accepts_the_unit(tmp_path):
    unit = (ROOT / "packaging/corecut-push.service").read_text()
    copy = tmp_path / "corecut-push.service"
    copy.write_text(unit.replace("ExecStart=corecut", f"ExecStart={CORECUT}"))
    command = [need_tool("systemd-analyze"), "verify", "--man=no", copy]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0 and "corecut-push" not in result.stderr, result.stderr
