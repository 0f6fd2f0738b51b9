"""script, --header and --stats print what perf prints."""

import re

import pytest

from support.interpreters import need_python
from support.needs import PROGRAMS
from support.peers.perf_peer import (
    CALL_GRAPHS,
    LANGUAGES,
    corpus_recordings,
    home_for,
    need_perfs_chains,
    perf,
    perf_listing,
    perf_record,
)
from support.peers.perf_versions import comparable_names, with_numbers_alone, with_wide_record_types

SIDE_BAND = [f"--show-{kind}-events" for kind in ("mmap", "task", "switch", "lost")]
ADDRESSES = re.compile(r"(?<=\s)[0-9a-f]{3,16}(?= )")
# Without build ids, perf would name what another machine recorded from the files of this one.
NO_FILES = ["--symfs", "."]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("recordings")


def assert_same_lines(ours, theirs):
    """pytest's own diff of two long texts takes minutes."""
    ours, theirs = ours.split("\n"), theirs.split("\n")
    for number, (our_line, their_line) in enumerate(zip(ours, theirs), 1):
        assert our_line == their_line, f"line {number}"
    assert len(ours) == len(theirs)


def both(corecut, path, *options):
    home = home_for(corecut, path)
    theirs = perf_listing(path, *options, home=home)
    ours = corecut("script", "--perf-compat", "-i", path, *options, env={"HOME": home}).stdout
    return ours, theirs


def agree(ours, theirs):
    """Where docs/perf.md says that perf misnames code, only the addresses must be equal."""
    is_local = any("<lambda" in line and line.endswith("(inlined)") for line in (ours, theirs))
    if "@plt" in ours or is_local:
        return ADDRESSES.findall(ours) == ADDRESSES.findall(theirs)
    return ours == theirs


def assert_same_records(ours, theirs, share_unwound_alike=1):
    """perf's unwinder gives up in places that ours gets through, such as PLT entries."""
    ours, theirs = (
        [record.splitlines() for record in re.split(r"\n+(?=[^\t\n])", text)]
        for text in (ours, theirs)
    )
    assert len(ours) == len(theirs)
    unlike = []
    for our, their in zip(ours, theirs):
        assert all(map(agree, our[:2], their[:2])), (our[:2], their[:2])
        if len(our) != len(their) or not all(map(agree, our, their)):
            unlike.append((our, their))
    assert len(unlike) <= (1 - share_unwound_alike) * len(ours), unlike[0]


@pytest.mark.parametrize("file", corpus_recordings(lambda file: file.perf_opens))
def test_corpus_lines(corecut, file):
    assert_same_lines(*both(corecut, file.path, *NO_FILES, *SIDE_BAND))


@pytest.mark.parametrize("fields", ["ip,brstack", "pid,brstacksym,dso"])
@pytest.mark.parametrize(
    "file",
    corpus_recordings(
        lambda file: file.perf_opens and "BRANCH_STACK" in file.features and file.samples < 600
    ),
)
def test_corpus_branches(corecut, file, fields):
    assert_same_lines(*both(corecut, file.path, *NO_FILES, "-F", fields))


@pytest.mark.parametrize("file", corpus_recordings(lambda file: file.perf_opens))
def test_corpus_header_and_stats(corecut, file):
    for option in ("--header-only", "--stats"):
        theirs = perf("report", "-f", option, "-i", file.path, home=corecut.folder)
        ours = corecut("report", option, "-i", file.path).stdout
        if "cpudesc : (null)" in theirs:
            continue  # After an empty section, perf misreads the next.
        if "pipe mode" in file.features:
            # perf's --stats passes over the records that name a pipe's events.
            ours, theirs = (re.sub(r"(?m)^\S+ stats:$", "stats:", text) for text in (ours, theirs))
        assert_same_lines(ours, with_wide_record_types(with_numbers_alone(theirs)))


@pytest.mark.parametrize("call_graph", CALL_GRAPHS)
@pytest.mark.parametrize("language", LANGUAGES)
def test_local_recordings(corecut, folder, language, call_graph):
    if call_graph != "flat":
        need_perfs_chains()
    path = perf_record(folder, language, call_graph)
    ours, theirs = both(corecut, path, *SIDE_BAND, *comparable_names())
    assert theirs.count("cpu-clock") > 100
    assert_same_records(ours, theirs, 0.9 if call_graph == "dwarf" else 1)


@pytest.fixture(scope="module")
def detailed(folder):
    need_perfs_chains()
    events = ["-e", "cpu-clock/period=2000000/,page-faults/period=5/"]
    path = perf_record(folder, "c", "fp", *events, "--sample-cpu", "-d", "--switch-events")
    return path.rename(folder / "detailed.data")


@pytest.mark.parametrize(
    "options",
    [
        "-F comm,pid,tid,cpu,time,period,event",
        "-F pid,ip",
        "-F ip,sym",
        "-F ip,dso -G",
        "-F event,addr,ip,sym,symoff,dso -G",
        "-F +pid,-period --ns",
        "-F sw:tid,event",
        "--max-stack 2",
        "--reltime --ns",
        "--deltatime",
        "--header --show-switch-events",
        "--symbols descend,compare",
        "--dsos libc.so.6",
        "--cpu 0",
    ],
)
def test_fields_and_options(corecut, detailed, options):
    assert_same_records(*both(corecut, detailed, *options.split()))


def test_source_lines(corecut, folder):
    path = perf_record(folder, "c", "flat")
    options = ["-F", "ip,sym,srcline", "--symbols", "compare,descend,sort_numbers"]
    ours, theirs = both(corecut, path, *options)
    assert len(re.findall(r"reading_load\.c:\d+", ours)) > 50
    assert_same_lines(ours, theirs)


def test_tracepoints_in_a_pipe(corecut, corpus):
    assert_same_lines(*both(corecut, corpus / "perf-data/mstracepoints-pipe.data", *NO_FILES))


def test_a_recording_of_corecuts_own(corecut):
    command = [need_python(), PROGRAMS / "reading_load.py", 0.3]
    corecut("record", "--", *command, env={"HOME": corecut.folder})
    ours, theirs = both(corecut, corecut.folder / "perf.data")
    assert "<module> (reading_load.py)" in theirs
    python = re.compile(r"(?m)^.*(?:cpu-clock: |\(\[python\]\))$")
    assert python.findall(ours) == python.findall(theirs)
