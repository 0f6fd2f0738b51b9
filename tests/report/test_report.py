"""The report's figures, on profiles whose figures are known."""

import re

import pytest

from support.perfdata import FLAT, TRUNCATED, Event, NativeFrame, Recording, kernel_frame
from support.report_text import sections_of
from support.sample_profile import AWKWARD_NAMES, awkward, service, uneven


@pytest.fixture
def report(corecut):
    """Maps flags to the first section of the report on `service`, or on another recording."""

    def run(*flags, of=None):
        (of or service()).write(corecut.folder / "perf.data")
        return sections_of(corecut("report", *flags).stdout)[0]

    service().write(corecut.folder / "perf.data")
    return run


def texts(section):
    return [row.text for row in section.rows]


def test_layout(corecut, report):
    flags = ["-e", "cpu-clock", "--comms", "app", "--percent-limit", 35]
    assert [line.rstrip() for line in corecut("report", *flags).stdout.split("\n")[3:24]] == [
        "# Total Lost Samples: 0",
        "#",
        "# Samples: 100  of event 'cpu-clock'",
        "# Event count (approx.): 100000000",
        "# Unit: ns (100 ms in all)",
        "# Trust: 0% lost, 0% truncated, 0% unresolved",
        "#",
        "# Children      Self  Command  Shared Object  Symbol",
        "# ........  ........  .......  .............  ................",
        "#",
        "    70.00%     0.00%  app      python3        [.] Py_BytesMain",
        "            |",
        "            ---Py_BytesMain",
        "               main (app.py)",
        "               |",
        "                --40.00%--parse (app.py)",
        "",
        "    70.00%     0.00%  app      app.py         [p] main",
        "            |",
        "            ---main (app.py)",
        "               |",
    ]


def test_json_lists_every_event_and_row(corecut, report):
    result = corecut.json("report", "--json")
    clock, faults = result["events"]
    assert result["schema"] == 1
    assert result["quality"] == {"lost": 0, "truncated": 0, "unresolved": 0, "gaps": 0}
    assert (clock["name"], clock["unit"], clock["samples"]) == ("cpu-clock", "ns", 100)
    assert (faults["name"], faults["unit"], faults["period"]) == ("page-faults", "events", 4)
    assert sum(row["self"] for row in clock["rows"]) == clock["period"] == 10**8
    rows = {(row["comm"], row["dso"], row["symbol"]): row for row in clock["rows"]}
    assert len(rows) == 11
    parse, save = rows["app", "app.py", "parse"], rows["app", "app.py", "save"]
    assert (parse["samples"], parse["self"], parse["children"]) == (40, 4 * 10**7, 4 * 10**7)
    assert (save["samples"], save["self"], save["children"]) == (0, 0, 3 * 10**7)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("-s comm", ["70.00% app", "18.00% worker", "12.00% helper"]),
        ("-s pid", ["88.00% 100:app", "12.00% 200:helper"]),
        ("-s tid", ["70.00% 100:app", "18.00% 101:worker", "12.00% 200:helper"]),
        ("-s cpu", ["70.00% 000", "30.00% 001"]),
        ("-s dso --percent-limit 20", ["43.00% libz.so.1", "40.00% app.py"]),
        ("-s srcline -d app.py", ["30.00% app.py:10", "10.00% app.py:11"]),
        ("-s srcfile", ["60.00% [unknown]", "40.00% app.py"]),
        ("-s srcfile --frames python --pid 100", ["70.00% app.py", "18.00% jobs.py"]),
        (
            "-s sym --frames native --percent-limit 20",
            ["43.00% [.] deflate", "40.00% [.] _PyEval_EvalFrameDefault"],
        ),
        ("-s sym -n --show-total-period -S poll", ["12.00% 12 12000000 [.] poll"]),
        ("-s sym --comms worker,helper", ["18.00% [.] deflate", "12.00% [.] poll"]),
        ("-s sym --tid 101", ["18.00% [.] deflate"]),
        ("-s sym --tid 101 --percentage relative", ["100.00% [.] deflate"]),
        ("-s sym --cpu 1", ["60.00% [.] deflate", "40.00% [.] poll"]),
        ("-s sym --time 0%-25%", ["100.00% [p] parse"]),
        ("-s sym -e page-faults", ["100.00% [p] allocate"]),
        ("-s comm --group", ["70.00% 100.00% app", "18.00% 0.00% worker", "12.00% 0.00% helper"]),
    ],
)
def test_keys_and_filters(report, flags, expected):
    assert texts(report("--no-children", *flags.split())) == expected


DEFLATE = ("deflate",)
FROM_SAVE = ("deflate", "save (app.py)", "main (app.py)", "Py_BytesMain")
FROM_PACK = ("deflate", "pack (jobs.py)", "Py_BytesMain")


@pytest.mark.parametrize(
    ("style", "expected"),
    [
        ("graph", [("", DEFLATE), ("18.00%", FROM_PACK), ("25.00%", FROM_SAVE)]),
        ("graph,20", [("", DEFLATE), ("25.00%", FROM_SAVE)]),
        ("graph,0,1,count", [("", DEFLATE), ("25", FROM_SAVE)]),
        ("fractal", [("", DEFLATE), ("41.86%", FROM_PACK), ("58.14%", FROM_SAVE)]),
        ("fractal,50", [("", DEFLATE), ("41.86%", ("deflate", "[...]")), ("58.14%", FROM_SAVE)]),
        ("flat", [("18.00%", FROM_PACK), ("25.00%", FROM_SAVE)]),
        ("folded,caller,period", [("18000000", FROM_PACK[::-1]), ("25000000", FROM_SAVE[::-1])]),
        ("none", []),
    ],
)
def test_call_graphs(report, style, expected):
    assert report("--no-children", "-s", "dso,sym", "-g", style).row("deflate").graph == expected


def test_graph_by_source_line(report):
    graph = report("-g", "srcline").row("[p] main").graph
    assert ("30.00%", ("main app.py:3", "parse app.py:10")) in graph


def test_recursion_counts_once_and_deep_graphs_stay_small(corecut, report):
    recording = Recording()
    for depth in range(1, 3001, 10):
        recording.stack("main", *["descend"] * depth)
    row = report(of=recording).row("[.] main")
    assert row.graph_lines[-1].endswith("[deeper calls: see -g folded]")
    assert report("-g", "none", of=recording).row("descend").percents == [100, 100]
    assert len(report("-g", "folded,0", of=recording).row("[.] main").graph) == 300


def test_callers_and_callees(corecut, report):
    assert texts(report("--callers", "deflate")) == [
        "25.00% 58.14% app.py [p] save",
        "18.00% 41.86% jobs.py [p] pack",
    ]
    assert texts(report("--callees", "parse")) == ["40.00% 100.00% app.py [p] parse (self)"]
    both = corecut.json("report", "--json", "--callers", "save", "--callees", "save")
    (save,) = both["events"][0]["rows"]
    assert [(row["symbol"], row["samples"]) for row in save["callers"] + save["callees"]] == [
        ("main", 30),
        ("deflate", 25),
        ("vfs_write", 5),
    ]
    assert "did you mean deflate?" in corecut("report", "--callers", "deflat", status=1).stderr


def test_idle_loop_gets_a_hint_and_can_be_left_out(corecut, report):
    recording = Recording()
    recording.comm("app")
    idle = kernel_frame("do_idle")
    recording.stack(idle, kernel_frame("native_safe_halt"), pid=0, count=80)
    recording.stack(idle, kernel_frame("__do_softirq"), pid=0, count=5)
    recording.stack("work", count=15)
    assert any("80%" in line and "--no-idle" in line for line in report(of=recording).heading)
    assert "--no-idle" in corecut("report", "--json").stderr
    assert "--no-idle" not in corecut("report", "--perf-compat").stdout
    busy = report("--no-idle", "--no-children", "-s", "sym", of=recording)
    assert texts(busy) == ["75.00% [.] work", "25.00% [k] __do_softirq"]
    assert not any("--no-idle" in line for line in busy.heading)


def test_trust_line_blames_the_library(corecut, report):
    recording = Recording()
    recording.comm("app")
    recording.mmap("/gone/libstripped.so", 0x7F0000000000)
    recording.stack("main", "work", count=60)
    recording.stack(TRUNCATED, NativeFrame("kernel", "/lib/libblas.so"), count=10)
    recording.stack("main", 0x7F0000001000, count=30)
    recording.lost(25)
    expected = (
        "Trust: 20.0% lost, 10.0% truncated (in libblas.so), 30.0% unresolved (in libstripped.so)"
    )
    assert expected in report(of=recording).heading
    quality = corecut.json("report", "--json")["quality"]
    assert (quality["lost"], quality["truncated"], quality["unresolved"]) == (25, 10, 30)


def test_shares_follow_periods_and_every_output_agrees(corecut, report):
    section = report("-n", "--show-total-period", "--no-children", "-s", "sym", of=uneven())
    assert texts(section) == ["91.74% 10 1000 [.] seldom", "8.26% 90 90 [.] often"]
    assert "Unit: cycles (1.09 K cycles in all)" in section.heading
    (event,) = corecut.json("report", "--json", "--no-children")["events"]
    assert (event["unit"], event["samples"], event["period"]) == ("cycles", 100, 1090)
    assert [row["self"] for row in event["rows"]] == [1000, 90]
    assert sorted(corecut.stacks(weight="period").values()) == [90, 1000]


@pytest.mark.parametrize(
    "flags", ["", "-g folded", "-g flat", "-t ,", "--callees main", "--perf-compat"]
)
def test_names_stay_text(corecut, flags):
    awkward().write(corecut.folder / "perf.data")
    text = corecut("report", *flags.split(), text=False).stdout.decode()
    assert not re.search(r"[\0-\x09\x0b-\x1f]", text)
    assert "new\\x0aline" in text
    assert "bad\\xff\\xfebytes" in text
    assert "%s%n" in text


def test_awkward_names_in_json_and_between_separators(corecut):
    awkward().write(corecut.folder / "perf.data")
    names = {row["symbol"] for row in corecut.json("report", "--json")["events"][0]["rows"]}
    assert names >= {name for name in AWKWARD_NAMES if isinstance(name, str)}
    lines = corecut("report", "-q", "-t", ",", "-g", "none").stdout.strip().split("\n")
    assert [line.count(",") for line in lines] == [4] * (len(AWKWARD_NAMES) + 1)


@pytest.mark.parametrize("count", [0, 1])
def test_no_sample_and_one(corecut, count):
    recording = Recording()
    recording.stack("main", "work", count=count)
    recording.write(corecut.folder / "perf.data")
    for flags in ["", "-g fractal", "--group -n", "--no-idle", "-s srcline,tid", "--header"]:
        result = corecut("report", *flags.split())
        assert ("100.00%" in result.stdout, "no samples" in result.stderr) == (count, not count)
    (event,) = corecut.json("report", "--json")["events"]
    assert (event["samples"], len(event["rows"])) == (count, 2 * count)


def test_long_names_are_whole_in_a_pipe_unless_asked(corecut, report):
    name = "std::vector<std::pair<int, long>, std::allocator<std::pair<int, long> > >::push_back"
    recording = Recording(Event(fields=FLAT))
    recording.stack(name)
    assert report(of=recording).row(name)
    assert "allocator" not in report("--names", "short", of=recording).row("::push_back").text


@pytest.mark.parametrize(
    ("flag", "lack"),
    [
        ("-g", "call stacks"),
        ("--callers=work", "call stacks"),
        ("-n", "sample counts"),
        ("--sort=cpu", "CPU"),
        ("--sort=tid", "thread ids"),
        ("--sort=srcline", "addresses"),
        ("--time=1,2", "time"),
        ("--show-total-period", "event count"),
    ],
)
def test_a_view_says_what_the_text_lacks(corecut, flag, lack):
    text = "# Overhead  Command  Shared Object  Symbol\n  60.00%  app  app  [.] work\n"
    assert "60.00%" in corecut("report", "-i", "-", input=text).stdout
    assert lack in corecut("report", flag, "-i", "-", input=text, status=1).stderr


def test_its_own_text_reads_back(corecut, report):
    text = corecut("report", "-n", "-g", "none").stdout
    again = corecut("report", "-n", "-i", "-", input=text)
    assert again.stderr == ""
    for old, new in zip(sections_of(text), sections_of(again.stdout), strict=True):
        assert (new.heading, new.content()) == (old.heading, old.content())


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--hierarchy --json", "--hierarchy"),
        ("--mem-mode", "--mem-mode"),
        ("-U", "-U"),
        ("--sort parent", "parent"),
        ("-g sideways", "sideways"),
        ("--percent-limit many", "--percent-limit"),
        ("--json --stats", "--stats"),
    ],
)
def test_wrong_usage_is_refused_by_name(corecut, flags, named):
    result = corecut("report", *flags.split(), status=2)
    assert named in result.stderr
    assert result.stderr.count("\n") == 1


@pytest.mark.parametrize(
    "period, shown",
    [
        (999, "999"),
        (9_996, "10.0 K"),
        (99_960, "100 K"),
        (999_400, "999 K"),
        (999_600, "1.00 M"),
    ],
)
def test_an_amount_has_three_digits_after_rounding(report, period, shown):
    recording = Recording(Event("cycles"))
    recording.stack("main", period=period)
    assert f"Unit: cycles ({shown} cycles in all)" in report(of=recording).heading
