"""pgo, on recordings of real runs, against llvm-profgen, clang and BOLT."""

import functools
import itertools
import random
import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from support.branches import (
    PROFILING_FLAGS,
    heads_in,
    llvm,
    mapping_in,
    parse_ranges,
    perf_script,
    stack_line,
    stacks_in,
)
from support.building import build
from support.needs import PROGRAMS, ROOT, need_tool
from support.perfdata import FLAT, Event, Field, Recording
from support.running import CORECUT, Corecut, run

pytestmark = pytest.mark.x86_64

BUILDS = {
    "C": ("branchy.c", "-fPIE", "-pie"),
    "C, fixed address": ("branchy.c", "-fno-PIE", "-no-pie"),
    "C, lld": ("branchy.c", "--ld-path=ld.lld", "-funique-internal-linkage-names"),
    "C, flow-sensitive": ("branchy.c", "-mllvm", "-enable-fs-discriminator"),
    "C, pseudo probes": ("branchy.c", "-g", "-fpseudo-probe-for-profiling"),
    "C++, pseudo probes": ("shapes.cpp", "-g", "-fpseudo-probe-for-profiling"),
    "C++": ("shapes.cpp", "-fPIE", "-pie"),
    "C++, fixed address": ("shapes.cpp", "-fno-PIE", "-no-pie", "-g"),
    "C++, split DWARF": ("shapes.cpp", "-g", "-gsplit-dwarf"),
}
KERNEL = 0xFFFFFFFF81000000


def clang_build(source, output, *flags):
    if "--ld-path=ld.lld" in flags:
        need_tool("ld.lld")
    compiler = llvm("clang++" if str(source).endswith(".cpp") else "clang")
    probes = "-fpseudo-probe-for-profiling" in flags
    common = [flag for flag in PROFILING_FLAGS if not (probes and "for-profiling" in flag)]
    return build(source, output, *common, *flags, compiler=compiler)


@dataclass
class Recorded:
    binary: Path
    data: Path
    script: Path

    @property
    def mapping(self):
        return mapping_in(self.script.read_text(), self.binary)

    @property
    def stacks(self):
        return stacks_in(self.script.read_text())


def record(binary, program=None):
    folder = binary.parent
    Corecut(folder)("record", "-b", "--step", "-F", 200, "--", program or binary, 0.2, "varied")
    (folder / "script").write_text(perf_script(folder / "perf.data"))
    return Recorded(binary, folder / "perf.data", folder / "script")


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    @functools.cache
    def build_and_record(name="C"):
        source, *flags = BUILDS[name]
        return record(clang_build(source, tmp_path_factory.mktemp("pgo") / "app", *flags))

    return build_and_record


def normalised(profile):
    text = run(llvm("llvm-profdata"), "merge", "--sample", "--text", profile, "-o", "-").stdout
    # With probes, llvm-profgen lists only some of the functions that have no count at all.
    return re.sub(r"^\S+:0:0\n( .*\n)*", "", text, flags=re.M) if "!CFGChecksum" in text else text


def profgen(recording, output, *options):
    inputs = [f"--perfscript={recording.script}", f"--binary={recording.binary}"]
    run(llvm("llvm-profgen"), *inputs, f"--output={output}", *options)
    return output


def pgo(corecut, source, binary, *options, form="llvm-text", **more):
    """`source` is a file, or text."""
    if isinstance(source, str):
        source, more["input"] = "-", source
    return corecut("pgo", "-i", source, "--binary", binary, "--format", form, *options, **more)


def check_against_profgen(corecut, recording, folder):
    expected = normalised(profgen(recording, folder / "theirs"))
    for source, form in itertools.product(
        [recording.data, recording.script], ["llvm-text", "llvm"]
    ):
        pgo(corecut, source, recording.binary, "-o", "ours", form=form)
        assert normalised(folder / "ours") == expected
    return expected


@pytest.mark.parametrize("name", BUILDS)
def test_the_profile_equals_llvm_profgens(corecut, recorded, tmp_path, name):
    profile = check_against_profgen(corecut, recorded(name), tmp_path)
    assert re.search(r"^   \d+\.?\d*: [1-9]", profile, re.M), "no deep inlining"
    if "probes" in name:
        assert re.search(r"^  !CFGChecksum: [1-9]", profile, re.M), "no checksum of an inlined call"
    else:
        assert re.search(r"^ +\d+\.\d+: [1-9]", profile, re.M), "no discriminators"
    assert re.search(r"^ +[\d.]+: \d+ \S+:\d+ \S+:\d+", profile, re.M), "no indirect calls"


@pytest.mark.parametrize("name", ["C++", "C, flow-sensitive"])
def test_the_binary_form_has_llvms_summary_and_flags(corecut, recorded, tmp_path, name):
    def described(profile):
        show = [llvm("llvm-profdata"), "show", "--sample", profile]
        flags = re.findall(
            r"ProfileSummarySection.*(Flags: .*)", run(*show, "--show-sec-info-only").stdout
        )
        summary = profile.read_bytes().partition(b"\x10\x90\x4e")
        return flags, summary[0][-4:], summary[2][:60]

    recording = recorded(name)
    pgo(corecut, recording.data, recording.binary, "-o", "ours", form="llvm")
    assert described(tmp_path / "ours") == described(profgen(recording, tmp_path / "theirs"))


@pytest.mark.parametrize("name", ["C", "C++, fixed address"])
def test_ranges_equal_llvm_profgens(corecut, recorded, tmp_path, name):
    recording = recorded(name)
    theirs = profgen(recording, tmp_path / "theirs", "--skip-symbolization").read_text()
    ours = pgo(corecut, recording.data, recording.binary, form="ranges").stdout
    assert parse_ranges(ours) == parse_ranges(theirs)


def test_a_shared_library(corecut, tmp_path):
    library = clang_build("branchy.c", tmp_path / "libbranchy.so", "-shared", "-fPIC")
    (tmp_path / "empty.c").write_text("")
    program = build(tmp_path / "empty.c", tmp_path / "app", library)
    profile = check_against_profgen(corecut, record(library, program), tmp_path)
    assert heads_in(profile)["often"] > 0


@pytest.mark.parametrize("form", ["llvm-text", "llvm"])
def test_clang_uses_the_profile(corecut, recorded, tmp_path, form):
    pgo(corecut, recorded().data, recorded().binary, "-o", "app.prof", form=form)
    flags = [*PROFILING_FLAGS[:-1], "-Werror", f"-fprofile-sample-use={tmp_path}/app.prof"]
    code = run(llvm("clang"), *flags, "-S", "-emit-llvm", "-o-", PROGRAMS / "branchy.c").stdout
    heads = heads_in(normalised(tmp_path / "app.prof"))
    assert f'"function_entry_count", i64 {heads["often"] + 1}' in code
    assert '"branch_weights"' in code


def test_bolt_accepts_its_input(corecut, tmp_path):
    recording = record(clang_build("branchy.c", tmp_path / "app", "-Wl,--emit-relocs"))
    pgo(corecut, recording.data, recording.binary, "-o", "app.pa", form="bolt")
    options = ["-aggregate-only", "-pa", "-p", "app.pa", "-o", "app.fdata"]
    log = run(llvm("llvm-bolt"), "app", *options, cwd=tmp_path)
    assert re.search(r"traces mismatching disassembled function contents: 0\b", log.stdout)
    fdata = (tmp_path / "app.fdata").read_text()
    calls = re.findall(r" 1 often/1 0 0 (\d+)$", fdata, re.M)
    profile = pgo(corecut, recording.data, recording.binary).stdout
    assert sum(map(int, calls)) == heads_in(profile)["often"]
    options = ["-data=app.fdata", "-reorder-blocks=ext-tsp", "-split-functions"]
    run(llvm("llvm-bolt"), "app", "-o", "bolted", *options, cwd=tmp_path)
    run(tmp_path / "bolted", "0.01")


def test_the_pasted_sample(corecut, samples):
    result = corecut("pgo", "-i", samples / "script-branch-stacks.txt", "--format", "ranges")
    ranges, branches = parse_ranges(result.stdout)
    assert (len(branches), len(ranges), sum(ranges.values())) == (27, 25, 337)
    assert (0x260832, 0x260894) in branches
    assert "11 samples, 27 distinct branches, 25 distinct ranges run 337 times" in result.stderr
    assert "dropped 4 backward ranges\n" in result.stderr
    assert "too few samples" in result.stderr


def test_every_branch_of_the_corpus_texts_is_counted(corecut, corpus):
    paths = sorted((corpus / "branch-script").iterdir())
    assert paths
    for path in paths:
        _, branches = parse_ranges(corecut("pgo", "-i", path, "--format", "ranges").stdout)
        assert sum(branches.values()) == sum(map(len, stacks_in(path.read_text()))), path


def test_the_busiest_program_is_the_default(corecut, recorded):
    result = corecut("pgo", "-i", recorded().data, "--format", "llvm-text")
    assert result.stdout == pgo(corecut, recorded().data, recorded().binary).stdout
    assert re.search(rf"\d+ of \d+ samples \([\d.]+%\) matched {recorded().binary}", result.stderr)


def test_a_program_is_not_taken_for_a_library_by_its_name(corecut, recorded):
    recording = recorded()
    mapping = recording.mapping
    program = shutil.copy(recording.binary, recording.binary.with_name("net.socket"))
    other = replace(mapping, start=0x10000, path="/bin/true")
    text = replace(mapping, path=str(program)).line() + other.line()
    text += "".join(map(stack_line, [*recording.stacks, [(0x10010, 0x10000)]]))
    assert f"matched {program}" in corecut("pgo", "-i-", "--format", "bolt", input=text).stderr


def test_inputs_merge(corecut, recorded):
    recording = recorded()
    once = parse_ranges(pgo(corecut, recording.data, recording.binary, form="ranges").stdout)
    more = ["-i", recording.script] * 20
    merged = pgo(corecut, recording.data, recording.binary, *more, form="ranges")
    assert parse_ranges(merged.stdout) == [{key: 21 * n for key, n in t.items()} for t in once]
    assert "enough samples" in merged.stderr


def moved(stack, mapping, shift):
    return [tuple(at + shift * (at in mapping) for at in branch) for branch in stack]


@pytest.mark.parametrize("form", ["text", "text with ids", "perf.data"])
def test_processes_at_different_addresses_add_up(corecut, recorded, tmp_path, form):
    """Where ids tell the processes apart, their mappings even overlap."""
    first = recorded().mapping
    shift = 0x100000 if form == "text" else 0x100
    second = replace(first, start=first.start + shift)
    samples = [
        (1 + i % 2, moved(stack, first, i % 2 * shift)) for i, stack in enumerate(recorded().stacks)
    ]
    if form == "perf.data":
        recording = Recording(Event("cycles", FLAT | Field.BRANCH_STACK))
        recording.mmap(first.path, first.start, first.size, first.offset, pid=3)
        recording.fork(1, parent=3)
        recording.mmap(second.path, second.start, second.size, second.offset, pid=2)
        for pid, stack in samples:
            recording.sample(stack[0][1], pid=pid, branches=stack)
        source = recording.write(tmp_path / "perf.data")
    else:
        header = "" if form == "text" else "app {0}/{0} 1.000001: cycles: "
        source = first.line(1) + second.line(2)
        source += "".join(header.format(pid) + stack_line(stack) for pid, stack in samples)
    expected = pgo(corecut, recorded().script, recorded().binary).stdout
    assert pgo(corecut, source, recorded().binary).stdout == expected


def test_kernel_entries_repeats_and_backward_ranges(corecut, recorded, tmp_path):
    mapping, binary = recorded().mapping, recorded().binary
    pieces = [stack[at : at + 8] for stack in recorded().stacks for at in range(0, len(stack), 8)]
    inside = [s for s in pieces if all(at in mapping for pair in s for at in pair)]
    clean = [stack for stack in inside if stack[0][0] < stack[0][1]][:7]
    assert clean
    interrupt = [(KERNEL + 48, KERNEL + 64), (KERNEL + 16, KERNEL + 32)]
    dirty = [[*interrupt, stack[0], *stack, (0, 0)] for stack in clean]
    (tmp_path / "dirty").write_text(mapping.line() + "".join(map(stack_line, dirty)))
    result = pgo(corecut, tmp_path / "dirty", binary, form="ranges")
    expected = pgo(corecut, mapping.line() + "".join(map(stack_line, clean)), binary, form="ranges")
    assert parse_ranges(result.stdout)[0] == parse_ranges(expected.stdout)[0]
    count = len(clean)
    assert re.findall("dropped.*", result.stderr) == [
        f"dropped {count} backward ranges, {2 * count} ranges in the kernel"
    ]
    dirty_text = Recorded(binary, tmp_path / "dirty", tmp_path / "dirty")
    check_against_profgen(corecut, dirty_text, tmp_path)


def test_a_range_across_a_jump_is_dropped(corecut, recorded):
    mapping = recorded().mapping
    gapped = [stack[::2] for stack in recorded().stacks]
    text = mapping.line() + "".join(map(stack_line, gapped + recorded().stacks))
    assert "ranges across a jump" in pgo(corecut, text, recorded().binary).stderr


def test_mixed_dwarf_versions_and_a_separate_debug_file(corecut, tmp_path):
    (tmp_path / "number.c").write_text("long strtoul(char *text) { return *text - 48; }\n")
    old = clang_build(tmp_path / "number.c", tmp_path / "number.o", "-c", "-w", "-gdwarf-4")
    binary = clang_build("branchy.c", tmp_path / "app", "-gdwarf-5", "-fno-builtin", old)
    recording = record(binary)
    assert {"often", "strtoul"} <= heads_in(
        check_against_profgen(corecut, recording, tmp_path)
    ).keys()
    whole = pgo(corecut, recording.data, binary).stdout

    objcopy = need_tool("objcopy")
    run(objcopy, "--only-keep-debug", "--compress-debug-sections", binary, tmp_path / "app.debug")
    run(objcopy, "--strip-all", binary)
    (tmp_path / "app.debug").rename(tmp_path / "symbols")
    assert "--debug-binary" in pgo(corecut, recording.data, binary, status=1).stderr
    assert pgo(corecut, recording.data, binary, "--debug-binary", "symbols").stdout == whole
    assert "no sections of code" in pgo(corecut, recording.data, "symbols", status=1).stderr
    run(objcopy, "--add-gnu-debuglink=symbols", binary, cwd=tmp_path)
    assert pgo(corecut, recording.data, binary).stdout == whole


@pytest.mark.parametrize("source", ["data", "script"])
def test_another_build_is_an_error(corecut, recorded, tmp_path, source):
    other = clang_build("branchy.c", tmp_path / "app", "-O1")
    (tmp_path / "old.prof").write_text("kept")
    result = pgo(corecut, getattr(recorded(), source), other, "-o", "old.prof", status=1)
    assert "does not match the recording" in result.stderr
    assert "record again" in result.stderr
    assert (tmp_path / "old.prof").read_text() == "kept"


def test_without_build_ids_the_code_tells_another_build(corecut, recorded, tmp_path):
    other = clang_build("branchy.c", tmp_path / "app", "-O1", "-Wl,--build-id=none")
    text = recorded().mapping.line() + "".join(map(stack_line, recorded().stacks))
    assert "do not fit its code" in pgo(corecut, text, other, status=1).stderr


def test_a_renamed_copy_matches_by_build_id(corecut, recorded, tmp_path):
    shutil.copy(recorded().binary, tmp_path / "copy")
    expected = pgo(corecut, recorded().data, recorded().binary).stdout
    assert pgo(corecut, recorded().data, "copy").stdout == expected


def test_text_without_mapping_lines(corecut, recorded):
    fixed = recorded("C, fixed address")
    text = "".join(map(stack_line, fixed.stacks))
    assert pgo(corecut, text, fixed.binary).stdout == pgo(corecut, fixed.data, fixed.binary).stdout
    text = "".join(map(stack_line, recorded().stacks))
    assert "--show-mmap-events" in pgo(corecut, text, recorded().binary, status=1).stderr


def test_a_binary_without_line_tables(corecut, recorded, tmp_path):
    run(need_tool("strip"), "-o", tmp_path / "app", recorded().binary)
    assert "-gline-tables-only" in pgo(corecut, recorded().data, "app", status=1).stderr
    expected = pgo(corecut, recorded().data, recorded().binary, form="bolt").stdout
    assert pgo(corecut, recorded().data, "app", form="bolt").stdout == expected


def test_clang_uses_a_profile_of_probes_from_mere_line_tables(corecut, tmp_path):
    """These name no function without inlined calls, so llvm-profgen loses `often`."""
    flags = ["-O2", "-gline-tables-only", "-fpseudo-probe-for-profiling"]
    recording = record(build("branchy.c", tmp_path / "app", *flags, compiler=llvm("clang")))
    result = pgo(corecut, recording.data, recording.binary, "-o", "app.prof", form="llvm")
    assert "without line tables" not in result.stderr
    flags += ["-Werror", f"-fprofile-sample-use={tmp_path}/app.prof", "-S", "-emit-llvm", "-o-"]
    code = run(llvm("clang"), *flags, PROGRAMS / "branchy.c").stdout
    entries = {}
    for name in "often", "round_of_calls":
        note = re.search(rf"^define .*{name}.* !prof (!\d+)", code, re.M)[1]
        entries[name] = int(re.search(rf'^{note} = .*entry_count", i64 (\d+)', code, re.M)[1])
    rounds = entries["round_of_calls"]
    assert entries["often"] / rounds == pytest.approx(0.6, abs=2.5 / rounds**0.5 + 0.01)


def test_damaged_pseudo_probes_give_an_error_or_a_profile(corecut, recorded, tmp_path):
    recording = recorded("C, pseudo probes")
    objcopy, chance, errors = need_tool("objcopy"), random.Random(1), 0
    image = recording.binary.read_bytes()
    for section in ".pseudo_probe", ".pseudo_probe_desc":
        run(objcopy, f"--dump-section={section}=bytes", recording.binary, "unused", cwd=tmp_path)
        content = (tmp_path / "bytes").read_bytes()
        for _ in range(15):
            damaged = bytearray(content)
            damaged[chance.randrange(len(content))] ^= chance.randrange(1, 256)
            (tmp_path / "app").write_bytes(image.replace(content, damaged))
            result = pgo(corecut, recording.data, "app", "-o", "app.prof", status=None)
            assert result.returncode == ("probes of app are damaged" in result.stderr)
            errors += result.returncode
    assert errors


def test_plain_samples_give_a_coarser_profile(corecut, tmp_path):
    binary = clang_build("branchy.c", tmp_path / "app", "-Wl,--emit-relocs")
    corecut("record", "--", binary, 0.6)
    result = pgo(corecut, tmp_path / "perf.data", binary, "-o", "app.prof")
    assert "coarser profile" in result.stderr
    heads = heads_in(normalised(tmp_path / "app.prof"))
    assert heads["round_of_calls"] > 0
    assert "never" not in heads
    clang_build("branchy.c", tmp_path / "new", f"-fprofile-sample-use={tmp_path}/app.prof")
    pgo(corecut, tmp_path / "perf.data", binary, "-o", "app.fdata", form="bolt")
    log = run(llvm("llvm-bolt"), "app", "-o", "bolted", "-data=app.fdata", cwd=tmp_path).stdout
    assert int(re.search(r"(\d+) out of \d+ functions .* non-empty execution profile", log)[1]) >= 2


def test_inputs_that_cannot_serve(corecut, recorded, tmp_path):
    assert "no addresses" in pgo(corecut, "a;b 1\n", recorded().binary, status=1).stderr
    empty = Recording().write(tmp_path / "perf.data")
    assert "no samples" in pgo(corecut, empty, recorded().binary, status=1).stderr
    assert corecut("pgo", "--format", "ranges").stdout == "0\n0\n"
    assert "--format" in corecut("pgo", status=2).stderr


def test_the_commands_of_the_guide(tmp_path):
    for tool in "clang", "llvm-bolt":
        llvm(tool)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / "pgo.md").read_text(), re.S)
    script = f'PATH="{CORECUT.parent}:$PATH"\n' + "".join(blocks)
    output = run("sh", "-ec", script, cwd=tmp_path).stdout
    results = re.findall(r"^\d+$", output, re.M)
    assert len(results) == 6
    assert len(set(results)) == 1
    assert (tmp_path / "machine-pgo").read_bytes() != (tmp_path / "machine").read_bytes()


@pytest.mark.parametrize("output", ["branches.txt", "app", "app.debug"])
def test_the_output_never_replaces_an_input(corecut, tmp_path, output):
    for name in ("branches.txt", "app", "app.debug"):
        (tmp_path / name).write_text("kept")
    arguments = "-i", "branches.txt", "--binary", "app", "--format", "bolt", "-o", output
    assert output in corecut("pgo", *arguments, "--debug-binary", "app.debug", status=2).stderr
    assert (tmp_path / output).read_text() == "kept"


def test_the_output_never_replaces_the_program_that_was_chosen(corecut, tmp_path):
    recording = record(clang_build("branchy.c", tmp_path / "app"))
    result = corecut("pgo", "-i", recording.data, "--format", "bolt", "-o", "app", status=2)
    assert "would be lost" in result.stderr
    assert recording.binary.read_bytes().startswith(b"\x7fELF")
