"""With --perf-compat, the report is perf's. docs/perf.md lists what may differ."""

import itertools

import pytest

from support.peers.perf_peer import (
    LANGUAGES,
    corpus_recordings,
    home_for,
    need_perfs_chains,
    perf,
    perf_listing,
    perf_record,
)
from support.peers.perf_versions import comparable_names
from support.perfdata import CONTEXT_KERNEL, CONTEXT_USER, KERNEL_START, Recording
from support.recording import wait_until
from support.report_text import sections_of
from support.running import Corecut

COUNTS = ["-n", "--show-total-period"]
FIGURES = {"Children", "Self", "Overhead", "Samples", "Period"}


def wide_command_column(sections):
    """perf cuts names to fit a column, whose width it takes from each thread's last name."""
    titles = sections[0].heading[-1].split() if sections else []
    figures = len(FIGURES.intersection(titles))
    return ["-w", "0," * figures + "99"] if "Command" in titles else []


def assert_same_report(corecut, path, *flags):
    flags = ("--stdio", "-f", "-i", path, *flags)
    home = home_for(corecut, path)
    ours = sections_of(corecut("report", "--perf-compat", *flags, env={"HOME": home}).stdout)
    flags += ("--no-itrace", *wide_command_column(ours))
    theirs = sections_of(perf("report", *flags, home=home))
    assert [section.heading for section in ours] == [section.heading for section in theirs]
    for our, their in zip(ours, theirs):
        our_rows, their_rows = our.content(), their.content()
        assert sorted(our_rows - their_rows)[:3] == sorted(their_rows - our_rows)[:3]
        assert [row.percents[0] for row in our.rows] == [row.percents[0] for row in their.rows]
    return ours


@pytest.mark.parametrize("file", corpus_recordings(lambda file: file.perf_opens))
def test_corpus(corecut, file):
    # Where a file has no build ids, perf would take names from this machine's binaries.
    flags = ["--symfs", corecut.folder, "--no-branch-stack", *COUNTS]
    sections = assert_same_report(corecut, file.path, *flags)
    assert bool(sections) == bool(file.samples)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("recordings")


def times_of_equal_stacks(corecut, path, inlines, least_share):
    """A --time without the samples that perf unwinds or names differently: see docs/perf.md."""
    flags = [inlines, *comparable_names(), "--ns", "-F", "time,ip,sym"]
    theirs = perf_listing(path, *flags, home=path.parent)
    ours = corecut("script", "-i", path, *flags, "--perf-compat", env={"HOME": path.parent}).stdout
    ours, theirs = (text.strip().split("\n\n") for text in (ours, theirs))
    pairs = list(zip(ours, theirs, strict=True))
    assert sum(our == their for our, their in pairs) > least_share * len(pairs)

    def frames(sample):
        return [line.strip().partition(" ")[::2] for line in sample.split("\n")[1:]]

    # perf misnames some functions only where it first meets them, which --time would put off.
    misnamed = {
        name
        for our, their in pairs
        for (address, name), (their_address, their_name) in zip(frames(our), frames(their))
        if address == their_address and name != their_name and name.endswith("(inlined)")
    }

    def agree(pair):
        # A sample that the kernel gave an empty chain is missing from perf's graphs.
        names = [name for _, name in frames(pair[0])]
        return pair[0] == pair[1] and bool(names) and misnamed.isdisjoint(names)

    spans = []
    for equal, run in itertools.groupby(pairs, agree):
        times = [our.partition(":")[0].strip() for our, _ in run]
        spans += [f"{times[0]},{times[-1]}"] * (equal and len(times) > 1)
    return " ".join(spans)


@pytest.mark.parametrize("call_graph", ["fp", "dwarf"])
@pytest.mark.parametrize("language", LANGUAGES)
def test_local_recordings(corecut, folder, language, call_graph):
    need_perfs_chains()
    path = perf_record(folder, language, call_graph)
    # With inlined frames, perf 6.1 counts samples twice in Children. It also misnames those of
    # templates on a lambda, in which the C++ workload spends much of its time.
    for inlines, children, share in [
        ("--no-inline", "--children", 0.8),
        ("--inline", "--no-children", 0.3),
    ]:
        times = times_of_equal_stacks(corecut, path, inlines, share)
        flags = [inlines, children, "--time", times, *COUNTS, *comparable_names()]
        (section,) = assert_same_report(corecut, path, *flags)
        assert any(row.graph for row in section.rows)


@pytest.fixture(scope="module")
def without_stubs(folder):
    """Now and then a sample falls in a PLT stub, which perf misnames: see docs/perf.md."""

    def attempt():
        path = perf_record(folder, "c", "flat").rename(folder / "without-stubs.data")
        listing = Corecut(folder)("script", "-i", path, "-F", "ip,sym").stdout
        return "@plt" not in listing and path

    return wait_until(attempt)


@pytest.mark.parametrize("flags", ["--sort srcline", "--sort srcfile,sym", "--time 25%/2"])
def test_local_flags(corecut, without_stubs, flags):
    assert assert_same_report(corecut, without_stubs, "--dsos", "load-c", *flags.split())[0].rows


@pytest.mark.parametrize(
    ("flags", "depths"),
    [
        ("", range(173, 300)),
        ("-g folded,caller --no-children", None),
        ("-g graph,callee", range(127)),
    ],
)
def test_a_long_chain_is_cut_at_the_end_that_is_read_last(corecut, flags, depths):
    addresses = [KERNEL_START + 1, *range(0x1001, 0x1000 + 300)]
    recording = Recording()
    recording.comm("app")
    recording.mmap("/opt/app", 0x1000, 0x1000)
    recording.sample(addresses[0], [CONTEXT_KERNEL, addresses[0], CONTEXT_USER, *addresses[1:]])
    path = recording.write(corecut.folder / "perf.data")
    (section,) = assert_same_report(corecut, path, *flags.split())
    if depths:
        shown = {int(row.text.split()[-1], 16) & 0xFFF for row in section.rows}
        assert shown - {1} == set(depths) - {0, 1}


@pytest.mark.root
def test_tracepoints_are_sorted_by_their_fields(corecut, folder):
    path = perf_record(folder, "c", "flat", "-e", "sched:sched_process_exit", seconds=0.01)
    assert "pid=" in assert_same_report(corecut, path)[0].rows[0].text


@pytest.mark.parametrize(
    "flags",
    [
        "-g fractal,5,callee",
        "-g fractal,2,caller --no-children",
        "-g flat,1",
        "-g folded,0.2,count",
        "-g graph,1,period --no-children -G",
        "-g none --sort pid,cpu",
        "--sort sym --percent-limit 2",
        "--sort symbol,dso --no-children",
        "--sort dso",
        "--comms chrome,shill --no-children",
        "--dsos chrome --no-children --percentage relative",
        "--cpu 0,2 -g none",
    ],
)
def test_flags(corecut, corpus, flags):
    path = corpus / "perf-data/quipper-callgraph-3.8.data"
    assert assert_same_report(corecut, path, *flags.split())[0].rows


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("quipper-group_desc-4.14", "-n --show-total-period"),
        ("quipper-singleprocess-3.8", "-t , -n -s pid,sym,dso,srcline"),
        ("quipper-singleprocess-3.8", "--comms echo --dsos [kernel.kallsyms]"),
        ("quipper-callgraph-3.8", "--percent-limit 5 --no-children -g graph,1"),
        ("quipper-callgraph-3.8", "--percent-limit 15 -g fractal,5"),
    ],
)
def test_layout_byte_for_byte(corecut, corpus, name, flags):
    arguments = ["--stdio", "-f", "-i", corpus / f"perf-data/{name}.data", *flags.split()]
    without_tip = perf("report", *arguments, home=corecut.folder).partition("#\n# (")[0]
    assert corecut("report", "--perf-compat", *arguments).stdout == without_tip
