"""Whole native stacks without frame pointers, from corecut's recordings and from perf's dumps."""

import re
from fnmatch import fnmatchcase

import pytest

from support.binaries import Binary, tool
from support.building import build
from support.needs import PROGRAMS, need_tool
from support.peers.perf_peer import ALLOWED_CHAINS, perf, roomy_buffers

pytestmark = pytest.mark.usefixtures("perf_events")

FLAGS = ["-O2", "-fomit-frame-pointer", "-fno-optimize-sibling-calls", "-pthread", "-D_GNU_SOURCE"]
# libc's own frames differ by version, and have names only where its debug file is installed.
LIBC = re.compile(
    r"libc\.so\.6\+|_*(libc|GI|pthread|clone|restore|start_|[qm]sort)|raise|gsignal"
    r"|thread_start|__startcontext|__kernel_rt_sigreturn"  # AArch64's; the last is in its vDSO
)
START = "_start libc main"
CHAINS = {
    "library": f"{START} run_library realigned libc compare burn",
    "signal": f"{START} run_signal libc handler burn",
    "thread": "libc in_thread burn",
    "context": "libc in_context burn",
    "bare": f"{START} run_bare bare_saves_in_register first_hop bare_saves_on_stack second_hop "
    "misdescribed burn",
}


def build_chains(folder, *flags, **options):
    bare = PROGRAMS / "native_bare.S"
    return build("native_chains.c", folder / "chains", bare, *FLAGS, *flags, **options)


@pytest.fixture(scope="module")
def chains(tmp_path_factory):
    return build_chains(tmp_path_factory.mktemp("chains"))


@pytest.fixture(params=["corecut", "perf"])
def recorder(request):
    return request.param


def user_chain(stack):
    """The frames in user space, with each run of libc's as one."""
    frames = ["libc" if LIBC.match(name) else name for name in stack if not name.endswith("_[k]")]
    return " ".join(n for at, n in enumerate(frames) if n != "libc" or frames[at - 1 : at] != [n])


def record(corecut, recorder, *command):
    """The chain of each sample."""
    if recorder == "perf":
        options = ["-N", "--no-bpf-event", "-e", "cpu-clock", "-F", 997, "--call-graph=dwarf,20000"]
        options += [*ALLOWED_CHAINS, *roomy_buffers()]
        perf("record", *options, "-o", "perf.data", "--", *command, home=corecut.folder)
    else:
        corecut("record", "-N", "-F", 999, "--", *command)
    stacks = corecut.stacks("--no-inline")
    return [user_chain(stack[1:]) for stack, count in stacks.items() for _ in range(count)]


def check(found, expected):
    """Every sample that ends where `expected` does has just that chain."""
    leaf = expected.split()[-1]
    matching = [chain for chain in found if chain.split()[-1:] == [leaf]]
    assert len(matching) >= 30, found
    assert {chain for chain in matching if not fnmatchcase(chain, expected)} == set()


@pytest.mark.parametrize("chain", CHAINS)
def test_chains(corecut, recorder, chains, chain):
    check(record(corecut, recorder, chains, chain), CHAINS[chain])


def test_vdso(corecut, recorder, chains):
    found = [chain for chain in record(corecut, recorder, chains, "vdso") if "vdso" in chain]
    assert len(found) >= 30
    assert all(chain.startswith(f"{START} run_vdso") for chain in found)


@pytest.mark.parametrize("pie", ["-pie", "-no-pie"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_linkers_agree(corecut, recorder, tmp_path, linker, pie):
    need_tool(f"ld.{linker}")
    program = build_chains(tmp_path, f"-fuse-ld={linker}", pie)
    check(record(corecut, recorder, program, "library"), CHAINS["library"])


def test_a_handler_on_an_alternate_stack(corecut, chains):
    expected = f"{START} run_alternate run_signal libc handler burn"
    check(record(corecut, "corecut", chains, "alternate"), expected)


def test_a_stack_that_was_not_copied_is_marked(corecut, chains):
    check(record(corecut, "perf", chains, "alternate"), "[[]truncated] libc handler burn")


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [("cc", "-g -fno-asynchronous-unwind-tables"), ("cc", "-static"), ("clang", "-O1")],
)
def test_other_builds(corecut, recorder, tmp_path, compiler, flags):
    program = build_chains(tmp_path, *flags.split(), compiler=compiler)
    check(record(corecut, recorder, program, "library"), CHAINS["library"])


def test_a_stripped_program_keeps_its_shape(corecut, recorder, tmp_path):
    program = build_chains(tmp_path)
    starts = {name: span.start for name, span in Binary(program).functions.items()}
    tool("strip", program)
    frames = [n if n == "libc" else f"chains+{starts[n]:#x}" for n in CHAINS["library"].split()]
    check(record(corecut, recorder, program, "library"), " ".join(frames))


@pytest.mark.parametrize("recorder", [pytest.param("corecut", marks=pytest.mark.root), "perf"])
def test_generated_code_is_crossed_only_if_it_keeps_frame_pointers(corecut, recorder, tmp_path):
    """The agent learns of such code only from a sample inside it, and none falls there."""
    # Its callers' frame pointers would lead past a frame.
    program = build_chains(tmp_path, "-fno-omit-frame-pointer")
    check(record(corecut, recorder, program, "jit"), "[[]truncated] [[]JIT code] burn")
    expected = f"{START} run_linked_jit call_generated [[]JIT code] [[]JIT code] burn"
    if recorder == "corecut":
        check(record(corecut, recorder, program, "linked_jit"), expected)


def test_the_agent_finds_generated_code_that_is_only_ever_a_caller(corecut, tmp_path):
    program = build_chains(tmp_path, "-fno-omit-frame-pointer")
    corecut("record", "-N", "--method", "agent", "--", program, "linked_jit")
    whole = f"{START} run_linked_jit call_generated [JIT code] [JIT code] burn"
    assert whole in [user_chain(stack[1:]) for stack in corecut.stacks("--no-inline")]


def test_cpp(corecut, recorder, tmp_path):
    program = build("native_chains.cpp", tmp_path / "shapes", *FLAGS)
    expected = f"{START} shapes::Polygon<double, 5>::draw shapes::Guard::~Guard shapes::burn"
    check(record(corecut, recorder, program), expected)


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust(corecut, recorder, tmp_path, flags):
    program = build("native_chains.rs", tmp_path / "job", "-O", *flags)
    expected = (
        f"{START} std::rt::lang_start* native_chains::main native_chains::drive* "
        "<native_chains::Counter as native_chains::Job>::run native_chains::work::burn"
    )
    check(record(corecut, recorder, program), expected)
