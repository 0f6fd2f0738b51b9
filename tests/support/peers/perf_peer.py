"""perf as the oracle: the corpus of its recordings, fresh ones, and what it prints for them."""

import csv
import os
import resource
import subprocess
from dataclasses import dataclass
from pathlib import Path

from support.building import build
from support.interpreters import need_python
from support.needs import PROGRAMS, corpus_cases, lacking, need_tool, need_x86_64
from support.peers.perf_versions import corrected_listing

CALL_GRAPHS = {"flat": [], "fp": ["-g"], "dwarf": ["--call-graph", "dwarf,16384"]}
# Recent kernels refuse an ordinary user any call chain that does not leave the kernel out.
ALLOWED_CHAINS = ["--user-callchains"] if os.geteuid() else []
LANGUAGES = ["c", "c++", "python"]


@dataclass
class CorpusFile:
    path: Path
    perf_opens: bool
    samples: int
    features: str


def listed_recordings(folder):
    with open(folder / "MANIFEST.tsv", newline="") as manifest:
        return [
            CorpusFile(
                folder / row["file"],
                row["perf-6.1-opens"] == "yes",
                int(row["samples"]),
                row["features"],
            )
            for row in csv.DictReader(manifest, delimiter="\t")
            if row["file"].startswith("perf-data/")
        ]


def corpus_recordings(keep=lambda _: True):
    """Parameters for a test: a CorpusFile each."""
    return corpus_cases(
        lambda folder: [(file, file.path.stem) for file in listed_recordings(folder) if keep(file)]
    )


def perf(*arguments, home):
    """Its standard output. `home` keeps its settings and its build-id cache apart."""
    result = subprocess.run(
        [need_tool("perf"), *map(str, arguments)],
        env={**os.environ, "HOME": str(home)},
        cwd=home,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
    )
    if result.returncode and "perf_event_paranoid setting is" in result.stderr:
        lacking("root, or a lower kernel.perf_event_paranoid")
    assert result.returncode == 0, result.stderr
    return result.stdout


def perf_listing(path, *options, home):
    """What perf script prints, corrected where this version of perf is wrong."""
    return corrected_listing(
        lambda *more: perf("script", "-f", "--no-itrace", "-i", path, *more, home=home), *options
    )


def roomy_buffers():
    """perf's own hold too few stack dumps for a busy machine. A user may lock only so much."""
    limit = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0]
    megabytes = 8
    while os.geteuid() and 0 <= limit < 2 * os.cpu_count() * (megabytes << 20):
        megabytes //= 2
    return ["-m", f"{megabytes}M"] if megabytes else []


def home_for(corecut, path):
    """A local recording has its build-id cache beside it, without which perf lacks the vDSO."""
    return path.parent if (path.parent / ".debug").exists() else corecut.folder


def workload(language, folder):
    """A command that keeps busy for as many seconds as one more argument says. "python" may
    have a version after it."""
    if language.startswith("python"):
        return [need_python(language[len("python") :] or "system"), PROGRAMS / "reading_load.py"]
    source = "reading_load.c" if language == "c" else "reading_load.cpp"
    flags = ["-O2", "-g", "-fno-omit-frame-pointer", "-pthread"]
    program = folder / f"load-{language}"
    return [program if program.exists() else build(source, program, *flags)]


def need_perfs_chains():
    """On AArch64 perf shows some callers twice, and its unwinder stops before _start."""
    need_x86_64()


def perf_record(folder, language, call_graph, *options, seconds=0.3):
    """Has perf record a workload, and returns the file."""
    output = folder / f"{language}-{call_graph}.data"
    options = options or ("-e", "cpu-clock", "-F", 997)
    command = [*workload(language, folder), seconds]
    flags = ["--no-bpf-event", *ALLOWED_CHAINS, "-o", output, *CALL_GRAPHS[call_graph]]
    flags += roomy_buffers() if call_graph == "dwarf" else []
    perf("record", *flags, *options, "--", *command, home=folder)
    return output
