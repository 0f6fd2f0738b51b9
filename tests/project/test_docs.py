"""Runs the commands that the docs show. Those with sudo run in the guest: see test_docs_vm.py."""

import os
import re
import shutil
import subprocess

import pytest

from support.building import build
from support.documented import APP, needs_root, shown_commands
from support.interpreters import need_python
from support.needs import ROOT, need_tool, need_x86_64
from support.peers.perf_peer import ALLOWED_CHAINS
from support.peers.pyroscope import StandIn
from support.recording import wait_for_work
from support.running import CORECUT, Corecut

# Stand-ins for what lies outside the machine or the project.
SHIMS = {
    "ssh": 'shift; exec "$@"',
    "stackcollapse-perf.pl": "grep -c parse_rows",
    "go": "test -s $4",
}
NATIVE_NAMES = ["app", "tool", "old/app", "new/app", "libcodec.so"]
RECORDINGS = "old before after a1 a2 a3 b1 b2 b3 board server".split()


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stage")
    corecut = Corecut(folder)
    (folder / "app.py").write_text(APP)
    (folder / "app.js").write_text("for (let i = 0; i < 1e7; i++);\n")
    for name in ("bin", "old", "new", "rootfs", "src", "src/app"):
        (folder / name).mkdir()
    for side in ("old", "new"):
        (folder / side / "app.py").write_text(APP)
    for name, script in SHIMS.items():
        (folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / "bin" / name).chmod(0o755)
    (folder / "bin/corecut").symlink_to(CORECUT)
    (folder / "bin/python3").symlink_to(need_python())
    (folder / "kallsyms").write_text("ffffffff81000000 T _text\n")
    for name in NATIVE_NAMES:
        build("docs_app.cpp", folder / name, "-O1", "-g")
    need_x86_64()
    corecut("record", "-N", "-b", "--step", "-F", 1000, "-o", "branches.data", "--", "./app")
    corecut("record", "-N", "-b", "--step", "-F", 1000, "-o", "a.data", "--", "./libcodec.so")
    shutil.copy(folder / "a.data", folder / "b.data")
    corecut("record", "-N", "--memory", "-o", "memory.data", "--", need_python(), "app.py")
    both = f"{need_python()} app.py; ./app"
    corecut("record", "-N", "--off-cpu", "--", "sh", "-c", both)
    for name in RECORDINGS:
        shutil.copy(folder / "perf.data", folder / f"{name}.data")
    for name in ("attached", "before", "after"):
        (folder / f"{name}.txt").write_text(corecut("report", "--stdio").stdout)
    script = corecut("script", "-i", "branches.data", "--show-mmap-events", "-F", "ip,brstack")
    (folder / "script.txt").write_text(script.stdout)
    corecut("cpudist", "-o", "calls.json", "--", need_python(), "-c", "import json")
    corecut("cpudist", "-i", "calls.json", "-o", "py_cpudist.txt")
    corecut("export", "--format", "pprof", "-o", "cpu.pprof")
    shutil.copy(folder / "perf.data", folder / "plain.data")
    return folder


@pytest.fixture
def service(stage):
    """Starts a process to attach to, and returns its id."""
    started = []

    def start():
        started.append(subprocess.Popen([need_python("3.14"), "app.py", "60"], cwd=stage))
        wait_for_work(started[-1].pid, 0.2)
        return started[-1].pid

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.mark.parametrize("line", [line for line in shown_commands() if not needs_root(line)])
def test_command_runs(request, stage, service, line):
    assert not re.search(r"corecut (record|stat|top|push) .*-[aCG]\b", line), "this needs sudo"
    if line.startswith(("perf ", "ssh ")):
        need_tool("perf")
        request.getfixturevalue("perf_events")
        line = line.replace("perf record", " ".join(["perf record", *ALLOWED_CHAINS]))
    if " node " in line:
        need_tool("node")
    reads_branches = re.search(r"report -b|brstack|corecut pgo", line)
    kind = (
        "branches"
        if reads_branches
        else "memory"
        if re.search("-bytes|diff --memory", line)
        else "plain"
    )
    shutil.copy(stage / f"{kind}.data", stage / "perf.data")
    command = re.sub(r"-p \d+", lambda _: f"-p {service()}", line)
    command = re.sub(r"--duration \d+", "--duration 1", command)
    command = command.replace("--file 'myapp/*'", "--file '*app*'")
    command = command.replace("https://symbols.example.org", f"file://{stage}/rootfs")
    with StandIn() as server:
        result = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command.replace("http://localhost:4040", server.url)],
            cwd=stage,
            env={**os.environ, "HOME": str(stage), "PATH": f"{stage}/bin:{os.environ['PATH']}"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
    if result.returncode and (line.startswith("corecut record -b -- ") or "cpu_core" in line):
        assert re.search("--step|cpu-clock|PMU", result.stderr)  # the machine lacks the hardware
    else:
        verdicts = (0, 1 if "too little data" in result.stderr else 3)
        assert result.returncode in (verdicts if "--fail-over" in line else (0,)), result.stderr


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    linked = set()
    for page in pages:
        for target, anchor in re.findall(r"\]\(([^)#:]+)(?:#([^)]*))?\)", page.read_text()):
            path = (page.parent / target).resolve()
            assert path.exists(), (page.name, target)
            assert not anchor or anchor in anchors_of(path), (page.name, target, anchor)
            linked.add(path)
    assert [page.name for page in pages[1:] if page not in linked] == []


def test_demo(tmp_path):
    environment = {**os.environ, "HOME": str(tmp_path), "PYTHON": need_python()}
    text = subprocess.check_output(
        [ROOT / "examples/demo.sh", tmp_path], env=environment, text=True
    )
    assert re.search(r"stretch_hash +scanner.c:\d+ +itself", text)
    assert re.search(r"handle_batch  \(service.py\)\n.* scan_lines  \(scanner.c\)", text)
    stacks = Corecut(tmp_path).stacks("--no-inline")
    assert any("handle_batch (service.py);scan_lines;Ingest.on_line" in ";".join(s) for s in stacks)
    assert (tmp_path / "demo.html").exists()
