"""`with corecut.record():`, against the program's own clocks and sizes."""

import signal

import pytest

from support.module.blocks import Scene
from support.recording import share_under, wait_until

VERSIONS = ["3.8", "3.12", "3.14t", "3.15"]
ROOT = pytest.mark.root


@pytest.mark.parametrize("as_user", [True, pytest.param(False, marks=ROOT)], ids=["user", "root"])
@pytest.mark.parametrize("version", VERSIONS)
def test_a_block_holds_the_work_of_all_threads_and_nothing_else(version, as_user):
    refused = ["perf_event_open", "bpf"] if as_user else []
    scene = Scene("threads", python=version, as_user=as_user, refuse=refused)
    stacks, costs = scene.stacks("--frames", "all", weight="period"), scene.costs()
    # The weights follow the threads' clocks, so the error is only the few periods at each end.
    assert sum(stacks.values()) == pytest.approx(scene.told["all"], rel=0.05)
    for name in ("inside", "in_old_thread", "in_new_thread"):
        assert costs[name] == pytest.approx(scene.told[name], abs=60e6)
    assert not {"before", "after"} & set(costs)
    assert not [stack for stack in stacks if "corecut" in "".join(stack) or "watcher" in stack[0]]


def test_a_picture_is_written_and_the_summary_comes_as_text_and_as_data():
    scene = Scene("picture")
    path, text, data = scene.told
    assert path == str(scene.folder / "slow.data")
    assert "inside" in (scene.folder / "slow.html").read_text()
    assert data["description"] in text
    assert data["functions"][0]["symbol"] == "inside"
    assert scene.stderr.endswith("corecut: wrote slow.html\n")


def test_wall_holds_the_waits_of_the_block_alone():
    elapsed, data = Scene("waiting").told
    assert data["functions"][0]["symbol"].endswith("nap")
    assert 0.8 * elapsed < data["period"] < 1.1 * elapsed


def test_functions_generators_and_overlapping_coroutines_can_be_decorated():
    scene = Scene("decorated")
    assert scene.told == ["generator", "plain", "Its own words.", ["coroutine"] * 2]
    assert "not recorded" not in scene.stderr
    for name in ("plain", "generator", "coroutine"):
        assert scene.costs("-i", f"{name}.data")["inside"] > 0.1e9
    assert scene.costs("-i", "coroutine.data")["inner"] > 0.1e9


@pytest.mark.parametrize(
    "version, trace",
    [*((version, "") for version in VERSIONS), ("3.12", "around"), ("3.12", "inside")],
)
def test_memory_is_seen_in_each_block_of_a_running_process(version, trace):
    scene = Scene("allocating", trace, python=version, refuse=["perf_event_open"])
    for turn in [2] if trace else range(3):
        arguments = ["-i", f"{turn}.data", "-e", "live-bytes"]
        held = scene.costs(*arguments)
        # 3,000 samples give a standard error of 1.9%.
        assert held["small_objects"] == pytest.approx(scene.told, rel=0.1)
        assert held["native_block"] == pytest.approx(20 << 20, rel=0.01)
        assert held["buffer_in_thread"] == pytest.approx(10 << 20, rel=0.01)
        stacks = scene.stacks(*arguments, weight="period")
        assert sum(stacks.values()) < 62e6 and share_under(stacks, "[truncated]") < 0.01
        # The CPU samples that land in the hooks have whole stacks too.
        stacks = scene.stacks("-i", f"{turn}.data", "--frames=all")
        assert not [stack for stack in stacks if "[gap];corecut-agent" in ";".join(stack)]


def test_many_blocks_leave_nothing_behind():
    scene = Scene("repeated")
    first, last, growth = scene.told
    assert last == first
    assert growth < 4 << 20
    assert scene.stderr == ""


@pytest.mark.parametrize("version", ["3.12", "3.14t"])
def test_hooks_come_and_go_while_other_threads_allocate(version):
    assert set(Scene("busy_allocators", python=version).told) == {None}


@pytest.mark.parametrize("how, name", [("raise", "LookupError"), ("Ctrl-C", "KeyboardInterrupt")])
def test_an_exception_passes_through_and_the_recording_is_written(how, name):
    scene = Scene("raising", how)
    assert scene.told == [name, None]
    assert scene.costs()["inside"] > 0.1e9


@pytest.mark.parametrize("where", ["inside", "thread"])
def test_a_second_block_runs_and_counts_in_the_first(where):
    scene = Scene("nested", where)
    assert "inner.data is not recorded" in scene.told and "outer.data" in scene.told
    assert scene.stderr.count(scene.told) == 1
    costs = scene.costs("-i", "outer.data")
    assert min(costs["inner"], costs["inside"]) > 0.1e9
    assert not (scene.folder / "inner.data").exists()


def test_a_fork_is_followed_and_does_not_end_the_recording():
    scene = Scene("forking")
    assert scene.told == [[0], None]
    costs = scene.costs()
    assert min(costs["inner"], costs["inside"]) > 0.1e9
    assert scene.costs("-e", "allocated-bytes")["native_block"] >= 20 << 20
    assert "missing" not in scene.stderr


def test_a_killed_recorder_is_reported_and_the_next_block_works():
    scene = Scene("killed_recorder")
    error, first, last = scene.told
    assert "the recorder was killed" in error and error in scene.stderr
    assert last == first
    assert scene.costs("-i", "next.data", "-e", "live-bytes")["native_block"] >= 20 << 20


def test_a_killed_program_leaves_its_recording_and_its_picture():
    scene = Scene("killed_program", status=-signal.SIGKILL)
    wait_until((scene.folder / "slow.html").exists)
    assert scene.costs("-i", "slow.data")["inside"] > 0.1e9


def test_the_programs_descriptors_stay_its_own():
    scene = Scene("closing_descriptors")
    assert "closed corecut's descriptors" in scene.told
    assert [path.read_text() for path in scene.folder.glob("*.txt")] == ["mine"] * 10


@pytest.mark.parametrize(
    "arguments, refuse, cause",
    [
        (["/slow.html"], [], "Permission denied"),
        (["missing/slow.data"], [], "No such file"),
        (["-"], [], "needs the name of a file"),
        (["blocks.py"], [], "is not a recording"),
        (["slow.data", "--nonsense"], [], "--nonsense"),
        (["slow.data"], ["ptrace", "perf_event_open"], "cannot pause process"),
    ],
)
def test_a_block_that_cannot_be_recorded_still_runs(arguments, refuse, cause):
    scene = Scene("failing", *arguments, refuse=refuse)
    error, ran = scene.told
    assert error.startswith(f"{arguments[0]} is not recorded: ") and cause in error
    assert scene.stderr == f"corecut: {error}\n"
    assert ran == ["inside"]


def test_a_timeout_of_the_program_is_not_taken_for_a_failure_to_start():
    assert Scene("timing_out").told == "mine"


def test_workers_that_share_a_path_each_get_their_own_files():
    scene = Scene("workers")
    assert sorted(scene.told.values()) == ["inner", "inside"]
    assert str(scene.folder / "slow.data") in scene.told
    assert len(list(scene.folder.glob("slow*.html"))) == 2
    assert scene.stderr.count("another process is recording") == 1


def test_a_summary_is_never_that_of_a_later_block():
    assert "has been replaced" in Scene("replaced").told


@ROOT
@pytest.mark.parametrize("options, refuse", [(["--method=bpf"], []), ([], ["ptrace"])])
def test_root_gets_bpf_on_request_or_where_ptrace_is_refused(options, refuse):
    scene = Scene("failing", "perf.data", "-F9999", *options, as_user=False, refuse=refuse)
    assert scene.told == [None, ["inside"]]
    assert scene.costs()["inside"] > 0.05e9
    assert "corecut" not in "".join(frame for stack in scene.stacks() for frame in stack)
    assert any(stack[-1].endswith("_[k]") for stack in scene.stacks())
