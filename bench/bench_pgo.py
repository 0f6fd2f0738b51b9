"""What a profile gains on Lua, beside instrumented PGO; the cost of stepping; pgo's speed."""

from __future__ import annotations

import os
import statistics
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import Command, interleave, measure, ratios, show, walls
from support.needs import ROOT
from support.perfdata import Record, split_records
from support.running import CORECUT

CLANG = ["clang-19", "-O2", "-gline-tables-only", "-fpseudo-probe-for-profiling"]
GCC = ["gcc", "-O2", "-g"]
TRAINING: Command = [ROOT / "bench" / "lua" / "training.lua", "100"]
TIMED: Command = [ROOT / "bench" / "lua" / "timed.lua", "20"]
STEP: Command = [CORECUT, "record", "-q", "-b", "--step"]
RECORDINGS = 3
LARGE_SAMPLE_COUNT = 10_000


def call(command: Command, folder: Path) -> None:
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)


def fetch_lua(folder: Path) -> None:
    """Unpacks Debian's source into `src`. apt gets lists of its own, so the system's stay as is."""
    ask = ["apt-get", "indextargets", "--format", "deb-src $(REPO_URI) $(RELEASE) main"]
    sources = subprocess.check_output([*ask, "Origin: Debian", "Label: Debian"], text=True)
    (folder / "sources.list").write_text(sources.splitlines()[0] + "\n")
    (folder / "lists" / "partial").mkdir(parents=True)
    apt = ["apt-get", "-qq", "-o", "APT::Sandbox::User=root", "-o", "Dir::Etc::SourceParts=-"]
    for setting in "Etc::SourceList={}/sources.list", "State::Lists={}/lists", "Cache={}":
        apt += ["-o", "Dir::" + setting.format(folder)]
    call([*apt, "update"], folder)
    call([*apt, "source", "--download-only", "lua5.4"], folder)
    call(["tar", "--strip-components=1", "-xf", next(folder.glob("lua*.orig.tar.gz"))], folder)
    (folder / "src" / "luac.c").unlink()


def build_lua(folder: Path, name: str, *compiler: str) -> None:
    """A fixed seed for its hash tables makes every run do the same work."""
    sources = sorted((folder / "src").glob("*.c"))
    options = ["-w", "-DLUA_USE_POSIX", "-Dluai_makeseed(L)=1", "-lm", "-o", name]
    call([*compiler, *sources, *options], folder)


def instrument_with_clang(folder: Path) -> None:
    build_lua(folder, "clang-counting", "clang-19", "-O2", "-fprofile-generate=raw")
    call(["./clang-counting", *TRAINING], folder)
    call(["llvm-profdata-19", "merge", "raw", "-o", "counts.prof"], folder)
    build_lua(folder, "clang-instrumented", "clang-19", "-O2", "-fprofile-use=counts.prof")


def instrument_with_gcc(folder: Path) -> None:
    build_lua(folder, "gcc-instrumented", "gcc", "-O2", "-fprofile-generate")
    call(["./gcc-instrumented", *TRAINING], folder)
    build_lua(folder, "gcc-instrumented", "gcc", "-O2", "-fprofile-use")


def follow_recipe(folder: Path, compiler: str, name: str) -> None:
    call([*STEP, "-o", f"{name}.data", "--", f"./{compiler}", *TRAINING], folder)
    form = "gcov" if compiler == "gcc" else "llvm"
    measure([CORECUT, "pgo", "-i", f"{name}.data", "--format", form, "-o", f"{name}.prof"], folder)
    if compiler == "gcc":
        build_lua(folder, name, *GCC, f"-fauto-profile={name}.prof")
    else:
        build_lua(folder, name, *CLANG, f"-fprofile-sample-use={name}.prof")


def gains(folder: Path, plain: str, others: list[str]) -> list[float]:
    """The percentage of CPU time that each build saves. All share one core, and so its drift."""
    core = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
    rounds = []
    for _ in range(5):
        with ThreadPoolExecutor(len(others) + 1) as pool:
            runs = pool.map(
                lambda name: measure([*core, f"./{name}", *TIMED], folder), [plain, *others]
            )
            before, *after = (cost.cpu for cost in runs)
        rounds.append([100 * (1 - seconds / before) for seconds in after])
    return [statistics.median(figures) for figures in zip(*rounds)]


def compare_gains(folder: Path) -> None:
    """The compiler's choices vary from one recording to the next, so clang gets several."""
    guided = {"clang": [f"clang-{turn}" for turn in range(RECORDINGS)], "gcc": ["gcc-0"]}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for job in [
            pool.submit(build_lua, folder, "clang", *CLANG),
            pool.submit(build_lua, folder, "gcc", *GCC),
        ]:
            job.result()
        jobs = [
            pool.submit(instrument_with_gcc, folder),
            pool.submit(instrument_with_clang, folder),
            pool.submit(build_lua, folder, "clang-plain", "clang-19", "-O2"),
        ]
        for compiler, names in guided.items():
            jobs += [pool.submit(follow_recipe, folder, compiler, name) for name in names]
        for job in jobs:
            job.result()
    for compiler, plain, target in ("clang", "clang-plain", 2 / 3), ("gcc", "gcc", None):
        best, *ours = gains(folder, plain, [f"{compiler}-instrumented", *guided[compiler]])
        show(f"Lua, {compiler}: CPU time saved by instrumented PGO", best, "%")
        show(f"Lua, {compiler}: CPU time saved by the --step recipe", ours, "%")
        show(
            f"Lua, {compiler}: the recipe's share of that gain",
            [gain / best for gain in ours],
            at_least=target,
        )


def enlarge(small: Path, large: Path) -> None:
    """Repeats each sample in place, which keeps the order of time. Drops the feature sections."""
    data = small.read_bytes()
    records = [(kind, data[at : at + size]) for at, kind, size in split_records(data)]
    times = -(-LARGE_SAMPLE_COUNT // sum(kind == Record.SAMPLE for kind, _ in records))
    body = b"".join(record * (times if kind == Record.SAMPLE else 1) for kind, record in records)
    start = struct.unpack_from("<Q", data, 40)[0]
    head = bytearray(data[:start])
    struct.pack_into("<Q", head, 48, len(body))
    head[72:104] = bytes(32)
    large.write_bytes(head + body)


def compare_conversion(folder: Path) -> None:
    enlarge(folder / "clang-0.data", folder / "large.data")
    script = "perf script -i large.data --show-mmap-events -F ip,brstack >large.txt"
    profgen = "llvm-profgen-19 --binary=clang --perfscript=large.txt --output=theirs.prof"
    ours: Command = [CORECUT, "pgo", "--binary", "clang", "--format", "llvm", "-o", "ours.prof"]
    printing, theirs, from_text, from_data = interleave(
        [
            ["sh", "-c", script],
            profgen.split(),
            [*ours, "-i", "large.txt"],
            [*ours, "-i", "large.data"],
        ],
        folder,
        rounds=2,
    )
    both = [first.wall + second.wall for first, second in zip(printing, theirs)]
    show(
        "pgo on text: speed over llvm-profgen", ratios(walls(theirs), walls(from_text)), at_least=2
    )
    show(
        "pgo on perf.data: speed over perf script + llvm-profgen",
        ratios(both, walls(from_data)),
        at_least=10,
    )
    for name, costs, rivals in (
        ("text: memory against llvm-profgen", from_text, theirs),
        ("perf.data: memory against the larger of those two", from_data, printing + theirs),
    ):
        peak = max(cost.memory for cost in rivals)
        show(f"pgo on {name}", [cost.memory / peak for cost in costs], at_most=1)


def run(folder: Path) -> None:
    fetch_lua(folder)
    compare_gains(folder)
    compare_conversion(folder)
    call([*GCC, ROOT / "tests" / "programs" / "record" / "nested_loops.c", "-o", "loops"], folder)
    programs: dict[str, Command] = {
        "Lua": ["./clang", *TIMED],
        "loops with atomic instructions": ["./loops"],
    }
    for name, command in programs.items():
        alone, stepped = interleave([command, [*STEP, "--", *command]], folder)
        show(
            f"record --step: slowdown of {name}", ratios(walls(stepped), walls(alone)), at_most=1.3
        )
