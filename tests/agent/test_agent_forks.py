"""A forked child has the right libraries, without looking up again what its parent has."""

import shutil

import pytest

from support.agent_truth import REFUSED
from support.building import build
from support.needs import need_tool
from support.running import Corecut
from support.unprivileged import open_folder, run_unprivileged


@pytest.fixture
def reader():
    reader = Corecut(open_folder())
    for side in ("left", "right"):
        build("plugins.c", reader.folder / f"{side}.so", f"-DPLUGIN={side}", "-shared", "-fPIC")
    build("record/forked_libraries.c", reader.folder / "forks", "-O0", "-ldl")
    return reader


def assert_child_works_in(reader, function):
    stacks = reader.stacks()
    in_child = sum(count for stack, count in stacks.items() if "child" in stack)
    whole = ("main", "child", "work", function)
    assert sum(count for stack, count in stacks.items() if stack[-4:] == whole) > 0.8 * in_child > 8


@pytest.mark.parametrize(
    ("how", "function"), [("keep", "left"), ("swap", "right"), ("replace", "left")]
)
def test_a_child_names_the_library_that_it_runs(reader, how, function):
    run_unprivileged(reader.folder, "record", "--", "./forks", how, "./left.so")
    assert_child_works_in(reader, function)


@pytest.mark.parametrize("how", ["reload", "unforked"])
def test_another_library_of_the_same_name_and_address_is_told_apart(reader, how):
    """A perf clock's pages would move the second library."""
    (reader.folder / "other").mkdir()
    shutil.copy(reader.folder / "right.so", reader.folder / "other" / "left.so")
    run_unprivileged(reader.folder, "record", "--", "./forks", how, "./left.so", refuse=REFUSED)
    assert_child_works_in(reader, "right")


def test_a_child_names_the_last_of_very_many_libraries(reader):
    copies = [shutil.copy(reader.folder / "left.so", reader.folder / f"{n}.so") for n in range(500)]
    run_unprivileged(reader.folder, "record", "--", "./forks", "keep", *copies)
    assert_child_works_in(reader, "left")


def test_a_librarys_path_is_looked_up_once_for_parent_and_child(reader, may_trace):
    tracing = need_tool("strace"), "-f", "-o", "calls", "-s", 999, "-e", "trace=readlinkat"
    reader("record", "--method", "agent", "--", *tracing, "./forks", "keep", "./left.so")
    assert_child_works_in(reader, "left")
    assert (reader.folder / "calls").read_text().count('/left.so"') == 1
