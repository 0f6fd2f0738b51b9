"""Go's stacks, names and own code, with Debian's Go and a current one."""

import os
import re
import shutil
from pathlib import Path

import pytest

from support.binaries import tool
from support.go import (
    MAIN,
    SCENES,
    SOURCES,
    check_cgo,
    check_scenes,
    go_build,
    ring_for_scenes,
    settled,
)
from support.interpreters import need_python
from support.needs import lacking
from support.running import Corecut
from support.stack_shapes import BPF, ending_in, record, shapes, share
from support.unprivileged import open_folder, run_unprivileged

pytestmark = pytest.mark.usefixtures("perf_events")


def stripped(which):
    return go_build(which, "scenes", "-ldflags=-s -w")


@pytest.fixture(params=["debian", "current"])
def go(request):
    return request.param


def check_whole_and_named(found):
    """About one sample in 1,000 falls between two stacks, so 1% of 2,000 is far beyond chance."""
    assert found.total() > 1000
    assert share(found, "[truncated]", "[gap]", "scenes+0x", "cgo+0x") < 0.01, found


@pytest.mark.root
def test_a_stripped_program_is_whole_through_the_runtime(corecut, go):
    ring = ring_for_scenes(os.cpu_count())
    record(corecut, "bpf", stripped(go), 150, *SCENES, rate=3999, flags=ring)
    found = shapes(corecut, "--no-inline")
    check_whole_and_named(found)
    check_scenes(found)


@pytest.mark.parametrize("method", [BPF, "agent", "ptrace"])
def test_cgo_is_whole_in_both_directions(corecut, go, method):
    record(corecut, method, go_build(go, "cgo"), 500, rate=3999 if method == "bpf" else 999)
    if method == "bpf":
        check_whole_and_named(shapes(corecut))
    check_cgo(settled(corecut))


@pytest.mark.parametrize("method", [BPF, "agent", "ptrace"])
def test_a_library_stands_under_the_python_function_that_calls_it(corecut, method):
    library = go_build("debian", "cgo", "-buildmode=c-shared", "-ldflags=-w")
    (corecut.folder / "app.py").write_text(
        "import ctypes, sys, time\n"
        "def work(call):\n"
        "    while time.process_time() < 0.6:\n"
        "        call()\n"
        "work(ctypes.CDLL(sys.argv[1]).Callback)\n"
    )
    record(corecut, method, need_python("system"), "app.py", library)
    found = settled(corecut, "--frames", "all")
    for leaf in "main.spin", "c_spin":
        assert ending_in(found, leaf)
        for shape in ending_in(found, leaf):
            assert re.match(r"_start [^[]* work \(app.py\) [^[]* Callback crosscall2 ", shape)


def test_an_ordinary_user_gets_a_static_programs_stacks_by_default(go):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        lacking("kernel.perf_event_paranoid=2")
    folder = open_folder()
    scenes = ["spin", "clock", "allocate"]
    run_unprivileged(folder, "record", "-N", "-F", 3999, "--", stripped(go), 250, *scenes)
    found = shapes(Corecut(folder), "--no-inline", "--force")
    assert found.total() > 1000
    assert share(found, "[truncated]", "scenes+0x") < 0.01
    assert ending_in(found, "main.spin") == {f"{MAIN} main.repeat main.spin"}
    clock = rf"{MAIN} main.repeat main.readClock time.Now .*(vdso|__kernel_clock)"
    assert any(re.match(clock, shape) for shape in found)


def test_perfs_dumps_of_a_stripped_program_are_unwound(corecut, go):
    record(corecut, "perf dwarf", stripped(go), 100, "spin")
    found = shapes(corecut, "--no-inline")
    assert ending_in(found, "main.spin") == {f"{MAIN} main.repeat main.spin"}


def line_of(text):
    lines = (SOURCES / "scenes" / "main.go").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


@pytest.mark.parametrize("linking", ["", "-linkmode=external"], ids=["go", "cc"])
def test_a_stripped_program_has_lines_and_inlined_calls(corecut, go, linking):
    program = go_build(go, "scenes", f"-ldflags=-s -w {linking}".strip())
    record(corecut, "perf", program, 100, "spin", rate=3999)
    text = corecut("script", "-F", "ip,sym,srcline", "--inline").stdout
    call = r"main\.mix.*\n\s*main\.go:(\d+).*\n.*main\.spin.*\n\s*main\.go:(\d+)"
    expected = (str(line_of("the line of mix")), str(line_of("the call of mix")))
    assert set(re.findall(call, text)) == {expected}


@pytest.mark.parametrize("damage", ["zeroes", "ones"])
def test_a_damaged_table_loses_only_its_own_names(corecut, damage):
    program = Path(shutil.copy(stripped("debian"), corecut.folder))
    record(corecut, "perf -g", program, 100, "spin")
    sizes = tool("readelf", "-SW", program)
    start, size = re.search(r"\.gopclntab +\w+ +\w+ (\w+) (\w+)", sizes).groups()
    # The entries of package main come last.
    end = int(start, 16) + int(size, 16)
    content = bytearray(program.read_bytes())
    content[end - 4000 : end] = (b"\0" if damage == "zeroes" else b"\xff") * 4000
    program.write_bytes(content)
    found = shapes(corecut, "--no-inline", "--symfs", "/")
    assert share(found, "runtime.main scenes+0x") > 0.5
    assert share(found, "main.spin") == 0


def test_the_runtime_and_other_modules_are_not_own_code(corecut, go):
    record(corecut, "perf", stripped(go), 150, "libraries", "allocate")
    names = {name for shape in shapes(corecut, "--frames", "own") for name in shape.split()}
    assert {"main.useLibraries", "main.allocate", "[sort]", "[runtime]"} <= names
    own = {name for name in names if not name.startswith(("[", "main."))}
    # The module is replaced by a folder, which only -trimpath gives its version.
    if go == "current":
        assert "[example.org/helper]" in names
    assert own == (set() if go == "current" else {"example.org/helper.Shuffled"})
    summary = corecut("summary").stdout
    assert "main.useLibraries" in summary
    assert not re.search(r"^ +[\d.]+% .*% +(runtime|sort)\.", summary, re.M)


def test_names_alone_tell_own_code(corecut):
    (corecut.folder / "go.folded").write_text(
        "runtime.goexit;main.main;net/http.(*conn).serve;shop/cart.Total;"
        "github.com/lib/pq.(*conn).Query;internal/runtime/maps.get;aeshashbody 5\n"
    )
    assert set(corecut.stacks("-i", "go.folded", "--frames", "own")) == {
        ("main.main", "[net/http]", "shop/cart.Total", "[github.com/lib/pq]", "[runtime]")
    }
