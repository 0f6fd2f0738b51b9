"""Stacks that go on by frame pointers where the copy of the stack, or the unwind tables, end."""

import functools
import os
import re
import subprocess

import pytest

from support.building import build
from support.needs import lacking
from support.stack_shapes import BPF, ending_in, record, shapes

pytestmark = pytest.mark.usefixtures("perf_events")

FLAGS = ["-O1", "-fno-omit-frame-pointer", "-fno-inline", "-pthread"]
NO_TABLES = "-fno-asynchronous-unwind-tables"
LIBC = re.compile(r"^((_start|_*libc\S*|_*clone3?|__GI_\S*|start_thread|thread_start) )+")
COPYING_METHODS = [BPF, "agent", "ptrace"]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    @functools.cache
    def built(*flags):
        output = tmp_path_factory.mktemp("linked") / "linked"
        try:
            build("linked_frames.c", output, *FLAGS, *flags)
            subprocess.run([output, "none"], check=True)
        except (AssertionError, OSError):
            if "-m32" in flags:
                lacking("libc6-dev-i386, lib32gcc-12-dev and a kernel that runs 32-bit programs")
            raise
        return output

    return built


def callers(corecut, method, program, scene, leaf="burn"):
    """The distinct stacks of the leaf. Only a whole one starts with "libc"."""
    record(corecut, method, program, scene)
    found = {LIBC.sub("libc ", shape) for shape in ending_in(shapes(corecut, "--no-inline"), leaf)}
    # ptrace learns of a library that was just loaded from the first stack that is cut at it.
    if method == "ptrace":
        found -= {shape.replace("libc", "[truncated]", 1) for shape in found if "libc" in shape}
    return found


@pytest.mark.parametrize("method", [*COPYING_METHODS, "perf"])
@pytest.mark.parametrize(
    ("scene", "stack"),
    [
        ("big", "libc main big_frame burn"),
        ("thread", "libc in_thread big_frame burn"),
        ("passed_over", "libc main [gap] unlinked_big_frame burn"),
    ],
)
def test_frames_that_are_larger_than_the_copy(corecut, program, method, scene, stack):
    found = callers(corecut, method, program(), scene)
    # There a return address lies at the near end of its frame, and so may be in the copy.
    if os.uname().machine == "aarch64":
        found = {shape.replace("passed_over", "[gap]") for shape in found}
    assert found == {stack}


@pytest.mark.parametrize("method", COPYING_METHODS)
def test_a_deep_stack_keeps_every_frame(corecut, program, method):
    assert callers(corecut, method, program(), "deep") == {f"libc main {'descend ' * 1500}burn"}


def test_a_stack_that_is_deeper_than_the_kernels_chain_is_marked(corecut, program):
    """A sample's kernel frames count toward that limit, so depths differ."""
    stacks = callers(corecut, "perf", program(), "deep")
    assert all(re.fullmatch(r"\[truncated] (descend ){1,1499}burn", stack) for stack in stacks)
    assert max(stack.count("descend") for stack in stacks) >= 100


@pytest.mark.parametrize("method", COPYING_METHODS)
def test_the_chain_is_found_under_a_leaf_that_has_spoilt_the_register(corecut, program, method):
    found = callers(corecut, method, program(), "unlinked", "unlinked_burn")
    assert found == {"libc main big_frame unlinked_burn"}


@pytest.mark.parametrize("method", [BPF, "agent", "perf"])
@pytest.mark.parametrize("damage", ["loop", "data", "unmapped"])
def test_a_corrupt_chain_ends_with_a_mark(corecut, program, method, damage):
    expected = "[truncated] above_damage corrupt big_frame burn"
    assert callers(corecut, method, program(), damage) == {expected}


@pytest.mark.parametrize("method", [BPF, "perf", "perf dwarf"])
@pytest.mark.parametrize("bits", [[], ["-m32"]], ids=["64", "32"])
def test_code_without_tables(corecut, program, method, bits):
    found = callers(corecut, method, program(NO_TABLES, *bits), "dispatch", "dispatch")
    assert found == {"libc main enter_dispatch dispatch"}


@pytest.mark.parametrize("method", [BPF, "ptrace", "perf"])
def test_a_32_bit_program_with_a_big_frame(corecut, program, method):
    assert callers(corecut, method, program("-m32"), "big") == {"libc main big_frame burn"}


@pytest.mark.parametrize("method", ["perf", "perf dwarf"])
def test_a_32_bit_program_needs_no_frame_pointers(corecut, program, method):
    unlinked = program("-m32", "-fomit-frame-pointer")
    assert callers(corecut, method, unlinked, "small") == {"libc main descend descend burn"}


@pytest.mark.root
def test_the_system_calls_of_a_32_bit_program_have_their_callers(corecut, program):
    record(corecut, "bpf", program("-m32"), "clock")
    found = shapes(corecut, "--no-inline", "--time", "50%-100%")
    in_vdso = {LIBC.sub("libc ", shape) for shape in found if "vdso" in shape or "vsys" in shape}
    assert in_vdso
    assert all(shape.startswith("libc main read_clock has_time ") for shape in in_vdso), in_vdso
