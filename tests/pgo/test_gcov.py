"""pgo --format gcov: GCC's own dumps must show the counts that a program is known to have."""

import functools
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.branches import PROFILING_FLAGS, llvm, perf_script
from support.building import build
from support.needs import PROGRAMS, need_folder, need_tool
from support.running import Corecut, run

pytestmark = pytest.mark.x86_64

SOURCE = PROGRAMS / "known_counts.c"
FLAGS = ["-O2", "-g", "-fipa-cp-clone", "--param=ipa-cp-eval-threshold=1"]
MARKS = {
    "c": [103, 212, 340, 417, 510, 602, 702],
    "c++": [103, 212, 340, 417, 510, 602, 702, 904, 907],
}
each_gcc = pytest.mark.parametrize("gcc", ["system", "newest"])


def find_gcc(which):
    if which == "system":
        return need_tool("gcc")
    folder = need_folder("CORECUT_INTERPRETERS") / "compilers" / "bin"
    return need_tool(str(next(folder.glob("*-gcc"), folder / "gcc")))


@dataclass
class Program:
    command: list
    binary: Path

    def dump(self, profile):
        """What GCC says as it applies the profile."""
        dump = profile.with_suffix(".dump")
        options = [f"-fauto-profile={profile}", f"-fdump-ipa-afdo={dump}", "-fopt-info", "-Werror"]
        said = run(*self.command, *options, "-c", "-o", profile.with_suffix(".o")).stderr
        return said + dump.read_text()


@pytest.fixture(scope="module")
def stepped(tmp_path_factory):
    @functools.cache
    def build_and_record(gcc, language, *more):
        folder = tmp_path_factory.mktemp("gcov")
        program = Program([find_gcc(gcc), *FLAGS, *more, "-x", language, SOURCE], folder / "app")
        run(*program.command, "-o", program.binary, cwd=folder)
        # A burst covers about 15 rounds, so 200 give each count in 20 rounds with an error of 0.06.
        for turn in range(20):
            Corecut(folder)(
                "record", "-b", "--step", "-F", 900, "--", program.binary, 0.4 * (turn + 1)
            )
            if Corecut(folder).json("report", "-b", "--json")["events"][0]["samples"] >= 200:
                break
        return program

    return build_and_record


def convert(corecut, source, program, folder):
    profile = folder / "app.afdo"
    result = corecut(
        "pgo", "-i", source, "--binary", program.binary, "--format", "gcov", "-o", profile
    )
    version = run(program.command[0], "-dumpversion").stdout.strip().split(".")[0]
    assert f"for GCC {version}," in result.stderr
    return profile


def counts_of_marks(dump):
    counts = Counter()
    for count, block in re.findall(r"^  <bb \d+> \[count: (\d+)\]:\n((?:.+\n)*)", dump, re.M):
        for mark in re.findall(r"^  mark \((\d+)\);", block, re.M):
            counts[int(mark)] = max(counts[int(mark)], int(count))
    return counts


def check_counts(dump, language):
    counts = counts_of_marks(dump)
    seen = {mark: 20 * counts[mark] / counts[20] for mark in MARKS[language]}
    assert seen == pytest.approx({mark: mark % 100 for mark in seen}, rel=0.1, abs=0.4)


@each_gcc
@pytest.mark.parametrize("language", MARKS)
def test_gcc_puts_the_counts_on_the_right_lines(corecut, stepped, tmp_path, gcc, language):
    program = stepped(gcc, language)
    symbols = run(need_tool("nm"), program.binary).stdout
    for clone in r"cloned\w*\.constprop\.1", r"split\w*\.part", r"with_cold_part\w*\.cold":
        assert re.search(clone, symbols)
    dump = program.dump(convert(corecut, program.binary.with_name("perf.data"), program, tmp_path))
    check_counts(dump, language)
    assert re.search(r"Indirect call -> direct call \S+ => usual", dump)
    total, usual = re.search(
        r"Indirect call counter all: (\d+), 1 values: \[\d+:(\d+)", dump
    ).groups()
    assert int(usual) / int(total) == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize("flag", ["-gsplit-dwarf", "-gdwarf-4"])
def test_other_kinds_of_debug_information(corecut, stepped, tmp_path, flag):
    program = stepped("system", "c", flag)
    profile = convert(corecut, program.binary.with_name("perf.data"), program, tmp_path)
    check_counts(program.dump(profile), "c")


def test_the_text_of_branch_stacks_gives_the_same_file(corecut, stepped, tmp_path):
    program = stepped("system", "c")
    recording = program.binary.with_name("perf.data")
    expected = convert(corecut, recording, program, tmp_path).read_bytes()
    (tmp_path / "script").write_text(perf_script(recording))
    assert convert(corecut, "script", program, tmp_path).read_bytes() == expected


@each_gcc
def test_plain_samples(corecut, stepped, tmp_path, gcc):
    program = stepped(gcc, "c")
    corecut("record", "-F", 4999, "--", program.binary, 0.5)
    counts = counts_of_marks(program.dump(convert(corecut, "perf.data", program, tmp_path)))
    assert min(counts[20], counts[340], counts[510]) > 0


def test_a_binary_of_clang_is_refused(corecut, tmp_path):
    binary = build(SOURCE, tmp_path / "app", *PROFILING_FLAGS, compiler=llvm("clang"))
    corecut("record", "--", binary, 0.1)
    assert "--format llvm" in corecut("pgo", "--format", "gcov", "-o", "out", status=1).stderr
    assert not (tmp_path / "out").exists()
