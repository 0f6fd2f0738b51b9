"""A stand-in for Pyroscope's push API on loopback, and a client that reads a real server back.

The stand-in follows push.v1.PusherService in Connect's JSON encoding and the default limits of
Pyroscope's distributor. Go's pprof library decodes each profile. It is stricter than the server:
what the server would silently cut (depth, long symbols) it refuses, and it has the faults of both
of the server's kinds of storage.
"""

import base64
import collections
import contextlib
import gzip
import http.server
import json
import os
import re
import socket
import ssl
import subprocess
import threading
import time
import urllib.request
from dataclasses import dataclass

from support.peers.go_pprof import decode, decoder

PUSH_PATH = "/push.v1.PusherService/Push"
CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
OFF_CPU = "process_offcpu:offcpu:nanoseconds:offcpu:nanoseconds"
AWAITED = "process_await_time:await_time:nanoseconds:await_time:nanoseconds"
NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_]*")
BURST_BYTES = 2 << 20


class Refusal(Exception):
    def __init__(self, message, status=400):
        super().__init__(message)
        self.status = status


def require(condition, message, status=400):
    if not condition:
        raise Refusal(message, status)


@dataclass
class Profile:
    labels: dict
    content: dict

    @property
    def type(self):
        return ":".join(
            [self.labels["__name__"], *self.content["types"], self.content["period_type"]]
        )


def check_labels(pairs):
    require(all(set(pair) == {"name", "value"} for pair in pairs), "unknown field in a label")
    labels = {pair["name"]: pair["value"] for pair in pairs}
    require(len(labels) == len(pairs), "duplicate label name")
    require(len(labels) <= 30, "too many label names")
    require(NAME.fullmatch(labels.get("__name__", "")), "invalid metric name")
    require(labels.get("service_name"), "service name is not provided")
    for name, value in labels.items():
        require(NAME.fullmatch(name) and len(name) <= 1024, f"invalid label name '{name}'")
        require(len(value.encode()) <= 2048, "label value too long")
    return labels


def check_profile(pairs, sample):
    """Returns a Profile for each set of labels that the samples have."""
    require(set(sample) <= {"ID", "rawProfile"}, "unknown field in a sample")
    raw = base64.b64decode(sample["rawProfile"], validate=True)
    size, content = len(gzip.decompress(raw)), decode(raw)
    size += sum(len(pair["name"]) + len(pair["value"]) for pair in pairs)
    require(size <= BURST_BYTES, "push rate limit exceeded", 429)
    require(len(content["samples"]) <= 16000, "the profile exceeds the samples count limit")
    require(-3600 < content["time"] / 1e9 - time.time() < 600, "is outside of ingestion window")
    require(not any("-" in kind for kind in content["types"]), "sample type contains -")
    groups = collections.defaultdict(list)
    for each in content["samples"]:
        require(len(each["locations"]) <= 1000, "the server would cut this stack")
        require(all(len(name.encode()) <= 65535 for name in each["stack"]), "symbol too long")
        groups[frozenset(each["labels"].items())].append(each)
    return [
        Profile(
            check_labels(pairs + [{"name": name, "value": value} for name, value in labels]),
            {**content, "samples": samples},
        )
        for labels, samples in groups.items()
    ]


def profiles_in(body):
    request = json.loads(body)
    require(set(request) == {"series"}, "unknown field in the request")
    require(request["series"], "no profiles received")
    for series in request["series"]:
        require(set(series) == {"labels", "samples"}, "unknown field in a series")
        for sample in series["samples"]:
            yield series["labels"], sample


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def answer(self, status, message=None, headers=()):
        body = json.dumps({"code": "error", "message": message} if message else {}).encode()
        self.send_response(status)
        for name, value in [("Content-Type", "application/json"), *dict(headers).items()]:
            self.send_header(name, value)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        owner = self.server.owner
        body = self.rfile.read(int(self.headers["Content-Length"]))
        owner.requests.append(Request(time.monotonic(), self.headers, body))
        fault = owner.faults.popleft() if owner.faults else owner.lasting_fault
        if isinstance(fault, tuple):
            return self.answer(*fault)
        try:
            require(self.path == owner.prefix + PUSH_PATH, "404 page not found", 404)
            require(self.headers["Content-Type"] == "application/json", "unknown encoding", 415)
            if fault != "hang":
                owner.take(body)
        except Refusal as refusal:
            return self.answer(refusal.status, str(refusal))
        except (ValueError, OSError, subprocess.CalledProcessError) as failure:
            return self.answer(400, repr(failure))
        if fault in ("hang", "store and hang"):
            self.rfile.read(1)
        if fault:
            self.close_connection = True
        else:
            self.answer(200)


class Listener(http.server.ThreadingHTTPServer):
    def process_request(self, request, address):
        self.connections.append(request)
        super().process_request(request, address)

    def handle_error(self, request, address):
        """A client that has given up is no news."""


Request = collections.namedtuple("Request", "time headers body")


class Pyroscope:
    """Reads profiles back from a real server."""

    def __init__(self, url):
        self.url = url.rstrip("/")

    def query(self, profile_type, selector):
        now = int(time.time() * 1000)
        matchers = ",".join(f"{name}={json.dumps(value)}" for name, value in selector.items())
        body = {"profile_typeID": profile_type, "label_selector": f"{{{matchers}}}"}
        body.update(start=now - 3_600_000, end=now + 60_000)
        request = urllib.request.Request(
            f"{self.url}/querier.v1.QuerierService/SelectMergeProfile",
            json.dumps(body).encode(),
            {"Content-Type": "application/json"},
        )
        with urllib.request.urlopen(request, timeout=30) as reply:
            return stacks_of_proto_json(json.load(reply))

    def stacks(self, profile_type=CPU, **selector):
        """Maps each stack, root first, to its value. Waits until the answer has settled."""
        last = None
        for _ in range(30):
            stacks = self.query(profile_type, selector)
            if stacks and stacks == last:
                break
            last = stacks
            time.sleep(1)
        return stacks


def stacks_of_proto_json(profile):
    """In protobuf's JSON, 64-bit numbers are strings and zeroes are left out."""
    names = {
        function["id"]: profile["stringTable"][int(function.get("name", 0))]
        for function in profile.get("function", [])
    }
    places = {
        location["id"]: [names[line["functionId"]] for line in location.get("line", [])]
        for location in profile.get("location", [])
    }
    stacks = collections.Counter()
    for sample in profile.get("sample", []):
        frames = [name for place in sample.get("locationId", []) for name in places[place]]
        stacks[tuple(reversed(frames))] += int(sample["value"][0])
    return stacks


class StandIn:
    """Each request takes the next of `faults`, or else `lasting_fault`. A fault is (status,
    message, headers), "hang", "store and hang", "store and close", or None for none. Each profile
    in a request takes the next of `verdicts`: a Refusal, or None."""

    def __init__(self, certificate=None, prefix=""):
        decoder()
        self.certificate, self.prefix = certificate, prefix
        self.faults, self.lasting_fault = collections.deque(), None
        self.verdicts = collections.deque()
        self.requests, self.profiles, self.rows = [], [], {}
        # Holds the port while the listener is down, so that nothing else can come to have it.
        self.reservation = socket.socket()
        self.reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.reservation.bind(("127.0.0.1", 0))
        self.address = self.reservation.getsockname()
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.address[1]}{prefix}"
        self.listener = None
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        self.reservation.close()

    def start(self):
        self.listener = Listener(self.address, Handler)
        self.listener.owner, self.listener.connections = self, []
        if self.certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*self.certificate)
            self.listener.socket = context.wrap_socket(self.listener.socket, server_side=True)
        threading.Thread(target=self.listener.serve_forever, args=[0.02], daemon=True).start()

    def stop(self):
        if not self.listener:
            return
        self.listener.shutdown()
        self.listener.server_close()
        for connection in self.listener.connections:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.listener = None

    def take(self, body):
        """Keeps the profiles that pass, and answers with the first refusal alone."""
        refusals = []
        for labels, sample in profiles_in(body):
            try:
                if self.verdicts and (verdict := self.verdicts.popleft()):
                    raise verdict
                for profile in check_profile(labels, sample):
                    self.store(profile)
            except Refusal as refusal:
                refusals.append(refusal)
        if refusals:
            raise refusals[0]

    def store(self, profile):
        """Loses another profile with the same labels in the same millisecond, as storage v1 does.
        Counts a copy again until compact(), as storage v2 does."""
        row = profile.type, frozenset(profile.labels.items()), profile.content["time"] // 10**6
        if self.rows.setdefault(row, profile) == profile:
            self.profiles.append(profile)

    def compact(self):
        self.profiles = list(self.rows.values())

    def select(self, profile_type=CPU, **selector):
        return [
            profile
            for profile in list(self.profiles)
            if profile.type == profile_type and selector.items() <= profile.labels.items()
        ]

    def stacks(self, profile_type=CPU, **selector):
        stacks = collections.Counter()
        for profile in self.select(profile_type, **selector):
            for sample in profile.content["samples"]:
                stacks[tuple(reversed(sample["stack"]))] += sample["values"][0]
        return stacks


def real_server():
    """The server that CORECUT_PYROSCOPE_URL names, or None."""
    url = os.environ.get("CORECUT_PYROSCOPE_URL")
    return Pyroscope(url) if url else None
