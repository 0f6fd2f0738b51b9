"""The HTML page, driven in Chromium and in Firefox."""

import json

import pytest

from support.call_times import WORKLOADS
from support.interpreters import need_python
from support.page import (
    HOSTILE_NAMES,
    MS,
    amounts,
    frame_at,
    frame_spot,
    hostile_names,
    pixel_at,
    reported,
    shown_name,
    table,
    two_phases,
)
from support.peers.perf_peer import corpus_recordings
from support.perfdata import Recording


def test_frames_are_coloured_by_layer(page):
    assert page.text("#facts") == "cpu-clock · 1 s · 1,000 samples"
    assert frame_at(page, 0.3, 4) == [
        "parse",
        "app.py",
        "Total 60.00% 600 ms",
        "Self 60.00% 600 ms",
    ]
    assert frame_at(page, 0.75, 6)[0] == "sys_write"
    python, native, kernel = (pixel_at(page, 0.8, depth) for depth in (4, 5, 6))
    assert python[2] > python[1] > python[0] and native[0] > native[1] > native[2] + 30
    assert kernel[0] > kernel[1] + 70


def test_click_zooms_and_escape_undoes_it(page):
    page.click(frame_spot(page, 0.75, 4))
    assert [frame_at(page, across, 4)[0] for across in (0.01, 0.99)] == ["save", "save"]
    page.press("Backspace")
    assert frame_at(page, 0.6, 4)[0] == "parse" and frame_at(page, 0.99, 3)[0] == "serve"
    page.press("Escape")
    assert frame_at(page, 0.99, 3)[0] == "walk"


def test_the_keyboard_moves_and_zooms(page):
    page.press(*["ArrowDown"] * 4, "ArrowRight")
    assert page.text("#tooltip .name") == "save"
    page.press("Enter", "ArrowDown")
    assert page.text("#tooltip .name") == "write" and page.text("#details .name") == "save"
    assert frame_at(page, 0.01, 4)[0] == "save"
    page.press("?")
    assert "Next frame view" in page.text("#help")


def test_search_gives_the_matched_share(page):
    before = pixel_at(page, 0.8, 5)
    page.press("/", *"WRIT")
    assert page.text("#matched") == "40.00% matched"
    assert set(amounts(page)) == {"write", "sys_write"} and pixel_at(page, 0.8, 5) != before
    page.press("Escape", "/", *"/^(par|wa)/")
    assert page.text("#matched") == "70.00% matched"
    page.press("Enter", "Escape")
    assert page.text("#matched") == "" and pixel_at(page, 0.8, 5) == before


def test_the_inverted_view_starts_at_the_leaves(page):
    page.click_text("button", "Inverted")
    assert [frame_at(page, across, 1)[::2] for across in (0.3, 0.7, 0.95)] == [
        ["parse", "Self 60.00% 600 ms"],
        ["sys_write", "Self 30.00% 300 ms"],
        ["write", "Self 10.00% 100 ms"],
    ]
    assert frame_at(page, 0.7, 3)[0] == "save"


def test_the_table_sorts_and_shows_callers_and_callees(page):
    page.click_text("button", "Functions")
    assert list(amounts(page))[:3] == ["parse", "sys_write", "write"]
    page.click_text("th button", "Function")
    assert list(amounts(page)) == sorted(amounts(page))
    page.click_text("th button", "Function")
    page.click_text("td.function", "write")
    assert page.each(".callers button") == ["30.00%save", "10.00%walk"]
    assert page.each(".callees button") == ["30.00%sys_write"]
    page.press("ArrowDown")
    assert page.each(".callees button") == ["10.00%walk", "10.00%write"]
    page.click_text(".callers button", "10.00%start_thread")
    assert page.text("#details .name") == "start_thread"


def test_a_call_that_a_stack_repeats_counts_once(show, tmp_path):
    recording = Recording()
    recording.stack("main", "a", "b", "a", "b", "a", "c", count=5)
    recording.stack("main", "a", "b", "b", "b", "a", count=3)
    recording.stack("main", "c", "b", "a", "b", count=2)
    page = show("export", "-i", recording.write(tmp_path / "perf.data"))
    page.click_text("button", "Functions")
    page.click_text("td.function", "b")
    assert page.each(".callers button") == ["100.00%a", "30.00%b", "20.00%c"]
    assert page.each(".callees button") == ["100.00%a", "30.00%b"]
    page.click_text("td.function", "a")
    assert page.each(".callers button") == ["100.00%b", "80.00%main"]
    assert page.each(".callees button") == ["100.00%b", "50.00%c"]
    page.press(*"//^c$/")
    assert page.text("#matched") == "70.00% matched"


def test_a_range_of_time_or_a_thread_can_be_selected(page):
    assert page.each(".track button") == ["All threads", "app (100)", "worker (101)"]
    page.drag(page.spot(".lane canvas", 0.8), page.spot(".lane canvas", 0.5))
    selected = amounts(page)
    assert selected["parse"][0] == pytest.approx(100 * MS, abs=3 * MS)
    assert selected["sys_write"][0] == pytest.approx(200 * MS, abs=3 * MS)
    assert "walk" not in selected and frame_at(page, 0.5, 4)[0] == "save"
    page.click(page.spot(".lane canvas"))
    page.click_text(".track button", "worker (101)")
    assert set(amounts(page)) == {"start_thread", "walk", "write"}
    page.press("Escape", "[")
    assert amounts(page)["parse"] == (500 * MS, 500 * MS)


def test_every_frame_view_and_event_agrees_with_the_report(page, corecut):
    for view in "Own", "Python", "Native", "All", "Mixed":
        page.click_text("#switches button", view)
        assert amounts(page) == reported(corecut, "--frames", view.lower())
    page.press("e")
    assert amounts(page) == {"touch": (7, 7), "main": (0, 7)}
    assert page.text("#facts") == "page-faults · 7 events · 1 sample"


def test_options_choose_what_the_page_holds(show, tmp_path):
    two_phases(tmp_path / "perf.data")
    page = show("export", "--dsos", "app.py", "--frames", "python", "--title", "a <b>")
    assert amounts(page)["save"] == (300 * MS, 300 * MS) and page.text("h1") == "a <b>"
    page.click_text("#switches button", "Mixed")
    assert "save" not in amounts(page) and "60.00% shown" in page.text("#facts")
    page = show("export", "--tid", 101, "-e", "cpu-clock", "--weight", "samples")
    assert amounts(page) == {"write": (100, 100), "walk": (0, 100), "start_thread": (0, 100)}


def test_the_theme_follows_the_system_and_the_button(page, dark_browser, tmp_path):
    def is_dark(browser):
        browser.settle()
        return sum(pixel_at(browser, 0.5, 0)) < 300

    dark_browser.open(tmp_path / "page.html")
    assert not is_dark(page) and is_dark(dark_browser)
    dark_browser.click(dark_browser.spot("#theme"))
    assert not is_dark(dark_browser)


def test_a_narrow_dense_screen_works(page):
    page.resize(420, 900, scale=2)
    assert frame_at(page, 0.75, 4)[0] == "save"
    page.click_text("button", "Functions")
    assert page.run("document.documentElement.scrollWidth") <= 420
    name = page.each("td.function", "e.getBoundingClientRect().toJSON()")[0]
    assert name["right"] <= 420 and name["width"] > 200


def test_names_stay_text(show, tmp_path):
    recording = hostile_names(tmp_path / "<img src=x>.data")
    names = set(map(shown_name, HOSTILE_NAMES))
    page = show("export", "-i", recording)
    assert set(amounts(page)) == names | {"main"} and not page.each("img")
    page = show("diff", recording, recording)
    assert {row[4] for row in table(page)} >= names and not page.each("img")


def test_no_sample_and_one_sample(show, tmp_path):
    recording = Recording()
    page = show("export", "-i", recording.write(tmp_path / "none.data"))
    page.press("i", "ArrowDown", "Enter", "]", "n", "t", "/", "x", "Escape")
    assert table(page) == []
    recording.stack("main", period=5)
    assert amounts(show("export", "-i", recording.write(tmp_path / "one.data"))) == {"main": (5, 5)}
    assert table(show("diff", "none.data", "one.data"))[0][:3] == ["5", "0", "5"]


def test_many_names_deep_recursion_and_many_samples(show, tmp_path):
    recording = Recording()
    recording.comm("app")
    for number in range(3000):
        recording.stack("main", f"function_{number}_" + "x" * 90)
    recording.stack("main", *["again"] * 3000, period=10**6)
    recording.stack("main", "steady", period=12345, count=200_000)
    page = show("export", "-i", recording.write(tmp_path / "perf.data"))
    assert b"function_1_" not in (tmp_path / "page.html").read_bytes()
    assert amounts(page)["again"] == (10**6, 10**6)
    page.press("[")
    first_half = amounts(page)["steady"][0]
    page.press("Escape", "]")
    assert first_half + amounts(page)["steady"][0] == 12345 * 200_000
    page.press("Escape", "/", *"n_2999_")
    assert len(table(page)) == 1


REPORT_WITH_CHILDREN = """\
# Samples: 100  of event 'cycles'
# Event count (approx.): 1000
#
# Children      Self  Command  Shared Object  Symbol
# ........  ........  .......  .............  ......
    90.00%    10.00%  app      app            [.] main
    70.00%    70.00%  app      app            [.] work
"""


@pytest.mark.parametrize(
    "text, expected",
    [
        (REPORT_WITH_CHILDREN, {"main": (100, 900), "work": (700, 700)}),
        ("main;work;step_[i] 7\n", {"main": (0, 7), "work": (7, 7), "step": (0, 7)}),
    ],
    ids=["children without stacks", "inlined leaf"],
)
def test_text_inputs_agree_with_the_report(show, corecut, tmp_path, text, expected):
    (tmp_path / "in").write_text(text)
    page = show("export", "-i", "in")
    assert amounts(page) == expected == reported(corecut, "-i", "in")
    assert page.each("#timeline:not([hidden])") == []
    assert len(page.each(".callers")) == (text != REPORT_WITH_CHILDREN)


@pytest.mark.parametrize("file", corpus_recordings(lambda file: file.samples > 1000)[:6])
def test_totals_agree_with_the_report_on_real_recordings(show, corecut, file):
    page = show("export", "-i", file.path)
    events = corecut.json("report", "--json", "-i", file.path)["events"]
    total = next(event["period"] for event in events if event["samples"])
    assert page.each("#facts", "e.title")[0].startswith(f"{total} of {total} ")


def test_a_comparison_is_red_where_it_rose_and_blue_where_it_fell(show, corecut, tmp_path):
    for name, costs in ("old", (500, 1000, 500, 0)), ("new", (1500, 500, 500, 500)):
        stacks = zip(["encode", "load", "steady", "wrap"], costs)
        (tmp_path / name).write_text("".join(f"main;{f} {n}\n" for f, n in stacks if n))
    page = show("diff", "old", "new")
    assert frame_at(page, 0.2, 2)[::2] == ["encode", "500 samples → 1.50 K samples, +1 K samples"]
    rose, fell, steady = (pixel_at(page, across, 2) for across in (0.3, 0.6, 0.85))
    assert rose[0] > rose[2] + 60 and fell[2] > fell[0] + 60 and steady[0] == steady[2]
    rows = corecut.json("diff", "--json", "old", "new")["rows"]
    assert {row[4]: row[1:3] for row in table(page)} == {
        row["symbol"]: [str(row["self"]["old"]), str(row["self"]["new"])] for row in rows
    }
    assert page.each(".callers button") == ["+1 K samplesmain"]
    page.click_text("button", "Old")
    assert frame_at(page, 0.99, 2)[0] == "steady"


def test_a_change_within_noise_is_nowhere_coloured(show, tmp_path):
    (tmp_path / "old").write_text("main;encode 4\n")
    (tmp_path / "new").write_text("main;encode 6\n")
    page = show("diff", "old", "new")
    for depth in range(3):
        red, _, blue = pixel_at(page, 0.9, depth)[:3]
        assert 0 <= red - blue < 30
    assert page.each(".callers button") == ["+2 samplesmain"]
    assert page.each(".more, .less") == []


@pytest.mark.parametrize("by", ["symbol", "dso", "caller"])
def test_noise_beside_a_real_change_is_not_coloured(show, corecut, tmp_path, by):
    """The halves are `a`, which rose, and `b`, whose calls of `noise` and `work` did not."""
    for side, (rise, noise) in ("old", (1000, 0)), ("new", (3000, 60)):
        stacks = {
            "a (x.py);work": rise,
            "b (x.py);noise": 970 + noise,
            "b (x.py);work": 970 + noise,
        }
        (tmp_path / side).write_text("".join(f"main;{s} {n}\n" for s, n in stacks.items()))
    page = show("diff", "--by", by, "old", "new")
    text = corecut("diff", "--by", by, "old", "new").stdout.split("\n")
    headline, culprit = page.each("#facts div")
    assert headline == text[0] and culprit in text

    def coloured(across, depths):
        pixels = [pixel_at(page, across, depth) for depth in depths]
        return [red != blue for red, _, blue in pixels]

    assert coloured(0.45, [1, 2, 3]) == [True] * 3
    assert coloured(0.7, [2, 3]) == coloured(0.95, [2, 3]) == [False] * 2
    page.press("i")
    assert [frame_at(page, across, 1)[0] for across in (0.2, 0.7)] == ["noise", "work"]
    assert coloured(0.2, [1, 2, 3]) == [False] * 3
    assert coloured(0.7, [1, 2, 3]) == [True] * 3
    assert coloured(0.95, [2, 3]) == [False] * 2


def test_a_comparison_of_commands_is_titled_without_them(show):
    page = show("diff", "--run", "-r", 1, "/bin/echo /a/b", "/bin/echo /a/c")
    assert page.text("h1") == "the old command → the new command"


def test_call_times_show_both_modes(show):
    page = show("cpudist", "--file", "known_costs.py", need_python(), WORKLOADS / "known_costs.py")
    # The module's rank depends on how long its imports take.
    ranked = [row[-1] for row in table(page) if row[-1] != "<module>"]
    assert ranked == ["lookup", "func_c", "func_b", "func_a"]
    cells = page.each(".histogram:first-of-type span")
    calls = dict(zip(cells[::2], map(json.loads, cells[1::2])))
    assert sum(calls.values()) == 50 and calls["≥ 256 µs"] > 30 and calls["≥ 4.10 ms"] > 5
    page.press("i", "/", *"func_")
    assert [row[-1] for row in table(page)] == ["func_a", "func_b", "func_c"]
    page.press("Enter", "ArrowDown")
    assert page.text("#details .name") == "func_a"


def test_histograms_alone_show_buckets_and_no_totals(show, tmp_path):
    rows = "value ------------- Distribution ------------- count 4 | 0 8 |@ 60 16 |@ 2 32 | 0"
    title = "function on-CPU times (us), app.py, func,"
    (tmp_path / "calls.txt").write_text(f"Exclusive {title} f {rows} Inclusive {title} f {rows}")
    page = show("cpudist", "-i", "calls.txt")
    assert page.each("th") == ["Calls", "p50", "p99", "Max", "Spread", "Function"]
    assert page.each("td")[:4] == ["62", "≥ 8 µs", "≥ 16 µs", "≥ 16 µs"]
    assert page.each("#details h3") == ["Exclusive", "Inclusive"]


def test_a_comparison_of_histograms_shows_only_bounds(show, tmp_path):
    for name, start in {"old": 256, "new": 8192}.items():
        rows = f"{start // 2} | 0 {start} |@ 100 {2 * start} | 0"
        (tmp_path / name).write_text(
            "Exclusive function on-CPU times (us), app.py, func, f "
            f"value ------------- Distribution ------------- count {rows}"
        )
    change, *costs = show("diff", "old", "new").each("td")[:3]
    assert change.startswith("at least +") and costs == ["≥ 25.6 ms", "≥ 819 ms"]


@pytest.mark.parametrize("sampled, share, style", [(990, "1.0%", ""), (440, "56.0%", "warning")])
def test_says_how_much_cpu_time_was_not_sampled(show, tmp_path, sampled, share, style):
    recording = Recording()
    recording.stack("main", "work", count=sampled, period=MS)
    recording.cpu_time(1000 * MS, sampled * MS)
    recording.write(tmp_path / "perf.data")
    page = show("export")
    (notice,) = page.each("#notice:not([hidden])")
    assert f"{share} of CPU time not sampled" in notice and "0% with a [gap]" in notice
    assert page.each("#notice", "e.className") == [style]


def test_one_very_deep_stack(show, tmp_path):
    (tmp_path / "deep").write_text(";".join(f"f{n}" for n in range(65_000)) + " 100\n")
    page = show("export", "-i", tmp_path / "deep")
    page.press("/", *"f64999")
    assert amounts(page) == {"f64999": (100, 100)}
