"""The SVG, speedscope and Firefox exports, each read by its own viewer."""

import collections
import json
import os
import re
import resource
import signal
import subprocess
import tempfile
from xml.etree import ElementTree

import pytest

from support.browser import Browser
from support.interpreters import need_python
from support.needs import ROOT, lacking, need_tool
from support.page import HOSTILE_NAMES, hostile_names, shown_name, two_phases
from support.perfdata import Event, NativeFrame, PythonFrame, Recording, kernel_frame
from support.recording import wait_until
from support.running import CORECUT

SVG = "{http://www.w3.org/2000/svg}"
FILES = {"svg": "a.svg", "speedscope": "a.speedscope.json", "firefox": "a.firefox.json"}


def need_package(path):
    path = ROOT / "node_modules" / path
    return path if path.exists() else lacking("the packages of npm ci")


def svg_frames(text):
    """(name, weight, unit) of each frame."""
    frames = ElementTree.fromstring(text).find(f"{SVG}g[@id='frames']")
    titles = [frame.find(f"{SVG}title").text.split("\n") for frame in frames]
    return [
        (lines[0], int(frame.get("data-weight")), lines[-1].split(",")[0].split()[-1])
        for frame, lines in zip(frames, titles)
    ]


def speedscope_stacks(text):
    document = json.loads(text)
    names = [frame["name"] for frame in document["shared"]["frames"]]
    stacks = collections.Counter()
    for profile in document["profiles"]:
        assert sum(profile["weights"]) == profile["endValue"]
        for stack, weight in zip(profile["samples"], profile["weights"]):
            stacks[tuple(names[frame] for frame in stack)] += weight
    return stacks


def firefox_stacks(text):
    stacks = collections.Counter()
    for thread in json.loads(text)["threads"]:
        for table in (value for value in thread.values() if isinstance(value, dict)):
            assert {len(c) for c in table.values() if isinstance(c, list)} == {table["length"]}
        samples, nodes = thread["samples"], thread["stackTable"]
        assert samples["time"] == sorted(samples["time"])
        for node, weight in zip(samples["stack"], samples["weight"]):
            names = []
            while node is not None:
                function = thread["frameTable"]["func"][nodes["frame"][node]]
                names.insert(0, thread["stringArray"][thread["funcTable"]["name"][function]])
                assert (nodes["prefix"][node] or -1) < node
                node = nodes["prefix"][node]
            scale = 10**6 if samples["weightType"] == "tracing-ms" else 1
            stacks[tuple(names)] += round(weight * scale)
    return stacks


@pytest.fixture
def export(corecut):
    return lambda format, *flags: corecut("export", "--format", format, *flags).stdout


@pytest.mark.parametrize(
    "flags",
    [[], ["--frames", "python"], ["--tid", 101], ["--symbols", "parse"], ["--time", "50%-100%"]],
)
@pytest.mark.parametrize("weight", ["period", "samples"])
def test_every_format_holds_the_same_stacks(corecut, export, tmp_path, flags, weight):
    two_phases(tmp_path / "perf.data")
    flags = [*flags, "-e", "cpu-clock"]
    folded = corecut.stacks(*flags, weight=weight)
    plain = {tuple(re.sub(r" \(.*|_\[k\]", "", f) for f in stack): n for stack, n in folded.items()}
    flags += ["--weight", weight]
    without_threads = {stack[1:]: amount for stack, amount in plain.items()}
    assert speedscope_stacks(export("speedscope", *flags)) == without_threads
    assert firefox_stacks(export("firefox", *flags)) == without_threads
    boxes = collections.Counter()
    for stack, amount in plain.items():
        boxes.update({("all", *stack[:depth]): amount for depth in range(len(stack) + 1)})
    drawn = [frame[:2] for frame in svg_frames(export("svg", *flags))]
    assert sorted(drawn) == sorted((path[-1], amount) for path, amount in boxes.items())


def test_periods_outweigh_counts_and_the_unit_is_stated(export, tmp_path):
    recording = Recording(Event("cycles"))
    recording.stack("often", period=1, count=90)
    recording.stack("heavy", period=100, count=10)
    recording.write(tmp_path / "perf.data")
    assert {("often", 90, "cycles"), ("heavy", 1000, "cycles")} < set(svg_frames(export("svg")))
    for format, read in ("speedscope", speedscope_stacks), ("firefox", firefox_stacks):
        assert read(export(format)) == {("often",): 90, ("heavy",): 1000}
        assert "cycles, in cycles" in export(format)


def test_inputs_without_times_or_threads(export, tmp_path):
    (tmp_path / "in").write_text("main;a 3\nmain;b 4\n")
    for format, read in ("speedscope", speedscope_stacks), ("firefox", firefox_stacks):
        assert read(export(format, "-i", "in")) == {("main", "a"): 3, ("main", "b"): 4}
    assert ("main", 7, "samples") in svg_frames(export("svg", "-i", "in"))
    assert "a" not in [f[0] for f in svg_frames(export("svg", "-i", "in", "--percent-limit", 50))]


def test_names_stay_text(export, tmp_path):
    hostile_names(tmp_path / "perf.data")
    assert {f[0] for f in svg_frames(export("svg"))} >= set(map(shown_name, HOSTILE_NAMES))
    names = {name if isinstance(name, str) else shown_name(name) for name in HOSTILE_NAMES}
    for format, read in ("speedscope", speedscope_stacks), ("firefox", firefox_stacks):
        assert {stack[-1] for stack in read(export(format))} == names


def test_long_names_are_short_for_people_and_whole_for_programs(export, tmp_path):
    name = f"void ns::run<{'std::vector<int, std::allocator<int> >, ' * 5}int>(int)"
    recording = Recording()
    recording.stack(NativeFrame(name))
    recording.write(tmp_path / "perf.data")
    assert len(svg_frames(export("svg"))[-1][0]) < 30
    assert svg_frames(export("svg", "--names", "full"))[-1][0] == name
    assert list(speedscope_stacks(export("speedscope"))) == [(name,)]


@pytest.mark.parametrize("count", [0, 1])
def test_no_sample_and_one_sample(export, tmp_path, count):
    recording = Recording()
    recording.stack("main", count=count)
    recording.write(tmp_path / "perf.data")
    assert bool(svg_frames(export("svg"))) == bool(count)
    assert sum(speedscope_stacks(export("speedscope")).values()) == count
    assert sum(firefox_stacks(export("firefox")).values()) == count


@pytest.mark.parametrize("name", [*FILES.values(), "a.html"])
def test_a_failed_export_keeps_the_old_file(corecut, tmp_path, name):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))

    two_phases(tmp_path / "perf.data")
    (tmp_path / name).write_text("old")
    result = corecut("export", "-o", name, status=1, preexec_fn=limit_files)
    assert "cannot write" in result.stderr and (tmp_path / name).read_text() == "old"
    assert sorted(os.listdir(tmp_path)) == [name, "perf.data"]


def test_a_killed_export_leaves_nothing(tmp_path):
    """The command is killed at its first write."""
    two_phases(tmp_path / "perf.data")
    (tmp_path / "a.html").write_text("old")
    tracer = [need_tool("strace"), "-o", os.devnull, "-e", "inject=write:signal=KILL"]
    killed = subprocess.run([*tracer, CORECUT, "export", "-o", "a.html"], cwd=tmp_path, check=False)
    assert killed.returncode == -signal.SIGKILL
    assert (tmp_path / "a.html").read_text() == "old"
    assert sorted(os.listdir(tmp_path)) == ["a.html", "perf.data"]


def test_the_input_is_never_replaced(corecut, tmp_path):
    recorded = two_phases(tmp_path / "perf.data").read_bytes()
    result = corecut("export", "--format", "folded", "-o", "./perf.data", status=2)
    assert "is an input" in result.stderr and (tmp_path / "perf.data").read_bytes() == recorded


@pytest.mark.parametrize("command", ["export --format folded", "report", "annotate"])
@pytest.mark.parametrize(
    ("symbols", "note"),
    [
        ("add(int, int),main", ""),
        ("add(int, int),mian", "the profile has no function 'mian'; did you mean main?"),
        ("main,add", "'add' is not a whole name; did you mean add(int, int)?"),
    ],
)
def test_an_unknown_symbol_in_a_filter_suggests_near_ones(corecut, command, symbols, note):
    folded = "main;add(int, int) 3\nmain 1\n"
    result = corecut(*command.split(), "-i", "-", "--symbols", symbols, input=folded)
    assert result.stderr == (note and f"corecut: --symbols: {note}\n")


def test_an_export_that_the_filters_empty_says_so(corecut, tmp_path):
    two_phases(tmp_path / "perf.data")
    assert "passes the filters" in corecut("export", "--pid", 1, "-o", "a.html").stderr
    assert corecut("export", "--symbols", "parse", "-o", "a.html").stderr == ""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with Browser(tmp_path_factory.mktemp("chromium")) as running:
        yield running


def open_in_speedscope(browser, path):
    browser.navigate(need_package("speedscope/dist/release/index.html").as_uri())
    browser.wait_until("document.querySelector('input[type=file]')")
    browser.choose_file("[type=file]", path)


def test_speedscope_takes_script_for_perf_script(corecut, tmp_path, browser):
    recording = Recording()
    recording.comm("app")
    recording.stack("main", "_PyEval_EvalFrameDefault", PythonFrame("Table.parse"), count=20)
    recording.stack("main", "write", kernel_frame("copy_page"), count=20)
    listing = corecut("script", "-i", recording.write(tmp_path / "perf.data")).stdout
    (tmp_path / "script.txt").write_text(listing)
    open_in_speedscope(browser, tmp_path / "script.txt")
    browser.wait_until("/app .*100/.test(document.body.innerText)")
    browser.press("3")
    browser.wait_until("/Table\\.parse/.test(document.body.innerText)")
    browser.wait_until("/copy_page\\s/.test(document.body.innerText)")


def test_speedscope_loads_its_export(corecut, tmp_path, browser):
    corecut("export", "-i", two_phases(tmp_path / "perf.data"), "-o", FILES["speedscope"])
    open_in_speedscope(browser, tmp_path / FILES["speedscope"])
    browser.wait_until("/app \\(100\\)|went wrong/.test(document.body.innerText)")
    browser.press("3")
    # The list of profiles is a table too, and the view's rows come only once it has been measured.
    browser.wait_until("/parse/.test(document.body.innerText)")
    browser.wait_until("/sys_write/.test(document.body.innerText)")
    rows = [" ".join(row.split()) for row in browser.each("tr", "e.innerText")]
    assert "600.00ms (67%) 600.00ms (67%) parse" in rows
    assert "300.00ms (33%) 300.00ms (33%) sys_write" in rows


def functions_in_firefox_profiler(path):
    """Its command line loads and sums with the same code as its web page."""
    node = [need_tool("node"), need_package("@firefox-devtools/profiler-cli/dist/profiler-cli.js")]
    with tempfile.TemporaryDirectory() as sessions:
        options = {"env": {**os.environ, "PROFILER_CLI_SESSION_DIR": sessions}, "text": True}
        ask = [*node, "thread", "functions", "--json", "--thread", "t-0", "--session", "test"]

        def answer():
            assert server.poll() is None
            result = subprocess.run(ask, capture_output=True, **options)
            return result.returncode == 0 and result.stdout

        # Its "load" command gives up on a server that takes half a second to start.
        with subprocess.Popen([*node, "--daemon", path, "--session", "test"], **options) as server:
            try:
                # A question that comes too early takes the socket for a leftover, and deletes it.
                wait_until(lambda: "current.txt" in os.listdir(sessions) or server.poll())
                return json.loads(wait_until(answer))["functions"]
            finally:
                server.kill()


def test_the_firefox_profiler_loads_its_export(corecut, tmp_path):
    corecut("export", "-i", two_phases(tmp_path / "perf.data"), "-o", FILES["firefox"])
    functions = functions_in_firefox_profiler(tmp_path / FILES["firefox"])
    assert {f["name"]: (f["selfSamples"], f["totalSamples"]) for f in functions} == {
        "parse": (600, 600),
        "sys_write": (300, 300),
        **dict.fromkeys(["main", "serve"], (0, 900)),
        **dict.fromkeys(["save", "write"], (0, 300)),
    }


@pytest.mark.parametrize(
    "name", ["profile.html", "profile.svg", "profile.HTM", "profile.speedscope.json"]
)
def test_record_goes_straight_to_a_picture(corecut, tmp_path, name):
    program = "import time\ndef spin():\n while time.thread_time() < 0.2: pass\nspin(); exit(7)"
    corecut("record", "-N", "-o", name, "--", need_python(), "-c", program, status=7)
    assert set(os.listdir(tmp_path)) == {"profile.data", name}
    corecut("export", "-i", "profile.data", "-o", f"again.{name}")
    assert (tmp_path / name).read_text() == (tmp_path / f"again.{name}").read_text()
    assert re.search(r'[">]spin["\n]', (tmp_path / name).read_text())
