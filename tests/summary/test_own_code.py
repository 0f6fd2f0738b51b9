"""What counts as own code, and --frames own, --focus and packages in each view."""

import pytest

from support.interpreters import need_python
from support.needs import PROGRAMS
from support.perfdata import NativeFrame, PythonFrame, Recording, kernel_frame
from support.running import CORECUT
from support.sample_profile import DEFLATE, EVALUATOR, START
from support.summaries import assert_views_agree, checked_summary, self_by
from support.terminal import Terminal

SITE = "/opt/env/lib/python3.12/site-packages"
OWN, THEIRS = True, False
PLACES = [
    (PythonFrame("f", "/srv/app.py"), "app.py", OWN),
    (PythonFrame("f", "/srv/json.py"), "json.py", OWN),
    (PythonFrame("f", f"{SITE}/pandas/core/frame.py"), "pandas", THEIRS),
    (PythonFrame("f", f"{SITE}/_pytest/main.py"), "pytest", THEIRS),
    (PythonFrame("f", "/usr/lib/python3/dist-packages/yaml/loader.py"), "yaml", THEIRS),
    (PythonFrame("f", "/usr/lib/python3.12/json/decoder.py"), "json", THEIRS),
    (PythonFrame("f", "<frozen os>"), "os", THEIRS),
    (NativeFrame("f", f"{SITE}/numpy/_core/_umath.cpython-312.so"), "numpy", THEIRS),
    (NativeFrame("f", "/usr/lib/x86_64-linux-gnu/libz.so.1.2.13"), "libz", THEIRS),
    (NativeFrame("f", "/opt/conda/lib/libopenblasp-r0.3.34.so"), "libopenblasp-r0.3.34", THEIRS),
    (NativeFrame("f", "/home/me/build/libcodec.so.1"), "libcodec.so.1", OWN),
    (NativeFrame("f", "/usr/local/bin/server"), "server", OWN),
    (NativeFrame("f", "/opt/jdk/lib/server/libjvm.so"), "libjvm", THEIRS),
    (NativeFrame("f", "/usr/bin/gzip"), "gzip", THEIRS),
    (NativeFrame("search::Index::add(int)"), "app", OWN),
    (NativeFrame("std::vector<search::Hit>::push_back(search::Hit const&)"), "libstdc++", THEIRS),
    (NativeFrame("boost::regex::match(int)"), "boost", THEIRS),
    (NativeFrame("<app::Row as core::fmt::Display>::fmt"), "app", OWN),
    (NativeFrame("<serde_json::Value as core::fmt::Display>::fmt"), "serde_json", THEIRS),
    (NativeFrame("core::ptr::drop_in_place<app::Row>"), "std", THEIRS),
    (NativeFrame("_int_malloc"), "libc", THEIRS),
    (NativeFrame("__do_global_dtors_aux"), "libc", THEIRS),
    (NativeFrame("frame_dummy"), "libc", THEIRS),
    (NativeFrame("poll", "/proc/42/fd/6"), "libc", THEIRS),
    (NativeFrame("[process start]", "/proc/42/fd/6"), "[process start]", THEIRS),
]


@pytest.mark.parametrize("frame, package, is_own", PLACES, ids=repr)
def test_place(corecut, tmp_path, frame, package, is_own):
    recording = Recording()
    recording.stack(*[EVALUATOR] * isinstance(frame, PythonFrame), frame)
    recording.write(tmp_path / "perf.data")
    (share,) = corecut.json("summary", "--json")["packages"]
    assert (share["name"], share["kind"] == "own") == (package, is_own)


@pytest.mark.parametrize(
    "script, is_own",
    [
        ("/opt/env/bin/serve", THEIRS),
        ("/opt/work/../env/bin/serve", THEIRS),
        ("../env/bin/serve", THEIRS),
        ("env/bin/serve", THEIRS),
        ("/opt/work/bin/serve", OWN),
    ],
)
def test_a_launcher_is_known_however_it_was_started(corecut, tmp_path, script, is_own):
    recording = Recording()
    recording.stack(EVALUATOR, PythonFrame("f", script), PythonFrame("g", f"{SITE}/uvicorn/a.py"))
    recording.write(tmp_path / "perf.data")
    functions = corecut.json("summary", "--json")["functions"]
    assert ("f" in [function["symbol"] for function in functions]) == is_own


def test_the_java_machines_own_routines_are_not_the_users(corecut, tmp_path):
    (tmp_path / "tmp").mkdir()
    names = ["long a.B.sum(int)", "Interpreter", "StubRoutines (1)"]
    lines = [f"10{at}00 100 {name}\n" for at, name in enumerate(names)]
    (tmp_path / "tmp/perf-100.map").write_text("".join(lines))
    recording = Recording()
    recording.mmap("//anon", 0x10000)
    for at in list(range(len(names))) * 50:
        recording.sample(0x10010 + at * 0x100)
    recording.write(tmp_path / "perf.data")
    summary = corecut.json("summary", "--json", "--symfs", tmp_path)
    assert [function["symbol"] for function in summary["functions"]] == ["a.B.sum"]
    assert "missing-lines" not in [finding["id"] for finding in summary["findings"]]


def job(in_pandas=50):
    recording = Recording()
    recording.comm("app")
    root = [START, EVALUATOR, PythonFrame("serve", f"{SITE}/uvicorn/server.py")]
    root += [PythonFrame("route", f"{SITE}/starlette/routing.py"), PythonFrame("main")]
    pandas = [PythonFrame(name, f"{SITE}/pandas/core/frame.py") for name in ("apply", "each")]
    margin = [*root, PythonFrame("margin"), *pandas]
    recording.stack(*margin, NativeFrame("PyObject_Repr", "/usr/bin/python3"), count=in_pandas)
    recording.stack(*margin, PythonFrame("callback"), count=20)
    recording.stack(*root, PythonFrame("save"), DEFLATE, kernel_frame("page_fault"), count=30)
    return recording


@pytest.fixture
def corecut(corecut, tmp_path):
    job().write(tmp_path / "perf.data")
    return corecut


def named(stacks):
    return {
        " ".join(frame.split()[0] for frame in stack[1:]): weight
        for stack, weight in stacks.items()
    }


def test_own_view_has_one_frame_for_each_package(corecut):
    assert named(corecut.stacks("--frames", "own")) == {
        "main margin [pandas]": 50,
        "main margin [pandas] callback": 20,
        "main save [libz] [kernel]_[k]": 30,
    }
    by_symbol = self_by(corecut, "symbol", "--frames", "own")
    assert by_symbol == {"[pandas]": 50, "[kernel]": 30, "callback": 20}
    last = corecut("script", "--frames", "own").stdout.strip().split("\n\n")[-1]
    frames = [line.split()[1] for line in last.splitlines()[1:]]
    assert frames == ["[kernel]", "[libz]", "save", "main"]


@pytest.mark.parametrize("pattern", ["pandas", "pan*", f"{SITE}/pandas", "pandas/core/frame.py"])
def test_own_widens_the_view(corecut, pattern):
    options = ["--frames", "own", "--own", pattern]
    assert named(corecut.stacks(*options))["main margin apply each"] == 50
    assert self_by(corecut, "symbol", *options)["each"] == 50
    assert " each" in corecut("script", *options).stdout
    assert " each" in corecut("diff", "--all", *options, "perf.data", "perf.data").stdout


def test_one_own_function_does_not_make_its_package_own(corecut):
    recording = job()
    recording.stack(EVALUATOR, PythonFrame("other", f"{SITE}/pandas/io.py"), count=7)
    recording.write(corecut.folder / "perf.data")
    shares = corecut.json("summary", "--json", "--own", "each")["packages"]
    pandas = {share["kind"]: share["period"] for share in shares if share["name"] == "pandas"}
    assert pandas == {"own": 50, "library": 7}


def test_a_pattern_that_matches_nothing_is_mentioned(corecut):
    assert "'pandsa' matches no package" in corecut("summary", "--own", "pandsa").stderr


def test_a_package_has_what_the_interpreter_does_for_it(corecut):
    assert self_by(corecut, "package") == {"pandas": 50, "kernel": 30, "app.py": 20}
    assert self_by(corecut, "package", "--frames", "all")["python"] == 50
    rows = corecut.json("report", "--json", "--sort", "package")["events"][0]["rows"]
    children = {row["package"]: row["children"] for row in rows}
    assert (children["starlette"], children["pandas"], children["libz"]) == (100, 70, 30)


def test_diff_by_package(corecut, tmp_path):
    job(in_pandas=500).write(tmp_path / "new.data")
    rows = corecut.json("diff", "--json", "--by", "package", "perf.data", "new.data")["rows"]
    assert (rows[0]["symbol"], rows[0]["self"]["old"], rows[0]["self"]["new"]) == (
        "pandas",
        50,
        500,
    )


def test_focus_roots_every_view_at_the_function(corecut):
    focus = ["--focus", "margin"]
    assert named(corecut.stacks(*focus)) == {
        "margin apply each PyObject_Repr": 50,
        "margin apply each callback": 20,
    }
    summary = checked_summary(corecut, *focus)
    assert (summary["period"], summary["unfocused_period"]) == (70, 100)
    assert "this is the 70.0% under margin" in summary["text"]
    assert_views_agree(corecut, summary, "perf.data", *focus)


@pytest.mark.parametrize(
    "command",
    [["summary"], ["report"], ["export", "--format", "folded"], ["diff", "perf.data", "perf.data"]],
)
def test_an_unknown_focus_suggests_near_names(corecut, command):
    result = corecut(*command, "--focus", "margn", status=1)
    assert "did you mean margin" in result.stderr and not result.stdout


def test_top_takes_them_too(tmp_path):
    options = ["--frames", "own", "--focus", "first", "--sort", "package"]
    program = [need_python(), PROGRAMS / "top_phases.py"]
    with Terminal([CORECUT, "top", *options, "--", *program], tmp_path) as top:
        try:
            top.wait_for("Package", "100.00%", "top_phases.py", without=["libc"])
        finally:
            (tmp_path / "stop").touch()
