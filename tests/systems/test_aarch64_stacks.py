"""Any machine unwinds AArch64's stacks. Each is written out here, as the processor leaves it."""

import functools
import struct

import pytest

from support.binaries import LOAD_ADDRESS, Binary
from support.building import build
from support.needs import need_tool
from support.perfdata import CONTEXT_USER, WITH_STACKS, Event, Field, Recording

SP, PC, FP, LR = 31, 32, 29, 30
STACK = 0x7FFF00000000
SIGNATURE = 0x5A << 48
START = ["_start", "outer"]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    need_tool("ld.lld")
    flags = "--target=aarch64-linux-gnu", "-nostdlib", "-static", "-fuse-ld=lld"
    path = tmp_path_factory.mktemp("aarch64") / "frames"
    return Binary(build("frames_aarch64.S", path, *flags, compiler="clang"))


def value_in(program, word):
    """A text is a place in the code, such as "outer+8", which a star shows to be signed."""
    if not isinstance(word, str):
        return word
    name, _, offset = word.strip("*").partition("+")
    address = LOAD_ADDRESS + program.functions[name].start + int(offset or 0)
    return address | SIGNATURE * word.endswith("*")


@pytest.fixture
def unwound(corecut, program):
    value_of = functools.partial(value_in, program)

    def unwind(registers, words, *options, arch="aarch64"):
        """The frames, root first, of these registers over these words from SP up."""
        registers = {SP: STACK, **registers}
        mask = sum(1 << number for number in registers)
        event = Event(fields=WITH_STACKS | Field.REGS_USER | Field.STACK_USER, registers=mask)
        recording = program.recording(recording=Recording(event, arch=arch))
        values = [value_of(registers[number]) for number in sorted(registers)]
        dump = [2, *values, 8 * len(words), *map(value_of, words), 8 * len(words)]
        recording.sample(value_of(registers[PC]), [], tail=struct.pack(f"<{len(dump)}Q", *dump))
        recording.write(corecut.folder / "perf.data")
        (stack,) = corecut.stacks(*options)
        return list(stack[1:])

    return unwind


OUTER = [0, "_start+4*", 0, 0]


def test_a_leaf_has_its_caller_in_the_link_register(unwound):
    assert unwound({PC: "leaf", LR: "outer+16"}, OUTER) == [*START, "leaf"]


@pytest.mark.parametrize(
    ("offset", "link", "words"),
    [(4, "outer+16*", []), (8, "outer+16*", [0, "outer+16*"]), (16, "late+16", [0, "outer+16*"])],
    ids=["signed", "saved", "after a call"],
)
def test_a_prologue(unwound, offset, link, words):
    registers = {PC: f"late+{offset}", LR: link, FP: STACK}
    assert unwound(registers, words + OUTER) == [*START, "late"]


def test_an_epilogue_that_is_not_described(unwound):
    """The table still points at the frame pointer, which is the caller's again."""
    assert unwound({PC: "late+20", LR: "outer+16*", FP: STACK}, OUTER) == [*START, "late"]


def test_the_link_register_serves_no_frame_but_the_first(unwound):
    stack = unwound({PC: "late+16", LR: "outer+16", FP: STACK}, [0, "unsaved+4"] + OUTER)
    assert stack == ["[truncated]", "unsaved", "late"]


def test_a_signal_frame_brings_back_the_link_register(unwound):
    frame = [0] * 80
    frame[39 + LR], frame[39 + SP], frame[39 + PC] = "outer+16", STACK + 8 * len(frame), "leaf"
    stack = unwound({PC: "leaf", LR: "restorer"}, frame + OUTER)
    assert stack == [*START, "leaf", "restorer", "leaf"]


def test_code_without_a_table_is_analysed(unwound):
    words = [7, 7, 0, "outer+16*", *OUTER]
    assert unwound({PC: "leaf", LR: "bare+12"}, words) == [*START, "bare", "leaf"]


def test_a_function_that_never_returns_is_read_from_its_start(unwound):
    words = [7, 7, "outer+16", 19, *OUTER]
    assert unwound({PC: "leaf", LR: "final+12"}, words) == [*START, "final", "leaf"]


def test_an_empty_link_is_the_root(unwound):
    assert unwound({PC: "leaf", LR: "bare+12"}, [7, 7, 0, 0]) == ["bare", "leaf"]


def test_a_lazy_binder_has_the_two_words_of_its_stub(unwound):
    words = [8, 9, 16, "outer+16", *OUTER]
    assert unwound({PC: "leaf", LR: "binder+8"}, words) == [*START, "binder", "leaf"]


def test_a_sleepers_caller_is_found_without_its_link_register(unwound):
    assert unwound({PC: "leaf"}, OUTER) == [*START, "leaf"]


@pytest.mark.parametrize(
    ("pc", "link", "chain"),
    [
        ("leaf", "outer+16", []),
        ("late+4", "outer+16*", []),
        ("late+8", "outer+16*", []),
        ("late+16", "late+16", ["outer+16"]),
    ],
    ids=["a leaf", "signed", "saved", "linked"],
)
@pytest.mark.parametrize("end", [[], [0]], ids=["glibc", "musl"])
def test_perfs_chain_gets_the_caller_that_frame_pointers_skip(
    corecut, program, pc, link, chain, end
):
    event = Event(fields=WITH_STACKS | Field.REGS_USER, registers=1 << LR)
    recording = program.recording(recording=Recording(event, arch="aarch64"))
    addresses = [value_in(program, word) for word in (pc, *chain, "_start+4", *end)]
    tail = struct.pack("<2Q", 2, value_in(program, link))
    recording.sample(addresses[0], [CONTEXT_USER, *addresses], tail=tail)
    recording.write(corecut.folder / "perf.data")
    assert [stack[1:] for stack in corecut.stacks()] == [(*START, pc.partition("+")[0])]


def test_another_processor_gets_its_leaf_and_one_line(corecut, unwound):
    assert unwound({PC: "leaf", LR: "outer+16"}, OUTER, arch="riscv64") == ["[truncated]", "leaf"]
    (line,) = corecut("report", "--stdio").stderr.splitlines()
    assert "only those of x86-64 and AArch64" in line


def test_annotate(corecut, unwound):
    unwound({PC: "outer+16", LR: "outer+16"}, OUTER)
    (function,) = corecut.json("annotate", "--json", "outer")["functions"]
    texts = [" ".join(row["text"].split()) for row in function["instructions"]]
    assert texts[:3] == ["paciasp", "stp x29, x30, [sp, #-0x20]!", "mov x29, sp"]
    assert texts[3].startswith("bl 0x") and texts[3].endswith(" <leaf>")
    assert texts[-1] == "retaa"
