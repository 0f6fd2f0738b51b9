"""A hybrid CPU splits an event by kind of core, and a view of one event sums the parts."""

import gzip

import pytest

from support.binaries import Binary, add_sample
from support.perfdata import Event, PythonFrame, Recording
from support.recording import counts, load_program
from support.running import CORECUT
from support.terminal import Terminal

PAIR = ("cpu_core/cycles/", "cpu_atom/cycles/")


def work_on(core, atom, names=PAIR):
    """So many samples of a million cycles in one function, on each kind of core."""
    recording = Recording(*map(Event, names))
    recording.comm("app")
    for event, count in enumerate([core, atom]):
        recording.stack("main", PythonFrame("work"), count=count, period=10**6, event=event)
    return recording


def as_form(corecut, recording, name, form):
    recording.write(corecut.folder / name)
    if form != "perf.data":
        (corecut.folder / name).write_text(corecut(form, "-i", name).stdout)
    return name


@pytest.mark.parametrize("form", ["perf.data", "script", "report"])
@pytest.mark.parametrize("old, new", [((100, 620), (720, 0)), ((0, 720), (720, 0))])
@pytest.mark.parametrize("flags", [[], ["-e", "cycles"]])
def test_the_same_work_on_other_cores_is_no_change(corecut, form, old, new, flags):
    old = as_form(corecut, work_on(*old), "old", form)
    new = as_form(corecut, work_on(*new), "new", form)
    result = corecut.json("diff", old, new, "--json", "--fail-over", 1, *flags)
    assert (result["event"], result["old"], result["new"]) == ("cycles", 72 * 10**7, 72 * 10**7)
    assert "choose another" not in corecut("diff", old, new, *flags).stderr


@pytest.mark.parametrize(
    "names, whole",
    [
        (("cpu_atom/cycles/P", "cpu_core/cycles/P"), "cycles:P"),
        (("cpu_core/cycles:ppp/", "cpu_atom/cycles:pp/"), "cycles:ppp"),
        (("cpu_core/cycles:p/u", "cpu_atom/cycles/pu"), "cycles:pu"),
        (("cpu_core/cycles/:u", "cpu_lowpower/cycles/:u"), "cycles:u"),
        (("armv8_cortex_a53/cycles/", "armv8_cortex_a72/cycles/"), "cycles"),
    ],
)
def test_every_spelling_is_summed_and_each_part_can_be_had(corecut, tmp_path, names, whole):
    work_on(3, 4, names).write(tmp_path / "perf.data")
    for wanted in ("cycles", whole):
        assert counts(corecut.json("report", "--json", "-e", wanted)) == {whole: 7}
    assert sum(corecut.stacks().values()) == 7
    for name, count in zip(names, (3, 4)):
        assert sum(corecut.stacks("-e", name).values()) == count
        part = name.partition("/")[0] + "/cycles/"
        assert counts(corecut.json("report", "--json", "-e", part)) == {name: count}


@pytest.mark.parametrize(
    "names",
    [
        ("cpu_core/cycles/u", "cpu_atom/cycles/k"),
        ("cpu_core/cycles/", "cpu_atom/instructions/"),
        ("cpu_core/cycles/", "cpu_core/cycles/p"),
        ("cpu_core/event=0xc4/", "cpu_atom/event=0xc4/"),
        ("cpu_core/r1a8/", "cpu_atom/r1a8/"),
        ("cpu/cycles/", "msr/cycles/"),
    ],
)
def test_what_is_no_pair_stays_apart_under_its_name(corecut, tmp_path, names):
    work_on(3, 4, names).write(tmp_path / "perf.data")
    result = corecut("export", "--format", "folded", "--weight", "samples")
    assert result.stdout.endswith(" 3\n")
    assert f"exporting the event {names[0]}; choose another, such as {names[1]}," in result.stderr


def test_groups_on_each_kind_of_core_are_summed_member_by_member(corecut, tmp_path):
    names = [f"{pmu}/{event}/" for pmu in ("cpu_core", "cpu_atom") for event in ("cycles", "slots")]
    recording = Recording(*(Event(name, group_size=2 * ("cycles" in name)) for name in names))
    for event in range(4):
        recording.stack("main", count=2**event, event=event)
    recording.write(tmp_path / "perf.data")
    assert counts(corecut.json("report", "--json", "-e", "cycles")) == {"cycles": 5}
    assert counts(corecut.json("report", "--json", "-e", "slots")) == {"slots": 10}


def test_a_report_of_all_events_shows_the_parts_and_how_to_sum_them(corecut, tmp_path):
    work_on(3, 4).write(tmp_path / "perf.data")
    assert counts(corecut.json("report", "--json")) == dict(zip(PAIR, (3, 4)))
    assert corecut("report").stdout.count("one kind of core; -e cycles sums all") == 2
    assert "Hint" not in corecut("report", "-e", "cycles").stdout
    assert corecut("script", "-F", "event").stdout.count("cpu_atom/cycles/") == 4


def test_two_reports_in_one_text_are_not_summed_with_each_other(corecut, tmp_path):
    texts = [
        (tmp_path / as_form(corecut, work_on(*amounts), "one", "report")).read_text()
        for amounts in [(10, 20), (40, 50)]
    ]
    result = corecut.json("diff", "-", "--json", input="".join(texts))
    assert (result["old"], result["new"]) == (30 * 10**6, 90 * 10**6)


@pytest.mark.parametrize("format", ["html", "svg", "speedscope", "firefox", "pprof"])
def test_exports_hold_one_event(corecut, tmp_path, format):
    def exported(recording):
        recording.write(tmp_path / "perf.data")
        assert corecut("export", "--format", format, "-o", "out").stderr == ""
        data = (tmp_path / "out").read_bytes()
        return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data

    assert exported(work_on(3, 4)) == exported(work_on(7, 0, ("cycles", "dummy")))


def test_the_browser(tmp_path):
    work_on(3, 4).write(tmp_path / "perf.data")
    with Terminal([CORECUT, "report"], tmp_path) as browser:
        browser.wait_for("cycles 7 samples 7.00 M cycles", without=["cpu_core"])


def test_push(corecut, tmp_path, stand_in):
    work_on(3, 4).write(tmp_path / "perf.data")
    corecut("push", "--url", stand_in.url, "--service", "shop", "-i", "perf.data")
    stacks = stand_in.stacks("process_cycles:cycles:count:cycles:count", service_name="shop")
    assert stacks == {("main", "work"): 7 * 10**6}


@pytest.mark.x86_64
def test_annotate_and_pgo(corecut, tmp_path):
    binary = Binary(load_program("-g"))

    def views(names, events):
        recording = binary.recording(events=map(Event, names))
        for event, address in zip(events, binary.instructions("burn")):
            add_sample(recording, address, event=event)
        recording.write(tmp_path / "perf.data")
        pgo = corecut("pgo", "--binary", binary.path, "--format", "llvm-text")
        return corecut.json("annotate", "--json", "burn"), pgo.stdout, pgo.stderr

    assert views(PAIR, [0, 1, 1, 1] * 3) == views(["cycles"], [0] * 12)


def test_a_real_recording(corecut, corpus):
    path = corpus / "perf-data" / "quipper-hybrid_topology.data"
    assert counts(corecut.json("report", "-i", path, "--json", "-e", "cycles")) == {"cycles:ppp": 7}
